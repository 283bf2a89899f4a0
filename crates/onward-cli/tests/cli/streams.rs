//! What the recorder adds to reports on CUDA's streams and on NCCL's ranks, with mock libraries.

use std::fs;

use crate::gpu::{Mock, says};
use crate::support::{Outcome, PYTHON, Watched, program};

/// A kernel `consume` of two blocks, which polls the word at [`POLLED`].
const RECORDING: &str = "leader_polls.lines";
const POLLED: &str = "0x7f8419e00200";

/// `FILE:LINE` of the line in one of the programs that ends with this comment.
fn line(file: &str, comment: &str) -> String {
    let source = fs::read_to_string(program(&format!("gpu/{file}"))).unwrap();
    let index = source.lines().position(|line| line.ends_with(comment));
    format!("{file}:{}", index.unwrap() + 1)
}

fn queue(mock: &Mock, way: &str) -> Outcome {
    mock.run(&[])
        .args([way, POLLED])
        .finish()
        .expect_status(124)
}

#[test]
fn a_poll_names_the_writer_that_it_holds_up() {
    let mock = Mock::of("streams.c", RECORDING);
    let [consume, produce] = ["// consume", "// produce"].map(|at| line("streams.c", at));
    let launches = [
        &format!("{consume} main() kernel `consume` was launched here"),
        &format!("{produce} main() kernel `produce` was launched here"),
    ];
    for (way, hold) in [
        ("default-stream", "`produce`, which may, is queued behind"),
        ("lazy", "`produce`, which may, has first to be loaded"),
    ] {
        says(&queue(&mock, way), &[hold, launches[0], launches[1]]);
    }
}

#[test]
fn work_that_is_free_to_run_or_is_no_writer_is_not_named() {
    let mock = Mock::of("streams.c", RECORDING);
    for way in ["non-blocking", "per-thread", "captured", "unrelated"] {
        let outcome = queue(&mock, way);
        says(&outcome, &[&line("streams.c", "// consume")]);
        assert!(!outcome.stderr.contains("produce"), "{}", outcome.stderr);
    }
}

#[test]
fn a_wait_for_a_value_and_a_graphs_loop_are_named_without_a_dump() {
    let mock = Mock::of("streams.c", RECORDING);
    for (way, summary, comments) in [
        ("value", "itself queued behind", ["// wait", "// write"]),
        ("graph", "conditional loop", ["// loop", "// graph"]),
    ] {
        let mut run = mock.run(&[]);
        run.args([way, POLLED])
            .env("CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "0");
        let [first, second] = comments.map(|comment| line("streams.c", comment));
        says(
            &run.finish().expect_status(124),
            &[summary, &first, &second],
        );
    }
}

#[test]
fn a_launch_from_the_top_of_a_fibers_stack_is_unharmed() {
    let mock = Mock::of("streams.c", RECORDING);
    mock.run(&[])
        .args(["fiber", POLLED])
        .finish()
        .quiet_output();
}

#[test]
fn nccls_ranks_are_told_apart_by_their_calls() {
    let mock = Mock::of("nccl_ranks.c", RECORDING);
    let [reduce, broadcast, elsewhere] =
        ["// reduce", "// broadcast", "// elsewhere"].map(|at| line("nccl_ranks.c", at));
    for (way, texts) in [
        ("is-short", ["1000", "4096", "float32"]),
        ("broadcasts", ["ncclBroadcast", &broadcast, "rank 1"]),
        ("skips", ["rank 0", "rank 1", &elsewhere]),
    ] {
        let outcome = mock.run(&[]).arg(way).finish().expect_status(124);
        says(
            &outcome,
            &[&texts[..], &["ncclAllReduce", &reduce]].concat(),
        );
        assert!(!outcome.stderr.contains("consume"), "the card was dumped");
    }
}

#[test]
fn messages_that_are_queued_behind_each_other_are_a_ring() {
    let mock = Mock::of("nccl_exchange.c", RECORDING);
    for (way, ring, lines) in [
        ("send-first", "behind ncclSend", ["// send", "// late"]),
        ("receive-first", "behind ncclRecv", ["// early", "// send"]),
    ] {
        let outcome = mock.run(&[]).arg(way).finish().expect_status(124);
        let [first, second] = lines.map(|at| line("nccl_exchange.c", at));
        says(
            &outcome,
            &[
                "suspected: rank 0 waits",
                ring,
                &first,
                &second,
                "ncclGroupStart",
            ],
        );
    }
}

#[test]
fn messages_that_can_pass_each_other_are_no_ring() {
    let mock = Mock::of("nccl_exchange.c", RECORDING);
    for way in ["grouped", "staggered", "small"] {
        let mut run = mock.run(&[]);
        run.arg(way).env("CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "0");
        let outcome = run.finish().expect_status(124);
        says(&outcome, &["each call has its match"]);
        // What keeps all three ranks' GPUs from being read is told once.
        assert_eq!(outcome.stderr.matches("the GPU of process").count(), 1);
    }
}

#[test]
fn a_rank_that_has_died_is_missed() {
    let mock = Mock::of("nccl_ranks.c", RECORDING);
    let mut run = mock.run(&[]);
    run.arg("dies")
        .env("CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "0");
    let texts = [
        "rank 0 waits in cuCtxSynchronize behind ncclAllReduce",
        "rank 1: exited",
    ];
    says(&run.finish().expect_status(124), &texts);
}

#[test]
fn a_slow_rank_is_no_stall() {
    let mock = Mock::of("nccl_ranks.c", RECORDING);
    let mut run = mock.run(&["--timeout", "4s"]);
    let outcome = run.arg("is-slow").finish().expect_status(124);
    says(&outcome, &["the time of --timeout has passed"]);
}

#[test]
fn a_collective_from_python_keeps_its_line() {
    let mock = Mock::of("nccl_ranks.c", RECORDING);
    let mut run = mock.onward(&["run", "--stall", "0.5s", "--", PYTHON]);
    let outcome = run.arg(program("gpu/nccl_ranks.py")).finish();
    let reduce = line("nccl_ranks.py", "# reduce");
    says(&outcome.expect_status(124), &["1000", "4096", &reduce]);
}
