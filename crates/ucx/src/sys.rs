//! UCX's types, as in the headers of 1.13. Later releases only add fields at the end.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Handle = *mut c_void;
pub type Status = i8;

/// Declares constants, and lists them for the test that compares them with UCX's headers.
macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*
        #[cfg(test)]
        const CONSTANTS: &[(&str, i64)] = &[$((stringify!($name), $name as i64)),*];
    };
}

constants! {
    UCS_OK: Status = 0;
    UCS_INPROGRESS: Status = 1;
    UCS_ERR_LAST: Status = -100;
    UCS_THREAD_MODE_SERIALIZED: u32 = 1;
    UCP_PARAM_FIELD_FEATURES: u64 = 1;
    UCP_FEATURE_RMA: u64 = 1 << 1;
    UCP_FEATURE_AMO64: u64 = 1 << 3;
    UCP_FEATURE_WAKEUP: u64 = 1 << 4;
    UCP_FEATURE_AM: u64 = 1 << 6;
    UCP_WORKER_PARAM_FIELD_THREAD_MODE: u64 = 1;
    UCP_WORKER_ATTR_FIELD_ADDRESS: u64 = 1 << 1;
    UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS: u64 = 1 << 2;
    UCP_WORKER_ADDRESS_FLAG_NET_ONLY: u32 = 1;
    UCP_EP_PARAM_FIELD_REMOTE_ADDRESS: u64 = 1;
    UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE: u64 = 1 << 1;
    UCP_EP_PARAM_FIELD_ERR_HANDLER: u64 = 1 << 2;
    UCP_EP_CLOSE_FLAG_FORCE: u32 = 1;
    UCP_OP_ATTR_FIELD_FLAGS: u32 = 1 << 4;
    UCP_OP_ATTR_FIELD_DATATYPE: u32 = 1 << 3;
    UCP_OP_ATTR_FIELD_REPLY_BUFFER: u32 = 1 << 5;
    UCP_ATOMIC_OP_ADD: u32 = 0;
    UCP_DATATYPE_SHIFT: u64 = 3;
    UCP_MEM_MAP_PARAM_FIELD_ADDRESS: u64 = 1;
    UCP_MEM_MAP_PARAM_FIELD_LENGTH: u64 = 1 << 1;
    UCP_AM_HANDLER_PARAM_FIELD_ID: u64 = 1;
    UCP_AM_HANDLER_PARAM_FIELD_FLAGS: u64 = 1 << 1;
    UCP_AM_HANDLER_PARAM_FIELD_CB: u64 = 1 << 2;
    UCP_AM_HANDLER_PARAM_FIELD_ARG: u64 = 1 << 3;
    UCP_AM_FLAG_WHOLE_MSG: u32 = 1;
    UCP_AM_SEND_FLAG_REPLY: u32 = 1;

    UCP_AM_SEND_FLAG_EAGER: u32 = 1 << 1;
    UCP_AM_RECV_ATTR_FIELD_REPLY_EP: u64 = 1;

    UCP_AM_RECV_ATTR_FLAG_RNDV: u64 = 1 << 17;
}

/// Declares structs, and lists their fields for the test that compares them with UCX's headers. UCX
/// reads only the fields that a mask names, so later fields may be left out.
macro_rules! structs {
    ($($name:ident = $c:literal { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[derive(Default)]
            #[repr(C)]
            pub struct $name {
                $(pub $field: $type),*
            }
        )*
        #[cfg(test)]
        const FIELDS: &[(&str, &str, usize, usize)] = &[
            $($(($c, stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),)*)*
        ];
    };
}

pub type OnError = unsafe extern "C" fn(Handle, Handle, Status);
pub type OnMessage =
    unsafe extern "C" fn(Handle, *const u8, usize, *mut u8, usize, *const Received) -> Status;

structs! {
    ContextParams = "ucp_params_t" { field_mask: u64, features: u64 }
    WorkerParams = "ucp_worker_params_t" { field_mask: u64, thread_mode: u32 }
    WorkerAttributes = "ucp_worker_attr_t" {
        field_mask: u64, thread_mode: u32, address_flags: u32, address: *mut u8, address_length: usize,
    }
    ErrorHandler = "ucp_err_handler_t" { cb: Option<OnError>, arg: Handle }
    EndpointParams = "ucp_ep_params_t" {
        field_mask: u64, address: *const u8, err_mode: u32, err_handler: ErrorHandler,
    }
    HandlerParams = "ucp_am_handler_param_t" {
        field_mask: u64, id: u32, flags: u32, cb: Option<OnMessage>, arg: Handle,
    }
    MapParams = "ucp_mem_map_params_t" { field_mask: u64, address: Handle, length: usize }
    Received = "ucp_am_recv_param_t" { recv_attr: u64, reply_ep: Handle }
    RequestParams = "ucp_request_param_t" {
        op_attr_mask: u32, flags: u32, request: Handle, cb: Handle, datatype: u64, user_data: Handle,
        reply_buffer: Handle, memory_type: u32, recv_info: Handle, memh: Handle,
    }
}

impl RequestParams {
    pub fn with_flags(flags: u32) -> Self {
        Self { op_attr_mask: UCP_OP_ATTR_FIELD_FLAGS, flags, ..Self::default() }
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $output:ty)?;)*) => {
        #[derive(Clone)]
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $output)?),*
        }

        impl Functions {
            pub fn find(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are UCX's signatures, and the library is never unloaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?),* }) }
            }
        }
    };
}

