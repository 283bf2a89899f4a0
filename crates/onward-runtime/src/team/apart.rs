//! Keeping the threads of a team on different cores.
//!
//! When every core is busy, the kernel is content with two threads of one team on one core, and two of
//! another's on the next. Each barrier then costs two context switches, where threads that run at the
//! same time need none. A worker that finds itself taking turns with another member moves away.

use std::sync::atomic::Ordering::Relaxed;

use crate::Thread;
use crate::places::cpus;

impl Thread {
    /// Notes that another thread has taken this one's core for a moment. Returns whether a member of
    /// the team has found the same on this very CPU, and this thread is free to move.
    pub(crate) fn shares_cpu_with_member(&self) -> bool {
        // SAFETY: it has no preconditions.
        let cpu = unsafe { libc::sched_getcpu() }.cast_unsigned();
        let own = (u64::from(cpu) << u32::BITS) | u64::from(self.num() + 1);
        // Relaxed: it is only a hint.
        let last = self.team().last_displaced.swap(own, Relaxed);
        let is_other_member =
            last != own && last as u32 != 0 && last >> u32::BITS == own >> u32::BITS;
        is_other_member && self.num() != 0 && self.place.get().is_none()
    }

    /// Makes the kernel pick another CPU for the thread, and leaves its affinity as it was.
    pub(crate) fn move_to_another_cpu(&self) {
        let cpu = (self.team().last_displaced.swap(0, Relaxed) >> u32::BITS) as u32;
        let allowed = cpus::of_thread();
        let others: Vec<u32> = allowed
            .iter()
            .copied()
            .filter(|&other| other != cpu)
            .collect();
        if !others.is_empty() && cpus::bind_thread(&others).is_ok() {
            // The same mask was in force a moment ago.
            let _ = cpus::bind_thread(&allowed);
        }
    }
}
