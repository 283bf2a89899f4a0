//! The process in a core file as a [`Target`].

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::elf::{PF_R, PF_W, PF_X, ProgramFlags};
use onward_stacks::Mapping;

use super::binaries::{Binaries, Headers};
use super::file::CoreFile;
use crate::snapshot::{Activity, Endpoint, Gap, Holder, Outside, Pid, Tid};
use crate::system::arch;
use crate::system::files::open_regular;
use crate::system::layout::Backing;
use crate::system::layout::{Layout, file_name};
use crate::system::syscall::DescriptorWait;
use crate::system::target::{Target, path_at};
use crate::system::thread::{State, ThreadStatus};

/// How much of the start of each mapped ELF file a core holds.
const HEADER_PAGE: usize = 4 << 10;

/// How much of the arguments and the environment is read. It is what Linux allows by default.
const LARGEST_ENVIRONMENT: u64 = 2 << 20;

/// The bytes at the start of a lock that say whether it is held, and by whom.
const LOCK_STATE: usize = 12;

/// The vDSO has two pages.
const LARGEST_VDSO: u64 = 1 << 20;

/// One process of those whose core files are read together.
pub(crate) struct CoreProcess<'a> {
    core: &'a CoreFile,
    /// All of them, itself included.
    job: &'a [CoreFile],
    binaries: &'a Binaries,
    layout: Layout,
    /// Where each program and library is now, by its path in the core file.
    modules: BTreeMap<String, Result<PathBuf, Gap>>,
    threads: Vec<ThreadStatus>,
    by_own_id: HashMap<u32, Tid>,
}

impl<'a> CoreProcess<'a> {
    pub fn new(core: &'a CoreFile, job: &'a [CoreFile], binaries: &'a Binaries) -> Self {
        let mut process = Self {
            core,
            job,
            binaries,
            layout: Layout::default(),
            modules: BTreeMap::new(),
            threads: Vec::new(),
            by_own_id: HashMap::new(),
        };
        let headers = process.find_modules();
        process.layout = layout(core, &headers);
        for thread in &core.notes.threads {
            let mut status = ThreadStatus::bare(thread.tid, State::Running);
            status.name.clone_from(&core.notes.name);
            status.blocked_signals = thread.blocked_signals;
            // `gcore` gives the ids of its own pid namespace, which may not be the process's.
            let own_id = arch::own_thread_id(&thread.context.general, &process);
            status.ids.extend(own_id.filter(|&id| id != thread.tid));
            process.by_own_id.insert(status.own_id(), status.tid);
            process.threads.push(status);
        }
        process
    }

