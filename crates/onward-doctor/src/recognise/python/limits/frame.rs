//! One pass through the instructions of a loop or a function.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use onward_stacks::python::{Bytecode, Condition, Effect, Instruction, Literal, Object, Operation};

use super::course::Course;
use super::function::Arguments;
use super::lap::{Lap, widen};
use super::value::{Sources, Stack, Value};
use crate::recognise::python::mentions::Scope;

pub(super) struct Frame<'b, 's> {
    scope: Scope<'s>,
    bytecode: &'b Bytecode<'s>,
    course: &'b Course,
    /// Its arguments, and all that it has assigned to each variable.
    pub variables: HashMap<String, Value<'s>>,
    /// All that it may return.
    pub result: Option<Value<'s>>,
    /// What has gone into unknown instructions, such as those that yield or fill a list.
    spilt: Sources,
    stack: Stack<'s>,
    /// The names of the next call's last arguments.
    keywords: Option<Object<'s>>,
    /// What decides whether the present instruction runs.
    control: Sources,
    /// The function is bound to raise from here on, and only cleans up.
    is_failing: bool,
}

/// How a branch goes.
struct Choice {
    jumps: Option<bool>,
    sources: Sources,
}

impl<'b, 's> Frame<'b, 's> {
    pub fn new(
        scope: Scope<'s>,
        bytecode: &'b Bytecode<'s>,
        course: &'b Course,
        variables: HashMap<String, Value<'s>>,
    ) -> Self {
        Self {
            scope,
            bytecode,
            course,
            variables,
            result: None,
            spilt: Sources::default(),
            stack: Stack::default(),
            keywords: None,
            control: Sources::default(),
            is_failing: false,
        }
    }

    /// `control` decides whether it runs at all, and the instruction `failing` always raises.
    pub fn run(&mut self, lap: &mut Lap<'_, 's>, control: &Sources, failing: Option<usize>) {
        let (course, instructions) = (self.course, &self.bytecode.instructions);
        // By place: the stack of each instruction that can be reached, and the branches that decide it.
        let mut stacks = HashMap::from([(0, Stack::default())]);
        let mut deciders = vec![Vec::new(); course.order.len()];
        let mut branches: Vec<Sources> = Vec::new();
        let mut controlled_by = None;
        for (place, &at) in course.order.iter().enumerate() {
            let Some(stack) = stacks.remove(&place) else {
                continue;
            };
            let own = std::mem::take(&mut deciders[place]);
            if controlled_by.as_ref() != Some(&own) {
                self.control.clone_from(control);
                (own.iter()).for_each(|&branch: &usize| self.control.add(&branches[branch]));
                controlled_by = Some(own);
            }
            (self.stack, lap.steps) = (stack, lap.steps + 1);
            let instruction = &instructions[at];
            if self.stack.values.is_empty() && starts_statement(instructions, at) {
                self.stack.beneath = Sources::default();
            }
            self.is_failing = !self.is_loop() && !course.returns_from(place);
            let choice = self.step(lap, instruction);
            if failing != Some(at) {
                self.go_on(lap, at, choice.as_ref(), &mut stacks);
            }
            if let Some(handler) = instruction.handler.and_then(|to| course.place_of(to)) {
                stacks.entry(handler).or_default();
            }
            match choice {
                // What it skips has not been read, and another thread may yet change its variables.
                Some(Choice {
                    jumps: Some(_),
                    sources,
                }) => {
                    let own = sources.variables.difference(&self.control.variables);
                    lap.limits.ends.variables.extend(own);
                }
                Some(Choice { sources, .. }) => {
                    (course.decided_by(place).into_iter())
                        .for_each(|place| deciders[place].push(branches.len()));
                    branches.push(sources);
                }
                None => {}
            }
        }
    }

    fn is_loop(&self) -> bool {
        matches!(self.scope, Scope::Call(_))
    }

    /// Hands the stack to those instructions that can follow `at`, and notes the loop's exits.
    fn go_on(
        &mut self,
        lap: &mut Lap<'_, 's>,
        at: usize,
        choice: Option<&Choice>,
        stacks: &mut HashMap<usize, Stack<'s>>,
    ) {
        let instruction = &self.bytecode.instructions[at];
        for (index, &to) in instruction.successors.iter().enumerate() {
            let is_jump = index + 1 == instruction.successors.len();
            if choice.and_then(|choice| choice.jumps) == Some(!is_jump) {
                continue;
            }
            let note = |limits: &mut Sources| {
                limits.add(&self.control);
                choice.inspect(|choice| limits.add(&choice.sources));
            };
            if self.is_loop() && lap.body.contains(&at) && !lap.body.contains(&to) {
                note(&mut lap.limits.ends);
            }
            let Some(target) = self.course.place_of(to) else {
                note(&mut lap.limits.acts);
                continue;
            };
            let mut stack = match is_jump {
                true => std::mem::take(&mut self.stack),
                false => self.stack.clone(),
            };
            if !is_jump && matches!(instruction.effect, Effect::JumpOrPop(_)) {
                stack.pop();
            }
            match stacks.entry(target) {
                Entry::Occupied(other) => other.into_mut().join(stack),
                Entry::Vacant(free) => _ = free.insert(stack),
            }
        }
    }

