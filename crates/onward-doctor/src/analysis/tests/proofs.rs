//! When a hang is proved, and what counts as a way out.

use super::*;

#[test]
fn a_plain_mutex_may_be_released_by_any_thread_that_can_run() {
    let beside_work =
        |waits: [Activity; 2]| outcome(&alone(waits.into_iter().chain([Activity::Running])));
    assert_eq!(beside_work([lock(10), join(10)]), "SelfDeadlock?");
    assert_eq!(beside_work([join(11), lock(10)]), "WaitCycle?");
    assert_eq!(beside_work([checked_lock(10), join(10)]), "SelfDeadlock");
    assert_eq!(beside_work([lock(11), lock(10)]), "WaitCycle");
    assert_eq!(outcome(&alone([join(11), lock(10)])), "WaitCycle stuck");
    let notes = &explained(&alone([lock(10), Activity::Sleeping])).findings[0].notes;
    assert!(
        notes[0].contains("another thread could release"),
        "{notes:?}"
    );
}

#[test]
fn whoever_moves_or_cannot_be_seen_is_a_way_out() {
    let idle = Activity::Idle {
        on: Outside::Signal.into(),
    };
    let unknown = Activity::Waiting(Wait::Unknown);
    for holder in [
        Activity::Running,
        Activity::Sleeping,
        idle,
        Activity::Uninterruptible,
        Activity::Stopped,
        Activity::Unknown,
        unknown,
    ] {
        assert_eq!(outcome(&alone([lock(11), holder.clone()])), "");
        assert_eq!(outcome(&alone([event(), holder])), "");
    }
    assert_eq!(outcome(&alone([lock(99)])), "");
    assert_eq!(outcome(&alone([child(&[99])])), "");
    assert_eq!(outcome(&alone([child(&[])])), "");
}

#[test]
fn a_wait_that_a_second_look_did_not_confirm_proves_nothing() {
    let mut snapshot = alone([lock(11), lock(10)]);
    snapshot.processes[0].threads[1].still = false;
    assert_eq!(outcome(&snapshot), "");
}

#[test]
fn a_handler_keeps_a_job_alive_and_may_end_any_wait_but_a_certain_one() {
    let with = |signal, activity| outcome(&job([catching(signal, process(10, [activity]))]));
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGXCPU] {
        assert_eq!(with(signal, checked_lock(10)), "SelfDeadlock");
        assert_eq!(with(signal, lock(10)), "SelfDeadlock?");
        assert_eq!(with(signal, event()), "NoWaker?");
    }
    assert_eq!(with(libc::SIGALRM, checked_lock(10)), "SelfDeadlock?");
    for disregarded in [libc::SIGSEGV, libc::SIGCHLD, libc::SIGPIPE, 32, 33] {
        assert_eq!(with(disregarded, event()), "NoWaker stuck");
    }
}

#[test]
fn a_librarys_handler_is_no_way_out_and_an_interpreters_only_of_an_event() {
    let signals = signal_set(&[libc::SIGINT]);
    let with = |library_signals, interpreter_signals, activity| {
        outcome(&job([Process {
            library_signals,
            interpreter_signals,
            ..catching(libc::SIGINT, process(10, [activity]))
        }]))
    };
    assert_eq!(with(signals, 0, event()), "NoWaker stuck");
    assert_eq!(with(0, signals, lock(10)), "SelfDeadlock stuck");
    assert_eq!(with(0, signals, event()), "NoWaker?");
}

#[test]
fn a_process_that_catches_sigterm_is_idle_in_waits_with_no_owner() {
    let causes = |activity| {
        let snapshot = job([catching(libc::SIGTERM, process(10, [activity]))]);
        outline(&snapshot).causes.len()
    };
    assert_eq!([event(), pipe(10, true), lock(10)].map(causes), [0, 0, 1]);
}

#[test]
fn a_limit_a_handler_or_a_watchdog_may_end_an_endless_loop() {
    let endless = Activity::Waiting(Wait::Loop(Loop {
        functions: Vec::new(),
        exit: LoopExit::Nothing,
        reason: None,
    }));
    let with = |change: fn(&mut Process)| {
        let mut process = process(10, [endless.clone(), Activity::Sleeping]);
        change(&mut process);
        outcome(&job([process]))
    };
    assert_eq!(
        with(|process| process.threads.truncate(1)),
        "EndlessLoop stuck"
    );
    assert_eq!(with(|_| {}), "EndlessLoop");
    assert_eq!(with(|process| process.has_cpu_limit = true), "EndlessLoop?");
    assert_eq!(with(|process| process.caught_signals = 1), "EndlessLoop?");
    assert_eq!(with(|process| process.can_signal = true), "EndlessLoop?");
}

#[test]
fn a_signal_that_no_thread_can_take_is_no_way_out() {
    let all_blocking = |activities: &[Activity]| {
        let mut process = catching(libc::SIGALRM, process(10, activities.to_vec()));
        process
            .threads
            .iter_mut()
            .for_each(|thread| thread.blocked_signals = u64::MAX);
        outcome(&job([process]))
    };
    assert_eq!(all_blocking(&[lock(10), join(10)]), "SelfDeadlock stuck");
    assert_eq!(
        all_blocking(&[lock(10), Activity::Sleeping]),
        "SelfDeadlock?"
    );
}

#[test]
fn timers_tracers_and_other_writers_forbid_a_proof() {
    let stuck = || process(10, [lock(10)]);
    assert_eq!(
        outcome(&job([Process {
            has_timer: true,
            ..stuck()
        }])),
        "SelfDeadlock?"
    );
    assert_eq!(
        outcome(&job([Process {
            traced: true,
            ..stuck()
        }])),
        "SelfDeadlock?"
    );
    let outside_writer = Some(OutsideWriter::Device);
    assert_eq!(
        outcome(&job([Process {
            outside_writer,
            ..stuck()
        }])),
        "SelfDeadlock stuck"
    );
    assert_eq!(
        outcome(&job([Process {
            outside_writer,
            ..process(10, [event()])
        }])),
        "NoWaker?"
    );
}

