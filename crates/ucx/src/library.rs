//! Loads UCX at run time, with its process-wide hooks turned off.

use std::ffi::CStr;
use std::sync::LazyLock;
use std::{env, fmt};

use crate::environment::with_defaults;
use crate::sys::{self, Functions, Status};
use crate::{Error, Result};

/// Unless these are set while it loads, UCX patches `mmap`, installs signal handlers and logs to
/// standard output.
const DEFAULTS: [&CStr; 4] =
    [c"UCX_MEM_EVENTS=n", c"UCX_ERROR_SIGNALS=", c"UCX_DEBUG_SIGNO=0", c"UCX_LOG_FILE=stderr"];

/// UCX's major and minor version. Two workers interoperate only if their versions are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

/// The oldest supported version, which is also the API version that this crate requests.
pub(crate) const OLDEST: Version = Version(1, 13);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

fn load() -> Result<(Functions, Version)> {
    let name = env::var_os("DPA_UCX_LIBRARY").filter(|name| !name.is_empty());
    let unavailable = |why: &dyn fmt::Display| {
        Error(format!(
            "work between processes needs UCX {OLDEST} or later ({why}). To get it: sudo apt-get install libucx0"
        ))
    };
    let name = name.unwrap_or("libucp.so.0".into());
    // SAFETY: UCX's constructors only set up its own state.
    let opened = with_defaults(&DEFAULTS, || unsafe { libloading::Library::new(name) });
    let library = Box::leak(Box::new(opened.map_err(|error| unavailable(&error))?));
    let functions = Functions::find(library).map_err(|error| unavailable(&error))?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: each pointer is valid for one write.
    unsafe { (functions.ucp_get_version)(&mut major, &mut minor, &mut 0) };
    match Version(major as u8, minor as u8) {
        version if version < OLDEST => Err(unavailable(&format_args!("this is {version}"))),
        version => Ok((functions, version)),
    }
}

static LOADED: LazyLock<Result<(Functions, Version)>> = LazyLock::new(load);

/// Returns UCX's version, after loading the library if necessary. The error says what to install.
///
/// UCX calls `getenv` here and in [`Worker::new`](crate::Worker::new), so the safety contract of
/// [`std::env::set_var`] forbids calling it at the same time. While UCX loads, other threads also
/// see defaults for `UCX_MEM_EVENTS`, `UCX_ERROR_SIGNALS`, `UCX_DEBUG_SIGNO` and `UCX_LOG_FILE`.
pub fn version() -> Result<Version> {
    LOADED.as_ref().map(|(_, version)| *version).map_err(Clone::clone)
}

pub(crate) fn functions() -> Result<&'static Functions> {
    LOADED.as_ref().map(|(functions, _)| functions).map_err(Clone::clone)
}

impl Functions {
    #[cold]
    pub fn error(&self, action: &str, status: Status) -> Error {
        // SAFETY: UCX has a static string for any status.
        let text = unsafe { CStr::from_ptr((self.ucs_status_string)(status)) };
        Error(format!("UCX cannot {action}: {}", text.to_string_lossy()))
    }

    #[inline]
    pub fn check(&self, action: &str, status: Status) -> Result<()> {
        if status == sys::UCS_OK { Ok(()) } else { Err(self.error(action, status)) }
    }
}
