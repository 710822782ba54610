//! What strict mode checks at each instruction of a kernel.

use std::collections::{HashMap, HashSet};

use dpa_linker::DeviceCall as Call;
use dpa_rv64::{Access, Effect, Protection, Taint, Unwritten, Use};

use super::in_flight::{InFlight, source_extents};
use super::in_slot;
use super::stepping::{Notes, notes};
use crate::base::observe::{Event, Extent, HOST, Post};
use crate::base::prelude::*;
use crate::base::report::{caution, finding};
use crate::device::{Core, Libraries};
use crate::dpa::window::{self, Window};
use crate::dpa::{self, Job, JobKind, PendingLaunch, Source, Stop, Waiter};

/// What strict mode keeps for one base DPA context.
#[derive(Default)]
struct Shadow {
    /// The bytes of the heap that nobody has written.
    unwritten: Unwritten,
    /// The lines of host memory that earlier jobs have left in the cache.
    cached: Window,
    /// The instructions that have drawn a report, each with its caller.
    reported: HashSet<(u64, Option<u64>)>,
}

impl Shadow {
    /// Whether the job's current instruction, from its current caller, has drawn no report before.
    fn is_first_report(&mut self, job: &Job) -> bool {
        let code = &job.program.code;
        self.reported.insert((job.hart.pc(code), job.hart.callers(code).next()))
    }

    #[cold]
    fn report(&mut self, job: &Job, why: impl FnOnce() -> String) {
        if self.is_first_report(job) {
            finding(job.report("", &why()));
        }
    }

    fn report_use(&mut self, job: &Job, found: Option<Use>) {
        let Some(Use { what, address, read_at }) = found else { return };
        self.report(job, || {
            let read_at = Source::of(&job.program.image).place(read_at);
            format!("bytes that were never written {what}. They were read from the heap at {address:#x}, at {read_at}")
        });
    }
}

#[derive(Default)]
pub(super) struct Strict {
    /// By the raw handle of each base context.
    shadows: HashMap<u64, Shadow>,
    in_flight: InFlight,
}

impl Strict {
    fn shadow(&mut self, base: u64) -> &mut Shadow {
        self.shadows.entry(base).or_default()
    }

    fn is_unwritten(&self, Extent { heap, range }: &Extent) -> bool {
        self.shadows.get(heap).is_some_and(|shadow| shadow.unwritten.covers(range.clone()))
    }

    pub fn on_event(&mut self, core: &Core, libraries: &Libraries, event: &Event) {
        match event {
            Event::Allocated(Extent { heap, range }) => {
                if !self.shadows.contains_key(heap) {
                    self.shadows.retain(|&base, _| core.dpa.dpa(Id::from_raw(base)).is_ok());
                }
                self.shadow(*heap).unwritten.add(range.clone());
            }
            Event::Written(extent) | Event::HostWrote(extent) | Event::Freed(extent)
                if extent.heap != HOST =>
            {
                self.shadow(extent.heap).unwritten.remove(extent.range.clone());
            }
            Event::HostRead(extent @ Extent { range, .. }) if self.is_unwritten(extent) => {
                let (address, len) = (range.start, range.end - range.start);
                finding!("the host copies {len} bytes at {address:#x} that were never written");
            }
            Event::Posted(post @ Post { name, len, site, task: None, .. }) => {
                let mut extents = source_extents(core, post);
                if let Some(extent) = extents.find(|extent| self.is_unwritten(extent)) {
                    let at = core.dpa.at_line(Id::from_raw(extent.heap), *site);
                    finding!("the {name} posted{at} carries {len} bytes that were never written");
                }
            }
            Event::WindowInvalidated(base) => self.shadow(*base).cached.discard(),
            _ => {}
        }
        self.in_flight.on_event(core, libraries, event);
    }

