//! Memory that another process has exported over PCI. It is read and written while that process makes no call.
//!
//! The importer uses `process_vm_readv` and `process_vm_writev`. An export has a [`Lease`], which the
//! importer reads from the exporter's own address space. That one check fails after a stop of the mmap,
//! after the exporter's death or `exec`, and for a new process that has been given its ID.
//!
//! A write must not land after the export has ended. So a writer holds a shared lock on the lease's byte
//! of the table's file, which the system releases if the writer dies, and the exporter waits for that.
#![allow(unsafe_code, reason = "system calls")]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use dpa_rv64::Shared;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::process::{PTracer, set_ptracer};

use super::lease::TABLE_LEN;
use super::{DescriptorKind, Lease, PciDescriptor, Permissions, View};
use crate::base::prelude::*;

/// How long the end of an export waits for a write that is under way.
const WRITER_LIMIT: Duration = Duration::from_secs(2);
/// One system call copies less than 2 GiB.
const LONGEST_CALL: usize = 1 << 30;

/// Sets the lock of this open file on one byte. Returns whether no other lock was in the way.
fn try_lock(file: &File, slot: u16, kind: libc::c_int) -> bool {
    // SAFETY: zero is a valid `flock`, and the call only reads it.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        (lock.l_type, lock.l_start, lock.l_len) = (kind as _, slot.into(), 1);
        libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &lock) == 0
    }
}

/// The right of other processes to access a range of this one's memory.
pub struct PciExport {
    lease: Lease,
    descriptor: Box<[u8]>,
}

impl PciExport {
    /// Exports `memory`, which its importers know by `address`.
    pub fn new(memory: View<'_>, address: u64, permissions: Permissions) -> Result<Self> {
        let lease = Lease::new().ok_or_else(|| NoMemory.because("there are too many exports"))?;
        // Under Yama's default, only an ancestor could access this process. Without Yama this fails.
        set_ptracer(PTracer::Any).ok();
        let (lender, slot, slot_address, secret) = lease.place();
        let mut descriptor = PciDescriptor::new(lender, secret)?;
        (descriptor.head.address, descriptor.head.len) = (address, memory.len());
        (descriptor.slot, descriptor.slot_address) = (slot, slot_address);
        descriptor.start = memory.bytes().as_ptr().expose_provenance() as u64;
        descriptor.permissions = permissions;
        Ok(Self { lease, descriptor: descriptor.to_bytes(DescriptorKind::PciMemory) })
    }

    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }

    /// Ends every import. Once this has succeeded, no other process writes to the memory.
    pub fn revoke(&self) -> Result<()> {
        let ((_, slot, ..), start) = (self.lease.place(), Instant::now());
        let Some(table) = self.lease.end() else { return Ok(()) };
        while !try_lock(table, slot, libc::F_WRLCK) {
            let why = "another process is stopped in the middle of a write to this memory: continue or kill that first";
            InUse.unless(start.elapsed() < WRITER_LIMIT, why)?;
            std::thread::sleep(Duration::from_micros(50));
        }
        try_lock(table, slot, libc::F_UNLCK);
        Ok(())
    }
}

/// The table of leases of one other process. All imports from that process share it.
struct LeaseFile {
    process: u128,
    file: File,
    /// How many of our threads are writing under each lease. They share one lock.
    writers: Mutex<FxHashMap<u16, usize>>,
}

