//! Lets another process of this machine read a buffer in place, so that a large message is copied once.
//!
//! The reader uses `process_vm_readv`, as UCX's CMA transport does. A lender must be able to take its
//! buffers back at any time, even from a reader that is stopped. So each process has a table of leases
//! in shared memory, and a reader checks its lease there before and after each copy.
#![allow(unsafe_code, reason = "system calls and shared memory")]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};
use slab::Slab;

use super::View;
use crate::base::os;

const MOST_LEASES: usize = 1 << 16;
pub(super) const TABLE_LEN: usize = MOST_LEASES * size_of::<AtomicU64>();

/// A process's shared memory, such as its table of leases, as others find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lender {
    pub pid: u32,
    pub fd: u32,
}

impl Lender {
    pub(super) fn of(file: &File) -> Self {
        Self { pid: std::process::id(), fd: file.as_raw_fd() as u32 }
    }

    /// Opens the shared memory, which must have `len` bytes.
    pub(super) fn open(self, len: usize) -> io::Result<File> {
        let path = format!("/proc/{}/fd/{}", self.pid, self.fd);
        // The number may have been reused, and opening anything else, such as a pipe, might block.
        if std::fs::metadata(&path)?.len() != len as u64 {
            return Err(io::ErrorKind::NotFound.into());
        }
        File::options().read(true).write(true).open(path)
    }
}

/// Bytes in another process, which may be read while its table has `secret` in `slot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub lender: Lender,
    pub slot: u16,
    pub secret: u64,
    pub address: u64,
    pub len: u32,
}

struct Table(MmapRaw);

impl Table {
    fn word(&self, slot: u16) -> &AtomicU64 {
        // SAFETY: the mapping is aligned, has a word for each `u16`, and is only accessed atomically.
        unsafe { &*self.0.as_ptr().cast::<AtomicU64>().add(slot.into()) }
    }
}

struct OwnTable {
    table: Table,
    lender: Lender,
    slots: Mutex<Slab<()>>,
    file: File,
}

static OWN: LazyLock<Option<OwnTable>> = LazyLock::new(|| {
    let file = File::from(memfd_create("dpa-emu-leases", MemfdFlags::CLOEXEC).ok()?);
    file.set_len(TABLE_LEN as u64).ok()?;
    let lender = Lender::of(&file);
    Some(OwnTable {
        table: Table(MmapRaw::map_raw(&file).ok()?),
        lender,
        slots: Mutex::default(),
        file,
    })
});

/// The right to read what has been lent with it. Once it is dropped, every read fails that has not ended.
pub struct Lease {
    slot: u16,
    secret: u64,
    lender: Lender,
}

impl Lease {
    /// `None` if there are too many, or the system has no shared memory.
    pub fn new() -> Option<Self> {
        let (own, secret) = (OWN.as_ref()?, os::secret().ok()? as u64 | 1);
        let mut slots = own.slots.lock();
        let slot = u16::try_from(slots.vacant_key()).ok()?;
        slots.insert(());
        own.table.word(slot).store(secret, SeqCst);
        Some(Self { slot, secret, lender: own.lender })
    }

    /// Where others find it: its table, its slot, the address of that slot, and what the slot holds.
    pub(super) fn place(&self) -> (Lender, u16, u64, u64) {
        let word =
            OWN.as_ref().map_or(std::ptr::null_mut(), |own| own.table.word(self.slot).as_ptr());
        (self.lender, self.slot, word.expose_provenance() as u64, self.secret)
    }

    /// Ends the lease, and keeps its slot. Returns the file of the table.
    pub(super) fn end(&self) -> Option<&'static File> {
        let own = OWN.as_ref()?;
        own.table.word(self.slot).store(0, SeqCst);
        fence(SeqCst);
        Some(&own.file)
    }

    /// `bytes` must stay unchanged until the peer has read them, or this is dropped.
    pub fn lend(&self, bytes: View<'_>) -> Reference {
        let (&Self { slot, secret, lender }, address) =
            (self, bytes.bytes().as_ptr().expose_provenance() as u64);
        Reference { lender, slot, secret, address, len: bytes.len() as u32 }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.end();
        if let Some(own) = &*OWN {
            own.slots.lock().remove(self.slot.into());
        }
    }
}

impl Reference {
    /// `len` of its bytes from `offset` on.
    pub fn part(self, offset: u64, len: u64) -> Self {
        Self { address: self.address.wrapping_add(offset), len: len as u32, ..self }
    }
}

/// Reads what one other process lends.
#[derive(Default)]
pub struct Borrower(Option<(Lender, Table)>);

impl Borrower {
    fn table(&mut self, lender: Lender) -> Option<&Table> {
        if self.0.as_ref().is_none_or(|(known, _)| *known != lender) {
            let map =
                MmapOptions::new().len(TABLE_LEN).map_raw_read_only(&lender.open(TABLE_LEN).ok()?);
            self.0 = Some((lender, Table(map.ok()?)));
        }
        self.0.as_ref().map(|(_, table)| table)
    }

    /// Fills `to` with the first bytes of `from`. Fails if the lease has ended, the process is gone, or
    /// the system forbids the access. A lease that ends in the middle of the copy leaves `to` changed.
    pub fn read(&mut self, from: Reference, to: View<'_>) -> bool {
        let Some(lease) = self.table(from.lender).map(|table| table.word(from.slot)) else {
            return false;
        };
        let is_valid = || {
            fence(SeqCst);
            lease.load(Relaxed) == from.secret
        };
        let copy = || {
            let range =
                |start: *mut u8| libc::iovec { iov_base: start.cast(), iov_len: to.len() as usize };
            let local = range(to.bytes_to_write().as_ptr());
            let remote = range(std::ptr::without_provenance_mut(from.address as usize));
            // SAFETY: the local range is writable, and the system checks the remote one.
            unsafe { libc::process_vm_readv(from.lender.pid as i32, &local, 1, &remote, 1, 0) }
        };
        is_valid() && copy() == to.len() as isize && is_valid()
    }
}
