//! Light kernels: `target` regions that run without GCC's device library.
//!
//! That library allocates a team and a pool of threads in every block, and reaches the program's
//! code through pointers, which costs each kernel the registers of its largest function. A region
//! that only makes teams, parallel regions and barriers becomes [one function](kernel.ptx) instead.
//!
//! A block runs a team. Its last warp is the leader, which runs the serial code. The others are the
//! workers, which wait at barrier 0. For a parallel region the leader joins them there twice: to let
//! them go, and to see that they have finished. It does no work itself, so that the region's code is
//! compiled once, and has no registers of the leader's to keep.

use super::function::{Call, Function, OPENING};
use super::program::{Changes, Definition, Program};
use super::routines::{self, Place};
use super::stack::Leaves;
use super::update::{self, Thread};
use super::{Light, chunk, lanes, locks, retries, schedule};

const KERNEL: &str = include_str!("kernel.ptx");

/// The parameters of a kernel that GCC makes for a `target` region.
const PARAMETERS: &str = "(.param .u64 %arg, .param .u64 %stack, .param .u64 %sz)";

/// The most stack that a lane may need. The driver sets it aside for every lane that the GPU can
/// hold, which comes to half a gigabyte on a large one.
const MOST_LANE_STACK: usize = 2 << 10;

/// One kernel, while it is being made light.
struct Conversion<'r, 'p, 'a> {
    program: &'p Program<'a>,
    leaves: &'r mut Leaves<'p, 'a>,
    unit: usize,
    changes: Changes<'a>,
    stack: usize,
    has_only_lanes: bool,
}

/// Gives `None` if this is no such kernel, or it needs more of the library.
pub(super) fn lighten<'p, 'a>(
    program: &'p Program<'a>,
    leaves: &mut Leaves<'p, 'a>,
    kernel: Definition<'a>,
) -> Option<(Light, Changes<'a>)> {
    if !kernel.header().ends_with(PARAMETERS) || !kernel.text.contains("gomp_nvptx_main") {
        return None;
    }
    let mut conversion = Conversion {
        program,
        leaves,
        unit: kernel.unit,
        changes: Changes::default(),
        stack: 0,
        has_only_lanes: true,
    };
    let serial = conversion.own_function(&format!("{}$impl", kernel.name))?;
    let (serial_text, regions) = conversion.number_regions(serial)?;
    let (serial_code, _) = conversion.for_warp(&serial_text, Place::Serial)?;
    let regions_code = (1..)
        .zip(&regions)
        .map(|(number, &region)| conversion.region(number, region));
    let regions_code: String = regions_code.collect::<Option<_>>()?;

    let (start, rest) = KERNEL.split_once("SERIAL")?;
    let (middle, end) = rest.split_once("REGIONS")?;
    let start = start.replace("KERNEL", kernel.name);
    let mut changes = conversion.changes;
    changes.append(
        kernel.unit,
        [&*start, &serial_code, middle, &regions_code, end].concat(),
    );
    changes.replace(kernel, String::new());
    // Nothing calls it now, but it has been declared.
    changes.replace(serial, format!("{}\n{{\nret;\n}}", serial.header()));
    let is_free = Function::parse(&serial_text)?
        .lines
        .iter()
        .all(lanes::never_waits);
    let light = Light {
        stack: conversion.stack,
        is_parallel: !regions.is_empty(),
        is_loops: !regions.is_empty()
            && conversion.has_only_lanes
            && is_free
            && conversion.stack <= MOST_LANE_STACK,
    };
    Some((light, changes))
}

/// A function's text, with its updates found.
fn with_updates(definition: Definition<'_>, thread: Thread) -> Option<String> {
    let simpler = retries::replace(definition.text);
    locks::replace(simpler.as_deref().unwrap_or(definition.text), thread)
}

