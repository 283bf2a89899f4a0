//! An atomic update whose result nobody uses, and the code that makes it.
//!
//! The passes hand updates to each other as `red` instructions, even of operations and types for
//! which PTX has none. [`lower`] is the last pass, and turns those into loops.

use super::function::{Function, Line, split_address};

/// Who runs a function as one thread of OpenMP.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Thread {
    /// All lanes of a warp, in step. The first acts for them all.
    Warp,
    Lane,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Operation<'a> {
    /// `add`, `mul`, `min`, `max`, `and`, `or` or `xor`.
    name: &'a str,
    /// Such as `f64` or `s32`.
    pub suffix: &'a str,
}

pub(super) struct Update<'a> {
    pub operation: Operation<'a>,
    /// `.shared`, `.global`, or nothing for a generic address.
    pub space: &'a str,
    pub address: &'a str,
    pub operand: &'a str,
}

/// 2^-101. The hardware's addition of floats takes subnormal numbers for zero. With a term of at
/// least this size, one of those neither changes the sum nor can be the sum.
const LEAST_EXACT_TERM: &str = "0f0D000000";

/// The state space among an opcode's modifiers.
pub(super) fn space(opcode: &str) -> &'static str {
    let mut spaces = [".shared", ".global"].into_iter();
    spaces
        .find(|space| opcode.contains(space))
        .unwrap_or_default()
}

impl<'a> Operation<'a> {
    /// Reads an opcode such as `add.f64`. One with a rounding or saturating modifier is not read.
    pub fn parse(opcode: &'a str) -> Option<Self> {
        let (name, suffix) = opcode.rsplit_once('.')?;
        Self::new(if name == "mul.lo" { "mul" } else { name }, suffix)
    }

    pub fn new(name: &'a str, suffix: &'a str) -> Option<Self> {
        let is_known = match name {
            "add" | "mul" => matches!(suffix, "u32" | "u64" | "f32" | "f64"),
            "min" | "max" => matches!(suffix, "u32" | "u64" | "s32" | "s64" | "f32" | "f64"),
            "and" | "or" | "xor" => matches!(suffix, "b32" | "b64"),
            _ => false,
        };
        is_known.then_some(Self { name, suffix })
    }

    /// The opcode that does it in registers.
    pub fn opcode(self) -> String {
        let is_integer_product = self.name == "mul" && !self.is_float();
        let half = if is_integer_product { ".lo" } else { "" };
        format!("{}{half}.{}", self.name, self.suffix)
    }

    pub fn bits(self) -> u32 {
        if self.suffix.ends_with("64") { 64 } else { 32 }
    }

    fn is_float(self) -> bool {
        self.suffix.starts_with('f')
    }

    /// Whether doing it twice with one operand is the same as doing it once.
    pub fn is_idempotent(self) -> bool {
        matches!(self.name, "min" | "max" | "and" | "or")
    }

    /// Whether threads that do it at once must take turns, each retrying until its own has come.
    pub fn is_serial(self) -> bool {
        self.name == "mul"
    }

    /// The bits of the operand that changes nothing.
    pub fn identity(self) -> u64 {
        let ones = u64::MAX >> (64 - self.bits());
        let float = |value: f64| match self.bits() {
            64 => value.to_bits(),
            _ => (value as f32).to_bits().into(),
        };
        match (self.name, &self.suffix[..1]) {
            ("mul", "f") => float(1.0),
            ("min", "f") => float(f64::INFINITY),
            ("max", "f") => float(f64::NEG_INFINITY),
            ("mul", _) => 1,
            ("min", "s") => ones >> 1,
            ("max", "s") => (ones >> 1) + 1,
            ("min" | "and", _) => ones,
            _ => 0,
        }
    }

    /// The instruction that does it to memory.
    pub fn update(self, space: &str, address: &str, operand: &str) -> String {
        let Self { name, suffix } = self;
        format!("red{space}.{name}.{suffix} {address},{operand};")
    }
}

