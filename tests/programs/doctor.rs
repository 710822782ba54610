//! `cargo dpa doctor`

use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use crate::support::{CARGO_DPA, Run, assert_has, program};

fn doctor() -> Run {
    let mut doctor = program(CARGO_DPA).words("dpa doctor").env("DPA_BACKEND", "emu");
    for name in ["CC", "RUSTC", "DPA_CLANG", "DPA_LLD"] {
        doctor.command.env_remove(name);
    }
    doctor
}

/// The status and the detail in the line of the check `name`.
#[track_caller]
fn row<'a>(text: &'a str, name: &str) -> (&'a str, &'a str) {
    let found = text.lines().find_map(|line| {
        let (status, rest) = line.split_once(' ')?;
        Some((status, rest.trim_start().strip_prefix(name)?.strip_prefix(' ')?.trim_start()))
    });
    found.unwrap_or_else(|| panic!("no check `{name}` in:\n{text}"))
}

#[test]
fn it_reports_the_toolchain_the_sdk_the_devices_and_ucx() {
    // Stand-ins for the optional tools, so that the right answers are known on any machine.
    let tools = TempDir::new().unwrap();
    let (clang, ucx_info) = (tools.path().join("clang"), tools.path().join("ucx_info"));
    for script in [&clang, &ucx_info] {
        std::fs::write(script, "#!/bin/sh\necho '# Version 9.8.7'\necho '# More'\n").unwrap();
        std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", tools.path().display(), std::env::var("PATH").unwrap());
    let text = doctor().env("PATH", path).ok().stdout;
    assert_has(&text, &["rustc", "clang", "DOCA SDK", "emu0, emu1, emu2", "emulated", "UCX"]);

    let rustc = program("rustc").arg("--version").ok().stdout;
    assert_eq!(row(&text, "rustc"), ("ok", rustc.split(' ').nth(1).unwrap()));
    let cc = program("cc").arg("--version").ok().stdout;
    assert_eq!(row(&text, "C compiler"), ("ok", cc.lines().next().unwrap()));
    assert_eq!(row(&text, "clang"), ("ok", clang.to_str().unwrap()));
    assert_eq!(row(&text, "UCX"), ("ok", "Version 9.8.7"));
    assert_eq!(row(&text, "DOCA SDK").0, "absent");
    for (name, start) in [("devices", "emu0, emu1, emu2 ("), ("DPA context", "one starts on emu0")]
    {
        let (status, detail) = row(&text, name);
        assert!(status == "ok" && detail.starts_with(start), "{text}");
    }
}

#[test]
fn only_a_missing_tool_that_every_build_needs_is_a_problem() {
    let empty = TempDir::new().unwrap();
    let done = doctor().env("PATH", empty.path()).exits(1);
    for (name, status, fix) in [
        ("rustc", "PROBLEM", "install Rust with rustup"),
        ("C compiler", "PROBLEM", "apt-get install gcc"),
        ("linker", "absent", "apt-get install lld"),
        ("clang", "absent", "apt-get install clang"),
        ("UCX", "absent", "apt-get install ucx-utils"),
    ] {
        let found = row(&done.stdout, name);
        assert!(found.0 == status && found.1.ends_with(fix), "{name}: {found:?}");
    }
    assert_has(done.stderr, &["2 of the checks found a problem"]);
}

#[test]
fn each_problem_comes_with_its_fix() {
    let doctor = program(CARGO_DPA).words("doctor --format json").env("DPA_BACKEND", "doca");
    let report = doctor.env("DOCA_ROOT", "/no/such").env("DPA_CLANG", "no-clang").exits(1).json();
    assert_eq!(report["problems"], 1);
    assert_has(&report["checks"], &["or set DPA_BACKEND=emu", "or unset DPA_CLANG"]);
}
