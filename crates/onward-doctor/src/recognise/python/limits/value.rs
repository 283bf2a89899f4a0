//! What is known of a value that a lap computes, and what it is computed from.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use onward_stacks::python::{Condition, Literal, Object};

use crate::recognise::routine::state_of;

/// How many items of a collection go into a state.
pub(super) const MOST_ITEMS: usize = 32;

/// Stands for a value. Any object that is neither a scalar nor a collection counts by its type.
pub fn contents(value: Object, depth: usize) -> u64 {
    if value.as_int().is_some() || value.as_float().is_some() || value.as_str().is_some() {
        return state_of((
            value.as_int(),
            value.as_float().map(f64::to_bits),
            value.as_str(),
        ));
    }
    let length = value.len();
    let is_small = depth > 0 && length.is_some_and(|length| length <= MOST_ITEMS);
    let parts = is_small.then(|| {
        let values = value.entries().into_iter().map(|(_, value)| value);
        Vec::from_iter(
            values
                .chain(value.items())
                .map(|item| contents(item, depth - 1)),
        )
    });
    state_of((value.type_name(), length, parts))
}

/// What something depends on.
#[derive(Clone, Default)]
pub struct Sources {
    /// Something that is sure to differ in the next lap, but cannot be watched: a clock, an
    /// iterator, or a counter that is out of sight.
    pub moves: bool,
    /// A number for each variable, made of its name and its present contents.
    pub(super) variables: BTreeSet<u64>,
    /// More of them, which only go into a new object, and do not decide its class.
    pub(super) payload: BTreeSet<u64>,
}

impl Sources {
    pub(super) fn add(&mut self, other: &Self) {
        self.moves |= other.moves;
        self.variables.extend(&other.variables);
        self.payload.extend(&other.payload);
    }

    /// Those of a condition on it, which may look at all that it holds.
    pub(super) fn with_payload(mut self) -> Self {
        self.variables.append(&mut self.payload);
        self
    }

    /// Those of a condition on its class.
    pub(super) fn without_payload(mut self) -> Self {
        self.payload.clear();
        self
    }

    /// A number that stays the same for as long as the variables do.
    pub fn state(&self) -> u64 {
        state_of((&self.variables, &self.payload))
    }
}

#[derive(Clone, Default)]
pub(super) struct Value<'s> {
    /// The object that it is at present.
    pub object: Option<Object<'s>>,
    /// Its class, if the lap makes it. Its attributes are then known by their names alone.
    pub class: Option<Object<'s>>,
    /// What it is in every lap.
    pub literal: Option<Literal>,
    /// It is `object` in every lap.
    pub is_fixed: bool,
    /// The name by which it was read.
    pub name: String,
    /// The name of what it is the sum or the product of, as in `self.attempts + 1`.
    pub counts: Option<String>,
    /// What it was read from as a method, which gets that as `self`.
    pub receiver: Option<Box<Value<'s>>>,
    /// What decides which object it is. That object's contents are not among them.
    pub sources: Sources,
}

impl<'s> Value<'s> {
    /// What a variable holds that the lap does not assign to.
    pub fn fixed(name: &str, object: Option<Object<'s>>) -> Self {
        let literal = |object: Object| {
            let number = || object.as_int().map(|int| int as f64).or(object.as_float());
            (object.is_none().then_some(Literal::None))
                .or_else(|| object.as_bool().map(Literal::Bool))
                .or_else(|| number().map(Literal::Number))
        };
        Self {
            object,
            literal: object.and_then(literal),
            is_fixed: object.is_some(),
            name: name.into(),
            ..Self::default()
        }
    }

    pub fn computed(literal: Option<Literal>, sources: Sources) -> Self {
        Self {
            literal,
            sources,
            ..Self::default()
        }
    }

    /// The same, but it may be another in the next lap.
    pub fn loosened(self) -> Self {
        Self {
            literal: None,
            is_fixed: false,
            ..self
        }
    }

    /// What anything depends on that is computed from it.
    pub fn inputs(&self) -> Sources {
        let mut inputs = self.sources.clone();
        let own = self.object.map(|object| contents(object, 1));
        (inputs.variables).extend(own.map(|own| state_of((&self.name, own))));
        inputs
    }

