//! Shared ownership of a driver, which closes its context when the last handle is dropped.

use std::fmt;
use std::sync::Arc;

use super::Engine;
use super::driver::Driver;
use crate::Result;
use crate::resource::KeepAlive;

/// A reference to a context, or to an object of a context such as a connection.
pub(crate) struct Handle<E>(pub(super) Arc<Shared<E>>);

/// What the clones of a [`Handle`] share. It has one reference count, since each operation clones it.
pub(crate) struct Shared<E> {
    pub driver: Arc<Driver<E>>,
    /// The object that the handle stands for.
    pub keep_alive: KeepAlive,
    context: KeepAlive,
}

impl<E: Engine> Handle<E> {
    /// Starts a driver for the engine, with a running context, that `start_engine` returns.
    pub fn start(start_engine: impl FnOnce() -> Result<E>) -> Result<Self> {
        let driver = Arc::new(Driver::new(start_engine)?);
        let label = driver.with(|engine| engine.context().label().clone());
        let driver_to_close = driver.clone();
        let keep_alive = KeepAlive::new(label, Vec::new(), move |_| driver_to_close.close());
        driver.clone().spawn_thread()?;
        Ok(Self(Arc::new(Shared { driver, context: keep_alive.keep(), keep_alive })))
    }
}

impl<E: Engine> Shared<E> {
    /// A handle that keeps the context alive, and runs `teardown` when its last clone is dropped.
    pub fn child(
        &self,
        teardown: impl FnOnce(&Driver<E>) -> Result<()> + Send + Sync + 'static,
    ) -> Handle<E> {
        let driver = self.driver.clone();
        let label = self.keep_alive.label().clone();
        let keep_alive =
            KeepAlive::new(label, vec![self.context.keep()], move |_| teardown(&driver));
        Handle(Arc::new(Self {
            driver: self.driver.clone(),
            keep_alive,
            context: self.context.keep(),
        }))
    }
}

impl<E: Engine> Handle<E> {
    /// A handle whose last clone runs `close`, which is given this handle's object to close. Unlike that of a
    /// [child's](Shared::child) teardown, an error of `close` keeps nothing alive.
    pub fn closed_by(
        self,
        close: impl FnOnce(&Driver<E>, KeepAlive) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let (driver, object) = (self.driver.clone(), self.keep_alive.keep());
        let keep_alive =
            KeepAlive::new(object.label().clone(), Vec::new(), move |_| close(&driver, object));
        let (driver, context) = (self.driver.clone(), self.context.keep());
        Self(Arc::new(Shared { driver, keep_alive, context }))
    }
}

impl<E> Clone for Handle<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<E> std::ops::Deref for Handle<E> {
    type Target = Shared<E>;

    fn deref(&self) -> &Shared<E> {
        &self.0
    }
}

impl<E> fmt::Debug for Handle<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<E> fmt::Debug for Shared<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.keep_alive.fmt(f)
    }
}
