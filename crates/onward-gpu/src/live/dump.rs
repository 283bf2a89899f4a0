//! The driver's own dump: armed through the environment, and set off by a write to a pipe.
//!
//! It works once and destroys the kernel, after which the host's threads run on with an error. So
//! it is for a job that is about to be ended, and whose host has been looked at already.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::{SKIPPED, debugger, host_memory, private_folder};
use crate::tools::wait_until;
use crate::{Error, GpuSnapshot, Tool, corefile};

const ON_REQUEST: &str = "CUDA_ENABLE_USER_TRIGGERED_COREDUMP";
const ON_EXCEPTION: &str = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION";
const PIPE: &str = "CUDA_COREDUMP_PIPE";
const FILE: &str = "CUDA_COREDUMP_FILE";
const FLAGS: &str = "CUDA_COREDUMP_GENERATION_FLAGS";
/// What the driver uses in the absence of [`FILE`].
const DEFAULT_FILE: &str = "core_%t_%h_%p.nvcudmp";

/// The file appears once the threads have been read, which takes 5 to 7 s for a full card.
const START_PATIENCE: Duration = Duration::from_secs(25);
/// After that it is written at the speed of the disk. A dump that does not grow for this long is dead.
const PAUSE_PATIENCE: Duration = Duration::from_secs(4);
/// So no dump is waited for longer than two minutes, even if it has all of a card's memory.
const MOST_PAUSES: usize = 24;

/// Where the pipes go. A process whose driver cannot make its pipe gets no GPU at all, so this must
/// exist wherever the variable may travel: to another user, another node, or a daemon that outlives
/// the job. `TMPDIR` need not.
const PIPES: &str = "/tmp";

/// The pipes and dumps of a job. They are removed when this is dropped.
#[derive(Debug)]
pub struct Arming {
    folder: TempDir,
    /// How the names of the pipes begin. It is random, and is seen by nobody before the first is made.
    pipes: String,
}

impl Drop for Arming {
    /// The driver removes its pipe on exit, but not when it is killed.
    fn drop(&mut self) {
        let entries = fs::read_dir(PIPES).into_iter().flatten().flatten();
        let own = entries.filter(|it| it.file_name().as_bytes().starts_with(self.pipes.as_bytes()));
        own.for_each(|pipe| _ = fs::remove_file(pipe.path()));
    }
}

impl Arming {
    /// Makes a private folder for the dumps, and checks that pipes can be made.
    pub fn new() -> io::Result<Self> {
        let trial = (tempfile::Builder::new()
            .prefix("onward-gpu-")
            .rand_bytes(16))
        .tempfile_in(PIPES)?;
        Ok(Self {
            folder: private_folder()?,
            pipes: trial
                .path()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
        })
    }

    /// The variables to add to a job's environment, given a way to look up those that it has.
    ///
    /// None of the user's is replaced. If they have asked for dumps of their own, the defaults for
    /// those dumps stay too.
    pub fn variables(
        &self,
        get: impl Fn(&str) -> Option<OsString>,
    ) -> Vec<(&'static str, OsString)> {
        let is_on = |name| get(name).is_some_and(|value| value != "0");
        let mut variables = Vec::new();
        if get(ON_REQUEST).is_none() {
            variables.push((ON_REQUEST, "1".into()));
            variables.push((PIPE, format!("{PIPES}/{}.%p", self.pipes).into()));
            if !is_on(ON_EXCEPTION) {
                variables.push((FILE, self.folder.path().join("core.%p").into()));
                // Aborting would write a core of the host process as well.
                variables.push((FLAGS, format!("{SKIPPED},skip_abort").into()));
            }
        }
        variables.retain(|(name, _)| get(name).is_none());
        variables
    }

    /// Dumps the GPUs of a process that is about to be ended. Its kernels may not survive.
    pub fn take(&self, pid: u32) -> Result<Dump, Error> {
        let process = Process::read(pid)?;
        let file = process.variable(FILE).unwrap_or(DEFAULT_FILE.as_ref());
        let is_ours = Path::new(file).starts_with(self.folder.path());
        let is_small = (process.variable(FLAGS))
            .is_some_and(|flags| flags.to_string_lossy().contains("skip_global_memory"));
        // The user's own settings may mean all of the card's memory, in a file that they keep.
        let suits = (is_ours && is_small) || Tool::CudaGdb.find().is_none();
        // A file that starts with a bar is a command, to which the driver sends the dump.
        let suits = suits && !file.as_bytes().starts_with(b"|") && !process.was_debugged();
        let pipe = process.variable(PIPE).and_then(|it| process.find(it, None));
        let is_pipe = |path: &PathBuf| path.metadata().is_ok_and(|it| it.file_type().is_fifo());
        let Some(pipe) = pipe.filter(|pipe| suits && is_pipe(pipe)) else {
            return debugger::dump(pid);
        };

        let host_memory = host_memory(pid);
        let asked = SystemTime::now();
        // With no reader this fails, where a plain open would wait.
        let mut options = OpenOptions::new();
        let options = options.write(true).custom_flags(libc::O_NONBLOCK);
        options.open(pipe)?.write_all(b"1")?;
        let find = || process.find(file, Some(asked));
        wait_until(START_PATIENCE, || find().is_some() || !process.is_alive());
        let path = find().ok_or(Error::NoDump("start"))?;
        let size = || path.metadata().map(|it| it.len()).ok();
        for _ in 0..MOST_PAUSES {
            let before = size();
            if wait_until(PAUSE_PATIENCE, || corefile::is_complete(&path)) {
                return Ok(Dump {
                    path,
                    host_memory,
                    _folder: None,
                });
            } else if size() == before {
                break;
            }
        }
        Err(Error::NoDump("finish"))
    }
}

