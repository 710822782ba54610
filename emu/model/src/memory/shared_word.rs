//! A 64-bit word that several processes map: the value of a sync event that is exported over PCI.
#![allow(unsafe_code, reason = "shared memory")]

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, memfd_create};

use super::{Lender, PciDescriptor};
use crate::base::prelude::*;

/// The value, and a secret that tells this memory from a later one with the same file descriptor.
type Words = [AtomicU64; 2];

/// It stays valid for an importer after the exporter has gone.
pub struct SharedWord {
    map: MmapRaw,
    /// The exporter's, through which importers open the memory.
    _file: Option<File>,
}

impl SharedWord {
    /// Makes a word that holds `value`, and the descriptor by which others open it.
    pub fn new(value: u64) -> Result<(Self, PciDescriptor)> {
        let create = || -> io::Result<_> {
            let file = File::from(memfd_create("dpa-emu-event", MemfdFlags::CLOEXEC)?);
            file.set_len(size_of::<Words>() as u64)?;
            Ok((Lender::of(&file), Self { map: MmapRaw::map_raw(&file)?, _file: Some(file) }))
        };
        let (lender, word) =
            create().map_err(|why| error!(OperatingSystem, "cannot make shared memory: {why}"))?;
        let secret = os::secret()? as u64;
        word.words()[0].store(value, SeqCst);
        word.words()[1].store(secret, SeqCst);
        Ok((word, PciDescriptor::new(lender, secret)?))
    }

    pub fn open(descriptor: &PciDescriptor) -> Result<Self> {
        descriptor.check_reachable()?;
        let open = || {
            let word = Self {
                map: MmapRaw::map_raw(&descriptor.lender.open(size_of::<Words>())?)?,
                _file: None,
            };
            let is_same = word.words()[1].load(SeqCst) == descriptor.secret();
            if is_same { Ok(word) } else { Err(io::ErrorKind::NotFound.into()) }
        };
        let why = |error| super::pci::explain(descriptor.lender.pid, &error);
        open().map_err(|error| {
            error!(InvalidValue, "the sync event cannot be imported: {}", why(error))
        })
    }

    fn words(&self) -> &Words {
        // SAFETY: the mapping is aligned and of this size, and is only accessed atomically.
        unsafe { &*self.map.as_ptr().cast() }
    }

    pub fn value(&self) -> &AtomicU64 {
        &self.words()[0]
    }
}
