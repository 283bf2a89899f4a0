//! What is said of ranks whose calls do not complete, and the advice for MPI.

use super::messages::{self, communicator, ordinal, verb};
use super::{gpu, names, roles};
use crate::analysis::{
    Action, Aspect, Field, Group, Held, RankCase, RankCause, RankPart, Remark, Side, Transfer, Who,
};
use crate::snapshot::{Direction, Library, LockKind, Signature, Wait};

/// A longer ring, or a longer list of groups, does not read as one sentence.
const LONGEST_SPELT: usize = 3;

const SENDS_FIRST: &str = "a send may block until it is received, as a large one does: use \
    MPI_Sendrecv, or post the receives first with MPI_Irecv";

pub(super) fn summary(case: &RankCase, groups: &[Group]) -> String {
    let held = case.held.as_ref().and_then(held);
    cause(&case.cause, groups) + &held.unwrap_or_default()
}

fn cause(cause: &RankCause, groups: &[Group]) -> String {
    let list = clauses(groups);
    // `ranks` have done something, and the other groups wait.
    let have = |ranks: &[u32], done: &str| {
        let is_other = |group: &&Group| {
            !group
                .ranks
                .iter()
                .all(|rank| ranks.binary_search(rank).is_ok())
        };
        let others = Vec::from_iter(groups.iter().filter(is_other).cloned());
        let deed = format!(
            "{} {} {done}",
            names::ranks(ranks),
            if ranks.len() == 1 { "has" } else { "have" }
        );
        match spelt(&others) {
            others if others.is_empty() => deed,
            others => format!("{deed}, while {}", others.join(" and ")),
        }
    };
    match cause {
        RankCause::Raised(ranks, exception) => have(
            ranks,
            &format!("raised {} and cannot exit", exception.class),
        ),
        RankCause::Exited(ranks) => have(ranks, "exited"),
        RankCause::Finalized(ranks) => have(ranks, "returned from MPI_Finalize"),
        RankCause::ScriptEnded(ranks) => have(
            ranks,
            "ended the script and reached the MPI_Finalize of Python's exit",
        ),
        RankCause::Disagreement {
            communicator: name,
            ordinal: number,
            aspect,
            sides,
        } => {
            format!(
                "{}, in the {} collective on {}",
                disagreement(*aspect, sides),
                ordinal(*number),
                communicator(name)
            )
        }
        RankCause::WrongCommunicator(sides) => contrast(sides, |side, is_first| {
            let called = if is_first { &side.function } else { "it" };
            format!(
                "{} {called} on {}",
                verb("call", &side.ranks),
                communicator(&side.message.communicator)
            )
        }),
        RankCause::NearMiss {
            awaited,
            stray,
            differs,
        } => near_miss(awaited, stray, *differs),
        RankCause::Ring { first, calls, .. } if calls.len() <= LONGEST_SPELT => {
            let calls = Vec::from_iter(calls.iter().map(|call| roles::role(call, 1)));
            format!("rank {first} {}", calls.join(", which "))
        }
        RankCause::Ring { calls, .. } => format!(
            "{} ranks wait for each other in a ring: {list}",
            calls.len()
        ),
        RankCause::Unanswered(missing) => {
            format!("{list}, and nothing is known of {}", names::ranks(missing))
        }
        RankCause::LeftBehind(function) => {
            format!("{list}, having returned from that {function}")
        }
        RankCause::PartlySeen => format!("no progress is seen: {list}"),
        RankCause::SameCollective => format!("no progress is seen, although all {list}"),
        RankCause::SamePointToPoint => format!("{list}, and no rank is left to serve them"),
        RankCause::NotInCall | RankCause::SomeFinalizing | RankCause::DifferentCalls => list,
    }
}

/// "rank 2 passes a count of 0 to MPI_Allreduce where ranks 0-1 pass 8".
fn disagreement(aspect: Aspect, sides: &[Side]) -> String {
    contrast(sides, |side, is_first| {
        let Side {
            ranks,
            function,
            message,
            count,
            element,
        } = side;
        let element = element.as_deref().unwrap_or_default();
        let (count, root) = (count.unwrap_or(0), messages::peer(message));
        match (aspect, is_first) {
            (Aspect::Function, _) => format!("{} {function}", verb("call", ranks)),
            (Aspect::Root, true) => {
                format!("{} {root} the root of {function}", verb("make", ranks))
            }
            (Aspect::Root, false) => format!("{} {root}", verb("name", ranks)),
            (Aspect::Type, true) => format!("{} {element} to {function}", verb("give", ranks)),
            (Aspect::Type, false) => format!("{} {element}", verb("give", ranks)),
            (Aspect::Count, true) => {
                format!("{} a count of {count} to {function}", verb("give", ranks))
            }
            (Aspect::Count, false) => format!("{} {count}", verb("give", ranks)),
        }
    })
}

