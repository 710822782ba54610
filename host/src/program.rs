//! What the programs share: command-line parsing, logging, output and exit codes.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches};
use clap_complete::Shell;
use log::LevelFilter;
use signal_hook::consts::{SIGINT, SIGTERM};

/// Why a run ended early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Device(#[from] doca::Error),
    #[error(transparent)]
    Rdmo(#[from] rdmo::Error),
    #[error("{0}")]
    Run(String),
}

impl Failure {
    pub fn no_thread(error: &std::io::Error) -> Self {
        Self::Run(format!("cannot start a thread: {error}"))
    }
}

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// How results are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    Text,
    /// One object
    Json,
}

/// The flags of every program.
#[derive(Clone, Debug, clap::Args)]
pub struct Common {
    /// Give up after this long without progress
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub timeout: Duration,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// off, error, warn, info, debug or trace; or DOCA's 10 to 70 [default: warn, or RUST_LOG]
    #[arg(short = 'l', long, value_name = "LEVEL", value_parser = level)]
    log_level: Option<LevelFilter>,
    /// The log level of the library alone, with the values of --log-level
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    sdk_log_level: Option<LevelFilter>,
    #[arg(short = 'j', long, hide = true, num_args = 0..=1, default_missing_value = "", value_parser = no_flag_files)]
    json: Option<String>,
    /// Print the version, and what the program runs on
    #[arg(short = 'v', short_alias = 'V', long, action = clap::ArgAction::Version)]
    version: (),
}

fn no_flag_files(_: &str) -> Result<String, &'static str> {
    Err("DOCA's files of flags are not read here. For JSON output, use --format json")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0 && seconds <= 1e7);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("it must be a number of seconds above 0, and at most 10000000")
}

fn level(text: &str) -> Result<LevelFilter, &'static str> {
    let text = text.to_lowercase();
    let name = match text.as_str() {
        "10" => "off",
        "20" | "30" => "error",
        "40" | "warning" => "warn",
        "50" => "info",
        "60" => "debug",
        "70" => "trace",
        other => other,
    };
    name.parse()
        .map_err(|_| "it must be off, error, warn, info, debug or trace, or 10 to 70 in tens")
}

/// What the program runs on.
pub fn backend() -> String {
    match (doca::SDK_VERSION, doca::emu::is_emulated()) {
        (None, _) => "software device, emulated".into(),
        (Some(version), true) => format!("software device's C SDK for DOCA {version}, emulated"),
        (Some(version), false) => format!("NVIDIA DOCA {version}"),
    }
}

/// A device's name, saying so if it is emulated.
pub fn device_name(name: &str) -> String {
    if doca::emu::is_emulated() { format!("{name} (emulated)") } else { name.into() }
}

/// Reads the command line, or exits.
///
/// NVIDIA's samples have short flags of several letters, which `spellings` maps to long ones.
pub fn parse<T: CommandFactory + FromArgMatches>(spellings: &[(&str, &str)]) -> T {
    let respell = |word: OsString| {
        let text = word.to_string_lossy();
        let (flag, value) = text.split_at(text.find('=').unwrap_or(text.len()));
        spellings
            .iter()
            .find(|(short, _)| *short == flag)
            .map_or(word.clone(), |(_, long)| format!("{long}{value}").into())
    };
    parse_with(T::command().version(version()), std::env::args_os().map(respell))
}

/// Makes each value that is one of a list of words match in any letter case.
fn in_any_case(command: clap::Command) -> clap::Command {
    let relax = |flag: clap::Arg| {
        let is_word = flag.get_action().takes_values() && !flag.get_possible_values().is_empty();
        flag.ignore_case(is_word)
    };
    command.mut_args(relax).mut_subcommands(in_any_case)
}

/// Reads `words` as `command` says, or exits.
pub fn parse_with<T: FromArgMatches>(
    command: clap::Command,
    words: impl Iterator<Item = OsString>,
) -> T {
    let words: Vec<_> = words.collect();
    let flag = clap::Arg::new("completions")
        .long("completions")
        .value_name("SHELL")
        .help("Print completions for this shell");
    let flag = flag.value_parser(clap::value_parser!(Shell)).exclusive(true);
    let flag = flag.ignore_case(true);
    let mut command = in_any_case(command).arg(flag.clone());
    // `--completions` is parsed on its own, so that the program's required arguments do not apply.
    if words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--completions")) {
        let name = command.get_name().to_owned();
        let shell = clap::Command::new("completions")
            .arg(flag)
            .get_matches_from(&words)
            .remove_one::<Shell>("completions");
        let mut script = Vec::new();
        if let Some(shell) = shell {
            clap_complete::generate(shell, &mut command, &name, &mut script);
        }
        std::process::exit((!print(&String::from_utf8_lossy(&script))).into());
    }
    T::from_arg_matches(&command.get_matches_from(words)).unwrap_or_else(|error| error.exit())
}

