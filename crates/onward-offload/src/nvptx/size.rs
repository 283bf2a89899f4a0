//! How many blocks and threads a region gets.
//!
//! GCC's code makes a gang or a team one block, and a worker or an OpenMP thread one row of it.

use crate::Result;
use crate::error::bail;
use crate::ptx::Light;

pub(super) const WARP: u32 = 32;

/// A block has 16 barriers. GCC's code takes one, and one for each worker that spans several warps.
const MOST_WIDE_WORKERS: u32 = 15;

/// Enough threads to share the cost of starting a team, and few enough to leave room for others.
const THREADS_PER_TEAM: u32 = 8;

/// A loop gets so many teams for each that the GPU holds. Their shares are then short, so that a
/// stencil's rows are in the cache when a neighbour needs them, and uneven shares even out.
const WAVES: u32 = 4;

/// What the GPU allows a kernel.
pub(super) struct Limits<F> {
    /// The most threads in a block.
    pub threads: u32,
    /// Gives how many blocks of so many threads the whole GPU holds at once.
    pub resident: F,
}

/// Zero stands for a number that was not asked for.
pub(super) fn or(asked: u32, default: u32) -> u32 {
    if asked == 0 { default } else { asked }
}

impl<F: Fn(u32) -> Result<u32>> Limits<F> {
    /// Each number is the one that was compiled in, or asked for, or set as the default, if any is.
    pub fn gangs(&self, choices: [[u32; 3]; 3]) -> Result<[u32; 3]> {
        let [gangs, workers, vector] = [0, 1, 2].map(|axis| {
            choices
                .iter()
                .fold(0, |chosen, size| or(chosen, size[axis]))
        });
        let vector = or(vector, WARP);
        let barriers_allow = if vector > WARP {
            MOST_WIDE_WORKERS
        } else {
            u32::MAX
        };
        let workers = or(workers, (self.threads / vector).clamp(1, barriers_allow));
        let threads = workers.saturating_mul(vector);
        if threads > self.threads {
            bail!(
                "The Nvidia accelerator has insufficient resources for {workers} workers of vector \
                 length {vector}: this region can have {} threads in a gang",
                self.threads
            );
        }
        if workers > barriers_allow {
            bail!(
                "The Nvidia accelerator has insufficient barrier resources for {workers} workers \
                 of vector length {vector}: use {MOST_WIDE_WORKERS} workers, or a length of {WARP}"
            );
        }
        let gangs = match gangs {
            // A gang for each warp that fits. More would only take longer to launch.
            0 => (self.resident)(threads)? * threads.div_ceil(WARP),
            gangs => gangs,
        };
        Ok([gangs, workers, vector])
    }

    /// A block can run several teams in sequence. Unless they are known never to wait for each
    /// other, no more blocks are launched than can be resident.
    pub fn teams(&self, teams: u32, threads: u32, light: Option<Light>) -> Result<[u32; 3]> {
        let threads = or(threads, THREADS_PER_TEAM);
        let rows = match light {
            None => threads,
            // A light kernel has a row for its leader too.
            Some(light) if light.is_parallel => threads.saturating_add(1),
            Some(_) => 1,
        };
        let rows = rows.min(self.threads / WARP);
        let resident = (self.resident)(rows * WARP)?;
        let blocks = match teams {
            0 if light.is_some_and(|light| light.is_loops) => WAVES * resident,
            teams => or(teams, resident).min(resident),
        };
        Ok([blocks, rows, WARP])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits() -> Limits<impl Fn(u32) -> Result<u32>> {
        Limits {
            threads: 768,
            resident: |threads| Ok(10 * (2048 / threads)),
        }
    }

    #[test]
    fn what_was_compiled_in_comes_first() {
        let size = limits()
            .gangs([[0, 1, 32], [7, 4, 128], [9, 9, 9]])
            .unwrap();
        assert_eq!(size, [7, 1, 32]);
    }

    #[test]
    fn defaults_fill_the_gpu() {
        assert_eq!(limits().gangs([[0; 3]; 3]).unwrap(), [480, 24, 32]);
        assert_eq!(limits().teams(0, 0, None).unwrap(), [80, 8, 32]);
        assert_eq!(limits().teams(500, 64, None).unwrap(), [20, 24, 32]);
    }

    #[test]
    fn only_loops_get_more_teams_than_are_resident() {
        let size = |teams, is_parallel, is_loops| {
            let light = Light {
                stack: 0,
                is_parallel,
                is_loops,
            };
            limits().teams(teams, 0, Some(light)).unwrap()
        };
        assert_eq!(size(0, true, true), [WAVES * 70, 9, 32]);
        assert_eq!(size(500, true, true), [70, 9, 32]);
        assert_eq!(size(0, true, false), [70, 9, 32]);
        assert_eq!(size(0, false, false), [640, 1, 32]);
    }

    #[test]
    fn a_gang_that_cannot_fit_is_refused_with_the_numbers() {
        let error = limits().gangs([[1, 32, 32]; 3]).unwrap_err().0;
        assert!(
            error.contains("32 workers") && error.contains("768 threads"),
            "{error}"
        );
    }
}
