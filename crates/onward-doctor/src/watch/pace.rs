//! When to look, so that watching stays cheap whatever the job's size.
//!
//! A look costs time for each thread, which comes out of a budget. A small job gets a look at every
//! tick, and a large one at fewer. But a job that deadlocks stops using the processor, which is
//! cheap to notice, so part of the budget is kept for looks that follow such a drop.

use std::time::Duration;

/// A wait is seen by one look, confirmed by the next, and reported well within two seconds.
pub(super) const TICK: Duration = Duration::from_millis(250);

/// The processor time that watching may use, as a share of the job's or of one processor, whichever
/// is more. It leaves room within the promised 1% for the time that threads spend stopped.
const SHARE: f64 = 0.007;

/// The most seconds that can be saved up or owed. It covers the first looks at a large program,
/// which load its symbols, and keeps one dear look from blinding the watcher for long.
const MOST_SAVED: f64 = 0.4;

/// How far a look after a drop may overdraw: a few looks at a thousand threads.
const RESERVE: f64 = 0.25;

/// A job that uses this many times less than in the tick before may have got stuck. The factor
/// leaves room for waits that wake now and then, such as the GIL's.
const DROP: u32 = 10;

/// The looks that it takes to see a wait and confirm it, and one to spare.
const LOOKS_AFTER_DROP: u32 = 3;

pub(super) struct Pace {
    saved: f64,
    /// What has been earned since the last look; `None` in the tick of a look.
    since_look: Option<f64>,
    /// The cost of the last two looks. The lesser is what a look usually costs, and is not paid
    /// from savings, which would make a short run dearer than a long one.
    costs: [f64; 2],
    job_used: Duration,
    urgent_ticks: u32,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            saved: MOST_SAVED,
            job_used: Duration::ZERO,
            since_look: None,
            costs: [0.0; 2],
            // The job may be stuck before its time is first read.
            urgent_ticks: LOOKS_AFTER_DROP + 1,
        }
    }

    /// Whether to look after a tick in which the job and Onward used so much processor time.
    pub fn tick(&mut self, job_used: Duration, own_used: Duration) -> bool {
        let earned = SHARE * job_used.max(TICK).as_secs_f64();
        self.saved = (self.saved + earned - own_used.as_secs_f64()).clamp(-MOST_SAVED, MOST_SAVED);
        self.urgent_ticks = if job_used * DROP < self.job_used {
            LOOKS_AFTER_DROP
        } else {
            self.urgent_ticks.saturating_sub(1)
        };
        self.job_used = job_used;
        if self.since_look.is_none() {
            self.costs = [self.costs[1], own_used.as_secs_f64()];
        }
        let since_look = self.since_look.unwrap_or(0.0) + earned;
        let look = match self.urgent_ticks {
            0 => self.saved >= 0.0 && since_look >= self.costs[0].min(self.costs[1]),
            _ => self.saved >= -RESERVE,
        };
        self.since_look = (!look).then_some(since_look);
        look
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of 2,000 ticks have a look, if one costs so many milliseconds and the job keeps so
    /// many processors busy.
    fn looks(cost: u64, processors: impl Fn(usize) -> u32) -> Vec<usize> {
        let (mut pace, mut looked) = (Pace::new(), false);
        let looks = |&tick: &usize| {
            let own = Duration::from_millis(if looked { cost } else { 0 });
            looked = pace.tick(TICK * processors(tick), own);
            looked
        };
        (0..2000).filter(looks).collect()
    }

    #[test]
    fn a_job_that_can_afford_it_is_looked_at_every_tick() {
        assert_eq!(looks(1, |_| 0).len(), 2000);
        assert_eq!(looks(50, |_| 64).len(), 2000);
    }

    #[test]
    fn dear_looks_stay_under_one_percent_even_if_the_job_keeps_pausing() {
        for period in [1, 2, 7] {
            let spent = 50 * looks(50, |tick| u32::from(tick % period == 0)).len() as u128;
            assert!(spent * 100 < 2000 * TICK.as_millis(), "{spent} ms");
        }
    }

    #[test]
    fn savings_do_not_pay_for_routine_looks() {
        let in_ten_seconds = looks(10, |_| 1).into_iter().filter(|&tick| tick < 40);
        assert!(in_ten_seconds.count() <= 10);
    }

    #[test]
    fn a_large_job_that_falls_silent_is_looked_at_at_once() {
        let looks = looks(50, |tick| u32::from(tick < 1500));
        assert!([1500, 1501, 1502].iter().all(|tick| looks.contains(tick)));
    }
}
