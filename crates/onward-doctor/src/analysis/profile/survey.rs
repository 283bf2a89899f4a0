//! What it takes the whole run to know: how wide the job is, and who runs which code.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::parts::{Part, Parts};
use super::tally::Tally;
use crate::snapshot::Pid;
use crate::snapshot::profile::{Doing, FrameId, Guarded, LaneId, Pool, Profile};

/// A thread with less than this share of the busiest one's work is a helper, such as a progress bar's.
const LEAST_WORK: f64 = 0.02;

/// One with less than this share of the work of those that fill the processors is a bystander, such as
/// a logger. Nobody is taken to wait for its sleeps.
const BYSTANDER: f64 = 0.2;

/// The share of a window for which a thread must want to work to count as active in it.
const ACTIVE: f64 = 0.2;

/// Threads that together want less than this many processors only take turns.
const OVERLAP: f64 = 1.2;

/// The share of the run for which a width must have been reached. A shorter peak is a hand-over.
const LEAST_PEAK: f64 = 0.02;

/// Code is run by one thread alone if that has this share of its time.
const SOLO: f64 = 0.97;

/// The seconds that a sample stands for, roughly. It only scales the allowance for noise.
const SAMPLE: f64 = 0.005;

/// A function, as its name and its module or file.
type Function<'a> = (Option<&'a str>, Option<&'a str>, u64);

pub(super) struct Survey<'a> {
    profile: &'a Profile,
    /// How many processors the job has shown that it can keep busy.
    pub width: f64,
    /// The seconds of work of each thread.
    pub work: Tally<LaneId>,
    least_work: f64,
    /// The seconds of work below which a thread is a bystander.
    bystanders_work: f64,
    by_region: HashMap<Option<FrameId>, Tally<LaneId>>,
    /// By the region and the line.
    by_site: HashMap<(Option<FrameId>, Option<FrameId>), Tally<LaneId>>,
    /// By the region and the function, as the bodies of one function's regions have one name.
    by_function: HashMap<(Option<FrameId>, Option<Function<'a>>), Tally<LaneId>>,
    /// The functions that the workers of libraries' pools were caught in.
    pooled: HashSet<Function<'a>>,
    /// The threads of each process that have worked in an OpenMP region.
    teams: HashMap<Pid, BTreeSet<LaneId>>,
    /// The threads that are there to work, and get none: they wait for their team, or a lock
    /// shuts them out.
    idle_members: HashSet<LaneId>,
    /// Some are of the second sort, so the busiest thread has done their work too.
    pub has_shut_out: bool,
    /// The threads that rest while the others work side by side.
    coordinators: HashSet<LaneId>,
    /// How many ranks are in the profile.
    pub ranks: usize,
    /// The share of their waits that all of them have, if the job has others that it may be for.
    pub outside_share: f64,
}

impl<'a> Survey<'a> {
    pub fn of(profile: &'a Profile, windows: &[Parts]) -> Self {
        let ranks = BTreeSet::from_iter(profile.lanes.iter().filter_map(|lane| lane.rank));
        let mut survey = Self {
            profile,
            width: 1.0,
            work: Tally::default(),
            least_work: 0.0,
            bystanders_work: 0.0,
            by_region: HashMap::new(),
            by_site: HashMap::new(),
            by_function: HashMap::new(),
            pooled: HashSet::new(),
            teams: HashMap::new(),
            idle_members: HashSet::new(),
            has_shut_out: false,
            coordinators: HashSet::new(),
            ranks: ranks.len(),
            outside_share: 0.0,
        };
        for parts in windows {
            for part in parts.iter().filter(|part| is_blameable(part)) {
                survey.count(part, part.share * parts.window.span);
            }
        }
        survey.least_work = LEAST_WORK * survey.work.most();
        survey.enrol_idle_members(windows);
        survey.enrol_sleeping_members(windows);
        survey.enrol_shut_out(windows);
        survey.outside_share = survey.find_outside_share(windows);
        survey.width = survey.peak(windows).min(profile.cpus.into());
        survey.bystanders_work = BYSTANDER * survey.work_for_a_processor();
        survey.coordinators = survey.find_coordinators(windows);
        survey
    }