    /// Fills in [`Self::modules`], and gives their headers.
    fn find_modules(&mut self) -> HashMap<&'a str, Headers> {
        let mut all = HashMap::new();
        for mapping in self
            .core
            .notes
            .files
            .iter()
            .filter(|mapping| mapping.offset == 0)
        {
            let mut page = [0; HEADER_PAGE];
            let dumped = self.core.read_dumped(mapping.start, &mut page);
            let expected = Headers::parse(&page[..]);
            let is_data = matches!(dumped, Some(Ok(_))) && expected.is_none();
            if is_data || self.modules.contains_key(&mapping.path) {
                continue;
            }
            let (place, headers) = match (
                self.binaries
                    .find(&mapping.path, expected.as_ref(), self.core.written_at),
                expected,
            ) {
                (Ok((path, headers)), _) => (Ok(path), headers),
                (Err(gap), Some(headers)) => (Err(gap), headers),
                (Err(_), None) => continue,
            };
            self.modules.insert(mapping.path.clone(), place);
            all.insert(mapping.path.as_str(), headers);
        }
        all
    }

    fn auxiliary(&self, key: u64) -> u64 {
        self.core.notes.auxiliary.get(&key).copied().unwrap_or(0)
    }

    /// The gaps that the program's file leaves, and those of the modules with code at `addresses`.
    pub fn gaps(&self, addresses: impl Iterator<Item = u64>) -> Vec<Gap> {
        let addresses = addresses.chain([self.auxiliary(libc::AT_ENTRY)]);
        let paths = addresses.filter_map(|address| Some(&self.layout.at(address)?.0.path));
        let missing: BTreeMap<_, _> = paths
            .filter_map(|path| Some((path, self.modules.get(path)?.as_ref().err()?)))
            .collect();
        missing.into_values().cloned().collect()
    }

    /// The strings that the process was started with: its arguments, and then its environment. The
    /// kernel puts them on the first stack, between the platform's name and the program's path.
    pub fn environment(&self) -> Vec<String> {
        let end = self.auxiliary(libc::AT_EXECFN);
        let start =
            (self.auxiliary(libc::AT_PLATFORM)).max(end.saturating_sub(LARGEST_ENVIRONMENT));
        let bytes = (self as &dyn Target).bytes(start, end.saturating_sub(start) as usize);
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        text.split('\0')
            .filter(|entry| !entry.is_empty())
            .map(String::from)
            .collect()
    }

    /// Fills the start of `into` from the module that is mapped at `address`, and gives its length.
    fn read_module(&self, address: u64, into: &mut [u8]) -> Option<usize> {
        let (mapping, _) = self.layout.at(address)?;
        let length = into.len().min((mapping.end - address) as usize);
        let offset = mapping.offset.checked_add(address - mapping.start)?;
        let file = onward_stacks::Target::open_mapped(self, mapping)?;
        // The rest of a file's last page reads as zeros.
        into[..length].fill(0);
        file.read_at(&mut into[..length], offset).ok()?;
        Some(length)
    }

    /// The job's other processes that have the same file mapped as this one has at `address`.
    fn others_at(&self, address: u64) -> impl Iterator<Item = &CoreFile> {
        let path = self.layout.at(address).map(|(mapping, _)| &mapping.path);
        self.job.iter().filter(move |other| {
            other.notes.pid != self.core.notes.pid
                && other
                    .notes
                    .files
                    .iter()
                    .any(|mapping| Some(&mapping.path) == path)
        })
    }
}

/// Joins the list of mapped files with the segments. `gcore` has no segment for code.
fn layout(core: &CoreFile, headers: &HashMap<&str, Headers>) -> Layout {
    let backing = |flags: ProgramFlags, inode| Backing {
        readable: flags.contains(PF_R),
        writable: flags.contains(PF_W),
        shared: false,
        file: ((0, 0), inode),
    };
    let mut ranges = BTreeMap::new();
    for segment in core
        .segments
        .iter()
        .filter(|segment| segment.start < segment.end)
    {
        let holds = |key| {
            (core.notes.auxiliary.get(&key))
                .is_some_and(|at| (segment.start..segment.end).contains(at))
        };
        let names = [
            (libc::AT_SYSINFO_EHDR, "[vdso]"),
            (libc::AT_EXECFN, "[stack]"),
        ];
        let name = names.into_iter().find(|&(key, _)| holds(key));
        let mapping = Mapping {
            start: segment.start,
            end: segment.end,
            offset: 0,
            executable: segment.flags.contains(PF_X),
            path: name.map_or("", |(_, name)| name).into(),
        };
        // The vDSO is copied whole, so a damaged size must not count.
        if mapping.path != "[vdso]" || segment.end - segment.start <= LARGEST_VDSO {
            ranges.insert(mapping.start, (mapping, backing(segment.flags, 0)));
        }
    }
    for file in &core.notes.files {
        let offsets = file.offset..file.offset.saturating_add(file.end - file.start);
        let is_code =
            (headers.get(&*file.path)).is_some_and(|headers| headers.has_code_at(offsets));
        let guessed = if is_code { PF_R | PF_X } else { PF_R };
        let flags = core
            .segment_at(file.start)
            .map_or(guessed, |segment| segment.flags);
        // A core has no inodes, so a path stands for its file.
        let inode = BuildHasherDefault::<DefaultHasher>::default().hash_one(&file.path) | 1;
        let mapping = Mapping {
            executable: flags.contains(PF_X),
            ..file.clone()
        };
        ranges.insert(file.start, (mapping, backing(flags, inode)));
    }
    Layout::new(ranges.into_values())
}

