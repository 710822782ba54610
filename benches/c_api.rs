//! The baseline of the `api` group: an RDMA write through DOCA's C functions.
//!
//! Each write allocates and frees its task and its buffers.
#![allow(unsafe_code, reason = "this is what the safe API saves its users")]

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use doca_sys::*;

use crate::api::IN_FLIGHT;

/// Calls a function, and fails unless it returns `DOCA_SUCCESS`.
macro_rules! ok {
    ($call:expr) => {
        ensure!($call == DOCA_SUCCESS, stringify!($call))
    };
}

/// Calls a function that gives its result through its last argument.
macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = null_mut();
        ok!($function($($argument,)* &mut result));
        result
    }};
}

pub(crate) use {create, ok};

const NO_USER_DATA: doca_data = doca_data { u64_: 0 };
const ACCESS: u32 = DOCA_ACCESS_FLAG_LOCAL_READ_WRITE | DOCA_ACCESS_FLAG_RDMA_WRITE;

/// The count of writes that have succeeded.
static COMPLETED: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" fn on_completion(_: *mut doca_rdma_task_write, _: doca_data, _: doca_data) {
    // One thread makes all calls, so this needs no atomic instruction.
    COMPLETED.store(COMPLETED.load(Relaxed) + 1, Relaxed);
}

unsafe extern "C" fn on_failure(_: *mut doca_rdma_task_write, _: doca_data, _: doca_data) {}

/// Opens the first device.
pub fn open_device() -> Result<*mut doca_dev> {
    let (mut list, mut count) = (null_mut(), 0);
    // SAFETY: the list is read only if it has an element.
    unsafe {
        ok!(doca_devinfo_create_list(&mut list, &mut count));
        ensure!(count > 0, "there is no device");
        Ok(create!(doca_dev_open(*list)))
    }
}

/// Starts an RDMA context that can write, and that has room for so many connections.
///
/// # Safety
/// `device` and `engine` must be live.
pub unsafe fn start_rdma(
    device: *mut doca_dev,
    engine: *mut doca_pe,
    connections: u16,
) -> Result<*mut doca_rdma> {
    // SAFETY: the caller guarantees `device` and `engine`, and the context is new.
    unsafe {
        let rdma = create!(doca_rdma_create(device));
        ok!(doca_rdma_set_permissions(rdma, ACCESS));
        ok!(doca_rdma_set_max_num_connections(rdma, connections));
        ok!(doca_rdma_task_write_set_conf(
            rdma,
            Some(on_completion),
            Some(on_failure),
            IN_FLIGHT as u32
        ));
        ok!(doca_pe_connect_ctx(engine, doca_rdma_as_ctx(rdma)));
        ok!(doca_ctx_start(doca_rdma_as_ctx(rdma)));
        Ok(rdma)
    }
}

/// Connects two contexts of this process, and returns the requester's end of the connection.
///
/// # Safety
/// Both contexts must be live.
pub unsafe fn connect(
    requester: *mut doca_rdma,
    responder: *mut doca_rdma,
) -> Result<*mut doca_rdma_connection> {
    let export = |rdma| {
        let (mut descriptor, mut len) = (std::ptr::null(), 0);
        // SAFETY: the caller guarantees the context.
        let connection = unsafe { create!(doca_rdma_export(rdma, &mut descriptor, &mut len)) };
        Ok((connection, descriptor, len))
    };
    let (ours, our_descriptor, our_len) = export(requester)?;
    let (theirs, their_descriptor, their_len) = export(responder)?;
    // SAFETY: each descriptor is valid while its connection is.
    unsafe {
        ok!(doca_rdma_connect(requester, their_descriptor, their_len, ours));
        ok!(doca_rdma_connect(responder, our_descriptor, our_len, theirs));
    }
    Ok(ours)
}

/// The nanoseconds of one write. The process ends afterwards, so nothing is torn down.
pub fn write_time(operations: u64) -> Result<f64> {
    let words = Box::into_raw(Box::new([7u64, 0]));
    // SAFETY: each object is made before it is used, and the memory is never freed.
    unsafe {
        let device = open_device()?;
        let engine = create!(doca_pe_create());
        let local = create!(doca_mmap_create());
        ok!(doca_mmap_set_memrange(local, words.cast(), 16));
        ok!(doca_mmap_set_permissions(local, ACCESS));
        ok!(doca_mmap_add_dev(local, device));
        ok!(doca_mmap_start(local));
        let (mut descriptor, mut len) = (std::ptr::null(), 0);
        ok!(doca_mmap_export_rdma(local, device, &mut descriptor, &mut len));
        let remote = create!(doca_mmap_create_from_export(null_mut(), descriptor, len, device));
        let inventory = create!(doca_buf_inventory_create(2 * IN_FLIGHT));
        ok!(doca_buf_inventory_start(inventory));
        let requester = start_rdma(device, engine, 1)?;
        let connection = connect(requester, start_rdma(device, engine, 1)?)?;

        let (source, target) = (words.cast(), words.byte_add(8).cast());
        let start = Instant::now();
        let mut in_flight = VecDeque::with_capacity(IN_FLIGHT);
        for submitted in 0..operations {
            if let Some(oldest) = submitted.checked_sub(IN_FLIGHT as u64) {
                let has_ended = || COMPLETED.load(Relaxed) > oldest;
                let ends = |_| has_ended() || doca_pe_progress(engine) != 0 && has_ended();
                ensure!((0..1000).any(ends), "a write has failed");
                let (task, from, to) = in_flight.pop_front().context("none is in flight")?;
                doca_task_free(task);
                ok!(doca_buf_dec_refcount(from, null_mut()));
                ok!(doca_buf_dec_refcount(to, null_mut()));
            }
            let from =
                create!(doca_buf_inventory_buf_get_by_args(inventory, local, source, 8, source, 8));
            let to = create!(doca_buf_inventory_buf_get_by_args(
                inventory, remote, target, 8, target, 0
            ));
            let task = doca_rdma_task_write_as_task(create!(doca_rdma_task_write_allocate_init(
                requester,
                connection,
                from,
                to,
                NO_USER_DATA
            )));
            ok!(doca_task_submit(task));
            in_flight.push_back((task, from, to));
        }
        let time = start.elapsed().as_secs_f64() * 1e9 / operations as f64;
        ensure!(words.read_volatile() == [7, 7], "the write has not landed");
        Ok(time)
    }
}
