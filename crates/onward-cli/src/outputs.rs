//! Where a report goes: standard error, and the files of `--json` and `--html`.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use onward_doctor::diagnosis::{Diagnosis, Verdict};
use onward_doctor::watch::Minutes;
use onward_doctor::{capture, report};

use crate::status::{HUNG, SUSPECTED};

/// The flags that shape a report.
#[derive(clap::Args)]
pub struct ReportFlags {
    /// Write the report to FILE as JSON, whatever the outcome
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Write the report to FILE as one self-contained page, whatever the outcome
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Follow the report with every thread's stack
    #[arg(long)]
    stacks: bool,
}

struct Output {
    path: PathBuf,
    file: File,
    /// The watchers of all ranks may have been given the same file.
    is_contested: bool,
}

impl Output {
    fn create(path: PathBuf) -> Result<Self> {
        let (file, is_contested) = match standard_stream(&path) {
            Some(stream) => (stream, false),
            None => (
                File::create(&path).with_context(|| format!("cannot write {path:?}"))?,
                capture::own_rank().is_some(),
            ),
        };
        Ok(Self {
            path,
            file,
            is_contested,
        })
    }

    /// Text that `prevails` replaces another rank's. Any other is written only to an empty file.
    fn write(mut self, text: &str, prevails: bool) -> Result<()> {
        let file = &mut self.file;
        let is_taken =
            self.is_contested && (file.metadata()).is_ok_and(|it| it.is_file() && it.len() > 0);
        let written = match (is_taken, prevails) {
            (true, false) => Ok(()),
            (true, true) => (file.set_len(0)).and_then(|()| file.write_all(text.as_bytes())),
            (false, _) => file.write_all(text.as_bytes()),
        };
        written.with_context(|| format!("cannot write {:?}", self.path))
    }
}

/// Standard output or error, if `path` leads there, as `/dev/stdout` does. Opening it afresh would
/// empty a log that it is redirected to, and put the report over what the job writes.
fn standard_stream(path: &Path) -> Option<File> {
    let identity = |file: Metadata| (file.dev(), file.ino());
    let wanted = identity(path.metadata().ok()?);
    [io::stdout().as_fd(), io::stderr().as_fd()]
        .iter()
        .filter_map(|stream| stream.try_clone_to_owned().ok().map(File::from))
        .find(|stream| stream.metadata().is_ok_and(|it| identity(it) == wanted))
}

/// `run` opens the files first, so that a wrong path costs no job. Each is written once.
#[derive(Default)]
pub struct Outputs {
    json: Option<Output>,
    html: Option<Output>,
    stacks: bool,
}

impl Outputs {
    pub fn open(flags: ReportFlags) -> Result<Self> {
        Ok(Self {
            json: flags.json.map(Output::create).transpose()?,
            html: flags.html.map(Output::create).transpose()?,
            stacks: flags.stacks,
        })
    }

    pub fn print(&self, diagnosis: &Diagnosis) {
        report::print(diagnosis, self.stacks);
    }

    /// Writes the files. The failure of one does not cost the other.
    pub fn write(&mut self, diagnosis: &Diagnosis) -> Result<()> {
        let prevails = diagnosis.verdict != Verdict::Finished || !diagnosis.findings.is_empty();
        let write = |output: Option<Output>, render: fn(&Diagnosis) -> String| {
            output.map_or(Ok(()), |it| it.write(&render(diagnosis), prevails))
        };
        write(self.json.take(), report::json).and(write(self.html.take(), report::html))
    }

    /// Fills the files that the rank which made the report did not share.
    pub fn copy(&mut self, minutes: &Minutes) -> Result<()> {
        let copy = |output: Option<Output>, text| output.map_or(Ok(()), |it| it.write(text, false));
        copy(self.json.take(), &minutes.json).and(copy(self.html.take(), &minutes.html))
    }

    /// Gives the one report of `attach` or `explain`, and their status.
    pub fn conclude(mut self, diagnosis: &Diagnosis) -> Result<ExitCode> {
        self.print(diagnosis);
        self.write(diagnosis)?;
        Ok(ExitCode::from(match diagnosis.verdict {
            Verdict::Hung => HUNG,
            Verdict::Suspected => SUSPECTED,
            Verdict::Running | Verdict::Finished => 0,
        }))
    }
}
