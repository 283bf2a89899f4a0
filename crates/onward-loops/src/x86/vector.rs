//! Instructions on the vector registers.

use iced_x86::{OpKind, Register};

use super::Step;
use super::flags::Flags;
use super::float::{Arithmetic, Relation};
use super::operands::{Slot, Type};
use super::vector_table::{Kind, VectorOperation};
use crate::NoClaim;
use crate::value::{Value, signed};

/// Shuffles work on each group of this many bits apart.
const GROUP: u32 = 128;

/// The contents of a vector register.
#[derive(Clone, Copy)]
pub(super) struct Vector(pub [Value; 8]);

impl Vector {
    const ZERO: Self = Self([Value::ZERO; 8]);

    fn lane(&self, width: u32, index: u32) -> Value {
        let at = width * index;
        self.0[at as usize / 64].field(at % 64, width)
    }

    fn set_lane(&mut self, width: u32, index: u32, value: Value) {
        let at = width * index;
        let word = &mut self.0[at as usize / 64];
        *word = word.with_field(at % 64, width, value);
    }
}

/// An instruction's operands. In the two-operand encodings, the destination is the first source.
struct Sources {
    all: [Vector; 4],
    /// The number of the operand that is the second source, or the only one.
    second: u32,
    immediate: Option<u8>,
}

impl Sources {
    fn first(&self) -> &Vector {
        &self.all[self.second.saturating_sub(1) as usize]
    }

    fn second(&self) -> &Vector {
        &self.all[self.second as usize]
    }
}

impl Step<'_, '_> {
    pub(super) fn vector(&mut self, operation: VectorOperation) -> Result<(), NoClaim> {
        let VectorOperation {
            kind, lane, scalar, ..
        } = operation;
        if kind == Kind::ZeroUpper {
            self.machine.vectors[..16]
                .iter_mut()
                .for_each(|vector| vector.0[2..].fill(Value::ZERO));
            return Ok(());
        }
        let sources = self.sources(operation)?;
        let (first, second) = (sources.first(), sources.second());
        let immediate = u32::from(sources.immediate.unwrap_or(0));
        let mut result = Vector::ZERO;
        let mut lanes = self.width(0) / lane;
        match (kind, self.slot(0)) {
            (Kind::CompareToFlags, _) => {
                let (a, b) = (first.lane(lane, 0), second.lane(lane, 0));
                self.machine.flags = Flags::of_relation(self.relation(lane, a, b)?);
                self.note_comparison([(Some(0), a), (Some(1), b)], Type::Float(lane));
                return Ok(());
            }
            (Kind::ToInteger { truncate }, _) => {
                return self.convert_to_integer(lane, second.lane(lane, 0), truncate);
            }
            (Kind::SignMask, _) => {
                let signs = (0..self.width(1) / lane)
                    .map(|index| second.lane(lane, index).bit(lane - 1).shift_left(index));
                return self.write(0, signs.fold(Value::ZERO, |all, sign| all | sign));
            }
            (_, Slot::Mask(_)) => {
                return self.compare_to_mask(operation, &sources);
            }
            (Kind::ExtractLane, _) => {
                return self.write(0, second.lane(lane, immediate % (GROUP / lane)));
            }
            (Kind::MoveLow, Slot::General { .. }) => return self.write(0, second.lane(lane, 0)),
            (Kind::MoveHalf(half), Slot::Other) => return self.write(0, second.lane(lane, half)),
            (Kind::MoveLow, _) => {
                lanes = 1;
                if scalar && !self.is_memory(sources.second) {
                    result = *first;
                }
            }
            _ if scalar => {
                lanes = 1;
                result = if matches!(kind, Kind::Fused { .. }) {
                    sources.all[0]
                } else {
                    *first
                };
            }
            _ => {}
        }
        for index in 0..lanes {
            let mut value = self.lane(operation, &sources, index)?;
            if let (Slot::Mask(mask), destination) =
                (Slot::of(self.instruction.op_mask()), self.slot(0))
            {
                let Slot::Vector {
                    index: register, ..
                } = destination
                else {
                    return self.unknown();
                };
                let old = self.machine.vectors[register].lane(lane, index);
                let otherwise = if self.instruction.zeroing_masking() {
                    Value::ZERO
                } else {
                    old
                };
                value = self.machine.masks[mask].bit(index).select(value, otherwise);
            }
            result.set_lane(lane, index, value);
        }
        self.write_vector(&result, operation.clears_rest)
    }

