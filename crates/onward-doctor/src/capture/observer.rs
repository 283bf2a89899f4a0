//! Looks at a live job, and remembers what earlier looks have learnt.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant, SystemTime};

use onward_stacks::Modules;

use super::budget::Studies;
use super::history::{Histories, History, Work};
use super::inquiry::{self, Answers};
use super::look::Look;
use super::movement::{self, Gathered};
use super::ranks::Ranks;
use super::sample::Sample;
use super::shared_locks::SharedLocks;
use super::{process, storage};
use crate::recognise::{Inspector, table};
use crate::snapshot::{Gap, Occasion, OutsideWriter, Pid, Process, Snapshot};
use crate::system::live::procfs::Usage;
use crate::system::live::{Census, Job, Layouts, LiveProcess, Member, Meter};
use crate::system::{Scope, State, Target, obstacle};

/// Looks at one job, again and again.
pub(crate) struct Observer {
    scope: Scope,
    /// How long a thread must have slept to count as still.
    settling: Duration,
    modules: Modules,
    layouts: RefCell<Layouts>,
    histories: Histories,
    /// How many looks it has taken.
    looks: u64,
    studies: Studies,
    census: Census,
    ranks: Ranks,
    /// What processes have answered that have not run since.
    answers: HashMap<Pid, Answers>,
    /// As in [`Look`].
    seeks_holders: bool,
    /// The latest look found every thread in a sleep that it could read.
    pub is_at_rest: bool,
    /// The processes that the latest look was not allowed to read or stop.
    pub refused: Vec<Pid>,
    /// The job is about to be ended, whatever the looks find.
    pub job_is_ending: bool,
    /// The user has asked what the job is doing, and waits for the answer.
    pub is_hurried: bool,
}

impl Observer {
    pub fn new(scope: Scope, settling: Duration) -> Self {
        onward_loops::prepare();
        Self {
            scope,
            settling,
            modules: Modules::new(table::role),
            layouts: RefCell::default(),
            histories: HashMap::new(),
            looks: 0,
            studies: Studies::default(),
            census: Census::default(),
            ranks: Ranks::default(),
            answers: HashMap::new(),
            seeks_holders: false,
            is_at_rest: false,
            refused: Vec::new(),
            job_is_ending: false,
            is_hurried: false,
        }
    }

    /// A cheap look, which may see a hang where there is none.
    pub fn routine(&mut self) -> Snapshot {
        self.look(None)
    }

    /// A look on which a report can rest. Only threads that an earlier look has seen can be still.
    pub fn thorough(&mut self, occasion: Occasion) -> Snapshot {
        let mut snapshot = self.look(Some(occasion));
        let refusals = self
            .refused
            .iter()
            .map(|&pid| Gap::Untraceable { pid }.into());
        // An obstacle is the reason for every refusal.
        match obstacle() {
            Some(obstacle) => snapshot.notes.push(Gap::Obstacle { obstacle }.into()),
            None => snapshot.notes.extend(refusals),
        }
        snapshot
    }

    /// Whether a further look would tell more about a thread that runs, or is held in the kernel.
    pub fn is_measuring(&self) -> bool {
        let is_new = |stay| !storage::is_slow(stay, Instant::now());
        // The first look finds no sleep that has lasted.
        self.looks < 2
            || self.histories.values().any(|history| {
                matches!(history.work, Work::Unmeasured | Work::Mixed)
                    || history.stay.as_ref().is_some_and(is_new)
            })
    }

    /// Whether a thread is being followed round its loop.
    pub fn is_following(&self) -> bool {
        let mut known = self
            .histories
            .values()
            .flat_map(|history| &history.repetition);
        known.any(|repetition| repetition.is_pending())
    }

    fn has_unsettled_tasks(&self) -> bool {
        let mut known = self.histories.values().flat_map(|history| &history.tasks);
        known.any(|tasks| tasks.are_unsettled)
    }

