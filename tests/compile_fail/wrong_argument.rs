use dpa_test_kernels::features::{ADD, COUNT_WAKES, Woken};

fn call(dpa: &doca::Dpa, local: Woken) {
    let _ = dpa.rpc(ADD, (1u64, 2u32));
    let _ = dpa.thread(COUNT_WAKES, local).unwrap().run(&7u64);
}

fn main() {}
