//! Results of host calls that the embedder gives ahead, so that compiled code need not make the calls.

use crate::Registers;

/// What a host call would return now, with no other effect. See [`Code::with_known_results`](crate::Code::with_known_results).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownResult {
    /// The call must be made.
    None,
    /// It returns this, whatever its arguments are.
    Always(u64),
    /// It returns `result` if its first argument is `argument`.
    #[allow(missing_docs, reason = "see the variant")]
    For { argument: u64, result: u64 },
}

impl KnownResult {
    /// How many calls can have one.
    pub const PLACES: usize = 3;

    /// The slots of [`Registers`] for a place, which no instruction can name. They hold a mask, the
    /// value that the masked argument must have, and the result.
    #[inline(always)]
    pub(crate) const fn slots(place: usize) -> [usize; 3] {
        assert!(place < Self::PLACES, "there is no such place");
        let first = 40 + 3 * place;
        [first, first + 1, first + 2]
    }
}

impl Registers {
    /// Sets what the call at this place of [`Code::with_known_results`](crate::Code::with_known_results)
    /// returns from now on. [`Hart::enter`](crate::Hart::enter) sets all to [`KnownResult::None`].
    #[inline(always)]
    pub fn set_known_result(&mut self, place: usize, known: KnownResult) {
        let [mask, expected, value] = KnownResult::slots(place);
        match known {
            KnownResult::None => (self.0[mask], self.0[expected]) = (0, 1),
            KnownResult::Always(result) => {
                (self.0[mask], self.0[expected], self.0[value]) = (0, 0, result)
            }
            KnownResult::For { argument, result } => {
                (self.0[mask], self.0[expected], self.0[value]) = (u64::MAX, argument, result)
            }
        }
    }
}
