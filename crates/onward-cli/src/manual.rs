//! What `--help` says after the options, and the manual page and completions that are made from it.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

pub const ONWARD: &str = "\
Examples:
  onward run -- ./app input.dat  run a program on Onward's OpenMP runtime, and watch it
  onward attach 4242             say why a running process is stuck
  onward install ~/opt/onward    unpack the library, to link against it

Environment:
  ONWARD_CACHE_DIR  where to unpack the runtime (default: ~/.cache/onward)
  NO_COLOR          if set, nothing is in colour";

pub const RUN: &str = "\
Examples:
  onward run -- ./app input.dat            report and end the job if it is proved stuck
  onward run --runtime system -- pytest    only watch, and leave the program its own runtime
  onward run --timeout 1h30m -- ./app      say where it is if it has not finished by then
  onward run --stall 10m -- ./app          also end a hang that is only suspected
  mpirun onward run --stall 10m --save DIR -- ./app
                                           one report for all ranks; they must share DIR

A duration is 90, 90s, 1.5m, 1h30m, 01:30:00 or 2-12:00:00.

Exit status: the command's, or
  123  the command was proved stuck, and the job was ended
  124  --timeout or --stall ended the job
  125  Onward failed
  126  the command cannot run
  127  the command was not found";

pub const ATTACH: &str = "\
Examples:
  onward attach 4242           the cause of a hang, or else where the threads are
  onward attach 4242 --stacks  with every thread's stack

Exit status: 123 for a proof, 124 for a suspicion, 125 if Onward failed, and otherwise 0.";

pub const EXPLAIN: &str = "\
Examples:
  onward explain saved/        what `--save saved/` kept
  onward explain core.nvcudmp  why a GPU kernel did not finish

Exit status: as for `onward attach`.";

pub const INSTALL: &str = "\
Example:
  onward install ~/opt/onward
  LD_LIBRARY_PATH=~/opt/onward ./app";

pub const COMPLETIONS: &str = "\
Examples:
  source <(onward completions bash)
  onward completions fish > ~/.config/fish/completions/onward.fish";

pub const MAN: &str = "\
Examples:
  onward man | man -l -
  onward man > ~/.local/share/man/man1/onward.1";

pub fn completions(mut onward: Command, shell: Shell) -> Result<ExitCode> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut onward, "onward", &mut script);
    print(&script)
}

/// One page, with a section for each command.
pub fn page(onward: Command) -> Result<ExitCode> {
    let mut onward = onward.disable_help_subcommand(true).next_line_help(true);
    onward.build();
    let (man, mut page) = (Man::new(onward.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;

    let mut sections = Roff::new();
    let mut section = |title: &str, command: &mut Command| {
        sections.control("SH", [title]).control("nf", []);
        for line in command.render_help().to_string().lines() {
            sections.text([roman(line)]);
        }
        sections.control("fi", []);
    };
    section("DESCRIPTION", &mut onward);
    for command in onward.get_subcommands_mut() {
        section(&command.get_name().to_uppercase(), command);
    }
    sections.to_writer(&mut page)?;
    print(&page)
}

fn print(text: &[u8]) -> Result<ExitCode> {
    io::stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}
