//! What `onward run` does about what it sees. This is pure: the time is passed in.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::analysis::{Outline, Sighting};
use crate::snapshot::Tid;

/// How long a suspicion must stand before it is mentioned.
pub(super) const MENTION_AFTER: Duration = Duration::from_secs(30);

/// The bounds of the doubling pause between thorough looks that do not bear out a routine one.
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(30);

/// When a job is to be ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// After this long, whatever it does.
    pub timeout: Option<Duration>,
    /// When a finding has stood this long.
    pub stall: Option<Duration>,
    /// Let it run when its command is proved stuck.
    pub only_report: bool,
}

/// Why a job is to be ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Its command is proved stuck.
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

/// Applies a policy to a series of looks.
pub(super) struct Judge {
    policy: Policy,
    /// Since when each thread has been part of a cause in every look.
    since: HashMap<Tid, Instant>,
    /// The threads of the causes that have been reported, and whether those were proved.
    reported: HashSet<(Tid, bool)>,
    /// The routine look that last asked for a thorough one, when it may again, and the pause.
    retry: Option<((Action, Vec<Sighting>), Instant, Duration)>,
    /// Before this, other ranks have not stood for [`Policy::stall`], whatever this one has.
    earliest_stall: Option<Instant>,
}

impl Judge {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            since: HashMap::new(),
            reported: HashSet::new(),
            retry: None,
            earliest_stall: None,
        }
    }

    /// For how long the latest thread to be suspected has been so.
    pub fn youngest(&self, now: Instant) -> Option<Duration> {
        Some(now - *self.since.values().max()?)
    }

    /// Takes in that another rank has only `stood` for so long, and waits for it and a `margin`.
    /// Says whether there is anything to wait for.
    pub fn postpone_stall(&mut self, stood: Duration, margin: Duration, now: Instant) -> bool {
        let left = self.policy.stall.unwrap_or_default().saturating_sub(stood);
        self.earliest_stall = now.checked_add(left.saturating_add(margin));
        self.retry = None;
        !left.is_zero()
    }

    /// Takes in a routine look, and says whether a thorough one should follow.
    pub fn wants_thorough_look(&mut self, outline: &Outline, now: Instant) -> bool {
        let threads = outline.causes.iter().flat_map(|cause| &cause.threads);
        self.since = threads
            .map(|&tid| (tid, self.since.get(&tid).copied().unwrap_or(now)))
            .collect();
        let Some(action) = self.action(outline, now) else {
            self.retry = None;
            return false;
        };
        let request = (action, outline.causes.clone());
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

    fn action(&self, outline: &Outline, now: Instant) -> Option<Action> {
        let has_stood = |cause: &Sighting, time| {
            cause
                .threads
                .iter()
                .filter_map(|tid| self.since.get(tid))
                .max()
                .is_some_and(|&since| now - since >= time)
        };
        let has_stalled = |cause| {
            self.policy
                .stall
                .is_some_and(|stall| has_stood(cause, stall))
        };
        if outline.command_stuck && !outline.causes.is_empty() && !self.policy.only_report {
            return Some(Action::End(Reason::Hung));
        }
        if outline.causes.iter().any(has_stalled) && self.earliest_stall.is_none_or(|at| at <= now)
        {
            return Some(Action::End(Reason::Stalled));
        }
        let is_news = |cause: &Sighting| {
            let told = |&tid: &Tid| {
                self.reported.contains(&(tid, true)) || self.reported.contains(&(tid, cause.proved))
            };
            (cause.proved || has_stood(cause, MENTION_AFTER)) && !cause.threads.iter().any(told)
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

    fn outline(proved: bool, command_stuck: bool) -> Outline {
        Outline {
            causes: vec![Sighting {
                proved,
                threads: vec![7],
            }],
            command_stuck,
        }
    }

    /// The actions taken in 100 looks a second apart, by the second.
    fn actions(policy: Policy, look: impl Fn(u64) -> Outline) -> Vec<(u64, Action)> {
        let (mut judge, start) = (Judge::new(policy), Instant::now());
        let step = |second| {
            let (outline, now) = (look(second), start + Duration::from_secs(second));
            judge.wants_thorough_look(&outline, now).then_some(())?;
            Some((second, judge.decide(&outline, now)?))
        };
        (0..100).filter_map(step).collect()
    }

    const STALL: Policy = Policy {
        timeout: None,
        stall: Some(Duration::from_secs(5)),
        only_report: false,
    };

    #[test]
    fn a_stuck_command_is_ended_at_once() {
        assert_eq!(
            actions(Policy::default(), |_| outline(true, true))[0],
            (0, Action::End(Reason::Hung))
        );
    }

    #[test]
    fn any_other_proof_is_reported_once() {
        let once = [(0, Action::Report(vec![0]))];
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
    fn thorough_looks_that_find_nothing_grow_rare() {
        let (mut judge, start) = (Judge::new(Policy::default()), Instant::now());
        let wanted = |&second: &u64| {
            judge.wants_thorough_look(&outline(true, true), start + Duration::from_secs(second))
        };
        assert!((0..300).filter(wanted).count() < 20);
    }
}