functions! {
    ucs_status_string(Status) -> *const c_char;
    ucp_get_version(*mut c_uint, *mut c_uint, *mut c_uint);
    ucp_config_read(*const c_char, *const c_char, *mut Handle) -> Status;
    ucp_config_modify(Handle, *const c_char, *const c_char) -> Status;
    ucp_config_release(Handle);
    ucp_init_version(c_uint, c_uint, *const ContextParams, Handle, *mut Handle) -> Status;
    ucp_cleanup(Handle);
    ucp_worker_create(Handle, *const WorkerParams, *mut Handle) -> Status;
    ucp_worker_destroy(Handle);
    ucp_worker_query(Handle, *mut WorkerAttributes) -> Status;
    ucp_worker_release_address(Handle, *mut u8);
    ucp_worker_set_am_recv_handler(Handle, *const HandlerParams) -> Status;
    ucp_worker_get_efd(Handle, *mut c_int) -> Status;
    ucp_worker_arm(Handle) -> Status;
    ucp_worker_progress(Handle) -> c_uint;
    ucp_ep_create(Handle, *const EndpointParams, *mut Handle) -> Status;
    ucp_ep_close_nbx(Handle, *const RequestParams) -> Handle;
    ucp_ep_print_info(Handle, *mut libc::FILE);
    ucp_am_send_nbx(Handle, c_uint, *const u8, usize, *const u8, usize, *const RequestParams) -> Handle;
    ucp_am_recv_data_nbx(Handle, *mut u8, *mut u8, usize, *const RequestParams) -> Handle;
    ucp_am_data_release(Handle, *mut u8);
    ucp_mem_map(Handle, *const MapParams, *mut Handle) -> Status;
    ucp_mem_unmap(Handle, Handle) -> Status;
    ucp_rkey_pack(Handle, Handle, *mut *mut u8, *mut usize) -> Status;
    ucp_rkey_buffer_release(*mut u8);
    ucp_ep_rkey_unpack(Handle, *const u8, *mut Handle) -> Status;
    ucp_rkey_destroy(Handle);
    ucp_put_nbx(Handle, *const u8, usize, u64, Handle, *const RequestParams) -> Handle;
    ucp_get_nbx(Handle, *mut u8, usize, u64, Handle, *const RequestParams) -> Handle;
    ucp_atomic_op_nbx(Handle, u32, *const u8, usize, u64, Handle, *const RequestParams) -> Handle;
    ucp_ep_flush_nbx(Handle, *const RequestParams) -> Handle;
    ucp_request_check_status(Handle) -> Status;
    ucp_request_free(Handle);
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    #[ignore = "needs UCX's headers"]
    fn the_constants_and_layouts_are_those_of_the_headers() {
        let constants = CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}"));
        let fields = FIELDS.iter().map(|(c, field, offset, size)| {
            format!("offsetof({c}, {field}) == {offset} && sizeof((({c} *)0)->{field}) == {size}")
        });
        let claims = constants.chain(fields).chain(["sizeof(ucs_status_t) == 1".into()]);
        let text: String =
            claims.map(|claim| format!("_Static_assert({claim}, \"\");\n")).collect();
        let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        std::fs::write(&source, format!("#include <stddef.h>\n#include <ucp/api/ucp.h>\n{text}"))
            .unwrap();

        let mut compiler = Command::new("cc");
        if let Some(library) = std::env::var_os("DPA_UCX_LIBRARY") {
            compiler.arg("-I").arg(std::path::Path::new(&library).with_file_name("../include"));
        }
        let output = compiler.arg("-fsyntax-only").arg(source.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
