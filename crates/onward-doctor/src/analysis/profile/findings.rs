//! Picks the causes that are worth reporting, and gathers the evidence for each.

use std::collections::BTreeSet;

use onward_stacks::Language;

use super::crowding::{Crowding, crowding};
use super::finding::{Cause, Evidence, Loss, Place, PlaceRole, Slowdown};
use super::ledger::{Account, Ledger};
use super::parts::{Part, Parts};
use super::survey::{Survey, is_blameable};
use super::tally::Tally;
use crate::recognise::doing::is_locks_own;
use crate::snapshot::profile::{Construct, Doing, FrameId, Guarded, LaneId, Pool, Profile};

/// The share of the run that a cause must be worth. Beside one that is, half as much will do.
const WORTH: f64 = 0.1;

/// A run of fewer seconds than this has too few samples to accuse anything: fifty of each thread.
const SHORTEST_RUN: f64 = 0.25;

/// The most places shown for one role, and the share that the second and third must have.
const MOST_PLACES: usize = 3;
const LEAST_PLACE: f64 = 0.15;

/// The greatest [`Profile::obscurity`] of the user's own frames, and of those outside any runtime.
const OWN: u8 = 1;
const PROGRAMS: u8 = 3;

const MOST_HOT_SPOTS: usize = 10;

/// Says why a job took as long as it did.
pub fn slowdown(profile: &Profile) -> Slowdown {
    let windows = profile.windows.iter().filter(|window| window.seconds > 0.0);
    let windows = Vec::from_iter(windows.map(|window| Parts::of(profile, window)));
    let survey = Survey::of(profile, &windows);
    let ledger = Ledger::of(profile, &survey, &windows);
    let run = Run {
        profile,
        windows: &windows,
        survey: &survey,
    };
    let seconds = profile.seconds().max(f64::MIN_POSITIVE);
    let can_judge = seconds >= SHORTEST_RUN;
    // With one processor, or one thread, only the spinning of a crowd is a loss.
    let applies = |cause| can_judge && (survey.width > 1.0 || cause == Cause::Oversubscribed);
    let accounts = merge_locks(&ledger);
    let worthy = accounts
        .iter()
        .filter(|(cause, account)| applies(*cause) && account.saved >= WORTH / 2.0 * seconds);
    let mut losses =
        Vec::from_iter(worthy.map(|(cause, account)| run.loss(*cause, account, &ledger)));
    losses.sort_by(|a, b| b.saved.total_cmp(&a.saved));
    if losses.first().is_some_and(|first| first.saved < WORTH) {
        losses.clear();
    }
    let uses = Tally::from_iter(
        run.parts()
            .map(|(part, span)| (part.doing, part.ran * span)),
    );
    let work = run
        .parts()
        .filter(|(part, _)| matches!(part.doing, Doing::Work | Doing::StartUp));
    let sites =
        Tally::from_iter(work.filter_map(|(part, span)| Some((part.site?, part.ran * span))));
    let hot_spots = sites
        .ranked()
        .into_iter()
        .map(|(site, time)| (site, time / sites.total()));
    let rest = |parts: &Parts| {
        (1.0 - parts.share(|part| !part.spell.is_asleep)).max(0.0) * parts.window.span
    };
    Slowdown {
        width: survey.width as u32,
        is_too_short: !can_judge,
        losses,
        hot_spots: hot_spots.take(MOST_HOT_SPOTS).collect(),
        at_rest: windows.iter().map(rest).sum::<f64>() / seconds,
        displaced: ledger.displaced / (ledger.displaced + uses.total()).max(f64::MIN_POSITIVE),
        behind_other_ranks: ledger.behind_other_ranks / seconds,
        waiting: ledger.waiting / seconds,
        waiting_at: run
            .places(&ledger.waiting_at, PlaceRole::Wait)
            .first()
            .map(|place| place.frame),
        uses: uses.iter().collect(),
    }
}

/// The accounts, with the time on locks and shared variables under the largest of them. A lock's entry
/// looks like any lock's, and the data that it guards moves between the cores with it.
fn merge_locks(ledger: &Ledger) -> Vec<(Cause, Account)> {
    let is_lock = |cause: &Cause| {
        matches!(
            cause,
            Cause::Lock(Guarded::Critical | Guarded::Data | Guarded::Allocator)
                | Cause::SharedVariable
        )
    };
    let accounts = ledger
        .accounts
        .iter()
        .map(|(&cause, account)| (cause, account.clone()));
    let (locks, mut others): (Vec<_>, Vec<_>) = accounts.partition(|(cause, _)| is_lock(cause));
    let saved = locks.iter().map(|(_, account)| account.saved).sum();
    let largest = locks
        .into_iter()
        .max_by(|a, b| a.1.saved.total_cmp(&b.1.saved));
    others.extend(largest.map(|(cause, account)| (cause, Account { saved, ..account })));
    others
}

struct Run<'a> {
    profile: &'a Profile,
    windows: &'a [Parts<'a>],
    survey: &'a Survey<'a>,
}

