//! A slab whose values stay where they are, and are filled and emptied field by field.
//!
//! Moving a value whose fields have just been written stalls the processor, and `slab` does so twice.

use std::ops::{Index, IndexMut};

pub(crate) struct Places<T> {
    values: Vec<T>,
    vacant: Vec<usize>,
}

impl<T> Places<T> {
    pub fn new() -> Self {
        Self { values: Vec::new(), vacant: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.vacant.len() == self.values.len()
    }

    /// The key of a value that is new, or is as its last user has left it.
    #[inline(always)]
    pub fn claim(&mut self) -> usize
    where
        T: Default,
    {
        self.vacant.pop().unwrap_or_else(|| self.grow())
    }

    #[cold]
    fn grow(&mut self) -> usize
    where
        T: Default,
    {
        self.values.push(T::default());
        self.values.len() - 1
    }

    /// The caller must have emptied the value.
    #[inline(always)]
    pub fn release(&mut self, key: usize) {
        self.vacant.push(key);
    }
}

impl<T> Index<usize> for Places<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, key: usize) -> &T {
        &self.values[key]
    }
}

impl<T> IndexMut<usize> for Places<T> {
    #[inline(always)]
    fn index_mut(&mut self, key: usize) -> &mut T {
        &mut self.values[key]
    }
}
