//! A worker, and its peers.

use std::collections::{BTreeMap, VecDeque};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::memory::Mapped;
use crate::message::{Inbox, on_error, on_message};
use crate::remote::UnpackedKey;
use crate::request::Operation;
use crate::setup::Handles;
use crate::sys::{self, Handle};
use crate::{Config, Error, Message, RemoteKey, Result};

/// The buffers that are kept for reuse: how many, and how large.
const SPARES: (usize, usize) = (256, 1 << 17);

/// Names a worker's connection to another. No number is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Peer(u64);

/// How to connect.
#[derive(Clone, Copy, Debug)]
pub struct Manner {
    /// Whether UCX looks out for the peer's death. Both ends must choose the same.
    pub watched: bool,
    /// Whether messages tell their [`sender`](Message::sender).
    pub signed: bool,
}

pub(crate) struct Endpoint {
    pub handle: Handle,
    manner: Manner,
    pub keys: BTreeMap<RemoteKey, Rc<UnpackedKey>>,
    /// The sends that UCX still holds, oldest first.
    sends: VecDeque<Operation>,
}

/// One end of any number of connections. Nothing happens unless [`progress`](Self::progress) is called.
pub struct Worker {
    /// First, so that UCX has let go of the rest before that is dropped.
    pub(crate) handles: Handles,
    pub(crate) inbox: Rc<Inbox>,
    pub(crate) endpoints: BTreeMap<Peer, Endpoint>,
    pub(crate) mapped: BTreeMap<u64, Mapped>,
    /// The peers that have sends under way.
    sending: Vec<Peer>,
    /// Operations whose outcome nobody wants, such as the closes of endpoints.
    pub(crate) orphans: Vec<Operation>,
    spares: Vec<Vec<u8>>,

    events: OwnedFd,
    no_shared_memory: Option<Error>,
}

// SAFETY: UCX is told that calls are serialised, and nothing that the worker holds is shared.
unsafe impl Send for Worker {}

