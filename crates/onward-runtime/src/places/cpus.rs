//! Affinity masks, as lists of CPU numbers.

use std::io;

/// Linux's largest `NR_CPUS`, and so the largest mask that it asks for.
pub const MOST_CPUS: u32 = 8192;

type Mask = [u64; MOST_CPUS as usize / 64];

fn of(thread: libc::pid_t) -> Vec<u32> {
    let mut mask: Mask = [0; _];
    // SAFETY: the mask is as large as we say.
    unsafe { libc::sched_getaffinity(thread, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
    let words = (0..).step_by(64).zip(mask).filter(|&(_, word)| word != 0);
    let cpus: Vec<u32> = words
        .flat_map(|(base, word)| {
            (0..64)
                .filter(move |bit| word >> bit & 1 != 0)
                .map(move |bit| base + bit)
        })
        .collect();
    // A sandbox may refuse the call, and the thread is running somewhere all the same.
    if cpus.is_empty() { vec![0] } else { cpus }
}

/// The CPUs that the calling thread may run on.
pub fn of_thread() -> Vec<u32> {
    of(0)
}

/// The CPUs that the process's initial thread may run on.
pub fn of_process() -> Vec<u32> {
    of(std::process::id().cast_signed())
}

/// Keeps the calling thread on `cpus`.
pub fn bind_thread(cpus: &[u32]) -> io::Result<()> {
    let mut mask: Mask = [0; _];
    cpus.iter()
        .filter(|&&cpu| cpu < MOST_CPUS)
        .for_each(|&cpu| mask[cpu as usize / 64] |= 1 << (cpu % 64));
    // SAFETY: the mask is as large as we say.
    match unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The CPU that the calling thread is running on, unless a sandbox keeps that secret.
pub fn current() -> Option<u32> {
    // SAFETY: it has no preconditions.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}
