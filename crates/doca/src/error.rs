//! Errors, and their likely causes.

use std::ffi::CStr;
use std::fmt;
use std::time::Duration;

use doca_sys as sys;

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

/// One of DOCA's error codes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias("doca_error_t", "errno"))]
pub struct Code(pub u32);

macro_rules! codes {
    ($($name:ident = $c:ident),* $(,)?) => {
        impl Code {
            $(#[doc = concat!("`", stringify!($c), "`")] pub const $name: Self = Self(sys::$c);)*
        }
    };
}

codes! {
    AGAIN = DOCA_ERROR_AGAIN,
    ALREADY_EXIST = DOCA_ERROR_ALREADY_EXIST,
    BAD_CONFIG = DOCA_ERROR_BAD_CONFIG,
    BAD_STATE = DOCA_ERROR_BAD_STATE,
    CONNECTION_ABORTED = DOCA_ERROR_CONNECTION_ABORTED,
    CONNECTION_RESET = DOCA_ERROR_CONNECTION_RESET,
    DRIVER = DOCA_ERROR_DRIVER,
    FULL = DOCA_ERROR_FULL,
    IN_PROGRESS = DOCA_ERROR_IN_PROGRESS,
    IN_USE = DOCA_ERROR_IN_USE,
    INVALID_VALUE = DOCA_ERROR_INVALID_VALUE,
    IO_FAILED = DOCA_ERROR_IO_FAILED,
    NO_MEMORY = DOCA_ERROR_NO_MEMORY,
    NOT_CONNECTED = DOCA_ERROR_NOT_CONNECTED,
    NOT_PERMITTED = DOCA_ERROR_NOT_PERMITTED,
    NOT_SUPPORTED = DOCA_ERROR_NOT_SUPPORTED,
    TIME_OUT = DOCA_ERROR_TIME_OUT,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: DOCA returns a static string for any code.
        f.write_str(&unsafe { CStr::from_ptr(sys::doca_error_get_name(self.0)) }.to_string_lossy())
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An error of this crate.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of DOCA's functions failed.
    #[error("{call} failed on {object} with {code}: {cause}")]
    #[non_exhaustive]
    Call {
        /// The name of the C function.
        call: &'static str,
        /// The object that the function was called on.
        object: String,
        /// The code that the function returned.
        code: Code,
        /// The software device's own reason, or the likely one on a card.
        cause: String,
    },
    /// A kernel faulted. Its context is dead, and can only be dropped.
    #[error("the DPA stopped: {}", report.lines().next().unwrap_or_default())]
    #[non_exhaustive]
    Fault {
        /// Who faulted, where and why, and then the calls in progress.
        report: String,
    },
    /// A wait ran out of time.
    #[error("{what} after {limit:?}{}", stall_summary(stall.as_deref()))]
    #[non_exhaustive]
    Timeout {
        /// What had not happened.
        what: String,
        /// How long the wait lasted.
        limit: Duration,
        /// The software device's stall report, if it has detected a stall.
        stall: Option<String>,
    },
    /// There is no such device. The text lists those that there are.
    #[error("{0}")]
    NoDevice(String),
    /// An argument or a peer's message is invalid, or the object's state does not allow the call.
    #[error("{0}")]
    Invalid(String),
    /// A queue and its backlog are full. Wait for an earlier operation, and try again.
    #[error("the queue is full, with {held} operations: wait for one of them")]
    #[non_exhaustive]
    Full {
        /// How many operations have not ended.
        held: usize,
    },
    /// The operating system refused something.
    #[error("{what}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What could not be done.
        what: String,
        /// The operating system's error.
        cause: std::sync::Arc<std::io::Error>,
    },
}

/// The first line of a stall report, as a suffix for a timeout's message.
fn stall_summary(report: Option<&str>) -> String {
    let first_line = report.and_then(|report| report.lines().next());
    first_line.map_or_else(String::new, |line| format!(": {line}"))
}

impl Error {
    pub(crate) fn timeout(what: impl Into<String>, limit: Duration) -> Self {
        Self::Timeout { what: what.into(), limit, stall: crate::emu::stall() }
    }
}

/// Firmware syndromes whose cause BlueField users have reported.
const SYNDROMES: [(&str, &str); 3] = [
    ("0x775dd0", "a base context cannot be on a scalable function: use the physical function"),
    ("0x269a7e", "the card has too many DPA processes"),
    ("0x8f333", "the card accepts only signed images"),
];