    /// `occasion` is that of a thorough look.
    fn look(&mut self, occasion: Option<Occasion>) -> Snapshot {
        let look = self.begin_look(occasion);
        self.refused.clear();
        let host = nix::unistd::gethostname().unwrap_or_default();
        let mut snapshot = Snapshot {
            host: host.to_string_lossy().into_owned(),
            taken_at: (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()).as_secs(),
            root: self.scope.root,
            occasion: occasion.unwrap_or_default(),
            ..Snapshot::default()
        };
        let job = Job::new(
            &self.census,
            &self.scope.inherited,
            look.thorough,
            &self.layouts,
        );
        let (mut all_gathered, mut shared_locks) = (Vec::new(), SharedLocks::default());
        for member in &self.census.members {
            let mut process = outline(member);
            self.ranks.assign(&mut process);
            process.has_zombie =
                (member.children.iter()).any(|&child| self.census.member(child).is_none());
            let histories = &mut self.histories;
            let is_worth_opening = process::is_worth_opening(member, &look, histories);
            let gathered = match is_worth_opening.then(|| LiveProcess::new(&job, member)) {
                Some(Ok(live)) => process::read(
                    &live,
                    &look,
                    &self.modules,
                    histories,
                    &mut process,
                    &mut snapshot,
                    &mut shared_locks,
                ),
                Some(Err(error)) => Gathered {
                    was_refused: member.is_hidden() || error.kind() == ErrorKind::PermissionDenied,
                    ..Gathered::default()
                },
                None => Gathered::default(),
            };
            self.ranks.learn(&process);
            // Of a process that cannot be read, the worst is assumed.
            process.can_signal |= gathered.was_refused;
            self.refused
                .extend(gathered.was_refused.then_some(member.pid));
            snapshot.processes.push(process);
            all_gathered.push(gathered);
        }
        let were_all_read = all_gathered
            .iter()
            .all(|gathered| !gathered.evidence.is_empty());
        shared_locks.resolve(&mut snapshot.processes, look.seeks_holders && were_all_read);
        self.seeks_holders = shared_locks.are_wanted();
        let thread_count = snapshot.threads().count();
        let processes = snapshot.processes.iter_mut().zip(&self.census.members);
        for ((process, member), gathered) in processes.zip(&all_gathered) {
            movement::decide(process, member, gathered, &self.histories, &look);
        }
        if look.thorough {
            snapshot.processes.extend(self.missed_orphans());
        }
        self.is_at_rest = all_gathered.iter().all(Gathered::all_slept)
            && !all_gathered.iter().any(|gathered| gathered.uses_gpu)
            && snapshot.threads().count() == thread_count
            && !self.is_following()
            && !self.has_unsettled_tasks()
            && self.seeks_holders == look.seeks_holders;
        let mut answers = std::mem::take(&mut self.answers);
        for process in &mut snapshot.processes {
            let is_unmoved = process
                .threads
                .iter()
                .all(|thread| thread.still || thread.service);
            if let Some(answers) = answers.remove(&process.pid).filter(|_| is_unmoved) {
                answers.add_to(process);
                self.answers.insert(process.pid, answers);
            }
        }
        snapshot
    }

    /// The job's CPU clocks, as they stood before the latest look.
    pub fn meter(&self) -> Meter {
        let clock = |member: &Member| (member.pid, member.clocks.process);
        Meter(self.census.members.iter().map(clock).collect())
    }

    /// Adds to the latest thorough look what its processes say when they are asked, until one shows
    /// a way out. It fails if one could not be asked.
    pub fn inquire(&mut self, snapshot: &mut Snapshot) -> io::Result<()> {
        let (inherited, layouts) = (&self.scope.inherited, &self.layouts);
        let job = Job::new(&self.census, inherited, false, layouts);
        for (process, member) in snapshot.processes.iter_mut().zip(&self.census.members) {
            if self.answers.contains_key(&process.pid) {
                continue;
            }
            let tid = inquiry::informant(process).ok_or(ErrorKind::NotFound)?;
            let target: &dyn Target = &LiveProcess::new(&job, member)?;
            let space = target.space(&self.modules);
            let answers = inquiry::ask(process, tid, &Inspector::new(target, &space, false, true))?;
            answers.add_to(process);
            self.answers.insert(process.pid, answers);
            if let Some(history) = self.histories.get_mut(&tid) {
                history.overlook_stop(process.pid);
            }
            if answers.give_hope() {
                break;
            }
        }
        Ok(())
    }

