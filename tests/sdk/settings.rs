//! The parts of DOCA's headers that only set and query things, and those that are not modelled.

use std::os::unix::fs::symlink;

use crate::sdk::{Project, STRICT, prefix, source};
use crate::support::{assert_has, cargo, program, root};

fn with_app() -> Project {
    let project = Project::new();
    project.write("empty.c", "__dpa_global__ void empty(void) {}\n");
    project.dpacc().words("empty.c -o app.a").ok();
    project
}

#[test]
#[ignore = "needs clang"]
fn settings_hold_and_what_is_not_modelled_says_so_once() {
    let project = with_app();
    let settings = project.host("settings", "app.a");
    let done = program(&settings).ok();
    assert_eq!(done.stdout, "built for the host, and on the host\n");
    assert_eq!(done.stderr.lines().count(), 2, "{}", done.stderr);
    assert_has(
        done.stderr,
        &["doca_ctx_set_datapath_on_gpu is not supported", "doca_task_batch_get_ctx"],
    );

    let report = ["segmentation fault", "in mmap 0, which is 4096 bytes"];
    assert_has(program(&settings).arg("own-handler").exits(41).stderr, &report);
    assert_has(
        program("sh")
            .arg("-c")
            .arg(r#"ulimit -c 0; "$0" no-handler; exit $?"#)
            .arg(&settings)
            .exits(139)
            .stderr,
        &report,
    );
}

#[test]
#[ignore = "needs clang"]
fn an_sdk_for_the_dpu_has_docas_layout_and_sets_the_side() {
    let project = with_app();
    cargo().words("xtask sdk --debug --side DPU --prefix").arg(project.path("a doca")).ok();
    symlink(source("settings.c"), project.path("settings.c")).unwrap();
    symlink(source("check.h"), project.path("check.h")).unwrap();
    project.write("twice.c", "#include <doca_dpa_dev.h>\nint twice(int x) { return 2 * x; }\n");
    let script = format!(
        r#". "a doca/env.sh"
        lib="a doca/lib/$(uname -m)-linux-gnu"
        pkg-config --exists doca-dma doca-comch doca-flow
        cat "a doca/applications/VERSION"
        dpa-clang --target=riscv64 -mcpu=nv-dpa-bf3 -flto -c twice.c
        "$lib/dpa_llvm/bin/llvm-ar" rcs libtwice.a twice.o
        cc {STRICT} -I"a doca/include" settings.c app.a -L"$lib" -ldoca_common -ldoca_dma
        ./a.out
        DPA_EMU_SIDE=Host ./a.out"#
    );
    assert_eq!(
        program("sh").arg("-ec").arg(script).in_folder(&project.0).ok().stdout,
        "3.3.0000\nbuilt for the DPU, and on the DPU\nbuilt for the DPU, and on the host\n"
    );
    assert!(!prefix().join("lib").join(dpa_abi::DPU_MARK).exists());
}

#[test]
#[ignore = "needs pkg-config"]
fn commands_devices_and_singular_flags_are_parsed() {
    let project = Project::new();
    let tool = project.host("commands", "");
    for (words, code, said) in [
        ("send -d pci/EE:00.1,a=b --rate 2.5", 0, "send configured;device emu1 a=b;rate 2.5;"),
        ("-d aux/0 send", 0, "send configured;device emu2 -;"),
        ("--list=TRUE", 0, "list 1;"),
        ("--list -d ee:00.0", 1, "level 30: --list takes no other flag beside it"),
        ("send", 1, "-d must be given"),
        ("send --list", 1, "`--list` is not one of the flags"),
        ("--rate 1", 1, "`--rate` is not one of the flags or commands"),
        ("-d pci/04:00.0", 1, "the software device has pci/0000:b1:00.0"),
        ("--help", 0, "Usage: tool [FLAGS] [COMMAND]"),
        ("send -h", 0, "--rate"),
    ] {
        assert_has(program(&tool).words(words).exits(code).stdout, &[said]);
    }
    let on_dpu = |name| program(&tool).env("DPA_EMU_SIDE", "dpu").words("-d aux/0 -r").arg(name);
    assert_has(
        on_dpu("pci/03:00.1,pf1hpf,a=b").ok().stdout,
        &["representor 0000:b1:00.1;device emu1 a=b;"],
    );
    assert_has(
        on_dpu("pci/03:00.0,pf0vf0").exits(1).stdout,
        &["the software device has pci/03:00.0,pf0"],
    );
}

#[test]
fn the_manual_lists_each_function_that_is_not_modelled() {
    let read = |path| std::fs::read_to_string(root().join(path)).unwrap();
    let (source, manual) = (read("emu/c-abi/src/not_modelled.rs"), read("docs/doca-calls.md"));
    let (_, section) = manual.split_once("## Not modelled").unwrap();
    let patterns: Vec<_> = section.split('`').skip(1).step_by(2).collect();
    let is_listed = |name: &str| {
        patterns.iter().any(|pattern| {
            pattern.strip_suffix('*').map_or(*pattern == name, |start| name.starts_with(start))
        })
    };
    let (list, _) = source.split_once("\nnot_modelled! {").unwrap().1.split_once("\n}").unwrap();
    let names: Vec<_> = list.split([' ', ',']).filter(|word| word.starts_with("doca_")).collect();
    assert!(names.len() > 20);
    assert_eq!(Vec::from_iter(names.into_iter().filter(|name| !is_listed(name))), [""; 0]);
}
