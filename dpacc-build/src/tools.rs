//! Finds the open tools, and says how to get one that is missing.

use std::env;
use std::path::{Path, PathBuf};

use dpa_linker::{Linker, Tool};

use crate::error::{Error, Result, invalid, list, make_folder, with_path, write};

/// The Rust target whose code the DPA can run.
pub const TARGET: &str = "riscv64imac-unknown-none-elf";

/// The variables that choose among tools.
pub(crate) const VARIABLES: [&str; 4] = ["DPA_CLANG", "DPA_LLD", "DPA_RUST_SRC", "DPA_MCPU"];

/// The card that kernels are built for, as a value of `dpacc`'s `-mcpu`.
pub(crate) fn cpu() -> String {
    env::var("DPA_MCPU").unwrap_or(crate::zba::BLUEFIELD_3.into())
}

fn missing(what: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::Missing { what: what.into(), fix: fix.into() }
}

/// The program called `name`, on `PATH`.
pub fn which(name: impl AsRef<Path>) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).map(|folder| folder.join(&name)).find(|program| program.is_file())
}

/// The program that `variable` names, if it is set.
fn program_from_env(variable: &str) -> Result<Option<PathBuf>> {
    let Some(name) = env::var_os(variable).filter(|name| !name.is_empty()) else { return Ok(None) };
    let fix = format!("install it, or unset {variable}");
    let not_found = || missing(format!("{}, which {variable} names,", name.display()), fix);
    which(&name).ok_or_else(not_found).map(Some)
}

/// An LLVM program, with or without a release after its name.
fn llvm(name: &str) -> Option<PathBuf> {
    which(name).or_else(|| (14..40).rev().find_map(|release| which(format!("{name}-{release}"))))
}

/// The compiler of C kernels: `DPA_CLANG`, or clang 14 or later.
pub fn clang() -> Result<PathBuf> {
    let not_found = || missing("clang, which compiles C kernels,", "sudo apt-get install clang");
    program_from_env("DPA_CLANG")?.or_else(|| llvm("clang")).ok_or_else(not_found)
}

/// `llvm-ar`, or else the system's `ar`.
pub(crate) fn archiver() -> Option<PathBuf> {
    llvm("llvm-ar").or_else(|| which("ar")).and_then(|program| std::path::absolute(program).ok())
}

/// The linker: `DPA_LLD`, or the one that comes with Rust, or the system's lld.
pub fn lld() -> Result<Linker> {
    let found = program_from_env("DPA_LLD")?.or_else(|| Rustc::find().ok()?.bundled("rust-lld"));
    let not_found = || missing("lld, which links kernels,", "sudo apt-get install lld");
    found.or_else(|| llvm("ld.lld")).map(Linker).ok_or_else(not_found)
}

/// A libclang in the usual places, which reads an SDK's headers.
pub fn libclang() -> Option<PathBuf> {
    let releases =
        list("/usr/lib".as_ref()).into_iter().filter(|folder| name_starts(folder, "llvm"));
    let from_env = env::var_os("LIBCLANG_PATH").map(PathBuf::from);
    let system = ["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(PathBuf::from);
    let folders =
        from_env.into_iter().chain(releases.map(|release| release.join("lib"))).chain(system);
    let is_libclang = |path: &PathBuf| {
        name_starts(path, "libclang.so")
            || name_starts(path, "libclang-1")
            || name_starts(path, "libclang-2")
    };
    folders.flat_map(|folder| [list(&folder), vec![folder]].concat()).find(is_libclang)
}

/// Where downloads and the `core` built from source are kept.
pub fn cache() -> PathBuf {
    let home = || env::home_dir().unwrap_or_else(env::temp_dir).join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("dpa-rs")
}

/// Cargo, without the environment variables that an outer build has set for the host.
pub(crate) fn cargo() -> Tool {
    let mut cargo = Tool::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for name in
        ["RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS", "CARGO_BUILD_TARGET", "CARGO_BUILD_BUILD_DIR"]
    {
        cargo.0.env_remove(name);
    }
    cargo
}

/// Where `core` for the DPA comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Core {
    /// The target is installed.
    Target,
    /// `core` is built, once, from the standard library's source in this folder.
    Source(PathBuf),
}

/// The Rust compiler.
#[derive(Clone, Debug)]
pub struct Rustc {
    pub(crate) sysroot: PathBuf,
    pub(crate) host: String,
    commit: String,
    /// The version, such as `1.95.0`.
    pub release: String,
}

impl Rustc {
    /// Queries the version and the sysroot of `RUSTC`, or else of `rustc`.
    pub fn find() -> Result<Self> {
        let program = env::var_os("RUSTC").unwrap_or("rustc".into());
        let query = |option| Tool::new(&program).arg(option).read();
        let about = query("-vV").map_err(|_| missing("rustc", "install Rust with rustup"))?;
        let field =
            |name| about.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("").to_owned();
        Ok(Self {
            sysroot: query("--print=sysroot")?.into(),
            host: field("host: "),
            commit: field("commit-hash: "),
            release: field("release: "),
        })
    }

