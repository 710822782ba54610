//! Registered memory: functions, mmaps, descriptors, buffers, and copies between them.

mod buf;
mod copies;
mod descriptor;
mod function;
mod lease;
mod lookup;
mod mmap;
mod permissions;
mod region;
mod registered;

pub use buf::{Buf, Bufs, Inventory};
pub use copies::{Continuation, Copies, CopyHandle, LARGE_COPY};
pub use descriptor::{Descriptor, DescriptorKind, Key, RemoteEvent};
pub use function::{Function, FunctionKind, Functions};
pub use lease::{Borrower, Lease, Lender, Reference};
pub use lookup::{HANDLE_BITS, MemoryAccess, Segment, SgList};
pub use mmap::{FreeCallback, Mmap, Mmaps};
pub use permissions::Permissions;
pub use region::{Backing, HostMemory, Region, View};
