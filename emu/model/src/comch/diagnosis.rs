//! What Comch adds to stall reports and to strict mode's checks.

use super::{ComchLibrary, Consumer, Parent, Producer};
use crate::base::prelude::*;
use crate::device::Core;
use crate::host::{Context, ContextState, Engine};
use crate::memory::Segment;

impl ComchLibrary {
    /// Whether the last submit of a producer of this engine has found no receive.
    pub(super) fn has_refused_producer(&self, core: &Core, engine: Id<Engine>) -> bool {
        let is_on_engine =
            |context| core.host.find_context(context).and_then(Context::engine) == Some(engine);
        self.producers
            .iter()
            .any(|(_, producer)| producer.refusals.is_some() && is_on_engine(producer.context))
    }

    /// Says which consumer a producer's `number` stands for, that it has no receive, and who should post one.
    fn lack_of_receives(&self, producer: &Producer, number: u32) -> String {
        let local = match producer.parent {
            Parent::Queue(queue) => {
                self.queues.find(queue).and_then(|queue| queue.consumer(number))
            }
            Parent::Connection(_) => None,
        };
        match local.and_then(|id| Some((id, self.consumers.find(id)?))) {
            Some((id, Consumer { on_dpa: Some(_), .. })) => format!(
                "{id} has no receive posted: a consumer on the DPA starts with none, and a kernel posts each with doca_dpa_dev_comch_consumer_ack"
            ),
            Some((id, _)) => {
                format!("{id} has no receive posted: the host must submit one for each message")
            }
            None => format!("the consumer with the id {number} has no receive posted"),
        }
    }

    fn describe_consumer(&self, id: Id<Consumer>, consumer: &Consumer) -> String {
        let completion = consumer.on_dpa.as_ref().and_then(|on_dpa| on_dpa.completion.as_ref());
        let queue = completion.and_then(|&(id, ..)| self.completions.find(id)?.queue());
        let place =
            queue.map_or("on the CPU".into(), |queue| format!("on the DPA, reports to {queue}"));
        format!(
            "{id} (id {}, {place}) has {} receives posted",
            consumer.number,
            consumer.receives()
        )
    }

    pub(super) fn describe_all(&self, core: &Core, report: &mut StallReport) {
        report.list("Comch connection", self.connections.iter(), |(id, connection)| {
            match &connection.end {
                Some(why) => format!("{id} has ended: {why}"),
                None => format!(
                    "{id} holds back {} messages, for which the peer has no room",
                    connection.sender.held()
                ),
            }
        });
        let consumers = self.consumers.iter().filter(|(_, consumer)| consumer.is_running);
        report.list("consumer", consumers, |(id, consumer)| self.describe_consumer(id, consumer));
        for (id, producer) in self.producers.iter() {
            if let Some(refusals) = producer.refusals {
                let lack = || self.lack_of_receives(producer, refusals.consumer);
                report.add_cause(Cause::NoReceive, || {
                    format!("the host's send on {id} is refused, since {}", lack())
                });
            }
            let Some((sends, oldest)) =
                producer.on_dpa.as_ref().and_then(|it| Some((it, it.posted.front()?)))
            else {
                continue;
            };
            let send =
                || format!("the send posted{} on {id}", core.dpa.at_line(sends.dpa, oldest.site));
            match sends.flushed {
                0 => {
                    report.add_cause(Cause::NotFlushed, || format!("{} was never flushed", send()))
                }
                _ => report.add_cause(Cause::NoReceive, || {
                    format!(
                        "{} waits, since {}",
                        send(),
                        self.lack_of_receives(producer, oldest.consumer)
                    )
                }),
            }
        }
        for job in core.dpa.scheduler.jobs() {
            let id = Id::<Consumer>::from_raw(job.context.polled);
            if self.consumers.find(id).is_some() {
                report.add_cause(Cause::NoReceive, || {
                    format!("{} waits to send, and {id} has no receive posted", job.name())
                });
            }
        }
        for (id, endpoint) in self.endpoints.iter().filter(|&(id, _)| self.has_ends(id)) {
            if core
                .host
                .find_context(endpoint.context)
                .is_some_and(|it| it.state == ContextState::Stopping)
            {
                report.add_cause(Cause::NoCallback, || {
                    format!("{id} becomes idle only when its producers and consumers are destroyed")
                });
            }
        }
    }

    pub(super) fn name_work(
        &self,
        core: &Core,
        is_wanted: &dyn Fn(Segment) -> bool,
    ) -> Option<String> {
        let of_producer = |(id, producer): (Id<Producer>, &Producer)| {
            if let Some(send) = producer.sends.iter().find(|send| is_wanted(send.from)) {
                return Some(format!("{} of {id}", send.task));
            }
            let sends = producer.on_dpa.as_ref()?;
            let send =
                sends.posted.iter().find(|send| send.copy.into_iter().flatten().any(is_wanted))?;
            Some(format!("the copy posted{} on {id}", core.dpa.at_line(sends.dpa, send.site)))
        };
        let of_consumer = |(id, consumer): (Id<Consumer>, &Consumer)| {
            let task = consumer
                .posted
                .iter()
                .find_map(|receive| receive.task.filter(|_| is_wanted(receive.room)))?;
            Some(format!("{task} of {id}"))
        };
        self.producers
            .iter()
            .find_map(of_producer)
            .or_else(|| self.consumers.iter().find_map(of_consumer))
    }
}
