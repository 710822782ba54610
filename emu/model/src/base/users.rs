//! Use counts, which keep a parent from being destroyed before its children.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use slab::Slab;

use super::ErrorKind::InUse;
use super::{Id, Result, name_of_handle};

type Handles = Arc<AssertUnwindSafe<Mutex<Slab<u64>>>>;

/// The handles of the objects that use one object. Many have none, so the list is made on demand.
#[derive(Default)]
pub struct Users(OnceLock<Handles>);

/// One use of an object. The user keeps it in a field, and dropping it ends the use.
pub struct Use {
    users: Handles,
    key: usize,
}

impl Users {
    pub fn add<T>(&self, user: Id<T>) -> Use {
        let room_for_one = || Arc::new(AssertUnwindSafe(Slab::with_capacity(1).into()));
        let users = self.0.get_or_init(room_for_one);
        Use { users: users.clone(), key: users.lock().insert(user.raw()) }
    }

    pub fn len(&self) -> usize {
        self.0.get().map_or(0, |users| users.lock().len())
    }

    /// Fails with `InUse`, naming a user of `what`, if there is one.
    pub fn check_unused(&self, what: impl Display) -> Result<()> {
        let first = self.0.get().and_then(|users| Some(*users.lock().iter().next()?.1));
        let Some(user) = first else { return Ok(()) };
        Err(error!(InUse, "{} still uses {what}: destroy that first", name_of_handle(user)))
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.users.lock().remove(self.key);
    }
}
