//! Runs a frozen program.

use std::process::Command;

/// Runs `program` in the default mode for at most two minutes, and returns its standard output.
pub fn run(program: &str) -> String {
    let output = Command::new("timeout")
        .args(["120", program])
        .env("UCX_NET_DEVICES", "lo")
        .env_remove("DPA_EMU_CHECK")
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{program}: {}: {stderr}", output.status);
    String::from_utf8(output.stdout).unwrap()
}
