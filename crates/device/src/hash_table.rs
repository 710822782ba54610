//! Hash tables.

use crate::{HashTableHandle, sys};

/// What a kernel can do with a hash table.
///
/// **Not thread-safe.** One thread at a time may use a table, even to read it, so share one only under a
/// [`SpinLock`](crate::SpinLock).
pub trait HashTableExt {
    /// Maps `key` to `value`. A new key must fit in the table.
    #[doc(alias = "doca_dpa_dev_hash_table_add")]
    fn insert(self, key: u32, value: u64);
    /// The value of `key`.
    #[doc(alias = "doca_dpa_dev_hash_table_find")]
    fn get(self, key: u32) -> Option<u64>;
    /// Removes `key`.
    #[doc(alias = "doca_dpa_dev_hash_table_remove")]
    fn remove(self, key: u32);
}

impl HashTableExt for HashTableHandle {
    #[inline]
    fn insert(self, key: u32, value: u64) {
        sys::doca_dpa_dev_hash_table_add(self.raw(), key, value);
    }

    #[inline]
    #[allow(unsafe_code, reason = "C writes the value through a pointer")]
    fn get(self, key: u32) -> Option<u64> {
        let mut value = 0;
        // SAFETY: the pointer is good for one write.
        let found = unsafe { sys::doca_dpa_dev_hash_table_find(self.raw(), key, &mut value) };
        (found != 0).then_some(value)
    }

    #[inline]
    fn remove(self, key: u32) {
        sys::doca_dpa_dev_hash_table_remove(self.raw(), key);
    }
}
