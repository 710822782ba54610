//! `cargo dpa sdk`: lays out the C SDK with no checkout.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use dpacc_build::Tool;
use dpacc_build::sdk::{PACKAGES, Request};

use crate::new::Origin;
use crate::program;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Side {
    /// The machine that holds the card
    Host,
    /// The card's own Arm cores
    Dpu,
}

/// The flags of the command.
#[derive(clap::Args)]
pub struct Options {
    /// Where to put include/, lib/ and tools/
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// The side that programs are built for, and see unless DPA_EMU_SIDE is set
    #[arg(long, value_enum, ignore_case = true, default_value_t = Side::Host)]
    side: Side,
    /// Take the library from a debug build, which is slower but quicker to make
    #[arg(long)]
    debug: bool,
}

impl Options {
    fn request(&self) -> Request {
        Request {
            prefix: self.prefix.clone(),
            is_dpu: self.side == Side::Dpu,
            is_debug: self.debug,
        }
    }
}

/// A project with no code, which depends on what the SDK is built from.
fn manifest(origin: &Origin) -> String {
    let dependencies =
        PACKAGES.map(|(name, folder)| format!("{name} = {}\n", origin.dependency(folder))).concat();
    format!(
        "[package]\nname = \"sdk-project\"\nedition = \"2024\"\n\n[lib]\npath = \"empty.rs\"\n\n[workspace]\n\n\
         [dependencies]\n{dependencies}\n[profile.release.package.dpa-emu]\ncodegen-units = 1\n"
    )
}

fn install(options: &Options) -> Result<String, Box<dyn Error>> {
    let target = env::var_os("CARGO_TARGET_DIR")
        .map_or(dpacc_build::tools::cache().join("target"), Into::into);
    let target = std::path::absolute(target)?;
    let project = target.join("sdk-project");
    fs::create_dir_all(&project)
        .and_then(|()| fs::write(project.join("empty.rs"), ""))
        .and_then(|()| fs::write(project.join("Cargo.toml"), manifest(&Origin::find())))
        .map_err(|error| format!("cannot write in {}: {error}", project.display()))?;
    let cargo = || {
        Tool::new(env::var_os("CARGO").unwrap_or("cargo".into()))
            .in_folder(&project)
            .env("CARGO_TARGET_DIR", &target)
    };
    Ok(dpacc_build::sdk::install(&options.request(), cargo, &target)?)
}

/// Runs the command.
pub fn main(options: &Options) -> ExitCode {
    match install(options) {
        Ok(text) => program::finish(Some(text), None),
        Err(error) => program::finish(None, Some(&error.to_string())),
    }
}
