//! Owns DOCA's objects: each is destroyed after its last user, and before its parents.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use doca_sys as sys;
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};

use crate::{Code, Error, Result};

/// Calls a function of DOCA for a [`Resource`] or a [`Label`], under its family's lock.
///
/// A list after the call names the devices and mmaps that it also uses, whose locks are taken too.
///
/// Each pointer argument must come from a resource that the caller holds, or from a reference that
/// is as long as the function needs. That is the whole of the safety argument for these calls.
macro_rules! call {
    ($on:expr, $function:ident($($argument:expr),* $(,)?) $(, [$($other:expr),*])?) => {{
        let label = $on.label();
        $(let _locks = label.lock_with([$($other.label()),*]);)?
        label.call(stringify!($function), || {
            // SAFETY: see the macro's documentation.
            unsafe { doca_sys::$function($($argument),*) }
        })
    }};
}

/// As `call!`, for a function whose last argument is where it writes its result.
macro_rules! get {
    ($on:expr, $function:ident($($argument:expr),* $(,)?) $(, $others:tt)?) => {{
        let mut result = Default::default();
        call!($on, $function($($argument,)* &mut result) $(, $others)?).map(|()| result)
    }};
}

/// As `call!`, for a function that stops or disconnects. See [`Label::call_to_stop`].
macro_rules! stop {
    ($on:expr, $function:ident($($argument:expr),*)) => {
        $on.label().call_to_stop(stringify!($function), || {
            // SAFETY: see the documentation of `call!`.
            unsafe { doca_sys::$function($($argument),*) }
        })
    };
}

/// Makes an object with `$create`, which `$destroy` will end while `$parents` are still alive.
macro_rules! create {
    ($label:expr, $create:ident($($argument:expr),*), $destroy:ident, [$($parent:expr),*]) => {{
        let label: $crate::resource::Label = $label;
        get!(label, $create($($argument),*), [$($parent),*]).map(|raw| {
            let parents = vec![$($parent.keep()),*];
            $crate::resource::Resource::new(label, raw, parents, |label, raw| call!(label, $destroy(raw)))
        })
    }};
}

/// Gives a type with a field `resource` its `close`.
macro_rules! closes {
    () => {
        closes!(resource);
    };
    ($($field:ident).+) => {
        /// Drops it, and returns the error that the drop would log.
        ///
        /// If something else still needs it, it lives on until that goes too.
        pub fn close(self) -> $crate::Result<()> {
            let kept = self.$($field).+.keep();
            drop(self);
            kept.close()
        }
    };
}

/// Objects that DOCA does not let two threads use at once: those of one DPA, RDMA or UROM
/// context, or one of the two shared families.
#[derive(Debug, Default)]
pub(crate) struct Family {
    lock: ReentrantMutex<()>,
    /// The base context, while it is started.
    dpa: AtomicPtr<sys::doca_dpa>,
}

/// Host mmaps and whatever else belongs to no context.
static PLAIN: LazyLock<Arc<Family>> = LazyLock::new(Arc::default);
/// The open devices, which objects of every family are made on.
static DEVICES: LazyLock<Arc<Family>> = LazyLock::new(Arc::default);

/// What an object is called in errors, and its family.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    name: Arc<str>,
    family: Arc<Family>,
}

