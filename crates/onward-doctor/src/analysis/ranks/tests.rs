//! Jobs of many ranks, from snapshots made by hand.

mod records;

use super::*;
use crate::analysis::{self, Kind, Verdict, outline};
use crate::explain::{Explanation, explain, name_ranks};
use crate::snapshot::{
    Activity, Envelope, Frame, Holder, Library, Lock, LockKind, Meeting, Object, Occasion, Pid,
    Process, Rank, Snapshot, Thread, Wait,
};

fn diagnose(snapshot: &Snapshot) -> Explanation {
    explain(&analysis::diagnose(snapshot))
}

fn at(line: u32, activity: Activity) -> Thread {
    let frame = Frame {
        file: Some("app.c".into()),
        line: Some(line),
        user: true,
        ..Frame::default()
    };
    Thread {
        activity,
        still: true,
        stack: vec![frame],
        ..Thread::default()
    }
}

fn call(line: u32, function: &str) -> Thread {
    let wait = Wait::Call {
        library: Library::Mpi,
        function: function.into(),
        spinning: true,
        region_code: 0,
        offload: None,
    };
    at(line, Activity::Waiting(wait))
}

fn message(function: &str, peer: u32, tag: i32) -> Thread {
    Thread {
        envelope: Some(Envelope {
            peer: Some(peer as i32),
            tag: Some(tag),
            in_world: true,
        }),
        ..call(5, function)
    }
}

const FIRST_PID: Pid = 100;

fn relock(rank: u32) -> Thread {
    let lock = Lock {
        kind: LockKind::Mutex,
        object: Object::default(),
        holder: Holder::Thread {
            tid: FIRST_PID + rank,
        },
        heir: None,
        anyone_may_release: false,
    };
    at(9, Activity::Waiting(Wait::Lock(lock)))
}

/// A job of one thread a rank, in one snapshot.
fn job(size: u32, thread: impl Fn(u32) -> Thread) -> Snapshot {
    let process = |number| Process {
        pid: FIRST_PID + number,
        rank: Some(Rank {
            job: 1,
            size,
            number,
        }),
        communicates: true,
        threads: vec![Thread {
            tid: FIRST_PID + number,
            ..thread(number)
        }],
        ..Process::default()
    };
    Snapshot {
        processes: (0..size).map(process).collect(),
        ..Snapshot::default()
    }
}

/// The diagnosis of a meeting at which each process has a snapshot of its own.
fn met(job: Snapshot) -> Explanation {
    let mut merger = Merger::default();
    for process in job.processes.into_iter().rev() {
        merger.add(&Snapshot {
            meeting: Some(Meeting::default()),
            processes: vec![process],
            ..Snapshot::default()
        });
    }
    explain(&merger.finish())
}

fn odd_one(size: u32, odd: u32, thread: &Thread) -> Snapshot {
    job(size, |rank| match rank == odd {
        true => thread.clone(),
        false => call(2, "MPI_Barrier"),
    })
}

#[test]
fn the_odd_rank_comes_first_and_the_rest_are_ranges() {
    let snapshot = odd_one(512, 3, &call(1, "MPI_Allreduce"));
    for diagnosis in [diagnose(&snapshot), met(snapshot.clone())] {
        let [finding] = &diagnosis.findings[..] else {
            panic!("{:#?}", diagnosis.findings)
        };
        assert_eq!((finding.kind, finding.proved), (Kind::RankMismatch, false));
        assert_eq!(
            finding.summary,
            "rank 3 waits in MPI_Allreduce, while ranks 0-2,4-511 wait in MPI_Barrier"
        );
        assert_eq!(diagnosis.groups.len(), 2);
    }
    assert_eq!(outline(&snapshot).causes.len(), 1);
}

#[test]
fn those_who_wait_for_a_rank_that_progresses_are_not_accused() {
    let moving_call = Thread {
        still: false,
        ..call(1, "MPI_Recv")
    };
    for slow in [
        at(1, Activity::Running),
        at(1, Activity::Sleeping),
        moving_call,
    ] {
        let snapshot = odd_one(4, 1, &slow);
        assert_eq!(outline(&snapshot).causes, []);
        let diagnosis = met(snapshot);
        assert_eq!(diagnosis.findings, []);
        assert_eq!(diagnosis.ranks[0].working, [1]);
    }
}

#[test]
fn an_idle_rank_is_named_only_when_somebody_asks() {
    let on = crate::snapshot::Outside::Signal.into();
    let mut snapshot = odd_one(3, 2, &at(1, Activity::Idle { on }));
    assert_eq!(diagnose(&snapshot).findings, []);
    let said = "rank 2 waits for a signal, while ranks 0-1 wait in MPI_Barrier";
    assert_eq!(met(snapshot.clone()).findings[0].summary, said);
    snapshot.occasion = Occasion::Timeout;
    assert_eq!(diagnose(&snapshot).findings[0].summary, said);
}

