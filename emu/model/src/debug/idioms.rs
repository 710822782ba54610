//! A cache of the idioms of instructions, since finding one takes a search through the code.

use std::sync::{Arc, Weak};

use dpa_linker::layout::TEXT;
use dpa_rv64::{Code, Idiom};

use crate::dpa::Program;

/// For each program, by the half-word of its code.
#[derive(Default)]
pub(super) struct Idioms(Vec<(Weak<Program>, Vec<Option<Idiom>>)>);

/// The idioms of one program.
pub(super) struct ProgramIdioms<'a>(&'a Code, &'a mut [Option<Idiom>]);

impl ProgramIdioms<'_> {
    #[inline(always)]
    pub fn at(&mut self, address: u64) -> Idiom {
        // A record of the race detector's may be from an image that the context had before.
        let known = self.1.get_mut((address - TEXT.start) as usize / 2);
        known.map_or_else(Idiom::default, |known| {
            *known.get_or_insert_with(|| self.0.idiom(address))
        })
    }
}

impl Idioms {
    #[inline(always)]
    pub fn of<'a>(&'a mut self, program: &'a Arc<Program>) -> ProgramIdioms<'a> {
        let found = self.0.iter().position(|(known, _)| known.as_ptr() == Arc::as_ptr(program));
        let place = found.unwrap_or_else(|| self.add(program));
        ProgramIdioms(&program.code, &mut self.0[place].1)
    }

    #[cold]
    fn add(&mut self, program: &Arc<Program>) -> usize {
        self.0.retain(|(known, _)| known.strong_count() > 0);
        let halves = program.image.executable().text.bytes.len() / 2;
        self.0.push((Arc::downgrade(program), vec![None; halves + 1]));
        self.0.len() - 1
    }

    #[inline]
    pub fn at(&mut self, program: &Arc<Program>, address: u64) -> Idiom {
        self.of(program).at(address)
    }
}
