//! How many messages a process has sent and asked for, by communicator, peer and tag.
//!
//! Messages on one such *channel* match in order, so the two ends' counts tell which are unmatched,
//! however long ago they were sent. A receive counts when it is posted, under the peer and tag that
//! it names, wildcards included.

use core::mem::offset_of;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::operation::Operation;
use crate::shared::{Concurrent, Shared, hash, places};

/// A halo exchange in three dimensions uses 52. A program that numbers its steps in the tag fills any
/// table, and then keeps only its latest channels.
const CAPACITY: usize = 1024;

/// One direction of one channel.
#[repr(C)]
pub struct Channel {
    key: AtomicU64,
    messages: AtomicU64,
    serial: AtomicU64,
    is_inexact: AtomicU64,
    /// Its latest message. In MPI it may be an earlier one with the same site and count.
    pub latest: Shared<Operation>,
}

impl Channel {
    /// Gives a message of this channel its ordinal, and counts it.
    #[inline(always)]
    pub(crate) fn count(&self, message: &mut Operation, serial: u64, threads: Concurrent) {
        message.ordinal = threads.increment(&self.messages);
        self.serial.store(serial, Relaxed);
        // Most are like the last, and a store costs more than a load.
        let [site, count] = [offset_of!(Operation, site), offset_of!(Operation, count)]
            .map(|at| self.latest.word(at));
        if (site, count) != (message.site, message.count as u64) {
            self.latest.set(*message);
        }
    }

    /// How many messages it has had, if that is certain.
    pub fn messages(&self) -> Option<u64> {
        (self.is_inexact.load(Relaxed) == 0).then(|| self.messages.load(Relaxed))
    }

    /// Orders the channels by their latest messages. In MPI it is a [`Call::serial`](crate::Call::serial).
    pub fn serial(&self) -> u64 {
        self.serial.load(Relaxed)
    }
}

/// A table of channels.
#[repr(C)]
pub struct Channels {
    has_forgotten: AtomicU64,
    entries: [Channel; CAPACITY],
}

/// Stands for a message's channel, and is never zero. Two channels of a full table have the same key
/// in one run of 10^13.
fn key(message: &Operation) -> u64 {
    // A peer has 30 bits, and a kind has two here.
    let party = (message.peer as u32) << 2 | message.kind;
    hash(
        message.communicator,
        u64::from(party) << 32 | u64::from(message.tag as u32),
    ) | 1
}

impl Channels {
    fn find(&self, key: u64) -> Option<&Channel> {
        let mut entries = places::<CAPACITY>(key).map(|index| &self.entries[index]);
        entries.find(|channel| channel.key.load(Relaxed) == key)
    }

    /// The channel of a message, if it is in its best place, as most are.
    #[inline(always)]
    pub(crate) fn get_at_once(&self, message: &Operation) -> Option<&Channel> {
        let key = key(message);
        let best = &self.entries[places::<CAPACITY>(key).next()?];
        (best.key.load(Relaxed) == key).then_some(best)
    }

    /// The channel of a message, which is opened if it is new.
    pub(crate) fn get(&self, message: &Operation) -> &Channel {
        self.open(key(message))
    }

    /// Gives a message its ordinal, and counts it.
    pub(crate) fn count(&self, message: &mut Operation, serial: u64, threads: Concurrent) {
        let channel = self.get(message);
        channel.count(message, serial, threads);
        channel.latest.set(*message);
    }

    /// Finds a channel's entry, or takes a free one, or else that which has gone unused the longest. No entry is ever freed, so
    /// a channel that finds one free has never had another, and its count is exact.
    #[inline(never)]
    fn open(&self, key: u64) -> &Channel {
        let mut oldest = &self.entries[places::<CAPACITY>(key).next().unwrap_or(0)];
        for channel in places::<CAPACITY>(key).map(|index| &self.entries[index]) {
            let owner = match channel.key.load(Relaxed) {
                0 => (channel.key.compare_exchange(0, key, Relaxed, Relaxed)).err(),
                owner => Some(owner),
            };
            if owner.is_none_or(|owner| owner == key) {
                return channel;
            }
            if channel.serial() < oldest.serial() {
                oldest = channel;
            }
        }
        self.has_forgotten.store(1, Relaxed);
        oldest.is_inexact.store(1, Relaxed);
        oldest.latest.set(Operation::default());
        oldest.key.store(key, Relaxed);
        oldest
    }

    /// Takes in that a message which was counted may not have been matched after all.
    pub(crate) fn discount(&self, message: &Operation) {
        if let Some(channel) = self.find(key(message)) {
            channel.is_inexact.store(1, Relaxed);
        }
    }

    /// Whether every channel that has had a message is still in the table.
    pub fn is_complete(&self) -> bool {
        self.has_forgotten.load(Relaxed) == 0
    }

    /// The channels in the table.
    pub fn all(&self) -> impl Iterator<Item = &Channel> {
        (self.entries.iter()).filter(|channel| channel.key.load(Relaxed) != 0)
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::boxed::Box;

    use super::*;

    fn table() -> Box<Channels> {
        // SAFETY: zeros are an empty table.
        unsafe { Box::new_zeroed().assume_init() }
    }

    fn send(channels: &Channels, tag: i32, serial: u64) -> u64 {
        let mut message = Operation {
            tag,
            ..Operation::default()
        };
        channels.count(&mut message, serial, Concurrent(true));
        message.ordinal
    }

    #[test]
    fn threads_that_race_for_new_channels_lose_no_message() {
        let channels = table();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..20_000).for_each(|step| _ = send(&channels, step % 200, 0)));
            }
        });
        assert!(channels.is_complete());
        assert_eq!(channels.all().count(), 200);
        assert!(channels.all().all(|entry| entry.messages() == Some(400)));
    }

    #[test]
    fn a_full_table_keeps_its_busy_channels_and_admits_the_loss() {
        let channels = table();
        for step in 1..10_000 {
            assert_eq!(send(&channels, 0, 2 * step), step);
            send(&channels, step as i32, 2 * step + 1);
        }
        assert!(!channels.is_complete());
        let count = |tag| {
            let mut all = channels.all();
            all.find(|entry| entry.latest.get().tag == tag)
                .map(Channel::messages)
        };
        assert_eq!(
            [0, 1, 9999].map(count),
            [Some(Some(9999)), None, Some(None)]
        );
    }
}
