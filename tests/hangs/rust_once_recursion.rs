// build: rustc -g $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// cause: The closure of a `Once` calls it again.
use std::sync::Once;

static START: Once = Once::new();

fn start() {
    START.call_once(start); // STUCK
}

fn main() {
    start();
}
