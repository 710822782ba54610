//! The heap, and the host's memory as kernels see it.

use doca::{Access, Error, Lend};
use dpa_test_kernels::features::*;
use dpa_test_kernels::speed::{COPY_IN_HEAP, COPY_THROUGH_WINDOW};

use crate::rig::{dpa, host};
use crate::support::{PATIENCE, eventually};

#[test]
fn a_buffer_starts_zeroed_and_refuses_ranges_outside_it() {
    let buffer = dpa().alloc::<u16>(4).unwrap();
    buffer.write(1, &[7, 8]).unwrap();
    for start in [3, usize::MAX] {
        assert!(matches!(buffer.write(start, &[9, 9]), Err(Error::Invalid(_))));
    }
    assert_eq!(buffer.to_vec().unwrap(), [0, 7, 8, 0]);
    assert!(dpa().alloc::<u64>(usize::MAX / 4).is_err());
    assert!(dpa().alloc::<u64>(0).unwrap().to_vec().unwrap().is_empty());
}

#[test]
fn a_window_reads_and_writes_the_hosts_memory() {
    let (dpa, data) = (dpa(), Vec::from_iter(0..100_003));
    let memory = host(dpa.device(), &data);
    assert_eq!(dpa.rpc(DOUBLE_IN_PLACE, (memory.handle(),)).unwrap(), (0..100_003).sum::<u64>());
    assert!(memory.to_vec().unwrap().into_iter().eq(data.iter().map(|word| word * 2)));
}

#[test]
fn bulk_copies_through_a_window_reach_every_word() {
    // More than the cache holds, and the last line is not whole.
    let (dpa, words) = (dpa(), Vec::from_iter(1..=70_003u64));
    let (from, to) = (host(dpa.device(), &words), host(dpa.device(), &vec![0; words.len()]));
    let (first, second) = (dpa.alloc(words.len()).unwrap(), dpa.alloc(words.len()).unwrap());
    dpa.rpc(COPY_THROUGH_WINDOW, (first.handle(), from.handle(), 0, 2)).unwrap();
    dpa.rpc(COPY_IN_HEAP, (second.handle(), first.handle(), 1)).unwrap();
    dpa.rpc(COPY_THROUGH_WINDOW, (second.handle(), to.handle(), 1, 2)).unwrap();
    assert!(to.to_vec().unwrap() == words);
}

#[test]
fn a_kernel_and_the_host_converse_through_a_window() {
    let dpa = dpa();
    let (memory, answer) = (host(dpa.device(), &[0; 16]), dpa.event_for_host().unwrap());
    let launch = dpa.launch(CONVERSE, 1);
    let _launched = launch.start((launch.lend(&memory), launch.lend(&answer))).unwrap();
    eventually("the kernel's write", || (memory.to_vec().unwrap()[8] == 1).then_some(()));
    memory.write(0, &[99]).unwrap();
    assert_eq!(answer.wait_gt(0, PATIENCE).unwrap(), 99);
}

#[test]
fn a_buffer_array_cuts_an_mmap_into_equal_parts() {
    let dpa = dpa();
    let memory = dpa.upload(&[1, 2, 30, 40, 500, 600, 7]).unwrap().register(Access::LOCAL).unwrap();
    let array = memory.buf_array(&dpa, 2).unwrap();
    let sums = [0, 1, 2].map(|index| dpa.rpc(SUM_OF_BUFFER, (array.handle(), index)).unwrap());
    assert_eq!(sums, [3, 70, 1100]);
}

#[test]
fn a_kernel_may_hold_windows_on_two_mmaps() {
    let dpa = dpa();
    let (to, from) = (host(dpa.device(), &[100; 20]), host(dpa.device(), &Vec::from_iter(0..20)));
    let rpc = dpa.prepare_rpc(ADD_ACROSS_WINDOWS);
    rpc.call((rpc.lend(&to), rpc.lend(&from))).unwrap();
    assert_eq!(to.to_vec().unwrap(), Vec::from_iter(100..120));
}

#[test]
fn a_mebibyte_comes_back_from_the_heap_unchanged() {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<u64> = (0..1 << 17).map(|_| random.u64(..)).collect();
    assert!(dpa().upload(&words).unwrap().to_vec().unwrap() == words);
}