impl Label {
    /// For an object that belongs to no DPA context.
    pub fn plain(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), family: PLAIN.clone() }
    }

    /// For a device, or the list of them.
    pub fn device(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), family: DEVICES.clone() }
    }

    pub fn new_family(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), family: Arc::default() }
    }

    /// For another object of the same family.
    pub fn sibling(&self, name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), family: self.family.clone() }
    }

    pub fn label(&self) -> &Self {
        self
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Says which context's faults concern the family. It must be cleared before that is destroyed.
    pub fn watch(&self, dpa: *mut sys::doca_dpa) {
        let _alone = self.family.lock.lock();
        self.family.dpa.store(dpa, Relaxed);
    }

    /// Locks its own family, and then each shared family that one of `others` is in.
    ///
    /// Locks are always taken in this order: a context's family, [`PLAIN`], [`DEVICES`].
    pub fn lock_with<'a>(
        &self,
        others: impl IntoIterator<Item = &'a Self> + Clone,
    ) -> [Option<ReentrantMutexGuard<'_, ()>>; 3] {
        let lock_if_used = |shared: &'static Arc<Family>| {
            let is_used =
                others.clone().into_iter().any(|other| Arc::ptr_eq(&other.family, shared));
            is_used.then(|| shared.lock.lock())
        };
        [Some(self.family.lock.lock()), lock_if_used(&PLAIN), lock_if_used(&DEVICES)]
    }

    /// As [`call`](Self::call), but `BAD_STATE` and `IN_PROGRESS` are success.
    ///
    /// A card answers a stop or a disconnect with `BAD_STATE` if an error has got there first.
    pub fn call_to_stop(&self, function: &'static str, call: impl FnOnce() -> u32) -> Result<()> {
        self.call(function, || match Code(call()) {
            Code::BAD_STATE | Code::IN_PROGRESS => sys::DOCA_SUCCESS,
            Code(code) => code,
        })
    }

    #[inline]
    pub fn call(&self, function: &'static str, call: impl FnOnce() -> u32) -> Result<()> {
        let _alone = self.family.lock.lock();
        self.call_unlocked(function, call)
    }

    /// For the few functions that any thread may call at any time, and for callers with a lock of their own.
    #[inline]
    pub fn call_unlocked(&self, function: &'static str, call: impl FnOnce() -> u32) -> Result<()> {
        match Code(call()) {
            Code(sys::DOCA_SUCCESS) => Ok(()),
            code => Err(self.explain(function, code)),
        }
    }

    #[cold]
    fn explain(&self, function: &'static str, code: Code) -> Error {
        let error = Error::of_call(function, &self.name, code);
        // After a fault, that is the news, and not which call met it.
        self.check_alive().err().unwrap_or(error)
    }

    /// Fails if a kernel of the family has faulted. It does not wait for another thread's call.
    pub fn check_alive(&self) -> Result<()> {
        let Some(_alone) = self.family.lock.try_lock() else { return Ok(()) };
        let dpa = self.family.dpa.load(Relaxed);
        // SAFETY: the context is not destroyed while it is watched and the lock is held.
        let faulted = !dpa.is_null()
            && Code(unsafe { sys::doca_dpa_peek_at_last_error(dpa) }) == Code::BAD_STATE;
        if faulted { Err(Error::of_fault()) } else { Ok(()) }
    }
}

type Teardown = Box<dyn FnOnce(&Label) -> Result<()> + Send + Sync>;

struct Node {
    label: Label,
    teardown: Option<Teardown>,
    parents: Vec<Kept>,
}

impl Node {
    fn end(&mut self) -> Result<()> {
        let parents = std::mem::take(&mut self.parents);
        if let Err(error) = self.teardown.take().map_or(Ok(()), |teardown| teardown(&self.label)) {
            // The object still exists, and may still use its parents and their memory.
            std::mem::forget(parents);
            return Err(error);
        }
        Kept::close_all(parents)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log::error!("{error}");
        }
    }
}

/// Keeps an object alive.
#[derive(Clone)]
pub struct Kept(Arc<Node>);

impl Kept {
    pub(crate) fn new(
        label: Label,
        parents: Vec<Self>,
        teardown: impl FnOnce(&Label) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Node { label, teardown: Some(Box::new(teardown)), parents }))
    }

    pub(crate) fn keep(&self) -> Self {
        self.clone()
    }

    pub(crate) fn label(&self) -> &Label {
        &self.0.label
    }

    /// Closes each of `all`, and returns the first error.
    pub(crate) fn close_all(all: impl IntoIterator<Item = Self>) -> Result<()> {
        all.into_iter().map(Self::close).fold(Ok(()), Result::and)
    }

    pub(crate) fn close(self) -> Result<()> {
        Arc::into_inner(self.0).map_or(Ok(()), |mut node| node.end())
    }
}

impl std::fmt::Debug for Kept {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.label().name())
    }
}

/// A pointer to one of DOCA's objects that keeps it alive.
pub(crate) struct Resource<T> {
    kept: Kept,
    address: usize,
    object: std::marker::PhantomData<fn() -> T>,
}

