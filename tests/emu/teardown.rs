//! No failure and no drop order leaves an object behind. Each test counts a whole process.

use std::any::Any;
use std::net::SocketAddr;
use std::ptr::null_mut;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use clap::Parser;
use doca::comch::{FromDpa, ToDpa};
use doca::dma::Dma;
use doca::emu::{inject, live_objects};
use doca::urom::Service;
use doca::{
    Access, Buf, Device, DeviceCopy, Dpa, HostMemory, Location, Mmap, PciMmap, Rdma, RdmaOptions,
    RemoteEvent, Result, SyncEvent,
};
use dpa_host::ping_pong::{Options, run};
use dpa_test_kernels::comch::{Queues, REVERSE};
use dpa_test_kernels::features::*;
// It gives the UROM service its plugin.
use rdmo as _;

use crate::support::{PATIENCE, free_port, in_own_process};

type Objects = Vec<Box<dyn Any>>;

macro_rules! boxed {
    ($($object:ident)*) => { vec![$(Box::new($object) as Box<dyn Any>),*] };
}

/// One of each kind of object of the DPA, linked in every way that the API has.
fn dpa_objects() -> Result<Objects> {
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
    launched.wait(PATIENCE)?;
    let rpc = dpa.prepare_rpc(USE_TABLE);
    rpc.call((rpc.lend(&table), 2))?;
    let mut all =
        boxed!(device other dpa extension seen net remote_event thread completion notification);
    all.extend(boxed!(a b queue table heap host remote array out launch launched rpc));
    all.extend(group.into_iter().map(|thread| Box::new(thread) as Box<dyn Any>));
    Ok(all)
}

/// One of each kind of object of the host's RDMA, with operations in each state.
fn host_rdma_objects() -> Result<Objects> {
    let device = Device::first()?;
    let new = || Rdma::new(&device, RdmaOptions::default().connections(3));
    let (server, client, port) = (new()?, new()?, free_port());
    let listener = server.listen(port)?;
    let (called, mut accepted) =
        (client.connect(SocketAddr::from(([127, 0, 0, 1], port))), listener.accept());
    let managed = { called }.wait(PATIENCE)?;
    let (accepted, no_caller) = (accepted.wait(PATIENCE)?, listener.accept());
    let ((near, far), unconnected) = (client.connect_local(&server)?, client.endpoint()?);
    let memory = Mmap::<u64, _>::host(&device, 1, Access::all())?;
    let remote = Mmap::<u64, _>::import(&device, &memory.export()?)?;
    let event = SyncEvent::new(Location::Net, Location::Cpu(&device))?;
    let remote_event = RemoteEvent::import(&device, &event.export()?)?;
    let buf = || Buf::new(&device, 8);

    near.fetch_add(&remote, 0, 1).wait(PATIENCE)?;
    let returned = near.write(buf()?, &remote, 0).wait(PATIENCE)?;
    // A receive that could not be posted fails at once, and would leave the send waiting.
    let mut arrival = server.receive(buf()?);
    if arrival.is_done() {
        arrival.wait(PATIENCE)?;
    }
    managed.send(buf()?).wait(PATIENCE)?;
    let message = arrival.wait(PATIENCE)?;
    let (untaken, no_message) = (near.event_add(&remote_event, 1), client.receive(buf()?));
    let mut all = boxed!(device server client listener managed accepted no_caller near far);
    all.extend(
        boxed!(unconnected memory remote event remote_event returned message untaken no_message),
    );
    Ok(all)
}

/// A DMA context with an import, and message queues that have carried a message each way.
fn pci_objects() -> Result<Objects> {
    let device = Device::first()?;
    let (dma, memory) =
        (Dma::new(&device)?, Mmap::<u8, _>::host(&device, 8, Access::PCI_READ_WRITE)?);
    let import = PciMmap::<u8>::import(&device, &memory.export_pci()?)?;
    let returned = dma.read(Buf::new(&device, 8)?, &import, 0).wait(PATIENCE)?;
    let untaken = dma.write(Buf::new(&device, 8)?, &import, 0);
    let dpa = Dpa::new(&device, dpa_test_kernels::APP)?;
    let thread = dpa.thread(REVERSE, ())?;
    let (to_dpa, from_dpa) = (ToDpa::new(&thread, 2)?, FromDpa::new(&dpa, 2)?);
    thread.run(&Queues { from_cpu: thread.lend(&to_dpa), to_cpu: thread.lend(&from_dpa) })?;
    to_dpa.send(&[1; 4]).wait(PATIENCE)?;
    from_dpa.receive().wait(PATIENCE)?;
    let no_message = from_dpa.receive();
    Ok(boxed!(device dma memory import returned untaken dpa thread to_dpa from_dpa no_message))
}

