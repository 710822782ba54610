//! Why the device refused a call.

use std::fmt;

/// As [`ErrorKind::unless`], with a format whose arguments cost nothing while all is fine.
#[macro_export]
macro_rules! require {
    ($kind:expr, $fine:expr, $($why:tt)+) => {
        if $fine { $crate::Result::Ok(()) } else { Err($kind.because(format_args!($($why)+))) }
    };
}

/// An error of a kind, with a formatted message.
macro_rules! error {
    ($kind:expr, $($why:tt)+) => { $kind.because(format_args!($($why)+)) };
}

/// The result of a call to the device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of refusal. Each has a DOCA error code of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "DOCA gives these their meaning")]
pub enum ErrorKind {
    Again,
    AlreadyExists,
    BadConfig,
    BadState,
    ConnectionAborted,
    ConnectionReset,
    Driver,
    Full,
    InProgress,
    InUse,
    InvalidValue,
    IoFailed,
    NoMemory,
    NotConnected,
    NotFound,
    NotPermitted,
    NotSupported,
    OperatingSystem,
    /// Any other of DOCA's codes, such as a plugin's own.
    Relayed(u32),
    TimeOut,
    TooBig,
    Unexpected,
}

/// A refusal, with its cause in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String, Option<u8>)>);

impl ErrorKind {
    pub(crate) const EMPTY: Self = Self::Relayed(dpa_abi::bindings::DOCA_ERROR_EMPTY);
    pub(crate) const INITIALIZATION: Self =
        Self::Relayed(dpa_abi::bindings::DOCA_ERROR_INITIALIZATION);
    /// The status of a task that its context has flushed.
    pub(crate) const SHUTDOWN: Self = Self::Relayed(dpa_abi::bindings::DOCA_ERROR_SHUTDOWN);

    /// An error of this kind.
    #[cold]
    pub fn because(self, why: impl fmt::Display) -> Error {
        Error(Box::new((self, why.to_string(), None)))
    }

    /// Fails with an error of this kind, unless `fine`.
    #[inline(always)]
    pub fn unless(self, fine: bool, why: impl fmt::Display) -> Result<()> {
        if fine { Ok(()) } else { Err(self.because(why)) }
    }
}

impl Error {
    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The syndrome that a kernel reads from the completion of work that fails with this error.
    pub(crate) fn syndrome(&self) -> Option<u8> {
        self.0.2
    }

    /// Sets the syndrome, unless the error has one already.
    pub(crate) fn or_syndrome(mut self, syndrome: u8) -> Self {
        self.0.2.get_or_insert(syndrome);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Self {
        ErrorKind::InvalidValue.because("a message is cut short")
    }
}
