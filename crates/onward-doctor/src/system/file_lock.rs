//! Locks on files, and which of them stand in each other's way.

use std::ops::RangeInclusive;

use crate::snapshot::Pid;
use crate::system::syscall::DescriptorWait;

/// The first three words of a `struct flock`.
pub(crate) type Request = [i64; 3];

/// A lock on a file, wanted or held.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FileLock {
    owner: LockOwner,
    exclusive: bool,
    /// The process that took it, if it is held and Linux says.
    pub taker: Option<Pid>,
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
    fn whole_file(exclusive: bool) -> Self {
        Self {
            owner: LockOwner::WholeFile,
            exclusive,
            taker: None,
            bytes: 0..=u64::MAX,
        }
    }

    /// The lock that `wait` asks for, in the memory that `read` reads.
    pub fn wanted(wait: DescriptorWait, read: impl FnOnce(u64) -> Option<Request>) -> Option<Self> {
        match wait {
            DescriptorWait::Flock { exclusive, .. } => Some(Self::whole_file(exclusive)),
            DescriptorWait::RecordLock {
                request,
                per_process,
                ..
            } => Self::requested(read(request)?, per_process),
            _ => None,
        }
    }

    /// A range that is not counted from the file's start gives `None`.
    fn requested([head, start, length]: Request, per_process: bool) -> Option<Self> {
        let [kind, whence, ..]: [i16; 4] = bytemuck::cast(head);
        let (start, length) = (u64::try_from(start).ok()?, u64::try_from(length).ok()?);
        (i32::from(whence) == libc::SEEK_SET).then(|| Self {
            owner: if per_process {
                LockOwner::Process
            } else {
                LockOwner::OpenFile
            },
            taker: None,
            exclusive: i32::from(kind) == libc::F_WRLCK,
            bytes: start..=if length == 0 {
                u64::MAX
            } else {
                start + length - 1
            },
        })
    }

    /// Reads a line of `fdinfo` such as "lock: 1: POSIX ADVISORY WRITE 42 08:01:77 0 EOF".
    pub fn held(line: &str) -> Option<Self> {
        let words: Vec<&str> = line.strip_prefix("lock:")?.split_whitespace().collect();
        let [_, owner, _, access, taker, _, first, last] = words[..] else {
            return None;
        };
        Some(Self {
            owner: match owner {
                "FLOCK" => LockOwner::WholeFile,
                "POSIX" => LockOwner::Process,
                "OFDLCK" => LockOwner::OpenFile,
                _ => return None,
            },
            taker: taker.parse().ok(),
            exclusive: access == "WRITE",
            bytes: first.parse().ok()?..=last.parse().unwrap_or(u64::MAX),
        })
    }

    pub fn is_blocked_by(&self, held: &Self, same_process: bool) -> bool {
        let own =
            same_process && self.owner == LockOwner::Process && held.owner == LockOwner::Process;
        !own && (self.owner == LockOwner::WholeFile) == (held.owner == LockOwner::WholeFile)
            && (self.exclusive || held.exclusive)
            && self.bytes.start() <= held.bytes.end()
            && held.bytes.start() <= self.bytes.end()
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
