//! Tells a retry from a heartbeat, and both from a loop that gets somewhere.
//!
//! The loop is the innermost one in the user's code that does more than repeat an interrupted
//! sleep. Whatever cannot be read counts as progress.

use std::cell::Cell;
use std::ops::Range;

use onward_loops::{Effects, Program, Shape};
use onward_stacks::{Frame, PhysicalFrame, Register, may_run_users_code};

use super::glibc::{self, FUTEX_FRAMES};
use super::inspector::Inspector;
use super::routine::{Nap, Routine, state_of};
use super::sleep::in_system_call;
use super::{mpi, python, table};
use crate::snapshot::{Activity, Loop, LoopExit, Outside, Tid, Wait};
use crate::system::live::lap::Attempt;
use crate::system::syscall::Syscall;
use crate::system::timeout::Timeout;

/// How many of the user's functions are searched for the loop, from the sleep outwards.
const DEEPEST_LOOP: usize = 6;

/// How many variables a report can name in one sentence.
const MOST_POLLED: usize = 3;

/// What the thread `tid` is doing, which keeps coming back to the sleep in `call`.
pub(crate) fn routine(
    process: &Inspector,
    tid: Tid,
    call: &Syscall,
    stack: &[PhysicalFrame],
) -> Routine {
    let untimed = Timeout::of(call).map(|timeout| {
        let frames = process
            .space
            .symbols(&stack[..stack.len().min(FUTEX_FRAMES + 1)]);
        in_system_call(process, tid, &timeout.removed(), || &frames)
    });
    let nap = Nap {
        tid,
        call,
        stack,
        untimed,
    };
    let mut readers = table::all().filter_map(|library| library.read_routine);
    let read = readers.find_map(|read| read(process, &nap));
    let mut routine = read.unwrap_or_else(|| compiled(process, &nap));
    mpi::complete_polling(process, &mut routine);
    routine
}

/// Whether the loop of a thread that keeps polling, and never sleeps, ends by the clock.
pub(crate) fn has_deadline(process: &Inspector, tid: Tid, stack: &[PhysicalFrame]) -> bool {
    let frames = process.space.symbols(stack);
    let users = frames
        .iter()
        .filter(|frame| is_users(frame) && !frame.tail_call);
    let mut nests = users.take(DEEPEST_LOOP).filter_map(|frame| {
        let registers = &stack[frame.depth].registers;
        let register = |number| registers.get(Register(number));
        onward_loops::loops_around(&Code(process), registers.pc(), &register)
    });
    let tests_clock = |shape: &Shape| shape.tested_calls.has(Effects::CLOCK);
    python::has_deadline(process, tid) || nests.any(|nest| nest.iter().any(tests_clock))
}

fn compiled(process: &Inspector, nap: &Nap) -> Routine {
    let frames = process.space.symbols(nap.stack);
    let users = frames
        .iter()
        .filter(|frame| is_users(frame) && !frame.tail_call && frame.depth > 0);
    for frame in users.take(DEEPEST_LOOP) {
        let (registers, lacks_register) = (&nap.stack[frame.depth].registers, Cell::new(false));
        let register = |number| {
            let value = registers.get(Register(number));
            lacks_register.set(lacks_register.get() || value.is_none());
            value
        };
        let Some(nest) = onward_loops::loops_around(&Code(process), registers.pc(), &register)
        else {
            return Routine::Advances;
        };
        match nest.iter().find(|shape| !is_one_sleep(shape, nap)) {
            Some(shape) if shape.advances || shape.tested_calls.has(Effects::CLOCK) => {
                return Routine::Advances;
            }
            Some(_) if lacks_register.get() => return Routine::NeedsRegisters,
            Some(shape) => return judge(process, shape, nap),
            None => {}
        }
    }
    // Generated code has no module, and may be the user's.
    let is_librarys = nap.stack.last().is_some_and(|frame| frame.outermost)
        && frames
            .iter()
            .all(|frame| !is_users(frame) && frame.module.is_some());
    match is_librarys {
        true => Routine::Beats {
            state: 0,
            touches: Vec::new(),
        },
        false => Routine::Advances,
    }
}

fn is_users(frame: &Frame) -> bool {
    may_run_users_code(frame) && frame.module_name().and_then(table::find).is_none()
}

/// Whether a loop only goes back to a sleep that has ended before its time.
fn is_one_sleep(shape: &Shape, nap: &Nap) -> bool {
    match Timeout::of(nap.call) {
        None => shape.tests_own_call && shape.tested_calls == Effects::NONE,
        Some(timeout) => {
            let keeps_deadline = timeout.is_absolute() && !shape.body.has(Effects::CLOCK);
            shape.tested_calls.has(Effects::CLOCK) || shape.tests_own_call && keeps_deadline
        }
    }
}

