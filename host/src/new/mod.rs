//! `cargo dpa new`: a project that runs and passes its test at once.

mod origin;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use dpacc_build::tools::{self, Rustc};

pub(crate) use self::origin::Origin;
use crate::program;

/// The language of a new project's kernel.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    /// `no_std` Rust
    Rust,
    /// C, with the shared types declared in Rust
    C,
}

macro_rules! files {
    ($($language:expr, $path:literal from $template:literal;)*) => {
        &[$(($language, $path, include_str!(concat!("../../templates/", $template)))),*]
    };
}

/// The language (`None` for both), the path and the template of each file of a new project.
const FILES: &[(Option<Language>, &str, &str)] = files! {
    None, "Cargo.toml" from "host.toml";
    None, "README.md" from "README.md";
    None, ".gitignore" from "gitignore";
    None, ".github/workflows/ci.yml" from "ci.yml";
    None, "build.rs" from "host_build.rs";
    None, "src/lib.rs" from "lib.rs";
    None, "src/main.rs" from "main.rs";
    None, "tests/device.rs" from "device.rs";
    None, "kernels/Cargo.toml" from "kernels.toml";
    None, "kernels/build.rs" from "kernels_build.rs";
    None, "kernels/src/shared.rs" from "shared.rs";
    Some(Language::Rust), "kernels/src/lib.rs" from "in_rust.rs";
    Some(Language::C), "kernels/src/lib.rs" from "in_c.rs";
    Some(Language::C), "kernels/c/scale.c" from "scale.c";
};

/// Words that a crate cannot be called: Rust's keywords, and the crates that a project uses.
const RESERVED_NAMES: &str = "abstract alloc as async await become box break build const continue core crate deps do doca doca_sys \
    dpa_device dpa_types dpacc_build dyn else enum examples extern false final fn for gen if impl in incremental let loop macro \
    match mod move mut override priv proc_macro pub ref return self static std struct super test trait true try type typeof \
    unsafe unsized use virtual where while yield";

fn package_name(folder: &Path) -> Result<String, String> {
    let name =
        folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace(' ', "-");
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    match name {
        _ if !is_plain => Err(
            "a name begins with a letter, and has only ASCII letters, digits, `-`, `_` and spaces"
                .into(),
        ),
        _ if RESERVED_NAMES.split(' ').any(|word| word == name.replace('-', "_")) => {
            Err(format!("Rust or dpa-rs has taken the name `{name}`"))
        }
        _ => Ok(name),
    }
}

fn create(folder: &Path, language: Language) -> Result<(), String> {
    let name = package_name(folder)?;
    let origin = Origin::find();
    if folder.symlink_metadata().is_ok()
        && !fs::read_dir(folder).is_ok_and(|mut all| all.next().is_none())
    {
        return Err("it exists already, and is no empty folder".into());
    }
    let placeholders = [
        ("the-project", name.clone()),
        ("the_project", name.replace('-', "_")),
        ("\"DOCA\"", origin.dependency("crates/doca")),
        ("\"DPA_DEVICE\"", origin.dependency("crates/device")),
        ("\"DPACC_BUILD\"", origin.dependency("dpacc-build")),
    ];
    for (_, path, text) in
        FILES.iter().filter(|(only, ..)| only.is_none_or(|only| only == language))
    {
        let path = folder.join(path);
        let text =
            placeholders.iter().fold(text.to_string(), |text, (old, new)| text.replace(old, new));
        let written =
            fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, text));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Ok(())
}

/// Makes the project, and says what is still needed to build it.
pub fn main(folder: &Path, language: Language) -> ExitCode {
    if let Err(why) = create(folder, language) {
        return program::finish(None, Some(&format!("{}: {why}", folder.display())));
    }
    let core = Rustc::find().and_then(|rustc| rustc.core()).err();
    let clang = tools::clang().err().filter(|_| language == Language::C);
    let missing: String =
        core.into_iter().chain(clang).map(|error| format!("\nFirst: {error}")).collect();
    program::finish(
        Some(format!(
            "Made {}. There, try `cargo run` and `cargo test`.{missing}",
            folder.display()
        )),
        None,
    )
}
