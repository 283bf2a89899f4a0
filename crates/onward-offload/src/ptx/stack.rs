//! How much stack a function needs, with all that it calls.
//!
//! The threads of a team share their variables, which a GPU's own stack does not allow. So GCC keeps
//! a stack for each warp in global memory, with its pointer in `__nvptx_stacks`.

use std::collections::BTreeMap;

use super::function::Function;
use super::program::Program;

/// A function's part of the stack.
#[derive(Default)]
pub(super) struct Frame {
    /// The line that makes it, if there is one.
    pub at: Option<usize>,
    pub variables: usize,
    /// The bytes below the variables, for the arguments of variadic functions.
    pub arguments: usize,
}

impl Frame {
    /// The largest alignment of GCC's types.
    pub const ALIGNMENT: usize = 16;

    /// Gives `None` if its size is not fixed, or it has more than the usual alignment.
    pub fn of(function: &Function<'_>) -> Option<Self> {
        let size = |text: &str| {
            let bytes: u32 = text.parse().ok()?;
            Some((bytes as usize).next_multiple_of(Self::ALIGNMENT))
        };
        let mut frame = Self::default();
        for &at in [function.writers("%frame"), function.writers("%stack")]
            .concat()
            .iter()
        {
            let line = &function.lines[at];
            match (line.opcode, &line.operands[..]) {
                ("sub.u64", &["%frame", "%sspprev", bytes]) => {
                    (frame.at, frame.variables) = (Some(at), size(bytes)?);
                }
                ("sub.u64", &["%stack", "%frame", bytes]) => frame.arguments = size(bytes)?,
                // A `simd` loop moves to a stack in each lane's own memory, and back.
                ("sub.u64", &["%stack", lanes_stack, "8"]) if lanes_stack != "%stack" => {}
                ("ld.u64", &["%stack", saved]) if saved.ends_with("+ -8]") => {}
                _ => return None,
            }
        }
        Some(frame)
    }

    pub fn size(&self) -> usize {
        self.variables + self.arguments
    }
}

/// The functions that need nothing of GCC's device library but a stack.
pub(super) struct Leaves<'p, 'a> {
    program: &'p Program<'a>,
    depths: BTreeMap<(usize, &'a str), Option<usize>>,
}

/// The driver's own function behind `printf`. Its others, `malloc` and `free`, share a small heap,
/// which more threads at once might exhaust.
pub(super) const PRINT: &str = "vprintf";

/// Whether a function belongs to the device library, and uses its record of the thread or the team.
pub(super) fn needs_library(name: &str) -> bool {
    const STATELESS: [&str; 3] = [
        "omp_is_initial_device",
        "omp_get_device_num",
        "omp_get_wtime",
    ];
    let mut prefixes = ["GOMP_", "gomp_", "omp_"].into_iter();
    prefixes.any(|prefix| name.starts_with(prefix))
        && !STATELESS.contains(&name.trim_end_matches('_'))
}

impl<'p, 'a> Leaves<'p, 'a> {
    pub fn new(program: &'p Program<'a>) -> Self {
        Self {
            program,
            depths: BTreeMap::new(),
        }
    }

    /// The stack that a call from `unit` needs. Gives `None` unless the callee is such a function
    /// and the depth has a bound.
    fn depth(&mut self, unit: usize, callee: &str) -> Option<usize> {
        if callee == PRINT {
            return Some(0);
        }
        let definition = self.program.find(unit, callee);
        let definition = definition.filter(|_| !needs_library(callee))?;
        let key = (definition.unit, definition.name);
        if let Some(&known) = self.depths.get(&key) {
            return known;
        }
        // A recursive call finds this.
        self.depths.insert(key, None);
        let function = Function::parse(definition.text);
        let depth = function.and_then(|function| self.depth_of(definition.unit, &function));
        self.depths.insert(key, depth);
        depth
    }

    /// The same for a function of `unit` itself.
    pub fn depth_of(&mut self, unit: usize, function: &Function<'_>) -> Option<usize> {
        let mut deepest = 0;
        for call in function.calls()? {
            deepest = deepest.max(self.depth(unit, call.callee)?);
        }
        Some(Frame::of(function)?.size() + deepest)
    }
}
