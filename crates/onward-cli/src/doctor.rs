//! The doctor's part in the commands: `attach`, `explain`, and the watching of `run`.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use onward_doctor::capture::gpu::Dumps;
use onward_doctor::capture::{self, Inherited, Scope};
use onward_doctor::diagnosis::{Diagnosis, Verdict};
use onward_doctor::report;
use onward_doctor::snapshot::Snapshot;
use onward_doctor::watch::{self, Case, Event, Policy, Reason};
use onward_gpu::live::Arming;

use crate::duration;
use crate::job::Job;
use crate::status::{HUNG, SUSPECTED, say};

/// The flags that shape a report.
#[derive(clap::Args)]
struct ReportFlags {
    /// Write the report to FILE as JSON, whatever the outcome
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Follow the report with every thread's stack
    #[arg(long)]
    stacks: bool,
}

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

#[derive(clap::Args)]
pub struct ExplainArguments {
    /// Snapshots that --save wrote, folders of them, or CUDA core files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    report: ReportFlags,
}

/// Where reports go. Files are opened first, so that a wrong path costs no run.
struct Outputs {
    json: Option<(PathBuf, File)>,
    stacks: bool,
}

impl Outputs {
    fn open(flags: ReportFlags) -> Result<Self> {
        let create = |path: PathBuf| {
            let file = File::create(&path).with_context(|| format!("cannot write {path:?}"))?;
            anyhow::Ok((path, file))
        };
        Ok(Self {
            json: flags.json.map(create).transpose()?,
            stacks: flags.stacks,
        })
    }

    fn write_json(self, diagnosis: &Diagnosis) -> Result<()> {
        let Some((path, mut file)) = self.json else {
            return Ok(());
        };
        (file.write_all(report::json(diagnosis).as_bytes()))
            .with_context(|| format!("cannot write {path:?}"))
    }

    /// Writes the one report of `attach` or `explain`, and gives their status.
    fn conclude(self, diagnosis: &Diagnosis) -> Result<ExitCode> {
        report::print(diagnosis, self.stacks);
        self.write_json(diagnosis)?;
        Ok(ExitCode::from(match diagnosis.verdict {
            Verdict::Hung => HUNG,
            Verdict::Suspected => SUSPECTED,
            Verdict::Running | Verdict::Finished => 0,
        }))
    }
}

/// The folder of `--save`, if there is one.
#[derive(Clone)]
struct Archive(Option<PathBuf>);

impl Archive {
    fn open(folder: Option<PathBuf>) -> Result<Self> {
        if let Some(folder) = &folder {
            Snapshot::prepare_folder(folder)
                .with_context(|| format!("cannot save snapshots in {folder:?}"))?;
        }
        Ok(Self(folder))
    }

    /// A failure must not cost the report.
    fn save(&self, snapshot: &Snapshot) {
        if let Some(folder) = &self.0
            && let Err(error) = snapshot.save(folder)
        {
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

pub fn explain(arguments: ExplainArguments) -> Result<ExitCode> {
    let mut diagnoses = Vec::new();
    for path in &arguments.paths {
        for file in snapshots_at(path).with_context(|| format!("cannot read {path:?}"))? {
            let snapshot = load(&file).with_context(|| format!("cannot read {file:?}"))?;
            diagnoses.push(Case::from(snapshot).diagnosis);
        }
    }
    Outputs::open(arguments.report)?.conclude(&diagnoses.into_iter().collect())
}

fn load(file: &Path) -> Result<Snapshot> {
    Ok(match onward_gpu::is_elf(file) {
        true => capture::gpu::read_core(file)?,
        false => Snapshot::load(file)?,
    })
}

fn snapshots_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = path
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == Snapshot::EXTENSION));
    if files.is_empty() {
        bail!("the folder holds no snapshot (*.{})", Snapshot::EXTENSION);
    }
    files.sort();
    Ok(files)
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
pub struct Watching {
    archive: Archive,
    outputs: Outputs,
    record: Arc<Mutex<Record>>,
}

#[derive(Default)]
struct Record {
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
    pub fn abandon(self) -> Result<()> {
        self.outputs.write_json(&Diagnosis::default())
    }

    /// Whatever goes wrong here, the job runs on.
    pub fn start(self, job: &Job) -> Watching {
        let Self {
            policy,
            inherited,
            arming,
            archive,
            outputs,
        } = self;
        let obstacle = capture::obstacle();
        obstacle
            .inspect(|obstacle| say(format_args!("some hangs cannot be explained: {obstacle}")));
        let (handle, members) = (job.handle(), job.handle());
        let is_orphan = Box::new(move |child| members.includes_child(child));
        let record = Arc::new(Mutex::new(Record {
            arming,
            ..Record::default()
        }));
        let (shared, stacks) = (record.clone(), outputs.stacks);
        let watching = Watching {
            archive: archive.clone(),
            outputs,
            record,
        };
        let act = move |event| {
            let mut record = shared.lock().unwrap_or_else(PoisonError::into_inner);
            match event {
                Event::Refused if obstacle.is_some() => {}
                Event::Refused => say(
                    "hangs cannot be explained: ptrace is refused for this command, as it is for any that is set-user-ID or not dumpable",
                ),
                Event::Found(mut case) => {
                    archive.save(&case.snapshot);
                    record
                        .diagnosis
                        .findings
                        .extend(case.diagnosis.findings.clone());
                    case.diagnosis.notes.push(left_running(&case.snapshot));
                    report::print(&case.diagnosis, stacks);
                }
                Event::End(case, reason) => {
                    archive.save(&case.snapshot);
                    // A dump makes the command fail, and a proof needs none.
                    handle.hold();
                    let arming = record.arming.as_ref().filter(|_| reason != Reason::Hung);
                    let dumps = arming.map(|it| Dumps::take(it, &case.snapshot));
                    record.ended = Some((case, reason, dumps.unwrap_or_default()));
                    handle.end(if reason == Reason::Hung {
                        HUNG
                    } else {
                        SUSPECTED
                    });
                }
            }
        };
        if let Err(error) = watch::start(
            Scope {
                root: job.command(),
                is_orphan,
                inherited,
            },
            policy,
            act,
        ) {
            say(format_args!("the job runs unwatched: {error}"));
        }
        watching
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
        let record =
            std::mem::take(&mut *self.record.lock().unwrap_or_else(PoisonError::into_inner));
        let ended = record.ended.map(|(mut case, reason, dumps)| {
            if dumps.add_to(&mut case.snapshot) {
                self.archive.save(&case.snapshot);
                case = case.snapshot.into();
            }
            case.diagnosis
                .notes
                .extend(why_ended(reason).map(String::from));
            case.diagnosis
        });
        let stacks = self.outputs.stacks;
        // The job's status matters more than the file.
        if let Err(error) = self
            .outputs
            .write_json(ended.as_ref().unwrap_or(&record.diagnosis))
        {
            say(format_args!("{error:#}"));
        }
        if let Some(diagnosis) = &ended {
            report::print(diagnosis, stacks);
        }
    }
}
