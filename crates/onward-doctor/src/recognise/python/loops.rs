//! Tells a retry from a heartbeat in Python, and both from a loop that gets somewhere.
//!
//! The loop is the innermost one outside the standard library's own ways to wait. Its *tests* are
//! the statements by which it can be left, and those that assign to what they read. They say what
//! it waits for, and its [`Limits`] say whether it will give up.

use std::collections::BTreeSet;

use onward_loops::{Body, Flow};
use onward_stacks::python::{Bytecode, Call, Object, Operation};

use super::deeds::{Deeds, Meaning, meaning, variable_address};
use super::limits::{Limits, contents};
use super::mentions::{Mention, Scope};
use super::objects::{Method, Sort};
use super::script::{Script, is_primitive};
use super::{holders, pools};
use crate::recognise::mpi;
use crate::recognise::routine::{Routine, state_of};
use crate::snapshot::{self, Activity, Frame, Loop, LoopExit, ScriptCall, Wait};

/// How many calls are searched for the loop, from the sleep outwards.
const DEEPEST_LOOP: usize = 12;

/// A loop of more instructions is not read. It would be some hundred lines long.
const LONGEST_BODY: usize = 2000;

/// How many variables a report can name.
const MOST_POLLED: usize = 3;

/// A wait with a timeout, as opposed to a plain sleep.
pub(super) struct Pause<'s> {
    activity: Activity,
    call: ScriptCall,
    /// It is on an `Event`, and so may be just a sleep that can be cut short.
    is_on_event: bool,
    /// The call from which the standard library was entered.
    caller: Option<Call<'s>>,
}

impl<'s> Pause<'s> {
    pub fn new(activity: Activity, call: ScriptCall, calls: &[Call<'s>]) -> Self {
        let is_on_event =
            Method::in_progress(calls).is_some_and(|method| method.sort == Sort::Event);
        Self {
            activity,
            call,
            is_on_event,
            caller: calls.iter().copied().find(|call| !is_primitive(call)),
        }
    }

    /// Whether `call` gets an exception when the time is up.
    fn raises_into(&self, call: Call<'s>) -> bool {
        let raises = |end| self.call.function.ends_with(end);
        self.caller == Some(call) && [".get", ".put", ".result"].into_iter().any(raises)
    }
}

/// What a thread or a task does that keeps coming back to a sleep with these `calls`.
pub(super) fn routine<'s>(
    script: Script<'s>,
    calls: &[Call<'s>],
    pause: Option<Pause<'s>>,
) -> Routine {
    let outside = calls
        .iter()
        .enumerate()
        .skip_while(|(_, call)| is_primitive(call));
    let mut below = Deeds::default();
    for (depth, &call) in outside.take(DEEPEST_LOOP) {
        let Some(bytecode) = call.bytecode() else {
            break;
        };
        let Some(found) = ScriptLoop::around(script, call, &bytecode) else {
            // A function that the loop calls is part of it.
            if call.is_users() {
                below.add(Scope::Call(call), &bytecode, 0..bytecode.instructions.len());
            }
            continue;
        };
        if pause.is_none() && found.yields() {
            return found.pace(&calls[depth..]).unwrap_or(Routine::Advances);
        }
        return found.judge(pause, below, &calls[depth..]);
    }
    Routine::Advances
}

/// What a running thread with these `calls` does, if it is in a loop that does nothing but test.
pub(super) fn spin<'s>(script: Script<'s>, calls: &[Call<'s>]) -> Option<Routine> {
    let depth = calls.iter().position(|call| !is_primitive(call))?;
    let bytecode = calls[depth].is_users().then(|| calls[depth].bytecode())??;
    let found = ScriptLoop::around(script, calls[depth], &bytecode)?;
    let mut deeds = Deeds::default();
    deeds.add(
        Scope::Call(calls[depth]),
        &bytecode,
        found.body.iter().copied(),
    );
    (!deeds.works && deeds.touches.is_empty()).then(|| found.judge(None, deeds, &calls[depth..]))
}

/// Whether one of the user's `calls` is in a loop that watches the clock.
pub(super) fn has_deadline<'s>(script: Script<'s>, calls: &[Call<'s>]) -> bool {
    let watches_clock = |&call: &Call<'s>| {
        let bytecode = call.bytecode()?;
        let found = ScriptLoop::around(script, call, &bytecode)?;
        let mentions = Scope::Call(call).mentions(&bytecode, found.body.iter().copied());
        (found.branches_on_clock(&mentions, |at| bytecode.line(at))).then_some(())
    };
    let users = calls.iter().filter(|call| call.is_users());
    users.take(DEEPEST_LOOP).find_map(watches_clock).is_some()
}