    fn count(&mut self, part: &Part, seconds: f64) {
        self.work.add(part.lane, seconds);
        self.by_region
            .entry(part.spell.region)
            .or_default()
            .add(part.lane, seconds);
        self.by_site
            .entry((part.spell.region, part.site))
            .or_default()
            .add(part.lane, seconds);
        let function = part.site.map(|site| self.function(site));
        self.by_function
            .entry((part.spell.region, function))
            .or_default()
            .add(part.lane, seconds);
        if part.spell.region.is_some() {
            self.teams
                .entry(part.thread.pid)
                .or_default()
                .insert(part.lane);
        } else if part.thread.pool.is_some() {
            self.pooled.extend(self.leaf(part));
        }
    }

    /// Makes workers of the members of a team that are woken for its regions, and get nothing to do.
    fn enrol_idle_members(&mut self, windows: &[Parts]) {
        let (mut in_regions, mut woken) = (Tally::default(), Tally::default());
        for parts in windows {
            for part in parts
                .iter()
                .filter(|part| part.is_work() && part.spell.region.is_some())
            {
                in_regions.add(part.thread.pid, part.share * parts.window.span);
            }
            let is_member =
                |part: &&Part| part.thread.pool == Some(Pool::OPENMP) || part.thread.number == 0;
            let spinning = parts
                .iter()
                .filter(|part| part.doing == Doing::Threads && part.spins());
            for member in BTreeSet::from_iter(
                spinning
                    .filter(is_member)
                    .map(|part| (part.thread.pid, part.lane)),
            ) {
                woken.add(member, parts.window.span);
            }
        }
        for ((pid, lane), seconds) in woken.iter() {
            if seconds > LEAST_PEAK * self.profile.seconds()
                && in_regions.get(pid) > ACTIVE * self.work.most()
            {
                self.teams.entry(pid).or_default().insert(lane);
                self.idle_members.insert(lane);
            }
        }
    }

    /// Makes workers of the members of a team that sleep through a long region, having done their share
    /// of it in a moment, or before the profile began.
    ///
    /// A pool may also have spare threads from an earlier, larger team. So a sleeper counts only if it
    /// was seen in the region, if the team would otherwise be one thread, or if the profile lies within
    /// one pass through the region.
    fn enrol_sleeping_members(&mut self, windows: &[Parts]) {
        let mut sleeps = Tally::default();
        let (mut seen, mut waited, mut repeating) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        for parts in windows {
            let mut regions = BTreeSet::new();
            for part in parts.iter() {
                let Some(region) = part.spell.region else {
                    continue;
                };
                seen.insert((part.lane, region));
                if part.is_work() {
                    regions.insert((part.thread.pid, region));
                    if waited.contains(&part.lane) {
                        repeating.insert(part.thread.pid);
                    }
                }
            }
            for part in parts.iter().filter(|part| part.doing == Doing::Threads) {
                waited.insert(part.lane);
                let pid = part.thread.pid;
                for &(_, region) in regions.range((pid, 0)..=(pid, FrameId::MAX)) {
                    sleeps.add((part.lane, region), part.share * parts.window.span);
                }
            }
        }
        let thread = |lane: LaneId| &self.profile.lanes[lane as usize];
        let is_pooled = |lane: LaneId| thread(lane).pool == Some(Pool::OPENMP);
        let is_member = |&(lane, region): &(LaneId, FrameId)| {
            let pid = thread(lane).pid;
            let team = &self.teams[&pid];
            // The first thread may instead be waiting for another, which leads the team.
            let leads = thread(lane).number == 0 && team.iter().all(|&other| is_pooled(other));
            let is_one_pass = self.profile.is_attached && !repeating.contains(&pid);
            seen.contains(&(lane, region))
                || (is_pooled(lane) || leads) && (is_one_pass || team.len() == 1)
        };
        let least = ACTIVE * self.profile.seconds();
        let long = sleeps.iter().filter(|&(_, seconds)| seconds > least);
        for (lane, _) in Vec::from_iter(long.map(|(key, _)| key).filter(is_member)) {
            self.teams.entry(thread(lane).pid).or_default().insert(lane);
            self.idle_members.insert(lane);
        }
    }

    /// Makes workers of the threads that wait for a lock in a function in which another thread works.
    /// An unfair lock may never let them in.
    fn enrol_shut_out(&mut self, windows: &[Parts]) {
        let mut waits = Tally::default();
        for parts in windows {
            for part in parts.iter().filter(|part| !self.is_worker(part.lane)) {
                if let (Doing::Lock(Guarded::Data | Guarded::Critical), Some(site)) =
                    (part.doing, part.site)
                {
                    waits.add((part.lane, site), part.share * parts.window.span);
                }
            }
        }
        let least = ACTIVE * self.profile.seconds();
        let long_waits = Vec::from_iter(waits.iter().filter(|&(_, seconds)| seconds > least));
        if long_waits.is_empty() {
            return;
        }
        let work = windows.iter().flat_map(Parts::iter);
        let work = work.filter(|part| part.is_work() && self.is_worker(part.lane));
        let frames =
            BTreeSet::from_iter(work.flat_map(|part| self.profile.stack(part.spell.stack)));
        let functions = HashSet::<_>::from_iter(frames.iter().map(|&frame| self.function(frame)));
        for ((lane, site), _) in long_waits {
            if functions.contains(&self.function(site)) {
                self.has_shut_out = true;
                self.idle_members.insert(lane);
            }
        }
    }

