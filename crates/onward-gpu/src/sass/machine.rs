//! Executes one instruction on what is known of one thread.

use super::syntax::{Address, Operand, Value};
use super::{Access, Bits, Instruction, Location, Register, State};
use crate::snapshot::{Kernel, WARP, Word, linear};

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
            "IADD" | "IADD3" | "VIADD" | "IMAD" | "ISETP" | "LEA" | "LOP3" | "PLOP3" | "PRMT" | "SHF"
            | "SEL" | "FSEL" | "IMNMX" | "VIMNMX" | "VIMNMX3" | "VIADDMNMX" | "IABS" | "POPC" | "FLO"
            | "BREV" | "BMSK" | "SGXT" | "QSPC" | "I2I" | "IDP" | "VABSDIFF" => Self::Integer,
            "FADD" | "FMUL" | "FFMA" | "FSETP" | "FSET" | "FMNMX" | "FCHK" | "FRND" | "DADD" | "DMUL"
            | "DFMA" | "DSETP" | "HADD2" | "HMUL2" | "HFMA2" | "HSETP2" | "HSET2" | "HMNMX2" => Self::Float,
            "MUFU" | "F2F" | "F2FP" | "F2I" | "I2F" | "I2FP" => Self::Conversion,
            "S2R" | "S2UR" | "CS2R" | "CS2UR" => Self::Special,
            "SHFL" | "VOTE" | "VOTEU" | "MATCH" | "REDUX" | "ELECT" | "B2R" => Self::Collective,
            "LD" | "LDG" | "LDS" | "LDL" | "ST" | "STG" | "STS" | "STL" | "ATOM" | "ATOMG" | "ATOMS"
            | "RED" | "REDG" | "SYNCS" => Self::Memory,
            "BRA" | "BRX" | "BRXU" | "JMP" | "JMX" | "JMXU" | "CALL" | "RET" | "EXIT" | "BPT"
            | "KILL" => Self::Control,
            "NOP" | "YIELD" | "NANOSLEEP" | "BAR" | "WARPSYNC" | "ENDCOLLECTIVE" | "BSSY" | "BSYNC"
            | "BREAK" | "MEMBAR" | "FENCE" | "CCTL" | "ERRBAR" | "CGAERRBAR" | "DEPBAR" | "UCGABAR_ARV"
            | "UCGABAR_WAIT" | "PMTRIG" => Self::Inert,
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

/// All that an instruction can see apart from its thread's registers and stack.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub kernel: &'a Kernel,
    /// `blockIdx` and `threadIdx`, if this is one certain thread.
    pub identity: Option<([u32; 3], [u32; 3])>,
    /// The memory that is taken not to change.
    pub memory: &'a [(Word, u32)],
}

/// What an instruction did.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// What it read, with the value.
    pub reads: Vec<(Location, Bits)>,
    pub writes: Vec<Location>,
    /// The old values may survive, since it may not be executed.
    pub partial: bool,
    pub access: Option<Access>,
    /// It read a clock.
    pub timed: bool,
    /// Whether it was executed.
    pub executed: Option<bool>,
    /// [`Instruction::class`], but a copy for a move to or from the stack, and inert if it was skipped.
    pub class: Class,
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
        execute_control(self, &state) == Some(true)
    }

    /// Whether every thread that comes to it executes it.
    pub fn is_unconditional(&self) -> bool {
        execute_control(self, &State::default()) == Some(true)
    }
}

/// Whether a branch or the like is taken. It can have a second predicate among its operands.
fn execute_control(instruction: &Instruction, state: &State) -> Option<bool> {
    let conditions = instruction.operands.iter().filter(|it| it.is_predicate());
    let conditions = conditions.map(|it| it.plain(state).truth());
    let own = conditions
        .chain([instruction.guard(state)])
        .fold(Some(true), and);
    // These ask whether the warp has diverged, or whether any or all of its lanes would branch.
    let asks_warp = ["DIV", "CONV", "ANY", "ALL"]
        .iter()
        .any(|it| instruction.has(it));
    own.filter(|_| !asks_warp)
}

pub(super) fn and(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    match (a, b) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        _ => a.and(b),
    }
}

