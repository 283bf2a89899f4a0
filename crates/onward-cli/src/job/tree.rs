//! The processes below Onward.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{fs, io, mem};

use nix::errno::Errno;
use nix::unistd::{self, Pid};

/// What has happened to a child.
pub enum Change {
    Ended(ExitStatus),
    Stopped(i32),
    /// The doctor has stopped it for a moment.
    Traced,
}

/// Reaps a child that has ended, or reports one that has stopped. Programs that another thread of
/// Onward has started are left to that thread.
pub fn changed_child() -> io::Result<Option<(Pid, Change)>> {
    release_dead_tracees();
    wait(libc::P_ALL, 0, libc::WSTOPPED | libc::__WNOTHREAD)
}

/// A thread that dies while the doctor looks at it stays until Onward reaps it, and holds up the
/// end of its process.
fn release_dead_tracees() {
    while let Ok(Some((pid, Change::Ended(_)))) = wait(libc::P_ALL, 0, libc::WNOWAIT) {
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let field = |name| {
            status
                .lines()
                .find_map(|it| it.strip_prefix(name)?.trim().parse().ok())
        };
        let is_child = field("Tgid:") == Some(pid.as_raw())
            && field("PPid:") == Some(unistd::getpid().as_raw());
        if is_child || matches!(field("TracerPid:"), None | Some(0)) {
            return;
        }
        let _ = wait(libc::P_PID, pid.as_raw(), 0);
    }
}

/// `waitid` without waiting. nix's wrapper fails on a death by a real-time signal.
fn wait(kind: libc::idtype_t, id: i32, flags: i32) -> io::Result<Option<(Pid, Change)>> {
    // SAFETY: all zeros is a valid `siginfo_t`, which the call leaves so or fills in for a child.
    let (pid, code, value) = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let flags = flags | libc::WEXITED | libc::WNOHANG;
        Errno::result(libc::waitid(kind, id as libc::id_t, &mut info, flags))?;
        (info.si_pid(), info.si_code, info.si_status())
    };
    let change = match code {
        libc::CLD_EXITED => Change::Ended(ExitStatus::from_raw(libc::W_EXITCODE(value, 0))),
        libc::CLD_KILLED | libc::CLD_DUMPED => Change::Ended(ExitStatus::from_raw(value)),
        libc::CLD_STOPPED => Change::Stopped(value),
        _ => Change::Traced,
    };
    Ok((pid != 0).then_some((Pid::from_raw(pid), change)))
}

/// Onward's children. When there are none, as is usual at its start, `/proc` is not read.
pub fn children() -> Vec<Pid> {
    if wait(libc::P_ALL, 0, libc::WNOWAIT).is_err() {
        return Vec::new();
    }
    children_by_parent()
        .remove(&unistd::getpid())
        .unwrap_or_default()
}

/// Every process below Onward but for the trees of `strangers`, parents first. The command is
/// among them until it is reaped, even if `/proc` does not show it.
pub fn descendants(command: Pid, strangers: &[Pid]) -> Vec<Pid> {
    let mut children = children_by_parent();
    let mut found = children.remove(&unistd::getpid()).unwrap_or_default();
    found.retain(|pid| !strangers.contains(pid));
    if !found.contains(&command) && wait(libc::P_PID, command.as_raw(), libc::WNOWAIT).is_ok() {
        found.push(command);
    }
    let mut visited = 0;
    while let Some(parent) = found.get(visited) {
        found.extend(children.remove(parent).unwrap_or_default());
        visited += 1;
    }
    found
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    // The `/proc` of another pid namespace has other numbers, which must never be signalled.
    let own_number = unistd::getpid().to_string();
    if !fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == own_number.as_str()) {
        return children;
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        if let Some(parent) = parent(&stat) {
            children.entry(parent).or_default().push(Pid::from_raw(pid));
        }
    }
    children
}

/// Reads `PID (NAME) STATE PARENT ...`, where the name may hold any bytes.
fn parent(stat: &[u8]) -> Option<Pid> {
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let parent = str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?;
    parent.parse().ok().map(Pid::from_raw)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_a_parent() {
        assert_eq!(parent(b"9 (a) S 1 \xff) R 7 9 9 0"), Some(Pid::from_raw(7)));
    }

    #[test]
    fn fuzz_parents() {
        onward_fuzz::bytes(&["9 (a b) S 7 9 9 0"], |stat| parent(stat).is_some());
    }
}
