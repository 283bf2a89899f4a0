//! Follows the processes and threads of a job, and adds a window to its profile at each look.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use onward_stacks::Modules;

use super::process::{Context, Process, Thread};
use super::stacks::Stacks;
use crate::capture::ranks::rank_of;
use crate::capture::sources;
use crate::recognise::{doing, table};
use crate::snapshot::profile::{Lane, LaneId, Profile, Slice, Spell, Window};
use crate::snapshot::{Pid, Tid};
use crate::system::Scope;
use crate::system::live::stream::{Probe, Stream, Tick};
use crate::system::live::view::affinity;
use crate::system::live::{Census, Member, open_own, procfs};

/// A thread's running time between samples, on up to eight processors. It is out of step with the
/// scheduler's tick, and with timers of whole milliseconds.
const PERIOD: Duration = Duration::from_micros(4_730);

/// With more processors the period grows, up to this factor, since one thread reads all samples.
const MOST_SLOWDOWN: u32 = 4;

/// The time between listings of the job's threads, unless a sample shows a new one.
const CENSUS_INTERVAL: Duration = Duration::from_millis(400);

/// Further threads are known only from their samples, by the processor that they ran on.
const MOST_LANES: usize = 1024;

/// The windows from one burst to the next.
const BURST_INTERVAL: u64 = 3;

/// How many of the busiest lines are quoted from their sources.
const MOST_QUOTED: usize = 512;

/// How the names of the variables start or end that size pools and bind threads.
const SETTING_PREFIXES: [&str; 5] = [
    "OMP_",
    "GOMP_CPU_",
    "KMP_AFFINITY",
    "KMP_HW_",
    "SLURM_CPU_BIND",
];
const SETTING_SUFFIX: &str = "_NUM_THREADS";

/// The sampling of a job, which must be set up before the job starts.
pub struct Sampling {
    /// Absent where perf is forbidden.
    stream: Option<Stream>,
    period: Duration,
    /// The job was running before.
    is_attached: bool,
}

impl Sampling {
    /// Samples the programs that the calling thread goes on to start.
    pub fn of_children() -> Self {
        Self::open(&[])
    }

    /// Samples a running job.
    pub fn of_running(scope: &Scope) -> Self {
        let census = Census::take(scope, &Census::default());
        let threads = census
            .members
            .iter()
            .flat_map(|member| member.threads.iter());
        let tids = threads
            .map(|thread| thread.tid)
            .filter(|&tid| tid != scope.root);
        Self::open(&Vec::from_iter(tids.chain([scope.root])))
    }

    fn open(tids: &[Tid]) -> Self {
        let period = PERIOD * (usable_cpus() / 8).clamp(1, MOST_SLOWDOWN);
        Self {
            stream: Stream::open(tids, period).ok(),
            period,
            is_attached: !tids.is_empty(),
        }
    }
}

/// Onward's own share of the machine, by its affinity and its container's quota.
fn usable_cpus() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}

pub(crate) struct Recorder {
    scope: Scope,
    sampling: Sampling,
    profile: Profile,
    stacks: Stacks,
    modules: Rc<Modules>,
    census: Census,
    processes: BTreeMap<Pid, Process>,
    /// The lanes of brief threads, by their process and their processor.
    stray_lanes: HashMap<(Pid, u32), LaneId>,
    last_census: Instant,
    last_look: Instant,
}

impl Recorder {
    pub fn new(scope: Scope, sampling: Sampling) -> Self {
        let profile = Profile {
            cpus: usable_cpus(),
            has_quota: affinity(0).is_some_and(|own| own.len() > usable_cpus() as usize),
            is_sampled: sampling.stream.is_some(),
            is_attached: sampling.is_attached,
            ..Profile::default()
        };
        let mut recorder = Self {
            scope,
            sampling,
            profile,
            stacks: Stacks::default(),
            modules: Rc::new(Modules::new(table::role)),
            census: Census::default(),
            processes: BTreeMap::new(),
            stray_lanes: HashMap::new(),
            last_census: Instant::now(),
            last_look: Instant::now(),
        };
        recorder.take_census(recorder.sampling.is_attached);
        recorder
    }

