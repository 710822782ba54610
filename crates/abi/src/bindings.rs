// Generated from `include/` by `cargo xtask bindgen`.

#[repr(C)]
pub struct FILE([u8; 0]);

#[repr(C)]
#[derive(Default)]
pub struct __IncompleteArrayField<T>(::core::marker::PhantomData<T>, [T; 0]);
impl<T> __IncompleteArrayField<T> {
    #[inline]
    pub const fn new() -> Self {
        __IncompleteArrayField(::core::marker::PhantomData, [])
    }
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self as *const _ as *const T
    }
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self as *mut _ as *mut T
    }
    #[inline]
    pub unsafe fn as_slice(&self, len: usize) -> &[T] {
        unsafe { ::core::slice::from_raw_parts(self.as_ptr(), len) }
    }
    #[inline]
    pub unsafe fn as_mut_slice(&mut self, len: usize) -> &mut [T] {
        unsafe { ::core::slice::from_raw_parts_mut(self.as_mut_ptr(), len) }
    }
}
impl<T> ::core::fmt::Debug for __IncompleteArrayField<T> {
    fn fmt(&self, fmt: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        fmt.write_str("__IncompleteArrayField")
    }
}
pub const DOCA_ARCH_DPU_BF2: u32 = 0;
pub const DOCA_VERSION_MAJOR: u32 = 3;
pub const DOCA_VERSION_MINOR: u32 = 3;
pub const DOCA_VERSION_PATCH: u32 = 0;
pub const DOCA_VERSION_STRING: &::core::ffi::CStr = c"3.3.0000";
pub const DOCA_VERSION_EXACT: u32 = 50528256;
pub const doca_event_invalid_handle: i32 = -1;
pub const DOCA_GID_BYTE_LENGTH: u32 = 16;
pub const DOCA_DEVINFO_VUID_SIZE: u32 = 128;
pub const DOCA_DEVINFO_IPV4_ADDR_SIZE: u32 = 4;
pub const DOCA_DEVINFO_IPV6_ADDR_SIZE: u32 = 16;
pub const DOCA_DEVINFO_MAC_ADDR_SIZE: u32 = 6;
pub const DOCA_DEVINFO_IFACE_NAME_SIZE: u32 = 256;
pub const DOCA_DEVINFO_IBDEV_NAME_SIZE: u32 = 64;
pub const DOCA_DEVINFO_PCI_ADDR_SIZE: u32 = 13;
pub const DOCA_DEVINFO_PCI_BDF_SIZE: u32 = 8;
pub const DOCA_DEVINFO_REP_VUID_SIZE: u32 = 128;
pub const DOCA_DEVINFO_REP_PCI_ADDR_SIZE: u32 = 13;
pub const DOCA_DEVINFO_REP_PCI_BDF_SIZE: u32 = 8;
pub const DOCA_DPA_COMPLETION_LOG_MAX_USER_DATA: u32 = 24;
pub const DOCA_UROM_PLUGIN_NAME_MAX_LEN: u32 = 48;
pub const DPA_EMU_UROM_SELF_DRIVEN: u32 = 1717924657;
pub const DPA_EMU_APP_MAGIC: u64 = 5787197347289190468;
pub const DPA_EMU_APP_VERSION: u32 = 1;
pub type va_list = __builtin_va_list;
pub const DOCA_SUCCESS: doca_error = 0;
pub const DOCA_ERROR_UNKNOWN: doca_error = 1;
pub const DOCA_ERROR_NOT_PERMITTED: doca_error = 2;
pub const DOCA_ERROR_IN_USE: doca_error = 3;
pub const DOCA_ERROR_NOT_SUPPORTED: doca_error = 4;
pub const DOCA_ERROR_AGAIN: doca_error = 5;
pub const DOCA_ERROR_INVALID_VALUE: doca_error = 6;
pub const DOCA_ERROR_NO_MEMORY: doca_error = 7;
pub const DOCA_ERROR_INITIALIZATION: doca_error = 8;
pub const DOCA_ERROR_TIME_OUT: doca_error = 9;
pub const DOCA_ERROR_SHUTDOWN: doca_error = 10;
pub const DOCA_ERROR_CONNECTION_RESET: doca_error = 11;
pub const DOCA_ERROR_CONNECTION_ABORTED: doca_error = 12;
pub const DOCA_ERROR_CONNECTION_INPROGRESS: doca_error = 13;
pub const DOCA_ERROR_NOT_CONNECTED: doca_error = 14;
pub const DOCA_ERROR_NO_LOCK: doca_error = 15;
pub const DOCA_ERROR_NOT_FOUND: doca_error = 16;
pub const DOCA_ERROR_IO_FAILED: doca_error = 17;
pub const DOCA_ERROR_BAD_STATE: doca_error = 18;
pub const DOCA_ERROR_UNSUPPORTED_VERSION: doca_error = 19;
pub const DOCA_ERROR_OPERATING_SYSTEM: doca_error = 20;
pub const DOCA_ERROR_DRIVER: doca_error = 21;
pub const DOCA_ERROR_UNEXPECTED: doca_error = 22;
pub const DOCA_ERROR_ALREADY_EXIST: doca_error = 23;
pub const DOCA_ERROR_FULL: doca_error = 24;
pub const DOCA_ERROR_EMPTY: doca_error = 25;
pub const DOCA_ERROR_IN_PROGRESS: doca_error = 26;
pub const DOCA_ERROR_TOO_BIG: doca_error = 27;
pub const DOCA_ERROR_AUTHENTICATION: doca_error = 28;
pub const DOCA_ERROR_BAD_CONFIG: doca_error = 29;
pub const DOCA_ERROR_SKIPPED: doca_error = 30;
pub type doca_error = ::core::ffi::c_uint;
pub use self::doca_error as doca_error_t;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_log_backend {
    _unused: [u8; 0],
}
pub const DOCA_LOG_LEVEL_DISABLE: doca_log_level = 10;
pub const DOCA_LOG_LEVEL_CRIT: doca_log_level = 20;
pub const DOCA_LOG_LEVEL_ERROR: doca_log_level = 30;
pub const DOCA_LOG_LEVEL_WARNING: doca_log_level = 40;
pub const DOCA_LOG_LEVEL_INFO: doca_log_level = 50;
pub const DOCA_LOG_LEVEL_DEBUG: doca_log_level = 60;
pub const DOCA_LOG_LEVEL_TRACE: doca_log_level = 70;
pub type doca_log_level = ::core::ffi::c_uint;
pub type log_flush_callback = ::core::option::Option<
    unsafe extern "C" fn(buffer: *mut ::core::ffi::c_char),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_argp_cmd {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_argp_param {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dev {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dev_rep {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_devinfo {
    _unused: [u8; 0],
}
pub const DOCA_ARGP_TYPE_UNKNOWN: doca_argp_type = 0;
pub const DOCA_ARGP_TYPE_STRING: doca_argp_type = 1;
pub const DOCA_ARGP_TYPE_INT: doca_argp_type = 2;
pub const DOCA_ARGP_TYPE_BOOLEAN: doca_argp_type = 3;
pub const DOCA_ARGP_TYPE_DEVICE: doca_argp_type = 4;
pub const DOCA_ARGP_TYPE_DEVICE_REP: doca_argp_type = 5;
pub const DOCA_ARGP_TYPE_DOUBLE: doca_argp_type = 6;
pub const DOCA_ARGP_TYPE_JSON_OBJ: doca_argp_type = 4;
pub type doca_argp_type = ::core::ffi::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_argp_device_ctx {
    pub dev: *mut doca_dev,
    pub devargs: *const ::core::ffi::c_char,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_argp_device_rep_ctx {
    pub dev_ctx: doca_argp_device_ctx,
    pub dev_rep: *mut doca_dev_rep,
}
pub type doca_argp_param_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        value: *mut ::core::ffi::c_void,
        config: *mut ::core::ffi::c_void,
    ) -> doca_error_t,
>;
pub type doca_argp_validation_cb_t = ::core::option::Option<
    unsafe extern "C" fn(config: *mut ::core::ffi::c_void) -> doca_error_t,
>;
pub type doca_argp_cmd_cb_t = ::core::option::Option<
    unsafe extern "C" fn(config: *mut ::core::ffi::c_void) -> doca_error_t,
>;
pub type doca_argp_dpdk_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        argc: ::core::ffi::c_int,
        argv: *mut *mut ::core::ffi::c_char,
    ) -> doca_error_t,
>;
pub type doca_argp_logger_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        level: doca_log_level,
        format: *const ::core::ffi::c_char,
        values: *mut __va_list_tag,
    ) -> doca_error_t,
>;
pub type doca_argp_dev_open_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        info: *mut doca_devinfo,
        user: *mut ::core::ffi::c_void,
        dev: *mut *mut doca_dev,
    ) -> doca_error_t,
>;
pub type doca_be16_t = u16;
pub type doca_be32_t = u32;
pub type doca_be64_t = u64;
pub type doca_event_handle_t = ::core::ffi::c_int;
pub type doca_notification_handle_t = doca_event_handle_t;
#[repr(C)]
#[derive(Copy, Clone)]
pub union doca_data {
    pub ptr: *mut ::core::ffi::c_void,
    pub u64_: u64,
}
pub const DOCA_ACCESS_FLAG_LOCAL_READ_ONLY: doca_access_flag = 0;
pub const DOCA_ACCESS_FLAG_LOCAL_READ_WRITE: doca_access_flag = 1;
pub const DOCA_ACCESS_FLAG_RDMA_READ: doca_access_flag = 2;
pub const DOCA_ACCESS_FLAG_RDMA_WRITE: doca_access_flag = 4;
pub const DOCA_ACCESS_FLAG_RDMA_ATOMIC: doca_access_flag = 8;
pub const DOCA_ACCESS_FLAG_PCI_READ_ONLY: doca_access_flag = 16;
pub const DOCA_ACCESS_FLAG_PCI_READ_WRITE: doca_access_flag = 32;
pub const DOCA_ACCESS_FLAG_PCI_RELAXED_ORDERING: doca_access_flag = 64;
pub type doca_access_flag = ::core::ffi::c_uint;
pub const DOCA_MTU_SIZE_256_BYTES: doca_mtu_size = 0;
pub const DOCA_MTU_SIZE_512_BYTES: doca_mtu_size = 1;
pub const DOCA_MTU_SIZE_1K_BYTES: doca_mtu_size = 2;
pub const DOCA_MTU_SIZE_2K_BYTES: doca_mtu_size = 3;
pub const DOCA_MTU_SIZE_4K_BYTES: doca_mtu_size = 4;
pub const DOCA_MTU_SIZE_RAW_ETHERNET: doca_mtu_size = 5;
pub type doca_mtu_size = ::core::ffi::c_uint;
pub const DOCA_PCI_FUNC_TYPE_PF: doca_pci_func_type = 0;
pub const DOCA_PCI_FUNC_TYPE_VF: doca_pci_func_type = 1;
pub const DOCA_PCI_FUNC_TYPE_SF: doca_pci_func_type = 2;
pub type doca_pci_func_type = ::core::ffi::c_uint;
pub const DOCA_GPU_MEM_TYPE_GPU: doca_gpu_mem_type = 0;
pub const DOCA_GPU_MEM_TYPE_GPU_CPU: doca_gpu_mem_type = 1;
pub const DOCA_GPU_MEM_TYPE_CPU_GPU: doca_gpu_mem_type = 2;
pub type doca_gpu_mem_type = ::core::ffi::c_uint;
pub const DOCA_ETH_WAIT_ON_TIME_TYPE_NONE: doca_eth_wait_on_time_type = 0;
pub const DOCA_ETH_WAIT_ON_TIME_TYPE_NATIVE: doca_eth_wait_on_time_type = 1;
pub const DOCA_ETH_WAIT_ON_TIME_TYPE_DPDK: doca_eth_wait_on_time_type = 2;
pub type doca_eth_wait_on_time_type = ::core::ffi::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_gather_list {
    pub addr: *mut ::core::ffi::c_void,
    pub len: u64,
    pub next: *mut doca_gather_list,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_buf {
    _unused: [u8; 0],
}
pub type doca_dpa_dev_t = u64;
pub type doca_dpa_dev_uintptr_t = u64;
pub type doca_dpa_dev_hash_table_t = u64;
pub type doca_dpa_dev_completion_t = u64;
pub type doca_dpa_dev_completion_element_t = u64;
pub type doca_dpa_dev_async_ops_t = u64;
pub type doca_dpa_dev_notification_completion_t = u64;
pub type doca_dpa_dev_rdma_t = u64;
pub type doca_dpa_dev_sync_event_t = u64;
pub type doca_dpa_dev_sync_event_remote_net_t = u64;
pub type doca_dpa_dev_buf_t = u64;
pub type doca_dpa_dev_buf_arr_t = u64;
pub type doca_dpa_dev_comch_producer_t = u64;
pub type doca_dpa_dev_comch_consumer_t = u64;
pub type doca_dpa_dev_comch_consumer_completion_t = u64;
pub type doca_dpa_dev_comch_consumer_completion_element_t = u64;
pub type doca_dpa_dev_mmap_t = u32;
pub const DOCA_DPA_DEV_LOG_LEVEL_DISABLE: doca_dpa_dev_log_level = 10;
pub const DOCA_DPA_DEV_LOG_LEVEL_ERROR: doca_dpa_dev_log_level = 30;
pub const DOCA_DPA_DEV_LOG_LEVEL_WARNING: doca_dpa_dev_log_level = 40;
pub const DOCA_DPA_DEV_LOG_LEVEL_INFO: doca_dpa_dev_log_level = 50;
pub const DOCA_DPA_DEV_LOG_LEVEL_DEBUG: doca_dpa_dev_log_level = 60;
pub type doca_dpa_dev_log_level = ::core::ffi::c_uint;
pub use self::doca_dpa_dev_log_level as doca_dpa_dev_log_level_t;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_buf_arr {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_gpu {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_gpu_buf_arr {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_mmap {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_buf_inventory {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_buf_pool {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_client {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_connection {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_event_connection_status_changed {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_event_consumer {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_event_msg_recv {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_server {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_task_send {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_ctx {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_task {
    _unused: [u8; 0],
}
pub const DOCA_COMCH_COUNTER_SENT_MESSAGES: doca_comch_counter = 1;
pub const DOCA_COMCH_COUNTER_SENT_BYTES: doca_comch_counter = 2;
pub const DOCA_COMCH_COUNTER_RECV_MESSAGES: doca_comch_counter = 3;
pub const DOCA_COMCH_COUNTER_RECV_BYTES: doca_comch_counter = 4;
pub type doca_comch_counter = ::core::ffi::c_uint;
pub type doca_comch_task_send_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_comch_task_send,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
pub type doca_comch_event_msg_recv_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        event: *mut doca_comch_event_msg_recv,
        message: *mut u8,
        len: u32,
        connection: *mut doca_comch_connection,
    ),
>;
pub type doca_comch_event_connection_status_changed_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        event: *mut doca_comch_event_connection_status_changed,
        connection: *mut doca_comch_connection,
        has_succeeded: u8,
    ),
>;
pub type doca_comch_event_consumer_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        event: *mut doca_comch_event_consumer,
        connection: *mut doca_comch_connection,
        id: u32,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_consumer {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_consumer_completion {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_consumer_task_post_recv {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_thread {
    _unused: [u8; 0],
}
pub type doca_comch_consumer_task_post_recv_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_comch_consumer_task_post_recv,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_msgq {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_producer {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_comch_producer_task_send {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_completion {
    _unused: [u8; 0],
}
pub type doca_comch_producer_task_send_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_comch_producer_task_send,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
pub const DOCA_CTX_STATE_IDLE: doca_ctx_states = 0;
pub const DOCA_CTX_STATE_STARTING: doca_ctx_states = 1;
pub const DOCA_CTX_STATE_RUNNING: doca_ctx_states = 2;
pub const DOCA_CTX_STATE_STOPPING: doca_ctx_states = 3;
pub type doca_ctx_states = ::core::ffi::c_uint;
pub type doca_ctx_state_changed_callback_t = ::core::option::Option<
    unsafe extern "C" fn(
        ctx_data: doca_data,
        ctx: *mut doca_ctx,
        from: doca_ctx_states,
        to: doca_ctx_states,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_devinfo_rep {
    _unused: [u8; 0],
}
pub const DOCA_DEVINFO_REP_FILTER_ALL: doca_devinfo_rep_filter = 0;
pub const DOCA_DEVINFO_REP_FILTER_NET: doca_devinfo_rep_filter = 2;
pub const DOCA_DEVINFO_REP_FILTER_EMULATED: doca_devinfo_rep_filter = 4;
pub type doca_devinfo_rep_filter = ::core::ffi::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dma {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dma_task_memcpy {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_gpu_dma {
    _unused: [u8; 0],
}
pub type doca_dma_task_memcpy_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_dma_task_memcpy,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_app {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_async_ops {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_eu_affinity {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_hash_table {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_notification_completion {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_tg {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_sync_event {
    _unused: [u8; 0],
}
pub type doca_dpa_func_t = ::core::option::Option<unsafe extern "C" fn()>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_graph {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_graph_instance {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_graph_node {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_pe {
    _unused: [u8; 0],
}
pub type doca_graph_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        instance: *mut doca_graph_instance,
        instance_data: doca_data,
        graph_data: doca_data,
    ),
>;
pub type doca_graph_user_node_cb_t = ::core::option::Option<
    unsafe extern "C" fn(cookie: *mut ::core::ffi::c_void) -> doca_error_t,
>;
pub type doca_mmap_memrange_free_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        address: *mut ::core::ffi::c_void,
        size: usize,
        user: *mut ::core::ffi::c_void,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_mmap_advise {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_mmap_advise_task_invalidate_cache {
    _unused: [u8; 0],
}
pub type doca_mmap_advise_task_invalidate_cache_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_mmap_advise_task_invalidate_cache,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_task_batch {
    _unused: [u8; 0],
}
pub const DOCA_TASK_SUBMIT_FLAG_NONE: doca_task_submit_flag = 0;
pub const DOCA_TASK_SUBMIT_FLAG_FLUSH: doca_task_submit_flag = 1;
pub const DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS: doca_task_submit_flag = 2;
pub type doca_task_submit_flag = ::core::ffi::c_uint;
pub const DOCA_PE_EVENT_MODE_PROGRESS_SELECTIVE: doca_pe_event_mode = 0;
pub const DOCA_PE_EVENT_MODE_PROGRESS_ALL: doca_pe_event_mode = 1;
pub type doca_pe_event_mode = ::core::ffi::c_uint;
pub type doca_task_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(task: *mut doca_task, task_data: doca_data, ctx_data: doca_data),
>;
pub const DOCA_TASK_BATCH_MAX_TASKS_NUMBER_16: doca_task_batch_max_tasks_number = 0;
pub const DOCA_TASK_BATCH_MAX_TASKS_NUMBER_32: doca_task_batch_max_tasks_number = 1;
pub const DOCA_TASK_BATCH_MAX_TASKS_NUMBER_64: doca_task_batch_max_tasks_number = 2;
pub const DOCA_TASK_BATCH_MAX_TASKS_NUMBER_128: doca_task_batch_max_tasks_number = 3;
pub type doca_task_batch_max_tasks_number = ::core::ffi::c_uint;
pub const DOCA_EVENT_BATCH_EVENTS_NUMBER_1: doca_event_batch_events_number = 0;
pub const DOCA_EVENT_BATCH_EVENTS_NUMBER_2: doca_event_batch_events_number = 1;
pub const DOCA_EVENT_BATCH_EVENTS_NUMBER_4: doca_event_batch_events_number = 2;
pub const DOCA_EVENT_BATCH_EVENTS_NUMBER_8: doca_event_batch_events_number = 3;
pub const DOCA_EVENT_BATCH_EVENTS_NUMBER_16: doca_event_batch_events_number = 4;
pub const DOCA_EVENT_BATCH_EVENTS_NUMBER_32: doca_event_batch_events_number = 5;
pub const DOCA_EVENT_BATCH_EVENTS_NUMBER_64: doca_event_batch_events_number = 6;
pub const DOCA_EVENT_BATCH_EVENTS_NUMBER_128: doca_event_batch_events_number = 7;
pub type doca_event_batch_events_number = ::core::ffi::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_connection {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_sync_event_remote_net {
    _unused: [u8; 0],
}
pub const DOCA_RDMA_OPCODE_RECV_SEND: doca_rdma_opcode = 0;
pub const DOCA_RDMA_OPCODE_RECV_SEND_WITH_IMM: doca_rdma_opcode = 1;
pub const DOCA_RDMA_OPCODE_RECV_WRITE_WITH_IMM: doca_rdma_opcode = 2;
pub type doca_rdma_opcode = ::core::ffi::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_receive {
    _unused: [u8; 0],
}
pub type doca_rdma_task_receive_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_receive,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_send {
    _unused: [u8; 0],
}
pub type doca_rdma_task_send_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_send,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_send_imm {
    _unused: [u8; 0],
}
pub type doca_rdma_task_send_imm_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_send_imm,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_read {
    _unused: [u8; 0],
}
pub type doca_rdma_task_read_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_read,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_write {
    _unused: [u8; 0],
}
pub type doca_rdma_task_write_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_write,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_write_imm {
    _unused: [u8; 0],
}
pub type doca_rdma_task_write_imm_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_write_imm,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_atomic_cmp_swp {
    _unused: [u8; 0],
}
pub type doca_rdma_task_atomic_cmp_swp_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_atomic_cmp_swp,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_atomic_fetch_add {
    _unused: [u8; 0],
}
pub type doca_rdma_task_atomic_fetch_add_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_atomic_fetch_add,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_remote_net_sync_event_get {
    _unused: [u8; 0],
}
pub type doca_rdma_task_remote_net_sync_event_get_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_remote_net_sync_event_get,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_remote_net_sync_event_notify_set {
    _unused: [u8; 0],
}
pub type doca_rdma_task_remote_net_sync_event_notify_set_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_set,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_task_remote_net_sync_event_notify_add {
    _unused: [u8; 0],
}
pub type doca_rdma_task_remote_net_sync_event_notify_add_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_add,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_gpu_dev_rdma {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct rdma_cm_id {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_addr {
    _unused: [u8; 0],
}
pub const DOCA_RDMA_TRANSPORT_TYPE_RC: doca_rdma_transport_type = 0;
pub const DOCA_RDMA_TRANSPORT_TYPE_DC: doca_rdma_transport_type = 1;
pub type doca_rdma_transport_type = ::core::ffi::c_uint;
pub const DOCA_RDMA_ADDR_TYPE_IPv4: doca_rdma_addr_type = 0;
pub const DOCA_RDMA_ADDR_TYPE_IPv6: doca_rdma_addr_type = 1;
pub const DOCA_RDMA_ADDR_TYPE_GID: doca_rdma_addr_type = 2;
pub type doca_rdma_addr_type = ::core::ffi::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_rdma_gid {
    pub raw: [u8; 16usize],
}
pub type doca_rdma_connection_request_cb_t = ::core::option::Option<
    unsafe extern "C" fn(connection: *mut doca_rdma_connection, ctx_data: doca_data),
>;
pub type doca_rdma_connection_established_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        connection: *mut doca_rdma_connection,
        connection_data: doca_data,
        ctx_data: doca_data,
    ),
>;
pub type doca_rdma_connection_failure_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        connection: *mut doca_rdma_connection,
        connection_data: doca_data,
        ctx_data: doca_data,
    ),
>;
pub type doca_rdma_connection_disconnection_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        connection: *mut doca_rdma_connection,
        connection_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_sync_event_task_get {
    _unused: [u8; 0],
}
pub type doca_sync_event_task_get_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_sync_event_task_get,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_sync_event_task_notify_set {
    _unused: [u8; 0],
}
pub type doca_sync_event_task_notify_set_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_sync_event_task_notify_set,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_sync_event_task_notify_add {
    _unused: [u8; 0],
}
pub type doca_sync_event_task_notify_add_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_sync_event_task_notify_add,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_sync_event_task_wait_eq {
    _unused: [u8; 0],
}
pub type doca_sync_event_task_wait_eq_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_sync_event_task_wait_eq,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_sync_event_task_wait_neq {
    _unused: [u8; 0],
}
pub type doca_sync_event_task_wait_neq_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_sync_event_task_wait_neq,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_dpa_sync_event {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_gpu_sync_event {
    _unused: [u8; 0],
}
pub type doca_gpu_dev_sync_event_t = u64;
pub type doca_gpu_dev_sync_event_remote_net_t = u64;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct ucs_list_link {
    pub prev: *mut ucs_list_link,
    pub next: *mut ucs_list_link,
}
pub type ucs_list_link_t = ucs_list_link;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_urom_service_plugin_info {
    pub id: u64,
    pub version: u64,
    pub plugin_name: [::core::ffi::c_char; 48usize],
}
#[repr(C)]
#[derive(Debug)]
pub struct urom_worker_cmd {
    pub type_: u64,
    pub urom_context: u64,
    pub len: u64,
    pub plugin_cmd: __IncompleteArrayField<u8>,
}
#[repr(C)]
#[derive(Debug)]
pub struct urom_worker_cmd_desc {
    pub entry: ucs_list_link_t,
    pub dest_id: u64,
    pub worker_cmd: urom_worker_cmd,
}
#[repr(C)]
#[derive(Debug)]
pub struct urom_worker_notify {
    pub type_: u64,
    pub urom_context: u64,
    pub len: u64,
    pub status: doca_error_t,
    pub reserved: u32,
    pub plugin_notif: __IncompleteArrayField<u8>,
}
#[repr(C)]
#[derive(Debug)]
pub struct urom_worker_notif_desc {
    pub entry: ucs_list_link_t,
    pub dest_id: u64,
    pub worker_notif: urom_worker_notify,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct urom_plugin_iface {
    pub __doca_api_version: usize,
    pub open: ::core::option::Option<
        unsafe extern "C" fn(ctx: *mut urom_worker_ctx) -> doca_error_t,
    >,
    pub close: ::core::option::Option<unsafe extern "C" fn(ctx: *mut urom_worker_ctx)>,
    pub addr: ::core::option::Option<
        unsafe extern "C" fn(
            ctx: *mut urom_worker_ctx,
            address: *mut ::core::ffi::c_void,
            len: *mut usize,
        ) -> doca_error_t,
    >,
    pub worker_cmd: ::core::option::Option<
        unsafe extern "C" fn(
            ctx: *mut urom_worker_ctx,
            commands: *mut ucs_list_link_t,
        ) -> doca_error_t,
    >,
    pub progress: ::core::option::Option<
        unsafe extern "C" fn(
            ctx: *mut urom_worker_ctx,
            notifications: *mut ucs_list_link_t,
        ) -> doca_error_t,
    >,
    pub notif_pack: ::core::option::Option<
        unsafe extern "C" fn(
            notification: *mut urom_worker_notify,
            len: *mut usize,
            packed: *mut ::core::ffi::c_void,
        ) -> doca_error_t,
    >,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct urom_domain_lookups_iface {
    pub addr_lookup: ::core::option::Option<
        unsafe extern "C" fn(
            ctx: *mut urom_worker_ctx,
            worker: u64,
            address: *mut *mut ::core::ffi::c_void,
        ) -> doca_error_t,
    >,
    pub seg_lookup: ::core::option::Option<
        unsafe extern "C" fn(
            ctx: *mut urom_worker_ctx,
            worker: u64,
            va: u64,
            seg: *mut ::core::ffi::c_int,
        ) -> doca_error_t,
    >,
    pub memh_lookup: ::core::option::Option<
        unsafe extern "C" fn(
            ctx: *mut urom_worker_ctx,
            worker: u64,
            seg: ::core::ffi::c_int,
            len: *mut usize,
            memh: *mut *mut ::core::ffi::c_void,
        ) -> doca_error_t,
    >,
    pub mkey_lookup: ::core::option::Option<
        unsafe extern "C" fn(
            ctx: *mut urom_worker_ctx,
            worker: u64,
            seg: ::core::ffi::c_int,
            len: *mut usize,
            mkey: *mut *mut ::core::ffi::c_void,
        ) -> doca_error_t,
    >,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct urom_worker_ctx {
    pub iface: urom_plugin_iface,
    pub domain_iface: urom_domain_lookups_iface,
    pub plugin_ctx: *mut ::core::ffi::c_void,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct ucs_cpu_set_t {
    pub ucs_bits: [::core::ffi::c_ulong; 16usize],
}
pub type doca_cpu_set_t = ucs_cpu_set_t;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_urom_domain {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_urom_service {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_urom_service_get_workers_by_gid_task {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_urom_worker {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_urom_worker_cmd_task {
    _unused: [u8; 0],
}
pub type doca_urom_worker_cmd_task_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_urom_worker_cmd_task,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
pub type doca_urom_service_get_workers_by_gid_task_completion_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        task: *mut doca_urom_service_get_workers_by_gid_task,
        task_data: doca_data,
        ctx_data: doca_data,
    ),
>;
pub type doca_urom_domain_allgather_cb_t = ::core::option::Option<
    unsafe extern "C" fn(
        sent: *mut ::core::ffi::c_void,
        received: *mut ::core::ffi::c_void,
        len: usize,
        coll_info: *mut ::core::ffi::c_void,
        request: *mut *mut ::core::ffi::c_void,
    ) -> doca_error_t,
>;
pub type doca_urom_domain_req_test_cb_t = ::core::option::Option<
    unsafe extern "C" fn(request: *mut ::core::ffi::c_void) -> doca_error_t,
>;
pub type doca_urom_domain_req_free_cb_t = ::core::option::Option<
    unsafe extern "C" fn(request: *mut ::core::ffi::c_void) -> doca_error_t,
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct doca_urom_domain_oob_coll {
    pub allgather: doca_urom_domain_allgather_cb_t,
    pub req_test: doca_urom_domain_req_test_cb_t,
    pub req_free: doca_urom_domain_req_free_cb_t,
    pub coll_info: *mut ::core::ffi::c_void,
    pub n_oob_indexes: u32,
    pub oob_index: u32,
}
pub type dpa_emu_log_callback_t = ::core::option::Option<
    unsafe extern "C" fn(level: u32, text: *const ::core::ffi::c_char),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct dpa_emu_entry {
    pub key: ::core::option::Option<unsafe extern "C" fn()>,
    pub pack: ::core::option::Option<
        unsafe extern "C" fn(list: *mut ::core::ffi::c_void, words: *mut u64),
    >,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct dpa_emu_app {
    pub magic: u64,
    pub version: u32,
    pub entry_count: u32,
    pub entries: *const dpa_emu_entry,
    pub image: *const u8,
    pub image_size: usize,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct flexio_resource {
    _unused: [u8; 0],
}
pub const FLEXIO_STATUS_SUCCESS: flexio_status = 0;
pub const FLEXIO_STATUS_FAILED: flexio_status = 1;
pub type flexio_status = ::core::ffi::c_uint;
pub type __builtin_va_list = [__va_list_tag; 1usize];
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct __va_list_tag {
    pub gp_offset: ::core::ffi::c_uint,
    pub fp_offset: ::core::ffi::c_uint,
    pub overflow_arg_area: *mut ::core::ffi::c_void,
    pub reg_save_area: *mut ::core::ffi::c_void,
}
unsafe extern "C" {
    pub fn doca_version_runtime() -> *const ::core::ffi::c_char;
    pub fn doca_error_get_name(error: doca_error_t) -> *const ::core::ffi::c_char;
    pub fn doca_error_get_descr(error: doca_error_t) -> *const ::core::ffi::c_char;
    pub fn doca_log(
        level: u32,
        source: ::core::ffi::c_int,
        file: *const ::core::ffi::c_char,
        line: ::core::ffi::c_int,
        function: *const ::core::ffi::c_char,
        format: *const ::core::ffi::c_char,
        ...
    ) -> doca_error_t;
    pub fn doca_log_register_source(
        name: *const ::core::ffi::c_char,
        source: *mut ::core::ffi::c_int,
    ) -> doca_error_t;
    pub fn doca_log_unregister_source(source: ::core::ffi::c_int) -> doca_error_t;
    pub fn doca_log_backend_create_standard() -> doca_error_t;
    pub fn doca_log_backend_create_with_file(
        file: *mut FILE,
        backend: *mut *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_create_with_fd(
        fd: ::core::ffi::c_int,
        backend: *mut *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_create_with_file_sdk(
        file: *mut FILE,
        backend: *mut *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_create_with_fd_sdk(
        fd: ::core::ffi::c_int,
        backend: *mut *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_create_with_buf(
        buffer: *mut ::core::ffi::c_char,
        size: usize,
        flush: log_flush_callback,
        backend: *mut *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_create_with_buf_sdk(
        buffer: *mut ::core::ffi::c_char,
        size: usize,
        flush: log_flush_callback,
        backend: *mut *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_create_with_syslog(
        name: *const ::core::ffi::c_char,
        backend: *mut *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_create_with_syslog_sdk(
        name: *const ::core::ffi::c_char,
        backend: *mut *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_set_sdk_level(
        backend: *mut doca_log_backend,
        level: u32,
    ) -> doca_error_t;
    pub fn doca_log_backend_set_level_lower_limit(
        backend: *mut doca_log_backend,
        level: u32,
    ) -> doca_error_t;
    pub fn doca_log_backend_set_level_upper_limit(
        backend: *mut doca_log_backend,
        level: u32,
    ) -> doca_error_t;
    pub fn doca_log_backend_set_level_lower_limit_strict(
        backend: *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_backend_set_level_upper_limit_strict(
        backend: *mut doca_log_backend,
    ) -> doca_error_t;
    pub fn doca_log_level_set_global_lower_limit(level: u32) -> doca_error_t;
    pub fn doca_log_level_get_global_lower_limit() -> u32;
    pub fn doca_log_level_set_global_upper_limit(level: u32) -> doca_error_t;
    pub fn doca_log_level_get_global_upper_limit() -> u32;
    pub fn doca_log_level_set_global_sdk_limit(level: u32) -> doca_error_t;
    pub fn doca_log_level_get_global_sdk_limit() -> u32;
    pub fn doca_argp_init(
        name: *const ::core::ffi::c_char,
        config: *mut ::core::ffi::c_void,
    ) -> doca_error_t;
    pub fn doca_argp_param_create(param: *mut *mut doca_argp_param) -> doca_error_t;
    pub fn doca_argp_param_destroy(param: *mut doca_argp_param) -> doca_error_t;
    pub fn doca_argp_param_set_short_name(
        param: *mut doca_argp_param,
        name: *const ::core::ffi::c_char,
    );
    pub fn doca_argp_param_set_long_name(
        param: *mut doca_argp_param,
        name: *const ::core::ffi::c_char,
    );
    pub fn doca_argp_param_set_arguments(
        param: *mut doca_argp_param,
        text: *const ::core::ffi::c_char,
    );
    pub fn doca_argp_param_set_description(
        param: *mut doca_argp_param,
        text: *const ::core::ffi::c_char,
    );
    pub fn doca_argp_param_set_callback(
        param: *mut doca_argp_param,
        callback: doca_argp_param_cb_t,
    );
    pub fn doca_argp_param_set_type(param: *mut doca_argp_param, kind: doca_argp_type);
    pub fn doca_argp_param_set_mandatory(param: *mut doca_argp_param);
    pub fn doca_argp_param_set_multiplicity(param: *mut doca_argp_param);
    pub fn doca_argp_param_set_cli_only(param: *mut doca_argp_param);
    pub fn doca_argp_param_set_hidden(param: *mut doca_argp_param);
    pub fn doca_argp_register_param(param: *mut doca_argp_param) -> doca_error_t;
    pub fn doca_argp_register_version_callback(
        callback: doca_argp_param_cb_t,
    ) -> doca_error_t;
    pub fn doca_argp_register_validation_callback(
        callback: doca_argp_validation_cb_t,
    ) -> doca_error_t;
    pub fn doca_argp_start(
        argc: ::core::ffi::c_int,
        argv: *mut *mut ::core::ffi::c_char,
    ) -> doca_error_t;
    pub fn doca_argp_usage();
    pub fn doca_argp_get_log_level(level: *mut ::core::ffi::c_int) -> doca_error_t;
    pub fn doca_argp_get_sdk_log_level(level: *mut ::core::ffi::c_int) -> doca_error_t;
    pub fn doca_argp_destroy() -> doca_error_t;
    pub fn doca_argp_param_set_singular(param: *mut doca_argp_param);
    pub fn doca_argp_param_set_inherited(param: *mut doca_argp_param);
    pub fn doca_argp_cmd_create(command: *mut *mut doca_argp_cmd) -> doca_error_t;
    pub fn doca_argp_cmd_destroy(command: *mut doca_argp_cmd) -> doca_error_t;
    pub fn doca_argp_cmd_set_name(
        command: *mut doca_argp_cmd,
        name: *const ::core::ffi::c_char,
    );
    pub fn doca_argp_cmd_set_description(
        command: *mut doca_argp_cmd,
        text: *const ::core::ffi::c_char,
    );
    pub fn doca_argp_cmd_set_callback(
        command: *mut doca_argp_cmd,
        callback: doca_argp_cmd_cb_t,
    );
    pub fn doca_argp_cmd_set_hidden(command: *mut doca_argp_cmd);
    pub fn doca_argp_cmd_register_param(
        command: *mut doca_argp_cmd,
        param: *mut doca_argp_param,
    ) -> doca_error_t;
    pub fn doca_argp_cmd_register_cmd(
        command: *mut doca_argp_cmd,
        below: *mut doca_argp_cmd,
    ) -> doca_error_t;
    pub fn doca_argp_register_cmd(command: *mut doca_argp_cmd) -> doca_error_t;
    pub fn doca_argp_set_dpdk_program(callback: doca_argp_dpdk_cb_t);
    pub fn doca_argp_register_logger_callback(
        callback: doca_argp_logger_cb_t,
    ) -> doca_error_t;
    pub fn doca_argp_disable_logger_callback() -> doca_error_t;
    pub fn doca_argp_register_dev_open_callback(
        callback: doca_argp_dev_open_cb_t,
        user: *mut ::core::ffi::c_void,
    ) -> doca_error_t;
    pub fn doca_buf_get_head(
        buf: *const doca_buf,
        head: *mut *mut ::core::ffi::c_void,
    ) -> doca_error_t;
    pub fn doca_buf_get_len(buf: *const doca_buf, len: *mut usize) -> doca_error_t;
    pub fn doca_buf_get_data(
        buf: *const doca_buf,
        data: *mut *mut ::core::ffi::c_void,
    ) -> doca_error_t;
    pub fn doca_buf_get_data_len(buf: *const doca_buf, len: *mut usize) -> doca_error_t;
    pub fn doca_buf_set_data(
        buf: *mut doca_buf,
        data: *mut ::core::ffi::c_void,
        len: usize,
    ) -> doca_error_t;
    pub fn doca_buf_set_data_len(buf: *mut doca_buf, len: usize) -> doca_error_t;
    pub fn doca_buf_reset_data_len(buf: *mut doca_buf) -> doca_error_t;
    pub fn doca_buf_inc_refcount(buf: *mut doca_buf, count: *mut u16) -> doca_error_t;
    pub fn doca_buf_dec_refcount(buf: *mut doca_buf, count: *mut u16) -> doca_error_t;
    pub fn doca_buf_get_refcount(buf: *const doca_buf, count: *mut u16) -> doca_error_t;
    pub fn doca_buf_chain_list(
        first: *mut doca_buf,
        second: *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_buf_chain_list_tail(
        first: *mut doca_buf,
        last: *mut doca_buf,
        second: *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_buf_unchain_list(
        first: *mut doca_buf,
        second: *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_buf_get_next_in_list(
        buf: *mut doca_buf,
        next: *mut *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_buf_get_last_in_list(
        buf: *mut doca_buf,
        last: *mut *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_buf_get_list_len(buf: *const doca_buf, len: *mut u32) -> doca_error_t;
    pub fn doca_buf_is_first_in_list(
        buf: *const doca_buf,
        answer: *mut u8,
    ) -> doca_error_t;
    pub fn doca_buf_is_last_in_list(
        buf: *const doca_buf,
        answer: *mut u8,
    ) -> doca_error_t;
    pub fn doca_buf_is_in_list(buf: *const doca_buf, answer: *mut u8) -> doca_error_t;
    pub fn doca_buf_arr_create(
        count: usize,
        array: *mut *mut doca_buf_arr,
    ) -> doca_error_t;
    pub fn doca_buf_arr_set_params(
        array: *mut doca_buf_arr,
        mmap: *mut doca_mmap,
        size: usize,
        offset: u64,
    ) -> doca_error_t;
    pub fn doca_buf_arr_set_target_dpa(
        array: *mut doca_buf_arr,
        dpa: *mut doca_dpa,
    ) -> doca_error_t;
    pub fn doca_buf_arr_start(array: *mut doca_buf_arr) -> doca_error_t;
    pub fn doca_buf_arr_get_dpa_handle(
        array: *const doca_buf_arr,
        handle: *mut doca_dpa_dev_buf_arr_t,
    ) -> doca_error_t;
    pub fn doca_buf_arr_stop(array: *mut doca_buf_arr) -> doca_error_t;
    pub fn doca_buf_arr_destroy(array: *mut doca_buf_arr) -> doca_error_t;
    pub fn doca_buf_arr_set_target_gpu(
        array: *mut doca_buf_arr,
        gpu: *mut doca_gpu,
    ) -> doca_error_t;
    pub fn doca_buf_arr_get_gpu_handle(
        array: *const doca_buf_arr,
        handle: *mut *mut doca_gpu_buf_arr,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_create(
        size: usize,
        inventory: *mut *mut doca_buf_inventory,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_start(inventory: *mut doca_buf_inventory) -> doca_error_t;
    pub fn doca_buf_inventory_stop(inventory: *mut doca_buf_inventory) -> doca_error_t;
    pub fn doca_buf_inventory_destroy(
        inventory: *mut doca_buf_inventory,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_expand(
        inventory: *mut doca_buf_inventory,
        more: u32,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_get_num_elements(
        inventory: *const doca_buf_inventory,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_get_num_free_elements(
        inventory: *const doca_buf_inventory,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_set_user_data(
        inventory: *mut doca_buf_inventory,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_get_user_data(
        inventory: *const doca_buf_inventory,
        user_data: *mut doca_data,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_buf_get_by_args(
        inventory: *mut doca_buf_inventory,
        mmap: *mut doca_mmap,
        head: *mut ::core::ffi::c_void,
        len: usize,
        data: *mut ::core::ffi::c_void,
        data_len: usize,
        buf: *mut *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_buf_dup(
        inventory: *mut doca_buf_inventory,
        original: *const doca_buf,
        buf: *mut *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_buf_inventory_buf_reuse_by_args(
        buf: *mut doca_buf,
        start: *mut ::core::ffi::c_void,
        len: usize,
        data: *mut ::core::ffi::c_void,
        data_len: usize,
    ) -> doca_error_t;
    pub fn doca_buf_pool_create(
        count: usize,
        size: usize,
        mmap: *const doca_mmap,
        pool: *mut *mut doca_buf_pool,
    ) -> doca_error_t;
    pub fn doca_buf_pool_destroy(pool: *mut doca_buf_pool) -> doca_error_t;
    pub fn doca_buf_pool_start(pool: *mut doca_buf_pool) -> doca_error_t;
    pub fn doca_buf_pool_stop(pool: *mut doca_buf_pool) -> doca_error_t;
    pub fn doca_buf_pool_set_element_alignment(
        pool: *mut doca_buf_pool,
        alignment: usize,
    ) -> doca_error_t;
    pub fn doca_buf_pool_get_element_alignment(
        pool: *const doca_buf_pool,
        alignment: *mut usize,
    ) -> doca_error_t;
    pub fn doca_buf_pool_set_user_data(
        pool: *mut doca_buf_pool,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_buf_pool_get_user_data(
        pool: *const doca_buf_pool,
        user_data: *mut doca_data,
    ) -> doca_error_t;
    pub fn doca_buf_pool_get_num_elements(
        pool: *const doca_buf_pool,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_buf_pool_get_num_free_elements(
        pool: *const doca_buf_pool,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_buf_pool_buf_alloc(
        pool: *mut doca_buf_pool,
        buf: *mut *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_comch_cap_server_is_supported(info: *const doca_devinfo) -> doca_error_t;
    pub fn doca_comch_cap_client_is_supported(info: *const doca_devinfo) -> doca_error_t;
    pub fn doca_comch_cap_get_max_name_len(
        info: *const doca_devinfo,
        len: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_cap_get_max_msg_size(
        info: *const doca_devinfo,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_cap_get_max_recv_queue_size(
        info: *const doca_devinfo,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_cap_get_max_send_tasks(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_cap_get_max_clients(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_task_send_as_task(
        task: *mut doca_comch_task_send,
    ) -> *mut doca_task;
    pub fn doca_comch_server_create(
        dev: *mut doca_dev,
        rep: *mut doca_dev_rep,
        name: *const ::core::ffi::c_char,
        server: *mut *mut doca_comch_server,
    ) -> doca_error_t;
    pub fn doca_comch_server_destroy(server: *mut doca_comch_server) -> doca_error_t;
    pub fn doca_comch_server_as_ctx(server: *mut doca_comch_server) -> *mut doca_ctx;
    pub fn doca_comch_server_get_device(
        server: *const doca_comch_server,
        dev: *mut *mut doca_dev,
    ) -> doca_error_t;
    pub fn doca_comch_server_set_max_msg_size(
        server: *mut doca_comch_server,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_comch_server_get_max_msg_size(
        server: *const doca_comch_server,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_server_set_recv_queue_size(
        server: *mut doca_comch_server,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_comch_server_get_recv_queue_size(
        server: *const doca_comch_server,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_server_task_send_set_conf(
        server: *mut doca_comch_server,
        on_success: doca_comch_task_send_completion_cb_t,
        on_error: doca_comch_task_send_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_server_task_send_alloc_init(
        server: *mut doca_comch_server,
        connection: *mut doca_comch_connection,
        message: *const ::core::ffi::c_void,
        len: u32,
        task: *mut *mut doca_comch_task_send,
    ) -> doca_error_t;
    pub fn doca_comch_server_event_msg_recv_register(
        server: *mut doca_comch_server,
        on_message: doca_comch_event_msg_recv_cb_t,
    ) -> doca_error_t;
    pub fn doca_comch_server_event_consumer_register(
        server: *mut doca_comch_server,
        on_new: doca_comch_event_consumer_cb_t,
        on_expired: doca_comch_event_consumer_cb_t,
    ) -> doca_error_t;
    pub fn doca_comch_server_get_server_ctx(
        connection: *const doca_comch_connection,
    ) -> *mut doca_comch_server;
    pub fn doca_comch_server_get_device_rep(
        server: *const doca_comch_server,
        rep: *mut *mut doca_dev_rep,
    ) -> doca_error_t;
    pub fn doca_comch_server_event_connection_status_changed_register(
        server: *mut doca_comch_server,
        on_connected: doca_comch_event_connection_status_changed_cb_t,
        on_disconnected: doca_comch_event_connection_status_changed_cb_t,
    ) -> doca_error_t;
    pub fn doca_comch_server_disconnect(
        server: *mut doca_comch_server,
        connection: *mut doca_comch_connection,
    ) -> doca_error_t;
    pub fn doca_comch_client_create(
        dev: *mut doca_dev,
        name: *const ::core::ffi::c_char,
        client: *mut *mut doca_comch_client,
    ) -> doca_error_t;
    pub fn doca_comch_client_destroy(client: *mut doca_comch_client) -> doca_error_t;
    pub fn doca_comch_client_as_ctx(client: *mut doca_comch_client) -> *mut doca_ctx;
    pub fn doca_comch_client_get_device(
        client: *const doca_comch_client,
        dev: *mut *mut doca_dev,
    ) -> doca_error_t;
    pub fn doca_comch_client_set_max_msg_size(
        client: *mut doca_comch_client,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_comch_client_get_max_msg_size(
        client: *const doca_comch_client,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_client_set_recv_queue_size(
        client: *mut doca_comch_client,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_comch_client_get_recv_queue_size(
        client: *const doca_comch_client,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_client_task_send_set_conf(
        client: *mut doca_comch_client,
        on_success: doca_comch_task_send_completion_cb_t,
        on_error: doca_comch_task_send_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_client_task_send_alloc_init(
        client: *mut doca_comch_client,
        connection: *mut doca_comch_connection,
        message: *const ::core::ffi::c_void,
        len: u32,
        task: *mut *mut doca_comch_task_send,
    ) -> doca_error_t;
    pub fn doca_comch_client_event_msg_recv_register(
        client: *mut doca_comch_client,
        on_message: doca_comch_event_msg_recv_cb_t,
    ) -> doca_error_t;
    pub fn doca_comch_client_event_consumer_register(
        client: *mut doca_comch_client,
        on_new: doca_comch_event_consumer_cb_t,
        on_expired: doca_comch_event_consumer_cb_t,
    ) -> doca_error_t;
    pub fn doca_comch_client_get_client_ctx(
        connection: *const doca_comch_connection,
    ) -> *mut doca_comch_client;
    pub fn doca_comch_client_get_connection(
        client: *const doca_comch_client,
        connection: *mut *mut doca_comch_connection,
    ) -> doca_error_t;
    pub fn doca_comch_connection_set_user_data(
        connection: *mut doca_comch_connection,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_comch_connection_get_user_data(
        connection: *const doca_comch_connection,
    ) -> doca_data;
    pub fn doca_comch_connection_update_info(
        connection: *mut doca_comch_connection,
    ) -> doca_error_t;
    pub fn doca_comch_connection_get_counter(
        connection: *const doca_comch_connection,
        counter: doca_comch_counter,
        value: *mut u64,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_create(
        connection: *mut doca_comch_connection,
        mmap: *mut doca_mmap,
        consumer: *mut *mut doca_comch_consumer,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_cap_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_cap_get_max_consumers(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_cap_get_max_num_tasks(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_cap_get_max_buf_size(
        info: *const doca_devinfo,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_cap_get_max_buf_list_len(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_destroy(
        consumer: *mut doca_comch_consumer,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_as_ctx(
        consumer: *mut doca_comch_consumer,
    ) -> *mut doca_ctx;
    pub fn doca_comch_consumer_get_id(
        consumer: *const doca_comch_consumer,
        id: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_get_dpa_handle(
        consumer: *mut doca_comch_consumer,
        handle: *mut doca_dpa_dev_comch_consumer_t,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_cap_get_max_imm_data_len(
        info: *const doca_devinfo,
        len: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_set_imm_data_len(
        consumer: *mut doca_comch_consumer,
        len: u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_get_imm_data_len(
        consumer: *const doca_comch_consumer,
        len: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_set_dev_max_num_recv(
        consumer: *mut doca_comch_consumer,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_set_completion(
        consumer: *mut doca_comch_consumer,
        completion: *mut doca_comch_consumer_completion,
        user_data: u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_task_post_recv_set_conf(
        consumer: *mut doca_comch_consumer,
        on_success: doca_comch_consumer_task_post_recv_completion_cb_t,
        on_error: doca_comch_consumer_task_post_recv_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_task_post_recv_alloc_init(
        consumer: *mut doca_comch_consumer,
        buf: *mut doca_buf,
        task: *mut *mut doca_comch_consumer_task_post_recv,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_task_post_recv_as_task(
        task: *mut doca_comch_consumer_task_post_recv,
    ) -> *mut doca_task;
    pub fn doca_comch_consumer_task_post_recv_set_buf(
        task: *mut doca_comch_consumer_task_post_recv,
        buf: *mut doca_buf,
    );
    pub fn doca_comch_consumer_task_post_recv_get_buf(
        task: *const doca_comch_consumer_task_post_recv,
    ) -> *mut doca_buf;
    pub fn doca_comch_consumer_task_post_recv_get_producer_id(
        task: *const doca_comch_consumer_task_post_recv,
    ) -> u32;
    pub fn doca_comch_consumer_task_post_recv_get_imm_data(
        task: *const doca_comch_consumer_task_post_recv,
    ) -> *const u8;
    pub fn doca_comch_consumer_task_post_recv_get_imm_data_len(
        task: *const doca_comch_consumer_task_post_recv,
    ) -> u32;
    pub fn doca_comch_consumer_completion_create(
        completion: *mut *mut doca_comch_consumer_completion,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_destroy(
        completion: *mut doca_comch_consumer_completion,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_set_dpa_thread(
        completion: *mut doca_comch_consumer_completion,
        thread: *mut doca_dpa_thread,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_set_max_num_recv(
        completion: *mut doca_comch_consumer_completion,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_get_max_num_recv(
        completion: *const doca_comch_consumer_completion,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_set_max_num_consumers(
        completion: *mut doca_comch_consumer_completion,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_get_max_num_consumers(
        completion: *const doca_comch_consumer_completion,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_set_imm_data_len(
        completion: *mut doca_comch_consumer_completion,
        len: u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_get_imm_data_len(
        completion: *const doca_comch_consumer_completion,
        len: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_start(
        completion: *mut doca_comch_consumer_completion,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_stop(
        completion: *mut doca_comch_consumer_completion,
    ) -> doca_error_t;
    pub fn doca_comch_consumer_completion_get_dpa_handle(
        completion: *mut doca_comch_consumer_completion,
        handle: *mut doca_dpa_dev_comch_consumer_completion_t,
    ) -> doca_error_t;
    pub fn doca_comch_msgq_create(
        dev: *mut doca_dev,
        queue: *mut *mut doca_comch_msgq,
    ) -> doca_error_t;
    pub fn doca_comch_msgq_destroy(queue: *mut doca_comch_msgq) -> doca_error_t;
    pub fn doca_comch_msgq_set_max_num_producers(
        queue: *mut doca_comch_msgq,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_msgq_set_max_num_consumers(
        queue: *mut doca_comch_msgq,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_msgq_set_dpa_producer(
        queue: *mut doca_comch_msgq,
        dpa: *mut doca_dpa,
    ) -> doca_error_t;
    pub fn doca_comch_msgq_set_dpa_consumer(
        queue: *mut doca_comch_msgq,
        dpa: *mut doca_dpa,
    ) -> doca_error_t;
    pub fn doca_comch_msgq_start(queue: *mut doca_comch_msgq) -> doca_error_t;
    pub fn doca_comch_msgq_stop(queue: *mut doca_comch_msgq) -> doca_error_t;
    pub fn doca_comch_msgq_producer_create(
        queue: *mut doca_comch_msgq,
        producer: *mut *mut doca_comch_producer,
    ) -> doca_error_t;
    pub fn doca_comch_msgq_consumer_create(
        queue: *mut doca_comch_msgq,
        consumer: *mut *mut doca_comch_consumer,
    ) -> doca_error_t;
    pub fn doca_comch_producer_create(
        connection: *mut doca_comch_connection,
        producer: *mut *mut doca_comch_producer,
    ) -> doca_error_t;
    pub fn doca_comch_producer_cap_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_comch_producer_cap_get_max_producers(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_producer_cap_get_max_num_tasks(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_producer_cap_get_max_buf_size(
        info: *const doca_devinfo,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_producer_cap_get_max_buf_list_len(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_producer_destroy(
        producer: *mut doca_comch_producer,
    ) -> doca_error_t;
    pub fn doca_comch_producer_as_ctx(
        producer: *mut doca_comch_producer,
    ) -> *mut doca_ctx;
    pub fn doca_comch_producer_get_id(
        producer: *const doca_comch_producer,
        id: *mut u32,
    ) -> doca_error_t;
    pub fn doca_comch_producer_get_dpa_handle(
        producer: *mut doca_comch_producer,
        handle: *mut doca_dpa_dev_comch_producer_t,
    ) -> doca_error_t;
    pub fn doca_comch_producer_set_dev_max_num_send(
        producer: *mut doca_comch_producer,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_producer_dpa_completion_attach(
        producer: *mut doca_comch_producer,
        completion: *mut doca_dpa_completion,
    ) -> doca_error_t;
    pub fn doca_comch_producer_task_send_set_conf(
        producer: *mut doca_comch_producer,
        on_success: doca_comch_producer_task_send_completion_cb_t,
        on_error: doca_comch_producer_task_send_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_comch_producer_task_send_alloc_init(
        producer: *mut doca_comch_producer,
        buf: *const doca_buf,
        immediate: *mut u8,
        immediate_len: u32,
        consumer_id: u32,
        task: *mut *mut doca_comch_producer_task_send,
    ) -> doca_error_t;
    pub fn doca_comch_producer_task_send_as_task(
        task: *mut doca_comch_producer_task_send,
    ) -> *mut doca_task;
    pub fn doca_comch_producer_task_send_set_buf(
        task: *mut doca_comch_producer_task_send,
        buf: *const doca_buf,
    );
    pub fn doca_comch_producer_task_send_get_buf(
        task: *const doca_comch_producer_task_send,
    ) -> *const doca_buf;
    pub fn doca_comch_producer_task_send_set_consumer_id(
        task: *mut doca_comch_producer_task_send,
        id: u32,
    );
    pub fn doca_comch_producer_task_send_get_consumer_id(
        task: *const doca_comch_producer_task_send,
    ) -> u32;
    pub fn doca_comch_producer_task_send_set_imm_data(
        task: *mut doca_comch_producer_task_send,
        immediate: *mut u8,
        len: u32,
    );
    pub fn doca_comch_producer_task_send_get_imm_data(
        task: *const doca_comch_producer_task_send,
    ) -> *mut u8;
    pub fn doca_comch_producer_task_send_get_imm_data_len(
        task: *const doca_comch_producer_task_send,
    ) -> u32;
    pub fn doca_ctx_set_datapath_on_dpa(
        ctx: *mut doca_ctx,
        dpa: *mut doca_dpa,
    ) -> doca_error_t;
    pub fn doca_ctx_set_state_changed_cb(
        ctx: *mut doca_ctx,
        callback: doca_ctx_state_changed_callback_t,
    ) -> doca_error_t;
    pub fn doca_ctx_start(ctx: *mut doca_ctx) -> doca_error_t;
    pub fn doca_ctx_stop(ctx: *mut doca_ctx) -> doca_error_t;
    pub fn doca_ctx_get_state(
        ctx: *const doca_ctx,
        state: *mut doca_ctx_states,
    ) -> doca_error_t;
    pub fn doca_ctx_get_num_inflight_tasks(
        ctx: *const doca_ctx,
        count: *mut usize,
    ) -> doca_error_t;
    pub fn doca_ctx_flush_tasks(ctx: *mut doca_ctx);
    pub fn doca_ctx_set_user_data(
        ctx: *mut doca_ctx,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_ctx_get_user_data(
        ctx: *const doca_ctx,
        user_data: *mut doca_data,
    ) -> doca_error_t;
    pub fn doca_ctx_cap_get_num_completion_vectors(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_ctx_set_completion_vector(
        ctx: *mut doca_ctx,
        vector: u32,
    ) -> doca_error_t;
    pub fn doca_ctx_set_datapath_on_gpu(
        ctx: *mut doca_ctx,
        gpu: *mut doca_gpu,
    ) -> doca_error_t;
    pub fn doca_devinfo_create_list(
        list: *mut *mut *mut doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_destroy_list(list: *mut *mut doca_devinfo) -> doca_error_t;
    pub fn doca_devinfo_get_ibdev_name(
        info: *const doca_devinfo,
        name: *mut ::core::ffi::c_char,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_iface_name(
        info: *const doca_devinfo,
        name: *mut ::core::ffi::c_char,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_pci_addr_str(
        info: *const doca_devinfo,
        address: *mut ::core::ffi::c_char,
    ) -> doca_error_t;
    pub fn doca_devinfo_is_equal_pci_addr(
        info: *const doca_devinfo,
        address: *const ::core::ffi::c_char,
        equal: *mut u8,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_pci_func_type(
        info: *const doca_devinfo,
        kind: *mut doca_pci_func_type,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_sf_index(
        info: *const doca_devinfo,
        index: *mut u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_cap_is_filter_net_supported(
        info: *const doca_devinfo,
        supported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_dev_open(
        info: *mut doca_devinfo,
        dev: *mut *mut doca_dev,
    ) -> doca_error_t;
    pub fn doca_dev_close(dev: *mut doca_dev) -> doca_error_t;
    pub fn doca_dev_as_devinfo(dev: *const doca_dev) -> *mut doca_devinfo;
    pub fn doca_devinfo_rep_create_list(
        dev: *mut doca_dev,
        filter: ::core::ffi::c_int,
        list: *mut *mut *mut doca_devinfo_rep,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_destroy_list(
        list: *mut *mut doca_devinfo_rep,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_get_vuid(
        info: *const doca_devinfo_rep,
        vuid: *mut ::core::ffi::c_char,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_is_equal_pci_addr(
        info: *const doca_devinfo_rep,
        address: *const ::core::ffi::c_char,
        equal: *mut u8,
    ) -> doca_error_t;
    pub fn doca_dev_rep_open(
        info: *mut doca_devinfo_rep,
        rep: *mut *mut doca_dev_rep,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_ipv4_addr(
        info: *const doca_devinfo,
        address: *mut u8,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_ipv6_addr(
        info: *const doca_devinfo,
        address: *mut u8,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_mac_addr(
        info: *const doca_devinfo,
        address: *mut u8,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_lid(
        info: *const doca_devinfo,
        lid: *mut u16,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_vhca_id(
        info: *const doca_devinfo,
        id: *mut u16,
    ) -> doca_error_t;
    pub fn doca_devinfo_get_active_rate(
        info: *const doca_devinfo,
        rate: *mut u64,
    ) -> doca_error_t;
    pub fn doca_devinfo_cap_is_hotplug_manager_supported(
        info: *const doca_devinfo,
        supported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_devinfo_cap_is_notification_moderation_supported(
        info: *const doca_devinfo,
        supported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_devinfo_cap_is_accelerate_resource_reclaim_supported(
        info: *const doca_devinfo,
        supported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_dev_accelerate_resource_reclaim(dev: *mut doca_dev) -> doca_error_t;
    pub fn doca_devinfo_rep_cap_is_filter_all_supported(
        info: *const doca_devinfo,
        supported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_cap_is_filter_emulated_supported(
        info: *const doca_devinfo,
        supported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_get_iface_name(
        info: *const doca_devinfo_rep,
        name: *mut ::core::ffi::c_char,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_get_is_hotplug(
        info: *const doca_devinfo_rep,
        is_hotplug: *mut u8,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_get_pci_addr_str(
        info: *const doca_devinfo_rep,
        address: *mut ::core::ffi::c_char,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_get_pci_func_type(
        info: *const doca_devinfo_rep,
        kind: *mut doca_pci_func_type,
    ) -> doca_error_t;
    pub fn doca_devinfo_rep_get_vhca_id(
        info: *const doca_devinfo_rep,
        id: *mut u16,
    ) -> doca_error_t;
    pub fn doca_dev_rep_as_devinfo(rep: *mut doca_dev_rep) -> *mut doca_devinfo_rep;
    pub fn doca_dev_rep_close(rep: *mut doca_dev_rep) -> doca_error_t;
    pub fn doca_dma_cap_task_memcpy_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_dma_cap_task_memcpy_get_max_buf_size(
        info: *const doca_devinfo,
        size: *mut u64,
    ) -> doca_error_t;
    pub fn doca_dma_cap_task_memcpy_get_max_buf_list_len(
        info: *const doca_devinfo,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_dma_cap_get_max_num_tasks(
        dma: *mut doca_dma,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_dma_create(dev: *mut doca_dev, dma: *mut *mut doca_dma) -> doca_error_t;
    pub fn doca_dma_destroy(dma: *mut doca_dma) -> doca_error_t;
    pub fn doca_dma_as_ctx(dma: *mut doca_dma) -> *mut doca_ctx;
    pub fn doca_dma_set_ordered_completions(
        dma: *mut doca_dma,
        is_ordered: u8,
    ) -> doca_error_t;
    pub fn doca_dma_get_ordered_completions(
        dma: *mut doca_dma,
        is_ordered: *mut u8,
    ) -> doca_error_t;
    pub fn doca_dma_get_gpu_handle(
        dma: *mut doca_dma,
        handle: *mut *mut doca_gpu_dma,
    ) -> doca_error_t;
    pub fn doca_dma_task_memcpy_set_conf(
        dma: *mut doca_dma,
        on_success: doca_dma_task_memcpy_completion_cb_t,
        on_error: doca_dma_task_memcpy_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_dma_task_memcpy_alloc_init(
        dma: *mut doca_dma,
        src: *const doca_buf,
        dst: *mut doca_buf,
        user_data: doca_data,
        task: *mut *mut doca_dma_task_memcpy,
    ) -> doca_error_t;
    pub fn doca_dma_task_memcpy_as_task(
        task: *mut doca_dma_task_memcpy,
    ) -> *mut doca_task;
    pub fn doca_dma_task_memcpy_set_src(
        task: *mut doca_dma_task_memcpy,
        src: *const doca_buf,
    );
    pub fn doca_dma_task_memcpy_get_src(
        task: *const doca_dma_task_memcpy,
    ) -> *const doca_buf;
    pub fn doca_dma_task_memcpy_set_dst(
        task: *mut doca_dma_task_memcpy,
        dst: *mut doca_buf,
    );
    pub fn doca_dma_task_memcpy_get_dst(
        task: *const doca_dma_task_memcpy,
    ) -> *mut doca_buf;
    pub fn doca_dpa_cap_is_supported(info: *const doca_devinfo) -> doca_error_t;
    pub fn doca_dpa_create(dev: *mut doca_dev, dpa: *mut *mut doca_dpa) -> doca_error_t;
    pub fn doca_dpa_start(dpa: *mut doca_dpa) -> doca_error_t;
    pub fn doca_dpa_stop(dpa: *mut doca_dpa) -> doca_error_t;
    pub fn doca_dpa_destroy(dpa: *mut doca_dpa) -> doca_error_t;
    pub fn doca_dpa_device_extend(
        dpa: *mut doca_dpa,
        dev: *mut doca_dev,
        extended: *mut *mut doca_dpa,
    ) -> doca_error_t;
    pub fn doca_dpa_get_dpa_handle(
        dpa: *mut doca_dpa,
        handle: *mut doca_dpa_dev_t,
    ) -> doca_error_t;
    pub fn doca_dpa_peek_at_last_error(dpa: *const doca_dpa) -> doca_error_t;
    pub fn doca_dpa_get_max_threads_per_kernel(
        dpa: *const doca_dpa,
        threads: *mut ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_get_kernel_max_run_time(
        dpa: *const doca_dpa,
        seconds: *mut ::core::ffi::c_ulonglong,
    ) -> doca_error_t;
    pub fn doca_dpa_get_core_num(
        dpa: *mut doca_dpa,
        cores: *mut ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_get_num_eus_per_core(
        dpa: *mut doca_dpa,
        units: *mut ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_get_total_num_eus_available(
        dpa: *mut doca_dpa,
        units: *mut ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_set_log_level(
        dpa: *mut doca_dpa,
        level: doca_dpa_dev_log_level_t,
    ) -> doca_error_t;
    pub fn doca_dpa_get_log_level(
        dpa: *mut doca_dpa,
        level: *mut doca_dpa_dev_log_level_t,
    ) -> doca_error_t;
    pub fn doca_dpa_log_file_set_path(
        dpa: *mut doca_dpa,
        path: *const ::core::ffi::c_char,
    ) -> doca_error_t;
    pub fn doca_dpa_log_file_get_path(
        dpa: *mut doca_dpa,
        path: *mut ::core::ffi::c_char,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_dpa_trace_file_set_path(
        dpa: *mut doca_dpa,
        path: *const ::core::ffi::c_char,
    ) -> doca_error_t;
    pub fn doca_dpa_trace_file_get_path(
        dpa: *mut doca_dpa,
        path: *mut ::core::ffi::c_char,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_dpa_mem_alloc(
        dpa: *mut doca_dpa,
        size: usize,
        address: *mut doca_dpa_dev_uintptr_t,
    ) -> doca_error_t;
    pub fn doca_dpa_mem_free(
        dpa: *mut doca_dpa,
        address: doca_dpa_dev_uintptr_t,
    ) -> doca_error_t;
    pub fn doca_dpa_h2d_memcpy(
        dpa: *mut doca_dpa,
        to: doca_dpa_dev_uintptr_t,
        from: *mut ::core::ffi::c_void,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_dpa_d2h_memcpy(
        dpa: *mut doca_dpa,
        to: *mut ::core::ffi::c_void,
        from: doca_dpa_dev_uintptr_t,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_dpa_memset(
        dpa: *mut doca_dpa,
        address: doca_dpa_dev_uintptr_t,
        byte: ::core::ffi::c_int,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_dpa_hash_table_create(
        dpa: *mut doca_dpa,
        capacity: ::core::ffi::c_uint,
        table: *mut *mut doca_dpa_hash_table,
    ) -> doca_error_t;
    pub fn doca_dpa_hash_table_get_dpa_handle(
        table: *mut doca_dpa_hash_table,
        handle: *mut doca_dpa_dev_hash_table_t,
    ) -> doca_error_t;
    pub fn doca_dpa_hash_table_destroy(table: *mut doca_dpa_hash_table) -> doca_error_t;
    pub fn doca_dpa_set_app(dpa: *mut doca_dpa, app: *mut doca_dpa_app) -> doca_error_t;
    pub fn doca_dpa_get_app(
        dpa: *mut doca_dpa,
        app: *mut *mut doca_dpa_app,
    ) -> doca_error_t;
    pub fn doca_dpa_app_get_name(
        app: *mut doca_dpa_app,
        name: *mut ::core::ffi::c_char,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_dpa_rpc(
        dpa: *mut doca_dpa,
        entry: doca_dpa_func_t,
        result: *mut u64,
        ...
    ) -> doca_error_t;
    pub fn doca_dpa_kernel_launch_update_set(
        dpa: *mut doca_dpa,
        after: *mut doca_sync_event,
        threshold: u64,
        then: *mut doca_sync_event,
        value: u64,
        threads: ::core::ffi::c_uint,
        entry: doca_dpa_func_t,
        ...
    ) -> doca_error_t;
    pub fn doca_dpa_kernel_launch_update_add(
        dpa: *mut doca_dpa,
        after: *mut doca_sync_event,
        threshold: u64,
        then: *mut doca_sync_event,
        value: u64,
        threads: ::core::ffi::c_uint,
        entry: doca_dpa_func_t,
        ...
    ) -> doca_error_t;
    pub fn doca_dpa_thread_create(
        dpa: *mut doca_dpa,
        thread: *mut *mut doca_dpa_thread,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_set_func_arg(
        thread: *mut doca_dpa_thread,
        function: doca_dpa_func_t,
        argument: u64,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_get_func_arg(
        thread: *mut doca_dpa_thread,
        function: *mut doca_dpa_func_t,
        argument: *mut u64,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_set_local_storage(
        thread: *mut doca_dpa_thread,
        address: doca_dpa_dev_uintptr_t,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_get_local_storage(
        thread: *mut doca_dpa_thread,
        address: *mut doca_dpa_dev_uintptr_t,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_set_affinity(
        thread: *mut doca_dpa_thread,
        affinity: *const doca_dpa_eu_affinity,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_get_affinity(
        thread: *mut doca_dpa_thread,
        affinity: *mut *const doca_dpa_eu_affinity,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_start(thread: *mut doca_dpa_thread) -> doca_error_t;
    pub fn doca_dpa_thread_get_id(
        thread: *mut doca_dpa_thread,
        id: *mut u32,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_run(thread: *mut doca_dpa_thread) -> doca_error_t;
    pub fn doca_dpa_thread_stop(thread: *mut doca_dpa_thread) -> doca_error_t;
    pub fn doca_dpa_thread_destroy(thread: *mut doca_dpa_thread) -> doca_error_t;
    pub fn doca_dpa_thread_group_create(
        dpa: *mut doca_dpa,
        threads: ::core::ffi::c_uint,
        group: *mut *mut doca_dpa_tg,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_group_get_num_threads(
        group: *mut doca_dpa_tg,
        threads: *mut ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_group_set_thread(
        group: *mut doca_dpa_tg,
        thread: *mut doca_dpa_thread,
        rank: ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_thread_group_start(group: *mut doca_dpa_tg) -> doca_error_t;
    pub fn doca_dpa_thread_group_stop(group: *mut doca_dpa_tg) -> doca_error_t;
    pub fn doca_dpa_thread_group_destroy(group: *mut doca_dpa_tg) -> doca_error_t;
    pub fn doca_dpa_eu_affinity_create(
        dpa: *mut doca_dpa,
        affinity: *mut *mut doca_dpa_eu_affinity,
    ) -> doca_error_t;
    pub fn doca_dpa_eu_affinity_set(
        affinity: *mut doca_dpa_eu_affinity,
        unit: ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_eu_affinity_get(
        affinity: *mut doca_dpa_eu_affinity,
        unit: *mut ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_eu_affinity_clear(
        affinity: *mut doca_dpa_eu_affinity,
    ) -> doca_error_t;
    pub fn doca_dpa_eu_affinity_destroy(
        affinity: *mut doca_dpa_eu_affinity,
    ) -> doca_error_t;
    pub fn doca_dpa_completion_create(
        dpa: *mut doca_dpa,
        size: ::core::ffi::c_uint,
        completion: *mut *mut doca_dpa_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_completion_get_queue_size(
        completion: *mut doca_dpa_completion,
        size: *mut ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_completion_set_thread(
        completion: *mut doca_dpa_completion,
        thread: *mut doca_dpa_thread,
    ) -> doca_error_t;
    pub fn doca_dpa_completion_get_thread(
        completion: *mut doca_dpa_completion,
        thread: *mut *mut doca_dpa_thread,
    ) -> doca_error_t;
    pub fn doca_dpa_completion_start(
        completion: *mut doca_dpa_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_completion_get_dpa_handle(
        completion: *mut doca_dpa_completion,
        handle: *mut doca_dpa_dev_completion_t,
    ) -> doca_error_t;
    pub fn doca_dpa_completion_stop(
        completion: *mut doca_dpa_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_completion_destroy(
        completion: *mut doca_dpa_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_notification_completion_create(
        dpa: *mut doca_dpa,
        thread: *mut doca_dpa_thread,
        notification: *mut *mut doca_dpa_notification_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_notification_completion_get_thread(
        notification: *mut doca_dpa_notification_completion,
        thread: *mut *mut doca_dpa_thread,
    ) -> doca_error_t;
    pub fn doca_dpa_notification_completion_start(
        notification: *mut doca_dpa_notification_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_notification_completion_get_dpa_handle(
        notification: *mut doca_dpa_notification_completion,
        handle: *mut doca_dpa_dev_notification_completion_t,
    ) -> doca_error_t;
    pub fn doca_dpa_notification_completion_stop(
        notification: *mut doca_dpa_notification_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_notification_completion_destroy(
        notification: *mut doca_dpa_notification_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_async_ops_create(
        dpa: *mut doca_dpa,
        size: ::core::ffi::c_uint,
        user_data: u64,
        queue: *mut *mut doca_dpa_async_ops,
    ) -> doca_error_t;
    pub fn doca_dpa_async_ops_get_queue_size(
        queue: *mut doca_dpa_async_ops,
        size: *mut ::core::ffi::c_uint,
    ) -> doca_error_t;
    pub fn doca_dpa_async_ops_get_user_data(
        queue: *mut doca_dpa_async_ops,
        user_data: *mut u64,
    ) -> doca_error_t;
    pub fn doca_dpa_async_ops_attach(
        queue: *mut doca_dpa_async_ops,
        completion: *mut doca_dpa_completion,
    ) -> doca_error_t;
    pub fn doca_dpa_async_ops_start(queue: *mut doca_dpa_async_ops) -> doca_error_t;
    pub fn doca_dpa_async_ops_get_dpa_handle(
        queue: *mut doca_dpa_async_ops,
        handle: *mut doca_dpa_dev_async_ops_t,
    ) -> doca_error_t;
    pub fn doca_dpa_async_ops_stop(queue: *mut doca_dpa_async_ops) -> doca_error_t;
    pub fn doca_dpa_async_ops_destroy(queue: *mut doca_dpa_async_ops) -> doca_error_t;
    pub fn doca_dpa_h2d_buf_memcpy(
        dpa: *mut doca_dpa,
        to: doca_dpa_dev_uintptr_t,
        from: *mut doca_buf,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_dpa_d2h_buf_memcpy(
        dpa: *mut doca_dpa,
        to: *mut doca_buf,
        from: doca_dpa_dev_uintptr_t,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_dpa_get_uar_id(dpa: *const doca_dpa, id: *mut u32) -> doca_error_t;
    pub fn doca_graph_create(
        pe: *mut doca_pe,
        graph: *mut *mut doca_graph,
    ) -> doca_error_t;
    pub fn doca_graph_destroy(graph: *mut doca_graph) -> doca_error_t;
    pub fn doca_graph_set_conf(
        graph: *mut doca_graph,
        on_success: doca_graph_completion_cb_t,
        on_error: doca_graph_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_graph_node_create_from_ctx(
        graph: *mut doca_graph,
        ctx: *const doca_ctx,
        node: *mut *mut doca_graph_node,
    ) -> doca_error_t;
    pub fn doca_graph_node_create_from_user(
        graph: *mut doca_graph,
        function: doca_graph_user_node_cb_t,
        node: *mut *mut doca_graph_node,
    ) -> doca_error_t;
    pub fn doca_graph_node_create_from_graph(
        graph: *mut doca_graph,
        sub_graph: *mut doca_graph,
        node: *mut *mut doca_graph_node,
    ) -> doca_error_t;
    pub fn doca_graph_add_dependency(
        graph: *mut doca_graph,
        first: *mut doca_graph_node,
        second: *mut doca_graph_node,
    ) -> doca_error_t;
    pub fn doca_graph_start(graph: *mut doca_graph) -> doca_error_t;
    pub fn doca_graph_stop(graph: *mut doca_graph) -> doca_error_t;
    pub fn doca_graph_set_user_data(
        graph: *mut doca_graph,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_graph_get_user_data(
        graph: *const doca_graph,
        user_data: *mut doca_data,
    ) -> doca_error_t;
    pub fn doca_graph_instance_create(
        graph: *const doca_graph,
        instance: *mut *mut doca_graph_instance,
    ) -> doca_error_t;
    pub fn doca_graph_instance_destroy(
        instance: *mut doca_graph_instance,
    ) -> doca_error_t;
    pub fn doca_graph_instance_set_ctx_node_data(
        instance: *mut doca_graph_instance,
        node: *mut doca_graph_node,
        task: *mut doca_task,
    ) -> doca_error_t;
    pub fn doca_graph_instance_set_user_node_data(
        instance: *mut doca_graph_instance,
        node: *mut doca_graph_node,
        cookie: *mut ::core::ffi::c_void,
    ) -> doca_error_t;
    pub fn doca_graph_instance_set_sub_graph_node_data(
        instance: *mut doca_graph_instance,
        node: *mut doca_graph_node,
        inner: *mut doca_graph_instance,
    ) -> doca_error_t;
    pub fn doca_graph_instance_set_user_data(
        instance: *mut doca_graph_instance,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_graph_instance_get_user_data(
        instance: *const doca_graph_instance,
        user_data: *mut doca_data,
    ) -> doca_error_t;
    pub fn doca_graph_instance_submit(
        instance: *mut doca_graph_instance,
    ) -> doca_error_t;
    pub fn doca_mmap_create(mmap: *mut *mut doca_mmap) -> doca_error_t;
    pub fn doca_mmap_create_from_export(
        user_data: *const doca_data,
        descriptor: *const ::core::ffi::c_void,
        size: usize,
        dev: *mut doca_dev,
        mmap: *mut *mut doca_mmap,
    ) -> doca_error_t;
    pub fn doca_mmap_set_permissions(mmap: *mut doca_mmap, access: u32) -> doca_error_t;
    pub fn doca_mmap_set_memrange(
        mmap: *mut doca_mmap,
        address: *mut ::core::ffi::c_void,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_mmap_set_dpa_memrange(
        mmap: *mut doca_mmap,
        dpa: *mut doca_dpa,
        address: u64,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_mmap_get_memrange(
        mmap: *const doca_mmap,
        address: *mut *mut ::core::ffi::c_void,
        size: *mut usize,
    ) -> doca_error_t;
    pub fn doca_mmap_add_dev(mmap: *mut doca_mmap, dev: *mut doca_dev) -> doca_error_t;
    pub fn doca_mmap_set_user_data(
        mmap: *mut doca_mmap,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_mmap_get_user_data(
        mmap: *const doca_mmap,
        user_data: *mut doca_data,
    ) -> doca_error_t;
    pub fn doca_mmap_start(mmap: *mut doca_mmap) -> doca_error_t;
    pub fn doca_mmap_dev_get_dpa_handle(
        mmap: *mut doca_mmap,
        dev: *const doca_dev,
        handle: *mut doca_dpa_dev_mmap_t,
    ) -> doca_error_t;
    pub fn doca_mmap_export_rdma(
        mmap: *mut doca_mmap,
        dev: *const doca_dev,
        descriptor: *mut *const ::core::ffi::c_void,
        size: *mut usize,
    ) -> doca_error_t;
    pub fn doca_mmap_get_exported(
        mmap: *const doca_mmap,
        exported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_mmap_get_from_export(
        mmap: *const doca_mmap,
        imported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_mmap_stop(mmap: *mut doca_mmap) -> doca_error_t;
    pub fn doca_mmap_destroy(mmap: *mut doca_mmap) -> doca_error_t;
    pub fn doca_mmap_get_num_bufs(
        mmap: *const doca_mmap,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_mmap_rm_dev(mmap: *mut doca_mmap, dev: *mut doca_dev) -> doca_error_t;
    pub fn doca_mmap_set_max_num_devices(
        mmap: *mut doca_mmap,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_mmap_get_max_num_devices(
        mmap: *const doca_mmap,
        count: *mut u32,
    ) -> doca_error_t;
    pub fn doca_mmap_set_free_cb(
        mmap: *mut doca_mmap,
        callback: doca_mmap_memrange_free_cb_t,
        user: *mut ::core::ffi::c_void,
    ) -> doca_error_t;
    pub fn doca_mmap_enable_thread_safety(mmap: *mut doca_mmap) -> doca_error_t;
    pub fn doca_mmap_cap_is_export_pci_supported(
        info: *const doca_devinfo,
        supported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_mmap_cap_is_create_from_export_pci_supported(
        info: *const doca_devinfo,
        supported: *mut u8,
    ) -> doca_error_t;
    pub fn doca_mmap_export_pci(
        mmap: *mut doca_mmap,
        dev: *const doca_dev,
        descriptor: *mut *const ::core::ffi::c_void,
        size: *mut usize,
    ) -> doca_error_t;
    pub fn doca_mmap_set_dmabuf_memrange(
        mmap: *mut doca_mmap,
        fd: ::core::ffi::c_int,
        address: *mut ::core::ffi::c_void,
        offset: usize,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_mmap_advise_cap_task_cache_invalidate_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_mmap_advise_task_cache_invalidate_get_max_buf_size(
        info: *const doca_devinfo,
        size: *mut u64,
    ) -> doca_error_t;
    pub fn doca_mmap_advise_create(
        dev: *mut doca_dev,
        advise: *mut *mut doca_mmap_advise,
    ) -> doca_error_t;
    pub fn doca_mmap_advise_destroy(advise: *mut doca_mmap_advise) -> doca_error_t;
    pub fn doca_mmap_advise_as_ctx(advise: *mut doca_mmap_advise) -> *mut doca_ctx;
    pub fn doca_mmap_advise_task_invalidate_cache_set_conf(
        advise: *mut doca_mmap_advise,
        on_success: doca_mmap_advise_task_invalidate_cache_completion_cb_t,
        on_error: doca_mmap_advise_task_invalidate_cache_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_mmap_advise_task_invalidate_cache_alloc_init(
        advise: *mut doca_mmap_advise,
        buf: *mut doca_buf,
        user_data: doca_data,
        task: *mut *mut doca_mmap_advise_task_invalidate_cache,
    ) -> doca_error_t;
    pub fn doca_mmap_advise_task_invalidate_cache_as_doca_task(
        task: *mut doca_mmap_advise_task_invalidate_cache,
    ) -> *mut doca_task;
    pub fn doca_mmap_advise_task_invalidate_cache_set_buf(
        task: *mut doca_mmap_advise_task_invalidate_cache,
        buf: *mut doca_buf,
    );
    pub fn doca_mmap_advise_task_invalidate_cache_get_buf(
        task: *const doca_mmap_advise_task_invalidate_cache,
    ) -> *mut doca_buf;
    pub fn doca_pe_create(pe: *mut *mut doca_pe) -> doca_error_t;
    pub fn doca_pe_destroy(pe: *mut doca_pe) -> doca_error_t;
    pub fn doca_pe_connect_ctx(pe: *mut doca_pe, ctx: *mut doca_ctx) -> doca_error_t;
    pub fn doca_pe_progress(pe: *mut doca_pe) -> u8;
    pub fn doca_pe_get_num_inflight_tasks(
        pe: *const doca_pe,
        count: *mut usize,
    ) -> doca_error_t;
    pub fn doca_pe_get_notification_handle(
        pe: *const doca_pe,
        handle: *mut doca_notification_handle_t,
    ) -> doca_error_t;
    pub fn doca_pe_request_notification(pe: *mut doca_pe) -> doca_error_t;
    pub fn doca_pe_clear_notification(
        pe: *mut doca_pe,
        handle: doca_notification_handle_t,
    ) -> doca_error_t;
    pub fn doca_pe_set_event_mode(
        pe: *mut doca_pe,
        mode: doca_pe_event_mode,
    ) -> doca_error_t;
    pub fn doca_task_submit(task: *mut doca_task) -> doca_error_t;
    pub fn doca_task_try_submit(task: *mut doca_task) -> doca_error_t;
    pub fn doca_task_submit_ex(task: *mut doca_task, flags: u32) -> doca_error_t;
    pub fn doca_task_get_status(task: *const doca_task) -> doca_error_t;
    pub fn doca_task_free(task: *mut doca_task);
    pub fn doca_task_get_ctx(task: *const doca_task) -> *mut doca_ctx;
    pub fn doca_task_set_user_data(task: *mut doca_task, user_data: doca_data);
    pub fn doca_task_get_user_data(task: *const doca_task) -> doca_data;
    pub fn doca_task_batch_submit(batch: *mut doca_task_batch) -> doca_error_t;
    pub fn doca_task_batch_try_submit(batch: *mut doca_task_batch) -> doca_error_t;
    pub fn doca_task_batch_get_status(batch: *const doca_task_batch) -> doca_error_t;
    pub fn doca_task_batch_free(batch: *mut doca_task_batch);
    pub fn doca_task_batch_get_tasks_num(batch: *mut doca_task_batch) -> u16;
    pub fn doca_task_batch_get_ctx(batch: *const doca_task_batch) -> *mut doca_ctx;
    pub fn doca_task_batch_get_ctx_user_data(batch: *const doca_task_batch) -> doca_data;
    pub fn doca_task_batch_set_user_data(
        batch: *mut doca_task_batch,
        user_data: doca_data,
    );
    pub fn doca_task_batch_get_user_data(batch: *const doca_task_batch) -> doca_data;
    pub fn doca_rdma_cap_task_receive_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_receive_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_receive_completion_cb_t,
        failed: doca_rdma_task_receive_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_receive_allocate_init(
        rdma: *mut doca_rdma,
        destination: *mut doca_buf,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_receive,
    ) -> doca_error_t;
    pub fn doca_rdma_task_receive_as_task(
        task: *mut doca_rdma_task_receive,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_receive_set_dst_buf(
        task: *mut doca_rdma_task_receive,
        destination: *mut doca_buf,
    );
    pub fn doca_rdma_task_receive_get_dst_buf(
        task: *const doca_rdma_task_receive,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_receive_get_result_len(
        task: *const doca_rdma_task_receive,
    ) -> u32;
    pub fn doca_rdma_task_receive_get_result_opcode(
        task: *const doca_rdma_task_receive,
    ) -> doca_rdma_opcode;
    pub fn doca_rdma_task_receive_get_result_immediate_data(
        task: *const doca_rdma_task_receive,
    ) -> doca_be32_t;
    pub fn doca_rdma_task_receive_get_result_rdma_connection(
        task: *const doca_rdma_task_receive,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_cap_task_send_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_send_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_send_completion_cb_t,
        failed: doca_rdma_task_send_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_send_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        source: *const doca_buf,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_send,
    ) -> doca_error_t;
    pub fn doca_rdma_task_send_as_task(task: *mut doca_rdma_task_send) -> *mut doca_task;
    pub fn doca_rdma_task_send_set_rdma_connection(
        task: *mut doca_rdma_task_send,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_send_get_rdma_connection(
        task: *const doca_rdma_task_send,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_send_set_src_buf(
        task: *mut doca_rdma_task_send,
        source: *const doca_buf,
    );
    pub fn doca_rdma_task_send_get_src_buf(
        task: *const doca_rdma_task_send,
    ) -> *const doca_buf;
    pub fn doca_rdma_cap_task_send_imm_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_send_imm_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_send_imm_completion_cb_t,
        failed: doca_rdma_task_send_imm_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_send_imm_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        source: *const doca_buf,
        immediate: doca_be32_t,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_send_imm,
    ) -> doca_error_t;
    pub fn doca_rdma_task_send_imm_as_task(
        task: *mut doca_rdma_task_send_imm,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_send_imm_set_rdma_connection(
        task: *mut doca_rdma_task_send_imm,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_send_imm_get_rdma_connection(
        task: *const doca_rdma_task_send_imm,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_send_imm_set_src_buf(
        task: *mut doca_rdma_task_send_imm,
        source: *const doca_buf,
    );
    pub fn doca_rdma_task_send_imm_get_src_buf(
        task: *const doca_rdma_task_send_imm,
    ) -> *const doca_buf;
    pub fn doca_rdma_task_send_imm_set_immediate_data(
        task: *mut doca_rdma_task_send_imm,
        immediate: doca_be32_t,
    );
    pub fn doca_rdma_task_send_imm_get_immediate_data(
        task: *const doca_rdma_task_send_imm,
    ) -> doca_be32_t;
    pub fn doca_rdma_cap_task_read_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_read_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_read_completion_cb_t,
        failed: doca_rdma_task_read_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_read_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        source: *const doca_buf,
        destination: *mut doca_buf,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_read,
    ) -> doca_error_t;
    pub fn doca_rdma_task_read_as_task(task: *mut doca_rdma_task_read) -> *mut doca_task;
    pub fn doca_rdma_task_read_set_rdma_connection(
        task: *mut doca_rdma_task_read,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_read_get_rdma_connection(
        task: *const doca_rdma_task_read,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_read_set_src_buf(
        task: *mut doca_rdma_task_read,
        source: *const doca_buf,
    );
    pub fn doca_rdma_task_read_get_src_buf(
        task: *const doca_rdma_task_read,
    ) -> *const doca_buf;
    pub fn doca_rdma_task_read_set_dst_buf(
        task: *mut doca_rdma_task_read,
        destination: *mut doca_buf,
    );
    pub fn doca_rdma_task_read_get_dst_buf(
        task: *const doca_rdma_task_read,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_read_get_result_len(task: *const doca_rdma_task_read) -> u32;
    pub fn doca_rdma_cap_task_write_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_write_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_write_completion_cb_t,
        failed: doca_rdma_task_write_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_write_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        source: *const doca_buf,
        destination: *mut doca_buf,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_write,
    ) -> doca_error_t;
    pub fn doca_rdma_task_write_as_task(
        task: *mut doca_rdma_task_write,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_write_set_rdma_connection(
        task: *mut doca_rdma_task_write,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_write_get_rdma_connection(
        task: *const doca_rdma_task_write,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_write_set_src_buf(
        task: *mut doca_rdma_task_write,
        source: *const doca_buf,
    );
    pub fn doca_rdma_task_write_get_src_buf(
        task: *const doca_rdma_task_write,
    ) -> *const doca_buf;
    pub fn doca_rdma_task_write_set_dst_buf(
        task: *mut doca_rdma_task_write,
        destination: *mut doca_buf,
    );
    pub fn doca_rdma_task_write_get_dst_buf(
        task: *const doca_rdma_task_write,
    ) -> *mut doca_buf;
    pub fn doca_rdma_cap_task_write_imm_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_write_imm_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_write_imm_completion_cb_t,
        failed: doca_rdma_task_write_imm_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_write_imm_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        source: *const doca_buf,
        destination: *mut doca_buf,
        immediate: doca_be32_t,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_write_imm,
    ) -> doca_error_t;
    pub fn doca_rdma_task_write_imm_as_task(
        task: *mut doca_rdma_task_write_imm,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_write_imm_set_rdma_connection(
        task: *mut doca_rdma_task_write_imm,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_write_imm_get_rdma_connection(
        task: *const doca_rdma_task_write_imm,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_write_imm_set_src_buf(
        task: *mut doca_rdma_task_write_imm,
        source: *const doca_buf,
    );
    pub fn doca_rdma_task_write_imm_get_src_buf(
        task: *const doca_rdma_task_write_imm,
    ) -> *const doca_buf;
    pub fn doca_rdma_task_write_imm_set_dst_buf(
        task: *mut doca_rdma_task_write_imm,
        destination: *mut doca_buf,
    );
    pub fn doca_rdma_task_write_imm_get_dst_buf(
        task: *const doca_rdma_task_write_imm,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_write_imm_set_immediate_data(
        task: *mut doca_rdma_task_write_imm,
        immediate: doca_be32_t,
    );
    pub fn doca_rdma_task_write_imm_get_immediate_data(
        task: *const doca_rdma_task_write_imm,
    ) -> doca_be32_t;
    pub fn doca_rdma_cap_task_atomic_cmp_swp_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_atomic_cmp_swp_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_atomic_cmp_swp_completion_cb_t,
        failed: doca_rdma_task_atomic_cmp_swp_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_atomic_cmp_swp_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        destination: *mut doca_buf,
        result: *mut doca_buf,
        expected: u64,
        value: u64,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_atomic_cmp_swp,
    ) -> doca_error_t;
    pub fn doca_rdma_task_atomic_cmp_swp_as_task(
        task: *mut doca_rdma_task_atomic_cmp_swp,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_atomic_cmp_swp_set_rdma_connection(
        task: *mut doca_rdma_task_atomic_cmp_swp,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_atomic_cmp_swp_get_rdma_connection(
        task: *const doca_rdma_task_atomic_cmp_swp,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_atomic_cmp_swp_set_dst_buf(
        task: *mut doca_rdma_task_atomic_cmp_swp,
        destination: *mut doca_buf,
    );
    pub fn doca_rdma_task_atomic_cmp_swp_get_dst_buf(
        task: *const doca_rdma_task_atomic_cmp_swp,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_atomic_cmp_swp_set_result_buf(
        task: *mut doca_rdma_task_atomic_cmp_swp,
        result: *mut doca_buf,
    );
    pub fn doca_rdma_task_atomic_cmp_swp_get_result_buf(
        task: *const doca_rdma_task_atomic_cmp_swp,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_atomic_cmp_swp_set_cmp_data(
        task: *mut doca_rdma_task_atomic_cmp_swp,
        expected: u64,
    );
    pub fn doca_rdma_task_atomic_cmp_swp_get_cmp_data(
        task: *const doca_rdma_task_atomic_cmp_swp,
    ) -> u64;
    pub fn doca_rdma_task_atomic_cmp_swp_set_swap_data(
        task: *mut doca_rdma_task_atomic_cmp_swp,
        value: u64,
    );
    pub fn doca_rdma_task_atomic_cmp_swp_get_swap_data(
        task: *const doca_rdma_task_atomic_cmp_swp,
    ) -> u64;
    pub fn doca_rdma_cap_task_atomic_fetch_add_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_atomic_fetch_add_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_atomic_fetch_add_completion_cb_t,
        failed: doca_rdma_task_atomic_fetch_add_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_atomic_fetch_add_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        destination: *mut doca_buf,
        result: *mut doca_buf,
        value: u64,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_atomic_fetch_add,
    ) -> doca_error_t;
    pub fn doca_rdma_task_atomic_fetch_add_as_task(
        task: *mut doca_rdma_task_atomic_fetch_add,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_atomic_fetch_add_set_rdma_connection(
        task: *mut doca_rdma_task_atomic_fetch_add,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_atomic_fetch_add_get_rdma_connection(
        task: *const doca_rdma_task_atomic_fetch_add,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_atomic_fetch_add_set_dst_buf(
        task: *mut doca_rdma_task_atomic_fetch_add,
        destination: *mut doca_buf,
    );
    pub fn doca_rdma_task_atomic_fetch_add_get_dst_buf(
        task: *const doca_rdma_task_atomic_fetch_add,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_atomic_fetch_add_set_result_buf(
        task: *mut doca_rdma_task_atomic_fetch_add,
        result: *mut doca_buf,
    );
    pub fn doca_rdma_task_atomic_fetch_add_get_result_buf(
        task: *const doca_rdma_task_atomic_fetch_add,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_atomic_fetch_add_set_add_data(
        task: *mut doca_rdma_task_atomic_fetch_add,
        value: u64,
    );
    pub fn doca_rdma_task_atomic_fetch_add_get_add_data(
        task: *const doca_rdma_task_atomic_fetch_add,
    ) -> u64;
    pub fn doca_rdma_cap_task_remote_net_sync_event_get_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_get_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_remote_net_sync_event_get_completion_cb_t,
        failed: doca_rdma_task_remote_net_sync_event_get_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_get_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        event: *const doca_sync_event_remote_net,
        destination: *mut doca_buf,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_remote_net_sync_event_get,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_get_as_task(
        task: *mut doca_rdma_task_remote_net_sync_event_get,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_remote_net_sync_event_get_set_rdma_connection(
        task: *mut doca_rdma_task_remote_net_sync_event_get,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_remote_net_sync_event_get_get_rdma_connection(
        task: *const doca_rdma_task_remote_net_sync_event_get,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_remote_net_sync_event_get_set_sync_event(
        task: *mut doca_rdma_task_remote_net_sync_event_get,
        event: *const doca_sync_event_remote_net,
    );
    pub fn doca_rdma_task_remote_net_sync_event_get_get_sync_event(
        task: *const doca_rdma_task_remote_net_sync_event_get,
    ) -> *const doca_sync_event_remote_net;
    pub fn doca_rdma_task_remote_net_sync_event_get_set_dst_buf(
        task: *mut doca_rdma_task_remote_net_sync_event_get,
        destination: *mut doca_buf,
    );
    pub fn doca_rdma_task_remote_net_sync_event_get_get_dst_buf(
        task: *const doca_rdma_task_remote_net_sync_event_get,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_remote_net_sync_event_get_get_result_len(
        task: *const doca_rdma_task_remote_net_sync_event_get,
    ) -> u32;
    pub fn doca_rdma_cap_task_remote_net_sync_event_notify_set_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_remote_net_sync_event_notify_set_completion_cb_t,
        failed: doca_rdma_task_remote_net_sync_event_notify_set_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        event: *mut doca_sync_event_remote_net,
        source: *const doca_buf,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_remote_net_sync_event_notify_set,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_as_task(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_set,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_set_rdma_connection(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_set,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_get_rdma_connection(
        task: *const doca_rdma_task_remote_net_sync_event_notify_set,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_set_sync_event(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_set,
        event: *mut doca_sync_event_remote_net,
    );
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_get_sync_event(
        task: *const doca_rdma_task_remote_net_sync_event_notify_set,
    ) -> *mut doca_sync_event_remote_net;
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_set_src_buf(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_set,
        source: *const doca_buf,
    );
    pub fn doca_rdma_task_remote_net_sync_event_notify_set_get_src_buf(
        task: *const doca_rdma_task_remote_net_sync_event_notify_set,
    ) -> *const doca_buf;
    pub fn doca_rdma_cap_task_remote_net_sync_event_notify_add_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_set_conf(
        rdma: *mut doca_rdma,
        succeeded: doca_rdma_task_remote_net_sync_event_notify_add_completion_cb_t,
        failed: doca_rdma_task_remote_net_sync_event_notify_add_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_allocate_init(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
        event: *mut doca_sync_event_remote_net,
        result: *mut doca_buf,
        value: u64,
        user_data: doca_data,
        task: *mut *mut doca_rdma_task_remote_net_sync_event_notify_add,
    ) -> doca_error_t;
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_as_task(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_add,
    ) -> *mut doca_task;
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_set_rdma_connection(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_add,
        connection: *mut doca_rdma_connection,
    );
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_get_rdma_connection(
        task: *const doca_rdma_task_remote_net_sync_event_notify_add,
    ) -> *const doca_rdma_connection;
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_set_sync_event(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_add,
        event: *mut doca_sync_event_remote_net,
    );
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_get_sync_event(
        task: *const doca_rdma_task_remote_net_sync_event_notify_add,
    ) -> *mut doca_sync_event_remote_net;
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_set_result_buf(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_add,
        result: *mut doca_buf,
    );
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_get_result_buf(
        task: *const doca_rdma_task_remote_net_sync_event_notify_add,
    ) -> *mut doca_buf;
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_set_add_data(
        task: *mut doca_rdma_task_remote_net_sync_event_notify_add,
        value: u64,
    );
    pub fn doca_rdma_task_remote_net_sync_event_notify_add_get_add_data(
        task: *const doca_rdma_task_remote_net_sync_event_notify_add,
    ) -> u64;
    pub fn doca_rdma_cap_get_gid_table_size(
        info: *const doca_devinfo,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_create(
        dev: *mut doca_dev,
        rdma: *mut *mut doca_rdma,
    ) -> doca_error_t;
    pub fn doca_rdma_destroy(rdma: *mut doca_rdma) -> doca_error_t;
    pub fn doca_rdma_as_ctx(rdma: *mut doca_rdma) -> *mut doca_ctx;
    pub fn doca_rdma_set_permissions(rdma: *mut doca_rdma, access: u32) -> doca_error_t;
    pub fn doca_rdma_get_permissions(
        rdma: *mut doca_rdma,
        access: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_set_send_queue_size(
        rdma: *mut doca_rdma,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_get_send_queue_size(
        rdma: *const doca_rdma,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_set_recv_queue_size(
        rdma: *mut doca_rdma,
        size: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_get_recv_queue_size(
        rdma: *const doca_rdma,
        size: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_receive_set_dst_buf_list_len(
        rdma: *mut doca_rdma,
        len: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_task_receive_get_dst_buf_list_len(
        rdma: *const doca_rdma,
        len: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_set_max_num_connections(
        rdma: *mut doca_rdma,
        count: u16,
    ) -> doca_error_t;
    pub fn doca_rdma_get_max_num_connections(
        rdma: *mut doca_rdma,
        count: *mut u16,
    ) -> doca_error_t;
    pub fn doca_rdma_set_gid_index(rdma: *mut doca_rdma, index: u32) -> doca_error_t;
    pub fn doca_rdma_get_gid_index(
        rdma: *const doca_rdma,
        index: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_set_grh_enabled(rdma: *mut doca_rdma, enabled: u8) -> doca_error_t;
    pub fn doca_rdma_get_grh_enabled(
        rdma: *const doca_rdma,
        enabled: *mut u8,
    ) -> doca_error_t;
    pub fn doca_rdma_dpa_completion_attach(
        rdma: *mut doca_rdma,
        completion: *mut doca_dpa_completion,
    ) -> doca_error_t;
    pub fn doca_rdma_get_dpa_handle(
        rdma: *mut doca_rdma,
        handle: *mut doca_dpa_dev_rdma_t,
    ) -> doca_error_t;
    pub fn doca_rdma_export(
        rdma: *mut doca_rdma,
        descriptor: *mut *const ::core::ffi::c_void,
        size: *mut usize,
        connection: *mut *mut doca_rdma_connection,
    ) -> doca_error_t;
    pub fn doca_rdma_connect(
        rdma: *mut doca_rdma,
        descriptor: *const ::core::ffi::c_void,
        size: usize,
        connection: *mut doca_rdma_connection,
    ) -> doca_error_t;
    pub fn doca_rdma_connection_get_id(
        connection: *const doca_rdma_connection,
        id: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_cap_get_max_message_size(
        info: *const doca_devinfo,
        most: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_cap_get_max_send_queue_size(
        info: *const doca_devinfo,
        most: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_cap_get_max_recv_queue_size(
        info: *const doca_devinfo,
        most: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_cap_get_max_send_buf_list_len(
        info: *const doca_devinfo,
        most: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_cap_task_receive_get_max_dst_buf_list_len(
        info: *const doca_devinfo,
        type_: doca_rdma_transport_type,
        most: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_cap_transport_type_is_supported(
        info: *const doca_devinfo,
        type_: doca_rdma_transport_type,
    ) -> doca_error_t;
    pub fn doca_rdma_cap_get_gid(
        info: *const doca_devinfo,
        first: u32,
        count: u32,
        gids: *mut doca_rdma_gid,
    ) -> doca_error_t;
    pub fn doca_rdma_set_transport_type(
        rdma: *mut doca_rdma,
        type_: doca_rdma_transport_type,
    ) -> doca_error_t;
    pub fn doca_rdma_get_transport_type(
        rdma: *const doca_rdma,
        type_: *mut doca_rdma_transport_type,
    ) -> doca_error_t;
    pub fn doca_rdma_set_max_send_buf_list_len(
        rdma: *mut doca_rdma,
        value: u32,
    ) -> doca_error_t;
    pub fn doca_rdma_get_max_send_buf_list_len(
        rdma: *const doca_rdma,
        value: *mut u32,
    ) -> doca_error_t;
    pub fn doca_rdma_set_rnr_retry_count(
        rdma: *mut doca_rdma,
        value: u8,
    ) -> doca_error_t;
    pub fn doca_rdma_get_rnr_retry_count(
        rdma: *const doca_rdma,
        value: *mut u8,
    ) -> doca_error_t;
    pub fn doca_rdma_set_mtu(rdma: *mut doca_rdma, mtu: doca_mtu_size) -> doca_error_t;
    pub fn doca_rdma_get_mtu(
        rdma: *const doca_rdma,
        mtu: *mut doca_mtu_size,
    ) -> doca_error_t;
    pub fn doca_rdma_set_connection_request_timeout(
        rdma: *mut doca_rdma,
        value: u16,
    ) -> doca_error_t;
    pub fn doca_rdma_get_connection_request_timeout(
        rdma: *const doca_rdma,
        value: *mut u16,
    ) -> doca_error_t;
    pub fn doca_rdma_set_connection_state_callbacks(
        rdma: *mut doca_rdma,
        requested: doca_rdma_connection_request_cb_t,
        established: doca_rdma_connection_established_cb_t,
        failed: doca_rdma_connection_failure_cb_t,
        disconnected: doca_rdma_connection_disconnection_cb_t,
    ) -> doca_error_t;
    pub fn doca_rdma_start_listen_to_port(
        rdma: *mut doca_rdma,
        port: u16,
    ) -> doca_error_t;
    pub fn doca_rdma_stop_listen_to_port(
        rdma: *mut doca_rdma,
        port: u16,
    ) -> doca_error_t;
    pub fn doca_rdma_addr_create(
        type_: doca_rdma_addr_type,
        text: *const ::core::ffi::c_char,
        port: u16,
        address: *mut *mut doca_rdma_addr,
    ) -> doca_error_t;
    pub fn doca_rdma_addr_get_params(
        address: *mut doca_rdma_addr,
        type_: *mut doca_rdma_addr_type,
        text: *mut *const ::core::ffi::c_char,
        port: *mut u16,
    ) -> doca_error_t;
    pub fn doca_rdma_addr_destroy(address: *mut doca_rdma_addr) -> doca_error_t;
    pub fn doca_rdma_connect_to_addr(
        rdma: *mut doca_rdma,
        address: *mut doca_rdma_addr,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_rdma_connection_accept(
        connection: *mut doca_rdma_connection,
        private_data: *mut ::core::ffi::c_void,
        len: u8,
    ) -> doca_error_t;
    pub fn doca_rdma_connection_reject(
        connection: *mut doca_rdma_connection,
    ) -> doca_error_t;
    pub fn doca_rdma_connection_disconnect(
        connection: *mut doca_rdma_connection,
    ) -> doca_error_t;
    pub fn doca_rdma_connection_set_user_data(
        connection: *mut doca_rdma_connection,
        user_data: doca_data,
    ) -> doca_error_t;
    pub fn doca_rdma_connection_get_user_data(
        connection: *const doca_rdma_connection,
        user_data: *mut doca_data,
    ) -> doca_error_t;
    pub fn doca_rdma_set_sl(rdma: *mut doca_rdma, level: u32) -> doca_error_t;
    pub fn doca_rdma_get_sl(rdma: *const doca_rdma, level: *mut u32) -> doca_error_t;
    pub fn doca_rdma_connection_get_addr(
        connection: *const doca_rdma_connection,
        address: *mut *mut doca_rdma_addr,
    ) -> doca_error_t;
    pub fn doca_rdma_bridge_prepare_connection(
        rdma: *mut doca_rdma,
        id: *mut rdma_cm_id,
        connection: *mut *mut doca_rdma_connection,
    ) -> doca_error_t;
    pub fn doca_rdma_bridge_accept(
        rdma: *mut doca_rdma,
        private_data: *mut ::core::ffi::c_void,
        len: u8,
        connection: *mut doca_rdma_connection,
    ) -> doca_error_t;
    pub fn doca_rdma_bridge_established(
        rdma: *mut doca_rdma,
        connection: *mut doca_rdma_connection,
    ) -> doca_error_t;
    pub fn doca_rdma_get_gpu_handle(
        rdma: *mut doca_rdma,
        handle: *mut *mut doca_gpu_dev_rdma,
    ) -> doca_error_t;
    pub fn doca_sync_event_as_ctx(event: *mut doca_sync_event) -> *mut doca_ctx;
    pub fn doca_sync_event_cap_task_get_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_get_set_conf(
        event: *mut doca_sync_event,
        on_success: doca_sync_event_task_get_completion_cb_t,
        on_error: doca_sync_event_task_get_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_get_alloc_init(
        event: *mut doca_sync_event,
        ret_val_ptr: *mut u64,
        user_data: doca_data,
        task: *mut *mut doca_sync_event_task_get,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_get_as_doca_task(
        task: *mut doca_sync_event_task_get,
    ) -> *mut doca_task;
    pub fn doca_sync_event_task_get_set_ret_val_ptr(
        task: *mut doca_sync_event_task_get,
        ret_val_ptr: *mut u64,
    );
    pub fn doca_sync_event_task_get_get_ret_val_ptr(
        task: *const doca_sync_event_task_get,
    ) -> *mut u64;
    pub fn doca_sync_event_cap_task_notify_set_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_notify_set_set_conf(
        event: *mut doca_sync_event,
        on_success: doca_sync_event_task_notify_set_completion_cb_t,
        on_error: doca_sync_event_task_notify_set_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_notify_set_alloc_init(
        event: *mut doca_sync_event,
        set_val: u64,
        user_data: doca_data,
        task: *mut *mut doca_sync_event_task_notify_set,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_notify_set_as_doca_task(
        task: *mut doca_sync_event_task_notify_set,
    ) -> *mut doca_task;
    pub fn doca_sync_event_task_notify_set_set_set_val(
        task: *mut doca_sync_event_task_notify_set,
        set_val: u64,
    );
    pub fn doca_sync_event_task_notify_set_get_set_val(
        task: *const doca_sync_event_task_notify_set,
    ) -> u64;
    pub fn doca_sync_event_cap_task_notify_add_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_notify_add_set_conf(
        event: *mut doca_sync_event,
        on_success: doca_sync_event_task_notify_add_completion_cb_t,
        on_error: doca_sync_event_task_notify_add_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_notify_add_alloc_init(
        event: *mut doca_sync_event,
        inc_val: u64,
        fetched_val_ptr: *mut u64,
        user_data: doca_data,
        task: *mut *mut doca_sync_event_task_notify_add,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_notify_add_as_doca_task(
        task: *mut doca_sync_event_task_notify_add,
    ) -> *mut doca_task;
    pub fn doca_sync_event_task_notify_add_set_inc_val(
        task: *mut doca_sync_event_task_notify_add,
        inc_val: u64,
    );
    pub fn doca_sync_event_task_notify_add_get_inc_val(
        task: *const doca_sync_event_task_notify_add,
    ) -> u64;
    pub fn doca_sync_event_task_notify_add_set_fetched_val_ptr(
        task: *mut doca_sync_event_task_notify_add,
        fetched_val_ptr: *mut u64,
    );
    pub fn doca_sync_event_task_notify_add_get_fetched_val_ptr(
        task: *const doca_sync_event_task_notify_add,
    ) -> *mut u64;
    pub fn doca_sync_event_cap_task_wait_eq_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_wait_eq_set_conf(
        event: *mut doca_sync_event,
        on_success: doca_sync_event_task_wait_eq_completion_cb_t,
        on_error: doca_sync_event_task_wait_eq_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_wait_eq_alloc_init(
        event: *mut doca_sync_event,
        wait_val: u64,
        mask: u64,
        user_data: doca_data,
        task: *mut *mut doca_sync_event_task_wait_eq,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_wait_eq_as_doca_task(
        task: *mut doca_sync_event_task_wait_eq,
    ) -> *mut doca_task;
    pub fn doca_sync_event_task_wait_eq_set_wait_val(
        task: *mut doca_sync_event_task_wait_eq,
        wait_val: u64,
    );
    pub fn doca_sync_event_task_wait_eq_get_wait_val(
        task: *const doca_sync_event_task_wait_eq,
    ) -> u64;
    pub fn doca_sync_event_task_wait_eq_set_mask(
        task: *mut doca_sync_event_task_wait_eq,
        mask: u64,
    );
    pub fn doca_sync_event_task_wait_eq_get_mask(
        task: *const doca_sync_event_task_wait_eq,
    ) -> u64;
    pub fn doca_sync_event_cap_task_wait_neq_is_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_wait_neq_set_conf(
        event: *mut doca_sync_event,
        on_success: doca_sync_event_task_wait_neq_completion_cb_t,
        on_error: doca_sync_event_task_wait_neq_completion_cb_t,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_wait_neq_alloc_init(
        event: *mut doca_sync_event,
        wait_val: u64,
        mask: u64,
        user_data: doca_data,
        task: *mut *mut doca_sync_event_task_wait_neq,
    ) -> doca_error_t;
    pub fn doca_sync_event_task_wait_neq_as_doca_task(
        task: *mut doca_sync_event_task_wait_neq,
    ) -> *mut doca_task;
    pub fn doca_sync_event_task_wait_neq_set_wait_val(
        task: *mut doca_sync_event_task_wait_neq,
        wait_val: u64,
    );
    pub fn doca_sync_event_task_wait_neq_get_wait_val(
        task: *const doca_sync_event_task_wait_neq,
    ) -> u64;
    pub fn doca_sync_event_task_wait_neq_set_mask(
        task: *mut doca_sync_event_task_wait_neq,
        mask: u64,
    );
    pub fn doca_sync_event_task_wait_neq_get_mask(
        task: *const doca_sync_event_task_wait_neq,
    ) -> u64;
    pub fn doca_sync_event_cap_is_export_to_dpa_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_cap_is_export_to_remote_net_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_cap_remote_net_is_create_from_export_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_cap_remote_net_is_export_to_dpa_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_create(event: *mut *mut doca_sync_event) -> doca_error_t;
    pub fn doca_sync_event_add_publisher_location_cpu(
        event: *mut doca_sync_event,
        dev: *mut doca_dev,
    ) -> doca_error_t;
    pub fn doca_sync_event_add_publisher_location_dpa(
        event: *mut doca_sync_event,
        dpa: *mut doca_dpa,
    ) -> doca_error_t;
    pub fn doca_sync_event_add_publisher_location_remote_net(
        event: *mut doca_sync_event,
    ) -> doca_error_t;
    pub fn doca_sync_event_add_subscriber_location_cpu(
        event: *mut doca_sync_event,
        dev: *mut doca_dev,
    ) -> doca_error_t;
    pub fn doca_sync_event_add_subscriber_location_dpa(
        event: *mut doca_sync_event,
        dpa: *mut doca_dpa,
    ) -> doca_error_t;
    pub fn doca_sync_event_start(event: *mut doca_sync_event) -> doca_error_t;
    pub fn doca_sync_event_stop(event: *mut doca_sync_event) -> doca_error_t;
    pub fn doca_sync_event_destroy(event: *mut doca_sync_event) -> doca_error_t;
    pub fn doca_sync_event_get_dpa_handle(
        event: *mut doca_sync_event,
        dpa: *mut doca_dpa,
        handle: *mut doca_dpa_dev_sync_event_t,
    ) -> doca_error_t;
    pub fn doca_sync_event_get(
        event: *mut doca_sync_event,
        value: *mut u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_update_set(
        event: *mut doca_sync_event,
        value: u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_update_add(
        event: *mut doca_sync_event,
        value: u64,
        before: *mut u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_wait_gt(
        event: *mut doca_sync_event,
        value: u64,
        mask: u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_wait_gt_yield(
        event: *mut doca_sync_event,
        value: u64,
        mask: u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_wait_eq(
        event: *mut doca_sync_event,
        value: u64,
        mask: u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_wait_eq_yield(
        event: *mut doca_sync_event,
        value: u64,
        mask: u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_wait_neq(
        event: *mut doca_sync_event,
        value: u64,
        mask: u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_wait_neq_yield(
        event: *mut doca_sync_event,
        value: u64,
        mask: u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_export_to_remote_net(
        event: *mut doca_sync_event,
        descriptor: *mut *const u8,
        size: *mut usize,
    ) -> doca_error_t;
    pub fn doca_sync_event_remote_net_create_from_export(
        dev: *mut doca_dev,
        descriptor: *const u8,
        size: usize,
        event: *mut *mut doca_sync_event_remote_net,
    ) -> doca_error_t;
    pub fn doca_sync_event_remote_net_get_dpa_handle(
        event: *mut doca_sync_event_remote_net,
        dpa: *mut doca_dpa,
        handle: *mut doca_dpa_dev_sync_event_remote_net_t,
    ) -> doca_error_t;
    pub fn doca_sync_event_remote_net_destroy(
        event: *mut doca_sync_event_remote_net,
    ) -> doca_error_t;
    pub fn doca_sync_event_cap_is_export_to_remote_pci_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_cap_is_create_from_export_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_cap_is_export_to_gpu_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_cap_remote_net_is_export_to_gpu_supported(
        info: *const doca_devinfo,
    ) -> doca_error_t;
    pub fn doca_sync_event_add_publisher_location_remote_pci(
        event: *mut doca_sync_event,
    ) -> doca_error_t;
    pub fn doca_sync_event_add_subscriber_location_remote_pci(
        event: *mut doca_sync_event,
    ) -> doca_error_t;
    pub fn doca_sync_event_export_to_remote_pci(
        event: *mut doca_sync_event,
        dev: *mut doca_dev,
        descriptor: *mut *const u8,
        size: *mut usize,
    ) -> doca_error_t;
    pub fn doca_sync_event_create_from_export(
        dev: *mut doca_dev,
        descriptor: *const u8,
        size: usize,
        event: *mut *mut doca_sync_event,
    ) -> doca_error_t;
    pub fn doca_sync_event_set_addr(
        event: *mut doca_sync_event,
        address: *mut u64,
    ) -> doca_error_t;
    pub fn doca_sync_event_set_doca_buf(
        event: *mut doca_sync_event,
        buf: *mut doca_buf,
    ) -> doca_error_t;
    pub fn doca_sync_event_add_publisher_location_gpu(
        event: *mut doca_sync_event,
        gpu: *mut doca_gpu,
    ) -> doca_error_t;
    pub fn doca_sync_event_add_subscriber_location_gpu(
        event: *mut doca_sync_event,
        gpu: *mut doca_gpu,
    ) -> doca_error_t;
    pub fn doca_sync_event_get_gpu_handle(
        event: *mut doca_sync_event,
        gpu: *mut doca_gpu,
        handle: *mut *mut doca_gpu_dev_sync_event_t,
    ) -> doca_error_t;
    pub fn doca_sync_event_remote_net_get_gpu_handle(
        event: *mut doca_sync_event_remote_net,
        gpu: *mut doca_gpu,
        handle: *mut doca_gpu_dev_sync_event_remote_net_t,
    ) -> doca_error_t;
    pub fn doca_urom_service_create(
        service: *mut *mut doca_urom_service,
    ) -> doca_error_t;
    pub fn doca_urom_service_destroy(service: *mut doca_urom_service) -> doca_error_t;
    pub fn doca_urom_service_set_dev(
        service: *mut doca_urom_service,
        dev: *mut doca_dev,
    ) -> doca_error_t;
    pub fn doca_urom_service_set_max_workers(
        service: *mut doca_urom_service,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_urom_service_as_ctx(service: *mut doca_urom_service) -> *mut doca_ctx;
    pub fn doca_urom_service_get_cpuset(
        service: *mut doca_urom_service,
        cpus: *mut doca_cpu_set_t,
    ) -> doca_error_t;
    pub fn doca_urom_service_set_max_comm_msg_size(
        service: *mut doca_urom_service,
        size: usize,
    ) -> doca_error_t;
    pub fn doca_urom_service_get_plugins_list(
        service: *mut doca_urom_service,
        plugins: *mut *const doca_urom_service_plugin_info,
        count: *mut usize,
    ) -> doca_error_t;
    pub fn doca_urom_worker_create(worker: *mut *mut doca_urom_worker) -> doca_error_t;
    pub fn doca_urom_worker_destroy(worker: *mut doca_urom_worker) -> doca_error_t;
    pub fn doca_urom_worker_set_service(
        worker: *mut doca_urom_worker,
        service: *mut doca_urom_service,
    ) -> doca_error_t;
    pub fn doca_urom_worker_set_id(
        worker: *mut doca_urom_worker,
        id: u64,
    ) -> doca_error_t;
    pub fn doca_urom_worker_get_id(
        worker: *mut doca_urom_worker,
        id: *mut u64,
    ) -> doca_error_t;
    pub fn doca_urom_worker_get_gid(
        worker: *mut doca_urom_worker,
        group: *mut u32,
    ) -> doca_error_t;
    pub fn doca_urom_worker_set_gid(
        worker: *mut doca_urom_worker,
        group: u32,
    ) -> doca_error_t;
    pub fn doca_urom_worker_set_max_inflight_tasks(
        worker: *mut doca_urom_worker,
        count: u32,
    ) -> doca_error_t;
    pub fn doca_urom_worker_set_plugins(
        worker: *mut doca_urom_worker,
        plugins: u64,
    ) -> doca_error_t;
    pub fn doca_urom_worker_set_env(
        worker: *mut doca_urom_worker,
        variables: *const *mut ::core::ffi::c_char,
        count: usize,
    ) -> doca_error_t;
    pub fn doca_urom_worker_set_cpuset(
        worker: *mut doca_urom_worker,
        cpus: doca_cpu_set_t,
    ) -> doca_error_t;
    pub fn doca_urom_worker_as_ctx(worker: *mut doca_urom_worker) -> *mut doca_ctx;
    pub fn doca_urom_worker_cmd_task_allocate_init(
        worker: *mut doca_urom_worker,
        plugin: u64,
        task: *mut *mut doca_urom_worker_cmd_task,
    ) -> doca_error_t;
    pub fn doca_urom_worker_cmd_task_allocate(
        worker: *mut doca_urom_worker,
        task: *mut *mut doca_urom_worker_cmd_task,
    ) -> doca_error_t;
    pub fn doca_urom_worker_cmd_task_set_plugin(
        task: *mut doca_urom_worker_cmd_task,
        plugin: u64,
    );
    pub fn doca_urom_worker_cmd_task_release(
        task: *mut doca_urom_worker_cmd_task,
    ) -> doca_error_t;
    pub fn doca_urom_worker_cmd_task_set_cb(
        task: *mut doca_urom_worker_cmd_task,
        callback: doca_urom_worker_cmd_task_completion_cb_t,
    );
    pub fn doca_urom_worker_cmd_task_as_task(
        task: *mut doca_urom_worker_cmd_task,
    ) -> *mut doca_task;
    pub fn doca_urom_worker_cmd_task_get_payload(
        task: *mut doca_urom_worker_cmd_task,
    ) -> *mut doca_buf;
    pub fn doca_urom_worker_cmd_task_get_response(
        task: *mut doca_urom_worker_cmd_task,
    ) -> *mut doca_buf;
    pub fn doca_urom_worker_cmd_task_get_user_data(
        task: *mut doca_urom_worker_cmd_task,
    ) -> *mut ::core::ffi::c_void;
    pub fn doca_urom_service_get_workers_by_gid_task_allocate(
        service: *mut doca_urom_service,
        task: *mut *mut doca_urom_service_get_workers_by_gid_task,
    ) -> doca_error_t;
    pub fn doca_urom_service_get_workers_by_gid_task_allocate_init(
        service: *mut doca_urom_service,
        group: u32,
        callback: doca_urom_service_get_workers_by_gid_task_completion_cb_t,
        task: *mut *mut doca_urom_service_get_workers_by_gid_task,
    ) -> doca_error_t;
    pub fn doca_urom_service_get_workers_by_gid_task_release(
        task: *mut doca_urom_service_get_workers_by_gid_task,
    ) -> doca_error_t;
    pub fn doca_urom_service_get_workers_by_gid_task_set_gid(
        task: *mut doca_urom_service_get_workers_by_gid_task,
        group: u32,
    );
    pub fn doca_urom_service_get_workers_by_gid_task_set_cb(
        task: *mut doca_urom_service_get_workers_by_gid_task,
        callback: doca_urom_service_get_workers_by_gid_task_completion_cb_t,
    );
    pub fn doca_urom_service_get_workers_by_gid_task_as_task(
        task: *mut doca_urom_service_get_workers_by_gid_task,
    ) -> *mut doca_task;
    pub fn doca_urom_service_get_workers_by_gid_task_get_workers_count(
        task: *mut doca_urom_service_get_workers_by_gid_task,
    ) -> usize;
    pub fn doca_urom_service_get_workers_by_gid_task_get_worker_ids(
        task: *mut doca_urom_service_get_workers_by_gid_task,
    ) -> *const u64;
    pub fn doca_urom_domain_create(domain: *mut *mut doca_urom_domain) -> doca_error_t;
    pub fn doca_urom_domain_destroy(domain: *mut doca_urom_domain) -> doca_error_t;
    pub fn doca_urom_domain_set_oob(
        domain: *mut doca_urom_domain,
        oob: *mut doca_urom_domain_oob_coll,
    ) -> doca_error_t;
    pub fn doca_urom_domain_set_workers(
        domain: *mut doca_urom_domain,
        ids: *mut u64,
        workers: *mut *mut doca_urom_worker,
        count: usize,
    ) -> doca_error_t;
    pub fn doca_urom_domain_set_buffers_count(
        domain: *mut doca_urom_domain,
        count: usize,
    ) -> doca_error_t;
    pub fn doca_urom_domain_add_buffer(
        domain: *mut doca_urom_domain,
        buffer: *mut ::core::ffi::c_void,
        len: usize,
        memh: *mut ::core::ffi::c_void,
        memh_len: usize,
        mkey: *mut ::core::ffi::c_void,
        mkey_len: usize,
    ) -> doca_error_t;
    pub fn doca_urom_domain_as_ctx(domain: *mut doca_urom_domain) -> *mut doca_ctx;
    pub fn dpa_emu_last_error() -> *const ::core::ffi::c_char;
    pub fn dpa_emu_instructions(dpa: *const doca_dpa, count: *mut u64) -> doca_error_t;
    pub fn dpa_emu_live_objects(count: *mut usize) -> doca_error_t;
    pub fn dpa_emu_stall_report(
        text: *mut ::core::ffi::c_char,
        size: u32,
    ) -> doca_error_t;
    pub fn dpa_emu_mark_service_thread() -> doca_error_t;
    pub fn dpa_emu_set_waiting(pe: *mut doca_pe) -> doca_error_t;
    pub fn dpa_emu_time_stopped() -> u64;
    pub fn dpa_emu_set_log_callback(
        dpa: *mut doca_dpa,
        callback: dpa_emu_log_callback_t,
    ) -> doca_error_t;
    pub fn dpa_emu_inject(plan: *const ::core::ffi::c_char) -> doca_error_t;
    pub fn dpa_emu_open_to(address: *const ::core::ffi::c_char) -> doca_error_t;
    pub fn dpa_emu_connection_status(
        connection: *const doca_rdma_connection,
    ) -> doca_error_t;
    pub fn dpa_emu_comch_connection_status(
        connection: *const doca_comch_connection,
    ) -> doca_error_t;
    pub fn dpa_emu_mmap_get_from_pci(
        mmap: *const doca_mmap,
        is_from_pci: *mut u8,
    ) -> doca_error_t;
    pub fn dpa_emu_connection_route(
        connection: *const doca_rdma_connection,
        name: *mut ::core::ffi::c_char,
        size: u32,
    ) -> doca_error_t;
    pub fn dpa_emu_urom_service_set_address(
        service: *mut doca_urom_service,
        address: *const ::core::ffi::c_char,
    ) -> doca_error_t;
    pub fn flexio_resources_create(
        key: *const ::core::ffi::c_char,
        file: *const ::core::ffi::c_void,
        size: usize,
        resources: *mut *mut flexio_resource,
    ) -> flexio_status;
    pub fn flexio_resources_destroy(resources: *mut flexio_resource) -> flexio_status;
    pub fn flexio_resources_get_eugs_num(
        resources: *mut flexio_resource,
    ) -> ::core::ffi::c_int;
    pub fn flexio_resources_get_eus_num(
        resources: *mut flexio_resource,
    ) -> ::core::ffi::c_int;
    pub fn flexio_resources_get_eus(resources: *mut flexio_resource) -> *mut u32;
}
