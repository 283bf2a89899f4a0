//! NVIDIA's machine code from Volta on: its text, and what one instruction does to one thread.
//!
//! This is the only part of the analysis that knows the instruction set. NVIDIA documents the
//! opcodes and not their operands, so what is here was checked against the compiler's output. Only
//! forms that are known exactly give known results. Any other form of a known opcode gives an
//! unknown result, and an unknown opcode is [`Class::Foreign`], which rules out any accusation.

mod bits;
mod convert;
mod estimate;
mod float;
mod integer;
mod machine;
mod memory;
mod opcodes;
mod state;
mod syntax;

pub use bits::Bits;
pub use convert::nearest;
pub use float::FloatOperands;
pub use integer::Compared;
pub use machine::{Effects, Surroundings, execute};
pub use memory::{Access, Operation, Space};
pub use opcodes::{Class, Flow};
pub use state::{Location, Register, State};
pub use syntax::Instruction;

/// A wait for other threads that the hardware keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Sync {
    /// One of a block's 16 barriers, for so many threads or else for all. `__syncthreads` is 0.
    Block { id: u32, count: Option<u32> },
    /// For some lanes of a warp. Collective ones match each other wherever they are in the code.
    Warp { mask: u32, collective: bool },
    /// For every thread of a cluster.
    Cluster,
    /// Where the compiler gathers the lanes that a branch has parted.
    Reconvergence,
}

impl Instruction {
    /// The wait that this is for a thread with these registers, if it is one.
    pub fn sync(&self, state: &State) -> Option<Sync> {
        self.arrives(state).filter(|_| !self.has("ARV"))
    }

    /// The same, even if it goes on without waiting for the others.
    pub fn arrives(&self, state: &State) -> Option<Sync> {
        if self.guard(state) == Some(false) {
            return None;
        }
        let number = |index: usize| self.operands.get(index)?.plain(state).get();
        Some(match self.opcode.as_str() {
            "BAR" => {
                // One register can hold both numbers, in a form that is not known.
                let is_packed = self.operands.len() > 1 && self.operands[0] == self.operands[1];
                let is_packed = is_packed && self.operands[0].register().is_some();
                let has_count = self.operands.get(1).is_some_and(|it| !it.is_predicate());
                Sync::Block {
                    id: number(0).filter(|_| !is_packed).unwrap_or_default() % 16,
                    count: number(1).filter(|&count| has_count && !is_packed && count != 0),
                }
            }
            "WARPSYNC" => Sync::Warp {
                mask: if self.has("ALL") {
                    u32::MAX
                } else {
                    number(0)?
                },
                collective: self.has("COLLECTIVE"),
            },
            "UCGABAR_WAIT" => Sync::Cluster,
            "BSYNC" => Sync::Reconvergence,
            _ => return None,
        })
    }

    /// Whether it waits for the threads of other warps.
    pub fn is_barrier(&self) -> bool {
        matches!(self.opcode.as_str(), "BAR" | "UCGABAR_WAIT")
    }

    /// Whether it lets the other lanes of its warp run, even those that wait to reconverge.
    pub fn yields(&self) -> bool {
        matches!(self.opcode.as_str(), "YIELD" | "NANOSLEEP")
    }

    /// Whether it passes one register on to another, unchanged.
    pub fn moves_register(&self) -> bool {
        let is_altered = |it: &syntax::Operand| it.negated || it.inverted || it.absolute;
        self.class == Class::Copy
            && matches!(self.opcode.as_str(), "MOV" | "IMAD" | "R2UR")
            && !self.operands.iter().any(is_altered)
    }

    /// Whether a warp that has come to a block barrier may run it before it stops to wait.
    pub fn may_pass_barrier(&self) -> bool {
        let computes = matches!(self.class, Class::Copy | Class::Integer | Class::Float);
        computes || self.opcode == "I2FP"
    }

    /// Whether such a warp may stop at it. These take a time that the compiler cannot count on.
    pub fn may_await_barrier(&self) -> bool {
        !self.may_pass_barrier() || self.opcode == "LDC" || self.is_double()
    }

    /// Whether it starts a copy that completes an mbarrier by itself.
    pub fn copies_in_bulk(&self) -> bool {
        ["UBLK", "UTMA"]
            .iter()
            .any(|it| self.opcode.starts_with(it))
    }
}
