//! An RDMA context: settings, one receive queue, and connections.

use std::collections::VecDeque;

use super::target::Receive;
use crate::ErrorKind::{BadState, InvalidValue, IoFailed, NotSupported};
use crate::dpa::queue_size;
use crate::table::objects;
use crate::wire::Door;
use crate::{
    Completion, Connection, Context, Dpa, Error, Function, Id, Owner, Permissions, Result, State,
};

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
    /// With [`FOR_EVER`](Self::FOR_EVER) a message waits for a receive. With less it fails at once.
    pub rnr_retries: u8,
    /// How many milliseconds a call waits to be accepted.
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
        (self.send_queue, self.receive_queue) =
            (queue_size(self.send_queue)?, queue_size(self.receive_queue)?);
        InvalidValue.unless(self.connections > 0, "an RDMA context needs room for a connection")?;
        let why = format_args!("a list has 1 to {} buffers", Self::LONGEST_LIST);
        let lists = [self.receive_list, self.send_list];
        InvalidValue.unless(lists.iter().all(|len| (1..=Self::LONGEST_LIST).contains(len)), why)?;
        InvalidValue.unless(self.rnr_retries <= Self::FOR_EVER, "a retry count is at most 7")?;
        require!(
            InvalidValue,
            self.gid_index < Self::GIDS,
            "there is no GID {}: the software device has 0 to {}",
            self.gid_index,
            Self::GIDS - 1
        )?;
        Ok(self)
    }
}

/// An RDMA context.
pub struct Rdma {
    /// Its settings.
    pub settings: RdmaSettings,
    /// The same object, as the host starts, stops and drives it.
    pub context: Id<Context>,
    pub(super) running: bool,
    pub(crate) function: Function,
    /// The context whose kernels drive it.
    pub(crate) dpa: Option<Id<Dpa>>,
    pub(crate) completion: Option<Id<Completion>>,
    /// By number.
    pub(super) connections: Vec<Id<Connection>>,
    /// For DC, one for each initiator.
    pub(super) shadows: Vec<Id<Connection>>,
    pub(super) ports: Vec<Door>,
    pub(super) receives: VecDeque<Receive>,
    /// Why no receive can be filled any more.
    pub(super) deserted: Option<Error>,
    /// How many receives have been used, and how many of those acknowledged.
    pub(super) received: (u32, u32),
    /// The connections whose peer waits for a receive, longest first.
    pub(super) waiting: VecDeque<Id<Connection>>,
    /// Some connection holds work that has not been flushed.
    pub(super) unflushed: bool,
}

objects!(Rdma = "RDMA context");

