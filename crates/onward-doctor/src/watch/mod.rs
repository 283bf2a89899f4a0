//! Watching a job over time for `onward run`, and looking at one briefly for `onward attach`.

mod clock;
mod council;
mod examiner;
mod pace;
mod policy;
mod venue;

use std::collections::HashSet;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::sleep;
use std::time::{Duration, Instant};

use council::Council;
pub use council::{LastMeeting, Minutes, Post};
use examiner::{Examiner, PATIENCE};
use pace::{Pace, TICK};
use policy::{Action, Judge};
pub use policy::{Policy, Reason};

use crate::analysis::{self, Outline};
use crate::capture::{Meter, Observer, Scope, bare_snapshot};
use crate::diagnosis::{Diagnosis, Verdict};
use crate::snapshot::{Occasion, Pid, Process, Snapshot, Thread, Tid, Wait};

/// A thread that has slept from one routine look to the next is still.
const SETTLING: Duration = Duration::from_millis(200);

/// The time between the looks of `attach`: more than the kernel's 10 ms tick, by which a thread's
/// work is measured.
const ATTACH_STEP: Duration = Duration::from_millis(12);

/// How long `attach` goes on at most, to measure a running thread or to see whether a call returns.
const ATTACH_LONGEST: Duration = Duration::from_millis(800);

/// A job at one moment, and what follows from that.
pub struct Case {
    /// What was seen.
    pub snapshot: Snapshot,
    /// What it means.
    pub diagnosis: Diagnosis,
}

impl From<Snapshot> for Case {
    fn from(snapshot: Snapshot) -> Self {
        Self {
            diagnosis: analysis::diagnose(&snapshot),
            snapshot,
        }
    }
}

impl Case {
    /// The same, with only the findings about `threads`. There is none if they are those of a rank,
    /// and an earlier rank had the same fault.
    fn about(mut self, threads: &HashSet<Tid>) -> Option<Self> {
        let findings = &mut self.diagnosis.findings;
        findings.retain(|finding| {
            let mut members = finding.threads.iter().flat_map(|group| &group.members);
            members.any(|member| threads.contains(&member.tid))
        });
        self.diagnosis.verdict = match findings.first()?.proved {
            true => Verdict::Hung,
            false => Verdict::Suspected,
        };
        Some(self)
    }
}

/// What the watcher has to tell.
pub enum Event {
    /// The system does not let Onward read or stop the command. It is told once.
    Refused,
    /// There are findings that have not been reported, which alone the diagnosis holds. The job is
    /// to run on.
    Found(Case),
    /// The job is to be ended. This is the last event.
    End(Case, Reason),
    /// The same, where the watchers of all ranks end theirs, and make one report.
    EndTogether(Snapshot, LastMeeting),
}

/// Watches a job on a thread of its own, until the job is to be ended or Onward exits.
pub fn start(
    scope: Scope,
    policy: Policy,
    post: Option<Post>,
    tell: impl FnMut(Event) + Send + 'static,
) -> io::Result<()> {
    let examiner = Examiner::start(scope, SETTLING)?;
    let watcher = Watcher {
        examiner,
        council: post.map(Council::from),
        judge: Judge::new(policy),
        started: clock::now(),
        timeout: policy.timeout,
        refusals: 0,
    };
    std::thread::Builder::new()
        .name("watcher".into())
        .spawn(|| watcher.guard(tell))?;
    Ok(())
}

struct Watcher {
    examiner: Examiner,
    judge: Judge,
    council: Option<Council>,
    started: Instant,
    timeout: Option<Duration>,
    /// How many looks have been refused the command.
    refusals: u64,
}

impl Watcher {
    fn time_left(&self) -> Duration {
        clock::left(self.timeout.unwrap_or(Duration::MAX), self.started)
    }

    fn sleep_until_timeout(&self) {
        while !self.time_left().is_zero() {
            sleep(self.time_left());
        }
    }

    /// Watches, and keeps to `--timeout` even if a fault in the doctor ends that with a panic.
    fn guard(mut self, mut tell: impl FnMut(Event)) {
        // Nothing is used afterwards but the time limit and the command's id, which never change.
        let panicked = catch_unwind(AssertUnwindSafe(|| self.run(&mut tell))).is_err();
        if panicked && self.timeout.is_some() {
            self.sleep_until_timeout();
            let case = Case {
                snapshot: bare_snapshot(self.examiner.root, Occasion::Timeout),
                diagnosis: Diagnosis {
                    verdict: Verdict::Running,
                    notes: vec!["the job was not examined, because of a fault in Onward".into()],
                    ..Diagnosis::default()
                },
            };
            tell(Event::End(case, Reason::TimedOut));
        }
    }

