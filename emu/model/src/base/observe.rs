//! The one way by which the lower layers tell `debug` what happens.
//!
//! Events are queued only while strict mode, a seed, a trace or GDB is on. `debug` takes them after
//! each host call and after each step of a kernel. They name objects by raw handle.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use smallvec::SmallVec;

/// The `heap` of an [`Extent`] of host memory.
pub const HOST: u64 = 0;

/// A range of addresses in the heap of a base DPA context, or in [`HOST`] memory.
#[derive(Clone, Debug)]
pub struct Extent {
    pub heap: u64,
    pub range: Range<u64>,
}

impl Extent {
    pub fn new(heap: u64, address: u64, len: u64) -> Self {
        Self { heap, range: address..address.saturating_add(len) }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.heap == other.heap
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }
}

/// The mmap and the addresses of a buffer.
pub type Buffer = (u64, Range<u64>);

/// The parts of a work request's memory, of which there is mostly one.
pub type List<T> = SmallVec<[T; 1]>;

/// A work request that has been posted to a send queue, or a copy to a queue of asynchronous operations.
#[derive(Default)]
pub struct Post {
    pub queue: u64,
    /// How many posts that queue holds.
    pub depth: u32,
    /// Its number among all the posts to that queue.
    pub sequence: u32,
    /// Such as "send".
    pub name: &'static str,
    pub len: u64,
    /// The local buffers that it reads, and those that it fills.
    pub sources: List<Buffer>,
    pub destinations: List<Buffer>,
    /// The host's task, if no kernel posted it.
    pub task: Option<u64>,
    /// The completion queue of a kernel's post.
    pub completion: u64,
    pub is_signaled: bool,
    pub is_flushed: bool,
    /// The address of the kernel's call, or 0.
    pub site: u32,
    /// The number of its arrow in a trace, if it will fill a receive of this process.
    pub flow: Option<u32>,
}

impl Post {
    /// The `name` of a copy.
    pub const COPY: &str = "copy";

    /// A task of the host's, which reads `sources`.
    pub fn of_task(
        queue: u64,
        task: u64,
        name: &'static str,
        len: u64,
        sources: List<Buffer>,
    ) -> Self {
        Self { queue, task: Some(task), name, len, sources, is_flushed: true, ..Self::default() }
    }
}

pub enum Event {
    /// A block of a heap has been allocated.
    Allocated(Extent),
    /// A block of a heap has been freed.
    Freed(Extent),
    /// The device has written to memory. A kernel's own stores are not events.
    Written(Extent),
    /// The host copies from a heap.
    HostRead(Extent),
    /// The host copies to a heap.
    HostWrote(Extent),
    /// This mmap has been stopped.
    MmapStopped(u64),
    /// A kernel of this base context has invalidated its window.
    WindowInvalidated(u64),
    /// A kernel or the host has posted to a send queue.
    Posted(Post),
    /// The host's task was not taken, since its send queue is full.
    SubmitRefused(String),
    /// A kernel's post has been carried out, and gives the completion element with this handle.
    WorkDone { queue: u64, sequence: u32, element: Option<u64> },
    /// A message lies in these buffers of a kernel's receive, which gives this element.
    ReceiveDone { queue: u64, buffers: List<Buffer>, site: u32, element: u64 },
    /// This queue has been closed or stopped, and gives up its buffers.
    QueueClosed(u64),
    /// A message has found no receive, and its RDMA context has no retry count of its own.
    RetriedByDefault { rdma: u64, dpa: u64, site: u32 },
    /// A completion queue has a new element, which may wake `thread`.
    Completed { completion: u64, thread: Option<u64>, is_receive: bool },
    /// An asynchronous wait for `event` has ended, and reports to `completion`.
    WaitEnded { event: u64, completion: u64 },
    /// The host has started this launch or RPC, or has let this thread run.
    HostStarted(u64),
    /// The host has stopped this thread.
    ThreadStopped(u64),
    /// The host has read this sync event, or the result of this RPC.
    HostSaw(u64),
    /// The host has updated this sync event.
    HostUpdated(u64),
    /// A peer has read or updated this sync event.
    PeerAccessed(u64),
    /// A message has filled a receive.
    Received { len: u64, flow: u32, is_from_other_process: bool, is_for_host: bool },
    /// A message that is not RDMA's has reached the host. `name` is what a trace calls that.
    HostReceived { name: &'static str, len: u64 },
    /// A kernel has taken a completion element.
    CompletionTaken { element: u64, name: &'static str, len: u64, site: u32, flow: u32 },
    /// The callback of this task is about to run.
    TaskReported(u64),
    /// A completion queue of `dpa` has overflowed while a debugger is attached.
    Overflowed { dpa: u64, cause: String },
    /// A DPA context has faulted.
    Faulted,
}

static IS_ON: AtomicBool = AtomicBool::new(false);
/// Spares each step of a kernel the mutex. Both change only under the device's lock.
static HAS_EVENTS: AtomicBool = AtomicBool::new(false);
static EVENTS: Mutex<Vec<Event>> = Mutex::new(Vec::new());

pub fn switch_on() {
    IS_ON.store(true, Relaxed);
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Queues an event. While nothing observes, this costs one load.
#[inline(always)]
pub fn emit(event: impl FnOnce() -> Event) {
    #[cold]
    #[inline(never)]
    fn push(event: impl FnOnce() -> Event) {
        EVENTS.lock().push(event());
        HAS_EVENTS.store(true, Relaxed);
    }
    if is_on() {
        push(event);
    }
}

#[inline(always)]
pub fn has_events() -> bool {
    HAS_EVENTS.load(Relaxed)
}

/// Swaps an empty list for the events since the last call, oldest first.
pub fn take(empty: &mut Vec<Event>) {
    HAS_EVENTS.store(false, Relaxed);
    std::mem::swap(empty, &mut EVENTS.lock());
}