/// Executes an instruction. `saves` says that it is a function's prologue saving a register.
pub fn execute(
    instruction: &Instruction,
    state: &mut State,
    around: Surroundings,
    saves: bool,
) -> Effects {
    let executed = match instruction.class {
        Class::Control => execute_control(instruction, state),
        _ => instruction.guard(state),
    };
    let before = (executed.is_none() && instruction.class != Class::Control).then(|| state.clone());
    let mut step = Step::new(instruction, state, around);
    step.effects.executed = executed;
    step.effects.class = instruction.class;
    if let Some(guard) = &instruction.guard {
        step.word(guard, 0);
    }
    match instruction.class {
        Class::Control => step.control(),
        _ if executed == Some(false) => step.effects.class = Class::Inert,
        Class::Foreign => step.state.forget_all(false),
        Class::Inert => step.inert(),
        Class::Memory => step.access(saves),
        _ => step.compute(),
    }
    let mut effects = step.effects;
    if let Some(before) = before {
        state.join(&before);
        // One lane loads for its warp and then shuffles, and what the others held is of no account.
        effects.partial |= effects.class != Class::Memory;
    }
    effects
}

/// An instruction being executed.
pub(super) struct Step<'a> {
    pub instruction: &'a Instruction,
    pub state: &'a mut State,
    pub around: Surroundings<'a>,
    pub effects: Effects,
}

/// The results of an instruction, of which any that are missing are unknown.
#[derive(Default)]
pub(super) struct Results {
    pub words: Vec<Bits>,
    pub predicates: Vec<Option<bool>>,
}

impl<const N: usize> From<[Bits; N]> for Results {
    fn from(words: [Bits; N]) -> Self {
        Self {
            words: words.into(),
            predicates: Vec::new(),
        }
    }
}

impl<'a> Step<'a> {
    pub fn new(
        instruction: &'a Instruction,
        state: &'a mut State,
        around: Surroundings<'a>,
    ) -> Self {
        Self {
            instruction,
            state,
            around,
            effects: Effects::default(),
        }
    }

    fn control(&mut self) {
        let instruction = self.instruction;
        for condition in instruction.operands.iter().filter(|it| it.is_predicate()) {
            self.word(condition, 0);
        }
        if let (
            Flow::Call {
                target: None,
                by_abi,
            },
            None | Some(true),
        ) = (instruction.flow(), self.effects.executed)
        {
            self.effects.class = Class::Foreign;
            self.state.forget_all(by_abi);
        }
    }

    fn inert(&mut self) {
        if self.instruction.opcode == "BAR" && self.instruction.has("RED") {
            self.read_all(&self.instruction.operands, 1);
            self.write(Register::BARRIER_RESULT, Bits::UNKNOWN);
        }
    }

    fn compute(&mut self) {
        let instruction = self.instruction;
        let (destinations, sources) = instruction.split();
        let (written, read) = instruction.widths();
        let results = match instruction.class {
            Class::Special => self.special(sources),
            Class::Collective => self.collective(sources),
            Class::Float | Class::Conversion => self.float(sources),
            _ => self.integer(sources),
        };
        if results.is_none() {
            self.read_all(sources, read);
        }
        self.write_all(destinations, written, results.unwrap_or_default());
    }

    fn special(&mut self, sources: &[Operand]) -> Option<Results> {
        let name = match &sources.first()?.value {
            Value::Zero => return Some([Bits::ZERO; 2].into()),
            Value::Special(name) => name.as_str(),
            _ => return None,
        };
        self.effects.timed = ["CLOCK", "TIMER", "PM"].iter().any(|it| name.contains(it));
        let axis = |name: &str| ["X", "Y", "Z"].iter().position(|&it| it == name);
        let Surroundings {
            kernel, identity, ..
        } = self.around;
        let value = match name.split_once('.') {
            Some(("CTAID", name)) => identity?.0[axis(name)?],
            Some(("TID", name)) => identity?.1[axis(name)?],
            _ if name == "LANEID" => (linear(identity?.1, kernel.block) % u64::from(WARP)) as u32,
            _ if name == "CgaCtaId" && kernel.cluster.iter().all(|&side| side <= 1) => 0,
            // The limit that a debug build checks its stack against. Only recursion would reach it.
            _ if name == "LMEMHIOFF" => 0,
            _ => return None,
        };
        Some([Bits::from(value)].into())
    }

