//! Received active messages, and how UCX's callbacks deliver them to the caller of `progress`.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{NonNull, null, null_mut};

use crate::request::Operation;
use crate::setup::Handles;
use crate::sys::{self, Functions, Handle, Status};
use crate::{Error, Peer, Transfer, Worker};

/// How many rejected senders are remembered. Beyond that, the oldest is forgotten.
const MAX_REJECTED: usize = 1024;

/// UCX's data descriptor for a rendezvous payload, which is still at the sender.
#[derive(Clone, Copy)]
struct Descriptor {
    handle: *mut u8,
    len: usize,
}

/// A received active message.
pub struct Message<'a> {
    /// The active message ID, 0 or 1.
    pub id: u32,
    /// The user header, which is short and always arrives with the message.
    pub header: &'a [u8],
    /// The data. It is empty for a [rendezvous](Self::rendezvous_len) message.
    pub payload: &'a [u8],
    inbox: &'a Inbox,
    /// Null unless the sender has set
    /// [`EndpointOptions::reply_ep`](crate::EndpointOptions::reply_ep).
    reply_ep: Handle,
    descriptor: Option<Descriptor>,
}

impl Message<'_> {
    /// The sender, if it has set [`reply_ep`](crate::EndpointOptions::reply_ep) and this worker has
    /// an endpoint to it too.
    pub fn sender(&self) -> Option<Peer> {
        self.inbox.peers.borrow().get(&self.reply_ep).copied()
    }

    /// The length of a rendezvous payload, or `None` for an eager message.
    ///
    /// Such a payload is still at the sender, and is discarded unless [`keep`](Self::keep) is called.
    pub fn rendezvous_len(&self) -> Option<usize> {
        self.descriptor.map(|descriptor| descriptor.len)
    }

    /// Keeps a rendezvous payload for [`Worker::fetch`] or [`Worker::decline`].
    /// Returns `None` for an eager message.
    pub fn keep(self) -> Option<Rendezvous> {
        let descriptor = self.descriptor?;
        let id = self.inbox.next_id();
        self.inbox.descriptors.borrow_mut().insert(id, descriptor);
        self.inbox.descriptor_kept.set(true);
        Some(Rendezvous(id))
    }

    /// Records that this message was dropped because its sender is unknown.
    ///
    /// The first time for each sender, `reply` is sent back: an active message ID and a header. See
    /// also [`Worker::take_rejected`].
    pub fn reject_unknown_sender(&self, reply: Option<(u32, &'static [u8])>) {
        let mut rejected = self.inbox.rejected.borrow_mut();
        if self.reply_ep.is_null() || rejected.contains(&self.reply_ep) {
            return;
        }
        rejected.truncate(MAX_REJECTED - 1);
        rejected.push_front(self.reply_ep);
        if let Some((id, header)) = reply {
            let ucx = self.inbox.ucx;
            let params = sys::RequestParams::default();
            // SAFETY: the endpoint is valid during the callback, and the header is static.
            let returned = unsafe {
                (ucx.ucp_am_send_nbx)(
                    self.reply_ep,
                    id,
                    header.as_ptr(),
                    header.len(),
                    null(),
                    0,
                    &params,
                )
            };
            Operation::new(returned, Vec::new()).release(ucx);
        }
    }
}

/// A rendezvous payload that is still at its sender. Fetch or decline it before closing the
/// endpoint to that sender.
#[derive(Debug)]
#[must_use]
pub struct Rendezvous(u64);

impl Worker {
    /// Starts to receive a rendezvous payload.
    #[doc(alias = "ucp_am_recv_data_nbx")]
    pub fn fetch(&mut self, rendezvous: Rendezvous) -> Option<Transfer> {
        let Descriptor { handle, len } =
            self.inbox.descriptors.borrow_mut().remove(&rendezvous.0)?;
        let Handles { ucx, worker, .. } = self.handles;
        let mut bytes = vec![0; len];
        let params = sys::RequestParams::default();
        // SAFETY: UCX has kept the descriptor until now, and the operation owns the bytes.
        let returned =
            unsafe { (ucx.ucp_am_recv_data_nbx)(worker, handle, bytes.as_mut_ptr(), len, &params) };
        Some(self.inbox.track(Operation::new(returned, bytes)))
    }

