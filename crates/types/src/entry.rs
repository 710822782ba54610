//! Typed handles by which the host names an image and its entries. The entry attributes generate
//! them.
#![allow(unsafe_code, reason = "a handle vouches for the signature of a C function")]

use core::ffi::c_void;
use core::marker::PhantomData;

use crate::raw::{Entry, LaunchCall, RpcCall};
use crate::{ContextHandle, NotificationHandle};

/// An image that is embedded in the program.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "doca_dpa_app")]
pub struct App {
    name: &'static str,
    get: fn() -> *mut c_void,
    wake: Option<&'static WakeEntry>,
    post_receives: Option<&'static ReceivesEntry>,
}

/// The RPC by which the host notifies a thread.
type WakeEntry = Rpc<(ContextHandle, NotificationHandle)>;

/// The RPC by which the host gives a consumer on the DPA its first receives.
type ReceivesEntry = Rpc<(ContextHandle, u64, u32)>;

impl App {
    /// Names an image that some other build step linked in.
    ///
    /// # Safety
    /// `get` must return the `struct doca_dpa_app *` that `dpacc` made.
    pub const unsafe fn from_raw(name: &'static str, get: fn() -> *mut c_void) -> Self {
        Self { name, get, wake: None, post_receives: None }
    }

    #[doc(hidden)]
    pub const fn with_wake_entry(self, entry: &'static WakeEntry) -> Self {
        Self { wake: Some(entry), ..self }
    }

    #[doc(hidden)]
    pub const fn wake_entry(&self) -> Option<WakeEntry> {
        self.wake.copied()
    }

    #[doc(hidden)]
    pub const fn with_receives_entry(self, entry: &'static ReceivesEntry) -> Self {
        Self { post_receives: Some(entry), ..self }
    }

    #[doc(hidden)]
    pub const fn receives_entry(&self) -> Option<ReceivesEntry> {
        self.post_receives.copied()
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
    /// The bytes of local storage for a state that the thread makes by itself, in place of `L`.
    state_size: Option<usize>,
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
        Self { entry, state_size: None, types: PhantomData }
    }

    pub const unsafe fn with_state(entry: Entry, size: usize) -> Self {
        Self { entry, state_size: Some(size), types: PhantomData }
    }

    pub const fn state_size(&self) -> Option<usize> {
        self.state_size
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
