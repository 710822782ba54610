//! The data-race detector: happens-before with vector clocks, over the heap, the statics and DOCA's objects.

mod actor;
mod clock;
mod flags;
mod objects;
mod order;
mod recorder;
mod shadow;
mod write_back;

use std::collections::HashSet;
use std::sync::Arc;

use actor::Actor;
pub use clock::Slot;
use clock::{NIC, Release, VectorClock};
use dpa_linker::DeviceCall as Call;
use dpa_linker::layout::DATA;
use dpa_rv64::{Access, Ordering, Protection};
use flags::Party;
use order::Order;
use recorder::Recorder;
use rustc_hash::FxHashMap;
use shadow::{Kind, Record, Shadow, Word, byte_mask};

use super::idioms::Idioms;
use super::step::MemoryAccess;
use crate::base::observe::{Event, Extent, HOST, Post};
use crate::base::prelude::*;
use crate::base::report::{Grade, caution, finding};
use crate::device::Core;
use crate::dpa::{Dpa, HEAP, Job, JobKind, Program, Source, Stop};

/// A write of the host's or the NIC's up to this size may be a flag that no kernel has read yet.
const LARGEST_FLAG_WRITE: u64 = 4096;

#[derive(Default)]
pub struct Races {
    order: Order,
    shadow: Shadow,
    /// Each object's handle and its latest uses.
    objects: FxHashMap<(u64, objects::Usage), (u64, Word)>,
    /// The heap, and two instructions with their callers, that have been judged.
    reported: HashSet<(Grade, u64, [u32; 4])>,
}

/// The launch that last stored to a word.
pub struct LastStore {
    pub launch_serial: u64,
    pub is_atomic: bool,
    pub name: String,
}

fn is_shared(address: u64) -> bool {
    HEAP.contains(&address) || DATA.contains(&address)
}

/// The record of the instruction that `job` is about to run.
#[inline]
fn record(job: &Job, actor: &Actor, kind: Kind, bytes: u8) -> Record {
    let code = &job.program.code;
    actor.record(job.hart.pc(code), job.hart.callers(code).next(), kind, bytes)
}

impl Races {
    pub fn begin(&mut self, core: &Core, job: &Job) -> (Slot, Arc<()>) {
        self.order.begin(core, job)
    }

    /// Such as "thread 1 (`serve`) at serve.c:12".
    fn describe(&self, program: &Program, record: &Record) -> String {
        let place =
            Source::of(&program.image).place_under(record.site.into(), record.caller.into());
        format!("{} at {place}", self.order.named(record.name).0)
    }

    fn is_first_report(&mut self, grade: Grade, job: &Job, old: &Record, new: &Record) -> bool {
        let [a, b] = [old, new].map(|record| (record.site, record.caller));
        let (a, b) = (a.min(b), a.max(b));
        self.reported.insert((grade, job.context.base.raw(), [a.0, a.1, b.0, b.1]))
    }

    /// Whether the job in `slot` has had news from the NIC that is later than the post at `nic_time`.
    pub fn has_heard_since(&self, slot: Slot, nic_time: u32) -> bool {
        let actor = &self.order.actors[slot];
        actor.clock.get(NIC).ordered.max(actor.observed.get(NIC).ordered) >= nic_time
    }

    /// The last store to a word, if a job has made it whose slot has not passed on.
    pub fn last_store(&mut self, heap: u64, address: u64) -> Option<LastStore> {
        let word = is_shared(address).then(|| self.shadow.word(heap, address))?;
        let store = word.stores(byte_mask(address, 1)).next()?;
        let actor = Some(&self.order.actors[store.slot()]).filter(|actor| actor.has_made(store))?;
        let name = self.order.named(actor.name).0.clone();
        Some(LastStore {
            launch_serial: actor.launch_serial,
            is_atomic: store.kind == Kind::Atomic,
            name,
        })
    }