    fn run(&mut self, mut tell: impl FnMut(Event)) {
        let mut pace = Pace::new();
        let (mut job, mut own) = (Meter::default(), Meter::default());
        let mut processes = vec![self.examiner.root];
        while TICK < self.time_left() {
            sleep(TICK);
            if let Some(end) = self.heed_summons() {
                return tell(end);
            }
            if !pace.tick(job.used_by(&processes), own.used_by(&[std::process::id()])) {
                continue;
            }
            let Some(routine) = self.examiner.ask(self.time_left(), Routine::look) else {
                continue;
            };
            processes = routine.processes;
            // A process that is exiting refuses too, but not twice.
            self.refusals += u64::from(routine.refused);
            if routine.refused && self.refusals == 2 {
                tell(Event::Refused);
            }
            match (self.follow_up(&routine.outline)).and_then(|event| self.consult(event)) {
                Some(event @ (Event::End(..) | Event::EndTogether(..))) => return tell(event),
                Some(event) => tell(event),
                None => {}
            }
        }
        self.sleep_until_timeout();
        let last_look = self.examiner.ask(PATIENCE, |observer| {
            look_briefly(observer, Occasion::Timeout)
        });
        let snapshot = last_look.unwrap_or_else(|| self.examiner.bare_snapshot(Occasion::Timeout));
        tell(self.end(snapshot.into(), Reason::TimedOut));
    }

    fn follow_up(&mut self, routine: &Outline) -> Option<Event> {
        self.judge
            .wants_thorough_look(routine, clock::now())
            .then_some(())?;
        let snapshot = self.examiner.ask(self.time_left(), |observer| {
            observer.thorough(Occasion::Watch)
        })?;
        let outline = analysis::outline(&snapshot);
        let action = self.judge.decide(&outline, clock::now())?;
        let case = Case::from(snapshot);
        match action {
            Action::End(reason) => Some(Event::End(case, reason)),
            Action::Report(news) => {
                let threads = news.iter().flat_map(|&at| &outline.causes[at].threads);
                case.about(&threads.copied().collect()).map(Event::Found)
            }
        }
    }
}

/// What the watcher keeps of a routine look.
struct Routine {
    outline: Outline,
    processes: Vec<Pid>,
    /// The command could not be read.
    refused: bool,
}

impl Routine {
    fn look(observer: &mut Observer) -> Self {
        let snapshot = observer.routine();
        Self {
            outline: analysis::outline(&snapshot),
            processes: snapshot
                .processes
                .iter()
                .map(|process| process.pid)
                .collect(),
            refused: observer.refused.contains(&snapshot.root),
        }
    }
}

/// Takes a snapshot of a job that has not been watched, and leaves it running.
///
/// # Errors
///
/// `PermissionDenied` if the system does not let Onward trace the first process.
pub fn attach(scope: Scope) -> io::Result<Snapshot> {
    let examiner = Examiner::start(scope, ATTACH_STEP)?;
    let look = |observer: &mut Observer| {
        let mut snapshot = look_briefly(observer, Occasion::Attach);
        // A long lap is found only by a thorough look, and another must confirm it.
        let is_new_loop = |it: &Thread| !it.still && matches!(it.wait(), Some(Wait::Loop(_)));
        if snapshot.threads().any(|(_, thread)| is_new_loop(thread)) {
            sleep(ATTACH_STEP);
            snapshot = observer.thorough(Occasion::Attach);
        }
        let unread =
            |process: &Process| process.threads.iter().all(|thread| thread.stack.is_empty());
        let refused = observer.refused.contains(&snapshot.root)
            && snapshot.process(snapshot.root).is_some_and(unread);
        if refused {
            Err(io::ErrorKind::PermissionDenied.into())
        } else {
            Ok(snapshot)
        }
    };
    examiner
        .ask(PATIENCE, look)
        .unwrap_or_else(|| Ok(examiner.bare_snapshot(Occasion::Attach)))
}

/// A thorough look, after as many routine ones as it takes to tell who is still.
fn look_briefly(observer: &mut Observer, occasion: Occasion) -> Snapshot {
    observer.job_is_ending |= occasion == Occasion::Timeout;
    let start = Instant::now();
    loop {
        let snapshot = observer.routine();
        let calling = |thread: &Thread| !thread.still && thread.wait().is_some_and(Wait::is_opaque);
        let undecided =
            observer.is_measuring() || snapshot.threads().any(|(_, thread)| calling(thread));
        sleep(ATTACH_STEP);
        if !undecided || start.elapsed() >= ATTACH_LONGEST {
            return observer.thorough(occasion);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_panic_does_not_cost_the_time_limit() {
        let policy = Policy {
            timeout: Some(Duration::ZERO),
            ..Policy::default()
        };
        let (told, heard) = mpsc::channel();
        let mut is_first = true;
        let tell = move |event| {
            assert!(!std::mem::take(&mut is_first), "a fault");
            told.send(event).unwrap();
        };
        let scope = Scope::of_thread(std::process::id()).unwrap();
        start(scope, policy, None, tell).unwrap();
        assert!(matches!(heard.recv(), Ok(Event::End(_, Reason::TimedOut))));
    }
}
