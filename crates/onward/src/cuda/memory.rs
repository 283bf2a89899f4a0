//! Elements on a GPU, and copies to and from them.

use std::marker::PhantomData;

use onward_offload::cuda::{self, Memory, Stream};

use super::device::Device;
use super::{Cuda, DeviceType};
use crate::space::Sealed;
use crate::view::Place;
use crate::{Error, Result, Storage, StorageMut};

/// The [`Storage`] of a [`DeviceView`](crate::DeviceView). Dropping it waits for its GPU.
///
/// ```
/// use onward::{DeviceView, View, cuda::DeviceMemory};
///
/// fn same_type(view: DeviceView<f32, 2>) -> View<DeviceMemory<f32>, 2> {
///     view
/// }
/// ```
// It can only be made for a `DeviceType`, so `T` is `Copy`, and any bytes are a value of it.
pub struct DeviceMemory<T> {
    device: &'static Device,
    /// Nothing if it would have no bytes.
    memory: Option<Memory>,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: DeviceType> DeviceMemory<T> {
    pub(crate) fn zeros(Cuda { device, .. }: Cuda, label: &str, len: usize) -> Result<Self> {
        let allocate = |size| {
            let memory = device.context.allocate(size)?;
            // SAFETY: the range is the allocation, which is freed only once the stream is done.
            unsafe { device.stream.fill(memory.address(), 0, size) }?;
            Ok(memory)
        };
        let size = len.saturating_mul(size_of::<T>());
        let memory = (size != 0).then(|| allocate(size)).transpose();
        let failure = |cause: cuda::Error| {
            Error::device(
                label,
                format_args!("cannot allocate {size} bytes on the GPU: {cause}"),
            )
        };
        Ok(Self {
            device,
            memory: memory.map_err(failure)?,
            len,
            elements: PhantomData,
        })
    }
}

impl<T> DeviceMemory<T> {
    pub(super) fn address(&self) -> usize {
        self.memory.as_ref().map_or(0, Memory::address)
    }

    pub(super) fn device(&self) -> &'static Device {
        self.device
    }

    /// Runs a copy of `len` elements, given the stream, this memory's address and its size, and
    /// waits.
    fn transfer(
        &self,
        label: &str,
        len: usize,
        copy: impl FnOnce(&Stream, usize, usize) -> cuda::Result<()>,
    ) -> Result<()> {
        assert_eq!(len, self.len, "the views' shapes were compared");
        // The driver may wait for earlier work itself, but would not tell the doctor.
        self.device.finish(label)?;
        let Some(memory) = &self.memory else {
            return Ok(());
        };
        let started = copy(&self.device.stream, memory.address(), memory.size());
        self.device.finish(label)?;
        started.map_err(|cause| Error::device(label, cause))
    }

    pub(crate) fn upload(&mut self, label: &str, from: &[T]) -> Result<()> {
        // SAFETY: both ranges have the same size, and are borrowed until the copy is done.
        self.transfer(label, from.len(), |stream, to, size| unsafe {
            stream.upload(to, from.as_ptr().cast(), size)
        })
    }

    pub(crate) fn copy_from(&mut self, label: &str, from: &Self) -> Result<()> {
        self.device.require(label, "the source", from.device)?;
        // SAFETY: as for `upload`.
        self.transfer(label, from.len, |stream, to, size| unsafe {
            stream.copy(to, from.address(), size)
        })
    }

    pub(crate) fn download(&self, label: &str, to: &mut [T]) -> Result<()> {
        // SAFETY: as for `upload`, and any bytes are a `T`.
        self.transfer(label, to.len(), |stream, from, size| unsafe {
            stream.download(to.as_mut_ptr().cast(), from, size)
        })
    }

    pub(crate) fn to_vec(&self, label: &str) -> Result<Vec<T>> {
        // SAFETY: any bytes are a `T`.
        let zero = || unsafe { std::mem::zeroed() };
        let mut elements: Vec<T> = std::iter::repeat_with(zero).take(self.len).collect();
        self.download(label, &mut elements)?;
        Ok(elements)
    }
}

impl<T> Drop for DeviceMemory<T> {
    fn drop(&mut self) {
        // A kernel's failure stays with the GPU, and the next operation reports it.
        let _ = self.device.finish("");
    }
}

impl<T> Sealed for DeviceMemory<T> {}

impl<T> Storage for DeviceMemory<T> {
    type Element = T;

    fn place(&self) -> Place<&[T], &Self> {
        Place::Device(self)
    }
}

impl<T> StorageMut for DeviceMemory<T> {
    fn place_mut(&mut self) -> Place<&mut [T], &mut Self> {
        Place::Device(self)
    }
}
