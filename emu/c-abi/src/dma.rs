//! `doca_dma.h`

use dpa_abi::bindings as c;
use dpa_emu::{
    Buf, Context, Dma, Id, LONGEST_COPY, LONGEST_LIST, MAX_QUEUE, Operands, TaskKind, with,
};

use crate::argument::{Dev, Out, UserData, opaque, pointer};

opaque!(Dma = doca_dma);
supported!(doca_dma_cap_task_memcpy_is_supported);
limits! {
    doca_dma_cap_task_memcpy_get_max_buf_size: u64 = LONGEST_COPY;
    doca_dma_cap_task_memcpy_get_max_buf_list_len: u32 = LONGEST_LIST;
}

task_type!(
    doca_dma_task_memcpy,
    doca_dma_task_memcpy_completion_cb_t,
    doca_dma_task_memcpy_as_task
);
set_conf!(
    doca_dma_task_memcpy_set_conf(Id<Dma>, doca_dma_task_memcpy_completion_cb_t) = TaskKind::Command,
    |state, dma| Ok(state.dma(dma)?.context)
);
operand!(doca_dma_task_memcpy.source: Id<Buf> = doca_dma_task_memcpy_set_src, doca_dma_task_memcpy_get_src);
operand!(doca_dma_task_memcpy.destination: Id<Buf> = doca_dma_task_memcpy_set_dst, doca_dma_task_memcpy_get_dst);

export! {
    fn doca_dma_create(dev: Dev, dma: Out<Id<Dma>>) {
        dma.set(with(|state| state.dma_create(dev.0))?)
    }

    fn doca_dma_destroy(dma: Id<Dma>) {
        with(|state| state.dma_destroy(dma))
    }

    fn doca_dma_as_ctx(dma: Id<Dma>) -> Id<Context> {
        with(|state| Ok(state.dma(dma)?.context))
    }

    fn doca_dma_cap_get_max_num_tasks(dma: Id<Dma>, count: Out<u32>) {
        count.set(with(|state| state.dma(dma).map(|_| MAX_QUEUE))?)
    }

    fn doca_dma_set_ordered_completions(dma: Id<Dma>, is_ordered: u8) {
        with(|state| state.dma_set_ordered(dma, is_ordered != 0))
    }

    fn doca_dma_get_ordered_completions(dma: Id<Dma>, is_ordered: Out<u8>) {
        is_ordered.set(with(|state| Ok(state.dma(dma)?.is_ordered))?.into())
    }

    fn doca_dma_task_memcpy_alloc_init(
        dma: Id<Dma>, source: Id<Buf>, destination: Id<Buf>, user_data: UserData, task: Out<*mut c::doca_dma_task_memcpy>
    ) {
        let operands = Operands { source, destination, ..Operands::default() };
        task.set(pointer(with(|state| state.task_create(state.dma(dma)?.context, TaskKind::Command, operands, user_data.0))?))
    }
}
