//! Generic, packed and aligned structs, and bulk copies.

use core::marker::PhantomData;

use dpa_device::Place;
use dpa_device::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C)]
pub struct Pair<T, const N: usize> {
    pub count: u64,
    pub items: [T; N],
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C, packed)]
pub struct Packed {
    pub tag: u8,
    pub wide: u64,
    pub narrow: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C, align(64))]
pub struct Line {
    pub pair: Pair<u32, 2>,
    pub packed: Packed,
    pub rest: [u8; 37],
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct View<T, P: Place, Q>
where
    Q: Place,
{
    pub region: Region<T, P>,
    pub unused: Tagged<Region<T, Q>>,
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(transparent)]
pub struct Tagged<T>(PhantomData<T>, u64);

/// Stores `line` with each of its numbers raised, and returns the address of the store.
#[rpc]
pub fn raise(step: u8, mut line: Line, out: View<Line, Heap, Host>) -> u64 {
    line.pair.items = line.pair.items.map(|item| item + u32::from(step));
    line.packed.wide += u64::from(step);
    out.region.as_slice().set(1, line);
    out.region.as_slice().at(1).address()
}

/// Moves bytes from the host through the stack and the heap, and back to the host at `to`.
#[rpc]
pub fn relay(memory: Region<u8, Host>, heap: DevSlice<u8>, from: u64, to: u64) {
    let (mut window, mut stack) = (memory.window(), [0; 128]);
    let (stack, from, to) = (&mut stack[1..=heap.len() - 1], from as usize, to as usize);
    heap.fill(0xee);
    window.read(from, stack);
    heap.slice(..stack.len()).copy_from_slice(stack);
    // These two ranges overlap.
    heap.slice(1..).copy_from(heap.slice(..stack.len()));
    window.write_from_heap(to, heap.slice(1..));
    window.read_to_heap(to, heap.slice(..stack.len()));
    stack.fill(0);
    heap.slice(..stack.len()).copy_to_slice(stack);
    window.write(to + stack.len(), stack);
}

#[rpc]
pub fn index_and_slice(words: DevSlice<u64>, index: u64, end: u64) -> u64 {
    words.slice(1..end as usize).get(index as usize)
}
