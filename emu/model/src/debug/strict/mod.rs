//! Strict mode: hands each instruction of a kernel, and each event, to the checks.

mod compiled;

use std::collections::HashSet;
use std::sync::Arc;

use dpa_linker::DeviceCall as Call;
use dpa_rv64::{Access, Ordering, Protection, Taint, Unwritten, Use};

use super::cautions::{self, Habits, check_launch_order};
use super::idioms::Idioms;
use super::in_flight::{InFlight, extents};
use super::ownership::{Owner, Ownership, Role};
use super::race::{Races, Slot};
use super::step::{MemoryAccess, Step};
use crate::base::observe::{Event, Extent, HOST, List, Post};
use crate::base::prelude::*;
use crate::base::report::{Grade, caution, finding};
use crate::device::{Core, Libraries};
use crate::dpa::window::{self, Window};
use crate::dpa::{self, Dpa, Job, JobKind, Source, Stop};
use crate::exec::as_ordinary;

/// After so many turns of waiting, a job will not write back soon.
const TURNS_OF_A_LONG_WAIT: u32 = 256;

/// What strict mode keeps for one base DPA context.
#[derive(Default)]
struct Shadow {
    /// The bytes of the heap that nobody has written.
    unwritten: Unwritten,
    /// The lines of host memory that earlier jobs have left in the cache.
    cached: Window,
    /// The instructions that have drawn a report, each with its caller.
    reported: HashSet<(Grade, u64, Option<u64>)>,
}

impl Shadow {
    /// Whether the job's current instruction, from its current caller, has drawn no report before.
    fn is_first_report(&mut self, grade: Grade, job: &Job) -> bool {
        let code = &job.program.code;
        self.reported.insert((grade, job.hart.pc(code), job.hart.callers(code).next()))
    }

    #[cold]
    fn report(&mut self, job: &Job, why: impl FnOnce() -> String) {
        if self.is_first_report(Grade::Finding, job) {
            finding(job.report("", &why()));
        }
    }

    #[cold]
    fn caution(&mut self, job: &Job, why: &str) {
        if self.is_first_report(Grade::Caution, job) {
            caution(job.report("", why));
        }
    }

    #[inline]
    fn report_use(&mut self, job: &Job, found: Option<Use>) {
        let Some(Use { what, address, read_at }) = found else { return };
        self.report(job, || {
            let read_at = Source::of(&job.program.image).place(read_at);
            format!("bytes that were never written {what}. They were read from the heap at {address:#x}, at {read_at}")
        });
    }
}

/// The shadow of each base context, with its raw handle. There are few, and each step looks one up.
#[derive(Default)]
struct Shadows(Vec<(u64, Shadow)>);

impl Shadows {
    fn find(&self, base: u64) -> Option<&Shadow> {
        self.0.iter().find(|(known, _)| *known == base).map(|(_, shadow)| shadow)
    }

    #[inline(always)]
    fn of(&mut self, base: u64) -> &mut Shadow {
        match self.0.iter().position(|(known, _)| *known == base) {
            Some(place) => &mut self.0[place].1,
            None => self.add(base),
        }
    }

    #[cold]
    fn add(&mut self, base: u64) -> &mut Shadow {
        &mut self.0.push_mut((base, Shadow::default())).1
    }
}

/// What strict mode keeps for one run of a job.
pub(super) struct Run {
    taint: Taint,
    slot: Slot,
    /// Keeps `slot`.
    _slot_token: Arc<()>,
    habits: Habits,
    /// The handle of the mmap for which it last took an external pointer.
    window_mmap: Option<u32>,
    /// The sync event that it is blocked on.
    awaited: Option<u64>,
    waiting_turns: u32,
}

#[derive(Default)]
pub(super) struct Strict {
    shadows: Shadows,
    in_flight: InFlight,
    ownership: Ownership,
    races: Races,
    /// The context and the slot of the job that is making a device call.
    caller: Option<(Id<Dpa>, Slot)>,
    /// The posts that have found their queue full, by context and address.
    overflowing: HashSet<(u64, u32)>,
}

impl Strict {
    #[inline(always)]
    fn shadow(&mut self, base: u64) -> &mut Shadow {
        self.shadows.of(base)
    }

    fn is_unwritten(&self, Extent { heap, range }: &Extent) -> bool {
        self.shadows.find(*heap).is_some_and(|shadow| shadow.unwritten.covers(range.clone()))
    }