/// Stands for the values of the variables of `calls`.
pub(super) fn state_of_locals(calls: &[Call]) -> u64 {
    let locals = calls.iter().flat_map(Call::locals);
    state_of(Vec::from_iter(locals.map(|(_, value)| contents(value, 0))))
}

struct ScriptLoop<'b, 's> {
    script: Script<'s>,
    call: Call<'s>,
    bytecode: &'b Bytecode<'s>,
    flow: Flow,
    body: Body,
    /// The instruction in progress.
    now: usize,
}

impl<'b, 's> ScriptLoop<'b, 's> {
    fn around(script: Script<'s>, call: Call<'s>, bytecode: &'b Bytecode<'s>) -> Option<Self> {
        let now = bytecode.index_of(call.instruction())?;
        let edges = bytecode
            .instructions
            .iter()
            .map(|at| Vec::from_iter(at.successors.iter().copied().chain(at.handler)));
        let flow = Flow::new(edges.collect());
        let body = flow.loops_around(now).into_iter().next()?;
        Some(Self {
            script,
            call,
            bytecode,
            flow,
            body,
            now,
        })
    }

    fn does(&self, at: usize, operation: &Operation) -> bool {
        self.bytecode.instructions[at]
            .operations
            .contains(operation)
    }

    /// The instructions by which it can be left, other than by an exception that it does not catch.
    fn exits(&self) -> Vec<usize> {
        let instructions = &self.bytecode.instructions;
        let only_reraises = |at: usize| {
            let next = |&at: &usize| match instructions[at].successors[..] {
                [next] if next > at => Some(next),
                _ => None,
            };
            let last = std::iter::successors(Some(at), next).last();
            last.is_some_and(|last| self.does(last, &Operation::Reraise))
        };
        let exits = self.flow.exits(&self.body);
        let taken = exits.filter(|&(from, to)| {
            instructions[from].successors.contains(&to) && !only_reraises(to)
        });
        taken.map(|(from, _)| from).collect()
    }

    /// The lines of its tests, given those of all its instructions.
    fn tests(
        &self,
        mentions: &[Mention],
        line: impl Fn(usize) -> Option<u32>,
    ) -> BTreeSet<Option<u32>> {
        // Inside a `try`, all that leads up to a `break` or a `return` may keep it from that.
        let earlier = |&at: &usize| {
            let mut before = self.flow.predecessors(at, &self.body);
            before.next().filter(|&only| {
                only < at && before.next().is_none() && !self.does(at, &Operation::Branch)
            })
        };
        let leading_to = |exit| std::iter::successors(Some(exit), earlier);
        let mut tests: BTreeSet<_> = self
            .exits()
            .into_iter()
            .flat_map(leading_to)
            .map(&line)
            .collect();
        loop {
            let tested = |path: &Vec<String>| {
                mentions.iter().any(|read| {
                    !read.is_store && read.path.starts_with(path) && tests.contains(&line(read.at))
                })
            };
            let feeds = mentions.iter().find(|store| {
                store.is_store && !tests.contains(&line(store.at)) && tested(&store.path)
            });
            let Some(store) = feeds else { return tests };
            // `done = True` depends on the condition that leads there.
            let lines = Vec::from_iter(leading_to(store.at).map(&line));
            tests.extend(lines);
        }
    }

