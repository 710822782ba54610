//! `doca_buf_pool.h`

use dpa_emu::{Buf, BufPool, Id, Mmap, with};

use crate::argument::{Out, UserData, opaque};

opaque!(BufPool = doca_buf_pool);

export! {
    fn doca_buf_pool_create(count: usize, size: usize, mmap: Id<Mmap>, pool: Out<Id<BufPool>>) {
        pool.set(with(|state| state.pool_create(count, size as u64, mmap))?)
    }

    fn doca_buf_pool_destroy(pool: Id<BufPool>) {
        with(|state| state.pool_destroy(pool))
    }

    fn doca_buf_pool_start(pool: Id<BufPool>) {
        with(|state| state.pool_start(pool))
    }

    fn doca_buf_pool_stop(pool: Id<BufPool>) {
        with(|state| state.pool_stop(pool))
    }

    fn doca_buf_pool_set_element_alignment(pool: Id<BufPool>, alignment: usize) {
        with(|state| state.pool_set_alignment(pool, alignment as u64))
    }

    fn doca_buf_pool_get_element_alignment(pool: Id<BufPool>, alignment: Out<usize>) {
        alignment.set(with(|state| Ok(state.pool(pool)?.alignment()))? as usize)
    }

    fn doca_buf_pool_set_user_data(pool: Id<BufPool>, user_data: UserData) {
        with(|state| state.pool(pool).map(|pool| pool.user_data = user_data.0))
    }

    fn doca_buf_pool_get_user_data(pool: Id<BufPool>, user_data: Out<UserData>) {
        user_data.set(UserData(with(|state| Ok(state.pool(pool)?.user_data))?))
    }

    fn doca_buf_pool_get_num_elements(pool: Id<BufPool>, count: Out<u32>) {
        count.set(with(|state| Ok(state.pool(pool)?.count))?)
    }

    fn doca_buf_pool_get_num_free_elements(pool: Id<BufPool>, count: Out<u32>) {
        count.set(with(|state| state.pool(pool).map(|pool| pool.count - pool.used()))?)
    }

    fn doca_buf_pool_buf_alloc(pool: Id<BufPool>, buf: Out<Id<Buf>>) {
        buf.set(with(|state| state.pool_take(pool))?)
    }
}
