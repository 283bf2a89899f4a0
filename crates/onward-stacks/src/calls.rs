//! Recovering the functions that left by a tail call, and so are missing from the stack.
//!
//! They matter here more than in a debugger: glibc's `pthread_join`, `pthread_once` and `sem_wait`
//! all jump to an unexported function, and a user's function that ends in a wait jumps to it.
//!
//! The call instruction in the caller says which function was called. If another is running, the
//! jumps out of the first are followed until they reach it. This reads the machine code rather than
//! DWARF's call sites, so it also works in stripped libraries.

use crate::x86;
use crate::{PhysicalFrame, Space};

/// The longest chain of tail calls looked for. A wrapper around a wrapper around glibc makes three.
const LONGEST_CHAIN: usize = 4;

/// The most functions decoded in the search for one chain, which bounds its time.
const MOST_SEARCHED: usize = 64;

/// The largest exported function that is taken for a mere entry to an unexported one.
const LARGEST_ENTRY: u64 = 128;

/// A function that is still in progress although its frame is gone.
#[derive(Clone, Copy)]
pub enum TailCall {
    /// It left by the jump at this address.
    From(u64),
    /// It starts at this address, and which jump it left by cannot be told.
    Within(u64),
}

impl Space<'_> {
    /// The functions between `callee` and `caller`, innermost first.
    pub(crate) fn tail_calls(
        &self,
        callee: &PhysicalFrame,
        caller: &PhysicalFrame,
    ) -> Vec<TailCall> {
        let Some(running) = self.function_bounds(callee.address()) else {
            return Vec::new();
        };
        let call = x86::call_before(caller.registers.pc(), &caller.registers, &self.code);
        let direct = call.as_ref().is_some_and(|call| call.direct);
        let called = call.and_then(|call| self.function_entered_at(call.destination?));
        let search = || {
            let Some(called) = called else {
                return Vec::from_iter(self.only_entry_to(running.start));
            };
            // A pointer in memory may have changed since the call, so it counts only with a chain.
            (self.chain(called, running.start))
                .unwrap_or_else(|| Vec::from_iter(direct.then_some(TailCall::Within(called))))
        };
        let mut known = self.tail_calls.borrow_mut();
        let calls = known.entry((called, running.start)).or_insert_with(search);
        calls.clone()
    }

    /// Whether a call of `called` can end up in the function at `start` without a further frame.
    pub(crate) fn leads_to(&self, called: u64, start: u64) -> bool {
        (self.function_entered_at(called)).is_some_and(|called| self.chain(called, start).is_some())
    }

    fn function_entered_at(&self, address: u64) -> Option<u64> {
        self.code_mapping(address)?;
        let address = x86::through_stub(address, &self.code);
        (self.function_bounds(address)?.start == address).then_some(address)
    }

    /// The address of each jump out of the function at `start`, and the function that it goes to.
    fn jumps(&self, start: u64) -> Vec<(u64, u64)> {
        let Some(function) = self.function_bounds(start) else {
            return Vec::new();
        };
        (x86::jumps_out(&function, &self.code).into_iter())
            .filter_map(|(jump, to)| {
                let to = self.function_bounds(x86::through_stub(to, &self.code))?;
                Some((jump, to.start))
            })
            .collect()
    }

    /// The shortest chain of jumps from one function to another, last jump first.
    fn chain(&self, from: u64, to: u64) -> Option<Vec<TailCall>> {
        let mut reached = vec![(from, Vec::new())];
        for next in 0..MOST_SEARCHED {
            if let Some((_, chain)) = reached.iter().find(|(function, _)| *function == to) {
                return Some(chain.clone());
            }
            let (function, chain) = reached.get(next)?.clone();
            (chain.len() < LONGEST_CHAIN).then_some(())?;
            let jumps = self.jumps(function);
            for &(jump, onward) in &jumps {
                if reached.iter().all(|(seen, _)| *seen != onward) {
                    let call = match jumps.iter().filter(|(_, to)| *to == onward).count() {
                        1 => TailCall::From(jump),
                        _ => TailCall::Within(function),
                    };
                    reached.push((onward, [&[call], &chain[..]].concat()));
                }
            }
        }
        None
    }

    /// For a function of the C library that was called through a lost pointer, as `ctypes` does:
    /// the exported function that jumps to it, if there is just one.
    fn only_entry_to(&self, start: u64) -> Option<TailCall> {
        let file = self.code_mapping(start)?.file_name();
        (file.starts_with("libc.so") || file.starts_with("libpthread")).then_some(())?;
        let image = self.image_at(start)?;
        let symbols = image.module.symbols(self.target);
        let mut exported = (symbols.exported()).map(|symbol| image.in_process(&symbol.range));
        exported.all(|entry| entry.start != start).then_some(())?;
        let mut entries = (symbols.exported())
            .filter(|it| it.range.end - it.range.start <= LARGEST_ENTRY)
            .filter(|it| {
                ["pthread_", "sem_"]
                    .iter()
                    .any(|to| it.name().starts_with(to))
            })
            .map(|symbol| image.in_process(&symbol.range))
            .filter(|entry| (x86::jumps_out(entry, &self.code).iter()).any(|&(_, to)| to == start));
        let first = entries.next()?;
        (entries.all(|other| other == first)).then_some(TailCall::Within(first.start))
    }
}