impl LeaseFile {
    fn of(descriptor: &PciDescriptor) -> io::Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Weak<LeaseFile>>> = Mutex::new(Vec::new());
        let (mut open, process) = (OPEN.lock(), descriptor.head.process);
        open.retain(|file| file.strong_count() > 0);
        if let Some(known) = open.iter().filter_map(Weak::upgrade).find(|it| it.process == process)
        {
            return Ok(known);
        }
        let file = descriptor.lender.open(TABLE_LEN)?;
        let new = Arc::new(Self { process, file, writers: Mutex::default() });
        open.push(Arc::downgrade(&new));
        Ok(new)
    }

    /// Runs `write` under the shared lock of a lease. `None` if the exporter is just ending that lease.
    fn with_lock<T>(&self, slot: u16, write: impl FnOnce() -> T) -> Option<T> {
        let mut writers = self.writers.lock();
        if !writers.contains_key(&slot) && !try_lock(&self.file, slot, libc::F_RDLCK) {
            return None;
        }
        *writers.entry(slot).or_default() += 1;
        drop(writers);
        let result = write();
        let mut writers = self.writers.lock();
        if let Some(count @ 2..) = writers.remove(&slot) {
            writers.insert(slot, count - 1);
        } else {
            try_lock(&self.file, slot, libc::F_UNLCK);
        }
        Some(result)
    }
}

/// An import of memory over PCI. Addresses are the exporter's.
pub struct PeerMemory {
    descriptor: PciDescriptor,
    leases: std::panic::AssertUnwindSafe<Arc<LeaseFile>>,
}

/// Why the shared memory or the address space of the process `pid` cannot be accessed.
pub(super) fn explain(pid: u32, error: &io::Error) -> String {
    match (error.raw_os_error(), error.kind()) {
        (Some(libc::ESRCH), _) | (_, io::ErrorKind::NotFound) => {
            format!("process {pid}, which exported it, has died or has stopped it")
        }
        (Some(libc::EFAULT), _) => {
            format!("process {pid}, which exported it, has unmapped it or is dying")
        }
        (_, io::ErrorKind::PermissionDenied) => format!(
            "the system forbids access to process {pid}: that needs kernel.yama.ptrace_scope at 0 or 1, and no seccomp filter on process_vm_readv"
        ),
        _ => format!("process {pid}, which exported it, cannot be accessed: {error}"),
    }
}

type Transfer = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;

impl PeerMemory {
    pub fn import(descriptor: &[u8]) -> Result<Self> {
        let descriptor = PciDescriptor::parse(descriptor, DescriptorKind::PciMemory)?;
        descriptor.check_reachable()?;
        let refusal = |error| {
            error!(
                InvalidValue,
                "the memory cannot be imported: {}",
                explain(descriptor.lender.pid, &error)
            )
        };
        let leases = std::panic::AssertUnwindSafe(LeaseFile::of(&descriptor).map_err(refusal)?);
        let memory = Self { descriptor, leases };
        memory.check_lease().map_err(refusal).map(|()| memory)
    }

    /// Its address and length.
    pub fn range(&self) -> (u64, u64) {
        (self.descriptor.head.address, self.descriptor.head.len)
    }

    /// The permissions that the exporter has given it.
    pub fn permissions(&self) -> Permissions {
        self.descriptor.permissions
    }

    /// Copies between `local` and the exporter's bytes at `remote`.
    fn transfer(&self, call: Transfer, local: Shared<'_>, remote: u64) -> io::Result<()> {
        let mut done = 0;
        while let len @ 1.. = (local.len() - done).min(LONGEST_CALL) {
            let range = |start: *mut u8| libc::iovec {
                iov_base: start.wrapping_add(done).cast(),
                iov_len: len,
            };
            let (ours, theirs) =
                (range(local.as_ptr()), range(std::ptr::without_provenance_mut(remote as usize)));
            // SAFETY: `local` is valid, and the system checks the other range.
            match unsafe { call(self.descriptor.lender.pid as i32, &ours, 1, &theirs, 1, 0) } {
                ..0 => return Err(io::Error::last_os_error()),
                0 => return Err(io::Error::from_raw_os_error(libc::EFAULT)),
                count => done += count as usize,
            }
        }
        Ok(())
    }

