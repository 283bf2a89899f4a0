//! Finds the updates that GCC makes under one lock for the whole GPU, as it does to end a reduction
//! of several variables.
//!
//! Each variable gets an atomic update instead. That is right only if nothing else uses the lock
//! meanwhile, so this pass is for kernels that are left with no call of it.

use super::function::{Call, Function, sole, split_address};
use super::update::{Operation, Thread};

/// A load, an operation on what it gave, and a store of the result to the same place.
struct Locked<'a> {
    lines: [usize; 3],
    operation: Operation<'a>,
    address: &'a str,
    term: &'a str,
}

/// Gives `None` if a section under the lock does anything but update variables.
pub(super) fn replace(text: &str, thread: Thread) -> Option<String> {
    let function = Function::parse(text)?;
    let (calls, mut draft) = (function.calls()?, function.draft());
    for pair in calls.windows(2) {
        if let [start, end] = pair
            && (start.callee, end.callee) == ("GOMP_atomic_start", "GOMP_atomic_end")
        {
            for update in updates_between(&function, start, end)? {
                let [load, arithmetic, store] = update.lines;
                draft[load].clear();
                draft[arithmetic].clear();
                draft[store] = update.code(thread);
            }
            start.replace(&mut draft, String::new());
            end.replace(&mut draft, String::new());
        }
    }
    Some(draft.join("\n"))
}

fn updates_between<'a>(
    function: &Function<'a>,
    start: &Call<'_>,
    end: &Call<'_>,
) -> Option<Vec<Locked<'a>>> {
    let section = start.block.end() + 1..*end.block.start();
    let inside = || {
        function
            .instructions()
            .filter(|(at, _)| section.contains(at))
    };
    let stores = inside().filter(|(_, line)| line.name() == "st");
    let updates: Vec<_> = stores
        .map(|(at, _)| Locked::ending_at(function, at))
        .collect::<Option<_>>()?;
    let is_pointer = |register| {
        let mut bases = updates
            .iter()
            .filter_map(|update| split_address(update.address));
        bases.any(|(base, _)| base == register)
    };
    let is_plain = inside().all(|(at, line)| {
        updates.iter().any(|update| update.lines.contains(&at))
            || line.opcode == "ld.u64" && is_pointer(line.operand(0))
    });
    let is_whole = updates
        .iter()
        .all(|update| section.contains(&update.lines[0]));
    (is_plain
        && is_whole
        && !updates.is_empty()
        && function.is_straight(section.start, section.end))
    .then_some(updates)
}

impl<'a> Locked<'a> {
    fn ending_at(function: &Function<'a>, store: usize) -> Option<Self> {
        let lines = &function.lines;
        let origin = |register| {
            let at = function
                .sole_reader(register)
                .and(function.sole_writer(register))?;
            (at < store).then_some(at)
        };
        let (address, new) = (lines[store].operand(0), lines[store].operand(1));
        let arithmetic = origin(new)?;
        let &[_, left, right] = &lines[arithmetic].operands[..] else {
            return None;
        };
        let operation = Operation::parse(lines[arithmetic].opcode)?;
        let loads = [(left, right), (right, left)]
            .into_iter()
            .filter_map(|(old, term)| {
                let at = origin(old)?;
                let is_load = lines[at].name() == "ld" && lines[at].operand(1) == address;
                is_load.then_some((at, term))
            });
        let (load, term) = sole(loads)?;
        let is_generic_and_whole = |at: usize| {
            let types = ["u", "s", "f"].map(|kind| format!("{kind}{}", operation.bits()));
            let modifiers = lines[at].opcode.split_once('.').unwrap_or_default().1;
            types.iter().any(|suffix| suffix == modifiers)
        };
        let (base, _) = split_address(address)?;
        let is_unchanged = |register| {
            let mut writers = function.writers(register).iter();
            !writers.any(|at| (load..store).contains(at))
        };
        ([load, store].into_iter().all(is_generic_and_whole)
            && is_unchanged(base)
            && is_unchanged(term))
        .then_some(Self {
            lines: [load, arithmetic, store],
            operation,
            address,
            term,
        })
    }

    fn code(&self, thread: Thread) -> String {
        let update = self.operation.update("", self.address, self.term);
        match thread {
            Thread::Lane => update,
            // The mask is 0 outside a `simd` loop, where the first lane acts for all, and -1 inside.
            Thread::Warp => format!(
                "{{
                .reg .u32 %locked_lane,%locked_mask;
                .reg .u64 %locked_masks;
                .reg .pred %locked_is;
                mov.u32 %locked_lane,%tid.y;
                mov.u64 %locked_masks,__nvptx_uni;
                mad.wide.u32 %locked_masks,%locked_lane,4,%locked_masks;
                ld.shared.u32 %locked_mask,[%locked_masks];
                mov.u32 %locked_lane,%laneid;
                setp.le.u32 %locked_is,%locked_lane,%locked_mask;
                @%locked_is {update}
                setp.eq.u32 %locked_is,%locked_mask,0;
                @%locked_is bar.warp.sync 0xffffffff;
                }}"
            ),
        }
    }
}
