//! Running threads that cannot leave their loops.
//!
//! [`onward_loops`] says that a loop is endless unless its inputs change. This module decides, from
//! what lies at those addresses, who could change them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::{Duration, Instant};

use onward_loops::{Cause, Input, Operand, Pause, Place, Reach, Registers};
use onward_stacks::{PhysicalFrame, Register};

use super::history::{History, Work};
use super::libraries::{is_c_library, is_toolchain};
use super::process::{Examination, Seen};
use super::stop::Stopped;
use super::target::Target;
use super::x86_64::{self, Syscall};
use super::{Look, running};
use crate::snapshot::{Activity, Loop, LoopExit, Object, Tid, Wait};

/// The bounds of the doubling pause between studies. One stops a healthy thread for 4 to 10 ms, so
/// in the long run they cost a job about 0.1%, even if all its threads wait for that one.
const FIRST_STUDY_PAUSE: Duration = Duration::from_secs(1);
const LAST_STUDY_PAUSE: Duration = Duration::from_secs(8);

/// The budget that a process's threads share when the job is about to be ended. It takes about a
/// tenth of a second, and covers a lap over some thousands of array elements.
const LAST_BUDGET: usize = 10 * onward_loops::STUDY;

/// How many sleeping threads of a process are examined. A larger pool of them is seldom a hang.
const MOST_NAPPERS: usize = 64;

/// How many variables a report can name in one sentence.
const MOST_POLLED: usize = 3;

/// No compiled function whose loop is worth a proof is longer, and the unwind table may be damaged.
const LONGEST_FUNCTION: u64 = 1 << 20;

/// Gives the running threads of a job, in turn, a deeper look than the usual glance.
#[derive(Default)]
pub(super) struct Studies {
    /// When the last one was, and of which thread.
    last: Option<(Instant, Tid)>,
    pause: Duration,
}

impl Studies {
    /// The thread whose turn it is, if it is time.
    pub fn choose(&mut self, histories: &HashMap<Tid, History>, now: Instant) -> Option<Tid> {
        if self.last.is_some_and(|(at, _)| now - at < self.pause) {
            return None;
        }
        let previous = self.last.map_or(0, |(_, tid)| tid);
        let is_candidate = |history: &History| {
            history.work == Work::Computing && history.loop_effort.is_none() && history.is_due(now)
        };
        let candidates = histories
            .iter()
            .filter(|(_, history)| is_candidate(history));
        let tid = candidates
            .map(|(&tid, _)| tid)
            .min_by_key(|&tid| (tid <= previous, tid))?;
        self.last = Some((now, tid));
        self.pause = (self.pause * 2).clamp(FIRST_STUDY_PAUSE, LAST_STUDY_PAUSE);
        Some(tid)
    }
}

/// How many instructions may be emulated for one of a process's `running` threads.
pub(super) fn budget(look: &Look, history: &History, running: usize) -> usize {
    let usual = match history.loop_effort {
        Some(effort) => onward_loops::GLANCE + 3 * effort,
        None if look.studied == Some(history.pulse.tid) => onward_loops::STUDY,
        None => onward_loops::GLANCE,
    };
    usual.max(if look.is_last {
        LAST_BUDGET / running
    } else {
        0
    })
}

/// The loop that `thread` cannot leave by itself, if there is one.
pub(super) fn examine(
    thread: &Stopped,
    target: &Target,
    budget: usize,
) -> Option<onward_loops::Loop> {
    let layout = &target.layout;
    let registers = Registers::from_ptrace(&x86_64::words(&thread.general), &thread.xstate)?;
    let is_clock = |address| {
        layout
            .at(address)
            .is_some_and(|(mapping, _)| mapping.path.starts_with("[vvar"))
    };
    let mut read = |address, into: &mut [u8]| !is_clock(address) && target.read(address, into);
    let found = onward_loops::examine(&registers, &mut read, budget).ok()?;

    // Generated code may be rewritten, and whoever writes to shared memory moves data.
    let code_is_fixed = found
        .code
        .iter()
        .all(|code| is_constant(target, code.start));
    let moves_data = found.writes.iter().any(|range| {
        layout
            .at(range.start)
            .is_some_and(|(_, backing)| backing.shared)
    });
    let reads_its_processor = thread.rseq_area().is_some_and(|area| {
        found
            .inputs
            .iter()
            .any(|input| overlap(&input.range(), &area))
    });
    (code_is_fixed && !moves_data && !reads_its_processor).then_some(found)
}

