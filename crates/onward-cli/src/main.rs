//! The `onward` command.

mod doctor;
mod duration;
mod gpu;
mod info;
mod install;
mod job;
mod library;
mod run;
mod status;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  onward run -- ./app input.dat          run a program on Onward's OpenMP runtime
  onward run --runtime system -- pytest  watch a program, and leave it its own runtime
  onward attach 4242                     say why a running process is stuck
  onward install ~/opt/onward            unpack the library, to link against it";

/// Runs parallel programs so that they make progress, or says why they cannot.
#[derive(Parser)]
#[command(name = "onward", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command on Onward's OpenMP runtime, and watch it and its descendants for hangs
    Run(run::Arguments),
    /// Say whether a running process is stuck, and why, and leave it running
    Attach(doctor::AttachArguments),
    /// Give the report of saved snapshots
    Explain(doctor::ExplainArguments),
    /// Write the library under its usual names, with headers and a pkg-config file
    Install(install::Arguments),
    /// Say what works on this machine, and how to fix the rest
    Info,
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => return status::of_usage(&usage),
    };
    let outcome = match cli.command {
        Command::Run(arguments) => run::run(arguments),
        Command::Attach(arguments) => doctor::attach(arguments),
        Command::Explain(arguments) => doctor::explain(arguments),
        Command::Install(arguments) => install::install(&arguments),
        Command::Info => info::info(),
    };
    outcome.unwrap_or_else(|error| status::of_error(&error))
}
