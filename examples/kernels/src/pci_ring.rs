//! A thread on the DPU that consumes a ring in the host's memory, and copies its payloads by DMA.

use dpa_device::prelude::*;
use dpa_device::{SendError, copy_len};

/// The room for each payload, on both sides. Payload number `n` is in the slot `n % ring.len()`.
pub const SLOT_LEN: usize = 4096;

/// An entry of the ring, and also the thread's answer to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
#[repr(C)]
pub struct Entry {
    /// The number of the payload.
    pub sequence: u64,
    /// Its length in bytes.
    pub len: u64,
}

/// The thread's argument.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Pipeline {
    /// The host's entries.
    pub ring: Region<Entry, Host>,
    /// The host's payloads.
    pub payloads: Region<u8, Host>,
    /// Where they go, in the DPU's memory.
    pub landing: Region<u8, Host>,
    /// Each message says how many entries the host has written in all.
    pub doorbells: ConsumerHandle<u64>,
    /// Each message says that a payload has landed.
    pub landed: ProducerHandle<Entry>,
}

/// Copies the payloads from number `*consumed` up to `produced`.
fn copy_payloads(pipeline: &Pipeline, consumed: &mut u64, produced: u64) -> Result<(), SendError> {
    let ring = pipeline.ring.window();
    while *consumed < produced {
        let slot = *consumed as usize % ring.len();
        let entry = ring.get(slot);
        // The length comes from another machine, and a card copies only certain lengths.
        let len = copy_len((entry.len as usize).min(SLOT_LEN)).unwrap_or(SLOT_LEN);
        let bytes = slot * SLOT_LEN..slot * SLOT_LEN + len;
        pipeline.landed.wait_for_room()?;
        pipeline.landed.copy_and_send(
            pipeline.landing.slice(bytes.clone()),
            pipeline.payloads.slice(bytes),
            &entry,
        )?;
        *consumed += 1;
    }
    Ok(())
}

/// Serves each doorbell. Its local storage counts the entries that it has consumed.
#[thread]
pub fn forward(pipeline: &Pipeline, consumed: &mut u64) -> Next {
    while let Some(produced) = pipeline.doorbells.receive() {
        if copy_payloads(pipeline, consumed, produced).is_err() {
            return Next::finish();
        }
    }
    Next::on_message(pipeline.doorbells)
}

#[cfg(test)]
mod tests {
    use dpa_device::testing::FakeDevice;

    use super::*;

    #[test]
    fn each_entry_is_copied_and_answered_and_no_length_leaves_its_slot() {
        let device = FakeDevice::new();
        let entries = [Entry { sequence: 0, len: 129 }, Entry { sequence: 1, len: u64::MAX }];
        let pipeline = Pipeline {
            ring: device.region(&entries),
            payloads: device.region(&[7; 2 * SLOT_LEN]),
            landing: device.region(&[0; 2 * SLOT_LEN]),
            doorbells: device.consumer(),
            landed: device.producer(2),
        };
        device.send_to(pipeline.doorbells, 2);
        assert!(!forward(&pipeline, &mut 0).is_finish() && device.is_awaiting(pipeline.doorbells));
        assert_eq!([(); 2].map(|()| device.receive_from(pipeline.landed)), entries.map(Some));
        let copied = |slot: &[u8]| slot.iter().filter(|&&byte| byte == 7).count();
        assert!(device.read(pipeline.landing).chunks(SLOT_LEN).map(copied).eq([256, SLOT_LEN]));
    }
}