    fn find_outside_share(&self, windows: &[Parts]) -> f64 {
        let mut ranks = self.profile.lanes.iter().filter_map(|lane| lane.rank);
        let mut waits = Tally::default();
        for parts in windows {
            for part in parts.iter().filter(|part| part.doing == Doing::Ranks) {
                waits.add(part.thread.rank, part.share * parts.window.span);
            }
        }
        if ranks.all(|rank| rank.size as usize <= self.ranks) || waits.iter().count() < self.ranks {
            return 0.0;
        }
        let least = waits
            .iter()
            .map(|(_, seconds)| seconds)
            .fold(f64::INFINITY, f64::min);
        (least * self.ranks as f64 / waits.total()).min(1.0)
    }

    fn function(&self, frame: FrameId) -> Function<'a> {
        let frame = self.profile.frame(frame);
        let place = frame.module.as_deref().or(frame.file.as_deref());
        (
            frame.function.as_deref(),
            place,
            if frame.function.is_some() {
                0
            } else {
                frame.offset
            },
        )
    }

    fn leaf(&self, part: &Part) -> Option<Function<'a>> {
        Some(self.function(self.profile.stack(part.spell.stack).next()?))
    }

    /// Whether the thread does a real share of the job's work.
    pub fn is_worker(&self, lane: LaneId) -> bool {
        self.work.get(lane) > self.least_work || self.idle_members.contains(&lane)
    }

    /// Whether a part is a worker's, or that of the thread with which a rank calls MPI.
    pub fn is_member(&self, part: &Part) -> bool {
        self.is_worker(part.lane) || part.thread.rank.is_some() && part.thread.number == 0
    }

    /// Whether a thread that waits for the world outside still counts as using one of the job's
    /// processors. A launcher and a bystander sleep beside the job, and would hide its idleness.
    pub fn keeps_processor(&self, part: &Part) -> bool {
        let is_launcher = self.ranks > 1 && part.thread.rank.is_none();
        self.is_worker(part.lane)
            && !is_launcher
            && (self.is_in_team(part.lane) || self.work.get(part.lane) >= self.bystanders_work)
    }

    /// Whether the thread is in an OpenMP team, or is the first of a rank.
    fn is_in_team(&self, lane: LaneId) -> bool {
        let thread = &self.profile.lanes[lane as usize];
        thread.rank.is_some() && thread.number == 0
            || (self.teams.get(&thread.pid)).is_some_and(|team| team.contains(&lane))
    }

    /// The least work of the threads that fill the job's processors. Those of teams come first, however
    /// little they get to do.
    fn work_for_a_processor(&self) -> f64 {
        let most = self.work.most();
        let claim = |lane| match self.is_in_team(lane) {
            true => (lane, most),
            false => (lane, self.work.get(lane)),
        };
        let claims = Tally::from_iter((0..self.profile.lanes.len() as LaneId).map(claim)).ranked();
        let last = claims.get((self.width as usize).saturating_sub(1));
        last.map_or(0.0, |&(_, seconds)| seconds)
    }

    /// The most threads that were active at once for some time.
    fn peak(&self, windows: &[Parts]) -> f64 {
        let queues =
            |part: &&Part| matches!(part.doing, Doing::Lock(guarded) if guarded != Guarded::Gil);
        let all = windows.iter().flat_map(Parts::iter);
        let contenders = HashSet::<LaneId>::from_iter(all.filter(queues).map(|part| part.lane));
        let active = |parts: &Parts| {
            let wants = |part: &&Part| match part.doing {
                Doing::Lock(_) | Doing::Work | Doing::Overhead(_) => true,
                // It may be sleeping with the lock held.
                Doing::Outside => contenders.contains(&part.lane) || is_blameable(part),
                Doing::Threads | Doing::Ranks => part.spins(),
                Doing::Locking | Doing::StartUp => false,
            };
            let counted = parts.iter().filter(|part| {
                self.is_worker(part.lane) || part.doing == Doing::Ranks && part.thread.number == 0
            });
            let wanted =
                Tally::from_iter(counted.filter(wants).map(|part| (part.lane, part.share)));
            let count = wanted.iter().filter(|&(_, share)| share >= ACTIVE).count();
            (
                if wanted.total() >= OVERLAP { count } else { 1 },
                parts.window.span,
            )
        };
        let widths = Vec::from_iter(Tally::from_iter(windows.iter().map(active)).iter());
        let mut left = LEAST_PEAK * self.profile.seconds();
        let peak = widths.iter().rev().find(|(_, seconds)| {
            left -= seconds;
            left <= 0.0
        });
        // The members of a team may take turns at being active, and are all there to work.
        let size =
            |team: &BTreeSet<LaneId>| team.iter().filter(|&&lane| self.is_worker(lane)).count();
        let team = self.teams.values().map(size).max();
        peak.map_or(1, |peak| peak.0).max(team.unwrap_or(0)) as f64
    }

    fn find_coordinators(&self, windows: &[Parts]) -> HashSet<LaneId> {
        let (mut seconds, mut worked) = (0.0, Tally::default());
        for parts in windows {
            let work = parts.iter().filter(|part| part.is_work());
            let work = Tally::from_iter(work.map(|part| (part.lane, part.share)));
            if work.total() > self.width - 2.0 * ACTIVE {
                seconds += parts.window.span;
                work.iter()
                    .for_each(|(lane, share)| worked.add(lane, share * parts.window.span));
            }
        }
        // Only the first thread of the job's first process that works: any other may be a late worker.
        let is_initial = |lane: &LaneId| {
            let thread = &self.profile.lanes[*lane as usize];
            thread.number == 0 && thread.tid.is_some() && thread.rank.is_none()
        };
        let first = self
            .work
            .iter()
            .map(|(lane, _)| lane)
            .filter(|&lane| self.is_worker(lane))
            .find(is_initial);
        first
            .filter(|&lane| worked.get(lane) < ACTIVE * seconds)
            .into_iter()
            .collect()
    }

    /// If a part is serial work, the share of its time that dividing it among threads would save.
    pub fn serial_saving(&self, part: &Part) -> Option<f64> {
        let team = self
            .teams
            .get(&part.thread.pid)
            .filter(|team| team.len() > 1 && team.contains(&part.lane));
        let is_pooled = self
            .leaf(part)
            .is_some_and(|leaf| self.pooled.contains(&leaf));
        let function = part.site.map(|site| self.function(site));
        let lanes = || &self.by_function[&(part.spell.region, function)];
        // The last thread in a region is alone too. The others were there briefly, or before the profile.
        let is_last = || {
            (self.profile.is_attached || lanes().iter().count() > 1)
                && is_solo(&self.by_region[&part.spell.region])
        };
        let is_solo = || function.is_some() && is_solo(lanes());
        let helpers = match team {
            _ if is_pooled || !part.is_work() => return None,
            Some(team)
                if part.spell.region.is_none()
                    || part.thread.number == 0 && is_solo() && !is_last() =>
            {
                (team.len() as f64).min(self.width)
            }
            None if part.thread.rank.is_none()
                && (self.coordinators.contains(&part.lane) || is_solo()) =>
            {
                self.width
            }
            _ => return None,
        };
        Some((helpers - 1.0) / self.width)
    }

    /// The share of the time at a part's line by which its busiest thread exceeds an even share, less what
    /// the chance of sampling explains.
    pub fn unevenness(&self, part: &Part) -> f64 {
        let lanes = &self.by_site[&(part.spell.region, part.site)];
        let sample = SAMPLE * f64::from(1 << self.profile.halvings);
        let excess =
            lanes.most() - lanes.total() / self.width - (lanes.most() * sample).sqrt() / 2.0;
        excess.max(0.0) / lanes.total()
    }

    pub fn is_solo_line(&self, region: Option<FrameId>, site: FrameId) -> bool {
        self.by_site.get(&(region, Some(site))).is_some_and(is_solo)
    }
}

fn is_solo(lanes: &Tally<LaneId>) -> bool {
    lanes.most() >= SOLO * lanes.total()
}

/// Whether others may be waiting for this part to end. In a region or a rank, that includes a sleep.
pub(super) fn is_blameable(part: &Part) -> bool {
    let is_rank = part.thread.rank.is_some() && part.thread.number == 0;
    part.is_work() || part.doing == Doing::Outside && (part.spell.region.is_some() || is_rank)
}