/// What `--version` prints after the name.
pub fn version() -> &'static str {
    format!("{} ({})", env!("CARGO_PKG_VERSION"), backend()).leak()
}

impl Common {
    /// Starts the log, and makes the first Ctrl-C ask for a stop. A second one ends the process.
    pub fn start(&self) {
        let mut logger =
            env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn"));
        if let Some(level) = self.log_level {
            logger.filter_level(level);
        }
        if let Some(level) = self.sdk_log_level {
            logger.filter_module("doca", level);
        }
        logger.init();
        for signal in [SIGINT, SIGTERM] {
            let second =
                signal_hook::flag::register_conditional_default(signal, INTERRUPTED.clone());
            if let Err(error) =
                second.and_then(|_| signal_hook::flag::register(signal, INTERRUPTED.clone()))
            {
                log::warn!("signal {signal} will end the program without a clean-up: {error}");
            }
        }
    }

    /// Prints a run's report. After an error only the JSON is printed.
    pub fn conclude(
        &self,
        report: &(impl serde::Serialize + std::fmt::Display),
        error: Option<&str>,
    ) -> ExitCode {
        let result = match self.format {
            Format::Json => serde_json::to_string(report).ok(),
            Format::Text => error.is_none().then(|| report.to_string()),
        };
        finish(result, error)
    }
}

/// Whether the user has asked for a stop.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// Writes a line to standard output, and returns whether that worked. A closed pipe is not an
/// error.
pub fn print(text: &str) -> bool {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            print_error(&format!("cannot write the result: {error}"));
            false
        }
        _ => true,
    }
}

fn print_error(why: &str) {
    print_to_stderr(&format!("error: {why}"));
}

/// Writes a line to standard error.
pub fn print_to_stderr(text: &str) {
    // If standard error is closed, there is nowhere to report that.
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

#[doc(hidden)]
#[deprecated(note = "use `print_to_stderr`")]
pub fn tell(text: &str) {
    print_to_stderr(text);
}

/// Prints the result, if there is one, and the error, if there is one. Returns the exit code.
pub fn finish(result: Option<String>, error: Option<&str>) -> ExitCode {
    let printed = result.is_none_or(|text| print(&text));
    if let Some(why) = error {
        print_error(why);
    }
    match error {
        None if printed => ExitCode::SUCCESS,
        Some(_) if interrupted() => ExitCode::from(130),
        _ => ExitCode::FAILURE,
    }
}

/// A progress line on the terminal, which is erased on drop.
#[derive(Default)]
pub struct ProgressLine {
    shown: bool,
}

impl ProgressLine {
    /// Replaces the line.
    pub fn show(&mut self, done: u64, all: u64, what: &str) {
        if std::io::stderr().is_terminal() {
            self.shown = write!(std::io::stderr(), "\r\x1b[K{done} of {all} {what}").is_ok();
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.shown {
            let _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}

/// Prints the devices.
pub fn list_devices(format: Format) -> ExitCode {
    let devices = match doca::Device::list() {
        Ok(devices) => devices,
        Err(error) => return finish(None, Some(&error.to_string())),
    };
    let kind =
        |info: &doca::DeviceInfo| info.kind.map(|kind| format!("{kind:?} function").to_lowercase());
    let text = match format {
        Format::Json => {
            let row = |info: &doca::DeviceInfo| serde_json::json!({"name": info.name, "pci_address": info.pci_address, "kind": kind(info), "dpa": info.has_dpa});
            serde_json::json!({"emulated": doca::emu::is_emulated(), "devices": devices.iter().map(row).collect::<Vec<_>>()}).to_string()
        }
        Format::Text if devices.is_empty() => "DOCA finds no device".into(),
        Format::Text => {
            let row = |info: &doca::DeviceInfo| {
                let dpa = if info.has_dpa { "DPA" } else { "no DPA" };
                format!(
                    "{}  {}  {}  {dpa}",
                    device_name(&info.name),
                    info.pci_address,
                    kind(info).unwrap_or("function".into())
                )
            };
            devices.iter().map(row).collect::<Vec<_>>().join("\n")
        }
    };
    finish(Some(text), None)
}
