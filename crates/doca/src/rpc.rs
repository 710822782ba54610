//! Calling an entry and waiting for its result.

use std::time::Duration;

use doca_sys as sys;
use dpa_types::raw::{RpcCall, RpcFn};

use crate::lend::Lent;
use crate::{Code, Dpa, Error, Lend, Result, Rpc, clock};

/// A card's error code for an RPC's timeout is not documented, so any failure after this long
/// counts as a timeout.
const PRESUMED_TIMEOUT: Duration = Duration::from_secs(1);

impl Dpa {
    /// Runs an RPC with a tuple of arguments, and returns its result.
    ///
    /// DOCA sets the time limit: about 6 seconds on a card, and `DPA_EMU_RPC_TIMEOUT` on the
    /// software device. Other threads' calls on this context wait meanwhile. After a timeout the RPC
    /// runs on, so give it the handles of objects through [`prepare_rpc`](Self::prepare_rpc).
    #[doc(alias = "doca_dpa_rpc")]
    pub fn rpc<A>(&self, rpc: Rpc<A>, arguments: A) -> Result<u64> {
        let mut result = 0;
        self.entry_label("RPC", rpc.entry())?.call("doca_dpa_rpc", || {
            // SAFETY: the two types differ only in what their pointers point to, and the context is
            // alive and has this entry.
            unsafe {
                let function =
                    std::mem::transmute::<*const (), RpcFn>(sys::doca_dpa_rpc as *const ());
                RpcCall { function, dpa: self.resource.raw().cast(), result: &mut result }
                    .make(rpc, arguments)
            }
        })?;
        Ok(result)
    }

    /// Sets up an RPC that borrows objects, as a [launch](Self::launch) does.
    ///
    /// ```
    /// # use dpa_test_kernels::{APP, features::USE_TABLE};
    /// # let dpa = doca::Dpa::new(&doca::Device::first_with_dpa()?, APP)?;
    /// let table = dpa.hash_table(16)?;
    /// let rpc = dpa.prepare_rpc(USE_TABLE);
    /// assert_eq!(rpc.call((rpc.lend(&table), 3))?, 102);
    /// # Ok::<(), doca::Error>(())
    /// ```
    pub fn prepare_rpc<A>(&self, rpc: Rpc<A>) -> PreparedRpc<A> {
        PreparedRpc { dpa: self.clone(), rpc, lent: Lent::default() }
    }
}

/// An RPC, and the objects that it borrows.
#[derive(Debug)]
#[must_use = "nothing runs until it is called"]
pub struct PreparedRpc<A> {
    dpa: Dpa,
    rpc: Rpc<A>,
    lent: Lent,
}

impl<A> PreparedRpc<A> {
    /// Gives the handle of `object`, and keeps that alive for as long as the RPC may run.
    pub fn lend<O: Lend>(&self, object: &O) -> O::Handle {
        self.lent.lend(object)
    }

    /// Runs the RPC, as [`Dpa::rpc`] does. It may be called more than once.
    ///
    /// DOCA cannot tell when an RPC that has timed out ends, so what that one was lent is never freed.
    pub fn call(&self, arguments: A) -> Result<u64> {
        let start = clock::now();
        self.dpa.rpc(self.rpc, arguments).inspect_err(|error| {
            let has_timed_out =
                error.code() == Some(Code::TIME_OUT) || clock::since(start) >= PRESUMED_TIMEOUT;
            if has_timed_out && matches!(error, Error::Call { .. }) {
                std::mem::forget((self.lent.share(), self.dpa.keep()));
            }
        })
    }
}
