//! The teams and threads that one of Clang's kernels is launched with.
//!
//! # Loops that the device library schedules
//!
//! LLVM 19's library runs a dynamic, guided, runtime or ordered loop correctly only on one thread.
//! The block's threads share a table of the loop's state, and race for it even within a warp:
//!
//! - Thread 0 allocates it, and the threads that find none yet wait at a barrier. One that arrives
//!   late skips the barrier, and the others wait for ever.
//! - At the loop's end thread 0 frees it, while the others may still be about to read it.
//! - Those barriers count every thread of the block, whether or not it is in the loop's team.
//!
//! So such a kernel has one working thread in each team. Teams share nothing, and still fill the GPU.

use super::cubin::{Configuration, Mode};
use crate::Result;
use crate::nvptx::size::WARP;

/// The threads of a block for which Clang compiles a kernel, unless a clause says otherwise.
const USUAL_THREADS: u32 = 128;

/// A team reduces once for each chunk of [`USUAL_THREADS`] iterations, whatever its size, so a
/// smaller one does less work. With 32 blocks on a multiprocessor, this is the least that fills it.
const REDUCING_THREADS: u32 = 64;

/// How many times over the teams of a long loop fill the GPU. The GPU is partly idle during the
/// last of these waves, so each should be short.
const WAVES: u32 = 8;

/// The same where starting a team costs more, because it sets up the library's state.
const GENERIC_WAVES: u32 = 2;

/// The most blocks that a grid has along x.
const MOST_TEAMS: u32 = i32::MAX as u32;

/// What a kernel is.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub configuration: Configuration,
    /// The most threads that its registers allow a block.
    pub most_threads: u32,
    /// Whether it has a loop that the library schedules.
    pub dispatches: bool,
}

/// What the program asks for. Zero leaves a number open.
#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    pub teams: u32,
    pub threads: u32,
    /// Those of its `distribute` loop.
    pub iterations: u64,
    /// `OMP_NUM_TEAMS`.
    pub default_teams: u32,
    /// `OMP_TEAMS_THREAD_LIMIT`.
    pub thread_limit: u32,
}

/// What the GPU offers a kernel.
pub(super) struct Room<F> {
    pub multiprocessors: u32,
    /// How many blocks of so many threads fit on a multiprocessor at once.
    pub resident: F,
}

fn given(number: u32) -> Option<u32> {
    Some(number).filter(|&number| number != 0)
}

impl<F: Fn(u32) -> Result<u32>> Room<F> {
    /// The teams that fill the GPU.
    fn wave(&self, threads: u32) -> Result<u32> {
        Ok((self.resident)(threads)?.max(1) * self.multiprocessors)
    }

    /// The blocks, and the threads of each.
    pub fn size(&self, kernel: Traits, request: Request) -> Result<[u32; 2]> {
        let threads = self.threads(kernel, request);
        let teams = match given(request.teams) {
            Some(teams) => teams,
            None => self.teams(kernel, request, threads)?,
        };
        Ok([teams.min(MOST_TEAMS), threads])
    }

    fn threads(&self, kernel: Traits, request: Request) -> u32 {
        let mode = kernel.configuration.mode;
        let [least, most] = kernel.configuration.threads;
        let most = given(most).unwrap_or(u32::MAX).min(kernel.most_threads);
        let limit = given(request.thread_limit).filter(|_| mode != Mode::Bare);
        let usual = USUAL_THREADS.max(least);
        let asked = match (given(request.threads), limit) {
            (Some(threads), Some(limit)) => Some(threads.min(limit)),
            (threads, limit) => threads.or(limit.map(|limit| limit.min(usual))),
        };
        let is_long = request.iterations >= u64::from(self.multiprocessors * usual);
        let reduces = kernel.configuration.reduction_bytes != 0;
        let threads = match (mode, asked) {
            // With only the main thread's warp, there are no workers and the main thread is 0.
            (Mode::Generic, _) if kernel.dispatches => WARP,
            (Mode::Spmd | Mode::Converted, _) if kernel.dispatches => 1,
            (Mode::Generic, Some(workers)) => workers.saturating_add(WARP),
            (_, Some(threads)) => threads,
            (Mode::Spmd, None) if reduces && is_long && request.teams == 0 => {
                REDUCING_THREADS.max(least)
            }
            (_, None) => usual,
        };
        threads.min(most).max(1)
    }