    fn sources(&mut self, operation: VectorOperation) -> Result<Sources, NoClaim> {
        let mut count = self.instruction.op_count();
        let immediate = (self.instruction.op_kind(count - 1) == OpKind::Immediate8)
            .then(|| self.instruction.immediate8());
        count -= u32::from(immediate.is_some());
        let mut sources = Sources {
            all: [Vector::ZERO; 4],
            second: count.min(3) - 1,
            immediate,
        };
        // Their other forms take the pattern or the count from a register.
        let needs_immediate = matches!(
            operation.kind,
            Kind::Permute | Kind::PermuteAcross | Kind::ShiftLeft | Kind::ShiftRight
        );
        if needs_immediate && immediate.is_none() {
            return self.unknown();
        }
        // These results do not depend on the register, which need not be known.
        let cancels = matches!(
            operation.kind,
            Kind::Xor | Kind::IntegerSubtract | Kind::IntegerEqual
        );
        if !(cancels && self.same_register(count - 2, count - 1)) {
            for operand in u32::from(self.is_memory(0))..count {
                sources.all[operand as usize] = self.read_vector(operand)?;
            }
        }
        if operation.kind == Kind::BlendBySign && count == 2 {
            sources.all[3] = self.machine.vectors[0];
        }
        Ok(sources)
    }

    fn read_vector(&mut self, operand: u32) -> Result<Vector, NoClaim> {
        let (mut vector, width) = (Vector::ZERO, self.width(operand));
        match self.slot(operand) {
            Slot::Vector { index, .. } => vector = self.machine.vectors[index],
            _ if self.instruction.is_broadcast() && self.is_memory(operand) => {
                let value = self.read(operand)?;
                (0..512 / width).for_each(|index| vector.set_lane(width, index, value));
            }
            _ if width <= 64 => vector.0[0] = self.read(operand)?,
            _ => {
                let address = self.address()?;
                for (index, word) in (0..u64::from(width / 64)).zip(&mut vector.0) {
                    *word = self.load(address.wrapping_add(8 * index), 64)?;
                }
            }
        }
        Ok(vector)
    }

    fn write_vector(&mut self, vector: &Vector, clears_rest: bool) -> Result<(), NoClaim> {
        let width = self.width(0);
        let words = &vector.0[..width.div_ceil(64) as usize];
        if let Slot::Vector { index, .. } = self.slot(0) {
            let (written, rest) = self.machine.vectors[index].0.split_at_mut(words.len());
            written.copy_from_slice(words);
            if clears_rest {
                rest.fill(Value::ZERO);
            }
            return Ok(());
        }
        if !self.is_memory(0) {
            return self.unknown();
        }
        let address = self.address()?;
        (0..).zip(words).try_for_each(|(index, &word)| {
            self.store(address.wrapping_add(8 * index), width.min(64), word)
        })
    }

