//! A kernel's instructions, and the loops among them.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::iter::successors;

use petgraph::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::sass::{Flow, Instruction};
use crate::snapshot::{INSTRUCTION, Kernel};

/// The instructions that may be executed for one kernel, which takes about a second. Threads that
/// are left unexamined count as working.
const STEPS: usize = 2_000_000;
/// Deeper than any real nest of loops. It bounds the work on code that is all jumps.
const DEEPEST_NEST: usize = 24;
/// A failed assertion takes up to about 40 instructions to pass its five arguments.
const LONGEST_ABORT: usize = 64;

pub struct Program<'a> {
    pub kernel: &'a Kernel,
    functions: Vec<Function>,
    steps: Cell<usize>,
}

struct Function {
    address: u64,
    instructions: Vec<Instruction>,
    /// Whether each one stores a register that the function loads again from the same place.
    saves: Vec<bool>,
    nest: OnceCell<Nest>,
}

struct Nest {
    /// By instruction, the innermost loop that has it.
    innermost: Vec<Option<usize>>,
    loops: Vec<Cycle>,
}

struct Cycle {
    header: usize,
    parent: Option<usize>,
    has_exit: bool,
}

/// A loop in one function, with all that it calls.
#[derive(Clone, Copy)]
pub struct Loop<'a> {
    function: &'a Function,
    id: usize,
    /// How many calls deep that function is.
    pub depth: usize,
}

impl<'a> Program<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        let functions = kernel.code.iter().map(|code| {
            let instructions: Vec<_> = code
                .instructions
                .iter()
                .map(|it| Instruction::parse(it))
                .collect();
            let reloaded: HashSet<_> = instructions
                .iter()
                .filter_map(Instruction::reloads)
                .collect();
            let saves = |it: &Instruction| it.spills().is_some_and(|it| reloaded.contains(&it));
            Function {
                address: code.address,
                saves: instructions
                    .iter()
                    .map(|it| code.address != kernel.entry && saves(it))
                    .collect(),
                instructions,
                nest: OnceCell::new(),
            }
        });
        Self {
            kernel,
            functions: functions.collect(),
            steps: Cell::new(STEPS),
        }
    }

    fn find(&self, address: u64) -> Option<(&Function, usize)> {
        self.functions
            .iter()
            .find_map(|it| Some((it, it.index(address)?)))
    }

    pub fn at(&self, address: u64) -> Option<&Instruction> {
        self.find(address)
            .map(|(function, index)| &function.instructions[index])
    }

    /// Whether the instruction is a function saving one of its caller's registers.
    pub fn saves_at(&self, address: u64) -> bool {
        self.find(address)
            .is_some_and(|(function, index)| function.saves[index])
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.functions
            .iter()
            .flat_map(|function| &function.instructions)
    }

    /// Takes some steps from the budget, if it has them.
    pub fn spend(&self, steps: usize) -> Option<()> {
        let left = self.steps.get().checked_sub(steps);
        self.steps.set(left.unwrap_or_default());
        left.map(drop)
    }

    /// The share of the budget that is gone.
    pub fn spent(&self) -> f64 {
        1.0 - self.steps.get() as f64 / STEPS as f64
    }

    /// Whether the code from here on does nothing but end the kernel with an error.
    pub fn aborts_from(&self, address: u64) -> bool {
        self.find(address)
            .is_some_and(|(function, index)| function.aborts_from(index))
    }

    /// The loops that a thread is in, innermost first, those of its callers included.
    pub fn loops_around(&self, pc: u64, callers: &[u64]) -> Vec<Loop<'_>> {
        let calls = callers.iter().map(|to| to.wrapping_sub(INSTRUCTION));
        let frames = [pc].into_iter().chain(calls).zip((0..=callers.len()).rev());
        let frames = frames.filter_map(|(address, depth)| Some((self.find(address)?, depth)));
        let loops = frames.flat_map(|((function, index), depth)| {
            function.nest().around(index).map(move |id| Loop {
                function,
                id,
                depth,
            })
        });
        loops.collect()
    }
}

impl Function {
    fn index(&self, address: u64) -> Option<usize> {
        let offset = address.checked_sub(self.address)?;
        let index = (offset / INSTRUCTION) as usize;
        (offset % INSTRUCTION == 0 && index < self.instructions.len()).then_some(index)
    }

