//! The router checks its own messages and its own use of resources. Strict mode must find nothing.

use std::process::Command;

#[test]
#[ignore = "needs UCX"]
fn clients_come_and_go_and_are_killed() {
    for (check, clients) in [("", 60), ("strict", 1000)] {
        let mut router = Command::new("timeout");
        router.args(["300", env!("CARGO_BIN_EXE_router"), &clients.to_string()]);
        let output =
            router.env("UCX_NET_DEVICES", "lo").env("DPA_EMU_CHECK", check).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success(), "{stdout}{stderr}");
        assert!(
            stdout.contains(&format!("{clients} clients: {} were killed", clients / 10)),
            "{stdout}"
        );
        // In default mode, the JIT compiler takes its memory at some point after the warm-up.
        let kib = stdout.lines().filter_map(|line| line.split_once(" KiB")?.0.rsplit(' ').next());
        let kib: Vec<u64> = kib.map(|figure| figure.parse().unwrap()).collect();
        assert!(check.is_empty() || kib[1] < kib[0] + 2048, "{stdout}");
        // The device says why a send to a killed client failed.
        let mut reports = stderr.lines().filter(|line| line.starts_with("dpa-emu: "));
        assert!(
            reports.all(|line| line.starts_with("dpa-emu: warning: the send posted")),
            "{stderr}"
        );
    }
}
