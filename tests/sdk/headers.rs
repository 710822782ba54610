//! The layout, and the headers in it.

use std::collections::BTreeSet;

use crate::sdk::{Project, STRICT, prefix};
use crate::support::{assert_has, cargo, program};

#[test]
#[ignore = "needs clang and g++"]
fn each_header_compiles_alone_as_c_and_as_cpp() {
    let host: Vec<_> = dpa_abi::host_headers().collect();
    for (name, _) in dpa_abi::HEADERS {
        let compilers: &[_] = match host.contains(name) {
            true => &["cc -x c -std=c99", "c++ -x c++", "clang -x c"],
            false => &["clang -x c", "clang -x c++"],
        };
        for (compiler, language) in compilers.iter().filter_map(|it| it.split_once(' ')) {
            let mut run = program(compiler).words(language).words(STRICT).in_folder(prefix());
            if !host.contains(name) {
                run = run.words("--target=riscv64-unknown-elf -ffreestanding -D__DPA__");
            }
            run.words("-fsyntax-only -Iinclude -include").arg(name).arg("/dev/null").ok();
        }
    }
}

#[test]
#[ignore = "needs Rust's core for RISC-V"]
fn every_declared_host_function_is_defined() {
    let symbols =
        program("nm").words("-D --defined-only lib/libdoca_common.so").in_folder(prefix());
    let symbols = symbols.ok().stdout;
    let defined: BTreeSet<_> = symbols.split_whitespace().collect();
    let declarations = include_str!("../../crates/abi/src/bindings.rs").split("pub fn ").skip(1);
    let declared: Vec<_> = declarations
        .filter_map(|it| it.split('(').next())
        .filter(|it| !it.starts_with("as_"))
        .collect();
    assert!(declared.len() > 150);
    assert_eq!(Vec::from_iter(declared.iter().filter(|it| !defined.contains(*it))), [&""; 0]);
}

#[test]
#[ignore = "needs clang"]
fn every_declared_device_function_is_defined() {
    let host: Vec<_> = dpa_abi::host_headers().collect();
    let (mut includes, mut names) = (String::new(), Vec::new());
    for (name, text) in dpa_abi::HEADERS.iter().filter(|(name, _)| !host.contains(name)) {
        includes += &format!("#include <{name}>\n");
        let declarations = text.lines().filter(|line| line.starts_with(char::is_lowercase));
        let heads = declarations
            .filter(|it| !it.starts_with("typedef"))
            .filter_map(|it| it.split_once('('));
        names.extend(
            heads
                .filter_map(|(head, _)| head.rsplit([' ', '*']).next())
                .filter(|it| !it.starts_with("__attr")),
        );
    }
    assert!(names.len() > 55, "{names:?}");
    let (project, all) = (Project::new(), names.join(", "));
    let entry = "__dpa_rpc__ uint64_t pick(int n) { return (uint64_t)all[n]; }";
    project.write("all.c", &format!("{includes}static void *const all[] = {{{all}}};\n{entry}\n"));
    project.dpacc().words("all.c -o all.a").ok();
}

#[test]
fn a_real_doca_is_never_overwritten() {
    let project = Project::new();
    project.write("include/doca_dpa.h", "theirs");
    let refusal = cargo().words("xtask sdk --prefix").arg(project.0.path()).exits(1).stderr;
    assert_has(refusal, &["doca_dpa.h", "never overwrites"]);
    assert_eq!(std::fs::read_dir(&project.0).unwrap().count(), 1);
}
