//! A seed finds a race and shows it again, and our own programs have none.

use crate::cases::{FOUND, assert_names, lines_of, twin, wrong};
use crate::support::{PING_PONG, Run, program};

fn with_seed(run: Run, seed: u32) -> Run {
    run.env("DPA_EMU_CHECK", "strict").env("DPA_EMU_SEED", seed.to_string())
}

#[test]
#[ignore = "needs clang"]
fn a_lost_wake_up_is_found_and_replayed() {
    const CASE: &str = "lost_wake_up";
    assert_eq!(wrong(CASE).ok().stderr, "");
    let seed = (0..100)
        .find(|&seed| with_seed(wrong(CASE), seed).start().end().status.code() == Some(FOUND));
    let seed = seed.expect("none of 100 seeds has found it");
    for _ in 0..20 {
        let report = with_seed(wrong(CASE), seed).exits(FOUND).stderr;
        assert!(report.contains(&format!("DPA_EMU_SEED={seed} replays")), "{report}");
        assert_names(&report, &lines_of(CASE));
    }
    for seed in seed..seed + 20 {
        assert_eq!(with_seed(twin(CASE), seed).ok().stderr, "");
    }
}

#[test]
fn the_ping_pong_draws_no_report_with_any_seed() {
    let ways = [
        "--kernel rust",
        "--kernel c",
        "--kernel rust --mode poll",
        "--kernel c --mode poll --pairs 3",
    ];
    for (seed, way) in (0..200).zip(ways.iter().cycle()) {
        let stderr = with_seed(program(PING_PONG), seed).words(way).ok().stderr;
        assert!(!stderr.contains("dpa-emu"), "seed {seed}, {way}: {stderr}");
    }
}
