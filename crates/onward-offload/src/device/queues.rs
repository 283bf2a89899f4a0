//! Asynchronous queues, each made when it is first given work.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Call, Device};
use crate::backend::Stream;
use crate::events::observe;
use crate::nvptx::GpuStream;
use crate::{Event, Result};

impl Device {
    pub(super) fn queue(&self, number: i32) -> Result<Arc<dyn Stream>> {
        if let Some(queue) = self.queues.load().get(&number) {
            return Ok(queue.clone());
        }
        let made: Arc<dyn Stream> = self.backend.clone().stream(Some(number))?.into();
        let before = self.queues.rcu(|queues| {
            let mut queues = BTreeMap::clone(queues);
            queues.entry(number).or_insert_with(|| made.clone());
            queues
        });
        Ok(before.get(&number).cloned().unwrap_or(made))
    }

    /// One queue, or all of them.
    fn queues(&self, number: Option<i32>) -> Vec<Arc<dyn Stream>> {
        let range = number.map_or(i32::MIN..=i32::MAX, |number| number..=number);
        self.queues
            .load()
            .range(range)
            .map(|(_, queue)| queue.clone())
            .collect()
    }

    /// Whether a queue has ever been used.
    pub fn has_queue(&self, number: i32) -> bool {
        self.queues.load().contains_key(&number)
    }

    /// Whether a queue has done all of its work. `None` asks about every queue.
    pub fn is_idle(&self, queue: Option<i32>) -> Result<bool> {
        let queues = self.queues(queue);
        if queues.iter().any(|queue| queue.is_busy()) {
            return Ok(false);
        }
        // A queue whose kernel has failed is not busy either.
        queues.iter().try_for_each(|queue| queue.finish())?;
        Ok(true)
    }

    /// Waits for all of its work.
    pub(crate) fn drain(&self) -> Result<()> {
        self.queues(None)
            .iter()
            .try_for_each(|queue| queue.finish())
    }

    /// The `CUstream` behind a queue that has been used, if this is a GPU.
    pub fn cuda_stream(&self, queue: i32) -> Option<usize> {
        let queues = self.queues.load();
        let stream: &dyn Any = &**queues.get(&queue)?;
        Some(stream.downcast_ref::<GpuStream>()?.stream.handle())
    }

    /// Puts a stream of the program's behind a queue, after the work so far. Returns whether this
    /// is a GPU.
    ///
    /// # Safety
    ///
    /// `handle` is a `CUstream` of this device's context for as long as the queue is used.
    pub unsafe fn set_cuda_stream(&self, queue: i32, handle: usize) -> Result<bool> {
        let Some(gpu) = self.gpu() else {
            return Ok(false);
        };
        if self.cuda_stream(queue) != Some(handle) {
            self.queues(Some(queue))
                .iter()
                .try_for_each(|old| old.finish())?;
            // SAFETY: passed on from the caller.
            let stream = unsafe { gpu.context.borrow_stream(handle) };
            let new: Arc<dyn Stream> = Arc::new(GpuStream::new(gpu, stream, Some(queue)));
            self.queues.rcu(|queues| {
                let mut queues = BTreeMap::clone(queues);
                queues.insert(queue, new.clone());
                queues
            });
        }
        Ok(true)
    }
}

impl Call<'_> {
    /// Has this call's queue, or else the host, wait for a queue. `None` stands for every queue.
    pub fn wait(&self, queue: Option<i32>) -> Result<()> {
        observe(self.observer, Event::Wait, || {
            let queues = self.device.queues(queue);
            let mut others = queues
                .iter()
                .filter(|other| !Arc::ptr_eq(other, &self.stream));
            others.try_for_each(|other| match self.is_asynchronous {
                true if other.is_busy() => self.stream.follow(&**other),
                true => Ok(()),
                false => other.finish(),
            })
        })
    }
}
