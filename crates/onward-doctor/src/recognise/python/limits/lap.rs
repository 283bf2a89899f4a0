//! What the interpretation of one lap has learnt so far.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use onward_loops::Body;
use onward_stacks::python::{Call, Object};

use super::function::Function;
use super::value::{Sources, Value};

/// How far calls are followed. Each callback on the way to a limit takes two or three.
const DEEPEST: usize = 12;

/// How many instructions one pass reads. The lap of a large library has some thousands.
pub(super) const MOST_STEPS: usize = 12_000;

/// What a loop's future depends on.
#[derive(Default)]
pub struct Limits {
    /// What decides whether it is left, an exception is raised or the process exits.
    pub ends: Sources,
    /// What decides whether it calls something of unknown effect, as to break a stale lock.
    pub acts: Sources,
}

/// What an object's class defines under a name, the type of that, and the object's value for it.
type Attribute<'s> = (Option<Object<'s>>, String, Option<Object<'s>>);

/// What all the functions of a lap share.
pub(super) struct Lap<'c, 's> {
    /// The loop's call, and those that have led to it.
    pub calls: &'c [Call<'s>],
    pub body: &'c Body,
    /// The names that this pass has read, and whether it has since learnt more of one.
    pub read: HashSet<String>,
    pub is_stale: bool,
    /// All that the lap assigns to attributes and shared variables, by their name alone.
    pub assigned: HashMap<String, Value<'s>>,
    /// The functions that have been decoded, or that are not to be followed.
    pub functions: HashMap<Object<'s>, Option<Rc<Function<'s>>>>,
    /// By owner and name.
    pub attributes: HashMap<(Object<'s>, String), Attribute<'s>>,
    /// By the function, unless it is the loop's own, and by name.
    pub variables: HashMap<(Option<Object<'s>>, String), Value<'s>>,
    /// What this pass has got from long calls without arguments, by the function and its `self`.
    pub results: HashMap<(Object<'s>, Option<Object<'s>>), Value<'s>>,
    /// The functions that are being followed.
    pub active: Vec<Object<'s>>,
    pub steps: usize,
    pub limits: Limits,
}

impl<'c, 's> Lap<'c, 's> {
    pub fn new(calls: &'c [Call<'s>], body: &'c Body) -> Self {
        Self {
            calls,
            body,
            read: HashSet::new(),
            is_stale: false,
            assigned: HashMap::new(),
            functions: HashMap::new(),
            attributes: HashMap::new(),
            variables: HashMap::new(),
            results: HashMap::new(),
            active: Vec::new(),
            steps: 0,
            limits: Limits::default(),
        }
    }

    /// Whether no further function may be followed from here.
    pub fn is_spent(&self) -> bool {
        self.active.len() >= DEEPEST || self.steps > MOST_STEPS
    }
}

/// Makes `name` in `known` stand for `value` too, and says whether a read of it would have gone
/// otherwise. New sources alone do not count: the variable's own contents show their effect.
pub(super) fn widen<'s>(
    known: &mut HashMap<String, Value<'s>>,
    name: &str,
    value: Value<'s>,
) -> bool {
    let Some(known) = known.get_mut(name) else {
        known.insert(name.into(), value);
        return true;
    };
    let summary = |value: &Value<'s>| {
        (
            value.literal,
            value.is_fixed,
            value.class,
            value.sources.moves,
        )
    };
    let before = summary(known);
    known.join(&value);
    before != summary(known)
}
