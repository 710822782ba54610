//! A worker's table of the other workers of its domains, and the look-ups that plugins make in it.
#![allow(unsafe_code, reason = "plugins call these from C")]

use std::collections::BTreeMap;
use std::ffi::c_void;

use dpa_abi::bindings::{self as c, doca_error_t, urom_worker_ctx};
use parking_lot::Mutex;

use crate::domain::DomainBuffer;
use crate::plugin::Plugin;

// Plugins keep the pointers that they are given, so no entry is ever freed.
/// By the member and the plugin.
static ADDRESSES: Mutex<BTreeMap<(u64, u64), &[u8]>> = Mutex::new(BTreeMap::new());
/// By the member and the buffer's index.
static BUFFERS: Mutex<BTreeMap<(u64, i32), &DomainBuffer>> = Mutex::new(BTreeMap::new());

pub(crate) const INTERFACE: c::urom_domain_lookups_iface = c::urom_domain_lookups_iface {
    addr_lookup: Some(find_address),
    seg_lookup: Some(find_buffer),
    memh_lookup: Some(find_packed::<false>),
    mkey_lookup: Some(find_packed::<true>),
};

pub(crate) fn add_address(member: u64, plugin: u64, address: Vec<u8>) {
    ADDRESSES.lock().insert((member, plugin), address.leak());
}

pub(crate) fn add_buffer(member: u64, index: i32, buffer: DomainBuffer) {
    BUFFERS.lock().insert((member, index), Box::leak(Box::new(buffer)));
}

/// # Safety
/// `to` must be null, or valid for a write.
unsafe fn give<T>(found: Option<T>, to: *mut T) -> doca_error_t {
    // SAFETY: the caller's promise.
    match (found, unsafe { to.as_mut() }) {
        (_, None) => c::DOCA_ERROR_INVALID_VALUE,
        (None, _) => c::DOCA_ERROR_NOT_FOUND,
        (Some(found), Some(to)) => {
            *to = found;
            c::DOCA_SUCCESS
        }
    }
}

fn pointer(bytes: &[u8]) -> *mut c_void {
    bytes.as_ptr().cast_mut().cast()
}

unsafe extern "C" fn find_address(
    ctx: *mut urom_worker_ctx,
    member: u64,
    address: *mut *mut c_void,
) -> doca_error_t {
    // SAFETY: a plugin passes its own context, and vouches for the pointer.
    unsafe {
        give(ADDRESSES.lock().get(&(member, Plugin::id_of(ctx))).copied().map(pointer), address)
    }
}

unsafe extern "C" fn find_buffer(
    _: *mut urom_worker_ctx,
    member: u64,
    address: u64,
    index: *mut i32,
) -> doca_error_t {
    let buffers = BUFFERS.lock();
    let found = buffers
        .range((member, 0)..=(member, i32::MAX))
        .find(|(_, buffer)| address.wrapping_sub(buffer.address) < buffer.len);
    // SAFETY: the plugin vouches for the pointer.
    unsafe { give(found.map(|(&(_, index), _)| index), index) }
}

unsafe extern "C" fn find_packed<const IS_KEY: bool>(
    _: *mut urom_worker_ctx,
    member: u64,
    index: i32,
    len: *mut usize,
    packed: *mut *mut c_void,
) -> doca_error_t {
    let found = BUFFERS
        .lock()
        .get(&(member, index))
        .map(|&buffer| if IS_KEY { &buffer.key[..] } else { &buffer.handle[..] });
    // SAFETY: the plugin vouches for the pointers.
    unsafe { give(found.map(<[u8]>::len), len).max(give(found.map(pointer), packed)) }
}
