//! Use counts, which keep a parent from being destroyed before its children.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use parking_lot::Mutex;
use slab::Slab;

use super::ErrorKind::InUse;
use super::{Id, Result, name_of_handle};

type Handles = Arc<AssertUnwindSafe<Mutex<Slab<u64>>>>;

/// The handles of the objects that use one object.
#[derive(Default)]
pub struct Users(Handles);

/// One use of an object. The user keeps it in a field, and dropping it ends the use.
pub struct Use {
    users: Handles,
    key: usize,
}

impl Users {
    pub fn add<T>(&self, user: Id<T>) -> Use {
        Use { users: self.0.clone(), key: self.0.lock().insert(user.raw()) }
    }

    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    /// Fails with `InUse`, naming a user of `what`, if there is one.
    pub fn check_unused(&self, what: impl Display) -> Result<()> {
        let Some((_, &user)) = self.0.lock().iter().next() else { return Ok(()) };
        Err(error!(InUse, "{} still uses {what}: destroy that first", name_of_handle(user)))
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.users.lock().remove(self.key);
    }
}
