//! `cargo dpa profile`

mod baseline;
mod exports;
mod hints;
mod summary;
mod text;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use dpa_profile::{Costs, Profile, THREADS_PER_CORE, Timings};
use signal_hook::consts::SIGINT;

use self::summary::{Order, Summary};
use crate::program::{self, Format};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").required(true).multiple(true))]
pub struct Options {
    /// Profiles that DPA_EMU_PROFILE=FILE has written. Several are summed
    #[arg(value_name = "FILE", group = "input")]
    files: Vec<PathBuf>,
    /// A command to run on the software device. Its processes are summed
    #[arg(last = true, group = "input", conflicts_with = "files")]
    command: Vec<OsString>,
    /// Print only the table of costs, with the source of each figure
    #[arg(long, group = "input")]
    costs: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// How many functions and lines the text shows
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    top: usize,
    /// What makes a function or a line hot
    #[arg(long, value_enum, default_value_t = Order::Instructions)]
    sort: Order,
    /// How many threads share a core [default: those of the entry, up to 16]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=i64::from(THREADS_PER_CORE)))]
    threads_per_core: Option<u32>,
    /// Keep the profile in this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a flame graph of the instructions, as SVG
    #[arg(long, value_name = "FILE", alias = "flame-graph")]
    flamegraph: Option<PathBuf>,
    /// Write the kernels' line coverage, in lcov's format
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    /// Compare each entry's instructions a call with those of an earlier profile
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Fail if an entry has grown by more than so many percent of its baseline
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = percent)]
    max_growth: Option<f64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("it must be a number from 0")
}

fn read_all(files: &[PathBuf]) -> Result<Profile, String> {
    let mut all = Profile::default();
    for file in files {
        all.merge(Profile::read(file).map_err(|error| error.to_string())?);
    }
    Ok(all)
}

/// Returns the command's profile, and how the command has failed if it has.
fn run(words: &[OsString], format: Format) -> Result<(Profile, Option<String>), String> {
    let name = words[0].to_string_lossy();
    let cannot_run = |error: std::io::Error| format!("cannot run {name}: {error}");
    let (folder, mut command) = (tempfile::tempdir().map_err(cannot_run)?, Command::new(&words[0]));
    command
        .args(&words[1..])
        .env("DPA_EMU_PROFILE", folder.path().join("%p"))
        .env("DPA_BACKEND", "emu");
    // The command may change its folder.
    if let Some(Ok(timings)) = std::env::var_os("DPA_EMU_TIMING").map(std::path::absolute) {
        command.env("DPA_EMU_TIMING", timings);
    }
    if format == Format::Json {
        command.stdout(std::io::stderr());
    }
    // Ctrl-C is how a server is ended, and its profile is still wanted.
    signal_hook::flag::register(SIGINT, Arc::default()).map_err(cannot_run)?;
    let status = command.status().map_err(cannot_run)?;
    let failure = (!status.success()).then(|| format!("{name} has failed ({status})"));
    let files = folder.path().read_dir().map_err(cannot_run)?;
    // A process that is killed as it saves leaves a hidden file too.
    let files =
        files.flatten().filter(|file| !file.file_name().as_encoded_bytes().starts_with(b"."));
    match Vec::from_iter(files.map(|file| file.path())) {
        files if files.is_empty() => Err(failure.unwrap_or(format!(
            "{name} has started no DPA context on the software device, so there is no profile"
        ))),
        files => Ok((read_all(&files)?, failure)),
    }
}

fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), String> {
    std::fs::write(path, bytes).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Returns what to print, and why to fail after that.
fn report(options: &Options) -> Result<(String, Option<String>), String> {
    // Bad files are refused before a long run.
    let timing_file = std::env::var_os("DPA_EMU_TIMING").filter(|path| !path.is_empty());
    let timings = timing_file.map(|path| Timings::read(path.as_ref())).transpose();
    let timings = timings.map_err(|error| format!("DPA_EMU_TIMING: {error}"))?;
    let baseline =
        options.baseline.as_ref().map(|file| read_all(std::slice::from_ref(file))).transpose()?;
    let [kept, compared] =
        [&options.output, &options.baseline].map(|file| file.as_ref()?.canonicalize().ok());
    if kept.is_some() && kept == compared && options.max_growth.is_some() {
        return Err("--output would replace the baseline, even if the check fails".into());
    }
    let (profile, mut failure) = match &options.command[..] {
        [] => (read_all(&options.files)?, None),
        words => run(words, options.format)?,
    };
    let (timings, public) = (timings.or(profile.timings.clone()), Costs::public(profile.is_on_dpu));
    let costs = timings.iter().fold(public, Costs::with_timings);
    if options.costs {
        return Ok((text::costs(&costs, options.format), None));
    }
    if let Some(path) = &options.output {
        write(path, profile.to_string())?;
    }
    if let Some(path) = &options.lcov {
        write(path, exports::lcov(&profile))?;
    }
    if let Some(path) = &options.flamegraph {
        write(path, exports::flame_graph(&profile)?)?;
    }
    let mut summary = Summary::new(&profile, &costs, timings.is_some(), options);
    if let Some(baseline) = baseline {
        let changes = summary.baseline.insert(baseline::compare(&baseline, &profile));
        let is_partial = baseline.is_partial || profile.is_partial;
        failure = failure.or(options
            .max_growth
            .and_then(|limit| baseline::check(changes, limit, is_partial).err()));
    }
    let printed = match options.format {
        Format::Text => text::summary(&summary, options.top),
        Format::Json => serde_json::to_string(&summary).map_err(|error| error.to_string())?,
    };
    Ok((printed, failure))
}

pub fn main(options: &Options) -> ExitCode {
    match report(options) {
        Ok((text, failure)) => program::finish(Some(text), failure.as_deref()),
        Err(why) => program::finish(None, Some(&why)),
    }
}