    /// Makes it stand for either itself or `other`.
    pub fn join(&mut self, other: &Self) {
        self.is_fixed &= other.is_fixed && self.object == other.object;
        self.class = self.class.or(other.class);
        self.literal = self.literal.filter(|_| self.literal == other.literal);
        match (self.object, other.object) {
            (Some(own), Some(others)) if own != others && !own.is_none() => {
                self.sources.add(&other.inputs());
            }
            (_, Some(_)) => {
                (self.object, self.receiver) = (other.object, other.receiver.clone());
                self.name.clone_from(&other.name);
            }
            (_, None) if self.name.is_empty() => self.name.clone_from(&other.name),
            (_, None) => {}
        }
        self.sources.add(&other.sources);
    }

    /// Whether it meets `condition`, if that is the same in every lap.
    pub fn meets(&self, condition: Condition) -> Option<bool> {
        match (condition, self.literal) {
            (Condition::IsNone(wanted), Some(literal)) => {
                Some((literal == Literal::None) == wanted)
            }
            (Condition::IsNone(wanted), None) => self.is_fixed.then_some(!wanted),
            (Condition::Truth(wanted), Some(Literal::None)) => Some(!wanted),
            (Condition::Truth(wanted), _) => Some((self.number()? != 0.0) == wanted),
        }
    }

    fn number(&self) -> Option<f64> {
        match self.literal? {
            Literal::None => None,
            Literal::Bool(truth) => Some(f64::from(u8::from(truth))),
            Literal::Number(number) => Some(number),
        }
    }

    /// Whether it is the same object as `other`, or with `wanted` false another.
    pub fn is(&self, other: &Self, wanted: bool) -> Self {
        let is_singleton =
            |value: &Self| matches!(value.literal, Some(Literal::None | Literal::Bool(_)));
        let is_known = |value: &Self| value.is_fixed || value.literal.is_some();
        let is_decided =
            is_known(self) && is_known(other) && (is_singleton(self) || is_singleton(other));
        let mut sources = self.inputs();
        sources.add(&other.inputs());
        match is_decided {
            // `timeout is None` does not depend on how long the timeout is.
            true => Self::computed(
                Some(Literal::Bool((self.literal == other.literal) == wanted)),
                self.identity_with(other),
            ),
            false => Self::computed(None, sources),
        }
    }

    fn identity_with(&self, other: &Self) -> Sources {
        let mut sources = self.sources.clone();
        sources.add(&other.sources);
        sources
    }

    /// Whether it has one of the `orderings` to `other`.
    pub fn compare(&self, other: &Self, orderings: &[Ordering]) -> Self {
        let verdict = |ordering| Some(Literal::Bool(orderings.contains(&ordering)));
        let mut sources = self.inputs();
        sources.add(&other.inputs());
        if let Some((left, right)) = self.number().zip(other.number()) {
            return Self::computed(left.partial_cmp(&right).and_then(verdict), sources);
        }
        // No count or time reaches infinity, or equals `None`.
        let beyond = |bound: &Self, rest: &Self| match bound.literal? {
            Literal::Number(number) if number.is_infinite() => number.partial_cmp(&0.0),
            Literal::None => {
                (rest.object.filter(|object| !object.is_none())).map(|_| Ordering::Less)
            }
            _ => None,
        };
        match (beyond(self, other), beyond(other, self)) {
            (Some(ordering), _) => Self::computed(verdict(ordering), self.inputs()),
            (_, Some(ordering)) => Self::computed(verdict(ordering.reverse()), other.inputs()),
            _ => Self::computed(None, sources),
        }
    }
}

/// The top of a value stack.
#[derive(Clone, Default)]
pub(super) struct Stack<'s> {
    pub values: Vec<Value<'s>>,
    /// What those beneath depend on, which an unknown instruction has left in an unknown order.
    pub beneath: Sources,
}

impl<'s> Stack<'s> {
    pub fn pop(&mut self) -> Value<'s> {
        (self.values.pop()).unwrap_or_else(|| Value::computed(None, self.beneath.clone()))
    }

    /// The top `count` values, with the top last.
    pub fn take(&mut self, count: usize) -> Vec<Value<'s>> {
        // One value stands for all that are missing, unless they are few enough to be arguments.
        let count = count.min(self.values.len() + MOST_ITEMS);
        let mut taken = Vec::from_iter((0..count).map(|_| self.pop()));
        taken.reverse();
        taken
    }

    /// Makes it stand for either itself or `other`.
    pub fn join(&mut self, mut other: Self) {
        let count = self.values.len().max(other.values.len());
        let (mut own, others) = (self.take(count), other.take(count));
        (own.iter_mut().zip(&others)).for_each(|(own, other)| own.join(other));
        self.values = own;
        self.beneath.add(&other.beneath);
    }
}
