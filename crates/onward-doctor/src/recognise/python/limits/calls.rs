//! What a lap gets from attributes and calls.

use std::collections::HashMap;
use std::rc::Rc;

use onward_stacks::python::Object;

use super::frame::Frame;
use super::function::{Arguments, Function};
use super::lap::{Lap, widen};
use super::value::{MOST_ITEMS, Sources, Value};
use crate::recognise::python::deeds::{is_clock, is_harmless};
use crate::recognise::python::mentions::Scope;
use crate::recognise::routine::state_of;

/// Most of a lap is the attempt itself, and a test of a limit is short or is given the limit. So
/// from the third call down, a function that gets no arguments is followed only up to this length.
const LONGEST_TEST: usize = 64;

/// A call without arguments that takes more steps is followed once in a pass. The next time, it is
/// taken to raise.
const LONG_CALL: usize = 128;

/// In how many of the calls in progress an argument is sought that was passed out of sight.
const NEAREST_CALLS: usize = 3;

/// Functions that end the process, or have it ended.
const EXITS: &[&str] = &[
    "exit",
    "_exit",
    "quit",
    "abort",
    "kill",
    "raise_signal",
    "interrupt_main",
];

/// The descriptors that stand for a function.
const METHODS: &[&str] = &[
    "function",
    "method_descriptor",
    "staticmethod",
    "classmethod",
];

/// The attribute `name`, given what the class has `defined` as that, unless it differs between
/// threads or takes code to get.
fn read<'s>(owner: Object<'s>, name: &str, defined: Option<Object<'s>>) -> Option<Object<'s>> {
    let value = match owner.thread_dicts() {
        None => owner.attr(name)?,
        Some(dicts) => {
            let mut values = dicts.iter().map(|dict| dict.get(name).or(defined));
            let first = values.next()??;
            values.all(|other| other == Some(first)).then_some(first)?
        }
    };
    let is_method = || METHODS.contains(&&*value.type_name());
    (Some(value) != defined || is_method() || value.class_attr("__get__").is_none())
        .then_some(value)
}

