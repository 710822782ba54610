//! An RDMA context: settings, one receive queue, and connections.

use std::collections::VecDeque;

use super::Local;
use crate::ErrorKind::{BadState, InvalidValue, NotConnected, NotSupported};
use crate::dpa::queue_size;
use crate::table::objects;
use crate::{Completion, Connection, Dpa, Function, Id, Permissions, Result, State};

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

    fn checked(mut self) -> Result<Self> {
        self.permissions.checked()?;
        (self.send_queue, self.receive_queue) =
            (queue_size(self.send_queue)?, queue_size(self.receive_queue)?);
        InvalidValue.unless(self.connections > 0, "an RDMA context needs room for a connection")?;
        let why = format_args!("a list has 1 to {} buffers", Self::LONGEST_LIST);
        InvalidValue.unless((1..=Self::LONGEST_LIST).contains(&self.receive_list), why)?;
        let why = format_args!(
            "there is no GID {}: the software device has 0 to {}",
            self.gid_index,
            Self::GIDS - 1
        );
        InvalidValue.unless(self.gid_index < Self::GIDS, why)?;
        Ok(self)
    }
}

/// An RDMA context.
pub struct Rdma {
    /// Its settings.
    pub settings: RdmaSettings,
    /// Whether it is started.
    pub running: bool,
    /// The program's own.
    pub user_data: u64,
    pub(crate) function: Function,
    /// The context whose kernels drive it.
    pub(crate) dpa: Option<Id<Dpa>>,
    pub(crate) completion: Option<Id<Completion>>,
    /// By number.
    pub(super) connections: Vec<Id<Connection>>,
    pub(super) receives: VecDeque<Local>,
    /// How many receives have been used, and how many of those acknowledged.
    pub(super) received: (u32, u32),
    /// The peers' connections that wait for a receive here, longest first.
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
            gid_index: 0,
            global_route: true,
        };
        self.rdmas.insert(Rdma {
            settings,
            running: false,
            user_data: 0,
            function,
            dpa: None,
            completion: None,
            connections: Vec::new(),
            receives: VecDeque::new(),
            received: (0, 0),
            waiting: VecDeque::new(),
            unflushed: false,
        })
    }

    /// A context, for its getters and its user data.
    pub fn rdma(&mut self, id: Id<Rdma>) -> Result<&mut Rdma> {
        self.rdmas.get_mut(id)
    }

    fn idle_rdma(&mut self, id: Id<Rdma>) -> Result<&mut Rdma> {
        let rdma = self.rdmas.get_mut(id)?;
        BadState.unless(!rdma.running, format_args!("{id} is running: this needs it idle"))?;
        Ok(rdma)
    }

    #[inline(always)]
    pub(crate) fn running_rdma(&mut self, id: Id<Rdma>) -> Result<&mut Rdma> {
        let rdma = self.rdmas.get_mut(id)?;
        BadState.unless(rdma.running, format_args!("{id} is not started"))?;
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
    pub fn rdma_set_dpa(&mut self, id: Id<Rdma>, dpa: Id<Dpa>) -> Result<()> {
        self.live_process(dpa)?;
        let (theirs, rdma) = (self.dpas.get(dpa)?.function, self.idle_rdma(id)?);
        let (ours, name) = (rdma.function.name(), theirs.name());
        InvalidValue.unless(
            theirs == rdma.function,
            format_args!("{id} is on {ours} and {dpa} on {name}: extend the DPA context to {ours}"),
        )?;
        (rdma.dpa, rdma.completion) = (Some(dpa), None);
        Ok(())
    }

    /// Says where its completions go.
    pub fn rdma_attach(&mut self, id: Id<Rdma>, completion: Id<Completion>) -> Result<()> {
        let (owner, rdma) = (self.completions.get(completion)?.owner, self.idle_rdma(id)?);
        BadState
            .unless(rdma.dpa.is_some(), format_args!("the data path of {id} is not on the DPA"))?;
        InvalidValue.unless(
            rdma.dpa == Some(owner),
            format_args!("{completion} and {id} belong to different contexts"),
        )?;
        rdma.completion = Some(completion);
        Ok(())
    }

    /// Makes it usable.
    pub fn rdma_start(&mut self, id: Id<Rdma>) -> Result<()> {
        let rdma = self.idle_rdma(id)?;
        NotConnected.unless(rdma.dpa.is_some(), format_args!("{id} has no data path"))?;
        let completion = rdma
            .completion
            .ok_or_else(|| BadState.because(format!("{id} has no completion attached")))?;
        self.completions.started(completion)?;
        self.rdmas.get_mut(id)?.running = true;
        Ok(())
    }

    /// The handle by which a kernel names it.
    pub fn rdma_handle(&mut self, id: Id<Rdma>) -> Result<u64> {
        self.running_rdma(id).map(|_| id.raw())
    }

    /// Ends its connections, and drops what is posted.
    pub fn rdma_stop(&mut self, id: Id<Rdma>) -> Result<()> {
        let rdma = self.rdmas.get_mut(id)?;
        (rdma.running, rdma.unflushed, rdma.received) = (false, false, (0, 0));
        rdma.receives.clear();
        rdma.waiting.clear();
        for connection in std::mem::take(&mut rdma.connections) {
            self.remove_connection(connection);
        }
        Ok(())
    }

    /// Forgets it. It must be stopped.
    pub fn rdma_destroy(&mut self, id: Id<Rdma>) -> Result<()> {
        self.idle_rdma(id)?;
        self.rdmas.remove(id).map(drop)
    }
}
