//! What a core file can show, having been taken in one look.

use super::*;

fn core(snapshot: Snapshot) -> Snapshot {
    Snapshot {
        occasion: Occasion::Core,
        ..snapshot
    }
}

#[test]
fn a_core_proves_only_what_no_handler_could_end() {
    use TeamWaitKind::*;
    let garbled = || lock_of(Holder::Garbled, None);
    for (threads, expected) in [
        (vec![checked_lock(10)], "SelfDeadlock"),
        (vec![join(11), lock(12), lock(11)], "WaitCycle"),
        (vec![join(11), join(10)], "WaitCycle"),
        (vec![join(11), checked_lock(10)], "WaitCycle"),
        (
            vec![team(Barrier), team(Barrier), team(Idle)],
            "BarrierMismatch",
        ),
        (
            vec![team(Barrier), checked_lock(10), team(Barrier)],
            "WaitCycle",
        ),
        (vec![lock(10)], "SelfDeadlock?"),
        (vec![join(11), lock(10)], "WaitCycle?"),
        (vec![join(11), event()], "NoWaker?"),
        (vec![garbled()], "NoWaker?"),
        (vec![team(Barrier), team(Barrier), event()], "NoWaker?"),
    ] {
        let live = alone(threads);
        let from_core = core(live.clone());
        // Neither outcome says "stuck": a handler that the core does not show may still run.
        assert_eq!(outcome(&from_core), expected);
        let (live, from_core) = (
            &diagnose(&live).findings[0],
            &diagnose(&from_core).findings[0],
        );
        assert_eq!(
            (from_core.kind, &from_core.evidence),
            (live.kind, &live.evidence)
        );
        assert_eq!(
            from_core.doubt,
            (!from_core.proved).then_some(Doubt::OneLook)
        );
    }
    let note = &explained(&core(alone([event()]))).findings[0].notes[0];
    assert!(note.starts_with("not proved, because one look cannot show that nothing moves"));
}

#[test]
fn a_process_that_has_no_core_is_unknown_and_not_gone() {
    let exited = |shared_with| {
        let holder = Holder::Exited {
            id: 20,
            certain: true,
        };
        let mut wait = lock_of(holder, None);
        if let Activity::Waiting(Wait::Lock(lock)) = &mut wait {
            lock.object.shared_with = shared_with;
        }
        wait
    };
    for wait in [lock(20), child(&[20]), child(&[]), exited(Some(Vec::new()))] {
        assert_eq!(outcome(&core(alone([wait]))), "");
    }
    assert_eq!(outcome(&core(alone([exited(None)]))), "OwnerGone?");
    let both = job([process(10, [child(&[20])]), process(20, [checked_lock(10)])]);
    assert_eq!(outcome(&core(both)), "WaitCycle");
}

#[test]
fn a_core_with_no_cause_does_not_claim_progress() {
    let snapshot = core(alone([event(), Activity::Running]));
    assert_eq!(
        crate::report::text(&explained(&snapshot), false),
        "\
undecided: no cause was found; this is where the threads stood
  thread 1 is running
  thread 0 waits on the condition variable
  note: a core file shows one moment, so it cannot tell whether these threads were making progress
"
    );
}
