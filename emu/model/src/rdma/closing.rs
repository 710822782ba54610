//! The end of a connection, and what becomes of the work and the receives that depended on it.

use super::connection::{Origin, Peer, Phase};
use crate::ErrorKind::{ConnectionAborted, ConnectionReset};
use crate::explain::finding;
use crate::state::CHANGED;
use crate::wire::{Body, Link};
use crate::{Connection, ConnectionNews, Dpa, Error, Id, Rdma, Result, State};

impl State {
    /// Ends a connection for the program. Its pending work fails. Doing so again does nothing.
    pub fn disconnect(&mut self, id: Id<Connection>) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        let rdma = connection.rdma;
        if connection.phase == Phase::Closed {
            // Receives keep failing with the reason for which it was lost.
            connection.released = true;
            return Ok(());
        }
        self.hang_up(id, "", ConnectionReset.because("this side has closed the connection"));
        self.connections.get_mut(id)?.released = true;
        self.check_deserted(
            rdma,
            &ConnectionReset.because("this side has closed its last connection"),
        );
        Ok(())
    }

    /// Closes a connection, and tells its peer `why`, which is empty if nothing is wrong.
    pub(super) fn hang_up(&mut self, id: Id<Connection>, why: &str, error: Error) {
        let Some(connection) = self.connections.find_mut(id) else { return };
        let (peer, done) = (connection.peer, connection.incoming.report());
        let is_told =
            !matches!(connection.phase, Phase::Exported | Phase::Closed) && peer.id != Id::NULL;
        let mut others = std::mem::take(&mut connection.callers);
        others.extend(is_told.then_some(peer));
        self.close_connection(id, error);
        others.into_iter().for_each(|other| self.say(other, done, Body::Close { from: id, why }));
    }

    fn close_connection(&mut self, id: Id<Connection>, error: Error) {
        let Some(connection) =
            self.connections.get_mut(id).ok().filter(|it| it.phase != Phase::Closed)
        else {
            return;
        };
        let (owner, origin) = (connection.rdma, connection.origin);
        let Some(rdma) = self.rdmas.find_mut(owner) else { return };
        connection.phase = Phase::Closed;
        rdma.waiting.retain(|&other| other != id);
        let (dpa, unflushed) = (rdma.dpa, connection.queue.len() - connection.flushed);
        let mut lost = None;
        if dpa.is_some() && !rdma.running {
            lost = connection.queue.get(connection.flushed).map(|work| work.site);
            connection.queue.clear();
            connection.claimed = None;
        }
        connection.flushed = connection.queue.len();
        connection.failure.get_or_insert_with(|| error.clone());
        if let Some(receive) = connection.claimed.take() {
            self.fail_receive(owner, receive, &error);
        }
        if let Some(site) = lost {
            let at = self.at(dpa, site);
            finding(format_args!(
                "{owner} is stopped with {unflushed} posts that were never flushed, the first made{at}"
            ));
        }
        self.advance(id);
        if let Origin::Shadow(_) = origin {
            self.connections.remove(id).ok();
            self.rdmas
                .get_mut(owner)
                .into_iter()
                .for_each(|rdma| rdma.shadows.retain(|&other| other != id));
        }
        CHANGED.notify_all();
    }

    /// Closes a connection that the program did not ask to, and tells the program.
    pub(super) fn lose_connection(&mut self, id: Id<Connection>, error: Error) {
        let Some(connection) = self.connections.find(id) else { return };
        let (rdma, phase, is_managed) =
            (connection.rdma, connection.phase, connection.is_managed());
        self.close_connection(id, error.clone());
        match phase {
            Phase::Closed => return,
            Phase::Ready if is_managed => self.announce(id, ConnectionNews::Disconnected),
            _ if is_managed => return self.announce(id, ConnectionNews::Failed),
            _ => {}
        }
        self.check_deserted(rdma, &error);
    }

    /// The same, when it is this side that cannot go on.
    pub(super) fn break_connection(&mut self, id: Id<Connection>, error: Error) {
        self.tell(id, Body::Close { from: id, why: &format!("the peer has broken off: {error}") });
        self.lose_connection(id, error);
    }

    pub(super) fn hear_close(&mut self, id: Id<Connection>, from: Peer, done: u32, why: &str) {
        let Some(connection) = self.connections.find_mut(id) else { return };
        connection.callers.retain(|&caller| caller != from);
        // A caller that has not been accepted knows only the link to its peer.
        let is_peer = connection.peer == from || connection.peer == Peer { id: Id::NULL, ..from };
        if !is_peer || matches!(connection.phase, Phase::Exported | Phase::Closed) {
            return;
        }
        if from.link.is_some() {
            // Work that the peer did before it left has not failed.
            self.settle_work(id, done).ok();
        }
        let error = match why {
            "" => ConnectionReset.because("the peer has closed the connection"),
            why => ConnectionAborted.because(why),
        };
        self.lose_connection(id, error);
    }

    /// Fails the host's connections to a context that has died, so that nobody waits for its messages.
    pub(crate) fn desert_host_peers(&mut self, base: Id<Dpa>, cause: &str) {
        let dpa = |connection: &Connection| self.rdmas.find(connection.rdma)?.dpa;
        let is_deserted = |it: &Connection| {
            let peer = self.connections.find(it.peer.id).filter(|_| it.peer.link.is_none());
            dpa(it).is_none() && peer.and_then(dpa).is_some_and(|dpa| self.base_of(dpa) == Ok(base))
        };
        let deserted: Vec<_> =
            self.connections.iter().filter(|(_, it)| is_deserted(it)).map(|(id, _)| id).collect();
        let why =
            format!("the peer's DPA has stopped: {}", cause.lines().next().unwrap_or_default());
        deserted
            .into_iter()
            .for_each(|id| self.lose_connection(id, ConnectionAborted.because(&why)));
    }

    /// Ends all that went over a link.
    pub(crate) fn lose_connections(&mut self, link: Id<Link>, why: &str) {
        self.connections
            .values_mut()
            .for_each(|it| it.callers.retain(|caller| caller.link != Some(link)));
        let lost = self.connections.iter().filter(|(_, it)| it.peer.link == Some(link));
        for id in lost.map(|(id, _)| id).collect::<Vec<_>>() {
            self.lose_connection(id, ConnectionAborted.because(why));
        }
    }

    /// Fails a context's receives if no peer is left to fill them.
    pub(super) fn check_deserted(&mut self, id: Id<Rdma>, error: &Error) {
        let Some(rdma) = self.rdmas.find_mut(id) else { return };
        let all = rdma
            .connections
            .iter()
            .chain(&rdma.shadows)
            .filter_map(|&id| self.connections.find(id));
        let phases: Vec<_> = all
            .map(|connection| connection.phase)
            .filter(|&phase| phase != Phase::Closed)
            .collect();
        let expects_more = !rdma.ports.is_empty() || !phases.is_empty();
        // NVIDIA's samples take a failed receive for an error, though their peer has only finished.
        let is_wanted = error.kind() != ConnectionReset
            || (rdma.settings.callbacks.is_some() && rdma.ports.is_empty());
        let is_last = phases.iter().all(|&phase| phase == Phase::Exported);
        if is_wanted && is_last && rdma.running && !rdma.connections.is_empty() {
            rdma.deserted = (!expects_more).then(|| error.clone());
            for receive in std::mem::take(&mut rdma.receives) {
                self.fail_receive(id, receive, error);
            }
        }
    }
}
