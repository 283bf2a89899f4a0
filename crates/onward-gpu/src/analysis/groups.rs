//! Threads that do the same thing at the same line of the user's, and the words for it.

use std::collections::HashMap;

use onward_stacks::Frame;

use super::Group;
use super::barriers::Barrier;
use super::looping::{Poll, Verdict};
use super::survey::{Member, Standing, Survey};
use super::walk::Site;
use crate::sass::{Operation, Space, Sync};
use crate::snapshot::Kernel;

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
            let index = *by_site
                .entry((action.clone(), site.clone()))
                .or_insert_with(|| {
                    let stack = site.stack(kernel);
                    let users = stack.iter().filter(|frame| frame.user);
                    // Without lines, the instructions of a function that is at work are one place.
                    let offset = |it: &Frame| {
                        it.offset
                            * u64::from(it.line.is_none() && *member.standing != Standing::Working)
                    };
                    let lines: Vec<_> = users
                        .map(|it| (it.function.clone(), it.file.clone(), it.line, offset(it)))
                        .collect();
                    *by_line.entry((action.clone(), lines)).or_insert_with(|| {
                        all.push(Group {
                            threads: 0,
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

/// What a member does, as a verb in the plural, and where.
fn describe(survey: &Survey, member: Member) -> (String, Site) {
    let kernel = survey.kernel();
    let in_loop = |verdict: &Verdict| match verdict {
        Verdict::Endless(it) => Some(("go round the endless loop".to_owned(), it.test.clone())),
        Verdict::Poll(it) => Some((poll_action(it).to_owned(), poll_site(it).clone())),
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

pub fn poll_site(poll: &Poll) -> &Site {
    poll.loads.first().map_or(&poll.test, |(site, _)| site)
}

pub fn poll_action(poll: &Poll) -> &'static str {
    match poll
        .loads
        .first()
        .map(|(_, load)| (load.operation, load.space))
    {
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

pub fn own_frame(stack: &[Frame]) -> Option<&Frame> {
    stack.iter().find(|frame| frame.user).or(stack.last())
}

pub fn conjugate(action: &str, threads: u64) -> String {
    let (verb, rest) = action.split_at(action.find(' ').unwrap_or(action.len()));
    match (threads, verb) {
        (1, "go" | "do") => format!("{verb}es{rest}"),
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
