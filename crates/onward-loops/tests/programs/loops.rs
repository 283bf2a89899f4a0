//! Loops as rustc compiles them, with checks for overflow when it does not optimise. See loops.c.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicBool, Ordering::Acquire};

static FLAG: AtomicBool = AtomicBool::new(false);

fn advance(mut t: f64, end: f64, dt: f64) -> f64 {
    while t < end {
        t += dt;
    }
    t
}

fn main() {
    println!("{}", black_box(&FLAG).as_ptr() as usize);
    match std::env::args().nth(1).as_deref() {
        Some("lost_step") => _ = black_box(advance(black_box(1.0), 2.0, black_box(1e-20))),
        Some("healthy_small_step") => {
            black_box(advance(black_box(1.0), 2.0, black_box(2.3e-16)));
        }
        Some("polls_with_pause") => {
            while !FLAG.load(Acquire) {
                spin_loop();
            }
        }
        Some("polls_with_yield") => {
            while !FLAG.load(Acquire) {
                std::thread::yield_now();
            }
        }
        _ => _ = (0..u64::MAX).find(|_| FLAG.load(Acquire)),
    }
}
