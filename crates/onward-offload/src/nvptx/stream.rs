//! A queue on the GPU, and the way in which GCC's kernels take their arguments.

use std::any::Any;
use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;

use onward_runtime::blocking::Mutex;
use onward_runtime::settings::settings;

use super::Nvptx;
use super::size::or;
use crate::backend::{Block, Stream, Transfer};
use crate::cuda::{self, Awaited, Event, Geometry, Memory};
use crate::error::bail;
use crate::{Error, Kernel, Result, Shape};

/// The stack of an OpenMP thread whose needs are unknown. Programs that were tested on libgomp may
/// need all of it.
const STACK_SIZE: usize = 128 << 10;

/// How many lists of arguments stay on the GPU: enough for the kernels of a typical time step.
const LISTS: usize = 32;

/// The least room for each, in words. Few regions have more arguments.
const SHORTEST_LIST: usize = 64;

pub(crate) struct GpuStream {
    pub stream: cuda::Stream,
    gpu: Arc<Nvptx>,
    queue: Option<i32>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lists: Lists,
    /// The kernel that was launched last, until it is known to have ended.
    latest: Option<Kernel>,
    kept: VecDeque<(Event, Arc<Block>)>,
}

/// A kernel takes one pointer, to its arguments in device memory. A list that is still there from
/// an earlier launch is not sent again. One that is overwritten is so in the stream's order, after
/// the kernels that read it.
#[derive(Default)]
struct Lists {
    memory: Option<Memory>,
    /// The words that each list has room for.
    room: usize,
    contents: [Vec<usize>; LISTS],
    next: usize,
}

impl GpuStream {
    pub fn new(gpu: Arc<Nvptx>, stream: cuda::Stream, queue: Option<i32>) -> Self {
        Self {
            stream,
            gpu,
            queue,
            state: Mutex::default(),
        }
    }

    fn reserve(&self, size: usize, purpose: &str) -> Result<Memory> {
        match self.gpu.pool.take(size)? {
            Some(memory) => Ok(memory),
            None => bail!(
                "GPU {} has no room for the {size} bytes of a region's {purpose}",
                self.gpu.number
            ),
        }
    }

    /// The device address of a copy of `arguments`.
    fn place(&self, lists: &mut Lists, arguments: &[usize]) -> Result<usize> {
        if lists.memory.is_none() || arguments.len() > lists.room {
            let room = arguments.len().next_power_of_two().max(SHORTEST_LIST);
            let memory = Some(self.reserve(LISTS * room * size_of::<usize>(), "arguments")?);
            *lists = Lists {
                memory,
                room,
                ..Lists::default()
            };
        }
        let start = lists.memory.as_ref().map_or(0, Memory::address);
        let address = |index: usize| start + index * lists.room * size_of::<usize>();
        if let Some(index) = lists.contents.iter().position(|list| list == arguments) {
            return Ok(address(index));
        }
        let index = lists.next;
        lists.next = (index + 1) % LISTS;
        arguments.clone_into(&mut lists.contents[index]);
        // SAFETY: the list has room, and the arguments are not pinned, so they are read at once.
        unsafe {
            self.stream.upload(
                address(index),
                arguments.as_ptr().cast(),
                size_of_val(arguments),
            )
        }?;
        Ok(address(index))
    }

    /// Launches one of GCC's kernels.
    ///
    /// # Safety
    /// `list` must be the device address of arguments that suit it.
    unsafe fn launch_ptx(
        &self,
        kernel: &Kernel,
        list: usize,
        explain: impl FnOnce(cuda::Error) -> Error,
    ) -> Result<()> {
        let Some(entry) = self.gpu.entry(kernel.region.code) else {
            bail!(
                "the library of {:?} was unloaded while it was being launched",
                kernel.name
            );
        };
        let [blocks, rows, lanes] = kernel.size;
        let geometry = Geometry {
            grid: [blocks, 1, 1],
            block: [lanes, rows, 1],
            shared_bytes: 0,
        };
        let launch = |parameters: &[&usize]| {
            let parameters: Vec<_> = parameters
                .iter()
                .map(|&word| ptr::from_ref(word).cast())
                .collect();
            // SAFETY: these are the parameters that GCC gives a kernel of each shape, and the
            // caller vouches for the list.
            unsafe { self.stream.launch(&entry.function, geometry, &parameters) }.map_err(explain)
        };
        let Shape::Teams(_, threads) = kernel.region.shape else {
            return launch(&[&list]);
        };
        let stack = entry.light.map_or(STACK_SIZE, |light| light.stack);
        let size = (blocks * rows) as usize * stack;
        let mut stacks = self.gpu.stacks.lock();
        let stacks = match stacks.take().filter(|stacks| stacks.size() >= size) {
            Some(enough) => stacks.insert(enough),
            None => stacks.insert(self.reserve(size, "stacks")?),
        };
        let limit = or(or(threads, settings().teams_thread_limit()), u32::MAX);
        // Only a light kernel has the fourth parameter.
        launch(&[&list, &stacks.address(), &stack, &(limit as usize)])
    }

