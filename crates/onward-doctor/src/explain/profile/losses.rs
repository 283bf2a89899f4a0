//! The words for each cause of lost time.

use super::account::SlowFinding;
use super::settings::{self, Crowd};
use super::words::{count, location, percent, seconds, who};
use crate::analysis::profile::{Cause, Evidence, Loss, Place, PlaceRole};
use crate::snapshot::profile::{Construct, Guarded, LaneId, Profile};

const UNSAMPLED: &str = "without samples, serial work cannot be told from unequal work";

const ROUGH_STALL: &str = "samples show that these writes take the time, but not how much of it the \
    cache line costs, so the gain is a rough one";

const ROUGH_CROWD: &str = "threads that take turns also empty each other's caches, and a smaller \
    pool may pick other algorithms, so the gain is a rough one";

const ROUGH_LARGE: &str = "data that moves between processors slows the work itself, which samples \
    cannot price, so the fix may gain much more";

/// The share of the run from which what is left is mostly such moves.
const LARGE: f64 = 0.6;

const SOLO_LINE: &str = "only one thread runs this line: if it is in a `single`, `master` or \
    `sections` construct, or under a test of the thread's number, it is serial work to be divided";

const SOLO_SINCE: &str = "only one thread ran this line during the profile: the others finished \
    their shares earlier, unless it is in a `single`, `master` or `sections` construct";

/// How many pieces of work each thread should get. The last piece then keeps the others waiting for a
/// few percent of the time, and fetching them all takes some microseconds, however short the iterations.
const PIECES: usize = 50;

const KEEP_CHUNK_SIZE: &str = "give the chunk size: the default of 1 can make a loop of short \
    iterations several times slower";

const KEEP_DYNAMIC: &str = "keep the schedule dynamic, unless all iterations take equally long. If \
    the chunks are that large already, parallelise an outer loop";

/// A finding in the making.
#[derive(Default)]
struct Words {
    summary: String,
    /// What would mend it. The gain follows.
    fix: String,
    /// What the first place is labelled with, in place of its role.
    lead: Option<String>,
    /// What happens at the places of work, and at those of waiting.
    work: String,
    wait: String,
    notes: Vec<&'static str>,
}

pub(super) fn finding(profile: &Profile, loss: &Loss, width: u32) -> SlowFinding {
    let mut words = Writer {
        profile,
        loss,
        width: width as usize,
        share: percent(loss.saved),
    }
    .words();
    if !profile.is_sampled && matches!(loss.cause, Cause::Serial | Cause::Imbalance(_)) {
        words.notes.push(UNSAMPLED);
    }
    if loss.saved >= LARGE && matches!(loss.cause, Cause::Lock(_) | Cause::FineGrained) {
        words.notes.push(ROUGH_LARGE);
    }
    let label = |place: &Place| {
        let text = match place.role {
            PlaceRole::Region => "this parallel region",
            PlaceRole::Work => &words.work,
            PlaceRole::Wait => &words.wait,
        };
        let is_alone = loss
            .places
            .iter()
            .filter(|other| other.role == place.role)
            .count()
            == 1
            && place.share > 0.7;
        if is_alone {
            text.into()
        } else {
            format!("{text} ({})", percent(place.share))
        }
    };
    let mut locations = Vec::from_iter(
        loss.places
            .iter()
            .map(|place| location(profile, place.frame, label(place))),
    );
    if let (Some(first), Some(lead)) = (locations.first_mut(), &words.lead) {
        first.label.clone_from(lead);
    }
    let mut notes = Vec::from_iter(words.notes.iter().map(|&note| note.into()));
    notes.extend(words.lead.filter(|_| locations.is_empty()));
    let speedup = 1.0 / (1.0 - loss.saved);
    let digits = if speedup < 1.2 { 2 } else { 1 };
    SlowFinding {
        kind: loss.cause.kind(),
        lost: loss.saved * f64::from(width) / f64::from(profile.cpus),
        speedup,
        summary: words.summary,
        locations,
        notes,
        help: format!(
            "{}: about {speedup:.digits$} times as fast overall",
            words.fix
        ),
    }
}

struct Writer<'a> {
    profile: &'a Profile,
    loss: &'a Loss,
    width: usize,
    /// The share of the run that is lost.
    share: String,
}

