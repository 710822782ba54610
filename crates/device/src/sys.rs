//! DOCA's device functions.
#![allow(unsafe_code, reason = "it declares C functions")]

use core::ffi::c_char;

pub const FLUSH: u32 = 1;
pub const OPTIMIZE_REPORTS: u32 = 2;

/// Declares each function for the device. On the host, a unit test's fake device serves it.
///
/// A function is `safe` when all that it is given is handles and values.
macro_rules! device_functions {
    () => {};
    (safe fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?; $($rest:tt)*) => {
        device_functions!(@one [safe] [] $name($($argument: $type),*) $(-> $output)?);
        device_functions!($($rest)*);
    };
    (unsafe fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?; $($rest:tt)*) => {
        device_functions!(@one [unsafe] [unsafe] $name($($argument: $type),*) $(-> $output)?);
        device_functions!($($rest)*);
    };
    (@one [$safety:tt] [$($host:tt)?] $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?) => {
        #[cfg(target_os = "none")]
        unsafe extern "C" {
            pub $safety fn $name($($argument: $type),*) $(-> $output)?;
        }

        #[cfg(not(target_os = "none"))]
        #[allow(clippy::too_many_arguments, reason = "DOCA's own signature")]
        #[allow(unused_unsafe, reason = "only some of the functions take pointers")]
        pub $($host)? fn $name($($argument: $type),*) $(-> $output)? {
            // SAFETY: the fake's function asks no more of its pointers than DOCA's does.
            $crate::testing::serve(stringify!($name), |fake| unsafe { fake.$name($($argument),*) })
        }
    };
}

