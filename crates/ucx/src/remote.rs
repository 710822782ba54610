//! Reads and writes a peer's memory. UCX checks no bounds, so the caller must.

use std::ptr::null_mut;

use crate::request::Operation;
use crate::sys::{self, Functions, Handle, RequestParams};
use crate::{Error, Peer, Result, Worker};

/// Opens a range of one peer's memory. It ends with the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemoteKey(Peer, u64);

/// An operation under way. The worker keeps its buffer until [`Worker::outcome`] has given that back,
/// or until [`Worker::abandon`].
#[derive(Debug)]
#[must_use]
pub struct Transfer(pub(crate) u64);

impl Worker {
    /// Takes in a key that `peer` has packed.
    ///
    /// # Safety
    /// `packed` must be a whole key of that peer. UCX checks nothing.
    pub unsafe fn unpack_key(&mut self, peer: Peer, packed: &[u8]) -> Result<RemoteKey> {
        let (ucx, endpoint, mut handle) =
            (self.handles.ucx, self.endpoint(peer)?.handle, null_mut());
        // SAFETY: the caller vouches for the key.
        ucx.check("unpack the key", unsafe {
            (ucx.ucp_ep_rkey_unpack)(endpoint, packed.as_ptr(), &mut handle)
        })?;
        let key = RemoteKey(peer, self.inbox.number());
        self.endpoints.entry(peer).and_modify(|it| it.keys.extend([(key, handle)]));
        Ok(key)
    }

    /// Frees a key.
    ///
    /// # Safety
    /// No transfer that uses it may be under way.
    pub unsafe fn forget_key(&mut self, key: RemoteKey) {
        if let Some(handle) = self.endpoints.get_mut(&key.0).and_then(|it| it.keys.remove(&key)) {
            // SAFETY: the key was alive, and the caller says that it is idle.
            unsafe { (self.handles.ucx.ucp_rkey_destroy)(handle) };
        }
    }

    /// `call` gets the endpoint, the key and the bytes, all of which outlive the operation.
    fn start(
        &mut self,
        key: RemoteKey,
        mut bytes: Vec<u8>,
        call: impl FnOnce(&Functions, Handle, Handle, &mut [u8]) -> Handle,
    ) -> Result<Transfer> {
        let endpoint = self.endpoint(key.0)?;
        let key = endpoint.keys.get(&key).ok_or_else(|| Error("the key has been freed".into()))?;
        let returned = call(self.handles.ucx, endpoint.handle, *key, &mut bytes);
        Ok(self.inbox.track(Operation::new(returned, bytes)))
    }

    /// Writes at `address`. The bytes have landed only after a [`flush`](Self::flush).
    pub fn put(&mut self, key: RemoteKey, address: u64, bytes: Vec<u8>) -> Result<Transfer> {
        // SAFETY: see `start`.
        self.start(key, bytes, |ucx, to, key, bytes| unsafe {
            (ucx.ucp_put_nbx)(
                to,
                bytes.as_ptr(),
                bytes.len(),
                address,
                key,
                &RequestParams::default(),
            )
        })
    }

    /// Reads `len` bytes at `address`.
    pub fn get(&mut self, key: RemoteKey, address: u64, len: usize) -> Result<Transfer> {
        // SAFETY: see `start`.
        self.start(key, vec![0; len], |ucx, to, key, bytes| unsafe {
            (ucx.ucp_get_nbx)(to, bytes.as_mut_ptr(), len, address, key, &RequestParams::default())
        })
    }

    /// Adds to an aligned word in one step. The outcome is what the word held.
    pub fn fetch_add(&mut self, key: RemoteKey, address: u64, amount: u64) -> Result<Transfer> {
        self.start(key, amount.to_ne_bytes().into(), |ucx, to, key, word| {
            let word = word.as_mut_ptr();
            let params = RequestParams {
                op_attr_mask: sys::UCP_OP_ATTR_FIELD_DATATYPE | sys::UCP_OP_ATTR_FIELD_REPLY_BUFFER,
                datatype: 8 << sys::UCP_DATATYPE_SHIFT,
                reply_buffer: word.cast(),
                ..Default::default()
            };
            // SAFETY: see `start`.
            unsafe {
                (ucx.ucp_atomic_op_nbx)(to, sys::UCP_ATOMIC_OP_ADD, word, 1, address, key, &params)
            }
        })
    }

    /// Ends once all that was written to `peer` so far has landed.
    pub fn flush(&mut self, peer: Peer) -> Result<Transfer> {
        let endpoint = self.endpoint(peer)?.handle;
        // SAFETY: the endpoint is alive.
        let returned =
            unsafe { (self.handles.ucx.ucp_ep_flush_nbx)(endpoint, &RequestParams::default()) };
        Ok(self.inbox.track(Operation::new(returned, Vec::new())))
    }

    /// The buffer of a transfer that has ended, once.
    pub fn outcome(&mut self, transfer: &Transfer) -> Option<Result<Vec<u8>>> {
        let mut transfers = self.inbox.transfers.borrow_mut();
        let outcome = transfers.get_mut(&transfer.0)?.outcome(self.handles.ucx, "move the data")?;
        transfers.remove(&transfer.0).map(|operation| outcome.map(|()| operation.bytes))
    }

    /// Lets a transfer end unseen.
    pub fn abandon(&mut self, transfer: Transfer) {
        self.orphans.extend(self.inbox.transfers.borrow_mut().remove(&transfer.0));
    }
}
