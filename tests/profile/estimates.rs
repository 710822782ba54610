//! The estimates cover the public figures that they are built on, and stay narrow.

use dpa_profile::{Costs, Counts, Cycles, Event};
use serde_json::Value;

use crate::kernels::{named, profile_command, profiling, summary};

fn cycles(row: &Value, divisor: f64) -> Cycles {
    let [low, high] =
        ["low", "high"].map(|end| row["estimated_cycles"][end].as_f64().unwrap() / divisor);
    Cycles { low, high }
}

#[track_caller]
fn assert_covers(range: Cycles, figures: &[f64], widest: f64) {
    assert!(
        figures.iter().all(|figure| (range.low..=range.high).contains(figure)),
        "{range:?} and {figures:?}"
    );
    assert!(range.high <= widest * range.low, "{range:?}");
}

#[test]
#[ignore = "needs clang"]
fn a_hash_loop_takes_63_cycles_a_round() {
    assert_covers(cycles(named(&summary("hash 100000"), "entries", "hash"), 1e5), &[63.0], 1.5);
}

/// The figures past L1 are those of one load, so a step takes from that to a step in L1 more.
#[test]
#[ignore = "needs clang"]
fn a_pointer_chase_meets_each_level_of_memory() {
    for (lines, figures) in [
        (8, &[18.0][..]),
        (4096, &[62.0, 66.0 + 16.0]),
        (49_152, &[115.0, 131.0 + 16.0]),
        (200_000, &[540.0, 683.0, 732.0, 837.0, 944.0]),
    ] {
        assert_covers(
            cycles(named(&summary(&format!("chase {lines}")), "functions", "follow"), 1e6),
            figures,
            2.2,
        );
    }
}

#[test]
#[ignore = "needs clang"]
fn polling_host_memory_takes_about_a_microsecond_and_less_on_the_dpu() {
    let poll = |side| {
        let summary =
            profiling("--format json", "poll_host 1000").env("DPA_EMU_SIDE", side).ok().json();
        cycles(named(&summary, "entries", "poll_host"), 1000.0)
    };
    assert_covers(poll("host"), &[0.55, 0.73, 0.81, 0.91, 1.1].map(|us| us * 1800.0), 2.3);
    assert_covers(poll("dpu"), &[404.0, 593.0], 2.3);
}

#[test]
fn device_calls_cover_an_echo_and_a_comch_copy() {
    let estimate = |counts| Costs::public(false).estimate(&counts).cycles;
    let echo =
        Counts::from([(Event::Instructions, 100), (Event::DeviceCalls, 9), (Event::Posts, 2)]);
    assert_covers(estimate(echo), &[2520.0], 10.0);
    let copy =
        Counts::from([(Event::Instructions, 20), (Event::DeviceCalls, 1), (Event::ComchCopies, 1)]);
    assert_covers(estimate(copy), &[1.8 * 1800.0, 2.13 * 1800.0], 1.5);
}

#[test]
#[ignore = "needs clang"]
fn kernels_that_only_compute_stay_within_a_factor_of_3() {
    for words in ["arithmetic 10000", "hash 10", "nested 20", "branchy 10000"] {
        assert_covers(cycles(&summary(words)["entries"][0], 1.0), &[], 3.0);
    }
}

#[test]
#[ignore = "needs clang"]
fn threads_that_share_a_core_are_slower_and_at_most_by_their_number() {
    let summary = profiling("--format json --threads-per-core 16", "hash 1000").ok().json();
    let row = named(&summary, "entries", "hash");
    let (alone, shared) = (cycles(row, 1.0), cycles(&row["shared_core"], 1.0));
    assert!(
        shared.low >= 16.0 * row["instructions"].as_f64().unwrap()
            && shared.high < 16.0 * alone.high
    );
}

#[test]
fn each_cost_names_its_source() {
    let table = profile_command().words("--costs --format json").ok().json();
    let costs = table["costs"].as_array().unwrap();
    assert!(
        costs.len() > 20 && costs.iter().all(|cost| cost["source"].as_str().unwrap().len() > 20)
    );
}