/// A UROM service, and a worker that has answered a command.
fn urom_objects() -> Result<Objects> {
    let device = Device::first()?;
    let service = Service::open(&device)?;
    let plugin = service.plugins()?.remove(0);
    let worker = service.worker(&plugin, None, &[], PATIENCE)?;
    // The plugin answers that this is no command of its own.
    if let Err(error) = worker.command(b"?", PATIENCE)
        && error.to_string().contains("injected")
    {
        return Err(error);
    }
    Ok(boxed!(device service worker))
}

/// Whether the failure that `inject` has planned is still to come.
#[allow(unsafe_code, reason = "this call changes nothing")]
fn has_not_struck() -> bool {
    // SAFETY: the software device refuses null pointers.
    let probe = |_| unsafe { doca_sys::doca_sync_event_get(null_mut(), null_mut()) };
    (0..10_000).map(probe).any(|code| code == doca_sys::DOCA_ERROR_DRIVER)
}

/// Fails each call of `attempt` in turn, and returns how many it makes.
///
/// The API survives some failures, such as that of a query of a device that is not wanted.
fn fail_each_call(attempt: impl Fn() -> Option<String>) -> usize {
    let is_past_the_last = |call: &usize| {
        inject(&format!("call:{call}")).unwrap().unwrap();
        let error = attempt();
        assert_eq!(live_objects(), Some(0), "after call {call} failed: {error:?}");
        // A caller learns only that the listener's own call has failed.
        let is_explained = |error: &String| {
            error.contains("failed on")
                && (error.contains("injected") || error.contains("has rejected"))
        };
        error.inspect(|error| assert!(is_explained(error), "{error}")).is_none() && has_not_struck()
    };
    (1..5000).find(is_past_the_last).unwrap()
}

fn cleans_up_after_any_failed_call(objects: fn() -> Result<Objects>, least_calls: usize) {
    in_own_process(&[], || {
        assert!(fail_each_call(|| objects().err().map(|error| error.to_string())) > least_calls);
    });
}

fn may_be_dropped_in_any_order(objects: fn() -> Result<Objects>, orders: u64) {
    let done = in_own_process(&[("RUST_LOG", "warn")], || {
        env_logger::init();
        for seed in 0..orders {
            let mut all = objects().unwrap();
            assert!(live_objects().unwrap() > all.len());
            fastrand::Rng::with_seed(seed).shuffle(&mut all);
            drop(all);
            assert_eq!(live_objects(), Some(0), "seed {seed}");
        }
    });
    let mut reports =
        done.stderr.lines().filter(|line| !line.starts_with("worker_rdmo: a command"));
    assert_eq!(reports.next(), None, "no drop may fail");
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
    cleans_up_after_any_failed_call(dpa_objects, 100);
}

#[test]
fn host_rdma_cleans_up_after_any_failed_call() {
    cleans_up_after_any_failed_call(host_rdma_objects, 120);
}

#[test]
#[ignore = "needs UCX"]
fn urom_cleans_up_after_any_failed_call() {
    cleans_up_after_any_failed_call(urom_objects, 25);
}

#[test]
fn dma_and_message_queues_clean_up_after_any_failed_call() {
    cleans_up_after_any_failed_call(pci_objects, 100);
}

#[test]
fn dma_and_message_queues_may_be_dropped_in_any_order() {
    may_be_dropped_in_any_order(pci_objects, 100);
}

#[test]
fn objects_may_be_dropped_in_any_order() {
    may_be_dropped_in_any_order(dpa_objects, 300);
}

#[test]
fn host_rdma_may_be_dropped_in_any_order() {
    may_be_dropped_in_any_order(host_rdma_objects, 200);
}

#[test]
#[ignore = "needs UCX"]
fn urom_may_be_dropped_in_any_order() {
    may_be_dropped_in_any_order(urom_objects, 20);
}

/// Memory that says when its drop begins and ends.
struct SlowToDrop([u8; 8], Sender<&'static str>);

impl AsMut<[u8]> for SlowToDrop {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Drop for SlowToDrop {
    fn drop(&mut self) {
        self.1.send("begun").unwrap();
        std::thread::sleep(Duration::from_millis(100));
        self.1.send("ended").unwrap();
    }
}

#[test]
fn a_context_closes_only_when_the_memory_of_abandoned_operations_is_free() {
    let (device, (sender, drop_steps)) = (Device::first().unwrap(), channel());
    let [near, far] = [(); 2].map(|()| Rdma::new(&device, RdmaOptions::default()).unwrap());
    let connections = near.connect_local(&far).unwrap();
    let buf = HostMemory::new(SlowToDrop([0; 8], sender)).register_buf(&device).unwrap();
    drop(connections.0.send(buf));
    // Only now can the send end, and the context's own thread frees its buffer.
    far.receive(Buf::new(&device, 8).unwrap()).wait(PATIENCE).unwrap();
    assert_eq!(drop_steps.recv_timeout(PATIENCE), Ok("begun"));
    drop((connections, near));
    assert_eq!(drop_steps.try_recv(), Ok("ended"));
}
