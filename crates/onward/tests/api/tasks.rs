use std::cell::OnceCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use onward::{Error, HostSpace, Scope, Serial, Sum, Threads, fence, join, scope};

use crate::panic_of;

/// Runs `body` outside any team, and in teams of several sizes.
fn everywhere(body: impl Fn() + Sync) {
    body();
    for count in [1, 2, 6] {
        Threads::new()
            .count(count)
            .parallel_for("team", 0..1, |_| body());
    }
}

/// Lists the leaves of a lopsided tree, and panics at the one numbered `culprit`.
fn leaves(from: usize, to: usize, culprit: usize, visits: &AtomicUsize) -> Vec<usize> {
    if to - from == 1 {
        visits.fetch_add(1, Relaxed);
        assert!(from != culprit, "leaf {from}");
        return vec![from];
    }
    let middle = from + (to - from).div_ceil(5);
    let (low, high) = join(
        || leaves(from, middle, culprit, visits),
        || leaves(middle, to, culprit, visits),
    );
    [low, high].concat()
}

#[test]
fn a_recursion_visits_each_leaf_once_even_if_one_panics() {
    everywhere(|| {
        let visits = AtomicUsize::new(0);
        assert!(leaves(0, 9000, usize::MAX, &visits).into_iter().eq(0..9000));
        for culprit in [0, 4321, 8999] {
            assert_eq!(
                panic_of(|| leaves(0, 9000, culprit, &visits)),
                format!("leaf {culprit}")
            );
        }
        assert_eq!(visits.into_inner(), 4 * 9000);
    });
}

#[test]
fn another_thread_takes_the_second_half() {
    Threads::new().count(2).parallel_for("team", 0..1, |_| {
        let (sender, receiver) = mpsc::channel();
        let wait = move || receiver.recv_timeout(Duration::from_secs(60));
        assert_eq!(join(wait, || sender.send(7)), (Ok(7), Ok(())));
    });
}

#[test]
fn the_first_panic_wins_and_nothing_leaks() {
    everywhere(|| {
        let shared = Arc::new(());
        assert_eq!(panic_of(|| join(|| panic!("a"), || panic!("b"))), "a");
        assert_eq!(panic_of(|| join(|| shared.clone(), || panic!("b"))), "b");
        assert_eq!(panic_of(|| join(|| panic!("a"), || shared.clone())), "a");
        assert_eq!(Arc::strong_count(&shared), 1);
    });
}

#[test]
fn a_scope_waits_for_every_task_even_after_a_panic() {
    everywhere(|| {
        let done = AtomicUsize::new(0);
        let message = panic_of(|| {
            scope("many", |scope| {
                scope.spawn(|_| panic!("task"));
                for _ in 0..1000 {
                    // Larger than the runtime's usual room for a task, and more strictly aligned.
                    #[repr(align(256))]
                    struct Large([usize; 100]);
                    let (large, done) = (Large([1; 100]), &done);
                    scope.spawn(move |scope| {
                        scope.spawn(move |_| {
                            done.fetch_add({ large }.0[99], Relaxed);
                        });
                    });
                }
            })
        });
        assert_eq!((&message[..], done.into_inner()), ("task", 1000));
    });
}

/// Safe code can do what the wrapper does, with a thread-local variable or the crate
/// `send_wrapper`.
#[test]
fn a_task_that_is_spawned_from_an_inner_kernel_belongs_to_its_scope() {
    struct OnThisThread<'a, 'env>(&'a Scope<'env>);
    // SAFETY: only a serial loop is given it.
    unsafe impl Sync for OnThisThread<'_, '_> {}

    everywhere(|| {
        scope("outer", |scope| {
            let scope = &OnThisThread(scope);
            Serial.parallel_for(&String::from("soon gone"), 0..1, |_| {
                { scope }.0.spawn(|_| {
                    let (label, kernel) = ("wait".into(), "outer".into());
                    assert_eq!(fence("wait"), Err(Error::WouldDeadlock { label, kernel }));
                });
            });
        });
    });
}

#[test]
fn a_nested_loop_skips_what_has_not_begun_after_a_panic() {
    Threads::new().count(1).parallel_for("team", 0..1, |_| {
        let begun = AtomicUsize::new(0);
        let fail = |_| panic!("call {}", begun.fetch_add(1, Relaxed));
        let message = panic_of(|| Threads::new().parallel_for("inner", 0..1000, fail));
        assert_eq!((&message[..], begun.into_inner()), ("call 0", 1));
    });
}

#[test]
fn a_thread_local_destructor_may_start_work() {
    struct Flush(mpsc::Sender<usize>);
    impl Drop for Flush {
        fn drop(&mut self) {
            let count = || Threads::new().parallel_reduce("flush", 0..50, Sum, |_| 1_usize);
            let (low, high) = join(count, count);
            self.0.send(low + high).unwrap();
        }
    }
    thread_local!(static LAST: OnceCell<Flush> = const { OnceCell::new() });

    let (sender, receiver) = mpsc::channel();
    let install = move |_| LAST.with(|last| _ = last.set(Flush(sender.clone())));
    // The workers end with their leader.
    std::thread::spawn(|| {
        Threads::new()
            .count(3)
            .parallel_for("install", 0..3, install)
    });
    assert!(receiver.into_iter().eq([100; 3]));
}

/// A scheduler that lets a waiting thread take any task deadlocks here: the holder of the lock
/// picks up an iteration that needs it.
#[test]
fn a_thread_may_wait_for_its_own_work_under_a_lock() {
    everywhere(|| {
        let total = Mutex::new(0);
        Threads::new().parallel_for("outer", 0..64, |_| {
            let mut total = total.lock().unwrap();
            *total += Threads::new().parallel_reduce("inner", 0..200, Sum, |_| 1);
            scope("tasks", |scope| scope.spawn(|_| std::thread::yield_now()));
        });
        assert_eq!(total.into_inner().unwrap(), 64 * 200);
    });
}
