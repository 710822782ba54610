//! The functions that the software device provides to kernels, and the stubs that reach them.

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, SymbolFlags, SymbolKind, SymbolScope,
};

macro_rules! device_calls {
    ($($variant:ident = $symbol:literal,)*) => {
        /// A function of the device's libraries.
        ///
        /// Images hold these by number, so new ones go at the end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum DeviceCall {
            $(#[doc = concat!("`", $symbol, "`")] $variant,)*
        }

        impl DeviceCall {
            /// Every call, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The function's name in C.
            pub fn symbol(self) -> &'static str {
                [$($symbol),*][self as usize]
            }
        }
    };
}

device_calls! {
    DeviceSet = "doca_dpa_dev_device_set",
    Rank = "doca_dpa_dev_thread_rank",
    NumThreads = "doca_dpa_dev_num_threads",
    LocalStorage = "doca_dpa_dev_thread_get_local_storage",
    Yield = "doca_dpa_dev_yield",
    Reschedule = "doca_dpa_dev_thread_reschedule",
    Retrigger = "doca_dpa_dev_thread_retrigger",
    Finish = "doca_dpa_dev_thread_finish",
    Notify = "doca_dpa_dev_thread_notify",
    Log = "doca_dpa_dev_log",
    Printf = "printf",
    Trace = "doca_dpa_dev_trace",
    TraceFlush = "doca_dpa_dev_trace_flush",
    Fatal = "flexio_dev_error",
    HashAdd = "doca_dpa_dev_hash_table_add",
    HashRemove = "doca_dpa_dev_hash_table_remove",
    HashFind = "doca_dpa_dev_hash_table_find",
    GetCompletion = "doca_dpa_dev_get_completion",
    ElementKind = "doca_dpa_dev_get_completion_type",
    ElementUserData = "doca_dpa_dev_get_completion_user_data",
    ElementImmediate = "doca_dpa_dev_get_completion_immediate",
    ElementWorkIndex = "doca_dpa_dev_rdma_completion_get_wr_index",
    ElementBytes = "doca_dpa_dev_completion_element_get_received_bytes",
    Acknowledge = "doca_dpa_dev_completion_ack",
    Arm = "doca_dpa_dev_completion_request_notification",
    EventGet = "doca_dpa_dev_sync_event_get",
    EventAdd = "doca_dpa_dev_sync_event_update_add",
    EventSet = "doca_dpa_dev_sync_event_update_set",
    EventWait = "doca_dpa_dev_sync_event_wait_gt",
    PostWaitGreater = "doca_dpa_dev_sync_event_post_wait_gt",
    PostWaitDifferent = "doca_dpa_dev_sync_event_post_wait_ne",
    MmapPointer = "doca_dpa_dev_mmap_get_external_ptr",
    BufPointer = "doca_dpa_dev_buf_get_external_ptr",
    Copy = "doca_dpa_dev_post_memcpy",
    BufCopy = "doca_dpa_dev_post_buf_memcpy",
    Receive = "doca_dpa_dev_rdma_post_receive",
    BufReceive = "doca_dpa_dev_rdma_post_buf_receive",
    ReceiveAcknowledge = "doca_dpa_dev_rdma_receive_ack",
    Send = "doca_dpa_dev_rdma_post_send",
    BufSend = "doca_dpa_dev_rdma_post_buf_send",
    SendImmediate = "doca_dpa_dev_rdma_post_send_imm",
    BufSendImmediate = "doca_dpa_dev_rdma_post_buf_send_imm",
    Write = "doca_dpa_dev_rdma_post_write",
    BufWrite = "doca_dpa_dev_rdma_post_buf_write",
    WriteImmediate = "doca_dpa_dev_rdma_post_write_imm",
    BufWriteImmediate = "doca_dpa_dev_rdma_post_buf_write_imm",
    Read = "doca_dpa_dev_rdma_post_read",
    BufRead = "doca_dpa_dev_rdma_post_buf_read",
    FetchAdd = "doca_dpa_dev_rdma_post_atomic_fetch_add",
    BufFetchAdd = "doca_dpa_dev_rdma_post_buf_atomic_fetch_add",
    SignalSet = "doca_dpa_dev_rdma_signal_set",
    SignalAdd = "doca_dpa_dev_rdma_signal_add",
    ElementSyndrome = "doca_dpa_dev_completion_element_get_error_syndrome",
    ElementVendorSyndrome = "doca_dpa_dev_completion_element_get_vendor_error_syndrome",
    ElementQpn = "doca_dpa_dev_completion_element_get_qpn",
    ElementSrqn = "doca_dpa_dev_completion_element_get_srqn",
    ElementOpcode = "doca_dpa_dev_completion_element_get_swqe_opcode",
    ElementWqeCounter = "doca_dpa_dev_completion_element_get_wqe_counter",
    ElementTimestamp = "doca_dpa_dev_completion_element_get_timestamp",
    ConsumerGetCompletion = "doca_dpa_dev_comch_consumer_get_completion",
    ConsumerElementImmediate = "doca_dpa_dev_comch_consumer_get_completion_imm",
    ConsumerElementProducer = "doca_dpa_dev_comch_consumer_get_completion_producer_id",
    ConsumerAcknowledge = "doca_dpa_dev_comch_consumer_completion_ack",
    ConsumerArm = "doca_dpa_dev_comch_consumer_completion_request_notification",
    ConsumerPostReceives = "doca_dpa_dev_comch_consumer_ack",
    IsConsumerEmpty = "doca_dpa_dev_comch_producer_is_consumer_empty",
    ProducerSend = "doca_dpa_dev_comch_producer_post_send_imm_only",
    ProducerCopy = "doca_dpa_dev_comch_producer_dma_copy",
}

impl DeviceCall {
    /// The instruction that makes the call: `custom-0`, with the number in its upper half.
    pub fn instruction(self) -> u32 {
        (self as u32) << 16 | 0x0b
    }

    /// An object that defines every call as its [`instruction`](Self::instruction) and a return.
    pub fn stubs() -> Vec<u8> {
        const RETURN: u16 = 0x8082;
        let mut object = Object::new(BinaryFormat::Elf, Architecture::Riscv64, Endianness::Little);
        let e_flags = object::elf::EF_RISCV_RVC;
        object.flags = FileFlags::Elf { os_abi: 0, abi_version: 0, e_flags };
        for call in Self::ALL {
            let code = [&call.instruction().to_le_bytes()[..], &RETURN.to_le_bytes()].concat();
            let section = object.add_subsection(StandardSection::Text, call.symbol().as_bytes());
            let value = object.append_section_data(section, &code, 2);
            object.add_symbol(Symbol {
                name: call.symbol().into(),
                value,
                size: code.len() as u64,
                kind: SymbolKind::Text,
                scope: SymbolScope::Dynamic,
                weak: true,
                section: SymbolSection::Section(section),
                flags: SymbolFlags::None,
            });
        }
        object.write().expect("the stubs are a well-formed object")
    }
}
