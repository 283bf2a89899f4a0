//! What an opcode says of an instruction: its sort, where it leads, and the shape of its operands.

use super::syntax::{Operand, Value};
use super::{Instruction, State};

/// What sort of thing an instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    /// It moves a value unchanged.
    Copy,
    Integer,
    Float,
    /// It converts or estimates a floating-point number, as integer division also does.
    Conversion,
    /// It reads a special register.
    Special,
    /// Its result depends on other threads.
    Collective,
    Memory,
    /// It branches, calls, returns or exits.
    Control,
    /// It calls `printf`, which returns and changes nothing of the program's.
    Print,
    /// It changes no register: a fence, a barrier or a pause.
    Inert,
    /// It is not known, and may do anything.
    #[default]
    Foreign,
}

impl Class {
    #[rustfmt::skip]
    pub(super) fn of(opcode: &str, modifiers: &[String], operands: &[Operand]) -> Self {
        match opcode {
            "MOV" | "R2UR" | "LDC" | "LDCU" | "BMOV" => Self::Copy,
            "IMAD" if modifiers.iter().any(|it| it == "MOV") => Self::Copy,
            // The compiler loads constants with this one.
            "HFMA2" if operands.get(2).is_some_and(|it| it.value == Value::Zero) => Self::Integer,
            "IADD" | "IADD3" | "VIADD" | "IMAD" | "ISETP" | "LEA" | "LOP3" | "PLOP3" | "PRMT"
            | "SHF" | "SEL" | "FSEL" | "IMNMX" | "VIMNMX" | "VIMNMX3" | "VIADDMNMX" | "IABS"
            | "POPC" | "FLO" | "BREV" | "BMSK" | "SGXT" | "QSPC" | "I2I" | "IDP"
            | "VABSDIFF" => Self::Integer,
            "FADD" | "FMUL" | "FFMA" | "FSETP" | "FSET" | "FMNMX" | "FCHK" | "FRND" | "DADD"
            | "DMUL" | "DFMA" | "DSETP" | "HADD2" | "HMUL2" | "HFMA2" | "HSETP2" | "HSET2"
            | "HMNMX2" => Self::Float,
            "MUFU" | "F2F" | "F2FP" | "F2I" | "I2F" | "I2FP" => Self::Conversion,
            "S2R" | "S2UR" | "CS2R" | "CS2UR" | "LEPC" => Self::Special,
            "SHFL" | "VOTE" | "VOTEU" | "MATCH" | "REDUX" | "ELECT" | "B2R" => Self::Collective,
            "LD" | "LDG" | "LDS" | "LDL" | "ST" | "STG" | "STS" | "STL" | "ATOM" | "ATOMG"
            | "ATOMS" | "RED" | "REDG" | "SYNCS" => Self::Memory,
            "CALL" if operands.last().is_some_and(|it| it.value == Value::Print) => Self::Print,
            "BRA" | "BRX" | "BRXU" | "JMP" | "JMX" | "JMXU" | "CALL" | "RET" | "EXIT" | "BPT"
            | "KILL" => Self::Control,
            "NOP" | "YIELD" | "NANOSLEEP" | "BAR" | "WARPSYNC" | "ENDCOLLECTIVE" | "BSSY"
            | "BSYNC" | "BREAK" | "MEMBAR" | "FENCE" | "CCTL" | "ERRBAR" | "CGAERRBAR" | "DEPBAR"
            | "UCGABAR_ARV" | "UCGABAR_WAIT" | "PMTRIG" => Self::Inert,
            _ => Self::Foreign,
        }
    }
}

/// Where a thread goes if it executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump(u64),
    /// To an absolute address, by the ABI, or else to a helper with conventions of its own.
    Call {
        target: Option<u64>,
        by_abi: bool,
    },
    Return,
    Exit,
    /// It ends the whole kernel with an error.
    Abort,
    /// To an address that it has computed.
    Unknown,
}

