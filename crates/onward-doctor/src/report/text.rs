//! The report that people read: one sentence, the source lines, the usual fix.

use super::locations::{location, place};
use super::printable;
use crate::diagnosis::{Diagnosis, Finding, Group, Location, Verdict};

/// The most groups of threads that are listed outside the full stacks.
const MOST_GROUPS: usize = 8;

/// The most findings shown. A job whose thousand children hang alike needs no thousand reports.
pub(super) const MOST_FINDINGS: usize = 10;

/// A column is padded to its widest entry, unless that is wider than this.
const WIDEST_COLUMN: usize = 32;

/// Source lines are cut to this many characters, and advice is wrapped to it.
const WIDTH: usize = 100;

/// Parameters of the terminal's "select graphic rendition" sequence.
#[derive(Clone, Copy)]
enum Ink {
    Plain = 0,
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Blue = 34,
    Cyan = 36,
}

pub(super) fn render(diagnosis: &Diagnosis, full_stacks: bool, colour: bool) -> String {
    let mut page = Page {
        text: String::new(),
        colour,
    };
    for (index, finding) in diagnosis.findings.iter().take(MOST_FINDINGS).enumerate() {
        if index > 0 {
            page.line(&[]);
        }
        page.finding(finding, diagnosis.verdict);
    }
    page.more(diagnosis.findings.len(), MOST_FINDINGS, "findings");
    if diagnosis.findings.is_empty() {
        page.overview(diagnosis, full_stacks);
    }
    for note in &diagnosis.notes {
        page.remark(Ink::Bold, "note", note);
    }
    if full_stacks {
        diagnosis.groups.iter().for_each(|group| page.stack(group));
    }
    page.text
}

struct Page {
    text: String,
    colour: bool,
}

