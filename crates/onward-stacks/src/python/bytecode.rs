//! A function's instructions, reduced to what they name and where they lead.

use super::blocks;
use super::call::Call;
use super::code::Code;
use super::effect::Effect;
use super::object::{BODY, Object};
use super::opcodes::Opcodes;

/// Longer bytecode is not decoded: that of a module of some thousand lines.
const LONGEST: u64 = 128 << 10;

/// The flags of a function with `*args`, and of one with `**kwargs`.
const HAS_REST: i64 = 0x4 | 0x8;

/// What an instruction does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation<'a> {
    /// It reads the variable of this name.
    Load(String),
    /// It reads this attribute of what was read before.
    Attribute(String),
    /// It loads a constant, which may be the code of a lambda or a comprehension.
    Constant(Object<'a>),
    /// It sets the variable of this name.
    Store(String),
    /// It sets this attribute of what was read before.
    StoreAttribute(String),
    /// It sets or deletes an item of a collection.
    StoreItem,
    /// It calls something.
    Call,
    /// It drops a result.
    Discard,
    /// It takes the next item of a `for` loop.
    Iterate,
    /// It hands a generator's next value out.
    Yield,
    /// It lets an exception go on that no `except` has caught.
    Reraise,
    /// It jumps on a condition.
    Branch,
}

/// One instruction.
#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    /// As [`Call::instruction`] gives it.
    pub offset: u64,
    /// What it does. Some do two things, and most nothing of interest.
    pub operations: Vec<Operation<'a>>,
    /// What else it does to the value stack.
    pub effect: Effect<'a>,
    /// The indices of those that can follow it, with a jump's target last. An `await` simply goes on
    /// to its result.
    pub successors: Vec<usize>,
    /// The index of the one that follows if it raises, which only a call or an `await` is taken to.
    pub handler: Option<usize>,
}

/// The instructions of a function or a module.
pub struct Bytecode<'a> {
    code: Code<'a>,
    /// In the order of their offsets.
    pub instructions: Vec<Instruction<'a>>,
}

/// The names of a function's parameters.
pub struct Parameters {
    /// Those that take arguments by position.
    pub positional: Vec<String>,
    /// Those that follow a `*`.
    pub keyword_only: Vec<String>,
    /// Those that collect all other arguments: `*args` and `**kwargs`.
    pub rest: Vec<String>,
}

/// An instruction as it lies in memory. Offsets are in bytes.
#[derive(Clone, Copy)]
struct Encoded {
    offset: u64,
    end: u64,
    letter: u8,
    effect: u8,
    argument: u64,
}

impl<'a> Call<'a> {
    /// The code that it runs. That cannot be read while a tracer, such as a tool for coverage, has
    /// replaced its opcodes, which it does from 3.12.
    pub fn bytecode(&self) -> Option<Bytecode<'a>> {
        Bytecode::of(self.code)
    }
}

impl<'a> Object<'a> {
    /// The code of a function, or of a code object, as for [`Call::bytecode`].
    pub fn bytecode(&self) -> Option<Bytecode<'a>> {
        Bytecode::of(self.code()?)
    }

    /// The value of a variable that a function has from the one around it.
    pub fn enclosed(&self, name: &str) -> Option<Object<'a>> {
        let (cells, variables) = (self.attr("__closure__")?.items(), self.code()?.variables());
        let mut free = variables.iter().rev().zip(cells.iter().rev());
        free.find(|(variable, _)| variable.name.is_str(name))?
            .1
            .reference(BODY)
    }

    pub(super) fn code(&self) -> Option<Code<'a>> {
        let code = match self.python.minor {
            _ if !self.is_exactly(&["function"]) => *self,
            ..10 => self.reference(16)?,
            _ => self.reference(48)?,
        };
        code.is_exactly(&["code"]).then_some(Code(code))
    }
}

