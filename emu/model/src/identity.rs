//! Who and where this process is.

use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use crate::{Result, os};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    /// Random, so that a process is never taken for an earlier one.
    pub process: u128,
    /// Equal for processes that have the same loopback interface.
    pub machine: u64,
    /// Equal for processes that can also share memory.
    pub memory: u64,
}

fn inode(path: &str) -> u64 {
    std::fs::metadata(path).map_or(0, |file| file.ino() ^ file.dev().rotate_left(32))
}

impl Identity {
    pub fn own() -> Result<Self> {
        static OWN: LazyLock<Result<Identity>> = LazyLock::new(|| {
            let boot = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
            let machine = inode("/proc/self/ns/net") ^ u64::from(crc32fast::hash(&boot)) << 32;
            let shared =
                ["/proc/self/ns/ipc", "/proc/self/ns/pid", "/proc/self/ns/user", "/dev/shm"];
            let memory =
                shared.map(inode).into_iter().chain([rustix::process::geteuid().as_raw().into()]);
            let memory = memory.fold(machine, |sum, part| sum.rotate_left(13) ^ part);
            Ok(Identity { process: os::secret()?, machine, memory })
        });
        OWN.clone()
    }
}
