//! Divides the time that each window lost among the causes.
//!
//! Quantities are shares of the window until they are charged. A saving of 0.5 halves it.

use std::collections::BTreeMap;

use super::cache_lines::Sharing;
use super::crowding::{Crowding, crowding};
use super::finding::{Cause, PlaceRole};
use super::grain;
use super::parts::{Part, Parts};
use super::survey::{Survey, is_blameable};
use super::tally::Tally;
use crate::snapshot::Pid;
use crate::snapshot::profile::{Construct, Doing, FrameId, Guarded, LaneId, Profile, StackId};

/// The share of a contended write's time that is left without the contention. An atomic update takes
/// about 5 ns in the core's own cache, and 20 ns or more when the line has to be fetched.
const UNCONTENDED: f64 = 0.25;

/// The weight in the blame for idleness of a line that all threads spend equally long at. Any of them
/// may have been late there at some time.
const EVEN_LINE: f64 = 0.03;

/// By how many windows' time serial work and idleness may fail to match before the rest is charged
/// otherwise. Each is estimated from a few samples, and their errors cancel only over some windows.
const SLACK: f64 = 1.0;

/// Less work than this in a window may all have been done one thread at a time.
const ONE_THREAD: f64 = 1.25;

/// What a cause has been charged.
#[derive(Clone, Default)]
pub(super) struct Account {
    /// The seconds of the run that mending it would save.
    pub saved: f64,
    pub places: BTreeMap<PlaceRole, Tally<FrameId>>,
    /// The seconds of each thread that were charged.
    pub lanes: Tally<LaneId>,
    pub stacks: Tally<StackId>,
    pub addresses: Tally<(Pid, u64)>,
}

impl Account {
    fn note(&mut self, role: PlaceRole, frame: Option<FrameId>, seconds: f64) {
        if let Some(frame) = frame {
            self.places.entry(role).or_default().add(frame, seconds);
        }
    }
}

pub(super) struct Ledger<'a> {
    profile: &'a Profile,
    survey: &'a Survey<'a>,
    pub accounts: BTreeMap<Cause, Account>,
    /// The seconds of overhead of each construct.
    pub constructs: Tally<Construct>,
    /// The seconds that each thread waited for each sort of lock.
    lock_waits: BTreeMap<Cause, Tally<LaneId>>,
    /// The seconds for which each thread worked, or waited for the world outside.
    occupied: Tally<LaneId>,
    /// The thread seconds spent in the queue behind other programs.
    pub displaced: f64,
    /// The seconds spent waiting for ranks outside the profile.
    pub behind_other_ranks: f64,
    /// The seconds for which threads and ranks waited for each other on average, charged or not.
    pub waiting: f64,
    /// The lines at which they did.
    pub waiting_at: Tally<FrameId>,
    /// The idleness so far that serial work has not explained, in windows.
    balance: f64,
    /// The span of the window that is being charged.
    span: f64,
}

impl<'a> Ledger<'a> {
    pub fn of(profile: &'a Profile, survey: &'a Survey<'a>, windows: &[Parts]) -> Self {
        let mut ledger = Self {
            profile,
            survey,
            accounts: BTreeMap::new(),
            constructs: Tally::default(),
            lock_waits: BTreeMap::new(),
            occupied: Tally::default(),
            displaced: 0.0,
            behind_other_ranks: 0.0,
            waiting: 0.0,
            waiting_at: Tally::default(),
            balance: 0.0,
            span: 0.0,
        };
        for (index, parts) in windows.iter().enumerate() {
            ledger.span = parts.window.span;
            match crowding(parts, profile.cpus.into()) {
                Crowding::Pinned { excess, lanes } => ledger.pinned(parts, excess, &lanes),
                Crowding::Full => ledger.full(parts),
                Crowding::None => ledger.roomy(parts, grain::short_spins(profile, index)),
            }
        }
        ledger.follow_critical_paths();
        ledger
    }

