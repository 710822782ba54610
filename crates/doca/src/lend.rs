//! Keeps objects alive for the kernels, and for the posted work, that use their handles.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::resource::{KeepAlive, Label};

/// A host object that a kernel can use through a device handle.
///
/// [`Thread::lend`](crate::Thread::lend), [`Launch::lend`](crate::Launch::lend) and
/// [`PreparedRpc::lend`](crate::PreparedRpc::lend) give the handle, and keep the object alive for as
/// long as the kernel may use it.
#[doc(alias("DeviceResource", "retain"))]
pub trait Lend {
    /// What the kernel gets.
    type Handle: crate::DeviceCopy;

    /// The bare handle, which keeps nothing alive. Prefer `lend`: a kernel that uses the handle after
    /// the object is gone corrupts memory on a card, and usually faults on the software device.
    fn handle(&self) -> Self::Handle;

    #[doc(hidden)]
    fn keep(&self) -> KeepAlive;

    #[doc(hidden)]
    fn role(&self) -> Role {
        Role::Other
    }
}

/// The objects that are kept alive for a kernel.
#[derive(Debug, Default)]
pub struct Lent(Mutex<Vec<KeepAlive>>);

impl Lent {
    /// Keeps `object` alive, and gives its handle.
    pub fn lend<O: Lend>(&self, object: &O) -> O::Handle {
        self.push(object.keep());
        object.handle()
    }

    pub fn push(&self, object: KeepAlive) {
        self.0.lock().push(object);
    }

    /// One more reference to each object.
    pub fn share(&self) -> Vec<KeepAlive> {
        self.0.lock().clone()
    }

    pub fn take(&mut self) -> Vec<KeepAlive> {
        std::mem::take(self.0.get_mut())
    }
}

impl Lent {
    /// A reference that keeps the list's objects alive, also those that are added later.
    pub(crate) fn keep(self: &Arc<Self>, label: &Label) -> KeepAlive {
        let list = self.clone();
        KeepAlive::new(label.clone(), Vec::new(), move |_| list.close())
    }

    /// Releases the objects, if this is the last reference to the list.
    pub(crate) fn close(self: Arc<Self>) -> crate::Result<()> {
        Arc::into_inner(self).map_or(Ok(()), |mut list| KeepAlive::close_all(list.take()))
    }
}

/// What an object has to do with posted work, which can outlive the thread that posted it.
#[derive(Debug)]
pub enum Role {
    /// Posted work may refer to it.
    Memory,
    /// It holds posted work, and releases this list only when it has stopped.
    WorkQueue(Arc<Lent>),
    Other,
}
