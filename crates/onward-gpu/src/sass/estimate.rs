//! The GPU's estimates of reciprocals, roots and the like, whose last bits are not documented.
//!
//! They are unknown unless they are trusted, and are then the nearest numbers. A division or a root
//! refines its estimate until the result is the same from any, but no proof rests on that.

use std::f64::consts::TAU;
use std::ops::Range;

use super::float::has_nan;
use super::machine::{Results, Step};
use super::syntax::Operand;
use super::{Bits, Instruction};

/// Nothing overflows or underflows in the short way to divide two such numbers. The long way, which
/// is taken for all others, is right for any.
const SAFE_TO_DIVIDE: Range<f64> = 1e-15..1e15;

impl Instruction {
    /// Whether it makes an estimate, or asks whether a division may start from one.
    pub fn estimates(&self) -> bool {
        matches!(self.opcode.as_str(), "MUFU" | "FCHK")
    }
}

impl Step<'_> {
    /// The results, or nothing if they are not known.
    pub(super) fn estimate(&mut self, sources: &[Operand]) -> Option<Results> {
        let (it, trusts) = (self.instruction, self.around.trusts_estimates);
        let numbers = self.numbers(sources, false);
        if it.opcode == "FCHK" {
            let is_safe = |number: f64| SAFE_TO_DIVIDE.contains(&number.abs());
            let [Some(a), Some(b)] = numbers[..] else {
                return None;
            };
            return trusts.then(|| Results::predicates([Some(!is_safe(a) || !is_safe(b))]));
        }
        let [name] = &it.modifiers[..] else {
            return None;
        };
        let function = function(name.trim_end_matches("64H"))?;
        let number = *numbers.first()?;
        if name.ends_with("64H") {
            // These take the high word of a double, and give one.
            let high = (number.filter(|it| trusts && !it.is_nan())? as f32).to_bits();
            let result = function(f64::from_bits(u64::from(high) << 32));
            return Some([Bits::halves(Some(result.to_bits()))[1]].into());
        }
        let number = number.filter(|_| trusts || has_nan(&numbers))?;
        Some(self.result(function(number), false))
    }
}

fn function(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "RCP" => f64::recip,
        "RSQ" => |number| number.sqrt().recip(),
        "SQRT" => f64::sqrt,
        "EX2" => f64::exp2,
        "LG2" => f64::log2,
        "SIN" => |turns| (turns * TAU).sin(),
        "COS" => |turns| (turns * TAU).cos(),
        "TANH" => f64::tanh,
        _ => return None,
    })
}
