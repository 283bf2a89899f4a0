//! What some bytecode mentions, such as `self.queue.get`, and the objects that those names have now.

use onward_stacks::python::{Bytecode, Call, Object, Operation};

/// The variables that some code sees.
#[derive(Clone, Copy)]
pub(super) enum Scope<'s> {
    /// Those of a call in progress.
    Call(Call<'s>),
    /// Those that a function will have when it is called, as a method of an object or not.
    Function(Object<'s>, Option<Object<'s>>),
}

/// A variable, or a chain of attributes.
#[derive(Clone, Debug)]
pub(super) struct Mention<'s> {
    /// The index of its last instruction.
    pub at: usize,
    /// Its names. The first is empty if it starts from the result of something else.
    pub path: Vec<String>,
    /// It is assigned to.
    pub is_store: bool,
    /// The object that has the last name as an attribute.
    pub owner: Option<Object<'s>>,
    /// It is not known for a builtin or a property.
    pub value: Option<Object<'s>>,
}

impl Mention<'_> {
    pub fn last_name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }
}

impl<'s> Scope<'s> {
    pub fn variable(self, name: &str, bytecode: &Bytecode) -> Option<Object<'s>> {
        match self {
            Self::Call(call) => call.local(name).or_else(|| call.global(name)),
            Self::Function(function, bound) => (bound
                .filter(|_| bytecode.first_variable().as_deref() == Some(name)))
            .or_else(|| function.enclosed(name))
            .or_else(|| function.attr("__globals__")?.get(name)),
        }
    }

    /// What the instructions with the rising `indices` mention.
    pub fn mentions(
        self,
        bytecode: &Bytecode<'s>,
        indices: impl Iterator<Item = usize>,
    ) -> Vec<Mention<'s>> {
        let mut found: Vec<Mention> = Vec::new();
        // The index of the instruction that would continue the last mention.
        let mut continues = None;
        for at in indices {
            for operation in &bytecode.instructions[at].operations {
                let is_store = matches!(
                    operation,
                    Operation::Store(_) | Operation::StoreAttribute(_)
                );
                let mention = match operation {
                    Operation::Load(name) | Operation::Store(name) => Mention {
                        at,
                        path: vec![name.clone()],
                        is_store,
                        owner: None,
                        value: self.variable(name, bytecode),
                    },
                    Operation::Attribute(name) | Operation::StoreAttribute(name) => {
                        // An instruction that extends the argument may come between.
                        let before = found.pop_if(|_| continues.is_some_and(|next| at <= next + 1));
                        let owner = before.as_ref().and_then(|before| before.value);
                        let mut path =
                            before.map_or_else(|| vec![String::new()], |before| before.path);
                        path.push(name.clone());
                        let value = owner.and_then(|owner| owner.attr(name));
                        Mention {
                            at,
                            path,
                            is_store,
                            owner,
                            value,
                        }
                    }
                    _ => {
                        continues = None;
                        continue;
                    }
                };
                continues = (!is_store).then_some(at + 1);
                found.push(mention);
            }
        }
        found
    }
}
