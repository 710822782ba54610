//! The builder, and the directives that it prints for cargo.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dpa_abi::{Backend, Sdk};
use dpa_linker::{Image, Tool};

use crate::error::{Error, Result, invalid, list, write};
use crate::rust::{CHECK_ONLY, Crate};
use crate::stored::Stored;
use crate::{diagnostics, open, stubs, tools, vendor, zba};

/// Which tools make the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toolchain {
    /// rustc, clang and lld, for the software device.
    Open,
    /// NVIDIA's `dpacc`, for a card.
    Dpacc,
}

/// The kernels of one crate.
#[derive(Clone, Debug)]
pub struct Build {
    pub(crate) folder: PathBuf,
    pub(crate) c_flags: Vec<OsString>,
    /// The command to suggest when the stored image is stale.
    pub(crate) refresh_command: String,
    extra_c_files: Vec<PathBuf>,
    pub(crate) cmake_projects: Vec<PathBuf>,
    pub(crate) verbose: bool,
    debug_checks: Option<bool>,
}

fn cargo_path(variable: &str) -> PathBuf {
    env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set: call this from a build script"))
        .into()
}

/// Ends a build script with a message that cargo shows as it is.
fn fail(error: &dyn std::fmt::Display) -> ! {
    eprintln!("error: {error}");
    std::process::exit(1)
}

