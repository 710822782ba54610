//! The software device is a good guest in another's process.
#![allow(unsafe_code, reason = "to fork")]

use doca::{Device, Lend};
use dpa_test_kernels::features::*;

use crate::rig::dpa;
use crate::support::{assert_has, eventually, in_own_process};

#[test]
fn thirty_two_contexts_live_at_once() {
    let contexts: Vec<_> = (0..32).map(|_| dpa()).collect();
    for (number, dpa) in (0..).zip(&contexts) {
        assert_eq!(dpa.rpc(ADD, (number, 1)).unwrap(), number + 1);
    }
}

#[test]
fn the_process_can_exit_while_a_kernel_runs() {
    let done = in_own_process(&[], || {
        let dpa = dpa();
        let (laps, thread) = (dpa.alloc::<u64>(1).unwrap(), dpa.thread(SPIN, ()).unwrap());
        thread.run(&thread.lend(&laps).at(0)).unwrap();
        dpa.rpc(NOTIFY, (dpa.handle(), thread.lend(&thread.notification().unwrap()))).unwrap();
        eventually("a lap", || (laps.to_vec().unwrap()[0] > 0).then_some(()));
        std::mem::forget(thread);
    });
    assert_eq!(done.stderr, "");
}

#[test]
fn the_devices_threads_block_signals() {
    dpa().rpc(ADD, (1, 1)).unwrap();
    let tasks = std::fs::read_dir("/proc/self/task").unwrap();
    let ours: Vec<_> = tasks
        .filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("status")).ok())
        .filter(|status| status.starts_with("Name:\tdpa-emu"))
        .collect();
    assert!(!ours.is_empty());
    for status in ours {
        let mask = &status.split_once("SigBlk:\t").unwrap().1[..16];
        let mask = u64::from_str_radix(mask, 16).unwrap();
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGALRM, libc::SIGCHLD] {
            assert_eq!(mask >> (signal - 1) & 1, 1, "{signal}");
        }
    }
}

#[test]
fn a_forked_child_gets_errors_and_the_parent_goes_on() {
    in_own_process(&[], || {
        let (dpa, mut status) = (dpa(), -1);
        // SAFETY: no other thread of this process is doing anything, and the child only exits.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let refused = dpa.rpc(ADD, (1, 1)).is_err_and(|it| it.to_string().contains("fork"));
                libc::_exit((!refused).into());
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!((status, dpa.rpc(ADD, (1, 1)).unwrap()), (0, 2));
    });
}

#[test]
fn kernels_messages_go_to_the_programs_logger() {
    let done = in_own_process(&[("RUST_LOG", "dpa=warn")], || {
        env_logger::init();
        dpa().rpc(CHATTER, (7,)).unwrap();
    });
    assert_has(&done.stderr, &["WARN", "number 7 is   odd"]);
    assert!(!done.stderr.contains("nobody wants this"));
}

#[test]
fn devices_can_be_renamed() {
    in_own_process(&[("DPA_EMU_DEVICES", "mlx5_0, mlx5_1")], || {
        let names: Vec<_> = Device::list().unwrap().into_iter().map(|it| it.name).collect();
        assert_eq!(names, ["mlx5_0", "mlx5_1", "emu2"]);
        assert!(doca::emu::is_emulated());
    });
}