impl Page {
    /// All text passes through here, so none can reach the terminal unescaped.
    fn line(&mut self, parts: &[(Ink, &str)]) {
        for &(ink, text) in parts {
            let text = printable(text);
            self.text += &match ink {
                Ink::Plain => text,
                _ if self.colour => format!("\x1b[1;{}m{text}\x1b[0m", ink as u8),
                _ => text,
            };
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    fn finding(&mut self, finding: &Finding, verdict: Verdict) {
        let ink = if finding.proved {
            Ink::Red
        } else {
            Ink::Yellow
        };
        let heading = (ink, heading(finding, verdict));
        self.line(&[heading, (Ink::Bold, &format!(": {}", finding.summary))]);
        self.locations(&finding.locations);
        self.groups(&unplaced_victims(finding), "  also: ");
        for note in &finding.notes {
            self.remark(Ink::Bold, "note", note);
        }
        if !finding.locations.is_empty() && finding.locations.iter().all(|at| at.line.is_none()) {
            self.remark(
                Ink::Bold,
                "note",
                "build with -g, or install the debug files, to see source lines",
            );
        }
        if let Some(help) = &finding.help {
            self.remark(Ink::Cyan, "help", help);
        }
    }

    fn overview(&mut self, diagnosis: &Diagnosis, full_stacks: bool) {
        match diagnosis.verdict {
            Verdict::Finished => self.line(&[
                (Ink::Green, "finished"),
                (Ink::Bold, ": the program has ended"),
            ]),
            _ => self.line(&[(Ink::Green, "running"), (Ink::Bold, ": no hang was found")]),
        }
        if !full_stacks {
            let own = diagnosis.groups.iter().filter(|group| !group.service);
            self.groups(&own.collect::<Vec<_>>(), "  ");
        }
    }

    fn locations(&mut self, locations: &[Location]) {
        let places: Vec<_> = locations
            .iter()
            .map(|at| printable(&position(at, locations)))
            .collect();
        let functions: Vec<_> = locations
            .iter()
            .map(|at| printable(&function(at)))
            .collect();
        let (place_width, function_width) = (column(&places), column(&functions));
        let mut quoted = None;
        for ((at, place), function) in locations.iter().zip(&places).zip(&functions) {
            let columns = format!("{place:place_width$}  {function:function_width$}  ");
            self.line(&[
                (Ink::Blue, "  --> "),
                (Ink::Plain, &columns),
                (Ink::Bold, &at.label),
            ]);
            let repeats = quoted.replace(place) == Some(place);
            if !repeats
                && let Some(source) = at
                    .source
                    .as_deref()
                    .map(str::trim)
                    .filter(|it| !it.is_empty())
            {
                let cut = source
                    .char_indices()
                    .nth(WIDTH)
                    .map(|(at, _)| format!("{}...", &source[..at]));
                self.line(&[
                    (Ink::Blue, "   |    "),
                    (Ink::Plain, cut.as_deref().unwrap_or(source)),
                ]);
            }
        }
    }

    fn groups(&mut self, groups: &[&Group], lead: &str) {
        for group in groups.iter().take(MOST_GROUPS) {
            self.line(&[(Ink::Bold, lead), (Ink::Plain, &sentence(group))]);
        }
        self.more(groups.len(), MOST_GROUPS, "groups of threads");
    }

    fn more(&mut self, count: usize, shown: usize, what: &str) {
        if count > shown {
            let rest = format!("  and {} more {what}, which --json lists", count - shown);
            self.line(&[(Ink::Plain, &rest)]);
        }
    }

    fn remark(&mut self, ink: Ink, title: &str, text: &str) {
        let mut lead = format!("  {title}: ");
        for line in textwrap::wrap(
            text,
            textwrap::Options::new(WIDTH - lead.len())
                .word_splitter(textwrap::WordSplitter::NoHyphenation),
        ) {
            self.line(&[(ink, &lead), (Ink::Plain, &line)]);
            lead = " ".repeat(lead.len());
        }
    }

    fn stack(&mut self, group: &Group) {
        self.line(&[]);
        self.line(&[(Ink::Bold, &group.clause())]);
        for same in group.stack.chunk_by(|a, b| {
            (&a.function, &a.file, a.line, a.offset) == (&b.function, &b.file, b.line, b.offset)
        }) {
            let (frame, at) = (&same[0], location(&same[0], String::new()));
            let name = match &frame.function {
                _ if frame.signal => "<signal handler called>",
                Some(name) => name,
                None => "?",
            };
            let mut rest = match (&frame.file, frame.line) {
                (Some(file), Some(line)) => format!("  {file}:{line}"),
                _ => format!("  {}", position(&at, &[])),
            };
            let marks = [
                (frame.inlined, " (inlined)"),
                (frame.tail_call, " (tail call)"),
                (frame.outlined, " (OpenMP body)"),
            ];
            rest.extend(marks.iter().filter(|(is, _)| *is).map(|(_, mark)| *mark));
            if same.len() > 1 {
                rest += &format!(" ({} times)", same.len());
            }
            let ink = if frame.user { Ink::Bold } else { Ink::Plain };
            self.line(&[(Ink::Plain, "    "), (ink, name), (Ink::Plain, &rest)]);
        }
    }
}

/// The victims that are not among the locations.
pub(super) fn unplaced_victims(finding: &Finding) -> Vec<&Group> {
    let is_placed = |group: &Group| {
        let label = group.clause();
        finding.locations.iter().any(|at| at.label == label)
    };
    finding.victims.iter().filter(|it| !is_placed(it)).collect()
}

/// The word that a finding opens with, in a diagnosis that has this `verdict`.
pub(super) fn heading(finding: &Finding, verdict: Verdict) -> &'static str {
    match verdict {
        _ if finding.proved => "hung",
        Verdict::Running => "still running",
        _ => "suspected",
    }
}

/// Who a group is, what it does, and where.
pub(super) fn sentence(group: &Group) -> String {
    let at = place(group)
        .filter(|at| at.function.is_some() || at.file.is_some())
        .map(|at| match function(&at) {
            name if name.is_empty() => format!(", at {}", position(&at, &[])),
            name => format!(", in {name} at {}", position(&at, &[])),
        });
    group.clause() + &at.unwrap_or_default()
}

fn column(entries: &[String]) -> usize {
    let widths = entries.iter().map(|entry| entry.chars().count());
    widths
        .filter(|&width| width <= WIDEST_COLUMN)
        .max()
        .unwrap_or(0)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `file:line`, or `module+offset`. The file has its path only if one of `others` has the same
/// name.
pub(super) fn position(at: &Location, others: &[Location]) -> String {
    let Some(file) = at.file.as_deref() else {
        return match &at.module {
            Some(module) => format!("{}+{:#x}", file_name(module), at.offset),
            None => format!("{:#x}", at.offset),
        };
    };
    let mut others = others.iter().filter_map(|other| other.file.as_deref());
    let ambiguous = others.any(|other| other != file && file_name(other) == file_name(file));
    let file = if ambiguous { file } else { file_name(file) };
    at.line
        .map_or_else(|| file.to_owned(), |line| format!("{file}:{line}"))
}

/// The function as a call, with as many of its scopes as fit the column.
pub(super) fn function(at: &Location) -> String {
    let mut name = at.function.as_deref().unwrap_or_default();
    while name.len() + 2 > WIDEST_COLUMN
        && let Some((_, rest)) = name.split_once("::")
        && (rest.contains("::") || !rest.starts_with("operator") && !rest.starts_with('{'))
    {
        name = rest;
    }
    let is_call =
        name.ends_with(|last: char| last.is_alphanumeric() || last == '_') && !name.contains(' ');
    if is_call {
        format!("{name}()")
    } else {
        name.to_owned()
    }
}
