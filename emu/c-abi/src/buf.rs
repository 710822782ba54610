//! `doca_buf.h` and `doca_buf_inventory.h`

use std::ffi::c_void;

use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{Buf, Dpa, HeapAccess, Id, Inventory, Mmap, Result, Shared, access_heap, with};

use crate::argument::{Maybe, Out, UserData, opaque};

opaque!(Buf = doca_buf, Inventory = doca_buf_inventory);

fn read(buf: Id<Buf>) -> Result<Buf> {
    with(|state| state.buf(buf).copied())
}

fn list(buf: Id<Buf>) -> Result<Vec<Id<Buf>>> {
    read(buf).and_then(|_| with(|state| Ok(state.buf_list(buf).collect())))
}

fn range(start: *mut c_void, len: usize) -> (u64, u64) {
    (start.expose_provenance() as u64, len as u64)
}

fn pointer(address: u64) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

/// The start of a buffer of the host's memory, for the length of one call.
fn first_bytes<'a>(id: Id<Buf>, size: usize, is_written: bool) -> Result<Shared<'a>> {
    let Buf { mmap, head, len, .. } = read(id)?;
    dpa_emu::require!(
        InvalidValue,
        size as u64 <= len,
        "{size} bytes do not fit in {id}, which has {len}"
    )?;
    with(|state| state.mmap(mmap)?.check_host_access(is_written))?;
    // SAFETY: the buffer lies in a started mmap, which the program keeps while it uses the buffer.
    Ok(unsafe { Shared::from_raw(pointer(head).cast(), size) })
}

