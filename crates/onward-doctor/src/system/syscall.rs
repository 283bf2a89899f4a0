//! The system call that a thread is in, and what it may wait for.

use libc::c_long;
use onward_stacks::{Registers, Target};

use super::arch::{self, GATE, General, number};
use crate::snapshot::Outside;

/// What a system call has as its result when a signal or a stop has interrupted its sleep: `EINTR`,
/// or one of the kernel's own codes from `ERESTARTSYS` to `ERESTART_RESTARTBLOCK`. A timeout counts
/// too, since a waiter for Python's GIL has one every few milliseconds, and then waits again.
pub(super) const INTERRUPTED: [i64; 6] = [
    libc::EINTR as i64,
    512,
    513,
    ERESTARTNOHAND,
    516,
    libc::ETIMEDOUT as i64,
];

/// The kernel's code for "make this call again, unless a handler runs first".
pub(super) const ERESTARTNOHAND: i64 = 514;

/// Stands for a call whose number is not known.
const UNKNOWN_CALL: c_long = -1;

/// The system call that a thread sleeps in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Syscall {
    pub number: c_long,
    pub arguments: [u64; 6],
    pub sp: u64,
    pub pc: u64,
}

/// What a system call may wait for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Blocking {
    Futex,
    Deadline,
    /// A child: the one with this id in the caller's namespace, or any.
    Child(Option<u32>),
    Descriptors(DescriptorWait),
    /// A signal, after which a shell looks for children that have ended.
    Signal,
    /// Something in the outside world.
    Idle(Outside),
}

/// A system call that waits on descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DescriptorWait {
    Transfer {
        fd: u32,
        writing: bool,
    },
    /// `splice` or `tee`, which need both data in `from` and room in `to`.
    Splice {
        from: u32,
        to: u32,
    },
    /// `vmsplice`, which reads or writes according to the end of a pipe that it is given.
    MemorySplice {
        fd: u32,
    },
    Accept {
        fd: u32,
    },
    /// A `sockaddr`.
    Connect {
        address: u64,
        length: u32,
    },
    /// The opening of a FIFO or a device. `path` is the address of a path, which starts from the
    /// descriptor `folder`, or else from the working directory.
    Open {
        folder: Option<u32>,
        path: u64,
        writing: bool,
    },
    Epoll {
        fd: u32,
    },
    /// An array of `pollfd`.
    Poll {
        address: u64,
        count: u64,
    },
    /// The first `count` bits of three `fd_set`s, for reading, writing and exceptions. Any may be
    /// null.
    Select {
        count: u32,
        sets: [u64; 3],
    },
    Flock {
        fd: u32,
        exclusive: bool,
    },
    /// A `struct flock`, which the process will own or else the open file.
    RecordLock {
        fd: u32,
        request: u64,
        per_process: bool,
    },
}

