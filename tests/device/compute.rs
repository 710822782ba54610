//! Kernels that only compute give what the host does.

use doca::Lend;
use dpa_test_kernels::compute::{ALL, COMPUTE, WORDS, run};

use crate::rig::{amount, dpa};

#[test]
fn each_benchmark_kernel_gives_the_hosts_result_and_memory() {
    let (dpa, rounds) = (dpa(), amount(2, 1));
    for (which, (name, _)) in ALL.into_iter().enumerate() {
        let (memory, mut expected) = (dpa.alloc::<u64>(WORDS).unwrap(), vec![0; WORDS]);
        let result = dpa.rpc(COMPUTE, (which as u64, memory.handle().address(), rounds)).unwrap();
        assert_eq!(
            result,
            run(which, expected.as_mut_slice().try_into().unwrap(), rounds),
            "{name}"
        );
        assert!(memory.to_vec().unwrap() == expected, "{name}");
    }
}
