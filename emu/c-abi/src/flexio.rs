//! `libflexio/flexio.h`. FlexIO is not modelled: these exist because NVIDIA's samples link them.

use std::ffi::c_void;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::NotSupported;

use crate::argument::{Out, plain};

plain!(c::flexio_resource);

type Resources = *mut c::flexio_resource;

export! {
    /// Always fails: the software device does not read resource files.
    fn flexio_resources_create(_key: *mut std::ffi::c_char, _file: *mut c_void, _size: usize, resources: Out<Resources>) -> u32 {
        resources.set(std::ptr::null_mut())?;
        crate::error::record("flexio_resources_create", &NotSupported.because("the software device does not read resource files"));
        Ok(c::FLEXIO_STATUS_FAILED)
    }

    /// Always fails, since no resources can have been made.
    fn flexio_resources_destroy(_resources: Resources) -> u32 {
        Ok(c::FLEXIO_STATUS_FAILED)
    }

    /// Always -1.
    fn flexio_resources_get_eugs_num(_resources: Resources) -> i32 {
        Ok(-1)
    }

    /// Always -1.
    fn flexio_resources_get_eus_num(_resources: Resources) -> i32 {
        Ok(-1)
    }

    /// Always null.
    fn flexio_resources_get_eus(_resources: Resources) -> *mut u32 {
        Ok(std::ptr::null_mut())
    }
}