impl State {
    /// Makes an idle context.
    pub fn rdma_create(&mut self, function: Function) -> Result<Id<Rdma>> {
        self.check_open(function)?;
        let settings = RdmaSettings {
            permissions: Permissions::WRITE,
            send_queue: 64,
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
        let id = self.rdmas.insert(Rdma {
            settings,
            context: Id::NULL,
            running: false,
            shadows: Vec::new(),
            ports: Vec::new(),
            deserted: None,
            function,
            dpa: None,
            completion: None,
            connections: Vec::new(),
            receives: VecDeque::new(),
            received: (0, 0),
            waiting: VecDeque::new(),
            unflushed: false,
        })?;
        self.rdmas.get_mut(id)?.context = self.context_create(Owner::Rdma(id))?;
        Ok(id)
    }

    /// A context, for its getters.
    pub fn rdma(&self, id: Id<Rdma>) -> Result<&Rdma> {
        self.rdmas.get(id)
    }

    fn idle_rdma(&mut self, id: Id<Rdma>) -> Result<&mut Rdma> {
        self.idle_context(self.rdmas.get(id)?.context)?;
        self.rdmas.get_mut(id)
    }

    #[inline(always)]
    pub(crate) fn running_rdma(&mut self, id: Id<Rdma>) -> Result<&mut Rdma> {
        let rdma = self.rdmas.get_mut(id)?;
        require!(BadState, rdma.running, "{id} is not started")?;
        Ok(rdma)
    }

    /// Changes its settings, if they then still make sense.
    pub fn rdma_configure(
        &mut self,
        id: Id<Rdma>,
        change: impl FnOnce(&mut RdmaSettings),
    ) -> Result<()> {
        let rdma = self.idle_rdma(id)?;
        let mut settings = rdma.settings;
        change(&mut settings);
        rdma.settings = settings.checked()?;
        Ok(())
    }

    /// Sets the depth of its receive queue, which only the DPA's data path allows.
    pub fn rdma_set_receive_queue(&mut self, id: Id<Rdma>, size: u32) -> Result<()> {
        NotSupported.unless(
            self.idle_rdma(id)?.dpa.is_some(),
            "put the data path on the DPA before sizing the receive queue",
        )?;
        self.rdma_configure(id, |settings| settings.receive_queue = size)
    }

    /// Hands its data path to the kernels of `dpa`.
    pub(crate) fn rdma_set_dpa(&mut self, id: Id<Rdma>, dpa: Id<Dpa>) -> Result<()> {
        self.live_process(dpa)?;
        let (theirs, rdma) = (self.dpas.get(dpa)?.function, self.idle_rdma(id)?);
        let (ours, name) = (rdma.function.name(), theirs.name());
        require!(
            InvalidValue,
            theirs == rdma.function,
            "{id} is on {ours} and {dpa} on {name}: extend the DPA context to {ours}"
        )?;
        (rdma.dpa, rdma.completion) = (Some(dpa), None);
        Ok(())
    }

    /// Says where its completions go.
    pub fn rdma_attach(&mut self, id: Id<Rdma>, completion: Id<Completion>) -> Result<()> {
        let (owner, rdma) = (self.completions.get(completion)?.owner, self.idle_rdma(id)?);
        require!(BadState, rdma.dpa.is_some(), "the data path of {id} is not on the DPA")?;
        require!(
            InvalidValue,
            rdma.dpa == Some(owner),
            "{completion} and {id} belong to different contexts"
        )?;
        rdma.completion = Some(completion);
        Ok(())
    }

    pub(crate) fn rdma_start(&mut self, id: Id<Rdma>) -> Result<()> {
        let rdma = self.rdmas.get_mut(id)?;
        if rdma.dpa.is_some() {
            NotSupported
                .unless(!rdma.settings.dynamic, "DC works only with the data path on the host")?;
            let lack = || BadState.because(format!("{id} has no completion attached"));
            self.completions.started(rdma.completion.ok_or_else(lack)?)?;
        }
        rdma.running = true;
        self.forget_connections(id)
    }

    /// They outlast a stop, since programs close them after it.
    fn forget_connections(&mut self, id: Id<Rdma>) -> Result<()> {
        self.rdmas
            .get_mut(id)?
            .connections
            .drain(..)
            .try_for_each(|id| self.connections.remove(id).map(drop))
    }

    /// The handle by which a kernel names it.
    pub fn rdma_handle(&mut self, id: Id<Rdma>) -> Result<u64> {
        let on_dpa = self.running_rdma(id)?.dpa.is_some();
        require!(BadState, on_dpa, "the data path of {id} is not on the DPA").map(|()| id.raw())
    }

    /// Ends its connections. The host's tasks fail, and what kernels have posted is dropped.
    pub(crate) fn rdma_stop(&mut self, id: Id<Rdma>) -> Result<()> {
        let (rdma, error) = (self.rdmas.get_mut(id)?, IoFailed.because("the context was stopped"));
        (rdma.running, rdma.unflushed, rdma.received) = (false, false, (0, 0));
        rdma.ports.clear();
        let receives = std::mem::take(&mut rdma.receives);
        for connection in [rdma.connections.clone(), rdma.shadows.clone()].concat() {
            self.hang_up(connection, "", error.clone());
        }
        for task in receives.into_iter().filter_map(|receive| receive.task) {
            self.task_finish(task, Err(error.clone()));
        }
        Ok(())
    }

    /// Forgets it. It must be stopped.
    pub fn rdma_destroy(&mut self, id: Id<Rdma>) -> Result<()> {
        self.context_destroy(self.rdmas.get(id)?.context)?;
        self.forget_connections(id)?;
        self.rdmas.remove(id).map(drop)
    }
}
