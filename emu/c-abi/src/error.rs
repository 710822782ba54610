//! DOCA's error codes, and the cause of the last failure.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

use dpa_abi::bindings as c;
use dpa_emu::{Error, ErrorKind};

thread_local! {
    static LAST: RefCell<CString> = RefCell::default();
}

/// Each code's name and meaning, by its number.
const CODES: [(&CStr, &CStr); 31] = [
    (c"DOCA_SUCCESS", c"Success"),
    (c"DOCA_ERROR_UNKNOWN", c"The cause is not known"),
    (c"DOCA_ERROR_NOT_PERMITTED", c"That is not permitted"),
    (c"DOCA_ERROR_IN_USE", c"It is still in use"),
    (c"DOCA_ERROR_NOT_SUPPORTED", c"That is not supported"),
    (c"DOCA_ERROR_AGAIN", c"It is busy: try again"),
    (c"DOCA_ERROR_INVALID_VALUE", c"An argument is not valid"),
    (c"DOCA_ERROR_NO_MEMORY", c"There is not enough memory"),
    (c"DOCA_ERROR_INITIALIZATION", c"It could not be set up"),
    (c"DOCA_ERROR_TIME_OUT", c"The time ran out"),
    (c"DOCA_ERROR_SHUTDOWN", c"It is shutting down"),
    (c"DOCA_ERROR_CONNECTION_RESET", c"The peer reset the connection"),
    (c"DOCA_ERROR_CONNECTION_ABORTED", c"The connection was broken off"),
    (c"DOCA_ERROR_CONNECTION_INPROGRESS", c"The connection is still being made"),
    (c"DOCA_ERROR_NOT_CONNECTED", c"It is not connected"),
    (c"DOCA_ERROR_NO_LOCK", c"A lock could not be had"),
    (c"DOCA_ERROR_NOT_FOUND", c"It was not found"),
    (c"DOCA_ERROR_IO_FAILED", c"A transfer failed"),
    (c"DOCA_ERROR_BAD_STATE", c"It is in the wrong state"),
    (c"DOCA_ERROR_UNSUPPORTED_VERSION", c"That version is not supported"),
    (c"DOCA_ERROR_OPERATING_SYSTEM", c"A system call failed"),
    (c"DOCA_ERROR_DRIVER", c"The driver refused"),
    (c"DOCA_ERROR_UNEXPECTED", c"Something unexpected happened"),
    (c"DOCA_ERROR_ALREADY_EXIST", c"It exists already"),
    (c"DOCA_ERROR_FULL", c"It is full"),
    (c"DOCA_ERROR_EMPTY", c"It is empty"),
    (c"DOCA_ERROR_IN_PROGRESS", c"It is still under way"),
    (c"DOCA_ERROR_TOO_BIG", c"It is too big"),
    (c"DOCA_ERROR_AUTHENTICATION", c"Authentication failed"),
    (c"DOCA_ERROR_BAD_CONFIG", c"The configuration is wrong"),
    (c"DOCA_ERROR_SKIPPED", c"It was skipped"),
];
const UNKNOWN: (&CStr, &CStr) = (c"DOCA_ERROR_UNRECOGNIZED", c"The code is not one of DOCA's");

pub(crate) fn code(kind: ErrorKind) -> c::doca_error_t {
    match kind {
        ErrorKind::Again => c::DOCA_ERROR_AGAIN,
        ErrorKind::AlreadyExists => c::DOCA_ERROR_ALREADY_EXIST,
        ErrorKind::BadConfig => c::DOCA_ERROR_BAD_CONFIG,
        ErrorKind::BadState => c::DOCA_ERROR_BAD_STATE,
        ErrorKind::ConnectionAborted => c::DOCA_ERROR_CONNECTION_ABORTED,
        ErrorKind::ConnectionReset => c::DOCA_ERROR_CONNECTION_RESET,
        ErrorKind::Driver => c::DOCA_ERROR_DRIVER,
        ErrorKind::Full => c::DOCA_ERROR_FULL,
        ErrorKind::InProgress => c::DOCA_ERROR_IN_PROGRESS,
        ErrorKind::InUse => c::DOCA_ERROR_IN_USE,
        ErrorKind::InvalidValue => c::DOCA_ERROR_INVALID_VALUE,
        ErrorKind::IoFailed => c::DOCA_ERROR_IO_FAILED,
        ErrorKind::NoMemory => c::DOCA_ERROR_NO_MEMORY,
        ErrorKind::NotConnected => c::DOCA_ERROR_NOT_CONNECTED,
        ErrorKind::NotFound => c::DOCA_ERROR_NOT_FOUND,
        ErrorKind::NotPermitted => c::DOCA_ERROR_NOT_PERMITTED,
        ErrorKind::NotSupported => c::DOCA_ERROR_NOT_SUPPORTED,
        ErrorKind::OperatingSystem => c::DOCA_ERROR_OPERATING_SYSTEM,
        ErrorKind::Relayed(code) => code,
        ErrorKind::TimeOut => c::DOCA_ERROR_TIME_OUT,
        ErrorKind::TooBig => c::DOCA_ERROR_TOO_BIG,
        ErrorKind::Unexpected => c::DOCA_ERROR_UNEXPECTED,
    }
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Keeps the cause for `dpa_emu_last_error`, and returns the code.
pub(crate) fn keep(error: &Error) -> c::doca_error_t {
    // This fails only while the thread is ending, when nobody will ask.
    let _ = LAST.try_with(|last| last.replace(c_string(&error.to_string())));
    code(error.kind())
}

/// As [`keep`], and gives the cause to the SDK's log.
#[cold]
pub(crate) fn record(function: &str, error: &Error) -> c::doca_error_t {
    let expected = matches!(error.kind(), ErrorKind::Again | ErrorKind::InProgress)
        || function.contains("_peek");
    if !expected {
        crate::log::from_sdk(function, &error.to_string());
    }
    keep(error)
}

export! {
    /// The name of an error code.
    fn doca_error_get_name(error: u32) -> &'static CStr {
        Ok(CODES.get(error as usize).unwrap_or(&UNKNOWN).0)
    }

    /// What an error code means.
    fn doca_error_get_descr(error: u32) -> &'static CStr {
        Ok(CODES.get(error as usize).unwrap_or(&UNKNOWN).1)
    }

    /// Why this thread's last failed call failed. The text lasts until its next failure.
    fn dpa_emu_last_error() -> *mut c_char {
        Ok(LAST.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr()).cast_mut())
    }
}
