//! The route to a card, run against our own SDK and against altered copies of it.

use std::path::Path;

use dpa_linker::{Image, Input, Linker};
use dpacc_build::tools::which;
use dpacc_build::{Build, Sdk};

use crate::sdk::{Project, UNOPTIMISED, prefix, warm_folder};
use crate::support::{Done, Run, alone, assert_has, cargo, kept_folder, program, root};

fn against(sdk: &Path) -> Run {
    let settings = warm_folder("route").join("config.toml");
    std::fs::write(&settings, UNOPTIMISED).unwrap();
    let cargo =
        cargo().arg("--config").arg(settings).env("DPA_BACKEND", "doca").env("DOCA_ROOT", sdk);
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
    alter(&copy, file, from, to);
    copy
}

fn alter(sdk: &Project, file: &str, from: &str, to: &str) {
    let text = std::fs::read_to_string(sdk.path(file)).unwrap();
    assert_has(&text, &[from]);
    sdk.write(file, &text.replace(from, to));
}

/// A function, a constant and a struct that the safe API does not use are only left out.
fn unused_differences_are_warnings() {
    let sdk = altered("include/doca_argp.h", "doca_argp_destroy(void", "doca_argp_destroy(int how");
    alter(&sdk, "include/doca_types.h", "DOCA_GID_BYTE_LENGTH 16", "DOCA_GID_BYTE_LENGTH 32");
    alter(&sdk, "include/doca_urom.h", "uint32_t n_oob_indexes", "uint64_t n_oob_indexes");
    let build =
        "build --package doca --no-default-features --message-format=json-render-diagnostics";
    let done = against(sdk.0.path()).words(build).ok();
    let mut messages =
        done.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let script = messages.find(|it| it["cfgs"] == serde_json::json!(["doca_sdk"])).unwrap();
    let offered = Path::new(script["out_dir"].as_str().unwrap()).join("offered.rs");
    let offered = std::fs::read_to_string(offered).unwrap();
    let offered: Vec<_> = offered.split([' ', ',', '{', '}']).collect();
    for (name, why) in [
        ("doca_argp_destroy", "the SDK has `fn(i32)"),
        ("DOCA_GID_BYTE_LENGTH", "the SDK has `32`, and dpa-rs expects `16`"),
        ("doca_urom_domain_oob_coll", "u64; u32`"),
        ("doca_urom_domain_set_oob", "it uses doca_urom_domain_oob_coll: the SDK has"),
    ] {
        let warning = done.stderr.lines().find(|line| line.contains(&format!("out {name},")));
        assert_has(warning.unwrap_or(&done.stderr), &["warning: doca-sys", name, why]);
        assert!(!offered.contains(&name), "{name} is offered");
    }
    assert!(offered.contains(&"doca_argp_init") && offered.contains(&"doca_dpa_start"));
}

/// One test, since each step rebuilds in the same folder.
#[test]
#[ignore = "needs clang and libclang"]
fn programs_build_against_an_sdk_that_matches_and_no_other() {
    let build =
        "build --package dpa-host --bin dpa-ping-pong --bin cargo-dpa --no-default-features";
    against(prefix()).words(build).ok();
    let built = warm_folder("route").join("debug/dpa-ping-pong");
    assert_has(program("readelf").arg("-d").arg(&built).ok().stdout, &["libdoca_emu.so"]);
    for kernel in ["rust", "c"] {
        let run = program(&built).words("-rdma_dev emu2 --format json --kernel").arg(kernel);
        let report = run.env("LD_LIBRARY_PATH", "").ok().json();
        assert_eq!((&report["emulated"], &report["ping_received"]), (&true.into(), &100.into()));
    }
    let (folder, probe) = (Project::new(), program(built.with_file_name("cargo-dpa")));
    let probe =
        probe.words("probe --only rust-entry,included-entry,dpacc-help,send-4k,time-pipeline");
    assert_has(probe.env("DOCA_ROOT", prefix()).in_folder(&folder.0).ok().stdout, &["5 agree"]);

    let check =
        |sdk: &Project| against(sdk.0.path()).words("build --package doca --no-default-features");
    check(&altered("include/doca_dev.h", "doca_devinfo_get_pci_func_type", "doca_not_yet")).ok();
    let differs = altered(
        "include/doca_dpa.h",
        "doca_dpa_start(struct doca_dpa *dpa",
        "doca_dpa_start(int dpa",
    );
    assert_has(check(&differs).exits(101).stderr, &["doca_dpa_start: the SDK has `fn(i32)"]);
    unused_differences_are_warnings();
    // A struct behind a function that the safe API calls, and one that only the RDMO worker uses.
    let differs = altered("include/doca_urom_plugin.h", "uint64_t version;", "uint32_t version;");
    alter(&differs, "include/doca_urom_plugin.h", "uint64_t dest_id;", "uint32_t dest_id;");
    assert_has(
        check(&differs).exits(101).stderr,
        &[
            "whose headers differ",
            "doca_urom_service_get_plugins_list: it uses doca_urom_service_plugin_info: the SDK has",
            "urom_worker_cmd_desc: the SDK has",
        ],
    );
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
    let commands = xtask(prefix(), "--dry-run").ok().stdout;
    assert_has(&commands, &parts);
    assert!(!commands.contains("-include"), "{commands}");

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
    assert_has(address(" panic_at"), &[": 00000000400"]);
    assert_has(address("CALLS"), &[": 000000008000"]);
}