impl Worker {
    /// Makes a worker that takes the active messages 0 and 1.
    pub fn new(config: &Config) -> Result<Self> {
        let (handles, no_shared_memory) = Handles::new(config)?;
        let inbox = Rc::new(Inbox::new(&handles, config.rendezvous));
        let (ucx, mut events) = (handles.ucx, -1);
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
            ucx.check("take messages", status)?;
        }
        // SAFETY: the worker is alive, and so is its descriptor.
        let events = unsafe {
            ucx.check("wait for events", (ucx.ucp_worker_get_efd)(handles.worker, &mut events))?;
            BorrowedFd::borrow_raw(events).try_clone_to_owned()
        };
        Ok(Self {
            events: events
                .map_err(|error| Error(format!("UCX cannot wait for events: {error}")))?,
            handles,
            inbox,
            endpoints: BTreeMap::new(),
            mapped: BTreeMap::new(),
            sending: Vec::new(),
            orphans: Vec::new(),
            spares: Vec::new(),

            no_shared_memory,
        })
    }

    /// Its release of UCX, as [`check_address`](crate::check_address) takes it.
    pub fn release(&self) -> (u8, u8) {
        crate::version().map_or((0, 0), |it| (it.0, it.1))
    }

    /// What to tell the user, if it had to do without shared memory.
    pub fn warning(&self) -> Option<String> {
        let error = self.no_shared_memory.as_ref()?;
        Some(format!(
            "falling back to TCP, as shared memory cannot be had. Is /dev/shm full? {error}"
        ))
    }

    /// What others connect to. One that is `far` from this process is offered no shared memory.
    pub fn address(&self, far: bool) -> Result<Vec<u8>> {
        let Handles { ucx, worker, .. } = self.handles;
        let mut asked = sys::WorkerAttributes {
            field_mask: sys::UCP_WORKER_ATTR_FIELD_ADDRESS
                | sys::UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
            address_flags: if far { sys::UCP_WORKER_ADDRESS_FLAG_NET_ONLY } else { 0 },
            ..Default::default()
        };
        // SAFETY: the address is copied between the call that gives it and its release.
        unsafe {
            ucx.check("give its address", (ucx.ucp_worker_query)(worker, &mut asked))?;
            let address = std::slice::from_raw_parts(asked.address, asked.address_length).to_vec();
            (ucx.ucp_worker_release_address)(worker, asked.address);
            Ok(address)
        }
    }

    /// Connects to another worker. Its death is reported by [`take_failure`](Self::take_failure).
    ///
    /// # Safety
    /// `address` must be the whole address of a worker of the same release. UCX checks nothing.
    /// If it only passes [`check_address`](crate::check_address), UCX reads no further than a padded
    /// copy of it, but still acts on its values: see the [trust boundary](crate#trust-boundary).
    pub unsafe fn connect(&mut self, address: &[u8], manner: Manner) -> Result<Peer> {
        let address = crate::address::prepare(address, &self.address(false)?)?;
        let params = sys::EndpointParams {
            field_mask: sys::UCP_EP_PARAM_FIELD_REMOTE_ADDRESS
                | sys::UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE
                | sys::UCP_EP_PARAM_FIELD_ERR_HANDLER,
            address: address.as_ptr(),
            err_mode: manner.watched.into(),
            err_handler: sys::ErrorHandler {
                cb: Some(on_error),
                arg: Rc::as_ptr(&self.inbox).cast_mut().cast(),
            },
        };
        let (Handles { ucx, worker, .. }, mut handle) = (&self.handles, null_mut());
        // SAFETY: the caller vouches for the address, and the inbox outlives the worker.
        ucx.check("reach the peer", unsafe { (ucx.ucp_ep_create)(*worker, &params, &mut handle) })?;
        let peer = Peer(self.inbox.number());
        self.endpoints.insert(
            peer,
            Endpoint { handle, manner, keys: BTreeMap::new(), sends: VecDeque::new() },
        );
        self.inbox.peers.borrow_mut().insert(handle, peer);
        Ok(peer)
    }

    #[inline]
    pub(crate) fn endpoint(&self, peer: Peer) -> Result<&Endpoint> {
        self.endpoints.get(&peer).ok_or_else(|| Error("the connection is closed".into()))
    }

    /// UCX's name for what carries messages to `peer`, such as `posix` or `tcp`.
    pub fn transport(&self, peer: Peer) -> Option<String> {
        let (handle, mut text) = (self.endpoint(peer).ok()?.handle, [0u8; 4096]);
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

    /// Ends a connection. If it is watched, what it had not yet sent is lost.
    pub fn close(&mut self, peer: Peer) {
        let Some(Endpoint { handle, manner, keys, sends }) = self.endpoints.remove(&peer) else {
            return;
        };
        // UCX wants keys destroyed before their endpoint. One that is in use lasts until its operation ends.
        if !keys.is_empty() {
            let mut transfers = self.inbox.transfers.borrow_mut();
            for operation in transfers.values_mut().chain(&mut self.orphans) {
                operation.release_idle_key(self.handles.ucx);
            }
        }
        drop(keys);
        let params = sys::RequestParams::with_flags(if manner.watched {
            sys::UCP_EP_CLOSE_FLAG_FORCE
        } else {
            0
        });
        // SAFETY: the endpoint is alive, and is not used again.
        let closing = unsafe { (self.handles.ucx.ucp_ep_close_nbx)(handle, &params) };
        self.inbox.forget_endpoint(handle);
        self.inbox.failures.borrow_mut().retain(|failure| failure.0 != peer);
        self.orphans.extend(sends);
        self.orphans.push(Operation::new(closing, Vec::new()));
    }

    /// An empty buffer, which needs no allocation once the worker is warm.
    #[inline]
    pub fn buffer(&mut self) -> Vec<u8> {
        self.spares.pop().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn recycle(spares: &mut Vec<Vec<u8>>, mut bytes: Vec<u8>) {
        if spares.len() < SPARES.0 && (1..=SPARES.1).contains(&bytes.capacity()) {
            bytes.clear();
            spares.push(bytes);
        }
    }

    /// Sends an active message, whose header is the first `header` of the bytes. It never waits.
    #[inline]
    pub fn send(&mut self, peer: Peer, id: u32, header: usize, bytes: Vec<u8>) -> Result<()> {
        let (ucx, &Endpoint { handle, manner, .. }) = (self.handles.ucx, self.endpoint(peer)?);
        let (head, payload) = bytes.split_at(header);
        let signature = if manner.signed { sys::UCP_AM_SEND_FLAG_REPLY } else { 0 };
        let eager = if self.inbox.rendezvous { 0 } else { sys::UCP_AM_SEND_FLAG_EAGER };
        let params = sys::RequestParams::with_flags(eager | signature);
        // SAFETY: the endpoint is alive, and the bytes are kept for as long as UCX needs them.
        let returned = unsafe {
            (ucx.ucp_am_send_nbx)(
                handle,
                id,
                head.as_ptr(),
                header,
                payload.as_ptr(),
                payload.len(),
                &params,
            )
        };
        let mut send = Operation::new(returned, bytes);
        if let Some(outcome) = send.outcome(ucx, "send") {
            Self::recycle(&mut self.spares, send.bytes);
            return outcome;
        }
        if !self.sending.contains(&peer) {
            self.sending.push(peer);
        }
        self.endpoints.entry(peer).and_modify(|endpoint| endpoint.sends.push_back(send));
        Ok(())
    }

    /// How many messages to `peer` have not left yet.
    #[inline]
    pub fn backlog(&self, peer: Peer) -> usize {
        self.endpoints.get(&peer).map_or(0, |endpoint| endpoint.sends.len())
    }

    /// Whether any message has not left yet. No event tells when a full queue has room again.
    #[inline]
    pub fn is_sending(&self) -> bool {
        !self.sending.is_empty()
    }

    /// Gives `sink` some of what has arrived, and says whether anything happened.
    #[inline]
    pub fn progress(&mut self, sink: &mut dyn FnMut(Message<'_>)) -> bool {
        let Handles { ucx, worker, .. } = self.handles;
        // SAFETY: the worker is alive, and `sink` cannot reach it.
        let events = self.inbox.during(sink, || unsafe { (ucx.ucp_worker_progress)(worker) });
        if self.is_sending() || self.is_tidying() {
            self.reap();
        }
        events > 0
    }

    #[inline]
    fn is_tidying(&self) -> bool {
        !self.orphans.is_empty()
    }

    fn reap(&mut self) {
        let Self { handles, endpoints, spares, inbox, .. } = self;
        self.orphans.retain_mut(|orphan| orphan.outcome(handles.ucx, "finish").is_none());
        self.sending.retain(|&peer| {
            let Some(Endpoint { sends, .. }) = endpoints.get_mut(&peer) else { return false };
            while let Some(outcome) =
                sends.front_mut().and_then(|it| it.outcome(handles.ucx, "send"))
            {
                inbox.failures.borrow_mut().extend(outcome.err().map(|error| (peer, error)));
                sends.pop_front().into_iter().for_each(|send| Self::recycle(spares, send.bytes));
            }
            !sends.is_empty()
        });
    }

    /// A peer that can no longer be reached. It must still be closed.
    #[inline]
    pub fn take_failure(&mut self) -> Option<(Peer, Error)> {
        self.inbox.failures.borrow_mut().pop()
    }

    /// Makes the next event show on its descriptor, or returns false if there is one already.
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
        self.events.as_fd()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        while let Some((&peer, _)) = self.endpoints.first_key_value() {
            self.close(peer);
        }
        self.orphans.extend(self.inbox.transfers.take().into_values());
        let start = Instant::now();
        while self.is_tidying() && start.elapsed() < Duration::from_millis(200) {
            self.progress(&mut |_| {});
        }
        self.orphans.iter_mut().for_each(|it| it.release(self.handles.ucx));
        std::mem::take(&mut self.mapped).into_values().for_each(|it| it.abandon(&self.handles));
    }
}
