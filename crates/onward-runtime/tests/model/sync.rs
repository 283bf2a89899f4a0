//! The signal, the locks, the lazy box and the barrier.

#[path = "../../src/sync/arrivals.rs"]
pub mod arrivals;
#[path = "../../src/sync/once_box.rs"]
pub mod once_box;
#[path = "platform.rs"]
pub mod platform;
#[path = "../../src/sync/signal.rs"]
pub mod signal;
#[path = "../../src/sync/spin_lock.rs"]
pub mod spin_lock;
#[path = "../../src/sync/word_lock.rs"]
pub mod word_lock;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use self::once_box::OnceBox;
use self::platform::{AtomicU32, Reason};
use self::signal::Signal;
use self::spin_lock::SpinLock;
use crate::{Plain, model, sleep_until};

mod spin {
    #[derive(Default)]
    pub struct Spinner(());

    impl Spinner {
        pub fn spin(&mut self) -> bool {
            loom::thread::yield_now();
            true
        }
    }
}

#[derive(Default)]
struct Events {
    signal: Signal,
    happened: [AtomicU32; 2],
    data: Plain,
}

impl Events {
    fn announce(&self, event: usize) {
        self.happened[event].store(1, Release);
        self.signal.notify(1 << event);
    }

    fn wait(&self, event: usize) {
        sleep_until(&self.signal, 1 << event, || {
            self.happened[event].load(Acquire) == 1
        });
    }
}

#[test]
fn no_sleeper_misses_its_wake_up() {
    model(3, 3, Events::default, |events, index| {
        if index == 0 {
            events.data.0.set(7);
            events.announce(0);
        } else {
            events.wait(0);
            assert_eq!(events.data.0.get(), 7);
        }
    });
}

#[test]
fn waking_one_topic_does_not_lose_a_sleeper_on_another() {
    model(3, 3, Events::default, |events, index| match index {
        0 => events.announce(0),
        1 => {
            events.wait(0);
            events.announce(1);
        }
        _ => events.wait(1),
    });
}

#[test]
fn the_lock_excludes_and_wakes_every_waiter() {
    model(
        3,
        3,
        <(AtomicU32, Plain)>::default,
        |(word, count), index| {
            let owner = index + 1;
            if !word_lock::try_acquire(word, owner) {
                word_lock::acquire(word, owner, || false, &Reason);
            }
            assert_eq!(word_lock::owner(word), owner);
            count.0.set(count.0.get() + 1);
            word_lock::release(word);
        },
    );
}

#[test]
fn the_spin_lock_excludes() {
    model(2, 3, SpinLock::<Plain>::default, |lock, _| {
        for _ in 0..2 {
            let count = lock.lock();
            count.0.set(count.0.get() + 1);
        }
    });
}

#[test]
fn whoever_finds_a_box_filled_sees_its_contents() {
    model(3, 3, OnceBox::<Plain>::default, |filled, index| {
        let make = || {
            let value = Plain::default();
            value.0.set(index + 1);
            value
        };
        let value = filled.get_or_init(make);
        assert_ne!(value.0.get(), 0);
        assert!(std::ptr::eq(value, filled.get().unwrap()));
    });
}

struct Barrier<const THREADS: usize> {
    tree: arrivals::Tree,
    top: AtomicU32,
    signal: Signal,
    /// What each thread wrote before each of two barriers.
    written: [[Plain; THREADS]; 2],
}

impl<const THREADS: usize> Barrier<THREADS> {
    /// The top starts just short of wrapping.
    const START: u32 = u32::MAX - 1;

    fn new() -> Self {
        let barrier = Self {
            tree: arrivals::Tree::new(THREADS as u32),
            top: AtomicU32::default(),
            signal: Signal::default(),
            written: std::array::from_fn(|_| std::array::from_fn(|_| Plain::default())),
        };
        barrier.top.store(Self::START, Relaxed);
        barrier
    }

    fn pass(&self, round: u32, arrive: impl FnOnce(u32) -> bool) {
        let goal = Self::START.wrapping_add((round + 1) * arrivals::increment(THREADS as u32));
        if arrive(goal) {
            self.signal.notify_after_rmw(1);
        } else {
            sleep_until(&self.signal, 1, || arrivals::is_open(&self.top, goal));
        }
    }

    fn pass_twice(&self, index: u32) {
        for (round, written) in (0..).zip(&self.written) {
            written[index as usize].0.set(1);
            self.pass(round, |goal| {
                self.tree.arrive(&self.top, goal, index, THREADS as u32)
            });
            assert!(written.iter().all(|each| each.0.get() == 1));
        }
    }
}

#[test]
fn a_flat_barrier_can_be_used_again_at_once() {
    model(2, 3, Barrier::<2>::new, Barrier::pass_twice);
}

#[test]
fn a_tree_barrier_can_be_used_again_at_once() {
    const { assert!(platform::FAN_IN < 3) };
    model(3, 2, Barrier::<3>::new, Barrier::pass_twice);
}

#[test]
fn a_merging_barrier_takes_in_every_thread() {
    model(4, 1, Barrier::<4>::new, |barrier, index| {
        let values = &barrier.written[0];
        values[index as usize].0.set(1 << index);
        let merge = |into: u32, from: u32| {
            let (into, from) = (&values[into as usize].0, &values[from as usize].0);
            into.set(into.get() + from.get());
        };
        barrier.pass(0, |goal| {
            barrier
                .tree
                .arrive_merging(&barrier.top, goal, (index, 4), merge)
        });
        assert_eq!(values[0].0.get(), 0b1111);
    });
}

#[test]
fn threads_that_are_held_at_a_barrier_see_what_the_first_did_meanwhile() {
    model(3, 2, Barrier::<3>::new, |barrier, index| {
        let ([parts, results], top) = (&barrier.written, &barrier.top);
        let arrive = |goal| barrier.tree.arrive(top, goal, index, 3);
        parts[index as usize].0.set(1);
        if index == 0 {
            barrier.pass(0, arrive);
            results[0]
                .0
                .set(parts.iter().map(|part| part.0.get()).sum());
            arrivals::open(top, 3);
            barrier.signal.notify_after_rmw(1);
        } else {
            barrier.pass(1, |goal| {
                if arrive(goal.wrapping_sub(arrivals::increment(3))) {
                    barrier.signal.notify_after_rmw(1);
                }
                false
            });
        }
        assert_eq!(results[0].0.get(), 3);
    });
}
