//! How often to look, so that watching stays cheap whatever the job's size.

use std::time::{Duration, Instant};

/// A wait is seen by one look, confirmed by the next, and reported well within two seconds.
pub(super) const INTERVAL: Duration = Duration::from_millis(250);

/// The processor time that watching may use, as a share of the job's or of one processor, whichever
/// is more. It is half of the 1% that is promised.
const SHARE: f64 = 0.005;

/// How much unused time can be saved up: enough for the first looks at a large program, which load
/// its symbols.
const MOST_SAVED: f64 = 0.25;

/// A token bucket of processor time.
pub(super) struct Pace {
    saved: f64,
    at: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self {
            saved: MOST_SAVED,
            at: now,
        }
    }

    /// The pause after a look that cost `spent`, at a job that keeps `processors` busy.
    pub fn pause(&mut self, spent: Duration, processors: usize, now: Instant) -> Duration {
        let rate = SHARE * processors.max(1) as f64;
        let earned = rate * (now - std::mem::replace(&mut self.at, now)).as_secs_f64();
        // Debts are capped too, so that one dear look does not blind the watcher for long.
        let balance = (self.saved + earned).min(MOST_SAVED) - spent.as_secs_f64();
        self.saved = balance.max(-MOST_SAVED);
        INTERVAL.max(Duration::from_secs_f64((-self.saved).max(0.0) / rate))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pause that looks of this cost settle at.
    fn steady_pause(milliseconds: u64, processors: usize) -> Duration {
        let mut now = Instant::now();
        let mut pace = Pace::new(now);
        let mut look = |_| {
            let pause = pace.pause(Duration::from_millis(milliseconds), processors, now);
            now += pause;
            pause
        };
        (0..1000)
            .map(&mut look)
            .fold(Duration::ZERO, |_, pause| pause)
    }

    #[test]
    fn dear_looks_are_spaced_out_and_cheap_ones_are_not() {
        assert_eq!(steady_pause(1, 0), INTERVAL);
        assert_eq!(steady_pause(20, 1).as_secs_f64().round(), 4.0);
        assert_eq!(steady_pause(20, 64), INTERVAL);
    }
}
