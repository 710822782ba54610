//! Turns a Rust body into an exported C function.

use std::panic::{AssertUnwindSafe, catch_unwind};

use dpa_emu::inject::Fault;
use dpa_emu::{ErrorKind, Result};

use crate::error;

/// Defines C functions. Each is held against the type that bindgen read from our headers.
///
/// Parameters have [`Argument`](crate::argument::Argument) types. A body gives `Result<()>`, which
/// becomes a `doca_error_t`; or with `-> T`, a `Result<T>` whose error becomes zero.
macro_rules! export {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $output:ty)? $body:block)*) => {$(
        export_unchecked! { $(#[$doc])* fn $name($($argument: $type),*) $(-> $output)? $body }

        #[allow(non_camel_case_types, reason = "each parameter's name stands for its C type")]
        const _: () = {
            const fn same_as<$($argument: $crate::argument::SameInC<C = c_type!($type)>,)* Output>(
                _: unsafe extern "C" fn($($argument),*) -> Output,
            ) where
                Output: $crate::argument::SameInC<C = c_type!($($output)?)>,
            {
            }
            same_as(dpa_abi::bindings::$name);
        };
    )*};
}

/// The C form of a type, or of an outcome if none is given.
macro_rules! c_type {
    () => {
        dpa_abi::bindings::doca_error_t
    };
    ($type:ty) => {
        <$type as $crate::argument::InC>::C
    };
}

/// As `export!`, for a function that no header declares.
macro_rules! export_unchecked {
    ($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? $body:block) => {
        $(#[$doc])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: c_type!($type)),*) -> c_type!($($output)?) {
            let body = || {
                // SAFETY: DOCA's contract makes the caller vouch for each pointer to its own memory.
                $(let $argument = unsafe { <$type as $crate::argument::Argument>::from_c($argument, stringify!($argument)) }?;)*
                $body
            };
            export_unchecked!(@finish $name body $($output)?)
        }
    };
    (@finish $name:ident $body:ident) => {
        $crate::export::status(stringify!($name), const { $crate::export::may_be_failed(stringify!($name)) }, $body)
    };
    (@finish $name:ident $body:ident $output:ty) => {
        $crate::export::value::<$output>(stringify!($name), $body)
    };
}

/// Exports a function that is written in C. A shared library exports only what Rust defines.
macro_rules! export_jump {
    ($($(#[$doc:meta])* $name:ident => $target:ident;)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            unsafe extern "C" {
                fn $target();
            }
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("jmp {}", sym $target);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!("b {}", sym $target);
        }
    )*};
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("the software device runs on x86-64 and aarch64, as DOCA does");

const fn contains(text: &str, word: &str) -> bool {
    let mut rest = text.as_bytes();
    while let Some((head, _)) = rest.split_at_checked(word.len()) {
        if head.eq_ignore_ascii_case(word.as_bytes()) {
            return true;
        }
        rest = rest.split_at(1).1;
    }
    false
}

/// Whether `DPA_EMU_FAULT` may fail a call. A program could not clean up after one that tears down.
pub(crate) const fn may_be_failed(name: &str) -> bool {
    let mut spared: &[&str] = &[
        "_destroy",
        "_stop",
        "_free",
        "_release",
        "_close",
        "_dec_",
        "_peek",
        "_status",
        "_disconnect",
        "_argp_",
        "doca_log",
        "emu_log",
    ];
    while let [word, rest @ ..] = spared {
        if contains(name, word) {
            return false;
        }
        spared = rest;
    }
    !contains(name, "dpa_emu") || contains(name, "emu_rpc") || contains(name, "emu_launch")
}

#[inline]
fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let bug =
        |_| Err(ErrorKind::Unexpected.because("the software device has a bug: please report it"));
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(bug)
}

#[inline]
pub(crate) fn status(name: &str, may_be_failed: bool, body: impl FnOnce() -> Result<()>) -> u32 {
    let outcome = guarded(|| {
        let injected = may_be_failed && dpa_emu::settings().is_ok() && Fault::Call.should_inject();
        ErrorKind::Driver.unless(!injected, "DPA_EMU_FAULT injected this failure")?;
        body()
    });
    outcome.map_or_else(|error| error::record(name, &error), |()| dpa_abi::bindings::DOCA_SUCCESS)
}

#[inline]
pub(crate) fn value<T: crate::argument::Answer>(
    name: &str,
    body: impl FnOnce() -> Result<T>,
) -> T::C {
    guarded(body).map(T::to_c).unwrap_or_else(|error| {
        error::record(name, &error);
        // SAFETY: every C form is a number, a pointer or a union of those.
        unsafe { std::mem::zeroed() }
    })
}
