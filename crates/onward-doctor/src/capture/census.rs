//! The cheapest look at a job: which threads it has, and whether each has run.
//!
//! It reads one file a thread, and none that waits for a lock of the process or needs the right to
//! trace it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::Path;

use super::Scope;
use crate::snapshot::{Pid, Tid};

/// The flag in `/proc/PID/stat` of a task that has not called `exec` since it was forked.
const PF_FORKNOEXEC: u64 = 0x40;

/// A file of `/proc`. Names in it are arbitrary bytes.
pub(super) fn read_text(path: impl AsRef<Path>) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// Whether `/proc` gives the ids of Onward's own pid namespace, which are those that `ptrace`
/// takes.
pub(super) fn is_our_proc() -> bool {
    fs::read_link("/proc/self").is_ok_and(|pid| pid.as_os_str() == &*std::process::id().to_string())
}

/// The entries of a folder whose names are numbers, in the kernel's order.
pub(super) fn numbered_entries(folder: &str) -> std::io::Result<Vec<u32>> {
    let entries = fs::read_dir(folder)?.flatten();
    Ok(entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect())
}

/// The value in a text of "key: value" lines.
pub(super) fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
}

/// The number that such a value starts with.
pub(super) fn number(text: &str, key: &str) -> Option<u64> {
    field(text, key)?.split(' ').next()?.parse().ok()
}

fn signals(status: &str, key: &str) -> Option<u64> {
    u64::from_str_radix(field(status, key)?, 16).ok()
}

/// The fields of a thread's `stat` with these numbers, which are those of proc(5).
fn stat<const N: usize>(pid: Pid, tid: Tid, numbers: [usize; N]) -> Option<[u64; N]> {
    let text = read_text(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
    parse_stat(&text, numbers)
}

fn parse_stat<const N: usize>(text: &str, numbers: [usize; N]) -> Option<[u64; N]> {
    // The second field is the name, which may hold anything.
    let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
    Some(numbers.map(|number| {
        fields
            .get(number - 3)
            .and_then(|field| field.parse().ok())
            .unwrap_or(0)
    }))
}

/// The [`Pulse::ids`] of a process, which it keeps when its initial thread exits.
pub(super) fn ids(pid: Pid) -> Vec<u32> {
    parse_ids(&read_text(format!("/proc/{pid}/status")).unwrap_or_default())
}

fn parse_ids(status: &str) -> Vec<u32> {
    let ids = field(status, "NSpid").unwrap_or_default();
    ids.split('\t').filter_map(|id| id.parse().ok()).collect()
}

/// The scheduler's view of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Running,
    Asleep,
    Uninterruptible,
    Stopped,
}

/// One thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pulse {
    pub tid: Tid,
    /// Its id in Onward's pid namespace and in each below that, down to its own.
    pub ids: Vec<u32>,
    pub name: String,
    pub state: State,
    /// How often it has gone to sleep.
    pub sleeps: u64,
    pub preemptions: u64,
    pub traced: bool,
    pub blocked_signals: u64,
}

impl Pulse {
    /// `None` for a thread that has exited.
    pub fn read(pid: Pid, tid: Tid) -> Option<Self> {
        Self::parse(
            tid,
            &read_text(format!("/proc/{pid}/task/{tid}/status")).ok()?,
        )
    }

    fn parse(tid: Tid, status: &str) -> Option<Self> {
        Some(Self {
            tid,
            ids: parse_ids(status),
            name: field(status, "Name")?.into(),
            state: match field(status, "State")?.bytes().next()? {
                b'Z' | b'X' => return None,
                b'R' => State::Running,
                b'S' => State::Asleep,
                b'T' | b't' => State::Stopped,
                _ => State::Uninterruptible,
            },
            sleeps: number(status, "voluntary_ctxt_switches")?,
            preemptions: number(status, "nonvoluntary_ctxt_switches")?,
            traced: number(status, "TracerPid")? != 0,
            blocked_signals: signals(status, "SigBlk")?,
        })
    }

    /// A running thread about which there is nothing else to say.
    #[cfg(test)]
    pub fn running(tid: Tid) -> Self {
        Self {
            tid,
            ids: vec![tid],
            name: String::new(),
            state: State::Running,
            sleeps: 0,
            preemptions: 0,
            traced: false,
            blocked_signals: 0,
        }
    }

    /// The id that the thread knows itself by, and writes into the locks that it takes.
    pub fn own_id(&self) -> u32 {
        self.ids.last().copied().unwrap_or(self.tid)
    }

    /// Whether it has been in one and the same sleep since `earlier`.
    pub fn slept_since(&self, earlier: &Self) -> bool {
        let key = |pulse: &Self| (pulse.state, pulse.sleeps, pulse.preemptions);
        self.state == State::Asleep && key(self) == key(earlier)
    }
}

/// What a running thread has spent its time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Usage {
    pub user_ticks: u64,
    pub system_ticks: u64,
    /// Calls that read or write; zero where the kernel does not count them.
    pub transfers: u64,
}

