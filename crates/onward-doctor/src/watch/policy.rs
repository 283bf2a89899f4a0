//! What `onward run` does about what it sees. This is pure: the time is passed in.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::analysis::{CauseOutline, Holds, Outline};
use crate::snapshot::Tid;

/// How long a suspicion must stand before it is mentioned.
pub(super) const MENTION_AFTER: Duration = Duration::from_secs(30);

/// How long a proof must stand before it is reported in a job that runs on. The rest of the job may
/// be about to get stuck behind it, and one report is then enough.
const PROOF_AFTER: Duration = Duration::from_millis(450);

/// A job works if two of this many looks in a row find a thread at work. One alone may have caught
/// a heartbeat awake.
const RECENT_LOOKS: u32 = 4;

/// A look that misses a cause adds this much doubt, and one that finds it takes one away. So a cause
/// survives two misses in a row, as when a heartbeat is caught awake, but not one in every three.
const MISS: u8 = 3;
const MOST_DOUBT: u8 = 2 * MISS;

/// The bounds of the doubling pause between thorough looks that do not bear out a routine one.
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(30);

/// How long a process is given to act on its `alarm`.
const ALARM_GRACE: Duration = Duration::from_secs(1);

/// When a job is to be ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// After this long, whatever it does.
    pub timeout: Option<Duration>,
    /// When a finding has stood this long.
    pub stall: Option<Duration>,
    /// Let it run even when nothing in it can.
    pub only_report: bool,
    /// The user has asked for files, which are to hold even an idle job's stacks if it is cut off.
    pub keeps_files: bool,
}

/// Why a job is to be ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Nothing in it can ever run again.
    Hung,
    /// A finding has stood for [`Policy::stall`].
    Stalled,
    /// [`Policy::timeout`] has passed.
    TimedOut,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Action {
    End(Reason),
    /// Report the causes with these indices.
    Report(Vec<usize>),
}

/// Why a thorough look is wanted: what may follow, and each cause with the limits that it has passed.
type Request = (Action, Vec<(CauseOutline, [bool; 2])>);

/// Applies a policy to a series of looks.
pub(super) struct Decider {
    policy: Policy,
    /// Since when each thread has been part of a cause, and the doubt that looks have cast on that.
    since: HashMap<Tid, (Instant, u8)>,
    /// The threads of the causes that have been reported, and whether those were proved.
    reported: HashSet<(Tid, bool)>,
    /// The routine look that last asked for a thorough one, when it may again, and the pause.
    retry: Option<(Request, Instant, Duration)>,
    /// How long the next suspicion must stand. It doubles whenever one has proved wrong.
    mention_after: Duration,
    /// A bit for each of the latest looks: whether it found work.
    work_seen: u32,
    last_work: Option<Instant>,
    /// Before this, other ranks have not stood for [`Policy::stall`], whatever this one has.
    earliest_stall: Option<Instant>,
    /// When an `alarm` was found pending, and how long the causes of that time are spared for it.
    alarm: Option<(Instant, Duration)>,
}

