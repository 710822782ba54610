//! Decides, at build time, which library a program is linked with.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

/// Where NVIDIA's packages put DOCA.
pub const DEFAULT_ROOT: &str = "/opt/mellanox/doca";

/// The line by which the `.pc` files of the software device's C SDK differ from NVIDIA's.
pub const SOFTWARE_MARK: &str = "dpa_rs_software_device=1";

/// A file of this name beside the C SDK's library makes programs see the DPU's side by default.
pub const DPU_MARK: &str = "dpa_emu_side_dpu";

/// A release of DOCA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// As in `DOCA_VERSION_MAJOR`.
    pub major: u32,
    /// As in `DOCA_VERSION_MINOR`.
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// An installed DOCA SDK.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sdk {
    /// The folder that holds `include` and `tools`.
    pub root: PathBuf,
    /// The folder that holds `libdoca_dpa.so`.
    pub lib: PathBuf,
    /// The folder that holds `libflexio.so`.
    pub flexio_lib: PathBuf,
    /// The SDK's release of DOCA.
    pub version: Version,
    /// Whether the SDK is the software device, laid out as DOCA is.
    pub software: bool,
}

/// The library that implements DOCA's C ABI in a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The software device, linked into the program.
    Software,
    /// The shared libraries of an SDK.
    Doca(Sdk),
}

/// An environment variable, unless it is empty.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Backend {
    /// Chooses by `DPA_BACKEND`, `DOCA_ROOT`, pkg-config and [`DEFAULT_ROOT`], in that order.
    ///
    /// The error is a message for the user.
    pub fn choose() -> Result<Self, String> {
        let forced = match variable("DPA_BACKEND").map(|word| word.to_lowercase()).as_deref() {
            None => false,
            Some("doca") => true,
            Some("emu") => return Ok(Self::Software),
            Some(other) => {
                return Err(format!("DPA_BACKEND is `{other}`: it must be `doca` or `emu`"));
            }
        };
        match Sdk::find()? {
            Some(sdk) if forced || !sdk.software => sdk.supported().map(Self::Doca),
            None if forced => Err(format!(
                "DPA_BACKEND=doca, but neither pkg-config nor {DEFAULT_ROOT} has a DOCA SDK for {}: \
                 install DOCA, or set DOCA_ROOT to where it is",
                architecture()
            )),
            _ => Ok(Self::Software),
        }
    }

    /// Calls [`choose`](Self::choose), and tells cargo what the choice depends on.
    pub fn for_build_script() -> Result<Self, String> {
        for name in ["DPA_BACKEND", "DOCA_ROOT", "PKG_CONFIG_PATH"] {
            println!("cargo::rerun-if-env-changed={name}");
        }
        let backend = Self::choose()?;
        if let Self::Doca(sdk) = &backend {
            println!("cargo::rerun-if-changed={}", sdk.include().display());
        }
        Ok(backend)
    }
}

/// The architecture that is being built for.
fn architecture() -> String {
    variable("CARGO_CFG_TARGET_ARCH").unwrap_or(env::consts::ARCH.into())
}

fn pkg_config(package: &str, name: &str) -> Option<PathBuf> {
    // pkg-config describes this machine, which is of no use to a cross build.
    if variable("HOST") != variable("TARGET") {
        return None;
    }
    let output = Command::new("pkg-config").arg(format!("--variable={name}")).arg(package).output();
    let text = String::from_utf8(output.ok()?.stdout).ok()?;
    Some(text.trim().replace("\\ ", " ").into()).filter(|path: &PathBuf| path.is_dir())
}

fn library_folder(root: &Path, library: &str) -> Option<PathBuf> {
    let folders = [format!("lib/{}-linux-gnu", architecture()), "lib64".into(), "lib".into()];
    folders.into_iter().map(|folder| root.join(folder)).find(|folder| folder.join(library).exists())
}

impl Sdk {
    /// Looks for an SDK, whatever `DPA_BACKEND` says. A `DOCA_ROOT` that has none is an error.
    pub fn find() -> Result<Option<Self>, String> {
        if let Some(root) = variable("DOCA_ROOT") {
            return Self::at(Path::new(&root)).map(Some).map_err(|missing| {
                format!(
                    "DOCA_ROOT is {root}, which has {missing}: correct it, or set DPA_BACKEND=emu"
                )
            });
        }
        let roots = [pkg_config("doca-dpa", "prefix"), Some(DEFAULT_ROOT.into())];
        let found = roots.iter().flatten().filter_map(|root| Self::at(root).ok());
        Ok(found.min_by_key(|sdk| sdk.software))
    }

    /// The SDK under `root`. The error says what is missing there.
    pub fn at(root: &Path) -> Result<Self, String> {
        let root = std::path::absolute(root).map_err(|error| error.to_string())?;
        let header = fs::read_to_string(root.join("include/doca_version.h"))
            .map_err(|_| "no include/doca_version.h")?;
        let number = |name: &str| {
            let value = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["#define", found, value, ..] if found == name => value.parse().ok(),
                _ => None,
            };
            header.lines().find_map(value).ok_or(format!("no {name} in doca_version.h"))
        };
        let version =
            Version { major: number("DOCA_VERSION_MAJOR")?, minor: number("DOCA_VERSION_MINOR")? };
        let lib = library_folder(&root, "libdoca_dpa.so")
            .ok_or_else(|| format!("no libdoca_dpa.so for {}", architecture()))?;
        let flexio_lib = library_folder(&root, "libflexio.so")
            .or_else(|| library_folder(&root.with_file_name("flexio"), "libflexio.so"))
            .or_else(|| pkg_config("libflexio", "libdir"))
            .unwrap_or(lib.clone());
        let software = fs::read_to_string(lib.join("pkgconfig/doca-common.pc"))
            .is_ok_and(|text| text.lines().any(|line| line == SOFTWARE_MARK));
        Ok(Self { root, lib, flexio_lib, version, software })
    }

    /// The SDK, if its release is one that dpa-rs can use.
    pub fn supported(self) -> Result<Self, String> {
        if matches!(self.version.major, 2 | 3) {
            return Ok(self);
        }
        Err(format!(
            "{} holds DOCA {}, which dpa-rs does not support. It is written for DOCA 3.x, and takes 2.x \
             where the signatures match. Set DOCA_ROOT to such a release, or DPA_BACKEND=emu",
            self.root.display(),
            self.version
        ))
    }

    /// The folder of the SDK's headers.
    pub fn include(&self) -> PathBuf {
        self.root.join("include")
    }

    /// The path of one of the SDK's programs.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.root.join("tools").join(name)
    }
}
