//! `dpacc-build` with the open tools.

use dpacc_build::Build;

use crate::sdk::Project;
use crate::support::{assert_has, cargo, kept_folder, root};

#[test]
fn a_missing_tool_is_named() {
    let run =
        cargo().words("xtask build-dpa --toolchain open --dry-run").env("DPA_LLD", "no-such-lld");
    assert_has(run.exits(1).stderr, &["no-such-lld", "is missing. To get it:"]);
}

#[test]
fn the_checked_in_images_name_no_folder_of_their_builder() {
    for folder in ["dpa-kernels", "tests/kernels"] {
        let bytes = std::fs::read(root().join(folder).join("image/kernels.dpa")).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        assert!(["/home/", "/root/", root().to_str().unwrap()].iter().all(|it| !text.contains(it)));
    }
}

#[test]
#[ignore = "needs clang"]
fn a_stored_image_knows_when_it_is_stale_and_a_wrong_c_entry_is_refused() {
    let project = Project::new();
    let device = root().join("crates/device");
    let package = "[package]\nname = 'small'\nedition = '2024'\n[workspace]\n[dependencies]";
    project.write("Cargo.toml", &format!("{package}\ndpa-device.path = {device:?}\n"));
    std::fs::copy(root().join("Cargo.lock"), project.path("Cargo.lock")).unwrap();
    let entries = "dpa_device::c_entries! { #[rpc] pub fn one(a: u32) -> u64; }";
    project.write("src/lib.rs", &format!("#![no_std]\n{entries}\ndpa_device::app!();\n"));
    project.write("c/one.c", "__dpa_rpc__ uint64_t one(uint32_t a) { return a; }\n");
    let (build, work) = (Build::at(&project.0), kept_folder("small"));
    assert_eq!(build.store(&work).unwrap().0.manifest().entries[0].name, "one");
    assert_eq!(build.stale().unwrap(), None);

    project.write("c/one.c", "__dpa_rpc__ uint64_t one(uint64_t a) { return a; }\n");
    assert_eq!(build.stale().unwrap().unwrap(), "c/one.c");
    assert_has(build.image(&work).unwrap_err(), &["one", "conflicting types"]);
    project.write(
        "c/one.c",
        "int absent(void);\n__dpa_rpc__ uint64_t one(uint32_t a) { return a + absent(); }\n",
    );
    assert_has(build.image(&work).unwrap_err(), &["undefined symbol: absent"]);
    project.write(
        "c/one.c",
        "char big[1 << 28];\n__dpa_rpc__ uint64_t one(uint32_t a) { return big[a]++; }\n",
    );
    assert_has(build.image(&work).unwrap_err(), &["will not fit"]);
}