impl<'a> Update<'a> {
    /// Reads a `red`, or an `atom` that discards its result.
    pub fn parse(line: &Line<'a>) -> Option<Self> {
        let (("red", &[address, operand]) | ("atom", &["_", address, operand])) =
            (line.name(), &line.operands[..])
        else {
            return None;
        };
        let space = space(line.opcode);
        let operation = line.opcode[line.name().len()..].strip_prefix(space)?;
        Some(Self {
            operation: Operation::parse(operation.strip_prefix('.')?)?,
            space,
            address,
            operand,
        })
    }

    fn is_in_hardware(&self) -> bool {
        let operation = self.operation;
        match operation.is_float() {
            true => (operation.name, operation.suffix) == ("add", "f64"),
            false => !operation.is_serial(),
        }
    }

    /// A loop of compare-and-swap. It writes nothing if the value would stay as it is, which is
    /// what most terms of a maximum find.
    fn as_loop(&self, guard: &str) -> String {
        let Self {
            operation,
            space,
            address,
            operand,
        } = self;
        let (opcode, suffix, bits) = (operation.opcode(), operation.suffix, operation.bits());
        let shortcut = match opcode.as_str() {
            "add.f32" => format!(
                "abs.f32 %update_new,%update_term;
                setp.ge.f32 %update_done,%update_new,{LEAST_EXACT_TERM};
                @%update_done red{space}.add.f32 {address},%update_term;
                @%update_done bra $updated;"
            ),
            _ => String::new(),
        };
        format!(
            "{{
            .reg .pred %update_done;
            .reg .b{bits} %update_term,%update_old,%update_new,%update_seen;
            {guard} bra $update;
            bra $updated;
            $update:
            mov.{suffix} %update_term,{operand};
            {shortcut}
            ld.volatile{space}.b{bits} %update_old,{address};
            $update_again:
            {opcode} %update_new,%update_old,%update_term;
            setp.eq.b{bits} %update_done,%update_new,%update_old;
            @%update_done bra $updated;
            atom{space}.cas.b{bits} %update_seen,{address},%update_old,%update_new;
            setp.eq.b{bits} %update_done,%update_seen,%update_old;
            mov.b{bits} %update_old,%update_seen;
            @!%update_done bra $update_again;
            $updated:
            }}"
        )
    }
}

/// A lane's variables are in local memory, which has no atomics, and needs none. Gives the code
/// that does an atomic line without them there, and runs `shared` elsewhere.
fn unless_local(line: &Line<'_>, shared: &str) -> Option<String> {
    let (&[.., address, operand], guard) = (&line.operands[..], line.guard) else {
        return None;
    };
    let (base, _) = split_address(address)?;
    let word = format!("b{}", line.suffix().get(1..)?);
    let change = match Update::parse(line) {
        Some(update) => format!(
            "ld.{word} %own_value,{address};\n{} %own_value,%own_value,{operand};",
            update.operation.opcode()
        ),
        None if line.opcode.contains(".exch.") => format!("mov.{word} %own_value,{operand};"),
        None => return None,
    };
    Some(format!(
        "{{
        .reg .pred %is_own;
        .reg .{word} %own_value;
        isspacep.local %is_own,{base};
        @!%is_own bra $not_own;
        {change}
        {guard} st.{word} {address},%own_value;
        bra $own_updated;
        $not_own:
        {shared}
        $own_updated:
        }}"
    ))
}

/// Makes PTX of the updates in a function.
pub(super) fn lower(text: &str, thread: Thread) -> Option<String> {
    let function = Function::parse(text)?;
    let mut draft = function.draft();
    for (at, line) in function.instructions() {
        if line.name() == "red"
            && let Some(update) = Update::parse(line).filter(|update| !update.is_in_hardware())
        {
            draft[at] = update.as_loop(line.guard);
        }
        if thread == Thread::Lane
            && matches!(line.name(), "red" | "atom")
            && space(line.opcode).is_empty()
        {
            draft[at] = unless_local(line, &draft[at])?;
        }
    }
    Some(draft.join("\n"))
}
