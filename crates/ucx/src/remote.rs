//! RMA and atomic operations on a peer's memory. UCX checks no bounds, so each key carries its
//! range.

use std::ops::Range;
use std::ptr::null_mut;
use std::rc::Rc;

use crate::request::Operation;
use crate::sys::{self, Functions, Handle, RequestParams};
use crate::{Error, Peer, Result, Worker};

/// An unpacked remote key for one region of one peer. It is valid until that peer's endpoint is
/// closed.
#[doc(alias = "rkey", alias = "ucp_rkey_h")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemoteKey(Peer, u64);

/// An operation in flight. The worker owns its buffer until [`Worker::outcome`] returns it, or
/// until [`Worker::abandon`].
#[doc(alias = "request")]
#[derive(Debug)]
#[must_use]
pub struct Transfer(pub(crate) u64);

/// UCX's `ucp_rkey_h`. The endpoint and each operation in progress share it, and the last one destroys it.
pub(crate) struct UnpackedKey {
    ucx: &'static Functions,
    handle: Handle,
    /// `None` for a key from [`Worker::unpack_key`], whose caller is responsible for the bounds.
    range: Option<Range<u64>>,
}

impl UnpackedKey {
    fn check_range(&self, address: u64, len: usize) -> Result<()> {
        let Some(Range { start, end }) = self.range else { return Ok(()) };
        if address >= start && address.checked_add(len as u64).is_some_and(|last| last <= end) {
            return Ok(());
        }
        Err(Error(format!(
            "{len} bytes at {address:#x} are outside the remote key's range {start:#x}..{end:#x}"
        )))
    }
}

impl Drop for UnpackedKey {
    fn drop(&mut self) {
        // SAFETY: no operation holds the key any more. The worker is alive, since its drop destroys or
        // leaks every key first.
        unsafe { (self.ucx.ucp_rkey_destroy)(self.handle) };
    }
}

impl Worker {
    /// Unpacks a remote key of `peer` for the addresses in `range`.
    ///
    /// [`put`](Self::put), [`get`](Self::get) and [`fetch_add`](Self::fetch_add) then fail, and send
    /// nothing, unless all their bytes are inside the range.
    ///
    /// # Safety
    /// `packed` must be a whole key of that peer, and `range` must lie in the memory that it was packed
    /// for, as [`Memory::range`](crate::Memory::range) does. UCX checks neither.
    pub unsafe fn unpack_bounded_key(
        &mut self,
        peer: Peer,
        packed: &[u8],
        range: Range<u64>,
    ) -> Result<RemoteKey> {
        if range.start > range.end {
            return Err(Error(format!("the remote key's range {range:#x?} ends before it starts")));
        }
        // SAFETY: the caller guarantees that the key is valid.
        unsafe { self.unpack(peer, packed, Some(range)) }
    }

    /// Unpacks a remote key of `peer` with no bounds. Prefer [`unpack_bounded_key`](Self::unpack_bounded_key).
    ///
    /// # Safety
    /// `packed` must be a whole key of that peer. Every later [`put`](Self::put),
    /// [`get`](Self::get) and [`fetch_add`](Self::fetch_add) with the key must lie in the memory
    /// that it was packed for, and a `fetch_add` must be aligned. Nothing checks this, so the key
    /// must not reach code that could break these rules.
    pub unsafe fn unpack_key(&mut self, peer: Peer, packed: &[u8]) -> Result<RemoteKey> {
        // SAFETY: the caller guarantees that the key is valid.
        unsafe { self.unpack(peer, packed, None) }
    }

    /// # Safety
    /// `packed` must be a whole key of that peer.
    unsafe fn unpack(
        &mut self,
        peer: Peer,
        packed: &[u8],
        range: Option<Range<u64>>,
    ) -> Result<RemoteKey> {
        let ucx = self.handles.ucx;
        let endpoint = self.endpoint(peer)?.handle;
        let mut handle = null_mut();
        // SAFETY: the caller guarantees that the key is valid.
        ucx.check("unpack the key", unsafe {
            (ucx.ucp_ep_rkey_unpack)(endpoint, packed.as_ptr(), &mut handle)
        })?;
        let key = RemoteKey(peer, self.inbox.next_id());
        if let Some(endpoint) = self.endpoints.get_mut(&peer) {
            endpoint.keys.insert(key, Rc::new(UnpackedKey { ucx, handle, range }));
        }
        Ok(key)
    }

    /// Destroys an unpacked remote key.
    ///
    /// # Safety
    /// No transfer that uses the key may be in flight.
    #[doc(alias = "ucp_rkey_destroy")]
    pub unsafe fn destroy_key(&mut self, key: RemoteKey) {
        if let Some(endpoint) = self.endpoints.get_mut(&key.0) {
            endpoint.keys.remove(&key);
        }
    }

