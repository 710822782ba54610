//! Links to other processes, which carry the frames of any library.
//!
//! Two processes first shake hands over TCP, so that UCX is given only an address that a live peer
//! of the same release has just sent. That socket then stays open, and its end tells of the peer's
//! death or of a cut link. Everything else travels as UCX active messages.
//!
//! The two sides of one card have links of another kind, which need no UCX: see [`pci`].

mod greeting;
mod handshake;
mod link;
mod listener;
mod pci;
mod peer_user;
mod progress;
mod workers;

use std::sync::OnceLock;

pub use greeting::Greeting;
pub use handshake::{dial, dial_descriptor};
pub use link::{Fabric, Link};
pub use listener::{Listener, open_to, own_addresses};
use parking_lot::{Mutex, MutexGuard};
pub use pci::{PciBus, PciEvent, PciLink, PciOwner, take_frame};
pub use progress::SPIN;

use crate::base::lock;
use crate::base::prelude::*;

/// What holds the [`Fabric`] and the libraries that use it. The fabric's threads call it.
pub trait FabricOwner: Send {
    fn fabric(&mut self) -> &mut Fabric;
    /// Hands the frames that have arrived to their libraries. Says whether anything happened.
    fn poll_fabric(&mut self) -> bool;
    /// Has the libraries send what they have delayed, such as ACKs.
    fn flush_frames(&mut self);
    fn on_link_closed(&mut self, link: Id<Link>, why: &str);
}

type OwnerLock = &'static Mutex<dyn FabricOwner>;

static OWNER: OnceLock<fn() -> OwnerLock> = OnceLock::new();

/// Tells the fabric's threads where the device's lock is.
pub fn set_owner(owner: fn() -> OwnerLock) {
    OWNER.get_or_init(|| owner);
}

fn aborted(why: impl std::fmt::Display) -> Error {
    ConnectionAborted.because(why)
}

fn lock_owner() -> MutexGuard<'static, dyn FabricOwner> {
    lock::acquire(OWNER.get().expect("it is set when the device is made")())
}
