//! The UCX worker and its endpoints.

use std::collections::{BTreeMap, VecDeque};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::memory::Registration;
use crate::message::{Inbox, on_error, on_message};
use crate::remote::UnpackedKey;
use crate::request::Operation;
use crate::setup::{Handles, Wireup};
use crate::sys::{self, Handle};
use crate::{Config, Error, Message, RemoteKey, Result};

/// How many send buffers are kept for reuse.
const MAX_POOLED_BUFFERS: usize = 256;
/// A buffer with more capacity than this is freed instead of reused.
const MAX_POOLED_CAPACITY: usize = 1 << 17;

/// Identifies one of a worker's endpoints. A worker never reuses an ID.
#[doc(alias = "endpoint", alias = "ucp_ep_h")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Peer(u64);

/// The options of [`Worker::create_endpoint`].
#[doc(alias = "ucp_ep_params_t")]
#[derive(Clone, Copy, Debug)]
pub struct EndpointOptions {
    /// Has UCX detect the peer's failure (`UCP_ERR_HANDLING_MODE_PEER`). Both ends must choose the same.
    pub err_handling: bool,
    /// Sends messages with `UCP_AM_SEND_FLAG_REPLY`, so that the receiver learns their
    /// [`sender`](Message::sender).
    pub reply_ep: bool,
}

pub(crate) struct Endpoint {
    pub handle: Handle,
    options: EndpointOptions,
    pub keys: BTreeMap<RemoteKey, Rc<UnpackedKey>>,
    /// The sends that have not completed, oldest first.
    sends: VecDeque<Operation>,
}

/// A UCX worker with any number of endpoints. Communication advances only while
/// [`progress`](Self::progress) is called.
#[doc(alias = "ucp_worker_h")]
pub struct Worker {
    /// Declared first, so that UCX's worker is destroyed before the fields that it points to.
    pub(crate) handles: Handles,
    pub(crate) inbox: Rc<Inbox>,
    pub(crate) endpoints: BTreeMap<Peer, Endpoint>,
    pub(crate) mapped: BTreeMap<u64, Registration>,
    /// The peers that have sends in flight.
    sending: Vec<Peer>,
    /// Operations whose outcome nobody wants, such as the closes of endpoints.
    pub(crate) detached: Vec<Operation>,
    buffer_pool: Vec<Vec<u8>>,
    event_fd: OwnedFd,
    shared_memory_error: Option<Error>,
}

// SAFETY: the worker is created with `UCS_THREAD_MODE_SERIALIZED`, and shares none of its fields.
unsafe impl Send for Worker {}

impl Worker {
    /// Creates a UCX context, and a worker that receives the active messages with IDs 0 and 1.
    ///
    /// All its peers on shared memory write to one queue. A peer that is killed in the middle of a
    /// write blocks that queue for good.
    pub fn new(config: &Config) -> Result<Self> {
        let (handles, shared_memory_error) = Handles::new(config, Wireup::Default, false)?;
        Self::with_handles(config, handles, shared_memory_error)
    }

    /// As [`new`](Self::new), for peers that create endpoints to each other and may be killed.
    ///
    /// An endpoint finishes UCX's own handshake before its first message. Later, the reply could wait
    /// behind a full queue, and UCX 1.13 aborts if the endpoint is then closed.
    ///
    /// Each [`progress`](Self::progress) delivers at most one message from shared memory.
    pub fn for_symmetric_peers(config: &Config, is_tcp_only: bool) -> Result<Self> {
        let (handles, shared_memory_error) = Handles::new(config, Wireup::AtCreation, is_tcp_only)?;
        Self::with_handles(config, handles, shared_memory_error)
    }

    /// Whether `UCX_TLS` lets [`new`](Self::new) use shared memory.
    pub fn may_share_memory() -> bool {
        crate::setup::may_share_memory(None)
    }

