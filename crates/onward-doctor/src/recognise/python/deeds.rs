//! What some Python code does, to go by the names that it mentions.

use onward_stacks::python::{Bytecode, Object, Operation};

use super::holders;
use super::mentions::{Mention, Scope};
use super::objects::{Method, Sort};
use crate::recognise::mpi;
use crate::recognise::routine::state_of;

/// How far calls to the user's own functions are followed, and how long those may be.
const DEEPEST: usize = 2;
const LONGEST_FUNCTION: usize = 600;

/// How many members of a list of threads or futures are looked at.
const MOST_MEMBERS: usize = 256;

#[rustfmt::skip]
const CLOCKS: &[&str] = &[
    "time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns", "now",
    "utcnow", "process_time", "default_timer", "Wtime", "clock",
];

/// Functions and methods that change nothing that anybody waits for.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "sleep", "print", "debug", "info", "warning", "error", "exception", "log", "flush", "format",
    "strftime", "ctime", "isoformat", "total_seconds", "len", "str", "repr", "int", "float", "bool",
    "round", "abs", "min", "max", "sum", "any", "all", "isinstance", "list", "tuple", "set", "sorted",
    "range", "random", "uniform", "getpid", "wait_for", "timeout", "release", "locked", "callable",
    "warn", "randint", "randrange", "randbelow", "pow",
];

/// The same for the methods of the built-in collections, strings and text files.
const READERS: &[&str] = &[
    "get", "keys", "values", "items", "count", "join", "strip", "write",
];

/// Methods that end somebody's wait.
#[rustfmt::skip]
const WAKERS: &[&str] = &[
    "set", "set_result", "set_exception", "cancel", "put", "put_nowait", "notify", "notify_all",
    "send", "call_soon_threadsafe",
];

/// The functions with which schedulers and event loops call whatever has become due.
#[rustfmt::skip]
const DISPATCHERS: &[&str] = &[
    "run_pending", "run_once", "spin_once", "tick", "dispatch", "process_events", "processEvents",
];

/// The types of what can be called, besides any object with a `__call__`.
#[rustfmt::skip]
const CALLABLES: &[&str] = &[
    "function", "method", "builtin_function_or_method", "method_descriptor", "type", "ABCMeta",
    "classmethod", "staticmethod", "partial", "wrapper_descriptor",
];

/// Whether a function of this name tells the time.
pub(super) fn is_clock(name: &str) -> bool {
    CLOCKS.contains(&name.trim_start_matches('_'))
}

/// Whether a function of this name only computes or logs.
pub(super) fn is_harmless(name: &str) -> bool {
    HARMLESS.contains(&name) || READERS.contains(&name)
}

/// What a name that is read stands for.
pub(super) enum Meaning {
    Data,
    Clock,
    Harmless,
    /// A method that asks whether its object would block.
    Try,
    /// Any other function, or what may be one.
    Unknown,
}

pub(super) fn meaning(mention: &Mention) -> Meaning {
    let (name, owner) = (mention.last_name(), mention.owner);
    let is_try = |owner: Object| {
        Method::of(owner, name).is_some()
            && name != "put"
            && name != "put_nowait"
            && !name.starts_with("send")
            || name == "acquire" && holders::underlying(owner).is_some()
    };
    let is_plain = |owner: Object| owner.len().is_some() || owner.type_name() == "TextIOWrapper";
    let has_call = || {
        mention
            .value
            .is_some_and(|value| value.attr("__call__").is_some())
    };
    match mention.value.map(|value| value.type_name()) {
        Some(class) if !CALLABLES.contains(&&*class) && !has_call() => Meaning::Data,
        _ if owner.is_some_and(is_try) => Meaning::Try,
        _ if is_clock(name) => Meaning::Clock,
        // `set` is a builtin, and also how an event is set. A semaphore is woken by its `release`.
        _ if name == "set" && mention.path.len() > 1 => Meaning::Unknown,
        _ if name == "release"
            && owner.is_some_and(|owner| Method::of(owner, "acquire").is_some()) =>
        {
            Meaning::Unknown
        }
        _ if HARMLESS.contains(&name) || READERS.contains(&name) && owner.is_some_and(is_plain) => {
            Meaning::Harmless
        }
        // The class of an exception, or a variable that has no value yet.
        _ if [
            "Error",
            "Empty",
            "Full",
            "Timeout",
            "Expired",
            "Exception",
            "Interrupt",
        ]
        .iter()
        .any(|end| name.ends_with(end)) =>
        {
            Meaning::Harmless
        }
        None if mention.path.len() == 1 => Meaning::Data,
        _ => Meaning::Unknown,
    }
}

/// Stands for the variable that `mention` names: a collection's own address, or else a number made
/// of its owner's and its name.
pub(super) fn variable_address(mention: &Mention) -> u64 {
    match mention
        .value
        .filter(|value| !mention.is_store && value.as_str().is_none() && value.len().is_some())
    {
        Some(collection) => collection.address(),
        None => {
            state_of((
                mention.owner.map(|owner| owner.address()),
                mention.last_name(),
            )) >> 16
        }
    }
}

/// What some instructions do, with the user's functions that they call.
#[derive(Default)]
pub(super) struct Deeds<'s> {
    /// The data that they read.
    pub reads: Vec<Mention<'s>>,
    pub tries: Vec<Mention<'s>>,
    pub reads_clock: bool,
    /// They ask MPI for news.
    pub polls_ranks: bool,
    /// They call something whose effect is not known, or change more than their own variables.
    pub works: bool,
    /// They call something that is known to end waits.
    pub wakes: bool,
    /// They have a library call back whatever is due.
    pub dispatches: bool,
    /// The addresses of the objects and variables that they may change.
    pub touches: Vec<u64>,
}

