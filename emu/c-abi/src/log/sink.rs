//! Where a log backend writes.

use std::ffi::c_char;
use std::ptr::with_exposed_provenance_mut;

use dpa_abi::bindings as c;

use crate::error::c_string;

#[derive(Clone, Copy)]
pub enum Sink {
    /// The address of a `FILE`.
    File(usize),
    Descriptor(i32),
    /// The program's buffer, of at least one byte, and what to call after each message.
    Buffer {
        address: usize,
        size: usize,
        flush: unsafe extern "C" fn(*mut c_char),
    },
    Syslog,
}

fn syslog_priority(level: u32) -> i32 {
    match level {
        ..=c::DOCA_LOG_LEVEL_CRIT => libc::LOG_CRIT,
        c::DOCA_LOG_LEVEL_ERROR => libc::LOG_ERR,
        c::DOCA_LOG_LEVEL_WARNING => libc::LOG_WARNING,
        c::DOCA_LOG_LEVEL_INFO => libc::LOG_INFO,
        _ => libc::LOG_DEBUG,
    }
}

impl Sink {
    /// C's own streams, so that these lines keep their place among the program's.
    pub fn standard(errors: bool) -> Self {
        unsafe extern "C" {
            static stdout: usize;
            static stderr: usize;
        }
        // SAFETY: the C library sets both before `main`.
        Self::File(unsafe { if errors { stderr } else { stdout } })
    }

    /// Without a name, syslog uses the program's.
    pub fn syslog(name: Option<String>) -> Self {
        let name = name.map_or(std::ptr::null_mut(), |name| c_string(&name).into_raw());
        // SAFETY: syslog keeps the name, which is never freed.
        unsafe { libc::openlog(name, libc::LOG_PID, libc::LOG_USER) };
        Self::Syslog
    }

    pub fn write(self, level: u32, text: &str) {
        let (bytes, len) = (text.as_ptr().cast(), text.len());
        // SAFETY: the program keeps a backend's file open or its buffer valid, and the bytes are `text`.
        unsafe {
            match self {
                Self::Descriptor(descriptor) => drop(libc::write(descriptor, bytes, len)),
                Self::File(address) => {
                    let file = with_exposed_provenance_mut(address);
                    libc::fwrite(bytes, 1, len, file);
                    libc::fflush(file);
                }
                Self::Buffer { address, size, flush } => {
                    let buffer = with_exposed_provenance_mut::<c_char>(address);
                    let len = text.floor_char_boundary(size - 1);
                    buffer.copy_from(bytes.cast(), len);
                    buffer.add(len).write(0);
                    flush(buffer);
                }
                Self::Syslog => {
                    libc::syslog(syslog_priority(level), c"%s".as_ptr(), c_string(text).as_ptr())
                }
            }
        }
    }
}
