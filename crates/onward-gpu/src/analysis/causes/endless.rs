//! A thread in a loop that cannot end.

use super::Causes;
use crate::analysis::survey::Standing;
use crate::analysis::verdict::{Certainty, Endless, Verdict};
use crate::analysis::wording::Places;
use crate::analysis::{Cause, Finding};

impl Causes<'_> {
    pub(super) fn endless(&self, all_stuck: bool) -> Option<Finding> {
        let loops = self.members().filter_map(|(it, group)| match it.verdict {
            Verdict::Endless(endless) if *it.standing == Standing::Looping => {
                Some((endless, group))
            }
            _ => None,
        });
        let (endless, group) = loops.min_by_key(|(it, _)| doubt(it, all_stuck).is_some())?;
        let (place, reason) = (
            Places::default().site(self.kernel(), &endless.test),
            &endless.reason,
        );
        let summary = format!("the loop at {place} cannot end: {}", reason.text);
        let mut finding = self.finding(Cause::EndlessLoop, summary, reason.help, &[group]);
        if let Some(update) = &reason.update {
            self.relate(&mut finding, update, "brings the exit no nearer");
        }
        match doubt(endless, all_stuck) {
            Some(doubt) => finding.notes.push(doubt.to_owned()),
            None => finding.proved = true,
        }
        Some(finding)
    }
}

/// Why it is not proved, unless it is.
fn doubt(endless: &Endless, all_stuck: bool) -> Option<&'static str> {
    Some(match endless.certainty {
        Certainty::Proved => return None,
        Certainty::NoExit { idle: true } if all_stuck => return None,
        Certainty::NoExit { .. } => "a kernel may be meant to run until its process ends",
        Certainty::GivenMemory => {
            "the loop would end if something else wrote to the memory that it reads"
        }
        Certainty::GivenEstimates => {
            "the test rests on a division, a root or the like, whose steps are not all documented"
        }
        Certainty::GivenCalls => "the loop prints or asserts, and a failed assertion would end it",
    })
}