    /// Lane `index` of the result.
    fn lane(
        &mut self,
        operation: VectorOperation,
        sources: &Sources,
        index: u32,
    ) -> Result<Value, NoClaim> {
        let width = operation.lane;
        let first = |index| sources.first().lane(width, index);
        let second = |index| sources.second().lane(width, index);
        let (a, b) = (first(index), second(index));
        let immediate = u32::from(sources.immediate.unwrap_or(0));
        let per_group = GROUP / width;
        let (group, within) = (index - index % per_group, index % per_group);
        let shuffled = || {
            group
                + if width == 32 {
                    immediate >> (2 * within) & 3
                } else {
                    immediate >> index & 1
                }
        };
        let all_ones = |truth: Value| truth.sign_extend(1);
        Ok(match operation.kind {
            Kind::Move | Kind::MoveLow => b,
            Kind::MoveHalf(half) => {
                if index == half {
                    second(0)
                } else {
                    a
                }
            }
            Kind::MoveHighToLow => {
                if index == 0 {
                    second(1)
                } else {
                    a
                }
            }
            Kind::Unpack { high } => {
                let from = group + (within + if high { per_group } else { 0 }) / 2;
                if within % 2 == 0 {
                    first(from)
                } else {
                    second(from)
                }
            }
            Kind::Shuffle if within < per_group / 2 => first(shuffled()),
            Kind::Shuffle | Kind::Permute => second(shuffled()),
            Kind::Duplicate { odd } => second(index & !1 | u32::from(odd)),
            Kind::PermuteAcross => second(index & !3 | immediate >> (2 * (index % 4)) & 3),
            Kind::PermuteGroups => match immediate >> (4 * (index / per_group)) & 0b1011 {
                choice @ (0 | 1) => first(choice * per_group + within),
                choice @ (2 | 3) => second((choice - 2) * per_group + within),
                _ => Value::ZERO,
            },
            Kind::Align => {
                let lanes = self.width(0) / width;
                let from = index + immediate % lanes;
                if from < lanes {
                    second(from)
                } else {
                    first(from - lanes)
                }
            }
            Kind::ShiftLeft if immediate < width => b.shift_left(immediate),
            Kind::ShiftRight if immediate < width => b.shift_right(immediate),
            Kind::ShiftBytesRight if within + immediate < per_group => second(index + immediate),
            Kind::ShiftLeft | Kind::ShiftRight | Kind::ShiftBytesRight => Value::ZERO,
            Kind::Broadcast => second(0),
            Kind::ExtractPart => second(
                immediate % (self.width(1) / self.width(0)) * (self.width(0) / width) + index,
            ),
            Kind::InsertPart | Kind::InsertLane => {
                let lanes = (self.width(sources.second) / width).max(1);
                let part = immediate % (self.width(0) / width / lanes);
                if index / lanes == part {
                    second(index % lanes)
                } else {
                    a
                }
            }
            Kind::InsertSingle if immediate >> index & 1 == 1 => Value::ZERO,
            Kind::InsertSingle if index != immediate >> 4 & 3 => a,
            Kind::InsertSingle => second(if self.is_memory(sources.second) {
                0
            } else {
                immediate >> 6
            }),
            Kind::Blend => {
                if immediate >> index & 1 == 1 {
                    b
                } else {
                    a
                }
            }
            Kind::BlendBySign => sources.all[3]
                .lane(width, index)
                .bit(width - 1)
                .select(b, a),
            Kind::And => a & b,
            Kind::AndNot => !a & b,
            Kind::Or => a | b,
            Kind::Xor => a ^ b,
            Kind::TruthTable => {
                let inputs = [b, a, sources.all[0].lane(width, index)];
                let row = |row: u32| {
                    (0..3).fold(!Value::ZERO, |all, bit| {
                        all & if row >> bit & 1 == 1 {
                            inputs[bit]
                        } else {
                            !inputs[bit]
                        }
                    })
                };
                (0..8)
                    .filter(|row| immediate >> row & 1 == 1)
                    .map(row)
                    .fold(Value::ZERO, |any, row| any | row)
            }
            Kind::IntegerAdd => a.plus(b),
            Kind::IntegerSubtract => a.minus(b),
            Kind::IntegerEqual => all_ones((a ^ b).is_zero()),
            Kind::IntegerCompare { signed } => {
                // Flipping the signs orders signed numbers as unsigned ones.
                let [a, b] =
                    [a, b].map(|side| side ^ Value::exact(u64::from(signed) << (width - 1)));
                let holds = [
                    (a ^ b).is_zero(),
                    a.is_below(b),
                    b.is_below(a).negated(),
                    Value::ZERO,
                ];
                holds[immediate as usize & 3] ^ Value::exact((immediate >> 2 & 1).into())
            }
            Kind::IntegerTest { common } => (a & b).is_zero() ^ Value::exact(common.into()),
            Kind::UnsignedMinimum => a.is_below(b).select(a, b),
            Kind::CompareToMask => {
                let predicate = immediate as u8 & if operation.clears_rest { 31 } else { 7 };
                let accepted =
                    self.relation(width, a, b)? & Value::exact(Relation::accepted_by(predicate));
                self.note_comparison(
                    [(Some(sources.second - 1), a), (Some(sources.second), b)],
                    Type::Float(width),
                );
                all_ones(self.note_outcome(accepted.is_zero().negated()))
            }
            _ => self.float_lane(operation, sources, index)?,
        })
    }

