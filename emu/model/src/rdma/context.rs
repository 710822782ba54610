//! An RDMA context: settings, one shared receive queue, and connections.

use std::collections::{BTreeSet, VecDeque};

use super::{Qpn, RdmaLibrary, Receive};
use crate::base::MAX_QUEUE;
use crate::base::prelude::*;
use crate::device::{Core, LibraryId};
use crate::dpa::{Completion, Dpa};
use crate::fabric::Listener;
use crate::host::Context;
use crate::memory::{Descriptor, DescriptorKind, Function, Key, Permissions, RemoteEvent};

/// What can be set before a context is started.
#[derive(Clone, Copy, Debug)]
pub struct RdmaSettings {
    /// What peers may do.
    pub permissions: Permissions,
    /// The depth of each connection's send queue.
    pub send_queue: u32,
    /// The depth of the receive queue.
    pub receive_queue: u32,
    /// The most connections.
    pub connections: u16,
    /// The most buffers of one receive.
    pub receive_list: u32,
    /// The most buffers of one send or write.
    pub send_list: u32,
    /// Whether the transport is DC, where only the initiator connects.
    pub dynamic: bool,
    /// The RNR retry count. With [`FOR_EVER`](Self::FOR_EVER) a message waits for a receive. With less it fails at once.
    pub rnr_retries: u8,
    /// How many milliseconds a request to connect waits to be accepted.
    pub request_timeout: u16,
    /// The addresses of the functions for each kind of [`ConnectionNews`](crate::ConnectionNews).
    pub callbacks: Option<[usize; 4]>,
    /// Recorded only: the software device has one route.
    pub gid_index: u32,
    /// Recorded only.
    pub global_route: bool,
}

impl RdmaSettings {
    /// The number of GIDs of each device.
    pub const GIDS: u32 = 4;
    /// The most buffers in a list.
    pub const LONGEST_LIST: u32 = 16;
    /// The retry count that means no limit, as in InfiniBand.
    pub const FOR_EVER: u8 = 7;

    fn checked(mut self) -> Result<Self> {
        self.permissions.checked()?;
        let deepest = self.send_queue.max(self.receive_queue);
        require!(
            NotSupported,
            deepest <= MAX_QUEUE,
            "a queue of {deepest} entries was asked for: it may have 1 to {MAX_QUEUE}"
        )?;
        self.send_queue = queue_size(self.send_queue)?;
        self.receive_queue = queue_size(self.receive_queue)?;
        NotSupported.unless(self.connections > 0, "an RDMA context needs room for a connection")?;
        let why = format_args!("a list has 1 to {} buffers", Self::LONGEST_LIST);
        let lists = [self.receive_list, self.send_list];
        InvalidValue.unless(lists.iter().all(|len| (1..=Self::LONGEST_LIST).contains(len)), why)?;
        InvalidValue.unless(self.rnr_retries <= Self::FOR_EVER, "a retry count is at most 7")?;
        let (gid, last) = (self.gid_index, Self::GIDS - 1);
        let why = format_args!("there is no GID {gid}: the software device has 0 to {last}");
        InvalidValue.unless(gid <= last, why)?;
        Ok(self)
    }
}

/// A context's connections, and the ports where it listens for more.
#[derive(Default)]
pub(super) struct Peers {
    pub by_number: Vec<Qpn>,
    /// The numbers of the connections that the program is done with.
    pub free_numbers: BTreeSet<u32>,
    /// For DC, one for each initiator.
    pub dc_responders: Vec<Qpn>,
    /// How many connections are not closed, and how many of those have been exported and have no peer.
    pub open: usize,
    pub unconnected: usize,
    pub listeners: Vec<Listener>,
    /// The connections that hold work which has not been flushed.
    pub unflushed: Vec<Qpn>,
}

/// The shared receive queue of a context's connections.
#[derive(Default)]
pub(super) struct Srq {
    pub posted: VecDeque<Receive>,
    /// How many receives have been posted.
    pub post_count: u32,
    /// How many receives of kernels have completed, and how many of those they have acknowledged.
    pub used: u32,
    pub acknowledged: u32,
    /// The loss of the last peer, if no receive has reported it. The next one will.
    pub unreported_loss: Option<Error>,
    /// The connections that have sent an RNR NAK, oldest first.
    pub rnr_waiters: VecDeque<Qpn>,
}

/// An RDMA context.
pub struct Rdma {
    /// Its settings.
    pub settings: RdmaSettings,
    /// The same object, as the host starts, stops and drives it.
    pub context: Id<Context>,
    pub(super) is_running: bool,
    /// Whether the program has set the RNR retry count.
    pub(super) has_retry_count: bool,
    /// The path MTU in bytes. Recorded only.
    pub mtu: u32,
    /// Recorded only.
    pub service_level: u32,
    pub(super) function: Function,
    /// The context whose kernels drive it, and where their completions go. On the host both are null.
    pub(super) dpa: Id<Dpa>,
    pub(super) completion: Id<Completion>,
    /// Its function, then its DPA context, then its completion queue.
    parents: Vec<Use>,
    pub(super) peers: Peers,
    pub(super) srq: Srq,
}

