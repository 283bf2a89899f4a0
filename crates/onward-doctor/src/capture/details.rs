//! What only a thorough look gathers: source lines, names, and the rarer ways out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::census::read_text;
use super::libraries::is_toolchain;
use super::process::{Examination, Seen};
use crate::snapshot::{Activity, Frame, Holder, Lock, OutsideWriter, Process, Wait};

/// Functions through which a program can end another's wait from outside, or have that done.
#[rustfmt::skip]
const SIGNALLING: &[&str] = &[
    "kill", "killpg", "sigqueue", "tgkill", "pthread_kill", "pthread_cancel", "pidfd_send_signal",
    "syscall", "system", "popen", "posix_spawn", "posix_spawnp", "execl", "execlp", "execv",
    "execve", "execvp",
];
#[rustfmt::skip]
const EXITING: &[&str] = &[
    "exit", "_exit", "_Exit", "quick_exit", "abort", "err", "errx", "error", "raise", "kill",
    "syscall",
];
const ALARMING: &[&str] = &["alarm", "ualarm", "setitimer"];

/// The kernel cuts a name to this many bytes.
const LONGEST_TASK_NAME: usize = 15;

/// Generated sources can be of any size, and their lines of any length.
const LARGEST_SOURCE: u64 = 32 << 20;
const LONGEST_LINE: usize = 400;

/// The lines on either side of a frame's that go into an excerpt.
const CONTEXT: u32 = 3;

/// How many variables of one process are named. A name can take a search of the debug information,
/// and a report shows few.
const MOST_NAMES: usize = 64;

impl Examination<'_> {
    /// Fills in the threads' calls, and names what they wait for.
    pub fn describe(&self, threads: &mut [Seen]) {
        let mut names = BTreeMap::new();
        for (seen, pulse) in threads.iter_mut().zip(&self.member.threads) {
            let mut frames = self.space.frames(&seen.stack);
            if let Some(python) = self.python() {
                python.weave(pulse.own_id(), &seen.stack, &mut frames);
            }
            // A worker that has returned from a region's body still waits in that region.
            if let Some(Wait::Team(team)) = seen.thread.wait()
                && !frames.iter().any(|frame| frame.user)
                && let Some(body) = self
                    .space
                    .frames_at(team.region_code)
                    .pop()
                    .filter(|body| body.user)
            {
                let depth = frames.last().map_or(0, |frame| frame.depth);
                frames.push(Frame {
                    depth,
                    tail_call: true,
                    ..body
                });
            }
            seen.thread.stack = frames;
            seen.thread.kernel = super::records::kernel(self.target, &seen.stack);
            self.describe_exchange(seen);
            if let Activity::Waiting(Wait::Call {
                function,
                region_code: code @ 1..,
                ..
            }) = &mut seen.thread.activity
                && let Some(Frame {
                    file: Some(file),
                    line: Some(line),
                    ..
                }) = self.space.frames_at(*code).pop()
            {
                let name = file.rsplit('/').next().unwrap_or_default();
                *function = format!("the GPU's region at {name}:{line}");
            }
            for object in seen
                .thread
                .objects_mut()
                .iter_mut()
                .filter(|object| object.name.is_none())
            {
                if !names.contains_key(&object.address) && names.len() < MOST_NAMES {
                    names.insert(
                        object.address,
                        self.space.variable_at(object.address, &seen.stack),
                    );
                }
                object.name = names.get(&object.address).cloned().flatten();
            }
        }
        // Threads that run one function call different locks by one name.
        for object in threads
            .iter_mut()
            .flat_map(|seen| seen.thread.objects_mut())
        {
            let namesake = |(&address, name): (&u64, &Option<String>)| {
                address != object.address && *name == object.name
            };
            if names.iter().any(namesake)
                && let Some(name) = &mut object.name
            {
                *name += &format!(" ({:#x})", object.address);
            }
        }
    }

    /// Finds where the holders of the locks that `threads` wait for took them.
    pub fn lock_sites(&self, threads: &[Seen]) -> BTreeMap<u64, Frame> {
        let holders = threads.iter().filter_map(|seen| match seen.thread.wait()? {
            Wait::Lock(Lock {
                object,
                holder: Holder::Thread { tid },
                ..
            }) => Some((object.address, *tid)),
            _ => None,
        });
        let site = |(address, tid)| {
            let holder = threads.iter().find(|seen| seen.thread.tid == tid)?;
            Some((address, self.space.lock_site(address, &holder.stack)?))
        };
        BTreeMap::from_iter(holders)
            .into_iter()
            .take(MOST_NAMES)
            .filter_map(site)
            .collect()
    }

    /// Fills in the process's full name, and what it could do besides what its threads are seen to
    /// do.
    pub fn find_abilities(&self, process: &mut Process) {
        let program = self.target.executable();
        if process.name.len() == LONGEST_TASK_NAME && program.starts_with(&process.name) {
            process.name.clone_from(&program);
        }
        let imports = |names| self.space.imports(|module| !is_toolchain(module), names);
        process.can_signal = imports(SIGNALLING);
        process.can_exit = imports(EXITING);
        // An interpreter imports everything, whatever its script does.
        process.can_alarm =
            self.python().is_none() && self.space.imports(|module| module == program, ALARMING);
        process.has_timer =
            read_text(format!("/proc/{}/timers", process.pid)).is_ok_and(|list| !list.is_empty());
        if self.job.descriptors.has_ring(process.pid) {
            process.outside_writer.get_or_insert(OutsideWriter::AsyncIo);
        }
    }

    /// Copies the source lines of the user's frames.
    pub fn quote(&self, process: &Process, sources: &mut BTreeMap<String, BTreeMap<u32, String>>) {
        let stacks = process.threads.iter().flat_map(|thread| &thread.stack);
        let frames = stacks.chain(process.lock_sites.values());
        quote(frames, |path| self.target.open_file(path), sources);
    }
}

/// Copies the source lines at and around those frames that are the user's.
pub(super) fn quote<'a>(
    frames: impl Iterator<Item = &'a Frame>,
    open: impl Fn(&Path) -> Option<File>,
    sources: &mut BTreeMap<String, BTreeMap<u32, String>>,
) {
    let mut wanted = BTreeMap::<&String, BTreeSet<u32>>::new();
    for frame in frames.filter(|frame| frame.user) {
        if let (Some(file), Some(line)) = (&frame.file, frame.line) {
            let is_new = |line: &u32| sources.get(file).is_none_or(|it| !it.contains_key(line));
            let around = line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT);
            for line in around.filter(is_new) {
                wanted.entry(file).or_default().insert(line);
            }
        }
    }
    for (path, numbers) in wanted {
        let mut bytes = Vec::new();
        let Some(Ok(_)) =
            open(Path::new(path)).map(|file| file.take(LARGEST_SOURCE).read_to_end(&mut bytes))
        else {
            continue;
        };
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().collect();
        let quote = |number: u32| {
            Some((
                number,
                lines
                    .get(number.checked_sub(1)? as usize)?
                    .chars()
                    .take(LONGEST_LINE)
                    .collect(),
            ))
        };
        sources
            .entry(path.clone())
            .or_default()
            .extend(numbers.into_iter().filter_map(quote));
    }
}
