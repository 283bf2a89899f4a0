//! Back-off from a loop's shared counter, when the chunks are shorter than a cache-line transfer.
//!
//! Threads that take turns at a counter move its cache line for every chunk. One thread alone keeps
//! the line, and so runs such chunks several times as fast as all of them together. Whether that is
//! so depends on the machine and the loop, so each worker finds out by trying:
//!
//! 1. It times a *window* of the team's chunks, by how far the counter moves.
//! 2. If those were very short, it pauses before its next claim, and times the team meanwhile.
//! 3. While the team is faster without it, it pauses again after each chunk, for twice as long.
//!    Otherwise it goes back to step 1, with a longer window unless the pauses had been paying.
//!    It also goes back after [`MOST_PAUSES`], since the loop's chunks may have changed.
//!
//! The leader never pauses. A worker pauses only while it holds no chunk, so the chunks are still
//! claimed, and started, in order. All times are in nanoseconds, and integers, since floating-point
//! arithmetic would raise the program's exception flags.

/// The chunks in the first window, for each member.
const FIRST_WINDOW: u64 = 8;

/// How much longer each window is than the last, while pauses gain nothing.
const WINDOW_GROWTH: u64 = 8;

/// The cap on that. Such a window lasts 80 µs or more, so a vain pause costs under half a percent.
const LONGEST_WINDOW: u64 = 8192;

/// How many pauses in a row rest on one window's rate: some 200 µs.
const MOST_PAUSES: u32 = 64;

/// A team that starts chunks less often than this is not held up by the counter: a contended
/// increment takes 10 to 40 ns.
const LONGEST_CHUNK: u64 = 64;

/// The largest team that tries. In a larger one, chunks that start that often may each be long, and
/// a short pause of all its workers would show nothing.
const MOST_MEMBERS: u32 = 8;

/// Several transfers, or some tens of chunks for a thread that has the counter to itself.
const SHORTEST_PAUSE: u64 = 400;

/// The most that a worker loses if the chunks become long while it pauses.
const LONGEST_PAUSE: u64 = 3200;

/// How many chunks the team has started in some time.
#[derive(Clone, Copy, Default)]
struct Rate {
    chunks: u64,
    time: u64,
}

impl Rate {
    fn exceeds(self, other: Self) -> bool {
        u128::from(self.chunks) * u128::from(other.time)
            > u128::from(other.chunks) * u128::from(self.time)
    }

    fn time_for(self, chunks: u64) -> u64 {
        chunks.saturating_mul(self.time) / self.chunks.max(1)
    }
}

/// A worker's back-off state in one loop.
#[derive(Clone, Copy)]
pub(super) struct Pacer {
    /// The chunk that it claimed at its last observation, and when.
    last: Option<(u64, u64)>,
    window: u64,
    first_window: u64,
    /// The team's rate in the last window, when the worker took part.
    together: Rate,
    /// The length of its pauses; zero while it takes part.
    back_off: u64,
    /// How many it has made since the last window.
    pauses: u32,
    /// The time before which it claims no chunk.
    resumes_at: u64,
}

impl Pacer {
    /// The state of member `num`, if it may ever pause in a loop whose last chunk is `tail`.
    #[inline]
    pub fn new(num: u32, members: u32, tail: u64) -> Option<Self> {
        let window = FIRST_WINDOW * u64::from(members);
        (num != 0 && members <= MOST_MEMBERS && tail >= 3 * window).then_some(Self {
            last: None,
            window,
            first_window: window,
            together: Rate::default(),
            back_off: 0,
            pauses: 0,
            resumes_at: 0,
        })
    }

    /// The time that the worker waits for before its next claim, if it is backing off.
    #[inline]
    pub fn pause_until(&self) -> Option<u64> {
        (self.back_off != 0).then_some(self.resumes_at)
    }

