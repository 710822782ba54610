//! Gets the compile errors of kernels to editors, as rustc's JSON diagnostics.
//!
//! Cargo shows a failed build script only as text. So the script saves the diagnostics and succeeds,
//! and `dpa_device::app!` prints them while the crate is compiled for the host, which it then fails.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Build, Error, Result, Tool, Toolchain};

fn file(work: &Path) -> PathBuf {
    work.join("errors.json")
}

/// Removes the diagnostics of an earlier build.
pub(crate) fn forget(work: &Path) {
    // Usually there are none.
    std::fs::remove_file(file(work)).ok();
}

/// Hands `error` to the host's compilation, and returns whether it could: only a compiler's errors
/// have a location, and only a crate that uses `app!` prints them.
pub(crate) fn relay(build: &Build, toolchain: Toolchain, work: &Path, error: &Error) -> bool {
    let uses_app =
        |file: &PathBuf| std::fs::read_to_string(file).is_ok_and(|text| text.contains("app!"));
    if !crate::error::list(&build.folder.join("src")).iter().any(uses_app) {
        return false;
    }
    let output = match error {
        Error::Compile(output) => output,
        Error::Tool(failure) => failure.output(),
        _ => return false,
    };
    let (mut diagnostics, mut on_host) = (of_clang(output), Vec::new());
    if diagnostics.is_empty()
        && let (Error::Compile(_), Ok(krate)) = (error, build.krate())
    {
        diagnostics = of_rustc(krate.compile(toolchain, work).map(|(cargo, _)| cargo));
        on_host = of_rustc(krate.check_for_host(work));
    }
    // The host's compilation reports by itself the errors that it has too.
    let is_same = |a: &Value, b: &Value| {
        a["message"] == b["message"] && a["spans"][0]["byte_start"] == b["spans"][0]["byte_start"]
    };
    let only_on_dpa =
        diagnostics.iter().filter(|error| !on_host.iter().any(|other| is_same(error, other)));
    let lines: String = only_on_dpa.map(|diagnostic| format!("{diagnostic}\n")).collect();
    if diagnostics.is_empty() || (!lines.is_empty() && std::fs::write(file(work), lines).is_err()) {
        return false;
    }
    println!("cargo::rustc-env=DPA_KERNEL_ERRORS={}", file(work).display());
    // A path that does not exist makes cargo run the script again.
    println!("cargo::rerun-if-changed={}", work.join("always").display());
    // This stops the build if the host's compilation reports nothing after all.
    println!("cargo::rustc-link-lib=static=the_kernels_do_not_compile_for_the_dpa");
    true
}

/// Runs a cargo command for its errors. There are none if it cannot be run.
fn of_rustc(cargo: Result<Tool>) -> Vec<Value> {
    let output = cargo.ok().and_then(|cargo| cargo.arg("--message-format=json").0.output().ok());
    let Some(output) = output else { return Vec::new() };
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let diagnostics =
        messages.map_while(|message| message.ok()).map(|mut message| message["message"].take());
    diagnostics.filter(|diagnostic| diagnostic["level"] == "error").collect()
}

/// Converts each `FILE:LINE:COLUMN: error: TEXT` of a C compiler's output. The first diagnostic
/// carries the whole output, as the text that a terminal shows.
fn of_clang(output: &str) -> Vec<Value> {
    let mut rendered = format!("{}\n", output.trim_end());
    let convert = |line: &str| {
        let (place, message) =
            line.split_once(": error: ").or(line.split_once(": fatal error: "))?;
        let mut parts = place.rsplitn(3, ':');
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let span = span(parts.next()?, line, column)?;
        Some(json!({
            "$message_type": "diagnostic", "level": "error", "message": message, "code": null,
            "spans": [span], "children": [], "rendered": std::mem::take(&mut rendered),
        }))
    };
    output.lines().filter_map(convert).collect()
}

/// One character of a file, by its line and its column in bytes, both counted from 1.
fn span(file: &str, line: usize, column: usize) -> Option<Value> {
    let source = std::fs::read(file).ok()?;
    let mut lines = source.split_inclusive(|&byte| byte == b'\n');
    let before: usize = lines.by_ref().take(line.checked_sub(1)?).map(<[u8]>::len).sum();
    let text = String::from_utf8_lossy(lines.next().unwrap_or_default());
    let start = before + column.checked_sub(1)?;
    Some(json!({
        "file_name": file, "is_primary": true, "byte_start": start, "byte_end": start + 1,
        "line_start": line, "line_end": line, "column_start": column, "column_end": column + 1,
        "text": [{ "text": text.trim_end(), "highlight_start": column, "highlight_end": column + 1 }],
        "label": null, "suggested_replacement": null, "suggestion_applicability": null, "expansion": null,
    }))
}