    /// Where an instruction can lead, a call being one step. Nothing stands for out of the
    /// function.
    fn successors(&self, index: usize) -> impl Iterator<Item = Option<usize>> {
        let instruction = &self.instructions[index];
        let next = Some(index + 1).filter(|&next| next < self.instructions.len());
        let taken = match instruction.flow() {
            Flow::Next | Flow::Call { .. } => next,
            Flow::Jump(target) => self.index(target),
            Flow::Return | Flow::Exit | Flow::Abort | Flow::Unknown => None,
        };
        [taken]
            .into_iter()
            .chain((!instruction.is_unconditional()).then_some(next))
    }

    fn aborts_from(&self, index: usize) -> bool {
        let only_next = |&index: &usize| {
            let mut all = self.successors(index);
            all.next()?.filter(|_| all.next().is_none())
        };
        let last = successors(Some(index), only_next)
            .take(LONGEST_ABORT)
            .last();
        let last = &self.instructions[last.unwrap_or(index)];
        last.flow() == Flow::Abort && last.is_unconditional()
    }

    /// Whether an instruction can lead out of these, which are in order, other than to an error.
    fn leaves(&self, index: usize, members: &[usize]) -> bool {
        self.successors(index).any(|to| match to {
            Some(to) => members.binary_search(&to).is_err() && !self.aborts_from(to),
            None => self.instructions[index].flow() != Flow::Abort,
        })
    }

    fn nest(&self) -> &Nest {
        self.nest.get_or_init(|| Nest::of(self))
    }
}

/// The ways from one instruction to another.
type Graph = DiGraphMap<usize, ()>;

impl Nest {
    /// A loop is a strongly connected component. Cutting its last edge back to where it is entered
    /// leaves the loops within it, even one that starts at the same instruction.
    fn of(function: &Function) -> Self {
        let count = function.instructions.len();
        let edges = |from| {
            function
                .successors(from)
                .flatten()
                .map(move |to| (from, to))
        };
        let whole = Graph::from_edges((0..count).flat_map(edges));
        let mut nest = Self {
            innermost: vec![None; count],
            loops: Vec::new(),
        };
        let mut pending = vec![(whole.clone(), None, 0)];
        while let Some((graph, parent, depth)) = pending.pop() {
            let is_loop = |it: &Vec<usize>| it.len() > 1 || graph.contains_edge(it[0], it[0]);
            for mut members in kosaraju_scc(&graph).into_iter().filter(is_loop) {
                members.sort_unstable();
                let (header, body) = cut_open(&members, &graph, &whole);
                let id = Some(nest.loops.len());
                nest.loops.push(Cycle {
                    header,
                    parent,
                    has_exit: members.iter().any(|&it| function.leaves(it, &members)),
                });
                members.iter().for_each(|&index| nest.innermost[index] = id);
                if depth < DEEPEST_NEST {
                    pending.push((body, id, depth + 1));
                }
            }
        }
        nest
    }

    fn around(&self, index: usize) -> impl Iterator<Item = usize> {
        successors(self.innermost[index], |&id| self.loops[id].parent)
    }
}

/// Where a component of `graph` is entered, and its edges without the last one back to there.
fn cut_open(members: &[usize], graph: &Graph, whole: &Graph) -> (usize, Graph) {
    let inside = |index: usize| members.binary_search(&index).is_ok();
    let is_entered = |&&it: &&usize| !whole.neighbors_directed(it, Incoming).all(inside);
    let header = *members.iter().find(is_entered).unwrap_or(&members[0]);
    let edges = members.iter().flat_map(|&from| graph.edges(from));
    let edges = edges.filter(|edge| inside(edge.1));
    let mut body = Graph::from_edges(edges.map(|(from, to, ())| (from, to)));
    let latch = body.neighbors_directed(header, Incoming).max();
    body.remove_edge(latch.unwrap_or(header), header);
    (header, body)
}

impl Loop<'_> {
    fn cycle(&self) -> &Cycle {
        &self.function.nest().loops[self.id]
    }

    /// The address at which each lap starts.
    pub fn header(&self) -> u64 {
        self.function.address + self.cycle().header as u64 * INSTRUCTION
    }

    /// Whether its own code has any way out, other than an error.
    pub fn has_exit(&self) -> bool {
        self.cycle().has_exit
    }

    /// Whether an instruction of its function belongs to it.
    pub fn contains(&self, address: u64) -> bool {
        let index = self.function.index(address);
        index.is_some_and(|index| self.function.nest().around(index).any(|id| id == self.id))
    }
}