    /// Lane `index` of a result that is a floating-point number.
    fn float_lane(
        &mut self,
        operation: VectorOperation,
        sources: &Sources,
        index: u32,
    ) -> Result<Value, NoClaim> {
        let width = operation.lane;
        let format = self.machine.mxcsr.format(width);
        let term = |operand: u32| {
            (
                Some(operand),
                sources.all[operand as usize].lane(width, index),
            )
        };
        let terms = [term(sources.second - 1), term(sources.second)];
        let [(_, a), (_, b)] = terms;
        let result = match operation.kind {
            Kind::Arithmetic(arithmetic) => {
                self.rule_out_traps(width, &[a, b])?;
                let result = Value::compute([a, b], |[a, b]| format.apply(arithmetic, a, b));
                match arithmetic {
                    Arithmetic::Add | Arithmetic::Subtract => {
                        self.note_sum(terms, result, Type::Float(width))
                    }
                    _ => result,
                }
            }
            Kind::Fused {
                order,
                negate_product,
                negate_addend,
            } => {
                let [x, y, addend] = order.map(term);
                let result = Value::compute([x.1, y.1, addend.1], |all| {
                    format.fused(all, negate_product, negate_addend)
                });
                let step = Value::compute([x.1, y.1], |[x, y]| {
                    format.apply(Arithmetic::Multiply, x, y)
                });
                self.note_sum([addend, (None, step)], result, Type::Float(width))
            }
            Kind::HorizontalAdd => {
                let per_group = GROUP / width;
                let (group, pair) = (index - index % per_group, 2 * (index % per_group));
                let source = if pair < per_group {
                    sources.first()
                } else {
                    sources.second()
                };
                let terms = [0, 1].map(|side| source.lane(width, group + pair % per_group + side));
                // Processors differ in which of two NaNs they pass on.
                Value::compute(terms, |[a, b]| {
                    format
                        .apply(Arithmetic::Add, a, b)
                        .filter(|&sum| Some(sum) == format.apply(Arithmetic::Add, b, a))
                })
            }
            Kind::SquareRoot => Value::compute([b], |[b]| format.square_root(b)),
            Kind::Round => Value::compute([b], |[b]| format.round(b, sources.immediate?)),
            Kind::Convert => {
                let from = if width == 32 { 64 } else { 32 };
                // Narrowing fills only as many lanes as the source has.
                if width == 32 && !operation.scalar {
                    if self.instruction.is_broadcast()
                        || self.instruction.op_mask() != Register::None
                    {
                        return self.unknown();
                    } else if index >= self.width(sources.second) / from {
                        return Ok(Value::ZERO);
                    }
                }
                let source = self.machine.mxcsr.format(from);
                Value::compute([sources.second().lane(from, index)], |[bits]| {
                    source.convert(bits, format)
                })
            }
            Kind::FromInteger { signed: is_signed } => {
                let from = if operation.scalar {
                    self.width(sources.second)
                } else {
                    32
                };
                let integer = |bits| {
                    if is_signed {
                        signed(bits, from).into()
                    } else {
                        i128::from(bits)
                    }
                };
                Value::compute([sources.second().lane(from, index)], |[bits]| {
                    Some(format.of_integer(integer(bits)))
                })
            }
            _ => return self.unknown(),
        };
        self.rule_out_traps(width, &[result])?;
        Ok(result)
    }

    /// Goes on only if an instruction that uses or makes these numbers raises no signal.
    fn rule_out_traps(&mut self, width: u32, numbers: &[Value]) -> Result<(), NoClaim> {
        let mode = self.machine.mxcsr;
        if !mode.is_modelled() {
            return self.unknown();
        }
        for number in numbers.iter().filter(|_| mode.traps()) {
            if !number
                .get()
                .is_some_and(|bits| mode.format(width).is_finite(bits))
            {
                return self.may_fault();
            }
            self.world.trace.needs(number.sources);
        }
        Ok(())
    }

    fn relation(&mut self, width: u32, a: Value, b: Value) -> Result<Value, NoClaim> {
        self.rule_out_traps(width, &[a, b])?;
        let format = self.machine.mxcsr.format(width);
        Ok(Value::compute([a, b], |[a, b]| {
            Some(format.compare(a, b) as u64)
        }))
    }

    fn compare_to_mask(
        &mut self,
        operation: VectorOperation,
        sources: &Sources,
    ) -> Result<(), NoClaim> {
        let mut result = Value::ZERO;
        for index in 0..if operation.scalar {
            1
        } else {
            self.width(1) / operation.lane
        } {
            result = result
                | self
                    .lane(operation, sources, index)?
                    .bit(0)
                    .shift_left(index);
        }
        if let Slot::Mask(mask) = Slot::of(self.instruction.op_mask()) {
            result = result & self.machine.masks[mask];
        }
        self.write(0, result)
    }

    fn convert_to_integer(
        &mut self,
        from: u32,
        number: Value,
        truncate: bool,
    ) -> Result<(), NoClaim> {
        self.rule_out_traps(from, &[number])?;
        let (mode, width) = (self.machine.mxcsr, self.width(0));
        // A number that does not fit gives the least integer, or else a signal.
        let indefinite = (!mode.traps()).then_some(1 << (width - 1));
        let integer = Value::compute([number], |[bits]| {
            mode.format(from)
                .to_integer(bits, width, truncate)
                .or(indefinite)
        });
        if mode.traps() && integer.get().is_none() {
            return self.may_fault();
        }
        self.write(0, integer)
    }
}
