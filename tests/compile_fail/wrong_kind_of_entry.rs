use dpa_test_kernels::features::{ADD, RANKS};

fn call(dpa: &doca::Dpa) {
    let _ = dpa.launch(ADD, 4);
    let _ = dpa.rpc(RANKS, ());
}

fn main() {}