    fn step(&mut self, lap: &mut Lap<'_, 's>, instruction: &Instruction<'s>) -> Option<Choice> {
        for operation in &instruction.operations {
            self.operate(lap, operation);
        }
        let stack = &mut self.stack;
        let value = match instruction.effect {
            Effect::Plain => return None,
            Effect::Push(literal) => Value::computed(Some(literal), Sources::default()),
            Effect::Combine(count) => lap.combine(&stack.take(count), &self.control),
            Effect::Not => {
                let value = stack.pop();
                let truth = value.meets(Condition::Truth(false));
                let mut sources = lap.special(&value, "__bool__", &self.control);
                sources.add(&value.inputs());
                Value::computed(truth.map(Literal::Bool), sources)
            }
            Effect::Compare(orderings) => {
                let right = stack.pop();
                stack.pop().compare(&right, orderings)
            }
            Effect::Is(wanted) => stack.pop().is(&stack.pop(), wanted),
            Effect::Copy(depth) | Effect::Swap(depth) | Effect::Sink(depth) => {
                let mut top = stack.take(depth.max(1));
                let last = top.len() - 1;
                match instruction.effect {
                    Effect::Copy(_) => top.push(top[0].clone()),
                    Effect::Swap(_) => top.swap(0, last),
                    _ => top.rotate_right(1),
                }
                stack.values.extend(top);
                return None;
            }
            Effect::Jump(condition) | Effect::JumpOrPop(condition) => {
                let value = stack.pop();
                let jumps = value.meets(condition);
                let mut sources = match (condition, jumps) {
                    (Condition::IsNone(_), Some(_)) => value.sources.clone(),
                    _ => value.inputs(),
                };
                if matches!(condition, Condition::Truth(_)) {
                    sources.add(&lap.special(&value, "__bool__", &self.control));
                }
                if matches!(instruction.effect, Effect::JumpOrPop(_)) {
                    stack.values.push(value);
                }
                return Some(Choice {
                    jumps,
                    sources: sources.with_payload(),
                });
            }
            Effect::Names(names) => {
                self.keywords = Some(names);
                return None;
            }
            Effect::Call(count) | Effect::CallWithNames(count) => {
                let names = match instruction.effect {
                    Effect::Call(_) => self.keywords.take(),
                    _ => stack.pop().object,
                };
                let arguments = Arguments::new(stack.take(count), names);
                let callee = stack.pop();
                match self.is_failing && lap.active.len() > 1 {
                    true => Value::default(),
                    false => lap.call(&callee, arguments, &self.control),
                }
            }
            Effect::Return(constant) => {
                let value = constant.map_or_else(|| stack.pop(), |_| Value::fixed("", constant));
                let value = self.decided(value);
                self.result
                    .get_or_insert_with(|| value.clone())
                    .join(&value);
                return None;
            }
            Effect::Unknown => return self.step_blindly(lap, instruction),
        };
        let value = self.decided(value);
        self.stack.values.push(value);
        None
    }

    /// Takes an instruction to do anything with all that is on the stack.
    fn step_blindly(
        &mut self,
        lap: &mut Lap<'_, 's>,
        instruction: &Instruction<'s>,
    ) -> Option<Choice> {
        let values = std::mem::take(&mut self.stack.values);
        let inputs = lap.hand_over(&values, &self.control);
        // It may be the start of a `with` block.
        if let [manager] | [manager, _] = &values[..] {
            lap.special(manager, "__enter__", &self.control);
            lap.special(manager, "__exit__", &self.control);
        }
        self.stack.beneath.add(&inputs);
        self.spilt.add(&inputs);
        let reraises = instruction.operations.contains(&Operation::Reraise);
        if instruction.successors.is_empty() && !reraises {
            lap.limits.ends.add(&self.control);
        }
        if instruction.operations.contains(&Operation::Call) {
            lap.limits.acts.add(&self.control);
        }
        (instruction.successors.len() > 1).then(|| Choice {
            jumps: None,
            sources: self.stack.beneath.clone().without_payload(),
        })
    }

