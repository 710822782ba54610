//! What RDMA has to do with a stall.

use super::Report;
use super::connection::Phase;
use crate::explain::{Cause, Picture};
use crate::{Connection, Id, Rdma, State};

impl State {
    /// Whether another process could still set something going, or write what `is_polled` for.
    pub(crate) fn peer_may_help(&self, is_memory_polled: bool) -> bool {
        let is_open = |rdma: &Rdma| {
            let mut all = rdma
                .connections
                .iter()
                .chain(&rdma.shadows)
                .filter_map(|&id| self.connections.find(id));
            !rdma.ports.is_empty()
                || all.any(|it| {
                    it.phase == Phase::Exported && it.callers.iter().all(|it| it.link.is_some())
                        || it.phase != Phase::Closed && it.peer.link.is_some()
                })
        };
        let is_watched = is_memory_polled
            || self.scheduler.jobs().next().is_some()
            || self.events.iter().any(|(_, event)| event.is_exported());
        let is_heard = |rdma: &Rdma| {
            is_watched
                || rdma
                    .completion
                    .and_then(|id| self.completions.find(id))
                    .is_none_or(|it| it.is_armed())
        };
        self.urom_workers.len() > 0
            || self.rdmas.iter().any(|(_, rdma)| is_open(rdma) && is_heard(rdma))
    }

    pub(crate) fn picture_rdma(&self, picture: &mut Picture) {
        let running = || self.rdmas.iter().filter(|(_, rdma)| rdma.running);
        picture.list("RDMA context", running(), |(id, rdma)| {
            let reports =
                rdma.completion.map(|it| format!(", reports to {it}")).unwrap_or_default();
            let connections = rdma.connections.iter().filter_map(|&id| self.connections.find(id));
            let connections = connections.take(4).map(|it| {
                let (number, posts, depth) = (it.number, it.queue.len(), rdma.settings.send_queue);
                let state = match (&it.failure, it.phase) {
                    (Some(failure), _) => format!(" ({failure})"),
                    (_, Phase::Ready) => String::new(),
                    _ => " (not connected)".into(),
                };
                format!(
                    "; connection {number}{state} holds {posts} of {depth} posts, {} not flushed",
                    posts - it.flushed
                )
            });
            format!(
                "{id}: {} receives posted{reports}{}",
                rdma.receives.len(),
                connections.collect::<String>()
            )
        });
        for (id, connection) in self.connections.iter() {
            self.suspect_connection(id, connection, picture);
        }
    }

    fn suspect_connection(
        &self,
        id: Id<Connection>,
        connection: &Connection,
        picture: &mut Picture,
    ) {
        let Some(rdma) = self.rdmas.find(connection.rdma) else { return };
        let name = |index: usize| {
            let work = &connection.queue[index];
            let by = if matches!(work.report, Report::Task(_)) { " by the host" } else { "" };
            let at = self.at(rdma.dpa, work.site);
            format!("the {} posted{by}{at} on {}", work.op.verb.name(), connection.rdma)
        };
        if connection.flushed < connection.queue.len() {
            picture.suspect(Cause::NotFlushed, || {
                format!("{} was never flushed", name(connection.flushed))
            });
        }
        let target = self.connections.find(connection.peer.id).filter(|it| it.peer.id == id);
        match target.filter(|_| connection.peer.link.is_none()).map(|it| it.rdma) {
            _ if connection.flushed == 0 => {}
            _ if connection.phase != Phase::Ready => picture.suspect(Cause::NotConnected, || {
                format!("{} waits for its peer to connect too", name(0))
            }),
            Some(target) => picture.suspect(Cause::NoReceive, || {
                format!("{} waits, since {target} has no receive posted", name(0))
            }),
            None => {}
        }
    }
}
