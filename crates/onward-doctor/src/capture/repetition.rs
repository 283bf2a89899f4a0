//! Threads that keep coming back to the same sleep, or to the same call that fails.
//!
//! Such a thread wakes all the time, so it never looks still. It has not moved if it has used little
//! of a processor, was not woken early, and its loop's exits test what they did before. It is
//! checked ever more rarely while that holds, and what was found stands in between.

use std::io;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use onward_stacks::PhysicalFrame;

use super::examination::Examination;
use super::look::Look;
use super::sample::{Evidence, Sample};
use crate::recognise::{self, Routine};
use crate::snapshot::Activity;
use crate::system::arch;
use crate::system::live::lap::{self, Lap, Wanted};
use crate::system::live::{own_time, procfs, thread_time};
use crate::system::syscall::{Blocking, Syscall};
use crate::system::timeout::Timeout;
use crate::system::{State, ThreadStatus};

/// The bounds of the doubling pause between checks.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LAST_PAUSE: Duration = Duration::from_secs(4);

/// Reading a library's lap may take some milliseconds. The next check then waits this many times as
/// long, up to a limit, so that other looks are not put off to pay for it.
const PAUSE_PER_COST: u32 = 400;
const LONGEST_PAUSE: Duration = Duration::from_secs(16);

/// A thread is followed once it has repeated itself for this long, and again after each further
/// stretch of that age.
const FIRST_FOLLOWING: Duration = Duration::from_secs(1);

/// What a lap has shown to be a retry is checked at least this often.
const OLDEST_RETRY: Duration = Duration::from_secs(16);

/// So many checks in a row may catch it awake, or find its stack changing.
const MOST_MISSES: u8 = 3;

/// How a thorough look waits for such a thread to sleep again. On a crowded machine it may wait for a
/// processor for some time slices.
const NAP_POLL: Duration = Duration::from_millis(2);
const MOST_NAP_POLLS: u32 = 50;

/// A lap that takes more processor time than this does work, unless it is a twentieth of the lap or
/// less. Waking, testing and logging a line in Python take some hundred microseconds.
const LIGHT_LAP: Duration = Duration::from_micros(500);
const LIGHT_SHARE: u32 = 20;

/// How often a thread may sleep for each of its timeouts: also for the GIL, a mutex and a log.
const SLEEPS_PER_TIMEOUT: u32 = 4;

/// A call that sleeps with a timeout, and the stack beneath it.
type Nap = (Syscall, Vec<PhysicalFrame>);

/// What a thread had used at one moment.
#[derive(Clone, Copy)]
struct Usage {
    at: Instant,
    sleeps: u64,
    time: Duration,
}

/// What is known of a thread since it was first seen at its present place.
pub(crate) struct Repetition {
    /// The addresses of its calls, or `None` if it spins.
    place: Option<Vec<u64>>,
    /// Its sleep, as it was before any stop turned that into `restart_syscall`.
    call: Option<Syscall>,
    first: Usage,
    last: Usage,
    longest_timeout: Duration,
    is_light: bool,
    state: Option<u64>,
    next_check: Instant,
    /// The last check was dear, so the next look makes none. Two dear looks in a row would be taken
    /// for the usual cost, and put off all further ones.
    rests: bool,
    misses: u8,
    following: Option<Receiver<io::Result<Lap>>>,
    /// When it was last followed, and what for.
    followed: Option<(Instant, Wanted)>,
    lap: Option<Lap>,
    /// What two checks in a row have found, while a lap is yet to say what it asks for.
    asked: Option<Routine>,
    /// The thread, if the last check found that it gets nowhere.
    found: Option<Sample>,
    /// The addresses that a bystander may write to.
    pub touches: Vec<u64>,
}

/// Checks one thread.
pub(super) struct Checker<'a, 'p> {
    pub examination: &'a Examination<'p>,
    pub status: &'a ThreadStatus,
    /// It runs, and its calls keep failing or it interprets a script.
    pub spins: bool,
    pub keeps_failing: bool,
}

