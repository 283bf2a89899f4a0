//! Putting a kernel's steps in a GPU's stream.

use std::ops::Range;
use std::sync::Arc;

use onward_offload::cuda::{self, Function, Geometry};

use super::arguments::{Parameters, bytes_of};
use super::device::{Device, GRID_STATE_SIZE, Scratch};
use super::kernel::{BLOCK_SIZE, Pattern};
use super::{Arguments, Cuda, DeviceType, Kernel};
use crate::{Error, Result};

/// A kernel that is compiled for its arguments.
pub(super) struct Launch<'a> {
    label: &'a str,
    device: &'static Device,
    entries: Arc<[Function]>,
    arguments: Vec<Vec<u8>>,
    is_resident: bool,
    pub blocks: u32,
    pub threads: u32,
}

impl<'a> Launch<'a> {
    pub fn new(
        cuda: &Cuda,
        label: &'a str,
        kernel: Kernel<'_>,
        pattern: Pattern,
        arguments: impl Arguments,
    ) -> Result<Self> {
        let mut parameters = Parameters::default();
        arguments.push(&mut parameters);
        for (view, device) in &parameters.views {
            cuda.device.require(label, view, device)?;
        }
        Ok(Self {
            label,
            device: cuda.device,
            entries: cuda
                .device
                .load(label, kernel.program(pattern, &parameters.types))?,
            arguments: parameters.values,
            is_resident: matches!(pattern, Pattern::Launch { resident: true }),
            blocks: 1,
            threads: BLOCK_SIZE,
        })
    }

    fn failure(&self, cause: cuda::Error) -> Error {
        Error::device(self.label, cause)
    }

    /// How many of its blocks the GPU runs at once.
    pub fn resident_blocks(&self) -> Result<u32> {
        let each = self.entries[0].resident_blocks(self.threads, 0);
        Ok(each.map_err(|cause| self.failure(cause))? * self.device.multiprocessors)
    }

    /// Takes as many blocks as a loop, which is not empty, keeps busy. Returns its
    /// `patterns::Range`.
    pub fn fit_to(&mut self, range: &Range<usize>, chunk: usize) -> Result<Vec<u8>> {
        let useful = range.len().div_ceil(chunk).div_ceil(BLOCK_SIZE as usize);
        self.blocks = useful.min(self.resident_blocks()?.max(1) as usize) as u32;
        Ok(bytes_of(&[
            range.start,
            range.end - 1,
            chunk.min(isize::MAX as usize),
        ]))
    }

    /// Starts each entry point in turn, with `fixed` after the grid.
    ///
    /// # Safety
    ///
    /// `fixed` is what the pattern takes, and the kernel keeps to its arguments.
    pub unsafe fn start(&self, scratch: &Scratch, fixed: &[Vec<u8>]) -> Result<()> {
        let (stream, state) = (&self.device.stream, scratch.grid_state.address());
        let grid = bytes_of(&[state]);
        // The driver reads only as many as an entry point has.
        let values = [&grid].into_iter().chain(fixed).chain(&self.arguments);
        let values: Vec<_> = values.map(|bytes| bytes.as_ptr().cast()).collect();
        let geometry = Geometry {
            grid: [self.blocks, 1, 1],
            block: [self.threads, 1, 1],
            shared_bytes: 0,
        };
        *self.device.latest.lock() = self.label.into();
        // SAFETY: the state is as large as that, and whoever uses it next comes later in the
        // stream. The caller vouches for the rest.
        let start = || unsafe {
            stream.fill(state, 0, GRID_STATE_SIZE)?;
            self.entries
                .iter()
                .try_for_each(|entry| match self.is_resident {
                    true => stream.launch_resident(entry, geometry, &values),
                    false => stream.launch(entry, geometry, &values),
                })
        };
        start().map_err(|cause| self.failure(cause))
    }

    /// Makes room for a `T` from each block, and returns its address as a parameter.
    pub fn room_for_totals<T>(&self, scratch: &mut Scratch) -> Result<Vec<u8>> {
        let size = self.blocks as usize * size_of::<T>();
        if scratch.totals.size() < size {
            self.device.finish(self.label)?;
            let larger = self.device.context.allocate(size);
            scratch.totals = larger.map_err(|cause| self.failure(cause))?;
        }
        Ok(bytes_of(&[scratch.totals.address()]))
    }

    /// Waits for the kernel, and reads what each block has left in the room that was made.
    pub fn totals<T: DeviceType>(&self, scratch: &Scratch, any: T) -> Result<Vec<T>> {
        let mut totals = vec![any; self.blocks as usize];
        let (from, size) = (scratch.totals.address(), size_of_val(&totals[..]));
        self.device.finish(self.label)?;
        // SAFETY: both ranges have that size until the copy is done, and any bytes are a `T`.
        let started = unsafe {
            self.device
                .stream
                .download(totals.as_mut_ptr().cast(), from, size)
        };
        self.device.finish(self.label)?;
        started.map_err(|cause| self.failure(cause))?;
        Ok(totals)
    }
}
