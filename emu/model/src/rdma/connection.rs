//! Connections, and how two find each other.

use std::collections::VecDeque;

use super::Work;
use crate::ErrorKind::{BadState, ConnectionAborted, Full, InvalidValue};
use crate::descriptor::{Descriptor, Kind};
use crate::error::warn;
use crate::table::objects;
use crate::{Error, Id, Rdma, Result, State, os};

/// One end of a reliable connection.
pub struct Connection {
    /// Its number in its context.
    pub number: u32,
    pub(super) rdma: Id<Rdma>,
    pub(super) peer: Option<Id<Connection>>,
    /// What has been posted and is not done, oldest first.
    pub(super) queue: VecDeque<Work>,
    /// How much of it has been flushed.
    pub(super) flushed: usize,
    /// How much work has left the queue.
    pub(super) retired: u32,
    /// After one failure, all later work fails too.
    pub(super) failure: Option<Error>,
    secret: u128,
    descriptor: Box<[u8]>,
}

objects!(Connection = "connection");

impl Connection {
    /// What the peer needs to connect to it. The bytes stay in place until its context stops.
    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }
}

impl State {
    /// Makes a connection that is not connected yet.
    pub fn rdma_export(&mut self, rdma: Id<Rdma>) -> Result<Id<Connection>> {
        let context = self.running_rdma(rdma)?;
        let (number, most) = (context.connections.len() as u32, context.settings.connections);
        Full.unless(
            number < most.into(),
            format_args!("{rdma} has all of its {most} connections"),
        )?;
        let secret = os::secret()?;
        let id = self.connections.insert(Connection {
            number,
            rdma,
            peer: None,
            queue: VecDeque::new(),
            flushed: 0,
            retired: 0,
            failure: None,
            secret,
            descriptor: Box::default(),
        })?;
        self.rdmas.get_mut(rdma)?.connections.push(id);
        self.connections.get_mut(id)?.descriptor =
            Descriptor::of(id, secret).to_bytes(Kind::Connection)?;
        Ok(id)
    }

    /// A connection, for its getters.
    pub fn connection(&self, id: Id<Connection>) -> Result<&Connection> {
        self.connections.get(id)
    }

    /// Points a connection at the peer that made `descriptor`. The peer must do the same.
    pub fn rdma_connect(
        &mut self,
        rdma: Id<Rdma>,
        id: Id<Connection>,
        descriptor: &[u8],
    ) -> Result<()> {
        self.running_rdma(rdma)?;
        let connection = self.connections.get(id)?;
        InvalidValue.unless(connection.rdma == rdma, format_args!("{id} is not one of {rdma}"))?;
        BadState.unless(connection.peer.is_none(), format_args!("{id} is connected already"))?;
        let key = Descriptor::parse(descriptor, Kind::Connection, ConnectionAborted)?.key;
        let alive = self.connections.get(key.id()).is_ok_and(|peer| peer.secret == key.secret);
        ConnectionAborted.unless(alive, "the descriptor's connection no longer exists")?;
        self.connections.get_mut(id)?.peer = Some(key.id());
        // The peer's work may have been waiting for this.
        self.advance(key.id());
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn connection_by_number(
        &self,
        rdma: Id<Rdma>,
        number: u32,
    ) -> Result<Id<Connection>> {
        let found = self.rdmas.get(rdma)?.connections.get(number as usize).copied();
        found.ok_or_else(|| InvalidValue.because(format_args!("{rdma} has no connection {number}")))
    }

    pub(super) fn remove_connection(&mut self, id: Id<Connection>) {
        let Ok(connection) = self.connections.remove(id) else { return };
        let unflushed = connection.queue.len() - connection.flushed;
        if unflushed > 0 {
            warn(format_args!(
                "{} is stopped with {unflushed} posts that were never flushed",
                connection.rdma
            ));
        }
        let waiting = self
            .connections
            .iter()
            .filter(|(_, other)| other.peer == Some(id) && other.flushed > 0);
        for other in waiting.map(|(other, _)| other).collect::<Vec<_>>() {
            self.advance(other);
        }
    }
}
