//! The functions that a lap calls, and their arguments.

use onward_stacks::python::{Bytecode, Object, Operation, Parameters};

use super::course::Course;
use super::value::{Sources, Value};

/// A function that is followed.
pub(super) struct Function<'s> {
    pub bytecode: Bytecode<'s>,
    pub course: Course,
    pub parameters: Parameters,
    pub calls_super: bool,
}

impl<'s> Function<'s> {
    /// The standard library's are not, nor is one with a retry loop of its own: their timeouts are
    /// those of one attempt.
    pub fn of(function: Object<'s>) -> Option<Self> {
        let bytecode = (function.bytecode())
            .filter(|code| code.is_users() || code.file().contains("-packages/"))?;
        let course = Course::new(&bytecode.instructions, None);
        let mentions = |wanted: &str| {
            let mut operations = bytecode
                .instructions
                .iter()
                .flat_map(|each| &each.operations);
            operations.any(|operation| matches!(operation, Operation::Load(name) | Operation::Attribute(name) if name == wanted))
        };
        let (sleeps, calls_super) = (mentions("sleep"), mentions("super"));
        (!(course.repeats && sleeps)).then(|| Self {
            calls_super,
            course,
            parameters: bytecode.parameters(),
            bytecode,
        })
    }
}

#[derive(Default)]
pub(super) struct Arguments<'s> {
    pub values: Vec<Value<'s>>,
    /// The names of the last of them.
    pub names: Vec<String>,
    /// What those depend on that are passed out of sight, if there are any.
    pub unseen: Option<Sources>,
}

impl<'s> Arguments<'s> {
    pub fn new(values: Vec<Value<'s>>, names: Option<Object>) -> Self {
        let names = names.into_iter().flat_map(|names| names.items());
        Self {
            values,
            names: Vec::from_iter(names.filter_map(|name| name.as_str())),
            unseen: None,
        }
    }

    /// With those that a `functools.partial` adds.
    pub fn after_those_of(&self, partial: Object<'s>) -> Self {
        let positional = partial
            .attr("args")
            .map_or_else(Vec::new, |args| args.items());
        let keywords = partial
            .attr("keywords")
            .map_or_else(Vec::new, |named| named.entries());
        let (names, named): (Vec<_>, Vec<_>) = (keywords.into_iter())
            .filter_map(|(name, value)| Some((name.as_str()?, value)))
            .filter(|(name, _)| !self.names.contains(name))
            .unzip();
        let fixed = |object| Value::fixed("", Some(object));
        let values = positional.into_iter().map(fixed).chain(self.values.clone());
        Self {
            values: Vec::from_iter(values.chain(named.into_iter().map(fixed))),
            names: [&self.names[..], &names].concat(),
            unseen: self.unseen.clone(),
        }
    }
}
