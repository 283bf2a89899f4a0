//! Every path that a thread may take from where it stands, with what is known of it on the way.
//!
//! This is conditional constant propagation that starts from a thread's real registers. A branch
//! whose condition is known is followed one way only. Where paths meet, what they disagree on becomes
//! unknown, so a counter does and a value at a fixed point does not. Calls are followed, with a copy
//! of the callee for each chain of calls. The result covers all that the thread can really do.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::program::{Loop, Program};
use crate::sass::{Class, Effects, Flow, Register, State, Surroundings, execute};
use crate::snapshot::{INSTRUCTION, Kernel, Place};

/// The lap from which all laps share their nodes. The rest of the present lap and one whole lap come
/// first, apart, so that stale registers do not blur the steady state.
const STEADY: u8 = 2;
/// A node holds a thread's registers and stack, so this many take about 100 MB at worst. A libcu++
/// wait in a debug build has 15,000.
const MOST_NODES: usize = 30_000;
/// libcu++ goes about 15 calls deep in a debug build. Much more is recursion.
const DEEPEST_CALL: usize = 48;

/// A stack pointer to start from where the real one is not known. Any aligned value would serve.
pub const TRIAL_STACK: u32 = 0x80_0000;

/// An instruction, as reached through certain calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    pub pc: u64,
    /// The return addresses, innermost first.
    pub callers: Rc<[u64]>,
}

impl Site {
    pub fn of(place: &Place) -> Self {
        Self {
            pc: place.pc,
            callers: place.callers[..].into(),
        }
    }

    pub fn entry(kernel: &Kernel) -> Self {
        Self {
            pc: kernel.entry,
            callers: [].into(),
        }
    }

    /// Another instruction, under the same calls.
    pub fn at(&self, pc: u64) -> Self {
        Self {
            pc,
            callers: self.callers.clone(),
        }
    }

    /// The instruction so many after this one.
    pub fn ahead(&self, instructions: i64) -> Self {
        self.at(self
            .pc
            .wrapping_add_signed(instructions * INSTRUCTION as i64))
    }

    pub fn stack(&self, kernel: &Kernel) -> Vec<onward_stacks::Frame> {
        kernel.stack(self.pc, &self.callers)
    }
}

pub struct Node {
    pub site: Site,
    lap: u8,
    /// What is known before the instruction.
    pub state: State,
    pub effects: Effects,
    pub next: Vec<usize>,
    /// The thread may go from here out of the loop, or exit.
    pub leaves: bool,
}

#[derive(Default)]
pub struct Walk {
    /// The first is where the thread stands.
    pub nodes: Vec<Node>,
    /// An assertion may fail. That spoils a proof, but is no way for a healthy loop to end.
    pub can_abort: bool,
    index: HashMap<(Site, u8), usize>,
    pending: BTreeSet<usize>,
}

impl Walk {
    /// Walks to the thread's end, or as long as it stays `within` a loop.
    ///
    /// Gives up at a jump that cannot be followed, when the budget is spent, and in a loop at an
    /// instruction that is not known.
    pub fn new(
        program: &Program,
        around: Surroundings,
        from: Site,
        state: State,
        within: Option<Loop>,
    ) -> Option<Self> {
        let mut walk = Self::default();
        walk.reach(from, 0, state);
        while let Some(index) = walk.pending.pop_first() {
            program
                .spend(1)
                .filter(|()| walk.nodes.len() < MOST_NODES)?;
            let Node {
                site, lap, state, ..
            } = &walk.nodes[index];
            let (site, lap, mut state) = (site.clone(), *lap, state.clone());
            let instruction = program.at(site.pc)?;
            let effects = execute(instruction, &mut state, around, program.saves_at(site.pc));
            if effects.class == Class::Foreign && within.is_some() {
                return None;
            }

            let next = site.ahead(1);
            let mut successors = Vec::new();
            let flow = instruction.flow();
            if flow != Flow::Next && effects.executed != Some(true) {
                let mut state = state.clone();
                if effects.executed.is_none() && instruction.guard_decides() {
                    instruction.assume_guard(&mut state, false);
                }
                successors.push((Some(next.clone()), state));
            }
            if flow == Flow::Next || effects.executed != Some(false) {
                if flow != Flow::Next && instruction.guard_decides() {
                    instruction.assume_guard(&mut state, true);
                }
                let to = match flow {
                    Flow::Next | Flow::Call { target: None, .. } => Some(next),
                    Flow::Jump(target) => Some(site.at(target)),
                    Flow::Call {
                        target: Some(pc), ..
                    } if site.callers.len() < DEEPEST_CALL => Some(Site {
                        pc,
                        callers: [&[next.pc], &site.callers[..]].concat().into(),
                    }),
                    Flow::Return => {
                        state.pop_frame();
                        let (&pc, callers) = site.callers.split_first()?;
                        Some(Site {
                            pc,
                            callers: callers.into(),
                        })
                    }
                    Flow::Exit | Flow::Abort => None,
                    Flow::Call { .. } | Flow::Unknown => return None,
                };
                walk.can_abort |= flow == Flow::Abort;
                successors.extend((flow != Flow::Abort).then_some((to, state)));
            }

            walk.nodes[index].effects = effects;
            for (to, state) in successors {
                let Some(to) = to.filter(|to| within.is_none_or(|it| stays(&it, to))) else {
                    walk.nodes[index].leaves = true;
                    continue;
                };
                let starts_lap =
                    within.is_some_and(|it| it.depth == to.callers.len() && it.header() == to.pc);
                let to = walk.reach(to, STEADY.min(lap + u8::from(starts_lap)), state);
                if !walk.nodes[index].next.contains(&to) {
                    walk.nodes[index].next.push(to);
                }
            }
        }
        Some(walk)
    }

    /// Walks the whole kernel, for any of its threads.
    pub fn from_entry(program: &Program, stack: u32) -> Option<Self> {
        let any_thread = Surroundings {
            kernel: program.kernel,
            identity: None,
            memory: &[],
        };
        let mut state = State::default();
        state.set(Register::STACK_POINTER, stack.into());
        // A kernel's first instruction loads the stack pointer, from a constant that may be missing.
        Self::new(
            program,
            any_thread,
            Site::entry(program.kernel).ahead(1),
            state,
            None,
        )
    }

    fn reach(&mut self, site: Site, lap: u8, state: State) -> usize {
        let fresh = self.nodes.len();
        let index = *self.index.entry((site.clone(), lap)).or_insert(fresh);
        if index == fresh {
            let effects = Effects::default();
            self.nodes.push(Node {
                site,
                lap,
                state,
                effects,
                next: Vec::new(),
                leaves: false,
            });
        } else if !self.nodes[index].state.join(&state) {
            return index;
        }
        self.pending.insert(index);
        index
    }

    /// The node of a site, in a walk that is not confined to a loop.
    pub fn node(&self, site: &Site) -> Option<&Node> {
        Some(&self.nodes[*self.index.get(&(site.clone(), 0))?])
    }

    /// The node of a site in the steady laps.
    pub fn steady(&self, site: &Site) -> Option<usize> {
        self.index.get(&(site.clone(), STEADY)).copied()
    }

    pub fn can_leave(&self) -> bool {
        self.nodes.iter().any(|node| node.leaves)
    }
}

pub fn stays(within: &Loop, site: &Site) -> bool {
    let depth = site.callers.len();
    depth > within.depth || (depth == within.depth && within.contains(site.pc))
}
