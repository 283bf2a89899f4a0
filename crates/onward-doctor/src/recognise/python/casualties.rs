//! The threads, processes and tasks that a script has started, and that are gone.

use std::collections::HashSet;

use onward_stacks::python::Object;

use super::pools::pid_of;
use super::script::{Script, follow};
use crate::snapshot::{Casualty, Fate, Worker};

/// How many references are followed from the user's variables, as in `self.workers[2]`, and how many
/// objects are looked at in all.
const DEEPEST: usize = 2;
const MOST_OBJECTS: usize = 20_000;

/// A report names no more.
const MOST_CASUALTIES: usize = 16;

/// Those to which the user's variables still refer, the worst fates first.
pub(super) fn find(script: Script) -> Vec<Casualty> {
    let stacks = script
        .threads()
        .chain(super::event_loop::suspended_tasks(script));
    let calls = stacks
        .flat_map(|(_, calls)| calls)
        .filter(|call| call.is_users());
    let mut level: Vec<Object> = Vec::new();
    for call in calls.take(MOST_OBJECTS) {
        level.extend(call.locals().into_iter().map(|(_, value)| value));
        level.extend(call.names().iter().filter_map(|name| call.global(name)));
    }
    let children = script
        .python
        .module("multiprocessing.process")
        .and_then(|module| module.attr("_children"));
    level.extend(children);
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    for _ in 0..=DEEPEST {
        level.retain(|&object| seen.len() < MOST_OBJECTS && seen.insert(object));
        found.extend(level.iter().filter_map(|&object| casualty(script, object)));
        let is_plain = |object: &&Object| {
            !object.is_a("builtins", "module") && !object.is_a("builtins", "type")
        };
        let parts = level.iter().filter(is_plain).flat_map(|object| {
            let values = object.attrs().into_iter().map(|(_, value)| value);
            let entries = object
                .entries()
                .into_iter()
                .flat_map(|(key, value)| [key, value]);
            values.chain(entries).chain(object.items())
        });
        level = parts.take(MOST_OBJECTS).collect();
    }
    found.sort_by_key(|casualty| (!casualty.fate.is_failure(), casualty.name.clone()));
    found.dedup();
    found.truncate(MOST_CASUALTIES);
    found
}

fn casualty(script: Script, object: Object) -> Option<Casualty> {
    let text = |name| object.attr(name)?.as_str();
    let mut raised_at = None;
    let mut raised = |exception: Object| {
        let mut frames = exception.raised_through().into_iter();
        raised_at = frames.find(|frame| frame.user).map(Box::new);
        Fate::Raised {
            exception: exception.type_name(),
        }
    };
    let (worker, name, fate) = if object.is_a("threading", "Thread") {
        let has_started = follow(object, &["_ident"]).is_some();
        // A forked child has the objects of all its parent's threads.
        (has_started && script.thread_of(object).is_none() && !script.target.is_forked())
            .then_some(())?;
        (Worker::Thread, text("_name")?, Fate::Ended)
    } else if object.is_a("multiprocessing.process", "BaseProcess") {
        let popen = follow(object, &["_popen"])?;
        let parent = object.attr("_parent_pid")?.as_int()?;
        (parent == i64::from(script.own_id(script.target.pid()))).then_some(())?;
        let reaped = popen.attr("returncode")?.as_int().map(|code| code as i32);
        let code = reaped.or_else(|| script.target.exit_code(pid_of(script, object)?))?;
        (Worker::Process, text("_name")?, Fate::of_exit_code(code))
    } else if object.is_a("concurrent.futures._base", "Future") {
        (
            Worker::Job,
            String::new(),
            raised(follow(object, &["_exception"])?),
        )
    } else {
        let future = object.future()?;
        let name = future.name.filter(|_| future.coroutine.is_some())?;
        let function = future
            .coroutine
            .and_then(|coroutine| coroutine.coroutine_name());
        let name = function
            .filter(|_| name.starts_with("Task-"))
            .unwrap_or(name);
        (Worker::Task, name, raised(future.exception?))
    };
    Some(Casualty {
        worker,
        name,
        fate,
        raised_at,
    })
}
