//! The DPA's completion queues, notifications, asynchronous operations and hash tables.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use doca_sys as sys;

use crate::lend::{Lent, Role};
use crate::resource::{KeepAlive, Resource};
use crate::{
    AsyncOpsHandle, CompletionHandle, DeviceCopy, Dpa, Error, HashTableHandle, Lend,
    NotificationHandle, Result, Thread,
};

/// A completion queue (CQ) on the DPA.
#[derive(Debug)]
#[doc(alias("CompletionQueue", "ibv_cq", "doca_dpa_completion"))]
pub struct Completion {
    pub(crate) resource: Resource<sys::doca_dpa_completion>,
    pub(crate) dpa: Dpa,
    handle: CompletionHandle,
    /// The memory that the queue's thread has been lent, if it has a thread.
    thread_memory: Option<Arc<Lent>>,
}

/// A notification, by which a kernel or the host wakes a DPA thread without a completion.
#[derive(Debug)]
#[doc(alias = "doca_dpa_notification_completion")]
pub struct Notification {
    resource: Resource<sys::doca_dpa_notification_completion>,
    handle: NotificationHandle,
    dpa: Dpa,
}

/// A queue of asynchronous copies and event waits, which proceed while the posting thread sleeps.
#[derive(Debug)]
#[doc(alias = "doca_dpa_async_ops")]
pub struct AsyncOps {
    resource: Resource<sys::doca_dpa_async_ops>,
    handle: AsyncOpsHandle,
    /// What its posted work may refer to.
    needs: Arc<Lent>,
}

/// A hash table from `u32` to `u64`, which only kernels read and write.
#[derive(Debug)]
#[doc(alias = "doca_dpa_hash_table")]
pub struct HashTable {
    resource: Resource<sys::doca_dpa_hash_table>,
    handle: HashTableHandle,
}

impl_lend!(Completion => CompletionHandle);
impl_lend!(Notification => NotificationHandle);
impl_lend!(AsyncOps => AsyncOpsHandle; |queue| Role::WorkQueue(queue.needs.clone()));
impl_lend!(HashTable => HashTableHandle);

impl Dpa {
    /// Creates a completion queue of at least `depth` entries that wakes no thread, for kernels to
    /// poll.
    #[doc(alias("ibv_create_cq", "doca_dpa_completion_create"))]
    pub fn completion(&self, depth: u32) -> Result<Completion> {
        Completion::start(self, depth, self.resource.keep(), None)
    }

    /// Makes a table for at least `capacity` keys.
    pub fn hash_table(&self, capacity: u32) -> Result<HashTable> {
        let dpa = &self.resource;
        let label = self.label("a hash table");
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
    /// Creates a completion queue of at least `depth` entries that wakes this thread.
    #[doc(alias = "doca_dpa_completion_set_thread")]
    pub fn completion(&self, depth: u32) -> Result<Completion> {
        let thread = Some(self.resource.raw());
        let queue = Completion::start(&self.dpa, depth, self.resource.keep(), thread)?;
        self.has_completion.store(true, Relaxed);
        Ok(Completion { thread_memory: Some(self.lent_memory.clone()), ..queue })
    }

    /// Makes a notification that wakes this thread.
    pub fn notification(&self) -> Result<Notification> {
        let dpa = self.dpa.resource.raw();
        let thread = &self.resource;
        let label = self.dpa.label("a notification");
        let notification = create!(
            label,
            doca_dpa_notification_completion_create(dpa, thread.raw()),
            doca_dpa_notification_completion_destroy,
            [thread]
        )?;
        self.has_completion.store(true, Relaxed);
        call!(notification, doca_dpa_notification_completion_start(notification.raw()))?;
        let handle = get!(
            notification,
            doca_dpa_notification_completion_get_dpa_handle(notification.raw())
        )?;
        Ok(Notification {
            resource: notification,
            dpa: self.dpa.clone(),
            handle: NotificationHandle::from_raw(handle),
        })
    }
}

impl Completion {
    fn start(
        dpa: &Dpa,
        depth: u32,
        parent: KeepAlive,
        thread: Option<*mut sys::doca_dpa_thread>,
    ) -> Result<Self> {
        let label = dpa.label("a completion queue");
        let queue = create!(
            label,
            doca_dpa_completion_create(dpa.resource.raw(), depth),
            doca_dpa_completion_destroy,
            [parent]
        )?;
        if let Some(thread) = thread {
            call!(queue, doca_dpa_completion_set_thread(queue.raw(), thread))?;
        }
        call!(queue, doca_dpa_completion_start(queue.raw()))?;
        let handle = get!(queue, doca_dpa_completion_get_dpa_handle(queue.raw()))?;
        Ok(Self {
            resource: queue,
            dpa: dpa.clone(),
            handle: CompletionHandle::from_raw(handle),
            thread_memory: None,
        })
    }

    /// For a new work queue of this completion queue: the list of what its work may refer to, and
    /// a parent for the queue that keeps the list.
    pub(crate) fn needs_of_work_queue(&self) -> (Arc<Lent>, KeepAlive) {
        let (needs, label) = (Arc::<Lent>::default(), self.resource.label());
        if let Some(memory) = &self.thread_memory {
            needs.push(memory.keep(label));
        }
        let parent = needs.keep(label);
        (needs, parent)
    }

    /// Creates a queue for at least `depth` asynchronous operations. Their completions arrive in
    /// this completion queue with `user_data`, which must fit in 24 bits.
    pub fn async_ops(&self, depth: u32, user_data: u32) -> Result<AsyncOps> {
        let dpa = self.dpa.resource.raw();
        let label = self.dpa.label("a queue of asynchronous operations");
        let (needs, parent) = self.needs_of_work_queue();
        let queue = create!(
            label,
            doca_dpa_async_ops_create(dpa, depth, user_data.into()),
            doca_dpa_async_ops_destroy,
            [self.resource, parent]
        )?;
        call!(queue, doca_dpa_async_ops_attach(queue.raw(), self.resource.raw()))?;
        call!(queue, doca_dpa_async_ops_start(queue.raw()))?;
        let handle = get!(queue, doca_dpa_async_ops_get_dpa_handle(queue.raw()))?;
        Ok(AsyncOps { resource: queue, handle: AsyncOpsHandle::from_raw(handle), needs })
    }

    impl_raw!(doca_dpa_completion);
    impl_close!();
}

impl Notification {
    /// Wakes the notification's thread, through an RPC that `dpa_device::app!` adds to each image.
    ///
    /// A notification is not thread-safe, so kernels must not use this one meanwhile.
    /// [`Thread::wake`] has one of its own.
    pub fn notify(&self) -> Result<()> {
        let no_entry =
            || Error::Invalid("only an image from `dpa_device::app!` can wake a thread".into());
        let entry = self.dpa.app.wake_entry().ok_or_else(no_entry)?;
        self.dpa.rpc(entry, (self.dpa.handle(), self.handle)).map(drop)
    }

    impl_raw!(doca_dpa_notification_completion);
    impl_close!();
}

impl AsyncOps {
    impl_raw!(doca_dpa_async_ops);
    impl_close!();
}

impl HashTable {
    impl_raw!(doca_dpa_hash_table);
    impl_close!();
}
