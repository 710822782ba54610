//! Sync events.

use std::sync::Arc;
use std::time::Duration;

use doca_sys as sys;
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use crate::clock;
use crate::resource::{Label, Resource};
use crate::{Device, Dpa, Error, EventHandle, RemoteEventHandle, Result};

/// DOCA's own waits have no time limit, so ours poll: without a break at first, for a short wait.
const SPIN: Duration = Duration::from_micros(50);
/// After that they sleep for an eighth of the time so far, up to this.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

/// Who updates an event, or who waits on it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Location<'a> {
    /// The host, through this device.
    Cpu(&'a Device),
    /// The kernels of this context and its extensions.
    Dpa(&'a Dpa),
    /// Peers, over RDMA. They can only be publishers.
    Net,
}

/// A 64-bit counter that starts at 0. A clone is the same event, and any host thread may use it.
#[derive(Clone, Debug)]
pub struct SyncEvent {
    pub(crate) resource: Resource<sys::doca_sync_event>,
    /// Null unless a location is a DPA.
    handle: EventHandle,
    /// DOCA does not let two threads use an event at once.
    lock: Arc<ReentrantMutex<()>>,
}

lends!(SyncEvent => EventHandle);

impl Dpa {
    /// An event that kernels update and the host waits on.
    pub fn event_for_host(&self) -> Result<SyncEvent> {
        SyncEvent::new(Location::Dpa(self), Location::Cpu(self.base().device()))
    }

    /// An event that the host updates and kernels wait on.
    pub fn event_for_kernels(&self) -> Result<SyncEvent> {
        SyncEvent::new(Location::Cpu(self.base().device()), Location::Dpa(self))
    }
}

impl SyncEvent {
    /// An event that `publisher` updates and `subscriber` waits on.
    pub fn new(publisher: Location<'_>, subscriber: Location<'_>) -> Result<Self> {
        let locations = [publisher, subscriber];
        let dpa = locations
            .iter()
            .find_map(|it| if let Location::Dpa(dpa) = it { Some(dpa.base()) } else { None });
        let label = dpa.map_or(Label::plain("a sync event"), |dpa| dpa.label("a sync event"));
        let parents = locations.iter().filter_map(|location| match location {
            Location::Cpu(device) => Some(device.resource.keep()),
            Location::Dpa(dpa) => Some(dpa.base().resource.keep()),
            Location::Net => None,
        });
        let raw = get!(label, doca_sync_event_create())?;
        let event = Resource::new(label, raw, parents.collect(), |label, raw| {
            call!(label, doca_sync_event_destroy(raw))
        });
        match publisher {
            Location::Cpu(it) => {
                call!(
                    event,
                    doca_sync_event_add_publisher_location_cpu(raw, it.resource.raw()),
                    [it.resource]
                )
            }
            Location::Dpa(it) => call!(
                event,
                doca_sync_event_add_publisher_location_dpa(raw, it.base().resource.raw())
            ),
            Location::Net => call!(event, doca_sync_event_add_publisher_location_remote_net(raw)),
        }?;
        match subscriber {
            Location::Cpu(it) => {
                call!(
                    event,
                    doca_sync_event_add_subscriber_location_cpu(raw, it.resource.raw()),
                    [it.resource]
                )
            }
            Location::Dpa(it) => call!(
                event,
                doca_sync_event_add_subscriber_location_dpa(raw, it.base().resource.raw())
            ),
            Location::Net => {
                Err(Error::Invalid("the network can only be an event's publisher".into()))
            }
        }?;
        call!(event, doca_sync_event_start(raw))?;
        let handle = dpa.map_or(Ok(0), |dpa| {
            get!(event, doca_sync_event_get_dpa_handle(raw, dpa.resource.raw()))
        })?;
        Ok(Self { resource: event, handle: EventHandle::from_raw(handle), lock: Arc::default() })
    }

    /// Keeps the host's other threads from using it.
    pub(crate) fn lock(&self) -> ReentrantMutexGuard<'_, ()> {
        self.lock.lock()
    }

    /// Reads or updates it. These calls take only the event's lock, so they work during an RPC.
    fn access(
        &self,
        name: &'static str,
        call: impl FnOnce(*mut sys::doca_sync_event, &mut u64) -> u32,
    ) -> Result<u64> {
        let mut value = 0;
        self.resource
            .label()
            .call_unlocked(name, || {
                let _alone = self.lock();
                call(self.resource.raw(), &mut value)
            })
            .map(|()| value)
    }

    /// Its value.
    pub fn get(&self) -> Result<u64> {
        // SAFETY: the event is alive, and the pointer is good for one write.
        self.access("doca_sync_event_get", |event, value| unsafe {
            sys::doca_sync_event_get(event, value)
        })
    }

    /// Sets it.
    pub fn set(&self, value: u64) -> Result<()> {
        // SAFETY: the event is alive.
        self.access("doca_sync_event_update_set", |event, _| unsafe {
            sys::doca_sync_event_update_set(event, value)
        })
        .map(drop)
    }

    /// Adds to it atomically, and returns the value from before.
    pub fn add(&self, value: u64) -> Result<u64> {
        // SAFETY: the event is alive, and the pointer is good for one write.
        self.access("doca_sync_event_update_add", |event, old| unsafe {
            sys::doca_sync_event_update_add(event, value, old)
        })
    }

    /// Waits until it is greater than `threshold`, and returns its value.
    pub fn wait_gt(&self, threshold: u64, limit: Duration) -> Result<u64> {
        self.wait_until(|value| value > threshold, limit)
    }

    /// Waits until its value passes `test`, and returns that value.
    pub fn wait_until(&self, mut test: impl FnMut(u64) -> bool, limit: Duration) -> Result<u64> {
        let start = clock::now();
        loop {
            let (waited, value) = (clock::since(start), self.get()?);
            if test(value) {
                return Ok(value);
            }
            self.resource.label().check_alive()?;
            match limit.checked_sub(waited) {
                None => {
                    return Err(Error::timeout(format!("a sync event is still {value}"), limit));
                }
                Some(_) if waited < SPIN => std::thread::yield_now(),
                Some(left) => std::thread::sleep((waited / 8).min(LONGEST_SLEEP).min(left)),
            }
        }
    }

    /// The bytes with which a peer [imports](RemoteEvent::import) it. Its publisher must be `Net`.
    pub fn export(&self) -> Result<Vec<u8>> {
        let (mut start, mut len) = (std::ptr::null(), 0);
        // SAFETY: the event is alive, and each pointer is good for one write.
        self.access("doca_sync_event_export_to_remote_net", |event, _| unsafe {
            sys::doca_sync_event_export_to_remote_net(event, &mut start, &mut len)
        })?;
        // SAFETY: the call has just given these.
        Ok(unsafe { crate::mmap::descriptor(start, len) })
    }

    closes!();
}