    pub fn at_exit(&mut self) {
        if let Some(why) = self.in_flight.refusal.take() {
            warn!("the last task that the host submitted was refused with DOCA_ERROR_AGAIN: {why}");
        }
    }

    pub fn on_event(&mut self, core: &Core, libraries: &Libraries, event: &Event) {
        match *event {
            Event::Allocated(Extent { heap, ref range }) => {
                if self.shadows.find(heap).is_none() {
                    let is_live = |base| core.dpa.dpa(Id::from_raw(base)).is_ok();
                    self.shadows.0.retain(|&(base, _)| is_live(base));
                    self.races.forget_dead_heaps(is_live);
                }
                self.shadow(heap).unwritten.add(range.clone());
            }
            Event::Written(ref extent)
            | Event::HostWrote(ref extent)
            | Event::Freed(ref extent)
                if extent.heap != HOST =>
            {
                self.shadow(extent.heap).unwritten.remove(extent.range.clone());
            }
            Event::HostRead(ref extent @ Extent { ref range, .. }) if self.is_unwritten(extent) => {
                let (address, len) = (range.start, range.end - range.start);
                finding!("the host copies {len} bytes at {address:#x} that were never written");
            }
            Event::Posted(ref post @ Post { task: None, .. }) => self.on_post(core, post),
            Event::WindowInvalidated(base) => self.shadow(base).cached.discard(),
            _ => {}
        }
        self.follow_ownership(core, event);
        self.in_flight.on_event(core, libraries, event);
        self.races.on_event(core, event);
        cautions::on_event(core, event);
    }

    fn on_post(&mut self, core: &Core, post: &Post) {
        let Some((base, slot)) = self.caller else { return };
        let (&Post { name, len, site, depth, .. }, sources) = (post, extents(core, &post.sources));
        let at = || core.dpa.at_line(base, site);
        if name != Post::COPY && sources.iter().any(|extent| self.is_unwritten(extent)) {
            finding!("the {name} posted{} carries {len} bytes that were never written", at());
        }
        let nic_time = self.races.post(core, base, slot, post, &sources);
        let filled =
            extents(core, &post.destinations).into_iter().map(|extent| (Role::Destination, extent));
        let buffers =
            List::from_iter(sources.into_iter().map(|extent| (Role::Source, extent)).chain(filled));
        if !self.ownership.post(post, &buffers, nic_time)
            && self.overflowing.insert((base.raw(), site))
        {
            finding!(
                "the {name} posted{} finds its queue full: that holds {depth}, and work keeps its slot until its completion is taken",
                at()
            );
        }
    }

    fn follow_ownership(&mut self, core: &Core, event: &Event) {
        match *event {
            Event::WorkDone { queue, sequence, element } => {
                self.ownership.work_done(queue, sequence, element)
            }
            Event::ReceiveDone { queue, ref buffers, site, element } => {
                self.ownership.message_arrived(queue, &extents(core, buffers), site, element);
            }
            Event::CompletionTaken { element, .. } => self.ownership.element_taken(element),
            Event::QueueClosed(queue) => self.ownership.queue_closed(queue),
            Event::Freed(ref extent) => self.ownership.memory_freed(extent),
            Event::HostWrote(ref extent)
                if let Some((owner, _)) =
                    self.ownership.owners_of(extent).find(|(owner, is_done)| {
                        owner.role == Role::Source && (owner.is_signaled || !is_done)
                    }) =>
            {
                let (at, address) =
                    (core.dpa.at_line(Id::from_raw(extent.heap), owner.site), extent.range.start);
                finding!(
                    "the host writes to the buffer at {address:#x} while the post{at} is in flight"
                );
            }
            _ => {}
        }
    }

    /// Prepares for a turn of `job`, which has had `run` so far.
    pub fn begin_turn(&mut self, core: &Core, job: &Job, run: Option<Box<Run>>) -> Box<Run> {
        let mut run = run.unwrap_or_else(|| {
            // The stack's last user may have left copies of unwritten bytes on it.
            self.shadow(job.context.base.raw()).unwritten.remove(job.stack.clone());
            let (slot, _slot_token) = self.races.begin(core, job);
            let (taint, habits) = Default::default();
            Box::new(Run {
                taint,
                slot,
                _slot_token,
                habits,
                window_mmap: None,
                awaited: None,
                waiting_turns: 0,
            })
        });
        if let Some(event) = run.awaited.take() {
            self.races.acquire(run.slot, event);
        }
        run
    }