impl<'a> Bytecode<'a> {
    fn of(code: Code<'a>) -> Option<Self> {
        let (python, minor) = (code.0.python, code.0.python.minor);
        let bytes = match minor {
            ..11 => code.bytecode()?,
            _ => {
                let length = code.0.field(BODY, 4)?.min(LONGEST) * 2;
                (python.memory).bytes(
                    code.0.place(python.layout.code_instructions),
                    length as usize,
                )
            }
        };
        (bytes.len() as u64 <= LONGEST).then_some(())?;
        let encoded = decode(&bytes, Opcodes::of(minor)?)?;
        let table = (minor >= 11).then(|| code.exception_table()).flatten();
        let links = links(&encoded, minor, &table.unwrap_or_default());
        let names = Names::of(code);
        let instruction = |(index, (successors, handler))| Instruction {
            offset: (encoded[index] as Encoded).offset,
            operations: names
                .operations(&encoded[..=index], minor)
                .unwrap_or_default(),
            effect: Effect::of(
                encoded[index].effect,
                encoded[index].argument as usize,
                minor,
                &names.constants,
            ),
            successors,
            handler,
        };
        let instructions = links.into_iter().enumerate().map(instruction).collect();
        Some(Self { code, instructions })
    }

    /// The index of the instruction at `offset`, which may lie in its caches.
    pub fn index_of(&self, offset: u64) -> Option<usize> {
        (self
            .instructions
            .partition_point(|instruction| instruction.offset <= offset))
        .checked_sub(1)
    }

    /// The line of the instruction with this index.
    pub fn line(&self, index: usize) -> Option<u32> {
        self.code.line(self.instructions.get(index)?.offset)
    }

    /// The name of its first variable, which is a method's `self`.
    pub fn first_variable(&self) -> Option<String> {
        self.code.variables().first()?.name.as_str()
    }

    /// The names of its parameters.
    pub fn parameters(&self) -> Parameters {
        let number = |name| {
            self.code
                .0
                .attr(name)
                .and_then(|value| value.as_int())
                .unwrap_or(0)
        };
        let variables = self.code.variables();
        let mut names = (variables.iter()).map(|each| each.name.as_str().unwrap_or_default());
        let mut take = |count| Vec::from_iter(names.by_ref().take(count));
        Parameters {
            positional: take(number("co_argcount") as usize),
            keyword_only: take(number("co_kwonlyargcount") as usize),
            rest: take((number("co_flags") & HAS_REST).count_ones() as usize),
        }
    }

    /// The path of its source.
    pub fn file(&self) -> String {
        self.code.file().unwrap_or_default()
    }

    /// As [`Call::is_users`].
    pub fn is_users(&self) -> bool {
        self.code.is_users()
    }
}

fn decode(bytes: &[u8], opcodes: &Opcodes) -> Option<Vec<Encoded>> {
    let (mut encoded, mut offset, mut extension) = (Vec::new(), 0, 0_u32);
    while let Some(&[opcode, argument]) = bytes.get(offset..).and_then(<[u8]>::first_chunk) {
        let letter = Some(opcodes.letter(opcode)).filter(|&letter| letter != b'!')?;
        let (argument, end) = (
            extension << 8 | u32::from(argument),
            offset + opcodes.length(opcode),
        );
        encoded.push(Encoded {
            offset: offset as u64,
            end: end as u64,
            letter,
            effect: opcodes.effect(opcode),
            argument: argument.into(),
        });
        (offset, extension) = (end, if letter == b'x' { argument } else { 0 });
    }
    Some(encoded)
}

/// The successors and the handler of each instruction, given the code's exception `table`.
fn links(encoded: &[Encoded], minor: u8, table: &[u8]) -> Vec<(Vec<usize>, Option<usize>)> {
    let unit = if minor < 10 { 1 } else { 2 };
    let index_of = |offset| encoded.binary_search_by_key(&offset, |at| at.offset).ok();
    let target = |at: &Encoded| match at.letter {
        b'J' | b'Q' => index_of(at.argument * unit),
        b'b' | b'<' => index_of(at.end.checked_sub(at.argument * unit)?),
        _ => index_of(at.end + at.argument * unit),
    };
    let set_up = encoded.iter().filter(|at| at.letter == b'h').rev();
    let set_up = set_up.map(|at| {
        (
            at.end..at.end + at.argument * unit,
            at.end + at.argument * unit,
        )
    });
    let listed = blocks::handlers(table)
        .into_iter()
        .map(|handler| (handler.covers, handler.target));
    let handlers = Vec::from_iter(set_up.chain(listed));
    let of = |(index, at): (usize, &Encoded)| {
        let next = Some(index + 1).filter(|&next| next < encoded.len());
        let successors = match at.letter {
            b'r' | b'R' | b'e' => [None; 2],
            b'j' | b'J' | b'b' => match target(at) {
                Some(send) if encoded[send].letter == b'w' && send < index => {
                    [target(&encoded[send]), None]
                }
                jump => [jump, None],
            },
            // `async for` ends by an exception.
            b'i' if at.argument == 0 => [next, None],
            b'?' | b'<' | b'Q' | b'i' => [next, target(at)],
            _ => [next, None],
        };
        let may_raise = matches!(at.letter, b'c' | b'w' | b'W' | b'R' | b'e');
        let handler = handlers
            .iter()
            .find(|(covers, _)| may_raise && covers.contains(&at.offset));
        (
            Vec::from_iter(successors.into_iter().flatten()),
            handler.and_then(|&(_, target)| index_of(target)),
        )
    };
    encoded.iter().enumerate().map(of).collect()
}