/// A core file of a process, still unread. It lasts as long as the [`Arming`] that took it.
#[derive(Debug)]
pub struct Dump {
    pub(super) path: PathBuf,
    pub(super) host_memory: Vec<Range<u64>>,
    /// Removes a folder that was made for this file alone.
    pub(super) _folder: Option<TempDir>,
}

impl Dump {
    /// Reads it. The process need not exist any more.
    pub fn read(self) -> Result<GpuSnapshot, Error> {
        let snapshot = corefile::read_core(&self.path)?;
        Ok(GpuSnapshot {
            host_memory: self.host_memory,
            ..snapshot
        })
    }
}

/// A process, as its driver sees it.
struct Process {
    folder: PathBuf,
    working_folder: PathBuf,
    environment: HashMap<OsString, OsString>,
    /// Its id in its own namespace.
    own_pid: String,
}

impl Process {
    fn read(pid: u32) -> io::Result<Self> {
        let folder = PathBuf::from(format!("/proc/{pid}"));
        let variable = |entry: &[u8]| {
            let (name, value) = entry.split_at(entry.iter().position(|&it| it == b'=')?);
            Some(
                [name, &value[1..]]
                    .map(|it| OsStr::from_bytes(it).to_owned())
                    .into(),
            )
        };
        let environment = fs::read(folder.join("environ"))?;
        let status = String::from_utf8_lossy(&fs::read(folder.join("status"))?).into_owned();
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        let own_pid = ids.and_then(|ids| ids.split_whitespace().last());
        Ok(Self {
            environment: environment
                .split(|&it| it == 0)
                .filter_map(variable)
                .collect(),
            working_folder: folder.join("cwd").read_link()?,
            own_pid: own_pid.map_or(pid.to_string(), str::to_owned),
            folder,
        })
    }

    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment.get(OsStr::new(name)).map(|it| &**it)
    }

    fn is_alive(&self) -> bool {
        // A zombie has no executable.
        self.folder.join("exe").read_link().is_ok()
    }

    /// The driver ignores the pipe once a debugger has been attached, which leaves this library.
    fn was_debugged(&self) -> bool {
        let maps = fs::read(self.folder.join("maps")).unwrap_or_default();
        String::from_utf8_lossy(&maps).contains("/libcudadebugger.so")
    }

    /// The file that the driver makes of a template, if it exists and is no older than `since`.
    fn find(&self, template: &OsStr, since: Option<SystemTime>) -> Option<PathBuf> {
        let template = template.to_str()?.replace("%p", &self.own_pid);
        // The links in /proc vanish when the process exits, and serve only if it has a root of its own.
        let path = self.working_folder.join(template);
        let inside = self.folder.join("root").join(path.strip_prefix("/").ok()?);
        [path, inside].iter().find_map(|path| {
            let pattern = path.file_name()?.to_str()?;
            let mut entries = path.parent()?.read_dir().ok()?.flatten();
            let found = entries.find(|entry| {
                // File times come from a coarser clock, and on some file systems whole seconds.
                let written =
                    || Some(entry.metadata().ok()?.modified().ok()? + Duration::from_secs(1));
                fits(pattern, &entry.file_name().to_string_lossy()) && written() >= since
            });
            Some(found?.path())
        })
    }
}

/// Whether a name fits a pattern in which `%h` and `%t`, the host and the time, stand for anything.
fn fits(pattern: &str, name: &str) -> bool {
    match ["%h", "%t"].iter().filter_map(|it| pattern.find(it)).min() {
        None => pattern == name,
        Some(at) => name.strip_prefix(&pattern[..at]).is_some_and(|rest| {
            let ends = rest.char_indices().map(|(at, _)| at).chain([rest.len()]);
            ends.into_iter()
                .any(|end| fits(&pattern[at + 2..], &rest[end..]))
        }),
    }
}
