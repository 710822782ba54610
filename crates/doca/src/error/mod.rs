//! Errors, and their kinds.

mod causes;

use std::ffi::CStr;
use std::fmt;
use std::time::Duration;

pub(crate) use causes::DISCONNECTED;
use causes::cause_on_card;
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

impl std::error::Error for Code {}

/// The class of an [`Error`], for a program that handles some failures and reports the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The DPA's heap, the host's memory or one of DOCA's pools has no room.
    OutOfMemory,
    /// This side or the peer has closed the connection on purpose.
    Closed,
    /// The peer has died or cannot be reached, or its [`Channel`](crate::Channel) has ended.
    PeerLost,
    /// A peer's descriptor or message is damaged, stale or of another protocol, or is not the value expected.
    BadMessage,
    /// A wait ran out of time. It can be repeated.
    Timeout,
    /// A queue has no room, or a context has all its connections. Try again when one has ended.
    Full,
    /// A kernel faulted, and its context is dead.
    Fault,
    /// There is no such device.
    NoDevice,
    /// The device or this release of DOCA lacks the feature.
    Unsupported,
    /// An argument is invalid, or the object's state does not allow the call.
    InvalidInput,
    /// The operating system refused something. The [source](std::error::Error::source) says why.
    Io,
    /// Anything else, such as an access that the peer refused, or a send too long for its receive. See [`Error::code`].
    Other,
}

/// How the text of an [`Error::Invalid`] begins if the error is of a narrower kind. That variant is
/// public and has only its text.
const OUT_OF_MEMORY: &str = "out of memory: ";
const BAD_MESSAGE: &str = "bad message: ";
const CLOSED_HERE: &str = "this side has closed the connection";

/// An error of this crate. Match on its [`kind`](Self::kind).
///
/// Its [source](std::error::Error::source) is the [`Code`] of a failed call, or the `io::Error` of
/// the operating system.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// One of DOCA's functions failed.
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
    #[non_exhaustive]
    Fault {
        /// Who faulted, where and why, and then the calls in progress.
        report: String,
    },
    /// A wait ran out of time.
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
    NoDevice(String),
    /// An argument or a peer's message is invalid, or the object's state does not allow the call.
    Invalid(String),
    /// A queue and its backlog are full. Wait for an earlier operation, and try again.
    #[non_exhaustive]
    Full {
        /// How many operations have not ended.
        held: usize,
    },
    /// The operating system refused something.
    #[non_exhaustive]
    Io {
        /// What could not be done.
        what: String,
        /// The operating system's error.
        cause: std::sync::Arc<std::io::Error>,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call { call, object, code, cause } => {
                write!(f, "{call} failed on {object} with {code}: {cause}")
            }
            Self::Fault { report } => {
                write!(f, "the DPA stopped: {}", report.lines().next().unwrap_or_default())
            }
            Self::Timeout { what, limit, stall } => {
                write!(f, "{what} after {limit:?}")?;
                let first_line = stall.as_deref().and_then(|report| report.lines().next());
                first_line.map_or(Ok(()), |line| write!(f, ": {line}"))
            }
            Self::NoDevice(text) | Self::Invalid(text) => f.write_str(text),
            Self::Full { held } => {
                write!(f, "the queue is full, with {held} operations: wait for one of them")
            }
            Self::Io { what, cause } => write!(f, "{what}: {cause}"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Call { code, .. } => Some(code),
            Self::Io { cause, .. } => Some(&**cause),
            _ => None,
        }
    }
}

impl Error {
    /// The class of the error.
    ///
    /// DOCA does not document the code of an operation whose peer has gone, so on a card that may
    /// be [`Other`](ErrorKind::Other). [`Peer::has_left`](crate::Peer::has_left) tells on any device.
    pub fn kind(&self) -> ErrorKind {
        use std::io::ErrorKind as Io;
        match self {
            Self::Call { call, code, .. } => kind_of_call(call, *code),
            Self::Fault { .. } => ErrorKind::Fault,
            Self::Timeout { .. } => ErrorKind::Timeout,
            Self::NoDevice(_) => ErrorKind::NoDevice,
            Self::Invalid(text) if text.starts_with(OUT_OF_MEMORY) => ErrorKind::OutOfMemory,
            Self::Invalid(text) if text.starts_with(BAD_MESSAGE) => ErrorKind::BadMessage,
            Self::Invalid(text) if text == CLOSED_HERE => ErrorKind::Closed,
            Self::Invalid(_) => ErrorKind::InvalidInput,
            Self::Full { .. } => ErrorKind::Full,
            Self::Io { cause, .. } => match cause.kind() {
                Io::UnexpectedEof | Io::BrokenPipe | Io::NotConnected | Io::TimedOut => {
                    ErrorKind::PeerLost
                }
                Io::ConnectionReset | Io::ConnectionAborted | Io::HostUnreachable => {
                    ErrorKind::PeerLost
                }
                Io::OutOfMemory => ErrorKind::OutOfMemory,
                _ => ErrorKind::Io,
            },
        }
    }

    pub(crate) fn timeout(what: impl Into<String>, limit: Duration) -> Self {
        Self::Timeout { what: what.into(), limit, stall: crate::emu::stall() }
    }

    pub(crate) fn out_of_memory(why: impl fmt::Display) -> Self {
        Self::Invalid(format!("{OUT_OF_MEMORY}{why}"))
    }

    pub(crate) fn bad_message(why: impl fmt::Display) -> Self {
        Self::Invalid(format!("{BAD_MESSAGE}{why}"))
    }

    pub(crate) fn closed_here() -> Self {
        Self::Invalid(CLOSED_HERE.into())
    }
}

fn kind_of_call(call: &str, code: Code) -> ErrorKind {
    let takes_descriptor = call == "doca_rdma_connect" || call.ends_with("_create_from_export");
    match code {
        Code::INVALID_VALUE | Code::CONNECTION_ABORTED if takes_descriptor => ErrorKind::BadMessage,
        Code::NO_MEMORY => ErrorKind::OutOfMemory,
        Code::CONNECTION_RESET => ErrorKind::Closed,
        Code::CONNECTION_ABORTED => ErrorKind::PeerLost,
        Code::TIME_OUT => ErrorKind::Timeout,
        Code::FULL | Code::AGAIN => ErrorKind::Full,
        Code::NOT_SUPPORTED => ErrorKind::Unsupported,
        Code::INVALID_VALUE | Code::BAD_STATE | Code::BAD_CONFIG => ErrorKind::InvalidInput,
        _ => ErrorKind::Other,
    }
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
