//! Hash tables that the host makes and kernels fill.

use std::collections::HashMap;

use super::*;

/// A table from 32-bit keys to 64-bit values.
pub struct HashTable {
    pub(super) owner: Id<Dpa>,
    pub(crate) entries: HashMap<u32, u64>,
    capacity: usize,
}

objects!(HashTable = "hash table");

impl HashTable {
    pub(crate) fn add(&mut self, key: u32, value: u64) -> Result<()> {
        let fits = self.entries.len() < self.capacity || self.entries.contains_key(&key);
        require!(Full, fits, "the hash table is full: it holds {} keys", self.capacity)?;
        self.entries.insert(key, value);
        Ok(())
    }
}

impl Accelerator {
    /// Makes a table for at least `capacity` keys.
    pub fn hash_table_create(&mut self, owner: Id<Dpa>, capacity: u32) -> Result<Id<HashTable>> {
        self.live_process(owner)?;
        let capacity = queue_size(capacity)? as usize;
        self.hash_tables.insert(HashTable { owner, entries: HashMap::new(), capacity })
    }

    pub fn hash_table_handle(&self, id: Id<HashTable>) -> Result<u64> {
        self.hash_tables.get(id).map(|_| id.raw())
    }

    /// A table, if the kernels of the context `base` may use it.
    pub fn hash_table(&mut self, id: Id<HashTable>, base: Id<Dpa>) -> Result<&mut HashTable> {
        let is_own = self.base_of(self.hash_tables.get(id)?.owner)? == base;
        require!(NotPermitted, is_own, "{id} belongs to another context")?;
        self.hash_tables.get_mut(id)
    }

    pub fn hash_table_destroy(&mut self, id: Id<HashTable>) -> Result<()> {
        let owner = self.hash_tables.remove(id)?.owner;
        self.check_parent(owner)
    }
}
