//! Checks the runtime's protocols under every interleaving that loom can tell apart. These are the
//! runtime's own source files, on a model of the platform. Loom fails a test that deadlocks, and
//! one in which an access to a `Cell` is not ordered with the others.
//!
//! Loom lets a load return any value that the memory model allows, so this is also the check for a
//! weakly ordered processor. The modules have the runtime's names, and the least of it that those
//! files need around them.

#![allow(
    dead_code,
    reason = "the runtime uses more of these files than the models do"
)]

#[path = "../../src/link.rs"]
mod link;
mod loops;
mod sync;
mod tasks;
mod team;

use std::sync::Arc;

use loom::cell::Cell;

use crate::sync::platform::Reason;
use crate::sync::signal::{Signal, Topics};
use crate::team::Thread;

mod arch {
    pub use crate::sync::platform::Padded;

    /// Room for two ranges, so that a few loops go through several blocks of slots.
    pub const CACHE_LINE: usize = 2 * size_of::<crate::sync::platform::AtomicU64>();

    pub fn prefetch_for_writing(_: usize) {}
}

mod message {
    pub fn fail(text: &str) -> ! {
        panic!("{text}")
    }
}

mod tool {
    pub type Data = ();
}

mod wait {
    #[derive(Clone, Copy, PartialEq)]
    pub enum Search {
        Quick,
        Exhaustive,
    }
}

/// Data that only the protocol under test protects.
struct Plain(Cell<u32>);

// SAFETY: loom checks every access.
unsafe impl Sync for Plain {}

impl Default for Plain {
    fn default() -> Self {
        Self(Cell::new(0))
    }
}

/// Runs `body` on `threads` threads that share a `T`, with at most `preemptions` forced switches.
fn model<T: Send + Sync + 'static>(
    threads: u32,
    preemptions: usize,
    shared: fn() -> T,
    body: fn(&T, u32),
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        let shared = Arc::new(shared());
        let spawn = |index| {
            let shared = Arc::clone(&shared);
            loom::thread::spawn(move || body(&shared, index))
        };
        let others: Vec<_> = (1..threads).map(spawn).collect();
        body(&shared, 0);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

/// The sleeping half of the runtime's `wait`.
fn sleep_until(signal: &Signal, topics: Topics, done: impl Fn() -> bool) {
    loop {
        let prepared = signal.prepare(topics);
        if done() {
            return;
        }
        prepared.sleep(&Reason);
    }
}
