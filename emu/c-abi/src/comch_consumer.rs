//! `doca_comch_consumer.h`

use dpa_abi::bindings as c;
use dpa_emu::{
    Buf, ComchConnection, Consumer, ConsumerCompletion, Context, Id, Mmap, Operands, TaskKind,
    Thread, comch_limits, with,
};

use crate::argument::{Out, opaque, pointer};
use crate::comch_producer::immediate_of;
use crate::task::result;

opaque!(Consumer = doca_comch_consumer, ConsumerCompletion = doca_comch_consumer_completion);
supported!(doca_comch_consumer_cap_is_supported);
limits! {
    doca_comch_consumer_cap_get_max_consumers: u32 = comch_limits::ENDS;
    doca_comch_consumer_cap_get_max_num_tasks: u32 = comch_limits::QUEUE;
    doca_comch_consumer_cap_get_max_buf_size: u32 = comch_limits::BUFFER;
    doca_comch_consumer_cap_get_max_buf_list_len: u32 = 1;
    doca_comch_consumer_cap_get_max_imm_data_len: u32 = comch_limits::IMMEDIATE;
}

task_type!(
    doca_comch_consumer_task_post_recv,
    doca_comch_consumer_task_post_recv_completion_cb_t,
    doca_comch_consumer_task_post_recv_as_task
);
set_conf!(
    doca_comch_consumer_task_post_recv_set_conf(Id<Consumer>, doca_comch_consumer_task_post_recv_completion_cb_t) = TaskKind::Receive,
    |state, consumer| Ok(state.consumer(consumer)?.context)
);
operand!(
    doca_comch_consumer_task_post_recv.destination: Id<Buf> = doca_comch_consumer_task_post_recv_set_buf, doca_comch_consumer_task_post_recv_get_buf
);

/// The setter and the getter of each number of a consumer completion.
macro_rules! completion_settings {
    ($($name:ident = $field:ident),*) => {pastey::paste! {export! {$(
        fn [<doca_comch_consumer_completion_set_ $name>](completion: Id<ConsumerCompletion>, value: u32) {
            with(|state| state.consumer_completion_configure(completion, |settings| settings.$field = value))
        }

        fn [<doca_comch_consumer_completion_get_ $name>](completion: Id<ConsumerCompletion>, value: Out<u32>) {
            value.set(with(|state| Ok(state.consumer_completion(completion)?.settings.$field))?)
        }
    )*}}};
}
completion_settings!(
    max_num_recv = size,
    max_num_consumers = most_consumers,
    imm_data_len = longest_immediate
);

export! {
    fn doca_comch_consumer_create(connection: Id<ComchConnection>, mmap: Id<Mmap>, consumer: Out<Id<Consumer>>) {
        consumer.set(with(|state| state.consumer_create(connection, mmap))?)
    }

    fn doca_comch_consumer_destroy(consumer: Id<Consumer>) {
        with(|state| state.consumer_destroy(consumer))
    }

    fn doca_comch_consumer_as_ctx(consumer: Id<Consumer>) -> Id<Context> {
        with(|state| Ok(state.consumer(consumer)?.context))
    }

    fn doca_comch_consumer_get_id(consumer: Id<Consumer>, id: Out<u32>) {
        id.set(with(|state| Ok(state.consumer(consumer)?.number))?)
    }

    fn doca_comch_consumer_get_dpa_handle(consumer: Id<Consumer>, handle: Out<u64>) {
        handle.set(with(|state| state.consumer_handle(consumer))?)
    }

    fn doca_comch_consumer_set_imm_data_len(consumer: Id<Consumer>, len: u32) {
        with(|state| state.consumer_set_immediate_len(consumer, len))
    }

    fn doca_comch_consumer_get_imm_data_len(consumer: Id<Consumer>, len: Out<u32>) {
        len.set(with(|state| Ok(state.consumer(consumer)?.longest_immediate))?)
    }

    fn doca_comch_consumer_set_dev_max_num_recv(consumer: Id<Consumer>, count: u32) {
        with(|state| state.consumer_set_queue_size(consumer, count))
    }

    fn doca_comch_consumer_set_completion(consumer: Id<Consumer>, completion: Id<ConsumerCompletion>, user_data: u32) {
        with(|state| state.consumer_set_completion(consumer, completion, user_data))
    }

    fn doca_comch_consumer_task_post_recv_alloc_init(consumer: Id<Consumer>, destination: Id<Buf>, task: Out<*mut c::doca_comch_consumer_task_post_recv>) {
        let operands = Operands { destination, ..Operands::default() };
        task.set(pointer(with(|state| state.task_create(state.consumer(consumer)?.context, TaskKind::Receive, operands, 0))?))
    }

    fn doca_comch_consumer_task_post_recv_get_producer_id(task: *mut c::doca_comch_consumer_task_post_recv) -> u32 {
        result(task, |task| task.operands.immediate)
    }

    fn doca_comch_consumer_task_post_recv_get_imm_data(task: *mut c::doca_comch_consumer_task_post_recv) -> *mut u8 {
        result(task, immediate_of)
    }

    fn doca_comch_consumer_task_post_recv_get_imm_data_len(task: *mut c::doca_comch_consumer_task_post_recv) -> u32 {
        result(task, |task| task.data().bytes.len() as u32)
    }

    fn doca_comch_consumer_completion_create(completion: Out<Id<ConsumerCompletion>>) {
        completion.set(with(|state| state.consumer_completion_create())?)
    }

    fn doca_comch_consumer_completion_destroy(completion: Id<ConsumerCompletion>) {
        with(|state| state.consumer_completion_destroy(completion))
    }

    fn doca_comch_consumer_completion_set_dpa_thread(completion: Id<ConsumerCompletion>, thread: Id<Thread>) {
        with(|state| {
            state.thread(thread)?;
            state.consumer_completion_configure(completion, |settings| settings.thread = thread)
        })
    }

    fn doca_comch_consumer_completion_start(completion: Id<ConsumerCompletion>) {
        with(|state| state.consumer_completion_start(completion))
    }

    fn doca_comch_consumer_completion_stop(completion: Id<ConsumerCompletion>) {
        with(|state| state.consumer_completion_stop(completion))
    }

    fn doca_comch_consumer_completion_get_dpa_handle(completion: Id<ConsumerCompletion>, handle: Out<u64>) {
        handle.set(with(|state| state.consumer_completion_handle(completion))?)
    }
}