impl<'a> Run<'a> {
    /// Every part, with the span of its window.
    fn parts(&self) -> impl Iterator<Item = (&'a Part<'a>, f64)> + Clone {
        (self.windows.iter()).flat_map(|parts| parts.iter().map(|part| (part, parts.window.span)))
    }

    fn loss(&self, mut cause: Cause, account: &Account, ledger: &Ledger) -> Loss {
        use PlaceRole::{Region, Wait, Work};
        let (roles, evidence): (&[PlaceRole], _) = match cause {
            Cause::Imbalance(region) => {
                let is_shared = |part: &Part| {
                    part.spell.region == region && self.survey.serial_saving(part).is_none()
                };
                (&[Region, Work], self.shares(account, is_shared))
            }
            Cause::SlowRank => (
                &[Work, Wait],
                self.shares(account, |part| {
                    part.thread.rank.is_some() && part.thread.number == 0
                }),
            ),
            Cause::Serial => (
                &[Work],
                self.shares(account, |part| self.survey.serial_saving(part).is_some()),
            ),
            Cause::Lock(Guarded::Gil) => (&[Work], self.threads(cause, account)),
            Cause::Lock(_) => (&[Wait, Work], self.threads(cause, account)),
            Cause::SharedVariable | Cause::FalseSharing => (&[Work], self.threads(cause, account)),
            Cause::FineGrained => match construct(&ledger.constructs) {
                unit @ (Construct::Region | Construct::Chunk) => {
                    (&[Region, Wait], Evidence::Grain(unit))
                }
                other => (&[Wait], Evidence::Grain(other)),
            },
            Cause::Pinned => (&[Region], self.binding()),
            Cause::Oversubscribed => (&[Wait], self.crowd()),
        };
        let mut places = Vec::new();
        for &role in roles {
            let found = account
                .places
                .get(&role)
                .map(|frames| self.places(frames, role));
            let line = |place: &Place| {
                let frame = self.profile.frame(place.frame);
                (&frame.file, frame.line, frame.offset)
            };
            let is_new = |new: &Place| !places.iter().any(|old| line(old) == line(new));
            let found = Vec::from_iter(found.into_iter().flatten().filter(is_new));
            places.extend(found);
        }
        if places
            .iter()
            .any(|place| self.profile.obscurity(place.frame) <= OWN)
        {
            places.retain(|place| self.profile.obscurity(place.frame) <= OWN);
        }
        if !self.profile.is_sampled && cause == Cause::Imbalance(None) {
            // Without samples, the first thread's excess is more often serial work than not.
            let is_first = |lane: LaneId| self.profile.lanes[lane as usize].number == 0;
            if places.is_empty() && self.survey.work.top().is_some_and(is_first) {
                cause = Cause::Serial;
            }
        }
        if places.is_empty() && matches!(cause, Cause::Imbalance(_) | Cause::Serial) {
            places = self.idle_places();
        }
        // Whatever was mended, something would be left to do.
        let saved = (account.saved / self.profile.seconds()).min(0.99);
        Loss {
            cause,
            saved,
            places,
            evidence,
        }
    }

    /// The frames that have most of the time, the user's if there are any.
    fn places(&self, frames: &Tally<FrameId>, role: PlaceRole) -> Vec<Place> {
        let up_to = |obscurity| {
            let is_clear =
                |&(frame, _): &(FrameId, f64)| self.profile.obscurity(frame) <= obscurity;
            Tally::from_iter(frames.iter().filter(is_clear))
        };
        let mut choices = [OWN, PROGRAMS].map(up_to).into_iter();
        let clear = choices.find(|clear| clear.total() >= LEAST_PLACE * frames.total());
        let shown = clear.as_ref().unwrap_or(frames);
        // Workers of a pool wait in no call of the user's, so their waits are not counted.
        let total = if role == PlaceRole::Work {
            frames.total()
        } else {
            shown.total()
        };
        let ranked = shown.ranked().into_iter().take(MOST_PLACES).enumerate();
        (ranked.filter(|&(index, (_, seconds))| index == 0 || seconds >= LEAST_PLACE * total))
            .map(|(_, (frame, seconds))| Place {
                frame,
                role,
                share: seconds / total,
            })
            .collect()
    }

    /// Where the threads that work at other times wait for each other.
    fn idle_places(&self) -> Vec<Place> {
        let waits = self
            .parts()
            .filter(|(part, _)| part.doing == Doing::Threads && self.survey.is_worker(part.lane));
        let place = |(part, span): (&Part, f64)| {
            Some((part.spell.region.or(part.site)?, part.share * span))
        };
        self.places(&waits.filter_map(place).collect(), PlaceRole::Wait)
    }

    fn shares(&self, account: &Account, is_counted: impl Fn(&Part) -> bool) -> Evidence {
        let counted = self
            .parts()
            .filter(|(part, _)| is_blameable(part) && is_counted(part));
        let work = Tally::from_iter(counted.map(|(part, span)| (part.lane, part.share * span)));
        let mut ranked = work.ranked();
        ranked.retain(|&(lane, _)| self.survey.is_worker(lane));
        let excess = work.most() - work.total() / self.survey.width.max(ranked.len() as f64);
        let region = account.places.get(&PlaceRole::Region).and_then(Tally::top);
        let top = account.places.get(&PlaceRole::Work).and_then(Tally::top);
        Evidence::Shares {
            work: ranked,
            is_persistent: excess >= account.saved / 2.0,
            is_solo: top.is_some_and(|site| self.survey.is_solo_line(region, site)),
        }
    }