impl<'s> Lap<'_, 's> {
    pub(super) fn attribute(
        &mut self,
        owner: Value<'s>,
        name: &str,
        control: &Sources,
    ) -> Value<'s> {
        let look_up = |object: Object<'s>| {
            let defined = object.class_attr(name);
            let class = defined.map(|defined| defined.type_name());
            (
                defined,
                class.unwrap_or_default(),
                read(object, name, defined),
            )
        };
        let known = |object| {
            self.attributes
                .entry((object, name.into()))
                .or_insert_with(|| look_up(object))
                .clone()
        };
        let of_class = |class: Object<'s>| {
            let defined = class.definition(name)?;
            let class = defined.type_name();
            let own = METHODS.contains(&&*class).then_some(defined);
            Some((Some(defined), class, own))
        };
        let present = owner.object.filter(|object| !object.is_none());
        let found = present.map(known).or_else(|| of_class(owner.class?));
        let (defined, class, own) = found.unwrap_or_default();
        if class == "property" {
            let getter = Value::fixed(name, defined.and_then(|property| property.attr("fget")));
            return self.call(&getter, Arguments::new(vec![owner], None), control);
        }
        let mut value = Value::fixed(name, own);
        if !owner.is_fixed {
            value = value.loosened();
        }
        value.sources = owner.sources.clone();
        self.read.insert(name.into());
        let is_method = matches!(&*class, "function" | "method_descriptor");
        if value.object.is_none() || is_method && value.object == defined {
            value.receiver = Some(Box::new(owner));
        }
        if let Some(assigned) = self.assigned.get(name).filter(|_| !is_method) {
            // Another object's attribute of this name may be what was assigned.
            value.join(&Value {
                object: None,
                ..assigned.clone()
            });
        }
        value
    }

    pub(super) fn assign(&mut self, owner: &Value<'s>, name: &str, value: Value<'s>) {
        let counts = value.counts.as_deref() == Some(name);
        let mut value = Value {
            class: value.class,
            ..Value::computed(value.literal, value.inputs())
        };
        value.sources.moves |= counts
            && owner
                .object
                .and_then(|owner| read(owner, name, None))
                .is_none();
        self.is_stale |= widen(&mut self.assigned, name, value) && self.read.contains(name);
    }

    pub(super) fn call(
        &mut self,
        callee: &Value<'s>,
        arguments: Arguments<'s>,
        control: &Sources,
    ) -> Value<'s> {
        let builtin = callee.object.and_then(|object| object.builtin_name());
        let name = builtin.as_deref().unwrap_or(&callee.name);
        if let Some(result) = self.follow(callee, &arguments, control) {
            return result;
        }
        if let Some(instance) = self.construct(callee, &arguments, control) {
            return instance;
        }
        let mut sources = callee.sources.clone();
        match (name, &arguments.values[..]) {
            // A class does not change with its instance's contents.
            ("isinstance", [instance, _]) => {
                sources.add(&instance.sources.clone().without_payload());
                let class = instance.object.map(|object| object.type_name());
                sources.variables.insert(state_of(class));
                return Value::computed(None, sources);
            }
            ("next", [iterator, rest @ ..]) => {
                sources.moves = true;
                let class = iterator.object.map(|object| object.type_name());
                let is_endless = matches!(class.as_deref(), Some("count" | "cycle"));
                self.limits.ends.moves |= rest.is_empty() && !is_endless;
            }
            ("getattr", [owner, name, ..]) => {
                if let Some(name) = name.object.and_then(|name| name.as_str()) {
                    return self.attribute(owner.clone(), &name, control).loosened();
                }
            }
            // It raises when the collection has run out.
            ("pop" | "popleft", _)
                if callee
                    .receiver
                    .as_ref()
                    .and_then(|receiver| receiver.object?.len())
                    .is_some() =>
            {
                (callee.receiver.iter())
                    .for_each(|receiver| self.limits.ends.add(&receiver.inputs()));
            }
            _ if is_clock(name) => sources.moves = true,
            _ if EXITS.contains(&name) => self.limits.ends.add(control),
            _ if is_harmless(name) => {}
            _ => self.limits.acts.add(control),
        }
        (callee.receiver.iter()).for_each(|receiver| sources.add(&receiver.inputs()));
        let mut given = self.hand_over(&arguments.values, control);
        // A class without an `__init__` to follow, such as a subclass of `float`.
        if callee
            .object
            .is_some_and(|object| object.is_a("builtins", "type"))
        {
            given.payload.append(&mut given.variables);
        }
        sources.add(&given);
        Value::computed(None, sources)
    }

    /// The instance, if `callee` is a class whose `__init__` is followed. A record of an attempt may
    /// hold its number, and then only what reads that attribute depends on it.
    fn construct(
        &mut self,
        callee: &Value<'s>,
        arguments: &Arguments<'s>,
        control: &Sources,
    ) -> Option<Value<'s>> {
        let instance = Value {
            class: callee.object,
            ..Value::computed(None, callee.sources.clone())
        };
        let initialiser = Value {
            receiver: Some(Box::new(instance.clone())),
            ..Value::fixed("", callee.object?.definition("__init__"))
        };
        self.follow(&initialiser, arguments, control)
            .map(|_| instance)
    }

    /// What `value`'s special method `name` depends on, which the interpreter calls by itself.
    pub(super) fn special(&mut self, value: &Value<'s>, name: &str, control: &Sources) -> Sources {
        let of_class = || value.class?.definition(name);
        let instance = value.object.filter(|_| value.literal.is_none());
        let Some(defined) = instance
            .and_then(|object| object.class_attr(name))
            .or_else(of_class)
        else {
            return Sources::default();
        };
        let method = Value {
            receiver: Some(Box::new(value.clone())),
            ..Value::fixed(name, Some(defined))
        };
        let result = self.follow(&method, &Arguments::default(), control);
        result.map(|result| result.inputs()).unwrap_or_default()
    }

    /// The result of an operator, a subscript or the like.
    pub(super) fn combine(&mut self, operands: &[Value<'s>], control: &Sources) -> Value<'s> {
        let mut value = Value::computed(None, self.hand_over(operands, control));
        if let [left, right] = operands {
            let mut names = [&left.name, &right.name].into_iter();
            value.counts = names.find(|name| !name.is_empty()).cloned();
            if let Some((collection, key)) = left.object.zip(right.object) {
                value.object = key.as_str().and_then(|key| collection.get(&key));
                // An index that is a counter runs off the end of a list of delays.
                if key.as_int().is_some() && matches!(&*collection.type_name(), "list" | "tuple") {
                    self.limits.ends.add(&right.inputs());
                }
            }
        }
        value
    }

    /// What unknown code may compute from `values`, of which it may call the functions.
    pub(super) fn hand_over(&mut self, values: &[Value<'s>], control: &Sources) -> Sources {
        let mut sources = Sources::default();
        for value in values {
            sources.add(&value.inputs());
            sources.moves |= value
                .object
                .and_then(|object| object.builtin_name())
                .is_some_and(|name| is_clock(&name));
        }
        let arguments = Arguments {
            unseen: Some(sources.clone()),
            ..Arguments::default()
        };
        for value in values {
            let is_short =
                |object: &Object| object.len().is_some_and(|length| length <= MOST_ITEMS);
            let items = (value.object.filter(is_short).into_iter()).flat_map(|list| list.items());
            for callee in items
                .map(|item| Value::fixed("", Some(item)))
                .chain([value.clone()])
            {
                let is_self = callee.name == "self";
                if let Some(result) = (!is_self)
                    .then(|| self.follow(&callee, &arguments, control))
                    .flatten()
                {
                    sources.add(&result.inputs());
                }
            }
        }
        sources
    }

    /// The result of `callee`, if its code is followed.
    fn follow(
        &mut self,
        callee: &Value<'s>,
        arguments: &Arguments<'s>,
        control: &Sources,
    ) -> Option<Value<'s>> {
        let object = callee.object?;
        let (object, receiver) = match &*object.type_name() {
            "function" => (object, callee.receiver.as_deref().cloned()),
            "partial" => {
                let function = Value::fixed(
                    "",
                    object
                        .attr("func")
                        .filter(|&inner| inner.type_name() != "partial"),
                );
                return self.follow(&function, &arguments.after_those_of(object), control);
            }
            "staticmethod" => (object.attr("__func__")?, None),
            "classmethod" => (object.attr("__func__")?, Some(Value::default())),
            "method" => (
                object.attr("__func__")?,
                Some(Value::fixed("self", object.bound_self())),
            ),
            _ => (object.class_attr("__call__")?, Some(callee.clone())),
        };
        let function = (self.functions.entry(object))
            .or_insert_with(|| Function::of(object).map(Rc::new))
            .clone();
        let Some(function) = function else {
            // `contextmanager` and its like only wrap a function.
            let wrapped = object
                .attr("__wrapped__")
                .filter(|inner| inner.attr("__wrapped__").is_none())?;
            let receiver = receiver.map(Box::new);
            return self.follow(
                &Value {
                    receiver,
                    ..Value::fixed(&callee.name, Some(wrapped))
                },
                arguments,
                control,
            );
        };
        if self.is_spent() || self.active.contains(&object) {
            return None;
        }
        let has_arguments = !arguments.values.is_empty() || arguments.unseen.is_some();
        if self.active.len() >= 2
            && !has_arguments
            && function.bytecode.instructions.len() > LONGEST_TEST
        {
            return None;
        }
        let key = (
            object,
            receiver.as_ref().and_then(|receiver| receiver.object),
        );
        if let Some(result) = self.results.get(&key).filter(|_| !has_arguments) {
            self.limits.ends.add(control);
            return Some(result.clone());
        }
        let before = self.steps;
        let variables = self.bind(&function, receiver.clone(), arguments);
        let scope = Scope::Function(object, None);
        let mut frame = Frame::new(scope, &function.bytecode, &function.course, variables);
        self.active.push(object);
        frame.run(self, control, None);
        let mut result = frame.result.unwrap_or_default();
        if function.calls_super {
            let above = key
                .1
                .and_then(|owner| owner.overridden(&callee.name, object));
            let above = Value {
                receiver: receiver.map(Box::new),
                ..Value::fixed(&callee.name, above)
            };
            (self.follow(&above, arguments, control)).inspect(|other| result.join(other));
        }
        self.active.pop();
        if !has_arguments && self.steps - before > LONG_CALL {
            self.results.insert(key, result.clone());
        }
        Some(result)
    }

    fn bind(
        &self,
        function: &Function<'s>,
        receiver: Option<Value<'s>>,
        arguments: &Arguments<'s>,
    ) -> HashMap<String, Value<'s>> {
        let Arguments {
            values,
            names,
            unseen,
        } = arguments;
        let (positional, named) = values.split_at(values.len().saturating_sub(names.len()));
        let receiver = receiver.map(|receiver| Value {
            name: "self".into(),
            ..receiver
        });
        let positional = receiver.into_iter().chain(positional.iter().cloned());
        let mut bound = HashMap::from_iter(
            function
                .parameters
                .positional
                .iter()
                .cloned()
                .zip(positional),
        );
        bound.extend(names.iter().cloned().zip(named.iter().cloned()));
        // A decorator's wrapper passes on whatever it gets.
        for name in function.parameters.rest.iter().cloned() {
            let mut sources = unseen.clone().unwrap_or_default();
            values.iter().for_each(|value| sources.add(&value.inputs()));
            bound.insert(name, Value::computed(None, sources));
        }
        for name in function
            .parameters
            .positional
            .iter()
            .chain(&function.parameters.keyword_only)
        {
            // What goes through `*args` or a list of callbacks mostly keeps its name. That is a
            // guess, so no number is taken for certain from it.
            let guess = |unseen: &Sources| {
                let object =
                    (self.calls.iter().take(NEAREST_CALLS)).find_map(|call| call.local(name));
                let value = Value::fixed(name, object);
                let value = if value.literal.is_some() {
                    value.loosened()
                } else {
                    value
                };
                let sources = if object.is_none() || !value.is_fixed {
                    unseen.clone()
                } else {
                    Sources::default()
                };
                Value { sources, ..value }
            };
            (bound.entry(name.clone()))
                .or_insert_with(|| unseen.as_ref().map(guess).unwrap_or_default());
        }
        bound
    }
}