objects!(Rdma = "RDMA context");

impl Rdma {
    #[inline(always)]
    pub(super) fn is_on_dpa(&self) -> bool {
        self.dpa != Id::NULL
    }
}

impl RdmaLibrary {
    pub fn rdma_create(&mut self, core: &mut Core, function: Function) -> Result<Id<Rdma>> {
        let settings = RdmaSettings {
            permissions: Permissions::LOCAL_READ_WRITE,
            send_queue: 128,
            receive_queue: 64,
            connections: 1,
            receive_list: 1,
            send_list: 1,
            dynamic: false,
            rnr_retries: RdmaSettings::FOR_EVER,
            request_timeout: 30_000,
            callbacks: None,
            gid_index: 0,
            global_route: true,
        };
        let id = self.rdmas.next_id();
        self.rdmas.insert(Rdma {
            settings,
            parents: vec![core.functions.add_user(function, id)?],
            context: core.host.context_create(Self::ID, id)?,
            is_running: false,
            has_retry_count: false,
            mtu: 1024,
            service_level: 0,
            function,
            dpa: Id::NULL,
            completion: Id::NULL,
            peers: Peers::default(),
            srq: Srq::default(),
        })
    }

    pub fn rdma(&self, id: Id<Rdma>) -> Result<&Rdma> {
        self.rdmas.get(id)
    }

    fn idle(&mut self, core: &mut Core, id: Id<Rdma>) -> Result<&mut Rdma> {
        let rdma = self.rdmas.get_mut(id)?;
        core.host.idle_context(rdma.context).map(|_| rdma)
    }

    #[inline(always)]
    pub(super) fn running(&mut self, id: Id<Rdma>) -> Result<&mut Rdma> {
        let rdma = self.rdmas.get_mut(id)?;
        require!(BadState, rdma.is_running, "{id} is not started").map(|()| rdma)
    }

    /// The context whose kernels drive a running context, or null.
    #[inline(always)]
    pub fn dpa_of(&mut self, id: Id<Rdma>) -> Result<Id<Dpa>> {
        Ok(self.running(id)?.dpa)
    }

    /// Changes its settings, if they then still make sense.
    pub fn rdma_configure(
        &mut self,
        core: &mut Core,
        id: Id<Rdma>,
        change: impl FnOnce(&mut RdmaSettings),
    ) -> Result<()> {
        let rdma = self.idle(core, id)?;
        let mut settings = rdma.settings;
        change(&mut settings);
        rdma.settings = settings.checked()?;
        Ok(())
    }

    /// Sets the RNR retry count, for which a card's default is not known.
    pub fn rdma_set_retry_count(&mut self, core: &mut Core, id: Id<Rdma>, count: u8) -> Result<()> {
        self.rdma_configure(core, id, |settings| settings.rnr_retries = count)?;
        self.rdmas.get_mut(id).map(|rdma| rdma.has_retry_count = true)
    }

    pub fn rdma_set_service_level(
        &mut self,
        core: &mut Core,
        id: Id<Rdma>,
        level: u32,
    ) -> Result<()> {
        require!(InvalidValue, level < 16, "{level} is no service level: they are 0 to 15")?;
        self.idle(core, id).map(|rdma| rdma.service_level = level)
    }

    pub fn rdma_set_mtu(&mut self, core: &mut Core, id: Id<Rdma>, bytes: u32) -> Result<()> {
        self.idle(core, id).map(|rdma| rdma.mtu = bytes)
    }

    /// The depth of its receive queue, which only the DPA's data path has.
    pub fn rdma_receive_queue(&self, id: Id<Rdma>) -> Result<u32> {
        let rdma = self.rdmas.get(id)?;
        require!(NotSupported, rdma.is_on_dpa(), "the data path of {id} is not on the DPA")?;
        Ok(rdma.settings.receive_queue)
    }

    /// Sets the depth of its receive queue, which only the DPA's data path allows.
    pub fn rdma_set_receive_queue(
        &mut self,
        core: &mut Core,
        id: Id<Rdma>,
        size: u32,
    ) -> Result<()> {
        let why = "put the data path on the DPA before sizing the receive queue";
        NotSupported.unless(self.idle(core, id)?.is_on_dpa(), why)?;
        self.rdma_configure(core, id, |settings| settings.receive_queue = size)
    }