    fn threads(&self, cause: Cause, account: &Account) -> Evidence {
        let most = account.addresses.most();
        let written = account
            .addresses
            .iter()
            .filter(|&(_, seconds)| seconds >= LEAST_PLACE * most);
        let names = written.filter_map(|(address, _)| self.profile.variables.get(&address));
        let mut variables = Vec::from_iter(names.filter(|name| !name.is_empty()).cloned());
        variables.dedup();
        Evidence::Threads {
            count: account.lanes.iter().count().max(2),
            variables,
            inside: self.hiding_function(cause, account).map(Into::into),
        }
    }

    /// The library function, called from the user's code, in which most of a cause's time is spent.
    fn hiding_function(&self, cause: Cause, account: &Account) -> Option<&'a str> {
        let profile = self.profile;
        let called = |(stack, seconds)| {
            let frames = profile.stack(Some(stack));
            let site = profile
                .site(Some(stack))
                .filter(|&site| profile.obscurity(site) <= OWN)?;
            let callee = profile.frame(frames.take_while(|&frame| frame != site).last()?);
            let caller = profile.frame(site);
            let hides = match cause {
                // Native frames beneath a script's were called by its interpreter.
                _ if caller.language == Language::Python => {
                    cause == Cause::Lock(Guarded::Data) && callee.language == Language::Python
                }
                Cause::Lock(Guarded::Data | Guarded::Allocator) => true,
                // A header's function, such as a container's, writes the user's own variable.
                Cause::SharedVariable => callee.module != caller.module,
                _ => false,
            };
            let name = callee.function.as_deref()?;
            (hides && !is_locks_own(callee)).then_some((name, seconds))
        };
        let functions = Tally::from_iter(account.stacks.iter().filter_map(called));
        functions
            .top()
            .filter(|_| functions.most() > account.stacks.total() / 2.0)
    }

    fn binding(&self) -> Evidence {
        let crowded = self.windows.iter().filter_map(|parts| {
            match crowding(parts, self.profile.cpus.into()) {
                Crowding::Pinned { excess, lanes } => Some((excess, lanes)),
                _ => None,
            }
        });
        let mut lanes = crowded
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default()
            .1;
        lanes.retain(|&lane| self.survey.is_worker(lane));
        Evidence::Binding { lanes }
    }

    fn crowd(&self) -> Evidence {
        let full = self
            .windows
            .iter()
            .filter(|parts| matches!(crowding(parts, self.profile.cpus.into()), Crowding::Full));
        let spinning = full
            .clone()
            .flat_map(Parts::iter)
            .filter(|part| part.spins());
        let pools = Tally::<Pool>::from_iter(
            spinning.filter_map(|part| Some((part.thread.pool?, part.ran))),
        );
        // A library's pool inside an OpenMP team is the one to shrink.
        let inner = pools
            .ranked()
            .into_iter()
            .find(|&(pool, ran)| pool != Pool::OPENMP && ran >= LEAST_PLACE * pools.total());
        let pool = inner.map(|(pool, _)| pool).or(pools.top());
        let runnable = |parts: &Parts| {
            let wants = parts.iter().filter(|part| !part.spell.is_asleep);
            let wants = Tally::from_iter(wants.map(|part| (part.lane, part.share)));
            Vec::from_iter(
                wants
                    .iter()
                    .filter(|&(_, share)| share >= LEAST_PLACE)
                    .map(|(lane, _)| lane),
            )
        };
        let mut crowds = Vec::from_iter(full.map(runnable));
        crowds.sort_by_key(Vec::len);
        // The upper quartile: nearly the whole crowd, without those that were only starting up.
        let crowd = crowds
            .get(crowds.len() * 3 / 4)
            .cloned()
            .unwrap_or_default();
        let thread = |lane: &LaneId| &self.profile.lanes[*lane as usize];
        let callers = Vec::from_iter(
            crowd
                .iter()
                .filter(|lane| pool.is_none() || thread(lane).pool != pool),
        );
        Evidence::Crowd {
            threads: crowd.len(),
            pool,
            callers: callers.len().max(1),
            caller: callers.last().map_or(0, |&&lane| lane),
            processes: BTreeSet::from_iter(crowd.iter().map(|lane| thread(lane).pid)).len(),
        }
    }
}

/// The construct that is too fine. Short waits count as a region's, but come with every other too.
fn construct(overheads: &Tally<Construct>) -> Construct {
    let mut others = overheads
        .ranked()
        .into_iter()
        .filter(|&(construct, _)| construct != Construct::Region);
    let other = others
        .next()
        .filter(|&(_, seconds)| seconds >= 0.25 * overheads.total());
    other.map_or(Construct::Region, |(construct, _)| construct)
}
