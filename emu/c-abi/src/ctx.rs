//! `doca_ctx.h`

use dpa_abi::bindings as c;
use dpa_emu::{Dpa, Id, Rdma, Result, with};

use crate::argument::{Answer, Argument, InC, Out, UserData};

/// An object, seen as a `struct doca_ctx`.
pub(crate) struct Ctx(pub Id<Rdma>);

impl InC for Ctx {
    type C = *mut c::doca_ctx;
}

impl Argument for Ctx {
    unsafe fn from_c(value: Self::C, _: &str) -> Result<Self> {
        Ok(Self(Id::from_raw(value.addr() as u64)))
    }
}

impl Answer for Ctx {
    fn to_c(self) -> Self::C {
        self.0.to_c().cast()
    }
}

export! {
    /// Hands the context's data path to kernels. Call it before the start.
    fn doca_ctx_set_datapath_on_dpa(ctx: Ctx, dpa: Id<Dpa>) {
        with(|state| state.rdma_set_dpa(ctx.0, dpa))
    }

    /// Starts it.
    fn doca_ctx_start(ctx: Ctx) {
        with(|state| state.rdma_start(ctx.0))
    }

    /// Stops it.
    fn doca_ctx_stop(ctx: Ctx) {
        with(|state| state.rdma_stop(ctx.0))
    }

    /// Its state.
    fn doca_ctx_get_state(ctx: Ctx, state: Out<u32>) {
        let running = with(|state| Ok(state.rdma(ctx.0)?.running))?;
        state.set(if running { c::DOCA_CTX_STATE_RUNNING } else { c::DOCA_CTX_STATE_IDLE })
    }

    /// Keeps a value of the program's with it.
    fn doca_ctx_set_user_data(ctx: Ctx, user_data: UserData) {
        with(|state| state.rdma(ctx.0).map(|rdma| rdma.user_data = user_data.0))
    }

    /// That value.
    fn doca_ctx_get_user_data(ctx: Ctx, user_data: Out<UserData>) {
        user_data.set(UserData(with(|state| Ok(state.rdma(ctx.0)?.user_data))?))
    }
}
