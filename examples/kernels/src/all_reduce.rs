//! One member of a ring that sums its members' vectors.

use dpa_device::prelude::*;

/// One member's position in the ring, with its queues and buffers.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Ring {
    /// The DPA context that the other handles belong to.
    pub context: ContextHandle,
    /// The completion queue of both sends and receives.
    pub completion: CompletionHandle,
    /// The RDMA context, which is connected to both neighbours.
    pub rdma: RdmaHandle,
    /// This member's words at first, and the sums at the end.
    pub vector: Region<u64>,
    /// The receive buffer, for one part of the vector.
    pub inbox: Region<u64>,
    /// The connection to the next member.
    pub next: ConnectionId,
    /// This member's index in the ring.
    pub member: u16,
    /// How many members there are.
    pub members: u16,
}

/// Each part of the vector goes round once to gather its sum, and once more to hand that out.
#[kernel]
pub fn all_reduce(ring: Ring) {
    ring.context.select();
    let (members, len) = (usize::from(ring.members), ring.vector.len());
    let part = |steps_back: usize| {
        let index = (usize::from(ring.member) + 2 * members - steps_back) % members;
        ring.vector.slice(len * index / members..len * (index + 1) / members)
    };
    for step in 0..2 * (members - 1) {
        let (own, is_gathering) = (part(step + 1), step < members - 1);
        // A finished sum lands in its place, with no copy.
        ring.rdma.receive(if is_gathering { ring.inbox } else { own });
        ring.rdma.connection(ring.next).post(Work::send(part(step)));
        for _ in 0..2 {
            assert!(!next_completion(ring.completion).is_error(), "a neighbour has gone");
        }
        if is_gathering {
            let (own, arrived) = (own.as_slice(), ring.inbox.slice(..own.len()).as_slice());
            for index in 0..own.len() {
                own.set(index, own.get(index).wrapping_add(arrived.get(index)));
            }
        }
    }
}

fn next_completion(completion: CompletionHandle) -> CompletionKind {
    loop {
        if let Some(element) = completion.poll() {
            return element.kind();
        }
    }
}
