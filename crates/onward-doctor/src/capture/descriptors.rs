//! Waits on file descriptors: who has the other end of a pipe, and who has locked a file.

use std::cell::OnceCell;
use std::fs;
use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::census::{Census, Member, numbered_entries, read_text};
use super::target::{IO_URING, Target};
use crate::snapshot::{Activity, Peers, Pid, Tid, Wait};

/// A thread that polls more descriptors than this is a server, and counts as idle.
const MOST_POLLED: u64 = 16;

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

/// A lock on a file, wanted or held.
#[derive(Debug, PartialEq)]
pub(super) struct FileLock {
    owner: LockOwner,
    exclusive: bool,
    bytes: RangeInclusive<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum LockOwner {
    /// `flock`, whose locks do not meet the other two sorts.
    WholeFile,
    Process,
    OpenFile,
}

impl FileLock {
    pub fn whole_file(exclusive: bool) -> Self {
        Self {
            owner: LockOwner::WholeFile,
            exclusive,
            bytes: 0..=u64::MAX,
        }
    }

    /// Reads a `struct flock`. A range that is not counted from the file's start gives `None`.
    pub fn requested(target: &Target, address: u64, per_process: bool) -> Option<Self> {
        let [kind, whence]: [i16; 2] = target.get(address)?;
        let [start, length]: [i64; 2] = target.get(address + 8)?;
        let (start, length) = (u64::try_from(start).ok()?, u64::try_from(length).ok()?);
        (i32::from(whence) == libc::SEEK_SET).then(|| Self {
            owner: if per_process {
                LockOwner::Process
            } else {
                LockOwner::OpenFile
            },
            exclusive: i32::from(kind) == libc::F_WRLCK,
            bytes: start..=if length == 0 {
                u64::MAX
            } else {
                start + length - 1
            },
        })
    }

    /// Reads a line of `fdinfo` such as "lock: 1: POSIX ADVISORY WRITE 42 08:01:77 0 EOF".
    fn held(line: &str) -> Option<Self> {
        let words: Vec<&str> = line.strip_prefix("lock:")?.split_whitespace().collect();
        let [_, owner, _, access, _, _, first, last] = words[..] else {
            return None;
        };
        Some(Self {
            owner: match owner {
                "FLOCK" => LockOwner::WholeFile,
                "POSIX" => LockOwner::Process,
                "OFDLCK" => LockOwner::OpenFile,
                _ => return None,
            },
            exclusive: access == "WRITE",
            bytes: first.parse().ok()?..=last.parse().unwrap_or(u64::MAX),
        })
    }

    fn is_blocked_by(&self, held: &Self, same_process: bool) -> bool {
        let own =
            same_process && self.owner == LockOwner::Process && held.owner == LockOwner::Process;
        !own && (self.owner == LockOwner::WholeFile) == (held.owner == LockOwner::WholeFile)
            && (self.exclusive || held.exclusive)
            && self.bytes.start() <= held.bytes.end()
            && held.bytes.start() <= self.bytes.end()
    }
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

    /// What a thread does that sleeps in `poll`. If it watches nothing but pipes, it waits for
    /// whoever has their other ends.
    pub fn poll(&self, tid: Tid, target: &Target, address: u64, count: u64) -> Activity {
        let pipes = || {
            (1..=MOST_POLLED).contains(&count).then_some(())?;
            let (mut all, mut writing) = (
                Peers {
                    processes: Vec::new(),
                    complete: true,
                },
                true,
            );
            for index in 0..count {
                let [fd, events]: [i32; 2] =
                    target.get(address + index * size_of::<libc::pollfd>() as u64)?;
                let Ok(fd) = u32::try_from(fd) else { continue };
                let for_room = events as i16 & libc::POLLOUT != 0;
                let pipe = link(tid, fd).filter(|link| is_pipe(link))?;
                let peers = self.peers(&pipe, |table| table.has_end(&pipe, for_room))?;
                all.processes.extend(peers.processes);
                all.complete &= peers.complete;
                writing &= for_room;
            }
            all.processes.sort_unstable();
            all.processes.dedup();
            Some(Wait::Pipe {
                writing,
                peers: all,
            })
        };
        pipes().map_or_else(|| idle("an event on a file descriptor"), Activity::Waiting)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(text: &str) -> FileLock {
        FileLock::held(&format!("lock:\t1: {text}")).unwrap()
    }

    #[test]
    fn locks_conflict_by_sort_access_range_and_owner() {
        let wanted = lock("POSIX  ADVISORY  READ 7 08:01:77 10 19");
        assert!(wanted.is_blocked_by(&lock("POSIX ADVISORY WRITE 8 08:01:77 19 EOF"), false));
        assert!(wanted.is_blocked_by(&lock("OFDLCK ADVISORY WRITE -1 08:01:77 0 10"), true));
        assert!(!wanted.is_blocked_by(&lock("POSIX ADVISORY WRITE 7 08:01:77 0 EOF"), true));
        assert!(!wanted.is_blocked_by(&lock("POSIX ADVISORY WRITE 8 08:01:77 20 EOF"), false));
        assert!(!wanted.is_blocked_by(&lock("POSIX ADVISORY READ 8 08:01:77 0 EOF"), false));
        assert!(!wanted.is_blocked_by(&lock("FLOCK ADVISORY WRITE 8 08:01:77 0 EOF"), false));
    }

    #[test]
    fn fuzz_file_locks() {
        let wanted = lock("POSIX ADVISORY WRITE 7 08:01:77 10 19");
        let samples = ["lock:\t1: OFDLCK ADVISORY READ -1 08:01:77 0 EOF"];
        onward_fuzz::text(&samples, |line| {
            FileLock::held(line).is_some_and(|held| wanted.is_blocked_by(&held, false))
        });
    }
}
