//! The processor time that processes use. It sets the pace of looks, and decides nothing else.

use std::collections::HashMap;
use std::time::Duration;

use nix::time::ClockId;

use crate::snapshot::Pid;

/// The clocks of some processes at the last reading.
#[derive(Default)]
pub(crate) struct Meter(HashMap<Pid, Duration>);

impl Meter {
    /// The time that `processes` have used since the last reading. A new one counts from now.
    pub fn used_by(&mut self, processes: &[Pid]) -> Duration {
        let read = |&pid: &Pid| {
            let clock = ClockId::pid_cpu_clock_id(nix::unistd::Pid::from_raw(pid as i32)).ok()?;
            Some((pid, Duration::from(clock.now().ok()?)))
        };
        let earlier = std::mem::replace(&mut self.0, processes.iter().filter_map(read).collect());
        (self.0.iter())
            .filter_map(|(pid, now)| now.checked_sub(*earlier.get(pid)?))
            .sum()
    }
}