    /// Whether any thread of the job was alive at the last look.
    pub fn job_lives(&self) -> bool {
        !self.census.members.is_empty()
    }

    /// Ends the present window.
    pub fn look(&mut self) {
        let seconds = std::mem::replace(&mut self.last_look, Instant::now())
            .elapsed()
            .as_secs_f64();
        let (drained, is_whole) = self
            .sampling
            .stream
            .as_mut()
            .map(Stream::drain)
            .unwrap_or_default();
        let is_known = |tick: &Tick| {
            (self.processes.get(&tick.pid))
                .is_some_and(|process| process.threads.contains_key(&tick.tid))
        };
        let is_due = self.last_census.elapsed()
            > CENSUS_INTERVAL / if self.profile.is_sampled { 1 } else { 8 };
        if is_due || !drained.iter().all(is_known) {
            self.take_census(false);
        }
        let mut ticks = HashMap::<Tid, Vec<Tick>>::new();
        for tick in drained {
            ticks.entry(tick.tid).or_default().push(tick);
        }
        let mut context = Context {
            profile: &mut self.profile,
            stacks: &mut self.stacks,
            modules: &self.modules,
            seconds,
            period: self.sampling.period.as_secs_f64(),
            hides_kernel: is_whole
                && (self.sampling.stream.as_ref()).is_some_and(|stream| !stream.sees_kernel),
        };
        let processes = self.processes.values_mut();
        let mut slices =
            Vec::from_iter(processes.flat_map(|process| process.slices(&mut ticks, &mut context)));
        slices.extend(self.stray_slices(ticks.into_values().flatten()));
        self.processes
            .retain(|_, process| !process.threads.is_empty());
        self.profile.record(Window {
            seconds,
            span: seconds,
            slices,
        });
        self.start_burst();
    }

    /// The profile, with the lines that a report may quote.
    pub fn finish(self) -> Profile {
        let frames = (0..).zip(&self.stacks.frames);
        let runtime_frames = frames.filter(|(_, frame)| doing::is_runtimes(frame));
        let mut profile = Profile {
            runtime_frames: runtime_frames.map(|(id, _)| id).collect(),
            frames: self.stacks.frames,
            calls: self.stacks.calls,
            ..self.profile
        };
        let mut seconds = HashMap::<_, f64>::new();
        let slices = profile.windows.iter().flat_map(|window| &window.slices);
        for spell in slices.flat_map(|slice| &slice.spells) {
            let shown = [
                profile.site(spell.stack),
                profile.site(spell.holder),
                spell.region,
            ];
            (shown.into_iter().flatten())
                .for_each(|frame| *seconds.entry(frame).or_default() += spell.seconds);
        }
        let mut busiest = Vec::from_iter(seconds);
        busiest.sort_by(|a, b| b.1.total_cmp(&a.1));
        let frames = busiest
            .iter()
            .take(MOST_QUOTED)
            .map(|&(id, _)| &profile.frames[id as usize]);
        sources::quote(frames, open_own, &mut profile.sources);
        profile
    }

    /// Has a closer look taken at one of the threads that spin, each in turn.
    fn start_burst(&mut self) {
        let threads = self
            .processes
            .values_mut()
            .flat_map(|process| &mut process.threads);
        let mut spinning = Vec::from_iter(threads.filter(|(_, thread)| thread.spins));
        let (turn, count) = (self.profile.recorded / BURST_INTERVAL, spinning.len());
        if self.profile.recorded.is_multiple_of(BURST_INTERVAL) && count > 0 {
            let (tid, thread) = &mut spinning[turn as usize % count];
            thread.probe = Probe::start(**tid).ok();
        }
    }

