//! Recovering the functions that left by a tail call, and so are missing from the stack.
//!
//! They matter here more than in a debugger: glibc's `pthread_join`, `pthread_once` and `sem_wait`
//! all jump to an unexported function, and a user's function that ends in a wait jumps to it.
//!
//! The call instruction in the caller says which function was called. If another is running, the
//! jumps out of the first are followed until they reach it. This reads the machine code rather than
//! DWARF's call sites, so it also works in stripped libraries.

use crate::describe::Detail;
use crate::target::Memory;
use crate::{PhysicalFrame, Register, Space, names, origin, x86};

/// The longest chain of tail calls looked for. A wrapper around a wrapper around glibc makes three.
const LONGEST_CHAIN: usize = 4;

/// The most functions decoded in the search for one chain, which bounds its time.
const MOST_SEARCHED: usize = 64;

/// The largest exported function that is taken for a mere entry to an unexported one.
const LARGEST_ENTRY: u64 = 128;

/// The most bodies of OpenMP constructs that are searched for a jump into the runtime.
const MOST_BODIES: usize = 2048;

/// A function that is still in progress although its frame is gone.
#[derive(Clone)]
pub struct TailCall {
    pub function: u64,
    /// The addresses of the jumps by which it may have left. None are known if it jumped through a
    /// register.
    pub jumps: Vec<u64>,
}

impl Space<'_> {
    /// The functions between `callee` and the first of its `callers`, innermost first.
    pub(crate) fn tail_calls(
        &self,
        callee: &PhysicalFrame,
        callers: &[PhysicalFrame],
        detail: Detail,
    ) -> Vec<TailCall> {
        let caller = callers.first().filter(|caller| !caller.signal);
        let (Some(caller), Some(running)) = (caller, self.function_bounds(callee.address())) else {
            return Vec::new();
        };
        let call = x86::call_before(caller.registers.pc(), &caller.registers, &self.code);
        let direct = call.as_ref().is_some_and(|call| call.direct);
        let called = call.and_then(|call| self.function_entered_at(call.destination?));
        let called = called.or_else(|| {
            (detail == Detail::Lines).then(|| self.lost_callee(running.start, callers))?
        });
        let search = || {
            let Some(function) = called else {
                return self.only_entry_to(running.start).unwrap_or_default();
            };
            // A pointer in memory may have changed since the call, so it counts only with a chain.
            let unexplained = direct.then_some(TailCall {
                function,
                jumps: Vec::new(),
            });
            (self.chain(function, running.start)).unwrap_or_else(|| Vec::from_iter(unexplained))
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
        // With `-fno-plt` a short function looks like a linker's stub, but has a symbol.
        let address = match self.symbol_at(address) {
            Some(_) => address,
            None => x86::through_stub(address, &self.code),
        };
        (self.function_bounds(address)?.start == address).then_some(address)
    }

    /// The address of each jump out of the function at `start`, and the function that it goes to.
    fn jumps(&self, start: u64) -> Vec<(u64, u64)> {
        let Some(function) = self.function_bounds(start) else {
            return Vec::new();
        };
        (x86::jumps_out(&function, &self.code).into_iter())
            .filter_map(|(jump, to)| {
                let within = || Some(self.function_bounds(to)?.start);
                Some((jump, self.function_entered_at(to).or_else(within)?))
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
            for &(_, onward) in &jumps {
                if reached.iter().all(|(seen, _)| *seen != onward) {
                    let jumps = jumps
                        .iter()
                        .filter(|(_, to)| *to == onward)
                        .map(|(at, _)| *at)
                        .collect();
                    reached.push((
                        onward,
                        [&[TailCall { function, jumps }], &chain[..]].concat(),
                    ));
                }
            }
        }
        None
    }

    /// For a function of the C library or an OpenMP runtime that seems to have been called through
    /// a pointer: where that pointer led. It may be `main`, or a thread's function, ending in a
    /// wait.
    fn lost_callee(&self, start: u64, callers: &[PhysicalFrame]) -> Option<u64> {
        let (file, caller) = (self.code_mapping(start)?.file_name(), callers.first()?);
        (origin::is_c_library(file) || origin::is_openmp(file)).then_some(())?;
        let function = self.function_bounds(caller.address())?.start;
        let calls = x86::earlier_calls(function, &caller.registers, &Memory::new(self.target));
        let traced = calls
            .last()
            .filter(|call| !call.returned)
            .and_then(|call| self.function_entered_at(call.destination));
        (traced.filter(|&called| self.chain(called, start).is_some()))
            .or_else(|| self.body_leading_to(start, callers))
    }

    fn in_openmp(&self, address: u64) -> bool {
        (self.code_mapping(address)).is_some_and(|it| origin::is_openmp(it.file_name()))
    }

    /// For a function that an OpenMP runtime seems to have called through a lost pointer: the body
    /// of a construct that ends by jumping to it, as one does whose last statement is a barrier.
    fn body_leading_to(&self, start: u64, callers: &[PhysicalFrame]) -> Option<u64> {
        (self.in_openmp(start) && self.in_openmp(callers.first()?.address())).then_some(())?;
        let search = || {
            let bodies = self.loaded_images().flat_map(|image| {
                let symbols = image.module.symbols(self.target).iter();
                (symbols.filter(|it| names::is_outlined(&it.name())))
                    .map(|it| image.in_process(&it.range).start)
            });
            bodies
                .take(MOST_BODIES)
                .filter(|&body| self.chain(body, start).is_some())
                .collect()
        };
        let mut bodies = self
            .bodies
            .borrow_mut()
            .entry(start)
            .or_insert_with(search)
            .clone();
        if bodies.len() > 1 {
            // The runtime's frames may still hold the address of the right one.
            let memory = Memory::new(self.target);
            let held: Vec<_> = (callers.iter().take_while(|it| self.in_openmp(it.address())))
                .flat_map(|frame| {
                    let slots =
                        (frame.registers.sp()..frame.cfa.unwrap_or(0)).step_by(x86::WORD as usize);
                    let saved = Register::CALLEE_SAVED.map(|it| frame.registers.get(it));
                    slots
                        .map_while(|slot| memory.word(slot))
                        .chain(saved.into_iter().flatten())
                })
                .collect();
            bodies.retain(|body| held.contains(body));
        }
        bodies.pop().filter(|_| bodies.is_empty())
    }

    /// For a function of the C library that was called through a lost pointer, as `ctypes` does:
    /// the exported function that jumps to it, if there is just one.
    fn only_entry_to(&self, start: u64) -> Option<Vec<TailCall>> {
        origin::is_c_library(self.code_mapping(start)?.file_name()).then_some(())?;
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
        (entries.all(|other| other == first)).then(|| self.chain(first.start, start))?
    }
}
