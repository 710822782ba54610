//! The way out to C: raw pointers of wrappers, and wrappers of raw pointers.

use doca_sys as sys;

use crate::resource::{Label, Resource};
use crate::{App, Code, Device, DeviceCopy, Dpa, Error, Mmap, Place, Result, SyncEvent};

/// Defines `as_raw` and `with_raw` for a type whose field `resource` points to a `$c_type`.
macro_rules! impl_raw {
    ($c_type:ident) => {
        impl_raw!($c_type, |this| this.resource.label().lock_with([]));
    };
    ($c_type:ident, |$this:ident| $lock:expr) => {
        #[doc = concat!("The `", stringify!($c_type), "`, which is valid while this value lives.")]
        ///
        /// Do not stop or destroy it. DOCA's objects are not thread-safe, so make calls on it inside
        /// [`with_raw`](Self::with_raw) if other threads may use it or its context.
        pub fn as_raw(&self) -> *mut doca_sys::$c_type {
            self.resource.raw()
        }

        /// Calls `call` with the [raw pointer](Self::as_raw), under the lock that this crate's own
        /// calls on the object take.
        ///
        /// To avoid a deadlock, `call` may use this crate only for `as_raw` and for a nested
        /// `with_raw`. Nest in this order: one context or one of its objects, then an event, then
        /// mmaps of the host, then devices.
        pub fn with_raw<R>(&self, call: impl FnOnce(*mut doca_sys::$c_type) -> R) -> R {
            let $this = self;
            let _locks = $lock;
            call(self.as_raw())
        }
    };
}

/// As [`impl_raw`], for a type whose field `handle` has a progress thread.
macro_rules! impl_driven_raw {
    ($c_type:ident, |$engine:ident| $raw:expr) => {
        impl_driven_raw!($c_type, |_this, $engine| $raw);
    };
    ($c_type:ident, |$this:ident, $engine:ident| $raw:expr) => {
        #[doc = concat!("The `", stringify!($c_type), "`, which is valid while this value lives.")]
        ///
        /// Do not stop or destroy it, or submit tasks to it. A thread of this crate makes its
        /// progress calls, so make calls on it only inside [`with_raw`](Self::with_raw).
        pub fn as_raw(&self) -> *mut doca_sys::$c_type {
            self.with_raw(|raw| raw)
        }

        /// Calls `call` with the [raw pointer](Self::as_raw), while no other thread can use the
        /// context. `call` must not use the context through this crate, which would deadlock.
        pub fn with_raw<R>(&self, call: impl FnOnce(*mut doca_sys::$c_type) -> R) -> R {
            let $this = self;
            self.handle.driver.with(|$engine| call($raw))
        }
    };
}

impl Error {
    /// Turns the result of a raw call of the C function `call` into a `Result`, with the cause that
    /// this crate's own errors have. No other call of DOCA may come between the two.
    ///
    /// ```
    /// use doca::{Device, Error, Location, SyncEvent, sys};
    ///
    /// let device = Device::first()?;
    /// let event = SyncEvent::new(Location::Cpu(&device), Location::Cpu(&device))?;
    /// // SAFETY: the event is alive.
    /// let code = event.with_raw(|raw| unsafe { sys::doca_sync_event_update_set(raw, 7) });
    /// Error::check("doca_sync_event_update_set", code)?;
    /// assert_eq!(event.get()?, 7);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn check(call: &'static str, code: sys::doca_error_t) -> Result<()> {
        match code {
            sys::DOCA_SUCCESS => Ok(()),
            code => Err(Self::from_call(call, "a raw pointer", Code(code))),
        }
    }
}

fn check_not_null<T>(raw: *mut T) -> Result<()> {
    crate::error::ensure(!raw.is_null(), "a null pointer cannot be adopted")
}

impl Device {
    /// Adopts an open device, and closes it when the last clone is dropped, or if this call fails.
    ///
    /// To leave the closing to the caller, [forget](std::mem::forget) a clone.
    ///
    /// # Safety
    /// `raw` must come from `doca_dev_open`, and nothing else may close it while a clone is in use.
    pub unsafe fn from_raw(raw: *mut sys::doca_dev) -> Result<Self> {
        check_not_null(raw)?;
        let close = |label: &Label, raw| call!(label, doca_dev_close(raw));
        Self::adopt(Resource::new(Label::device("an adopted device"), raw, Vec::new(), close))
    }
}

impl Dpa {
    /// Adopts a started base context, and destroys it after its last user, or if this call fails.
    ///
    /// # Safety
    /// `raw` must have been created on `device` with the image `app`. Nothing else may stop or
    /// destroy it, and the objects that C code has made from it must be destroyed first.
    pub unsafe fn from_raw(raw: *mut sys::doca_dpa, device: &Device, app: App) -> Result<Self> {
        check_not_null(raw)?;
        let label = Label::new_group(format!("the DPA context on {}", device.name()));
        let destroy = |label: &Label, raw| call!(label, doca_dpa_destroy(raw));
        Self::adopt(Resource::new(label, raw, vec![device.resource.keep()], destroy), device, app)
    }
}

impl<T: DeviceCopy, P: Place> Mmap<T, P> {
    /// Adopts a started mmap of `len` elements at `address`, and destroys it after its last user, or
    /// if this call fails. Its memory is not freed.
    ///
    /// # Safety
    /// `P` must be [`Host`](crate::Host) or [`Remote`](crate::Remote), and say where the range lies.
    /// `raw` must cover the range and be registered with `device`. Host memory must be aligned for
    /// `T`, initialised and writable, must outlive the mmap, and must not be used through references
    /// meanwhile. Nothing else may stop or destroy the mmap.
    pub unsafe fn from_raw(
        raw: *mut sys::doca_mmap,
        device: &Device,
        address: u64,
        len: usize,
    ) -> Result<Self> {
        check_not_null(raw)?;
        let destroy = |label: &Label, raw| call!(label, doca_mmap_destroy(raw));
        let label = Label::standalone("an adopted mmap");
        let mmap = Resource::new(label, raw, vec![device.resource.keep()], destroy);
        Self::started(mmap, device, address, len).with_dpa_handle()
    }
}

impl SyncEvent {
    /// Adopts a started event, and destroys it after its last user, or if this call fails.
    ///
    /// # Safety
    /// `publisher` and `subscriber` must name every device and DPA context among the event's
    /// locations. Nothing else may stop or destroy the event.
    pub unsafe fn from_raw(
        raw: *mut sys::doca_sync_event,
        publisher: crate::Location<'_>,
        subscriber: crate::Location<'_>,
    ) -> Result<Self> {
        check_not_null(raw)?;
        let locations = [publisher, subscriber];
        Self::started(Self::own(raw, locations), locations)
    }
}
