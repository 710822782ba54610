//! Asks the loader where this code is.
#![allow(unsafe_code, reason = "the loader has only a C API")]

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The path of the shared library that contains this code, or `None` if the executable contains it.
pub fn own_library() -> Option<PathBuf> {
    fn unexported() {}
    let find = |address: *const c_void| {
        // SAFETY: all zeros is a valid `Dl_info`, and any address may be looked up.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut found) != 0 && !found.dli_fname.is_null()).then_some(found)
        }
    };
    // SAFETY: `getauxval` only reads the auxiliary vector.
    let program = find(unsafe { libc::getauxval(libc::AT_PHDR) } as _)?;
    let ours = find(unexported as _).filter(|ours| ours.dli_fbase != program.dli_fbase)?;
    // SAFETY: the loader keeps the name of a library that is loaded.
    Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(ours.dli_fname) }.to_bytes()))
        .canonicalize()
        .ok()
}
