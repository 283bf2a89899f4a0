//! Waits on file descriptors: who has the other end of a pipe, and who has locked a file.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::census::{Census, Member, numbered_entries, read_text};
use super::file_lock::FileLock;
use super::target::{IO_URING, Target};
use crate::snapshot::{Activity, Peers, Pid, Tid, Wait};

/// A thread that polls more descriptors than this is a server, and counts as idle.
const MOST_POLLED: usize = 16;

/// What such a thread waits for.
pub(super) const SOME_DESCRIPTOR: &str = "an event on a file descriptor";

/// An open descriptor, and the text of its link in `/proc`.
type Descriptor = (u32, String);

/// The descriptors of one process.
struct Table {
    pid: Pid,
    handle: Tid,
    open: Vec<Descriptor>,
    /// Onward may not read it.
    hidden: bool,
}

impl Table {
    fn read(pid: Pid, handle: Tid) -> Self {
        let fds = numbered_entries(&format!("/proc/{handle}/fd"));
        let hidden = fds
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        let open = fds
            .into_iter()
            .flatten()
            .filter_map(|fd| Some((fd, link(handle, fd)?)))
            .collect();
        Self {
            pid,
            handle,
            open,
            hidden,
        }
    }

    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = u32> + 'a {
        self.open
            .iter()
            .filter(move |(_, link)| link == name)
            .map(|&(fd, _)| fd)
    }

    /// Whether it has `pipe` open to read, or else to write. The link's mode tells.
    fn has_end(&self, pipe: &str, to_read: bool) -> bool {
        let access = if to_read {
            libc::S_IRUSR
        } else {
            libc::S_IWUSR
        };
        self.named(pipe).any(|fd| {
            let link = fs::symlink_metadata(format!("/proc/{}/fd/{fd}", self.handle));
            link.is_ok_and(|link| link.permissions().mode() & access != 0)
        })
    }
}

fn link(handle: Tid, fd: u32) -> Option<String> {
    Some(
        fs::read_link(format!("/proc/{handle}/fd/{fd}"))
            .ok()?
            .to_string_lossy()
            .into_owned(),
    )
}

fn is_pipe(link: &str) -> bool {
    link.starts_with("pipe:[")
}

fn idle(on: impl Into<String>) -> Activity {
    Activity::Idle { on: on.into() }
}

/// A descriptor that a thread waits to be ready.
pub(super) struct Watched {
    fd: u32,
    for_room: bool,
}

/// Those in an array of `pollfd`, unless they are too many.
pub(super) fn polled(target: &Target, address: u64, count: u64) -> Option<Vec<Watched>> {
    let count = usize::try_from(count)
        .ok()
        .filter(|&count| count <= MOST_POLLED)?;
    let bytes = target.bytes(address, count * size_of::<libc::pollfd>())?;
    let entries: Vec<[i32; 2]> = bytemuck::pod_collect_to_vec(&bytes);
    // The kernel skips a negative descriptor.
    let watched = |[fd, events]: [i32; 2]| {
        let for_room = events as i16 & libc::POLLOUT != 0;
        u32::try_from(fd).ok().map(|fd| Watched { fd, for_room })
    };
    Some(entries.into_iter().filter_map(watched).collect())
}

/// The same for the arguments of `select`.
pub(super) fn selected(target: &Target, count: u32, sets: [u64; 3]) -> Option<Vec<Watched>> {
    let count = Some(count).filter(|&count| count as usize <= libc::FD_SETSIZE)?;
    let mut watched = Vec::new();
    for (set, for_room) in sets.into_iter().zip([false, true, false]) {
        if set != 0 {
            let bits = target.bytes(set, count.div_ceil(8) as usize)?;
            let fds = (0..count).filter(|fd| bits[*fd as usize / 8] >> (fd % 8) & 1 != 0);
            watched.extend(fds.map(|fd| Watched { fd, for_room }));
        }
    }
    (watched.len() <= MOST_POLLED).then_some(watched)
}

/// The pipes, sockets and files that a job inherits from Onward, and so has from outside.
#[derive(Default)]
pub struct Inherited(Vec<String>);

impl Inherited {
    /// Notes what Onward has open. Call it before the job starts.
    pub fn note() -> Self {
        let own = std::process::id();
        Self(
            Table::read(own, own)
                .open
                .into_iter()
                .map(|(_, link)| link)
                .collect(),
        )
    }
}

/// Everyone's descriptors, read when first needed.
pub(super) struct Descriptors<'a> {
    census: &'a Census,
    inherited: &'a Inherited,
    /// Search the whole machine for holders outside the job.
    thorough: bool,
    inside: OnceCell<Vec<Table>>,
    outside: OnceCell<Vec<Table>>,
}

impl<'a> Descriptors<'a> {
    pub fn new(census: &'a Census, inherited: &'a Inherited, thorough: bool) -> Self {
        Self {
            census,
            inherited,
            thorough,
            inside: OnceCell::new(),
            outside: OnceCell::new(),
        }
    }

    fn inside(&self) -> &[Table] {
        let read = |member: &Member| Table::read(member.pid, member.handle());
        self.inside
            .get_or_init(|| self.census.members.iter().map(read).collect())
    }