    fn with_handles(
        config: &Config,
        handles: Handles,
        shared_memory_error: Option<Error>,
    ) -> Result<Self> {
        let inbox = Rc::new(Inbox::new(&handles, config.rendezvous));
        let ucx = handles.ucx;
        for (id, handler) in (0..).zip([on_message::<0> as sys::OnMessage, on_message::<1>]) {
            let params = sys::HandlerParams {
                field_mask: sys::UCP_AM_HANDLER_PARAM_FIELD_ID
                    | sys::UCP_AM_HANDLER_PARAM_FIELD_FLAGS
                    | sys::UCP_AM_HANDLER_PARAM_FIELD_CB
                    | sys::UCP_AM_HANDLER_PARAM_FIELD_ARG,
                id,
                flags: sys::UCP_AM_FLAG_WHOLE_MSG,
                cb: Some(handler),
                arg: Rc::as_ptr(&inbox).cast_mut().cast(),
            };
            // SAFETY: the inbox outlives the worker.
            let status = unsafe { (ucx.ucp_worker_set_am_recv_handler)(handles.worker, &params) };
            ucx.check("set the active message handler", status)?;
        }
        let mut event_fd = -1;
        // SAFETY: the worker is alive, and so is its file descriptor.
        let event_fd = unsafe {
            ucx.check("wait for events", (ucx.ucp_worker_get_efd)(handles.worker, &mut event_fd))?;
            BorrowedFd::borrow_raw(event_fd).try_clone_to_owned()
        };
        Ok(Self {
            event_fd: event_fd
                .map_err(|error| Error(format!("UCX cannot wait for events: {error}")))?,
            handles,
            inbox,
            endpoints: BTreeMap::new(),
            mapped: BTreeMap::new(),
            sending: Vec::new(),
            detached: Vec::new(),
            buffer_pool: Vec::new(),
            shared_memory_error,
        })
    }

    /// UCX's major and minor version, as [`check_address`](crate::check_address) takes them.
    pub fn ucx_version(&self) -> (u8, u8) {
        crate::version().map_or((0, 0), |crate::Version(major, minor)| (major, minor))
    }

    /// A warning for the user, if the worker had to fall back from shared memory to TCP.
    pub fn warning(&self) -> Option<String> {
        let error = self.shared_memory_error.as_ref()?;
        Some(format!(
            "falling back to TCP, as shared memory is not available. Is /dev/shm full? {error}"
        ))
    }

    /// The worker's address, to which peers connect. With `net_only` it lists only network
    /// transports, for a peer that cannot share memory with this process.
    pub fn address(&self, net_only: bool) -> Result<Vec<u8>> {
        let Handles { ucx, worker, .. } = self.handles;
        let mut attributes = sys::WorkerAttributes {
            field_mask: sys::UCP_WORKER_ATTR_FIELD_ADDRESS
                | sys::UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
            address_flags: if net_only { sys::UCP_WORKER_ADDRESS_FLAG_NET_ONLY } else { 0 },
            ..Default::default()
        };
        // SAFETY: the address is copied between the call that gives it and its release.
        unsafe {
            ucx.check(
                "query the worker's address",
                (ucx.ucp_worker_query)(worker, &mut attributes),
            )?;
            let address =
                std::slice::from_raw_parts(attributes.address, attributes.address_length).to_vec();
            (ucx.ucp_worker_release_address)(worker, attributes.address);
            Ok(address)
        }
    }

    /// Connects to another worker. [`take_failure`](Self::take_failure) reports if that one fails.
    ///
    /// # Safety
    /// `address` must be the whole address of a worker of the same release. UCX checks nothing. If
    /// the address merely passes [`check_address`](crate::check_address), UCX reads no further than
    /// a padded copy of it, but still acts on its values: see the
    /// [trust boundary](crate#trust-boundary).
    #[doc(alias = "ucp_ep_create")]
    pub unsafe fn create_endpoint(
        &mut self,
        address: &[u8],
        options: EndpointOptions,
    ) -> Result<Peer> {
        let address = crate::address::prepare(address, &self.address(false)?)?;
        let params = sys::EndpointParams {
            field_mask: sys::UCP_EP_PARAM_FIELD_REMOTE_ADDRESS
                | sys::UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE
                | sys::UCP_EP_PARAM_FIELD_ERR_HANDLER,
            address: address.as_ptr(),
            err_mode: options.err_handling.into(),
            err_handler: sys::ErrorHandler {
                cb: Some(on_error),
                arg: Rc::as_ptr(&self.inbox).cast_mut().cast(),
            },
        };
        let Handles { ucx, worker, .. } = self.handles;
        let mut handle = null_mut();
        // SAFETY: the caller guarantees that the address is valid, and the inbox outlives the worker.
        ucx.check("reach the peer", unsafe { (ucx.ucp_ep_create)(worker, &params, &mut handle) })?;
        let peer = Peer(self.inbox.next_id());
        self.endpoints.insert(
            peer,
            Endpoint { handle, options, keys: BTreeMap::new(), sends: VecDeque::new() },
        );
        self.inbox.peers.borrow_mut().insert(handle, peer);
        Ok(peer)
    }