    fn yields(&self) -> bool {
        self.body.iter().any(|&at| self.does(at, &Operation::Yield))
    }

    /// Whether each lap takes an item from something that may run out.
    fn is_driven(&self) -> bool {
        let drives = |&at: &usize| {
            self.does(at, &Operation::Iterate)
                && !self
                    .flow
                    .has_lap(self.now, |other| other != at && self.body.contains(&other))
                && self.flow.exits(&self.body).any(|(from, _)| from == at)
        };
        self.body.iter().any(drives) && !self.counts_for_ever()
    }

    /// Stands for all that may make it give up, unless time alone will. With `asks`, a lap is known
    /// only by its system calls, so anything else that it may come to do counts too. `failing` is as
    /// for [`Limits::of`].
    fn limits(&self, calls: &[Call<'s>], asks: bool, failing: Option<usize>) -> Option<u64> {
        // A state machine makes its attempt in one lap, and sleeps in the next.
        let nest = self.flow.loops_around(self.now);
        let wider = nest
            .get(1)
            .filter(|outer| asks && outer.first() == self.body.first());
        let bodies = [&self.body, wider.unwrap_or(&self.body)];
        let Limits { ends, acts } = Limits::of(calls, self.bytecode, bodies, failing);
        let acts = if asks { acts } else { Default::default() };
        (!ends.moves && !acts.moves).then(|| state_of((ends.state(), acts.state())))
    }

    /// What a generator's loop does that sleeps between the attempts of its caller's `for`.
    fn pace(&self, calls: &[Call<'s>]) -> Option<Routine> {
        let caller = *calls.get(1)?;
        let bytecode = caller.bytecode()?;
        let outer = ScriptLoop::around(self.script, caller, &bytecode)?;
        // `islice` or `zip` may lie between the two.
        let may_cut_short = |operand: &Object| {
            let class = operand.type_name();
            operand.class_attr("__next__").is_some()
                && !["generator", "enumerate", "_iterator", "IOWrapper"]
                    .iter()
                    .any(|end| class.ends_with(end))
        };
        let is_plain = outer.does(outer.now, &Operation::Iterate)
            && self.body.len().max(outer.body.len()) <= LONGEST_BODY
            && !self.is_driven()
            && !caller.operands().iter().any(may_cut_short);
        is_plain.then_some(())?;
        let limits = (
            self.limits(calls, true, None)?,
            outer.limits(&calls[1..], true, None)?,
        );
        Some(Routine::Asks {
            state: state_of((limits, state_of_locals(&calls[2..]))),
            test: None,
        })
    }

    /// `below` is what the functions do through which it has reached the sleep.
    fn judge(&self, pause: Option<Pause<'s>>, below: Deeds<'s>, calls: &[Call<'s>]) -> Routine {
        if self.body.len() > LONGEST_BODY || self.yields() || self.is_driven() {
            return Routine::Advances;
        }
        // What follows a wait that raises when it times out is no part of the retry.
        let handler = self.bytecode.instructions[self.now].handler;
        let is_caught = handler.is_some_and(|handler| self.body.contains(&handler));
        let failing = (is_caught
            && pause
                .as_ref()
                .is_some_and(|pause| pause.raises_into(self.call)))
        .then_some(self.now);
        let mut routine = self.classify(pause, below, calls);
        let asks = matches!(routine, Routine::Asks { .. });
        if let Routine::Retries { state, .. } | Routine::Asks { state, .. } = &mut routine {
            let Some(limits) = self.limits(calls, asks, failing) else {
                return Routine::Advances;
            };
            *state = state_of((*state, limits));
        }
        routine
    }

    /// What it does, where the state of a retry still lacks its limits.
    fn classify(
        &self,
        pause: Option<Pause<'s>>,
        mut deeds: Deeds<'s>,
        calls: &[Call<'s>],
    ) -> Routine {
        let scope = Scope::Call(self.call);
        let mentions = scope.mentions(self.bytecode, self.body.iter().copied());
        let lines: std::collections::HashMap<_, _> = self
            .body
            .iter()
            .map(|&at| (at, self.bytecode.line(at)))
            .collect();
        let tests = self.tests(&mentions, |at| lines[&at]);
        let is_test = |at: &usize| tests.contains(&lines[at]);
        let mut tested = Deeds::default();
        tested.add(
            scope,
            self.bytecode,
            self.body.iter().copied().filter(is_test),
        );
        deeds.add(scope, self.bytecode, self.body.iter().copied());
        if deeds.dispatches || deeds.wakes && self.branches_on_clock(&mentions, |at| lines[&at]) {
            return Routine::Advances;
        }
        let state = state_of_locals(&calls[1..]);
        let test = || {
            let asks = |read: &&Mention| {
                is_test(&read.at) && matches!(meaning(read), Meaning::Try | Meaning::Unknown)
            };
            let at = mentions
                .iter()
                .filter(|mention| !mention.is_store)
                .find(asks)
                .map(|read| read.at);
            let line = lines[&at.or(self.exits().pop())?]
                .filter(|_| self.script.thorough && self.call.is_users())?;
            Some(Box::new(Frame {
                line: Some(line),
                ..self.call.frame()
            }))
        };
        if deeds.polls_ranks && pause.is_none() {
            return match deeds.works {
                true => Routine::Advances,
                false => mpi::polling(state, test()),
            };
        }
        let retries = |activity, call| Routine::Retries {
            state,
            activity,
            call: Some(call),
            test: test(),
        };
        let beats = |deeds: Deeds| {
            if tested.reads_clock && !tested.reads.iter().any(says_no_limit) {
                return Routine::Advances;
            }
            let results = mentions.iter().filter(|store| {
                store.is_store && store.at > self.now && lines[&store.at] == lines[&self.now]
            });
            let values = (tested.reads.iter().chain(results)).filter_map(|mention| mention.value);
            let values = Vec::from_iter(values.map(|value| contents(value, 1)));
            // With no limit, the time so far is only kept for a message.
            Routine::Beats {
                state: state_of(((!tested.reads_clock).then_some(values), state)),
                touches: deeds.touches,
            }
        };
        match (pause, self.tried(&tested, calls)) {
            (
                Some(Pause {
                    activity,
                    call,
                    is_on_event: false,
                    ..
                }),
                _,
            ) => Routine::Retries {
                state,
                activity,
                call: Some(call),
                test: None,
            },
            (
                _,
                Some((
                    wait @ (Wait::Join { .. } | Wait::Child { .. } | Wait::Lock(_) | Wait::Work(_)),
                    call,
                )),
            ) => retries(Activity::Waiting(wait), call),
            _ if tested.works => Routine::Asks {
                state,
                test: test(),
            },
            (Some(pause), _) if !deeds.works && !tests.is_empty() => {
                retries(pause.activity, pause.call)
            }
            (None, Some((wait, call))) if !deeds.works || !tested.only_asks_events() => {
                retries(Activity::Waiting(wait), call)
            }
            (None, None) if !tested.tries.is_empty() => Routine::Asks {
                state,
                test: test(),
            },
            (None, None) if !deeds.works && !tests.is_empty() => match self.poll(&tested) {
                Some(wait) => retries(Activity::Waiting(wait), ScriptCall::default()),
                None => Routine::Advances,
            },
            _ => beats(deeds),
        }
    }

    /// Whether a condition in it reads the time, or a variable that has been set from that.
    fn branches_on_clock(&self, mentions: &[Mention], line: impl Fn(usize) -> Option<u32>) -> bool {
        let is_clock = |read: &Mention| !read.is_store && matches!(meaning(read), Meaning::Clock);
        let clocks = mentions.iter().filter(|read| is_clock(read));
        let clock_lines = BTreeSet::from_iter(clocks.map(|read| line(read.at)));
        let is_time = |read: &Mention| {
            mentions.iter().any(|store| {
                store.is_store && store.path == read.path && clock_lines.contains(&line(store.at))
            })
        };
        let branches = self
            .body
            .iter()
            .filter(|&&at| self.does(at, &Operation::Branch));
        let conditions = BTreeSet::from_iter(branches.map(|&at| line(at)));
        let mut tested = mentions
            .iter()
            .filter(|read| conditions.contains(&line(read.at)));
        tested.any(|read| is_clock(read) || is_time(read))
    }

    /// Whether it is `for attempt in itertools.count()`.
    fn counts_for_ever(&self) -> bool {
        let Some(&first) = self.body.first() else {
            return false;
        };
        let header = (0..first)
            .rev()
            .take_while(|&at| self.bytecode.line(at) == self.bytecode.line(first));
        let header = Vec::from_iter(header).into_iter().rev();
        let mentions = Scope::Call(self.call).mentions(self.bytecode, header);
        mentions.iter().any(|mention| {
            mention.last_name() == "count"
                && mention
                    .value
                    .is_some_and(|value| value.type_name() == "type")
        })
    }

    /// The one wait that its tests stand for, if they ask objects whether they would block.
    fn tried(&self, tested: &Deeds<'s>, calls: &[Call<'s>]) -> Option<(Wait, ScriptCall)> {
        let of = |mention: &Mention<'s>| {
            let object = mention.owner?;
            let Meaning::Try = meaning(mention) else {
                return None;
            };
            match Method::of(object, mention.last_name()) {
                Some(method) => Some((
                    method.wait(self.script)?,
                    method.describe(self.script, calls),
                )),
                None => {
                    let lock =
                        holders::wait(self.script, holders::underlying(object)?, object, calls)?;
                    Some((Wait::Lock(lock), ScriptCall::default()))
                }
            }
        };
        // A thread that has ended is no longer waited for, and a flag to stop says the least.
        let waits = tested
            .tries
            .iter()
            .filter_map(|mention| Some((mention.last_name() == "is_set", of(mention)?)));
        let mut waits = Vec::from_iter(waits);
        waits.sort_by_key(|(is_flag, _)| *is_flag);
        let has_others = waits.first().is_some_and(|(is_flag, _)| !is_flag);
        let waits = waits
            .into_iter()
            .filter(|(is_flag, _)| !(*is_flag && has_others))
            .map(|(_, wait)| wait);
        waits.reduce(|(first, call), (other, _)| (pools::either(first, other), call))
    }

    /// The wait for a change in the variables that it tests.
    fn poll(&self, tested: &Deeds<'s>) -> Option<Wait> {
        let is_shared = |read: &&Mention| {
            read.value.is_some_and(|value| {
                read.owner.is_some()
                    || value.as_str().is_none() && value.len().is_some()
                    || self.call.is_shared(read.last_name())
            })
        };
        let mut polled: Vec<snapshot::Object> = Vec::new();
        for read in tested.reads.iter().filter(is_shared) {
            let address = variable_address(read);
            if polled.len() < MOST_POLLED && polled.iter().all(|known| known.address != address) {
                polled.push(snapshot::Object {
                    address,
                    name: Some(read.path.join(".")),
                    ..Default::default()
                });
            }
        }
        (!polled.is_empty()).then(|| {
            Wait::Loop(Loop {
                exit: LoopExit::Write {
                    polled,
                    calls: true,
                    computes: false,
                },
                reason: None,
                functions: Vec::new(),
            })
        })
    }
}

/// Whether it is a timeout that has been switched off, as with `None` or -1.
fn says_no_limit(read: &Mention) -> bool {
    let name = read.last_name().to_lowercase();
    let is_off = |value: Object| {
        value.is_none()
            || value.as_int().is_some_and(|int| int < 0)
            || value
                .as_float()
                .is_some_and(|float| float < 0.0 || float.is_infinite())
    };
    (name.contains("timeout") || name.contains("deadline")) && read.value.is_some_and(is_off)
}
