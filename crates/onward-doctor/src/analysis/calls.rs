//! The standard libraries' calls that wait. Each is built on a lock or an atomic that its caller
//! has never heard of, so the report names the call.

use crate::snapshot::Thread;

/// Python's, by their qualified names.
#[rustfmt::skip]
const PYTHON: &[&str] = &[
    "Barrier.wait", "Condition.wait", "Condition.wait_for", "Event.wait", "Semaphore.acquire",
    "Queue.get", "Queue.put", "Queue.join", "JoinableQueue.join", "JoinableQueue.put",
    "SimpleQueue.get", "SimpleQueue.put", "Future.result", "Future.exception",
    "ThreadPoolExecutor.shutdown", "ProcessPoolExecutor.shutdown",
    "Pool.apply", "Pool.map", "Pool.starmap", "Pool.join", "ApplyResult.get", "IMapIterator.next",
    PYTHON_JOIN, PYTHON_EXIT,
];
const PYTHON_JOIN: &str = "Thread.join";

/// The function of `threading` in which the interpreter waits for its threads.
pub(super) const PYTHON_EXIT: &str = "_shutdown";

/// The classes of C++.
const CPP: &[&str] = &[
    "std::barrier::",
    "std::counting_semaphore::",
    "std::latch::",
];

/// The functions that a thread has entered since it left the user's code, from the innermost. One
/// that has no name is empty.
fn library_calls(thread: &Thread) -> impl Iterator<Item = &str> {
    let inside = thread.stack.iter().take_while(|frame| !frame.user);
    inside.map(|frame| frame.function.as_deref().unwrap_or_default())
}

/// The outermost of a thread's library calls that is known to wait.
pub(super) fn waiting_call(thread: &Thread) -> Option<&str> {
    let waits = |name: &&str| PYTHON.contains(name) || is_cpp(name);
    library_calls(thread).filter(waits).last()
}

/// Whether two threads are in the same function of the user's, or have left the user's code for the
/// same function of a library. Without its debug file, the C library's outermost frames have no name.
pub(super) fn do_the_same(one: &Thread, other: &Thread) -> bool {
    let [one, other] = [one, other].map(|thread| {
        let users = thread.stack.iter().find(|frame| frame.user);
        [
            users.and_then(|frame| frame.function.as_deref()),
            library_calls(thread).filter(|name| !name.is_empty()).last(),
        ]
    });
    (one.iter().zip(other)).any(|(one, other)| one.is_some() && *one == other)
}

/// Whether `call` is a method of one of C++'s classes.
pub(super) fn is_cpp(call: &str) -> bool {
    CPP.iter().any(|class| call.starts_with(class))
}

/// Whether the lock that a thread waits for stands for the end of another.
pub(super) fn joins_python_thread(thread: &Thread) -> bool {
    matches!(waiting_call(thread), Some(PYTHON_JOIN | PYTHON_EXIT))
}

/// Whether it is parked by `std::thread::scope` itself, and not by the closure that this calls.
pub(super) fn ends_rust_scope(thread: &Thread) -> bool {
    let mut from_park = library_calls(thread).skip_while(|name| !name.ends_with("::Thread::park"));
    from_park.nth(1) == Some("std::thread::scoped::scope")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Frame;

    fn thread(functions: &[Option<&str>]) -> Thread {
        let frame = |function: &Option<&str>| Frame {
            function: function.map(Into::into),
            ..Frame::default()
        };
        Thread {
            stack: functions.iter().map(frame).collect(),
            ..Thread::default()
        }
    }

    #[test]
    fn frames_without_names_do_not_tell_threads_apart() {
        let writer = thread(&[Some("write"), Some("feed"), None]);
        let waiter = thread(&[Some("sem_wait"), Some("feed"), None]);
        assert!(do_the_same(&writer, &waiter));
        assert!(!do_the_same(&writer, &thread(&[Some("sem_wait"), None])));
    }
}
