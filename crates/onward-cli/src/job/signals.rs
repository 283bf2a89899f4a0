//! Taking, sending and dying of signals. They are numbers here, since real-time ones have no name.

use std::{mem, ptr};

use nix::sys::resource::{self, Resource};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::Pid;

/// A signal that was sent to Onward.
pub struct Received {
    pub number: i32,
    /// Who sent it, unless the kernel did.
    pub sender: Option<Pid>,
}

impl Received {
    /// Whether it is one that a terminal sends to a whole process group.
    pub fn is_from_terminal(&self) -> bool {
        use libc::{SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
        self.sender.is_none()
            && matches!(
                self.number,
                SIGINT | SIGQUIT | SIGTSTP | SIGTTIN | SIGTTOU | SIGWINCH
            )
    }
}

/// Blocks every signal, and returns the mask that there was. Real faults still end Onward.
pub fn block_all() -> nix::Result<SigSet> {
    // If it were ignored, the kernel would throw the command's status away.
    set_ignored(libc::SIGCHLD, false);
    SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)
}

/// Waits for the next signal.
pub fn receive() -> Received {
    loop {
        // SAFETY: all zeros is a valid `siginfo_t`. A signal that a process sent carries its pid.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let number = libc::sigwaitinfo(SigSet::all().as_ref(), &mut info);
            // It fails only when Onward has been stopped and continued.
            if number > 0 {
                let sender = (info.si_code <= libc::SI_USER).then(|| Pid::from_raw(info.si_pid()));
                return Received { number, sender };
            }
        }
    }
}

/// Signals a process, or a group if `target` is negative. One that has gone needs no signal.
pub fn send(target: i32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(target, signal) };
}

/// Makes a signal ignored, or gives it its default action. Safe between `fork` and `exec`.
pub fn set_ignored(signal: i32, ignored: bool) {
    let action = match ignored {
        true => libc::SIG_IGN,
        false => libc::SIG_DFL,
    };
    // SAFETY: neither action runs code of ours.
    unsafe { libc::signal(signal, action) };
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null new action nothing changes.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Suffers the default action of a signal. If that is to stop, returns once continued.
pub fn act_on(signal: i32) {
    set_ignored(signal, false);
    // SAFETY: the set is initialised before it is used, and no handler of ours can run.
    unsafe {
        let mut only = *SigSet::empty().as_ref();
        libc::sigaddset(&mut only, signal);
        // Raised while blocked, so that it merges with one that is pending and acts only once.
        libc::kill(libc::getpid(), signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &only, ptr::null_mut());
    }
}

/// Dies of a signal. The first process of a pid namespace cannot, and gets a shell's status for it.
pub fn die_of(signal: i32) -> u8 {
    // A core of ours would overwrite the command's. A piped `core_pattern` disregards the limit.
    let _ = resource::setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = nix::sys::prctl::set_dumpable(false);
    act_on(signal);
    128 + signal as u8
}
