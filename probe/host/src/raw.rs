//! DOCA's C functions, for the experiments that the safe API would spoil.
//!
//! Nothing that is made here is torn down, since the experiment's process ends with it.
#![allow(unsafe_code, reason = "it calls C")]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use doca::sys::*;
use doca::{Code, Device, Result};

use crate::rig::Rig;

/// Calls a function of DOCA, and gives its code.
macro_rules! code {
    ($function:ident($($argument:expr),*)) => {{
        #[allow(unsafe_code, reason = "it calls C")]
        // SAFETY: each pointer is of an object or of memory that lasts until the experiment's end.
        doca::Code(unsafe { doca::sys::$function($($argument),*) })
    }};
}

/// Calls a function of DOCA that must succeed. After a semicolon, gives what its last argument gets.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        doca::Error::check(stringify!($function), code!($function($($argument),*)).0)?
    };
    ($function:ident($($argument:expr),*);) => {{
        let mut result = Default::default();
        call!($function($($argument,)* &mut result));
        result
    }};
}

pub const SUCCESS: &str = "DOCA_SUCCESS";
const NO_DATA: doca_data = doca_data { u64_: 0 };
const TASKS: u32 = 1024;

/// The sends that have succeeded, and the tasks that have failed.
pub static SENT: AtomicU32 = AtomicU32::new(0);
pub static FAILED: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_sent<T>(_: *mut T, _: doca_data, _: doca_data) {
    SENT.fetch_add(1, Relaxed);
}

extern "C" fn count_failed<T>(_: *mut T, _: doca_data, _: doca_data) {
    FAILED.fetch_add(1, Relaxed);
}

pub extern "C" fn ignore<T>(_: *mut T, _: doca_data, _: doca_data) {}

/// An mmap of `len` bytes at `start` that has yet to be started.
pub fn mmap(device: &Device, start: *const u8, len: usize) -> Result<*mut doca_mmap> {
    std::mem::forget(device.clone());
    let mmap = call!(doca_mmap_create(););
    call!(doca_mmap_set_memrange(mmap, start.cast_mut().cast(), len));
    call!(doca_mmap_set_permissions(mmap, DOCA_ACCESS_FLAG_LOCAL_READ_WRITE));
    call!(doca_mmap_add_dev(mmap, device.as_raw()));
    Ok(mmap)
}

pub fn context_of(rdma: *mut doca_rdma) -> *mut doca_ctx {
    // SAFETY: the context lasts until the experiment's end.
    unsafe { doca_rdma_as_ctx(rdma) }
}

/// Two connected RDMA contexts of the host with DOCA's default settings, whose tasks are never freed.
pub struct HostPair {
    engine: *mut doca_pe,
    pub sender: *mut doca_rdma,
    receiver: *mut doca_rdma,
    connection: *mut doca_rdma_connection,
    mmap: *mut doca_mmap,
    inventory: *mut doca_buf_inventory,
    bytes: *mut u8,
}

impl HostPair {
    pub fn new(rig: &Rig, configure: impl Fn(*mut doca_rdma) -> Result<()>) -> Result<Self> {
        let (device, bytes) = (rig.rdma_device()?, vec![0u8; 16].leak().as_mut_ptr());
        let (mmap, engine) = (mmap(&device, bytes, 16)?, call!(doca_pe_create();));
        call!(doca_mmap_start(mmap));
        let inventory = call!(doca_buf_inventory_create(2 * TASKS as usize););
        call!(doca_buf_inventory_start(inventory));
        let start = || -> Result<_> {
            let rdma = call!(doca_rdma_create(device.as_raw()););
            call!(doca_rdma_set_grh_enabled(rdma, 1));
            if let Some(index) = rig.0.gid_index {
                call!(doca_rdma_set_gid_index(rdma, index));
            }
            configure(rdma)?;
            call!(doca_rdma_task_send_set_conf(rdma, Some(count_sent), Some(count_failed), TASKS));
            call!(doca_rdma_task_receive_set_conf(rdma, Some(ignore), Some(count_failed), 1));
            call!(doca_pe_connect_ctx(engine, context_of(rdma)));
            call!(doca_ctx_start(context_of(rdma)));
            let (mut descriptor, mut len) = (std::ptr::null(), 0);
            let connection = call!(doca_rdma_export(rdma, &mut descriptor, &mut len););
            Ok((rdma, connection, descriptor, len))
        };
        let ends = [start()?, start()?];
        for ((rdma, connection, ..), (.., descriptor, len)) in
            [(ends[0], ends[1]), (ends[1], ends[0])]
        {
            call!(doca_rdma_connect(rdma, descriptor, len, connection));
        }
        let [(sender, connection, ..), (receiver, ..)] = ends;
        Ok(Self { engine, sender, receiver, connection, mmap, inventory, bytes })
    }

    fn buf(&self, offset: usize, data_len: usize) -> Result<*mut doca_buf> {
        let start = self.bytes.wrapping_add(offset).cast();
        Ok(
            call!(doca_buf_inventory_buf_get_by_args(self.inventory, self.mmap, start, 8, start, data_len);),
        )
    }

    /// Submits a send, and gives the code of that.
    pub fn send(&self) -> Result<Code> {
        let buf = self.buf(0, 8)?;
        let task =
            call!(doca_rdma_task_send_allocate_init(self.sender, self.connection, buf, NO_DATA););
        Ok(code!(doca_task_submit(doca_rdma_task_send_as_task(task))))
    }

    pub fn post_receive(&self) -> Result<()> {
        let buf = self.buf(8, 0)?;
        let task = call!(doca_rdma_task_receive_allocate_init(self.receiver, buf, NO_DATA););
        call!(doca_task_submit(doca_rdma_task_receive_as_task(task)));
        Ok(())
    }

    /// Makes progress until a send has ended, or for `limit`.
    pub fn progress(&self, limit: Duration) {
        progress_until(self.engine, limit, || SENT.load(Relaxed) + FAILED.load(Relaxed) > 0);
    }
}

/// Makes progress until `is_done`, or for `limit`. Returns whether it is done.
pub fn progress_until(
    engine: *mut doca_pe,
    limit: Duration,
    mut is_done: impl FnMut() -> bool,
) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() > limit {
            return false;
        }
        // SAFETY: the engine lasts until the experiment's end.
        unsafe { doca_pe_progress(engine) };
    }
    true
}
