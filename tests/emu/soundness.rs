//! Safe code cannot reach memory that is not its own.

use std::panic::{UnwindSafe, catch_unwind};

use doca::emu::live_objects;
use doca::{Access, Buf, Code, Error, Lend, MmapHandle};
use dpa_device::prelude::*;
use dpa_test_kernels::features::{self, *};

use crate::rig::{dpa, host};
use crate::support::{PATIENCE, assert_has, eventually, in_own_process};

#[track_caller]
fn assert_refused<T>(access: impl FnOnce() -> T + UnwindSafe) {
    let panic = catch_unwind(access).map(drop).unwrap_err();
    assert_has(panic.downcast::<String>().unwrap(), &["is a device address", "Buffer::read"]);
}

#[test]
fn the_host_cannot_use_a_device_address() {
    let dpa = dpa();
    let memory = dpa.alloc::<u64>(2).unwrap().register(Access::LOCAL).unwrap();
    let (array, out) = (memory.buf_array(&dpa, 1).unwrap(), dpa.alloc(2).unwrap());
    let (words, array, out) = (memory.handle().as_slice(), array.handle(), out.handle());
    assert_refused(|| words.get(0));
    assert_refused(|| words.set(1, 7));
    assert_refused(|| words.iter().sum::<u64>());
    assert_refused(|| words.at(0).fetch_add(1));
    assert_refused(|| words.at(0).swap(1));
    assert_refused(|| words.at(0).compare_exchange(0, 1));
    assert_refused(|| SpinLock::at(words.at(0)).lock());
    assert_refused(|| array.get(0));
    assert_refused(|| DevPtr::<u64>::zeroed().read());
    assert_refused(|| features::echo(0, 0.0, Mixed::zeroed(), 0, out));
}

#[test]
fn a_fake_device_uses_no_memory_but_its_own() {
    let stale = crate::rig::host(&crate::rig::device(), &[1u8]).handle();
    let device = dpa_device::testing::FakeDevice::new();
    let rdma = device.rdma(device.completion());
    let accesses: [&(dyn Fn() + std::panic::RefUnwindSafe); 4] = [
        &|| device.write(stale, &[2]),
        &|| stale.window().set(0, 2),
        &|| rdma.receive(stale),
        &|| rdma.connection(ConnectionId::from_raw(0)).post(Work::send(stale)),
    ];
    for access in accesses {
        let panic = catch_unwind(access).unwrap_err();
        assert_has(
            panic.downcast::<String>().unwrap(),
            &["not in the memory of this `FakeDevice`"],
        );
    }
}

#[test]
#[allow(unsafe_code, reason = "this is how a unit test calls an entry")]
fn a_unit_test_can_give_an_entry_its_own_array() {
    let (mut array, mixed) = ([Mixed::zeroed(); 2], Mixed { wide: 5, ..Mixed::zeroed() });
    // SAFETY: the array outlives the slice.
    let out = unsafe { DevSlice::from_raw(array.as_mut_ptr().expose_provenance() as u64, 2) };
    features::echo(2, 0.0, mixed, 3, out);
    assert_eq!(out.iter().map(|it| it.wide).collect::<Vec<_>>(), [5, 6]);
}

#[test]
#[allow(unsafe_code, reason = "the region is forged")]
fn a_kernel_cannot_reach_a_buf_by_guessing_its_handle() {
    in_own_process(&[], || {
        let dpa = dpa();
        let neighbour = host(dpa.device(), &[0u32]);
        let buf = Buf::of(dpa.device(), &21u32).unwrap();
        let guess = MmapHandle::from_raw(neighbour.handle().mmap().raw() + 1);
        // SAFETY: there is none.
        let region = unsafe { Region::from_raw(guess, buf.as_ptr() as u64, 1) };
        assert_has(dpa.rpc(DOUBLE_IN_PLACE, (region,)).unwrap_err(), &["is no mmap handle"]);
        assert_eq!(buf.value::<u32>().unwrap(), 21);
    });
}

#[test]
fn a_kernel_that_outlives_its_launched_keeps_what_it_was_lent_until_it_ends() {
    let done = in_own_process(&[("DPA_EMU_STALL", "60")], || {
        let dpa = dpa();
        let (gate, out) = (dpa.event_for_kernels().unwrap(), dpa.alloc(4).unwrap());
        let launch = dpa.launch(RANKS, 4).after(&gate, 1);
        let launched = launch.start((launch.lend(&out), 0)).unwrap();
        assert!(matches!(launched.close(), Err(Error::Timeout { .. })));
        let before = live_objects();
        drop((launch, out, dpa));
        assert_eq!(live_objects(), before);
        gate.set(1).unwrap();
        drop(gate);
        eventually("the release", || (live_objects() == Some(0)).then_some(()));
    });
    assert_eq!(done.stderr, "", "the kernel must not fault");
}

#[test]
fn an_rpc_that_has_timed_out_keeps_what_it_was_lent() {
    in_own_process(&[("DPA_EMU_RPC_TIMEOUT", "0.05")], || {
        let dpa = dpa();
        let (gate, done) = (dpa.event_for_kernels().unwrap(), dpa.event_for_host().unwrap());
        let (word, rpc) = (dpa.alloc(1).unwrap(), dpa.prepare_rpc(STORE_AFTER));
        let error =
            rpc.call((rpc.lend(&gate), rpc.lend(&word).at(0), rpc.lend(&done))).unwrap_err();
        assert_eq!(error.code(), Some(Code::TIME_OUT));
        drop((rpc, word));
        gate.set(1).unwrap();
        assert_eq!(done.wait_gt(0, PATIENCE).unwrap(), 1);
    });
}
