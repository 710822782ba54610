//! Registered memory: functions, mmaps, descriptors, buffers, and copies between them.

mod buf;
mod buf_pool;
mod copies;
mod descriptor;
mod function;
mod lease;
mod lookup;
mod mmap;
mod pci;
mod pci_descriptor;
mod permissions;
mod region;
mod registered;
mod shared_word;

pub use buf::{Buf, Bufs, Inventory};
pub use buf_pool::BufPool;
pub use copies::{Continuation, Copies, CopyHandle, LARGE_COPY};
pub use descriptor::{Descriptor, DescriptorKind, Key, RemoteEvent};
pub use function::{Function, FunctionKind, Functions, Representor};
pub use lease::{Borrower, Lease, Lender, Reference};
pub use lookup::{HANDLE_BITS, MemoryAccess, Segment, SgList};
pub use mmap::{FreeCallback, Mmap, Mmaps};
pub use pci::{PciExport, PeerMemory};
pub use pci_descriptor::PciDescriptor;
pub use permissions::Permissions;
pub use region::{Backing, HostMemory, Region, View};
pub use shared_word::SharedWord;