impl Instruction {
    pub fn flow(&self) -> Flow {
        let is_direct =
            (self.operands.iter()).all(|it| it.register().is_none() || it.is_predicate());
        let target = match self.operands.last().map(|it| &it.value) {
            Some(&Value::Integer(target)) => Some(target as u64),
            Some(Value::FailedAssertion) if self.opcode == "CALL" => return Flow::Abort,
            _ => None,
        };
        match self.opcode.as_str() {
            _ if self.class != Class::Control => Flow::Next,
            "BRA" => target.map_or(Flow::Unknown, Flow::Jump),
            "CALL" => Flow::Call {
                target: target.filter(|_| is_direct),
                by_abi: self.has("ABS"),
            },
            "RET" => Flow::Return,
            "EXIT" | "KILL" => Flow::Exit,
            "BPT" => Flow::Abort,
            _ => Flow::Unknown,
        }
    }

    /// Whether its guard alone decides where a thread goes.
    pub fn guard_decides(&self) -> bool {
        let mut state = State::default();
        self.assume_guard(&mut state, true);
        is_taken(self, &state) == Some(true)
    }

    /// Whether every thread that comes to it executes it.
    pub fn is_unconditional(&self) -> bool {
        is_taken(self, &State::default()) == Some(true)
    }
}

/// Whether a branch or the like is taken. It can have a second predicate among its operands.
pub(super) fn is_taken(instruction: &Instruction, state: &State) -> Option<bool> {
    let conditions = instruction.operands.iter().filter(|it| it.is_predicate());
    let conditions = conditions.map(|it| it.plain(state).truth());
    let own = conditions
        .chain([instruction.guard(state)])
        .fold(Some(true), and);
    // These ask whether the warp has diverged, or whether any or all of its lanes would branch.
    let asks_warp = instruction.has_any(&["DIV", "CONV", "ANY", "ALL"]);
    own.filter(|_| !asks_warp)
}

pub(super) fn and(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    match (a, b) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        _ => a.and(b),
    }
}

impl Instruction {
    /// Its destinations and its sources.
    pub(super) fn split(&self) -> (&[Operand], &[Operand]) {
        let predicates_from = |start: usize| {
            let rest = self.operands.iter().skip(start);
            start + rest.take_while(|it| it.is_predicate()).count()
        };
        let count = match self.opcode.as_str() {
            "ST" | "STG" | "STS" | "STL" | "RED" | "REDG" => 0,
            "FCHK" | "SYNCS" => 1,
            "ISETP" | "FSETP" | "DSETP" | "HSETP2" | "PLOP3" | "ELECT" => 2,
            "VOTE" | "VOTEU" => self.operands.len().saturating_sub(1),
            // A register, with predicates such as carries on either side.
            _ => predicates_from(predicates_from(0) + 1),
        };
        self.operands.split_at(count.min(self.operands.len()))
    }

    /// How many registers its destination takes, and at most each source.
    pub(super) fn widths(&self) -> (usize, usize) {
        let words = |name: &String| match name.as_str() {
            "256" => 8,
            "128" => 4,
            "64" | "U64" | "S64" | "F64" | "WIDE" => 2,
            _ => 1,
        };
        let widest = self.modifiers.iter().map(words).max().unwrap_or(1);
        let two_if = |wide: bool| 1 + usize::from(wide);
        let is_type = |it: &&String| matches!(it.as_str(), "F16" | "BF16" | "F32" | "F64");
        let first_type = self.modifiers.iter().find(is_type);
        match self.opcode.as_str() {
            "DADD" | "DMUL" | "DFMA" | "DSETP" => (2, 2),
            "SYNCS" if !self.has("PHASECHK") => (2, 2),
            "CS2R" | "CS2UR" => (two_if(!self.has("32")), 1),
            "LEPC" => (2, 1),
            "SHF" | "MATCH" => (1, widest),
            "IMAD" if self.has("HI") => (1, 2),
            "F2F" => (first_type.map_or(1, words), widest),
            "I2F" => (two_if(self.has("F64")), widest),
            "F2I" => (two_if(self.has_any(&["U64", "S64"])), widest),
            _ => (widest, widest),
        }
    }
}
