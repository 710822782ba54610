//! What kernels wait on and post to, other than RDMA; and hash tables.

use doca_sys as sys;

use crate::resource::{Kept, Resource};
use crate::{
    AsyncOpsHandle, CompletionHandle, DeviceCopy, Dpa, HashTableHandle, NotificationHandle, Result,
    Thread,
};

/// A queue of completions.
#[derive(Debug)]
pub struct Completion {
    pub(crate) resource: Resource<sys::doca_dpa_completion>,
    pub(crate) dpa: Dpa,
    handle: CompletionHandle,
}

/// A way for a kernel to wake a thread without a completion.
#[derive(Debug)]
pub struct Notification {
    resource: Resource<sys::doca_dpa_notification_completion>,
    handle: NotificationHandle,
}

/// A queue of copies and waits that go on while their thread sleeps.
#[derive(Debug)]
pub struct AsyncOps {
    resource: Resource<sys::doca_dpa_async_ops>,
    handle: AsyncOpsHandle,
}

/// A table from `u32` to `u64`, which only kernels read and write.
#[derive(Debug)]
pub struct HashTable {
    resource: Resource<sys::doca_dpa_hash_table>,
    handle: HashTableHandle,
}

lends!(Completion => CompletionHandle);
lends!(Notification => NotificationHandle);
lends!(AsyncOps => AsyncOpsHandle);
lends!(HashTable => HashTableHandle);

impl Dpa {
    /// Makes a queue of at least `depth` completions that wakes nobody, for kernels to poll.
    pub fn completion(&self, depth: u32) -> Result<Completion> {
        Completion::start(self, depth, self.resource.keep(), None)
    }

    /// Makes a table for at least `capacity` keys.
    pub fn hash_table(&self, capacity: u32) -> Result<HashTable> {
        let (dpa, label) = (&self.resource, self.label("a hash table"));
        let table = create!(
            label,
            doca_dpa_hash_table_create(dpa.raw(), capacity),
            doca_dpa_hash_table_destroy,
            [dpa]
        )?;
        let handle = get!(table, doca_dpa_hash_table_get_dpa_handle(table.raw()))?;
        Ok(HashTable { resource: table, handle: HashTableHandle::from_raw(handle) })
    }
}

impl<A: DeviceCopy, L: DeviceCopy> Thread<A, L> {
    /// Makes a queue of at least `depth` completions that wakes this thread.
    pub fn completion(&self, depth: u32) -> Result<Completion> {
        Completion::start(&self.dpa, depth, self.resource.keep(), Some(self.resource.raw()))
    }

    /// Makes a notification that wakes this thread.
    pub fn notification(&self) -> Result<Notification> {
        let (dpa, thread, label) =
            (self.dpa.resource.raw(), &self.resource, self.dpa.label("a notification"));
        let it = create!(
            label,
            doca_dpa_notification_completion_create(dpa, thread.raw()),
            doca_dpa_notification_completion_destroy,
            [thread]
        )?;
        call!(it, doca_dpa_notification_completion_start(it.raw()))?;
        let handle = get!(it, doca_dpa_notification_completion_get_dpa_handle(it.raw()))?;
        Ok(Notification { resource: it, handle: NotificationHandle::from_raw(handle) })
    }
}

impl Completion {
    fn start(
        dpa: &Dpa,
        depth: u32,
        parent: Kept,
        thread: Option<*mut sys::doca_dpa_thread>,
    ) -> Result<Self> {
        let label = dpa.label("a completion queue");
        let it = create!(
            label,
            doca_dpa_completion_create(dpa.resource.raw(), depth),
            doca_dpa_completion_destroy,
            [parent]
        )?;
        if let Some(thread) = thread {
            call!(it, doca_dpa_completion_set_thread(it.raw(), thread))?;
        }
        call!(it, doca_dpa_completion_start(it.raw()))?;
        let handle = get!(it, doca_dpa_completion_get_dpa_handle(it.raw()))?;
        Ok(Self { resource: it, dpa: dpa.clone(), handle: CompletionHandle::from_raw(handle) })
    }

    /// Makes a queue of at least `depth` operations that complete here, with 24 bits of `user_data`.
    pub fn async_ops(&self, depth: u32, user_data: u32) -> Result<AsyncOps> {
        let (dpa, label) =
            (self.dpa.resource.raw(), self.dpa.label("a queue of asynchronous operations"));
        let it = create!(
            label,
            doca_dpa_async_ops_create(dpa, depth, user_data.into()),
            doca_dpa_async_ops_destroy,
            [self.resource]
        )?;
        call!(it, doca_dpa_async_ops_attach(it.raw(), self.resource.raw()))?;
        call!(it, doca_dpa_async_ops_start(it.raw()))?;
        let handle = get!(it, doca_dpa_async_ops_get_dpa_handle(it.raw()))?;
        Ok(AsyncOps { resource: it, handle: AsyncOpsHandle::from_raw(handle) })
    }

    closes!();
}

impl Notification {
    closes!();
}

impl AsyncOps {
    closes!();
}

impl HashTable {
    closes!();
}