impl Repetition {
    fn new(place: Option<Vec<u64>>, usage: Usage) -> Self {
        Self {
            place,
            call: None,
            first: usage,
            last: usage,
            longest_timeout: Duration::ZERO,
            is_light: true,
            state: None,
            next_check: usage.at,
            rests: false,
            misses: 0,
            following: None,
            followed: None,
            lap: None,
            asked: None,
            found: None,
            touches: Vec::new(),
        }
    }

    /// Whether another look would tell more, even if the thread does not run until then.
    pub fn is_pending(&self) -> bool {
        self.following.is_some()
    }

    /// Takes in the lap that was being followed, and says whether that has just come.
    fn collect_lap(&mut self) -> bool {
        match self.following.as_ref().map(Receiver::try_recv) {
            None | Some(Err(TryRecvError::Empty)) => return false,
            Some(lap) => self.lap = lap.ok().and_then(Result::ok),
        }
        self.following = None;
        true
    }

    /// Judges the thread's use of the processor since the last time that there was enough to judge.
    fn measure(&mut self, usage: Usage, was_traced: bool) {
        let elapsed = usage.at - self.last.at;
        if was_traced {
            self.last = usage;
        } else if elapsed >= FIRST_PAUSE {
            let laps =
                u32::try_from(usage.sleeps.saturating_sub(self.last.sleeps)).unwrap_or(u32::MAX);
            let time = usage.time.saturating_sub(self.last.time);
            let slept = self
                .longest_timeout
                .saturating_mul((laps / SLEEPS_PER_TIMEOUT).saturating_sub(1));
            self.is_light =
                (time <= LIGHT_LAP * laps || time * LIGHT_SHARE <= elapsed) && slept <= elapsed;
            self.last = usage;
        }
    }

    fn follow(&mut self, status: &ThreadStatus, look: &Look, wanted: Wanted) {
        let age = look.now - self.first.at;
        let is_due = match self.followed {
            None => age >= FIRST_FOLLOWING || look.is_hurried,
            Some((_, Wanted::Registers(_))) if matches!(wanted, Wanted::Lap(_)) => true,
            Some((at, _)) if self.found.is_some() => {
                look.now - at >= OLDEST_RETRY.min(age / 2).max(FIRST_FOLLOWING)
            }
            Some((at, _)) => look.now - at >= (age / 2).max(FIRST_FOLLOWING),
        };
        if is_due && self.following.is_none() && !status.has_tracer {
            self.followed = Some((look.now, wanted));
            self.following = lap::follow(status.tid, wanted).ok();
        }
    }
}

impl Checker<'_, '_> {
    /// Turns `sample` into a retry or a bystander, if it is one.
    pub fn check(&self, sample: &mut Sample, known: &mut Option<Box<Repetition>>) {
        let look = self.examination.look;
        let is_settled = sample.evidence == Evidence::Slept;
        if is_settled && sample.thread.activity != Activity::Sleeping {
            return *known = None;
        }
        let has_news = known.as_mut().is_some_and(|known| known.collect_lap());
        let rests = known
            .as_mut()
            .is_some_and(|known| std::mem::take(&mut known.rests));
        let is_due = |known: &Repetition| {
            // What a thread has not woken from needs no second reading.
            let has_woken = self.status.sleeps != known.last.sleeps || self.spins;
            let is_suspect = known.found.is_some()
                && (is_settled || self.status.state == State::Running && !self.spins);
            !rests && (is_suspect || look.now >= known.next_check) && (has_woken || !is_settled)
        };
        if has_news || look.thorough || look.is_hurried || known.as_deref().is_none_or(is_due) {
            self.read(sample, known, has_news);
        }
        if let Some(found) = known.as_ref().and_then(|known| known.found.as_ref()) {
            *sample = found.clone();
            if is_settled && !look.thorough {
                sample.evidence = Evidence::Slept;
            }
        }
    }

