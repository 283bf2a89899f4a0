//! When a waiter tries to steal.
//!
//! A theft takes cache lines from a thread that is busy with them. It pays only if the tasks take
//! longer to run than to move, and otherwise it slows the victim down. So a thief whose tasks turn
//! out tiny comes back less and less often, until their producer finds its queue full and runs them
//! itself.

use std::time::Duration;

use super::Task;
use crate::link::Link;
use crate::sync::platform::now;
use crate::wait::Look;

/// About what it costs to move a task to another core and its memory back: eight cache lines.
const WORTH_MOVING: Duration = Duration::from_nanos(400);

/// The rest after an attempt that found nothing, and the first after a theft that did not pay.
const SHORTEST_REST: Duration = Duration::from_nanos(300);

/// The longest that tasks wait for a resting thief when they have become worth stealing again.
const LONGEST_REST: Duration = Duration::from_micros(30);

/// What a waiter has learnt during one wait.
#[derive(Default)]
pub(super) struct Thief {
    /// When it last stole, if it is still running what came of that.
    stole_at: Option<Duration>,
    tasks_since: u32,
    rest: Duration,
    rests_until: Duration,
}

impl Thief {
    /// The waiter's `own` task if it has one, and otherwise what it can `steal`, if that is due.
    #[inline]
    pub fn or_steal(
        &mut self,
        own: Option<Link<Task>>,
        look: Look,
        steal: impl FnOnce() -> Option<Link<Task>>,
    ) -> Option<Link<Task>> {
        if own.is_some() {
            self.tasks_since = self.tasks_since.saturating_add(1);
            return own;
        }
        let now = now();
        if let Some(stole_at) = self.stole_at.take() {
            let paid = now - stole_at >= WORTH_MOVING * self.tasks_since;
            self.rest = if paid {
                Duration::ZERO
            } else {
                (self.rest * 2).clamp(SHORTEST_REST, LONGEST_REST)
            };
            self.rests_until = now + self.rest;
        }
        if look == Look::Glance && now < self.rests_until {
            return None;
        }
        let stolen = steal();
        match stolen {
            // Timed from here, since the theft itself is no sign that it paid.
            Some(_) => (self.stole_at, self.tasks_since) = (Some(self::now()), 1),
            None => self.rests_until = now + SHORTEST_REST,
        }
        stolen
    }
}
