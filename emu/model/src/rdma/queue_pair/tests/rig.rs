//! Two queue pairs, their memory, and the wires between them.
#![allow(unsafe_code, reason = "an mmap takes its memory by address")]

use std::collections::VecDeque;

use crate::base::ErrorKind::{ConnectionAborted, NotSupported};
use crate::base::{Error, Id, Result};
use crate::memory::*;
use crate::rdma::frame::{Frame, Message};
use crate::rdma::queue_pair::{Packet, PartSizes, QpState, QueuePair, Resources};
use crate::rdma::{Op, Opcode, Receive, Signaling, Work};

/// The bytes that both ends use.
pub const MEMORY: u64 = 64 << 10;
pub const SEND_QUEUE: u32 = 8;

/// All of one end but its queue pair.
#[derive(Default)]
pub struct Context {
    pub receives: VecDeque<Receive>,
    /// It has sent an RNR NAK, and not yet said that it is ready again.
    pub has_sent_rnr: bool,
    /// How many more lent parts it may read.
    pub reads_left: usize,
    pub borrower: Borrower,
    /// The sequence number and the outcome of each send completion.
    pub sent: Vec<(u32, Result<()>)>,
    /// The buffer of each completed receive, the peer's sequence number, and the outcome.
    pub received: Vec<(Segment, u32, Result<Op>)>,
}

struct TestResources<'a, 'm>(&'a mut Context, MemoryAccess<'m>);

impl<'m> Resources<'m> for TestResources<'_, 'm> {
    fn memory(&self) -> MemoryAccess<'m> {
        self.1
    }

    fn check_remote_access(&self, _: Permissions) -> Result<()> {
        Ok(())
    }

    fn access_event(&mut self, _: &Op) -> Result<u64> {
        Err(NotSupported.because("the rig has no sync events"))
    }

    fn check_receive(&mut self) -> bool {
        self.0.has_sent_rnr |= self.0.receives.is_empty();
        !self.0.receives.is_empty()
    }

    fn next_receive(&self) -> Option<&Receive> {
        self.0.receives.front()
    }

    fn take_receive(&mut self) -> Option<Receive> {
        self.0.receives.pop_front()
    }

    fn copy_part(&mut self, to: View<'_>, from: View<'_>) -> Result<()> {
        to.copy_from(from)
    }

    fn read_lent(&mut self, from: Reference, to: View<'_>) -> bool {
        // A damaged frame must not make a test read from any other process.
        let is_allowed = self.0.reads_left > 0 && from.lender.pid == std::process::id();
        self.0.reads_left = self.0.reads_left.saturating_sub(1);
        is_allowed && self.0.borrower.read(from, to)
    }

    fn complete_send(&mut self, sequence: u32, _: &Work, outcome: Result<()>) {
        self.0.sent.push((sequence, outcome));
    }

    fn complete_receive(&mut self, receive: Receive, sequence: u32, outcome: Result<&Op>) {
        self.0.received.push((receive.buffer.segments()[0], sequence, outcome.copied()));
    }
}

pub struct End {
    pub qp: QueuePair,
    pub context: Context,
    /// The frames that it has sent and its peer has not taken.
    pub wire: VecDeque<Vec<u8>>,
}

impl End {
    fn transmit(&mut self, packet: Packet<'_>) {
        let mut bytes = Vec::new();
        Frame { to: Id::NULL, message: Message::Packet(packet) }.encode(&mut bytes);
        self.wire.push_back(bytes);
    }
}

pub struct Rig {
    pub ends: [End; 2],
    pub sizes: PartSizes,
    mmaps: Mmaps,
    mmap: Id<Mmap>,
    start: u64,
    _memory: Vec<u64>,
}

impl Rig {
    pub fn new(mtu: u64, retries_rnr: bool) -> Self {
        let mut memory = vec![0; MEMORY as usize / 8];
        let start = memory.as_mut_ptr().cast::<u8>();
        // SAFETY: the rig keeps the vector as long as the mmap, and never touches it directly.
        let range = unsafe { HostMemory::new(start, MEMORY as usize) };
        let (mut mmaps, mut functions) = (Mmaps::default(), Functions::default());
        functions.open(Function::ALL[0]);
        let mmap = mmaps.mmap_create().unwrap();
        mmaps.mmap_set_host_range(mmap, range).unwrap();
        mmaps.mmap_add_function(&functions, mmap, Function::ALL[0]).unwrap();
        mmaps.mmap_set_permissions(mmap, Permissions(15)).unwrap();
        mmaps.mmap_start(mmap).unwrap();
        mmaps.mmap_export(mmap, Function::ALL[0]).unwrap();
        let ends = [(); 2].map(|()| End {
            qp: QueuePair::new(QpState::Ready, SEND_QUEUE, retries_rnr),
            context: Context::default(),
            wire: VecDeque::new(),
        });
        Self {
            ends,
            sizes: PartSizes { mtu, lent: 0 },
            mmaps,
            mmap,
            start: start.addr() as u64,
            _memory: memory,
        }
    }