    /// A kernel's fault is returned by whichever call comes next, so each error names the latest
    /// kernel.
    fn name_kernel(&self, error: cuda::Error, latest: Option<&Kernel>) -> Error {
        let number = self.gpu.number;
        Error(match latest {
            Some(Kernel {
                name,
                region,
                size: [gangs, workers, lanes],
            }) => format!(
                "GPU {number} failed after launching {name:?} (the region at {:#x}, as {gangs} x \
                 {workers} x {lanes} threads): {error}",
                region.code
            ),
            None => format!("GPU {number} failed: {error}"),
        })
    }
}

impl State {
    fn release_passed(&mut self) {
        while self
            .kept
            .front()
            .is_some_and(|(event, _)| event.has_passed())
        {
            self.kept.pop_front();
        }
    }
}

impl Stream for GpuStream {
    unsafe fn transfer(&self, transfer: Transfer) -> Result<()> {
        let stream = &self.stream;
        if let Transfer::Download(data) = transfer
            && stream.is_busy()
            && !self.gpu.context.is_pinned(data.host)
        {
            self.finish()?;
        }
        // SAFETY: the caller vouches for the memory. The bytes of a write are read at once.
        let (data, result) = unsafe {
            match transfer {
                Transfer::Upload(data) => {
                    (data, stream.upload(data.device, data.host as _, data.size))
                }
                Transfer::Write(data, bytes) => {
                    (data, stream.upload(data.device, bytes.as_ptr(), data.size))
                }
                Transfer::Download(data) => (
                    data,
                    stream.download(data.host as _, data.device, data.size),
                ),
                Transfer::Copy(data) => (data, stream.copy(data.device, data.host, data.size)),
                Transfer::Fill(data, byte) => (data, stream.fill(data.device, byte, data.size)),
            }
        };
        result.map_err(|error| {
            let error = self.name_kernel(error, self.state.lock().latest.as_ref());
            Error(format!(
                "cannot copy {} bytes between {:#x} and {:#x}: {error}",
                data.size, data.host, data.device
            ))
        })
    }

    unsafe fn launch(&self, kernel: &Kernel, arguments: &[usize]) -> Result<()> {
        // The lock keeps a list from being overwritten before its launch is in the stream.
        let State { lists, latest, .. } = &mut *self.state.lock();
        let explain = |error| self.name_kernel(error, latest.as_ref().or(Some(kernel)));
        // SAFETY: passed on from the caller.
        unsafe {
            match kernel.region.shape {
                Shape::Clang { .. } => self.gpu.clang.launch(&self.gpu, kernel, arguments, explain),
                _ => self.launch_ptx(kernel, self.place(lists, arguments)?, explain),
            }
        }?;
        *latest = Some(kernel.clone());
        Ok(())
    }

    fn keep(&self, block: Arc<Block>) -> Result<()> {
        let mut state = self.state.lock();
        state.release_passed();
        let event = self
            .stream
            .mark()
            .map_err(|error| self.name_kernel(error, state.latest.as_ref()))?;
        state.kept.push_back((event, block));
        Ok(())
    }

    fn follow(&self, other: &dyn Stream) -> Result<()> {
        let other: &Self = (other as &dyn Any)
            .downcast_ref()
            .expect("a stream of the same device");
        let latest = other.state.lock().latest.clone();
        let followed = other
            .stream
            .mark()
            .and_then(|event| self.stream.follow(&event));
        followed.map_err(|error| self.name_kernel(error, latest.as_ref()))?;
        let mut state = self.state.lock();
        state.latest = state.latest.take().or(latest);
        Ok(())
    }

    fn is_busy(&self) -> bool {
        self.stream.is_busy()
    }

    fn finish(&self) -> Result<()> {
        let latest = self.state.lock().latest.clone();
        let awaited = Awaited {
            label: latest.as_ref().map_or(&[], |kernel| kernel.name.to_bytes()),
            code: latest.as_ref().map_or(0, |kernel| kernel.region.code),
            queue: self.queue,
        };
        self.stream
            .finish(awaited)
            .map_err(|error| self.name_kernel(error, latest.as_ref()))?;
        let mut state = self.state.lock();
        state
            .latest
            .take_if(|kernel| kernel.region.code == awaited.code);
        state.release_passed();
        Ok(())
    }
}