    /// Notes that the worker has claimed chunk `index`, which is before `tail`. Returns the chunk
    /// up to which it may go on claiming with no pause and no further observation.
    pub fn observe(&mut self, index: u64, tail: u64, now: u64) -> u64 {
        if let Some((earlier, then)) = self.last.replace((index, now)) {
            let rate = Rate {
                chunks: index - earlier,
                time: now - then,
            };
            self.back_off = if self.back_off == 0 {
                (self.together, self.pauses) = (rate, 0);
                self.window = LONGEST_WINDOW.min(self.window * WINDOW_GROWTH);
                let is_contended = rate.time_for(1) < LONGEST_CHUNK;
                if is_contended { SHORTEST_PAUSE } else { 0 }
            } else if rate.exceeds(self.together) && self.pauses < MOST_PAUSES {
                self.pauses += 1;
                // One pause may have paid by chance.
                if self.back_off == LONGEST_PAUSE {
                    self.window = self.first_window * WINDOW_GROWTH;
                }
                LONGEST_PAUSE.min(2 * self.back_off)
            } else {
                0
            };
            // The others are expected to be faster alone, and must not wait for it at the end.
            self.resumes_at = now + self.back_off.min(rate.time_for(tail - index) / 2);
        }
        match self.back_off {
            0 => index.saturating_add(self.window),
            _ => index,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TAIL: u64 = 1_000_000;

    /// Plays a worker of a team of two, which starts chunk `index` after `together(index)` ns, or
    /// after `alone(index)` while the worker pauses. Returns the loop's time, and the pauses'.
    fn play(together: fn(u64) -> u64, alone: fn(u64) -> u64) -> (u64, u64) {
        let mut pacer = Pacer::new(1, 2, TAIL).unwrap();
        let (mut index, mut now, mut paused) = (0, 0, 0);
        while index < TAIL {
            let limit = pacer.observe(index, TAIL, now).min(TAIL);
            let until = pacer.pause_until().unwrap_or(now);
            paused += until - now;
            while now < until && index < TAIL {
                (now, index) = (now + alone(index), index + 1);
            }
            now = now.max(until);
            for _ in 0..limit.saturating_sub(index).max(1) {
                (now, index) = (now + together(index), index + 1);
            }
        }
        (now, paused)
    }

    #[test]
    fn a_worker_stands_aside_if_the_team_is_faster_without_it() {
        let (time, _) = play(|_| 30, |_| 5);
        assert!(time < 6 * TAIL, "{time}");
    }

    #[test]
    fn a_worker_that_is_needed_loses_little_by_trying() {
        let (time, paused) = play(|_| 40, |_| 70);
        assert!((1..time / 200).contains(&paused), "{paused} of {time}");
    }

    #[test]
    fn a_worker_stands_aside_again_after_each_interruption_of_the_leader() {
        let (time, _) = play(|_| 30, |index| if index % 20_000 == 0 { 5000 } else { 5 });
        assert!(time < 7 * TAIL, "{time}");
    }

    #[test]
    fn a_worker_returns_when_the_team_would_be_faster_than_it_was() {
        let (time, _) = play(|index| if index < 1000 { 60 } else { 30 }, |_| 50);
        assert!(time < 31 * TAIL, "{time}");
    }

    #[test]
    fn long_chunks_cause_no_pause() {
        assert_eq!(play(|_| 100, |_| 190).1, 0);
    }

    #[test]
    fn a_worker_returns_when_the_chunks_become_long() {
        let (time, _) = play(
            |index| if index < 1000 { 30 } else { 100 },
            |index| if index < 1000 { 5 } else { 200 },
        );
        assert!(time < 100 * TAIL, "{time}");
    }

    #[test]
    fn the_leader_a_large_team_and_a_short_loop_never_pause() {
        assert!(Pacer::new(0, 2, TAIL).is_none());
        assert!(Pacer::new(1, MOST_MEMBERS + 1, TAIL).is_none());
        assert!(Pacer::new(1, 2, 2 * FIRST_WINDOW).is_none());
    }
}
