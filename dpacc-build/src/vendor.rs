//! NVIDIA's toolchain: `dpacc` makes the image, with Rust as one object behind a generated C file.

use std::path::{Path, PathBuf};

use dpa_abi::Sdk;
use dpa_linker::Tool;

use crate::c::{Clang, cmake, stage};
use crate::error::{Error, Result, fresh_folder, invalid, prerequisites, with_path, write};
use crate::meta::{Kind, Meta, RustEntry, WAKE_ENTRY};
use crate::tools::{self, Rustc};
use crate::{Build, Toolchain, attributes, header, later_calls, zba};

const INTRINSICS: &str = include_str!("c/intrinsics.c");

/// What the host links.
pub(crate) struct Built {
    pub folder: PathBuf,
    /// The image's own archive comes first.
    pub archives: Vec<String>,
    pub sources: Vec<PathBuf>,
}

/// An installed `dpacc`. Its options differ from release to release, so they are read from
/// `--help`.
struct Dpacc<'a> {
    sdk: &'a Sdk,
    help: String,
    folder: &'a Path,
}

impl<'a> Dpacc<'a> {
    fn probe(build: &Build, sdk: &'a Sdk, folder: &'a Path) -> Result<Self> {
        let program = required_tool(sdk, "dpacc")?;
        let version = Tool::new(&program).arg("--version").read()?;
        if build.verbose {
            println!("# {}", version.lines().next().unwrap_or("dpacc of unknown version"));
        }
        let help = Tool::new(program).arg("--help").run()?;
        Ok(Self {
            sdk,
            help: String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into(),
            folder,
        })
    }

    fn has_option(&self, option: &str) -> bool {
        self.help.contains(option)
    }

    /// The base command. `dpacc` splits lists of options at spaces, so it is run in the work folder
    /// with short paths.
    fn tool(&self, libraries: &str) -> Tool {
        // One CPU, since some releases take no list.
        let cpu = tools::cpu();
        let host_compiler =
            std::env::var("CC").ok().filter(|cc| cc.contains("clang")).map_or("gcc", |_| "clang");
        Tool::new(self.sdk.tool("dpacc"))
            .in_folder(self.folder)
            .args(self.has_option("mcpu").then(|| format!("-mcpu={cpu}")))
            .arg(format!("-hostcc={host_compiler}"))
            .arg("-hostcc-options=-fPIC,-Wno-deprecated-declarations")
            .arg(format!("--device-libs={libraries}-Lsdk -ldoca_dpa_dev -ldoca_dpa_dev_comm"))
            .arg(format!("-I{}", self.sdk.include().display()))
    }
}

fn required_tool(sdk: &Sdk, name: &str) -> Result<PathBuf> {
    let path = sdk.tool(name);
    let fix = "install DOCA's DPA tools, which the doca-all package includes".into();
    path.exists()
        .then(|| path.clone())
        .ok_or(Error::Missing { what: path.display().to_string(), fix })
}

/// Builds the host's archives. With `dry_run`, the commands after the Rust compiler are only
/// printed.
pub(crate) fn build(build: &Build, sdk: &Sdk, work: &Path, dry_run: bool) -> Result<Built> {
    let krate = build.krate()?;
    let folder = work.join("dpacc");
    fresh_folder(&folder)?;
    with_path(&folder, std::os::unix::fs::symlink(&sdk.lib, folder.join("sdk")))?;
    let dpacc = Dpacc::probe(build, sdk, &folder)?;

    let (cargo, library) = krate.compile(Toolchain::Dpacc, work)?;
    build.compile(cargo)?;
    let mut meta = Meta::default();
    meta.read(&library)?;
    later_calls::check(&library, sdk)?;

    let name = format!("{}_rust", krate.name);
    let mut archives = vec![format!("lib{}.a", krate.app())];
    let mut steps = Vec::new();
    let mut files = Vec::new();
    let mut libraries = String::new();
    let c_files = build.c_files();
    if !c_files.is_empty() {
        write(&folder.join(header::NAME), header::generate(&meta)?)?;
    }
    for (index, source) in c_files.iter().enumerate() {
        files.push(stage::copy(source, index, &folder)?);
    }
    build.warn_of_zba(&zba::in_options(&build.c_flags, &c_files));
    build.warn_of_zba(&zba::in_file(&library)?);
    if let [only] = &meta.rust[..]
        && only.name == WAKE_ENTRY
    {
        // Kernels that are all in C need no Rust object.
        write(&folder.join("entries.c"), entry_file(&meta.rust) + &wake_entry_in_c(only))?;
        files.push("entries.c".into());
    } else if !meta.rust.is_empty() {
        let symbols: Vec<_> = meta.rust.iter().map(|entry| entry.name.as_str()).collect();
        let object = folder.join("rust.o");
        steps.extend(tools::lld()?.localise(
            Rustc::find()?.objcopy()?,
            &library,
            &symbols,
            &object,
        ));
        steps.extend(device_library(&dpacc, &name, object)?);
        write(&folder.join("entries.c"), entry_file(&meta.rust))?;
        files.push("entries.c".into());
        archives.push(format!("{name}_host.a"));
        libraries = format!("-L. -l{name} ");
    }

    let mut sources = [prerequisites(&library.with_extension("d"))?, c_files].concat();
    if !build.cmake_projects.is_empty() {
        let built =
            cmake::build(build, &Clang::new(&folder.join("clang"), build.c_flags.clone())?, work)?;
        for archive in &built.archives {
            build.warn_of_zba(&zba::in_file(archive)?);
        }
        let name = format!("{}_cmake", krate.name);
        let object = folder.join("cmake.o");
        let join = tools::lld()?
            .join(&[], &object)
            .arg("--strip-debug")
            .arg("--whole-archive")
            .args(built.archives);
        steps.extend([join].into_iter().chain(device_library(&dpacc, &name, object)?));
        archives.push(format!("{name}_host.a"));
        libraries += &format!("-L. -l{name} ");
        sources.extend(built.sources);
    }

    let mut final_step = dpacc.tool(&libraries).args(&files).args(["-o", &archives[0], "-I."]);
    final_step = final_step.arg(format!("--app-name={}", krate.app())).arg(device_options(build)?);
    // Releases without this option have no attributes, and their notifications always work.
    if dpacc.has_option("dpa-proc-attr") {
        write(&folder.join("attributes.yaml"), attributes::yaml())?;
        let convert = Tool::new(required_tool(sdk, "dpa-app-attributes2blob")?).in_folder(&folder);
        steps.push(convert.args(["attributes.yaml", "attributes.blob"]));
        final_step = final_step.arg("--dpa-proc-attr=attributes.blob");
    }
    for step in steps.into_iter().chain([final_step]) {
        if dry_run { build.print_command(&step) } else { build.run(step)? }
    }
    Ok(Built { folder, archives, sources })
}

