//! Who may read and write registered memory.

use crate::base::prelude::*;

/// DOCA's access flags. Local reads are always allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Permissions(pub u32);

bitflags::bitflags! {
    impl Permissions: u32 {
        /// This side may write.
        const LOCAL_READ_WRITE = 1;
        /// Peers may read.
        const RDMA_READ = 2;
        /// Peers may write.
        const RDMA_WRITE = 4;
        /// Peers may use atomics.
        const RDMA_ATOMIC = 8;
        /// The other side of the PCI bus may read.
        const PCI_READ_ONLY = 16;
        /// The other side of the PCI bus may read and write.
        const PCI_READ_WRITE = 32;
        /// PCI writes may pass each other.
        const PCI_RELAXED_ORDERING = 64;
    }
}

impl Permissions {
    pub(crate) const LOCAL_READ: Self = Self::empty();

    pub(crate) fn checked(self) -> Result<Self> {
        let unknown = || error!(InvalidValue, "{:#x} has unknown access flags", self.0);
        Self::from_bits(self.0).ok_or_else(unknown)
    }

    /// Fails unless it has all of `needed`. The message says that `owner` lacks them.
    #[inline(always)]
    pub(crate) fn require(self, needed: Self, owner: impl std::fmt::Display) -> Result<()> {
        let lacking =
            || Vec::from_iter((needed - self).iter_names().map(|(name, _)| name)).join(" | ");
        require!(NotPermitted, self.contains(needed), "{owner} lacks the permission {}", lacking())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_each_permission_that_lacks() {
        let refusal = Permissions(2).require(Permissions(2 | 4 | 32), "mmap 0").unwrap_err();
        assert_eq!(refusal.to_string(), "mmap 0 lacks the permission RDMA_WRITE | PCI_READ_WRITE");
    }
}
