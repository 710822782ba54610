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
        $crate::export::status::<{ $crate::export::is_data_path(stringify!($name)) }>(
            stringify!($name),
            const { $crate::export::may_be_failed(stringify!($name)) },
            $body,
        )
    };
    (@finish $name:ident $body:ident $output:ty) => {
        $crate::export::value::<{ $crate::export::is_data_path(stringify!($name)) }, $output>(stringify!($name), $body)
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

/// With plain loops, since the compiler evaluates this thousands of times, and each call of a method
/// in it would add seconds to the build.
const fn contains(text: &str, word: &str) -> bool {
    let (mut text, word) = (text.as_bytes(), word.as_bytes());
    while let [_, later @ ..] = text {
        let (mut rest, mut wanted) = (text, word);
        while let ([found, more @ ..], [next, others @ ..]) = (rest, wanted)
            && *found == *next
        {
            (rest, wanted) = (more, others);
        }
        if wanted.is_empty() {
            return true;
        }
        text = later;
    }
    false
}

const fn contains_any(text: &str, mut words: &[&str]) -> bool {
    while let [word, rest @ ..] = words {
        if contains(text, word) {
            return true;
        }
        words = rest;
    }
    false
}

/// Whether a program may call a function for each message.
pub(crate) const fn is_data_path(name: &str) -> bool {
    contains_any(
        name,
        &[
            "doca_task_",
            "allocate_init",
            "get_result",
            "get_by_args",
            "refcount",
            "buf_set_data",
            "pe_progress",
        ],
    )
}

/// Whether `DPA_EMU_FAULT` may fail a call. A program could not clean up after one that tears down.
pub(crate) const fn may_be_failed(name: &str) -> bool {
    let spared = &[
        "_destroy",
        "_stop",
        "_free",
        "_release",
        "_close",
        "_dec_",
        "_unchain",
        "_peek",
        "_status",
        "_disconnect",
        "_argp_",
        "doca_log",
        "emu_log",
    ];
    let is_doca_call = !contains(name, "dpa_emu") || contains_any(name, &["emu_rpc", "emu_launch"]);
    is_doca_call && !contains_any(name, spared)
}

#[inline(always)]
fn guarded(name: &str, may_be_failed: bool, body: impl FnOnce() -> Result<()>) -> u32 {
    let bug =
        |_| Err(ErrorKind::Unexpected.because("the software device has a bug: please report it"));
    let outcome = match may_be_failed && dpa_emu::settings().is_ok() && Fault::Call.should_inject()
    {
        true => Err(ErrorKind::Driver.because("DPA_EMU_FAULT injected this failure")),
        false => catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(bug),
    };
    outcome.map_or_else(|error| error::record(name, &error), |()| dpa_abi::bindings::DOCA_SUCCESS)
}

/// The one copy of [`guarded`] that the hundreds of functions outside the data path share, which shortens the build.
#[inline(never)]
fn guarded_by_reference(
    name: &str,
    may_be_failed: bool,
    body: &mut dyn FnMut() -> Result<()>,
) -> u32 {
    guarded(name, may_be_failed, body)
}

#[inline]
pub(crate) fn status<const IS_DATA_PATH: bool>(
    name: &str,
    may_be_failed: bool,
    mut body: impl FnMut() -> Result<()>,
) -> u32 {
    match IS_DATA_PATH {
        true => guarded(name, may_be_failed, body),
        false => guarded_by_reference(name, may_be_failed, &mut body),
    }
}

#[inline]
pub(crate) fn value<const IS_DATA_PATH: bool, T: crate::argument::Answer>(
    name: &str,
    mut body: impl FnMut() -> Result<T>,
) -> T::C {
    let mut answer = None;
    status::<IS_DATA_PATH>(name, false, || body().map(|value| answer = Some(value.to_c())));
    // SAFETY: every C form is a number, a pointer or a union of those.
    answer.unwrap_or_else(|| unsafe { std::mem::zeroed() })
}
