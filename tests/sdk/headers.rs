//! The layout, and the headers in it.

use std::collections::BTreeSet;
use std::path::Path;

use crate::sdk::{Project, STRICT, prefix};
use crate::support::{assert_has, cargo, program, root};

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

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The Rust at or under `path`, without the lines that are comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    if path.extension() != Some("rs".as_ref()) {
        assert!(path.exists(), "{} is gone", path.display());
        return String::new();
    }
    let text = std::fs::read_to_string(path).unwrap();
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// `doca-sys` is packaged alone, so its build script has a list in place of these sources.
#[test]
fn the_required_names_are_those_that_the_sources_use() {
    let sources = [
        "crates/abi/src/urom.rs",
        "crates/doca-sys/src",
        "crates/doca/src",
        "examples/src",
        "host/src",
        "probe/host/src",
        "rdmo/api/src",
        "rdmo/worker/src",
    ];
    let sources = sources.map(|path| code(&root().join(path))).concat();
    let bindings: Vec<_> = words(include_str!("../../crates/abi/src/bindings.rs")).collect();
    let declared: BTreeSet<_> = bindings
        .windows(3)
        .filter_map(|window| match window {
            ["pub", "fn" | "const" | "type" | "struct" | "union", name] => Some(*name),
            _ => None,
        })
        // The types of other libraries, and the methods of bindgen's helper for flexible arrays.
        .filter(|name| {
            !name.starts_with("as_") && !["FILE", "rdma_cm_id", "fn", "new"].contains(name)
        })
        .collect();
    let used: BTreeSet<_> = words(&sources).filter(|word| declared.contains(word)).collect();
    let listed: BTreeSet<_> = include_str!("../../crates/doca-sys/required.txt").lines().collect();
    let add = used.difference(&listed).map(|name| format!("add {name}\n"));
    let remove = listed.difference(&used).map(|name| format!("remove {name}\n"));
    let changes: String = add.chain(remove).collect();
    assert!(changes.is_empty(), "crates/doca-sys/required.txt is out of date:\n{changes}");
}

#[test]
fn a_real_doca_is_never_overwritten() {
    let project = Project::new();
    project.write("include/doca_dpa.h", "theirs");
    let refusal = cargo().words("xtask sdk --prefix").arg(project.0.path()).exits(1).stderr;
    assert_has(refusal, &["doca_dpa.h", "never overwrites"]);
    assert_eq!(std::fs::read_dir(&project.0).unwrap().count(), 1);
}