    pub(super) fn use_dpa(&mut self, core: &mut Core, id: Id<Rdma>, dpa: Id<Dpa>) -> Result<()> {
        core.dpa.check_running(dpa)?;
        let rdma = self.idle(core, id)?;
        let (ours, theirs) = (rdma.function.name(), core.dpa.function(dpa)?.name());
        let why = format!("{id} is on {ours} and {dpa} on {theirs}");
        require!(InvalidValue, ours == theirs, "{why}: extend the DPA context to {ours}")?;
        rdma.parents.truncate(1);
        rdma.parents.push(core.dpa.add_user(dpa, id)?);
        (rdma.dpa, rdma.completion) = (dpa, Id::NULL);
        Ok(())
    }

    /// Says where its completions go.
    pub fn rdma_attach(&mut self, core: &mut Core, id: Id<Rdma>, cq: Id<Completion>) -> Result<()> {
        let queue = core.dpa.completion(cq)?;
        let (owner, parent) = (queue.owner(), queue.add_user(id));
        let rdma = self.idle(core, id)?;
        require!(BadState, rdma.is_on_dpa(), "the data path of {id} is not on the DPA")?;
        require!(InvalidValue, rdma.dpa == owner, "{cq} and {id} belong to different contexts")?;
        rdma.parents.truncate(2);
        rdma.parents.push(parent);
        rdma.completion = cq;
        Ok(())
    }

    pub(super) fn start_context(&mut self, core: &mut Core, id: Id<Rdma>) -> Result<()> {
        let rdma = self.rdmas.get_mut(id)?;
        if rdma.is_on_dpa() {
            let is_rc = !rdma.settings.dynamic;
            NotSupported.unless(is_rc, "DC works only with the data path on the host")?;
            require!(BadState, rdma.completion != Id::NULL, "{id} has no completion attached")?;
            core.dpa.started_completion(rdma.completion)?;
        } else if core.host.context(rdma.context)?.engine().is_none() {
            let advice = "connect it to a progress engine, or to a DPA";
            return Err(error!(NotConnected, "{id} has no data path: {advice}"));
        }
        rdma.is_running = true;
        self.forget_connections(id)
    }

    /// Frees the last run's connections, at a restart or a destroy. Programs still disconnect them after a stop.
    fn forget_connections(&mut self, id: Id<Rdma>) -> Result<()> {
        let peers = std::mem::take(&mut self.rdmas.get_mut(id)?.peers);
        peers.by_number.into_iter().try_for_each(|id| self.connections.remove(id).map(drop))
    }

    /// The handle by which a kernel names it.
    pub fn rdma_handle(&mut self, _: &mut Core, id: Id<Rdma>) -> Result<u64> {
        require!(BadState, self.running(id)?.is_on_dpa(), "the data path of {id} is not on the DPA")
            .map(|()| id.raw())
    }

    /// Closes its connections. The host's tasks fail, and what kernels have posted is dropped.
    pub(super) fn stop_context(&mut self, core: &mut Core, id: Id<Rdma>) -> Result<()> {
        let (rdma, error) = (self.rdmas.get_mut(id)?, IoFailed.because("the context was stopped"));
        rdma.is_running = false;
        rdma.peers.listeners.clear();
        let srq = std::mem::take(&mut rdma.srq);
        observe::emit(|| observe::Event::QueueClosed(id.raw()));
        for connection in [&rdma.peers.by_number[..], &rdma.peers.dc_responders].concat() {
            self.close_and_notify(core, connection, "", &error);
        }
        for task in srq.posted.into_iter().filter_map(|receive| receive.task) {
            core.host.complete_task(task, Err(error.clone()));
        }
        Ok(())
    }

    /// Forgets it. It must be stopped.
    pub fn rdma_destroy(&mut self, core: &mut Core, id: Id<Rdma>) -> Result<()> {
        core.host.context_destroy(self.rdmas.get(id)?.context)?;
        self.forget_connections(id)?;
        self.rdmas.remove(id).map(drop)
    }

    /// Makes an object that stands for a peer's sync event.
    pub fn remote_event_import(
        &mut self,
        core: &mut Core,
        descriptor: &[u8],
        function: Function,
    ) -> Result<Id<RemoteEvent>> {
        core.functions.check_open(function)?;
        let key = Descriptor::parse(descriptor, DescriptorKind::Event, InvalidValue)?.key;
        self.remote_events.insert(RemoteEvent { key })
    }

    pub fn remote_event_key(&self, id: Id<RemoteEvent>) -> Result<Key> {
        Ok(self.remote_events.get(id)?.key)
    }

    /// The handle by which the kernels of `dpa` name it.
    pub fn remote_event_handle(
        &mut self,
        core: &mut Core,
        id: Id<RemoteEvent>,
        dpa: Id<Dpa>,
    ) -> Result<u64> {
        core.dpa.program(dpa)?;
        self.remote_events.get(id).map(|_| id.raw())
    }

    pub fn remote_event_destroy(&mut self, _: &mut Core, id: Id<RemoteEvent>) -> Result<()> {
        self.remote_events.remove(id).map(drop)
    }
}
