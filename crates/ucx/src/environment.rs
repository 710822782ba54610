//! Adds variables to the environment while UCX loads. Its constructors take settings in no other way.
//!
//! `std::env::set_var` is not safe for this. Its lock excludes only readers in Rust, and `setenv`
//! may free the array that C's `getenv` is walking on another thread. So this module never changes
//! or frees an array. It publishes a new one with one atomic exchange of `environ`, and a reader
//! sees either the old array or the new.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::{env, ptr};

/// A `NAME=value` string.
type Entry = *const c_char;

fn environ() -> &'static AtomicPtr<Entry> {
    unsafe extern "C" {
        static mut environ: *mut Entry;
    }
    // SAFETY: `environ` is an aligned pointer that lasts as long as the process. The C library
    // writes it only in `setenv` and similar calls, whose callers must exclude all other users of
    // the environment. The C library may read it with a plain load, which for an aligned pointer is
    // the same instruction as a relaxed one.
    unsafe { AtomicPtr::from_ptr(&raw mut environ) }
}

/// The current array, and its entries.
fn snapshot() -> (*mut Entry, Vec<Entry>) {
    let array = environ().load(Acquire);
    if array.is_null() {
        return (array, Vec::new());
    }
    // SAFETY: the array ends in a null. `getenv` walks it in the same way, and no `setenv` may run
    // during either walk.
    let entries = (0..).map(|index| unsafe { *array.add(index) });
    (array, entries.take_while(|entry| !entry.is_null()).collect())
}

/// Builds an `environ` array that is never freed, since another thread may read it at any time.
fn leak(mut entries: Vec<Entry>) -> *mut Entry {
    entries.push(ptr::null());
    entries.leak().as_mut_ptr()
}

/// Replaces the environment by what `change` makes of its entries.
fn update(mut change: impl FnMut(Vec<Entry>) -> *mut Entry) {
    loop {
        // Another copy of this crate, such as a plugin's, may be doing the same.
        let (array, entries) = snapshot();
        if environ().compare_exchange(array, change(entries), AcqRel, Acquire).is_ok() {
            return;
        }
    }
}

/// Runs `load` with each of `defaults` that is not already set, and then removes those again.
/// Variables that `load` itself sets are kept.
pub(crate) fn with_defaults<T>(defaults: &[&'static CStr], load: impl FnOnce() -> T) -> T {
    let is_unset = |default: &&&CStr| {
        let default = default.to_string_lossy();
        default.split_once('=').is_some_and(|(name, _)| env::var_os(name).is_none())
    };
    let added: Vec<Entry> = defaults.iter().filter(is_unset).map(|entry| entry.as_ptr()).collect();
    if added.is_empty() {
        return load();
    }
    update(|entries| leak([entries, added.clone()].concat()));
    let loaded = load();
    // The first array cannot be put back: a library's constructor may have called `setenv`.
    update(|mut entries| {
        entries.retain(|entry| !added.contains(entry));
        leak(entries)
    });
    loaded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::run_in_child;

    #[test]
    fn defaults_last_for_the_load_and_other_changes_are_kept() {
        if env::var_os("TEST_CHOSEN").is_none() {
            return run_in_child(
                "environment::tests::defaults_last_for_the_load_and_other_changes_are_kept",
                &[("TEST_CHOSEN", "user")],
            );
        }
        let values = || ["TEST_DEFAULT", "TEST_CHOSEN", "TEST_NEW"].map(|name| env::var(name).ok());
        let expect = |expected: [Option<&str>; 3]| {
            assert_eq!(values(), expected.map(|value| value.map(String::from)));
        };
        let defaults = [c"TEST_DEFAULT=ours", c"TEST_CHOSEN=ours"];
        with_defaults(&defaults, || expect([Some("ours"), Some("user"), None]));
        expect([None, Some("user"), None]);

        // `setenv` replaces a variable in place, and makes a new array to add one.
        // SAFETY: this test is alone in its process.
        with_defaults(&defaults, || unsafe { env::set_var("TEST_CHOSEN", "library") });
        expect([None, Some("library"), None]);
        // SAFETY: as above.
        with_defaults(&defaults, || unsafe { env::set_var("TEST_NEW", "library") });
        expect([None, Some("library"), Some("library")]);
    }
}
