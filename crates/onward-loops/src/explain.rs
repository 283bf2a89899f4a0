//! Says in words why a loop does not end.

use std::fmt;

use crate::{Cause, Loop, Number, Operand, Place};

/// Integers this far from zero are most likely addresses or masks, which read better in hex.
const LARGEST_DECIMAL: u64 = 1 << 40;

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(integer) if integer.unsigned_abs() > LARGEST_DECIMAL => {
                write!(f, "{integer:#x}")
            }
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Single(bits) => write!(f, "{:?}", f32::from_bits(bits)),
            Self::Double(bits) => write!(f, "{:?}", f64::from_bits(bits)),
        }
    }
}

impl Cause {
    /// The values that the explanation mentions.
    pub fn operands(&self) -> Vec<Operand> {
        match *self {
            Self::NotANumber { operand } => vec![operand],
            Self::IdleStep { variable, step } => vec![variable, step],
            Self::FixedPoint { compared } | Self::Unchanged { compared } => compared.to_vec(),
            Self::NoExit | Self::Cycle | Self::NeverMet | Self::Other => Vec::new(),
        }
    }
}

impl Loop {
    /// A clause that says why the loop does not end, such as "`t` is 1.0 and the step 1e-9 no
    /// longer changes it". `name` gives the variable that an operand belongs to, if it is known.
    pub fn explain(&self, name: impl Fn(&Operand) -> Option<String>) -> String {
        let quoted = |operand: &Operand| name(operand).map(|name| format!("`{name}`"));
        let described = |operand: &Operand| match quoted(operand) {
            Some(name) => format!("{name} ({})", operand.number),
            None => operand.number.to_string(),
        };
        match &self.cause {
            Cause::NoExit => {
                "if its source tests a flag, the flag is read once, before the loop".into()
            }
            Cause::NotANumber { operand } => match quoted(operand) {
                Some(name) => format!("the test compares a NaN, in {name}"),
                None => "the test compares a NaN".into(),
            },
            Cause::IdleStep { variable, step } => {
                let subject = quoted(variable).unwrap_or_else(|| "the loop's variable".into());
                let effect = if step.number.approximate() == 0.0 {
                    format!(
                        "{} is 0",
                        quoted(step).map_or("its step".into(), |name| format!("its step {name}"))
                    )
                } else {
                    format!("the step {} no longer changes it", described(step))
                };
                format!("{subject} is {} and {effect}", variable.number)
            }
            Cause::Cycle => format!(
                "the values that it tests come back every {} rounds",
                self.period
            ),
            Cause::FixedPoint {
                compared: [left, right],
            }
            | Cause::Unchanged {
                compared: [left, right],
            } => {
                let test = format!(
                    "every round compares {} with {}",
                    described(left),
                    described(right)
                );
                let only_a_register = matches!(
                    (left.place, right.place),
                    (Place::Register(_), Place::Nowhere)
                );
                if only_a_register && self.inputs.is_empty() {
                    format!(
                        "{test} in a register; if that is a flag, it is read once, before the loop"
                    )
                } else {
                    format!("{test}, and changes neither")
                }
            }
            Cause::NeverMet => {
                "its counter wraps around without ever meeting the exit's condition".into()
            }
            Cause::Other => "the values that it tests no longer change".into(),
        }
    }
}
