//! `onward run`.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::ValueEnum;

use crate::doctor::{Watch, WatchArguments};
use crate::job::Job;
use crate::library;

#[derive(clap::Args)]
pub struct Arguments {
    /// The OpenMP runtime that the command runs on
    #[arg(long, value_enum, default_value_t = Runtime::Onward)]
    runtime: Runtime,

    #[command(flatten)]
    watch: WatchArguments,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Runtime {
    /// Onward's, in place of libgomp, libomp and libiomp5
    Onward,
    /// Whichever the command loads by itself
    System,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let watch = Watch::prepare(arguments.watch)?;
    let job = match start(&arguments.command, arguments.runtime, &watch) {
        Ok(job) => job,
        Err(error) => return watch.abandon().and(Err(error)),
    };
    let watching = watch.start(&job);
    let ending = job.supervise();
    watching.finish();
    Ok(ending?.pass_on())
}

fn start(words: &[OsString], runtime: Runtime, watch: &Watch) -> Result<Job> {
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .envs(watch.variables())
        .env(onward_waits::WATCHED_VARIABLE, "1");
    match runtime {
        Runtime::Onward => library::put_under(&mut command)?,
        Runtime::System => library::keep_from(&mut command),
    }
    Job::start(command)
}
