//! A kernel's work owns its slot in the queue, and its buffers, until a kernel has taken its completion.
//!
//! Unsignaled work is settled by a later completion of its queue. Failing that, once it has been
//! carried out, any later news from the NIC may be the peer's answer to it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::range_filter::RangeFilter;
use crate::base::observe::{Extent, List, Post};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Source,
    Destination,
    /// It holds a message that has arrived.
    Message,
}

/// The work that owns a buffer.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub role: Role,
    pub site: u32,
    pub is_signaled: bool,
    /// The time of its post on the NIC's clock.
    pub nic_time: u32,
    sequence: u32,
}

/// A buffer as one queue has it. Buffers may overlap, and several queues may send the same one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    heap: u64,
    start: u64,
    end: u64,
    queue: u64,
}

impl Claim {
    /// The lowest claim that starts here.
    fn at(heap: u64, start: u64) -> Self {
        Self { heap, start, ..Self::default() }
    }
}

struct Posted {
    sequence: u32,
    is_signaled: bool,
    buffers: List<Claim>,
}

#[derive(Default)]
struct Queue {
    /// The work that has not been settled, oldest first.
    posts: VecDeque<Posted>,
    /// The sequence number of the last work that has been carried out.
    done: Option<u32>,
}

/// What taking a completion element settles.
enum Settled {
    Work { queue: u64, sequence: u32 },
    Message { queue: u64, buffers: List<Claim> },
}

#[derive(Default)]
pub(super) struct Ownership {
    /// The latest owner of each buffer.
    owners: BTreeMap<Claim, Owner>,
    /// Holds the buffers of `owners`, and spares most accesses a search of that.
    filter: RangeFilter,
    /// No buffer in `owners` is longer.
    longest: u64,
    queues: FxHashMap<u64, Queue>,
    elements: FxHashMap<u64, Settled>,
}

fn is_not_after(sequence: u32, other: u32) -> bool {
    other.wrapping_sub(sequence) as i32 >= 0
}

impl Ownership {
    /// If not, no work owns any of these bytes, which lie in one word.
    #[inline(always)]
    pub fn may_own(&self, address: u64) -> bool {
        self.filter.may_contain(address)
    }

    /// All work that owns any of these bytes, each with whether it has been carried out.
    #[inline]
    pub fn owners_of(
        &self,
        Extent { heap, range }: &Extent,
    ) -> impl Iterator<Item = (Owner, bool)> {
        let earliest = range.start.saturating_sub(self.longest);
        let near = self.owners.range(Claim::at(*heap, earliest)..Claim::at(*heap, range.end));
        near.rev().filter(|(claim, _)| claim.end > range.start).map(|(claim, &owner)| {
            let done = self.queues.get(&claim.queue).and_then(|queue| queue.done);
            (owner, done.is_some_and(|done| is_not_after(owner.sequence, done)))
        })
    }

    fn claim(&mut self, queue: u64, Extent { heap, range }: &Extent, owner: Owner) -> Claim {
        let claim = Claim { heap: *heap, start: range.start, end: range.end, queue };
        let longest = if self.owners.is_empty() { 0 } else { self.longest };
        self.longest = longest.max(range.end - range.start);
        if self.owners.insert(claim, owner).is_none() {
            self.filter.add(range.clone());
        }
        claim
    }

    /// Records a post. Returns whether its queue had a slot for it.
    pub fn post(&mut self, post: &Post, buffers: &[(Role, Extent)], nic_time: u32) -> bool {
        let &Post { queue, sequence, site, is_signaled, .. } = post;
        let owner = |role| Owner { role, site, is_signaled, nic_time, sequence };
        let buffers =
            buffers.iter().map(|(role, extent)| self.claim(queue, extent, owner(*role))).collect();
        let posts = &mut self.queues.entry(queue).or_default().posts;
        posts.push_back(Posted { sequence, is_signaled, buffers });
        if posts.len() <= post.depth as usize {
            return true;
        }
        // NVIDIA's samples never signal, so a card must free the slots of unsignaled work by itself.
        let Some(oldest) = posts.pop_front() else { return true };
        self.release(&oldest);
        !oldest.is_signaled
    }

    fn release(&mut self, posted: &Posted) {
        for claim in &posted.buffers {
            if let Entry::Occupied(owner) = self.owners.entry(*claim)
                && owner.get().sequence == posted.sequence
            {
                owner.remove();
                self.filter.remove(claim.start..claim.end);
            }
        }
    }

    pub fn work_done(&mut self, queue: u64, sequence: u32, element: Option<u64>) {
        self.queues.entry(queue).or_default().done = Some(sequence);
        self.elements.extend(element.map(|element| (element, Settled::Work { queue, sequence })));
    }

    pub fn message_arrived(&mut self, queue: u64, buffers: &[Extent], site: u32, element: u64) {
        let owner =
            Owner { role: Role::Message, site, is_signaled: true, nic_time: 0, sequence: 0 };
        let buffers = buffers.iter().map(|extent| self.claim(queue, extent, owner)).collect();
        self.elements.insert(element, Settled::Message { queue, buffers });
    }

    pub fn element_taken(&mut self, element: u64) {
        match self.elements.remove(&element) {
            Some(Settled::Work { queue, sequence }) => {
                let is_settled = |posted: &mut Posted| is_not_after(posted.sequence, sequence);
                while let Some(posted) =
                    self.queues.get_mut(&queue).and_then(|it| it.posts.pop_front_if(is_settled))
                {
                    self.release(&posted);
                }
            }
            Some(Settled::Message { buffers, .. }) => {
                self.release(&Posted { sequence: 0, is_signaled: true, buffers });
            }
            None => {}
        }
    }

    pub fn queue_closed(&mut self, closed: u64) {
        self.queues.remove(&closed);
        for (claim, _) in self.owners.extract_if(.., |claim, _| claim.queue == closed) {
            self.filter.remove(claim.start..claim.end);
        }
        self.elements.retain(
            |_, (Settled::Work { queue, .. } | Settled::Message { queue, .. })| *queue != closed,
        );
    }

    pub fn memory_freed(&mut self, Extent { heap, range }: &Extent) {
        let inside = Claim::at(*heap, range.start)..Claim::at(*heap, range.end);
        for (claim, _) in self.owners.extract_if(inside, |_, _| true) {
            self.filter.remove(claim.start..claim.end);
        }
    }
}
