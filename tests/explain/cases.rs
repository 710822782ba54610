//! The C programs in `c/`, built once as they are and once corrected.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::sdk::{STRICT, flags, prefix};
use crate::support::{Run, kept_folder, program, root};

pub const KERNELS: [&str; 5] = ["faults.c", "stalls.c", "strict.c", "races.c", "cautions.c"];
/// What strict mode ends a run with, and what the host part does when a call has failed.
pub const FOUND: i32 = 70;
pub const CALL_FAILED: i32 = 3;

fn source(name: &str) -> PathBuf {
    root().join("tests/explain/c").join(name)
}

fn build(is_wrong: bool) -> PathBuf {
    let (folder, define) =
        (kept_folder(&format!("explain-{is_wrong}")), format!("-DWRONG={}", u8::from(is_wrong)));

    std::fs::write(folder.join("a.yaml"), "Feature_list:\n  Generating_Empty_CQE: true\n").unwrap();
    program(prefix().join("tools/dpa-app-attributes2blob"))
        .in_folder(&folder)
        .words("a.yaml a.blob")
        .ok();
    let dpacc = program(prefix().join("tools/dpacc")).in_folder(&folder);
    let dpacc = KERNELS.iter().fold(dpacc, |dpacc, name| dpacc.arg(source(name)));
    let options = format!("--devicecc-options={STRICT} -O2 -g {define}");
    dpacc
        .words("-mcpu=nv-dpa-bf3 --app-name=test_app -o app.a --dpa-proc-attr=a.blob")
        .arg(options)
        .ok();
    let compiler = program("cc").in_folder(&folder).words(STRICT).arg(define).arg(source("host.c"));
    compiler.words("app.a -pthread -o host").words(&flags()).ok();
    folder.join("host")
}

pub fn built(is_wrong: bool) -> &'static PathBuf {
    static BUILT: LazyLock<[PathBuf; 2]> = LazyLock::new(|| [false, true].map(build));
    &BUILT[usize::from(is_wrong)]
}

pub fn wrong(case: &str) -> Run {
    program(built(true)).arg(case).env("DPA_EMU_STALL", "0.2")
}

pub fn twin(case: &str) -> Run {
    program(built(false)).arg(case).env("DPA_EMU_STALL", "0.2")
}

/// `FILE:LINE` of each line of `text` that has an arrow to `case`.
pub fn marked(file: &str, text: &str, case: &str) -> Vec<String> {
    let is_marked = |line: &str| {
        line.split_once("<- ").is_some_and(|(_, names)| names.split(' ').any(|name| name == case))
    };
    text.lines()
        .zip(1..)
        .filter(|(line, _)| is_marked(line))
        .map(|(_, number)| format!("{file}:{number}"))
        .collect()
}

/// Checks that `report` names each line of `lines`, and not just one whose number begins alike.
#[track_caller]
pub fn assert_names(report: &str, lines: &[String]) {
    for line in lines {
        let is_named = report
            .match_indices(line)
            .any(|(at, _)| !report[at + line.len()..].starts_with(char::is_numeric));
        assert!(is_named, "{line} is not in: {report}");
    }
}

pub fn lines_of(case: &str) -> Vec<String> {
    KERNELS
        .iter()
        .flat_map(|file| marked(file, &std::fs::read_to_string(source(file)).unwrap(), case))
        .collect()
}
