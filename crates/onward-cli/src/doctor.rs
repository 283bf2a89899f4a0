//! The doctor's part in the commands: `attach`, and the watching of `run`.

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use onward_doctor::capture::gpu::Dumps;
use onward_doctor::capture::{self, Inherited, Scope};
use onward_doctor::diagnosis::Diagnosis;
use onward_doctor::snapshot::Snapshot;
use onward_doctor::watch::{self, Case, Event, LastMeeting, Policy, Post, Reason};
use onward_gpu::live::Arming;

use crate::duration;
use crate::job::{Handle, Job};
use crate::outputs::{Outputs, ReportFlags};
use crate::status::{HUNG, SUSPECTED, say};

/// The flags of the commands that look at a live job.
#[derive(clap::Args)]
struct LookFlags {
    /// Keep the snapshot behind a report in DIR, for `onward explain`
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,

    #[command(flatten)]
    report: ReportFlags,
}

#[derive(clap::Args)]
pub struct WatchArguments {
    /// Report and end the job after this long, such as 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,

    /// Report and end the job when a finding, even a suspected one, has stood this long
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    stall: Option<Duration>,

    /// What to do when the command is proved stuck
    #[arg(long, value_enum, default_value_t = OnHang::Kill)]
    on_hang: OnHang,

    #[command(flatten)]
    look: LookFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OnHang {
    /// Report, and end the whole job
    Kill,
    /// Report, and leave it as it is, for a debugger
    Report,
}

#[derive(clap::Args)]
pub struct AttachArguments {
    /// The process to look at, with its descendants
    pid: u32,

    #[command(flatten)]
    look: LookFlags,
}

/// The folder of `--save`, if there is one.
#[derive(Default)]
struct Archive(Option<PathBuf>);

impl Archive {
    /// A wrong path is refused. A disk that is full or read-only is not worth a job's turn in a queue.
    fn open(folder: Option<PathBuf>) -> Result<Self> {
        use ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        let Some(folder) = folder else {
            return Ok(Self(None));
        };
        let complaint = format!("cannot save snapshots in {folder:?}");
        match Snapshot::prepare_folder(&folder).map_err(|error| (error.kind(), error)) {
            Ok(()) => Ok(Self(Some(folder))),
            Err((PermissionDenied | QuotaExceeded | ReadOnlyFilesystem | StorageFull, error)) => {
                if capture::own_rank().is_none_or(|rank| rank.number == 0) {
                    say(format_args!("{complaint}: {error}; going on without them"));
                }
                Ok(Self(None))
            }
            Err((_, error)) => Err(error).context(complaint),
        }
    }

    fn save(&self, snapshot: &Snapshot) {
        if let Some(folder) = &self.0 {
            self.mention_failure(snapshot.save(folder).map(drop));
        }
    }

    /// A failure must not cost the report.
    fn mention_failure(&self, saved: io::Result<()>) {
        if let (Some(folder), Err(error)) = (&self.0, saved) {
            say(format_args!(
                "cannot save the snapshot in {folder:?}: {error}"
            ));
        }
    }
}

pub fn attach(arguments: AttachArguments) -> Result<ExitCode> {
    let pid = arguments.pid;
    let scope = Scope::of_thread(pid).with_context(|| format!("there is no live process {pid}"))?;
    let archive = Archive::open(arguments.look.save)?;
    let outputs = Outputs::open(arguments.look.report)?;
    let mut snapshot = watch::attach(scope).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => anyhow!(
            "cannot look at process {pid}: {}",
            capture::obstacle().unwrap_or(
                "ptrace is refused; use sudo, start the program with `onward run`, or see `onward info`"
            )
        ),
        _ => error.into(),
    })?;
    if snapshot.processes.is_empty() {
        bail!(
            "cannot look at process {pid}: {}",
            capture::obstacle().unwrap_or("it has exited")
        );
    }
    snapshot.notes.extend(capture::obstacle().map(String::from));
    capture::gpu::look(&mut snapshot);
    archive.save(&snapshot);
    outputs.conclude(&Case::from(snapshot).diagnosis)
}

/// The watching of one `onward run`, up to the moment when the job starts.
pub struct Watch {
    policy: Policy,
    inherited: Inherited,
    /// Absent if no limit is set, since only a limit leads to a dump, or if there is nowhere to put one.
    arming: Option<Arming>,
    archive: Archive,
    outputs: Outputs,
}

/// The watching of a job that has started.
pub struct Watching(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    archive: Archive,
    outputs: Outputs,
    /// All that has been found while the job ran on.
    diagnosis: Diagnosis,
    /// Kept here to be removed when the job ends, which the watcher's thread does not see.
    arming: Option<Arming>,
    ended: Option<(Case, Reason, Dumps)>,
}

impl Watch {
    pub fn prepare(arguments: WatchArguments) -> Result<Self> {
        Ok(Self {
            policy: Policy {
                timeout: arguments.timeout,
                stall: arguments.stall,
                only_report: arguments.on_hang == OnHang::Report,
            },
            inherited: Inherited::note(),
            arming: arguments
                .timeout
                .or(arguments.stall)
                .and_then(|_| Arming::new().ok()),
            archive: Archive::open(arguments.look.save)?,
            outputs: Outputs::open(arguments.look.report)?,
        })
    }

