//! `doca_dpa.h`: the context, its output and its memory.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use dpa_emu::{
    Dpa, HashTable, HeapAccess, Id, LogLevel, MAX_LAUNCH_THREADS, Result, UNITS, WATCHDOG_WARNING,
    access_heap, with,
};

use crate::argument::{Bytes, Dev, Info, Out, opaque};

opaque!(Dpa = doca_dpa, HashTable = doca_dpa_hash_table);

/// Answers a question about the hardware.
fn constant<T>(dpa: Id<Dpa>, value: T) -> Result<T> {
    with(|state| state.dpa(dpa).map(|_| value))
}

fn set_file(dpa: Id<Dpa>, traces: bool, path: &str) -> Result<()> {
    with(|state| state.dpa_output_to_set_up(dpa)?.set_file(traces, path.as_ref()))
}

/// Writes `text` to a buffer whose size is at `size`, and leaves the length of the text there.
pub(crate) fn give_text(text: &str, buffer: &Bytes<c_char>, size: NonNull<u32>) -> Result<()> {
    // SAFETY: the caller vouched for the pointer.
    let room = unsafe { size.replace(text.len() as u32) };
    buffer.set_text(room, text)
}

fn get_file(dpa: Id<Dpa>, traces: bool, path: &Bytes<c_char>, size: NonNull<u32>) -> Result<()> {
    let file = with(|state| Ok(state.dpa(dpa)?.output().file(traces)))?;
    give_text(&file.unwrap_or_default().to_string_lossy(), path, size)
}

