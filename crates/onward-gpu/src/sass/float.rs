//! Floating-point arithmetic. The GPU's follows IEEE 754, so the host's gives the same bits.

use super::machine::{Results, Step};
use super::syntax::{Operand, Value};
use super::{Bits, Instruction, State, Surroundings};

/// The one single-precision NaN that the GPU produces.
const NAN: u32 = 0x7fff_ffff;

/// The inputs of a floating-point instruction, for telling the user.
pub struct FloatOperands {
    pub values: Vec<Option<f64>>,
    pub double: bool,
    pub adds: bool,
    pub compares: bool,
}

impl Instruction {
    fn is_double(&self) -> bool {
        self.opcode.starts_with('D')
    }

    /// The numbers that it adds, multiplies or compares, in a thread with these registers.
    pub fn float_operands(&self, state: &State, around: Surroundings) -> Option<FloatOperands> {
        let operation = self.opcode.strip_prefix(['F', 'D'])?;
        ["ADD", "MUL", "FMA", "SETP"]
            .contains(&operation)
            .then_some(())?;
        let state = &mut state.clone();
        Some(FloatOperands {
            values: Step::new(self, state, around).numbers(self.split().1, self.is_double()),
            double: self.is_double(),
            adds: matches!(operation, "ADD" | "FMA"),
            compares: operation == "SETP",
        })
    }
}

impl Step<'_> {
    /// The results, or nothing for a form that is not known.
    pub(super) fn float(&mut self, sources: &[Operand]) -> Option<Results> {
        let it = self.instruction;
        let modifiers: Vec<&str> = it.modifiers.iter().map(String::as_str).collect();
        match (it.opcode.as_str(), &modifiers[..]) {
            ("F2F", ["F64", "F32"]) => Some(double(self.number(sources.first()?, false)?)),
            ("F2F", ["F32", "F64"]) => {
                let number = self.number(sources.first()?, true)?;
                Some(self.single(number as f32))
            }
            ("I2F" | "I2FP", _) if it.has_only(&["F32", "F64", "S32", "U32"]) => {
                let word = self.word(sources.first()?, 0).get()?;
                let number = if it.has("U32") {
                    f64::from(word)
                } else {
                    f64::from(word as i32)
                };
                Some(if it.has("F64") {
                    double(number)
                } else {
                    self.single(number as f32)
                })
            }
            ("FSETP" | "DSETP", _) => {
                let order = match self.numbers(sources, it.is_double())[..] {
                    [Some(a), Some(b)] => Some(a.partial_cmp(&b)),
                    ref numbers => has_nan(numbers).then_some(None),
                };
                let third = self.word(sources.last()?, 0);
                it.combine(order.and_then(|order| it.holds(order)), third)
            }
            ("FMNMX", [] | ["FTZ"]) => {
                let [Some(a), Some(b)] = self.numbers(sources, false)[..] else {
                    return None;
                };
                let least = self.word(sources.last()?, 0).truth()?;
                Some(self.single(if least { a.min(b) } else { a.max(b) } as f32))
            }
            ("MUFU", ["RCP" | "RSQ" | "SQRT" | "EX2" | "LG2" | "SIN" | "COS" | "TANH"]) => {
                // These are approximations, whose bits are not documented.
                has_nan(&self.numbers(sources, false)).then(|| self.single(f32::NAN))
            }
            ("FADD" | "FMUL" | "FFMA" | "DADD" | "DMUL" | "DFMA", [] | ["FTZ"]) => {
                self.arithmetic(sources)
            }
            _ => None,
        }
    }

    fn arithmetic(&mut self, sources: &[Operand]) -> Option<Results> {
        let it = self.instruction;
        let numbers = self.numbers(sources, it.is_double());
        // Each is a fused multiply-add with one rounding. Adding -0 changes nothing, not even a sign.
        let [a, b, c] = match (&it.opcode[1..], &numbers[..]) {
            _ if has_nan(&numbers) => [f64::NAN; 3],
            ("ADD", &[a, b]) => [a?, 1.0, b?],
            ("MUL", &[a, b]) => [a?, b?, -0.0],
            ("FMA", &[a, b, c]) => [a?, b?, c?],
            _ => return None,
        };
        Some(match it.is_double() {
            true => double(a.mul_add(b, c)),
            false => self.single((a as f32).mul_add(b as f32, c as f32)),
        })
    }

    fn numbers(&mut self, sources: &[Operand], double: bool) -> Vec<Option<f64>> {
        let data = sources.iter().filter(|it| !it.is_predicate());
        data.map(|operand| self.number(operand, double)).collect()
    }

    fn number(&mut self, operand: &Operand, double: bool) -> Option<f64> {
        let number = match operand.value {
            Value::Integer(_) => return None,
            Value::Float(number) if double => number,
            _ if double => f64::from_bits(Bits::pair([0, 1].map(|it| self.word(operand, it)))?),
            _ => {
                let bits = self.word(operand, 0).get()?;
                self.flushed(f32::from_bits(bits)).into()
            }
        };
        let number = if operand.absolute {
            number.abs()
        } else {
            number
        };
        Some(if operand.negated { -number } else { number })
    }

    fn flushed(&self, number: f32) -> f32 {
        let flushes = number.is_subnormal() && self.instruction.has("FTZ");
        if flushes {
            0f32.copysign(number)
        } else {
            number
        }
    }

    fn single(&self, number: f32) -> Results {
        let bits = if number.is_nan() {
            NAN
        } else {
            self.flushed(number).to_bits()
        };
        [Bits::from(bits)].into()
    }
}

fn double(number: f64) -> Results {
    let number = if number.is_nan() { f64::NAN } else { number };
    Bits::halves(Some(number.to_bits())).into()
}

fn has_nan(numbers: &[Option<f64>]) -> bool {
    numbers.iter().flatten().any(|number| number.is_nan())
}
