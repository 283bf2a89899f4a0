//! Which threads are the cause of a hang, and what is said of them.

use super::*;

#[test]
fn a_cycle_is_the_cause_and_those_behind_it_are_victims() {
    let snapshot = alone([
        join(11),
        lock(12),
        lock(11),
        lock(11),
        event(),
        Activity::Running,
    ]);
    assert_eq!(outcome(&snapshot), "WaitCycle");
    let finding = &explained(&snapshot).findings[0];
    assert_eq!(
        finding.summary,
        "thread 1 waits for `m`, held by thread 2, which waits for `m`, held by thread 1"
    );
    assert_eq!(
        finding
            .victims
            .iter()
            .map(|group| &group.who)
            .collect::<Vec<_>>(),
        ["thread 0", "thread 3"]
    );
}

#[test]
fn a_barrier_is_a_mismatch_only_if_a_member_has_gone_past_it() {
    use TeamWaitKind::*;
    let mismatch = alone([team(Barrier), team(Barrier), team(Idle)]);
    assert_eq!(outcome(&mismatch), "BarrierMismatch stuck");
    assert!(
        explained(&mismatch).findings[0]
            .summary
            .starts_with("threads 0-1 wait at a barrier, but thread 2 has")
    );
    assert_eq!(
        outcome(&alone([team(RegionEnd), team(Barrier), Activity::Running])),
        "BarrierMismatch"
    );
    assert_eq!(
        outcome(&alone([team(Barrier), team(Barrier), lock(12)])),
        "SelfDeadlock stuck"
    );
    assert_eq!(
        outcome(&alone([team(Barrier), team(Barrier), event()])),
        "NoWaker stuck"
    );
}

#[test]
fn a_loop_that_also_polls_its_own_pipe_is_a_victim_of_its_peer() {
    let polls_both = Activity::Waiting(Wait::Io(IoWait {
        peers: Peers {
            processes: vec![10, 20],
            complete: true,
        },
        ..IoWait::default()
    }));
    let snapshot = job([process(10, [polls_both]), process(20, [event()])]);
    assert_eq!(outcome(&snapshot), "NoWaker stuck");
}

#[test]
fn the_cause_that_holds_up_the_command_comes_first() {
    let snapshot = alone([join(12), lock(11), lock(13), lock(12)]);
    assert_eq!(outcome(&snapshot), "WaitCycle SelfDeadlock stuck");
}

#[test]
fn an_idle_job_is_reported_only_when_its_time_is_up() {
    let at = |occasion, activity| {
        outcome(&Snapshot {
            occasion,
            ..alone([activity])
        })
    };
    let idle = || Activity::Idle {
        on: Outside::Signal.into(),
    };
    assert_eq!(at(Occasion::Attach, idle()), "Stalled?");
    assert_eq!(at(Occasion::Attach, Activity::Sleeping), "");
    assert_eq!(at(Occasion::Timeout, idle()), "Stalled?");
    assert_eq!(at(Occasion::Timeout, Activity::Running), "");
}

#[test]
fn a_job_that_cannot_be_read_is_not_suspected_when_its_time_is_up() {
    let snapshot = Snapshot {
        occasion: Occasion::Timeout,
        ..alone([Activity::Unknown])
    };
    assert_eq!(outcome(&snapshot), "");
    assert_eq!(diagnose(&snapshot).verdict, Verdict::Running);
}

#[test]
fn the_locks_of_one_exited_thread_are_one_finding() {
    let at = |address| {
        let mut wait = lock_of(
            Holder::Exited {
                id: 5,
                certain: true,
            },
            None,
        );
        if let Activity::Waiting(Wait::Lock(lock)) = &mut wait {
            lock.object.address = address;
        }
        wait
    };
    assert_eq!(outcome(&alone([at(8), at(16)])), "OwnerGone stuck");
}

#[test]
fn a_long_chain_of_waits_needs_no_deep_recursion() {
    let chain = (11..20_000).map(lock).chain([lock(19_999)]);
    assert_eq!(outcome(&alone(chain)), "SelfDeadlock stuck");
}

#[test]
fn the_process_that_a_finding_names_is_not_counted_among_the_others() {
    let repeats = |threads_of_first: Tid, others: &[Pid]| {
        // Each thread waits for its own lock, at the same place.
        let relocking = |pid, threads| {
            let mut process = process(pid, (pid..pid + threads).map(lock));
            for thread in &mut process.threads {
                thread.stack = vec![Frame {
                    user: true,
                    ..Frame::default()
                }];
            }
            process
        };
        let others = others.iter().map(|&pid| relocking(pid, 1));
        let snapshot = job([relocking(10, threads_of_first)].into_iter().chain(others));
        let summary = &explained(&snapshot).findings[0].summary;
        summary.split_once("; the same in ").unwrap().1.to_owned()
    };
    assert_eq!(repeats(1, &[20, 30]), "2 more processes");
    assert_eq!(repeats(2, &[20]), "other threads, and in 1 more process");
    assert_eq!(
        repeats(2, &[20, 30]),
        "other threads, and in 2 more processes"
    );
}

#[test]
fn a_wait_for_a_kernel_that_is_not_blamed_is_no_cause() {
    let synchronize = Activity::Waiting(Wait::Call {
        library: Library::Cuda,
        function: "cudaDeviceSynchronize".into(),
        spinning: true,
        region_code: 0,
        offload: None,
    });
    let mut snapshot = alone([event(), synchronize]);
    assert_eq!(outcome(&snapshot), "NoWaker?");
    snapshot.processes[0].gpu = Some(onward_gpu::GpuSnapshot {
        kernels: vec![Default::default()],
        ..Default::default()
    });
    let [finding] = &diagnose(&snapshot).findings[..] else {
        panic!("{}", outcome(&snapshot))
    };
    assert!(matches!(finding.evidence, Evidence::KernelUnfinished(..)));
}

#[test]
fn a_crowd_of_workers_does_not_hide_the_one_that_waits_outside() {
    let outside = Activity::Idle {
        on: Outside::Accept { address: None }.into(),
    };
    let workers = (1..=20).map(|number| process(10 * number, [pipe(500, true)]));
    let snapshot = Snapshot {
        occasion: Occasion::Attach,
        root: 10,
        processes: workers.chain([process(500, [outside])]).collect(),
        ..Snapshot::default()
    };
    let found = &explain(&diagnose(&snapshot)).findings[0];
    assert_eq!(found.threads[0].members[0].pid, 500);
    assert_eq!(found.help, None);
}

#[test]
fn a_cycle_of_pipes_gets_no_advice_on_locks_or_on_spare_ends() {
    let snapshot = Snapshot {
        processes: vec![process(10, [pipe(20, true)]), process(20, [pipe(10, true)])],
        ..Snapshot::default()
    };
    let found = &explain(&diagnose(&snapshot)).findings[0];
    assert_eq!((found.kind, &found.help), (Kind::WaitCycle, &None));
}