impl Usage {
    pub fn read(pid: Pid, tid: Tid) -> Option<Self> {
        let [user_ticks, system_ticks] = stat(pid, tid, [14, 15])?;
        let io = read_text(format!("/proc/{pid}/task/{tid}/io")).unwrap_or_default();
        let transfers = ["syscr", "syscw"]
            .iter()
            .filter_map(|key| number(&io, key))
            .sum();
        Some(Self {
            user_ticks,
            system_ticks,
            transfers,
        })
    }
}

/// One process that has a live thread.
#[derive(Clone, Debug)]
pub(super) struct Member {
    pub pid: Pid,
    pub parent: Pid,
    pub forked: bool,
    pub caught_signals: u64,
    /// It has pinned pages, as for RDMA.
    pub pinned: bool,
    /// Changes when it loads a library or another program.
    pub code_stamp: [u64; 2],
    /// Those of all its threads, zombies included.
    pub children: Vec<Pid>,
    /// Never empty.
    pub threads: Vec<Pulse>,
}

impl Member {
    /// `has_no_children` says for which threads the list of children need not be read.
    pub fn read(pid: Pid, has_no_children: impl Fn(&Pulse) -> bool) -> Option<Self> {
        let (mut threads, mut children, mut shared) = (Vec::new(), Vec::new(), None);
        for tid in numbered_entries(&format!("/proc/{pid}/task")).ok()? {
            let status = read_text(format!("/proc/{pid}/task/{tid}/status")).unwrap_or_default();
            if let Some(pulse) = Pulse::parse(tid, &status) {
                // Orphans are handed to the first live thread, which does not wake for it.
                if threads.is_empty() || !has_no_children(&pulse) {
                    children.extend(children_of(pid, tid));
                }
                threads.push(pulse);
                shared.get_or_insert(status);
            }
        }
        let status = shared?;
        // Every thread but the initial one has the flag.
        let [flags] = stat(pid, pid, [9])?;
        let [stack_start] = stat(pid, threads[0].tid, [28])?;
        Some(Self {
            pid,
            parent: number(&status, "PPid")? as Pid,
            forked: flags & PF_FORKNOEXEC != 0,
            caught_signals: signals(&status, "SigCgt")?,
            pinned: number(&status, "VmPin").is_some_and(|size| size > 0),
            code_stamp: [stack_start, number(&status, "VmLib").unwrap_or(0)],
            children,
            threads,
        })
    }

    /// A thread through which the process's memory and files can be reached. The initial thread
    /// gives nothing once it has exited.
    pub fn handle(&self) -> Tid {
        self.threads[0].tid
    }

    /// How many pid namespaces it lies below Onward's.
    pub fn namespace_depth(&self) -> usize {
        self.threads[0].ids.len().saturating_sub(1)
    }

    /// The thread that knows itself as `id`.
    pub fn thread_known_as(&self, id: u32) -> Option<Tid> {
        self.threads
            .iter()
            .find(|pulse| pulse.own_id() == id)
            .map(|pulse| pulse.tid)
    }
}

fn children_of(pid: Pid, tid: Tid) -> Vec<Pid> {
    let text = read_text(format!("/proc/{pid}/task/{tid}/children")).unwrap_or_default();
    text.split(' ')
        .filter_map(|child| child.parse().ok())
        .collect()
}

/// The processes of a job, parents first.
#[derive(Default)]
pub(super) struct Census {
    pub members: Vec<Member>,
    index: HashMap<Pid, usize>,
}

impl Census {
    pub fn take(scope: &Scope, earlier: &Self) -> Self {
        if !is_our_proc() {
            return Self::default();
        }
        let own = std::process::id();
        let mut queue = VecDeque::from([scope.root]);
        queue.extend(
            children_of(own, own)
                .into_iter()
                .filter(|&child| (scope.is_orphan)(child)),
        );
        let childless = earlier
            .members
            .iter()
            .filter(|member| member.children.is_empty());
        let childless: HashMap<Tid, &Pulse> = childless
            .flat_map(|member| &member.threads)
            .map(|pulse| (pulse.tid, pulse))
            .collect();
        let has_no_children = |pulse: &Pulse| {
            childless
                .get(&pulse.tid)
                .is_some_and(|before| pulse.slept_since(before))
        };
        let (mut census, mut seen) = (Self::default(), HashSet::from([own]));
        while let Some(pid) = queue.pop_front() {
            if seen.insert(pid)
                && let Some(member) = Member::read(pid, has_no_children)
            {
                queue.extend(&member.children);
                census.index.insert(pid, census.members.len());
                census.members.push(member);
            }
        }
        census
    }

    pub fn member(&self, pid: Pid) -> Option<&Member> {
        Some(&self.members[*self.index.get(&pid)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_fields_of_stat() {
        let stat = "7 (a) S 9 (b) R 1 7 7 0 -1 64";
        assert_eq!(parse_stat(stat, [4, 9, 28]), Some([1, 64, 0]));
    }

    #[test]
    fn fuzz_thread_stat() {
        let stat = read_text("/proc/thread-self/stat").unwrap();
        onward_fuzz::text(&[&stat], |text| parse_stat(text, [9, 14, 28]).is_some());
    }

    #[test]
    fn fuzz_thread_status() {
        let status = read_text("/proc/thread-self/status").unwrap();
        onward_fuzz::text(&[&status], |text| Pulse::parse(1, text).is_some());
    }
}