    /// Charges `saved` to the parts by their weights, each under the cause that it comes with.
    fn charge<'p>(
        &mut self,
        saved: f64,
        role: PlaceRole,
        parts: impl Iterator<Item = (&'p Part<'p>, Cause, f64)> + Clone,
    ) {
        let total: f64 = parts.clone().map(|(.., weight)| weight).sum();
        for (part, cause, weight) in parts.filter(|&(.., weight)| weight > 0.0 && saved > 0.0) {
            let seconds = saved * self.span * weight / total;
            let account = self.accounts.entry(cause).or_default();
            account.saved += seconds;
            account.lanes.add(part.lane, seconds);
            if let Some(stack) = part.spell.stack {
                account.stacks.add(stack, seconds);
            }
            account.note(role, part.site, seconds);
            account.note(PlaceRole::Region, part.spell.region, seconds);
            if let Some(write) = part.spell.write.filter(|_| part.sharing.is_some()) {
                account
                    .addresses
                    .add((part.thread.pid, write.address), seconds);
            }
        }
    }

    /// Notes the places of some parts as evidence for a cause, at no charge.
    fn note<'p>(
        &mut self,
        cause: Cause,
        role: PlaceRole,
        weight: f64,
        parts: impl Iterator<Item = &'p Part<'p>>,
    ) {
        let account = self.accounts.entry(cause).or_default();
        parts.for_each(|part| account.note(role, part.site, weight * part.share * self.span));
    }

    fn pinned(&mut self, parts: &Parts, excess: f64, lanes: &[LaneId]) {
        let work = parts.sum(|part| if part.spins() { 0.0 } else { part.ran });
        let mended = self.survey.width.min(parts.sum(|part| part.ran) + excess);
        let bound = parts
            .iter()
            .filter(|part| lanes.contains(&part.lane) && !part.spell.is_asleep);
        self.charge(
            1.0 - work / mended,
            PlaceRole::Work,
            bound.map(|part| (part, Cause::Pinned, part.share)),
        );
    }

    /// With every processor taken, sleeping costs nothing, and all running that is not work does.
    fn full(&mut self, parts: &Parts) {
        let ran = parts.sum(|part| part.ran);
        for part in parts.iter() {
            let (cause, wasted) = match (part.doing, part.sharing) {
                (Doing::Threads | Doing::Ranks, _) => (Cause::Oversubscribed, 1.0),
                (Doing::Lock(guarded), _) => (Cause::Lock(guarded), 1.0),
                (Doing::Overhead(construct), _) => {
                    self.constructs.add(construct, part.ran * self.span);
                    (Cause::FineGrained, 1.0)
                }
                (_, Some(sharing)) => (cause_of(sharing), 1.0 - UNCONTENDED),
                _ => continue,
            };
            let role = if part.is_work() {
                PlaceRole::Work
            } else {
                PlaceRole::Wait
            };
            self.charge(
                wasted * part.ran / ran,
                role,
                [(part, cause, 1.0)].into_iter(),
            );
        }
    }

    /// Charges a window in which the job had as many processors as it wanted.
    fn roomy(&mut self, parts: &Parts, short_spins: f64) {
        let width = self.survey.width;
        let is_occupied = |part: &Part| match part.doing {
            Doing::Work | Doing::StartUp | Doing::Overhead(_) => true,
            Doing::Outside => self.survey.keeps_processor(part),
            _ => false,
        };
        for part in parts.iter().filter(|part| is_occupied(part)) {
            self.occupied.add(part.lane, part.share * self.span);
        }
        self.displaced += parts.sum(Part::queued) * self.span;
        // While another program has a thread's processor, all its peers may have to wait for it.
        let excused = (width - 1.0)
            * parts.sum(|part| {
                if is_occupied(part) {
                    part.queued()
                } else {
                    0.0
                }
            });
        // A thread that spins or waits for a rank leaves its processor unused, however many others sleep.
        let is_held_up = |part: &Part| {
            self.survey.is_member(part) && (part.spins() || part.doing == Doing::Ranks)
        };
        let busy = parts.share(|part| is_occupied(part) && part.doing != Doing::Outside);
        let unused = (width - parts.share(is_occupied))
            .max(parts.share(is_held_up).min(width - busy))
            .max(0.0);
        self.count_waiting(parts, unused);
        let own_fault = match excused > 0.0 {
            true => (1.0 - excused / unused).max(0.0),
            false => 1.0,
        };
        self.stalls(parts, short_spins);
        let waited = self.locks(parts, own_fault)
            + self.constructs(parts, short_spins, own_fault)
            + self.late_ranks(parts, short_spins, own_fault);
        self.idleness(parts, (own_fault * unused / width - waited).max(0.0));
    }

    /// Counts the waits that leave processors `unused`, so that those which find no cause are not lost.
    fn count_waiting(&mut self, parts: &Parts, unused: f64) {
        let survey = self.survey;
        // While no thread runs, those that wait for each other all wait for the world outside.
        let awake = parts.share(|part| !part.spell.is_asleep).min(1.0);
        let mut waited = 0.0;
        for part in parts.iter().filter(|part| survey.is_member(part)) {
            let share = match part.doing {
                Doing::Ranks => part.share,
                Doing::Threads | Doing::Lock(_) => part.share * awake,
                _ => continue,
            };
            waited += share;
            if let Some(site) = part.site {
                self.waiting_at.add(site, share * unused * self.span);
            }
        }
        self.waiting += waited.min(unused) / survey.width * self.span;
    }

    fn stalls(&mut self, parts: &Parts, short_spins: f64) {
        for part in parts.iter() {
            // A tiny region's price includes fetching its arguments from another core's cache, and
            // the reduction at its end.
            let reduces = part.sharing == Some(Sharing::True) && part.spell.region.is_some();
            let in_price = match reduces || part.is_work() && part.spell.enters_region {
                true => short_spins,
                false => 0.0,
            };
            let mut stall = |cause, share: f64| {
                let saved = share * part.share / self.survey.width;
                self.charge(saved, PlaceRole::Work, [(part, cause, 1.0)].into_iter());
            };
            stall(Cause::FineGrained, in_price);
            if let Some(sharing) = part.sharing {
                stall(cause_of(sharing), (1.0 - in_price) * (1.0 - UNCONTENDED));
            }
        }
    }

    /// Charges the waits for locks, and gives their saving.
    fn locks(&mut self, parts: &Parts, own_fault: f64) -> f64 {
        let waits = parts.iter().filter_map(|part| match part.doing {
            Doing::Lock(guarded) if self.survey.is_worker(part.lane) => {
                Some((part, Cause::Lock(guarded), part.share))
            }
            _ => None,
        });
        let waited: f64 = waits.clone().map(|(.., share)| share).sum();
        let wants = parts
            .iter()
            .filter(|part| matches!(part.doing, Doing::Lock(_) | Doing::Work));
        let wants = Tally::from_iter(wants.map(|part| (part.lane, part.share)));
        // Each waiter would get on by its wait, as far as there are processors for all the work.
        let threads = wants.total().max(2.0);
        let room = 1.0 - parts.share(Part::is_work) / threads.min(self.survey.width);
        let saved = own_fault * (waited / threads).min(room).max(0.0);
        self.charge(saved, PlaceRole::Wait, waits.clone());
        for (part, cause, share) in waits {
            self.lock_waits
                .entry(cause)
                .or_default()
                .add(part.lane, own_fault * share * self.span);
            match self.profile.site(part.spell.holder) {
                holder @ Some(_) => (self.accounts.entry(cause).or_default()).note(
                    PlaceRole::Work,
                    holder,
                    share * self.span,
                ),
                // Whoever works in that process is the holder, if the others all wait.
                None => {
                    let others = parts
                        .iter()
                        .filter(|other| other.is_work() && other.thread.pid == part.thread.pid);
                    let work: f64 = others.clone().map(|other| other.share).sum();
                    let is_sure = cause == Cause::Lock(Guarded::Gil) || work < ONE_THREAD;
                    self.note(
                        cause,
                        PlaceRole::Work,
                        share / work,
                        others.filter(|_| is_sure),
                    );
                }
            }
        }
        saved
    }

    /// Charges the price of constructs, and gives the saving on the waits among that.
    fn constructs(&mut self, parts: &Parts, short_spins: f64, own_fault: f64) -> f64 {
        let short = |part: &Part| {
            own_fault * part.share * grain::short_share(part, parts.window.seconds, short_spins)
        };
        let priced = parts.iter().filter_map(|part| match part.doing {
            Doing::Overhead(construct) => Some((part, construct, part.share)),
            Doing::Threads if self.survey.is_worker(part.lane) || part.spins() => {
                Some((part, Construct::Region, short(part)))
            }
            Doing::Ranks => Some((part, Construct::Message, short(part))),
            _ => None,
        });
        let priced = Vec::from_iter(priced);
        let price: f64 = priced.iter().map(|(.., share)| share).sum();
        let room = 1.0 - parts.share(Part::is_work) / self.survey.width;
        let saved = (price / self.survey.width).min(room);
        self.charge(
            saved,
            PlaceRole::Wait,
            priced
                .iter()
                .map(|&(part, _, share)| (part, Cause::FineGrained, share)),
        );
        priced
            .iter()
            .for_each(|&(_, construct, share)| self.constructs.add(construct, share * self.span));
        let overhead = parts.share(|part| matches!(part.doing, Doing::Overhead(_)));
        (saved - overhead / self.survey.width).max(0.0)
    }

    /// Charges the waits for ranks, and gives the time that they explain. With the work divided evenly, every rank
    /// would be done earlier by the mean of the waits.
    fn late_ranks(&mut self, parts: &Parts, short_spins: f64, own_fault: f64) -> f64 {
        let is_caller = |part: &&Part| part.thread.number == 0 || self.survey.is_worker(part.lane);
        let waits = parts
            .iter()
            .filter(|part| part.doing == Doing::Ranks)
            .filter(is_caller);
        let long = |part: &Part| {
            part.share * (1.0 - grain::short_share(part, parts.window.seconds, short_spins))
        };
        let by_process = Tally::from_iter(waits.clone().map(|part| (part.thread.pid, long(part))));
        let waited = |pid| by_process.get(pid).min(1.0);
        let ranks = self.survey.ranks.max(by_process.iter().count()).max(1) as f64;
        let mut mean = by_process.iter().map(|(pid, _)| waited(pid)).sum::<f64>() / ranks;
        // What all ranks wait alike may be for another machine's.
        let outside = mean * self.survey.outside_share;
        self.behind_other_ranks += outside * self.span;
        mean -= outside;
        let is_late = |part: &&Part| {
            is_blameable(part) && (part.thread.rank.is_some() || self.survey.ranks == 0)
        };
        let late = parts.iter().filter(is_late);
        // Ranks that all wait at once, as when they shut down, wait for nobody's work.
        let saved = own_fault
            * mean.min(late.clone().map(|part| part.share).sum::<f64>() * (ranks - 1.0) / ranks);
        let blame = |part: &'_ Part| {
            part.share
                * (1.0 - waited(part.thread.pid))
                * (self.survey.unevenness(part) + EVEN_LINE)
        };
        let late = Vec::from_iter(late.map(|part| (part, Cause::SlowRank, blame(part))));
        self.charge(saved, PlaceRole::Work, late.into_iter());
        self.note(Cause::SlowRank, PlaceRole::Wait, 1.0, waits);
        saved + outside
    }

    /// Charges the time for which processors had nothing to do: first to serial work, and then to the
    /// lines at which some threads spend longer than others.
    fn idleness(&mut self, parts: &Parts, idle: f64) {
        let survey = self.survey;
        let blameable = parts.iter().filter(|part| is_blameable(part));
        let sorted = Vec::from_iter(blameable.map(|part| (part, survey.serial_saving(part))));
        let serial = sorted
            .iter()
            .filter_map(|&(part, saving)| Some((part, Cause::Serial, part.share * saving?)));
        let shared = sorted
            .iter()
            .filter(|(_, saving)| saving.is_none())
            .map(|&(part, _)| part);
        let claimed: f64 = serial.clone().map(|(.., saving)| saving).sum();
        let shared_work: f64 = shared.clone().map(|part| part.share).sum();
        // Idleness beyond what any work could fill is a wait for the world outside.
        let most = claimed + shared_work * (survey.width - 1.0) / survey.width;
        let unexplained = idle.min(most) - claimed;
        // Only a window with serial work needs the slack. Any other draws on what is owed.
        let highest = if claimed > 0.0 {
            SLACK
        } else {
            self.balance.max(0.0)
        };
        let balance = self.balance + unexplained;
        self.balance = balance.clamp(-SLACK, highest);
        let beyond = balance - self.balance;
        self.charge(claimed + beyond.min(0.0), PlaceRole::Work, serial);
        let blame = |part: &Part| {
            let cause = match part.spell.region {
                None if part.thread.rank.is_some() && survey.ranks > 1 => Cause::SlowRank,
                region => Cause::Imbalance(region),
            };
            (cause, part.share * (survey.unevenness(part) + EVEN_LINE))
        };
        let blamed = Vec::from_iter(shared.map(|part| (part, blame(part).0, blame(part).1)));
        self.charge(beyond, PlaceRole::Work, blamed.into_iter());
    }

    /// Corrects the savings on locks by what each thread did over the whole run.
    ///
    /// An unfair lock lets one thread finish early, and the others then seem to have more work. But
    /// the run is longer by all that the last of them has waited. On the other hand, no mending makes
    /// it shorter than its busiest thread, unless that has done the work of those that it shut out.
    fn follow_critical_paths(&mut self) {
        let shortest = match self.survey.has_shut_out {
            true => self.occupied.total() / self.survey.width,
            false => self.occupied.most(),
        };
        let mut slack = (self.profile.seconds() - shortest).max(0.0);
        for (cause, waits) in std::mem::take(&mut self.lock_waits) {
            let saved = self
                .accounts
                .get(&cause)
                .map_or(0.0, |account| account.saved);
            let uneven = self
                .accounts
                .iter_mut()
                .filter(|(cause, _)| matches!(cause, Cause::Imbalance(_)));
            let mut uneven = Vec::from_iter(uneven.map(|(_, account)| account));
            let all_uneven: f64 = uneven.iter().map(|account| account.saved).sum();
            let workers = waits.iter().count().max(2) as f64;
            let moved = (waits.most() - waits.total() / workers)
                .min(slack - saved)
                .clamp(0.0, all_uneven);
            if moved > 0.0 {
                uneven
                    .iter_mut()
                    .for_each(|account| account.saved *= 1.0 - moved / all_uneven);
            }
            let mended = (saved + moved).min(slack);
            self.accounts.entry(cause).or_default().saved = mended;
            slack = slack.max(mended);
        }
    }
}

fn cause_of(sharing: Sharing) -> Cause {
    match sharing {
        Sharing::True => Cause::SharedVariable,
        Sharing::False => Cause::FalseSharing,
    }
}
