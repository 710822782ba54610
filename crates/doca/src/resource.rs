//! Owns DOCA's objects: each is destroyed after its last user, and before its parents.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use doca_sys as sys;
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use crate::buf::BufCache;
use crate::{Code, Error, Result};

/// Calls a function of DOCA for a [`Resource`] or a [`Label`], under the lock of its group.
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

/// Like `call!`, for a function that writes its result through its last argument. Returns that
/// result.
macro_rules! get {
    ($on:expr, $function:ident($($argument:expr),* $(,)?) $(, $others:tt)?) => {{
        let mut result = Default::default();
        call!($on, $function($($argument,)* &mut result) $(, $others)?).map(|()| result)
    }};
}

/// Calls a function of DOCA that stops or disconnects, through [`Label::call_to_stop`].
macro_rules! stop {
    ($on:expr, $function:ident($($argument:expr),*)) => {
        $on.label().call_to_stop(stringify!($function), || {
            // SAFETY: see the documentation of `call!`.
            unsafe { doca_sys::$function($($argument),*) }
        })
    };
}

/// Creates an object with `$create`. `$destroy` runs while `$parents` are still alive.
macro_rules! create {
    ($label:expr, $create:ident($($argument:expr),*), $destroy:ident, [$($parent:expr),*]) => {{
        let label: $crate::resource::Label = $label;
        get!(label, $create($($argument),*), [$($parent),*]).map(|raw| {
            let parents = vec![$($parent.keep()),*];
            $crate::resource::Resource::new(label, raw, parents, |label, raw| call!(label, $destroy(raw)))
        })
    }};
}

/// Defines `close` for a type whose field `resource`, or the named field, keeps its object alive.
macro_rules! impl_close {
    () => {
        impl_close!(resource);
    };
    ($($field:ident).+) => {
        /// Drops this value, and returns the error that the drop would log.
        ///
        /// If another object still uses the DOCA object, that is destroyed with its last user.
        pub fn close(self) -> $crate::Result<()> {
            let keep_alive = self.$($field).+.keep();
            drop(self);
            keep_alive.close()
        }
    };
}

/// Objects that share one lock, because DOCA does not let two threads use them at once: those of
/// one DPA, RDMA or UROM context, or those of [`STANDALONE`] or [`DEVICES`].
#[derive(Debug, Default)]
pub(crate) struct LockGroup {
    lock: ReentrantMutex<()>,
    /// The base context, while it is started.
    dpa: AtomicPtr<sys::doca_dpa>,
    /// The address of the base context's arena, which is freed with that context, or 0.
    arena: AtomicU64,
}

/// Host mmaps and whatever else belongs to no context.
static STANDALONE: LazyLock<Arc<LockGroup>> = LazyLock::new(Arc::default);
/// The open devices, which objects of every lock group are made on.
static DEVICES: LazyLock<Arc<LockGroup>> = LazyLock::new(Arc::default);

type Locks<'a> = [Option<ReentrantMutexGuard<'a, ()>>; 3];

/// Which of [`STANDALONE`] and [`DEVICES`] a call uses.
#[derive(Clone, Copy, Default)]
struct SharedGroups {
    standalone: bool,
    devices: bool,
}

impl SharedGroups {
    fn of<'a>(labels: impl IntoIterator<Item = &'a Label>) -> Self {
        labels.into_iter().fold(Self::default(), |used, Label { lock_group, .. }| Self {
            standalone: used.standalone || Arc::ptr_eq(lock_group, &STANDALONE),
            devices: used.devices || Arc::ptr_eq(lock_group, &DEVICES),
        })
    }
}

/// An object's name in error messages, and its lock group.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    name: Arc<str>,
    lock_group: Arc<LockGroup>,
}