/// A peer's sync event. A clone is the same event.
#[derive(Clone, Debug)]
pub struct RemoteEvent {
    pub(crate) resource: Resource<sys::doca_sync_event_remote_net>,
    /// Null unless it was imported for a DPA.
    handle: RemoteEventHandle,
}

lends!(RemoteEvent => RemoteEventHandle);

impl RemoteEvent {
    /// Stands for the event that a peer [exported](SyncEvent::export), for the host's RDMA.
    pub fn import(device: &Device, descriptor: &[u8]) -> Result<Self> {
        Self::create(
            Label::plain("a peer's sync event"),
            device,
            device.resource.keep(),
            descriptor,
        )
    }

    /// The same, for the kernels of `dpa` to signal.
    pub fn import_for(dpa: &Dpa, descriptor: &[u8]) -> Result<Self> {
        let event = Self::create(
            dpa.label("a peer's sync event"),
            dpa.device(),
            dpa.resource.keep(),
            descriptor,
        )?
        .resource;
        let handle = get!(
            event,
            doca_sync_event_remote_net_get_dpa_handle(event.raw(), dpa.resource.raw())
        )?;
        Ok(Self { resource: event, handle: RemoteEventHandle::from_raw(handle) })
    }

    fn create(
        label: Label,
        device: &Device,
        parent: crate::resource::Kept,
        descriptor: &[u8],
    ) -> Result<Self> {
        let (dev, bytes, len) = (device.resource.raw(), descriptor.as_ptr(), descriptor.len());
        let resource = create!(
            label,
            doca_sync_event_remote_net_create_from_export(dev, bytes, len),
            doca_sync_event_remote_net_destroy,
            [parent, device.resource]
        )?;
        Ok(Self { resource, handle: RemoteEventHandle::default() })
    }

    closes!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resource::tests::assert_waits_for;

    #[test]
    fn host_threads_take_turns_at_an_event() {
        let device = Device::first().unwrap();
        let event = SyncEvent::new(Location::Net, Location::Cpu(&device)).unwrap();
        let clone = event.clone();
        assert_waits_for(event.lock(), || clone.set(2).unwrap());
        assert_waits_for(event.lock(), || assert_eq!(clone.add(1).unwrap(), 2));
        assert_waits_for(event.lock(), || assert_eq!(clone.get().unwrap(), 3));
        assert_waits_for(event.lock(), || assert!(!clone.export().unwrap().is_empty()));
    }
}
