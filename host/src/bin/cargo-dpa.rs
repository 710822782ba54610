//! `cargo dpa`

use std::path::PathBuf;
use std::process::ExitCode;

use dpa_host::new::Language;
use dpa_host::program::{self, Format};

#[derive(clap::Parser)]
#[command(name = "cargo-dpa", bin_name = "cargo dpa", about = "Tools for DPA programs")]
enum Command {
    /// Make a project with a kernel, a host program, a test and a CI workflow
    New {
        /// The folder to make. Its last part names the package
        name: PathBuf,
        /// The language of the kernel
        #[arg(long, value_enum, default_value_t = Language::Rust)]
        lang: Language,
    },
    /// Run a project's tests on the software device: by default, in strict mode, and under seeds
    Test(dpa_host::test::Options),
    /// Show which entries, functions and lines of the kernels cost most
    Profile(dpa_host::profile::Options),
    /// Ask a card each thing that dpa-rs assumes, and time what the profiler's estimates need
    Probe {
        #[command(flatten)]
        options: dpa_probe::Options,
        /// How to print the result
        #[arg(long, value_enum, default_value_t = Format::Text)]
        format: Format,
    },
    /// Build the software device's C SDK, for programs written in C or C++
    Sdk(dpa_host::sdk::Options),
    /// Check the toolchain, the SDK, the devices and UCX, and say how to mend each problem
    Doctor {
        /// How to print the result
        #[arg(long, value_enum, default_value_t = Format::Text)]
        format: Format,
    },
    /// List an image's entries, its sizes and the most stack that each entry can use
    Inspect {
        /// An image, or a program or library that has images in it
        file: PathBuf,
        /// How to print the result
        #[arg(long, value_enum, default_value_t = Format::Text)]
        format: Format,
    },
}

fn main() -> ExitCode {
    // Cargo passes the subcommand's name first, and a direct call does not.
    let words =
        std::env::args_os().enumerate().filter(|(index, word)| *index != 1 || word != "dpa");
    let command = <Command as clap::CommandFactory>::command().version(program::version());
    match program::parse_with(command, words.map(|(_, word)| word)) {
        Command::New { name, lang } => dpa_host::new::main(&name, lang),
        Command::Test(options) => dpa_host::test::main(&options),
        Command::Profile(options) => dpa_host::profile::main(&options),
        // The library does not name the probe, so that the other programs lack its kernels.
        Command::Probe { options, format } => {
            let (result, failure) = dpa_probe::run(&options, format == Format::Json);
            program::finish(result, failure.as_deref())
        }
        Command::Sdk(options) => dpa_host::sdk::main(&options),
        Command::Doctor { format } => dpa_host::doctor::main(format),
        Command::Inspect { file, format } => dpa_host::inspect::main(&file, format),
    }
}