    /// The endpoint and the key for `len` bytes at `address`, if the key covers them.
    fn resolve(
        &self,
        key: RemoteKey,
        address: u64,
        len: usize,
    ) -> Result<(Handle, &Rc<UnpackedKey>)> {
        let endpoint = self.endpoint(key.0)?;
        let key = endpoint.keys.get(&key).ok_or_else(|| Error("the key has been freed".into()))?;
        key.check_range(address, len)?;
        Ok((endpoint.handle, key))
    }

    /// Starts an RMA write at `address`. The bytes are visible at the target only after a
    /// [`flush`](Self::flush) has completed.
    ///
    /// # Errors
    /// If the bytes are outside the key's range, the key is freed or its connection is closed.
    pub fn put(&mut self, key: RemoteKey, address: u64, bytes: Vec<u8>) -> Result<Transfer> {
        let (endpoint, key) = self.resolve(key, address, bytes.len())?;
        let ucx = self.handles.ucx;
        let params = RequestParams::default();
        // SAFETY: the endpoint is alive, the key covers the range, and the operation keeps key and bytes.
        let returned = unsafe {
            (ucx.ucp_put_nbx)(endpoint, bytes.as_ptr(), bytes.len(), address, key.handle, &params)
        };
        Ok(self.inbox.track(Operation::new(returned, bytes).with_key(key)))
    }

    /// Starts an RMA read of `len` bytes at `address`.
    ///
    /// # Errors
    /// If the bytes are outside the key's range, the key is freed or its connection is closed.
    pub fn get(&mut self, key: RemoteKey, address: u64, len: usize) -> Result<Transfer> {
        let (endpoint, key) = self.resolve(key, address, len)?;
        let ucx = self.handles.ucx;
        let params = RequestParams::default();
        let mut bytes = vec![0; len];
        // SAFETY: as in `put`.
        let returned = unsafe {
            (ucx.ucp_get_nbx)(endpoint, bytes.as_mut_ptr(), len, address, key.handle, &params)
        };
        Ok(self.inbox.track(Operation::new(returned, bytes).with_key(key)))
    }

    /// Starts an atomic fetch-and-add on an aligned 64-bit word. The outcome is the old value.
    ///
    /// # Errors
    /// If the word is outside the key's range, the key is freed or its connection is closed. With a
    /// bounded key, also if `address` is not a multiple of 8.
    pub fn fetch_add(&mut self, key: RemoteKey, address: u64, amount: u64) -> Result<Transfer> {
        let (endpoint, key) = self.resolve(key, address, 8)?;
        if key.range.is_some() && !address.is_multiple_of(8) {
            return Err(Error(format!("the atomic's address {address:#x} is not a multiple of 8")));
        }
        let mut bytes = Vec::from(amount.to_ne_bytes());
        let word = bytes.as_mut_ptr();
        let params = RequestParams {
            op_attr_mask: sys::UCP_OP_ATTR_FIELD_DATATYPE | sys::UCP_OP_ATTR_FIELD_REPLY_BUFFER,
            datatype: 8 << sys::UCP_DATATYPE_SHIFT,
            reply_buffer: word.cast(),
            ..Default::default()
        };
        let ucx = self.handles.ucx;
        let add = sys::UCP_ATOMIC_OP_ADD;
        // SAFETY: as in `put`.
        let returned = unsafe {
            (ucx.ucp_atomic_op_nbx)(endpoint, add, word, 1, address, key.handle, &params)
        };
        Ok(self.inbox.track(Operation::new(returned, bytes).with_key(key)))
    }

    /// Starts a flush, which completes once all earlier writes to `peer` are visible there.
    #[doc(alias = "ucp_ep_flush_nbx")]
    pub fn flush(&mut self, peer: Peer) -> Result<Transfer> {
        let endpoint = self.endpoint(peer)?.handle;
        // SAFETY: the endpoint is alive.
        let returned =
            unsafe { (self.handles.ucx.ucp_ep_flush_nbx)(endpoint, &RequestParams::default()) };
        Ok(self.inbox.track(Operation::new(returned, Vec::new())))
    }

    /// Polls a transfer. Returns its buffer or its error once it has completed, and `None` before
    /// that and on every later call.
    #[doc(alias = "poll", alias = "ucp_request_check_status")]
    pub fn outcome(&mut self, transfer: &Transfer) -> Option<Result<Vec<u8>>> {
        let mut transfers = self.inbox.transfers.borrow_mut();
        let outcome = transfers.get_mut(&transfer.0)?.outcome(self.handles.ucx, "move the data")?;
        transfers.remove(&transfer.0).map(|operation| outcome.map(|()| operation.bytes))
    }

