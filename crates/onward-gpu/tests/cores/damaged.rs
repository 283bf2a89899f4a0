//! Damaged input gets an error or a poorer answer, and never a panic.
//!
//! The fuzzing is seeded. `ONWARD_FUZZ_ROUNDS` lengthens it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use onward_gpu::{Error, GpuSnapshot, analyse, read_core_with};
use serde_json::Value;

use crate::layout::take_apart;
use crate::{recording, snapshot};

const EDGES: [u64; 10] = [
    0,
    1,
    4,
    31,
    32,
    255,
    1 << 31,
    u32::MAX as u64,
    1 << 63,
    u64::MAX,
];

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }

    fn pick<'a, T>(&mut self, all: &'a [T]) -> &'a T {
        &all[self.below(all.len())]
    }
}

fn fuzz(name: &str, round: impl Fn(&mut Random)) {
    let rounds = std::env::var("ONWARD_FUZZ_ROUNDS").map_or(300, |it| it.parse().unwrap());
    for seed in 0..rounds {
        let outcome = catch_unwind(AssertUnwindSafe(|| round(&mut Random(seed))));
        assert!(outcome.is_ok(), "{name} with seed {seed}");
    }
}

#[test]
fn a_core_that_is_cut_anywhere_is_called_short() {
    let core = recording("bound_stepped_over.lines");
    for size in (0..70)
        .chain((70..core.len()).step_by(997))
        .chain([core.len() - 1])
    {
        let error = read_core_with(&core[..size], None).unwrap_err();
        assert!(
            matches!(error, Error::Truncated { found, .. } if found == size as u64),
            "{error}"
        );
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let refusal = |file: &[u8]| read_core_with(file, None).unwrap_err();
    let mut program = std::fs::read("/bin/sh").unwrap();
    assert!(matches!(refusal(&program), Error::NotACore));
    program[16] = 4; // `ET_CORE`.
    assert!(matches!(refusal(&program), Error::HostCore));
    assert!(matches!(refusal(b"a text"), Error::NotACore));
    assert!(matches!(
        onward_gpu::read_core("/dev/zero".as_ref()),
        Err(Error::NotACore)
    ));
}

#[test]
fn a_disassembler_that_fails_costs_only_the_cause() {
    let snapshot = read_core_with(
        &recording("leader_polls.lines"),
        Some("/bin/false".as_ref()),
    )
    .unwrap();
    assert!(snapshot.notes[0].contains("nvdisasm failed"));
    assert_eq!(
        analyse(&snapshot).kernels[0]
            .groups
            .iter()
            .map(|it| it.threads)
            .sum::<u64>(),
        128
    );
}

#[test]
fn the_reader_survives_damage() {
    for name in [
        "leader_polls.lines",
        "grid_sync_skipped.debug",
        "mbarrier_bytes.shared",
    ] {
        let core = recording(name);
        let (contents, headers) = take_apart(core.clone());
        // Each type of section, and the table of them, is as likely to be hit as any other.
        let spans = headers
            .iter()
            .map(|it| (it[0] >> 32, it[3] as usize, it[4] as usize));
        let mut spans: Vec<_> = spans.filter(|it| it.2 > 0).collect();
        spans.sort_by_key(|it| it.0);
        spans.dedup_by_key(|it| it.0);
        spans.extend([
            (0, 0, 64),
            (0, contents.len(), 64 * 20),
            (0, contents.len(), 64 * headers.len()),
        ]);
        let cubin = *spans
            .iter()
            .max_by_key(|it| it.2 * usize::from(it.0 == 0x8000_0007))
            .unwrap();
        spans.extend([cubin; 8]);
        fuzz(name, |random| {
            let mut core = core.clone();
            for _ in 0..=random.below(12) {
                let &(_, start, size) = random.pick(&spans);
                let width = *random.pick(&[1, 4, 8]);
                let at = start + random.below(size) / width * width;
                let value = [*random.pick(&EDGES), random.below(1000) as u64][random.below(2)];
                let bytes = core[at..].iter_mut().zip(value.to_le_bytes()).take(width);
                bytes.for_each(|(byte, value)| *byte = value);
            }
            if let Ok(snapshot) = read_core_with(&core, None) {
                assert_eq!(analyse(&snapshot).findings, []);
            }
        });
    }
}

/// The paths of a document's numbers and texts.
fn leaves(value: &Value, path: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            (items.iter().enumerate()).for_each(|(at, it)| leaves(it, format!("{path}/{at}"), all))
        }
        Value::Object(fields) => (fields.iter().filter(|it| it.0 != "lines"))
            .for_each(|(at, it)| leaves(it, format!("{path}/{at}"), all)),
        _ => all.push(path),
    }
}

#[test]
fn the_analysis_survives_any_snapshot() {
    let names = [
        "stride_is_zero.lines",
        "mask_too_wide.debug",
        "mbarrier_short.lines",
        "leader_polls.debug",
        "step_absorbed.lines",
        "cluster_sync_skipped.lines",
    ];
    let snapshots = names.map(snapshot);
    let code = snapshots.iter().flat_map(|it| &it.kernels[0].code);
    let pieces: Vec<&str> = (code.flat_map(|it| &it.instructions))
        .flat_map(|it| it.split_inclusive([' ', '.']))
        .collect();
    for (name, snapshot) in names.iter().zip(&snapshots) {
        let document = serde_json::to_value(snapshot).unwrap();
        let mut paths = Vec::new();
        leaves(&document, String::new(), &mut paths);
        let (code, rest): (Vec<_>, Vec<_>) = paths
            .into_iter()
            .partition(|it| it.contains("instructions"));
        let shape: Vec<_> = rest
            .iter()
            .filter(|it| !it.contains("registers/"))
            .cloned()
            .collect();
        fuzz(name, |random| {
            let mut document = document.clone();
            for _ in 0..=random.below(6) {
                let paths = *random.pick(&[&code, &code, &rest, &shape]);
                match document.pointer_mut(random.pick(paths).as_str()).unwrap() {
                    Value::String(text) => {
                        let mut own: Vec<&str> =
                            text.split_inclusive([' ', '.']).chain([""]).collect();
                        let at = random.below(own.len());
                        own[at] = [*random.pick(&pieces), ""][random.below(5) / 4];
                        *text = own.concat();
                    }
                    number @ Value::Number(_) => *number = (*random.pick(&EDGES)).into(),
                    _ => {}
                }
            }
            if let Ok(snapshot) = serde_json::from_value::<GpuSnapshot>(document) {
                assert_eq!(analyse(&snapshot).kernels.len(), 1);
            }
        });
    }
}