    /// Checks the instruction that `job` is about to run.
    pub fn before_step(&mut self, core: &Core, job: &mut Job, effect: Option<Effect>) {
        let base = job.context.base;
        let shadow = self.shadows.entry(base.raw()).or_default();
        let taint = in_slot::<Notes>(&mut job.context.debug).taint.get_or_insert_with(|| {
            // The stack's last user may have left copies of such bytes on it.
            shadow.unwritten.remove(job.stack.clone());
            Taint::default()
        });
        let found = taint.follow(&job.hart, &job.program.code, &job.stack, &mut shadow.unwritten);
        shadow.report_use(job, found);
        match effect {
            Some(Effect::Memory { access, address, size, .. }) if window::contains(address) => {
                let mmap = window::handle_of(address);
                if notes(job).window_mmap.unwrap_or(mmap) != mmap && shadow.is_first_report(job) {
                    let why = "it uses an external pointer after taking one for another mmap, and a thread has one \
                        window: take the pointer again. One owner saw a card stall at this, and another only slow down";
                    caution(job.report("", why));
                }
                if let (Access::Load, Ok(function)) = (access, core.dpa.function(base))
                    && let memory = core.mmaps.access(function)
                    && job.context.window.is_stale(memory, &shadow.cached, address, size.into())
                {
                    shadow.report(job, || "it reads host memory with no invalidation, and the host has changed it since it was cached".into());
                }
            }
            Some(Effect::Memory { access, address, size, value }) if access != Access::Load => {
                let len = size.into();
                if let Some(site) = self.in_flight.sender_of(&Extent::new(base.raw(), address, len))
                    && let Some(old) = job.program.memory.bytes(address, len, Protection::ReadWrite)
                    && old.to_vec() != value.to_le_bytes()[..size.into()]
                {
                    let at = core.dpa.at_line(base, site);
                    shadow.report(job, || format!("it changes the buffer at {address:#x} while the post{at} is in flight: wait for its completion"));
                }
            }
            Some(Effect::Call(number)) => {
                job.context.window.age();
                if let Some(Call::EventAdd | Call::EventSet) = Call::ALL.get(usize::from(number)) {
                    let event = Id::from_raw(job.hart.registers.arguments()[0]);
                    check_launch_order(core, job, event);
                    if let Some(site) = job.context.window.dirty_store()
                        && core.dpa.find_event(event).is_some_and(dpa::Event::has_host_subscriber)
                    {
                        let at = core.dpa.at_line(base, site);
                        shadow.report(job, || format!("it updates a sync event, and its write to host memory{at} has had no write-back"));
                    }
                }
            }
            _ => {}
        }
    }

    /// Checks the arguments that `job` has passed to the device call with this number.
    pub fn after_call(&mut self, job: &mut Job, number: u16) {
        if let Some(Call::MmapPointer | Call::BufPointer) = Call::ALL.get(usize::from(number)) {
            notes(job).window_mmap = Some(window::handle_of(job.hart.registers.arguments()[0]));
        }
        self.check_arguments(job, job.context.arguments_read.into(), "are passed to the device");
    }

    /// Checks what `job` hands to the host when it returns, and keeps the cache lines of a job that ends.
    pub fn after_stop(&mut self, core: &Core, job: &mut Job, stop: Stop) {
        match (stop, job.context.start.kind) {
            (Stop::Returned, JobKind::Rpc(_)) => {
                self.check_arguments(job, 1, "are returned to the host")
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
            self.shadow(job.context.base.raw()).cached.keep_lines_of(&mut job.context.window);
        }
    }

    /// Reports unwritten bytes in the first `count` argument registers.
    fn check_arguments(&mut self, job: &mut Job, count: usize, what: &'static str) {
        let found = notes(job).taint.as_mut().and_then(|taint| taint.use_arguments(count, what));
        self.shadow(job.context.base.raw()).report_use(job, found);
    }
}

fn launch_of(job: &Job) -> Option<Id<PendingLaunch>> {
    if let JobKind::Launch(id) = job.context.start.kind { Some(id) } else { None }
}

/// Cautions if the launch of `job` updates an event that an earlier launch of its context waits for.
fn check_launch_order(Core { dpa, .. }: &Core, job: &Job, event: Id<dpa::Event>) {
    let Some(id) = launch_of(job) else { return };
    let Some((later, awaited)) = dpa.pending_launch(id).zip(dpa.find_event(event)) else { return };
    let blocked = awaited.waiters().iter().filter_map(|(_, waiter)| match waiter {
        Waiter::Job(job) => launch_of(job),
        Waiter::Launch(launch) => Some(*launch),
        Waiter::AsyncOps(_) => None,
    });
    let pollers = dpa.scheduler.jobs().filter(|job| job.context.polled == event.raw());
    let mut waiting = blocked.chain(pollers.filter_map(launch_of));
    let is_earlier =
        |other: &PendingLaunch| other.base == later.base && other.serial < later.serial;
    if let Some(earlier) = waiting.find(|&id| dpa.pending_launch(id).is_some_and(is_earlier)) {
        let (earlier, later) = (dpa.name_launch(earlier), dpa.name_launch(id));
        caution(format!(
            "{earlier} waits for {event}, which {later} updates. That launch is later, and one owner reports \
             that a card holds a launch back until the one before has returned"
        ));
    }
}