    fn collective(&mut self, sources: &[Operand]) -> Option<Results> {
        if self.instruction.opcode == "B2R" {
            self.read(Register::BARRIER_RESULT);
        }
        // One lane's vote settles "any" if it is true, and "all" if it is false.
        let own = self.word(sources.first()?, 0).truth()?;
        let is_settled = self.instruction.has(if own { "ANY" } else { "ALL" });
        (self.instruction.opcode.starts_with("VOTE") && is_settled).then(|| Results {
            words: Vec::new(),
            predicates: vec![Some(own)],
        })
    }

    pub fn read(&mut self, register: Register) -> Bits {
        let bits = self.state.get(register);
        self.effects
            .reads
            .push((Location::Register(register), bits));
        bits
    }

    pub fn read_all(&mut self, operands: &[Operand], words: usize) {
        for operand in operands {
            for index in 0..if operand.is_predicate() { 1 } else { words } {
                self.word(operand, index);
            }
        }
    }

    /// One word of an operand's value. `-` and `|` are left to the caller.
    pub fn word(&mut self, operand: &Operand, index: usize) -> Bits {
        let bits = match &operand.value {
            Value::Register(register) if index > 0 => self.read(register.plus(index)),
            Value::Register(register) | Value::Part(register) => {
                self.read(*register);
                return operand.plain(self.state);
            }
            Value::Constant(bank, address) => self.constant(*bank, address, index).into(),
            Value::Memory(address) => {
                self.address(address, false);
                Bits::UNKNOWN
            }
            Value::Float(number) if index == 0 => (*number as f32).to_bits().into(),
            Value::Integer(_) if index > 0 => Bits::UNKNOWN,
            _ => return operand.plain(self.state),
        };
        if operand.inverted { !bits } else { bits }
    }

    fn constant(&mut self, bank: u32, address: &Address, index: usize) -> Option<u32> {
        let offset = (self.address(address, false)? as u32).checked_add(4 * index as u32)?;
        let mut runs = self
            .around
            .kernel
            .constants
            .iter()
            .filter(|it| it.bank == bank);
        let word = runs.find_map(|run| run.words.get(offset.checked_sub(run.offset)? as usize / 4));
        word.copied().filter(|_| offset % 4 == 0)
    }

    pub fn write(&mut self, register: Register, bits: Bits) {
        self.state.set(register, bits);
        self.effects.writes.push(Location::Register(register));
    }

    pub fn write_all(&mut self, destinations: &[Operand], words: usize, results: Results) {
        let mut predicates = results.predicates.into_iter();
        for destination in destinations {
            let truth = destination
                .is_predicate()
                .then(|| predicates.next().flatten());
            match (destination.register(), truth) {
                (None, _) => {}
                (Some(register), Some(truth)) => self.write(register, truth.into()),
                (Some(register), None) => (0..words).for_each(|index| {
                    let bits = results.words.get(index).copied().unwrap_or_default();
                    self.write(register.plus(index), bits);
                }),
            }
        }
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
            "ISETP" | "FSETP" | "DSETP" | "HSETP2" | "PLOP3" => 2,
            "VOTE" | "VOTEU" => self.operands.len().saturating_sub(1),
            "ELECT" => 2,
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
        let first_type = self
            .modifiers
            .iter()
            .find(|it| it.starts_with(['F', 'B']) && *it != "FTZ");
        match self.opcode.as_str() {
            "DADD" | "DMUL" | "DFMA" | "DSETP" => (2, 2),
            "SYNCS" if !self.has("PHASECHK") => (2, 2),
            "CS2R" | "CS2UR" => (two_if(!self.has("32")), 1),
            "SHF" | "MATCH" => (1, widest),
            "IMAD" if self.has("HI") => (1, 2),
            "F2F" => (first_type.map_or(1, words), widest),
            "I2F" => (two_if(self.has("F64")), widest),
            "F2I" => (two_if(self.has("U64") || self.has("S64")), widest),
            _ => (widest, widest),
        }
    }
}
