//! Generic, packed and aligned structs, and bulk copies.

use doca::{Access, DeviceCopy, Lend};
use dpa_test_kernels::layouts::*;

use crate::rig;

#[test]
fn generic_packed_and_aligned_structs_cross_unchanged() {
    let dpa = rig::dpa();
    let out = dpa.alloc::<Line>(2).unwrap().register(Access::LOCAL).unwrap();
    let line = |step: u32| Line {
        pair: Pair { count: 2, items: [10 + step, 20 + step] },
        packed: Packed { tag: 1, wide: (1 << 40) + u64::from(step), narrow: 3 },
        rest: [9; 37],
    };
    let address = dpa
        .rpc(RAISE, (5, line(0), View { region: out.handle(), unused: Tagged::zeroed() }))
        .unwrap();
    assert_eq!((address % 64, out.to_vec().unwrap()[1]), (0, line(5)));
}

#[test]
fn bulk_copies_move_exactly_their_bytes_at_any_alignment() {
    let dpa = rig::dpa();
    let before = Vec::from_iter((0..512).map(|at| (at % 251) as u8));
    for (len, from, to) in
        [(0, 0, 256), (1, 3, 257), (8, 8, 264), (37, 1, 300), (64, 0, 256), (127, 5, 258)]
    {
        let (memory, heap) = (rig::host(dpa.device(), &before), dpa.alloc(len + 1).unwrap());
        dpa.rpc(RELAY, (memory.handle(), heap.handle(), from as u64, to as u64)).unwrap();
        let mut expected = before.clone();
        for start in [to, to + len] {
            expected[start..start + len].copy_from_slice(&before[from..from + len]);
        }
        assert_eq!(memory.to_vec().unwrap(), expected, "{len} bytes from {from} to {to}");
    }
}