impl<'s> Deeds<'s> {
    /// Adds the instructions with the rising `indices`.
    pub fn add(
        &mut self,
        scope: Scope<'s>,
        bytecode: &Bytecode<'s>,
        indices: impl Iterator<Item = usize> + Clone,
    ) {
        self.add_at(scope, bytecode, indices, 0);
    }

    /// Whether all that they try is whether an `Event` is set.
    pub fn only_asks_events(&self) -> bool {
        let sort = |mention: &Mention| Some(Method::of(mention.owner?, mention.last_name())?.sort);
        self.tries
            .iter()
            .all(|mention| sort(mention) == Some(Sort::Event))
    }

    fn add_at(
        &mut self,
        scope: Scope<'s>,
        bytecode: &Bytecode<'s>,
        indices: impl Iterator<Item = usize> + Clone,
        depth: usize,
    ) {
        let mentions = scope.mentions(bytecode, indices.clone());
        let operations = || {
            indices
                .clone()
                .flat_map(|at| &bytecode.instructions[at].operations)
        };
        let comprehensions = operations().filter_map(|operation| match operation {
            Operation::Constant(constant) => constant.bytecode(),
            _ => None,
        });
        let mut on_members: Vec<String> = Vec::new();
        for inner in comprehensions {
            let inside = scope.mentions(&inner, 0..inner.instructions.len());
            on_members.extend(
                inside
                    .iter()
                    .filter(|mention| mention.path.len() > 1)
                    .map(|mention| mention.last_name().into()),
            );
        }
        let mut callables = on_members.len();
        let iterates = operations().any(|operation| *operation == Operation::Iterate);
        for mention in mentions.iter().cloned() {
            if mention.is_store {
                self.touches.push(variable_address(&mention));
                continue;
            }
            let meaning = meaning(&mention);
            callables += usize::from(!matches!(meaning, Meaning::Data));
            match meaning {
                Meaning::Data => self.reads.push(mention),
                Meaning::Clock => self.reads_clock = true,
                Meaning::Harmless if mention.owner.is_some_and(|owner| owner.len().is_some()) => {
                    let path = mention.path[..mention.path.len() - 1].to_vec();
                    self.reads.push(Mention {
                        path,
                        value: mention.owner,
                        owner: None,
                        ..mention
                    });
                }
                Meaning::Harmless => {}
                _ if (mention.owner)
                    .is_some_and(|owner| mpi::is_poll(owner, mention.last_name())) =>
                {
                    self.polls_ranks = true
                }
                // From 3.12 a comprehension is part of its function.
                Meaning::Try | Meaning::Unknown
                    if iterates
                        && mention.path.len() == 2
                        && self.asks_members(&mentions, mention.last_name()) => {}
                Meaning::Try => self.tries.push(mention),
                Meaning::Unknown => self.add_call(&mention, depth),
            }
        }
        for name in on_members {
            self.works |= !self.asks_members(&mentions, &name);
        }
        let calls = operations()
            .filter(|operation| **operation == Operation::Call)
            .count();
        let unknown_names = mentions.iter().any(|mention| {
            mention.value.is_none()
                && mention.path.len() == 1
                && !mention.is_store
                && matches!(meaning(mention), Meaning::Data)
        });
        self.works |= calls > callables && unknown_names;
        if operations().any(|operation| *operation == Operation::StoreItem) {
            let collections = mentions
                .iter()
                .filter_map(|mention| mention.value)
                .filter(|value| value.len().is_some());
            self.touches
                .extend(collections.map(|collection| collection.address()));
        }
    }

    /// Adds a try of `method` on each member of the collections among `mentions` that has it, and
    /// says whether any has.
    fn asks_members(&mut self, mentions: &[Mention<'s>], method: &str) -> bool {
        let before = self.tries.len();
        for collection in mentions.iter().filter(|mention| !mention.is_store) {
            let members = collection
                .value
                .map_or_else(Vec::new, |value| value.items());
            for member in members.into_iter().take(MOST_MEMBERS) {
                let path = vec![String::new(), method.into()];
                let mention = Mention {
                    path,
                    owner: Some(member),
                    value: None,
                    ..collection.clone()
                };
                self.tries
                    .extend(matches!(meaning(&mention), Meaning::Try).then_some(mention));
            }
        }
        self.tries.len() > before
    }

    fn add_call(&mut self, mention: &Mention<'s>, depth: usize) {
        let bound = mention.value.and_then(|value| value.bound_self());
        let function = mention
            .value
            .map(|value| value.attr("__func__").unwrap_or(value));
        let own = function.and_then(|function| Some((function, function.bytecode()?)));
        match own.filter(|(_, code)| {
            depth < DEEPEST && code.is_users() && code.instructions.len() <= LONGEST_FUNCTION
        }) {
            Some((function, code)) => {
                let owner = mention
                    .owner
                    .filter(|owner| !owner.is_a("builtins", "module"));
                self.add_at(
                    Scope::Function(function, bound.or(owner)),
                    &code,
                    0..code.instructions.len(),
                    depth + 1,
                );
            }
            None => {
                let name = mention.last_name();
                self.works = true;
                self.wakes |= WAKERS.contains(&name);
                self.dispatches |= DISPATCHERS.contains(&name);
                self.touches
                    .extend(bound.or(mention.owner).map(|object| object.address()));
            }
        }
    }
}