device_functions! {
    safe fn doca_dpa_dev_device_set(context: u64);
    safe fn doca_dpa_dev_thread_rank() -> u32;
    safe fn doca_dpa_dev_num_threads() -> u32;
    safe fn doca_dpa_dev_thread_get_local_storage() -> u64;
    safe fn doca_dpa_dev_yield();
    safe fn doca_dpa_dev_thread_reschedule();
    safe fn doca_dpa_dev_thread_retrigger();
    safe fn doca_dpa_dev_thread_finish();
    safe fn doca_dpa_dev_thread_notify(notification: u64);
    safe fn doca_dpa_dev_trace(a: u64, b: u64, c: u64, d: u64, e: u64);
    safe fn doca_dpa_dev_trace_flush();

    safe fn doca_dpa_dev_hash_table_add(table: u64, key: u32, value: u64);
    safe fn doca_dpa_dev_hash_table_remove(table: u64, key: u32);
    unsafe fn doca_dpa_dev_hash_table_find(table: u64, key: u32, value: *mut u64) -> i32;

    unsafe fn doca_dpa_dev_get_completion(completion: u64, element: *mut u64) -> i32;
    safe fn doca_dpa_dev_get_completion_type(element: u64) -> u32;
    safe fn doca_dpa_dev_get_completion_user_data(element: u64) -> u32;
    safe fn doca_dpa_dev_get_completion_immediate(element: u64) -> u32;
    safe fn doca_dpa_dev_rdma_completion_get_wr_index(element: u64) -> u32;
    safe fn doca_dpa_dev_completion_element_get_received_bytes(element: u64) -> u32;
    safe fn doca_dpa_dev_completion_element_get_error_syndrome(element: u64) -> u32;
    safe fn doca_dpa_dev_completion_element_get_vendor_error_syndrome(element: u64) -> u32;
    safe fn doca_dpa_dev_completion_ack(completion: u64, count: u64);
    safe fn doca_dpa_dev_completion_request_notification(completion: u64);

    unsafe fn doca_dpa_dev_sync_event_get(event: u64, value: *mut u64);
    safe fn doca_dpa_dev_sync_event_update_add(event: u64, value: u64);
    safe fn doca_dpa_dev_sync_event_update_set(event: u64, value: u64);
    safe fn doca_dpa_dev_sync_event_wait_gt(event: u64, value: u64, mask: u64);
    safe fn doca_dpa_dev_sync_event_post_wait_gt(queue: u64, event: u64, value: u64);
    safe fn doca_dpa_dev_sync_event_post_wait_ne(queue: u64, event: u64, value: u64);

    safe fn doca_dpa_dev_mmap_get_external_ptr(mmap: u32, address: u64) -> u64;
    safe fn doca_dpa_dev_post_memcpy(
        queue: u64, to_mmap: u32, to: u64, from_mmap: u32, from: u64, len: usize, flags: u32
    );

    safe fn doca_dpa_dev_rdma_post_receive(rdma: u64, mmap: u32, address: u64, len: usize);
    safe fn doca_dpa_dev_rdma_receive_ack(rdma: u64, count: u32);
    safe fn doca_dpa_dev_rdma_post_send(
        rdma: u64, connection: u32, mmap: u32, address: u64, len: usize, flags: u32
    );
    safe fn doca_dpa_dev_rdma_post_send_imm(
        rdma: u64, connection: u32, mmap: u32, address: u64, len: usize, immediate: u32, flags: u32
    );
    safe fn doca_dpa_dev_rdma_post_read(
        rdma: u64, connection: u32, to_mmap: u32, to: u64, from_mmap: u32, from: u64, len: usize,
        flags: u32
    );
    safe fn doca_dpa_dev_rdma_post_write(
        rdma: u64, connection: u32, to_mmap: u32, to: u64, from_mmap: u32, from: u64, len: usize,
        flags: u32
    );
    safe fn doca_dpa_dev_rdma_post_write_imm(
        rdma: u64, connection: u32, to_mmap: u32, to: u64, from_mmap: u32, from: u64, len: usize,
        immediate: u32, flags: u32
    );
    safe fn doca_dpa_dev_rdma_post_atomic_fetch_add(
        rdma: u64, connection: u32, mmap: u32, address: u64, value: u64, flags: u32
    );
    safe fn doca_dpa_dev_rdma_signal_set(rdma: u64, connection: u32, event: u64, value: u64);
    safe fn doca_dpa_dev_rdma_signal_add(rdma: u64, connection: u32, event: u64, value: u64);

    unsafe fn doca_dpa_dev_comch_consumer_get_completion(completion: u64, element: *mut u64) -> i32;
    unsafe fn doca_dpa_dev_comch_consumer_get_completion_imm(element: u64, len: *mut u32) -> *const u8;
    safe fn doca_dpa_dev_comch_consumer_completion_ack(completion: u64, count: u64);
    safe fn doca_dpa_dev_comch_consumer_completion_request_notification(completion: u64);
    safe fn doca_dpa_dev_comch_consumer_ack(consumer: u64, count: u32);
    safe fn doca_dpa_dev_comch_producer_is_consumer_empty(producer: u64, consumer: u32) -> i32;
    unsafe fn doca_dpa_dev_comch_producer_post_send_imm_only(
        producer: u64, consumer: u32, immediate: *const u8, immediate_len: u32, flags: u32
    );
    unsafe fn doca_dpa_dev_comch_producer_dma_copy(
        producer: u64, consumer: u32, to_mmap: u32, to: u64, from_mmap: u32, from: u64, len: usize,
        immediate: *const u8, immediate_len: u32, flags: u32
    );
}

#[cfg(target_os = "none")]
unsafe extern "C" {
    pub fn doca_dpa_dev_log(level: u32, format: *const c_char, ...);
    pub safe fn flexio_dev_error(code: u8) -> !;
}

#[cfg(not(target_os = "none"))]
pub unsafe fn doca_dpa_dev_log(_: u32, _: *const c_char, line: *const u8) {
    // SAFETY: the one caller passes a terminated string.
    let line = unsafe { core::ffi::CStr::from_ptr(line.cast()) }.to_string_lossy();
    crate::testing::serve("doca_dpa_dev_log", |fake| fake.log(&line))
}
