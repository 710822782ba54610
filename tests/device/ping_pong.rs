//! The ping-pong, in each language and mode.

use crate::rig::{amount, choice};
use crate::support::{PING_PONG, program};

fn passes(iterations: u64, size: u64, pairs: u64) {
    for (kernel, mode) in [("rust", "event"), ("rust", "poll"), ("c", "event"), ("c", "poll")] {
        let mut run = program(PING_PONG).words(&format!(
            "--format json --timeout 60 --kernel {kernel} --mode {mode} --iterations {iterations} \
             --size {size} --pairs {pairs}"
        ));
        let flags = [("DEVICE", "--device"), ("RDMA_DEVICE", "-rdma_dev"), ("GID_INDEX", "-g")];
        for (name, flag) in flags {
            run.command.args(choice(name).into_iter().flat_map(|value| [flag.into(), value]));
        }
        let report = run.ok().json();
        assert_eq!(report["ping_received"], iterations * pairs, "{report}");
        assert_eq!(report["pong_received"], iterations * pairs, "{report}");
        assert_eq!((&report["errors"], &report["kernel"]), (&0.into(), &kernel.into()));
        let times = ["min", "p50", "p99", "max"].map(|it| report["round_trip_ns"][it].as_f64());
        assert!(times[0].is_some() && times.is_sorted(), "{report}");
    }
}

#[test]
fn one_round_trip() {
    passes(1, 8, 1);
    passes(1, amount(1 << 20, 1 << 16), 1);
}

#[test]
fn sizes_that_are_no_whole_words() {
    passes(100, 13, 1);
    passes(100, 1, 2);
}

#[test]
fn large_messages() {
    passes(amount(100, 2), 64 << 10, 1);
    passes(amount(3, 1), 64 << 10, amount(64, 2));
}

#[test]
fn many_pairs() {
    passes(amount(100, 5), 8, 64);
}

#[test]
fn a_million_round_trips() {
    passes(amount(1_000_000, 500), 8, 1);
}
