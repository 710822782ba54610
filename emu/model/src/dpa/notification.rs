//! Notifications, which wake a thread without an element.

use super::*;

/// A way to wake a thread.
pub struct Notification {
    pub(super) owner: Id<Dpa>,
    pub(super) started: bool,
    /// The thread that it wakes.
    pub thread: Id<Thread>,
    /// Keeps the context and the thread from being destroyed.
    _parents: [Use; 2],
}

objects!(Notification = "notification");

impl Accelerator {
    pub fn notification_create(
        &mut self,
        owner: Id<Dpa>,
        thread: Id<Thread>,
    ) -> Result<Id<Notification>> {
        self.live_process(owner)?;
        self.check_same_context(owner, thread)?;
        let id = self.notifications.next_id();
        let _parents = [self.add_user(owner, id)?, self.threads.get(thread)?.users.add(id)];
        self.notifications.insert(Notification { owner, started: false, thread, _parents })
    }

    pub fn notification(&self, id: Id<Notification>) -> Result<&Notification> {
        self.notifications.get(id)
    }

    /// The context of a notification that is started, and the thread that it wakes.
    pub fn notification_target(&mut self, id: Id<Notification>) -> Result<(Id<Dpa>, Id<Thread>)> {
        self.notifications.started(id).map(|found| (found.owner, found.thread))
    }

    pub fn notification_start(&mut self, id: Id<Notification>) -> Result<()> {
        let notification = self.notifications.unstarted(id)?;
        self.threads.started(notification.thread)?;
        notification.started = true;
        Ok(())
    }

    pub fn notification_handle(&mut self, id: Id<Notification>) -> Result<u64> {
        self.notifications.started(id).map(|_| id.raw())
    }

    pub fn notification_stop(&mut self, id: Id<Notification>) -> Result<()> {
        self.notifications.get_mut(id)?.started = false;
        Ok(())
    }

    pub fn notification_destroy(&mut self, id: Id<Notification>) -> Result<()> {
        self.notifications.remove(id).map(drop)
    }
}
