//! One look at one process: what each of its threads does.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io;

use onward_stacks::{PhysicalFrame, Python, Space};

use super::census::{Member, Pulse, State};
use super::counters::Counters;
use super::history::{History, Work};
use super::job::Job;
use super::libraries;
use super::target::Target;
use super::{Look, gil, initialisers, looping, running};
use crate::snapshot::{Activity, Library, Thread, Tid, Wait};

/// A thread, with what capture knows of it beyond the snapshot.
#[derive(Clone)]
pub(super) struct Seen {
    pub thread: Thread,
    pub stack: Vec<PhysicalFrame>,
    /// [`Thread::still`] rests on its not having run, which a second census must confirm.
    pub dormant: bool,
    /// The loop that it cannot leave by itself.
    pub looping: Option<onward_loops::Loop>,
}

impl Seen {
    /// All that the census alone tells.
    pub fn new(pulse: &Pulse) -> Self {
        let activity = match pulse.state {
            State::Running => Activity::Running,
            State::Asleep => Activity::Unknown,
            State::Uninterruptible => Activity::Uninterruptible,
            State::Stopped => Activity::Stopped,
        };
        let thread = Thread {
            tid: pulse.tid,
            name: pulse.name.clone(),
            activity,
            blocked_signals: pulse.blocked_signals,
            ..Thread::default()
        };
        Self {
            thread,
            stack: Vec::new(),
            dormant: false,
            looping: None,
        }
    }
}

/// Whether a look has anything to learn from the process beyond its census.
pub(super) fn is_worth_opening(
    member: &Member,
    look: &Look,
    histories: &HashMap<Tid, History>,
) -> bool {
    look.thorough
        || look.stops_freely
        || member.threads.iter().any(|pulse| {
            let history = &histories[&pulse.tid];
            look.finds_settled(history) || history.is_due(look.now)
        })
}

pub(super) struct Examination<'a> {
    pub job: &'a Job<'a>,
    pub member: &'a Member,
    pub look: &'a Look,
    pub target: &'a Target<'a>,
    pub space: &'a Space<'a>,
    pub python: OnceCell<Option<Python<'a>>>,
    /// A launcher has given the process a rank.
    pub is_rank: bool,
    /// The system has refused to let a thread be read or stopped.
    pub refused: bool,
}

