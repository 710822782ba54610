//! A kernel's mistake ends its context, and the report says who, where and why.

use std::time::Duration;

use doca::{Device, Dpa, Error, ErrorKind, Lend, Result};
use dpa_test_kernels::features::{ADD, NOTIFY};
use dpa_test_kernels::in_c::C_MISTAKE;
use dpa_test_kernels::mistakes::*;

use crate::rig::{Side, dpa};
use crate::support::{PATIENCE, assert_has, in_own_process};

#[track_caller]
fn report<T: std::fmt::Debug>(outcome: Result<T>) -> String {
    match outcome {
        Err(Error::Fault { report, .. }) => report,
        other => panic!("this is no fault: {other:?}"),
    }
}

fn peek(address: impl FnOnce(&Dpa, u64) -> u64) -> String {
    let dpa = dpa();
    let buffer = dpa.alloc::<u8>(20).unwrap();
    report(dpa.rpc(PEEK, (address(&dpa, buffer.handle().address()),)))
}

#[test]
fn a_bad_access_names_the_entry_the_function_and_the_allocation() {
    let past = peek(|_, start| start + 24);
    assert_has(past, &["the RPC `peek`", "peek_inner", "4 bytes past the end of the 20-byte"]);
    assert_has(peek(|_, start| start + 16), &["runs 4 bytes past the end"]);
    assert_has(peek(|_, start| start - 8), &["8 bytes before the start"]);
    assert_has(peek(|_, start| start + 1), &["misaligned"]);
    assert_has(peek(|_, _| 8), &["at 0x8", "null pointer"]);
    assert_has(peek(|_, _| std::ptr::from_ref(&0u64).addr() as u64 | 1 << 40), &["host pointer"]);
    assert_has(peek(|dpa, _| dpa.alloc::<u64>(1).unwrap().handle().address()), &["has been freed"]);
}

#[test]
fn a_fault_ends_its_own_context_and_every_wait_on_it() {
    let (dpa, bystander) = (dpa(), dpa());
    let (event, thread) = (dpa.event_for_host().unwrap(), dpa.thread(PEEK_WHEN_WOKEN, ()).unwrap());
    let notification = thread.notification().unwrap();
    thread.run(&0).unwrap();
    // The fault may overtake the RPC's return.
    dpa.rpc(NOTIFY, (dpa.handle(), notification.handle())).ok();
    assert_has(report(event.wait_gt(0, PATIENCE)), &["thread ", "`peek_when_woken`"]);
    assert_eq!(pollster::block_on(dpa.wait_fault_async(PATIENCE)).kind(), ErrorKind::Fault);
    assert_eq!(bystander.wait_fault(Duration::from_millis(1)).kind(), ErrorKind::Timeout);
    report(dpa.rpc(ADD, (1, 1)));
    report(dpa.alloc::<u8>(1));
    assert_eq!(bystander.rpc(ADD, (1, 1)).unwrap(), 2);
    notification.close().and(thread.close()).and(event.close()).and(dpa.close()).unwrap();
}

#[test]
fn a_stack_overflow_is_named() {
    assert_eq!(dpa().rpc(RECURSE, (4,)).unwrap(), 11);
    assert_has(report(dpa().rpc(RECURSE, (100,))), &["stack overflow", "descend"]);
}

#[test]
fn an_illegal_instruction_is_named() {
    let found = report(dpa().rpc(USE_A_FLOAT_INSTRUCTION, ()));
    assert_has(
        found,
        &["illegal instruction 0x2007053", "use_a_float_instruction", "mistakes.rs:"],
    );
}

#[test]
fn a_panic_reaches_the_host_with_its_message_and_place() {
    let launched = dpa().launch(PANIC_AT, 4).start((2,)).unwrap();
    let parts = ["rank 2 of 4", "99 is too large", "mistakes.rs:", "insist"];
    assert_has(report(launched.wait(PATIENCE)), &parts);
}

#[test]
fn each_misuse_of_a_device_call_is_named() {
    let expected = [
        "were acknowledged, but only 0",
        "wrong kind of handle",
        "only a DPA thread may call this",
        "read-only",
        "misaligned",
        "null pointer",
        "send queue",
        "receive queue",
    ];
    for (which, words) in (0..).zip(expected) {
        let (side, _peer) = Side::pair(&dpa());
        assert_has(report(side.dpa.rpc(C_MISTAKE, (which, side.port))), &["c_mistake", words]);
    }
}

#[test]
fn once_a_context_is_extended_its_kernels_must_select_one() {
    let dpa = dpa();
    let completion = dpa.completion(1).unwrap();
    assert_eq!(dpa.rpc(POLL_WITHOUT_SELECT, (completion.handle(),)).unwrap(), 0);
    let _extension = dpa.extend(&Device::open("emu2").unwrap()).unwrap();
    assert_has(report(dpa.rpc(POLL_WITHOUT_SELECT, (completion.handle(),))), &["device_set"]);
}

#[test]
fn the_host_gives_up_on_an_rpc_that_never_returns() {
    in_own_process(&[("DPA_EMU_RPC_TIMEOUT", "0.05")], || {
        assert_has(dpa().rpc(NEVER_RETURN, ()).unwrap_err(), &["`never_return` has not returned"]);
    });
}

#[test]
fn the_watchdog_ends_a_kernel_that_never_rests() {
    in_own_process(&[("DPA_EMU_WATCHDOG", "0.05"), ("DPA_EMU_RPC_TIMEOUT", "60")], || {
        assert_has(report(dpa().rpc(NEVER_RETURN, ())), &["watchdog", "never_return"]);
    });
}

#[test]
fn an_mmap_can_be_closed_while_a_kernel_polls_it_through_a_window() {
    let dpa = dpa();
    let (memory, answer) =
        (crate::rig::host(dpa.device(), &[0; 16]), dpa.event_for_host().unwrap());
    let converse = dpa.launch(dpa_test_kernels::features::CONVERSE, 1);
    let launched = converse.start((memory.handle(), answer.handle())).unwrap();
    let has_written = || (memory.to_vec().unwrap()[8] == 1).then_some(());
    crate::support::eventually("the kernel's write", has_written);
    memory.close().unwrap();
    assert_has(report(launched.wait(PATIENCE)), &["external pointer", "stale"]);
}