/// Whether `address` is in the code or the read-only data of a module.
fn is_constant(target: &Target, address: u64) -> bool {
    let layout = &target.layout;
    let read_only_file = layout
        .at(address)
        .is_some_and(|(_, backing)| !backing.writable && backing.file.1 != 0);
    read_only_file && layout.shared_file(address).is_none()
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Makes `stack` start at the loop itself, whichever of its calls the thread was stopped in.
pub(super) fn move_to_loop(stack: &mut Vec<PhysicalFrame>, found: &onward_loops::Loop) {
    if let Some(frame) = stack.get_mut(found.calls_below as usize) {
        frame.registers.set(Register::RIP, found.pc);
        frame.interrupted = true;
        stack.drain(..found.calls_below as usize);
    }
}

/// Takes back the wait of each thread whose loop reads what another's loop changes.
pub(super) fn release_readers(threads: &mut [Seen]) {
    let loops = threads
        .iter()
        .filter_map(|seen| Some((seen.thread.tid, seen.looping.as_ref()?)));
    let writes: Vec<_> = loops
        .flat_map(|(tid, found)| found.writes.iter().map(move |range| (tid, range.clone())))
        .collect();
    for seen in threads
        .iter_mut()
        .filter(|seen| matches!(seen.thread.wait(), Some(Wait::Loop(_))))
    {
        let is_changed = |input: &Input| {
            writes
                .iter()
                .any(|(writer, range)| *writer != seen.thread.tid && overlap(range, &input.range()))
        };
        if seen
            .looping
            .iter()
            .flat_map(|found| &found.inputs)
            .any(is_changed)
        {
            seen.thread.activity = Activity::Running;
        }
    }
}

impl Examination<'_> {
    /// The wait of a thread that is in a loop, and a number that stays the same while that does.
    pub fn loop_wait(&self, seen: &Seen) -> Option<(Wait, u64)> {
        let found = seen.looping.as_ref()?;
        let naps = found.pause == Some(Pause::Sleep);
        if naps && found.exits.is_empty() {
            return None;
        }
        let exposed = self.exposed_inputs(found);
        let polled = self.most_telling(&exposed);
        let computes = exposed.is_empty() || !self.is_meant_to_wait(found, &exposed);
        let exit = match (&exposed[..], &found.exits[..]) {
            ([], []) => LoopExit::NoExit,
            ([], _) if !naps => LoopExit::Nothing,
            _ => LoopExit::Write {
                polled: self.objects(&polled, &exposed),
                calls: naps,
                computes,
            },
        };
        let reason = match &polled[..] {
            _ if !self.look.thorough => String::new(),
            _ if computes || compares_two_variables(found) => {
                found.explain(|operand| self.name(operand, seen))
            }
            [
                Input {
                    value: Some(value), ..
                },
            ] => format!("it stays {value}"),

            _ => String::new(),
        };
        Some((
            Wait::Loop(Loop { exit, reason }),
            fingerprint(found, &exposed),
        ))
    }

    /// Looks for polls among the threads that sleep to a deadline. The kernel resumes such a sleep
    /// unseen. What is found is no proof, so one sample is enough.
    pub fn examine_nappers(&self, threads: &mut [Seen]) {
        let naps = |seen: &&mut Seen| {
            seen.thread.activity == Activity::Sleeping
                && !seen.thread.service
                && Syscall::read(self.member.pid, seen.thread.tid)
                    .is_ok_and(|call| call.is_some_and(|call| call.is_sleep()))
        };
        let nappers: Vec<&mut Seen> = threads.iter_mut().filter(naps).take(MOST_NAPPERS).collect();
        if nappers.is_empty() {
            return;
        }
        let budget = onward_loops::GLANCE.max(onward_loops::STUDY / nappers.len());
        let requests: Vec<_> = nappers
            .iter()
            .map(|seen| (seen.thread.tid, budget))
            .collect();
        for (seen, sample) in nappers
            .into_iter()
            .zip(running::sample(self.target, &requests, true))
        {
            let Ok(sample) = sample else { continue };
            let looping = sample
                .looping
                .filter(|found| found.pause == Some(Pause::Sleep) && sample.spinning.is_none());
            let mut napper = Seen {
                stack: sample.stack,
                looping,
                dormant: false,
                thread: seen.thread.clone(),
            };
            if let Some((wait, _)) = self.loop_wait(&napper) {
                (napper.thread.activity, napper.thread.still) = (Activity::Waiting(wait), true);
                *seen = napper;
            }
        }
    }

    /// The `polled` inputs, and one from each further piece of shared memory among the `exposed`,
    /// since each has writers of its own.
    fn objects(&self, polled: &[&Input], exposed: &[&Input]) -> Vec<Object> {
        let file = |input: &Input| self.target.layout.shared_file(input.address);
        let mut inputs = polled.to_vec();
        for &input in exposed.iter().filter(|input| file(input).is_some()) {
            if !inputs.iter().any(|listed| file(listed) == file(input)) {
                inputs.push(input);
            }
        }
        let has_remote_writers = self.look.thorough && self.writes_remotely();
        let object = |input: &&Input| {
            let mut object = self.target.object(input.address);
            if has_remote_writers {
                object.shared_with.get_or_insert_default();
            }
            object
        };
        inputs.iter().map(object).collect()
    }

    /// Whether the program can write to the private memory of another process, as MPI's one-sided
    /// calls do. Its peers can then do the same to it.
    fn writes_remotely(&self) -> bool {
        const FUNCTION: &str = "process_vm_writev";
        if self
            .target
            .layout
            .modules()
            .any(|module| module.starts_with("libc."))
        {
            self.space
                .imports(|module| !is_toolchain(module), &[FUNCTION])
        } else {
            self.space.symbol(|_| true, FUNCTION).is_some()
        }
    }

    /// Whether a loop is a poll rather than a computation. This only chooses the finding's name.
    fn is_meant_to_wait(&self, found: &onward_loops::Loop, exposed: &[&Input]) -> bool {
        let layout = &self.target.layout;
        let tested = || exposed.iter().filter(|input| input.tested);
        let scans_text = tested().any(|input| is_c_library(layout.module_at(input.pc)));
        // Nobody can have been meant to write the locals of a program that never had company.
        let is_local = |input: &&Input| {
            layout
                .at(input.address)
                .is_some_and(|(mapping, _)| mapping.path == "[stack]")
        };
        let is_alone = || {
            let flag = self.space.symbol(|_| true, "__libc_single_threaded");
            !self.member.forked
                && flag.and_then(|flag| self.target.get::<u8>(flag.start)) == Some(1)
        };
        matches!(found.cause, Cause::Unchanged { .. } | Cause::NoExit)
            && (found.pause.is_some()
                || !(scans_text
                    || tested().next().is_some() && tested().all(is_local) && is_alone()))
    }

    /// The inputs that somebody else could write.
    fn exposed_inputs<'l>(&self, found: &'l onward_loops::Loop) -> Vec<&'l Input> {
        let private_function = || {
            let bounds = self
                .space
                .function_bounds(found.pc)
                .filter(|bounds| bounds.end - bounds.start <= LONGEST_FUNCTION)?;
            let code = self
                .target
                .bytes(bounds.start, (bounds.end - bounds.start) as usize)?;
            onward_loops::frame_is_private(&code).then_some(bounds)
        };
        let private_function = std::cell::LazyCell::new(private_function);
        let is_exposed = |input: &&Input| match input.reach {
            Reach::Callee => false,
            Reach::Frame => !private_function
                .as_ref()
                .is_some_and(|code| code.contains(&input.pc)),
            Reach::Anyone => !is_constant(self.target, input.address),
        };
        found.inputs.iter().filter(is_exposed).collect()
    }

    /// The inputs that the loop most likely waits for, as opposed to its pointers and temporaries,
    /// and to the C library's own state.
    fn most_telling<'l>(&self, inputs: &[&'l Input]) -> Vec<&'l Input> {
        let rank = |input: &Input| {
            let is_users = !is_c_library(self.target.layout.module_at(input.pc));
            (input.tested, input.reach, is_users, !input.written)
        };
        let best = inputs.iter().map(|input| rank(input)).max();
        let mut telling: Vec<_> = inputs
            .iter()
            .copied()
            .filter(|input| Some(rank(input)) == best)
            .take(2 * MOST_POLLED)
            .collect();
        // A standard library's state is read by code that is inlined into the user's.
        let is_users = |input: &&Input| {
            !self
                .space
                .variable_at(input.address, &[])
                .is_some_and(|name| name.starts_with("std::"))
        };
        if self.look.thorough && telling.iter().any(is_users) {
            telling.retain(is_users);
        }
        telling.truncate(MOST_POLLED);
        telling
    }

    fn name(&self, operand: &Operand, seen: &Seen) -> Option<String> {
        match operand.place {
            Place::Register(number) => self.space.variable_in(Register(number), operand.pc),
            Place::Memory(address) => self.space.variable_at(address, &seen.stack),
            Place::Nowhere => None,
        }
    }
}

