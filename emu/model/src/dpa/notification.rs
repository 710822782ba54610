//! Notifications, which wake a thread without an element.

use crate::table::objects;
use crate::{Dpa, Id, Result, State, Thread};

/// A way to wake a thread.
pub struct Notification {
    pub(crate) owner: Id<Dpa>,
    pub(crate) started: bool,
    /// The thread that it wakes.
    pub thread: Id<Thread>,
}

objects!(Notification = "notification");

impl State {
    /// Makes a notification for a thread.
    pub fn notification_create(
        &mut self,
        owner: Id<Dpa>,
        thread: Id<Thread>,
    ) -> Result<Id<Notification>> {
        self.live_process(owner)?;
        self.check_same_context(owner, thread)?;
        self.notifications.insert(Notification { owner, started: false, thread })
    }

    /// A notification, for its getters.
    pub fn notification(&self, id: Id<Notification>) -> Result<&Notification> {
        self.notifications.get(id)
    }

    /// Makes it usable.
    pub fn notification_start(&mut self, id: Id<Notification>) -> Result<()> {
        let notification = self.notifications.unstarted(id)?;
        self.threads.started(notification.thread)?;
        notification.started = true;
        Ok(())
    }

    /// The handle by which a kernel names it.
    pub fn notification_handle(&mut self, id: Id<Notification>) -> Result<u64> {
        self.notifications.started(id).map(|_| id.raw())
    }

    /// Undoes its start.
    pub fn notification_stop(&mut self, id: Id<Notification>) -> Result<()> {
        self.notifications.get_mut(id)?.started = false;
        Ok(())
    }

    /// Forgets it.
    pub fn notification_destroy(&mut self, id: Id<Notification>) -> Result<()> {
        self.notifications.remove(id).map(drop)
    }
}