impl<'a> Examination<'a> {
    pub fn python(&self) -> Option<&Python<'a>> {
        self.python.get_or_init(|| self.space.python()).as_ref()
    }

    /// Whether the process has a library that naps as it waits.
    pub fn may_nap(&self) -> bool {
        libraries::may_nap(&self.target.layout) || self.is_torch_rank()
    }

    pub fn threads(&mut self, histories: &mut HashMap<Tid, History>) -> Vec<Seen> {
        let pulses = &self.member.threads;
        let mut threads: Vec<Seen> = pulses.iter().map(Seen::new).collect();
        self.sample_running(&mut threads, histories);
        // The settled come first, as whether to look for the GIL depends on them.
        let mut restless = Vec::new();
        for (index, pulse) in pulses.iter().enumerate() {
            let Some(history) = histories.get_mut(&pulse.tid) else {
                continue;
            };
            if self.look.finds_settled(history) {
                self.read_sleeper(&mut threads[index], history, true);
            } else if threads[index].thread.wait().is_none() {
                restless.push(index);
            }
        }
        let may_nap = self.may_nap();
        let may_hold_gil = threads.iter().any(|seen| seen.thread.wait().is_some())
            && !restless.is_empty()
            && self.python().is_some();
        for index in restless {
            let (pulse, seen) = (&pulses[index], &mut threads[index]);
            let Some(history) = histories.get_mut(&pulse.tid) else {
                continue;
            };
            let due = may_nap && history.is_due(self.look.now);
            if pulse.state == State::Asleep && (self.look.thorough || may_hold_gil || due) {
                self.read_sleeper(seen, history, false);
            } else if history.serves && history.work != Work::Computing {
                // CUDA's wakes ten times a second, which must not pass for progress between readings.
                (seen.thread.service, seen.thread.activity) = (true, Activity::Sleeping);
            } else if history.work != Work::Computing && !may_nap && !self.look.stops_freely {
                history.fingerprint = None;
            }
        }
        for seen in threads.iter_mut().filter(|_| may_nap) {
            if let Some(history) = histories.get_mut(&seen.thread.tid) {
                self.bridge_nap(seen, history);
            }
        }
        self.discount_brief_calls(&mut threads, histories);
        gil::keep_waiters(&mut threads, histories, self.look.now);
        if self.look.wakes_nappers {
            self.examine_nappers(&mut threads);
        }
        looping::release_readers(&mut threads);
        initialisers::find_holders(self.target, self.space, &mut threads);
        threads
    }

    pub fn note<T>(&mut self, result: io::Result<T>) -> Option<T> {
        self.refused |= result
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
        result.ok()
    }

    fn sample_running(&mut self, threads: &mut [Seen], histories: &mut HashMap<Tid, History>) {
        let look = self.look;
        let wanted = |pulse: &Pulse| {
            let history = &histories[&pulse.tid];
            let harmless = history.work == Work::Computing || look.stops_freely;
            pulse.state == State::Running
                && !pulse.traced
                && harmless
                && (look.thorough || look.stops_freely || history.is_due(look.now))
        };
        let chosen = threads
            .iter_mut()
            .zip(&self.member.threads)
            .filter(|(_, pulse)| wanted(pulse));
        let (chosen, tids): (Vec<&mut Seen>, Vec<Tid>) =
            chosen.map(|(seen, pulse)| (seen, pulse.tid)).unzip();
        if chosen.is_empty() {
            return;
        }
        let request = |tid: &Tid| (*tid, looping::budget(look, &histories[tid], tids.len()));
        let requests: Vec<_> = tids.iter().map(request).collect();
        for (seen, sample) in
            chosen
                .into_iter()
                .zip(running::sample(self.target, &requests, look.thorough))
        {
            let Some(history) = histories.get_mut(&seen.thread.tid) else {
                continue;
            };
            // The kernel counts the stop as a sleep.
            history.pulse.sleeps += u64::from(sample.is_ok());
            let sample = self.note(sample).unwrap_or_default();
            (seen.stack, seen.looping) = (sample.stack, sample.looping);
            history.loop_effort = seen.looping.as_ref().map(|found| found.effort);
            let spinning = sample.spinning.or_else(|| self.loop_wait(seen));
            self.note_spinning(seen, history, spinning);
            // Only the last look can afford a long lap, and by then no healthy job is at stake.
            seen.thread.still |= look.is_last && matches!(seen.thread.wait(), Some(Wait::Loop(_)));
        }
    }

    /// Takes back the stillness of threads whose call into a library may not be the same one as
    /// before.
    fn discount_brief_calls(&self, threads: &mut [Seen], histories: &mut HashMap<Tid, History>) {
        let spins = |seen: &Seen| {
            matches!(
                seen.thread.wait(),
                Some(Wait::Call {
                    library: Library::Openmp,
                    spinning: true,
                    ..
                })
            )
        };
        let only_spins =
            threads.iter().all(|seen| seen.thread.wait().is_some()) && threads.iter().any(spins);
        let counting = histories
            .get_mut(&self.member.handle())
            .is_some_and(|oldest| {
                let earlier = oldest.counters.take();
                oldest.counters = only_spins.then(|| Counters::read(self.target, earlier));
                oldest.counters.as_ref().is_some_and(|it| it.are_counting)
            });
        for Seen { thread, .. } in threads {
            if thread.wait().is_some_and(Wait::is_opaque) {
                thread.still &= !counting && histories[&thread.tid].is_overdue(self.look.now);
            }
        }
    }

    fn note_spinning(&self, seen: &mut Seen, history: &mut History, spinning: Option<(Wait, u64)>) {
        let (wait, fingerprint) = spinning.unzip();
        seen.thread.still = history.sampled(fingerprint, self.look.now);
        if let Some(wait) = wait {
            seen.thread.activity = Activity::Waiting(wait);
        }
    }
}