export! {
    /// Succeeds if the device has a DPA.
    fn doca_dpa_cap_is_supported(_info: Info) {
        Ok(())
    }

    /// Makes a context. It can only be started on a physical function.
    fn doca_dpa_create(dev: Dev, dpa: Out<Id<Dpa>>) {
        dpa.set(with(|state| state.dpa_create(dev.0))?)
    }

    /// Loads the context's app.
    fn doca_dpa_start(dpa: Id<Dpa>) {
        with(|state| state.dpa_start(dpa))
    }

    /// Ends its kernels and frees its heap. Its threads, completions and extensions must go first.
    fn doca_dpa_stop(dpa: Id<Dpa>) {
        with(|state| state.dpa_stop(dpa))
    }

    /// Stops and frees it.
    fn doca_dpa_destroy(dpa: Id<Dpa>) {
        with(|state| state.dpa_destroy(dpa))
    }

    /// Makes a started context on another function, with the same kernels and heap.
    fn doca_dpa_device_extend(dpa: Id<Dpa>, dev: Dev, extended: Out<Id<Dpa>>) {
        extended.set(with(|state| state.dpa_extend(dpa, dev.0))?)
    }

    /// The handle for doca_dpa_dev_device_set.
    fn doca_dpa_get_dpa_handle(dpa: Id<Dpa>, handle: Out<u64>) {
        handle.set(with(|state| state.dpa_handle(dpa))?)
    }

    /// Gives DOCA_ERROR_BAD_STATE once a kernel has faulted.
    fn doca_dpa_peek_at_last_error(dpa: Id<Dpa>) {
        with(|state| state.check_alive(dpa))
    }

    /// The most threads of one launch.
    fn doca_dpa_get_max_threads_per_kernel(dpa: Id<Dpa>, threads: Out<u32>) {
        threads.set(constant(dpa, MAX_LAUNCH_THREADS)?)
    }

    /// How long a kernel may run at a stretch.
    fn doca_dpa_get_kernel_max_run_time(dpa: Id<Dpa>, seconds: Out<u64>) {
        seconds.set(constant(dpa, WATCHDOG_WARNING.as_secs())?)
    }

    /// The number of cores.
    fn doca_dpa_get_core_num(dpa: Id<Dpa>, cores: Out<u32>) {
        cores.set(constant(dpa, UNITS.cores)?)
    }

    /// The execution units of each core.
    fn doca_dpa_get_num_eus_per_core(dpa: Id<Dpa>, units: Out<u32>) {
        units.set(constant(dpa, UNITS.per_core)?)
    }

    /// The execution units that the program may use.
    fn doca_dpa_get_total_num_eus_available(dpa: Id<Dpa>, units: Out<u32>) {
        units.set(constant(dpa, UNITS.available)?)
    }

    /// Sets the least important level of kernels' messages that is shown. Call it before the start.
    fn doca_dpa_set_log_level(dpa: Id<Dpa>, level: u32) {
        with(|state| state.dpa_output_to_set_up(dpa)?.set_level(LogLevel(level)))
    }

    /// Gives what `doca_dpa_set_log_level` has set, or the default.
    fn doca_dpa_get_log_level(dpa: Id<Dpa>, level: Out<u32>) {
        level.set(with(|state| Ok(state.dpa(dpa)?.output().level().0))?)
    }

    /// Sends kernels' messages to a file in place of standard output. Call it before the start.
    fn doca_dpa_log_file_set_path(dpa: Id<Dpa>, path: String) {
        set_file(dpa, false, &path)
    }

    /// The log file's path. The size goes in as the buffer's, and comes out as the path's.
    fn doca_dpa_log_file_get_path(dpa: Id<Dpa>, path: Bytes<c_char>, size: NonNull<u32>) {
        get_file(dpa, false, &path, size)
    }

    /// Sends kernels' traces to a file in place of standard output. Call it before the start.
    fn doca_dpa_trace_file_set_path(dpa: Id<Dpa>, path: String) {
        set_file(dpa, true, &path)
    }

    /// The trace file's path. The size goes in as the buffer's, and comes out as the path's.
    fn doca_dpa_trace_file_get_path(dpa: Id<Dpa>, path: Bytes<c_char>, size: NonNull<u32>) {
        get_file(dpa, true, &path, size)
    }

    /// Allocates memory in the DPA's heap. It is not zeroed.
    fn doca_dpa_mem_alloc(dpa: Id<Dpa>, size: usize, address: Out<u64>) {
        address.set(0)?;
        address.set(dpa_emu::allocate_heap(dpa, size as u64)?)
    }

    /// Frees it.
    fn doca_dpa_mem_free(dpa: Id<Dpa>, address: u64) {
        with(|state| state.heap_free(dpa, address))
    }

    /// Copies from the host to the heap.
    fn doca_dpa_h2d_memcpy(dpa: Id<Dpa>, to: u64, from: Bytes<c_void>, size: usize) {
        let from = from.shared(size)?;
        access_heap(dpa, to, size as u64, HeapAccess::Write, |to| to.copy_from(from))
    }

    /// Copies from the heap to the host.
    fn doca_dpa_d2h_memcpy(dpa: Id<Dpa>, to: Bytes<c_void>, from: u64, size: usize) {
        let to = to.shared(size)?;
        access_heap(dpa, from, size as u64, HeapAccess::Read, |from| to.copy_from(from))
    }

    /// Fills a range of the heap with one byte.
    fn doca_dpa_memset(dpa: Id<Dpa>, address: u64, byte: i32, size: usize) {
        access_heap(dpa, address, size as u64, HeapAccess::Write, |bytes| bytes.fill(byte as u8))
    }

    /// Makes a hash table for kernels. The capacity is rounded up to a power of two.
    fn doca_dpa_hash_table_create(dpa: Id<Dpa>, capacity: u32, table: Out<Id<HashTable>>) {
        table.set(with(|state| state.hash_table_create(dpa, capacity))?)
    }

    /// The handle by which a kernel names the table.
    fn doca_dpa_hash_table_get_dpa_handle(table: Id<HashTable>, handle: Out<u64>) {
        handle.set(with(|state| state.hash_table_handle(table))?)
    }

    /// Frees the table.
    fn doca_dpa_hash_table_destroy(table: Id<HashTable>) {
        with(|state| state.hash_table_destroy(table))
    }
}
