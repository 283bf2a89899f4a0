//! Ranks, from the variables that launchers set. Nothing else is kept of an environment.

use std::collections::HashMap;
use std::fs;

use crate::capture::census::{self, Census, Member};
use crate::snapshot::{Pid, Rank};

/// The variables for a rank and for the job's size. One launcher may start another, and its own
/// variables then remain, so the one that is usually innermost comes first.
const LAUNCHERS: [(&str, &str); 4] = [
    // torchrun, and the launchers that imitate it.
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    // Hydra, of MPICH and its derivatives, and srun with PMI.
    ("PMI_RANK", "PMI_SIZE"),
    // A batch script has a SLURM_PROCID too, but only srun's tasks are part of a step.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

/// Variables that all ranks of a job have alike, and that tell it from jobs that run beside it.
const JOB_NAMES: [&[&str]; LAUNCHERS.len()] = [
    &["TORCHELASTIC_RUN_ID", "MASTER_PORT", "SLURM_JOB_ID"],
    &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "SLURM_JOB_ID"],
    &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    &["SLURM_JOB_ID", "SLURM_STEP_ID"],
];

/// How many wrapper scripts may stand between Hydra's proxy and a rank.
const MOST_WRAPPERS: usize = 8;

/// The rank that Onward itself was started as.
pub fn own_rank() -> Option<Rank> {
    rank_of(std::process::id())
}

/// The strings in a file of `/proc` that separates them by NUL.
fn strings(pid: Pid, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split('\0').map(String::from).collect()
}

fn rank_of(pid: Pid) -> Option<Rank> {
    parse(&strings(pid, "environ"), || hydra_address(pid))
}

/// Hydra names the job in no variable, but tells each machine's proxy where `mpiexec` listens.
fn hydra_address(pid: Pid) -> Option<String> {
    let parent = |pid: &Pid| {
        let status = census::read_text(format!("/proc/{pid}/status")).ok()?;
        Some(census::number(&status, "PPid")? as Pid)
    };
    let ancestors = std::iter::successors(parent(&pid), parent);
    ancestors.take(MOST_WRAPPERS).find_map(|ancestor| {
        let words = strings(ancestor, "cmdline").into_iter();
        words.skip_while(|word| word != "--control-port").nth(1)
    })
}

fn parse(environment: &[String], hydra: impl FnOnce() -> Option<String>) -> Option<Rank> {
    let variable = |name: &str| {
        (environment.iter()).find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
    };
    let number = |name| variable(name)?.parse().ok();
    let (mut rank, source, names) =
        (LAUNCHERS.iter().zip(JOB_NAMES)).find_map(|(&(rank, size), names)| {
            let found = Rank {
                job: 0,
                size: number(size)?,
                number: number(rank)?,
            };
            found.is_valid().then_some((found, rank, names))
        })?;
    let hydra = (source == "PMI_RANK").then(hydra).flatten();
    let names: Vec<_> = match &hydra {
        // Hydra may start its proxies as several steps of a Slurm job.
        Some(address) => vec![address.as_str()],
        None => names.iter().filter_map(|name| variable(name)).collect(),
    };
    // Unlike the standard library's hash, this one is the same in every build.
    rank.job = crc32fast::hash(format!("{source} {}", names.join(" ")).as_bytes());
    Some(rank)
}

/// The ranks of a job's processes. An environment is read once for each program that is run.
#[derive(Default)]
pub(in crate::capture) struct Ranks(HashMap<Pid, ([u64; 2], Option<Rank>)>);

impl Ranks {
    pub fn update(&mut self, census: &Census) {
        let entry = |member: &Member| {
            // A program may overwrite its environment to set its title, but only once it runs.
            let known = self.0.get(&member.pid).filter(|(stamp, rank)| {
                *stamp == member.code_stamp || stamp[0] == member.code_stamp[0] && rank.is_some()
            });
            let rank = known.map_or_else(|| rank_of(member.handle()), |known| known.1);
            (member.pid, (member.code_stamp, rank))
        };
        self.0 = census.members.iter().map(entry).collect();
    }

    pub fn of(&self, pid: Pid) -> Option<Rank> {
        self.0.get(&pid)?.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(environment: &str) -> Option<Rank> {
        let entries: Vec<_> = environment.split(' ').map(String::from).collect();
        parse(&entries, || None)
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        let slurm = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";
        let place = |rank: Rank| (rank.number, rank.size);
        assert_eq!(rank(slurm).map(place), Some((1, 2)));
        let nested = format!("{slurm} LOCAL_RANK=3 RANK=11 WORLD_SIZE=16");
        assert_eq!(rank(&nested).map(place), Some((11, 16)));
    }

    #[test]
    fn a_batch_script_a_lone_task_and_nonsense_have_no_rank() {
        for environment in [
            "SLURM_PROCID=0 SLURM_NTASKS=4",
            "PMI_RANK=0 PMI_SIZE=1",
            "RANK=4 WORLD_SIZE=4",
            "RANK=captain WORLD_SIZE=4",
            "RANK=0 WORLD_SIZE=4000000000",
        ] {
            assert_eq!(rank(environment), None, "{environment}");
        }
    }

    #[test]
    fn fuzz_environments() {
        let samples = [
            "PMI_RANK=1 PMI_SIZE=2 SLURM_JOB_ID=7",
            "RANK=0 WORLD_SIZE=8",
        ];
        onward_fuzz::text(&samples, |text| {
            let found = rank(text);
            assert!(found.is_none_or(Rank::is_valid));
            found.is_some()
        });
    }

    #[test]
    fn a_job_is_the_same_for_its_ranks_and_not_for_the_next_step() {
        let job = |task, step| {
            let task = format!("SLURM_PROCID={task} SLURM_STEP_NUM_TASKS=2");
            let found = rank(&format!("{task} SLURM_JOB_ID=7 SLURM_STEP_ID={step}"));
            found.unwrap().job
        };
        assert_eq!(job(0, 0), job(1, 0));
        assert_ne!(job(0, 0), job(0, 1));
    }
}
