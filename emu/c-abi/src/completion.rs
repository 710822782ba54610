//! `doca_dpa.h`: completions, notifications and asynchronous operations.

use dpa_emu::{AsyncOps, Completion, Dpa, Id, Notification, Thread, with};

use crate::argument::{Out, opaque};

opaque!(Completion = doca_dpa_completion, Notification = doca_dpa_notification_completion);
opaque!(AsyncOps = doca_dpa_async_ops);

export! {
    /// Makes a completion queue. The size is rounded up to a power of two.
    fn doca_dpa_completion_create(dpa: Id<Dpa>, size: u32, completion: Out<Id<Completion>>) {
        completion.set(with(|state| state.completion_create(dpa, size))?)
    }

    /// The size of the completion queue.
    fn doca_dpa_completion_get_queue_size(completion: Id<Completion>, size: Out<u32>) {
        size.set(with(|state| Ok(state.completion(completion)?.size()))?)
    }

    /// Makes the completion queue wake a thread. Call it before the start.
    fn doca_dpa_completion_set_thread(completion: Id<Completion>, thread: Id<Thread>) {
        with(|state| state.completion_set_thread(completion, thread))
    }

    /// The thread that the completion queue wakes, or null.
    fn doca_dpa_completion_get_thread(completion: Id<Completion>, thread: Out<Id<Thread>>) {
        thread.set(with(|state| Ok(state.completion(completion)?.thread))?.unwrap_or(Id::NULL))
    }

    /// Starts the completion queue, armed. Its thread must be started first.
    fn doca_dpa_completion_start(completion: Id<Completion>) {
        with(|state| state.completion_start(completion))
    }

    /// The handle by which a kernel names the completion queue.
    fn doca_dpa_completion_get_dpa_handle(completion: Id<Completion>, handle: Out<u64>) {
        handle.set(with(|state| state.completion_handle(completion))?)
    }

    /// Stops the completion queue. What is attached to it must go first.
    fn doca_dpa_completion_stop(completion: Id<Completion>) {
        with(|state| state.completion_stop(completion))
    }

    /// Stops and frees the completion queue.
    fn doca_dpa_completion_destroy(completion: Id<Completion>) {
        with(|state| state.completion_destroy(completion))
    }

    /// Makes a notification, by which a kernel wakes a thread without a completion.
    fn doca_dpa_notification_completion_create(dpa: Id<Dpa>, thread: Id<Thread>, notification: Out<Id<Notification>>) {
        notification.set(with(|state| state.notification_create(dpa, thread))?)
    }

    /// The thread that the notification wakes.
    fn doca_dpa_notification_completion_get_thread(notification: Id<Notification>, thread: Out<Id<Thread>>) {
        thread.set(with(|state| Ok(state.notification(notification)?.thread))?)
    }

    /// Starts the notification. Its thread must be started first.
    fn doca_dpa_notification_completion_start(notification: Id<Notification>) {
        with(|state| state.notification_start(notification))
    }

    /// The handle by which a kernel names the notification.
    fn doca_dpa_notification_completion_get_dpa_handle(notification: Id<Notification>, handle: Out<u64>) {
        handle.set(with(|state| state.notification_handle(notification))?)
    }

    /// Stops the notification.
    fn doca_dpa_notification_completion_stop(notification: Id<Notification>) {
        with(|state| state.notification_stop(notification))
    }

    /// Stops and frees the notification.
    fn doca_dpa_notification_completion_destroy(notification: Id<Notification>) {
        with(|state| state.notification_destroy(notification))
    }

    /// Makes a queue for a thread's copies and waits. Its completions carry 24 bits of user data.
    fn doca_dpa_async_ops_create(dpa: Id<Dpa>, size: u32, user_data: u64, queue: Out<Id<AsyncOps>>) {
        queue.set(with(|state| state.async_ops_create(dpa, size, user_data))?)
    }

    /// The queue's size, rounded up to a power of two.
    fn doca_dpa_async_ops_get_queue_size(queue: Id<AsyncOps>, size: Out<u32>) {
        size.set(with(|state| Ok(state.async_ops(queue)?.size))?)
    }

    /// The queue's user data.
    fn doca_dpa_async_ops_get_user_data(queue: Id<AsyncOps>, user_data: Out<u64>) {
        user_data.set(with(|state| Ok(state.async_ops(queue)?.user_data))?.into())
    }

    /// Says where the queue's completions go. Call it before the start.
    fn doca_dpa_async_ops_attach(queue: Id<AsyncOps>, completion: Id<Completion>) {
        with(|state| state.async_ops_attach(queue, completion))
    }

    /// Starts the queue. Its completion must be started first.
    fn doca_dpa_async_ops_start(queue: Id<AsyncOps>) {
        with(|state| state.async_ops_start(queue))
    }

    /// The handle by which a kernel names the queue.
    fn doca_dpa_async_ops_get_dpa_handle(queue: Id<AsyncOps>, handle: Out<u64>) {
        handle.set(with(|state| state.async_ops_handle(queue))?)
    }

    /// Stops the queue, and drops what it holds.
    fn doca_dpa_async_ops_stop(queue: Id<AsyncOps>) {
        with(|state| state.async_ops_stop(queue))
    }

    /// Stops and frees the queue.
    fn doca_dpa_async_ops_destroy(queue: Id<AsyncOps>) {
        with(|state| state.async_ops_destroy(queue))
    }
}
