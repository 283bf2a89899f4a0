//! Loom's atomics, and a model of the futex.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub use loom::sync::atomic::fence;
use loom::sync::{Condvar, Mutex};

/// The smallest, so that loom's few threads make a tree of two levels.
pub const FAN_IN: u32 = 2;

pub struct Reason;

/// A word, with the kernel's queue for it: the topics of each sleeper, which are zero once it is
/// woken.
#[derive(Default)]
pub struct AtomicU32 {
    word: loom::sync::atomic::AtomicU32,
    sleepers: Mutex<Vec<u32>>,
    woken: Condvar,
}

impl Deref for AtomicU32 {
    type Target = loom::sync::atomic::AtomicU32;

    fn deref(&self) -> &Self::Target {
        &self.word
    }
}

pub type Padded<T> = T;

pub fn fence_after_rmw() {
    fence(SeqCst);
}

pub fn futex_wait(word: &AtomicU32, expected: u32, topics: u32, _: &Reason) {
    let mut sleepers = word.sleepers.lock().unwrap();
    if word.load(Relaxed) == expected {
        let own = sleepers.len();
        sleepers.push(topics);
        while sleepers[own] != 0 {
            sleepers = word.woken.wait(sleepers).unwrap();
        }
    }
}

pub fn futex_wake(word: &AtomicU32, count: u32, topics: u32) {
    let mut sleepers = word.sleepers.lock().unwrap();
    sleepers
        .iter_mut()
        .filter(|sleeper| **sleeper & topics != 0)
        .take(count as usize)
        .for_each(|sleeper| *sleeper = 0);
    word.woken.notify_all();
}
