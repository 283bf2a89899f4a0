//! A process, and the ways in which something other than its threads can end a wait in it.

use std::collections::BTreeMap;

use onward_stacks::Frame;
use serde::{Deserialize, Serialize};

use super::communication::Communication;
use super::ids::Pid;
use super::rank::{Exception, Rank};
use super::streams::Streams;
use super::thread::Thread;
use super::work::Casualty;

/// One process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// Its id, which is also that of its initial thread.
    pub pid: Pid,
    /// Its parent's id.
    pub parent: Pid,
    /// The kernel's short name for it, or the program's if that is the same cut short.
    pub name: String,
    /// Its place in a job of many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
    /// It has a rank, and MPI or PyTorch to talk to the others with.
    pub communicates: bool,
    /// It has such a library and no rank, as has a job of one that spawns another or is spawned.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub communicates_alone: bool,
    /// What was recorded of its calls into libraries such as MPI.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub communication: Vec<Communication>,
    /// It has a rank, and its launcher says that all the others are on the same machine.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_ranks_are_local: bool,
    /// It is a rank whose Python has finished running its script, and is exiting.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_left_script: bool,
    /// The exception that ended that script, while Python still has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<Exception>,
    /// It came from `fork` and has not called `exec` since.
    pub forked: bool,
    /// A child of it has ended, and has not been waited for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_zombie: bool,
    /// Whether it, or the process that it was forked from, has ever started a thread. Before
    /// 2.32, glibc does not always tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub had_threads: Option<bool>,
    /// The signals that it has handlers for: bit `n - 1` stands for signal `n`.
    pub caught_signals: u64,
    /// Those of them whose handlers a library has installed, to print a backtrace or a log.
    #[serde(default = "gfortran_signals")]
    pub library_signals: u64,
    /// Those whose handlers belong to a shell or to Python, and only interrupt the script.
    pub interpreter_signals: u64,
    /// It has a timer made by `timer_create`, or was asked and has an `alarm` pending.
    pub has_timer: bool,
    /// The kernel will signal it when it has used a certain amount of processor time.
    pub has_cpu_limit: bool,
    /// A debugger or another tracer is attached to one of its threads.
    pub traced: bool,
    /// What, apart from its own threads, can write to its private memory.
    pub outside_writer: Option<OutsideWriter>,
    /// Its code can send a signal, cancel a thread or start a program that does.
    pub can_signal: bool,
    /// Its code can end the process from any thread.
    pub can_exit: bool,
    /// Its code can set an alarm, which `/proc` does not show and which may end it.
    pub can_alarm: bool,
    /// Where the locks that its threads wait for were taken, by their address, if that could be
    /// found.
    pub lock_sites: BTreeMap<u64, Frame>,
    /// Its threads, oldest first.
    pub threads: Vec<Thread>,
    /// The suspended tasks of its event loops, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Thread>,
    /// Those whom its script has started, and who are gone. The failures come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub casualties: Vec<Casualty>,
    /// Its GPUs have finished a kernel, a copy or a graph since the look before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gpu_works: bool,
    /// The work that it has queued on them, if that was recorded and it waits for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streams: Option<Streams>,
    /// Its kernels, if its GPUs were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<onward_gpu::GpuSnapshot>,
}

impl Process {
    /// Its threads, and then its tasks.
    pub(crate) fn threads_and_tasks(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().chain(&self.tasks)
    }
}

/// The set of `signals`, in the form of [`Process::caught_signals`].
pub(crate) const fn signal_set(signals: &[i32]) -> u64 {
    match signals {
        [] => 0,
        [first, rest @ ..] => 1 << (*first - 1) | signal_set(rest),
    }
}

/// What gfortran's library catches besides faults. A snapshot that does not say whose its handlers
/// are is read as if these were that library's.
pub(crate) const fn gfortran_signals() -> u64 {
    signal_set(&[libc::SIGQUIT, libc::SIGXCPU, libc::SIGXFSZ])
}

/// Something that writes to a process's memory without being one of its threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutsideWriter {
    /// io_uring or the kernel's AIO.
    AsyncIo,
    /// A process in the same address space, as after `vfork`.
    Process,
    /// A GPU, a network card or another device.
    #[serde(other)]
    Device,
}
