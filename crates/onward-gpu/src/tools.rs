//! Finding and running NVIDIA's programs.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Error;

/// How long a program has to tidy up after `SIGTERM`. cuda-gdb needs it to let the GPU go on.
const GRACE: Duration = Duration::from_secs(5);
/// A hundredth of what the quickest of these programs takes.
const TICK: Duration = Duration::from_millis(4);
/// Python starts in a few hundredths of a second, or seconds from a busy file server.
const PYTHON_PATIENCE: Duration = Duration::from_secs(5);
/// Three times nvdisasm's listing of the most code that it is given.
const MOST_OUTPUT: u64 = 64 << 20;

/// A program of the CUDA toolkit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// The disassembler, without which threads are reported by line and no cause is named.
    Nvdisasm,
    /// The debugger, which is the only way to look at a kernel and let it go on.
    CudaGdb,
}

impl Tool {
    /// The name of its executable.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvdisasm => "nvdisasm",
            Self::CudaGdb => "cuda-gdb",
        }
    }

    /// What to do when it is missing.
    pub fn how_to_install(self) -> &'static str {
        match self {
            Self::Nvdisasm => "`pip install nvidia-cuda-nvdisasm` provides it, and needs no GPU",
            Self::CudaGdb => "it comes with the CUDA toolkit, or conda-forge's `cuda-gdb`",
        }
    }

    /// Looks on `PATH`, in the toolkit, and last among the packages of `python3`.
    pub fn find(self) -> Option<PathBuf> {
        let path = env::var_os("PATH").unwrap_or_default();
        let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter();
        let toolkits = toolkits.filter_map(env::var_os).map(PathBuf::from);
        let toolkits = toolkits.chain(["/usr/local/cuda".into()]);
        let wheels = (self == Self::Nvdisasm).then_some(()).into_iter();
        (env::split_paths(&path))
            .chain(toolkits.map(|toolkit| toolkit.join("bin")))
            .chain(wheels.flat_map(|()| wheel_folders()))
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(self.name()))
            .find(|file| is_program(file))
    }

    /// Runs it, and returns all that it printed.
    pub(crate) fn run(self, command: &mut Command, patience: Duration) -> Result<String, Error> {
        output(command, patience).map_err(|error| Error::Failed(self, error.to_string()))
    }
}

fn is_program(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// Where NVIDIA's wheels and Triton's put programs.
fn wheel_folders() -> Vec<PathBuf> {
    let mut python = Command::new("python3");
    python.args(["-c", "import sys; print(*sys.path, sep='\\n')"]);
    let listed = output(&mut python, PYTHON_PATIENCE);
    let mut folders = Vec::new();
    for site in listed.iter().flat_map(|text| text.lines()).map(Path::new) {
        let packages = site.join("nvidia").read_dir().into_iter().flatten();
        folders.extend(packages.flatten().map(|it| it.path().join("bin")));
        folders.push(site.join("triton/backends/nvidia/bin"));
    }
    folders
}

/// What a program printed, unless it took too long or printed too much.
///
/// The exit status is not used, since the subreaper in `onward run` may collect it first.
fn output(command: &mut Command, patience: Duration) -> io::Result<String> {
    // With a file rather than a pipe, and a process group of its own, a debugger finishes its work
    // and detaches even if Onward is interrupted or killed.
    let mut log = tempfile::tempfile()?;
    // SAFETY: between `fork` and `exec` this only calls functions that are async-signal-safe.
    unsafe { command.pre_exec(unblock_signals) };
    let mut child = (command.process_group(0).stdin(Stdio::null()))
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()?;
    let is_flooded = |log: &File| log.metadata().is_ok_and(|it| it.len() > MOST_OUTPUT);
    let is_in_time = wait_until(patience, || has_ended(&mut child) || is_flooded(&log));
    end(&mut child);
    if !is_in_time {
        return Err(io::Error::other(format!(
            "it took over {} s",
            patience.as_secs()
        )));
    } else if is_flooded(&log) {
        return Err(io::Error::other(format!(
            "it printed over {} MiB",
            MOST_OUTPUT >> 20
        )));
    }
    let mut text = Vec::new();
    log.rewind()?;
    log.take(MOST_OUTPUT).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

fn has_ended(child: &mut Child) -> bool {
    !matches!(child.try_wait(), Ok(None))
}

/// Ends a program and its process group, unless it has ended.
fn end(child: &mut Child) {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        if !has_ended(child) {
            // SAFETY: `kill` takes no pointers, and the group is that of our child, which still
            // runs.
            unsafe { libc::kill(-(child.id() as libc::pid_t), signal) };
            wait_until(GRACE, || has_ended(child));
        }
    }
}

/// `onward run` blocks every signal, and a program would inherit that.
fn unblock_signals() -> io::Result<()> {
    let mut none = std::mem::MaybeUninit::uninit();
    // SAFETY: `sigemptyset` fills the set before `sigprocmask` reads it.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
    Ok(())
}

/// Whether something came true in time.
pub(crate) fn wait_until(patience: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > patience {
            return false;
        }
        sleep(TICK);
    }
    true
}
