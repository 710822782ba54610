//! Sync events.

use std::sync::Arc;
use std::time::Duration;

use doca_sys as sys;
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use crate::clock;
use crate::resource::{Label, Resource};
use crate::waiting::{Waiting, blocking};
use crate::{Device, Dpa, Error, EventHandle, RemoteEventHandle, Result};

/// DOCA's own waits have no time limit, so ours poll. They poll without sleeping for this long.
const SPIN: Duration = Duration::from_micros(50);
/// The longest sleep between polls. Below this, a wait sleeps for an eighth of its time so far.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

/// Where a sync event's publisher, which updates it, or its subscriber, which waits on it, runs.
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

/// A sync event: a 64-bit counter that starts at 0. Clones refer to one event, and any host thread
/// may use it.
#[derive(Clone, Debug)]
#[doc(alias = "doca_sync_event")]
pub struct SyncEvent {
    pub(crate) resource: Resource<sys::doca_sync_event>,
    /// Null unless a location is a DPA.
    handle: EventHandle,
    /// DOCA does not let two threads use an event at once.
    lock: Arc<ReentrantMutex<()>>,
}

impl_lend!(SyncEvent => EventHandle);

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

/// The base context of the first location that is a DPA.
fn dpa_among<'a>(locations: [Location<'a>; 2]) -> Option<&'a Dpa> {
    locations.into_iter().find_map(|location| {
        if let Location::Dpa(dpa) = location { Some(dpa.base()) } else { None }
    })
}

