//! `doca_dpa.h`: apps, and running their entries.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{App, Dpa, Event, Id, Image, Launch, Result, Update, with};

use crate::argument::{Bytes, Maybe, Out};

/// Reads the image that generated stubs have embedded.
fn load(app: NonNull<c::doca_dpa_app>) -> Result<App> {
    // SAFETY: any app begins with at least eight bytes.
    let magic = unsafe { app.cast::<u64>().read_unaligned() };
    let why = "this app was not built for the software device: rebuild it with the dpacc of dpa-rs";
    InvalidValue.unless(magic == c::DPA_EMU_APP_MAGIC, why)?;
    // SAFETY: the mark says that this is one of ours.
    let stubs = unsafe { app.cast::<c::dpa_emu_app>().as_ref() };
    InvalidValue
        .unless(stubs.version == c::DPA_EMU_APP_VERSION, "this app was built by a later dpa-rs")?;
    // SAFETY: the stubs point at a static array of that length.
    let bytes = unsafe { std::slice::from_raw_parts(stubs.image, stubs.image_size) };
    let image = Image::parse_static(bytes).map_err(|error| InvalidValue.because(error))?;
    let agree = image.manifest().entries.len() == stubs.entry_count as usize;
    InvalidValue.unless(agree, "the app's stubs do not match its image")?;
    Ok(App { image: Arc::new(image), token: app.as_ptr().expose_provenance() })
}

/// The key and packer of each entry of an app that `load` has made.
pub(crate) fn stubs(app: &App) -> &'static [c::dpa_emu_entry] {
    // SAFETY: the token is the address of a static `dpa_emu_app`.
    unsafe {
        let stubs = &*std::ptr::with_exposed_provenance::<c::dpa_emu_app>(app.token);
        std::slice::from_raw_parts(stubs.entries, stubs.entry_count as usize)
    }
}

/// The number of the entry that a host function stands for.
pub(crate) fn find(app: &App, key: c::doca_dpa_func_t) -> Result<usize> {
    let address = |key: c::doca_dpa_func_t| key.map(|function| function as usize);
    let found = stubs(app).iter().position(|entry| address(entry.key) == address(key));
    found.ok_or_else(|| {
        InvalidValue
            .because(format!("the function is not an entry of `{}`", app.image.manifest().app))
    })
}

/// Finds an entry, and takes its arguments from a `va_list`.
fn pack(dpa: Id<Dpa>, key: c::doca_dpa_func_t, list: *mut c_void) -> Result<(usize, Vec<u64>)> {
    let app = with(|state| state.dpa(dpa)?.app().cloned())?;
    let entry = find(&app, key)?;
    let mut words = vec![0; app.image.manifest().entries[entry].packed_words()];
    let packer =
        stubs(&app)[entry].pack.ok_or_else(|| InvalidValue.because("the entry has no packer"))?;
    // SAFETY: the packer was generated from the same description as the length.
    unsafe { packer(list, words.as_mut_ptr()) };
    Ok((entry, words))
}

export! {
    /// Gives the context the app that dpacc made. Call it before the start.
    fn doca_dpa_set_app(dpa: Id<Dpa>, app: NonNull<c::doca_dpa_app>) {
        let app = load(app)?;
        with(|state| state.dpa_set_app(dpa, app))
    }

    /// The context's app.
    fn doca_dpa_get_app(dpa: Id<Dpa>, app: Out<*mut c::doca_dpa_app>) {
        app.set(std::ptr::with_exposed_provenance_mut(with(|state| Ok(state.dpa(dpa)?.app()?.token))?))
    }

    /// An app's name. The size goes in as the buffer's, and comes out as the name's.
    fn doca_dpa_app_get_name(app: NonNull<c::doca_dpa_app>, name: Bytes<c_char>, size: NonNull<u32>) {
        crate::dpa::give_text(&load(app)?.image.manifest().app, &name, size)
    }
}

export_jump! {
    /// Runs a __dpa_rpc__ entry with the arguments that follow, and waits for its result.
    doca_dpa_rpc => dpa_emu_c_rpc;
    /// Runs a kernel on some threads once `after` reaches the threshold, and sets `then` at the end.
    doca_dpa_kernel_launch_update_set => dpa_emu_c_launch_set;
    /// As the launch that sets `then`, but adds to it. Either event may be null.
    doca_dpa_kernel_launch_update_add => dpa_emu_c_launch_add;
}

export_unchecked! {
    fn dpa_emu_rpc(dpa: Id<Dpa>, key: c::doca_dpa_func_t, result: Out<u64>, list: *mut c_void) {
        let (entry, arguments) = pack(dpa, key, list)?;
        result.set(dpa_emu::rpc(dpa, entry, &arguments)?)
    }
}

export_unchecked! {
    fn dpa_emu_launch(
        dpa: Id<Dpa>, after: Maybe<Id<Event>>, threshold: u64, then: Maybe<Id<Event>>, value: u64,
        threads: u32, key: c::doca_dpa_func_t, adds: u8, list: *mut c_void
    ) {
        let (entry, arguments) = pack(dpa, key, list)?;
        let update = if adds == 0 { Update::Set(value) } else { Update::Add(value) };
        let (after, then) = (after.0.zip(Some(threshold)), then.0.zip(Some(update)));
        with(|state| state.launch(Launch { dpa, entry, arguments, threads, after, then }))
    }
}