export! {
    /// Where the buffer's range begins.
    fn doca_buf_get_head(buf: Id<Buf>, head: Out<*mut c_void>) {
        head.set(pointer(read(buf)?.head))
    }

    /// The length of the buffer's range.
    fn doca_buf_get_len(buf: Id<Buf>, len: Out<usize>) {
        len.set(read(buf)?.len as usize)
    }

    /// Where the buffer's data begins.
    fn doca_buf_get_data(buf: Id<Buf>, data: Out<*mut c_void>) {
        data.set(pointer(read(buf)?.data))
    }

    /// The length of the buffer's data.
    fn doca_buf_get_data_len(buf: Id<Buf>, len: Out<usize>) {
        len.set(read(buf)?.data_len as usize)
    }

    /// Moves the buffer's data window. That is checked when a task uses it.
    fn doca_buf_set_data(buf: Id<Buf>, data: *mut c_void, len: usize) {
        with(|state| state.buf(buf).map(|buf| (buf.data, buf.data_len) = range(data, len)))
    }

    /// Sets the length of its data.
    fn doca_buf_set_data_len(buf: Id<Buf>, len: usize) {
        with(|state| state.buf(buf).map(|buf| buf.data_len = len as u64))
    }

    /// Empties the buffer, so that it can be filled again.
    fn doca_buf_reset_data_len(buf: Id<Buf>) {
        with(|state| state.buf(buf).map(|buf| buf.data_len = 0))
    }

    /// Adds a reference, and gives the count from before unless `count` is null.
    fn doca_buf_inc_refcount(buf: Id<Buf>, count: Maybe<Out<u16>>) {
        let before = with(|state| state.buf_retain(buf))?;
        count.0.map_or(Ok(()), |count| count.set(before))
    }

    /// Drops a reference. The last one returns the buffer, and the rest of its list, to the inventory.
    fn doca_buf_dec_refcount(buf: Id<Buf>, count: Maybe<Out<u16>>) {
        let before = with(|state| state.buf_release(buf))?;
        count.0.map_or(Ok(()), |count| count.set(before))
    }

    /// The number of the buffer's references.
    fn doca_buf_get_refcount(buf: Id<Buf>, count: Out<u16>) {
        count.set(read(buf)?.references)
    }

    /// Appends one list to another. Each is named by its head.
    fn doca_buf_chain_list(first: Id<Buf>, second: Id<Buf>) {
        with(|state| state.buf_chain(first, second))
    }

    /// As `doca_buf_chain_list`, for a caller that knows the last buffer of the first list.
    fn doca_buf_chain_list_tail(first: Id<Buf>, last: Id<Buf>, second: Id<Buf>) {
        InvalidValue.unless(list(first)?.last() == Some(&last), "`last` is not the end of the list")?;
        with(|state| state.buf_chain(first, second))
    }

    /// Cuts a list in two, before `second`.
    fn doca_buf_unchain_list(first: Id<Buf>, second: Id<Buf>) {
        with(|state| state.buf_unchain(first, second))
    }

    /// The next buffer of the buffer's list, or null.
    fn doca_buf_get_next_in_list(buf: Id<Buf>, next: Out<Id<Buf>>) {
        next.set(read(buf)?.next.unwrap_or_default())
    }

    /// The last buffer of the buffer's list.
    fn doca_buf_get_last_in_list(buf: Id<Buf>, last: Out<Id<Buf>>) {
        last.set(list(buf)?.pop().unwrap_or(buf))
    }

    /// The number of buffers from this one on.
    fn doca_buf_get_list_len(buf: Id<Buf>, len: Out<u32>) {
        len.set(list(buf)?.len() as u32)
    }

    /// Whether no buffer comes before the buffer.
    fn doca_buf_is_first_in_list(buf: Id<Buf>, answer: Out<u8>) {
        answer.set(read(buf)?.previous.is_none().into())
    }

    /// Whether no buffer comes after the buffer.
    fn doca_buf_is_last_in_list(buf: Id<Buf>, answer: Out<u8>) {
        answer.set(read(buf)?.next.is_none().into())
    }

    /// Whether the buffer is chained to any other.
    fn doca_buf_is_in_list(buf: Id<Buf>, answer: Out<u8>) {
        answer.set(read(buf).map(|buf| buf.previous.or(buf.next))?.is_some().into())
    }

    /// Makes an inventory of this many buffers.
    fn doca_buf_inventory_create(size: usize, inventory: Out<Id<Inventory>>) {
        inventory.set(with(|state| state.inventory_create(size))?)
    }

    /// Lets buffers be drawn from the inventory.
    fn doca_buf_inventory_start(inventory: Id<Inventory>) {
        with(|state| state.inventory_set_started(inventory, true))
    }

    /// Lets no more buffers be drawn from the inventory.
    fn doca_buf_inventory_stop(inventory: Id<Inventory>) {
        with(|state| state.inventory_set_started(inventory, false))
    }

    /// Frees the inventory. All its buffers must be back.
    fn doca_buf_inventory_destroy(inventory: Id<Inventory>) {
        with(|state| state.inventory_destroy(inventory))
    }

    /// Gives the inventory this many more buffers.
    fn doca_buf_inventory_expand(inventory: Id<Inventory>, more: u32) {
        with(|state| state.inventory(inventory).map(|inventory| inventory.size = inventory.size.saturating_add(more)))
    }

    /// The number of the inventory's buffers.
    fn doca_buf_inventory_get_num_elements(inventory: Id<Inventory>, count: Out<u32>) {
        count.set(with(|state| Ok(state.inventory(inventory)?.size))?)
    }

    /// The number of free buffers.
    fn doca_buf_inventory_get_num_free_elements(inventory: Id<Inventory>, count: Out<u32>) {
        count.set(with(|state| state.inventory(inventory).map(|inventory| inventory.size - inventory.used))?)
    }

    /// Sets the user data.
    fn doca_buf_inventory_set_user_data(inventory: Id<Inventory>, user_data: UserData) {
        with(|state| state.inventory(inventory).map(|inventory| inventory.user_data = user_data.0))
    }

    /// Gives what `doca_buf_inventory_set_user_data` has set, or the default.
    fn doca_buf_inventory_get_user_data(inventory: Id<Inventory>, user_data: Out<UserData>) {
        user_data.set(UserData(with(|state| Ok(state.inventory(inventory)?.user_data))?))
    }

    /// Draws a buffer for a range of an mmap, with a window of data inside it.
    fn doca_buf_inventory_buf_get_by_args(
        inventory: Id<Inventory>, mmap: Id<Mmap>, head: *mut c_void, len: usize,
        data: *mut c_void, data_len: usize, buf: Out<Id<Buf>>
    ) {
        buf.set(with(|state| state.buf_create(inventory, mmap, range(head, len), range(data, data_len)))?)
    }

    /// Draws a buffer with the range and the window of another.
    fn doca_buf_inventory_buf_dup(inventory: Id<Inventory>, original: Id<Buf>, buf: Out<Id<Buf>>) {
        let Buf { mmap, head, len, data, data_len, .. } = read(original)?;
        buf.set(with(|state| state.buf_create(inventory, mmap, (head, len), (data, data_len)))?)
    }

    fn doca_buf_inventory_buf_reuse_by_args(buf: Id<Buf>, head: *mut c_void, len: usize, data: *mut c_void, data_len: usize) {
        with(|state| state.buf_move(buf, range(head, len), range(data, data_len)))
    }

    fn doca_dpa_h2d_buf_memcpy(dpa: Id<Dpa>, to: u64, from: Id<Buf>, size: usize) {
        let from = first_bytes(from, size, false)?;
        access_heap(dpa, to, size as u64, HeapAccess::Write, |to| to.copy_from(from))
    }

    fn doca_dpa_d2h_buf_memcpy(dpa: Id<Dpa>, to: Id<Buf>, from: u64, size: usize) {
        let to = first_bytes(to, size, true)?;
        access_heap(dpa, from, size as u64, HeapAccess::Read, |from| to.copy_from(from))
    }
}