    fn bundled(&self, name: &str) -> Option<PathBuf> {
        let path = self.sysroot.join("lib/rustlib").join(&self.host).join("bin").join(name);
        path.exists().then_some(path)
    }

    /// Whether the standard library for `target` is installed.
    fn has_target(&self, target: &str) -> bool {
        library(&self.sysroot, target, "libcore-").is_some()
    }

    pub(crate) fn objcopy(&self) -> Result<Tool> {
        let bundled = self.bundled("rust-objcopy").map(Tool::new);
        let found = bundled.map(|tool| tool.env("LD_LIBRARY_PATH", self.sysroot.join("lib")));
        let not_found = || missing("llvm-objcopy", "sudo apt-get install llvm");
        found.or_else(|| llvm("llvm-objcopy").map(Tool::new)).ok_or_else(not_found)
    }

    /// Where conda's `rust-src` package is looked for.
    pub fn source_prefix(&self) -> PathBuf {
        cache().join(format!("rust-src-{}", self.release))
    }

    /// Finds `core`. `DPA_RUST_SRC` names a `library` folder to build it from in any case.
    pub fn core(&self) -> Result<Core> {
        let has_core = |folder: &PathBuf| folder.join("core/Cargo.toml").exists();
        if let Some(folder) = env::var_os("DPA_RUST_SRC").map(PathBuf::from) {
            if !has_core(&folder) {
                let folder = folder.display();
                return invalid(format!(
                    "DPA_RUST_SRC is {folder}, which is not rust-src's `library` folder"
                ));
            }
            return Ok(Core::Source(with_path(&folder, std::path::absolute(&folder))?));
        }
        if self.has_target(TARGET) {
            return Ok(Core::Target);
        }
        let prefixes = [self.sysroot.clone(), self.source_prefix()];
        let source = prefixes
            .map(|prefix| prefix.join("lib/rustlib/src/rust/library"))
            .into_iter()
            .find(has_core);
        let fix = format!(
            "rustup target add {TARGET} (without rustup, install your Rust's rust-src package)"
        );
        source.map(Core::Source).ok_or_else(|| missing("Rust's `core` for RISC-V", fix))
    }

    /// A sysroot that has `core` for the DPA.
    pub(crate) fn device_sysroot(&self) -> Result<PathBuf> {
        let Core::Source(source) = self.core()? else { return Ok(self.sysroot.clone()) };
        let sysroot = cache().join(format!("core-alloc-{}-{}", self.release, self.commit));
        if library(&sysroot, TARGET, "libcore-").is_none() {
            build_core(&source, &sysroot)?;
        }
        Ok(sysroot)
    }

    /// The library with `memcpy`, soft floats and wide integers. C kernels use it too.
    pub fn builtins(&self) -> Result<PathBuf> {
        let found = library(&self.device_sysroot()?, TARGET, "libcompiler_builtins-");
        found.ok_or_else(|| missing("compiler_builtins", format!("rustup target add {TARGET}")))
    }
}

fn name_starts(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
}

fn libraries(sysroot: &Path, target: &str) -> PathBuf {
    sysroot.join("lib/rustlib").join(target).join("lib")
}

fn library(sysroot: &Path, target: &str, prefix: &str) -> Option<PathBuf> {
    let is_match =
        |path: &PathBuf| name_starts(path, prefix) && path.extension() == Some("rlib".as_ref());
    list(&libraries(sysroot, target)).into_iter().find(is_match)
}

/// Builds `core` and `alloc` into an ordinary sysroot, so that only this step needs unstable cargo.
fn build_core(source: &Path, sysroot: &Path) -> Result<()> {
    make_folder(&cache())?;
    let work = with_path(&cache(), tempfile::tempdir_in(cache()))?;
    let work = work.path();
    let manifest =
        "[package]\nname = 'empty'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n[workspace]\n";
    write(&work.join("Cargo.toml"), manifest)?;
    write(&work.join("lib.rs"), "#![no_std]\n")?;
    let remap = format!("--remap-path-prefix={}=library", source.display());
    cargo()
        .in_folder(work)
        .args([
            "build",
            "--release",
            "-Zbuild-std=core,alloc",
            "--target",
            TARGET,
            "--target-dir=target",
        ])
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source)
        .env("CARGO_ENCODED_RUSTFLAGS", format!("-Cembed-bitcode=yes\x1f{remap}"))
        .run()?;

    let staged = work.join("sysroot");
    make_folder(&libraries(&staged, TARGET))?;
    for path in list(&work.join("target").join(TARGET).join("release/deps")) {
        if ["libcore-", "liballoc-", "libcompiler_builtins-"]
            .iter()
            .any(|name| name_starts(&path, name))
        {
            let to = libraries(&staged, TARGET).join(path.file_name().unwrap_or_default());
            with_path(&path, std::fs::rename(&path, to))?;
        }
    }
    // Another build may have got there first, with the same result.
    match std::fs::rename(staged, sysroot) {
        Err(_) if sysroot.exists() => Ok(()),
        renamed => with_path(sysroot, renamed),
    }
}
