use serde_json::Value;

use super::{html, json, text, trace};
use crate::analysis::profile::fixtures::{calling, reading, tiny_chunks, triangle};
use crate::analysis::profile::slowdown;
use crate::explain::profile::{SlowReport, explain_profile};
use crate::snapshot::profile::{Doing, Guarded, Profile, Spell};

fn report(profile: &Profile) -> SlowReport {
    explain_profile(profile, &slowdown(profile))
}

#[test]
fn the_text_and_the_json_give_the_cause_the_line_and_the_gain() {
    let report = report(&triangle(4));
    let text = text(&report);
    for expected in [
        "slow: 4 threads idle",
        "made_up.c:1",
        "thread 3 works for 5.0 s",
        "schedule(dynamic,",
    ] {
        assert!(text.contains(expected), "{text}");
    }
    let json: Value = serde_json::from_str(&json(&report)).unwrap();
    let first = &json["findings"][0];
    assert_eq!(
        (&json["format"], &json["cpus"], &first["kind"]),
        (&1.into(), &4.into(), &"imbalance".into())
    );
    let number = |value: &Value| value.as_f64().unwrap();
    assert!((number(&first["speedup"]) * (1.0 - number(&first["lost"])) - 1.0).abs() < 0.01);
    assert!((number(&json["efficiency"]) - 0.5).abs() < 0.02);
}

#[test]
fn an_uneven_loop_and_one_of_tiny_chunks_are_given_the_same_schedule() {
    for (threads, schedule) in [
        (2, "schedule(dynamic, 1 + n / 100)"),
        (16, "schedule(dynamic, 1 + n / 800)"),
    ] {
        for profile in [triangle(threads), tiny_chunks(threads)] {
            let help = &report(&profile).findings[0].help;
            assert!(help.starts_with(schedule), "{help}");
            assert_eq!(help.matches("schedule(").count(), 1, "{help}");
        }
    }
}

#[test]
fn a_job_is_not_fine_while_a_tenth_of_it_is_waiting_without_a_cause() {
    assert_eq!(report(&reading(0.1)).verdict, "fine");
    let report = report(&reading(0.4));
    assert_eq!(report.verdict, "unclear");
    assert!(
        report
            .summary
            .contains("20% of 5.0 s on average, most of all at made_up.c:3"),
        "{}",
        report.summary
    );
}

#[test]
fn a_librarys_lock_is_named_in_the_summary_and_the_help() {
    let queues = Spell {
        doing: Doing::Lock(Guarded::Data),
        ..Spell::default()
    };
    for (function, fix) in [
        ("rand", "`rand_r()`"),
        ("fprintf", "fewer calls of `fprintf()`"),
    ] {
        let first = &report(&calling(function, queues)).findings[0];
        assert!(
            first
                .summary
                .contains(&format!("a lock inside `{function}()`")),
            "{first:?}"
        );
        assert!(first.help.contains(fix), "{first:?}");
    }
}

#[test]
fn the_slices_of_a_track_fill_the_run_without_overlapping() {
    let trace: Value = serde_json::from_str(&trace(&report(&triangle(4)))).unwrap();
    let slices = Vec::from_iter(
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["ph"] == "X"),
    );
    let tracks = Vec::from_iter(slices.chunk_by(|a, b| a["tid"] == b["tid"]));
    assert_eq!(tracks.len(), 4);
    for track in tracks {
        let end = track.iter().fold(0, |end, slice| {
            let start = slice["ts"].as_u64().unwrap();
            assert!(start >= end);
            start + slice["dur"].as_u64().unwrap()
        });
        assert!(end.abs_diff(5_000_000) < 10);
    }
}

#[test]
fn the_jobs_names_stay_text() {
    let mut profile = triangle(2);
    let hostile = "]]></script><script>alert(1)</script>\x1b[2J;\n";
    profile
        .frames
        .iter_mut()
        .for_each(|frame| frame.function = Some(hostile.into()));
    profile.lanes[1].pid = 2;
    profile.lanes[1].program = hostile.into();
    let report = report(&profile);
    let page = html(&report);
    assert_eq!(
        (
            page.matches("<script").count(),
            page.matches("<script nonce=").count()
        ),
        (2, 2)
    );
    assert!(
        [page, text(&report), json(&report), trace(&report)]
            .iter()
            .all(|output| !output.contains('\x1b'))
    );
}

#[test]
fn an_empty_profile_gives_every_output() {
    let report = report(&Profile::default());
    assert!(text(&report).starts_with("unclear: ") && html(&report).ends_with("</html>\n"));
    assert!(
        [json(&report), trace(&report)]
            .iter()
            .all(|text| serde_json::from_str::<Value>(text).is_ok())
    );
}
