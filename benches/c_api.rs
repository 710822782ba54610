//! The same write through DOCA's C functions, with a task and buffers taken and given back each time.
#![allow(unsafe_code, reason = "this is what the safe API saves its users")]

use std::ptr::null_mut;
use std::time::Instant;

use anyhow::{Result, ensure};
use doca_sys::*;

macro_rules! ok {
    ($call:expr) => {
        ensure!($call == DOCA_SUCCESS, stringify!($call))
    };
}

/// Calls a function that gives its result through its last argument.
macro_rules! made {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = null_mut();
        ok!($function($($argument,)* &mut result));
        result
    }};
}

const NOTHING: doca_data = doca_data { u64_: 0 };
const ACCESS: u32 = DOCA_ACCESS_FLAG_LOCAL_READ_WRITE | DOCA_ACCESS_FLAG_RDMA_WRITE;

unsafe extern "C" fn ended(_: *mut doca_rdma_task_write, _: doca_data, _: doca_data) {}

/// In nanoseconds. The process ends after it, so nothing is torn down.
pub fn write_time(operations: u64) -> Result<f64> {
    let words = Box::into_raw(Box::new([7u64, 0]));
    // SAFETY: each object is made before it is used, and the memory is never freed.
    unsafe {
        let (mut list, mut count) = (null_mut(), 0);
        ok!(doca_devinfo_create_list(&mut list, &mut count));
        let (device, engine, local) =
            (made!(doca_dev_open(*list)), made!(doca_pe_create()), made!(doca_mmap_create()));
        ok!(doca_mmap_set_memrange(local, words.cast(), 16));
        ok!(doca_mmap_set_permissions(local, ACCESS));
        ok!(doca_mmap_add_dev(local, device));
        ok!(doca_mmap_start(local));
        let (mut descriptor, mut len) = (std::ptr::null(), 0);
        ok!(doca_mmap_export_rdma(local, device, &mut descriptor, &mut len));
        let remote = made!(doca_mmap_create_from_export(null_mut(), descriptor, len, device));
        let inventory = made!(doca_buf_inventory_create(2));
        ok!(doca_buf_inventory_start(inventory));
        let mut sides = [(null_mut(), null_mut(), descriptor, len); 2];
        for (rdma, connection, descriptor, len) in &mut sides {
            *rdma = made!(doca_rdma_create(device));
            ok!(doca_rdma_set_permissions(*rdma, ACCESS));
            ok!(doca_rdma_task_write_set_conf(*rdma, Some(ended), Some(ended), 1));
            ok!(doca_pe_connect_ctx(engine, doca_rdma_as_ctx(*rdma)));
            ok!(doca_ctx_start(doca_rdma_as_ctx(*rdma)));
            *connection = made!(doca_rdma_export(*rdma, descriptor, len));
        }
        for [(rdma, connection, ..), (.., descriptor, len)] in [sides, [sides[1], sides[0]]] {
            ok!(doca_rdma_connect(rdma, descriptor, len, connection));
        }

        let (source, target, start) = (words.cast(), words.byte_add(8).cast(), Instant::now());
        for _ in 0..operations {
            let from =
                made!(doca_buf_inventory_buf_get_by_args(inventory, local, source, 8, source, 8));
            let to =
                made!(doca_buf_inventory_buf_get_by_args(inventory, remote, target, 8, target, 0));
            let task = doca_rdma_task_write_as_task(made!(doca_rdma_task_write_allocate_init(
                sides[0].0, sides[0].1, from, to, NOTHING
            )));
            ok!(doca_task_submit(task));
            ensure!((0..1000).any(|_| doca_pe_progress(engine) != 0), "the write has not ended");
            ok!(doca_task_get_status(task));
            doca_task_free(task);
            ok!(doca_buf_dec_refcount(from, null_mut()));
            ok!(doca_buf_dec_refcount(to, null_mut()));
        }
        let time = start.elapsed().as_secs_f64() * 1e9 / operations as f64;
        ensure!(words.read_volatile() == [7, 7], "the write has not landed");
        Ok(time)
    }
}