/// The body of a function, as a block that takes its argument from `%argument`.
fn inlined(text: &str, thread: Thread) -> Option<String> {
    let function = Function::parse(text)?;
    let mut draft = function.draft();
    for (at, line) in function.instructions() {
        if line.name() == "ret" {
            draft[at] = format!("{} bra $returned;", line.guard);
        } else if line.operand(1) == "[%in_ar0]" {
            draft[at] = format!("mov.u64 {},%argument;", line.operand(0));
        }
    }
    draft[..OPENING].fill(String::new());
    *draft.last_mut()? = "$returned:\n}".into();
    update::lower(&draft.join("\n"), thread)
}

/// Keeps the compiler from spending registers on the speed of code that seldom runs.
fn rolled(code: &str) -> String {
    code.replace(":\n", &format!(":\n{}\n", chunk::NO_UNROLLING))
}

impl<'a> Conversion<'_, '_, 'a> {
    fn own_function(&self, name: &str) -> Option<Definition<'a>> {
        let found = self.program.find(self.unit, name);
        found.filter(|found| found.unit == self.unit)
    }

    /// The serial code with numbers from 1 in the place of its parallel regions, and those regions.
    fn number_regions(&self, serial: Definition<'a>) -> Option<(String, Vec<Definition<'a>>)> {
        let text = with_updates(serial, Thread::Warp)?;
        let function = Function::parse(&text)?;
        let (mut draft, mut regions) = (function.draft(), Vec::new());
        for call in function
            .calls()?
            .iter()
            .filter(|call| call.callee == "GOMP_parallel")
        {
            let pointer = call.arguments.first()?;
            let at = function
                .sole_reader(pointer)
                .and(function.sole_writer(pointer))?;
            regions.push(self.own_function(function.lines[at].operand(1))?);
            draft[at] = format!("mov.u64 {pointer},{};", regions.len());
        }
        Some((draft.join("\n"), regions))
    }

    /// The code of a function that a whole warp runs as one thread, and the stack that it needs.
    fn for_warp(&mut self, text: &str, place: Place) -> Option<(String, usize)> {
        let text = routines::expand(text, place)?;
        let stack = self.leaves.depth_of(self.unit, &Function::parse(&text)?)?;
        self.stack = self.stack.max(stack);
        Some((inlined(&text, Thread::Warp)?, stack))
    }

    /// The code of a parallel region whose threads are lanes, if it can have those.
    fn for_lanes(&mut self, region: Definition<'a>) -> Option<String> {
        let text = routines::expand(&with_updates(region, Thread::Lane)?, Place::Lanes)?;
        let (function, mut changes) = (Function::parse(&text)?, Changes::default());
        // A call that each thread makes once would be made for each iteration. One of the C
        // library's is short, but the program's own may take any time.
        let is_repeated = |call: &Call<'_>| {
            self.own_function(call.callee).is_some() && !function.is_in_loop(call.at)
        };
        if function.calls()?.iter().any(is_repeated) {
            return None;
        }
        let text = lanes::copy(
            self.program,
            region,
            &text,
            &schedule::ROUTINES,
            &mut changes,
        )?;
        let code = inlined(&schedule::spread(&text)?, Thread::Lane)?;
        self.changes.merge(changes);
        Some(code)
    }

    /// What a worker does for one parallel region.
    fn region(&mut self, number: usize, region: Definition<'a>) -> Option<String> {
        let (warps, stack) =
            self.for_warp(&with_updates(region, Thread::Warp)?, Place::Parallel)?;
        let lanes = (stack <= MOST_LANE_STACK).then(|| self.for_lanes(region));
        let lanes = lanes.flatten();
        self.has_only_lanes &= lanes.is_some();
        let (warps, lanes) = match lanes {
            Some(lanes) => (rolled(&warps), lanes),
            None => (warps, format!("bra $warps_{number};")),
        };
        // A program that limits its threads may count on there being no more.
        Some(format!(
            "setp.ne.u32 %is,%region,{number};
            @%is bra $after_{number};
            setp.ne.u32 %is,%allowed,0xffffffff;
            @%is bra $warps_{number};
            {lanes}
            bra $worked;
            $warps_{number}:
            setp.ge.u32 %is,%row,%allowed;
            @%is bra $worked;
            {warps}
            bra $worked;
            $after_{number}:
            "
        ))
    }
}