impl Syscall {
    /// From the text of `/proc/PID/syscall`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let values: Vec<u64> = words
            .map_while(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok())
            .collect();
        let [arguments @ .., sp, pc] = <[u64; 8]>::try_from(values).ok()?;
        // A stack this low is a 32-bit program's, whose calls have other numbers, or there is none.
        (sp > u32::MAX.into()).then_some(Self {
            number,
            arguments,
            sp,
            pc,
        })
    }

    /// The call that a thread was in when it was stopped for a core file, unless that had finished.
    pub fn interrupted(general: &General, target: &dyn Target) -> Option<Self> {
        let Some(call) = Self::in_progress(general) else {
            return Self::under_handler(&arch::unwind_registers(general)?, target);
        };
        (INTERRUPTED.contains(&arch::result(general).wrapping_neg())).then_some(call)
    }

    /// The call that a stopped thread is at the start or the end of.
    pub fn in_progress(general: &General) -> Option<Self> {
        let (call, _) = Invocation::in_progress(general)?;
        Some(Self {
            number: call.number,
            arguments: call.arguments,
            sp: arch::sp(general),
            pc: arch::pc(general),
        })
    }

    /// The call that a signal handler has interrupted. Before the handler runs, the kernel either
    /// moves the thread back to the call's instruction, or has the call fail with `EINTR`. Its
    /// number is then lost, and only a futex wait can be told by its arguments.
    pub fn under_handler(registers: &Registers, target: &dyn Target) -> Option<Self> {
        let is_gate = |address| {
            let mut instruction = [0; GATE.len()];
            target.read(address, &mut instruction) && instruction == GATE
        };
        let arguments = arch::CALL_ARGUMENTS.map(|register| registers.get(register).unwrap_or(0));
        let [word, operation, expected, ..] = arguments;
        let is_futex_wait = || {
            let (command, mut value) = (operation as i32 & libc::FUTEX_CMD_MASK, [0; 8]);
            [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&command)
                && target.read(word, &mut value)
                && u64::from_le_bytes(value) as u32 == expected as u32
        };
        let number = match registers.get(arch::CALL_RESULT)? as c_long {
            _ if is_gate(registers.pc()) => registers.get(arch::CALL_NUMBER)? as c_long,
            result if result == -c_long::from(libc::EINTR) => {
                is_gate(registers.pc().wrapping_sub(GATE.len() as u64)).then_some(())?;
                if is_futex_wait() {
                    libc::SYS_futex
                } else {
                    UNKNOWN_CALL
                }
            }
            _ => return None,
        };
        Some(Self {
            number,
            arguments,
            sp: registers.sp(),
            pc: registers.pc(),
        })
    }

    pub fn registers(&self) -> Registers {
        arch::sleeping_registers(self.pc, self.sp, self.number, self.arguments)
    }

    /// Whether it is a plain sleep, and has not been interrupted before.
    pub fn is_sleep(&self) -> bool {
        matches!(self.number, libc::SYS_nanosleep | libc::SYS_clock_nanosleep)
    }

    /// The descriptors that it waits on, whether or not it has a timeout.
    pub fn descriptors(&self) -> Option<DescriptorWait> {
        use DescriptorWait::*;
        let [a, b, c, d, ..] = self.arguments;
        let fd = a as u32;
        let open = |folder: u64, path, flags: u64| Open {
            folder: u32::try_from(folder as i32).ok(),
            path,
            writing: flags as i32 & libc::O_ACCMODE == libc::O_WRONLY,
        };
        Some(match self.number {
            libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg => {
                Transfer { fd, writing: false }
            }
            libc::SYS_recvmmsg => Transfer { fd, writing: false },
            libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg => {
                Transfer { fd, writing: true }
            }
            libc::SYS_sendmmsg => Transfer { fd, writing: true },
            libc::SYS_splice => Splice {
                from: fd,
                to: c as u32,
            },
            libc::SYS_tee => Splice {
                from: fd,
                to: b as u32,
            },
            libc::SYS_vmsplice => MemorySplice { fd },
            libc::SYS_accept | libc::SYS_accept4 => Accept { fd },
            libc::SYS_connect => Connect {
                address: b,
                length: c as u32,
            },
            number::SYS_open => open(libc::AT_FDCWD as u64, a, b),
            libc::SYS_openat => open(a, b, c),
            number::SYS_poll | libc::SYS_ppoll => Poll {
                address: a,
                count: b,
            },
            number::SYS_select | libc::SYS_pselect6 => Select {
                count: a as u32,
                sets: [b, c, d],
            },
            number::SYS_epoll_wait | libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => Epoll { fd },
            libc::SYS_flock => Flock {
                fd,
                exclusive: b as i32 & libc::LOCK_EX != 0,
            },
            libc::SYS_fcntl => RecordLock {
                fd,
                request: c,
                per_process: [libc::F_SETLKW, libc::F_SETLK].contains(&(b as i32)),
            },
            _ => return None,
        })
    }

    pub fn blocking(&self) -> Blocking {
        use Blocking::*;
        let [a, b, c, d, e, _] = self.arguments;
        let unless_timed = |timed: bool, otherwise| if timed { Deadline } else { otherwise };
        match self.number {
            libc::SYS_futex => Futex,
            _ if arch::is_pause(self.number, self.arguments) => Idle(Outside::Signal),
            // Only a call with a timeout is resumed through `restart_syscall`, apart from `poll`.
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep | libc::SYS_restart_syscall => Deadline,
            libc::SYS_wait4 => Child((a as i32 > 0).then_some(a as u32)),
            libc::SYS_waitid => Child((a as u32 == libc::P_PID).then_some(b as u32)),
            number::SYS_poll if c as i32 >= 0 => Deadline,
            libc::SYS_ppoll if c != 0 => Deadline,
            number::SYS_select | libc::SYS_pselect6 | libc::SYS_recvmmsg if e != 0 => Deadline,
            number::SYS_epoll_wait | libc::SYS_epoll_pwait if d as i32 >= 0 => Deadline,
            libc::SYS_epoll_pwait2 if d != 0 => Deadline,
            libc::SYS_rt_sigtimedwait => unless_timed(c != 0, Idle(Outside::Signal)),
            libc::SYS_rt_sigsuspend => Signal,
            libc::SYS_io_uring_enter | libc::SYS_io_getevents => Idle(Outside::AsyncIo),
            libc::SYS_semop | libc::SYS_semtimedop => Idle(Outside::SysvSemaphore),
            _ => (self.descriptors()).map_or(Idle(Outside::SystemCall), Descriptors),
        }
    }
}

