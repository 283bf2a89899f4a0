//! Puts one finding into words: its sentence, the labels of its places, its notes and its advice.

use super::advice::{self, Match};
use super::explanation::{Finding, Group, Location};
use super::summary::summary;
use super::{doubts, gpu, messages, names, ranks, roles, work};
use crate::analysis::{self, Accuracy, Actor, Context, Evidence, Kind, Place, Purpose, Who};
use crate::snapshot::Sources;

pub(super) fn explain(finding: &analysis::Finding, sources: &Sources) -> Finding {
    let matched = advice::find(finding);
    let places = places(finding, matched.as_ref());
    let entered = matched
        .as_ref()
        .map_or("", |matched| matched.pattern.entered);
    let help = match &finding.evidence {
        Evidence::KernelFault(kernel, fault) => Some(match &kernel.holds_up {
            Some(writer) => gpu::hold_help(writer.hold),
            None => gpu::fault_help(fault),
        }),
        Evidence::Stream(evidence) => Some(gpu::stream_help(evidence)),
        Evidence::KernelUnfinished(_, fate) => Some(gpu::unfinished_help(*fate)),
        Evidence::Ranks(case) => ranks::help(case, &finding.threads),
        _ => None,
    };
    let help = help.or(matched.as_ref().map(|matched| matched.pattern.help));
    Finding {
        kind: finding.kind,
        proved: finding.proved,
        summary: sentence(finding, matched.as_ref()),
        locations: places
            .iter()
            .map(|place| location(place, entered, sources))
            .collect(),
        threads: finding
            .threads
            .iter()
            .chain(&finding.repeats)
            .map(group)
            .collect(),
        victims: finding.victims.iter().map(group).collect(),
        placed_victim: places.iter().find_map(|place| match place.purpose {
            Purpose::Victim(index, _) => Some(index),
            _ => None,
        }),
        notes: notes(finding),
        help: help
            .or_else(|| advice::usual_fix(finding))
            .map(String::from),
    }
}

pub(super) fn group(group: &analysis::Group) -> Group {
    Group {
        who: names::who(&group.actor.who),
        role: roles::of(&group.actor),
        members: group.members.clone(),
        ranks: group.ranks.clone(),
        service: group.service,
        wait: group.wait.clone(),
        stack: group.stack.clone(),
    }
}

/// The summary, with the cause that a pattern adds and those who have the same fault.
fn sentence(finding: &analysis::Finding, matched: Option<&Match>) -> String {
    let mut sentence = summary(finding);
    if let Some(Match {
        group,
        because: Some(because),
        ..
    }) = matched
    {
        // These summaries say only that no cause is known, and now one is.
        if matches!(finding.kind, Kind::NoWaker | Kind::Stalled) {
            sentence = roles::clause(&finding.threads[*group].actor);
        }
        sentence += &format!(", because {because}");
    }
    for others in &finding.same_in {
        sentence += &format!("; the same in {}", names::same_in(others));
    }
    sentence
}

/// The finding's places, or if a pattern has a context, those that lead out to it.
fn places(finding: &analysis::Finding, matched: Option<&Match>) -> Vec<Place> {
    match (matched, &finding.evidence) {
        (_, Evidence::KernelFault(..) | Evidence::KernelUnfinished(..) | Evidence::Stream(_)) => {
            finding.places.clone()
        }
        (
            Some(&Match {
                group,
                context: Some(frame),
                ..
            }),
            _,
        ) => finding.choose_places(Some(Context { group, frame })),
        _ => finding.places.clone(),
    }
}

fn notes(finding: &analysis::Finding) -> Vec<String> {
    let doubt = finding.doubt.map(doubts::doubt);
    let mut notes = Vec::from_iter(doubt.map(|doubt| format!("not proved, because {doubt}")));
    if let Evidence::KernelFault(kernel, fault) = &finding.evidence {
        notes.extend(gpu::fault_notes(fault, kernel.grid_size));
    }
    if let Evidence::Ranks(case) = &finding.evidence {
        notes.extend(case.remarks.iter().map(messages::remark));
    }
    if let Some(first) = &finding.first_rank {
        // A core file does not name its machine.
        let on_host = match first.host.is_empty() {
            true => String::new(),
            false => format!(" on {}", first.host),
        };
        notes.push(format!(
            "rank {} is process {}{on_host}",
            first.rank, first.pid
        ));
    }
    notes
}

/// `entered` is the label of the line that entered a pattern's context.
fn location(place: &Place, entered: &str, sources: &Sources) -> Location {
    let label = label(&place.purpose, entered);
    let lines = place.frame.file.as_ref().and_then(|file| sources.get(file));
    Location {
        label: match place.accuracy {
            Accuracy::Exact => label,
            Accuracy::Nearest => label + " (the compiler left no line; this is the nearest)",
            Accuracy::Merged => label + " (the compiler merged this call with others)",
            Accuracy::Alternative => "or here".into(),
        },
        source: (lines.zip(place.frame.line)).and_then(|(lines, line)| lines.get(&line).cloned()),
        ..Location::from(&place.frame)
    }
}

fn label(purpose: &Purpose, entered: &str) -> String {
    // The summary has named the kernel already.
    let clause = |actor: &Actor| match actor.who {
        Who::Gpu { threads, .. } => format!("{} {}", gpu::threads(threads), roles::of(actor)),
        _ => roles::clause(actor),
    };
    match purpose {
        Purpose::Waits => "waits here".into(),
        Purpose::Loops => "loops here".into(),
        Purpose::Stand(actors) => Vec::from_iter(actors.iter().map(clause)).join("; "),
        Purpose::Caller { skipped: 0 } => "called from here".into(),
        Purpose::Caller { skipped } => format!("called from here, through {skipped} more"),
        Purpose::Retries => "tries again here".into(),
        Purpose::EntersContext => entered.into(),
        Purpose::TookOwnLock => "took the lock here".into(),
        // The lock is not named, as its name may be the waiter's own, such as a parameter's.
        Purpose::TookLock { holder, waiter } => format!(
            "{} took the lock wanted by {}",
            names::who(holder),
            names::who(waiter)
        ),
        Purpose::Victim(_, actor) => clause(actor),
        Purpose::Raised(casualty) => work::casualty(casualty) + ", raised here",
        Purpose::AwaitsKernel(actor) => clause(actor) + " for the kernel",
        Purpose::Queued(task) => gpu::queued(task),
        Purpose::GraphLoop => "its loop was added here".into(),
        Purpose::Earlier(deed) => messages::deed(deed),
        Purpose::KernelCode(relation) => gpu::label(*relation).into(),
    }
}