    /// The slices of threads that came and went between two looks, or that have found no lane.
    fn stray_slices(&mut self, ticks: impl Iterator<Item = Tick>) -> Vec<Slice> {
        let mut slices = BTreeMap::<LaneId, Vec<Spell>>::new();
        for tick in ticks {
            let mut process = self.processes.get_mut(&tick.pid);
            let spell = process
                .as_mut()
                .map(|process| process.stray(&tick, &mut self.stacks));
            let lanes = &mut self.profile.lanes;
            let process = process.filter(|process| {
                lanes.len() < MOST_LANES || self.stray_lanes.contains_key(&(process.pid, tick.cpu))
            });
            let pid = process.as_ref().map_or(0, |process| process.pid);
            let lane = *self.stray_lanes.entry((pid, tick.cpu)).or_insert_with(|| {
                let first = process.and_then(|process| lanes.get(*process.lanes.first()? as usize));
                lanes.push(Lane {
                    tid: None,
                    number: tick.cpu,
                    affinity: Vec::new(),
                    ..first.cloned().unwrap_or_default()
                });
                (lanes.len() - 1) as LaneId
            });
            slices.entry(lane).or_default().push(Spell {
                seconds: self.sampling.period.as_secs_f64(),
                ..spell.unwrap_or_default()
            });
        }
        let slice = |(lane, spells)| Slice {
            lane,
            spells,
            ..Slice::default()
        };
        slices.into_iter().map(slice).collect()
    }

    /// Takes in the processes and threads that are new. They `were_running` before the profile began.
    fn take_census(&mut self, were_running: bool) {
        self.last_census = Instant::now();
        self.census = Census::take(&self.scope, &self.census);
        for member in self
            .census
            .members
            .iter()
            .filter(|member| !member.is_hidden())
        {
            let lanes = &mut self.profile.lanes;
            if lanes.len() >= MOST_LANES && !self.processes.contains_key(&member.pid) {
                continue;
            }
            let process = self
                .processes
                .entry(member.pid)
                .or_insert_with(|| Process::new(member.pid));
            process.handle = member.handle();
            let earlier = std::mem::replace(&mut process.code_stamp, member.code_stamp);
            if earlier != member.code_stamp {
                process.reopen(&self.modules);
            }
            // The first part of the stamp changes with `exec`.
            let model = match process.lanes.first() {
                Some(&first) if earlier[0] == member.code_stamp[0] => lanes[first as usize].clone(),
                _ => describe(member),
            };
            for status in member.threads.iter() {
                if !process.threads.contains_key(&status.tid) {
                    let Some(lane) = process
                        .free_lanes
                        .pop()
                        .or_else(|| add_lane(lanes, process, status.tid))
                    else {
                        continue;
                    };
                    let thread = Thread::new(
                        member.pid,
                        (status.tid, status.own_id()),
                        lane,
                        were_running,
                    );
                    process.threads.insert(status.tid, thread);
                }
                let lane = &mut lanes[process.threads[&status.tid].lane as usize];
                *lane = Lane {
                    tid: lane.tid,
                    number: lane.number,
                    pool: lane.pool,
                    affinity: affinity(status.tid).unwrap_or_else(|| lane.affinity.clone()),
                    ..model.clone()
                };
            }
        }
    }
}

fn add_lane(lanes: &mut Vec<Lane>, process: &mut Process, tid: Tid) -> Option<LaneId> {
    let id = (lanes.len() < MOST_LANES).then_some(lanes.len() as LaneId)?;
    lanes.push(Lane {
        tid: Some(tid),
        number: process.lanes.len() as u32,
        ..Lane::default()
    });
    process.lanes.push(id);
    Some(id)
}

/// What all lanes of a process have in common.
fn describe(member: &Member) -> Lane {
    let is_setting = |name: &str| {
        name.ends_with(SETTING_SUFFIX)
            || SETTING_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix))
    };
    let environment = procfs::strings(member.handle(), "environ");
    let settings = (environment.iter())
        .filter_map(|entry| entry.split_once('='))
        .filter(|(name, _)| is_setting(name));
    Lane {
        pid: member.pid,
        program: member.threads[0].name.clone(),
        rank: rank_of(member.handle()).map(|launched| launched.rank),
        settings: settings
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        ..Lane::default()
    }
}
