//! Threads that do the same thing at the same line of the user's.

use std::collections::HashMap;
use std::hash::Hash;

use onward_stacks::Frame;

use super::Group;
use super::barriers::Barrier;
use super::survey::{Member, Standing, Survey};
use super::verdict::{Poll, Verdict};
use super::walk::Site;
use super::wording::{conjugate, count, own_frame};
use crate::sass::{Operation, Space, Sync};

const WORKING: &str = "compute";

/// The groups of a kernel, and who is in which.
pub struct Groups {
    pub all: Vec<Group>,
    /// By block, the group of each of its lanes.
    pub map: Vec<Vec<usize>>,
}

impl Groups {
    pub fn new(survey: &Survey) -> Self {
        let kernel = survey.kernel();
        let mut all: Vec<Group> = Vec::new();
        let mut by_line = HashMap::new();
        let mut by_site = HashMap::new();
        let mut join = |member: Member| {
            let (action, site) = describe(survey, member);
            let key = (action.clone(), site.clone());
            let index = *by_site.entry(key).or_insert_with(|| {
                let stack = site.stack(kernel);
                let lines = users_lines(&stack, *member.standing == Standing::Working);
                *by_line.entry((action.clone(), lines)).or_insert_with(|| {
                    let threads = 0;
                    all.push(Group {
                        threads,
                        action,
                        stack,
                    });
                    all.len() - 1
                })
            });
            all[index].threads += member.threads();
            index
        };
        let map = (0..kernel.blocks.len())
            .map(|position| survey.block(position).map(&mut join).collect());
        let map = map.collect();
        Self { all, map }
    }
}

/// What tells one group's stack from another's.
fn users_lines(stack: &[Frame], is_working: bool) -> Vec<impl Eq + Hash + use<>> {
    // Without lines, the instructions of a function that is at work are one place.
    let offset = |it: &Frame| (it.line.is_none() && !is_working).then_some(it.offset);
    let line = |it: &Frame| (it.function.clone(), it.file.clone(), it.line, offset(it));
    stack.iter().filter(|it| it.user).map(line).collect()
}

/// What a member does, as a verb in the plural, and where.
fn describe(survey: &Survey, member: Member) -> (String, Site) {
    let kernel = survey.kernel();
    let in_loop = |verdict: &Verdict| match verdict {
        Verdict::Endless(it) => Some(("go round the endless loop".to_owned(), it.test.clone())),
        Verdict::Poll(it) => Some((poll_action(it).to_owned(), it.site().clone())),
        Verdict::Working => None,
    };
    // Threads that meet inside a loop that they all go round are in that loop together.
    let together = member.sync() == Some(Sync::Reconvergence);
    let described = match member.standing {
        Standing::Working => None,
        Standing::Looping => in_loop(member.verdict),
        Standing::Waiting(barrier) => in_loop(member.verdict)
            .filter(|_| together)
            .or(Some(barrier_action(barrier))),
    };
    let otherwise = if kernel.is_disassembled() {
        WORKING
    } else {
        "stand here"
    };
    let place = kernel.places.get(member.lanes.place);
    described.unwrap_or_else(|| {
        (
            otherwise.to_owned(),
            place.map_or(Site::entry(kernel), Site::of),
        )
    })
}

pub fn poll_action(poll: &Poll) -> &'static str {
    match poll.load().map(|load| (load.operation, load.space)) {
        Some((Operation::Claim, _)) => "spin on a lock",
        Some((Operation::Mbarrier, _)) => "wait on an mbarrier",
        Some((_, Space::Shared)) => "poll shared memory",
        _ => "poll memory",
    }
}

fn barrier_action(barrier: &Barrier) -> (String, Site) {
    let (sync, site) = barrier
        .part_of
        .clone()
        .unwrap_or((barrier.sync, barrier.site.clone()));
    let action = match sync {
        Sync::Block { id: 0, count: None } => "wait at the barrier".to_owned(),
        Sync::Block { id, count: None } => format!("wait at named barrier {id}"),
        Sync::Block {
            id,
            count: Some(count),
        } => format!("wait for {count} threads at named barrier {id}"),
        Sync::Warp { mask, .. } => format!("wait for lanes {mask:#010x} of their warp"),
        Sync::Cluster => "wait at the cluster's barrier".to_owned(),
        Sync::Reconvergence => "wait for the rest of their warp".to_owned(),
    };
    (action, site)
}

impl Group {
    /// What they do, to follow their number: "wait at the barrier", or for one thread "waits ...".
    pub fn role(&self) -> String {
        conjugate(&self.action, self.threads)
    }

    /// Whether they compute, as against wait.
    pub fn is_working(&self) -> bool {
        self.action == WORKING
    }

    /// "256 threads".
    pub fn who(&self) -> String {
        count(self.threads, "thread")
    }

    /// The innermost call that is the user's.
    pub fn frame(&self) -> Option<&Frame> {
        own_frame(&self.stack)
    }
}
