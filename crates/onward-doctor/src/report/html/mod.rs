//! The report as one page. It has no script and loads nothing, so it can be mailed or attached.

mod finding;
mod graph;
mod maps;
mod markup;
#[cfg(test)]
mod tests;
mod tree;

use markup::{Prose, Text, put};

use super::text::{MOST_FINDINGS, heading};
use crate::diagnosis::{Diagnosis, Verdict};

/// Should some text ever get through unescaped, the browser still runs and fetches nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn render(diagnosis: &Diagnosis) -> String {
    let first = diagnosis.findings.first();
    let (word, summary) = match first {
        Some(finding) => (heading(finding, diagnosis.verdict), &*finding.summary),
        None if diagnosis.verdict == Verdict::Finished => ("finished", "the program has ended"),
        None => ("running", "no hang was found"),
    };
    let mut page = String::new();
    put!(
        page,
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{word}: {}</title>
<style>{}</style></head>
<body class="{word}"><header><p><span class="verdict">{word}</span>"#,
        Text(summary),
        include_str!("page.css"),
    );
    for fact in facts(diagnosis) {
        put!(page, r#"<span class="fact">{fact}</span>"#);
    }
    put!(page, "</p><h1>{}</h1></header><main>", Prose(summary));

    page += r#"<div class="column">"#;
    for (index, it) in diagnosis.findings.iter().take(MOST_FINDINGS).enumerate() {
        finding::render(&mut page, it, diagnosis, index == 0);
    }
    more(
        &mut page,
        diagnosis.findings.len(),
        MOST_FINDINGS,
        "findings",
    );
    page += r#"</div><div class="column">"#;
    graph::render(&mut page, diagnosis);
    maps::ranks(&mut page, diagnosis);
    (diagnosis.kernels.iter()).for_each(|kernel| maps::kernel(&mut page, kernel));
    page += "</div>";
    if !diagnosis.notes.is_empty() {
        page += r#"<section class="wide"><h2>Notes</h2>"#;
        (diagnosis.notes.iter()).for_each(|note| put!(page, "<p>{}</p>", Prose(note)));
        page += "</section>";
    }
    tree::render(&mut page, &diagnosis.groups);
    page + "</main></body></html>\n"
}

/// The few words beside the verdict.
fn facts(diagnosis: &Diagnosis) -> Vec<String> {
    let finding = diagnosis.findings.first().into_iter().flat_map(|it| {
        let kind = serde_json::to_value(it.kind).unwrap_or_default();
        let proof = if it.proved { "proved" } else { "not proved" };
        [kind.as_str().unwrap_or_default(), proof].map(String::from)
    });
    let sizes = diagnosis
        .ranks
        .iter()
        .map(|it| format!("{} ranks", it.size));
    finding.chain(sizes).collect()
}

fn more(page: &mut String, count: usize, shown: usize, what: &str) {
    if count > shown {
        let rest = count - shown;
        put!(
            page,
            r#"<p class="dim">and {rest} more {what}, which --json lists</p>"#
        );
    }
}