/// The registers in the text of `/proc/PID/syscall`, for a thread that sleeps outside any call.
pub(crate) fn outside_call(text: &str) -> Option<Registers> {
    let (sp, pc) = text.trim_end().strip_prefix("-1 0x")?.split_once(" 0x")?;
    let [sp, pc] = [sp, pc].map(|digits| u64::from_str_radix(digits, 16).ok());
    Some(Registers::new(pc?, sp?))
}

/// A system call with its arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Invocation {
    pub number: c_long,
    pub arguments: [u64; 6],
}

impl Invocation {
    pub fn new<const N: usize>(number: c_long, given: [u64; N]) -> Self {
        let mut arguments = [0; 6];
        arguments[..N].copy_from_slice(&given);
        Self { number, arguments }
    }

    /// The call that a stopped thread is on its way out of, and the address of its instruction.
    pub fn in_progress(general: &General) -> Option<(Self, u64)> {
        let (number, arguments) = arch::call_in_progress(general)?;
        Some((
            Self { number, arguments },
            arch::pc(general).wrapping_sub(GATE.len() as u64),
        ))
    }

    /// The registers with which a thread makes this call by the instruction at `gate`.
    pub fn registers(self, general: General, gate: u64) -> General {
        arch::with_call(general, gate, self.number, self.arguments)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocking(call: &str) -> Option<Blocking> {
        Syscall::parse(&format!("{call} 0x7ffc00000000 0x7f0000001000\n"))
            .map(|call| call.blocking())
    }

    #[test]
    fn only_a_sleeping_64_bit_thread_has_a_call() {
        assert_eq!(Syscall::parse("running\n"), None);
        assert_eq!(blocking("-1"), None);
        assert_eq!(
            Syscall::parse("7 0x1 0x0 0x0 0x0 0x0 0x0 0xffd00000 0xf7f00000"),
            None
        );
    }

    #[test]
    fn an_int_argument_has_32_bits() {
        let (wait4, epoll) = (libc::SYS_wait4, libc::SYS_epoll_pwait);
        assert_eq!(
            blocking(&format!("{wait4} 0xffffffff 0x0 0x0 0x0 0x0 0x0")),
            Some(Blocking::Child(None))
        );
        assert_eq!(
            blocking(&format!("{epoll} 0x3 0x10 0x1 0x0 0x0 0x0")),
            Some(Blocking::Deadline)
        );
        let forever = blocking(&format!("{epoll} 0x3 0x10 0x1 0xffffffff 0x0 0x0"));
        assert_eq!(
            forever,
            Some(Blocking::Descriptors(DescriptorWait::Epoll { fd: 3 }))
        );
    }

    #[test]
    fn fuzz_system_calls() {
        use libc::*;
        let samples = [
            SYS_read,
            SYS_epoll_pwait,
            SYS_wait4,
            SYS_fcntl,
            SYS_futex,
            SYS_waitid,
            SYS_ppoll,
        ]
        .map(|number| format!("{number} 0x3 0x7 0x1 0x0 0x0 0x0 0x7ffc00000000 0x401000"));
        onward_fuzz::text(&samples.each_ref().map(String::as_str), |text| {
            Syscall::parse(text).map(|call| call.blocking()).is_some()
        });
    }
}
