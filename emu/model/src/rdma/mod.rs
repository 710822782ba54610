//! DOCA RDMA: contexts, their connections, and the work requests that flow over them.
//!
//! [`queue_pair`] is the protocol, as a plain struct. [`transport`] moves its packets, to a peer in
//! this process or over a link, and [`resources`] gives it memory, receives and completion queues.

mod address;
mod closing;
mod cm;
mod connection;
mod context;
mod diagnosis;
mod frame;
mod post;
mod queue_pair;
mod resources;
mod task;
mod transport;
mod work;

use std::any::Any;

pub use address::{Address, AddressKind, gid};
use connection::Endpoint;
pub use connection::Peer;
pub use context::{Rdma, RdmaSettings};
pub use frame::Frame;
#[cfg(any(test, feature = "fuzzing"))]
pub use queue_pair::tests::fuzz_queue_pair;
pub use work::{LONGEST_MESSAGE, Op, Opcode, Receive, Signaling, Work};

use crate::base::prelude::*;
use crate::device::{Core, Library, LibraryId, Reported, Start, SubmitError};
use crate::dpa::Dpa;
use crate::fabric::Link;
use crate::host::{Connection, Context, Engine, Task};
use crate::memory::{RemoteEvent, Segment};

/// The handle of a connection, which is what a queue pair number is in verbs.
type Qpn = Id<Connection>;

#[derive(Default)]
pub struct RdmaLibrary {
    rdmas: Table<Rdma>,
    connections: Table<Endpoint, Connection>,
    /// Each with the connections that are being made to it.
    addresses: Table<(Address, Users), Address>,
    remote_events: Table<RemoteEvent>,
    /// The connections that have requests to send when their link has room.
    blocked: Vec<Qpn>,
    /// The connections that have delayed an ACK.
    ack_pending: Vec<Qpn>,
    /// Some of those ACKs are for operations that no reply is likely to follow.
    is_ack_urgent: bool,
}

impl LibraryId for RdmaLibrary {
    const ID: u8 = 1;
}

impl Library for RdmaLibrary {
    fn start(&mut self, core: &mut Core, object: u64) -> Result<Start> {
        self.start_context(core, Id::from_raw(object)).map(|()| Start::Running)
    }

    fn stop(&mut self, core: &mut Core, object: u64) -> Result<Option<Box<dyn Any>>> {
        self.stop_context(core, Id::from_raw(object)).map(|()| None)
    }

    fn set_dpa(&mut self, core: &mut Core, object: u64, dpa: Id<Dpa>) -> Result<()> {
        self.use_dpa(core, Id::from_raw(object), dpa)
    }

    fn submit(
        &mut self,
        core: &mut Core,
        object: u64,
        task: Id<Task>,
        flush: bool,
    ) -> std::result::Result<(), SubmitError> {
        self.submit_task(core, Id::from_raw(object), task, flush)
    }

    fn flush(&mut self, core: &mut Core, object: u64) -> Result<()> {
        self.flush_context(core, Id::from_raw(object))
    }

    fn report(&mut self, core: &mut Core, object: u64, code: u8) -> Result<Reported> {
        self.report_cm(core, Id::from_raw(object), code)
    }

    fn resume(&mut self, core: &mut Core, token: u64) {
        self.drive(core, Id::from_raw(token));
    }

    fn on_fault(&mut self, core: &mut Core, base: Id<Dpa>, cause: &str) {
        self.fail_host_peers(core, base, cause);
    }

    fn on_frame(&mut self, core: &mut Core, link: Id<Link>, payload: &[u8]) {
        self.receive_frame(core, link, payload);
    }

    fn on_link_closed(&mut self, core: &mut Core, link: Id<Link>, why: &str) {
        self.fail_link(core, link, why);
    }

    fn flush_frames(&mut self, core: &mut Core) {
        self.flush_acks(core);
    }

    fn transmit(&mut self, core: &mut Core) -> bool {
        self.transmit_pending(core)
    }

    fn describe(&self, core: &Core, report: &mut StallReport) {
        self.describe_contexts(core, report);
    }

    fn awaits_callback_in_vain(&self, core: &Core, engine: Id<Engine>) -> bool {
        self.rdmas.iter().any(|(_, rdma)| {
            let is_unused = |context: &Context| {
                context.engine() == Some(engine) && !context.has_ever_had_tasks()
            };
            core.host.find_context(rdma.context).is_some_and(is_unused)
                && self.has_idle_callbacks(rdma)
        })
    }

    fn peer_may_end_wait(&self, core: &Core, is_polled: bool) -> bool {
        self.has_live_remote_peer(core, is_polled)
    }

    fn find_work(&self, core: &Core, is_wanted: &dyn Fn(Segment) -> bool) -> Option<String> {
        self.name_work(core, |list| list.segments().iter().copied().any(is_wanted))
    }

    fn census(&self) -> Vec<(&'static str, usize)> {
        vec![self.remote_events.census(), self.rdmas.census(), self.addresses.census()]
    }

    fn child_count(&self) -> usize {
        self.connections.len()
    }
}
