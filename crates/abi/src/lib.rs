//! DOCA's C ABI as dpa-rs knows it: its own headers, their Rust form, and where the SDK is.
//!
//! ```
//! assert!(dpa_abi::host_headers().any(|name| name == "doca_dpa.h"));
//! ```

#[allow(missing_docs, non_camel_case_types, non_upper_case_globals, unsafe_code, reason = "generated")]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, clippy::allow_attributes_without_reason, reason = "generated")]
#[rustfmt::skip]
pub mod bindings;
#[cfg(feature = "generate")]
pub mod generate;
mod sdk;
pub mod urom;

use std::path::Path;
use std::{fs, io};

pub use sdk::{Backend, DEFAULT_ROOT, DPU_MARK, SOFTWARE_MARK, Sdk, Version};

/// Each header's path under `include/`, and its text.
pub const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// The source text of [`bindings`].
pub const BINDINGS: &str = include_str!("bindings.rs");

/// The folder under `include/` with the C library's headers for kernels.
pub const DEVICE_LIBC: &str = "libflexio-libc";

/// The headers that a host program includes.
pub fn host_headers() -> impl Iterator<Item = &'static str> {
    let for_host = |name: &&str| {
        (name.starts_with("doca_") || name.starts_with("dpa_emu"))
            && !name.starts_with("doca_dpa_dev")
            && !name.starts_with("doca_pcc_dev")
    };
    HEADERS.iter().map(|(name, _)| *name).filter(for_host).chain(["libflexio/flexio.h"])
}

/// Writes the headers under `folder`.
pub fn write_headers(folder: &Path) -> io::Result<()> {
    for (name, text) in HEADERS {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    Ok(())
}
