//! Numbers, verbs and places, as a sentence needs them.

use onward_stacks::Frame;

use super::walk::Site;
use crate::snapshot::Kernel;

/// The innermost call that is the user's, or else the kernel.
pub fn own_frame(stack: &[Frame]) -> Option<&Frame> {
    stack.iter().find(|frame| frame.user).or(stack.last())
}

/// An action in the plural, made to agree with a number.
pub fn conjugate(action: &str, threads: u64) -> String {
    let (verb, rest) = action.split_at(action.find(' ').unwrap_or(action.len()));
    match (threads, verb) {
        (1, "go" | "do") => format!("{verb}es{rest}"),
        (1, "have") => format!("has{rest}"),
        (1, _) => format!("{verb}s{}", rest.replace("their", "its")),
        _ => action.to_owned(),
    }
}

/// "1,057".
pub fn number(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// "1 block", "1,057 blocks".
pub fn count(value: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        number(value),
        if value == 1 { "" } else { "s" }
    )
}

/// Names the places of one sentence, in which a file needs naming only once.
#[derive(Default)]
pub struct Places {
    file: Option<String>,
}

impl Places {
    pub fn name(&mut self, stack: &[Frame]) -> String {
        let unknown = Frame::default();
        let frame = own_frame(stack).unwrap_or(&unknown);
        match (&frame.file, frame.line) {
            (Some(file), Some(line)) if self.file.replace(file.clone()).as_ref() == Some(file) => {
                format!("line {line}")
            }
            (Some(file), Some(line)) => {
                format!("{}:{line}", file.rsplit('/').next().unwrap_or(file))
            }
            _ => format!(
                "{}+{:#x}",
                frame.function.as_deref().unwrap_or_default(),
                frame.offset
            ),
        }
    }

    pub fn site(&mut self, kernel: &Kernel, site: &Site) -> String {
        self.name(&site.stack(kernel))
    }
}
