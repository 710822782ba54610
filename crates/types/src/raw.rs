//! How generated code hands an entry's arguments to DOCA's variadic calls. Not a stable API.
#![allow(unsafe_code, reason = "it calls C, and packs values as bytes")]

use core::ffi::c_void;

use crate::{DeviceCopy, Kernel, Rpc};

/// The host function whose address stands for a device function.
pub type Key = unsafe extern "C" fn();
type Object = *mut c_void;
pub type RpcFn = unsafe extern "C" fn(Object, Key, *mut u64, ...) -> u32;
pub type LaunchFn = unsafe extern "C" fn(Object, Object, u64, Object, u64, u32, Key, ...) -> u32;

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    name: &'static str,
    app: &'static str,
    key: Key,
}

impl Entry {
    pub const fn new(name: &'static str, app: &'static str, key: Key) -> Self {
        Self { name, app, key }
    }

    pub const fn name(&self) -> &'static str {
        self.name
    }

    pub const fn app(&self) -> &'static str {
        self.app
    }

    pub const fn key(&self) -> Key {
        self.key
    }
}

/// `doca_dpa_rpc` and its fixed arguments.
pub struct RpcCall {
    pub function: RpcFn,
    pub dpa: Object,
    pub result: *mut u64,
}

impl RpcCall {
    /// # Safety
    /// The fields must be fit for the function.
    pub unsafe fn make<A>(self, rpc: Rpc<A>, arguments: A) -> u32 {
        // SAFETY: the handle vouches for the variable arguments.
        unsafe { (rpc.call)(self, arguments) }
    }
}

/// A `doca_dpa_kernel_launch_*` function and its fixed arguments.
pub struct LaunchCall {
    pub function: LaunchFn,
    pub dpa: Object,
    pub wait: (Object, u64),
    pub done: (Object, u64),
    pub threads: u32,
}

impl LaunchCall {
    /// # Safety
    /// The fields must be fit for the function.
    pub unsafe fn make<A>(self, kernel: Kernel<A>, arguments: A) -> u32 {
        // SAFETY: the handle vouches for the variable arguments.
        unsafe { (kernel.call)(self, arguments) }
    }
}

/// The arguments of a Rust entry. One struct of integers, so that C promotes none of them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Words<const N: usize>(pub [u64; N]);

/// How many 8-byte words values of these sizes fill. It is at least one, since C has no empty
/// struct.
pub const fn words(sizes: &[usize]) -> usize {
    let (mut total, mut index) = (0, 0);
    while index < sizes.len() {
        total += sizes[index].div_ceil(8);
        index += 1;
    }
    if total == 0 { 1 } else { total }
}

impl<const N: usize> Words<N> {
    #[inline(always)]
    fn slot<T: DeviceCopy>(&mut self, at: &mut usize) -> *mut T {
        crate::assert_device_copy::<T>();
        let start = *at;
        *at += size_of::<T>().div_ceil(8);
        self.0[start..*at].as_mut_ptr().cast()
    }

    #[inline(always)]
    pub fn put<T: DeviceCopy>(&mut self, at: &mut usize, value: T) {
        let slot = self.slot::<T>(at);
        // SAFETY: the slot is large enough and aligned to 8 bytes, and `T` has no padding.
        unsafe {
            if align_of::<T>() <= 8 { slot.write(value) } else { slot.write_unaligned(value) }
        }
    }

    #[inline(always)]
    pub fn take<T: DeviceCopy>(&mut self, at: &mut usize) -> T {
        let slot = self.slot::<T>(at);
        // SAFETY: the slot is large enough and aligned to 8 bytes, and any bits are a `T`.
        unsafe { if align_of::<T>() <= 8 { slot.read() } else { slot.read_unaligned() } }
    }
}

/// Panics, with both numbers, unless `index` is below `len`.
#[inline(always)]
#[track_caller]
pub fn check_index(index: usize, len: usize) {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn fail(index: usize, len: usize) -> ! {
        panic!("index out of bounds: the len is {len} but the index is {index}")
    }
    if index >= len {
        fail(index, len);
    }
}
