//! Owns DOCA's objects: each is destroyed after its last user, and before its parents.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use doca_sys as sys;
use parking_lot::ReentrantMutex;

use crate::{Code, Error, Result};

/// Calls a function of DOCA for a [`Resource`] or a [`Label`], under its family's lock.
///
/// Each pointer argument must come from a resource that the caller holds, or from a reference that
/// is as long as the function needs. That is the whole of the safety argument for these calls.
macro_rules! call {
    ($on:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $on.label().call(stringify!($function), || {
            // SAFETY: see the macro's documentation.
            unsafe { doca_sys::$function($($argument),*) }
        })
    };
}

/// As `call!`, for a function whose last argument is where it writes its result.
macro_rules! get {
    ($on:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = Default::default();
        call!($on, $function($($argument,)* &mut result)).map(|()| result)
    }};
}

/// Makes an object with `$create`, which `$destroy` will end while `$parents` are still alive.
macro_rules! create {
    ($label:expr, $create:ident($($argument:expr),*), $destroy:ident, [$($parent:expr),*]) => {{
        let label: $crate::resource::Label = $label;
        get!(label, $create($($argument),*)).map(|raw| {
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

/// Objects that DOCA does not let two threads use at once: those of one DPA context, or the rest.
#[derive(Debug, Default)]
pub(crate) struct Family {
    lock: ReentrantMutex<()>,
    /// The base context, while it is started.
    dpa: AtomicPtr<sys::doca_dpa>,
}

/// What an object is called in errors, and its family.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    name: Arc<str>,
    family: Arc<Family>,
}

impl Label {
    /// For an object that belongs to no DPA context.
    pub fn plain(name: impl Into<Arc<str>>) -> Self {
        static PLAIN: LazyLock<Arc<Family>> = LazyLock::new(Arc::default);
        Self { name: name.into(), family: PLAIN.clone() }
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
        let mut parents = std::mem::take(&mut self.parents);
        if let Err(error) = self.teardown.take().map_or(Ok(()), |teardown| teardown(&self.label)) {
            // The object still exists, and may still use its parents and their memory.
            std::mem::forget(parents);
            return Err(error);
        }
        parents.drain(..).map(Kept::close).fold(Ok(()), Result::and)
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
        let kept = Kept::new(label, parents, move |label| {
            teardown(label, ptr::with_exposed_provenance_mut(address))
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
/// [`Thread::lend`](crate::Thread::lend) and [`Launch::lend`](crate::Launch::lend) give the handle
/// and keep the object alive for as long as the kernel may use it.
pub trait Lend {
    /// What the kernel gets.
    type Handle: crate::DeviceCopy;

    /// The bare handle, as for an RPC. A kernel that uses it after the object is gone faults.
    fn handle(&self) -> Self::Handle;

    #[doc(hidden)]
    fn keep(&self) -> Kept;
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
