//! The `error` directive, and the clauses that fail as it does.

use onward_runtime::tool::Event;
use onward_runtime::{Thread, message};

/// Reports a directive that has taken effect, and ends the program if it is fatal.
pub(crate) fn error(fatal: bool, text: &[u8]) {
    report("an `error` directive", fatal, text);
}

/// As [`error`], for any `cause`.
pub(crate) fn report(cause: &str, fatal: bool, text: &[u8]) {
    let thread = Thread::current();
    let inside = thread.inside();
    thread.emit(|| Event::Error {
        fatal,
        message: text,
    });
    drop(inside);
    let severity = if fatal { "fatal error" } else { "warning" };
    let mut line = format!("{severity} from {cause}");
    if !text.is_empty() {
        line += ": ";
        line.extend(
            String::from_utf8_lossy(text)
                .chars()
                .map(|c| if c.is_control() { ' ' } else { c }),
        );
    }
    if fatal {
        message::fail(line)
    } else {
        message::say(line)
    }
}
