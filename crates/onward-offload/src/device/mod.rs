//! A device that has started, and the protocol that keeps its table and its memory in step.
//!
//! A change to the table and the copies that it requires must be atomic, or a thread could find
//! data present before it has arrived. Both therefore happen under the device's lock. But an
//! observer has to be called before and after each copy, with no lock held. So an observed change
//! leaves its steps in a *backlog*, and its thread takes the lock again for each one. Any thread
//! that takes the lock for another purpose first runs the whole backlog. No thread ever waits for
//! an observer, which may thus use the device, or wait for a thread that does.

mod call;
mod queues;

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use arc_swap::ArcSwap;
pub use call::{Call, DataRegion, Direction};
use onward_runtime::blocking::{Guard, Mutex};

use crate::backend::{Backend, Stream};
use crate::events::observe;
use crate::images::{self, Images};
use crate::nvptx::Nvptx;
use crate::table::{Plan, Step, Table};
use crate::{Event, Kind, Model, Observer, Result, Slot, cuda};

/// A device that has started. It stops once it is shut down and nobody uses it any more.
pub struct Device {
    slot: &'static Slot,
    backend: Arc<dyn Backend>,
    synchronous: Arc<dyn Stream>,
    /// Replaced whole, so that looking at a queue takes no lock.
    queues: ArcSwap<BTreeMap<i32, Arc<dyn Stream>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    table: Table,
    images: Images,
    backlog: VecDeque<(Arc<dyn Stream>, Step)>,
    /// How many steps have ever left the backlog.
    taken: usize,
}

impl Device {
    pub(crate) fn new(slot: &'static Slot, backend: Arc<dyn Backend>) -> Result<Self> {
        Ok(Self {
            slot,
            synchronous: backend.clone().stream(None)?.into(),
            backend,
            queues: ArcSwap::default(),
            state: Mutex::default(),
        })
    }

    /// Which device it is.
    pub fn slot(&self) -> &'static Slot {
        self.slot
    }

    /// Whether it is the host, whose memory is the program's own.
    pub fn is_host(&self) -> bool {
        self.slot.kind() == Kind::Host
    }

    /// The bytes of memory that can still be allocated.
    pub fn free_memory(&self) -> Result<usize> {
        self.backend.free_memory()
    }

    pub(crate) fn gpu(&self) -> Option<Arc<Nvptx>> {
        (self.backend.clone() as Arc<dyn Any + Send + Sync>)
            .downcast()
            .ok()
    }

    /// Its CUDA context, if it is a GPU.
    pub fn context(&self) -> Option<cuda::Context> {
        self.gpu().map(|gpu| gpu.context.clone())
    }

    /// Takes the lock, with the backlog done and the program's present images loaded.
    fn lock(&self, observer: Option<&dyn Observer>) -> Result<Guard<'_, State>> {
        loop {
            let wanted = self.backend.images();
            let mut state = self.state.lock();
            self.advance(&mut state, usize::MAX)?;
            if wanted.as_ref().map(Arc::as_ptr) == state.images.as_ref().map(Arc::as_ptr) {
                return Ok(state);
            }
            let before = state.images.clone();
            let is_in = |images, image| images::each(images).any(|other| Arc::ptr_eq(other, image));
            for gone in images::each(&before).filter(|image| !is_in(&wanted, image)) {
                gone.variables
                    .iter()
                    .for_each(|variable| state.table.undeclare(variable));
                self.backend.unload(gone);
            }
            let new = || images::each(&wanted).filter(|image| !is_in(&before, image));
            for image in new() {
                for (variable, address) in image.variables.iter().zip(self.backend.load(image)?) {
                    if address != 0 {
                        state.table.declare(variable, address);
                    }
                }
            }
            state.images = wanted.clone();
            drop(state);
            new().for_each(|image| observe(observer, Event::Loaded(image), || ()));
        }
    }

    /// Does the steps in the backlog, until `count` have ever been taken.
    fn advance(&self, state: &mut State, count: usize) -> Result<()> {
        while state.taken < count
            && let Some((stream, step)) = state.backlog.pop_front()
        {
            state.taken += 1;
            self.perform(&*stream, step)?;
        }
        Ok(())
    }

    fn perform(&self, stream: &dyn Stream, step: Step) -> Result<()> {
        match step {
            // SAFETY: the table keeps the device's side, and the maker of the call vouched for the
            // host's.
            Step::Transfer(transfer) => unsafe { stream.transfer(transfer) },
            // Any queue may have work that uses it, through a pointer that no clause names.
            Step::Release(block) => {
                let queues = self.queues.load();
                let mut busy = queues
                    .values()
                    .chain([&self.synchronous])
                    .filter(|queue| queue.is_busy());
                busy.try_for_each(|queue| queue.keep(block.clone()))
            }
            Step::Note(_) => Ok(()),
        }
    }

    /// Changes the table, and puts what that calls for in a stream. Also says whether that was a
    /// copy.
    fn change<R>(
        &self,
        (model, observer, stream): (Model, Option<&dyn Observer>, &Arc<dyn Stream>),
        change: impl FnOnce(&mut Table, &mut Plan<'_>) -> Result<R>,
    ) -> Result<(R, bool)> {
        let mut state = self.lock(observer)?;
        let mut plan = Plan {
            backend: &self.backend,
            model,
            steps: Vec::new(),
        };
        let result = change(&mut state.table, &mut plan)?;
        let copies = plan
            .steps
            .iter()
            .any(|step| matches!(step, Step::Transfer(_)));
        if observer.is_none() {
            plan.steps
                .into_iter()
                .try_for_each(|step| self.perform(&**stream, step))?;
            return Ok((result, copies));
        }
        let event = |step: &Step| match step {
            Step::Transfer(transfer) => transfer.event(),
            Step::Note(event) => Some(*event),
            Step::Release(_) => None,
        };
        let (events, first): (Vec<_>, _) = (plan.steps.iter().map(event).collect(), state.taken);
        state
            .backlog
            .extend(plan.steps.into_iter().map(|step| (stream.clone(), step)));
        drop(state);
        for (event, count) in events.into_iter().zip(first + 1..) {
            let advance = || self.advance(&mut self.state.lock(), count);
            event.map_or_else(advance, |event| observe(observer, event, advance))?;
        }
        Ok((result, copies))
    }

    /// The device address of host memory, if all of it is present. A size of zero asks about one
    /// byte.
    pub fn device_address(&self, host: usize, size: usize) -> Result<Option<usize>> {
        if self.is_host() {
            return Ok(Some(host));
        }
        Ok(self
            .lock(None)?
            .table
            .device_address(host..host.saturating_add(size)))
    }

    /// The host address that a device address stands for.
    pub fn host_address(&self, device: usize) -> Result<Option<usize>> {
        if self.is_host() {
            return Ok(Some(device));
        }
        Ok(self.lock(None)?.table.host_address(device))
    }
}
