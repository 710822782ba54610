//! What a DOCA library, such as RDMA or UROM, implements to be a part of the device.

use std::any::{Any, TypeId};
use std::cell::OnceCell;

use super::Core;
use crate::base::prelude::*;
use crate::dpa::{Dpa, Event};
use crate::fabric::{Link, PciEvent, PciLink};
use crate::host::{Callback, Engine, Task};
use crate::memory::Segment;

/// How far [`Library::start`] has got.
pub enum Start {
    /// The context runs now.
    Running,
    /// The library will push an event when the context runs.
    Starting,
    /// The context runs once this has succeeded. It may block, so it is called without the lock.
    After(Box<dyn FnOnce() -> Result<()>>),
}

/// Why [`Library::submit`] has not started a task.
pub enum SubmitError {
    /// The task was not taken, and stays the program's.
    Refused(Error),
    /// The task makes no sense. `doca_task_try_submit` refuses it, and a plain submit lets it fail.
    Malformed(Error),
}

impl From<Error> for SubmitError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// The outcome of handling one event of a progress engine.
pub enum Reported {
    /// It is out of date, and does not count as progress.
    Stale,
    /// It counts as progress, and the program may have a callback for it.
    Progress(Option<Callback>),
    /// It counts as progress, and this runs the program's callbacks, without the lock. It is the last
    /// event of its progress call, since programs set up for the next event after that call returns.
    Call(Box<dyn FnOnce()>),
}

/// A library's number, from 1 to 11. It is also the library's channel on a link.
pub trait LibraryId: Library + Default {
    const ID: u8;
}

/// The operations of one library, which keeps its tables in the implementing type.
///
/// To add a library, implement this trait, [`LibraryId`] and `Default`, and list its calls in
/// `api/libraries.rs`. Every method runs under the device's lock, and so must not block. An `object` is the
/// handle that the library gave to `Host::context_create`.
#[allow(unused_variables, reason = "a library implements only what it has")]
pub trait Library: Any + Send {
    /// Starts an idle context, for `doca_ctx_start`. It must refuse one that needs a progress engine and has none.
    fn start(&mut self, core: &mut Core, object: u64) -> Result<Start>;

    /// Fails the context's tasks. What it returns is dropped without the lock, so that drop may block.
    fn stop(&mut self, core: &mut Core, object: u64) -> Result<Option<Box<dyn Any>>>;

    /// Whether anything but its tasks keeps a stopping context from becoming idle.
    fn is_busy(&self, object: u64) -> bool {
        false
    }

    /// Hands a context's data path to the kernels of `dpa`.
    fn set_dpa(&mut self, core: &mut Core, object: u64, dpa: Id<Dpa>) -> Result<()> {
        Err(error!(NotSupported, "{} has no data path on the DPA", name_of_handle(object)))
    }

    /// Starts a task. The library ends it with `Host::complete_task`.
    fn submit(
        &mut self,
        core: &mut Core,
        object: u64,
        task: Id<Task>,
        flush: bool,
    ) -> Result<(), SubmitError> {
        Err(error!(BadState, "{} takes no such task", name_of_handle(object)).into())
    }

    /// Ends a task that makes no sense, and was submitted without a check.
    fn fail_malformed(&mut self, core: &mut Core, object: u64, task: Id<Task>, why: Error) {
        core.host.complete_task(task, Err(why));
    }

    /// Gives up a task in flight that the program frees, and says whether it does.
    fn withdraw(&mut self, object: u64, task: Id<Task>) -> bool {
        false
    }

    /// Serves `doca_ctx_flush_tasks`. RDMA rings the doorbell, and UROM fails the tasks in flight.
    fn flush(&mut self, core: &mut Core, object: u64) -> Result<()> {
        Ok(())
    }

    /// The address of the callback of a task that has a `command`.
    fn command_callback(&self, command: u64) -> usize {
        0
    }

    /// Destroys a command whose task has been freed.
    fn free_command(&mut self, core: &mut Core, command: u64) {}

    /// Makes the callback for an `EngineEvent::Library` that it has pushed.
    fn report(&mut self, core: &mut Core, object: u64, code: u8) -> Result<Reported> {
        Ok(Reported::Stale)
    }

