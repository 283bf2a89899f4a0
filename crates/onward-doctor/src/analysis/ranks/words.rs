//! How ranks are named, and what is said of several at once.

/// More runs of ranks than this do not read as a name.
const MOST_RUNS: usize = 8;

/// Sorted numbers as runs: "0-2", "4", "6-511".
pub(in crate::analysis) fn ranges(numbers: &[u32]) -> Vec<String> {
    let runs = numbers.chunk_by(|a, b| a.wrapping_add(1) == *b);
    runs.map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    })
    .collect()
}

/// "rank 3" or "ranks 0-2,4-511", of sorted ranks.
pub(crate) fn name(ranks: &[u32]) -> String {
    let runs = ranges(ranks);
    match ranks {
        [only] => format!("rank {only}"),
        _ if runs.len() <= MOST_RUNS => format!("ranks {}", runs.join(",")),
        _ => format!(
            "{} ranks ({},...)",
            ranks.len(),
            runs[..MOST_RUNS].join(",")
        ),
    }
}

/// A role, as said of several.
pub(super) fn plural(role: &str) -> String {
    match role.split_once(' ').unwrap_or((role, "")) {
        ("is", rest) => format!("are {rest}"),
        (verb, rest) => format!("{} {rest}", verb.strip_suffix('s').unwrap_or(verb)),
    }
}

/// A role without the addresses that differ from one process to the next.
pub(super) fn without_addresses(role: &str) -> String {
    let mut pieces = role.split(" at 0x");
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.trim_start_matches(|it: char| it.is_ascii_hexdigit()));
    [first].into_iter().chain(rest).collect()
}