    /// Discards a rendezvous payload without receiving it.
    #[doc(alias = "ucp_am_data_release")]
    pub fn decline(&mut self, rendezvous: Rendezvous) {
        if let Some(descriptor) = self.inbox.descriptors.borrow_mut().remove(&rendezvous.0) {
            // SAFETY: UCX has kept the descriptor until now.
            unsafe {
                (self.handles.ucx.ucp_am_data_release)(self.handles.worker, descriptor.handle)
            };
        }
    }

    /// Returns whether a message from `peer` was [rejected](Message::reject_unknown_sender) before
    /// its endpoint was created, and clears that record.
    pub fn take_rejected(&mut self, peer: Peer) -> bool {
        let Ok(endpoint) = self.endpoint(peer) else { return false };
        let mut rejected = self.inbox.rejected.borrow_mut();
        let index = rejected.iter().position(|&handle| handle == endpoint.handle);
        index.and_then(|index| rejected.remove(index)).is_some()
    }
}

type Handler = dyn FnMut(Message<'_>);

/// A message that arrived while no handler was installed. UCX's `self` transport delivers inside
/// the send call.
struct Queued {
    id: u32,
    header: Vec<u8>,
    payload: Vec<u8>,
    reply_ep: Handle,
    descriptor: Option<Descriptor>,
}

/// The state that UCX's callbacks share with the worker.
pub(crate) struct Inbox {
    ucx: &'static Functions,
    worker: Handle,
    pub rendezvous: bool,
    /// The rendezvous payloads that were kept, by the ID in their `Rendezvous`.
    descriptors: RefCell<BTreeMap<u64, Descriptor>>,
    /// Whether the handler has called `keep` on the message being delivered.
    descriptor_kept: Cell<bool>,
    /// The reply endpoints of rejected senders, newest first.
    rejected: RefCell<VecDeque<Handle>>,
    /// `None` outside `progress`, and while the handler itself runs.
    handler: Cell<Option<NonNull<Handler>>>,
    queued: RefCell<VecDeque<Queued>>,
    /// The handler's panic, which is resumed after `progress` because it must not unwind through
    /// UCX.
    panic: Cell<Option<Box<dyn Send + std::any::Any>>>,
    last_id: Cell<u64>,
    pub peers: RefCell<BTreeMap<Handle, Peer>>,
    pub failures: RefCell<Vec<(Peer, Error)>>,
    pub transfers: RefCell<BTreeMap<u64, Operation>>,
}

impl Inbox {
    pub fn new(handles: &Handles, rendezvous: bool) -> Self {
        Self {
            ucx: handles.ucx,
            worker: handles.worker,
            rendezvous,
            descriptors: RefCell::default(),
            descriptor_kept: Cell::default(),
            rejected: RefCell::default(),
            handler: Cell::default(),
            queued: RefCell::default(),
            panic: Cell::default(),
            last_id: Cell::default(),
            peers: RefCell::default(),
            failures: RefCell::default(),
            transfers: RefCell::default(),
        }
    }

    /// Allocates an ID for a peer, a key, a transfer or a rendezvous. IDs are never reused.
    pub fn next_id(&self) -> u64 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    pub fn track(&self, operation: Operation) -> Transfer {
        let id = self.next_id();
        self.transfers.borrow_mut().insert(id, operation);
        Transfer(id)
    }

    /// Forgets an endpoint that has been closed. Its queued messages no longer have a sender.
    pub fn forget_endpoint(&self, endpoint: Handle) {
        self.peers.borrow_mut().remove(&endpoint);
        for message in
            self.queued.borrow_mut().iter_mut().filter(|queued| queued.reply_ep == endpoint)
        {
            message.reply_ep = null_mut();
        }
    }

    #[inline]
    pub fn has_queued(&self) -> bool {
        !self.queued.borrow().is_empty()
    }

    /// Passes `handler` the queued messages, and then those that arrive during `progress`. Returns
    /// the number of events, which is the result of `progress` plus the queued messages.
    #[inline]
    pub fn with_handler(
        &self,
        handler: &mut dyn FnMut(Message<'_>),
        progress: impl FnOnce() -> u32,
    ) -> u32 {
        // SAFETY: only the lifetime changes, and the pointer is cleared before that lifetime ends.
        let handler = unsafe {
            std::mem::transmute::<&mut dyn FnMut(Message<'_>), NonNull<Handler>>(handler)
        };
        self.handler.set(Some(handler));
        let queued = if self.has_queued() { self.deliver_queued() } else { 0 };
        let events = progress().saturating_add(queued);
        self.handler.set(None);
        self.panic.take().map_or(events, |panic| std::panic::resume_unwind(panic))
    }

    #[cold]
    fn deliver_queued(&self) -> u32 {
        let mut count = 0u32;
        for Queued { id, header, payload, reply_ep, descriptor } in self.queued.take() {
            let message = Message {
                id,
                header: &header,
                payload: &payload,
                inbox: self,
                reply_ep,
                descriptor,
            };
            let is_kept = self.deliver(message);
            if !is_kept && let Some(descriptor) = descriptor {
                // SAFETY: UCX has kept the descriptor since the message was queued.
                unsafe { (self.ucx.ucp_am_data_release)(self.worker, descriptor.handle) };
            }
            count = count.saturating_add(1);
        }
        count
    }

    /// Passes a message to the handler, or queues it if there is no handler. Returns whether UCX
    /// must keep the message's descriptor.
    #[inline]
    fn deliver(&self, message: Message<'_>) -> bool {
        let Some(mut handler) = self.handler.take() else { return self.enqueue(&message) };
        // SAFETY: `with_handler` keeps the handler alive. It has been taken out of its cell, so a
        // nested callback cannot reach it.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { handler.as_mut()(message) }))
        {
            self.panic.set(Some(panic));
        }
        self.handler.set(Some(handler));
        self.descriptor_kept.take()
    }

    /// Copies a message for the next `progress`. Returns whether UCX must keep its descriptor.
    #[cold]
    fn enqueue(&self, message: &Message<'_>) -> bool {
        let &Message { id, header, payload, reply_ep, descriptor, .. } = message;
        let queued =
            Queued { id, header: header.into(), payload: payload.into(), reply_ep, descriptor };
        self.queued.borrow_mut().push_back(queued);
        descriptor.is_some()
    }
}

/// # Safety
/// Unless `len` is 0, that many bytes must be at `start` for as long as the slice is used.
unsafe fn bytes<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: the caller guarantees the range.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

pub(crate) unsafe extern "C" fn on_message<const ID: u32>(
    inbox: Handle,
    header: *const u8,
    header_len: usize,
    payload: *mut u8,
    len: usize,
    received: *const sys::Received,
) -> Status {
    // SAFETY: UCX passes the inbox that it was given, and memory that is valid until this returns.
    unsafe {
        let (inbox, received) = (&*inbox.cast::<Inbox>(), &*received);
        let is_eager = received.recv_attr & sys::UCP_AM_RECV_ATTR_FLAG_RNDV == 0;
        let has_reply_ep = received.recv_attr & sys::UCP_AM_RECV_ATTR_FIELD_REPLY_EP != 0;
        if !is_eager && !inbox.rendezvous {
            return sys::UCS_OK;
        }
        let message = Message {
            id: ID,
            header: bytes(header, header_len),
            payload: bytes(payload, if is_eager { len } else { 0 }),
            inbox,
            reply_ep: if has_reply_ep { received.reply_ep } else { null_mut() },
            descriptor: (!is_eager).then_some(Descriptor { handle: payload, len }),
        };
        // A message must not overtake those in the queue.
        let descriptor_kept =
            if inbox.has_queued() { inbox.enqueue(&message) } else { inbox.deliver(message) };
        if descriptor_kept { sys::UCS_INPROGRESS } else { sys::UCS_OK }
    }
}

pub(crate) unsafe extern "C" fn on_error(inbox: Handle, endpoint: Handle, status: Status) {
    // SAFETY: UCX passes the inbox that it was given.
    let inbox = unsafe { &*inbox.cast::<Inbox>() };
    if let Some(&peer) = inbox.peers.borrow().get(&endpoint) {
        inbox.failures.borrow_mut().push((peer, inbox.ucx.error("reach the peer", status)));
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{config, eventually};
    use crate::{Config, EndpointOptions, Peer, Worker};

    fn connected_to_itself(rendezvous: bool) -> (Worker, Peer) {
        let mut worker = Worker::new(&Config { rendezvous, ..config() }).unwrap();
        let address = worker.address(false).unwrap();
        let options = EndpointOptions { err_handling: false, reply_ep: true };
        // SAFETY: the address is a live worker's.
        let peer = unsafe { worker.create_endpoint(&address, options) }.unwrap();
        assert_eq!(worker.transport(peer).as_deref(), Some("self"));
        (worker, peer)
    }

    #[test]
    #[ignore = "needs UCX"]
    fn messages_that_arrive_inside_a_send_are_delivered_in_order() {
        let (mut worker, peer) = connected_to_itself(false);
        let sent = [vec![1; 2], vec![2; 100_000], vec![3; 9]];
        for bytes in &sent {
            worker.send(peer, 1, 1, bytes.clone()).unwrap();
        }
        assert!(!worker.arm(), "the worker would sleep on its messages");
        let mut received = Vec::new();
        eventually(|| {
            worker.progress(&mut |message| {
                assert_eq!((message.id, message.sender()), (1, Some(peer)));
                received.push([message.header, message.payload].concat());
            });
            (received.len() == sent.len()).then_some(())
        });
        assert_eq!(received, sent);
    }

    #[test]
    #[ignore = "needs UCX"]
    fn a_reply_from_inside_the_handler_arrives_later_and_none_goes_to_a_closed_endpoint() {
        let (mut worker, peer) = connected_to_itself(false);
        let next_headers = |worker: &mut Worker| {
            let mut headers = Vec::new();
            worker.progress(&mut |message| {
                message.reject_unknown_sender(Some((0, b"answer")));
                headers.push(String::from_utf8_lossy(message.header).into_owned());
            });
            headers
        };
        worker.send(peer, 0, 5, b"first".into()).unwrap();
        assert_eq!(next_headers(&mut worker), ["first"]);
        assert_eq!(next_headers(&mut worker), ["answer"]);

        assert!(worker.take_rejected(peer));
        worker.send(peer, 0, 4, b"last".into()).unwrap();
        worker.close(peer);
        assert_eq!(next_headers(&mut worker), ["last"]);
        assert!(next_headers(&mut worker).is_empty());
    }

    #[test]
    #[ignore = "needs UCX"]
    fn a_queued_rendezvous_can_be_fetched_or_dropped() {
        let (mut worker, peer) = connected_to_itself(true);
        let payload = vec![7; 4 << 20];
        for id in [0, 1] {
            worker.send(peer, id, 0, payload.clone()).unwrap();
        }
        let mut kept = None;
        let rendezvous = eventually(|| {
            worker.progress(&mut |message| {
                assert_eq!(message.rendezvous_len(), Some(payload.len()));
                if message.id == 1 {
                    kept = message.keep();
                }
            });
            kept.take()
        });
        let transfer = worker.fetch(rendezvous).unwrap();
        let fetched = eventually(|| {
            worker.progress(&mut |_| {});
            worker.outcome(&transfer)
        });
        assert!(fetched.unwrap() == payload);
        eventually(|| {
            worker.progress(&mut |_| {});
            (!worker.is_sending()).then_some(())
        });
    }
}
