//! `doca_sync_event.h`

use dpa_emu::{
    Condition, Dpa, Event, Id, Location, RemoteEvent, Result, Update, wait_for_event, with,
};

use crate::argument::{Bytes, Dev, Info, Maybe, Out, lend, opaque};

opaque!(Event = doca_sync_event, RemoteEvent = doca_sync_event_remote_net);

fn publisher(event: Id<Event>, location: Location) -> Result<()> {
    with(|state| state.event_add_location(event, location, true))
}

fn subscriber(event: Id<Event>, location: Location) -> Result<()> {
    with(|state| state.event_add_location(event, location, false))
}

export! {
    /// Succeeds if kernels can use the device's events.
    fn doca_sync_event_cap_is_export_to_dpa_supported(_info: Info) {
        Ok(())
    }

    /// Succeeds if peers can use the device's events.
    fn doca_sync_event_cap_is_export_to_remote_net_supported(_info: Info) {
        Ok(())
    }

    /// Succeeds if the device can use a peer's events.
    fn doca_sync_event_cap_remote_net_is_create_from_export_supported(_info: Info) {
        Ok(())
    }

    /// Succeeds if kernels can use a peer's events.
    fn doca_sync_event_cap_remote_net_is_export_to_dpa_supported(_info: Info) {
        Ok(())
    }

    /// Makes a 64-bit counter with the value 0. It needs a publisher and a subscriber.
    fn doca_sync_event_create(event: Out<Id<Event>>) {
        event.set(with(|state| state.event_create())?)
    }

    /// Says that the host updates the event.
    fn doca_sync_event_add_publisher_location_cpu(event: Id<Event>, dev: Dev) {
        publisher(event, Location::Cpu(dev.0))
    }

    /// Says that kernels update the event.
    fn doca_sync_event_add_publisher_location_dpa(event: Id<Event>, dpa: Id<Dpa>) {
        publisher(event, Location::Dpa(dpa))
    }

    /// Says that peers update the event.
    fn doca_sync_event_add_publisher_location_remote_net(event: Id<Event>) {
        publisher(event, Location::RemoteNet)
    }

    /// Says that the host waits on the event.
    fn doca_sync_event_add_subscriber_location_cpu(event: Id<Event>, dev: Dev) {
        subscriber(event, Location::Cpu(dev.0))
    }

    /// Says that kernels wait on the event.
    fn doca_sync_event_add_subscriber_location_dpa(event: Id<Event>, dpa: Id<Dpa>) {
        subscriber(event, Location::Dpa(dpa))
    }

    /// Starts the event.
    fn doca_sync_event_start(event: Id<Event>) {
        with(|state| state.event_start(event))
    }

    /// Stops the event.
    fn doca_sync_event_stop(event: Id<Event>) {
        with(|state| state.event_stop(event))
    }

    /// Stops and frees the event.
    fn doca_sync_event_destroy(event: Id<Event>) {
        with(|state| state.event_destroy(event))
    }

    /// The handle by which the kernels of a context name the event.
    fn doca_sync_event_get_dpa_handle(event: Id<Event>, dpa: Id<Dpa>, handle: Out<u64>) {
        handle.set(with(|state| state.event_handle(event, dpa))?)
    }

    /// The event's value.
    fn doca_sync_event_get(event: Id<Event>, value: Out<u64>) {
        value.set(with(|state| state.event_poll(event))?)
    }

    /// Sets the event.
    fn doca_sync_event_update_set(event: Id<Event>, value: u64) {
        with(|state| state.event_update(event, Update::Set(value))).map(drop)
    }

    /// Adds to the event atomically, and gives the value from before.
    fn doca_sync_event_update_add(event: Id<Event>, value: u64, before: Maybe<Out<u64>>) {
        let old = with(|state| state.event_update(event, Update::Add(value)))?;
        before.0.map_or(Ok(()), |before| before.set(old))
    }

    /// Waits until the event's masked value is greater. Each wait fails if a context that uses it faults.
    fn doca_sync_event_wait_gt(event: Id<Event>, value: u64, mask: u64) {
        wait_for_event(event, Condition::Greater(value, mask))
    }

    /// As `doca_sync_event_wait_gt`: the software device sleeps in every wait.
    fn doca_sync_event_wait_gt_yield(event: Id<Event>, value: u64, mask: u64) {
        wait_for_event(event, Condition::Greater(value, mask))
    }

    /// Waits until the event's masked value is this one.
    fn doca_sync_event_wait_eq(event: Id<Event>, value: u64, mask: u64) {
        wait_for_event(event, Condition::Equal(value, mask))
    }

    /// As `doca_sync_event_wait_eq`: the software device sleeps in every wait.
    fn doca_sync_event_wait_eq_yield(event: Id<Event>, value: u64, mask: u64) {
        wait_for_event(event, Condition::Equal(value, mask))
    }

    /// Waits until the event's masked value is not this one.
    fn doca_sync_event_wait_neq(event: Id<Event>, value: u64, mask: u64) {
        wait_for_event(event, Condition::Different(value, mask))
    }

    /// As `doca_sync_event_wait_neq`: the software device sleeps in every wait.
    fn doca_sync_event_wait_neq_yield(event: Id<Event>, value: u64, mask: u64) {
        wait_for_event(event, Condition::Different(value, mask))
    }

    fn doca_sync_event_add_publisher_location_remote_pci(event: Id<Event>) {
        with(|state| state.event_add_pci_location(event, true))
    }

    fn doca_sync_event_add_subscriber_location_remote_pci(event: Id<Event>) {
        with(|state| state.event_add_pci_location(event, false))
    }

    /// The descriptor for the other side of the PCI bus. The event owns the bytes until its stop.
    fn doca_sync_event_export_to_remote_pci(event: Id<Event>, _dev: Dev, descriptor: Out<*mut u8>, size: Out<usize>) {
        with(|state| lend(state.event_export_pci(event)?, &descriptor, &size))
    }

    /// Makes an event that shares its value with the one that the other side has exported.
    fn doca_sync_event_create_from_export(dev: Dev, descriptor: Bytes<u8>, size: usize, event: Out<Id<Event>>) {
        event.set(with(|state| state.event_import_pci(&descriptor.descriptor(size)?, dev.0))?)
    }

    /// The descriptor for peers. The event owns the bytes until its stop.
    fn doca_sync_event_export_to_remote_net(event: Id<Event>, descriptor: Out<*mut u8>, size: Out<usize>) {
        with(|state| lend(state.event_export(event)?, &descriptor, &size))
    }

    /// Makes an object that stands for the event that a peer exported.
    fn doca_sync_event_remote_net_create_from_export(dev: Dev, descriptor: Bytes<u8>, size: usize, event: Out<Id<RemoteEvent>>) {
        event.set(with(|state| state.remote_event_import(&descriptor.descriptor(size)?, dev.0))?)
    }

    /// The handle by which the kernels of a context name the event.
    fn doca_sync_event_remote_net_get_dpa_handle(event: Id<RemoteEvent>, dpa: Id<Dpa>, handle: Out<u64>) {
        handle.set(with(|state| state.remote_event_handle(event, dpa))?)
    }

    /// Frees the event.
    fn doca_sync_event_remote_net_destroy(event: Id<RemoteEvent>) {
        with(|state| state.remote_event_destroy(event))
    }
}

supported!(
    doca_sync_event_cap_is_export_to_remote_pci_supported,
    doca_sync_event_cap_is_create_from_export_supported
);
