//! The watching of `onward run`: sets the doctor on a job, and acts on what it finds.

mod record;

use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, mem};

use anyhow::Result;
use clap::ValueEnum;
use onward_doctor::capture::{self, Inherited, Scope};
use onward_doctor::diagnosis::Diagnosis;
use onward_doctor::watch::{self, Policy, Post};
use onward_gpu::live::Arming;

use self::record::Record;
use crate::archive::{Archive, SaveFlag};
use crate::duration;
use crate::job::Job;
use crate::outputs::{Outputs, ReportFlags};
use crate::status::say;

#[derive(clap::Args)]
pub struct WatchFlags {
    /// Report and end the job after this long, such as 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,

    /// Report and end the job when a finding, even a suspected one, has stood this long
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    stall: Option<Duration>,

    /// What to do when the command is proved stuck
    #[arg(long, value_enum, value_name = "ACTION", default_value_t = OnHang::Kill)]
    on_hang: OnHang,

    #[command(flatten)]
    save: SaveFlag,

    #[command(flatten)]
    report: ReportFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OnHang {
    /// Report, and end the whole job
    Kill,
    /// Report, and leave it as it is, for a debugger
    Report,
}

/// The watching of one job, up to the moment when it starts.
pub struct Watch {
    policy: Policy,
    inherited: Inherited,
    /// Absent without a limit, which alone leads to a GPU's dump, or without a place for one.
    arming: Option<Arming>,
    archive: Archive,
    outputs: Outputs,
}

impl Watch {
    pub fn prepare(flags: WatchFlags) -> Result<Self> {
        let limit = flags.timeout.or(flags.stall);
        Ok(Self {
            policy: Policy {
                timeout: flags.timeout,
                stall: flags.stall,
                only_report: flags.on_hang == OnHang::Report,
            },
            inherited: Inherited::note(),
            arming: limit.and_then(|_| Arming::new().ok()),
            archive: Archive::open(flags.save)?,
            outputs: Outputs::open(flags.report)?,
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

    /// Starts the watcher's thread. Whatever goes wrong here, the job runs on.
    pub fn start(self, job: &Job) -> Watching {
        if let Some(obstacle) = capture::obstacle() {
            say(format_args!("some hangs cannot be explained: {obstacle}"));
        }
        let (handle, members) = (job.handle(), job.handle());
        let scope = Scope {
            root: job.command(),
            is_orphan: Box::new(move |child| members.includes_child(child)),
            inherited: self.inherited,
        };
        let post = capture::own_rank().map(|rank| Post {
            rank,
            folder: self.archive.folder.clone(),
            independent: env::var_os("SLURM_STEP_ID").is_some(),
        });
        let record = Record::new(self.archive, self.outputs, self.arming);
        let watching = Watching(Arc::new(Mutex::new(record)));
        let shared = watching.clone();
        let act = move |event| shared.lock().act_on(event, &handle);
        if let Err(error) = watch::start(scope, self.policy, post, act) {
            say(format_args!("the job runs unwatched: {error}"));
        }
        watching
    }
}

/// The watching of a job that has started.
#[derive(Clone)]
pub struct Watching(Arc<Mutex<Record>>);

impl Watching {
    /// Reports, once the job is gone: its terminal is then in order, and a full pipe on standard
    /// error cannot keep it alive.
    pub fn finish(self) {
        let record = mem::take(&mut *self.lock());
        record.close();
    }

    fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