    /// Detaches a transfer: it runs to completion, and its outcome is discarded.
    #[doc(alias = "detach")]
    pub fn abandon(&mut self, transfer: Transfer) {
        self.detached.extend(self.inbox.transfers.borrow_mut().remove(&transfer.0));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;
    use crate::library::functions;
    use crate::testing::{connected_pair, eventually};

    fn finish(initiator: &mut Worker, target: &mut Worker, transfer: Result<Transfer>) -> Vec<u8> {
        let transfer = transfer.unwrap();
        eventually(|| {
            target.progress(&mut |_| {});
            initiator.progress(&mut |_| {});
            initiator.outcome(&transfer)
        })
        .unwrap()
    }

    #[test]
    #[ignore = "needs UCX"]
    fn a_bounded_key_refuses_what_is_outside_its_range() {
        let (mut ucx, mut target, peer) = connected_pair();
        let memory = target.alloc_registered(32).unwrap();
        let (start, end) = (memory.range().start + 8, memory.range().end - 8);
        // SAFETY: the key is the target's, and the range is inside its memory.
        let mut unpack =
            |range| unsafe { ucx.unpack_bounded_key(peer, memory.packed_key(), range) };
        assert!(unpack(end..start).unwrap_err().0.contains("ends before it starts"));
        let key = unpack(start..end).unwrap();

        let mut refused = Vec::new();
        for (address, len) in [(start - 1, 2), (end - 1, 2), (end, 1), (start, 17), (u64::MAX, 2)] {
            refused.extend([ucx.put(key, address, vec![0xff; len]), ucx.get(key, address, len)]);
        }
        refused.push(ucx.get(key, start, usize::MAX));
        refused.extend([start - 8, end].map(|address| ucx.fetch_add(key, address, 1)));
        for outcome in refused {
            assert!(outcome.unwrap_err().0.contains("outside the remote key's range"));
        }
        assert!(ucx.fetch_add(key, start + 1, 1).unwrap_err().0.contains("multiple of 8"));
        let words = || memory.words().iter().map(|word| word.load(Relaxed)).collect::<Vec<_>>();
        let flush = ucx.flush(peer);
        finish(&mut ucx, &mut target, flush);
        assert_eq!(words(), [0; 4]);

        let bytes = [5, 6].map(u64::to_ne_bytes).concat();
        for transfer in [ucx.put(key, start, bytes.clone()), ucx.flush(peer)] {
            finish(&mut ucx, &mut target, transfer);
        }
        let get = ucx.get(key, start, 16);
        assert_eq!(finish(&mut ucx, &mut target, get), bytes);
        let add = ucx.fetch_add(key, end - 8, 1);
        assert_eq!(finish(&mut ucx, &mut target, add), 6u64.to_ne_bytes());
        assert_eq!(words(), [0, 5, 7, 0]);

        // SAFETY: the key is the target's, and reads only the first word of its memory.
        let unbounded = unsafe { ucx.unpack_key(peer, memory.packed_key()) }.unwrap();
        let get = ucx.get(unbounded, memory.address(), 8);
        assert_eq!(finish(&mut ucx, &mut target, get), [0; 8]);
    }

    thread_local!(static CALLS: RefCell<Vec<&'static str>> = RefCell::default());

    unsafe extern "C" fn destroy_key(key: Handle) {
        CALLS.with_borrow_mut(|calls| calls.push("destroy key"));
        // SAFETY: this passes the call on.
        unsafe { (functions().unwrap().ucp_rkey_destroy)(key) }
    }

    unsafe extern "C" fn close(endpoint: Handle, params: *const RequestParams) -> Handle {
        CALLS.with_borrow_mut(|calls| calls.push("close"));
        // SAFETY: this passes the call on.
        unsafe { (functions().unwrap().ucp_ep_close_nbx)(endpoint, params) }
    }

    #[test]
    #[ignore = "needs UCX"]
    fn idle_keys_are_destroyed_before_the_close_and_busy_ones_after_their_operation() {
        let (mut ucx, mut target, peer) = connected_pair();
        ucx.handles.ucx = Box::leak(Box::new(Functions {
            ucp_rkey_destroy: destroy_key,
            ucp_ep_close_nbx: close,
            ..ucx.handles.ucx.clone()
        }));
        let memory = target.alloc_registered(8).unwrap();
        // SAFETY: the key and the range are the target's.
        let [_unused, finished, busy] = [(); 3].map(|()| unsafe {
            ucx.unpack_bounded_key(peer, memory.packed_key(), memory.range()).unwrap()
        });
        // This read completes, but its outcome is never polled.
        let _unseen = ucx.get(finished, memory.address(), 8).unwrap();
        let flush = ucx.flush(peer);
        finish(&mut ucx, &mut target, flush);
        // Over TCP, a read cannot end until the target makes progress.
        let pending = ucx.get(busy, memory.address(), 8);

        ucx.close(peer);
        assert_eq!(CALLS.take(), ["destroy key", "destroy key", "close"]);
        assert_eq!(finish(&mut ucx, &mut target, pending), [0; 8]);
        assert_eq!(CALLS.take(), ["destroy key"]);
    }
}