    fn read(&self, sample: &Sample, known: &mut Option<Box<Repetition>>, was_traced: bool) {
        let Examination { process, look, .. } = self.examination;
        let (pid, tid) = (process.target.pid(), self.status.tid);
        let may_sleep = self.status.state == State::Asleep || known.is_some();
        let mut nap = (may_sleep && !self.spins).then(|| self.nap()).flatten();
        if let Some(retry) = (known.as_mut()).filter(|known| look.thorough && known.found.is_some())
        {
            nap = self.catch_up(retry, nap);
        }
        let (call, stack) = nap.unzip();
        let (place, stack) = (stack.as_deref().map(addresses), stack.unwrap_or_default());
        let is_here = call.is_some() || self.spins;
        if let Some(earlier) = known
            .as_mut()
            .filter(|known| !is_here || known.place != place)
        {
            earlier.misses += 1;
            if earlier.misses <= MOST_MISSES
                && sample.evidence != Evidence::Slept
                && earlier.found.is_some()
            {
                return;
            }
            *known = None;
        }
        let Some(time) = is_here.then(|| thread_time(pid, tid)).flatten() else {
            return;
        };
        let usage = Usage {
            at: look.now,
            sleeps: self.status.sleeps,
            time,
        };
        let known = known.get_or_insert_with(|| Box::new(Repetition::new(place, usage)));
        known.misses = 0;
        known.next_check = look.now + (look.now - known.first.at).clamp(FIRST_PAUSE, LAST_PAUSE);
        known.found = match call {
            Some(call) => {
                known.measure(usage, was_traced || known.is_pending());
                self.napper(known, sample, call, stack)
            }
            None if self.keeps_failing => self.spinner(known, sample),
            None => self.interpreter(known, sample),
        };
    }

    /// The sleep of a `retry`, given the `nap` that it was just seen in. Only a thorough look reads
    /// names, so an earlier look's sample must not stand in for this one's.
    fn catch_up(&self, retry: &mut Repetition, mut nap: Option<Nap>) -> Option<Nap> {
        let Some(place) = &mut retry.place else {
            return nap;
        };
        for _ in 0..MOST_NAP_POLLS {
            if nap
                .as_ref()
                .is_some_and(|(_, stack)| addresses(stack) == *place)
            {
                break;
            }
            std::thread::sleep(NAP_POLL);
            nap = self.nap();
        }
        // Python reaches the sleep through other C functions once it has specialised the loop's
        // code. The state tells whether it is still the same loop.
        *place = addresses(&nap.as_ref()?.1);
        nap
    }

    /// Its sleep, if it is in one now.
    fn nap(&self) -> Option<Nap> {
        let process = &self.examination.process;
        let call = procfs::system_call(process.target.pid(), self.status.tid).ok()??;
        (call.blocking() == Blocking::Deadline || Timeout::of(&call).is_some())
            .then(|| (call, process.space.unwind(call.registers())))
    }