/// Sets the first side against the others. `does` says what one does, and is told if it is the first.
fn contrast(sides: &[Side], does: impl Fn(&Side, bool) -> String) -> String {
    let clause = |(index, side): (usize, &Side)| {
        format!("{} {}", names::ranks(&side.ranks), does(side, index == 0))
    };
    let mut clauses = Vec::from_iter(sides.iter().enumerate().take(LONGEST_SPELT).map(clause));
    if sides.len() > LONGEST_SPELT {
        let rest = sides[LONGEST_SPELT - 1..]
            .iter()
            .map(|side| side.ranks.len());
        clauses[LONGEST_SPELT - 1] = format!("{} more ranks differ", rest.sum::<usize>());
    }
    format!("{} where {}", clauses[0], clauses[1..].join(" and "))
}

/// "rank 2 waits for a message from rank 1 with tag 100, but rank 1 has sent it one with tag 102, ...".
fn near_miss(awaited: &Transfer, stray: &Transfer, differs: Field) -> String {
    let (peer, name) = (messages::peer(&stray.message), &stray.message.communicator);
    let wanted = messages::envelope(awaited, differs == Field::Communicator);
    let (waits, did, unmatched) = match awaited.direction {
        Direction::To => ("to send", "asked for", "nobody has sent"),
        _ => ("for", "sent", "nobody receives"),
    };
    let instead = match differs {
        Field::Tag => format!("one {}", messages::tag(&stray.message)),
        Field::Communicator => format!("one on {}", communicator(name)),
        Field::Peer => format!("one {} {peer}", messages::preposition(stray.direction)),
    };
    format!(
        "rank {} waits {waits} a message {wanted}, but rank {} has instead {did} {instead}, which {unmatched}",
        awaited.rank, stray.rank
    )
}

/// What follows the cause if the calls hold a lock.
fn held(Held { holder, waiter }: &Held) -> Option<String> {
    let Action::Lock(kind, variable) = &waiter.role.action else {
        return None;
    };
    let waiter = match &waiter.who {
        Who::Ranks(_, Some(RankPart::Threads(threads))) => names::threads(threads),
        Who::Ranks(_, Some(_)) => "other threads".into(),
        _ => "main thread".into(),
    };
    let (holds, its) = match &holder.who {
        Who::Ranks(ranks, part) => (
            holder.who.count() == 1,
            if ranks.len() == 1 && part.is_none() {
                "its"
            } else {
                "the rank's"
            },
        ),
        _ => (true, "its"),
    };
    Some(format!(
        "; meanwhile {} hold{} {}, which keeps out {its} {waiter}",
        names::who(&holder.who),
        if holds { "s" } else { "" },
        roles::lock(*kind, variable),
    ))
}

