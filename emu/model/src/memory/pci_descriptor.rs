//! The descriptor of memory or of a sync event that is exported over PCI.
//!
//! It begins with a whole [`Descriptor`], so that one of the wrong kind is recognised. Then come:
//!
//! | Bytes | Field |
//! |---|---|
//! | 4 | CRC-32 of the card's name |
//! | 4, 4 | the exporter's process ID, and the descriptor of its shared memory |
//! | 2, 8 | for memory, the slot of its lease and the address of that slot |
//! | 8, 4 | for memory, where it lies in the exporter's process, and its permissions |
//! | 4 | CRC-32 of these fields |

use bytes::{Buf, BufMut};

use super::descriptor::LEN;
use super::{Descriptor, DescriptorKind, Key, Lender, Permissions};
use crate::base::prelude::*;
use crate::base::{Identity, checksum};

const TAIL_LEN: usize = 38;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciDescriptor {
    /// Its `machine` is equal for processes that can share memory.
    pub head: Descriptor,
    card: u32,
    pub lender: Lender,
    pub slot: u16,
    pub slot_address: u64,
    /// It differs from the mmap's own address for a range of a DPA's heap.
    pub start: u64,
    pub permissions: Permissions,
}

fn own_card() -> Result<u32> {
    Ok(crc32fast::hash(settings()?.card.as_bytes()))
}

impl PciDescriptor {
    /// A descriptor with no memory, of something in the shared memory `lender`.
    pub fn new(lender: Lender, secret: u64) -> Result<Self> {
        let Identity { process, memory: machine, .. } = Identity::own()?;
        let key = Key { object: 0, secret: secret.into() };
        let head = Descriptor { process, key, machine, ..Descriptor::default() };
        let permissions = Permissions::empty();
        Ok(Self {
            head,
            card: own_card()?,
            lender,
            slot: 0,
            slot_address: 0,
            start: 0,
            permissions,
        })
    }

    pub fn secret(&self) -> u64 {
        self.head.key.secret as u64
    }

    pub fn to_bytes(self, kind: DescriptorKind) -> Box<[u8]> {
        let mut tail = Vec::new();
        tail.put_u32_le(self.card);
        tail.put_u32_le(self.lender.pid);
        tail.put_u32_le(self.lender.fd);
        tail.put_u16_le(self.slot);
        tail.put_u64_le(self.slot_address);
        tail.put_u64_le(self.start);
        tail.put_u32_le(self.permissions.0);
        checksum::append(&mut tail);
        [&self.head.to_bytes(kind)[..], &tail].concat().into()
    }

    /// Refuses anything but a whole descriptor of `kind`.
    pub fn parse(whole: &[u8], kind: DescriptorKind) -> Result<Self> {
        let head = Descriptor::parse(whole, kind, InvalidValue)?;
        let (len, needed) = (whole.len(), LEN + TAIL_LEN);
        require!(
            InvalidValue,
            len >= needed,
            "the descriptor is cut short: it has {len} of {needed} bytes"
        )?;
        let mut tail = &whole[LEN..needed];
        InvalidValue.unless(checksum::verify(tail).is_some(), "the descriptor is damaged")?;
        let parsed = Self {
            head,
            card: tail.get_u32_le(),
            lender: Lender { pid: tail.get_u32_le(), fd: tail.get_u32_le() },
            slot: tail.get_u16_le(),
            slot_address: tail.get_u64_le(),
            start: tail.get_u64_le(),
            permissions: Permissions(tail.get_u32_le()),
        };
        let wraps = parsed.start.checked_add(head.len).is_none();
        InvalidValue.unless(!wraps, "the descriptor names a range that wraps").map(|()| parsed)
    }

    /// Checks that the exporter is on this process's card.
    pub fn check_reachable(&self) -> Result<()> {
        let why = "the descriptor is from another machine, container or user: PCI joins only the processes of one";
        InvalidValue.unless(self.head.machine == Identity::own()?.memory, why)?;
        let (is_same, card) = (self.card == own_card()?, &settings()?.card);
        require!(
            InvalidValue,
            is_same,
            "the descriptor is from another card than `{card}`: give both sides the same DPA_EMU_CARD"
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn a_descriptor_comes_back_whole_and_any_change_is_refused(
            (pid, fd, slot, slot_address, secret) in any::<(u32, u32, u16, u64, u64)>(),
            (start, permissions, at, flip) in (any::<u64>(), 0..128u32, 0..LEN + TAIL_LEN, 1..=u8::MAX),
        ) {
            let (blank, permissions) = (PciDescriptor::new(Lender { pid, fd }, secret).unwrap(), Permissions(permissions));
            let descriptor = PciDescriptor { slot, slot_address, start, permissions, ..blank };
            let parse = |bytes: &[u8]| PciDescriptor::parse(bytes, DescriptorKind::PciMemory);
            let mut bytes = descriptor.to_bytes(DescriptorKind::PciMemory);
            prop_assert_eq!(parse(&bytes), Ok(descriptor));
            prop_assert!(parse(&bytes[..at]).is_err());
            bytes[at] ^= flip;
            prop_assert!(parse(&bytes).unwrap_err().to_string().contains("damaged"));
        }
    }
}
