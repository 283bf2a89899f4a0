//! A live process as a [`Target`].

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use onward_stacks::Mapping;

use super::job::Job;
use super::member::Member;
use super::procfs;
use super::reach::Reach;
use crate::snapshot::{Activity, Holder, Pid, Tid};
use crate::system::arch::number;
use crate::system::file_lock::FileLock;
use crate::system::layout::{Layout, file_name};
use crate::system::syscall::DescriptorWait;
use crate::system::target::Target;
use crate::system::thread::ThreadStatus;

/// A process that Onward may read.
pub(crate) struct LiveProcess<'a> {
    pub job: &'a Job<'a>,
    pub member: &'a Member,
    pub reach: Reach,
    memory: File,
    layout: Arc<Layout>,
    /// Where a copy of some memory starts that is read in place of the live one, and the copy.
    overlay: RefCell<(u64, Vec<u8>)>,
}

/// Keeps a [`LiveProcess::overlay`] in place until it is dropped.
pub(crate) struct Overlay<'a>(&'a RefCell<(u64, Vec<u8>)>);

impl Drop for Overlay<'_> {
    fn drop(&mut self) {
        self.0.take();
    }
}

impl<'a> LiveProcess<'a> {
    pub fn new(job: &'a Job<'a>, member: &'a Member) -> io::Result<Self> {
        Ok(Self {
            job,
            member,
            layout: job.layout(member)?,
            memory: File::open(format!("/proc/{}/mem", member.handle()))?,
            reach: Reach::new(member.handle()),
            overlay: RefCell::default(),
        })
    }

    /// Has the memory from `start` read as `bytes`: a thread's stack, as it was when it was sampled.
    pub fn overlay(&self, start: u64, bytes: Vec<u8>) -> Overlay<'_> {
        self.overlay.replace((start, bytes));
        Overlay(&self.overlay)
    }

    /// Reads a device's mapping, which the caller knows to be pinned memory and not registers.
    pub fn read_pinned(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.memory.read_exact_at(&mut bytes, range.start).ok()?;
        Some(bytes)
    }

    fn apply_overlay(&self, address: u64, into: &mut [u8]) {
        let (start, copy) = &*self.overlay.borrow();
        let from = copy.get(address.saturating_sub(*start) as usize..);
        let to = into.get_mut(start.saturating_sub(address) as usize..);
        if let (Some(from), Some(to)) = (from, to) {
            let length = from.len().min(to.len());
            to[..length].copy_from_slice(&from[..length]);
        }
    }
}

impl onward_stacks::Target for LiveProcess<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        let may_read = |mapping| self.reach.may_read(mapping, address, into.len());
        let is_read = !self.layout.is_device_at(address)
            && self.layout.at(address).is_none_or(may_read)
            && self.memory.read_exact_at(into, address).is_ok();
        self.apply_overlay(address, into);
        is_read
    }

    fn open_mapped(&self, mapping: &Mapping) -> Option<File> {
        self.reach.open_mapped(&self.layout, mapping)
    }

    fn open(&self, path: &Path) -> Option<File> {
        self.reach.open(path)
    }
}

impl Target for LiveProcess<'_> {
    fn pid(&self) -> Pid {
        self.member.pid
    }

    fn is_forked(&self) -> bool {
        self.member.forked
    }

    fn executable(&self) -> String {
        let link = format!("/proc/{}/exe", self.member.handle());
        let path = std::fs::read_link(link).unwrap_or_default();
        file_name(&path.to_string_lossy()).into()
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn threads(&self) -> &[ThreadStatus] {
        &self.member.threads
    }

    fn thread_known_as(&self, id: u32) -> Option<Tid> {
        self.member.thread_known_as(id)
    }

    fn holder(&self, address: u64, id: u32) -> Holder {
        self.job.holder(self.member, &self.layout, address, id)
    }

    fn sharers(&self, address: u64) -> Vec<Pid> {
        self.job.sharers(self.member, &self.layout, address)
    }

    fn children(&self, id: Option<u32>) -> Option<Vec<Pid>> {
        let is_wanted = |&child: &Pid| match (id, self.member.namespace_depth()) {
            (None, _) => true,
            (Some(id), 0) => child == id,
            (Some(id), depth) => procfs::ids(child).get(depth) == Some(&id),
        };
        let children = self.member.children.iter().copied();
        Some(children.filter(is_wanted).collect())
    }

    fn on_descriptors(&self, tid: Tid, wait: DescriptorWait) -> Activity {
        self.job.descriptors.activity(self, tid, wait, None)
    }

    fn on_file_lock(
        &self,
        tid: Tid,
        path: &str,
        lock: &FileLock,
        wait: DescriptorWait,
    ) -> Activity {
        self.job
            .descriptors
            .activity(self, tid, wait, Some((path, lock)))
    }

    fn is_in_epoll(&self, tid: Tid) -> bool {
        let call = procfs::system_call(self.pid(), tid).ok().flatten();
        call.is_some_and(|call| {
            matches!(call.number, number::SYS_epoll_wait | libc::SYS_epoll_pwait)
        })
    }

    fn exit_code(&self, child: Pid) -> Option<i32> {
        self.job.census.member(child).is_none().then_some(())?;
        let Some(zombie) = procfs::stat(child, child) else {
            return Some(0);
        };
        let status = ExitStatus::from_raw(zombie.exit_code.filter(|_| zombie.state == 'Z')?);
        status.code().or(status.signal().map(|signal| -signal))
    }
}
