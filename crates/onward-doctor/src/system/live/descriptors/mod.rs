//! Waits on file descriptors: where each leads, and so who can end the wait.
//!
//! | question | module |
//! |---|---|
//! | which descriptors does the call watch? | `watched` |
//! | what can make one of them ready, and any of them? | `source`, `set` |
//! | which socket is at the other end? | `sockets`, `unix`, `inet` |
//! | who has that open? | `holders` |
//! | has it a timeout, and is it ready? | `duplicate` |
//! | who is going to open a FIFO? | `fifo` |

mod duplicate;
mod fifo;
mod holders;
mod inet;
mod set;
mod sockets;
mod source;
mod unix;
mod watched;

use std::cell::{Cell, OnceCell};

use duplicate::Duplicate;
use fifo::Opening;
use holders::Holders;
use set::{Set, closed};
pub(super) use sockets::parse_address;
use source::{Source, Waiter};
use watched::Watched;

use super::census::Census;
use super::descriptor_table::{
    Inherited, LAST_STANDARD, access_mode, cached_status, info, link, number_in,
};
use super::procfs;
use crate::snapshot::{Activity, IoWait, Loophole, Medium, Outside, Pid, Tid, Wait};
use crate::system::file_lock::FileLock;
use crate::system::layout::IO_URING;
use crate::system::syscall::DescriptorWait;
use crate::system::target::{Target, path_at};

/// The descriptors of a job during one look.
pub(crate) struct Descriptors<'a> {
    holders: Holders<'a>,
    openings: OnceCell<Vec<Opening>>,
}

impl<'a> Descriptors<'a> {
    pub fn new(census: &'a Census, inherited: &'a Inherited, thorough: bool) -> Self {
        Self {
            holders: Holders::new(census, inherited, thorough),
            openings: OnceCell::new(),
        }
    }

    /// As in [`Target::on_descriptors`].
    pub fn activity(
        &self,
        target: &dyn Target,
        tid: Tid,
        wait: DescriptorWait,
        tried: Option<(&str, &FileLock)>,
    ) -> Activity {
        let (path, wanted) = tried.unzip();
        let (holders, pid) = (&self.holders, target.pid());
        let waiter = Waiter { holders, pid, tid };
        let call = Call { waiter, wait, path };
        match wait {
            DescriptorWait::Transfer { fd, writing } => call.transfer(Watched::new(fd, writing)),
            DescriptorWait::Splice { from, to } => call.splice(from, to),
            DescriptorWait::MemorySplice { fd } => {
                let writing = access_mode(tid, fd) & libc::S_IWUSR != 0;
                call.transfer(Watched::new(fd, writing))
            }
            DescriptorWait::Accept { fd } => call.accept(fd),
            DescriptorWait::Connect { address, length } => idle(Outside::Connect {
                address: sockets::address_at(target, address, length),
            }),
            DescriptorWait::Poll { address, count } => {
                call.any_of(watched::polled(target, address, count))
            }
            DescriptorWait::Select { count, sets } => {
                call.any_of(watched::selected(target, count, sets))
            }
            DescriptorWait::Epoll { fd } => call.any_of(Some(vec![Watched::new(fd, false)])),
            DescriptorWait::Open { path, .. } => self.open(target, tid, path),
            DescriptorWait::Flock { fd, .. } | DescriptorWait::RecordLock { fd, .. } => {
                let wanted = wanted
                    .cloned()
                    .or_else(|| FileLock::wanted(wait, |at| target.get(at)));
                call.file_lock(fd, wanted)
            }
        }
    }

    /// What a thread does that sleeps in opening the path at `address`.
    fn open(&self, target: &dyn Target, tid: Tid, address: u64) -> Activity {
        let census = self.holders.census;
        let openings = self.openings.get_or_init(|| Opening::all(census));
        match fifo::wait(census, openings, tid) {
            Some(wait) => Activity::Waiting(Wait::Io(wait)),
            None => idle(Outside::Open {
                path: path_at(|at, into| target.read(at, into), address),
            }),
        }
    }

    /// Whether the process has an io_uring, which need not be mapped.
    pub fn has_ring(&self, pid: Pid) -> bool {
        (self.holders.inside().with(IO_URING)).any(|table| table.pid == pid)
    }
}

fn idle(on: Outside) -> Activity {
    Activity::Idle { on: on.into() }
}

/// A call that a thread is in, or keeps making.
struct Call<'a> {
    waiter: Waiter<'a>,
    wait: DescriptorWait,
    /// The file that it locks, if that may have been closed since.
    path: Option<&'a str>,
}

