//! Raw pointers of wrappers, and wrappers of raw pointers.
#![allow(unsafe_code, reason = "these tests mix the safe API with DOCA's C functions")]

use std::ptr::null_mut;

use doca::{Device, Dpa, Error, Host, Location, Mmap, SyncEvent, sys};
use dpa_test_kernels::APP;
use dpa_test_kernels::features::ADD;

use crate::peers::Peers;
use crate::rig::{self, EchoServer};
use crate::support::assert_has;

/// Calls a function of DOCA that must succeed. After a semicolon, gives what its last argument gets.
macro_rules! c {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: each pointer is of an object that the test holds.
        Error::check(stringify!($function), unsafe { sys::$function($($argument),*) }).unwrap()
    };
    ($function:ident($($argument:expr),*);) => {{
        let mut result = Default::default();
        c!($function($($argument,)* &mut result));
        result
    }};
}

#[test]
fn objects_that_c_has_made_can_be_adopted() {
    let listed = rig::device();
    // SAFETY: the device is open.
    let raw = c!(doca_dev_open(sys::doca_dev_as_devinfo(listed.as_raw())););
    // SAFETY: here and below, the object has just been made as `from_raw` asks, and is given away.
    let device = unsafe { Device::from_raw(raw) }.unwrap();
    assert_eq!(device.info(), listed.info());

    let raw = c!(doca_dpa_create(device.as_raw()););
    c!(doca_dpa_set_app(raw, APP.as_ptr().cast()));
    c!(doca_dpa_start(raw));
    // SAFETY: see above.
    let dpa = unsafe { Dpa::from_raw(raw, &device, APP) }.unwrap();
    assert_eq!((dpa.as_raw(), dpa.rpc(ADD, (40, 2)).unwrap()), (raw, 42));

    let raw = c!(doca_sync_event_create(););
    c!(doca_sync_event_add_publisher_location_dpa(raw, dpa.as_raw()));
    c!(doca_sync_event_add_subscriber_location_cpu(raw, device.as_raw()));
    c!(doca_sync_event_start(raw));
    c!(doca_sync_event_update_set(raw, 5));
    // SAFETY: see above.
    let event = unsafe { SyncEvent::from_raw(raw, Location::Dpa(&dpa), Location::Cpu(&device)) };
    assert_eq!(event.unwrap().get().unwrap(), 5);

    let (mut words, raw) = ([1u64, 2], c!(doca_mmap_create();));
    let start = words.as_mut_ptr();
    c!(doca_mmap_set_memrange(raw, start.cast(), 16));
    c!(doca_mmap_add_dev(raw, device.as_raw()));
    c!(doca_mmap_start(raw));
    // SAFETY: see above. The array outlives the mmap.
    let mmap =
        unsafe { Mmap::<u64, Host>::from_raw(raw, &device, start.expose_provenance() as u64, 2) }
            .unwrap();
    mmap.write(1, &[7]).unwrap();
    mmap.close().unwrap();
    assert_eq!(words, [1, 7]);
    // SAFETY: null is refused.
    assert_has(unsafe { Device::from_raw(null_mut()) }.unwrap_err(), &["null"]);
}

#[test]
fn raw_pointers_name_the_objects_of_their_wrappers() {
    let server = EchoServer::new(3, 1);
    let (_client, id) = server.connect().unwrap();
    let connection = server.rdma.raw_connection(id).unwrap();
    assert_eq!(id.raw(), c!(doca_rdma_connection_get_id(connection);));
    assert_eq!(
        16u32,
        server.completion.with_raw(|raw| c!(doca_dpa_completion_get_queue_size(raw);))
    );
    assert_eq!(8u32, server.rdma.with_raw(|raw| c!(doca_rdma_get_recv_queue_size(raw);)));
    let mut address = null_mut();
    assert_eq!(32usize, c!(doca_mmap_get_memrange(server.buffers.as_raw(), &mut address);));

    let it = Peers::new(rig::device(), rig::options().send_depth(32));
    assert_eq!(32u32, it.near.with_raw(|raw| c!(doca_rdma_get_send_queue_size(raw);)));
    assert_eq!(
        it.to_far.id().raw(),
        it.to_far.with_raw(|raw| c!(doca_rdma_connection_get_id(raw);))
    );
    // SAFETY: the context is alive.
    let code = it.near.with_raw(|raw| unsafe { sys::doca_rdma_set_send_queue_size(raw, 4) });
    assert_has(Error::check("the setter", code).unwrap_err(), &["the setter failed", "BAD_STATE"]);
}
