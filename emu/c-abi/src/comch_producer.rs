//! `doca_comch_producer.h`

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{
    Buf, ComchConnection, Completion, Context, Id, Operands, Producer, Result, Task, TaskKind,
    comch_limits, with,
};

use crate::argument::{Bytes, Maybe, Out, opaque, pointer};
use crate::task::access;

opaque!(Producer = doca_comch_producer);
supported!(doca_comch_producer_cap_is_supported);
limits! {
    doca_comch_producer_cap_get_max_producers: u32 = comch_limits::ENDS;
    doca_comch_producer_cap_get_max_num_tasks: u32 = comch_limits::QUEUE;
    doca_comch_producer_cap_get_max_buf_size: u32 = comch_limits::BUFFER;
    doca_comch_producer_cap_get_max_buf_list_len: u32 = 1;
}

task_type!(
    doca_comch_producer_task_send,
    doca_comch_producer_task_send_completion_cb_t,
    doca_comch_producer_task_send_as_task
);
set_conf!(
    doca_comch_producer_task_send_set_conf(Id<Producer>, doca_comch_producer_task_send_completion_cb_t) = TaskKind::Send,
    |state, producer| Ok(state.producer(producer)?.context)
);
operand!(doca_comch_producer_task_send.source: Id<Buf> = doca_comch_producer_task_send_set_buf, doca_comch_producer_task_send_get_buf);
operand!(
    doca_comch_producer_task_send.immediate: u32 = doca_comch_producer_task_send_set_consumer_id, doca_comch_producer_task_send_get_consumer_id
);

/// Where a task's immediate data is, or null if it has none.
pub(crate) fn immediate_of(task: &mut Task) -> *mut u8 {
    let bytes = &mut task.data().bytes;
    if bytes.is_empty() { std::ptr::null_mut() } else { bytes.as_mut_ptr() }
}

fn copy_of(immediate: &Maybe<Bytes<u8>>, len: u32) -> Result<Vec<u8>> {
    let most = comch_limits::IMMEDIATE;
    dpa_emu::require!(
        InvalidValue,
        len <= comch_limits::IMMEDIATE_TO_DPA,
        "the immediate data has {len} bytes, and DOCA allows {most}"
    )?;
    match &immediate.0 {
        Some(bytes) => Ok(bytes.shared(len as usize)?.to_vec()),
        None => InvalidValue.unless(len == 0, "`immediate` is null").map(|()| Vec::new()),
    }
}

export! {
    fn doca_comch_producer_create(connection: Id<ComchConnection>, producer: Out<Id<Producer>>) {
        producer.set(with(|state| state.producer_create(connection))?)
    }

    fn doca_comch_producer_destroy(producer: Id<Producer>) {
        with(|state| state.producer_destroy(producer))
    }

    fn doca_comch_producer_as_ctx(producer: Id<Producer>) -> Id<Context> {
        with(|state| Ok(state.producer(producer)?.context))
    }

    fn doca_comch_producer_get_id(producer: Id<Producer>, id: Out<u32>) {
        id.set(with(|state| Ok(state.producer(producer)?.number))?)
    }

    fn doca_comch_producer_get_dpa_handle(producer: Id<Producer>, handle: Out<u64>) {
        handle.set(with(|state| state.producer_handle(producer))?)
    }

    fn doca_comch_producer_set_dev_max_num_send(producer: Id<Producer>, count: u32) {
        with(|state| state.producer_set_queue_size(producer, count))
    }

    fn doca_comch_producer_dpa_completion_attach(producer: Id<Producer>, completion: Id<Completion>) {
        with(|state| state.producer_attach(producer, completion))
    }

    fn doca_comch_producer_task_send_alloc_init(
        producer: Id<Producer>, source: Id<Buf>, immediate: Maybe<Bytes<u8>>, len: u32, consumer: u32,
        task: Out<*mut c::doca_comch_producer_task_send>
    ) {
        let (bytes, operands) = (copy_of(&immediate, len)?, Operands { source, immediate: consumer, ..Operands::default() });
        with(|state| {
            let made = state.task_create(state.producer(producer)?.context, TaskKind::Send, operands, 0)?;
            state.task(made)?.data().bytes = bytes;
            task.set(pointer(made))
        })
    }

    fn doca_comch_producer_task_send_set_imm_data(task: *mut c::doca_comch_producer_task_send, immediate: Maybe<Bytes<u8>>, len: u32) -> () {
        let bytes = copy_of(&immediate, len)?;
        access(task, |task| task.data().bytes = bytes)
    }

    fn doca_comch_producer_task_send_get_imm_data(task: *mut c::doca_comch_producer_task_send) -> *mut u8 {
        access(task, immediate_of)
    }

    fn doca_comch_producer_task_send_get_imm_data_len(task: *mut c::doca_comch_producer_task_send) -> u32 {
        access(task, |task| task.data().bytes.len() as u32)
    }
}