impl Writer<'_> {
    fn words(&self) -> Words {
        let Self { profile, share, .. } = self;
        match (self.loss.cause, &self.loss.evidence) {
            (
                cause,
                Evidence::Shares {
                    work,
                    is_persistent,
                    is_solo,
                },
            ) => match cause {
                Cause::Serial => self.serial(work),
                Cause::SlowRank => self.slow_rank(work, *is_persistent),
                _ => self.imbalance(work, *is_persistent, *is_solo),
            },
            (Cause::Lock(guarded), Evidence::Threads { count, inside, .. }) => {
                self.lock(guarded, *count, inside.as_deref())
            }
            (
                _,
                Evidence::Threads {
                    count,
                    variables,
                    inside,
                },
            ) => self.cache_line(*count, variables, inside.as_deref()),
            (_, Evidence::Grain(construct)) => self.fine_grained(*construct),
            (_, Evidence::Binding { lanes }) => {
                let (summary, fix) = settings::pinned(profile, lanes);
                Words {
                    summary,
                    fix,
                    ..Words::default()
                }
            }
            (
                _,
                &Evidence::Crowd {
                    threads,
                    pool,
                    callers,
                    caller,
                    processes,
                },
            ) => {
                let crowd = Crowd {
                    threads,
                    pool,
                    callers,
                    caller: &profile.lanes[caller as usize],
                    processes,
                };
                let (summary, fix) = settings::oversubscribed(profile, &crowd, share);
                Words {
                    summary,
                    fix,
                    wait: "waits for a thread that has no processor".into(),
                    notes: vec![ROUGH_CROWD],
                    ..Words::default()
                }
            }
        }
    }

    /// The first of the threads in `work`, by name.
    fn busiest(&self, work: &[(LaneId, f64)]) -> String {
        let first = work
            .first()
            .map(|&(lane, _)| who(self.profile, lane, work.iter().map(|&(lane, _)| lane)));
        first.unwrap_or_else(|| "one thread".into())
    }

    /// "thread 3 works for 8.1 s, the others for 1.2 to 5.8 s".
    fn shares(&self, work: &[(LaneId, f64)]) -> Option<String> {
        let others = match work {
            [] => return None,
            [_] => "the others hardly at all".into(),
            [_, (_, other)] => format!("the other for {}", seconds(*other)),
            [_, (_, most), .., (_, least)] => {
                format!(
                    "the others for {} to {}",
                    seconds(*least).trim_end_matches(" s"),
                    seconds(*most)
                )
            }
        };
        Some(format!(
            "{} works for {}, {others}",
            self.busiest(work),
            seconds(work[0].1)
        ))
    }

    /// A schedule that is both even and cheap. Samples do not show how many iterations a loop has, so the
    /// chunk size is a formula.
    fn schedule(&self) -> String {
        format!(
            "schedule(dynamic, 1 + n / {}) on a loop of n iterations",
            PIECES * self.width
        )
    }

    fn imbalance(&self, work: &[(LaneId, f64)], is_persistent: bool, is_solo: bool) -> Words {
        let in_region = matches!(self.loss.cause, Cause::Imbalance(Some(_)));
        let pid = |&(lane, _): &(LaneId, f64)| self.profile.lanes[lane as usize].pid;
        let are_processes = !in_region
            && work.windows(2).all(|pair| pid(&pair[0]) != pid(&pair[1]))
            && work.len() > 1;
        let workers = count(self.width, if are_processes { "process" } else { "thread" });
        let why = match (in_region, is_persistent) {
            (true, true) => "one region's work is divided unequally",
            (false, true) => "their shares of the work are unequal",
            (_, false) => "now one and now another has more work than the rest",
        };
        let fix = match in_region {
            true => format!(
                "{}, or about {PIECES} tasks for each thread, would even them out",
                self.schedule()
            ),
            false => format!(
                "about {PIECES} pieces of work for each, taken from a common queue, would even them out"
            ),
        };
        let solo = if self.profile.is_attached {
            SOLO_SINCE
        } else {
            SOLO_LINE
        };
        let notes = [(is_solo, solo), (in_region, KEEP_CHUNK_SIZE)];
        Words {
            summary: format!(
                "{workers} idle for {} of the run on average, because {why}",
                self.share
            ),
            fix,
            lead: self.shares(work).filter(|_| is_persistent),
            work: "the late one works here".into(),
            wait: "the others wait here".into(),
            notes: Vec::from_iter(
                notes
                    .into_iter()
                    .filter_map(|(applies, note)| applies.then_some(note)),
            ),
        }
    }

    fn serial(&self, work: &[(LaneId, f64)]) -> Words {
        let alone =
            percent((self.loss.saved * self.width as f64 / (self.width as f64 - 1.0)).min(1.0));
        let busiest = self.busiest(work);
        Words {
            summary: format!(
                "{} of {} idle for {alone} of the run, while {busiest} works alone",
                self.width - 1,
                count(self.width, "thread")
            ),
            fix: "dividing this work among all threads would keep them busy".into(),
            work: format!("{busiest} works alone here"),
            wait: "the others wait here".into(),
            ..Words::default()
        }
    }

    fn slow_rank(&self, work: &[(LaneId, f64)], is_persistent: bool) -> Words {
        let (late, why) = match is_persistent {
            true => (
                self.busiest(work),
                format!("{} is late", self.busiest(work)),
            ),
            false => (
                "the late rank".into(),
                "now one and now another is late".into(),
            ),
        };
        let shares = self
            .shares(work)
            .filter(|_| is_persistent)
            .map(|shares| format!(": {shares}"));
        Words {
            summary: format!(
                "ranks wait for {} of the run on average, because {why}{}",
                self.share,
                shares.unwrap_or_default()
            ),
            fix: "dividing this work evenly among the ranks would end the wait".into(),
            work: format!("{late} does this meanwhile"),
            wait: "the others wait here".into(),
            ..Words::default()
        }
    }

    fn lock(&self, guarded: Guarded, threads: usize, inside: Option<&str>) -> Words {
        let (what, fix) = match guarded {
            Guarded::Critical => (
                "a `critical` section",
                "moving the work out of the section, or a reduction in its place, would let them work side by side",
            ),
            Guarded::Data => (
                "a lock",
                "moving the work out from under the lock, or giving each thread data of its own, would let them work side by side",
            ),
            Guarded::Allocator => (
                "the allocator's lock",
                "reusing buffers, more arenas (MALLOC_ARENA_MAX) or an allocator with a cache for each thread would end the queue",
            ),
            Guarded::Gil => (
                "Python's GIL",
                "processes (ProcessPoolExecutor), a free-threaded Python or code that releases the GIL would let them work side by side",
            ),
        };
        let held = if guarded == Guarded::Gil {
            "the GIL is held here"
        } else {
            "the holder works here"
        };
        Words {
            summary: format!(
                "{} take turns at {what}{}, which costs {} of the run",
                count(threads, "thread"),
                within(inside),
                self.share
            ),
            fix: match inside.filter(|_| guarded == Guarded::Data) {
                Some(function) => format!("{} would let them work side by side", avoid(function)),
                None => fix.into(),
            },
            work: held.into(),
            wait: "they queue here".into(),
            ..Words::default()
        }
    }

    fn cache_line(&self, threads: usize, variables: &[String], inside: Option<&str>) -> Words {
        let threads = count(threads, "thread");
        let names =
            Vec::from_iter(variables.iter().take(2).map(|name| format!("`{name}`"))).join(" and ");
        let (what, fix) = match (self.loss.cause, variables.is_empty()) {
            (Cause::FalseSharing, is_unnamed) => (
                match is_unnamed {
                    true => "write different variables in one cache line".into(),
                    false => format!("write their own parts of one cache line, at {names}"),
                },
                "summing in a local variable, or padding each thread's data to 64 bytes, would end the stalls",
            ),
            (_, is_unnamed) => (
                format!(
                    "keep updating {}",
                    if is_unnamed {
                        "the same variable"
                    } else {
                        &names
                    }
                ),
                "a copy for each thread, combined at the end as in a reduction, would end the stalls",
            ),
        };
        Words {
            summary: format!(
                "{threads} {what}{}, which costs roughly {} of the run",
                within(inside),
                self.share
            ),
            fix: match inside {
                Some(function) => format!("{} would end the stalls", avoid(function)),
                None => fix.into(),
            },
            work: "the write stalls here".into(),
            notes: vec![ROUGH_STALL],
            ..Words::default()
        }
    }

    fn fine_grained(&self, construct: Construct) -> Words {
        let larger_chunks = format!("{} would save that", self.schedule());
        let larger_tasks = format!(
            "fewer and larger tasks, as with a cut-off or `grainsize`, but at least {PIECES} for each thread, would save that"
        );
        let (what, fix, wait) = match construct {
            Construct::Region => (
                "starting and joining parallel phases of a few microseconds",
                "parallelising an outer loop, so that threads meet less often, would save that",
                "threads meet here",
            ),
            Construct::Task => (
                "making and running tasks that are too small",
                &*larger_tasks,
                "tasks are made or awaited here",
            ),
            Construct::Chunk => (
                "handing out chunks that are too small",
                &*larger_chunks,
                "chunks are fetched here",
            ),
            Construct::Thread => (
                "starting and joining threads that have little to do",
                "a pool of threads, with more work for each, would save that",
                "threads are started or joined here",
            ),
            Construct::Message => (
                "the latency of many small messages",
                "fewer and larger messages or collectives would save that",
                "ranks meet here",
            ),
        };
        Words {
            summary: format!("{} of the run goes into {what}", self.share),
            fix: fix.into(),
            wait: wait.into(),
            notes: Vec::from_iter((construct == Construct::Chunk).then_some(KEEP_DYNAMIC)),
            ..Words::default()
        }
    }
}

/// " inside `rand()`", if the threads are held up in a library's function.
fn within(function: Option<&str>) -> String {
    function.map_or_else(String::new, |function| format!(" inside `{function}()`"))
}

/// What to do about a library's function whose state all threads share.
fn avoid(function: &str) -> String {
    match function {
        "rand" | "random" => {
            format!("a generator for each thread, such as `{function}_r()` with a seed of its own,")
        }
        _ => {
            format!("fewer calls of `{function}()`, or calls that share no state between threads,")
        }
    }
}