    #[inline]
    pub(crate) fn endpoint(&self, peer: Peer) -> Result<&Endpoint> {
        self.endpoints.get(&peer).ok_or_else(|| Error("the connection is closed".into()))
    }

    /// The name of the transport that carries messages to `peer`, such as `posix` or `tcp`.
    pub fn transport(&self, peer: Peer) -> Option<String> {
        let handle = self.endpoint(peer).ok()?.handle;
        let mut text = [0u8; 4096];
        // SAFETY: the stream writes only to the array, and is closed before that is read.
        unsafe {
            let stream =
                libc::fmemopen(text.as_mut_ptr().cast(), text.len(), c"w".as_ptr()).as_mut()?;
            (self.handles.ucx.ucp_ep_print_info)(handle, stream);
            libc::fclose(stream);
        }
        // As in `lane[0]:  1:posix/memory.0 md[0] -> md[0]/posix am am_bw#0`.
        let text = String::from_utf8_lossy(&text);
        let lane = text.lines().find(|line| line.split_whitespace().any(|word| word == "am"))?;
        Some(lane.split_once('/')?.0.rsplit_once(':')?.1.into())
    }

    /// Closes an endpoint. With [`err_handling`](EndpointOptions::err_handling) the close is
    /// forced, and messages that have not been sent yet are lost.
    #[doc(alias = "ucp_ep_close_nbx")]
    pub fn close(&mut self, peer: Peer) {
        let Some(Endpoint { handle, options, keys, sends }) = self.endpoints.remove(&peer) else {
            return;
        };
        // UCX wants keys destroyed before their endpoint. One that is in use lasts until its operation ends.
        if !keys.is_empty() {
            let mut transfers = self.inbox.transfers.borrow_mut();
            for operation in transfers.values_mut().chain(&mut self.detached) {
                operation.release_idle_key(self.handles.ucx);
            }
        }
        drop(keys);
        let params = sys::RequestParams::with_flags(if options.err_handling {
            sys::UCP_EP_CLOSE_FLAG_FORCE
        } else {
            0
        });
        // SAFETY: the endpoint is alive, and is not used again.
        let closing = unsafe { (self.handles.ucx.ucp_ep_close_nbx)(handle, &params) };
        self.inbox.forget_endpoint(handle);
        self.inbox.failures.borrow_mut().retain(|(failed, _)| *failed != peer);
        self.detached.extend(sends);
        self.detached.push(Operation::new(closing, Vec::new()));
    }