    fn teams(&self, kernel: Traits, request: Request, threads: u32) -> Result<u32> {
        let mode = kernel.configuration.mode;
        let useful = match mode {
            Mode::Spmd | Mode::Bare => request.iterations.div_ceil(threads.into()),
            Mode::Generic | Mode::Converted => request.iterations,
        };
        let useful = given(u32::try_from(useful).unwrap_or(u32::MAX));
        let most = match (given(request.default_teams), useful) {
            (Some(teams), _) => teams,
            // It is sure to fit, so the driver need not be asked.
            (None, Some(few)) if few <= self.multiprocessors => few,
            (None, None) => self.wave(threads)?,
            // Teams take turns at the reduction's buffer, and hold their places while they wait.
            _ if kernel.configuration.reduction_bytes != 0 => self.wave(threads)?,
            _ if mode == Mode::Spmd => WAVES * self.wave(threads)?,
            _ => GENERIC_WAVES * self.wave(threads)?,
        };
        Ok(useful.unwrap_or(most).min(most))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(mode: Mode) -> Traits {
        Traits {
            configuration: Configuration {
                mode,
                threads: [1, 128],
                reduction_bytes: 0,
            },
            most_threads: 1024,
            dispatches: false,
        }
    }

    fn request(teams: u32, threads: u32, iterations: u64) -> Request {
        Request {
            teams,
            threads,
            iterations,
            ..Request::default()
        }
    }

    fn size(kernel: Traits, request: Request) -> [u32; 2] {
        let room = Room {
            multiprocessors: 100,
            resident: |threads: u32| Ok((2048 / threads).min(32)),
        };
        room.size(kernel, request).unwrap()
    }

    #[test]
    fn a_loop_gets_the_teams_that_it_can_use() {
        let (spmd, generic) = (kernel(Mode::Spmd), kernel(Mode::Generic));
        assert_eq!(size(spmd, request(0, 0, 32)), [1, 128]);
        assert_eq!(size(spmd, request(0, 0, 128_001)), [1001, 128]);
        assert_eq!(size(spmd, request(0, 0, u64::MAX)), [WAVES * 1600, 128]);
        assert_eq!(size(generic, request(0, 0, 32)), [32, 128]);
        assert_eq!(size(generic, request(0, 0, 0)), [1600, 128]);
        let mut reducing = spmd;
        reducing.configuration.reduction_bytes = 8192;
        assert_eq!(size(reducing, request(0, 0, 1 << 25)), [3200, 64]);
    }

    #[test]
    fn clauses_and_variables_are_kept_to() {
        assert_eq!(size(kernel(Mode::Spmd), request(7, 5, 1)), [7, 5]);
        assert_eq!(size(kernel(Mode::Spmd), request(7, 500, 1)), [7, 128]);
        assert_eq!(size(kernel(Mode::Generic), request(1, 64, 0)), [1, 96]);
        let limited = |teams, threads| Request {
            default_teams: 3,
            thread_limit: 16,
            ..request(teams, threads, 1000)
        };
        assert_eq!(size(kernel(Mode::Spmd), limited(0, 0)), [3, 16]);
        assert_eq!(size(kernel(Mode::Spmd), limited(9, 64)), [9, 16]);
        assert_eq!(size(kernel(Mode::Bare), limited(9, 64)), [9, 64]);
    }

    #[test]
    fn a_scheduled_loop_gets_one_working_thread_in_each_team() {
        let scheduled = |mode| Traits {
            dispatches: true,
            ..kernel(mode)
        };
        let spmd = scheduled(Mode::Spmd);
        assert_eq!(size(spmd, request(0, 0, 1 << 25)), [WAVES * 3200, 1]);
        assert_eq!(size(spmd, request(9000, 128, 1 << 25)), [9000, 1]);
        assert_eq!(size(scheduled(Mode::Converted), request(1, 0, 0)), [1, 1]);
        assert_eq!(size(scheduled(Mode::Generic), request(1, 64, 0)), [1, 32]);
    }
}
