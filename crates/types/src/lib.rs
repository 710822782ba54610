//! What a DPA kernel and its host program share: plain data, handles and typed entries.
//!
//! The host gets these from `doca`, and a kernel uses them through `dpa-device`.
#![no_std]

mod comch;
mod copy;
mod entry;
mod handle;
mod memory;
#[doc(hidden)]
pub mod meta;
#[doc(hidden)]
pub mod raw;

pub use comch::{ConsumerHandle, LONGEST_QUEUE_MESSAGE, ProducerHandle, assert_queue_message};
pub use copy::{CType, DeviceCopy, assert_device_copy};
pub use entry::{App, Kernel, Rpc, ThreadEntry};
pub use handle::*;
pub use memory::{BufArrayHandle, DevPtr, DevSlice, Heap, Host, Local, Place, Region, Remote};
