//! Checks the host's memory when it is registered, and explains a fault in it later.
//!
//! A card pins registered pages. The software device uses the program's own mapping of them, so it
//! faults if the program unmaps a range before it stops the mmap.
#![allow(unsafe_code, reason = "system calls, and a signal handler")]

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::io::{Cursor, Write};
use std::ops::Range;
use std::sync::{Once, OnceLock};

use parking_lot::Mutex;

use super::Mmap;
use crate::base::prelude::*;

/// Up to this size, touching a range's pages is quicker than reading the process's memory map.
const QUICK_CHECK_LIMIT: u64 = 1 << 20;

/// The range of each started mmap of host memory, by its handle.
static RANGES: Mutex<BTreeMap<u64, Range<u64>>> = Mutex::new(BTreeMap::new());
/// What SIGSEGV did before.
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

/// An entry of [`RANGES`].
pub struct Registered(Id<Mmap>);

impl Registered {
    /// Fails as `ibv_reg_mr` does, unless all of the range has the access that is needed.
    pub fn new(id: Id<Mmap>, range: Range<u64>, is_writable: bool) -> Result<Self> {
        // Miri has neither these system calls nor signals.
        if !cfg!(miri) {
            if let Some((address, fault)) = first_fault(&range, is_writable) {
                let Range { start, end } = range;
                let what = format_args!("{id} cannot register {} bytes at {start:#x}", end - start);
                return Err(error!(Driver, "{what}: the memory at {address:#x} is {fault}"));
            }
            static INSTALLED: Once = Once::new();
            INSTALLED.call_once(install_handler);
        }
        RANGES.lock().insert(id.raw(), range);
        Ok(Self(id))
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        RANGES.lock().remove(&self.0.raw());
    }
}

fn can_populate(range: &Range<u64>, is_writable: bool) -> bool {
    // SAFETY: this only reads a constant.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let start = range.start as usize / page * page;
    let advice = if is_writable { libc::MADV_POPULATE_WRITE } else { libc::MADV_POPULATE_READ };
    // SAFETY: populating changes no contents, and fails where nothing is mapped.
    unsafe {
        libc::madvise(std::ptr::without_provenance_mut(start), range.end as usize - start, advice)
            == 0
    }
}

/// The first address of the range that lacks the access, and why. Without `/proc` there is none.
fn first_fault(range: &Range<u64>, is_writable: bool) -> Option<(u64, &'static str)> {
    if range.end - range.start <= QUICK_CHECK_LIMIT && can_populate(range, is_writable) {
        return None;
    }
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let mut next = range.start;
    for line in String::from_utf8_lossy(&maps).lines() {
        let (addresses, access) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-')?;
        let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap_or(0));
        if end <= next {
            continue;
        } else if start > next {
            break;
        } else if !access.starts_with('r') && !access.starts_with("-w") {
            return Some((next, "not readable"));
        } else if is_writable && !access[1..].starts_with('w') {
            return Some((next, "not writable, and the mmap's permissions allow writes"));
        } else if end >= range.end {
            return None;
        }
        next = end;
    }
    Some((next, "not mapped"))
}

fn install_handler() {
    // SAFETY: zero is a valid `sigaction`, and the handler is a plain function of this library.
    unsafe {
        let [mut previous, mut ours]: [libc::sigaction; 2] = std::mem::zeroed();
        libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut previous);
        PREVIOUS.get_or_init(|| previous);
        ours.sa_sigaction = on_fault as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &ours, std::ptr::null_mut());
    }
}

/// Names the mmap, and puts the previous action back. The fault then happens again, and goes to that.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, and each call is async-signal-safe.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        libc::sigaction(
            signal,
            PREVIOUS.get().map_or(std::ptr::null(), |it| it),
            std::ptr::null_mut(),
        );
        if was_sent {
            libc::raise(signal);
        } else {
            explain((*info).si_addr().addr() as u64);
        }
    }
}

/// Neither waits nor allocates.
fn explain(address: u64) {
    let Some(ranges) = RANGES.try_lock() else { return };
    let Some((&id, range)) = ranges.iter().find(|(_, range)| range.contains(&address)) else {
        return;
    };
    let (id, start, len) = (Id::<Mmap>::from_raw(id), range.start, range.end - range.start);
    let mut text = Cursor::new([0; 320]);
    let _ = writeln!(
        text,
        "dpa-emu: error: segmentation fault at {address:#x} in {id}, which is {len} bytes at {start:#x}: \
         the memory was unmapped, freed or protected while it was registered. Stop the mmap first"
    );
    // SAFETY: that many bytes of the array have been written.
    unsafe {
        libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), text.position() as usize)
    };
}
