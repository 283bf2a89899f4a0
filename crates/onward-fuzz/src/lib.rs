//! Feeds damaged input to a parser from inside its own tests, where private functions are in reach.
//!
//! Name each such test `fuzz_*`, and let it make one call to this crate. `cargo test` gives it a
//! short run of random edits, which is the same every time. `scripts/fuzz` builds it with coverage
//! counters, and hands it to libFuzzer.

#[cfg(not(fuzzing))]
mod edit;
#[cfg_attr(fuzzing, path = "guided.rs")]
#[cfg_attr(not(fuzzing), path = "brief.rs")]
mod search;

/// Calls `accepts` on damaged copies of `samples`. It must not panic, and says whether the input
/// was well formed.
///
/// # Panics
///
/// If `accepts` does, after showing the input; or if it accepts nothing, as the test is then blind.
pub fn bytes(samples: &[impl AsRef<[u8]>], mut accepts: impl FnMut(&[u8]) -> bool) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    search::run(&samples, &mut accepts);
}

/// As [`bytes`], for a parser of text.
pub fn text(samples: &[&str], mut accepts: impl FnMut(&str) -> bool) {
    bytes(samples, |input| accepts(&String::from_utf8_lossy(input)));
}
