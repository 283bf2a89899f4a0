//! The known ways to hang, and what to do about each.
//!
//! A pattern explains a finding and never makes one, so a wrong match costs advice and not a job.
//! Most have one shape: the user's code, called from some *context*, makes a *call* that blocks.
//!
//! ```text
//! pthread_mutex_lock ◀ Kokkos::deep_copy ◀ user's function ◀ … ◀ Kokkos::parallel_for ◀ user's
//!                      the call                                  the context
//! ```
//!
//! To add one, add a row to [`PATTERNS`] and a case to the tests. The first row that matches wins.

mod signs;
mod table;
mod usual;

use self::signs::kokkos_construct;
use self::table::PATTERNS;
pub(super) use self::usual::usual_fix;
use crate::diagnosis::{Finding, Group, Kind};
use crate::snapshot::{Frame, Sources, Wait};

pub(super) struct Pattern {
    /// Whether it can be the cause of this finding, where a thread is in this wait.
    applies: fn(Kind, &Wait) -> bool,
    /// The library function that the user's code called. Of several, the outermost counts.
    call: Option<fn(&Frame) -> bool>,
    /// A frame that must lie further out.
    context: Option<fn(&Frame) -> bool>,
    /// The user's code must lie beyond the context too, which it does not for a thread's own body.
    called_back: bool,
    /// What the text of the user's innermost line must say.
    line: Option<fn(&str) -> bool>,
    /// Continues the summary. `{call}` and `{context}` are those frames, `{user}` is the user's
    /// innermost function, and `{callee}` the one that the context called.
    because: &'static str,
    /// The label of the user's line that entered the context.
    entered: &'static str,
    pub help: &'static str,
}

/// A pattern, as found in one of a finding's stacks.
pub(super) struct Known {
    pub pattern: &'static Pattern,
    /// The index of the group in [`Finding::threads`].
    pub group: usize,
    /// The index of the context in its stack, and the label of the line that entered it.
    pub context: Option<(usize, String)>,
    pub because: Option<String>,
}

pub(super) fn recognise(finding: &Finding, sources: &Sources) -> Option<Known> {
    PATTERNS.iter().find_map(|pattern| {
        let mut groups = finding.threads.iter().enumerate();
        groups.find_map(|(index, group)| pattern.find(finding.kind, index, group, sources))
    })
}

impl Pattern {
    fn find(
        &'static self,
        kind: Kind,
        index: usize,
        group: &Group,
        sources: &Sources,
    ) -> Option<Known> {
        (self.applies)(kind, group.wait.as_ref()?).then_some(())?;
        let stack = &group.stack[..];
        let user = (stack.iter().position(|frame| frame.user)).unwrap_or(stack.len());
        if let Some(says) = self.line {
            let Frame { file, line, .. } = stack.get(user)?;
            says(sources.get(file.as_ref()?)?.get(&(*line)?)?).then_some(())?;
        }
        let (context, because) = match self.context {
            Some(is_context) => {
                // Without debug information an inlined body has no frame, so none of the user's
                // need lie between the call and its context.
                let mut outwards = (user..stack.len()).chain(0..user);
                let context = outwards.find(|&at| is_context(&stack[at]))?;
                (Some(context), self.because_within(stack, user, context)?)
            }
            None if self.call.is_none_or(|call| stack[..user].iter().any(call)) => {
                (None, self.because.to_owned())
            }
            None => return None,
        };
        let entered = context.filter(|_| !self.entered.is_empty());
        Some(Known {
            pattern: self,
            group: index,
            context: entered.map(|context| (context, self.entered.to_owned())),
            because: Some(because).filter(|because| !because.is_empty()),
        })
    }

    /// [`Pattern::because`], filled in, if `stack` has the frames that it takes. `user` is the
    /// index of the user's innermost.
    fn because_within(&self, stack: &[Frame], user: usize, context: usize) -> Option<String> {
        if self.called_back && !stack[context + 1..].iter().any(|frame| frame.user) {
            return None;
        }
        let mut because = (self.because).replace("{context}", &short_name(&stack[context]));
        if let Some(is_call) = self.call {
            let call = stack[..user.min(context)].iter().rfind(|it| is_call(it))?;
            because = because.replace("{call}", &short_name(call));
        }
        match stack[..context].iter().rfind(|frame| frame.user) {
            Some(callee) => Some(
                because
                    .replace("{callee}", &short_name(callee))
                    .replace("{user}", &short_name(&stack[user])),
            ),
            None if because.contains("{callee}") => None,
            None => because.split(", called from").next().map(str::to_owned),
        }
    }
}

/// A function's name as a sentence has it: the last part, unless that says nothing by itself.
fn short_name(frame: &Frame) -> String {
    let name = frame.function.as_deref().unwrap_or("?");
    let mut parts = name.rsplit("::");
    let last = parts.next().unwrap_or(name);
    match (kokkos_construct(frame), parts.next()) {
        (Some(construct), _) => construct.to_owned(),
        (None, Some(scope))
            if last.starts_with("operator") || last.starts_with('{') || last == "drop" =>
        {
            format!("{scope}::{last}")
        }
        _ => last.to_owned(),
    }
}
