//! What strict mode checks at each instruction of a kernel.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::{Access, Effect, Protection, Taint, Use};

use super::calls::Stop;
use super::{Job, Origin, window};
use crate::explain::{Source, caution, finding};
use crate::{Event, Id, State};

impl Job {
    /// Whether the current instruction, from its current caller, has drawn no report before.
    fn is_first_report(&self) -> bool {
        let caller = self.hart.callers(&self.program.code).next();
        self.program.found.lock().insert((self.hart.pc(&self.program.code), caller))
    }

    /// Reports a finding at the current instruction, unless it has had one.
    #[cold]
    fn find(&self, why: impl FnOnce() -> String) {
        if self.is_first_report() {
            finding(self.report("", &why()));
        }
    }

    fn find_use(&self, Use { what, address, read_at }: Use) {
        self.find(|| {
            let read_at = Source::of(&self.program.image).place(read_at);
            format!("bytes that were never written {what}. They were read from the heap at {address:#x}, at {read_at}")
        });
    }

    /// Checks what an instruction has handed to the device or to the host.
    pub(super) fn check_outcome(&mut self, call: Option<Call>, stop: Option<&Stop>) {
        let is_rpc = matches!(self.context.start.origin, Origin::Rpc(_));
        let read = self.context.arguments_read;
        let Some(taint) = &mut self.context.watch().taint else { return };
        let found = match (call, stop) {
            (Some(_), _) => taint.use_arguments(read.into(), "are passed to the device"),
            (_, Some(Stop::Returned)) if is_rpc => {
                taint.use_arguments(1, "are returned to the host")
            }
            _ => None,
        };
        found.into_iter().for_each(|found| self.find_use(found));
    }
}

impl State {
    /// Checks the instruction that `job` is about to run.
    pub(super) fn check_step(&mut self, job: &mut Job, effect: Option<Effect>) {
        let Job { hart, context, program, stack } = job;
        let Some(unwritten) = &program.unwritten else { return };
        let taint = context.watch().taint.get_or_insert_with(|| {
            // The stack's last user may have left copies of such bytes on it.
            unwritten.lock().remove(stack.clone());
            Taint::default()
        });
        let found = taint.follow(hart, &program.code, stack, &mut unwritten.lock());
        found.into_iter().for_each(|found| job.find_use(found));
        if let Some(Effect::Memory { address, .. }) = effect
            && window::contains(address)
            && job.context.watch().window_mmap.is_some_and(|it| it != window::handle_of(address))
            && job.is_first_report()
        {
            caution(job.report("", "it uses an external pointer after taking one for another mmap, and a thread has one window: take the pointer again. One owner saw a card stall at this, and another only slow down"));
        }
        match effect {
            Some(Effect::Memory { access: Access::Load, address, size, .. })
                if window::contains(address)
                    && self.is_stale(&mut job.context, address, size.into()) =>
            {
                job.find(|| "it reads host memory with no invalidation, and the host has changed it since it was cached".into());
            }
            Some(Effect::Memory {
                access: Access::Store | Access::Atomic,
                address,
                size,
                value,
            }) => {
                self.check_store(job, address, &value.to_le_bytes()[..size.into()]);
            }
            Some(Effect::Call(number)) => {
                job.context.window.age();
                let signals = matches!(
                    Call::ALL.get(usize::from(number)),
                    Some(Call::EventAdd | Call::EventSet)
                );
                let event = self.events.get(Id::from_raw(job.hart.registers.arguments()[0]));
                if let Some(site) = job
                    .context
                    .window
                    .unsaved_store()
                    .filter(|_| signals && event.is_ok_and(Event::is_seen_outside))
                {
                    let at = self.at(Some(job.context.base), site);
                    job.find(|| format!("it updates a sync event, and its write to host memory{at} has had no write-back"));
                }
            }
            _ => {}
        }
    }

    fn check_store(&self, job: &Job, address: u64, bytes: &[u8]) {
        let len = bytes.len() as u64;
        if !job.stack.contains(&address)
            && let Some(old) = job.program.memory.bytes(address, len, Protection::ReadWrite)
            && let Some(site) = self.sender_of(job.context.base, &(address..address + len))
            && old.to_vec() != bytes
        {
            job.find(|| {
                let at = self.at(Some(job.context.base), site);
                format!("it changes the buffer at {address:#x} while the post{at} is in flight: wait for its completion")
            });
        }
    }
}
