//! Times the Rust API beside Rayon, and prints a Markdown table.
//!
//! ```sh
//! cargo bench -p onward
//! ```
//!
//! The two take turns, each after the other's threads have gone to sleep, and a cell is the median
//! of the turns. Rayon is timed from the main thread, as programs call it, and also from inside its
//! pool, which spares it the hand-over.

use std::hint::black_box;
use std::time::{Duration, Instant};

use onward::{ExecutionSpace, HostSpace, Schedule, Sum, Threads};
use rayon::prelude::*;

const TURNS: usize = 9;
const TURN: Duration = Duration::from_millis(60);

/// Longer than either's idle threads spin.
const REST: Duration = Duration::from_millis(25);

/// The seconds that one call takes, over one turn.
fn time(mut call: impl FnMut()) -> f64 {
    call();
    let (start, mut calls) = (Instant::now(), 0_u32);
    while start.elapsed() < TURN {
        // In growing batches, so that the clock is seldom read.
        let batch = calls / 4 + 1;
        (0..batch).for_each(|_| call());
        calls += batch;
    }
    start.elapsed().as_secs_f64() / f64::from(calls)
}

/// Prints a row, after checking that both give the same result and leave `data` the same.
fn row<D: Clone + PartialEq + Send, R: PartialEq>(
    name: &str,
    mut data: D,
    ours: impl Fn(&mut D) -> R,
    theirs: impl Fn(&mut D) -> R + Sync,
) {
    let mut copy = data.clone();
    assert!(
        ours(&mut data) == theirs(&mut copy) && data == copy,
        "{name}: the results differ"
    );

    let mut turns = [[0.0; TURNS]; 3];
    for turn in 0..TURNS {
        for (contender, times) in turns.iter_mut().enumerate() {
            std::thread::sleep(REST);
            let mut time_theirs = || time(|| drop(black_box(theirs(&mut data))));
            times[turn] = match contender {
                1 => time_theirs(),
                2 => rayon::scope(|_| time_theirs()),
                _ => time(|| drop(black_box(ours(&mut data)))),
            };
        }
    }
    let [ours, outside, inside] = turns.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[TURNS / 2] * 1e6
    });
    let ratios = (ours / outside, ours / inside);
    println!(
        "| {name} | {ours:.2} | {outside:.2} | {inside:.2} | {:.2} | {:.2} |",
        ratios.0, ratios.1
    );
}

fn axpy(name: &str, len: usize) {
    let x = vec![1.5; len];
    row(
        name,
        vec![0.0_f64; len],
        |y| Threads::new().parallel_for("axpy", (y, &x), |(y, x)| *y += 2.0 * x),
        |y| y.par_iter_mut().zip(&x).for_each(|(y, x)| *y += 2.0 * x),
    );
}

/// Its terms are whole numbers, so the order of addition makes no difference.
fn dot(name: &str, len: usize) {
    let x: Vec<f64> = (0..len).map(|i| (i % 8) as f64).collect();
    row(
        name,
        x.clone(),
        |y| Threads::new().parallel_reduce("dot", (&x, &*y), Sum, |(x, y)| x * y),
        |y| x.par_iter().zip(&*y).map(|(x, y)| x * y).sum(),
    );
}

fn collatz_steps(start: usize) -> usize {
    let next = |&n: &usize| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    std::iter::successors(Some(start), next).count()
}

macro_rules! recursions {
    ($module:ident, $join:path) => {
        mod $module {
            pub fn fibonacci(n: u32) -> u64 {
                if n < 2 {
                    return n.into();
                }
                let (a, b) = $join(|| fibonacci(n - 1), || fibonacci(n - 2));
                a + b
            }

            pub fn sort(values: &mut [u32]) {
                if values.len() <= 32 {
                    return values.sort_unstable();
                }
                let (low, _, high) = values.select_nth_unstable(values.len() / 2);
                $join(|| sort(low), || sort(high));
            }
        }
    };
}

recursions!(with_onward, onward::join);
recursions!(with_rayon, rayon::join);

fn main() {
    println!(
        "{} threads for Onward and {} for Rayon. Microseconds, and Onward's time over Rayon's.\n",
        Threads::new().concurrency(),
        rayon::current_num_threads()
    );
    println!("| | Onward | Rayon | Rayon, in its pool | ratio | ratio, in its pool |");
    println!("|---|---:|---:|---:|---:|---:|");
    axpy("axpy, 1,000 elements", 1000);
    dot("dot product, 1,000 elements", 1000);
    axpy("axpy, 4 million", 4_000_000);
    dot("dot product, 4 million", 4_000_000);

    let uneven = Threads::new().schedule(Schedule::Dynamic(64));
    row(
        "Collatz lengths, 50,000, dynamic",
        black_box(50_000),
        |&mut n| uneven.parallel_reduce("collatz", 1..n, Sum, collatz_steps),
        |&mut n| (1..n).into_par_iter().map(collatz_steps).sum(),
    );
    row(
        "`join`: Fibonacci 27, to the leaves",
        black_box(27),
        |&mut n| with_onward::fibonacci(n),
        |&mut n| with_rayon::fibonacci(n),
    );
    let sorted = |values: &mut Vec<u32>, sort: fn(&mut [u32])| {
        let mut values = values.clone();
        sort(&mut values);
        values
    };
    row(
        "`join`: quicksort, 300,000",
        (0..300_000_u32)
            .map(|i| i.wrapping_mul(0x9e37_79b9))
            .collect(),
        |values| sorted(values, with_onward::sort),
        |values| sorted(values, with_rayon::sort),
    );
}