impl<T: 'static> Resource<T> {
    pub fn new(
        label: Label,
        raw: *mut T,
        parents: Vec<Kept>,
        teardown: fn(&Label, *mut T) -> Result<()>,
    ) -> Self {
        let address = raw.expose_provenance();
        let parent_labels: Vec<_> = parents.iter().map(|parent| parent.label().clone()).collect();
        let kept = Kept::new(label, parents, move |label| {
            let locks = label.lock_with(&parent_labels);
            let destroyed = teardown(label, ptr::with_exposed_provenance_mut(address));
            drop(locks);
            crate::sdk_log::forward();
            destroyed
        });
        Self { kept, address, object: std::marker::PhantomData }
    }

    /// The same object, with a step that must come before its destruction.
    pub fn ending_with(self, step: fn(&Label, *mut T) -> Result<()>) -> Self {
        Self::new(self.label().clone(), self.raw(), vec![self.kept], step)
    }

    pub fn raw(&self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address)
    }

    pub fn label(&self) -> &Label {
        self.kept.label()
    }

    pub fn keep(&self) -> Kept {
        self.kept.clone()
    }
}

impl<T> Clone for Resource<T> {
    fn clone(&self) -> Self {
        Self { kept: self.kept.clone(), ..*self }
    }
}

impl<T> std::fmt::Debug for Resource<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kept.fmt(f)
    }
}

/// Something that a kernel can be given a handle to.
///
/// [`Thread::lend`](crate::Thread::lend), [`Launch::lend`](crate::Launch::lend) and
/// [`PreparedRpc::lend`](crate::PreparedRpc::lend) give the handle, and keep the object alive for as
/// long as the kernel may use it.
pub trait Lend {
    /// What the kernel gets.
    type Handle: crate::DeviceCopy;

    /// The bare handle, which keeps nothing alive. Prefer `lend`: a kernel that uses the handle after
    /// the object is gone corrupts memory on a card, and usually faults on the software device.
    fn handle(&self) -> Self::Handle;

    #[doc(hidden)]
    fn keep(&self) -> Kept;
}

/// The objects that a kernel has been lent.
#[derive(Debug, Default)]
pub(crate) struct Lent(Mutex<Vec<Kept>>);

impl Lent {
    /// Keeps `object` alive, and gives its handle.
    pub fn lend<O: Lend>(&self, object: &O) -> O::Handle {
        self.push(object.keep());
        object.handle()
    }

    pub fn push(&self, object: Kept) {
        self.0.lock().push(object);
    }

    /// One more reference to each object.
    pub fn share(&self) -> Vec<Kept> {
        self.0.lock().clone()
    }

    pub fn take(&mut self) -> Vec<Kept> {
        std::mem::take(self.0.get_mut())
    }
}

/// Implements [`Lend`] for a type with the fields `resource` and `handle`.
macro_rules! lends {
    ($type:ty => $handle:ty $(, $($generics:tt)*)?) => {
        impl<$($($generics)*)?> $crate::Lend for $type {
            type Handle = $handle;

            fn handle(&self) -> $handle {
                self.handle
            }

            fn keep(&self) -> $crate::resource::Kept {
                self.resource.keep()
            }
        }
    };
}

#[cfg(test)]
pub(crate) mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Access, Device, Dpa, Mmap, Rdma, RdmaOptions};

    /// Checks that `work` ends only when `guard` has been dropped.
    pub fn assert_waits_for<G>(guard: G, work: impl FnOnce() + Send) {
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            std::thread::sleep(Duration::from_millis(30));
            assert!(!worker.is_finished(), "it did not take the lock");
            drop(guard);
        });
    }

    #[test]
    fn a_call_on_a_device_or_an_mmap_takes_its_lock_from_any_family() {
        let device = Device::first().unwrap();
        let new_rdma = || Rdma::new(&device, RdmaOptions::default()).unwrap();
        let dpa = Dpa::new(&device, dpa_test_kernels::APP).unwrap();
        let mmap = Mmap::<u8, _>::host(&device, 8, Access::LOCAL).unwrap();
        let (rdma, array) = (new_rdma(), mmap.buf_array(&dpa, 1).unwrap());
        assert_waits_for(DEVICES.lock.lock(), || std::mem::forget(new_rdma()));
        assert_waits_for(DEVICES.lock.lock(), || drop(rdma));
        assert_waits_for(PLAIN.lock.lock(), || std::mem::forget(mmap.buf_array(&dpa, 1)));
        assert_waits_for(PLAIN.lock.lock(), || drop(array));
    }

    #[test]
    fn a_stop_that_finds_its_object_stopped_has_succeeded() {
        let label = Label::plain("a context");
        let stop = |Code(code)| label.call_to_stop("doca_ctx_stop", || code);
        assert!(stop(Code::BAD_STATE).is_ok() && stop(Code::IN_PROGRESS).is_ok());
        assert_eq!(stop(Code::DRIVER).unwrap_err().code(), Some(Code::DRIVER));
    }
}