impl Label {
    /// For an object that belongs to no DPA context.
    pub fn standalone(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), lock_group: STANDALONE.clone() }
    }

    /// For a device, or the list of them.
    pub fn device(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), lock_group: DEVICES.clone() }
    }

    pub fn new_group(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), lock_group: Arc::default() }
    }

    /// For another object of the same lock group.
    pub fn sibling(&self, name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), lock_group: self.lock_group.clone() }
    }

    pub fn label(&self) -> &Self {
        self
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets the DPA context whose faults this lock group reports. It must be reset to null before
    /// that context is destroyed.
    pub fn set_dpa(&self, dpa: *mut sys::doca_dpa) {
        let _guard = self.lock_group.lock.lock();
        self.lock_group.dpa.store(dpa, Relaxed);
    }

    pub fn has_arena(&self) -> bool {
        self.lock_group.arena.load(Relaxed) != 0
    }

    /// Sets the address of the DPA context's arena, and returns the one from before, or 0.
    pub fn replace_arena(&self, address: u64) -> u64 {
        self.lock_group.arena.swap(address, Relaxed)
    }

    /// Takes the lock of this label's group, and then that of each shared group that one of
    /// `others` is in.
    ///
    /// Locks are always taken in this order: a context's lock group, [`STANDALONE`], [`DEVICES`].
    pub fn lock_with<'a>(&self, others: impl IntoIterator<Item = &'a Self>) -> Locks<'_> {
        self.lock_with_shared(SharedGroups::of(others))
    }

    fn lock_with_shared(&self, shared: SharedGroups) -> Locks<'_> {
        [
            Some(self.lock_group.lock.lock()),
            shared.standalone.then(|| STANDALONE.lock.lock()),
            shared.devices.then(|| DEVICES.lock.lock()),
        ]
    }

    /// Runs `call` under the group's lock, and treats `BAD_STATE` and `IN_PROGRESS` as success.
    ///
    /// A card answers a stop or a disconnect with `BAD_STATE` if an error has got there first.
    pub fn call_to_stop(&self, function: &'static str, call: impl FnOnce() -> u32) -> Result<()> {
        self.call(function, || match Code(call()) {
            Code::BAD_STATE | Code::IN_PROGRESS => sys::DOCA_SUCCESS,
            Code(code) => code,
        })
    }

    /// Runs `call` under the group's lock, and turns its `doca_error_t` into a `Result`.
    #[inline]
    pub fn call(&self, function: &'static str, call: impl FnOnce() -> u32) -> Result<()> {
        let _guard = self.lock_group.lock.lock();
        self.call_unlocked(function, call)
    }

    /// For the few functions that any thread may call at any time, and for callers with a lock of their own.
    #[inline]
    pub fn call_unlocked(&self, function: &'static str, call: impl FnOnce() -> u32) -> Result<()> {
        match Code(call()) {
            Code(sys::DOCA_SUCCESS) => Ok(()),
            code => Err(self.error_of(function, code)),
        }
    }

    #[cold]
    fn error_of(&self, function: &'static str, code: Code) -> Error {
        let error = Error::from_call(function, &self.name, code);
        // After a kernel fault every call fails, so the fault is reported in place of the call.
        self.check_alive().err().unwrap_or(error)
    }

    /// Fails if a kernel of the lock group has faulted. It does not wait for another thread's call.
    pub fn check_alive(&self) -> Result<()> {
        let Some(_guard) = self.lock_group.lock.try_lock() else { return Ok(()) };
        let dpa = self.lock_group.dpa.load(Relaxed);
        // SAFETY: the context is not destroyed while it is set here and the lock is held.
        let faulted = !dpa.is_null()
            && Code(unsafe { sys::doca_dpa_peek_at_last_error(dpa) }) == Code::BAD_STATE;
        if faulted { Err(Error::from_fault()) } else { Ok(()) }
    }
}

type Teardown = Box<dyn FnOnce(&Label) -> Result<()> + Send + Sync>;

struct Node {
    label: Label,
    /// An mmap's `doca_buf`s, which must go before it.
    bufs: OnceLock<Box<BufCache>>,
    teardown: Option<Teardown>,
    parents: Box<[KeepAlive]>,
}

impl Node {
    fn tear_down(&mut self) -> Result<()> {
        let parents = std::mem::take(&mut self.parents);
        let detached = self.bufs.take().map_or(Ok(()), |bufs| bufs.close(&self.label));
        let destroyed = self.teardown.take().map_or(Ok(()), |teardown| teardown(&self.label));
        if let Err(error) = destroyed {
            // The object still exists, and may still use its parents and their memory.
            std::mem::forget(parents);
            return detached.and(Err(error));
        }
        detached.and(KeepAlive::close_all(parents))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Err(error) = self.tear_down() {
            log::error!("{error}");
        }
    }
}

/// A counted reference to an object. Dropping the last one destroys the object and then releases
/// its parents.
#[derive(Clone)]
pub struct KeepAlive(Arc<Node>);

impl KeepAlive {
    pub(crate) fn new(
        label: Label,
        parents: Vec<Self>,
        teardown: impl FnOnce(&Label) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let (bufs, parents) = (OnceLock::new(), parents.into());
        Self(Arc::new(Node { label, bufs, teardown: Some(Box::new(teardown)), parents }))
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
        Arc::into_inner(self.0).map_or(Ok(()), |mut node| node.tear_down())
    }
}

impl std::fmt::Debug for KeepAlive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.label().name())
    }
}

/// A pointer to one of DOCA's objects that keeps it alive.
pub(crate) struct Resource<T> {
    keep_alive: KeepAlive,
    address: usize,
    object: std::marker::PhantomData<fn() -> T>,
}

