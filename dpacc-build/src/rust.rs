//! Compiles a crate for the DPA, with a nested cargo.

use std::path::{Path, PathBuf};

use dpa_linker::Tool;

use crate::Toolchain;
use crate::error::{Result, invalid, read_text};
use crate::tools::{self, Rustc, TARGET};

/// The profile's settings, so that no manifest needs them. The level is that of C's `-O2`.
pub(crate) const PROFILE: [(&str, &str); 7] = [
    ("OPT_LEVEL", "2"),
    ("LTO", "fat"),
    ("CODEGEN_UNITS", "1"),
    ("PANIC", "abort"),
    ("DEBUG", "full"),
    ("STRIP", "false"),
    ("INCREMENTAL", "false"),
];

/// The variable that is set for a nested `cargo check` on the host, which needs no image.
pub(crate) const CHECK_ONLY: &str = "DPA_CHECK_ONLY";

/// A crate of kernels.
#[derive(Clone, Debug)]
pub(crate) struct Crate {
    pub folder: PathBuf,
    /// The library's name, which is the stem of its host symbols.
    pub name: String,
    links: Option<String>,
    /// Whether to check for overflow, and to keep `debug_assert!`. With `None`, the release profile
    /// of the workspace decides.
    pub debug_checks: Option<bool>,
}

/// The string that `key` has in a table of a manifest.
fn manifest_value(manifest: &str, table: &str, key: &str) -> Option<String> {
    let lines = manifest.lines().map(str::trim).skip_while(|line| *line != table).skip(1);
    let mut pairs =
        lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(found, _)| found.trim() == key)?;
    value.split(['"', '\'']).nth(1).map(str::to_owned)
}

impl Crate {
    pub fn at(folder: &Path) -> Result<Self> {
        let manifest = read_text(&folder.join("Cargo.toml"))?;
        let name = ["[lib]", "[package]"]
            .iter()
            .find_map(|table| manifest_value(&manifest, table, "name"));
        let Some(name) = name else {
            return invalid(format!("{} is not a package", folder.display()));
        };
        let links = manifest_value(&manifest, "[package]", "links");
        Ok(Self { folder: folder.into(), name: name.replace('-', "_"), links, debug_checks: None })
    }

    /// The host variable that points to the image.
    pub fn app(&self) -> String {
        format!("{}_app", self.name)
    }

    /// The root of the crate's workspace, from which an image names its sources.
    pub fn workspace(&self) -> Result<PathBuf> {
        let locate = ["locate-project", "--workspace", "--message-format=plain", "--manifest-path"];
        let manifest = tools::cargo().args(locate).arg(self.folder.join("Cargo.toml")).read()?;
        Ok(Path::new(manifest.trim_end()).with_file_name("").components().collect())
    }

    /// `cargo SUBCOMMAND` for the library, on the DPA.
    pub fn cargo(&self, subcommand: &str, toolchain: Toolchain, work: &Path) -> Result<Tool> {
        let rustc = Rustc::find()?;
        let sysroot = rustc.device_sysroot()?;
        let mut flags = vec![format!("--sysroot={}", sysroot.display())];
        flags.extend(
            match toolchain {
                Toolchain::Open => ["-Ctarget-feature=+zbb,+zbs,+relax"].as_slice(),
                Toolchain::Dpacc => &["-Ctarget-feature=+zbb,+zbs", "--cfg=dpa_c_intrinsics"],
            }
            .iter()
            .map(|flag| flag.to_string()),
        );
        // The image must not depend on whose machine built it.
        let home = std::env::home_dir().map(|home| home.join(".cargo"));
        let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or(home);
        let remapped = [
            (Some(self.workspace()?), "."),
            (home, "cargo"),
            (Some(rustc.sysroot.join("lib/rustlib/src/rust")), "rust"),
        ];
        flags.extend(remapped.into_iter().filter_map(|(place, name)| {
            Some(format!("--remap-path-prefix={}={name}", place?.display()))
        }));

        let mut cargo = tools::cargo()
            .args([subcommand, "--lib", "--release", "--target", TARGET, "--manifest-path"])
            .arg(self.folder.join("Cargo.toml"))
            .arg("--target-dir")
            .arg(work.join("cargo"))
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        for (setting, value) in PROFILE {
            cargo = cargo.env(&format!("CARGO_PROFILE_RELEASE_{setting}"), value);
        }
        if let Some(are_on) = self.debug_checks {
            for setting in ["OVERFLOW_CHECKS", "DEBUG_ASSERTIONS"] {
                cargo = cargo.env(&format!("CARGO_PROFILE_RELEASE_{setting}"), are_on.to_string());
            }
        }
        Ok(cargo.args(self.without_build_script(TARGET)))
    }

    /// The option that stands in for the build script, which has nothing to do in a nested build and
    /// is slow to compile.
    fn without_build_script(&self, target: &str) -> Option<String> {
        self.links.as_ref().map(|links| format!("--config=target.{target}.{links}.rustc-cfg=[]"))
    }

    /// `cargo check` for the library, on the host.
    pub fn check_for_host(&self, work: &Path) -> Result<Tool> {
        let host = Rustc::find()?.host;
        Ok(tools::cargo()
            .args(["check", "--lib", "--release", "--target", &host, "--manifest-path"])
            .arg(self.folder.join("Cargo.toml"))
            .arg("--target-dir")
            .arg(work.join("cargo"))
            .args(self.without_build_script(&host))
            .env(CHECK_ONLY, "1"))
    }

    /// The command that builds the static library, and where that will be.
    pub fn compile(&self, toolchain: Toolchain, work: &Path) -> Result<(Tool, PathBuf)> {
        let library = work.join("cargo").join(TARGET).join(format!("release/lib{}.a", self.name));
        Ok((
            self.cargo("rustc", toolchain, work)?.args(["--quiet", "--crate-type=staticlib"]),
            library,
        ))
    }
}