    pub fn end_turn(&mut self, job: &Job, run: &mut Run, stop: Stop, is_waiting: bool) {
        run.waiting_turns = if is_waiting { run.waiting_turns.saturating_add(1) } else { 0 };
        if stop == Stop::Wait || run.waiting_turns > TURNS_OF_A_LONG_WAIT {
            self.races.give_up_on_write_back(job, run.slot, false);
        }
    }

    /// Follows unwritten bytes through the instruction that `job` is about to run.
    #[inline]
    pub fn follow_taint(&mut self, job: &Job, run: &mut Run) {
        let shadow = self.shadow(job.context.base.raw());
        let found =
            run.taint.follow(&job.hart, &job.program.code, &job.stack, &mut shadow.unwritten);
        shadow.report_use(job, found);
    }

    /// Checks the instruction that `job` is about to run. If it is a load, it has spun for `rounds`.
    #[inline]
    pub fn before_step(
        &mut self,
        core: &Core,
        idioms: &mut Idioms,
        job: &mut Job,
        run: &mut Run,
        step: &Step,
        rounds: u32,
    ) {
        self.follow_taint(job, run);
        let shadow = self.shadows.of(job.context.base.raw());
        let spinning = step.access.filter(|_| rounds > 0);
        let spin = spinning.and_then(|load| {
            run.habits.check_spin(core, &mut self.races, job, load.address, rounds)
        });
        if let Some(why) = cautions::check_step(step).or(spin) {
            shadow.caution(job, &why);
        }
        if let Some(access) = step.access {
            self.check_window(core, job, run, access);
            self.check_owner(core, idioms, job, run.slot, access);
            self.races.on_access(idioms, job, run.slot, access, step.ordering);
        } else if let Some(fence @ Ordering::Fence { input, output, .. }) = step.ordering {
            if let Some(site) = job.context.window.dirty_store().filter(|_| input && !output) {
                let at = core.dpa.at_line(job.context.base, site);
                shadow.caution(job, &format!("it invalidates its window while its store to host memory{at} has had no write-back. Nobody has said whether a card keeps that store"));
            }
            self.races.on_fence(job, run.slot, fence);
        } else if let Some(call) = step.call {
            self.before_call(core, job, run, call);
        }
    }

    fn check_window(&mut self, core: &Core, job: &mut Job, run: &Run, access: MemoryAccess) {
        let (MemoryAccess { access, address, size, .. }, base) = (access, job.context.base);
        if !window::contains(address) {
            return;
        }
        let (shadow, mmap) = (self.shadow(base.raw()), window::handle_of(address));
        if run.window_mmap.unwrap_or(mmap) != mmap {
            let why = "it uses an external pointer after taking one for another mmap, and a thread has one \
                window: take the pointer again. One owner saw a card stall at this, and another only slow down";
            shadow.caution(job, why);
        }
        if let (Access::Load, Ok(function)) = (access, core.dpa.function(base))
            && let memory = core.mmaps.access(function)
            && job.context.window.is_stale(memory, &shadow.cached, address, size as usize)
        {
            shadow.report(job, || "it reads host memory with no invalidation, and the host has changed it since it was cached".into());
        }
    }

    /// Checks that no work owns the bytes of an access.
    #[inline]
    fn check_owner(
        &mut self,
        core: &Core,
        idioms: &mut Idioms,
        job: &Job,
        slot: Slot,
        access: MemoryAccess,
    ) {
        let (MemoryAccess { access, address, size, value }, base) = (access, job.context.base);
        let on_host = || window::host_address(core.mmaps.access(core.dpa.function(base)?), address);
        let extent = match window::contains(address).then(on_host) {
            Some(Ok(address)) => Extent::new(HOST, address, size),
            _ => Extent::new(base.raw(), address, size),
        };
        if !self.ownership.may_own(extent.range.start) && address.is_multiple_of(size) {
            return;
        }
        let still_owns = |(owner, is_done): &(Owner, bool)| {
            let is_answered = *is_done && self.races.has_heard_since(slot, owner.nic_time);
            (access != Access::Load || owner.role == Role::Destination)
                && (owner.is_signaled || !is_answered)
        };
        let Some((owner, _)) = self.ownership.owners_of(&extent).find(still_owns) else { return };
        let old = job.program.memory.bytes(address, size, Protection::Read);
        let is_wrong = match access {
            // A kernel may poll a buffer to see that its data has come.
            Access::Load => !idioms.at(&job.program, job.hart.pc(&job.program.code)).decides_branch,
            Access::Store => {
                old.is_none_or(|old| old.to_vec() != value.to_le_bytes()[..size as usize])
            }
            Access::Atomic => true,
        };
        if is_wrong {
            let (verb, address) =
                (if access == Access::Load { "reads" } else { "changes" }, extent.range.start);
            self.shadow(base.raw()).report(job, || {
                let at = core.dpa.at_line(base, owner.site);
                format!("it {verb} the buffer at {address:#x} while the post{at} is in flight: take its completion first")
            });
        }
    }

