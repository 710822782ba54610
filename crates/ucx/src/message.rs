//! What arrives, and how UCX's callbacks reach the caller of `progress`.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{NonNull, null, null_mut};

use crate::request::Operation;
use crate::setup::Handles;
use crate::sys::{self, Functions, Handle, Status};
use crate::{Error, Peer, Transfer, Worker};

/// How many strangers are remembered.
const STRANGERS: usize = 1024;

/// An active message.
pub struct Message<'a> {
    /// Which of the two kinds it is.
    pub id: u32,
    /// The part that UCX keeps short.
    pub header: &'a [u8],
    /// The rest. It is empty if the message is only [`announced`](Self::announced).
    pub payload: &'a [u8],
    inbox: &'a Inbox,
    /// Null unless the message is signed.
    origin: Handle,
    /// UCX's name for a payload that is still with the sender, and its length.
    offer: Option<(*mut u8, usize)>,
}

impl Message<'_> {
    /// Who sent it, if it is signed and this worker has connected to the sender too.
    pub fn sender(&self) -> Option<Peer> {
        self.inbox.peers.borrow().get(&self.origin).copied()
    }

    /// The length of a payload that is still with the sender. It is dropped unless it is kept.
    pub fn announced(&self) -> Option<usize> {
        self.offer.map(|offer| offer.1)
    }

    /// Keeps an announced payload waiting, until the worker fetches or declines it.
    pub fn keep(self) -> Option<Offer> {
        let (offer, number) = (self.offer?, self.inbox.number());
        self.inbox.offers.borrow_mut().insert(number, offer);
        self.inbox.keeps.set(true);
        Some(Offer(number))
    }

    /// Notes that the message of a stranger was dropped. The first time, it sends that one `answer`.
    pub fn turn_away(&self, answer: Option<(u32, &'static [u8])>) {
        let mut strangers = self.inbox.strangers.borrow_mut();
        if self.origin.is_null() || strangers.contains(&self.origin) {
            return;
        }
        strangers.truncate(STRANGERS - 1);
        strangers.push_front(self.origin);
        if let Some((id, header)) = answer {
            let (ucx, params) = (self.inbox.ucx, sys::RequestParams::default());
            // SAFETY: the endpoint is good during the callback, and the header for ever.
            let returned = unsafe {
                (ucx.ucp_am_send_nbx)(
                    self.origin,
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

/// A payload that waits with its sender. It must be fetched or declined before that one is closed.
#[derive(Debug)]
#[must_use]
pub struct Offer(u64);

impl Worker {
    /// Starts to fetch a payload.
    pub fn fetch(&mut self, offer: Offer) -> Option<Transfer> {
        let ((offer, len), Handles { ucx, worker, .. }) =
            (self.inbox.offers.borrow_mut().remove(&offer.0)?, &self.handles);
        let (mut bytes, params) = (vec![0; len], sys::RequestParams::default());
        // SAFETY: UCX has kept the offer until now, and the bytes stay with the operation.
        let returned =
            unsafe { (ucx.ucp_am_recv_data_nbx)(*worker, offer, bytes.as_mut_ptr(), len, &params) };
        Some(self.inbox.track(Operation::new(returned, bytes)))
    }

    /// Drops a payload.
    pub fn decline(&mut self, offer: Offer) {
        if let Some((offer, _)) = self.inbox.offers.borrow_mut().remove(&offer.0) {
            // SAFETY: UCX has kept the offer until now.
            unsafe { (self.handles.ucx.ucp_am_data_release)(self.handles.worker, offer) };
        }
    }

    /// Whether a new peer had been [turned away](Message::turn_away) before it was connected to.
    pub fn take_stranger(&mut self, peer: Peer) -> bool {
        let (mut strangers, handle) =
            (self.inbox.strangers.borrow_mut(), self.endpoint(peer).ok().map(|it| it.handle));
        strangers
            .iter()
            .position(|&it| Some(it) == handle)
            .and_then(|at| strangers.remove(at))
            .is_some()
    }
}

type Sink = dyn FnMut(Message<'_>);

/// A message that arrived while no sink could take it. UCX's `self` transport delivers inside the send.
struct Queued {
    id: u32,
    header: Vec<u8>,
    payload: Vec<u8>,
    origin: Handle,
    offer: Option<(*mut u8, usize)>,
}

/// What the callbacks share with the worker.
pub(crate) struct Inbox {
    ucx: &'static Functions,
    worker: Handle,
    pub rendezvous: bool,
    offers: RefCell<BTreeMap<u64, (*mut u8, usize)>>,
    /// Whether the sink has kept the offer of the message in hand.
    keeps: Cell<bool>,
    strangers: RefCell<VecDeque<Handle>>,
    /// There is none outside `progress`, and none while the sink itself runs.
    sink: Cell<Option<NonNull<Sink>>>,
    queued: RefCell<VecDeque<Queued>>,
    /// A panic must not unwind through UCX.
    panic: Cell<Option<Box<dyn Send + std::any::Any>>>,
    numbers_given: Cell<u64>,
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
            offers: RefCell::default(),
            keeps: Cell::default(),
            strangers: RefCell::default(),
            sink: Cell::default(),
            queued: RefCell::default(),
            panic: Cell::default(),
            numbers_given: Cell::default(),
            peers: RefCell::default(),
            failures: RefCell::default(),
            transfers: RefCell::default(),
        }
    }

    /// A name for a peer, a key or a transfer.
    pub fn number(&self) -> u64 {
        self.numbers_given.update(|given| given + 1);
        self.numbers_given.get()
    }

    pub fn track(&self, operation: Operation) -> Transfer {
        let number = self.number();
        self.transfers.borrow_mut().insert(number, operation);
        Transfer(number)
    }

    /// Forgets an endpoint that has been closed. Its queued messages no longer have a sender.
    pub fn forget_endpoint(&self, endpoint: Handle) {
        self.peers.borrow_mut().remove(&endpoint);
        for message in self.queued.borrow_mut().iter_mut().filter(|it| it.origin == endpoint) {
            message.origin = null_mut();
        }
    }

    #[inline]
    pub fn has_queued(&self) -> bool {
        !self.queued.borrow().is_empty()
    }

    /// Gives `sink` the queued messages, and then those that arrive during `progress`.
    /// Returns the number of events, which is the result of `progress` plus the queued messages.
    #[inline]
    pub fn during(&self, sink: &mut dyn FnMut(Message<'_>), progress: impl FnOnce() -> u32) -> u32 {
        // SAFETY: only the lifetime changes, and the pointer is withdrawn before that ends.
        let sink =
            unsafe { std::mem::transmute::<&mut dyn FnMut(Message<'_>), NonNull<Sink>>(sink) };
        self.sink.set(Some(sink));
        let queued = if self.has_queued() { self.deliver_queued() } else { 0 };
        let events = progress().saturating_add(queued);
        self.sink.set(None);
        self.panic.take().map_or(events, |panic| std::panic::resume_unwind(panic))
    }

    #[cold]
    fn deliver_queued(&self) -> u32 {
        let mut count = 0u32;
        for Queued { id, header, payload, origin, offer } in self.queued.take() {
            let message =
                Message { id, header: &header, payload: &payload, inbox: self, origin, offer };
            if let (false, Some((offer, _))) = (self.deliver(message), offer) {
                // SAFETY: UCX has kept the offer since the message was queued.
                unsafe { (self.ucx.ucp_am_data_release)(self.worker, offer) };
            }
            count = count.saturating_add(1);
        }
        count
    }

    /// Gives a message to the sink, or queues it if there is none. Returns whether UCX must keep its offer.
    #[inline]
    fn deliver(&self, message: Message<'_>) -> bool {
        let Some(mut sink) = self.sink.take() else { return self.enqueue(&message) };
        // SAFETY: `during` keeps the sink alive, and a nested callback cannot find it while it is taken.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { sink.as_mut()(message) })) {
            self.panic.set(Some(panic));
        }
        self.sink.set(Some(sink));
        self.keeps.take()
    }

    /// Copies a message for the next `progress`. Returns whether UCX must keep its offer.
    #[cold]
    fn enqueue(&self, message: &Message<'_>) -> bool {
        let &Message { id, header, payload, origin, offer, .. } = message;
        let queued = Queued { id, header: header.into(), payload: payload.into(), origin, offer };
        self.queued.borrow_mut().push_back(queued);
        offer.is_some()
    }
}

/// # Safety
/// Unless `len` is 0, that many bytes must be at `start` for as long as the slice is used.
unsafe fn bytes<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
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
    // SAFETY: UCX passes the inbox that it was given, and memory that is good until this returns.
    unsafe {
        let (inbox, received) = (&*inbox.cast::<Inbox>(), &*received);
        let is_here = received.recv_attr & sys::UCP_AM_RECV_ATTR_FLAG_RNDV == 0;
        let is_signed = received.recv_attr & sys::UCP_AM_RECV_ATTR_FIELD_REPLY_EP != 0;
        if !is_here && !inbox.rendezvous {
            return sys::UCS_OK;
        }
        let message = Message {
            id: ID,
            header: bytes(header, header_len),
            payload: bytes(payload, if is_here { len } else { 0 }),
            inbox,
            origin: if is_signed { received.reply_ep } else { null_mut() },
            offer: (!is_here).then_some((payload, len)),
        };
        // A message must not overtake those in the queue.
        let keeps =
            if inbox.has_queued() { inbox.enqueue(&message) } else { inbox.deliver(message) };
        if keeps { sys::UCS_INPROGRESS } else { sys::UCS_OK }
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
    use crate::{Config, Manner, Peer, Worker};

    fn connected_to_itself(rendezvous: bool) -> (Worker, Peer) {
        let mut worker = Worker::new(&Config { rendezvous, ..config() }).unwrap();
        let (address, manner) =
            (worker.address(false).unwrap(), Manner { watched: false, signed: true });
        // SAFETY: the address is a live worker's.
        let peer = unsafe { worker.connect(&address, manner) }.unwrap();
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
    fn an_answer_from_inside_the_sink_arrives_later_and_none_goes_to_a_closed_endpoint() {
        let (mut worker, peer) = connected_to_itself(false);
        let next_headers = |worker: &mut Worker| {
            let mut headers = Vec::new();
            worker.progress(&mut |message| {
                message.turn_away(Some((0, b"answer")));
                headers.push(String::from_utf8_lossy(message.header).into_owned());
            });
            headers
        };
        worker.send(peer, 0, 5, b"first".into()).unwrap();
        assert_eq!(next_headers(&mut worker), ["first"]);
        assert_eq!(next_headers(&mut worker), ["answer"]);

        assert!(worker.take_stranger(peer));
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
        let offer = eventually(|| {
            worker.progress(&mut |message| {
                assert_eq!(message.announced(), Some(payload.len()));
                if message.id == 1 {
                    kept = message.keep();
                }
            });
            kept.take()
        });
        let transfer = worker.fetch(offer).unwrap();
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
