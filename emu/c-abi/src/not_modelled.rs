//! The functions that the headers declare and the software device does not model.
//!
//! They exist so that a program which only names them builds and runs. None reads its arguments, so
//! none declares any.

use std::sync::Once;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::NotSupported;

use crate::argument::{Info, Out};

/// Says once that `function` is not modelled, and gives its error code.
fn refuse(function: &str, why: &str, said: &Once) -> c::doca_error_t {
    said.call_once(|| dpa_emu::warn_once(format_args!("{function} is not supported: {why}")));
    crate::error::keep(&NotSupported.because(why))
}

/// Each function returns `DOCA_ERROR_NOT_SUPPORTED`, or after `-> 0`, zero or null.
macro_rules! not_modelled {
    ($($why:literal { $($name:ident $(-> $zero:literal)?,)* })*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u64 {
            static SAID: Once = Once::new();
            let _is_declared = c::$name;
            let code = refuse(stringify!($name), $why, &SAID);
            None$(.or(Some($zero)))?.unwrap_or(code.into())
        }
    )*)*};
}

not_modelled! {
    "the software device has no GPU" {
        doca_buf_arr_set_target_gpu,
        doca_buf_arr_get_gpu_handle,
        doca_ctx_set_datapath_on_gpu,
        doca_dma_get_gpu_handle,
        doca_rdma_get_gpu_handle,
        doca_sync_event_add_publisher_location_gpu,
        doca_sync_event_add_subscriber_location_gpu,
        doca_sync_event_get_gpu_handle,
        doca_sync_event_remote_net_get_gpu_handle,
    }
    "the software device has none of the driver's resources" {
        doca_dev_accelerate_resource_reclaim,
        doca_dpa_get_uar_id,
    }
    "the software device cannot map a dma-buf" {
        doca_mmap_set_dmabuf_memrange,
    }
    "the software device cannot take over a connection of rdma_cm" {
        doca_rdma_bridge_prepare_connection,
        doca_rdma_bridge_accept,
        doca_rdma_bridge_established,
    }
    "the software device keeps an event's value itself" {
        doca_sync_event_set_addr,
        doca_sync_event_set_doca_buf,
    }
    "no library of the software device makes batches of tasks" {
        doca_task_batch_submit,
        doca_task_batch_try_submit,
        doca_task_batch_get_status,
        doca_task_batch_free -> 0,
        doca_task_batch_get_tasks_num -> 0,
        doca_task_batch_get_ctx -> 0,
        doca_task_batch_get_ctx_user_data -> 0,
        doca_task_batch_set_user_data -> 0,
        doca_task_batch_get_user_data -> 0,
    }
}

/// Queries whose answer is no: as an error code, or with `=> 0` through their second argument.
macro_rules! lacking {
    ($($name:ident,)*) => {export! {$(
        fn $name(_info: Info) {
            Err(NotSupported.because("the software device lacks this capability"))
        }
    )*}};
    ($($name:ident => 0,)*) => {export! {$(
        fn $name(_info: Info, supported: Out<u8>) {
            supported.set(0)
        }
    )*}};
}

lacking! {
    doca_sync_event_cap_is_export_to_gpu_supported,
    doca_sync_event_cap_remote_net_is_export_to_gpu_supported,
}

lacking! {
    doca_devinfo_cap_is_hotplug_manager_supported => 0,
    doca_devinfo_cap_is_notification_moderation_supported => 0,
    doca_devinfo_cap_is_accelerate_resource_reclaim_supported => 0,
    doca_devinfo_rep_cap_is_filter_emulated_supported => 0,
}