    pub fn on_fence(&mut self, job: &Job, slot: Slot, fence: Ordering) {
        let Ordering::Fence { acquires, releases, writes_back, input, output } = fence else {
            return;
        };
        let Order { actors, host, written_back, .. } = &mut self.order;
        let actor = &mut actors[slot];
        if acquires {
            actor.acquire_observed();
        }
        if writes_back {
            actor.publish_stores();
            written_back.join(&actor.clock);
            (actor.copied_by_host, actor.unflushed_source) = (None, None);
        }
        // The host can signal, and be signalled, through its own memory, where the device does not see it.
        if input {
            actor.clock.join(host);
        }
        if output && job.context.window.is_dirty() {
            actor.release_to(host);
        }
        if releases {
            actor.release_to_stores();
        }
    }

    /// What records the accesses that compiled code makes for the job in `slot`.
    #[inline(always)]
    pub fn recorder(&mut self, heap: u64, slot: Slot) -> Recorder<'_> {
        Recorder::new(self.shadow.of(heap), &mut self.order.actors[slot])
    }

    /// Checks and records an access that `job` is about to make.
    #[inline]
    pub fn on_access(
        &mut self,
        idioms: &mut Idioms,
        job: &Job,
        slot: Slot,
        access: MemoryAccess,
        ordering: Option<Ordering>,
    ) {
        let MemoryAccess { address, size, .. } = access;
        if !is_shared(address) || !address.is_multiple_of(size) {
            return;
        }
        let (word, actor) =
            (self.shadow.word(job.context.base.raw(), address), &mut self.order.actors[slot]);
        let (acquires, releases, loads, stores) = match ordering {
            Some(Ordering::Atomic { acquires, releases, loads, stores }) => {
                (acquires, releases, loads, stores)
            }
            _ => (false, false, access.access == Access::Load, access.access == Access::Store),
        };
        if loads && let Some(released) = &word.released {
            match acquires {
                true => actor.clock.join(&released.clock),
                false => actor.observe(released),
            }
        }
        let bytes = byte_mask(address, size);
        let new = record(job, actor, actor.kind_of(access.access, word, bytes), bytes);
        let (kind, is_unsafe) = (new.kind, |old: &Record| actor.may_race(old, &new));
        let suspects = word.records().any(is_unsafe).then(|| {
            (
                Vec::from_iter(word.records().copied().filter(is_unsafe)),
                Vec::from_iter(word.records().copied()),
            )
        });
        if stores || kind == Kind::Load {
            word.keep(new, &actor.clock);
        }
        if releases {
            actor.publish_stores();
            actor.release_to_stores();
        }
        if stores {
            // An atomic continues a release sequence, and a store to part of a word keeps the rest.
            word.add_release(actor.released.as_ref(), kind == Kind::Atomic || size < 8);
        }
        let Some((suspects, history)) = suspects else { return };
        // A job that has seen a flag may clear it: accesses to one word keep their order with no fence.
        let has_tested = |load: &Record| {
            load.kind == Kind::Load
                && load.bytes & bytes != 0
                && actor.has_made(load)
                && idioms.at(&job.program, load.site.into()).decides_branch
        };
        let stores_zero = access.access == Access::Store && access.value << (64 - 8 * size) == 0;
        let clears_flag = stores_zero && history.iter().any(has_tested);
        for old in suspects.into_iter().filter(|old| !(clears_flag && old.writes())) {
            self.judge(idioms, job, slot, access, old, new);
        }
    }

    /// Reports two accesses that are not safely ordered, unless they are a signal.
    fn judge(
        &mut self,
        idioms: &mut Idioms,
        job: &Job,
        slot: Slot,
        access: MemoryAccess,
        old: Record,
        new: Record,
    ) {
        let [earlier, later] = [old, new].map(|record| Party {
            record,
            idiom: idioms.at(&job.program, record.site.into()),
            is_rpc: matches!(self.order.named(record.name).1, JobKind::Rpc(_)),
        });
        let MemoryAccess { address, size, value, .. } = access;
        let word = self.shadow.word(job.context.base.raw(), address);
        if flags::is_signalling(&earlier, &later, word.is_flag) {
            word.is_flag |= !old.writes() && earlier.idiom.decides_branch;
            return;
        }
        let present = job.program.memory.bytes(address, size, Protection::Read);
        let is_same =
            present.is_some_and(|bytes| bytes.to_vec() == value.to_le_bytes()[..size as usize]);
        let lacks_only_fence = old.is_before(&self.order.actors[slot].clock);
        let grade = if lacks_only_fence { Grade::Caution } else { Grade::Finding };
        if old.writes() && new.kind == Kind::Store && is_same
            || !self.is_first_report(grade, job, &old, &new)
        {
            return;
        }
        // A relaxed atomic is a plain load or store, which only the debug information can tell apart.
        let source = Source::of(&job.program.image);
        let is_atomic =
            |record: &Record| record.kind == Kind::Atomic || source.is_atomic(record.site.into());
        if is_atomic(&old) && is_atomic(&new) {
            return;
        }
        let other = self.describe(&job.program, &old);
        let [did, does] = [old, new].map(|record| if record.writes() { "store" } else { "load" });
        let what = format!("its {size}-byte {does} at {address:#x}");
        if lacks_only_fence {
            let why = format!(
                "{what} reads a store of {other} that no fence has followed. One owner reports that neither a notification nor an event publishes a store: put a fence after it"
            );
            return caution(job.report("", &why));
        }
        let why = format!(
            "data race: {what} and a {did} of {other} have no lock, atomic with acquire and release, or flag with fences between them"
        );
        finding(job.report("", &why));
    }

    /// Checks a call that `job` is about to make, with `handle` as its first argument.
    pub fn before_call(&mut self, core: &Core, job: &Job, slot: Slot, call: Call, handle: u64) {
        self.check_object(core, job, slot, call, handle);
        match call {
            Call::EventAdd | Call::EventSet => self.order.release(slot, handle),
            Call::Notify if let Ok(notification) = core.dpa.notification(Id::from_raw(handle)) => {
                self.order.release(slot, notification.thread.raw());
            }
            Call::Arm if let Ok(completion) = core.dpa.completion(Id::from_raw(handle)) => {
                completion.thread.inspect(|thread| self.order.release(slot, thread.raw()));
            }
            Call::Receive | Call::BufReceive | Call::ConsumerPostReceives => {
                self.order.post_receive(slot)
            }
            _ => {}
        }
    }

    /// The job in `slot` has taken a completion from the object `handle`, or has read it or waited for it.
    pub fn acquire(&mut self, slot: Slot, handle: u64) {
        self.order.acquire(slot, handle);
    }

    /// Checks a kernel's post. Returns its time on the NIC's clock.
    pub fn post(
        &mut self,
        core: &Core,
        base: Id<Dpa>,
        slot: Slot,
        post: &Post,
        sources: &[Extent],
    ) -> u32 {
        self.on_post(core, base, slot, post, sources);
        self.order.post(slot, post.completion)
    }

    pub fn end(&mut self, core: &Core, job: &Job, slot: Slot, stop: Stop) {
        self.give_up_on_write_back(job, slot, true);
        self.order.end(core, slot, stop);
    }

    pub fn forget_dead_heaps(&mut self, is_live: impl Fn(u64) -> bool) {
        self.shadow.retain_heaps(is_live);
    }

    pub fn on_event(&mut self, core: &Core, event: &Event) {
        self.order.on_event(event);
        match event {
            Event::Allocated(extent) | Event::Freed(extent) => self.shadow.forget(extent),
            Event::HostRead(extent) => self.on_host_read(core, extent),
            Event::HostWrote(extent) => self.overwrite(extent, self.order.host.clone()),
            Event::Written(extent) if extent.heap != HOST && is_shared(extent.range.start) => {
                let outside = self.order.outside().clone();
                self.overwrite(extent, outside);
            }
            _ => {}
        }
    }

    /// The host or the NIC has written to `extent`, after all that `clock` knows.
    fn overwrite(&mut self, extent: &Extent, clock: VectorClock) {
        if extent.range.end - extent.range.start <= LARGEST_FLAG_WRITE {
            self.shadow.populate(extent);
        }
        let clock = Release::new(clock);
        for (word, bytes) in self.shadow.words(extent) {
            word.records_mut().for_each(|record| record.bytes &= !bytes);
            word.add_release(Some(&clock), bytes != u8::MAX);
        }
    }
}
