//! An image that 0.1.0 built still parses, loads and runs on the software device.

use std::time::Duration;

use doca::{Access, Device, Dpa, Lend, Mmap};
use dpa_examples_0_1_image::{
    ACCUMULATE, APP, C_COMBINE, C_NOTIFY, C_SQUARES, COPY, Copier, DOUBLE, RANKS, Terms,
};
use dpacc_build::Image;

const LIMIT: Duration = Duration::from_secs(30);
const TERMS: Terms = Terms { first: 1 << 40, second: 6, third: 7 };

/// Read at run time, so that the only image in this program is the one that the device loads.
fn stored() -> Vec<u8> {
    std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/image/kernels.dpa")).unwrap()
}

fn dpa() -> Dpa {
    Dpa::new(&Device::first_with_dpa().unwrap(), APP).unwrap()
}

fn host_memory(dpa: &Dpa, words: &[u32]) -> Mmap<u32, doca::Host> {
    let memory = Mmap::host(dpa.device(), words.len(), Access::LOCAL).unwrap();
    memory.write(0, words).unwrap();
    memory
}

#[test]
fn version_1_parses() {
    let bytes = stored();
    assert_eq!(&bytes[..12], b"DPARSIMG\x01\0\0\0");
    let image = Image::parse(&bytes).unwrap();
    let manifest = image.manifest();
    assert_eq!((manifest.app.as_str(), manifest.notifies), ("dpa_examples_0_1_image_app", true));
    let mut names: Vec<_> = manifest.entries.iter().map(|entry| entry.name.as_str()).collect();
    names.sort();
    assert_eq!(
        names,
        ["accumulate", "c_combine", "c_notify", "c_squares", "copy", "double", "ranks"]
    );
}

#[test]
fn these_tests_run_the_stored_image_and_not_a_rebuilt_one() {
    let embedded = Image::find_all(&std::fs::read(std::env::current_exe().unwrap()).unwrap());
    assert_eq!(embedded.len(), 1);
    assert!(embedded[0].elf() == Image::parse(&stored()).unwrap().elf());
}

#[test]
fn rpcs_get_their_arguments_and_statics() {
    let dpa = dpa();
    assert_eq!(dpa.rpc(ACCUMULATE, (-2, 70_000, TERMS)).unwrap(), (1 << 40) + 71_040);
    assert_eq!(dpa.rpc(ACCUMULATE, (1, 0, TERMS)).unwrap(), (2 << 40) + 71_083);
    assert_eq!(dpa.rpc(C_COMBINE, (-4, 2.5, TERMS)).unwrap(), (1 << 40) + 32);
}

#[test]
fn launched_threads_know_their_ranks() {
    let dpa = dpa();
    let (ranks, squares) = (dpa.alloc(4).unwrap(), dpa.alloc(5).unwrap());
    dpa.launch(RANKS, 4).start((ranks.handle(), 7000)).unwrap().wait(LIMIT).unwrap();
    assert_eq!(ranks.to_vec().unwrap(), [7400, 7401, 7402, 7403]);
    dpa.launch(C_SQUARES, 5).start((squares.handle(),)).unwrap().wait(LIMIT).unwrap();
    assert_eq!(squares.to_vec().unwrap(), [0, 1, 4, 9, 16]);
}

#[test]
fn a_window_reads_and_writes_host_memory() {
    let dpa = dpa();
    let memory = host_memory(&dpa, &[1, 20, 300]);
    assert_eq!(dpa.rpc(DOUBLE, (memory.handle(),)).unwrap(), 321);
    assert_eq!(memory.to_vec().unwrap(), [2, 40, 600]);
}

#[test]
fn a_thread_wakes_for_a_notification_and_for_a_completion() {
    const USER_DATA: u32 = 9;
    let dpa = dpa();
    let (from, done) = (host_memory(&dpa, &[4, 5, 6]), dpa.event_for_host().unwrap());
    let to = dpa.alloc(3).unwrap().register(Access::LOCAL).unwrap();
    let thread = dpa.thread(COPY, 0).unwrap();
    let (completion, notification) =
        (thread.completion(4).unwrap(), thread.notification().unwrap());
    let copier = Copier {
        context: dpa.handle(),
        completion: thread.lend(&completion),
        queue: thread.lend(&completion.async_ops(4, USER_DATA).unwrap()),
        done: thread.lend(&done),
        from: thread.lend(&from),
        to: thread.lend(&to),
    };
    thread.run(&copier).unwrap();
    dpa.rpc(C_NOTIFY, (notification.handle(),)).unwrap();
    assert_eq!(done.wait_gt(0, LIMIT).unwrap(), u64::from(USER_DATA));
    assert_eq!(to.to_vec().unwrap(), [4, 5, 6]);
}

#[test]
fn a_panic_reaches_the_host_with_its_file_and_line() {
    let dpa = dpa();
    let too_short = dpa.alloc(1).unwrap();
    let launched = dpa.launch(RANKS, 2).start((too_short.handle(), 0));
    let error = launched.and_then(|launched| launched.wait(LIMIT)).unwrap_err().to_string();
    assert!(error.contains("image/src/lib.rs:30"), "{error}");
}