/// What the arguments of a code object's instructions are indices into.
struct Names<'a> {
    names: Vec<String>,
    variables: Vec<String>,
    /// The index of the first cell among the variables, from which cells count up to 3.10.
    first_cell: usize,
    constants: Vec<Object<'a>>,
}

impl<'a> Names<'a> {
    fn of(code: Code<'a>) -> Self {
        let variables = code.variables();
        Self {
            names: code.names().collect(),
            first_cell: variables
                .iter()
                .take_while(|variable| !variable.is_cell)
                .count(),
            variables: Vec::from_iter(
                variables
                    .iter()
                    .map(|variable| variable.name.as_str().unwrap_or_default()),
            ),
            constants: code
                .0
                .attr("co_consts")
                .map_or_else(Vec::new, |constants| constants.items()),
        }
    }

    /// Those of the last of the instructions `so_far`.
    fn operations(&self, so_far: &[Encoded], minor: u8) -> Option<Vec<Operation<'a>>> {
        use Operation::*;
        let (last, earlier) = so_far.split_last()?;
        let argument = last.argument as usize;
        // In the later releases, the lowest bit says whether a call follows.
        let name = |flagged_from: u8| {
            self.names
                .get(argument >> u8::from(minor >= flagged_from))
                .cloned()
        };
        let variable = |index: usize| self.variables.get(index).cloned();
        let cell = || variable(argument + if minor < 11 { self.first_cell } else { 0 });
        let (high, low) = (argument >> 4, argument & 15);
        Some(match last.letter {
            b'g' => vec![Load(name(11)?)],
            b'n' => vec![Load(name(u8::MAX)?)],
            b'f' => vec![Load(variable(argument)?)],
            b'F' => vec![Load(variable(high)?), Load(variable(low)?)],
            b'd' => vec![Load(cell()?)],
            b'a' => vec![Attribute(name(12)?)],
            b'k' => vec![Constant(*self.constants.get(argument)?)],
            b'G' => vec![Store(name(u8::MAX)?)],
            b's' => vec![Store(variable(argument)?)],
            b'S' => vec![Store(variable(high)?), Store(variable(low)?)],
            b'L' => vec![Store(variable(high)?), Load(variable(low)?)],
            b'D' => vec![Store(cell()?)],
            b'A' => vec![StoreAttribute(name(u8::MAX)?)],
            b'I' => vec![StoreItem],
            b'c' => vec![Call],
            b'p' => vec![Discard],
            b'i' => vec![Iterate],
            b'y' if earlier.last()?.letter != b'w' => vec![Yield],
            b'e' => vec![Reraise],
            b'?' | b'<' | b'Q' => vec![Branch],
            _ => Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_python_bytecode() {
        let samples: [&[u8]; 2] = [
            b"\x09\x74\x00\x73\x08\x83\x00\x71\x00\x53\x00",
            b"\x0b\x97\x00\x90\x01\x8c\x03",
        ];
        onward_fuzz::bytes(&samples, |bytes| {
            let decoded = bytes.split_first().and_then(|(&minor, code)| {
                Some(links(&decode(code, Opcodes::of(minor)?)?, minor, code))
            });
            decoded.is_some()
        });
    }
}