/// Whether a poll's test says more than the polled value does, as when a count awaits its goal.
fn compares_two_variables(found: &onward_loops::Loop) -> bool {
    let sides = found.cause.operands();
    sides.len() == 2
        && sides.iter().all(|side| {
            side.place != Place::Nowhere && side.number != onward_loops::Number::Integer(0)
        })
}

/// Stands for the loop and for the values that it waits on, wherever in a lap the thread stopped.
fn fingerprint(found: &onward_loops::Loop, exposed: &[&Input]) -> u64 {
    let awaited = exposed
        .iter()
        .filter(|input| input.tested && !input.written);
    let mut values: Vec<_> = awaited.map(|input| (input.address, input.value)).collect();
    values.sort_unstable();
    let mut hasher = DefaultHasher::new();
    (found.pc, values).hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::census::{Pulse, State};

    #[test]
    fn studies_take_turns_and_grow_rare() {
        let start = Instant::now();
        let computing = |tid| {
            let pulse = Pulse {
                tid,
                ids: vec![tid],
                name: String::new(),
                state: State::Running,
                sleeps: 0,
                preemptions: 0,
                traced: false,
            };
            let mut history = History::new(&pulse, start);
            history.work = Work::Computing;
            (tid, history)
        };
        let (histories, mut studies) = (HashMap::from([5, 7].map(computing)), Studies::default());
        let study = |second| {
            Some((
                second,
                studies.choose(&histories, start + Duration::from_secs(second))?,
            ))
        };
        assert_eq!(
            (0..30).filter_map(study).collect::<Vec<_>>(),
            [(0, 5), (1, 7), (3, 5), (7, 7), (15, 5), (23, 7)]
        );
    }
}
