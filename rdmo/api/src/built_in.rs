//! Gives the software device the worker, so that a program needs no plugin file beside it.
#![allow(unsafe_code, reason = "a worker process never reaches `main`, so this must run before")]

extern "C" fn offer() {
    let (get_iface, get_version) =
        (rdmo_worker::urom_plugin_get_iface, rdmo_worker::urom_plugin_get_version);
    // SAFETY: these are a plugin's entry points.
    unsafe {
        dpa_urom::build_in(rdmo_wire::PLUGIN_NAME, dpa_urom::BuiltIn { get_iface, get_version })
    };
}

#[used]
#[unsafe(link_section = ".init_array.00200")]
static OFFER: extern "C" fn() = offer;
