//! The analysis, on snapshots made by hand. A thread's id is its process's plus its number.

mod causes;
mod cores;
mod proofs;

use super::*;
use crate::explain::{Explanation, explain};
use crate::snapshot::*;

fn process(pid: Pid, activities: impl IntoIterator<Item = Activity>) -> Process {
    let thread = |(activity, tid)| Thread {
        tid,
        activity,
        still: true,
        ..Thread::default()
    };
    Process {
        pid,
        threads: activities.into_iter().zip(pid..).map(thread).collect(),
        ..Process::default()
    }
}

fn job(processes: impl IntoIterator<Item = Process>) -> Snapshot {
    Snapshot {
        root: 10,
        processes: processes.into_iter().collect(),
        ..Snapshot::default()
    }
}

fn alone(activities: impl IntoIterator<Item = Activity>) -> Snapshot {
    job([process(10, activities)])
}

fn lock_of(holder: Holder, heir: Option<Tid>) -> Activity {
    let object = Object {
        name: Some("m".into()),
        ..Object::default()
    };
    Activity::Waiting(Wait::Lock(Lock {
        kind: LockKind::Mutex,
        object,
        holder,
        heir,
        anyone_may_release: true,
    }))
}

fn lock(tid: Tid) -> Activity {
    lock_of(Holder::Thread { tid }, None)
}

/// A wait for a mutex that only its holder can unlock.
fn checked_lock(tid: Tid) -> Activity {
    let Activity::Waiting(Wait::Lock(lock)) = lock(tid) else {
        unreachable!()
    };
    Activity::Waiting(Wait::Lock(Lock {
        anyone_may_release: false,
        ..lock
    }))
}

fn event_shared_with(shared_with: Option<Vec<Pid>>) -> Activity {
    let object = Object {
        shared_with,
        ..Object::default()
    };
    Activity::Waiting(Wait::Event {
        kind: EventKind::Condition,
        object,
    })
}

fn event() -> Activity {
    event_shared_with(None)
}

fn join(thread: Tid) -> Activity {
    Activity::Waiting(Wait::Join { thread })
}

fn child(children: &[Pid]) -> Activity {
    Activity::Waiting(Wait::Child {
        children: children.into(),
    })
}

fn pipe(peer: Pid, complete: bool) -> Activity {
    Activity::Waiting(Wait::Io(IoWait {
        peers: Peers {
            processes: vec![peer],
            complete,
        },
        ..IoWait::default()
    }))
}

/// A wait in a team of the first three threads.
fn team(kind: TeamWaitKind) -> Activity {
    let members = vec![Some(10), Some(11), Some(12)];
    Activity::Waiting(Wait::Team(TeamWait {
        kind,
        team: 1,
        members,
        region_code: 0,
        thread_num: 0,
        open_events: false,
        label: None,
        detail: 0,
    }))
}

fn catching(signal: i32, process: Process) -> Process {
    Process {
        caught_signals: 1 << (signal - 1),
        ..process
    }
}

fn explained(snapshot: &Snapshot) -> Explanation {
    explain(&diagnose(snapshot))
}

/// Each finding as "Kind" or, if it is only suspected, "Kind?", then "stuck" if the job may be
/// ended.
fn outcome(snapshot: &Snapshot) -> String {
    let diagnosis = diagnose(snapshot);
    let name = |finding: &Finding| {
        format!(
            "{:?}{}",
            finding.kind,
            if finding.proved { "" } else { "?" }
        )
    };
    let stuck = diagnosis.command_stuck.then(|| "stuck".to_owned());
    diagnosis
        .findings
        .iter()
        .map(name)
        .chain(stuck)
        .collect::<Vec<_>>()
        .join(" ")
}
