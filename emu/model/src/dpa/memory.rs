//! What the host does with a context's heap.

use dpa_rv64::{Protection, Shared};

use super::{Process, Program};
use crate::ErrorKind::InvalidValue;
use crate::explain::{Awaited, finding};
use crate::{Dpa, Id, Result, State};

impl Program {
    /// Tells strict mode of bytes that something other than a kernel's store has written.
    #[inline(always)]
    pub fn note_written(&self, address: u64, len: u64) {
        if let Some(unwritten) = &self.unwritten {
            unwritten.lock().remove(address..address.saturating_add(len));
        }
    }

    /// Whether strict mode knows that none of these bytes has been written.
    pub fn is_unwritten(&self, address: u64, len: u64) -> bool {
        self.unwritten
            .as_ref()
            .is_some_and(|it| it.lock().covers(address..address.saturating_add(len)))
    }
}

impl State {
    /// Allocates heap memory, which starts dirty.
    pub fn heap_allocate(&mut self, id: Id<Dpa>, len: u64) -> Result<u64> {
        let Process { heap, program, .. } = self.live_process(id)?;
        let address = heap.allocate(&program.memory, len)?;
        program.unwritten.iter().for_each(|it| it.lock().add(address..address + len));
        Ok(address)
    }

    /// Frees an allocation. This works after a fault too.
    pub fn heap_free(&mut self, id: Id<Dpa>, address: u64) -> Result<()> {
        let Process { heap, program, .. } = self.process_mut(id)?;
        let len = heap.free(&program.memory, address)?;
        program.note_written(address, len);
        let (base, range) = (self.base_of(id)?, address..address + len);
        let what = format_args!("the {len}-byte allocation at {address:#x} is freed");
        self.check_unposted(what, |segment| self.overlaps(segment, base, &range));
        Ok(())
    }

    /// The bytes of a range inside one allocation.
    pub(crate) fn heap_bytes(&self, id: Id<Dpa>, address: u64, len: u64) -> Result<Shared<'_>> {
        self.check_alive(id)?;
        let Process { heap, program, .. } = self.process(id)?;
        program.memory.bytes(address, len, Protection::ReadWrite).ok_or_else(|| {
            InvalidValue.because(format!(
                "the range of {len} bytes at {address:#x} {}",
                heap.explain(address, len)
            ))
        })
    }

    /// The same, for the host to read.
    pub fn heap_to_read(&mut self, id: Id<Dpa>, address: u64, len: u64) -> Result<Shared<'_>> {
        self.note_wait(Awaited::Heap(id, address), false);
        let bytes = self.heap_bytes(id, address, len)?;
        if self.process(id)?.program.is_unwritten(address, len) {
            finding(format_args!(
                "the host copies {len} bytes at {address:#x} that were never written"
            ));
        }
        Ok(bytes)
    }

    /// The same, for the host to fill.
    pub fn heap_to_write(&mut self, id: Id<Dpa>, address: u64, len: u64) -> Result<Shared<'_>> {
        self.scheduler.note_progress();
        let bytes = self.heap_bytes(id, address, len)?;
        self.process(id)?.program.note_written(address, len);
        if let Some(site) = self.sender_of(self.base_of(id)?, &(address..address + len)) {
            let at = self.at(Some(id), site);
            finding(format_args!(
                "the host writes to the buffer at {address:#x} while the post{at} is in flight"
            ));
        }
        Ok(bytes)
    }
}
