//! Typed handles by which the host names an image and its entries. The entry attributes generate
//! them.
#![allow(unsafe_code, reason = "a handle vouches for the signature of a C function")]

use core::ffi::c_void;
use core::marker::PhantomData;

use crate::raw::{Entry, LaunchCall, RpcCall};

/// An image that is embedded in the program.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "doca_dpa_app")]
pub struct App {
    name: &'static str,
    get: fn() -> *mut c_void,
}

impl App {
    /// Names an image that some other build step linked in.
    ///
    /// # Safety
    /// `get` must return the `struct doca_dpa_app *` that `dpacc` made.
    pub const unsafe fn from_raw(name: &'static str, get: fn() -> *mut c_void) -> Self {
        Self { name, get }
    }

    /// The name of the crate that holds the kernels.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The `struct doca_dpa_app *`.
    pub fn as_ptr(&self) -> *mut c_void {
        (self.get)()
    }
}

/// The entry of a DPA thread with argument `A` and local storage `L`.
#[derive(Debug)]
pub struct ThreadEntry<A, L = ()> {
    entry: Entry,
    types: PhantomData<(A, L)>,
}

/// An entry that the host calls and waits for. `A` is the tuple of its arguments.
#[derive(Debug)]
pub struct Rpc<A> {
    entry: Entry,
    pub(crate) call: unsafe fn(RpcCall, A) -> u32,
}

/// An entry that the host launches on many threads. `A` is the tuple of its arguments.
#[derive(Debug)]
pub struct Kernel<A> {
    entry: Entry,
    pub(crate) call: unsafe fn(LaunchCall, A) -> u32,
}

// In each constructor, the caller vouches that the device function has these types.
#[doc(hidden)]
impl<A, L> ThreadEntry<A, L> {
    pub const unsafe fn new(entry: Entry) -> Self {
        Self { entry, types: PhantomData }
    }
}

#[doc(hidden)]
impl<A> Rpc<A> {
    pub const unsafe fn new(entry: Entry, call: unsafe fn(RpcCall, A) -> u32) -> Self {
        Self { entry, call }
    }
}

#[doc(hidden)]
impl<A> Kernel<A> {
    pub const unsafe fn new(entry: Entry, call: unsafe fn(LaunchCall, A) -> u32) -> Self {
        Self { entry, call }
    }
}

// Derived impls of `Copy` and `Clone` would ask the same of the type parameters.
macro_rules! typed_handles {
    ($($name:ident<$($parameter:ident),*>),*) => {$(
        impl<$($parameter),*> $name<$($parameter),*> {
            /// Read only: a handle with another's entry would give a kernel the wrong types.
            #[doc(hidden)]
            pub const fn entry(&self) -> &Entry {
                &self.entry
            }
        }

        impl<$($parameter),*> Copy for $name<$($parameter),*> {}

        impl<$($parameter),*> Clone for $name<$($parameter),*> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}
typed_handles!(ThreadEntry<A, L>, Rpc<A>, Kernel<A>);
