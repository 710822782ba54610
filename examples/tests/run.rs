//! Each example checks itself against the host. Strict mode must find nothing either.

use std::process::Command;

fn run(program: &str, settings: &[(&str, &str)]) -> String {
    let mut command = Command::new("timeout");
    let output = command
        .args(["120", program])
        .env("UCX_NET_DEVICES", "lo")
        .envs(settings.iter().copied())
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !stderr.contains("dpa-emu: "), "{settings:?}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}

const MODES: [&[(&str, &str)]; 2] = [&[], &[("DPA_EMU_CHECK", "strict")]];

#[test]
fn checksum() {
    for settings in MODES {
        assert!(run(env!("CARGO_BIN_EXE_checksum"), settings).contains("as the host does"));
    }
}

#[test]
#[ignore = "needs UCX"]
fn kv() {
    for settings in MODES {
        let stdout = run(env!("CARGO_BIN_EXE_kv"), settings);
        assert!(
            stdout.contains("each answer was right") && stdout.contains("answered 10000 requests"),
            "{stdout}"
        );
    }
}

#[test]
#[ignore = "needs UCX"]
fn all_reduce() {
    for settings in MODES {
        assert_eq!(
            run(env!("CARGO_BIN_EXE_all-reduce"), settings).matches("as the host has them").count(),
            4
        );
    }
}