/// A crate of kernels, in a folder whose name has a space, with no Rust entries.
fn c_only_crate() -> Project {
    let project = Project(tempfile::TempDir::with_prefix("my kernels").unwrap());
    project.write("Cargo.toml", "[package]\nname = 'plain'\nedition = '2024'\n[workspace]\n");
    let handler = "#[panic_handler]\nfn stop(_: &core::panic::PanicInfo) -> ! { loop {} }";
    project.write("src/lib.rs", &format!("#![no_std]\n{handler}\n"));
    project
}

/// Runs the current test again in a child, where `build_if_child` builds `project` by `route`.
///
/// A build prints its commands and warnings, and reads its card from the environment.
fn build_in_child(project: &Project, route: &str, cpu: &str) -> Done {
    alone(std::thread::current().name().unwrap())
        .env("DPA_TEST_CRATE", project.0.path())
        .env("DPA_TEST_SDK", prefix())
        .env("DPA_TEST_ROUTE", route)
        .env("DPA_MCPU", cpu)
        .start()
        .end()
}

/// Exits with 0 or 1 if this is such a child. The parent holds the lock of the kept folders.
fn build_if_child(configure: impl FnOnce(Build) -> Build) {
    let Some(folder) = std::env::var_os("DPA_TEST_CRATE") else { return };
    let (build, work) = (configure(Build::at(&folder)), Path::new(&folder).join("work"));
    let sdk = Sdk::at(std::env::var_os("DPA_TEST_SDK").unwrap().as_ref()).unwrap();
    let built = match std::env::var("DPA_TEST_ROUTE").unwrap().as_str() {
        "open" => build.image(&work).map(drop),
        _ => build.archive(&sdk, &work).map(drop),
    };
    std::process::exit(built.inspect_err(|error| eprintln!("{error}")).is_err().into());
}

#[test]
#[ignore = "needs clang"]
fn c_kernels_keep_their_names_lines_and_siblings_without_a_forced_include() {
    build_if_child(|build| build.c_file("other folder/same.c").verbose(true));
    let project = c_only_crate();
    // Each has its entry on line 4, and takes a struct of `dpa_shared.h` without including that.
    let files = [
        ("c/same.c", "first", 1, "\u{feff}#include \"sibling.h\""),
        ("other folder/same.c", "second", 2, " # include \"sibling.h\" /* its own */"),
        ("c/entries.c", "third", 2, "#include \"../other folder/sibling.h\""),
        ("c/by macro.c", "fourth", 1, "#define NAME \"sibling.h\"\n#include NAME"),
    ];
    project.write("c/sibling.h", "#define SIBLING 1\n");
    project.write("other folder/sibling.h", "#define SIBLING 2\n");
    let kernel = |(file, entry, sibling, include): (&str, &str, u32, &str), result: &str| {
        let padding = "\n".repeat(3 - include.lines().count());
        let check = format!("_Static_assert(SIBLING == {sibling} && __LINE__ == 3, \"\");");
        let head = format!("__dpa_rpc__ uint64_t {entry}(struct dpa_slice slice)");
        project.write(file, &format!("{include}{padding}{check}\n{head} {{ return {result}; }}\n"));
    };
    files.into_iter().for_each(|file| kernel(file, "(uint64_t)__FILE__ + slice.len"));

    let done = build_in_child(&project, "dpacc", "nv-dpa-bf3");
    assert!(done.status.success(), "{}", done.stderr);
    assert_has(&done.stdout, &["tools/dpacc", "--devicecc-options="]);
    assert!(!done.stdout.contains("-include"), "{}", done.stdout);
    let archive = std::fs::read(project.path("work/dpacc/libplain_app.a")).unwrap();
    let image = Image::find_all(&archive).remove(0);
    std::fs::write(project.path("image.elf"), image.elf()).unwrap();
    let rows =
        program("readelf").words("-W --debug-dump=decodedline").arg(project.path("image.elf"));
    let rows = rows.ok().stdout;
    let constants = String::from_utf8_lossy(&image.executable().text.bytes);
    for (file, entry, ..) in files {
        let path = project.path(file).display().to_string();
        assert_has(&constants, &[&format!("{path}\0")]);
        let address = format!("{:#x}", image.executable().address_of(entry).unwrap());
        let found = rows.lines().filter(|row| row.contains(&address));
        let found: Vec<_> = found.flat_map(str::split_whitespace).collect();
        let name = file.rsplit('/').next().unwrap();
        assert_has(found.join(" "), &[&format!("{name} 4 {address}")]);
    }

    for file in [files[1], files[3]] {
        kernel(file, "slice.missing");
        let done = build_in_child(&project, "dpacc", "nv-dpa-bf3");
        assert_eq!(done.status.code(), Some(1));
        let place = format!("{}:4:", project.path(file.0).display());
        assert_has(done.stderr, &[&place, "no member named 'missing'"]);
        kernel(file, "slice.len");
    }
}