    fn napper(
        &self,
        known: &mut Repetition,
        sample: &Sample,
        call: Syscall,
        mut stack: Vec<PhysicalFrame>,
    ) -> Option<Sample> {
        let Examination { process, look, .. } = self.examination;
        let call = *match call.number {
            libc::SYS_restart_syscall => known.call.get_or_insert(call),
            _ => known.call.insert(call),
        };
        let timeout = Timeout::of(&call).and_then(|timeout| timeout.length(process.target));
        known.longest_timeout = known.longest_timeout.max(timeout.unwrap_or_default());
        // One sleep to a deadline is progress. The user who asks cannot wait for a second.
        let has_returned = self.status.sleeps > known.first.sleeps || look.is_hurried;
        (has_returned && known.is_light).then_some(())?;
        let registers = known
            .lap
            .as_ref()
            .and_then(|lap| arch::unwind_registers(&lap.general));
        if let Some(registers) =
            registers.filter(|registers| (registers.pc(), registers.sp()) == (call.pc, call.sp))
        {
            stack = process.space.unwind(registers);
        }
        known.touches.clear();
        let (mut script, mut tried) = (None, None);
        let before = own_time();
        let asked = known
            .asked
            .take()
            .filter(|_| !look.thorough && !look.is_hurried);
        let routine =
            asked.unwrap_or_else(|| recognise::routine(process, self.status.tid, &call, &stack));
        let is_confirmed =
            matches!(routine, Routine::Asks { state, .. } if known.state == Some(state));
        let asked = is_confirmed.then(|| routine.clone());
        let pause = (own_time().saturating_sub(before) * PAUSE_PER_COST).min(LONGEST_PAUSE);
        known.rests = pause > LAST_PAUSE;
        // It takes two checks to find a retry, and a lap if it asks.
        let is_decided = known.found.is_some()
            || known.state.is_some() && known.state != routine.state()
            || routine == Routine::Advances;
        let is_asking = matches!(routine, Routine::Asks { .. }) && !look.is_hurried;
        known.next_check = known.next_check.max(match is_decided {
            true => look.now + pause.min(look.now - known.first.at),
            false if is_asking => (known.first.at + FIRST_FOLLOWING).min(look.now + pause),
            false => look.now,
        });
        let (state, activity) = match routine {
            Routine::Advances => return None,
            Routine::NeedsRegisters => {
                known.follow(self.status, look, Wanted::Registers(call));
                return None;
            }
            Routine::Beats { state, touches } => {
                known.touches = touches;
                (state, Some(Activity::Sleeping))
            }
            Routine::Retries {
                state,
                activity,
                call,
                test,
            } => {
                (script, tried) = (call, test);
                (state, Some(activity))
            }
            Routine::Serves => {
                let mut found = repeating(sample, Activity::Sleeping, stack);
                found.thread.service = true;
                return Some(found);
            }
            Routine::Asks { state, test } => {
                tried = test;
                known.follow(self.status, look, Wanted::Lap(call));
                (state, self.awaited(known))
            }
        };
        known.asked = asked.filter(|_| known.lap.is_none() && known.is_pending());
        let is_unchanged = known.state.replace(state) == Some(state);
        if !is_unchanged && known.found.is_none() {
            known.next_check = known.next_check.min(look.now + LAST_PAUSE / 4);
        }
        let mut found = repeating(sample, activity.filter(|_| is_unchanged)?, stack);
        (found.thread.script, found.thread.retries_at) = (script, tried);
        Some(found)
    }

    fn spinner(&self, known: &mut Repetition, sample: &Sample) -> Option<Sample> {
        let Examination { process, look, .. } = self.examination;
        known.follow(self.status, look, Wanted::Spin);
        let registers = arch::unwind_registers(&known.lap.as_ref()?.general)?;
        Some(repeating(
            sample,
            self.awaited(known)?,
            process.space.unwind(registers),
        ))
    }

    fn interpreter(&self, known: &mut Repetition, sample: &Sample) -> Option<Sample> {
        let routine = recognise::script_spin(&self.examination.process, self.status.tid);
        let earlier =
            std::mem::replace(&mut known.state, routine.as_ref().and_then(Routine::state));
        let Routine::Retries {
            state,
            activity,
            call,
            test,
        } = routine?
        else {
            return None;
        };
        let mut found = repeating(sample, activity, sample.stack.clone());
        (found.thread.script, found.thread.retries_at) = (call, test);
        (earlier == Some(state)).then_some(found)
    }

    fn awaited(&self, known: &Repetition) -> Option<Activity> {
        let attempts = &known.lap.as_ref()?.attempts;
        let activity = recognise::awaited(&self.examination.process, self.status.tid, attempts)?;
        matches!(activity, Activity::Waiting(_) | Activity::Idle { .. }).then_some(activity)
    }
}

fn addresses(stack: &[PhysicalFrame]) -> Vec<u64> {
    Vec::from_iter(stack.iter().map(PhysicalFrame::address))
}

/// `sample`, as a thread that keeps doing `activity`.
fn repeating(sample: &Sample, activity: Activity, stack: Vec<PhysicalFrame>) -> Sample {
    let mut sample = Sample {
        stack,
        evidence: Evidence::Retrying,
        ..sample.clone()
    };
    (sample.thread.activity, sample.thread.repeats) = (activity, true);
    sample
}