impl Call<'_> {
    /// Whether the thread sleeps in it now.
    fn is_blocked(&self) -> bool {
        let call = procfs::system_call(self.waiter.pid, self.waiter.tid);
        matches!(call, Ok(Some(call)) if call.descriptors() == Some(self.wait))
    }

    /// Whether the call would return at once, since one of `fds` is ready to write or else to read.
    fn is_ready(&self, mut fds: impl Iterator<Item = (u32, bool)>) -> bool {
        let is_ready = |(fd, writing)| {
            Duplicate::of(self.waiter.pid, fd).is_some_and(|copy| copy.is_ready(writing))
        };
        !self.is_blocked() && fds.any(is_ready)
    }

    /// A call that is made on a closed descriptor fails, and only one that was under way goes on.
    fn unless_failing(&self, activity: Activity) -> Activity {
        match &activity {
            Activity::Waiting(Wait::Io(IoWait {
                medium: Medium::Closed { .. },
                ..
            })) if !self.is_blocked() => Activity::Running,
            _ => activity,
        }
    }

    fn transfer(&self, watched: Watched) -> Activity {
        let (Waiter { pid, tid, .. }, Watched { fd, writing, .. }) = (self.waiter, watched);
        let Some(link) = link(tid, fd) else {
            return self.unless_failing(closed(vec![fd], false));
        };
        let (is_socket, thorough) = (link.starts_with("socket:"), self.waiter.holders.thorough);
        let has_timeout = || match is_socket {
            true => Duplicate::of(pid, fd)?.has_timeout(writing),
            false => Some(false),
        };
        let channel = match self.waiter.source(watched, &link) {
            Source::Inside(channel) => channel,
            Source::Timer => return Activity::Sleeping,
            Source::Outside(endpoint) => {
                return idle(Outside::Transfer {
                    writing,
                    endpoint,
                    has_timeout: thorough.then(has_timeout).flatten(),
                });
            }
        };
        let unknown_timeout = match has_timeout() {
            _ if self.is_ready([(fd, writing)].into_iter()) => return Activity::Running,
            Some(true) => return Activity::Sleeping,
            Some(false) => None,
            None => Some(Loophole::Timeout),
        };
        let reads_pipe = thorough && channel.medium == Medium::Pipe && !writing;
        Activity::Waiting(Wait::Io(IoWait {
            medium: channel.medium,
            writing,
            fds: vec![fd],
            peers: channel.peers,
            is_standard: fd <= LAST_STANDARD,
            has_wake_up: false,
            is_revocable: is_socket,
            loophole: channel.loophole.or(unknown_timeout),
            spare_end: reads_pipe.then(|| self.waiter.spare_end(&link)).flatten(),
        }))
    }

    /// The kernel waits for data in a pipe before it waits for room, and for a socket's data after.
    fn splice(&self, from: u32, to: u32) -> Activity {
        let Waiter { pid, tid, .. } = self.waiter;
        let is_ready = |fd, writing| Some(Duplicate::of(pid, fd)?.is_ready(writing));
        let sort = cached_status(tid, from).map(|file| u32::from(file.stx_mode) & libc::S_IFMT);
        let needs_data = match sort {
            Some(libc::S_IFIFO) => is_ready(from, false).map(|has_data| !has_data),
            _ => is_ready(to, true),
        };
        match needs_data {
            Some(true) => self.transfer(Watched::new(from, false)),
            Some(false) => self.transfer(Watched::new(to, true)),
            None => idle(Outside::SystemCall),
        }
    }

    /// Anyone may connect to a listener. If the descriptor is no longer one, it has been closed, and
    /// its number may have been used again.
    fn accept(&self, fd: u32) -> Activity {
        let Waiter { holders, tid, .. } = self.waiter;
        let inode = link(tid, fd).and_then(|link| number_in(&link, "socket"));
        match inode.map(|inode| holders.sockets.get(tid, fd, inode, false)) {
            Some(None) => idle(Outside::Accept { address: None }),
            Some(Some(socket)) if socket.is_listening => idle(Outside::Accept {
                address: socket.address,
            }),
            _ => self.unless_failing(closed(vec![fd], true)),
        }
    }

    /// What a thread does that waits until any of `members` is ready, if those are known.
    fn any_of(&self, members: Option<Vec<Watched>>) -> Activity {
        let set = Set::read(self.waiter, &members.unwrap_or_default());
        let inside = set.inside.iter();
        if !set.inside.is_empty() && self.is_ready(inside.map(|(fd, end)| (*fd, end.writing))) {
            return Activity::Running;
        }
        let mut read = set
            .inside
            .iter()
            .filter(|(_, end)| !end.writing && self.waiter.holders.thorough);
        let has_data =
            |fd| Duplicate::of(self.waiter.pid, fd).is_some_and(|copy| copy.is_ready(false));
        let unread = read.find(|(fd, _)| has_data(*fd)).map(|(fd, _)| *fd);
        let mut activity = set.activity(self.waiter);
        if let (Activity::Waiting(Wait::Io(wait)), Some(fd)) = (&mut activity, unread) {
            wait.medium = Medium::Unread { fd };
        }
        self.unless_failing(activity)
    }

    fn file_lock(&self, fd: u32, wanted: Option<FileLock>) -> Activity {
        let Waiter { holders, pid, tid } = self.waiter;
        let Some(path) = self.path.map(String::from).or_else(|| link(tid, fd)) else {
            return Activity::Unknown;
        };
        let identity = |handle: Tid, fd: u32| {
            let file = cached_status(handle, fd)?;
            Some((file.stx_dev_major, file.stx_dev_minor, file.stx_ino))
        };
        let file = self.path.is_none().then(|| identity(tid, fd));
        let has_taker = Cell::new(false);
        let held = wanted.map(|wanted| {
            holders.of(&path, |table| {
                // A descriptor that is about to convert its own lock is not in its own way.
                let mut others = table
                    .named(&path)
                    .filter(|&other| (table.pid, other) != (pid, fd));
                others.any(|other| {
                    let info = info(table.handle, other);
                    let mut held = info.lines().filter_map(FileLock::held);
                    let blocking = held.find(|held| wanted.is_blocked_by(held, table.pid == pid));
                    let is_own =
                        |held: &FileLock| held.taker.is_none_or(|taker| taker == table.pid);
                    has_taker.set(has_taker.get() || blocking.as_ref().is_some_and(is_own));
                    blocking.is_some()
                        && file.is_none_or(|file| identity(table.handle, other) == file)
                })
            })
        });
        match held.unwrap_or(Err(None)) {
            Ok(peers) => Activity::Waiting(Wait::FileLock {
                path,
                peers,
                is_inherited: !has_taker.get(),
            }),
            Err(holder) => idle(Outside::FileLock { path, holder }),
        }
    }
}