impl<T: 'static> Resource<T> {
    pub fn new(
        label: Label,
        raw: *mut T,
        parents: Vec<KeepAlive>,
        teardown: fn(&Label, *mut T) -> Result<()>,
    ) -> Self {
        let address = raw.expose_provenance();
        let shared = SharedGroups::of(parents.iter().map(KeepAlive::label));
        let keep_alive = KeepAlive::new(label, parents, move |label| {
            let locks = label.lock_with_shared(shared);
            let destroyed = teardown(label, ptr::with_exposed_provenance_mut(address));
            drop(locks);
            crate::sdk_log::forward();
            destroyed
        });
        Self { keep_alive, address, object: std::marker::PhantomData }
    }

    /// Adds a step, such as a stop, that runs before the object is destroyed.
    pub fn with_teardown_step(self, step: fn(&Label, *mut T) -> Result<()>) -> Self {
        Self::new(self.label().clone(), self.raw(), vec![self.keep_alive], step)
    }

    pub fn raw(&self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address)
    }

    pub fn label(&self) -> &Label {
        self.keep_alive.label()
    }

    pub fn keep(&self) -> KeepAlive {
        self.keep_alive.clone()
    }

    pub fn close(self) -> Result<()> {
        self.keep_alive.close()
    }
}

impl Resource<sys::doca_mmap> {
    #[inline]
    pub fn buf_cache(&self) -> &BufCache {
        self.keep_alive.0.bufs.get_or_init(Box::default)
    }
}

impl<T> Clone for Resource<T> {
    fn clone(&self) -> Self {
        Self { keep_alive: self.keep_alive.clone(), ..*self }
    }
}

impl<T> std::fmt::Debug for Resource<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.keep_alive.fmt(f)
    }
}

/// Implements [`Lend`](crate::Lend) for a type with the fields `resource` and `handle`. The block
/// after a semicolon gives its [`Role`](crate::lend::Role).
macro_rules! impl_lend {
    ($type:ty => $handle:ty $(, $name:ident: $bound:ident)* $(; |$this:ident| $role:expr)?) => {
        impl<$($name: $bound),*> $crate::Lend for $type {
            type Handle = $handle;

            fn handle(&self) -> $handle {
                self.handle
            }

            fn keep(&self) -> $crate::resource::KeepAlive {
                self.resource.keep()
            }

            $(fn role(&self) -> $crate::lend::Role {
                let $this = self;
                $role
            })?
        }
    };
}

#[cfg(test)]
pub(crate) mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Access, Buf, Device, Dpa, Mmap, Rdma, RdmaOptions};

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
    fn a_call_on_a_device_or_an_mmap_takes_its_lock_from_any_lock_group() {
        let device = Device::first().unwrap();
        let new_rdma = || Rdma::new(&device, RdmaOptions::default()).unwrap();
        let dpa = Dpa::new(&device, dpa_test_kernels::APP).unwrap();
        let mmap = Mmap::<u8, _>::host(&device, 8, Access::LOCAL).unwrap();
        let (rdma, array) = (new_rdma(), mmap.buf_array(&dpa, 1).unwrap());
        assert_waits_for(DEVICES.lock.lock(), || std::mem::forget(new_rdma()));
        assert_waits_for(DEVICES.lock.lock(), || drop(rdma));
        assert_waits_for(STANDALONE.lock.lock(), || std::mem::forget(mmap.buf_array(&dpa, 1)));
        assert_waits_for(STANDALONE.lock.lock(), || drop(array));
    }

    #[test]
    fn operations_on_memory_that_has_been_used_before_take_no_shared_lock() {
        let (device, limit) = (Device::first().unwrap(), Duration::from_secs(30));
        let new_rdma = || Rdma::new(&device, RdmaOptions::default().access(Access::all())).unwrap();
        let (requester, responder) = (new_rdma(), new_rdma());
        let (connection, _other_end) = requester.connect_local(&responder).unwrap();
        let memory = Mmap::<u64, _>::host(&device, 2, Access::all()).unwrap();
        let remote = Mmap::import(&device, &memory.export().unwrap()).unwrap();
        let operate = |[from, to]: [Buf; 2], index| {
            let mut arrival = responder.receive(to);
            let from = connection.send(from).wait(limit).unwrap();
            let from = connection.write(from, &remote, index).wait(limit).unwrap();
            assert_eq!(connection.fetch_add(&remote, index, 1).wait(limit).unwrap(), 7);
            [
                connection.read(from, &remote, index).wait(limit).unwrap(),
                arrival.wait(limit).unwrap().buf,
            ]
        };
        let mut bufs = operate([7u64, 0].map(|value| Buf::of(&device, &value).unwrap()), 0);
        bufs[0].set_value(&7u64).unwrap();
        let (done, result) = std::sync::mpsc::channel();
        std::thread::scope(|scope| {
            let _guards = (STANDALONE.lock.lock(), DEVICES.lock.lock());
            scope.spawn(|| done.send(operate(bufs, 1)));
            let bufs = result.recv_timeout(limit).expect("it takes a shared lock");
            assert_eq!(bufs.map(|buf| buf.value::<u64>().unwrap()), [8, 7]);
        });
    }

    #[test]
    fn a_stop_that_finds_its_object_stopped_has_succeeded() {
        let label = Label::standalone("a context");
        let stop = |Code(code)| label.call_to_stop("doca_ctx_stop", || code);
        assert!(stop(Code::BAD_STATE).is_ok() && stop(Code::IN_PROGRESS).is_ok());
        assert_eq!(stop(Code::DRIVER).unwrap_err().code(), Some(Code::DRIVER));
    }
}
