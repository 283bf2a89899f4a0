//! The loop that watches a job for `onward run`.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::brief_look::{complete, look_briefly};
use super::clock;
use super::coordination::{Coordinator, OtherRanks, Placement};
use super::event::{BlocksJob, Case, Event};
use super::examiner::{Examiner, PATIENCE};
use super::last_look::{LastLook, LastLookUpdater};
use super::pace::{Pace, TICK};
use super::policy::{Action, Decider, Policy, Reason};
use super::resumption::Resumptions;
use crate::analysis::{self, Holds, Outline, Verdict};
use crate::capture::bare_snapshot;
use crate::explain::{Explanation, watching};
use crate::snapshot::{Occasion, Tid};
use crate::system::Scope;
use crate::system::live::{Meter, own_time};

/// A thread that has slept from one routine look to the next is still.
pub(super) const SETTLING: Duration = Duration::from_millis(200);

/// Watches a job on a thread of its own, until the job is to be ended or Onward exits.
pub fn start(
    scope: Scope,
    policy: Policy,
    placement: Option<Placement>,
    tell: impl FnMut(Event) + Send + 'static,
) -> io::Result<LastLook> {
    let examiner = Examiner::start(scope, SETTLING)?;
    let watcher = Watcher {
        examiner,
        others: placement.map(OtherRanks::from),
        decider: Decider::new(policy),
        started: clock::now(),
        policy,
        last_look_updater: LastLookUpdater::default(),
        resumptions: Resumptions::default(),
        suspects: Vec::new(),
        refusals: 0,
    };
    let last_look = watcher.last_look_updater.last_look.clone();
    std::thread::Builder::new()
        .name("watcher".into())
        .spawn(|| watcher.guard(tell))?;
    Ok(last_look)
}

struct Watcher {
    examiner: Examiner,
    decider: Decider,
    others: Option<OtherRanks>,
    started: Instant,
    policy: Policy,
    last_look_updater: LastLookUpdater,
    resumptions: Resumptions,
    /// The threads of the latest [`Event::Found`].
    suspects: Vec<Tid>,
    /// How many looks have been refused the command.
    refusals: u64,
}

