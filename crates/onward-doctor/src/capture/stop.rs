//! Stopping a running thread for a moment, without a trace.
//!
//! - `PTRACE_SEIZE` and `PTRACE_INTERRUPT` send no signal, so the kernel resumes the thread if
//!   Onward dies.
//! - Nothing here calls `wait`, which could take the command's exit status from the supervisor. A
//!   stop is detected by asking for its `siginfo`.
//! - A thread that has not stopped by the deadline cannot be detached from, so the tracer is a
//!   thread of its own, whose exit lets go of everything.
//! - A signal that arrives meanwhile is handed on, and a call that the stop interrupted is
//!   restarted.

use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;

use super::x86_64::{self, VECTOR_REGISTERS, VECTOR_REGISTERS_SIZE};
use crate::snapshot::Tid;

/// A running thread stops when it next has a processor, which on a crowded machine can take some
/// time slices.
const PATIENCE: Duration = Duration::from_millis(400);

/// About the time that a thread on another processor takes to stop.
const FIRST_PAUSE: Duration = Duration::from_micros(10);

/// The right to stop threads. It exists only on a thread that ends soon.
pub(super) struct Tracer(PhantomData<*const ()>);

/// Runs `work` as a tracer. When this returns, no thread is stopped or traced by it.
pub(super) fn trace<T: Send>(work: impl FnOnce(&Tracer) -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let tracer = std::thread::Builder::new().spawn_scoped(scope, || work(&Tracer(PhantomData)));
        tracer.ok()?.join().ok()
    })
}

/// Whether the `ptrace` call itself is forbidden, as by a container's seccomp filter.
pub(super) fn is_forbidden() -> bool {
    // Onward does not trace itself, so an allowed call fails with `ESRCH`.
    ptrace::getsiginfo(Pid::this()).err() != Some(Errno::ESRCH)
}

/// A thread that stays stopped until this is dropped.
pub(super) struct Stopped<'a> {
    pub general: libc::user_regs_struct,
    /// The XSAVE area, which holds the floating-point and vector registers.
    pub xstate: Vec<u8>,
    hold: Hold<'a>,
}

impl Stopped<'_> {
    /// Where the kernel keeps the thread informed of its processor. Linux tells since 5.13.
    pub fn rseq_area(&self) -> Option<Range<u64>> {
        // SAFETY: the structure holds only integers.
        let mut area: libc::ptrace_rseq_configuration = unsafe { std::mem::zeroed() };
        // SAFETY: the kernel writes at most the given size to `area`.
        let result = unsafe {
            libc::ptrace(
                libc::PTRACE_GET_RSEQ_CONFIGURATION,
                self.hold.thread.as_raw(),
                size_of_val(&area),
                &raw mut area,
            )
        };
        (result > 0)
            .then(|| area.rseq_abi_pointer..area.rseq_abi_pointer + u64::from(area.rseq_abi_size))
    }
}

struct Hold<'a> {
    thread: Pid,
    /// The signal that the thread was about to receive, or zero.
    signal: i32,
    _tracer: &'a Tracer,
}

impl Tracer {
    /// Stops all of `tids`, so that they can be seen at one moment.
    pub fn stop(&self, tids: &[Tid]) -> Vec<io::Result<Stopped<'_>>> {
        let interrupt = |&tid: &Tid| {
            let thread = Pid::from_raw(tid as i32);
            ptrace::seize(thread, Options::empty())?;
            ptrace::interrupt(thread).map(|()| thread)
        };
        let asked: Vec<_> = tids.iter().map(interrupt).collect();
        let start = Instant::now();
        asked
            .into_iter()
            .map(|thread| self.await_stop(thread?, start))
            .collect()
    }

    fn await_stop(&self, thread: Pid, start: Instant) -> io::Result<Stopped<'_>> {
        let info = loop {
            match ptrace::getsiginfo(thread) {
                Err(Errno::ESRCH) if start.elapsed() < PATIENCE => {
                    std::thread::sleep(FIRST_PAUSE + start.elapsed() / 8)
                }
                result => break result?,
            }
        };
        let for_signal = info.si_code >> 8 != libc::PTRACE_EVENT_STOP;
        let hold = Hold {
            thread,
            signal: if for_signal { info.si_signo } else { 0 },
            _tracer: self,
        };
        let general = ptrace::getregs(thread)?;
        if let Some(restarted) = x86_64::restarted(&general) {
            ptrace::setregs(thread, restarted)?;
        }
        Ok(Stopped {
            general,
            xstate: vector_registers(thread)?,
            hold,
        })
    }
}

fn vector_registers(thread: Pid) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; VECTOR_REGISTERS_SIZE];
    let mut buffer = libc::iovec {
        iov_base: bytes.as_mut_ptr().cast(),
        iov_len: bytes.len(),
    };
    // SAFETY: the kernel writes at most `iov_len` bytes to `bytes`, and the length to `buffer`.
    Errno::result(unsafe {
        libc::ptrace(
            libc::PTRACE_GETREGSET,
            thread.as_raw(),
            VECTOR_REGISTERS,
            &raw mut buffer,
        )
    })?;
    bytes.truncate(buffer.iov_len);
    Ok(bytes)
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        // SAFETY: this request takes a number and no pointer. nix's wrapper has no way to pass a
        // real-time signal. The call fails only if the thread has been killed.
        unsafe {
            libc::ptrace(
                libc::PTRACE_DETACH,
                self.thread.as_raw(),
                0usize,
                self.signal as usize,
            )
        };
    }
}
