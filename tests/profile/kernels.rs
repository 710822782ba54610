//! The C program in `c/`, built once, and its profiles.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;

use crate::sdk::{STRICT, flags, prefix};
use crate::support::{CARGO_DPA, Run, kept_folder, program, root};

pub fn host() -> &'static PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let (folder, sources) = (kept_folder("profile"), root().join("tests/profile/c"));
        let dpacc =
            program(prefix().join("tools/dpacc")).in_folder(&folder).arg(sources.join("kernels.c"));
        dpacc
            .words("-mcpu=nv-dpa-bf3 --app-name=test_app -o app.a")
            .arg("--devicecc-options=-O2 -g")
            .ok();
        let compiler = program("cc").in_folder(&folder).words(STRICT).arg(sources.join("host.c"));
        compiler.words("app.a -o host").words(&flags()).ok();
        folder.join("host")
    });
    &BUILT
}

pub fn profile_command() -> Run {
    program(CARGO_DPA).arg("profile")
}

/// `cargo dpa profile FLAGS -- host WORDS`
pub fn profiling(flags: &str, words: &str) -> Run {
    profile_command().words(flags).arg("--").arg(host()).words(words)
}

pub fn summary(words: &str) -> Value {
    profiling("--format json", words).ok().json()
}

/// The row of `table` that has this name.
pub fn named<'a>(summary: &'a Value, table: &str, name: &str) -> &'a Value {
    let found = summary[table].as_array().unwrap().iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no `{name}` in {}", summary[table]))
}

/// The number of the line of `kernels.c` that has an arrow with this name.
pub fn marked(name: &str) -> u64 {
    let is_marked = |line: &str| line.ends_with(&format!("<- {name}"));
    include_str!("c/kernels.c").lines().position(is_marked).unwrap() as u64 + 1
}