impl Watcher {
    fn coordinator(&mut self) -> Coordinator<'_> {
        Coordinator {
            others: self.others.as_mut(),
            examiner: &self.examiner,
            decider: &mut self.decider,
            has_timeout: self.policy.timeout.is_some(),
        }
    }

    fn time_left(&self) -> Duration {
        clock::left(self.policy.timeout.unwrap_or(Duration::MAX), self.started)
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
        if panicked && self.policy.timeout.is_some() {
            self.sleep_until_timeout();
            let case = Case {
                snapshot: bare_snapshot(self.examiner.root, Occasion::Timeout),
                explanation: Explanation {
                    verdict: Verdict::Unknown,
                    notes: vec![watching::NOT_EXAMINED.into()],
                    ..Explanation::default()
                },
            };
            tell(Event::End(case, Reason::TimedOut));
        }
    }

    fn run(&mut self, mut tell: impl FnMut(Event)) {
        let (mut pace, mut tick) = (Pace::new(), TICK);
        let (mut last, mut looked) = (Routine::default(), clock::now());
        while tick < self.time_left() {
            sleep(tick);
            if let Some(end) = self.coordinator().answer_request() {
                return tell(end);
            }
            let before = own_time();
            let used = last.meter.read();
            let clocks_cost = own_time() - before;
            // A job that has not run since all its threads were read is as it was.
            last.is_current &= used.is_zero();
            let is_resting = last.is_current;
            // A spent budget must not put off a report or the end of a stall.
            let is_due = pace.tick(used, std::mem::take(&mut last.cost))
                || (self.decider).has_come_due(&last.outline, looked, clock::now());
            tick = pace.next_tick(clocks_cost);
            if is_due && !is_resting {
                let Some(look) = self.look(&mut tell) else {
                    continue;
                };
                (last, looked) = (look, clock::now());
            } else if !is_resting {
                continue;
            }
            for (number, threads) in self.resumptions.find(&last.outline) {
                self.decider.forget(&threads);
                tell(Event::Resumed(number));
            }
            let event = self.follow_up(&last.outline, is_resting);
            match event.and_then(|event| self.coordinator().consult(event)) {
                Some(event @ (Event::End(..) | Event::EndTogether(..))) => return tell(event),
                Some(event) => {
                    self.resumptions.follow(std::mem::take(&mut self.suspects));
                    tell(event);
                }
                None => {}
            }
        }
        self.sleep_until_timeout();
        let last_look = self.examiner.ask(PATIENCE, |observer| {
            look_briefly(observer, Occasion::Timeout)
        });
        let snapshot = last_look.unwrap_or_else(|| self.examiner.bare_snapshot(Occasion::Timeout));
        tell(self.coordinator().end(snapshot.into(), Reason::TimedOut));
    }

    /// Takes a routine look, unless the time is up first.
    fn look(&mut self, tell: &mut impl FnMut(Event)) -> Option<Routine> {
        let (routine, snapshot, refused) = self.examiner.ask(self.time_left(), |observer| {
            let before = own_time();
            let snapshot = observer.routine();
            let routine = Routine {
                outline: analysis::outline(&snapshot),
                meter: observer.meter(),
                is_current: observer.is_at_rest,
                cost: own_time() - before,
            };
            let refused = observer.refused.contains(&snapshot.root);
            (routine, snapshot, refused)
        })?;
        // A process that is exiting refuses too, but not twice.
        self.refusals += u64::from(refused);
        if refused && self.refusals == 2 {
            tell(Event::Refused);
        }
        let is_news = self.has_news(&routine.outline);
        self.last_look_updater
            .note_routine(snapshot, &routine.outline, is_news);
        Some(routine)
    }

    /// Whether this watcher has a cause to show if the job is cut off. Of those whose ranks merely
    /// wait for others, one speaks for all.
    fn has_news(&self, outline: &Outline) -> bool {
        let speaks = self.others.as_ref().is_none_or(OtherRanks::is_first);
        let mut causes = outline.causes.iter();
        causes.any(|cause| {
            self.decider.is_unreported(cause)
                && (speaks || cause.proved || cause.holds != Holds::Rank)
        })
    }

    /// Takes a thorough look if the routine one calls for that, and decides on it.
    fn follow_up(&mut self, routine: &Outline, is_resting: bool) -> Option<Event> {
        let is_idle = is_resting && self.policy.keeps_files;
        let is_wanted = self.decider.wants_thorough_look(routine, clock::now())
            || self
                .last_look_updater
                .wants_thorough_look(is_idle, clock::now());
        is_wanted.then_some(())?;
        let mut snapshot = self.examiner.ask(self.time_left(), |observer| {
            observer.thorough(Occasion::Watch)
        })?;
        let mut outline = analysis::outline(&snapshot);
        if !self.decider.would_end(&outline) && self.decider.may_await_alarm(&outline, clock::now())
        {
            let left;
            (left, snapshot) = self.examiner.ask(self.time_left(), move |observer| {
                (observer.time_to_alarm(&snapshot), snapshot)
            })?;
            if let Some(left) = left {
                self.decider.await_alarm(left, clock::now());
            }
        }
        if self.decider.would_end(&outline) {
            let answered;
            (answered, snapshot) = self.examiner.ask(self.time_left(), move |observer| {
                (observer.inquire(&mut snapshot).is_ok(), snapshot)
            })?;
            outline = analysis::outline(&snapshot);
            outline.nothing_can_run &= answered;
        } else if self.decider.would_stall(&outline, clock::now()) {
            snapshot = (self.examiner).ask(self.time_left(), move |observer| {
                complete(observer, snapshot)
            })?;
            outline = analysis::outline(&snapshot);
        }
        self.last_look_updater
            .note_thorough(&snapshot, self.has_news(&outline));
        let action = self.decider.decide(&outline, clock::now())?;
        let case = Case::from(snapshot);
        match action {
            Action::End(reason) => Some(Event::End(case, reason)),
            Action::Report(news) => {
                let causes = || news.iter().map(|&index| &outline.causes[index]);
                self.suspects = causes().flat_map(|cause| cause.threads.clone()).collect();
                let blocks_job = BlocksJob(causes().any(|cause| cause.holds != Holds::Part));
                self.last_look_updater.note_report();
                let mut case = case.about(&self.suspects.iter().copied().collect())?;
                if case.explanation.verdict == Verdict::Hung {
                    let survivor = analysis::survivor(&case.snapshot);
                    (case.explanation.notes).extend(survivor.as_ref().map(watching::not_ended));
                }
                Some(Event::Found(case, blocks_job))
            }
        }
    }
}

/// What the watcher keeps of a routine look.
#[derive(Default)]
struct Routine {
    outline: Outline,
    meter: Meter,
    /// It found every thread asleep, and none has run since.
    is_current: bool,
    /// Onward's processor time for it.
    cost: Duration,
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
