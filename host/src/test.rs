//! `cargo dpa test`: a project's tests by default, in strict mode, and under seeds.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::program::{self, print_to_stderr};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub struct Options {
    /// How many seeds to try
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    seeds: u32,
    /// The first of those seeds
    #[arg(long, value_name = "SEED", default_value_t = 1)]
    first_seed: u32,
    /// Fail a run of the tests that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Arguments for `cargo test`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy)]
enum Mode {
    Default,
    Strict,
    Seed(u64),
}

impl Mode {
    fn name(self) -> String {
        match self {
            Self::Default => "default mode".into(),
            Self::Strict => "strict mode".into(),
            Self::Seed(seed) => format!("strict mode with seed {seed}"),
        }
    }

    fn variables(self) -> Vec<(&'static str, String)> {
        let mut variables = vec![("DPA_BACKEND", "emu".into())];
        if !matches!(self, Self::Default) {
            variables.push(("DPA_EMU_CHECK", "strict".into()));
        }
        if let Self::Seed(seed) = self {
            // A seed repeats a run only if one host thread makes the calls.
            variables
                .extend([("DPA_EMU_SEED", seed.to_string()), ("RUST_TEST_THREADS", "1".into())]);
        }
        variables
    }

    fn cargo_test(self) -> Command {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.env_remove("DPA_EMU_CHECK").env_remove("DPA_EMU_SEED").envs(self.variables());
        cargo.arg("test").stdin(Stdio::null());
        cargo
    }

    /// The line for a shell that repeats the run.
    fn replay(self, arguments: &[String]) -> String {
        let variables = self.variables().into_iter().map(|(name, value)| format!("{name}={value}"));
        let quote = |word: &String| shlex::try_quote(word).unwrap_or_default().into_owned();
        let words = variables.chain(["cargo test".into()]).chain(arguments.iter().map(quote));
        words.collect::<Vec<_>>().join(" ")
    }
}

/// Runs the tests once. Returns all their output, and how they failed if they did.
fn run(
    mode: Mode,
    options: &Options,
    is_interrupted: &AtomicBool,
) -> io::Result<(String, Option<String>)> {
    let (mut output, mut cargo) = (tempfile::tempfile()?, mode.cargo_test());
    cargo.args(&options.arguments).stdout(output.try_clone()?).stderr(output.try_clone()?);
    // In a group of their own, cargo and the test that it runs can be ended together.
    let (mut child, start) = (cargo.process_group(0).spawn()?, Instant::now());
    let failure = loop {
        if let Some(status) = child.try_wait()? {
            break (!status.success()).then(|| "fail".into());
        }
        let is_late = start.elapsed().as_secs() >= options.timeout.into();
        if is_late || is_interrupted.load(Relaxed) {
            kill_process_group(Pid::from_child(&child), Signal::KILL)?;
            child.wait()?;
            break Some(if is_late {
                format!("take more than {} s", options.timeout)
            } else {
                "were interrupted".into()
            });
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    let mut bytes = Vec::new();
    output.rewind().and_then(|()| output.read_to_end(&mut bytes))?;
    Ok((String::from_utf8_lossy(&bytes).into(), failure))
}

/// Returns the summary, or why the tests have failed.
fn run_all(options: &Options) -> io::Result<Result<String, String>> {
    // Cargo refuses `--no-run` for doctests, which it builds as it runs them.
    let is_only_doc = options.arguments.iter().any(|word| word == "--doc");
    if !is_only_doc
        && !Mode::Default.cargo_test().arg("--no-run").args(&options.arguments).status()?.success()
    {
        return Ok(Err("the tests do not build".into()));
    }
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_interrupted.clone())?;
    }
    let seeds = (u64::from(options.first_seed)..).take(options.seeds as usize).map(Mode::Seed);
    let (count, mut cautions) = (u64::from(options.seeds) + 2, BTreeSet::new());
    for (number, mode) in (1..).zip([Mode::Default, Mode::Strict].into_iter().chain(seeds)) {
        print_to_stderr(&format!("[{number}/{count}] {}", mode.name()));
        let (output, failure) = run(mode, options, &is_interrupted)?;
        if let Some(failure) = failure {
            print_to_stderr(output.trim_end());
            let replay = mode.replay(&options.arguments);
            return Ok(Err(format!(
                "the tests {failure} in {}. To replay that:\n{replay}",
                mode.name()
            )));
        }
        for (_, caution) in output.lines().filter_map(|line| line.split_once("dpa-emu: caution: "))
        {
            if cautions.insert(caution.to_owned()) {
                print_to_stderr(&format!("caution: {caution}"));
            }
        }
    }
    let cautions = match cautions.len() {
        0 => String::new(),
        _ => ". See the cautions above".into(),
    };
    Ok(Ok(format!(
        "the tests pass on the software device: by default, in strict mode, and with {} seeds{cautions}",
        options.seeds
    )))
}

pub fn main(options: &Options) -> ExitCode {
    match run_all(options).unwrap_or_else(|error| Err(format!("cannot run cargo: {error}"))) {
        Ok(summary) => program::finish(Some(summary), None),
        Err(why) => program::finish(None, Some(&why)),
    }
}
