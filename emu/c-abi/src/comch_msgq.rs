//! `doca_comch_msgq.h`

use dpa_emu::{Consumer, Dpa, Id, MessageQueue, Producer, with};

use crate::argument::{Dev, Out, opaque};

opaque!(MessageQueue = doca_comch_msgq);

export! {
    fn doca_comch_msgq_create(dev: Dev, queue: Out<Id<MessageQueue>>) {
        queue.set(with(|state| state.queue_create(dev.0))?)
    }

    fn doca_comch_msgq_destroy(queue: Id<MessageQueue>) {
        with(|state| state.queue_destroy(queue))
    }

    fn doca_comch_msgq_set_max_num_producers(queue: Id<MessageQueue>, count: u32) {
        with(|state| state.queue_configure(queue, |settings| settings.most_producers = count))
    }

    fn doca_comch_msgq_set_max_num_consumers(queue: Id<MessageQueue>, count: u32) {
        with(|state| state.queue_configure(queue, |settings| settings.most_consumers = count))
    }

    fn doca_comch_msgq_set_dpa_producer(queue: Id<MessageQueue>, dpa: Id<Dpa>) {
        with(|state| state.queue_configure(queue, |settings| settings.producers_dpa = Some(dpa)))
    }

    fn doca_comch_msgq_set_dpa_consumer(queue: Id<MessageQueue>, dpa: Id<Dpa>) {
        with(|state| state.queue_configure(queue, |settings| settings.consumers_dpa = Some(dpa)))
    }

    fn doca_comch_msgq_start(queue: Id<MessageQueue>) {
        with(|state| state.queue_start(queue))
    }

    fn doca_comch_msgq_stop(queue: Id<MessageQueue>) {
        with(|state| state.queue_stop(queue))
    }

    fn doca_comch_msgq_producer_create(queue: Id<MessageQueue>, producer: Out<Id<Producer>>) {
        producer.set(with(|state| state.queue_producer_create(queue))?)
    }

    fn doca_comch_msgq_consumer_create(queue: Id<MessageQueue>, consumer: Out<Id<Consumer>>) {
        consumer.set(with(|state| state.queue_consumer_create(queue))?)
    }
}
