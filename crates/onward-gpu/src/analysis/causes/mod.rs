//! From what the threads of a kernel do, to why it does not finish.

mod endless;
mod mismatch;
mod poll;

use std::collections::BTreeSet;

use super::groups::Groups;
use super::survey::{Member, Standing, Survey};
use super::walk::Site;
use super::{Cause, Finding};
use crate::snapshot::{GpuSnapshot, Kernel};

pub struct Causes<'a> {
    pub snapshot: &'a GpuSnapshot,
    pub survey: &'a Survey<'a>,
    pub groups: &'a Groups,
    /// The kernel's index.
    pub index: usize,
}

impl<'a> Causes<'a> {
    fn kernel(&self) -> &'a Kernel {
        self.survey.kernel()
    }

    /// Each member of a block with its group.
    fn block(
        &self,
        position: usize,
    ) -> impl Iterator<Item = (Member<'a>, usize)> + Clone + use<'a> {
        self.survey
            .block(position)
            .zip(self.groups.map[position].iter().copied())
    }

    fn members(&self) -> impl Iterator<Item = (Member<'a>, usize)> {
        (0..self.groups.map.len()).flat_map(|position| self.block(position))
    }

    /// `all_stuck` says that no thread of the process's kernels works or was seen to move.
    pub fn find(&self, all_stuck: bool) -> Option<Finding> {
        let mut finding = match self.endless(all_stuck) {
            Some(finding) => finding,
            None if all_stuck => self.mismatch().or_else(|| self.poll())?,
            None => return None,
        };
        finding.summary = format!("in kernel `{}`, {}", self.kernel().name, finding.summary);
        if finding.cause != Cause::EndlessLoop && self.snapshot.moved.is_none() {
            let doubt = "the GPU was seen only once, and a wait that has just begun looks the same";
            finding.notes.push(doubt.to_owned());
        }
        Some(finding)
    }

    /// A finding that these groups make. All others are its victims.
    fn finding(
        &self,
        cause: Cause,
        summary: String,
        help: &'static str,
        culprits: &[usize],
    ) -> Finding {
        let all = &self.groups.all;
        let waiting = self
            .members()
            .filter(|(it, _)| *it.standing != Standing::Working);
        let victims: BTreeSet<usize> = waiting
            .map(|it| it.1)
            .filter(|it| !culprits.contains(it))
            .collect();
        Finding {
            kernel: self.index,
            cause,
            proved: false,
            summary,
            help,
            threads: culprits.iter().map(|&index| all[index].clone()).collect(),
            victims: victims
                .into_iter()
                .map(|index| all[index].clone())
                .collect(),
            related: Vec::new(),
            awaits_host: false,
            notes: Vec::new(),
        }
    }

    fn relate(&self, finding: &mut Finding, site: &Site, label: &'static str) {
        finding.related.push((site.stack(self.kernel()), label));
    }
}
