//! What can be asked of a process, whether it lives or is in a core file.

use bytemuck::Pod;
use onward_stacks::{Modules, Space};

use super::file_lock::FileLock;
use super::layout::Layout;
use super::syscall::DescriptorWait;
use super::thread::ThreadStatus;
use crate::snapshot::{Activity, Holder, Lock, LockKind, Object, Pid, Tid};

/// A process that is being examined. The supertrait reads its memory and opens its files.
pub(crate) trait Target: onward_stacks::Target {
    fn pid(&self) -> Pid;

    /// Whether it came from `fork` and has not called `exec` since.
    fn is_forked(&self) -> bool;

    /// The file name of its program.
    fn executable(&self) -> String;

    fn layout(&self) -> &Layout;

    /// Its threads, oldest first. There is at least one.
    fn threads(&self) -> &[ThreadStatus];

    /// The thread whose [`ThreadStatus::own_id`] is `id`.
    fn thread_known_as(&self, id: u32) -> Option<Tid>;

    /// Who wrote their thread id, `id`, into the lock at `address`.
    fn holder(&self, address: u64, id: u32) -> Holder;

    /// The job's other processes that map the memory at `address`, or may.
    fn sharers(&self, address: u64) -> Vec<Pid>;

    /// The child that it knows as `id`, or all its children. `None` if that cannot be told.
    fn children(&self, id: Option<u32>) -> Option<Vec<Pid>>;

    /// What the thread `tid` is waiting for in a call on descriptors, which it sleeps in or keeps
    /// making. It is running if a descriptor inside the job is ready.
    fn on_descriptors(&self, tid: Tid, wait: DescriptorWait) -> Activity;

    /// The same for a `lock` on the file at `path`, which the thread has asked for earlier. The file may
    /// have been closed since, and the request overwritten.
    fn on_file_lock(
        &self,
        tid: Tid,
        _path: &str,
        _lock: &FileLock,
        wait: DescriptorWait,
    ) -> Activity {
        self.on_descriptors(tid, wait)
    }

    /// The status of a process that has ended, or the negated number of the signal that killed it.
    /// It is zero once that has been reaped.
    fn exit_code(&self, _child: Pid) -> Option<i32> {
        None
    }

    /// Whether a thread is seen to sleep in `epoll_wait`.
    fn is_in_epoll(&self, _tid: Tid) -> bool {
        false
    }
}

/// The path at `address`, as a system call takes it, in the memory that `read` reads.
pub(crate) fn path_at(read: impl Fn(u64, &mut [u8]) -> bool, address: u64) -> Option<String> {
    let byte = |at| {
        let mut byte = [0];
        (read(at, &mut byte) && byte != [0]).then_some(byte[0])
    };
    let bytes = (address..u64::MAX).take(libc::PATH_MAX as usize);
    let bytes: Vec<u8> = bytes.map_while(byte).collect();
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into())
}

impl<'t> dyn Target + 't {
    pub fn get<T: Pod>(&self, address: u64) -> Option<T> {
        let mut value = T::zeroed();
        self.read(address, bytemuck::bytes_of_mut(&mut value))
            .then_some(value)
    }

    pub fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(address, &mut bytes).then_some(bytes)
    }

    /// The view that unwinds its stacks and names its addresses.
    pub fn space<'a>(&'a self, modules: &'a Modules) -> Space<'a> {
        Space::new(modules, self, &self.layout().mappings)
    }

    /// Whether its thread ids differ from those that Onward knows its threads by.
    pub fn is_in_pid_namespace(&self) -> bool {
        self.threads()[0].ids.len() > 1
    }

    /// The variable at `address`. Its name, and who shares it, are filled in later.
    pub fn object(&self, address: u64) -> Object {
        Object {
            address,
            shared_with: self.layout().shared_file(address).map(|_| Vec::new()),
            ..Object::default()
        }
    }

    /// The lock at `address`, whose owner's id `read_owner` reads from memory.
    pub fn lock(&self, kind: LockKind, address: u64, read_owner: impl Fn() -> Option<u32>) -> Lock {
        let mut lock = Lock {
            kind,
            object: self.object(address),
            holder: Holder::Unknown,
            heir: None,
            anyone_may_release: false,
        };
        let Some(id) = read_owner().filter(|&id| id != 0) else {
            return lock;
        };
        let holder = self.holder(address, id);
        let is_gone = matches!(holder, Holder::Exited { .. } | Holder::LeftInParent { .. });
        // A thread that is younger than the list of threads may have come, unlocked and gone.
        if !is_gone || read_owner() == Some(id) {
            lock.holder = holder;
        }
        // In a new pid namespace, the forking thread's old id may be another thread's new one.
        let is_stale = is_gone || self.is_in_pid_namespace();
        let is_private = lock.object.shared_with.is_none();
        lock.heir = (self.is_forked() && is_stale && is_private).then(|| self.pid());
        lock
    }
}