    /// Goes on with work that it has deferred, or whose copies have been made.
    fn resume(&mut self, core: &mut Core, token: u64) {}

    /// A base DPA context has faulted.
    fn on_fault(&mut self, core: &mut Core, base: Id<Dpa>, cause: &str) {}

    /// A sync event that is watched has been updated or stopped.
    fn on_event_changed(&mut self, core: &mut Core, event: Id<Event>) {}

    /// Something has happened on a link over PCI that `object` owns.
    fn on_pci(&mut self, core: &mut Core, object: u64, link: Id<PciLink>, event: PciEvent) {}

    /// A frame has arrived on its channel.
    fn on_frame(&mut self, core: &mut Core, link: Id<Link>, payload: &[u8]) {}

    /// The link to another process has closed, so no more frames will come from it.
    fn on_link_closed(&mut self, core: &mut Core, link: Id<Link>, why: &str) {}

    /// Sends the frames, such as ACKs, that the library has delayed so as to piggyback them on a reply.
    fn flush_frames(&mut self, core: &mut Core) {}

    /// Sends what waited for room on a link, after a poll. Says whether it is busy.
    ///
    /// It is called only while `Fabric::has_pending` is set, which it must set again if anything is left.
    fn transmit(&mut self, core: &mut Core) -> bool {
        false
    }

    /// Adds its objects, and the causes that they suggest, to the report of a stall.
    fn describe(&self, core: &Core, report: &mut StallReport) {}

    /// Whether all that the program could expect of `engine` is a callback that will never come.
    fn awaits_callback_in_vain(&self, core: &Core, engine: Id<Engine>) -> bool {
        false
    }

    /// The progress engines to which another process could give an event. That ends only a wait on one of them.
    fn engines_of_peers(&self, core: &Core) -> Vec<Id<Engine>> {
        Vec::new()
    }

    /// Whether another process could still end a wait. If `is_polled`, any write to memory or an event could.
    fn peer_may_end_wait(&self, core: &Core, is_polled: bool) -> bool {
        false
    }

    /// Names posted work that needs a segment which `is_wanted`, for strict mode's check of freed memory.
    fn find_work(&self, core: &Core, is_wanted: &dyn Fn(Segment) -> bool) -> Option<String> {
        None
    }

    /// How many there are of each kind that the program must destroy itself.
    fn census(&self) -> Vec<(&'static str, usize)>;

    /// How many objects it has that go with their parents.
    fn child_count(&self) -> usize {
        0
    }
}

/// The libraries, by number. Each is made when it is first used.
#[derive(Default)]
pub struct Libraries([OnceCell<(TypeId, Box<dyn Library>)>; 12]);

const SAME_NUMBER: &str = "two libraries have the same number";

impl Libraries {
    #[inline(always)]
    pub fn get<L: LibraryId>(&self) -> &L {
        let library: &dyn Any = &*self.slot::<L>().1;
        library.downcast_ref().expect(SAME_NUMBER)
    }

    #[inline(always)]
    fn slot<L: LibraryId>(&self) -> &(TypeId, Box<dyn Library>) {
        self.0[usize::from(L::ID)].get_or_init(|| (TypeId::of::<L>(), Box::<L>::default()))
    }

    #[inline(always)]
    #[allow(unsafe_code, reason = "a downcast would make a virtual call in each post of a kernel")]
    pub fn get_mut<L: LibraryId>(&mut self) -> &mut L {
        assert!(self.slot::<L>().0 == TypeId::of::<L>(), "{SAME_NUMBER}");
        let library = self.by_id(L::ID).expect("the slot has just been filled");
        // SAFETY: a slot holds the type of its own box, and that is `L`.
        unsafe { &mut *std::ptr::from_mut(library).cast() }
    }

    #[inline(always)]
    pub fn by_id(&mut self, id: u8) -> Option<&mut dyn Library> {
        Some(&mut *self.0.get_mut(usize::from(id))?.get_mut()?.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Library> {
        self.0.iter().filter_map(|slot| Some(&*slot.get()?.1))
    }

    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Box<dyn Library>> {
        self.0.iter_mut().filter_map(|slot| Some(&mut slot.get_mut()?.1))
    }
}
