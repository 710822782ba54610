//! Threads that keep state of their own, and kernels that allocate.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use dpa_device::Received;
use dpa_device::prelude::*;

pub struct Diary {
    is_even: bool,
    last: Option<core::cmp::Ordering>,
    wake_ups: heapless::Vec<u8, 8>,
    aligned: Aligned,
    done: EventHandle,
}

#[repr(align(256))]
struct Aligned(u8);

impl Diary {
    fn new(done: &EventHandle) -> Self {
        Self {
            is_even: true,
            last: None,
            wake_ups: heapless::Vec::new(),
            aligned: Aligned(7),
            done: *done,
        }
    }
}

impl Drop for Diary {
    fn drop(&mut self) {
        self.done
            .set(self.wake_ups.iter().fold(0, |digits, &digit| 10 * digits + u64::from(digit)));
    }
}

/// Counts three wake-ups on the event. The state's drop then sets that to 121.
#[thread(init = Diary::new)]
pub fn keep_diary(done: &EventHandle, diary: &mut Diary) -> Next {
    let address = core::hint::black_box(core::ptr::from_ref(&diary.aligned).addr());
    assert!(address.is_multiple_of(256) && diary.aligned.0 == 7);
    diary.wake_ups.push(if diary.is_even { 1 } else { 2 }).unwrap();
    diary.is_even = !diary.is_even;
    diary.last = Some(diary.wake_ups.len().cmp(&3));
    if diary.last.is_some_and(|order| order.is_eq()) {
        return Next::finish();
    }
    done.add(1);
    Next::on_notification()
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Echo {
    pub context: ContextHandle,
    pub completion: CompletionHandle,
    pub rdma: RdmaHandle,
    /// Four buffers.
    pub buffers: Region<u64>,
    /// Counts the wake-ups.
    pub woken: EventHandle,
    /// Counts the receives and the sends that failed.
    pub failures: EventHandle,
}

pub struct EchoState {
    ring: ReceiveRing<u64, 4>,
    sends: heapless::Vec<SendTracker<Received, 4>, 4>,
}

fn start_echo(echo: &Echo) -> EchoState {
    echo.context.select();
    let tracker = |id| SendTracker::new(echo.rdma.connection(ConnectionId::from_raw(id)));
    EchoState {
        ring: ReceiveRing::new(echo.rdma, echo.buffers),
        sends: (0..4).map(tracker).collect(),
    }
}

/// Sends the first word of each message back, out of its receive buffer.
#[thread(init = start_echo)]
pub fn echo_words(echo: &Echo, EchoState { ring, sends }: &mut EchoState) -> Next {
    echo.context.select();
    while let Some(element) = echo.completion.poll() {
        let tracker = &mut sends[element.connection().raw() as usize];
        let (buffer, is_ok) = match ring.complete(&element) {
            Some(received) if received.is_ok() => {
                tracker.post(Work::send(ring.buffer(&received).slice(..1)), received).unwrap();
                continue;
            }
            Some(failed) => (failed, false),
            None => tracker.complete(&element).map(|sent| (sent.cookie, sent.is_ok)).unwrap(),
        };
        ring.repost(buffer);
        echo.failures.add((!is_ok).into());
    }
    echo.woken.add(1);
    Next::on(echo.completion)
}

/// Each thread builds and drops collections, and stores a sum that depends on all their elements.
#[kernel]
pub fn churn_collections(out: DevSlice<u64>, count: u64) {
    let mut sum = 0;
    for _ in 0..4 {
        let squares: Vec<u64> = (0..count).map(|number| number * number).collect();
        let map: BTreeMap<_, _> =
            squares.iter().map(|&square| (square, Box::new(square))).collect();
        sum += core::hint::black_box(&map).values().map(|square| **square).sum::<u64>();
    }
    out.set(rank() as usize, sum);
}

/// Returns 1 if `bytes` can be allocated.
#[rpc]
pub fn try_allocate(bytes: u64) -> u64 {
    core::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).is_ok().into()
}

#[rpc]
pub fn complain(number: u32) {
    dpa_device::error!("complaint number {number}");
    dpa_device::info!("small talk");
}
