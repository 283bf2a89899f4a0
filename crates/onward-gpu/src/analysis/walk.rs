//! Every path that a thread may take from where it stands, with what is known of it on the way.
//!
//! This is conditional constant propagation that starts from a thread's real registers. A branch
//! whose condition is known is followed one way only. Where paths meet, what they disagree on
//! becomes unknown, so a counter does and a value at a fixed point does not. Calls are followed,
//! with a copy of the callee for each chain of calls. The result covers all that the thread can
//! really do.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::program::{Loop, Program};
use crate::sass::{Class, Effects, Flow, Instruction, Register, State, Surroundings, execute};
use crate::snapshot::{INSTRUCTION, Kernel, Place};

/// The lap from which all laps share their nodes. The rest of the present lap and one whole lap
/// come first, apart, so that stale registers do not blur the steady state.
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
    /// It may print, or fail an assertion. That spoils a proof, but is no way for a healthy loop to
    /// end.
    pub calls_driver: bool,
    /// After how many steady laps the nodes are used again.
    pub period: u8,
    index: HashMap<(Site, u8), usize>,
    pending: BTreeSet<usize>,
}

/// What a walk is of.
#[derive(Clone, Copy)]
pub struct Course<'a> {
    pub program: &'a Program<'a>,
    pub around: Surroundings<'a>,
    /// The loop that it keeps to. Without one, it goes on to the thread's end.
    pub within: Option<Loop<'a>>,
}

/// Where an instruction may take a thread.
enum Outcome {
    Goes(Site, State),
    Exits,
    Aborts,
}

impl Course<'_> {
    /// Gives up at a jump that cannot be followed, when the budget is spent, and in a loop at an
    /// instruction that is not known.
    pub fn walk(self, from: Site, state: State) -> Option<Walk> {
        let mut walk = Walk::starting(from, state, 1);
        while let Some(index) = walk.pending.pop_first() {
            self.visit(&mut walk, index)?;
        }
        Some(walk)
    }

    /// The same with so many steady laps kept apart, if the thread then never leaves.
    pub fn cycle(self, from: Site, state: State, period: u8) -> Option<Walk> {
        let mut walk = Walk::starting(from, state, period);
        while let Some(index) = walk.pending.pop_first() {
            self.visit(&mut walk, index)?;
            if walk.nodes[index].leaves {
                return None;
            }
        }
        Some(walk)
    }

    fn visit(self, walk: &mut Walk, index: usize) -> Option<()> {
        self.program.spend(1)?;
        let node = &walk.nodes[index];
        let (site, lap, mut state) = (node.site.clone(), node.lap, node.state.clone());
        let instruction = self.program.at(site.pc)?;
        let saves = self.program.saves_at(site.pc);
        let effects = execute(instruction, &mut state, self.around, saves);
        let is_lost = effects.class == Class::Foreign && self.within.is_some();
        if is_lost || walk.nodes.len() >= MOST_NODES {
            return None;
        }
        walk.calls_driver |= effects.class == Class::Print;
        for outcome in outcomes(instruction, &site, effects.executed, state)? {
            match outcome {
                Outcome::Goes(to, state) if self.within.is_none_or(|it| stays(&it, &to)) => {
                    let starts_lap = self.within.is_some_and(|it| starts(&it, &to));
                    let lap = if starts_lap { walk.lap_after(lap) } else { lap };
                    let to = walk.reach(to, lap, state);
                    if !walk.nodes[index].next.contains(&to) {
                        walk.nodes[index].next.push(to);
                    }
                }
                Outcome::Goes(to, _) if self.program.aborts_from(to.pc) => walk.calls_driver = true,
                Outcome::Aborts => walk.calls_driver = true,
                Outcome::Goes(..) | Outcome::Exits => walk.nodes[index].leaves = true,
            }
        }
        walk.nodes[index].effects = effects;
        Some(())
    }
}

/// Where a thread goes if an instruction is skipped and if it is not, as far as each can happen.
/// Nothing if it cannot be followed.
fn outcomes(
    instruction: &Instruction,
    site: &Site,
    executed: Option<bool>,
    state: State,
) -> Option<Vec<Outcome>> {
    let (flow, next) = (instruction.flow(), site.ahead(1));
    if flow == Flow::Next || executed == Some(false) {
        return Some(vec![Outcome::Goes(next, state)]);
    }
    let assuming = |mut state: State, executed| {
        if instruction.guard_decides() {
            instruction.assume_guard(&mut state, executed);
        }
        state
    };
    let skipped = executed.is_none().then(|| assuming(state.clone(), false));
    let skipped = skipped.map(|state| Outcome::Goes(next.clone(), state));
    let mut state = assuming(state, true);
    let taken = match flow {
        Flow::Next | Flow::Call { target: None, .. } => Outcome::Goes(next, state),
        Flow::Jump(target) => Outcome::Goes(site.at(target), state),
        Flow::Call { target, .. } if site.callers.len() < DEEPEST_CALL => {
            let (pc, callers) = (target?, [&[next.pc], &site.callers[..]].concat().into());
            Outcome::Goes(Site { pc, callers }, state)
        }
        Flow::Return => {
            state.pop_frame();
            let (&pc, callers) = site.callers.split_first()?;
            let callers = callers.into();
            Outcome::Goes(Site { pc, callers }, state)
        }
        Flow::Exit => Outcome::Exits,
        Flow::Abort => Outcome::Aborts,
        Flow::Call { .. } | Flow::Unknown => return None,
    };
    Some(skipped.into_iter().chain([taken]).collect())
}

impl Walk {
    /// Walks the whole kernel, for any of its threads.
    pub fn from_entry(program: &Program, stack: u32) -> Option<Self> {
        Self::from_entry_as(program, stack, None)
    }

    /// The same for the thread with this `blockIdx` and `threadIdx`.
    pub fn from_entry_as(
        program: &Program,
        stack: u32,
        identity: Option<([u32; 3], [u32; 3])>,
    ) -> Option<Self> {
        let mut around = Surroundings::of(program.kernel);
        around.identity = identity;
        let course = Course {
            program,
            around,
            within: None,
        };
        let mut state = State::default();
        state.set(Register::STACK_POINTER, stack.into());
        // A kernel's first instruction loads the stack pointer, from a constant that may be
        // missing.
        course.walk(Site::entry(program.kernel).ahead(1), state)
    }

    fn starting(from: Site, state: State, period: u8) -> Self {
        let mut walk = Self {
            period,
            ..Self::default()
        };
        walk.reach(from, 0, state);
        walk
    }

    fn lap_after(&self, lap: u8) -> u8 {
        if lap + 1 < STEADY + self.period {
            lap + 1
        } else {
            STEADY
        }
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

    /// The node of a site, in the present lap or in a walk that keeps to no loop.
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

    /// By node, whether it can be reached from some without passing one that is barred.
    pub fn reachable(&self, mut from: Vec<usize>, is_barred: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        while let Some(index) = from.pop() {
            let node = &self.nodes[index];
            if !std::mem::replace(&mut reached[index], true) && !is_barred(node) {
                from.extend(&node.next);
            }
        }
        reached
    }
}

fn starts(within: &Loop, site: &Site) -> bool {
    within.depth == site.callers.len() && within.header() == site.pc
}

pub fn stays(within: &Loop, site: &Site) -> bool {
    let depth = site.callers.len();
    depth > within.depth || (depth == within.depth && within.contains(site.pc))
}