    /// How long it is until the last `alarm` of the processes that wait in the latest thorough look.
    /// A rank's is left out, since its hang is the whole job's.
    pub fn time_to_alarm(&mut self, snapshot: &Snapshot) -> Option<Duration> {
        let job = Job::new(&self.census, &self.scope.inherited, false, &self.layouts);
        let ask = |(process, member): (&Process, &Member)| {
            let tid = inquiry::informant(process).filter(|_| !process.communicates)?;
            let target: &dyn Target = &LiveProcess::new(&job, member).ok()?;
            let space = target.space(&self.modules);
            let left = inquiry::time_to_alarm(tid, &Inspector::new(target, &space, false, true));
            if let Some(history) = self.histories.get_mut(&tid) {
                history.overlook_stop(process.pid);
            }
            left
        };
        (snapshot.processes.iter().zip(&self.census.members))
            .filter_map(ask)
            .max()
    }

    /// Takes the census, and settles what the look may do.
    fn begin_look(&mut self, occasion: Option<Occasion>) -> Look {
        let thorough = occasion.is_some();
        self.looks += 1;
        // A thorough look takes nothing over from an earlier census.
        if thorough {
            self.census = Census::default();
        }
        self.census = Census::take(&self.scope, &self.census);
        let now = Instant::now();
        self.remember(now);
        self.ranks.update(&self.census);
        Look {
            now,
            thorough,
            stops_freely: self.job_is_ending,
            is_last: occasion == Some(Occasion::Timeout),
            is_asked_for: matches!(occasion, Some(Occasion::Timeout | Occasion::Attach)),
            reads_locals: self.scope.reads_locals,
            is_hurried: self.is_hurried,
            seeks_holders: self.seeks_holders || self.is_hurried && thorough,
            studied: self.studies.choose(&self.histories, now),
            settling: self.settling,
        }
    }

    fn remember(&mut self, now: Instant) {
        let mut earlier = std::mem::take(&mut self.histories);
        for member in &self.census.members {
            for thread in member.threads.iter() {
                let usage =
                    (thread.state == State::Running).then(|| Usage::read(member.pid, thread.tid));
                let mut history = earlier
                    .remove(&thread.tid)
                    .unwrap_or_else(|| History::new(thread, now));
                history.update(thread, usage.flatten(), now);
                self.histories.insert(thread.tid, history);
            }
        }
    }

    /// The processes that the census missed because their parent exited while it was taken.
    fn missed_orphans(&self) -> Vec<Process> {
        let orphans = self.scope.orphans().into_iter();
        let missed = orphans.filter(|&orphan| self.census.member(orphan).is_none());
        missed
            .filter_map(|orphan| Some(outline(&Member::read(orphan)?)))
            .collect()
    }
}

/// The job as the census alone shows it. This never waits for a lock of the job's.
pub(crate) fn bare_snapshot(root: Pid, occasion: Occasion) -> Snapshot {
    let census = Scope::of_thread(root).map(|scope| Census::take(&scope, &Census::default()));
    let processes = census
        .iter()
        .flat_map(|census| &census.members)
        .map(outline)
        .collect();
    Snapshot {
        root,
        occasion,
        processes,
        ..Snapshot::default()
    }
}

fn outline(member: &Member) -> Process {
    Process {
        pid: member.pid,
        parent: member.parent,
        name: member.threads[0].name.clone(),
        forked: member.forked,
        caught_signals: member.caught_signals,
        traced: member.threads.iter().any(|thread| thread.is_debugged),
        outside_writer: member.pinned.then_some(OutsideWriter::Device),
        threads: member
            .threads
            .iter()
            .map(|thread| Sample::new(thread).thread)
            .collect(),
        ..Process::default()
    }
}
