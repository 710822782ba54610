//! Reads the arguments of a kernel's call.

use dpa_rv64::Protection;

use super::printf;
use crate::base::prelude::*;
use crate::dpa::Program;

/// A call's arguments: eight in registers, and the rest on the stack.
pub(super) struct Arguments<'a> {
    pub registers: &'a [u64],
    pub stack: u64,
    pub program: &'a Program,
}

impl Arguments<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<u64> {
        match self.registers.split_off_first() {
            Some(&value) => Ok(value),
            None => self.next_on_stack(),
        }
    }

    #[cold]
    fn next_on_stack(&mut self) -> Result<u64> {
        let slot = self.program.memory.bytes(self.stack, 8, Protection::Read);
        let mut bytes = [0; 8];
        slot.ok_or_else(|| InvalidValue.because("there are too few arguments"))?.read(&mut bytes);
        self.stack += 8;
        Ok(u64::from_le_bytes(bytes))
    }

    #[inline(always)]
    pub fn id<T>(&mut self) -> Result<Id<T>> {
        self.next().map(Id::from_raw)
    }
}

impl printf::Arguments for Arguments<'_> {
    fn next(&mut self) -> Result<u64> {
        Arguments::next(self)
    }

    fn string(&self, address: u64, most: usize) -> Result<Vec<u8>> {
        let byte = |offset| {
            let (mut byte, at) = ([0], address.wrapping_add(offset));
            let why =
                || error!(InvalidValue, "the string at {address:#x} is outside the DPA's memory");
            self.program.memory.bytes(at, 1, Protection::Read).ok_or_else(why)?.read(&mut byte);
            Ok(byte[0])
        };
        (0..most as u64).map(byte).take_while(|byte| *byte != Ok(0)).collect()
    }
}
