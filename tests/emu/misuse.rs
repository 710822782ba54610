//! Misuse of the C functions gives DOCA's error codes.
#![allow(unsafe_code, reason = "these call C's functions, wrongly")]

use std::ptr::{null_mut, without_provenance_mut};

use doca_sys::*;

/// Calls a function whose last argument is its result, which must succeed.
macro_rules! make {
    ($function:ident($($argument:expr),*)) => {{
        let mut made = Default::default();
        gives!(DOCA_SUCCESS: $function($($argument,)* &mut made));
        made
    }};
}

macro_rules! gives {
    ($code:ident: $($call:expr),+ $(,)?) => {$(
        // SAFETY: the software device checks every handle, and any other pointer is null or good.
        assert_eq!(unsafe { $call }, $code, stringify!($call));
    )+};
}

fn open() -> *mut doca_dev {
    let mut list = null_mut();
    let _count: u32 = make!(doca_devinfo_create_list(&mut list));
    let device = make!(doca_dev_open(*list));
    gives!(DOCA_SUCCESS: doca_devinfo_destroy_list(list));
    device
}

fn started_dpa(device: *mut doca_dev) -> *mut doca_dpa {
    let dpa = make!(doca_dpa_create(device));
    gives!(DOCA_SUCCESS: doca_dpa_set_app(dpa, dpa_test_kernels::APP.as_ptr().cast()), doca_dpa_start(dpa));
    dpa
}

#[test]
fn null_pointers_are_invalid() {
    let (device, mut address) = (open(), 0);
    let dpa = started_dpa(device);
    gives!(DOCA_ERROR_INVALID_VALUE:
        doca_devinfo_create_list(null_mut(), null_mut()),
        doca_dpa_create(device, null_mut()),
        doca_dpa_set_app(dpa, null_mut()),
        doca_dpa_mem_alloc(null_mut(), 8, &mut address),
        doca_dpa_h2d_memcpy(dpa, address, null_mut(), 8),
        doca_dpa_rpc(dpa, None, &mut address),
        doca_mmap_start(null_mut()),
        doca_ctx_start(null_mut()),
        doca_sync_event_get(null_mut(), &mut address),
    );
}

#[test]
fn stale_foreign_and_made_up_handles_are_invalid() {
    let mmap: *mut doca_mmap = make!(doca_mmap_create());
    gives!(DOCA_ERROR_INVALID_VALUE: doca_sync_event_start(mmap.cast()), doca_dpa_destroy(mmap.cast()));
    gives!(DOCA_SUCCESS: doca_mmap_destroy(mmap));
    let _in_its_place: *mut doca_mmap = make!(doca_mmap_create());
    gives!(DOCA_ERROR_INVALID_VALUE: doca_mmap_destroy(mmap), doca_mmap_start(without_provenance_mut(0xdead_beef)));
}

#[test]
fn calls_in_the_wrong_state_are_refused() {
    let (device, mut address) = (open(), 0);
    let idle = make!(doca_dpa_create(device));
    gives!(DOCA_ERROR_BAD_STATE: doca_dpa_start(idle), doca_dpa_mem_alloc(idle, 8, &mut address));
    let dpa = started_dpa(device);
    let thread = make!(doca_dpa_thread_create(dpa));
    let (event, rdma) = (make!(doca_sync_event_create()), make!(doca_rdma_create(device)));
    gives!(DOCA_ERROR_BAD_STATE:
        doca_dpa_start(dpa),
        doca_dpa_thread_start(thread),
        doca_dpa_thread_run(thread),
        doca_sync_event_start(event),
        doca_sync_event_update_set(event, 1),
        doca_rdma_get_dpa_handle(rdma, &mut address),
    );
    gives!(DOCA_ERROR_NOT_CONNECTED: doca_ctx_start(doca_rdma_as_ctx(rdma)));
}