fn rerun_if_changed(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

impl Default for Build {
    fn default() -> Self {
        Self::new()
    }
}

impl Build {
    /// The kernels of the crate whose build script is running.
    pub fn new() -> Self {
        Self::at(cargo_path("CARGO_MANIFEST_DIR"))
    }

    /// The kernels of the crate in `folder`.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        let folder = std::path::absolute(&folder).unwrap_or(folder.as_ref().into());
        Self {
            folder,
            c_flags: Vec::new(),
            refresh_command: "cargo xtask build-dpa".into(),
            extra_c_files: Vec::new(),
            cmake_projects: Vec::new(),
            verbose: false,
            debug_checks: None,
        }
    }

    /// Adds a C file from outside `c/`. A relative path starts at the crate.
    pub fn c_file(mut self, path: impl AsRef<Path>) -> Self {
        self.extra_c_files.push(self.folder.join(path));
        self
    }

    /// Adds a folder of C headers. A relative path starts at the crate.
    pub fn include(self, folder: impl AsRef<Path>) -> Self {
        let mut flag = OsString::from("-I");
        flag.push(self.folder.join(folder));
        self.c_flag(flag)
    }

    /// Defines a macro for the C files, and for any CMake project.
    pub fn define(self, name: &str, value: impl std::fmt::Display) -> Self {
        self.c_flag(format!("-D{name}={value}"))
    }

    /// Builds the CMake project in `folder` for the DPA, and links each static library that it makes.
    ///
    /// A relative path starts at the crate. Name the folder of its headers with [`include`](Self::include).
    pub fn cmake(mut self, folder: impl AsRef<Path>) -> Self {
        self.cmake_projects.push(self.folder.join(folder));
        self
    }

    /// Adds an option of the C compiler, such as `-O1`.
    pub fn c_flag(mut self, flag: impl Into<OsString>) -> Self {
        self.c_flags.push(flag.into());
        self
    }

    /// Says whether Rust kernels check for overflow and keep their `debug_assert!`s. By default they do
    /// when [`embed`](Self::embed) compiles them for a debug build, and otherwise as the
    /// workspace's release profile says. A stored image is used as it is.
    pub fn debug_checks(self, are_on: bool) -> Self {
        Self { debug_checks: Some(are_on), ..self }
    }

    /// Prints each command before it is run.
    pub fn verbose(self, verbose: bool) -> Self {
        Self { verbose, ..self }
    }

    /// Builds the image and links it into every program that uses the crate.
    ///
    /// Errors in the kernels become diagnostics of the crate's own compilation, where editors find
    /// them. Any other failure ends the build script.
    ///
    /// An image stored in `image/` is used in place of the open tools while it is up to date.
    pub fn embed(mut self) {
        // This is a nested build: for the DPA itself, or for the host's diagnostics.
        if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "none")
            || env::var_os(CHECK_ONLY).is_some()
        {
            return;
        }
        let work = cargo_path("OUT_DIR");
        if env::var("PROFILE").is_ok_and(|name| name == "debug") {
            self.debug_checks.get_or_insert(true);
        }
        diagnostics::forget(&work);
        let (toolchain, done) =
            match Backend::for_build_script().unwrap_or_else(|error| fail(&error)) {
                Backend::Software => (Toolchain::Open, self.embed_open(&work)),
                Backend::Doca(sdk) => (Toolchain::Dpacc, self.embed_dpacc(&sdk, &work)),
            };
        if let Err(error) = done
            && !diagnostics::relay(&self, toolchain, &work, &error)
        {
            fail(&error);
        }

        // These directives come last, since cargo would show these lines above a compiler's error.
        for name in tools::VARIABLES {
            println!("cargo::rerun-if-env-changed={name}");
        }
        // Folders are watched so that a new file is noticed. A missing path would rerun the script
        // each time.
        let folders =
            [self.folder.join("c"), Stored(&self).folder(), self.folder.join("Cargo.toml")];
        for path in folders.iter().chain(&self.cmake_projects).filter(|path| path.exists()) {
            rerun_if_changed(path);
        }
    }

    fn embed_open(&self, work: &Path) -> Result<()> {
        let source = work.join("stubs.c");
        let image = self.current_image(work)?;
        write(
            &source,
            stubs::generate(&image, work)? + &stubs::missing_wake_key(&image, &self.krate()?.name),
        )?;
        let compiled =
            cc::Build::new().flag(stubs::NO_LTO).file(source).try_compile(&self.krate()?.app());
        compiled.or_else(|error| invalid(format!("the host's C compiler failed: {error}")))
    }

    /// The stored image if it is up to date, or else a new one.
    fn current_image(&self, work: &Path) -> Result<Image> {
        let stored = Stored(self);
        let load = || {
            stored.load().inspect(|image| self.warn_of_zba(&zba::in_stored(image, &stored.path())))
        };
        let mut stale = None;
        if stored.path().exists() {
            // A packaged crate cannot change, and has none of the siblings that the list names.
            if self.folder.join("Cargo.toml.orig").exists() {
                return load();
            }
            stored.sources()?.iter().for_each(|source| rerun_if_changed(source));
            let Some(changed) = stored.changed()? else { return load() };
            let refresh = &self.refresh_command;
            stale = Some(format!(
                "{} is older than {changed}: run `{refresh}`",
                stored.path().display()
            ));
        }
        let built = open::build(self, work).map_err(|error| match (&stale, &error) {
            (Some(stale), Error::Missing { .. }) => {
                Error::Invalid(format!("{stale}. But first: {error}"))
            }
            _ => error,
        })?;
        self.warn(&stale.unwrap_or_default());
        built.sources.iter().for_each(|source| rerun_if_changed(source));
        // A new release of a dependency has other paths, so none of the sources would change.
        let lock_file = self.krate()?.workspace()?.join("Cargo.lock");
        if lock_file.exists() {
            rerun_if_changed(&lock_file);
        }
        Ok(built.image)
    }

    fn embed_dpacc(&self, sdk: &Sdk, work: &Path) -> Result<()> {
        let built = vendor::build(self, sdk, work, false)?;
        built.sources.iter().for_each(|source| rerun_if_changed(source));
        rerun_if_changed(&sdk.tool("dpacc"));
        println!("cargo::rustc-link-search=native={}", built.folder.display());
        for archive in built.archives {
            // Link whole archives: nothing refers to the constructors that register the image.
            println!("cargo::rustc-link-lib=static:+whole-archive,+verbatim={archive}");
        }
        println!("cargo::rustc-link-search=native={}", sdk.flexio_lib.display());
        println!("cargo::rustc-link-lib=dylib=flexio");
        Ok(())
    }

    /// Builds an image for the software device, with `work` for the intermediate files.
    pub fn image(&self, work: &Path) -> Result<Image> {
        Ok(open::build(self, work)?.image)
    }

    /// Builds an image for the software device into the crate's `image/`. Returns the image and its
    /// path.
    pub fn store(&self, work: &Path) -> Result<(Image, PathBuf)> {
        let built = open::build(self, work)?;
        Stored(self).save(&built)?;
        Ok((built.image, Stored(self).path()))
    }

    /// Names something that has changed since the stored image was built.
    pub fn stale(&self) -> Result<Option<String>> {
        Stored(self).changed()
    }

    /// Builds the host's archive with the `dpacc` of `sdk`, and returns its path.
    pub fn archive(&self, sdk: &Sdk, work: &Path) -> Result<PathBuf> {
        let built = vendor::build(self, sdk, work, false)?;
        Ok(built.folder.join(&built.archives[0]))
    }

    /// Prints the commands that [`archive`](Self::archive) would run.
    ///
    /// This compiles the Rust, since the later commands name its entries, but runs nothing of the
    /// SDK except to ask for its options.
    pub fn dry_run(&self, sdk: &Sdk, work: &Path) -> Result<()> {
        vendor::build(&self.clone().verbose(true), sdk, work, true).map(drop)
    }

    /// The `cargo clippy` command that lints the crate as it is compiled for the DPA.
    pub fn clippy(&self, toolchain: Toolchain, work: &Path) -> Result<Tool> {
        self.krate()?.cargo("clippy", toolchain, work)
    }

    pub(crate) fn krate(&self) -> Result<Crate> {
        let mut krate = Crate::at(&self.folder)?;
        krate.debug_checks = self.debug_checks;
        Ok(krate)
    }

    pub(crate) fn c_files(&self) -> Vec<PathBuf> {
        let found = list(&self.folder.join("c"))
            .into_iter()
            .filter(|file| file.extension() == Some("c".as_ref()));
        found.chain(self.extra_c_files.iter().cloned()).collect()
    }

    pub(crate) fn print_command(&self, tool: &Tool) {
        if self.verbose {
            println!("{tool}");
        }
    }

    pub(crate) fn run(&self, tool: Tool) -> Result<()> {
        self.print_command(&tool);
        Ok(tool.run().map(drop)?)
    }

    /// Runs a compiler. A failure is reported by its diagnostics, without the command line.
    pub(crate) fn compile(&self, compiler: Tool) -> Result<()> {
        self.run(compiler).map_err(Error::into_diagnostics)
    }

    /// Gives a warning of [`zba`], unless `DPA_MCPU` names another card than a BlueField-3.
    pub(crate) fn warn_of_zba(&self, text: &str) {
        if zba::applies_to(&tools::cpu()) {
            self.warn(text);
        }
    }

    pub(crate) fn warn(&self, text: &str) {
        let in_build_script = env::var_os("CARGO_CFG_TARGET_OS").is_some();
        for line in text.lines() {
            if in_build_script { println!("cargo::warning={line}") } else { eprintln!("{line}") }
        }
    }
}

/// Lets a package's programs, tests and examples find the SDK's shared libraries when they run.
///
/// Cargo applies linker arguments only to the package that asks for them, so each package with a
/// program calls this from its build script. Without an SDK it does nothing.
pub fn link_runtime() {
    if let Backend::Doca(sdk) = Backend::for_build_script().unwrap_or_else(|error| fail(&error)) {
        for folder in [&sdk.lib, &sdk.flexio_lib] {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
        }
    }
}
