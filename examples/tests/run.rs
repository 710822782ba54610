//! Each example checks itself against the host. Strict mode must find nothing either.

use std::process::Command;

fn run(program: &str, settings: &[(&str, &str)]) -> String {
    run_with(program, &[], settings)
}

fn run_with(program: &str, arguments: &[&str], settings: &[(&str, &str)]) -> String {
    let mut command = Command::new("timeout");
    let output = command
        .args(["120", program])
        .args(arguments)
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
fn ring() {
    for settings in MODES {
        assert!(run(env!("CARGO_BIN_EXE_ring"), settings).contains("as the host wrote them"));
    }
}

#[test]
fn pci_ring() {
    for settings in MODES.into_iter().chain([&[("DPA_EMU_SEED", "1")][..]]) {
        let stdout = run(env!("CARGO_BIN_EXE_pci-ring"), settings);
        assert!(
            stdout.contains("in 4000 payloads is as the host wrote it")
                && stdout.contains("confirmed 4000"),
            "{stdout}"
        );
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

#[test]
#[ignore = "needs UCX"]
fn transfer_holds_little_more_than_the_file() {
    for settings in MODES {
        let stdout = run_with(env!("CARGO_BIN_EXE_transfer"), &["1024"], settings);
        assert!(stdout.contains("every byte of 1024 MiB is the same"), "{stdout}");
        let peaks = stdout.split("a peak of ").skip(1).map(|rest| rest.split(' ').next().unwrap());
        let peaks: Vec<f64> = peaks.map(|kib| kib.parse().unwrap()).collect();
        assert!(
            peaks.len() == 2 && peaks.iter().all(|&kib| kib <= 1.1 * 1024.0 * 1024.0),
            "{stdout}"
        );
    }
    assert!(run_with(env!("CARGO_BIN_EXE_transfer"), &["0"], &[]).contains("received 0 bytes"));
}
