//! Registers the worker plugin with the software device, so that a program needs no plugin file.
#![allow(unsafe_code, reason = "a worker process never reaches `main`, so this must run before")]

extern "C" fn register() {
    let (get_iface, get_version) =
        (rdmo_worker::urom_plugin_get_iface, rdmo_worker::urom_plugin_get_version);
    // SAFETY: these are a plugin's entry points.
    unsafe {
        dpa_urom::register_plugin(
            rdmo_wire::PLUGIN_NAME,
            dpa_urom::PluginEntryPoints { get_iface, get_version },
        )
    };
}

#[used]
#[unsafe(link_section = ".init_array.00200")]
static REGISTER: extern "C" fn() = register;
