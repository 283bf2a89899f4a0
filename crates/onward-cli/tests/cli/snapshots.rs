//! Snapshots come from other machines, so whatever one holds must give a report or a refusal.

use std::fs;

use onward_doctor::snapshot::Snapshot;
use onward_doctor::{analysis, report};

use crate::support::*;

#[test]
fn fuzz_snapshots() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots");
    let mut files: Vec<_> = (fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    let samples: Vec<_> = files.iter().map(|it| fs::read(it).unwrap()).collect();
    let scratch = Scratch::new();
    let file = scratch.join("damaged");
    onward_fuzz::bytes(&samples, |bytes| {
        fs::write(&file, bytes).unwrap();
        let Ok(snapshot) = Snapshot::load(&file) else {
            return false;
        };
        let diagnosis = analysis::diagnose(&snapshot);
        assert!(!report::text(&diagnosis, true).contains('\x1b'));
        assert!(!report::html(&diagnosis).contains('\x1b'));
        serde_json::from_str::<serde_json::Value>(&report::json(&diagnosis)).unwrap();
        true
    });
}