fn device_options(build: &Build) -> Result<String> {
    let mut options = String::from("--devicecc-options=-O2,-Wno-deprecated-declarations");
    for flag in build.c_flags.iter().map(|flag| flag.to_string_lossy()) {
        if flag.contains([' ', ',']) {
            return invalid(format!(
                "dpacc would split the C option `{flag}` at its space or comma"
            ));
        }
        options += &format!(",{flag}");
    }
    Ok(options)
}

/// The steps that make `lib{name}.a` of an object that dpacc has not compiled.
///
/// dpacc looks for its own metadata in a device library, so a placeholder C file is compiled to
/// supply it.
fn device_library(dpacc: &Dpacc<'_>, name: &str, object: PathBuf) -> Result<Vec<Tool>> {
    let folder = dpacc.folder;
    let anchor = format!("{name}_anchor.c");
    let mut steps = Vec::new();
    write(
        &folder.join(&anchor),
        format!("int {name}_anchor(void);\nint {name}_anchor(void) {{ return 0; }}\n"),
    )?;
    steps.push(dpacc.tool("").args([&anchor, "--gen-libs", "-o", name, "--keep", "--keep-dir=."]));
    let members = [folder.join(format!("{name}.lib.device.o")), object];
    steps.push(dpa_linker::archive(&folder.join(format!("lib{name}.a")), &members));
    Ok(steps)
}

/// What `dpa_device::app!` defines in Rust. The arguments are a context and a notification.
fn wake_entry_in_c(RustEntry { name, key, .. }: &RustEntry) -> String {
    format!(
        "\nuint64_t {name}(struct {key}_words argument)\n{{\n\
         \tdoca_dpa_dev_device_set(argument.words[0]);\n\
         \tdoca_dpa_dev_thread_notify(argument.words[1]);\n\treturn 0;\n}}\n"
    )
}

/// The marked C functions that dpacc needs, each of which calls the Rust entry that it wraps.
fn entry_file(entries: &[RustEntry]) -> String {
    let mut text =
        format!("/* Generated by dpacc-build. */\n#include <doca_dpa_dev.h>\n\n{INTRINSICS}");
    for RustEntry { kind, name, key, words } in entries {
        let (marker, result, return_keyword) = match kind {
            Kind::Rpc => ("__dpa_rpc__", "uint64_t", "return "),
            _ => ("__dpa_global__", "void", ""),
        };
        let mut argument = "uint64_t".to_owned();
        if *kind != Kind::Thread {
            argument = format!("struct {key}_words");
            text += &format!("\n{argument} {{\n\tuint64_t words[{words}];\n}} __dpa_global__;\n");
            text +=
                &format!("_Static_assert(sizeof({argument}) == {}, \"as in Rust\");\n", words * 8);
        }
        text += &format!(
            "\n{result} {name}({argument});\n\n\
             {marker} {result} {key}({argument} argument)\n{{\n\t{return_keyword}{name}(argument);\n}}\n"
        );
    }
    text
}