    /// Checks a device call that `job` is about to make with `handle` as its first argument.
    pub fn before_call(
        &mut self,
        core: &Core,
        job: &mut Job,
        run: &mut Run,
        (call, handle): (Call, u64),
    ) {
        let (base, slot, call) = (job.context.base, run.slot, as_ordinary(call));
        if let Some(why) = run.habits.check_call(job, call, handle) {
            self.shadow(base.raw()).caution(job, &why);
        }
        self.caller = Some((base, slot));
        job.context.window.age();
        self.races.before_call(core, job, slot, call, handle);
        if let Call::EventAdd | Call::EventSet = call {
            let event = Id::from_raw(handle);
            check_launch_order(core, job, event);
            if let Some(site) = job.context.window.dirty_store()
                && core.dpa.find_event(event).is_some_and(dpa::Event::has_host_subscriber)
            {
                let at = core.dpa.at_line(base, site);
                self.shadow(base.raw()).report(job, || format!("it updates a sync event, and its write to host memory{at} has had no write-back"));
            }
        }
    }

    /// Follows a device call that `job` has made with `handle` as its first argument.
    pub fn after_call(
        &mut self,
        core: &Core,
        job: &Job,
        run: &mut Run,
        (call, handle): (Call, u64),
        stop: Option<Stop>,
    ) {
        let call = as_ordinary(call);
        match (call, stop) {
            (Call::MmapPointer | Call::BufPointer, _) => {
                run.window_mmap = Some(window::handle_of(job.hart.registers.all()[10]));
            }
            (Call::GetCompletion, None) => {
                run.habits.note_take(handle);
                self.races.acquire(run.slot, handle);
            }
            (Call::EventWait, Some(Stop::Wait)) => run.awaited = Some(handle),
            (Call::EventGet | Call::EventWait, _) => self.races.acquire(run.slot, handle),
            _ => {}
        }
        if let Call::GetCompletion | Call::EventGet | Call::IsConsumerEmpty = call
            && let Some(why) = run.habits.check_poll(core, job, stop)
        {
            self.shadow(job.context.base.raw()).caution(job, &why);
        }
        self.check_arguments(
            job,
            run,
            job.context.arguments_read.into(),
            "are passed to the device",
        );
    }

    /// Checks what `job` hands to the host when it returns, and keeps the cache lines of a job that ends.
    pub fn after_stop(&mut self, core: &Core, job: &mut Job, run: &mut Run, stop: Stop) {
        match (stop, job.context.start.kind) {
            (Stop::Returned, JobKind::Rpc(_)) => {
                self.check_arguments(job, run, 1, "are returned to the host")
            }
            (Stop::Returned, JobKind::Launch(id)) => {
                let ending = core.dpa.pending_launch(id).filter(|launch| launch.unfinished == 1);
                if let Some((event, _)) = ending.and_then(|ending| ending.launch.then) {
                    check_launch_order(core, job, event);
                }
            }
            _ => {}
        }
        if stop.ends_job() {
            self.races.end(core, job, run.slot, stop);
            self.shadow(job.context.base.raw()).cached.keep_lines_of(&job.context.window);
        }
    }

    /// Reports unwritten bytes in the first `count` argument registers.
    #[inline]
    fn check_arguments(&mut self, job: &Job, run: &mut Run, count: usize, what: &'static str) {
        if let found @ Some(_) = run.taint.use_arguments(count, what) {
            self.shadow(job.context.base.raw()).report_use(job, found);
        }
    }
}
