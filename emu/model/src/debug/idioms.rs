//! A cache of the idioms of instructions, since finding one takes a search through the code.

use std::sync::{Arc, Weak};

use dpa_linker::layout::TEXT;
use dpa_rv64::Idiom;

use crate::dpa::Program;

/// For each program, by the half-word of its code.
#[derive(Default)]
pub(super) struct Idioms(Vec<(Weak<Program>, Vec<Option<Idiom>>)>);

impl Idioms {
    #[inline]
    pub fn at(&mut self, program: &Arc<Program>, address: u64) -> Idiom {
        let found = self.0.iter().position(|(known, _)| known.as_ptr() == Arc::as_ptr(program));
        let place = found.unwrap_or_else(|| {
            self.0.retain(|(known, _)| known.strong_count() > 0);
            self.0.push((Arc::downgrade(program), Vec::new()));
            self.0.len() - 1
        });
        let (idioms, index) = (&mut self.0[place].1, (address - TEXT.start) as usize / 2);
        if idioms.len() <= index {
            idioms.resize(index + 1, None);
        }
        *idioms[index].get_or_insert_with(|| program.code.idiom(address))
    }
}
