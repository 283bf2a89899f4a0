//! Feeds damaged input to a parser from inside its own tests, where private functions are in reach.
//!
//! An input is a sample with a few random edits. Those that the parser accepts become samples in
//! turn, so the search drifts away from the first ones without leaving the grammar for long. Name
//! each such test `fuzz_*`: `cargo test` gives it a short run, and `scripts/fuzz` a long one.

use std::env;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

/// Enough to find a shallow fault, in a fraction of a second.
const DEFAULT_INPUTS: u64 = 500;

/// Keeps the samples that the test gave a fair share of the draws.
const MOST_SAMPLES: usize = 256;

/// Repeats would otherwise grow inputs without end.
const MOST_GROWTH: usize = 4096;

/// Where arithmetic goes wrong, and what no terminal may be sent.
#[rustfmt::skip]
const AWKWARD: [&str; 14] = [
    "0", "1", "-1", "65535", "2147483647", "2147483648", "4294967295", "9223372036854775807",
    "18446744073709551615", "ffffffffffffffff", "é", "\0", "\x1b[2J", "\\u001b[2J",
];

/// Calls `accepts` on damaged copies of `samples`. It must not panic, and says whether the input
/// was well formed. `ONWARD_FUZZ_INPUTS` and `ONWARD_FUZZ_SEED` choose the inputs.
///
/// # Panics
///
/// If `accepts` does, after showing the input; or if it accepts nothing, as the test is then blind.
pub fn bytes(samples: &[impl AsRef<[u8]>], mut accepts: impl FnMut(&[u8]) -> bool) {
    let setting = |name| env::var(name).ok().map(|it| it.parse().expect(name));
    let inputs = setting("ONWARD_FUZZ_INPUTS").unwrap_or(DEFAULT_INPUTS);
    let mut random = Rng::with_seed(setting("ONWARD_FUZZ_SEED").unwrap_or(0));
    let given = samples.len();
    let mut samples: Vec<Vec<u8>> = samples.iter().map(|it| it.as_ref().into()).collect();
    let longest = samples.iter().map(Vec::len).max().expect("a sample") + MOST_GROWTH;

    let (mut accepted, mut slowest) = (0, Duration::ZERO);
    for _ in 0..inputs {
        let among = if random.bool() { given } else { samples.len() };
        let mut input = samples[random.usize(..among)].clone();
        for _ in 0..random.usize(1..=3) {
            let donor = &samples[random.usize(..given)];
            edit(&mut input, donor, &mut random);
        }
        input.truncate(longest);

        let start = Instant::now();
        let is_accepted = catch_unwind(AssertUnwindSafe(|| accepts(&input)))
            .unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii()));
        slowest = slowest.max(start.elapsed());
        if is_accepted {
            accepted += 1;
            samples.push(input);
            if samples.len() > given + MOST_SAMPLES {
                samples.swap_remove(random.usize(given..samples.len()));
            }
        }
    }
    println!("{accepted} of {inputs} inputs were accepted, and the slowest took {slowest:.1?}");
    assert!(accepted > 0, "the parser refused every input");
}

/// As [`bytes`], for a parser of text.
pub fn text(samples: &[&str], mut accepts: impl FnMut(&str) -> bool) {
    bytes(samples, |input| accepts(&String::from_utf8_lossy(input)));
}

fn edit(input: &mut Vec<u8>, donor: &[u8], random: &mut Rng) {
    let mut target = word(input, random);
    let replacement = match random.u8(..8) {
        0 => Vec::new(),
        1 => AWKWARD[random.usize(..AWKWARD.len())].into(),
        2 => {
            target.end = input.len().min(target.end + random.usize(..4));
            let most = 1 + MOST_GROWTH / target.len().max(1);
            input[target.clone()].repeat(most.min(1 << random.u8(1..10)))
        }
        3 => {
            target = word_byte(target, random);
            vec![random.u8(..)]
        }
        4 => {
            target.end = if random.bool() {
                target.start
            } else {
                input.len()
            };
            let start = word(donor, random).start;
            donor[start..random.usize(start..=donor.len())].into()
        }
        // A number for a number, or a name for a name, tends to keep the syntax whole.
        _ => {
            let class = |word: &[u8]| {
                word.first()
                    .map(|it| (it.is_ascii_digit(), it.is_ascii_alphabetic()))
            };
            let mut words = (0..32).map(|_| &donor[word(donor, random)]);
            let alike = words.find(|it| class(it) == class(&input[target.clone()]));
            alike.unwrap_or_default().into()
        }
    };
    input.splice(target, replacement);
}

/// A run of letters and digits, or one other byte. It is empty only if `text` is.
fn word(text: &[u8], random: &mut Rng) -> Range<usize> {
    let at = random.usize(..text.len().max(1));
    let is_word = |byte: &&u8| byte.is_ascii_alphanumeric();
    match text[at..].iter().take_while(is_word).count() {
        0 => at..text.len().min(at + 1),
        after => at - text[..at].iter().rev().take_while(is_word).count()..at + after,
    }
}

/// One byte of a word, or the place after it.
fn word_byte(word: Range<usize>, random: &mut Rng) -> Range<usize> {
    let at = random.usize(word.start..=word.end);
    at..word.end.min(at + 1)
}