    /// What the job's environment needs for its GPUs to be read when it is ended.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let variables = |arming: &Arming| arming.variables(|name| env::var_os(name));
        self.arming.iter().flat_map(variables).collect()
    }

    /// Writes the report of a job that could not start.
    pub fn abandon(mut self) -> Result<()> {
        self.outputs.write(&Diagnosis::default())
    }

    /// Whatever goes wrong here, the job runs on.
    pub fn start(self, job: &Job) -> Watching {
        let obstacle = capture::obstacle();
        obstacle
            .inspect(|obstacle| say(format_args!("some hangs cannot be explained: {obstacle}")));
        let (handle, members) = (job.handle(), job.handle());
        let scope = Scope {
            root: job.command(),
            is_orphan: Box::new(move |child| members.includes_child(child)),
            inherited: self.inherited,
        };
        let post = capture::own_rank().map(|rank| Post {
            rank,
            folder: self.archive.0.clone(),
            independent: env::var_os("SLURM_STEP_ID").is_some(),
        });
        let record = Arc::new(Mutex::new(Record {
            arming: self.arming,
            archive: self.archive,
            outputs: self.outputs,
            ..Record::default()
        }));
        let shared = record.clone();
        let act = move |event| {
            let mut record = shared.lock().unwrap_or_else(PoisonError::into_inner);
            match event {
                Event::Refused if obstacle.is_some() => {}
                Event::Refused => say(
                    "hangs cannot be explained: ptrace is refused for this command, as it is for any that is set-user-ID or not dumpable",
                ),
                Event::Found(case) => record.mention(case),
                Event::End(case, reason) => {
                    record.archive.save(&case.snapshot);
                    let dumps = record.dump(&handle, &case.snapshot, reason);
                    record.ended = Some((case, reason, dumps));
                    handle.end(status(reason));
                }
                Event::EndTogether(mut snapshot, meeting) => {
                    let reason = meeting.reason;
                    record
                        .dump(&handle, &snapshot, reason)
                        .add_to(&mut snapshot);
                    record.attend(meeting, &snapshot);
                    handle.end(status(reason));
                }
            }
        };
        if let Err(error) = watch::start(scope, self.policy, post, act) {
            say(format_args!("the job runs unwatched: {error}"));
        }
        Watching(record)
    }
}

impl Record {
    fn mention(&mut self, mut case: Case) {
        if case.snapshot.meeting.is_none() {
            self.archive.save(&case.snapshot);
        }
        let (so_far, news) = (&mut self.diagnosis, &mut case.diagnosis);
        so_far.findings.extend(news.findings.clone());
        so_far.sources.extend(news.sources.clone());
        news.notes.push(left_running(&case.snapshot));
        self.outputs.print(news);
    }

    /// Keeps the job until it is ended, and dumps its GPUs. That makes the command fail.
    fn dump(&self, handle: &Handle, snapshot: &Snapshot, reason: Reason) -> Dumps {
        handle.hold();
        // A proof needs none.
        let arming = self.arming.as_ref().filter(|_| reason != Reason::Hung);
        arming.map_or_else(Dumps::default, |it| Dumps::take(it, snapshot))
    }

    /// Reports while the job is still there, since its launcher may then kill this process too.
    fn attend(&mut self, meeting: LastMeeting, snapshot: &Snapshot) {
        self.archive.mention_failure(meeting.save(snapshot));
        let reason = meeting.reason;
        let minutes = meeting.conclude(snapshot, |diagnosis| self.report(diagnosis, reason));
        if let Some(minutes) = minutes {
            mention_failure(self.outputs.copy(&minutes));
        }
    }

    fn report(&mut self, diagnosis: &mut Diagnosis, reason: Reason) {
        diagnosis.notes.extend(why_ended(reason).map(String::from));
        mention_failure(self.outputs.write(diagnosis));
        self.outputs.print(diagnosis);
    }
}

/// The job's status matters more than a file.
fn mention_failure(written: Result<()>) {
    if let Err(error) = written {
        say(format_args!("{error:#}"));
    }
}

fn status(reason: Reason) -> u8 {
    match reason {
        Reason::Hung => HUNG,
        Reason::Stalled | Reason::TimedOut => SUSPECTED,
    }
}

fn left_running(snapshot: &Snapshot) -> String {
    format!(
        "the job runs on; `onward attach {} --stacks` shows more, and `--stall` ends a job in this state",
        snapshot.root
    )
}

fn why_ended(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::Hung => None,
        Reason::Stalled => Some("the job was ended because this has stood for the time of --stall"),
        Reason::TimedOut => Some("the job was ended because the time of --timeout has passed"),
    }
}

impl Watching {
    /// Reports once the job is gone: its terminal is then in order, and a full pipe on standard error
    /// cannot keep it alive.
    pub fn finish(self) {
        let mut record =
            std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let Some((mut case, reason, dumps)) = record.ended.take() else {
            return mention_failure(record.outputs.write(&record.diagnosis));
        };
        if dumps.add_to(&mut case.snapshot) {
            record.archive.save(&case.snapshot);
            case = case.snapshot.into();
        }
        record.report(&mut case.diagnosis, reason);
    }
}
