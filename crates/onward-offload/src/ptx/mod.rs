//! Rewrites the PTX that GCC embeds, so that it runs at nearly the speed of CUDA.
//!
//! Each pass turns text into text, and gives `None` for code that is not exactly of a form that it
//! knows. That code is compiled as GCC wrote it. README.md describes the passes.

mod chunk;
mod function;
mod guard;
mod lanes;
mod locks;
mod partials;
mod program;
mod retries;
mod routines;
mod schedule;
mod stack;
mod teams;
mod update;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::CStr;

use program::{Changes, OLDEST_ARCHITECTURE, Program};
use stack::Leaves;
use update::Thread;

/// What the launch of a `target` region has to know, if it runs without GCC's device library.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Light {
    /// The bytes of stack that each warp needs.
    pub stack: usize,
    /// Whether it has a parallel region, and so a use for more than one warp in a team.
    pub is_parallel: bool,
    /// Whether it is only loops with a lane for each iteration. Its teams then cannot wait for each
    /// other, and cost next to nothing.
    pub is_loops: bool,
}

/// The units to link.
pub(crate) struct Optimised<'a> {
    pub units: Vec<Cow<'a, CStr>>,
    /// By the name of the kernel.
    pub light: BTreeMap<&'a str, Light>,
}

/// Rewrites the units of one program or library for a GPU whose `architecture` is such as 90.
pub(crate) fn optimise<'a>(units: &'a [&'a CStr], architecture: u32) -> Optimised<'a> {
    let program = Program::new(units);
    let (mut changes, mut light) = (Changes::default(), BTreeMap::new());
    if architecture >= OLDEST_ARCHITECTURE {
        for &definition in &program.definitions {
            if let Some(text) = retries::replace(definition.text)
                .and_then(|text| update::lower(&text, Thread::Warp))
            {
                changes.replace(definition, text);
            }
        }
        let mut leaves = Leaves::new(&program);
        for &kernel in &program.definitions {
            if let Some((needs, more)) = teams::lighten(&program, &mut leaves, kernel) {
                light.insert(kernel.name, needs);
                changes.merge(more);
            }
        }
    }
    Optimised {
        units: program.finish(&changes),
        light,
    }
}

#[cfg(test)]
mod tests;
