//! DOCA's host functions.
//!
//! They come from NVIDIA's libraries if the build finds an SDK, and from the software device if it
//! does not. `DPA_BACKEND=doca` or `DPA_BACKEND=emu` forces one. There is no fallback at run time.
//!
//! ```
//! let (mut devices, mut count) = (std::ptr::null_mut(), 0);
//! // SAFETY: both pointers are good for one write, and the list is destroyed once.
//! unsafe {
//!     assert_eq!(doca_sys::doca_devinfo_create_list(&mut devices, &mut count), doca_sys::DOCA_SUCCESS);
//!     doca_sys::doca_devinfo_destroy_list(devices);
//! }
//! assert!(count > 0);
//! ```
#![allow(unsafe_code, reason = "this crate is the boundary with C")]

#[cfg(not(doca_sdk))]
extern crate dpa_emu_abi as _;

#[cfg(not(doca_sdk))]
pub use dpa_abi::bindings::*;
#[cfg(doca_sdk)]
include!(concat!(env!("OUT_DIR"), "/offered.rs"));

/// The release of the SDK that the program was built against, if it was built against one.
pub const SDK_VERSION: Option<&str> =
    if cfg!(doca_sdk) { option_env!("DOCA_SDK_VERSION") } else { None };

/// Functions that only some libraries have: newer releases of DOCA, or the software device.
pub mod optional {
    use std::ffi::c_char;

    use dpa_abi::bindings as c;

    macro_rules! optional {
        ($($name:ident: fn($($argument:ty),*) -> $output:ty;)*) => {$(
            #[doc = concat!("`", stringify!($name), "`, if the library has it.")]
            pub fn $name() -> Option<unsafe extern "C" fn($($argument),*) -> $output> {
                type Function = unsafe extern "C" fn($($argument),*) -> $output;
                #[cfg(not(doca_sdk))]
                return Some(c::$name as Function);
                // SAFETY: the name is terminated, and the build without an SDK checks the type.
                #[cfg(doca_sdk)]
                unsafe {
                    let found = libc::dlsym(libc::RTLD_DEFAULT, concat!(stringify!($name), "\0").as_ptr().cast());
                    std::mem::transmute::<*mut libc::c_void, Option<Function>>(found)
                }
            }
        )*};
    }

    optional! {
        doca_devinfo_get_pci_func_type: fn(*const c::doca_devinfo, *mut c::doca_pci_func_type) -> c::doca_error_t;
        dpa_emu_last_error: fn() -> *const c_char;
        dpa_emu_instructions: fn(*const c::doca_dpa, *mut u64) -> c::doca_error_t;
        dpa_emu_live_objects: fn(*mut usize) -> c::doca_error_t;
        dpa_emu_set_log_callback: fn(*mut c::doca_dpa, c::dpa_emu_log_callback_t) -> c::doca_error_t;
        dpa_emu_stall_report: fn(*mut c_char, u32) -> c::doca_error_t;
        dpa_emu_mark_service_thread: fn() -> c::doca_error_t;
        dpa_emu_set_waiting: fn(*mut c::doca_pe) -> c::doca_error_t;
        dpa_emu_time_stopped: fn() -> u64;
        dpa_emu_inject: fn(*const c_char) -> c::doca_error_t;
        dpa_emu_urom_service_set_address: fn(*mut c::doca_urom_service, *const c_char) -> c::doca_error_t;
        dpa_emu_open_to: fn(*const c_char) -> c::doca_error_t;
        dpa_emu_connection_status: fn(*const c::doca_rdma_connection) -> c::doca_error_t;
        dpa_emu_comch_connection_status: fn(*const c::doca_comch_connection) -> c::doca_error_t;
        dpa_emu_mmap_get_from_pci: fn(*const c::doca_mmap, *mut u8) -> c::doca_error_t;
        dpa_emu_connection_route: fn(*const c::doca_rdma_connection, *mut c_char, u32) -> c::doca_error_t;
    }
}
