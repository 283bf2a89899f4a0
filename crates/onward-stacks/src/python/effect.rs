//! What an instruction does to the value stack, in the same terms for every release.
//!
//! The empty slots that the interpreter pushes beside a function are left out, so a call always
//! takes a function and its arguments.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::object::Object;

/// `<`, `<=`, `==`, `!=`, `>` and `>=`, each as the orderings for which it holds.
const COMPARISONS: [&[Ordering]; 6] = [
    &[Less],
    &[Less, Equal],
    &[Equal],
    &[Less, Greater],
    &[Greater],
    &[Greater, Equal],
];

/// The bit of `FORMAT_VALUE`'s argument which says that a format lies on the stack too.
const HAS_FORMAT: usize = 4;

/// A value that is known without its object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// `None`.
    None,
    /// `True` or `False`.
    Bool(bool),
    /// An `int` or a `float`.
    Number(f64),
}

/// What a jump asks of the top value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    /// That it is true, or that it is false.
    Truth(bool),
    /// That it is `None`, or that it is not.
    IsNone(bool),
}

/// What an instruction does to the value stack, besides its [`Operation`](super::Operation)s.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect<'a> {
    /// Nothing more.
    Plain,
    /// It pushes a constant.
    Push(Literal),
    /// It replaces so many values by one that is computed from them.
    Combine(usize),
    /// It negates the top value.
    Not,
    /// It replaces two values by whether the first has one of these orderings to the second.
    Compare(&'static [Ordering]),
    /// It replaces two values by whether they are one object, or with `false` by the opposite.
    Is(bool),
    /// It pushes the value at this depth again. The top is at 1.
    Copy(usize),
    /// It exchanges the top value with that at this depth.
    Swap(usize),
    /// It moves the top value down to this depth.
    Sink(usize),
    /// It pops a value, and jumps if that meets the condition.
    Jump(Condition),
    /// It jumps if the top value meets the condition, and pops that only if it does not.
    JumpOrPop(Condition),
    /// It replaces a function and so many arguments by the result.
    Call(usize),
    /// The same, after popping a tuple of the last arguments' names.
    CallWithNames(usize),
    /// It gives that tuple for the next call.
    Names(Object<'a>),
    /// It returns this constant, or else the top value.
    Return(Option<Object<'a>>),
    /// Something that is not modelled.
    Unknown,
}

impl<'a> Effect<'a> {
    /// From the letter that `scripts/python_opcodes.py` gives an opcode of release 3.`minor`.
    pub(super) fn of(letter: u8, argument: usize, minor: u8, constants: &[Object<'a>]) -> Self {
        let constant = constants.get(argument).copied();
        match letter {
            b'-' => Self::Plain,
            b'm' => Self::Push(Literal::Number(argument as f64)),
            // These are indices into `opcode._common_constants`.
            b'M' => match argument {
                7 => Self::Push(Literal::None),
                9 | 10 => Self::Push(Literal::Bool(argument == 9)),
                11 => Self::Push(Literal::Number(-1.0)),
                _ => Self::Combine(0),
            },
            b'1'..=b'3' => Self::Combine(usize::from(letter - b'0')),
            b'v' => Self::Combine(1 + usize::from(argument & HAS_FORMAT != 0)),
            b'n' => Self::Combine(argument),
            b'!' => Self::Not,
            b'<' => {
                // Later releases keep flags in the low bits.
                let index = match minor {
                    ..12 => argument,
                    12 => argument >> 4,
                    _ => argument >> 5,
                };
                (COMPARISONS.get(index).copied()).map_or(Self::Combine(2), Self::Compare)
            }
            b'i' => Self::Is(argument == 0),
            b'd' => Self::Copy(1),
            b'y' => Self::Copy(argument),
            b's' => Self::Swap(argument),
            b'r' => Self::Sink(2),
            b'R' => Self::Sink(3),
            b't' | b'f' => Self::Jump(Condition::Truth(letter == b't')),
            b'o' | b'O' => Self::Jump(Condition::IsNone(letter == b'o')),
            b'T' | b'F' => Self::JumpOrPop(Condition::Truth(letter == b'T')),
            b'c' => Self::Call(argument),
            b'k' => Self::CallWithNames(argument),
            b'w' => constant.map_or(Self::Unknown, Self::Names),
            b'e' => Self::Return(None),
            b'E' => Self::Return(constant),
            _ => Self::Unknown,
        }
    }
}
