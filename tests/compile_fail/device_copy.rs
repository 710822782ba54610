use dpa_device::DeviceCopy;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Flagged {
    count: u8,
    is_done: bool,
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Gap {
    tag: u8,
    value: u64,
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C, align(64))]
struct Line {
    head: u64,
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Tagged<T> {
    tag: u16,
    value: T,
}

#[dpa_device::rpc]
fn take(_fits: Tagged<u16>, _has_padding: Tagged<u32>) {}

fn main() {}