    /// Returns an empty buffer for [`send`](Self::send). Buffers of completed sends are reused.
    #[inline]
    pub fn buffer(&mut self) -> Vec<u8> {
        self.buffer_pool.pop().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn recycle(buffer_pool: &mut Vec<Vec<u8>>, mut bytes: Vec<u8>) {
        if buffer_pool.len() < MAX_POOLED_BUFFERS
            && (1..=MAX_POOLED_CAPACITY).contains(&bytes.capacity())
        {
            bytes.clear();
            buffer_pool.push(bytes);
        }
    }

    /// Sends an active message without blocking. The first `header_len` bytes are its header, and
    /// the rest its payload.
    #[doc(alias = "ucp_am_send_nbx")]
    #[inline]
    pub fn send(&mut self, peer: Peer, id: u32, header_len: usize, bytes: Vec<u8>) -> Result<()> {
        let ucx = self.handles.ucx;
        let &Endpoint { handle, options, .. } = self.endpoint(peer)?;
        let (header, payload) = bytes.split_at(header_len);
        let reply = if options.reply_ep { sys::UCP_AM_SEND_FLAG_REPLY } else { 0 };
        let eager = if self.inbox.rendezvous { 0 } else { sys::UCP_AM_SEND_FLAG_EAGER };
        let params = sys::RequestParams::with_flags(eager | reply);
        // SAFETY: the endpoint is alive, and the bytes are kept for as long as UCX needs them.
        let returned = unsafe {
            (ucx.ucp_am_send_nbx)(
                handle,
                id,
                header.as_ptr(),
                header_len,
                payload.as_ptr(),
                payload.len(),
                &params,
            )
        };
        let mut send = Operation::new(returned, bytes);
        if let Some(outcome) = send.outcome(ucx, "send") {
            Self::recycle(&mut self.buffer_pool, send.bytes);
            return outcome;
        }
        if !self.sending.contains(&peer) {
            self.sending.push(peer);
        }
        self.endpoints.entry(peer).and_modify(|endpoint| endpoint.sends.push_back(send));
        Ok(())
    }

    /// The number of sends to `peer` that have not completed.
    #[inline]
    pub fn backlog(&self, peer: Peer) -> usize {
        self.endpoints.get(&peer).map_or(0, |endpoint| endpoint.sends.len())
    }

    /// Whether any send has not completed. The caller must then poll instead of sleeping: UCX
    /// raises no event when a full send queue has room again.
    #[inline]
    pub fn is_sending(&self) -> bool {
        !self.sending.is_empty()
    }

    /// Advances communication, and passes received messages to `handler`. Returns whether anything
    /// happened.
    #[doc(alias = "ucp_worker_progress")]
    #[inline]
    pub fn progress(&mut self, handler: &mut dyn FnMut(Message<'_>)) -> bool {
        let Handles { ucx, worker, .. } = self.handles;
        // SAFETY: the worker is alive, and `handler` cannot reach it.
        let events =
            self.inbox.with_handler(handler, || unsafe { (ucx.ucp_worker_progress)(worker) });
        if self.is_sending() || self.has_detached() {
            self.reap();
        }
        events > 0
    }

    #[inline]
    fn has_detached(&self) -> bool {
        !self.detached.is_empty()
    }

    /// Collects the sends and the detached operations that have completed.
    fn reap(&mut self) {
        let Self { handles, endpoints, buffer_pool, inbox, .. } = self;
        self.detached.retain_mut(|operation| operation.outcome(handles.ucx, "finish").is_none());
        self.sending.retain(|&peer| {
            let Some(Endpoint { sends, .. }) = endpoints.get_mut(&peer) else { return false };
            while let Some(outcome) =
                sends.front_mut().and_then(|send| send.outcome(handles.ucx, "send"))
            {
                if let Err(error) = outcome {
                    inbox.failures.borrow_mut().push((peer, error));
                }
                if let Some(send) = sends.pop_front() {
                    Self::recycle(buffer_pool, send.bytes);
                }
            }
            !sends.is_empty()
        });
    }

    /// Takes one endpoint failure, if there is any. The caller must still [`close`](Self::close)
    /// that endpoint.
    #[inline]
    pub fn take_failure(&mut self) -> Option<(Peer, Error)> {
        self.inbox.failures.borrow_mut().pop()
    }

    /// Arms the worker's file descriptor for the next event. Returns false if events are pending:
    /// the caller must then call [`progress`](Self::progress) instead of sleeping.
    #[doc(alias = "ucp_worker_arm")]
    pub fn arm(&mut self) -> bool {
        if self.inbox.has_queued() {
            return false;
        }
        // SAFETY: the worker is alive.
        unsafe { (self.handles.ucx.ucp_worker_arm)(self.handles.worker) == sys::UCS_OK }
    }
}

impl AsFd for Worker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.event_fd.as_fd()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        while let Some((&peer, _)) = self.endpoints.first_key_value() {
            self.close(peer);
        }
        self.detached.extend(self.inbox.transfers.take().into_values());
        let start = Instant::now();
        while self.has_detached() && start.elapsed() < Duration::from_millis(200) {
            self.progress(&mut |_| {});
        }
        for operation in &mut self.detached {
            operation.release(self.handles.ucx);
        }
        for registration in std::mem::take(&mut self.mapped).into_values() {
            registration.leak(&self.handles);
        }
    }
}
