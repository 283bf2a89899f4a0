//! The status flags, and the conditions on them.

use iced_x86::ConditionCode;

use crate::value::Value;

/// Carry, parity, zero, sign and overflow. No modelled instruction reads the auxiliary carry.
#[derive(Clone, Copy)]
pub(super) struct Flags(pub [Value; 5]);

pub(super) const CARRY: usize = 0;
pub(super) const PARITY: usize = 1;
pub(super) const ZERO: usize = 2;
pub(super) const OVERFLOW: usize = 4;

/// What an instruction leaves in a flag that the manuals call undefined.
pub(super) const UNDEFINED: Value = Value::partly(0, !1, 0);

impl Flags {
    pub const UNDEFINED: Self = Self([UNDEFINED; 5]);

    pub fn from_rflags(rflags: u64) -> Self {
        Self([0, 2, 6, 7, 11].map(|bit| Value::exact(rflags).bit(bit)))
    }

    pub fn of_result(result: Value, width: u32, carry: Value, overflow: Value) -> Self {
        let parity = Value::compute([result.truncate(8)], |[low]| {
            Some((low.count_ones() % 2 == 0).into())
        });
        Self([
            carry,
            parity.bit(0),
            result.is_zero(),
            result.bit(width - 1),
            overflow,
        ])
    }

    /// The result and flags of `a + b + carry`.
    pub fn add(a: Value, b: Value, carry: Value, width: u32) -> (Value, Self) {
        let sum = a.plus(b).plus(carry).truncate(width);
        let carry = (a & b | (a | b) & !sum).bit(width - 1);
        (
            sum,
            Self::of_result(sum, width, carry, ((a ^ sum) & (b ^ sum)).bit(width - 1)),
        )
    }

    /// The result and flags of `a - b - borrow`.
    pub fn subtract(a: Value, b: Value, borrow: Value, width: u32) -> (Value, Self) {
        let difference = a.minus(b).minus(borrow).truncate(width);
        let carry = a.is_below(b) | borrow & (a ^ b).is_zero();
        // The top bit of a difference is that of its operands and of the borrow into it. Put this
        // way, it stays known when a narrow counter is compared with a bound beyond its range.
        let [low_a, low_b] = [a, b].map(|value| value.truncate(width - 1));
        let into_top = low_a.is_below(low_b) | borrow & (low_a ^ low_b).is_zero();
        let difference = difference.with_field(width - 1, 1, (a ^ b).bit(width - 1) ^ into_top);
        let mut flags = Self::of_result(difference, width, carry, carry ^ into_top);
        if borrow.get() == Some(0) {
            flags.0[ZERO] = (a ^ b).is_zero().derived_from(borrow.sources);
        }
        (difference, flags)
    }

    /// The flags of a floating-point comparison, from the bits of a [`super::float::Relation`].
    pub fn of_relation(relation: Value) -> Self {
        let unordered = relation.bit(3);
        Self([
            relation.bit(1) | unordered,
            unordered,
            relation.bit(2) | unordered,
            Value::ZERO,
            Value::ZERO,
        ])
    }

    /// Whether `condition` holds.
    pub fn satisfy(self, condition: ConditionCode) -> Value {
        use ConditionCode::*;
        let [carry, parity, zero, sign, overflow] = self.0;
        let holds = match condition {
            None => Value::exact(1),
            o | no => overflow,
            b | ae => carry,
            e | ne => zero,
            be | a => carry | zero,
            s | ns => sign,
            p | np => parity,
            l | ge => sign ^ overflow,
            le | g => zero | sign ^ overflow,
        };
        if matches!(condition, no | ae | ne | a | ns | np | ge | g) {
            holds.negated()
        } else {
            holds
        }
    }
}