impl Decider {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            since: HashMap::new(),
            reported: HashSet::new(),
            retry: None,
            mention_after: MENTION_AFTER,
            work_seen: 0,
            last_work: None,
            earliest_stall: None,
            alarm: None,
        }
    }

    /// For how long the latest thread to be suspected has been so.
    pub fn youngest(&self, now: Instant) -> Option<Duration> {
        Some(now - self.since.values().max()?.0)
    }

    /// Takes in that another rank has only `stood` for so long, and waits for it and a `margin`.
    /// Says whether there is anything to wait for.
    pub fn postpone_stall(&mut self, stood: Duration, margin: Duration, now: Instant) -> bool {
        let left = self.policy.stall.unwrap_or_default().saturating_sub(stood);
        self.earliest_stall = now.checked_add(left.saturating_add(margin));
        self.retry = None;
        !left.is_zero()
    }

    /// Whether a cause that has stalled may still be spared for an `alarm`. Each is so only once, or
    /// a timer that repeats would keep a job for ever.
    pub fn may_await_alarm(&self, outline: &Outline, now: Instant) -> bool {
        let is_new = |cause: &CauseOutline| {
            self.alarm
                .is_none_or(|(found, _)| !self.has_stood(cause, Duration::ZERO, found))
        };
        let mut stalled = outline
            .causes
            .iter()
            .filter(|cause| self.has_stalled(cause, now));
        stalled.any(is_new)
    }

    /// Takes in that an `alarm`, which may end the job's waits, comes after the time `left`.
    pub fn await_alarm(&mut self, left: Duration, now: Instant) {
        self.alarm = Some((now, left.saturating_add(ALARM_GRACE)));
        self.retry = None;
    }

    /// Takes in that these threads have got on after they were reported, and so may be again.
    pub fn forget(&mut self, threads: &[Tid]) {
        let was_suspicion = threads
            .iter()
            .any(|&tid| self.reported.contains(&(tid, false)));
        self.mention_after = self
            .mention_after
            .saturating_mul(1 + u32::from(was_suspicion));
        self.reported.retain(|(tid, _)| !threads.contains(tid));
    }

    /// Whether the user has not been told of `cause`.
    pub fn is_unreported(&self, cause: &CauseOutline) -> bool {
        let told = |&tid: &Tid| {
            self.reported.contains(&(tid, true)) || self.reported.contains(&(tid, cause.proved))
        };
        !cause.threads.iter().any(told)
    }

    /// Takes in a routine look, and says whether a thorough one should follow.
    pub fn wants_thorough_look(&mut self, outline: &Outline, now: Instant) -> bool {
        self.follow(outline, now);
        self.work_seen = (self.work_seen << 1 | u32::from(outline.works)) % (1 << RECENT_LOOKS);
        if outline.works && self.work_seen.count_ones() >= 2 {
            self.last_work = Some(now);
        }
        let Some(action) = self.action(outline, now) else {
            self.retry = None;
            return false;
        };
        let with_limits = |cause: &CauseOutline| (cause.clone(), self.limits_passed(cause, now));
        let request = (action, outline.causes.iter().map(with_limits).collect());
        let pause = match &self.retry {
            Some((earlier, not_before, _)) if *earlier == request && now < *not_before => {
                return false;
            }
            Some((earlier, _, pause)) if *earlier == request => LAST_RETRY.min(*pause * 2),
            _ => FIRST_RETRY,
        };
        self.retry = Some((request, now + pause, pause));
        true
    }

    /// Whether a cause that the look at `seen` found has since come due, should it still stand.
    pub fn has_come_due(&self, outline: &Outline, seen: Instant, now: Instant) -> bool {
        let mut causes = outline.causes.iter();
        causes.any(|cause| self.limits_passed(cause, seen) != self.limits_passed(cause, now))
    }

    /// Whether `cause` has stood long enough to be mentioned, and to end the job.
    fn limits_passed(&self, cause: &CauseOutline, now: Instant) -> [bool; 2] {
        [
            self.has_stood(cause, self.mention_after, now),
            self.has_stalled(cause, now),
        ]
    }

    /// Brings [`Self::since`] up to date. A thread that has left its wait is forgotten at once.
    fn follow(&mut self, outline: &Outline, now: Instant) {
        let mut earlier = std::mem::take(&mut self.since);
        for &tid in outline.causes.iter().flat_map(|cause| &cause.threads) {
            let (since, doubt) = earlier.remove(&tid).unwrap_or((now, 0));
            self.since
                .entry(tid)
                .or_insert((since, doubt.saturating_sub(1)));
        }
        let missed = earlier
            .into_iter()
            .map(|(tid, (since, doubt))| (tid, (since, doubt + MISS)));
        let kept = missed
            .filter(|(tid, (_, doubt))| *doubt <= MOST_DOUBT && outline.waiters.contains(tid));
        self.since.extend(kept);
    }

    /// Decides on the strength of a thorough look.
    pub fn decide(&mut self, outline: &Outline, now: Instant) -> Option<Action> {
        let action = self.action(outline, now)?;
        if let Action::Report(indices) = &action {
            for cause in indices.iter().map(|&index| &outline.causes[index]) {
                self.reported
                    .extend(cause.threads.iter().map(|&tid| (tid, cause.proved)));
            }
        }
        Some(action)
    }

    fn has_stood(&self, cause: &CauseOutline, time: Duration, now: Instant) -> bool {
        let starts = cause.threads.iter().filter_map(|tid| self.since.get(tid));
        starts
            .max()
            .is_some_and(|&(since, _)| now.checked_duration_since(since) >= Some(time))
    }

    /// Work elsewhere keeps a job going, unless the cause is certain to keep it from finishing.
    fn has_stalled(&self, cause: &CauseOutline, now: Instant) -> bool {
        let is_fatal = cause.holds == Holds::Rank || cause.holds == Holds::Command && cause.proved;
        self.policy.stall.is_some_and(|stall| {
            self.has_stood(cause, stall, now)
                && (is_fatal || self.last_work.is_none_or(|at| now - at >= stall))
                && self.earliest_stall.is_none_or(|at| at <= now)
                && self.alarm.is_none_or(|(found, pause)| {
                    now - found >= pause || !self.has_stood(cause, Duration::ZERO, found)
                })
        })
    }

    /// Whether the job is to be ended at once if `outline` holds.
    pub fn would_end(&self, outline: &Outline) -> bool {
        outline.nothing_can_run && !outline.causes.is_empty() && !self.policy.only_report
    }

    /// Whether it is to be ended for [`Policy::stall`] if `outline` holds.
    pub fn would_stall(&self, outline: &Outline, now: Instant) -> bool {
        let mut causes = outline.causes.iter();
        causes.any(|cause| self.has_stalled(cause, now))
    }

    fn action(&self, outline: &Outline, now: Instant) -> Option<Action> {
        if self.would_end(outline) {
            return Some(Action::End(Reason::Hung));
        }
        if self.would_stall(outline, now) {
            return Some(Action::End(Reason::Stalled));
        }
        let is_news = |cause: &CauseOutline| {
            let time = if cause.proved {
                PROOF_AFTER
            } else {
                self.mention_after
            };
            self.has_stood(cause, time, now) && self.is_unreported(cause)
        };
        let news: Vec<usize> = (0..outline.causes.len())
            .filter(|&index| is_news(&outline.causes[index]))
            .collect();
        (!news.is_empty()).then_some(Action::Report(news))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(proved: bool, nothing_can_run: bool) -> Outline {
        Outline {
            causes: vec![CauseOutline {
                proved,
                threads: vec![7],
                holds: Holds::Command,
            }],
            nothing_can_run,
            ..Outline::default()
        }
    }

    /// The actions taken in 100 looks a second apart, by the second.
    fn actions(policy: Policy, look: impl Fn(u64) -> Outline) -> Vec<(u64, Action)> {
        let (mut decider, start) = (Decider::new(policy), Instant::now());
        let step = |second| {
            let (outline, now) = (look(second), start + Duration::from_secs(second));
            decider.wants_thorough_look(&outline, now).then_some(())?;
            Some((second, decider.decide(&outline, now)?))
        };
        (0..100).filter_map(step).collect()
    }

    const STALL: Policy = Policy {
        keeps_files: false,
        timeout: None,
        stall: Some(Duration::from_secs(5)),
        only_report: false,
    };

    #[test]
    fn a_job_in_which_nothing_can_run_is_ended_at_once() {
        assert_eq!(
            actions(Policy::default(), |_| outline(true, true))[0],
            (0, Action::End(Reason::Hung))
        );
    }

    #[test]
    fn any_other_proof_is_reported_once() {
        let once = [(1, Action::Report(vec![0]))];
        assert_eq!(actions(Policy::default(), |_| outline(true, false)), once);
        assert_eq!(
            actions(
                Policy {
                    only_report: true,
                    ..Policy::default()
                },
                |_| outline(true, true)
            ),
            once
        );
    }

    #[test]
    fn a_suspicion_is_mentioned_once_after_thirty_seconds() {
        assert_eq!(
            actions(Policy::default(), |_| outline(false, false)),
            [(30, Action::Report(vec![0]))]
        );
    }

    #[test]
    fn a_stall_is_counted_from_the_last_progress() {
        let moves_at = |seconds: &'static [u64]| {
            move |second| {
                if seconds.contains(&second) {
                    Outline::default()
                } else {
                    outline(false, false)
                }
            }
        };
        assert_eq!(
            actions(STALL, moves_at(&[4, 9]))[0],
            (15, Action::End(Reason::Stalled))
        );
    }

    #[test]
    fn a_cause_that_a_look_seldom_misses_stands_while_its_thread_waits() {
        let misses_every = |period| {
            move |second| {
                let mut outline = outline(false, false);
                outline.waiters.insert(7);
                outline.causes.retain(|_| second % period != 1);
                outline
            }
        };
        assert_eq!(
            actions(Policy::default(), misses_every(5)),
            [(30, Action::Report(vec![0]))]
        );
        assert_eq!(actions(Policy::default(), misses_every(3)), []);
    }

    #[test]
    fn work_puts_a_stall_off_unless_the_command_is_proved_stuck() {
        let ends_at = |proved, holds, works: fn(u64) -> bool| {
            let look = |second| {
                let mut outline = outline(proved, false);
                (outline.works, outline.causes[0].holds) = (works(second), holds);
                outline
            };
            let mut actions = actions(STALL, look).into_iter();
            actions.find_map(|(second, action)| matches!(action, Action::End(_)).then_some(second))
        };
        assert_eq!(ends_at(false, Holds::Command, |_| true), None);
        assert_eq!(ends_at(true, Holds::Part, |second| second <= 20), Some(25));
        assert_eq!(
            ends_at(false, Holds::Command, |second| second % 4 == 0),
            Some(5)
        );
        assert_eq!(ends_at(true, Holds::Command, |_| true), Some(5));
    }

    #[test]
    fn a_suspicion_that_proved_wrong_makes_the_next_wait_twice_as_long() {
        let (mut decider, start) = (Decider::new(Policy::default()), Instant::now());
        let is_reported = |&second: &u64| {
            let (outline, now) = (outline(false, false), start + Duration::from_secs(second));
            if second == 40 {
                decider.forget(&[7]);
                return decider.wants_thorough_look(&Outline::default(), now);
            }
            decider.wants_thorough_look(&outline, now) && decider.decide(&outline, now).is_some()
        };
        assert_eq!(Vec::from_iter((0..200).filter(is_reported)), [30, 101]);
    }

    #[test]
    fn a_cause_comes_due_once_for_each_limit() {
        let (mut decider, start) = (Decider::new(STALL), Instant::now());
        let (outline, at) = (outline(false, false), |second| {
            start + Duration::from_secs(second)
        });
        decider.wants_thorough_look(&outline, start);
        let is_due = |&second: &u64| decider.has_come_due(&outline, at(second - 1), at(second));
        assert_eq!(Vec::from_iter((1..100).filter(is_due)), [5, 30]);
    }

    #[test]
    fn a_stall_waits_for_one_alarm() {
        let (mut decider, start) = (Decider::new(STALL), Instant::now());
        let ends = |&second: &u64| {
            let (outline, now) = (outline(false, false), start + Duration::from_secs(second));
            decider.wants_thorough_look(&outline, now);
            if decider.may_await_alarm(&outline, now) {
                decider.await_alarm(Duration::from_secs(10), now);
            }
            decider.would_stall(&outline, now)
        };
        assert_eq!((0..100).find(ends), Some(16));
    }

    #[test]
    fn thorough_looks_that_find_nothing_grow_rare() {
        let (mut decider, start) = (Decider::new(Policy::default()), Instant::now());
        let wanted = |&second: &u64| {
            decider.wants_thorough_look(&outline(true, true), start + Duration::from_secs(second))
        };
        assert!((0..300).filter(wanted).count() < 30);
    }
}