    fn operate(&mut self, lap: &mut Lap<'_, 's>, operation: &Operation<'s>) {
        let value = match operation {
            Operation::Load(name) => self.load(lap, name),
            Operation::Attribute(name) => lap.attribute(self.stack.pop(), name, &self.control),
            Operation::Constant(constant) => match constant.bytecode() {
                Some(nested) => Value::computed(None, self.run_nested(lap, *constant, &nested)),
                None => Value::fixed("", Some(*constant)),
            },
            Operation::Store(name) => {
                let value = self.stack.pop();
                return self.store(lap, name, value);
            }
            Operation::StoreAttribute(name) => {
                let (owner, value) = (self.stack.pop(), self.stack.pop());
                return lap.assign(&owner, name, self.decided(value));
            }
            Operation::Discard => {
                if self.stack.values.pop().is_none() {
                    self.stack.beneath = Sources::default();
                }
                return;
            }
            _ => return,
        };
        let value = self.decided(value);
        self.stack.values.push(value);
    }

    /// `value`, as the result of the present instruction.
    fn decided(&self, mut value: Value<'s>) -> Value<'s> {
        value.sources.add(&self.control);
        value
    }

    /// What a variable holds before the pass.
    fn outside(&self, lap: &mut Lap<'_, 's>, name: &str) -> Value<'s> {
        let function = match self.scope {
            Scope::Call(_) => None,
            Scope::Function(function, _) => Some(function),
        };
        let read = || Value::fixed(name, self.scope.variable(name, self.bytecode));
        lap.variables
            .entry((function, name.into()))
            .or_insert_with(read)
            .clone()
    }

    fn load(&self, lap: &mut Lap<'_, 's>, name: &str) -> Value<'s> {
        let own = self.variables.get(name);
        let mut value = match (self.scope, own) {
            (Scope::Function(..), Some(own)) => own.clone(),
            _ => {
                let mut value = self.outside(lap, name);
                let key = shared_name(name);
                let shared = lap.assigned.get(&key);
                (own.into_iter().chain(shared)).for_each(|other| value.join(other));
                lap.read.insert(key);
                value
            }
        };
        if value.name.is_empty() {
            value.name = name.into();
        }
        value
    }

    fn store(&mut self, lap: &mut Lap<'_, 's>, name: &str, value: Value<'s>) {
        let mut value = self.decided(value);
        let is_call = matches!(self.scope, Scope::Function(..));
        if is_call && !self.variables.contains_key(name) && self.outside(lap, name).object.is_some()
        {
            // It may be `global` or `nonlocal`, and then has a value before it is set.
            let mut before = self.load(lap, name);
            before.join(&value);
            value = before;
            lap.is_stale |= widen(&mut lap.assigned, &shared_name(name), value.clone());
        }
        if is_call && self.course.repeats {
            value = value.loosened();
        }
        let is_news = widen(&mut self.variables, name, value);
        lap.is_stale |= is_news && !is_call && lap.read.contains(&shared_name(name));
    }

    /// What a lambda or a comprehension may compute from the variables around it.
    fn run_nested(
        &self,
        lap: &mut Lap<'_, 's>,
        code: Object<'s>,
        nested: &Bytecode<'s>,
    ) -> Sources {
        let operations = nested.instructions.iter().flat_map(|each| &each.operations);
        let variables = HashMap::from_iter(operations.filter_map(|operation| match operation {
            Operation::Load(name) => Some((name.clone(), self.load(lap, name))),
            _ => None,
        }));
        if lap.is_spent() {
            return Sources::default();
        }
        let course = Course::new(&nested.instructions, None);
        let mut frame = Frame::new(Scope::Function(code, None), nested, &course, variables);
        lap.active.push(code);
        frame.run(lap, &self.control, None);
        lap.active.pop();
        (frame.result.iter()).for_each(|result| frame.spilt.add(&result.inputs()));
        frame.spilt
    }
}

/// Whether the instruction `at` reads a variable just after an assignment or a branch.
fn starts_statement(instructions: &[Instruction], at: usize) -> bool {
    use Operation::*;
    let before = at
        .checked_sub(1)
        .and_then(|before| instructions[before].operations.last());
    matches!(instructions[at].operations.first(), Some(Load(_)))
        && matches!(
            before,
            Some(Store(_) | StoreAttribute(_) | StoreItem | Branch)
        )
}

/// The key of a global or of a variable in a cell, which no attribute has.
fn shared_name(name: &str) -> String {
    format!(".{name}")
}