    fn check_lease(&self) -> io::Result<()> {
        let mut secret = 0u64;
        // SAFETY: the word is ours, and outlives the call.
        let word = unsafe { Shared::from_raw((&raw mut secret).cast(), size_of::<u64>()) };
        self.transfer(libc::process_vm_readv, word, self.descriptor.slot_address)?;
        if secret == self.descriptor.secret() {
            Ok(())
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    fn failure(&self, error: io::Error) -> Error {
        error!(
            IoFailed,
            "the imported memory is gone: {}",
            explain(self.descriptor.lender.pid, &error)
        )
    }

    /// Fails if the export has ended.
    pub fn check_alive(&self) -> Result<()> {
        self.check_lease().map_err(|error| self.failure(error))
    }

    fn in_exporter(&self, address: u64) -> u64 {
        self.descriptor.start + (address - self.descriptor.head.address)
    }

    /// Fills `to` from `address` on. An export that ends in the middle of the copy leaves `to` changed.
    pub(super) fn read(&self, address: u64, to: Shared<'_>) -> Result<()> {
        self.check_alive()?;
        let copied = self.transfer(libc::process_vm_readv, to, self.in_exporter(address));
        self.check_alive().and(copied.map_err(|error| self.failure(error)))
    }

    pub(super) fn write(&self, address: u64, from: Shared<'_>) -> Result<()> {
        let write = || {
            self.check_lease()?;
            self.transfer(libc::process_vm_writev, from, self.in_exporter(address))
        };
        let written = self.leases.with_lock(self.descriptor.slot, write);
        written.unwrap_or(Err(io::ErrorKind::NotFound.into())).map_err(|error| self.failure(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{Backing, Function, Functions, HostMemory, Mmaps};

    #[test]
    #[cfg_attr(miri, ignore = "Miri lacks the system calls")]
    fn the_end_of_an_export_waits_for_a_writer_and_gives_up_on_one_that_is_stuck() {
        let mut bytes = [0u8; 8];
        // SAFETY: the bytes outlive the export.
        let backing = Arc::new(Backing::Host(unsafe { HostMemory::new(bytes.as_mut_ptr(), 8) }));
        let address = bytes.as_ptr().addr() as u64;
        let whole = View::new(&backing, address, 8).unwrap();
        let export = PciExport::new(whole, address, Permissions::PCI_READ_WRITE).unwrap();
        let import = PeerMemory::import(export.descriptor()).unwrap();
        let while_writing = import.leases.with_lock(import.descriptor.slot, || export.revoke());
        assert_eq!(while_writing.unwrap().unwrap_err().kind(), InUse);
        assert_eq!(export.revoke(), Ok(()));
        let refusal = import.write(address, whole.bytes()).unwrap_err();
        assert!(refusal.to_string().contains("has stopped it"), "{refusal}");
    }

    #[test]
    #[cfg_attr(miri, ignore = "Miri lacks the system calls")]
    fn an_export_that_a_library_holds_ends_with_its_mmap() {
        let mut bytes = [0u8; 8];
        let (mut mmaps, mut functions) = (Mmaps::default(), Functions::default());
        let (id, function) = (mmaps.mmap_create().unwrap(), Function::ALL[0]);
        functions.open(function);
        // SAFETY: the bytes outlive the mmap.
        mmaps.mmap_set_host_range(id, unsafe { HostMemory::new(bytes.as_mut_ptr(), 8) }).unwrap();
        mmaps
            .mmap_set_permissions(id, Permissions::PCI_READ_WRITE | Permissions::LOCAL_READ_WRITE)
            .unwrap();
        mmaps
            .mmap_add_function(&functions, id, function)
            .and_then(|()| mmaps.mmap_start(id))
            .unwrap();
        let export = mmaps.lend_pci_export(id, function).unwrap();
        let import = PeerMemory::import(export.descriptor()).unwrap();
        assert_eq!(import.check_alive(), Ok(()));
        mmaps.mmap_stop(id).unwrap();
        assert!(import.check_alive().is_err());
    }
}
