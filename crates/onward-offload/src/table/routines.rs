//! Device memory that the program manages itself.

use super::{Entry, Origin, Plan, Table};
use crate::error::{Span, bail};
use crate::{Data, Result};

impl Table {
    /// Gives `None` if there is no room.
    pub fn allocate(&mut self, plan: &mut Plan<'_>, size: usize) -> Result<Option<usize>> {
        let Some(block) = plan.try_allocate(0, size)? else {
            return Ok(None);
        };
        let address = block.address;
        self.allocated.insert(address, block);
        Ok(Some(address))
    }

    pub fn free(&mut self, plan: &mut Plan<'_>, device: usize) -> Result<()> {
        if let Some(entry) = self.using(device, 1) {
            bail!(
                "refusing to free device memory space at {device:#x} that is still mapped at {}",
                Span::of(&entry.host)
            );
        }
        let Some(block) = self.allocated.remove(&device) else {
            bail!(
                "cannot free {device:#x}: it is not allocated on this device, or has been freed \
                 already"
            );
        };
        plan.free(0, block);
        Ok(())
    }

    /// Makes device memory the copy of host memory, until [`Table::disassociate`].
    pub fn associate(
        &mut self,
        plan: &mut Plan<'_>,
        Data { host, device, size }: Data,
    ) -> Result<()> {
        let (here, there) = (Span(host, size), Span(device, size));
        let range = host..host.saturating_add(size);
        if host == 0 || device == 0 || size == 0 {
            bail!("{here}->{there} is a bad map: neither address may be null, nor the size zero");
        }
        if let Some(entry) = self.overlapping(&range) {
            bail!(
                "host address [{host:#x}, +{size}] is already mapped, as part of {}",
                Span::of(&entry.host)
            );
        }
        if let Some(entry) = self.using(device, size) {
            bail!(
                "device address [{device:#x}, +{size}] is already mapped, to {}",
                Span::of(&entry.host)
            );
        }
        let group = self.new_group(range.clone(), None);
        self.insert(plan, Entry::new(range, device, Origin::Association, group));
        Ok(())
    }

    pub fn disassociate(&mut self, plan: &mut Plan<'_>, host: usize) -> Result<()> {
        let Some(entry) = self.at(host) else {
            bail!("{host:#x} is not a mapped block")
        };
        let block = Span::of(&entry.host);
        match entry.origin {
            _ if entry.host.start != host => {
                bail!("cannot unmap {host:#x}, which is inside {block} and not its start")
            }
            Origin::Clause => {
                bail!("refusing to unmap block {block} that has not been mapped by 'acc_map_data'")
            }
            Origin::Declaration => bail!(
                "cannot unmap target block {block}, which a `declare` directive put on the device"
            ),
            Origin::Association => self.remove(plan, host),
        }
        Ok(())
    }
}
