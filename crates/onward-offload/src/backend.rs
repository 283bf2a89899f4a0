//! What a kind of device has to provide.

use std::any::Any;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::Arc;

use crate::images::{Image, Images};
use crate::{Data, Event, Result};

/// The memory and the code of one device.
pub(crate) trait Backend: Any + Send + Sync {
    /// The bytes of memory that can still be allocated.
    fn free_memory(&self) -> Result<usize>;

    /// Allocates memory, aligned as a GPU's is, or gives `None` if there is no room.
    fn allocate(self: Arc<Self>, size: usize) -> Result<Option<Block>>;

    /// The allocation of the device's own that an address lies in.
    fn extent(&self, address: usize) -> Option<Range<usize>>;

    /// The images that should be loaded now. It gives the same `Arc` for as long as they stay the
    /// same.
    fn images(&self) -> Images {
        None
    }

    /// Loads code, and gives the device address of each of its variables, or zero for one that the
    /// device lacks. The host's own code has their addresses built in, so a device that runs that
    /// code must share them.
    fn load(&self, image: &Image) -> Result<Vec<usize>> {
        Ok(image
            .variables
            .iter()
            .map(|variable| variable.host.start)
            .collect())
    }

    /// Undoes [`Backend::load`].
    fn unload(&self, _image: &Image) {}

    /// Chooses a region's kernel and launch size, or returns `None` if the device has no code for
    /// it.
    fn prepare(&self, region: Region) -> Result<Option<Kernel>> {
        Ok(Some(Kernel::of_host(region)))
    }

    /// The stream behind an asynchronous queue, or the one for all other work.
    fn stream(self: Arc<Self>, queue: Option<i32>) -> Result<Box<dyn Stream>>;
}

/// Work that a device does in order. None of these methods but `finish` has to wait for it.
pub(crate) trait Stream: Any + Send + Sync {
    /// # Safety
    ///
    /// The memory on both sides is valid until the transfer is done.
    unsafe fn transfer(&self, transfer: Transfer) -> Result<()>;

    /// # Safety
    ///
    /// `arguments` are what the kernel expects, and what they point at is valid until it ends.
    unsafe fn launch(&self, kernel: &Kernel, arguments: &[usize]) -> Result<()>;

    /// Keeps memory from being freed until the work so far is done.
    fn keep(&self, block: Arc<Block>) -> Result<()>;

    /// Holds back later work until the work so far of another stream of this device is done.
    fn follow(&self, other: &dyn Stream) -> Result<()>;

    /// Whether some of its work is still to be done.
    fn is_busy(&self) -> bool;

    /// Waits for the work so far.
    fn finish(&self) -> Result<()>;
}

/// Device memory, which is freed when this is dropped.
pub(crate) struct Block {
    pub address: usize,
    pub size: usize,
    pub _owner: Box<dyn Send + Sync>,
}

/// A copy to, from or within a device.
#[derive(Debug, PartialEq)]
pub(crate) enum Transfer {
    /// Reads the host's memory when its turn comes.
    Upload(Data),
    /// Uploads bytes that were read beforehand.
    Write(Data, Vec<u8>),
    Download(Data),
    /// [`Data::host`] is the source, on the device.
    Copy(Data),
    Fill(Data, u8),
}

impl Transfer {
    pub fn event(&self) -> Option<Event<'static>> {
        match *self {
            Self::Upload(data) | Self::Write(data, _) => Some(Event::Upload(data)),
            Self::Download(data) => Some(Event::Download(data)),
            Self::Copy(data) => Some(Event::Copy(data)),
            Self::Fill(..) => None,
        }
    }
}

/// A compute region, as the program asks for it.
#[derive(Clone, Copy)]
pub struct Region {
    /// The host's version of its code: a C function of one pointer, to its arguments. For
    /// [`Shape::Clang`], the address by which its image knows it.
    pub code: usize,
    /// How parallel it asks to be.
    pub shape: Shape,
}

/// How parallel a region asks to be. Zero leaves a number to the device.
#[derive(Clone, Copy)]
pub enum Shape {
    /// OpenACC's gangs, workers and vector length.
    Gangs([u32; 3]),
    /// OpenMP's teams and their thread limit.
    Teams(u32, u32),
    /// The same for a kernel of Clang's, which takes its first arguments as parameters.
    Clang {
        /// The number of teams.
        teams: u32,
        /// Their thread limit.
        threads: u32,
        /// The number of its parameters.
        parameters: u32,
        /// The iterations of its `distribute` loop, if it has one.
        iterations: u64,
        /// The dynamic shared memory of each team.
        shared_bytes: u32,
    },
}

/// A region that is ready to be launched.
#[derive(Clone)]
pub struct Kernel {
    /// What the program asked for.
    pub region: Region,
    /// What to call it.
    pub name: Arc<CStr>,
    /// The gangs, workers and vector length that it gets, or its teams, threads and lanes.
    pub size: [u32; 3],
}

impl Kernel {
    /// The host's version of a region.
    pub(crate) fn of_host(region: Region) -> Self {
        // Its symbol is local, so its address has to name it.
        let name = CString::new(format!("{:#x}", region.code)).unwrap_or_default();
        Self {
            region,
            name: name.into(),
            size: [1; 3],
        }
    }
}

/// The `detail` of a wait record for a queue, which numbers the synchronous one as OpenACC does.
pub(crate) fn queue_detail(queue: Option<i32>) -> [u64; 2] {
    const ACC_ASYNC_SYNC: i32 = -2;
    [i64::from(queue.unwrap_or(ACC_ASYNC_SYNC)) as u64, 0]
}