impl onward_stacks::Target for CoreProcess<'_> {
    fn read(&self, mut address: u64, mut into: &mut [u8]) -> bool {
        while !into.is_empty() {
            let length = match self.core.read_dumped(address, into) {
                Some(dumped) => dumped.ok(),
                None => self.read_module(address, into),
            };
            let Some(length) = length else { return false };
            (address, into) = (address.wrapping_add(length as u64), &mut into[length..]);
        }
        true
    }

    fn open_mapped(&self, mapping: &Mapping) -> Option<File> {
        open_regular(self.modules.get(&mapping.path)?.as_ref().ok()?)
    }

    fn open(&self, path: &Path) -> Option<File> {
        self.binaries
            .candidates(path)
            .into_iter()
            .find_map(open_regular)
    }
}

impl Target for CoreProcess<'_> {
    fn pid(&self) -> Pid {
        self.core.notes.pid
    }

    fn is_forked(&self) -> bool {
        self.core.notes.is_forked
    }

    fn executable(&self) -> String {
        let program = self.layout.at(self.auxiliary(libc::AT_ENTRY));
        program
            .map_or("", |(mapping, _)| file_name(&mapping.path))
            .into()
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn threads(&self) -> &[ThreadStatus] {
        &self.threads
    }

    fn thread_known_as(&self, id: u32) -> Option<Tid> {
        self.by_own_id.get(&id).copied()
    }

    fn holder(&self, address: u64, id: u32) -> Holder {
        match self.thread_known_as(id) {
            Some(tid) => Holder::Thread { tid },
            // The holder of a shared lock may be in a process whose core is not at hand. One that is
            // was dumped at another moment, and counts only if the lock looked the same then.
            None if self.layout.shared_file(address).is_some() => {
                let holder = self.others_at(address).find(|other| other.has_thread(id));
                let state = |core: &CoreFile| {
                    let mut state = [0; LOCK_STATE];
                    (core.read_dumped(address, &mut state)?.ok()).map(|_| state)
                };
                match holder.is_some_and(|holder| state(holder) == state(self.core)) {
                    true => Holder::Likely { tid: id },
                    false => Holder::Unknown,
                }
            }
            // Ids rise, so one from before the fork is lower, unless they have wrapped.
            None if self.is_forked() && id < self.threads[0].own_id() => {
                Holder::LeftInParent { id }
            }
            None => Holder::Exited { id, certain: true },
        }
    }

    fn sharers(&self, address: u64) -> Vec<Pid> {
        self.others_at(address)
            .map(|other| other.notes.pid)
            .collect()
    }

    fn children(&self, id: Option<u32>) -> Option<Vec<Pid>> {
        let all = self.job.iter().map(|other| &other.notes);
        let children: Vec<Pid> = all
            .filter(|other| id.map_or(other.parent == self.pid(), |id| id == other.pid))
            .map(|child| child.pid)
            .collect();
        (!children.is_empty()).then_some(children)
    }

    /// A core file does not say what a descriptor leads to.
    fn on_descriptors(&self, _: Tid, wait: DescriptorWait) -> Activity {
        use DescriptorWait::*;
        let on = match wait {
            Transfer { writing, .. } => Outside::Transfer {
                writing,
                endpoint: Endpoint::Unknown,
                has_timeout: None,
            },
            Accept { .. } => Outside::Accept { address: None },
            Connect { .. } => Outside::Connect { address: None },
            Open { path, .. } => Outside::Open {
                path: path_at(|at, into| onward_stacks::Target::read(self, at, into), path),
            },
            Poll { .. } | Select { .. } | Epoll { .. } => Outside::Descriptors {
                endpoints: Vec::new(),
            },
            Flock { .. } | RecordLock { .. } | Splice { .. } | MemorySplice { .. } => {
                Outside::SystemCall
            }
        };
        Activity::Idle { on: on.into() }
    }
}
