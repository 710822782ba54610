//! `cargo dpa doctor`

use crate::support::{CARGO_DPA, assert_has, program};

#[test]
fn it_reports_the_toolchain_the_sdk_the_devices_and_ucx() {
    let text = program(CARGO_DPA).words("dpa doctor").env("DPA_BACKEND", "emu").ok().stdout;
    assert_has(text, &["rustc", "clang", "DOCA SDK", "emu0, emu1, emu2", "emulated", "UCX"]);
}

#[test]
fn each_problem_comes_with_its_fix() {
    let doctor = program(CARGO_DPA).words("doctor --format json").env("DPA_BACKEND", "doca");
    let report = doctor.env("DOCA_ROOT", "/no/such").env("DPA_CLANG", "no-clang").exits(1).json();
    assert_eq!(report["problems"], 1);
    assert_has(&report["checks"], &["or set DPA_BACKEND=emu", "or unset DPA_CLANG"]);
}