fn judge(process: &Inspector, shape: &Shape, nap: &Nap) -> Routine {
    let value = |range: &Range<u64>| {
        process
            .target
            .bytes(range.start, (range.end - range.start) as usize)
    };
    let state = state_of(Vec::from_iter(shape.polled.iter().map(value)));
    let test = || {
        let frames = process
            .space
            .frames_at(shape.test.filter(|_| process.thorough)?);
        frames
            .into_iter()
            .find(|frame| frame.user && frame.line.is_some())
            .map(Box::new)
    };
    let retries = |activity| Routine::Retries {
        state,
        activity,
        call: None,
        test: test(),
    };
    let does = |effects| shape.body.has(effects);
    let keeps_timers = does(Effects::CALLBACK) || does(Effects::CLOCK) && does(Effects::WAKE);
    match (&nap.untimed, &shape.tried[..]) {
        (Some(activity), _) if shape.has_idle_lap && !keeps_timers => retries(activity.clone()),
        (None, _) if does(Effects::POLL) && shape.has_idle_lap => {
            match does(Effects::CLOCK) && does(Effects::WORK) {
                true => Routine::Advances,
                false => mpi::polling(state, test()),
            }
        }
        (None, &[lock]) => retries(Activity::Waiting(
            match glibc::held_mutex(process.target, lock) {
                Some(mutex) => Wait::Lock(mutex),
                None => poll(process, [lock].into_iter(), true),
            },
        )),
        _ if shape.tested_calls.has(Effects::WORK) => Routine::Asks {
            state,
            test: test(),
        },
        _ if does(Effects::WAKE | Effects::CALLBACK | Effects::POLL) => Routine::Advances,
        _ if (shape.polls_elsewhere || !shape.polled.is_empty()) && !does(Effects::WORK) => {
            let polled = shape.polled.iter().map(|range| range.start);
            retries(Activity::Waiting(poll(process, polled, does(Effects::TRY))))
        }
        // Its own work may be what moves the variable that cannot be watched.
        _ if shape.polls_elsewhere => Routine::Advances,
        _ => Routine::Beats {
            state,
            touches: shape.stores.clone(),
        },
    }
}

/// The wait of a loop that tests the memory at `addresses`, or `tries` a lock there.
fn poll(process: &Inspector, addresses: impl Iterator<Item = u64>, tries: bool) -> Wait {
    let variables = addresses.filter(|&address| !process.layout().is_constant(address));
    let polled = variables
        .take(MOST_POLLED)
        .map(|address| process.target.object(address));
    Wait::Loop(Loop {
        exit: LoopExit::Write {
            polled: polled.collect(),
            calls: true,
            computes: false,
        },
        reason: None,
        functions: Vec::from_iter(tries.then(|| "trylock".into())),
    })
}

/// What a thread waits for whose lap consists of `attempts`, if that is one thing.
pub(crate) fn awaited(process: &Inspector, tid: Tid, attempts: &[Attempt]) -> Option<Activity> {
    let blocked = attempts.iter().filter_map(|attempt| match attempt {
        Attempt::WouldBlock(call, lock) => Some(match (call.descriptors(), lock) {
            (Some(wait), Some((path, lock))) => process.target.on_file_lock(tid, path, lock, wait),
            _ => in_system_call(process, tid, call, || &[]),
        }),
        _ => None,
    });
    let outside = || {
        // After failing to take a lock, a library may look at many files to learn who has it.
        let taken = (attempts.iter().rev()).filter(|attempt| matches!(attempt, Attempt::Taken(_)));
        let on = taken
            .chain(attempts.iter().rev())
            .find_map(|attempt| match attempt.clone() {
                Attempt::Taken(path) => Some(Outside::Path { path, exists: true }),
                Attempt::Path(path, exists) => Some(Outside::Path { path, exists }),
                Attempt::Connection(address) => Some(Outside::Refused { address }),
                Attempt::WouldBlock(..) => None,
            });
        Some(Activity::Idle { on: on?.into() })
    };
    blocked
        .map(Some)
        .reduce(|one, other| either(one?, other?))
        .unwrap_or_else(outside)
}

/// One wait that ends when either of two does, if there is such.
fn either(one: Activity, other: Activity) -> Option<Activity> {
    use Activity::{Idle, Waiting};
    match (one, other) {
        (Waiting(Wait::Child { mut children }), Waiting(Wait::Child { children: others })) => {
            children.extend(others);
            Some(Waiting(Wait::Child { children }))
        }
        (idle @ Idle { .. }, _) | (_, idle @ Idle { .. }) => Some(idle),
        (one, other) => (one == other).then_some(one),
    }
}

struct Code<'a, 'p>(&'a Inspector<'p>);

impl Program for Code<'_, '_> {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        self.0.target.read(address, into)
    }

    fn function_bounds(&self, address: u64) -> Option<Range<u64>> {
        self.0.space.function_bounds(address)
    }

    fn effects(&self, address: u64, slot: Option<u64>) -> Option<Effects> {
        let callee = self.0.space.called_function(address, slot);
        let known = callee
            .function
            .as_deref()
            .filter(|_| !callee.user)
            .and_then(table::effects);
        // A template that is compiled into the program is read like the program's own code.
        let module = callee
            .module_name()
            .filter(|module| table::find(module).is_none());
        known.or(module.is_none().then_some(Effects::WORK))
    }
}