#[test]
fn a_ranks_own_deadlock_is_the_root_cause_and_is_told_once() {
    let diagnosis = met(job(6, |rank| match rank {
        2 | 4 | 5 => relock(rank),
        _ => call(2, "MPI_Barrier"),
    }));
    let [finding] = &diagnosis.findings[..] else {
        panic!("{:#?}", diagnosis.findings)
    };
    assert_eq!(diagnosis.verdict, Verdict::Hung);
    assert!(finding.summary.starts_with("rank 2 waits for"));
    assert!(finding.summary.ends_with("the same in ranks 4-5"));
    assert_eq!(finding.victims[0].who, "ranks 0-1,3");
}

#[test]
fn rings_are_told_by_their_peers() {
    let ring = |size| met(job(size, |rank| message("MPI_Recv", (rank + 1) % size, 7)));
    assert_eq!(
        ring(2).findings[0].summary,
        "rank 0 waits in MPI_Recv for rank 1 (tag 7), which waits in MPI_Recv for rank 0 (tag 7)"
    );
    assert_eq!(
        ring(100).findings[0].summary,
        "100 ranks wait for each other in a ring: ranks 0-99 wait in MPI_Recv for \
         their own rank + 1 (tag 7)"
    );
}

#[test]
fn a_long_transfer_is_no_ring_but_one_with_the_wrong_tag_is() {
    let findings = |tag| {
        let mut snapshot = job(3, |rank| match rank {
            0 => message("MPI_Send", 1, 7),
            1 => message("MPI_Recv", 0, tag),
            _ => at(1, Activity::Running),
        });
        snapshot.occasion = Occasion::Attach;
        diagnose(&snapshot).findings.len()
    };
    assert_eq!([7, -1, 8].map(findings), [0, 0, 1]);
}

#[test]
fn ranks_with_no_snapshot_are_named() {
    let mut snapshot = job(5, |_| call(2, "MPI_Barrier"));
    snapshot.processes.drain(1..3);
    assert_eq!(diagnose(&snapshot).findings[0].kind, Kind::Stalled);
    let diagnosis = met(snapshot);
    assert_eq!(diagnosis.ranks[0].missing, [1, 2]);
    assert!(diagnosis.notes[0].contains("no snapshot of ranks 1-2"));
}

#[test]
fn a_ranks_later_snapshot_replaces_its_earlier_one() {
    let mut merger = Merger::default();
    merger.add(&Snapshot {
        taken_at: 2,
        ..odd_one(2, 0, &at(1, Activity::Running))
    });
    merger.add(&odd_one(2, 0, &relock(0)));
    assert_eq!(merger.finish().findings, []);
}

#[test]
fn a_scattered_set_of_ranks_has_a_short_name() {
    let even: Vec<u32> = (0..10_000).step_by(2).collect();
    assert_eq!(name_ranks(&even), "5000 ranks (0,2,4,6,8,10,12,14,...)");
}

#[test]
fn the_cores_of_ranks_make_one_suspected_finding() {
    let mut merger = Merger::default();
    for process in odd_one(4, 1, &call(1, "MPI_Allreduce"))
        .processes
        .drain(..3)
    {
        merger.add(&Snapshot {
            occasion: Occasion::Core,
            processes: vec![process],
            ..Snapshot::default()
        });
    }
    let explanation = explain(&merger.finish());
    let [finding] = &explanation.findings[..] else {
        panic!("{:#?}", explanation.findings)
    };
    assert_eq!(explanation.verdict, Verdict::Suspected);
    assert_eq!(
        finding.summary,
        "rank 1 waits in MPI_Allreduce, while ranks 0,2 wait in MPI_Barrier"
    );
    assert!(finding.notes[0].contains("one look cannot show"));
    assert!(explanation.notes[0].contains("a moment of its own"));
    assert_eq!(explanation.notes[1..], ["no core file of rank 3 was given"]);
}

#[test]
fn ranks_are_folded_although_their_addresses_differ() {
    let diagnosis = met(job(3, |rank| {
        let mut thread = relock(rank);
        thread.objects_mut()[0].address = 0x1000 + u64::from(rank);
        thread
    }));
    assert_eq!(diagnosis.groups[0].clause(), "ranks 0-2 wait for the mutex");
}

#[test]
fn a_send_is_not_matched_by_a_receive_from_a_third_rank() {
    let diagnosis = met(job(3, |rank| match rank {
        0 => message("MPI_Send", 1, 7),
        _ => message("MPI_Recv", (rank + 1) % 3, if rank == 1 { 7 } else { 8 }),
    }));
    let summary = &diagnosis.findings[0].summary;
    assert_eq!(summary.matches(", which waits").count(), 2, "{summary}");
}

#[test]
fn calls_with_unknown_peers_are_advised_by_their_direction() {
    for (function, lines, advice) in [
        ("MPI_Send", 1, "a send may block"),
        ("MPI_Ssend", 2, "a send may block"),
        ("MPI_Recv", 2, "if each of these ranks receives before"),
        ("MPI_Sendrecv", 1, "every receive needs a send"),
    ] {
        let found = diagnose(&job(4, |rank| call(5 + rank % lines, function)));
        let help = found.findings[0].help.as_deref().unwrap();
        assert!(help.starts_with(advice), "{function}: {help}");
    }
}
