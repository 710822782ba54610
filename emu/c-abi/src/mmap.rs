//! `doca_mmap.h` and `doca_buf_array.h`

use std::ffi::c_void;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{BufArray, Dpa, HostMemory, Id, Mmap, Permissions, with};

use crate::argument::{Bytes, Dev, Info, Out, UserData, lend, opaque, plain};

opaque!(Mmap = doca_mmap, BufArray = doca_buf_arr);
plain!(c::doca_mmap_memrange_free_cb_t);

export! {
    /// Makes a memory map. Its setters come before its start.
    fn doca_mmap_create(mmap: Out<Id<Mmap>>) {
        mmap.set(with(|state| state.mmap_create())?)
    }

    /// Makes a started map of the memory that a peer exported. The user data may be null.
    fn doca_mmap_create_from_export(
        user_data: *mut c::doca_data, descriptor: Bytes, size: usize, dev: Dev, mmap: Out<Id<Mmap>>
    ) {
        // SAFETY: the caller vouches for the pointer, and both members fill the union.
        let user_data = unsafe { user_data.as_ref().map_or(0, |data| data.u64_) };
        with(|state| {
            let id = state.mmap_import(&descriptor.descriptor(size)?, dev.0)?;
            state.mmap(id)?.user_data = user_data;
            mmap.set(id)
        })
    }

    /// Sets who may do what, with flags of enum doca_access_flag.
    fn doca_mmap_set_permissions(mmap: Id<Mmap>, access: u32) {
        with(|state| state.mmap_set_permissions(mmap, Permissions(access)))
    }

    /// Gives the mmap a range of the host's memory, which must stay valid until the stop.
    fn doca_mmap_set_memrange(mmap: Id<Mmap>, address: *mut c_void, size: usize) {
        // SAFETY: that is DOCA's contract with the caller.
        let memory = unsafe { HostMemory::new(address.cast(), size) };
        with(|state| state.mmap_set_host_range(mmap, memory))
    }

    /// Gives the mmap a range of a DPA's heap. Such a map takes no doca_mmap_add_dev.
    fn doca_mmap_set_dpa_memrange(mmap: Id<Mmap>, dpa: Id<Dpa>, address: u64, size: usize) {
        with(|state| state.mmap_set_heap_range(mmap, dpa, address, size as u64))
    }

    /// The mmap's range.
    fn doca_mmap_get_memrange(mmap: Id<Mmap>, address: Out<*mut c_void>, size: Out<usize>) {
        let (start, len) = with(|state| state.mmap(mmap)?.range())?;
        address.set(std::ptr::with_exposed_provenance_mut(start as usize))?;
        size.set(len as usize)
    }

    /// Lets a device use it.
    fn doca_mmap_add_dev(mmap: Id<Mmap>, dev: Dev) {
        with(|state| state.mmap_add_function(mmap, dev.0))
    }

    /// Sets the user data.
    fn doca_mmap_set_user_data(mmap: Id<Mmap>, user_data: UserData) {
        with(|state| state.mmap(mmap).map(|mmap| mmap.user_data = user_data.0))
    }

    /// Gives what `doca_mmap_set_user_data` has set, or the default.
    fn doca_mmap_get_user_data(mmap: Id<Mmap>, user_data: Out<UserData>) {
        user_data.set(UserData(with(|state| Ok(state.mmap(mmap)?.user_data))?))
    }

    /// Starts the mmap.
    fn doca_mmap_start(mmap: Id<Mmap>) {
        with(|state| state.mmap_start(mmap))
    }

    /// The handle by which a kernel names the mmap.
    fn doca_mmap_dev_get_dpa_handle(mmap: Id<Mmap>, dev: Dev, handle: Out<u32>) {
        handle.set(with(|state| state.mmap_handle(mmap, dev.0))?)
    }

    /// The descriptor for peers. The map needs an RDMA permission, and owns the bytes until its stop.
    fn doca_mmap_export_rdma(mmap: Id<Mmap>, dev: Dev, descriptor: Out<*mut c_void>, size: Out<usize>) {
        with(|state| lend(state.mmap_export(mmap, dev.0)?, &descriptor, &size))
    }

    /// The descriptor for the other side of the PCI bus. The map owns the bytes until its stop.
    fn doca_mmap_export_pci(mmap: Id<Mmap>, dev: Dev, descriptor: Out<*mut c_void>, size: Out<usize>) {
        with(|state| lend(state.mmap_export_pci(mmap, dev.0)?, &descriptor, &size))
    }

    fn doca_mmap_cap_is_export_pci_supported(_info: Info, supported: Out<u8>) {
        supported.set(1)
    }

    fn doca_mmap_cap_is_create_from_export_pci_supported(_info: Info, supported: Out<u8>) {
        supported.set(1)
    }

    /// Whether the mmap has been exported.
    fn doca_mmap_get_exported(mmap: Id<Mmap>, exported: Out<u8>) {
        exported.set(with(|state| Ok(state.mmap(mmap)?.is_exported()))?.into())
    }

    /// Whether the mmap stands for a peer's memory.
    fn doca_mmap_get_from_export(mmap: Id<Mmap>, imported: Out<u8>) {
        imported.set(with(|state| Ok(state.mmap(mmap)?.is_imported()))?.into())
    }

    /// Whether it was imported over PCI.
    fn dpa_emu_mmap_get_from_pci(mmap: Id<Mmap>, is_from_pci: Out<u8>) {
        is_from_pci.set(with(|state| Ok(state.mmap(mmap)?.is_imported_over_pci()))?.into())
    }

    /// Stops the mmap. Nothing touches its memory afterwards, and its descriptor is invalid.
    fn doca_mmap_stop(mmap: Id<Mmap>) {
        with(|state| state.mmap_stop(mmap))
    }

    /// Stops and frees the mmap.
    fn doca_mmap_destroy(mmap: Id<Mmap>) {
        let (callback, range) = with(|state| {
            let found = state.mmap(mmap).map(|mmap| (mmap.free_callback(), mmap.range().ok()))?;
            state.mmap_destroy(mmap).map(|()| found)
        })?;
        if let Some(([function, user], (start, len))) = callback.zip(range) {
            let pointer = std::ptr::with_exposed_provenance_mut::<c_void>;
            // SAFETY: this is the address that `doca_mmap_set_free_cb` stored, and the program vouches for it.
            unsafe {
                let function = std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void, usize, *mut c_void)>(function);
                function(pointer(start as usize), len as usize, pointer(user));
            }
        }
        Ok(())
    }

    /// Makes an array of buffers for kernels.
    fn doca_buf_arr_create(count: usize, array: Out<Id<BufArray>>) {
        array.set(with(|state| state.buf_array_create(count as u64))?)
    }

    /// Makes the array's buffers slices of a map, each of this size, from this offset on.
    fn doca_buf_arr_set_params(array: Id<BufArray>, mmap: Id<Mmap>, size: usize, offset: u64) {
        with(|state| state.buf_array_set_memory(array, mmap, size as u64, offset))
    }

    /// Says whose kernels will use the array.
    fn doca_buf_arr_set_target_dpa(array: Id<BufArray>, dpa: Id<Dpa>) {
        with(|state| state.buf_array_set_dpa(array, dpa))
    }

    /// Starts the array. Its map must be started first.
    fn doca_buf_arr_start(array: Id<BufArray>) {
        with(|state| state.buf_array_start(array))
    }

    /// The handle by which a kernel names the array.
    fn doca_buf_arr_get_dpa_handle(array: Id<BufArray>, handle: Out<u64>) {
        handle.set(with(|state| state.buf_array_handle(array))?)
    }

    /// Stops the array.
    fn doca_buf_arr_stop(array: Id<BufArray>) {
        with(|state| state.buf_array_stop(array))
    }

    /// Stops and frees the array.
    fn doca_buf_arr_destroy(array: Id<BufArray>) {
        with(|state| state.buf_array_destroy(array))
    }

    /// The number of buffers that lie in the mmap.
    fn doca_mmap_get_num_bufs(mmap: Id<Mmap>, count: Out<u32>) {
        count.set(with(|state| Ok(state.mmap(mmap)?.bufs))?)
    }

    fn doca_mmap_rm_dev(mmap: Id<Mmap>, dev: Dev) {
        with(|state| state.mmap_remove_function(mmap, dev.0))
    }

    fn doca_mmap_set_max_num_devices(mmap: Id<Mmap>, count: u32) {
        with(|state| state.mmap_set_function_limit(mmap, count))
    }

    fn doca_mmap_get_max_num_devices(mmap: Id<Mmap>, count: Out<u32>) {
        count.set(with(|state| Ok(state.mmap(mmap)?.function_limit()))?)
    }

    fn doca_mmap_set_free_cb(mmap: Id<Mmap>, callback: c::doca_mmap_memrange_free_cb_t, user: *mut c_void) {
        let callback = callback.ok_or_else(|| InvalidValue.because("`callback` is null"))?;
        with(|state| state.mmap_set_free_callback(mmap, [callback as usize, user.expose_provenance()]))
    }

    fn doca_mmap_enable_thread_safety(mmap: Id<Mmap>) {
        with(|state| state.mmap_set_thread_safe(mmap))
    }
}