fn event_label(locations: [Location<'_>; 2]) -> Label {
    dpa_among(locations).map_or(Label::standalone("a sync event"), |dpa| dpa.label("a sync event"))
}

impl SyncEvent {
    /// An event that `publisher` updates and `subscriber` waits on.
    pub fn new(publisher: Location<'_>, subscriber: Location<'_>) -> Result<Self> {
        let locations = [publisher, subscriber];
        let label = event_label(locations);
        let event = Self::own(get!(label, doca_sync_event_create())?, locations);
        let raw = event.raw();
        match publisher {
            Location::Cpu(device) => {
                call!(
                    event,
                    doca_sync_event_add_publisher_location_cpu(raw, device.resource.raw()),
                    [device.resource]
                )
            }
            Location::Dpa(dpa) => call!(
                event,
                doca_sync_event_add_publisher_location_dpa(raw, dpa.base().resource.raw())
            ),
            Location::Net => call!(event, doca_sync_event_add_publisher_location_remote_net(raw)),
        }?;
        match subscriber {
            Location::Cpu(device) => {
                call!(
                    event,
                    doca_sync_event_add_subscriber_location_cpu(raw, device.resource.raw()),
                    [device.resource]
                )
            }
            Location::Dpa(dpa) => call!(
                event,
                doca_sync_event_add_subscriber_location_dpa(raw, dpa.base().resource.raw())
            ),
            Location::Net => {
                Err(Error::Invalid("the network can only be an event's publisher".into()))
            }
        }?;
        call!(event, doca_sync_event_start(raw))?;
        Self::started(event, locations)
    }

    /// Takes ownership of an event with these locations.
    pub(crate) fn own(
        raw: *mut sys::doca_sync_event,
        locations: [Location<'_>; 2],
    ) -> Resource<sys::doca_sync_event> {
        let parents = locations.iter().filter_map(|location| match location {
            Location::Cpu(device) => Some(device.resource.keep()),
            Location::Dpa(dpa) => Some(dpa.base().resource.keep()),
            Location::Net => None,
        });
        Resource::new(event_label(locations), raw, parents.collect(), |label, raw| {
            call!(label, doca_sync_event_destroy(raw))
        })
    }

    pub(crate) fn started(
        event: Resource<sys::doca_sync_event>,
        locations: [Location<'_>; 2],
    ) -> Result<Self> {
        let handle = dpa_among(locations).map_or(Ok(0), |dpa| {
            get!(event, doca_sync_event_get_dpa_handle(event.raw(), dpa.resource.raw()))
        })?;
        Ok(Self { resource: event, handle: EventHandle::from_raw(handle), lock: Arc::default() })
    }

    /// Keeps the host's other threads from using the event.
    pub(crate) fn lock(&self) -> ReentrantMutexGuard<'_, ()> {
        self.lock.lock()
    }

    /// Makes a call on the event under only the event's lock, so that it also works during an RPC.
    fn access(
        &self,
        name: &'static str,
        call: impl FnOnce(*mut sys::doca_sync_event, &mut u64) -> u32,
    ) -> Result<u64> {
        let mut value = 0;
        self.resource
            .label()
            .call_unlocked(name, || {
                let _guard = self.lock();
                call(self.resource.raw(), &mut value)
            })
            .map(|()| value)
    }

    /// Reads the event's value.
    #[doc(alias = "doca_sync_event_get")]
    pub fn get(&self) -> Result<u64> {
        // SAFETY: the event is alive, and the pointer is good for one write.
        self.access("doca_sync_event_get", |event, value| unsafe {
            sys::doca_sync_event_get(event, value)
        })
    }

    /// Sets the event's value.
    #[doc(alias = "doca_sync_event_update_set")]
    pub fn set(&self, value: u64) -> Result<()> {
        // SAFETY: the event is alive.
        self.access("doca_sync_event_update_set", |event, _| unsafe {
            sys::doca_sync_event_update_set(event, value)
        })
        .map(drop)
    }

    /// Adds to the event atomically, and returns the previous value.
    #[doc(alias = "doca_sync_event_update_add")]
    pub fn add(&self, value: u64) -> Result<u64> {
        // SAFETY: the event is alive, and the pointer is good for one write.
        self.access("doca_sync_event_update_add", |event, old| unsafe {
            sys::doca_sync_event_update_add(event, value, old)
        })
    }

    /// Waits until the event's value is greater than `threshold`, and returns that value.
    pub fn wait_gt(&self, threshold: u64, limit: Duration) -> Result<u64> {
        self.wait_until(|value| value > threshold, limit)
    }

    /// Waits until the event's value passes `test`, and returns that value.
    pub fn wait_until(&self, test: impl FnMut(u64) -> bool, limit: Duration) -> Result<u64> {
        blocking(self.poll_until(test, limit, Waiting::Blocking))
    }

    /// The async form of [`wait_gt`](Self::wait_gt).
    pub async fn wait_gt_async(&self, threshold: u64, limit: Duration) -> Result<u64> {
        self.wait_until_async(|value| value > threshold, limit).await
    }

    /// The async form of [`wait_until`](Self::wait_until).
    ///
    /// Both forms poll the event. They notice a change within an eighth of the time that they have
    /// waited so far, and within 20 ms.
    pub async fn wait_until_async(
        &self,
        test: impl FnMut(u64) -> bool,
        limit: Duration,
    ) -> Result<u64> {
        self.poll_until(test, limit, Waiting::Async).await
    }

    pub(crate) async fn poll_until(
        &self,
        mut test: impl FnMut(u64) -> bool,
        limit: Duration,
        waiting: Waiting,
    ) -> Result<u64> {
        let start = clock::now();
        loop {
            let waited = clock::since(start);
            let value = self.get()?;
            if test(value) {
                return Ok(value);
            }
            self.resource.label().check_alive()?;
            match limit.checked_sub(waited) {
                None => {
                    return Err(Error::timeout(format!("a sync event is still {value}"), limit));
                }
                Some(_) if waited < SPIN && waiting == Waiting::Blocking => {
                    std::thread::yield_now()
                }
                Some(left) => {
                    waiting.sleep((waited.max(SPIN) / 8).min(LONGEST_SLEEP).min(left)).await
                }
            }
        }
    }

    /// The descriptor with which a peer [imports](RemoteEvent::import) the event. The event's
    /// publisher must be [`Location::Net`].
    #[doc(alias = "doca_sync_event_export_to_remote_net")]
    pub fn export(&self) -> Result<Vec<u8>> {
        let (mut start, mut len) = (std::ptr::null(), 0);
        // SAFETY: the event is alive, and each pointer is good for one write.
        self.access("doca_sync_event_export_to_remote_net", |event, _| unsafe {
            sys::doca_sync_event_export_to_remote_net(event, &mut start, &mut len)
        })?;
        // SAFETY: the call has just given these.
        Ok(unsafe { crate::mmap::descriptor(start, len) })
    }

    impl_raw!(doca_sync_event, |event| event.lock());
    impl_close!();
}

/// A peer's sync event. Clones refer to one event.
#[derive(Clone, Debug)]
#[doc(alias = "doca_sync_event_remote_net")]
pub struct RemoteEvent {
    pub(crate) resource: Resource<sys::doca_sync_event_remote_net>,
    /// Null unless it was imported for a DPA.
    handle: RemoteEventHandle,
}

impl_lend!(RemoteEvent => RemoteEventHandle; |_event| crate::lend::Role::Memory);

impl RemoteEvent {
    /// Imports an event that a peer [exported](SyncEvent::export), for RDMA from the host.
    #[doc(alias = "doca_sync_event_remote_net_create_from_export")]
    pub fn import(device: &Device, descriptor: &[u8]) -> Result<Self> {
        Self::create(
            Label::standalone("a peer's sync event"),
            device,
            device.resource.keep(),
            descriptor,
        )
    }

    /// Imports an event that a peer [exported](SyncEvent::export), for the kernels of `dpa` to
    /// signal.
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
        parent: crate::resource::KeepAlive,
        descriptor: &[u8],
    ) -> Result<Self> {
        let dev = device.resource.raw();
        let bytes = descriptor.as_ptr();
        let len = descriptor.len();
        let resource = create!(
            label,
            doca_sync_event_remote_net_create_from_export(dev, bytes, len),
            doca_sync_event_remote_net_destroy,
            [parent, device.resource]
        )?;
        Ok(Self { resource, handle: RemoteEventHandle::default() })
    }

    impl_raw!(doca_sync_event_remote_net);
    impl_close!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resource::tests::assert_waits_for;

    #[test]
    fn each_call_on_an_event_takes_its_lock() {
        let device = Device::first().unwrap();
        let event = SyncEvent::new(Location::Net, Location::Cpu(&device)).unwrap();
        let clone = event.clone();
        assert_waits_for(event.lock(), || clone.set(2).unwrap());
        assert_waits_for(event.lock(), || assert_eq!(clone.add(1).unwrap(), 2));
        assert_waits_for(event.lock(), || assert_eq!(clone.get().unwrap(), 3));
        assert_waits_for(event.lock(), || assert!(!clone.export().unwrap().is_empty()));
    }
}
