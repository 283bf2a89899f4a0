//! A diagnosis for people and for programs: the lines that make its case, the advice, text, JSON
//! and a page.

mod html;
mod locations;
mod patterns;
mod printable;
#[cfg(test)]
mod tests;
mod text;

use std::io::{IsTerminal, Write};

pub(crate) use locations::location;
pub use printable::printable;
use serde::Serialize;

use crate::diagnosis::{Diagnosis, Finding, Kind};
use crate::snapshot::Snapshot;

/// The version of the JSON report. Adding a field does not raise it.
const FORMAT: u32 = 1;

/// Completes a finding with its locations and advice, and with its cause where that is a known
/// pattern. Locations and advice that it has already are kept.
pub(crate) fn annotate(finding: &mut Finding, snapshot: &Snapshot) {
    let known = patterns::recognise(finding, &snapshot.sources);
    if finding.locations.is_empty() {
        finding.locations = locations::choose(finding, known.as_ref(), snapshot);
    }
    for location in &mut finding.locations {
        let lines = (location.file.as_ref()).and_then(|file| snapshot.sources.get(file));
        let text = lines
            .zip(location.line)
            .and_then(|(all, line)| all.get(&line));
        location.source = location.source.take().or(text.cloned());
    }
    if let Some(known) = &known
        && let Some(because) = &known.because
    {
        let clause = finding.threads[known.group].clause();
        finding.summary = match finding.kind {
            // These say only that no cause is known, and now one is.
            Kind::NoWaker | Kind::Stalled => format!("{clause}, because {because}"),
            _ => format!("{}, because {because}", finding.summary),
        };
    }
    let help = known.map_or_else(
        || patterns::usual_fix(finding.kind),
        |known| known.pattern.help,
    );
    finding.help.get_or_insert_with(|| help.to_owned());
}

/// The report as plain text. With `full_stacks` it ends with every thread's calls.
pub fn text(diagnosis: &Diagnosis, full_stacks: bool) -> String {
    text::render(diagnosis, full_stacks, false)
}

/// Writes [`text`] to standard error, in colour if that is a terminal and `NO_COLOR` is not set.
pub fn print(diagnosis: &Diagnosis, full_stacks: bool) {
    let mut stderr = std::io::stderr().lock();
    let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
    let report = text::render(diagnosis, full_stacks, stderr.is_terminal() && !refused);
    // If standard error is closed, there is nowhere left to say so.
    _ = stderr.write_all(report.as_bytes());
}

/// The report as one self-contained page of HTML.
pub fn html(diagnosis: &Diagnosis) -> String {
    html::render(diagnosis)
}

/// The report as JSON.
pub fn json(diagnosis: &Diagnosis) -> String {
    #[derive(Serialize)]
    struct Report<'a> {
        format: u32,
        #[serde(flatten)]
        diagnosis: &'a Diagnosis,
    }
    let report = Report {
        format: FORMAT,
        diagnosis,
    };
    let json = serde_json::to_string_pretty(&report).expect("a diagnosis has only plain fields");
    printable::printable_json(&json) + "\n"
}
