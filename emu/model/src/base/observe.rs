//! The one way by which the lower layers tell `debug` what happens.
//!
//! Events are queued only while strict mode, a seed, a trace or GDB is on. `debug` takes them after
//! each host call and after each step of a kernel. They name objects by raw handle.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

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

/// A work request that has been posted to a send queue.
pub struct Post {
    pub queue: u64,
    /// Its number among all the posts to that queue.
    pub sequence: u32,
    /// Such as "send".
    pub name: &'static str,
    pub len: u64,
    /// The mmap and the addresses of each buffer that it sends.
    pub sources: Vec<(u64, Range<u64>)>,
    /// The host's task, if no kernel posted it.
    pub task: Option<u64>,
    /// The address of the kernel's call, or 0.
    pub site: u32,
    /// The number of its arrow in a trace, if it will fill a receive of this process.
    pub flow: Option<u32>,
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
    /// The device no longer needs the buffers of the posts to `queue` that are before `sequence`.
    SourcesRead { queue: u64, sequence: u32 },
    /// A message has filled a receive.
    Received { len: u64, flow: u32, is_from_other_process: bool, is_for_host: bool },
    /// A kernel has taken a completion element.
    CompletionTaken { name: &'static str, len: u64, site: u32, flow: u32 },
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

/// The events since the last call, oldest first.
#[inline]
pub fn take() -> Vec<Event> {
    if !HAS_EVENTS.load(Relaxed) {
        return Vec::new();
    }
    HAS_EVENTS.store(false, Relaxed);
    std::mem::take(&mut EVENTS.lock())
}