#[test]
fn shared_memory_is_never_proved_and_not_suspected_while_a_sharer_works() {
    let waiter = || process(10, [event_shared_with(Some(vec![20]))]);
    assert_eq!(
        outcome(&job([waiter(), process(20, [Activity::Running])])),
        ""
    );
    assert_eq!(
        outcome(&job([
            waiter(),
            process(20, [event_shared_with(Some(vec![10]))])
        ])),
        "NoWaker?"
    );
}

#[test]
fn a_library_thread_forbids_a_proof_but_does_not_hide_a_suspicion() {
    let mut snapshot = alone([event(), Activity::Sleeping]);
    snapshot.processes[0].threads[1].service = true;
    assert_eq!(outcome(&snapshot), "NoWaker?");
}

#[test]
fn a_lock_from_before_a_fork_may_be_the_initial_threads() {
    let lost = || lock_of(Holder::LeftInParent { id: 5 }, Some(10));
    assert_eq!(outcome(&alone([lost(), Activity::Running])), "LostInFork?");
    assert_eq!(outcome(&alone([Activity::Running, lost()])), "");
    assert_eq!(outcome(&alone([join(11), lost()])), "LostInFork stuck");
}

#[test]
fn a_barrier_needs_all_members_and_other_team_waits_any() {
    use TeamWaitKind::*;
    let with_lock_held_at =
        |kind| outcome(&alone([team(kind), checked_lock(10), Activity::Running]));
    assert_eq!(with_lock_held_at(Barrier), "WaitCycle");
    assert_eq!(with_lock_held_at(RegionEnd), "WaitCycle");
    for kind in [
        CancellableBarrier,
        Taskwait,
        Taskgroup,
        Dependence,
        TasksAtBarrier,
        Ordered,
        Doacross,
        Other,
    ] {
        assert_eq!(with_lock_held_at(kind), "", "{kind:?}");
    }
}

#[test]
fn those_who_have_arrived_do_not_keep_a_barrier_shut() {
    use TeamWaitKind::*;
    assert_eq!(
        outcome(&alone([team(Barrier), team(Barrier), Activity::Running])),
        ""
    );
    assert_eq!(
        outcome(&alone([team(RegionEnd), team(Idle), Activity::Running])),
        ""
    );
    assert_eq!(
        outcome(&alone([team(Barrier), team(Barrier), team(Barrier)])),
        ""
    );
    assert_eq!(
        outcome(&alone([Activity::Sleeping, team(Idle), team(Idle)])),
        ""
    );
}

#[test]
fn a_job_is_stuck_only_if_every_thread_of_its_own_is() {
    let beside = |activity, service| {
        let mut other = process(30, [child(&[20]), activity]);
        other.threads[1].service = service;
        outcome(&job([
            process(10, [child(&[20])]),
            process(20, [lock(20)]),
            other,
        ]))
    };
    assert_eq!(beside(join(30), false), "SelfDeadlock stuck");
    assert_eq!(beside(Activity::Sleeping, true), "SelfDeadlock stuck");
    for activity in [Activity::Sleeping, Activity::Running, Activity::Unknown] {
        assert_eq!(beside(activity, false), "SelfDeadlock");
    }
}

#[test]
fn a_pipe_proves_nothing_if_a_hidden_peer_or_a_handler_could_write_to_it() {
    let parent = || process(10, [child(&[20])]);
    let reader = |complete| process(20, [pipe(10, complete)]);
    assert_eq!(outcome(&job([parent(), reader(true)])), "WaitCycle stuck");
    assert_eq!(outcome(&job([parent(), reader(false)])), "WaitCycle?");
    let shell = Process {
        interpreter_signals: signal_set(&[libc::SIGINT]),
        ..catching(libc::SIGINT, parent())
    };
    assert_eq!(outcome(&job([shell, reader(true)])), "WaitCycle stuck");
    assert_eq!(
        outcome(&job([catching(libc::SIGTERM, parent()), reader(true)])),
        "WaitCycle?"
    );
    assert_eq!(
        outcome(&job([catching(
            libc::SIGINT,
            process(10, [pipe(10, true)])
        )])),
        "NoWaker?"
    );
}

/// Every job of three threads over a set of waits, sensible or not, as a damaged snapshot may hold.
#[test]
fn a_stuck_command_always_has_a_proved_cause_and_a_proof_never_rests_on_a_running_thread() {
    use TeamWaitKind::*;
    let waits = [
        lock(10),
        lock(11),
        lock(12),
        join(11),
        event(),
        pipe(10, true),
        team(Barrier),
        team(RegionEnd),
        team(Taskwait),
        team(Idle),
        Activity::Running,
    ];
    for code in 0..waits.len().pow(3) {
        let threads =
            [0, 1, 2].map(|place| waits[code / waits.len().pow(place) % waits.len()].clone());
        let diagnosis = diagnose(&alone(threads.clone()));
        // Thread 0 is never idle in its own team.
        let possible = threads[0] != team(Idle) && !threads[1..].contains(&team(RegionEnd));
        assert!(
            !(possible && diagnosis.command_stuck) || diagnosis.verdict == Verdict::Hung,
            "{threads:?}"
        );
        let mut involved = diagnosis
            .findings
            .iter()
            .flat_map(|finding| finding.threads.iter().chain(&finding.victims));
        assert!(involved.all(|group| group.wait.is_some()), "{threads:?}");
    }
}
