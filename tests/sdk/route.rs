//! The route to a card, run against our own SDK and against altered copies of it.

use std::path::Path;

use dpa_linker::{Input, Linker};
use dpacc_build::tools::which;
use dpacc_build::{Build, Sdk};

use crate::sdk::{Project, prefix, warm_folder};
use crate::support::{Run, assert_has, cargo, kept_folder, program, root};

fn against(sdk: &Path) -> Run {
    let cargo = cargo().env("DPA_BACKEND", "doca").env("DOCA_ROOT", sdk);
    cargo
        .env("CARGO_TARGET_DIR", warm_folder("route"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_INCREMENTAL", "0")
}

/// A copy of the SDK in which `file` has one piece of text changed.
fn altered(file: &str, from: &str, to: &str) -> Project {
    let copy = Project::new();
    program("cp").words("-r include tools").in_folder(prefix()).arg(copy.0.path()).ok();
    std::os::unix::fs::symlink(prefix().join("lib"), copy.path("lib")).unwrap();
    let text = std::fs::read_to_string(copy.path(file)).unwrap();
    assert_has(&text, &[from]);
    copy.write(file, &text.replace(from, to));
    copy
}

/// One test, since each step rebuilds in the same folder.
#[test]
#[ignore = "needs clang and libclang"]
fn programs_build_against_an_sdk_that_matches_and_no_other() {
    let build = "build --package dpa-host --bin dpa-ping-pong --no-default-features";
    against(prefix()).words(build).ok();
    let built = warm_folder("route").join("debug/dpa-ping-pong");
    assert_has(program("readelf").arg("-d").arg(&built).ok().stdout, &["libdoca_emu.so"]);
    for kernel in ["rust", "c"] {
        let run = program(&built).words("-rdma_dev emu2 --format json --kernel").arg(kernel);
        let report = run.env("LD_LIBRARY_PATH", "").ok().json();
        assert_eq!((&report["emulated"], &report["ping_received"]), (&true.into(), &100.into()));
    }

    let check =
        |sdk: &Project| against(sdk.0.path()).words("build --package doca --no-default-features");
    check(&altered("include/doca_dev.h", "doca_devinfo_get_pci_func_type", "doca_not_yet")).ok();
    let differs = altered(
        "include/doca_dpa.h",
        "doca_dpa_start(struct doca_dpa *dpa",
        "doca_dpa_start(int dpa",
    );
    assert_has(check(&differs).exits(101).stderr, &["doca_dpa_start: the SDK has `fn(i32)"]);
    let later = altered("include/doca_version.h", "DOCA_VERSION_MAJOR 3", "DOCA_VERSION_MAJOR 4");
    assert_has(check(&later).exits(101).stderr, &["holds DOCA 4.", "does not support"]);
    let no_libclang = against(prefix())
        .env("LIBCLANG_PATH", "/no/such")
        .words("build --package doca --no-default-features");
    assert_has(no_libclang.exits(101).stderr, &["libclang", "apt-get install libclang-dev"]);
    assert_has(
        against("/no/such".as_ref())
            .words("build --package doca --no-default-features")
            .exits(101)
            .stderr,
        &["DOCA_ROOT is"],
    );
}

#[test]
#[ignore = "needs clang"]
fn the_commands_follow_what_dpacc_offers_and_a_failure_shows_its_command() {
    let xtask = |sdk: &Path, words| {
        cargo()
            .env("DOCA_ROOT", sdk)
            .words("xtask build-dpa --image-only --toolchain dpacc")
            .words(words)
    };
    let parts =
        ["-mcpu=nv-dpa-bf3", "--dpa-proc-attr", "--gen-libs", "-ldoca_dpa_dev_comm", "objcopy"];
    assert_has(xtask(prefix(), "--dry-run").ok().stdout, &parts);

    let old = altered("include/doca_version.h", "MAJOR 3", "MAJOR 2");
    old.write(
        "tools/dpacc",
        "#!/bin/sh\ncase $1 in --help|--version) echo 1.6.1;; *) echo no licence; exit 3;; esac\n",
    );
    let commands = xtask(old.0.path(), "--dry-run").ok().stdout;
    assert!(!commands.contains("-mcpu") && !commands.contains("proc-attr"), "{commands}");
    assert_has(xtask(old.0.path(), "").exits(1).stderr, &["tools/dpacc -hostcc=gcc", "no licence"]);
}

#[test]
#[ignore = "needs clang and the system's lld"]
fn an_older_lld_takes_the_rust_object_as_a_whole_archive() {
    let (work, project) = (kept_folder("older-lld"), Project::new());
    Build::at(root().join("tests/kernels")).archive(&Sdk::at(prefix()).unwrap(), &work).unwrap();
    project.dpacc().arg("-c").arg(work.join("dpacc/entries.c")).ok();
    let library = Input::WholeArchive(work.join("dpacc/libdpa_test_kernels_rust.a"));
    // As NVIDIA's link has a libc and compiler-rt behind it, and collects no garbage.
    let builtins = Input::File(prefix().join("lib/dpa/libbuiltins.a"));
    let inputs = [Input::File(project.path("entries.dpa.o")), library, builtins];
    let link = Linker(which("ld.lld").unwrap()).executable(&inputs, &[], &project.path("out"));
    link.unwrap().args(["--no-gc-sections", "--strip-debug"]).run().unwrap();
    let symbols = program("readelf").arg("-sW").arg(project.path("out")).ok().stdout;
    let address = |name| symbols.lines().find(|line| line.contains(name)).unwrap();
    assert_has(address(" panic_at"), &[": 000000004000"]);
    assert_has(address("CALLS"), &[": 000000008000"]);
}

#[test]
fn testing_on_a_card_fails_when_there_is_none() {
    let done = cargo().words("xtask test --device no_such_card").exits(1);
    assert_has(done.stderr, &["card"]);
}
