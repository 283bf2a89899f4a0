//! The whole report on a profile, and what is said when nothing was found.

use super::account::SlowReport;
use super::words::{count, location, percent, seconds};
use super::{losses, pictures};
use crate::analysis::profile::Slowdown;
use crate::snapshot::profile::{Doing, Profile};

/// The share from which a circumstance is mentioned.
const NOTABLE: f64 = 0.1;

const UNSAMPLED: &str = "perf_event_open is forbidden here, so running threads were not sampled: \
    spinning counts as work, and only sleeping threads and Python's have lines (see `onward info`)";

/// Puts the analysis of a profile into words.
pub fn explain_profile(profile: &Profile, slowdown: &Slowdown) -> SlowReport {
    let findings =
        (slowdown.losses.iter()).map(|loss| losses::finding(profile, loss, slowdown.width));
    let findings = Vec::from_iter(findings);
    let work = slowdown
        .uses
        .iter()
        .filter(|(doing, _)| matches!(doing, Doing::Work | Doing::StartUp));
    let capacity = (profile.seconds() * f64::from(profile.cpus)).max(f64::MIN_POSITIVE);
    let efficiency = (work.map(|(_, seconds)| seconds).sum::<f64>() / capacity).clamp(0.0, 1.0);
    let (verdict, summary) = match findings.first() {
        Some(first) => ("slow", first.summary.clone()),
        None => without_findings(profile, slowdown, efficiency),
    };
    let hot_spot =
        |&(frame, share)| location(profile, frame, format!("{} of the work", percent(share)));
    let mut notes = Vec::from_iter((!profile.is_sampled).then(|| UNSAMPLED.into()));
    if slowdown.displaced >= NOTABLE {
        notes.push(format!(
            "other programs took the job's processors for {} of the time that it wanted them, which hides \
             its own waits: profile it on a quiet machine",
            percent(slowdown.displaced)
        ));
    }
    if slowdown.behind_other_ranks >= NOTABLE {
        notes.push(format!(
            "{} of the run is spent waiting for the network or for ranks outside this profile, which \
             cannot be told apart from here",
            percent(slowdown.behind_other_ranks)
        ));
    }
    let mut places = slowdown.losses.iter().flat_map(|loss| &loss.places);
    if places
        .any(|place| profile.frame(place.frame).user && profile.frame(place.frame).file.is_none())
    {
        notes.push("compile with -g to see source lines".into());
    }
    SlowReport {
        verdict,
        summary,
        seconds: profile.seconds(),
        cpus: profile.cpus,
        efficiency,
        findings,
        hot_spots: slowdown.hot_spots.iter().map(hot_spot).collect(),
        notes,
        uses: pictures::uses(slowdown, capacity),
        rows: pictures::rows(profile),
        stacks: pictures::stacks(profile),
        sources: profile.sources.clone(),
    }
}

fn without_findings(
    profile: &Profile,
    slowdown: &Slowdown,
    efficiency: f64,
) -> (&'static str, String) {
    let (length, cpus) = (seconds(profile.seconds()), profile.cpus as usize);
    let rest = (slowdown.at_rest >= 2.0 * NOTABLE).then(|| {
        format!(
            "; for {} of it no thread runs, as they wait for I/O, timers or other programs",
            percent(slowdown.at_rest)
        )
    });
    let rest = rest.unwrap_or_default();
    if slowdown.is_too_short {
        return (
            "unclear",
            format!("a run of {length} is too short to judge"),
        );
    }
    if slowdown.at_rest >= 1.0 - NOTABLE {
        return ("unclear", format!("the job hardly runs in {length}{rest}"));
    }
    if slowdown.width <= 1 {
        let room = match cpus {
            1 => "the job has one processor for".into(),
            _ => format!("the job works on one of {cpus} processors at a time for"),
        };
        return ("serial", format!("{room} {length}{rest}"));
    }
    if slowdown.waiting > NOTABLE {
        let line = slowdown.waiting_at.and_then(|frame| {
            let frame = profile.frame(frame);
            let file = frame
                .file
                .as_deref()
                .filter(|_| frame.user)?
                .rsplit('/')
                .next()?;
            Some(format!(", most of all at {file}:{}", frame.line?))
        });
        let summary = format!(
            "threads or ranks wait for each other for {} of {length} on average{}, and no cause was \
             found that is worth a tenth of the run{rest}",
            percent(slowdown.waiting),
            line.unwrap_or_default()
        );
        return ("unclear", summary);
    }
    let used = match slowdown.width as usize {
        width if width < cpus => format!("{width} of {cpus} processors"),
        _ => count(cpus, "processor"),
    };
    let busy = percent((efficiency * cpus as f64 / f64::from(slowdown.width)).min(1.0));
    let summary = format!(
        "no cause is worth a tenth of the run: {used} work for {busy} of {length}{rest}; memory \
         bandwidth and the speed of the code itself were not judged"
    );
    (
        if slowdown.displaced >= NOTABLE {
            "unclear"
        } else {
            "fine"
        },
        summary,
    )
}
