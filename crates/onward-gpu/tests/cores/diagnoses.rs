//! What the analysis says of particular recordings.

use onward_gpu::snapshot::Word;
use onward_gpu::{Action, Gap, GpuSnapshot, SavedGap, analyse, has_moved, read_core_with};

use crate::{recording, snapshot};

#[test]
fn a_saved_snapshot_explains_itself() {
    let snapshot = snapshot("leader_polls.debug");
    let saved = serde_json::to_string(&snapshot).unwrap();
    let loaded: GpuSnapshot = serde_json::from_str(&saved).unwrap();
    let analysis = analyse(&loaded);
    assert_eq!(analysis, analyse(&snapshot));
    let victims = analysis.findings[0].victims.iter();
    let victims: Vec<_> = victims
        .map(|group| (group.threads, group.action, group.frame().unwrap().line))
        .collect();
    let barrier = Action::BlockBarrier { id: 0, count: None };
    assert_eq!(victims, [(126, barrier, Some(12))]);
}

#[test]
fn without_nvdisasm_threads_are_grouped_by_the_users_line() {
    let snapshot = read_core_with(&recording("atomic_load.lines"), None).unwrap();
    assert_eq!(snapshot.notes, [SavedGap::Value(Gap::NoDisassembler)]);
    let analysis = analyse(&snapshot);
    assert_eq!(analysis.findings, []);
    let [group] = &analysis.kernels[0].groups[..] else {
        panic!("{analysis:?}");
    };
    assert_eq!(
        (group.threads, group.frame().unwrap().line),
        (128, Some(10))
    );
    assert!(group.stack[0].inlined && !group.stack[0].user);
}

#[test]
fn a_second_look_tells_a_busy_lock_from_a_stuck_poll() {
    let moved = |name| {
        has_moved(
            &snapshot(&format!("{name}.first")),
            &snapshot(&format!("{name}.second")),
        )
    };
    assert!(moved("long_ticket_lock"));
    assert!(!moved("leader_polls"));
}

#[test]
fn a_second_look_proves_or_clears_a_barrier() {
    let mut snapshot = snapshot("named_barriers_crossed.lines");
    snapshot.moved = Some(false);
    assert!(analyse(&snapshot).findings[0].proved);
    snapshot.moved = Some(true);
    assert_eq!(analyse(&snapshot).findings, []);
}

#[test]
fn a_lap_in_a_kernel_that_moves_is_not_called_endless() {
    let mut snapshot = snapshot("hash_table_full.lines");
    for (moved, action) in [(false, Action::EndlessLoop), (true, Action::Compute)] {
        snapshot.moved = Some(moved);
        assert_eq!(analyse(&snapshot).kernels[0].groups[0].action, action);
    }
}

#[test]
fn an_mbarrier_whose_phase_has_turned_holds_nobody() {
    let mut snapshot = snapshot("mbarrier_bytes.shared");
    assert_eq!(analyse(&snapshot).findings.len(), 1);
    let words = &mut snapshot.kernels[0].words;
    let high = words
        .iter_mut()
        .find(|(word, _)| matches!(word, Word::Shared(_, 0x504)));
    high.unwrap().1 ^= 1 << 31;
    assert_eq!(analyse(&snapshot).findings, []);
}

#[test]
fn an_unknown_instruction_is_a_way_out() {
    let mut snapshot = snapshot("step_absorbed.lines");
    let sum = &mut snapshot.kernels[0].code[0].instructions[0x13];
    assert!(sum.starts_with("DADD"));
    *sum = sum.replace("DADD", "DNOVEL");
    assert_eq!(analyse(&snapshot).findings, []);
}

#[test]
fn a_kernel_that_has_crashed_is_not_called_hung() {
    let mut snapshot = snapshot("step_absorbed.lines");
    snapshot.kernels[0].faulted = true;
    assert_eq!(analyse(&snapshot).findings, []);
}