    /// Has both ends lend parts of up to `size` bytes, of which each peer can read so many.
    pub fn lend(&mut self, size: u64, reads: usize) {
        self.sizes.lent = size;
        self.ends.iter_mut().for_each(|end| end.context.reads_left = reads);
    }

    pub fn segment(&self, offset: u64, len: u64) -> Segment {
        Segment { mmap: self.mmap, address: self.start + offset, len }
    }

    pub fn read(&self, segment: Segment) -> Vec<u8> {
        self.mmaps.peek(segment).unwrap().bytes().to_vec()
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        self.mmaps
            .peek(self.segment(offset, bytes.len() as u64))
            .unwrap()
            .bytes_to_write()
            .write(bytes);
    }

    /// An operation on `len` bytes of the peer's at `offset`.
    pub fn op(&self, opcode: Opcode, offset: u64, len: u64) -> Op {
        let key = self.mmaps.remote_key(self.mmap).unwrap();
        Op { key, address: self.start + offset, ..Op::new(opcode, len) }
    }

    /// Posts work, without a flush.
    pub fn post(&mut self, side: usize, op: Op, local: Segment) {
        self.ends[side].qp.post(Work::new(op, SgList::One(local), Signaling::Always, 0));
    }

    /// Tries the fast path, as the device does for work that is submitted at once. Says whether it was taken.
    pub fn post_directly(&mut self, side: usize, op: Op, local: Segment) -> bool {
        let work = Work::new(op, SgList::One(local), Signaling::Always, 0);
        let [end, peer] = self.ends.get_disjoint_mut([side, 1 - side]).unwrap();
        let memory = self.mmaps.access(Function::ALL[0]);
        let mut res = TestResources(&mut end.context, memory);
        let source = end.qp.direct_source(&res, &work);
        let mut peer_res = TestResources(&mut peer.context, memory);
        let accepted = source.and_then(|from| peer.qp.accept(&mut peer_res, &op, from));
        accepted.map(|()| end.qp.complete_direct(&mut res, &work)).is_some()
    }

    pub fn post_receive(&mut self, side: usize, buffer: Segment) {
        let end = &mut self.ends[side];
        end.context.receives.push_back(Receive {
            work_index: 0,
            buffer: SgList::One(buffer),
            task: None,
            site: 0,
        });
        if std::mem::take(&mut end.context.has_sent_rnr) {
            let packet = end.qp.receiver_ready();
            end.transmit(packet);
        }
    }

    /// Copies the data of an end's submitted work, as the device does for a kernel.
    pub fn snapshot(&mut self, side: usize) {
        self.ends[side].qp.snapshot(self.mmaps.access(Function::ALL[0]));
    }

    pub fn close(&mut self, side: usize, error: &Error) {
        let End { qp, context, .. } = &mut self.ends[side];
        qp.close(&mut TestResources(context, self.mmaps.access(Function::ALL[0])), error);
    }

    /// Puts one request on the wire. Says whether there was one.
    pub fn dispatch(&mut self, side: usize) -> bool {
        let (end, memory) = (&mut self.ends[side], self.mmaps.access(Function::ALL[0]));
        match end.qp.dispatch(&mut TestResources(&mut end.context, memory), self.sizes) {
            Ok(packet) => packet.map(|packet| end.transmit(packet)).is_some(),
            Err(error) => {
                end.qp.close(&mut TestResources(&mut end.context, memory), &error);
                false
            }
        }
    }

    /// Puts a pending ACK on the wire. Says whether there was one.
    pub fn acknowledge(&mut self, side: usize) -> bool {
        let end = &mut self.ends[side];
        end.qp.take_ack().map(|ack| end.transmit(ack)).is_some()
    }

    /// Gives an end the oldest frame from its peer. Says whether there was one.
    pub fn deliver(&mut self, side: usize) -> bool {
        let Some(bytes) = self.ends[1 - side].wire.pop_front() else { return false };
        let (end, memory) = (&mut self.ends[side], self.mmaps.access(Function::ALL[0]));
        if let Ok(Frame { message: Message::Packet(packet), .. }) = Frame::decode(&bytes) {
            match end.qp.process(&mut TestResources(&mut end.context, memory), &packet) {
                Ok(Some(reply)) => end.transmit(reply),
                Ok(None) => {}
                Err(error) => self.close(side, &error),
            }
        }
        true
    }

    /// Flushes both ends, and moves frames until none is left.
    pub fn settle(&mut self) {
        self.ends.iter_mut().for_each(|end| end.qp.ring_doorbell());
        let steps = [Self::dispatch, Self::deliver, Self::acknowledge];
        for _ in 0..1_000_000 {
            if !steps.iter().any(|step| step(self, 0) | step(self, 1)) {
                return;
            }
        }
        panic!("the queue pairs never fall silent");
    }
}

pub fn peer_lost() -> Error {
    ConnectionAborted.because("the peer is lost")
}
