//! Device handles: the integers by which a kernel names the objects that the host created.
//!
//! No DOCA object is thread-safe: one DPA thread at a time may use the object behind a handle.
#![allow(unsafe_code, reason = "each handle is plain data")]

use crate::{CType, DeviceCopy};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($raw:ty) = $c:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(transparent)]
        pub struct $name($raw);

        impl $name {
            /// Wraps the number that DOCA's C calls use.
            pub const fn from_raw(raw: $raw) -> Self {
                Self(raw)
            }

            /// The number that DOCA's C calls use.
            pub const fn raw(self) -> $raw {
                self.0
            }
        }

        // SAFETY: it is a transparent integer.
        unsafe impl DeviceCopy for $name {
            const C_TYPE: CType = CType::named($c);
        }
    )*};
}

handles! {
    /// A DPA context, base or extended.
    #[doc(alias = "doca_dpa_dev_t")]
    ContextHandle(u64) = "doca_dpa_dev_t";
    /// A completion queue. Not thread-safe: one DPA thread at a time may use it.
    #[doc(alias("ibv_cq", "doca_dpa_dev_completion_t"))]
    CompletionHandle(u64) = "doca_dpa_dev_completion_t";
    /// A way to wake a thread without a completion. Not thread-safe: one DPA thread at a time may use it.
    #[doc(alias = "doca_dpa_dev_notification_completion_t")]
    NotificationHandle(u64) = "doca_dpa_dev_notification_completion_t";
    /// A queue of copies and waits. Not thread-safe: one DPA thread at a time may use it.
    #[doc(alias = "doca_dpa_dev_async_ops_t")]
    AsyncOpsHandle(u64) = "doca_dpa_dev_async_ops_t";
    /// A hash table from `u32` to `u64`. Not thread-safe: one DPA thread at a time may use it.
    #[doc(alias = "doca_dpa_dev_hash_table_t")]
    HashTableHandle(u64) = "doca_dpa_dev_hash_table_t";
    /// An RDMA context on the DPA's data path. Not thread-safe: one DPA thread at a time may use it.
    #[doc(alias = "doca_dpa_dev_rdma_t")]
    RdmaHandle(u64) = "doca_dpa_dev_rdma_t";
    /// The id of one connection (queue pair) of an RDMA context.
    #[doc(alias = "qp_num")]
    ConnectionId(u32) = "uint32_t";
    /// A memory region, as an lkey or an rkey names one in verbs.
    #[doc(alias("lkey", "rkey", "doca_dpa_dev_mmap_t"))]
    MmapHandle(u32) = "doca_dpa_dev_mmap_t";
    /// A sync event. Not thread-safe: one DPA thread at a time may use it.
    #[doc(alias = "doca_dpa_dev_sync_event_t")]
    EventHandle(u64) = "doca_dpa_dev_sync_event_t";
    /// A peer's sync event. Not thread-safe: one DPA thread at a time may use it.
    #[doc(alias = "doca_dpa_dev_sync_event_remote_net_t")]
    RemoteEventHandle(u64) = "doca_dpa_dev_sync_event_remote_net_t";
}