    fn outside(&self) -> &[Table] {
        self.outside.get_or_init(|| {
            let others = self
                .thorough
                .then(|| numbered_entries("/proc").ok())
                .flatten()
                .unwrap_or_default();
            let others = others
                .into_iter()
                .filter(|&pid| self.census.member(pid).is_none());
            others.map(|pid| Table::read(pid, pid)).collect()
        })
    }

    /// The processes of the job for which `holds` is true, unless there is none, or the thing
    /// called `name` came from outside, or it is also true of a process there.
    fn peers(&self, name: &str, holds: impl Fn(&Table) -> bool) -> Option<Peers> {
        let inherited = |link: &str| self.inherited.0.iter().any(|it| it == link);
        (!inherited(name)).then_some(())?;
        let holders: Vec<&Table> = self.inside().iter().filter(|table| holds(table)).collect();
        if holders.is_empty() || self.outside().iter().any(holds) {
            return None;
        }
        // A descriptor may have been sent over a socket, and be under way or with another user.
        let may_have_sent = |table: &&Table| {
            table
                .open
                .iter()
                .any(|(fd, link)| *fd > 2 && link.starts_with("socket:") && !inherited(link))
        };
        Some(Peers {
            processes: holders.iter().map(|table| table.pid).collect(),
            complete: !holders.iter().any(may_have_sent)
                && !self.inside().iter().any(|table| table.hidden),
        })
    }

    /// What a thread does that sleeps in a read or a write.
    pub fn transfer(&self, tid: Tid, fd: u32, writing: bool) -> Activity {
        let Some(link) = link(tid, fd) else {
            return Activity::Unknown;
        };
        let other = match &link {
            pipe if is_pipe(pipe) => match self.peers(pipe, |table| table.has_end(pipe, writing)) {
                Some(peers) => return Activity::Waiting(Wait::Pipe { writing, peers }),
                None => "a pipe that leads out of the job",
            },
            socket if socket.starts_with("socket:") => "a socket",
            terminal if terminal.starts_with("/dev/pts/") || terminal.starts_with("/dev/tty") => {
                "a terminal"
            }
            other => other.trim_start_matches("anon_inode:"),
        };
        idle(format!(
            "{} {other}",
            if writing { "room in" } else { "data from" }
        ))
    }

    /// What a thread does that sleeps until any of the `watched` descriptors is ready. If those are
    /// known, and nothing but pipes, it waits for whoever has their other ends.
    pub fn any_of(&self, tid: Tid, watched: Option<Vec<Watched>>) -> Activity {
        let wait = watched.and_then(|watched| self.pipes(tid, &watched));
        wait.map_or_else(|| idle(SOME_DESCRIPTOR), Activity::Waiting)
    }

    fn pipes(&self, tid: Tid, watched: &[Watched]) -> Option<Wait> {
        let peers = |&Watched { fd, for_room }: &Watched| {
            let pipe = link(tid, fd).filter(|link| is_pipe(link))?;
            self.peers(&pipe, |table| table.has_end(&pipe, for_room))
        };
        let all: Vec<Peers> = watched.iter().map(peers).collect::<Option<_>>()?;
        let processes: BTreeSet<&Pid> = all.iter().flat_map(|it| &it.processes).collect();
        (!all.is_empty()).then(|| Wait::Pipe {
            writing: watched.iter().all(|it| it.for_room),
            peers: Peers {
                processes: processes.into_iter().copied().collect(),
                complete: all.iter().all(|it| it.complete),
            },
        })
    }

    /// What a thread of `pid` does that waits for a lock on a file.
    pub fn file_lock(&self, pid: Pid, tid: Tid, fd: u32, wanted: Option<FileLock>) -> Activity {
        let Some(path) = link(tid, fd) else {
            return Activity::Unknown;
        };
        let identity = |handle: Tid, fd: u32| {
            let file = fs::metadata(format!("/proc/{handle}/fd/{fd}")).ok()?;
            Some((file.dev(), file.ino()))
        };
        let peers = wanted.zip(identity(tid, fd)).and_then(|(wanted, file)| {
            self.peers(&path, |table| {
                // A descriptor that is about to convert its own lock is not in its own way.
                table
                    .named(&path)
                    .filter(|&other| (table.pid, other) != (pid, fd))
                    .any(|other| {
                        let info = read_text(format!("/proc/{}/fdinfo/{other}", table.handle))
                            .unwrap_or_default();
                        let mut held = info.lines().filter_map(FileLock::held);
                        held.any(|held| wanted.is_blocked_by(&held, table.pid == pid))
                            && identity(table.handle, other) == Some(file)
                    })
            })
        });
        match peers {
            Some(peers) => Activity::Waiting(Wait::FileLock { path, peers }),
            None => idle(format!("a lock on {path} that is held outside the job")),
        }
    }

    /// Whether the process has an io_uring, which need not be mapped.
    pub fn has_ring(&self, pid: Pid) -> bool {
        self.inside()
            .iter()
            .any(|table| table.pid == pid && table.named(IO_URING).next().is_some())
    }
}