#[test]
#[ignore = "needs clang and CMake"]
fn both_routes_name_the_object_with_zba_and_still_build() {
    build_if_child(|build| build.cmake("library").c_flag("-march=rv64imac_zba"));
    let project = c_only_crate();
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(scale C)\nadd_library(scale scale.c plain.c)\n";
    project.write("library/CMakeLists.txt", lists);
    project.write("library/scale.c", "long scale(long a, long b) { return a * 8 + b; }\n");
    project.write("library/plain.c", "long plain(long a) { return a + 1; }\n");
    project.write(
        "c/entry.c",
        "long scale(long, long), plain(long);\n\
         __dpa_rpc__ uint64_t entry(long a) { return scale(a, 1) * 4 + plain(a); }\n",
    );
    for (route, about_c) in [
        ("open", "c/entry.c has Zba instructions in entry."),
        ("dpacc", "c/entry.c is compiled with -march=rv64imac_zba"),
    ] {
        let done = build_in_child(&project, route, "nv-dpa-bf3");
        assert!(done.status.success(), "{}", done.stderr);
        let object = "libscale.a(scale.c.obj) has Zba instructions in scale.";
        assert_has(&done.stderr, &[about_c, object, "BlueField-3"]);
        assert!(!done.stderr.contains("plain.c"), "{}", done.stderr);

        let done = build_in_child(&project, route, "nv-dpa-cx8");
        assert!(done.status.success() && !done.stderr.contains("Zba"), "{}", done.stderr);
    }
}

#[test]
fn testing_on_a_card_fails_when_there_is_none() {
    let sdk = Project::new();
    let refusal = || {
        let test = cargo().words("xtask test --device mlx5_9").env("DOCA_ROOT", sdk.0.path());
        let done = test.exits(1);
        assert_eq!(done.stdout, "", "no test may have run");
        done.stderr
    };
    assert_has(refusal(), &["DOCA_ROOT is", "which has no include/doca_version.h"]);

    // The software device's SDK must not pass for a card's.
    let version = "#define DOCA_VERSION_MAJOR 3\n#define DOCA_VERSION_MINOR 3\n";
    sdk.write("include/doca_version.h", version);
    sdk.write("lib/libdoca_dpa.so", "");
    sdk.write("lib/pkgconfig/doca-common.pc", dpa_abi::SOFTWARE_MARK);
    assert_has(
        refusal(),
        &["there is no card to test on: NVIDIA's DOCA SDK is not installed here"],
    );
}

#[test]
#[ignore = "needs clang"]
fn only_a_kernel_that_uses_a_later_call_needs_a_later_doca() {
    let old = altered(
        "include/doca_dpa_dev.h",
        "doca_dpa_dev_completion_element_get_",
        "not_in_this_release_",
    );
    alter(&old, "include/doca_dpa_dev.h", "doca_dpa_dev_thread_retrigger", "nor_is_this");
    let (sdk, work) = (Sdk::at(old.0.path()).unwrap(), kept_folder("later-calls"));
    let build = |folder| Build::at(root().join(folder)).dry_run(&sdk, &work);
    build("tests/kernels").unwrap();
    assert_has(
        build("tests/later_calls").unwrap_err(),
        &[
            "calls that DOCA 3.",
            "`Element::received_len`",
            "`Element::syndrome`",
            "`Next::retrigger`",
        ],
    );
}
