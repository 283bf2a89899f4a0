//! What a vector instruction computes in one lane of its result.

use iced_x86::Register;

use super::Step;
use super::float::{Arithmetic, Relation};
use super::operands::Type;
use super::vector::{GROUP, Operands};
use super::vector_table::{Kind, VectorOperation};
use crate::NoClaim;
use crate::value::{Value, signed};

impl Step<'_, '_> {
    /// Lane `index` of the result.
    pub(super) fn lane(
        &mut self,
        operation: VectorOperation,
        sources: &Operands,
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
        sources: &Operands,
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
}