/// The advice, unless that for the finding's kind is all there is.
pub(super) fn help(case: &RankCase, groups: &[Group]) -> Option<&'static str> {
    let lock = case.held.as_ref().map(|held| &held.waiter.role.action);
    let is_torch =
        |group: &Group| group.wait.as_ref().and_then(Wait::library) == Some(Library::Torch);
    let is_on_gpu = |group: &Group| {
        matches!(
            group.wait.as_ref().and_then(Wait::library),
            Some(Library::CudaWithNccl | Library::Nccl)
        )
    };
    let all_go = |way| groups.iter().all(|group| direction(group) == Some(way));
    if let Some(help) = gpu::nccl_help(&case.cause).filter(|_| groups.iter().any(is_on_gpu)) {
        return Some(help);
    }
    Some(match &case.cause {
        RankCause::Raised(..) | RankCause::ScriptEnded(_) => {
            "an exception or an early exit ends the script of one rank only: look for its traceback \
             above, and abort the job in that case, as `python -m mpi4py SCRIPT` does"
        }
        RankCause::Disagreement { aspect, .. } => match aspect {
            Aspect::Function => {
                "every member of a communicator must make the same collective calls on it in the same \
                 order: look for a branch or a loop that depends on the rank or on its data"
            }
            Aspect::Root => "all ranks must name the same root, by its number in the communicator",
            Aspect::Type => "all ranks must give elements of the same type",
            Aspect::Count => {
                "all ranks must give the same count, even one that has nothing to add: pad its data, or \
                 use a call that takes a count for each rank"
            }
        },
        RankCause::Exited(_) => {
            "a rank that gives up must end the job, as with MPI_Abort: see why it left, and look for a \
             crash or the out-of-memory killer"
        }
        RankCause::NearMiss { differs, .. } => match differs {
            Field::Tag => "give the send and its receive the same tag",
            Field::Communicator => {
                "a message is received only on the communicator that it was sent on"
            }
            Field::Peer => {
                "the send and its receive must name each other, by their numbers in the communicator \
                 that they use"
            }
        },
        RankCause::WrongCommunicator(_) => {
            "each rank waits on a communicator whose other members are not all there: see which one this \
             call should use"
        }
        _ if matches!(lock, Some(Action::Lock(LockKind::Gil, _))) => {
            "this call keeps the GIL while it waits, as mpi4py's first collective of objects on a \
             communicator does: make that call on all ranks before any thread starts"
        }
        _ if (case.remarks.iter()).any(|remark| matches!(remark, Remark::Wildcard(_))) => {
            "a receive with a wildcard takes whichever message comes first: name its source, or give \
             these messages different tags"
        }
        _ if lock.is_some() => {
            "do not wait for another rank while holding a lock: start the call under the lock, as with \
             MPI_Irecv, and release it between calls of MPI_Test"
        }
        RankCause::Ring {
            direction: Some(Direction::To),
            ..
        } => SENDS_FIRST,
        // Without records the peers may be unknown, but if all send, nobody receives.
        RankCause::SamePointToPoint | RankCause::DifferentCalls if all_go(Direction::To) => {
            SENDS_FIRST
        }
        RankCause::SamePointToPoint | RankCause::DifferentCalls if all_go(Direction::From) => {
            "if each of these ranks receives before it sends, use MPI_Sendrecv or MPI_Irecv; if not, \
             a send differs from its receive in peer, tag or communicator"
        }
        RankCause::Ring {
            direction: Some(Direction::From),
            ..
        } => {
            "each of these ranks receives before it sends: use MPI_Sendrecv or MPI_Irecv, or let \
             one side send first"
        }
        RankCause::Ring { .. } | RankCause::SamePointToPoint => {
            "every receive needs a send that agrees with it in peer, tag and communicator, and \
             every send such a receive"
        }
        RankCause::NotInCall => {
            "the others wait for the first of these, which has not made its call: see why"
        }
        RankCause::Unanswered(_) => {
            "see whether those ranks have exited early, or their machine is down"
        }
        RankCause::LeftBehind(function) if function.ends_with(['v', 'w']) => {
            "check the arrays of counts: what each rank sends to another must be what that one \
             expects from it"
        }
        RankCause::SameCollective | RankCause::LeftBehind(_) => {
            "check that all ranks pass the same communicator and counts; if they do, the call is \
             slow or the network has failed"
        }
        RankCause::SomeFinalizing | RankCause::Finalized(_) => {
            "some ranks have finished while others still communicate: let a collective decide when \
             a loop ends, and call MPI_Abort on an error"
        }
        RankCause::DifferentCalls if groups.iter().all(is_torch) => {
            "one side has skipped the other's collective: move it out of any branch that depends on the \
             rank or its data, and give every rank the same number of batches"
        }
        RankCause::PartlySeen | RankCause::DifferentCalls => return None,
    })
}

/// That of a group's MPI call, unless it both sends and receives.
fn direction(group: &Group) -> Option<Direction> {
    match &group.wait {
        Some(Wait::Call { function, .. }) if !function.contains("Sendrecv") => {
            Some(Signature::of(function)?.direction)
        }
        _ => None,
    }
}

/// The note on ranks that have no snapshot.
pub(super) fn missing(ranks: &[u32], were_asked: bool, from_core: bool) -> String {
    let ranks = names::ranks(ranks);
    let why = match were_asked {
        _ if from_core => return format!("no core file of {ranks} was given"),
        true => "exited, too late to answer, or unable to save",
        false => "exited, or out of sight; `onward run --save DIR` on every rank sees them all",
    };
    format!("there is no snapshot of {ranks}: {why}")
}

/// "rank 0 waits in MPI_Allreduce, while ranks 1-2 wait in MPI_Barrier".
fn clauses(groups: &[Group]) -> String {
    let clauses = spelt(groups);
    match clauses.split_first() {
        Some((first, rest @ [_, ..])) => format!("{first}, while {}", rest.join(" and ")),
        _ => clauses.concat(),
    }
}

/// A clause for each of the first groups, and one for the rest.
fn spelt(groups: &[Group]) -> Vec<String> {
    let clause = |(index, group): (usize, &Group)| {
        let repeats =
            (groups[..index].iter()).any(|earlier| earlier.actor.role == group.actor.role);
        roles::clause(&group.actor) + if repeats { " at another line" } else { "" }
    };
    let spelt = groups.iter().enumerate().take(LONGEST_SPELT);
    let mut clauses: Vec<String> = spelt.map(clause).collect();
    if groups.len() > LONGEST_SPELT {
        let rest = groups[LONGEST_SPELT - 1..]
            .iter()
            .map(|group| group.ranks.len());
        clauses[LONGEST_SPELT - 1] = format!("{} more ranks wait elsewhere", rest.sum::<usize>());
    }
    clauses
}
