//! No failure and no drop order leaves an object behind. Each test counts a whole process.

use std::any::Any;

use clap::Parser;
use doca::emu::{inject, live_objects};
use doca::{
    Access, Device, DeviceCopy, Dpa, Location, Mmap, RdmaOptions, RemoteEvent, Result, SyncEvent,
};
use dpa_host::ping_pong::{Options, run};
use dpa_test_kernels::features::*;

use crate::support::{assert_has, in_own_process};

/// One of each kind of object, linked in every way that the API has.
fn everything() -> Result<Vec<Box<dyn Any>>> {
    let (device, other) = (Device::open("emu0")?, Device::open("emu2")?);
    let dpa = Dpa::new(&device, dpa_test_kernels::APP)?;
    let extension = dpa.extend(&other)?;
    let (seen, net) = (dpa.event_for_host()?, SyncEvent::new(Location::Net, Location::Dpa(&dpa))?);
    let remote_event = RemoteEvent::import_for(&extension, &net.export()?)?;
    let thread = extension.thread_on(3, COUNT_WAKES, Woken::zeroed())?;
    let group = dpa.thread_group(COUNT_WAKES, &[Woken::zeroed(); 2])?;
    let (completion, notification) = (thread.completion(4)?, thread.notification()?);
    let (a, b) =
        (completion.rdma(RdmaOptions::default())?, completion.rdma(RdmaOptions::default())?);
    a.connect(&b)?;
    let (queue, table) = (completion.async_ops(4, 0)?, dpa.hash_table(4)?);
    let heap = extension.alloc::<u64>(8)?.register(Access::all())?;
    let (host, remote) = (Mmap::<u8, _>::host(&device, 8, Access::LOCAL)?, heap.export()?);
    let (remote, array) =
        (Mmap::<u64, _>::import(&other, &remote)?, heap.buf_array(&extension, 2)?);
    thread.lend(&a);
    thread.lend(&notification);
    thread.run(&thread.lend(&seen))?;
    let (out, launch) = (dpa.alloc(2)?, dpa.launch(RANKS, 2));
    let launched = launch.start((launch.lend(&out), 0))?;
    launched.wait(crate::support::PATIENCE)?;
    macro_rules! boxed {
        ($($object:ident)*) => { vec![$(Box::new($object) as Box<dyn Any>),*] };
    }
    let mut all =
        boxed!(device other dpa extension seen net remote_event thread completion notification);
    all.extend(boxed!(a b queue table heap host remote array out launch launched));
    all.extend(group.into_iter().map(|thread| Box::new(thread) as Box<dyn Any>));
    Ok(all)
}

/// Fails each call of `attempt` in turn, and returns how many it makes.
fn fail_each_call(attempt: impl Fn() -> Option<String>) -> usize {
    let survives = |call: &usize| {
        inject(&format!("call:{call}")).unwrap().unwrap();
        let error = attempt();
        assert_eq!(live_objects(), Some(0), "after call {call} failed: {error:?}");
        error.inspect(|error| assert_has(error, &["failed on", "injected"])).is_none()
    };
    (1..5000).find(survives).unwrap()
}

#[test]
fn the_ping_pong_cleans_up_after_any_failed_call() {
    in_own_process(&[], || {
        let options = Options::parse_from(["", "--rdma-device", "emu2", "--iterations", "2"]);
        assert!(fail_each_call(|| run(&options).error) > 80);
    });
}

#[test]
fn the_api_cleans_up_after_any_failed_call() {
    in_own_process(&[], || {
        assert!(fail_each_call(|| everything().err().map(|error| error.to_string())) > 100);
    });
}

#[test]
fn objects_may_be_dropped_in_any_order() {
    let done = in_own_process(&[("RUST_LOG", "warn")], || {
        env_logger::init();
        for seed in 0..300 {
            let mut all = everything().unwrap();
            assert!(live_objects().unwrap() > all.len());
            fastrand::Rng::with_seed(seed).shuffle(&mut all);
            drop(all);
            assert_eq!(live_objects(), Some(0), "seed {seed}");
        }
    });
    assert_eq!(done.stderr, "", "no drop may fail");
}
