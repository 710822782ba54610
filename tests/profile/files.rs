//! Profiles and timing files: stored, damaged and foreign.

use std::path::Path;

use dpa_profile::{PIPELINE_COSTS, Profile};
use serde_json::{Value, json};

use crate::kernels::profile_command;
use crate::support::{PING_PONG, assert_has, eventually, program};

fn profile_in(folder: &Path) -> String {
    program(PING_PONG).env("DPA_EMU_PROFILE", "out").in_folder(folder).ok();
    std::fs::read_to_string(folder.join("out")).unwrap()
}

#[test]
fn a_profile_reads_back_whole_however_it_was_saved() {
    let text = profile_in(tempfile::tempdir().unwrap().path());
    for saved in [text.clone(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))] {
        assert!(saved.parse::<Profile>().unwrap().to_string() == text);
    }
}

#[test]
fn a_damaged_or_foreign_profile_is_named_as_such() {
    let folder = tempfile::tempdir().unwrap();
    let text = profile_in(folder.path());
    let (before, last_counts) = text.split_at(text.rfind("\n\ntotals").unwrap());
    for (bytes, why) in [
        (Vec::new(), "it is empty"),
        (b"\x7fELF\xff".into(), "UTF-8"),
        ("{\"traceEvents\": []}".into(), "not a profile"),
        (
            "# callgrind format\nversion: 1\ncreator: callgrind-3.19.0\n".into(),
            "not one of DPA kernels",
        ),
        (text.replace("{\"version\":1}", "{\"version\":2}").into(), "format version 2"),
        (before.into(), "cut short"),
        (text.replace("\"calls\":200", "\"calls\":20").into(), "checksum"),
        (format!("{before}\n1 1{last_counts}").into(), "do not add up"),
        (format!("{before}\n1 x{last_counts}").into(), "not a number"),
        (format!("{before}\n<<<<<<< HEAD{last_counts}").into(), "damaged in line"),
        (text.replace("\"depth\":0", "\"depth\":9").into(), "caller is missing"),
    ] {
        std::fs::write(folder.path().join("bad"), bytes).unwrap();
        for words in ["bad", "out --baseline bad"] {
            assert_has(
                profile_command().words(words).in_folder(&folder).exits(1).stderr,
                &["bad", why],
            );
        }
    }
    assert_has(profile_command().arg("/no/such").exits(1).stderr, &["/no/such", "No such file"]);
    let run = program(PING_PONG).env("DPA_EMU_PROFILE", "/no/such/out");
    assert_has(run.exits(1).stderr, &["DPA_EMU_PROFILE", "/no/such/out"]);
}

#[test]
fn no_edit_of_a_profile_panics_the_reader() {
    let text = profile_in(tempfile::tempdir().unwrap().path());
    let (lines, mut rng, mut refused) =
        (Vec::from_iter(text.lines()), fastrand::Rng::with_seed(1), 0);
    for _ in 0..100 {
        let mut edited = lines.clone();
        let (one, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        edited[one] =
            if rng.bool() { lines[other] } else { &lines[one][..rng.usize(..=lines[one].len())] };
        match edited.join("\n").parse::<Profile>() {
            Ok(profile) => assert_eq!(profile.to_string().parse(), Ok(profile)),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 20, "{refused}");
}

#[test]
fn a_running_program_keeps_its_file_and_a_killed_one_leaves_it_marked_as_partial() {
    let folder = tempfile::tempdir().unwrap();
    let ping_pong = || program(PING_PONG).env("DPA_EMU_PROFILE", "out").in_folder(&folder);
    let running = ping_pong().words("--iterations 1000000000").start();
    let is_saved = |profile: &Profile| profile.entries.contains_key("thread_kernel");
    eventually("a profile", || Profile::read(&folder.path().join("out")).ok().filter(is_saved));

    let second = ping_pong().start();
    let other = format!("out.{}", second.id());
    assert_has(second.ok().stderr, &["another process", &other]);
    drop(running);
    let report = |words: &str| profile_command().words(words).in_folder(&folder);
    assert_eq!(report("--format json").arg(&other).ok().json()["is_partial"], false);
    assert_has(report("out").ok().stdout, &["thread_kernel", "is partial"]);
    assert_has(
        report("out --max-growth 50 --baseline").arg(&other).exits(1).stderr,
        &["did not exit"],
    );
}

/// As from a card on which each instruction takes 7 cycles, and nothing else takes any.
fn timings() -> Value {
    let costs = dpa_profile::Costs::public(false);
    let cycles = |name| if name == "instruction" { 7 } else { 0 };
    let timings = costs.all().map(|cost| {
        (cost.name.into(), json!({"low": cycles(cost.name), "high": cycles(cost.name)}))
    });
    json!({"format": "dpa-rs probe", "version": 1, "emulated": false, "timings": Value::Object(timings.collect())})
}

#[test]
fn a_cards_timings_replace_the_public_ones_when_running_or_when_reporting() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("card.json"), timings().to_string()).unwrap();
    for (when_running, when_reporting) in [("card.json", ""), ("", "card.json")] {
        let run =
            program(PING_PONG).env("DPA_EMU_PROFILE", "out").env("DPA_EMU_TIMING", when_running);
        run.in_folder(&folder).ok();
        let report =
            profile_command().words("out --format json").env("DPA_EMU_TIMING", when_reporting);
        let summary = report.in_folder(&folder).ok().json();
        let row = &summary["entries"][0];
        let each = |end| {
            row["estimated_cycles"][end].as_f64().unwrap() / row["instructions"].as_f64().unwrap()
        };
        assert!((each("low") - 6.3).abs() < 0.01 && (each("high") - 7.7).abs() < 0.01, "{row}");
        assert_has(&summary["estimate"], &["measured on your card"]);
    }
}

#[test]
fn a_damaged_or_foreign_timing_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    profile_in(folder.path());
    let with = |pointer: &str, value: Value| {
        let mut file = timings();
        *file.pointer_mut(pointer).unwrap() = value;
        file.to_string()
    };
    for (text, why) in [
        (with("/emulated", true.into()), "from the software device"),
        (with("/emulated", Value::Null), "whether it is from a card"),
        (with("/version", 2.into()), "format version 2"),
        (with("/timings/divide/low", 9.into()), "`divide` is damaged"),
        (with("/timings/divide/low", "x".into()), "`timings` are damaged"),
        (with("/timings", json!({})), PIPELINE_COSTS[0]),
        ("[1]".into(), "not a file of `cargo dpa probe`"),
        (timings().to_string()[..50].into(), "not JSON"),
    ] {
        std::fs::write(folder.path().join("bad.json"), text).unwrap();
        for run in
            [profile_command().arg("out"), program(PING_PONG).env("DPA_EMU_PROFILE", "other")]
        {
            let done = run.env("DPA_EMU_TIMING", "bad.json").in_folder(&folder).exits(1);
            assert_has(done.stderr, &["DPA_EMU_TIMING", "bad.json", why]);
        }
    }
}
