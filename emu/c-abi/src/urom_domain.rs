//! `doca_urom.h`: domains.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{BadState, Full, InvalidValue, Relayed};
use dpa_emu::{Allgather, Context, DomainBuffer, Gathering, Id, Result, UromDomain, with};

use crate::argument::{Bytes, Maybe, Out, opaque, plain};

opaque!(UromDomain = doca_urom_domain);
plain!(c::doca_urom_domain_oob_coll);

/// The program's out-of-band collective. None of its functions is null.
#[derive(Clone, Copy)]
struct Oob(c::doca_urom_domain_oob_coll);

/// An allgather of the program's, with the buffers that it uses until it ends.
struct Request {
    oob: Oob,
    handle: *mut c_void,
    own: Vec<u8>,
    all: Vec<u8>,
    has_ended: bool,
}

// SAFETY: the program's pointers are only passed back to it, in its own progress calls.
unsafe impl Send for Oob {}
// SAFETY: as above.
unsafe impl Sync for Oob {}
// SAFETY: as above.
unsafe impl Send for Request {}

fn succeeded(code: Option<c::doca_error_t>) -> Result<()> {
    let code = code.unwrap_or(c::DOCA_ERROR_INVALID_VALUE);
    dpa_emu::require!(
        Relayed(code),
        code == c::DOCA_SUCCESS,
        "the program's allgather has failed with code {code}"
    )
}

impl Allgather for Oob {
    fn begin(&self, mut own: Vec<u8>) -> Result<Box<dyn Gathering>> {
        let (len, mut handle) = (own.len(), null_mut());
        let mut all = vec![0u8; len * self.0.n_oob_indexes as usize];
        // SAFETY: the program vouches for its function, and the request keeps both buffers.
        succeeded(self.0.allgather.map(|begin| unsafe {
            begin(
                own.as_mut_ptr().cast(),
                all.as_mut_ptr().cast(),
                len,
                self.0.coll_info,
                &mut handle,
            )
        }))?;
        Ok(Box::new(Request { oob: *self, handle, own, all, has_ended: false }))
    }
}

impl Gathering for Request {
    fn test(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        // SAFETY: the program vouches for its functions, and the request is freed once.
        let code = self.oob.0.req_test.map(|test| unsafe { test(self.handle) });
        if code == Some(c::DOCA_ERROR_IN_PROGRESS) {
            return Ok(None);
        }
        // SAFETY: as above.
        let freed = self.oob.0.req_free.map(|free| unsafe { free(self.handle) });
        succeeded(code)?;
        self.has_ended = true;
        succeeded(freed).map(|()| Some(self.all.chunks(self.own.len()).map(Vec::from).collect()))
    }
}

impl Drop for Request {
    /// An allgather cannot be cancelled, so one that has not ended keeps its buffers.
    fn drop(&mut self) {
        if !self.has_ended {
            std::mem::forget((std::mem::take(&mut self.own), std::mem::take(&mut self.all)));
        }
    }
}

fn configure(domain: Id<UromDomain>, change: impl FnOnce(&mut UromDomain)) -> Result<()> {
    with(|state| state.idle_urom_domain(domain).map(change))
}

fn copied(bytes: Maybe<Bytes>, len: usize) -> Result<Vec<u8>> {
    bytes.0.map_or(Ok(Vec::new()), |bytes| bytes.descriptor(len))
}

export! {
    fn doca_urom_domain_create(domain: Out<Id<UromDomain>>) {
        domain.set(with(|state| state.urom_domain_create())?)
    }

    fn doca_urom_domain_destroy(domain: Id<UromDomain>) {
        with(|state| state.urom_domain_destroy(domain))
    }

    fn doca_urom_domain_as_ctx(domain: Id<UromDomain>) -> Id<Context> {
        with(|state| Ok(state.urom_domain(domain)?.context))
    }

    fn doca_urom_domain_set_oob(domain: Id<UromDomain>, oob: NonNull<c::doca_urom_domain_oob_coll>) {
        // SAFETY: the caller vouches for the pointer.
        let oob = unsafe { oob.read() };
        let has_functions = oob.allgather.is_some() && oob.req_test.is_some() && oob.req_free.is_some();
        InvalidValue.unless(has_functions, "a function of the collective is null")?;
        InvalidValue.unless(oob.oob_index < oob.n_oob_indexes, "`oob_index` must be below `n_oob_indexes`")?;
        configure(domain, |domain| domain.allgather = Some(Arc::new(Oob(oob))))
    }

    fn doca_urom_domain_set_workers(
        domain: Id<UromDomain>, ids: NonNull<u64>, workers: NonNull<*mut c::doca_urom_worker>, count: usize
    ) {
        // SAFETY: the caller vouches for that many of each.
        let read = |index| unsafe { (ids.add(index).read(), Id::from_raw(workers.add(index).read().addr() as u64)) };
        let workers = (0..count).map(read).collect();
        configure(domain, |domain| domain.workers = workers)
    }

    fn doca_urom_domain_set_buffers_count(domain: Id<UromDomain>, count: usize) {
        configure(domain, |domain| (domain.buffer_limit, domain.buffers) = (Some(count), Vec::new()))
    }

    fn doca_urom_domain_add_buffer(
        domain: Id<UromDomain>, start: *mut c_void, len: usize,
        handle: Maybe<Bytes>, handle_len: usize, key: Maybe<Bytes>, key_len: usize,
    ) {
        let (handle, key) = (copied(handle, handle_len)?, copied(key, key_len)?);
        with(|state| {
            let domain = state.idle_urom_domain(domain)?;
            let limit = domain.buffer_limit.ok_or_else(|| BadState.because("call doca_urom_domain_set_buffers_count first"))?;
            dpa_emu::require!(Full, domain.buffers.len() < limit, "the domain has all of its {limit} buffers")?;
            domain.buffers.push(DomainBuffer { address: start.addr() as u64, len: len as u64, handle, key });
            Ok(())
        })
    }
}