/// Stands in for the name of a call when a connection's peer has left.
pub(crate) const DISCONNECTED: &str = "an operation";

const START_CAUSES: &str = "in DPU mode, an x86 host needs a partition of execution units, or the card in \
    NIC mode. A base context needs a physical function";

/// The likely cause of a failure on a card, from the call and from what DOCA has logged about it.
fn cause_on_card(call: &str, code: Code, sdk_log: &str) -> String {
    let lower_case = sdk_log.to_lowercase();
    let syndrome = SYNDROMES.into_iter().find(|(syndrome, _)| lower_case.contains(syndrome));
    let known = syndrome.map(|(_, cause)| cause).or_else(|| known_cause(call, code));
    // SAFETY: DOCA returns a static string for any code.
    let meaning = unsafe { CStr::from_ptr(sys::doca_error_get_descr(code.0)) }.to_string_lossy();
    let cause = known.unwrap_or(&meaning);
    match sdk_log.trim_end() {
        "" => cause.into(),
        lines => format!("{cause}. DOCA's log says:\n{lines}"),
    }
}

/// What is known to cause a failure on a card.
fn known_cause(call: &str, code: Code) -> Option<&'static str> {
    Some(match (call, code) {
        ("doca_dpa_create", Code::NOT_SUPPORTED) => {
            "the device has no DPA, or its firmware has it turned off"
        }
        ("doca_dpa_create" | "doca_dpa_start", _) => START_CAUSES,
        ("doca_dpa_rpc", _) => {
            "the host gives up on an RPC after about 6 seconds, while the kernel runs on"
        }
        ("doca_dpa_mem_alloc", _) => "the DPA's heap, of 1 GiB, may be full",
        ("doca_rdma_connect", _) => {
            "the descriptor may be damaged, or the GID index may be wrong for this network"
        }
        (DISCONNECTED, _) => "the peer has closed the connection, or is lost",
        _ => return None,
    })
}

impl Error {
    /// DOCA's code, if a call failed.
    pub fn code(&self) -> Option<Code> {
        if let Self::Call { code, .. } = self { Some(*code) } else { None }
    }

    pub(crate) fn from_io(what: &str, cause: std::io::Error) -> Self {
        Self::Io { what: what.into(), cause: cause.into() }
    }

    /// The error of a failed call. Create it before the thread's next DOCA call, which would
    /// overwrite the software device's reason.
    pub(crate) fn from_call(call: &'static str, object: &str, code: Code) -> Self {
        let emulated_cause = crate::emu::last_error();
        let sdk_log = crate::sdk_log::forward();
        let cause = emulated_cause.unwrap_or_else(|| cause_on_card(call, code, &sdk_log));
        Self::Call { call, object: object.into(), code, cause }
    }

    pub(crate) fn from_fault() -> Self {
        let folder = std::env::temp_dir();
        let process = std::process::id();
        let on_card = || {
            format!(
                "a kernel faulted, or ran past the watchdog. See {}/doca_dpa_fatal.{process}.crash, or run the \
                 program on the software device",
                folder.display()
            )
        };
        let report = crate::emu::last_error().unwrap_or_else(on_card);
        crate::sdk_log::forward();
        Self::Fault { report }
    }
}

/// Fails with [`Error::Invalid`], unless `condition` holds.
pub(crate) fn ensure(condition: bool, why: impl fmt::Display) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(why.to_string())) }
}

/// Treats `DOCA_ERROR_IN_PROGRESS` as success.
pub(crate) fn allow_in_progress(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.code() == Some(Code::IN_PROGRESS) => Ok(()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_start_on_a_card_is_explained_by_the_syndrome_that_was_logged() {
        let log = "[DOCA][ERR][create] failed, syndrome 0x269A7E\n";
        assert_eq!(
            cause_on_card("doca_dpa_start", Code::DRIVER, log),
            format!("the card has too many DPA processes. DOCA's log says:\n{}", log.trim_end())
        );
        let unknown = cause_on_card("doca_dpa_start", Code::DRIVER, "syndrome 0x1234");
        assert!(unknown.contains("partition") && unknown.ends_with("0x1234"), "{unknown}");
        let other_call = cause_on_card("doca_mmap_start", Code::DRIVER, "");
        assert!(!other_call.contains("partition") && !other_call.contains("log"), "{other_call}");
    }
}
