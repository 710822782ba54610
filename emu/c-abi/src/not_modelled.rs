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
    "the software device has no representors" {
        doca_devinfo_rep_get_iface_name,
        doca_devinfo_rep_get_is_hotplug,
        doca_devinfo_rep_get_pci_addr_str,
        doca_devinfo_rep_get_pci_func_type,
        doca_devinfo_rep_get_vhca_id,
        doca_dev_rep_as_devinfo -> 0,
        doca_dev_rep_close,
    }
    "the software device exports nothing over PCI" {
        doca_mmap_export_pci,
        doca_sync_event_add_publisher_location_remote_pci,
        doca_sync_event_add_subscriber_location_remote_pci,
        doca_sync_event_export_to_remote_pci,
        doca_sync_event_create_from_export,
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
    "sync events have no tasks on the software device" {
        doca_sync_event_as_ctx -> 0,
        doca_sync_event_task_get_set_conf,
        doca_sync_event_task_get_alloc_init,
        doca_sync_event_task_get_as_doca_task -> 0,
        doca_sync_event_task_get_set_ret_val_ptr -> 0,
        doca_sync_event_task_get_get_ret_val_ptr -> 0,
        doca_sync_event_task_notify_set_set_conf,
        doca_sync_event_task_notify_set_alloc_init,
        doca_sync_event_task_notify_set_as_doca_task -> 0,
        doca_sync_event_task_notify_set_set_set_val -> 0,
        doca_sync_event_task_notify_set_get_set_val -> 0,
        doca_sync_event_task_notify_add_set_conf,
        doca_sync_event_task_notify_add_alloc_init,
        doca_sync_event_task_notify_add_as_doca_task -> 0,
        doca_sync_event_task_notify_add_set_inc_val -> 0,
        doca_sync_event_task_notify_add_get_inc_val -> 0,
        doca_sync_event_task_notify_add_set_fetched_val_ptr -> 0,
        doca_sync_event_task_notify_add_get_fetched_val_ptr -> 0,
        doca_sync_event_task_wait_eq_set_conf,
        doca_sync_event_task_wait_eq_alloc_init,
        doca_sync_event_task_wait_eq_as_doca_task -> 0,
        doca_sync_event_task_wait_eq_set_wait_val -> 0,
        doca_sync_event_task_wait_eq_get_wait_val -> 0,
        doca_sync_event_task_wait_eq_set_mask -> 0,
        doca_sync_event_task_wait_eq_get_mask -> 0,
        doca_sync_event_task_wait_neq_set_conf,
        doca_sync_event_task_wait_neq_alloc_init,
        doca_sync_event_task_wait_neq_as_doca_task -> 0,
        doca_sync_event_task_wait_neq_set_wait_val -> 0,
        doca_sync_event_task_wait_neq_get_wait_val -> 0,
        doca_sync_event_task_wait_neq_set_mask -> 0,
        doca_sync_event_task_wait_neq_get_mask -> 0,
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
    doca_sync_event_cap_is_export_to_remote_pci_supported,
    doca_sync_event_cap_is_create_from_export_supported,
    doca_sync_event_cap_is_export_to_gpu_supported,
    doca_sync_event_cap_remote_net_is_export_to_gpu_supported,
    doca_sync_event_cap_task_get_is_supported,
    doca_sync_event_cap_task_notify_set_is_supported,
    doca_sync_event_cap_task_notify_add_is_supported,
    doca_sync_event_cap_task_wait_eq_is_supported,
    doca_sync_event_cap_task_wait_neq_is_supported,
}

lacking! {
    doca_devinfo_cap_is_hotplug_manager_supported => 0,
    doca_devinfo_cap_is_notification_moderation_supported => 0,
    doca_devinfo_cap_is_accelerate_resource_reclaim_supported => 0,
    doca_devinfo_rep_cap_is_filter_all_supported => 0,
    doca_devinfo_rep_cap_is_filter_emulated_supported => 0,
    doca_mmap_cap_is_export_pci_supported => 0,
    doca_mmap_cap_is_create_from_export_pci_supported => 0,
}