#[test]
fn a_parent_cannot_go_before_its_children() {
    let device = open();
    let dpa = started_dpa(device);
    let (completion, rdma) =
        (make!(doca_dpa_completion_create(dpa, 2)), make!(doca_rdma_create(device)));
    gives!(DOCA_SUCCESS:
        doca_dpa_completion_start(completion),
        doca_ctx_set_datapath_on_dpa(doca_rdma_as_ctx(rdma), dpa),
        doca_rdma_dpa_completion_attach(rdma, completion),
        doca_ctx_start(doca_rdma_as_ctx(rdma)),
    );
    gives!(DOCA_ERROR_IN_USE: doca_dpa_destroy(dpa), doca_dpa_completion_destroy(completion));
    gives!(DOCA_ERROR_BAD_STATE: doca_rdma_destroy(rdma), doca_rdma_set_send_queue_size(rdma, 4));
    gives!(DOCA_SUCCESS:
        doca_ctx_stop(doca_rdma_as_ctx(rdma)),
        doca_rdma_destroy(rdma),
        doca_dpa_completion_destroy(completion),
        doca_dpa_destroy(dpa),
    );
}

#[test]
fn fresh_memory_is_dirty_and_copies_are_bounded() {
    let (dpa, mut bytes) = (started_dpa(open()), [0u8; 16]);
    let address: u64 = make!(doca_dpa_mem_alloc(dpa, 8));
    gives!(DOCA_ERROR_INVALID_VALUE: doca_dpa_d2h_memcpy(dpa, bytes.as_mut_ptr().cast(), address, 9));
    gives!(DOCA_SUCCESS: doca_dpa_d2h_memcpy(dpa, bytes.as_mut_ptr().cast(), address, 8));
    assert_eq!(bytes.map(|byte| byte != 0), std::array::from_fn(|index| index < 8));
    gives!(DOCA_SUCCESS: doca_dpa_mem_free(dpa, address));
    gives!(DOCA_ERROR_INVALID_VALUE: doca_dpa_mem_free(dpa, address), doca_dpa_memset(dpa, address, 0, 1));
}

#[test]
fn mmaps_engines_and_rdma_contexts_give_the_codes_of_docas_headers() {
    let (device, mut bytes) = (open(), [0u8; 8]);
    let (mmap, start) = (make!(doca_mmap_create()), bytes.as_mut_ptr().cast());
    gives!(DOCA_SUCCESS: doca_mmap_set_memrange(mmap, start, 8), doca_mmap_add_dev(mmap, device));
    gives!(DOCA_ERROR_NOT_PERMITTED:
        doca_mmap_set_memrange(mmap, start, 8),
        doca_mmap_dev_get_dpa_handle(mmap, device, &mut 0),
        doca_mmap_export_rdma(mmap, device, &mut std::ptr::null(), &mut 0),
    );
    let inventory = make!(doca_buf_inventory_create(1));
    gives!(DOCA_SUCCESS: doca_mmap_start(mmap), doca_buf_inventory_start(inventory));
    let buf = make!(doca_buf_inventory_buf_get_by_args(inventory, mmap, start, 8, start, 0));
    gives!(DOCA_ERROR_NOT_PERMITTED: doca_mmap_add_dev(mmap, device), doca_mmap_stop(mmap));
    gives!(DOCA_SUCCESS: doca_buf_dec_refcount(buf, null_mut()), doca_mmap_stop(mmap));

    let (rdma, engine) = (make!(doca_rdma_create(device)), make!(doca_pe_create()));
    gives!(DOCA_SUCCESS: doca_pe_connect_ctx(engine, doca_rdma_as_ctx(rdma)));
    gives!(DOCA_ERROR_NOT_PERMITTED: doca_pe_connect_ctx(engine, doca_rdma_as_ctx(rdma)));
    gives!(DOCA_ERROR_NOT_SUPPORTED:
        doca_rdma_set_send_queue_size(rdma, 1 << 30),
        doca_rdma_set_max_num_connections(rdma, 0),
        doca_rdma_get_recv_queue_size(rdma, &mut 0),
    );
    let depth: u32 = make!(doca_rdma_get_send_queue_size(rdma));
    assert_eq!(depth, 128);
}
