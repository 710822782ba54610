//! What reports and debuggers see of a job between its turns.

use std::sync::Arc;

use dpa_linker::layout::STACK_SIZE;
use dpa_rv64::Protection;

use super::job::STACKS;
use super::{Job, Origin};
use crate::dpa::Program;
use crate::explain::{Frame, Source};

const FRAMES_SHOWN: usize = 24;

impl Job {
    /// Who it is, for messages.
    pub(crate) fn name(&self) -> String {
        let start = self.context.start;
        let entry = &self.program.image.manifest().entries[start.entry].name;
        match start.origin {
            Origin::Thread(id) => format!("{id} (`{entry}`)"),
            Origin::Launch(_) => {
                format!("rank {} of {} of the kernel `{entry}`", start.place.0, start.place.1)
            }
            Origin::Rpc(_) => format!("the RPC `{entry}`"),
        }
    }

    /// A number above 1 that no other job has. Each run of a DPA thread has the same.
    pub(crate) fn number(&self) -> u64 {
        self.context.number
    }

    pub(super) fn choose_number(&mut self, serial: u64) {
        const THREADS: u64 = 1 << 24;
        self.context.number = match self.context.start.origin {
            Origin::Thread(id) => id.index() as u64 + 2,
            _ => THREADS + 2 + serial % (1 << 30),
        };
    }

    pub(crate) fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// The launch that it is a thread of.
    pub(crate) fn launch(&self) -> Option<crate::Id<crate::dpa::Running>> {
        if let Origin::Launch(id) = self.context.start.origin { Some(id) } else { None }
    }

    /// The handle at which it last looked in vain, or 0.
    pub(crate) fn polled(&self) -> u64 {
        self.context.polled
    }

    /// Where it last called the device.
    pub(super) fn site(&self) -> u32 {
        self.context.site
    }

    /// Each call in progress, innermost first.
    fn frames(&self) -> Vec<Frame> {
        let (code, source) = (&self.program.code, Source::of(&self.program.image));
        let addresses = [self.hart.pc(code)].into_iter().chain(self.hart.callers(code));
        addresses.flat_map(|address| source.frames(address)).collect()
    }

    /// The line of the program's own that it has reached.
    pub(crate) fn place(&self) -> String {
        Frame::culprit(&self.frames()).place()
    }

    /// "WHO VERB in FUNCTION at LINE: WHY", and a backtrace.
    pub(super) fn report(&self, verb: &str, why: &str) -> String {
        let frames = self.frames();
        let mut text = format!("{}{verb} in {}: {why}", self.name(), Frame::culprit(&frames));
        for Frame { address, function, line } in frames.iter().take(FRAMES_SHOWN) {
            let line = line.as_ref().map(|line| format!(" at {line}")).unwrap_or_default();
            text += &format!("\n    {address:#x} {function}{line}");
        }
        if frames.len() > FRAMES_SHOWN {
            text += &format!("\n    and {} more calls", frames.len() - FRAMES_SHOWN);
        }
        text
    }

    /// All that it keeps across a call: the saved registers, and its stack.
    fn variables(&self) -> Vec<u64> {
        let (registers, sp) = (self.hart.registers.all(), self.hart.registers.sp());
        let saved = registers[8..10].iter().chain(&registers[18..28]).copied();
        saved
            .chain(self.program.words(sp, self.stack.end.saturating_sub(sp).min(STACK_SIZE)))
            .collect()
    }

    /// Its variables and arguments, and the first words of what they point to.
    pub(crate) fn reachable_words(&self) -> Vec<u64> {
        let mut words = self.variables();
        words.extend([self.context.argument, self.context.start.local_storage]);
        words.retain(|word| !STACKS.contains(word));
        self.program.with_pointees(words)
    }

    pub(crate) fn registers(&self) -> ([u64; 32], u64) {
        (
            std::array::from_fn(|index| self.hart.registers.all()[index]),
            self.hart.pc(&self.program.code),
        )
    }

    /// Changes nothing if no instruction is at `pc`.
    pub(crate) fn set_registers(&mut self, registers: &[u64; 32], pc: u64) -> Option<()> {
        self.hart.jump(&self.program.code, pc).ok()?;
        self.hart.registers.set_all(registers);
        Some(())
    }
}

impl Program {
    /// The words of a range, as far as it can be read.
    fn words(&self, address: u64, len: u64) -> impl Iterator<Item = u64> {
        (0..len / 8).map_while(move |index| {
            let word =
                self.memory.bytes(address.wrapping_add(8 * index), 8, Protection::Read)?.word()?;
            Some(word.load(std::sync::atomic::Ordering::Relaxed))
        })
    }

    /// `words`, and the start of what each may point to.
    pub(crate) fn with_pointees(&self, words: Vec<u64>) -> Vec<u64> {
        let pointees: Vec<_> = words.iter().flat_map(|&word| self.words(word, 256)).collect();
        [words, pointees].concat()
    }
}
