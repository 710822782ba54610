//! `doca_mmap_advise.h`

use dpa_abi::bindings as c;
use dpa_emu::{Buf, Context, Id, LONGEST_INVALIDATION, MmapAdvise, Operands, TaskKind, with};

use crate::argument::{Dev, Out, UserData, opaque, pointer};

opaque!(MmapAdvise = doca_mmap_advise);
supported!(doca_mmap_advise_cap_task_cache_invalidate_is_supported);
limits! {
    doca_mmap_advise_task_cache_invalidate_get_max_buf_size: u64 = LONGEST_INVALIDATION;
}

task_type!(
    doca_mmap_advise_task_invalidate_cache,
    doca_mmap_advise_task_invalidate_cache_completion_cb_t,
    doca_mmap_advise_task_invalidate_cache_as_doca_task
);
set_conf!(
    doca_mmap_advise_task_invalidate_cache_set_conf(Id<MmapAdvise>, doca_mmap_advise_task_invalidate_cache_completion_cb_t) = TaskKind::Command,
    |state, advise| Ok(state.advise(advise)?.context)
);
operand!(
    doca_mmap_advise_task_invalidate_cache.destination: Id<Buf> =
        doca_mmap_advise_task_invalidate_cache_set_buf, doca_mmap_advise_task_invalidate_cache_get_buf
);

export! {
    fn doca_mmap_advise_create(dev: Dev, advise: Out<Id<MmapAdvise>>) {
        advise.set(with(|state| state.advise_create(dev.0))?)
    }

    fn doca_mmap_advise_destroy(advise: Id<MmapAdvise>) {
        with(|state| state.advise_destroy(advise))
    }

    fn doca_mmap_advise_as_ctx(advise: Id<MmapAdvise>) -> Id<Context> {
        with(|state| Ok(state.advise(advise)?.context))
    }

    fn doca_mmap_advise_task_invalidate_cache_alloc_init(
        advise: Id<MmapAdvise>, destination: Id<Buf>, user_data: UserData, task: Out<*mut c::doca_mmap_advise_task_invalidate_cache>
    ) {
        let operands = Operands { destination, ..Operands::default() };
        let made = with(|state| state.task_create(state.advise(advise)?.context, TaskKind::Command, operands, user_data.0));
        task.set(pointer(made?))
    }
}
