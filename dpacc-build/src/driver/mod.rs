//! The programs `dpacc`, `dpa-clang` and `dpa-app-attributes2blob` of the software device's C SDK.

mod clang;
mod options;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use dpa_linker::{Input, Manifest, Tool};
use options::{Mode, Options, Request};

use crate::c::Clang;
use crate::error::{Error, Result, invalid, make_folder, read, read_text, with_path, write};
use crate::meta::Meta;
use crate::tools::Rustc;
use crate::{attributes, open, stubs, zba};

/// Where an SDK keeps the compiler's support library, from its root.
pub const BUILTINS: &str = "lib/dpa/libbuiltins.a";

/// The device libraries whose functions the software device has built in.
pub const DEVICE_LIBRARIES: [&str; 5] =
    ["doca_dpa_dev", "doca_dpa_dev_comm", "doca_dpa_dev_verbs", "flexio_dev", "flexio-libc"];

/// Prints the error, if there is one, and then returns `code` as the exit code.
fn finish(program: &str, code: u8, outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{program}: error: {error}");
    code.into()
}

fn print(text: &str) -> ExitCode {
    // A closed pipe is not an error.
    let _ = std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes());
    ExitCode::SUCCESS
}

/// The `main` function of `dpa-clang`.
pub fn dpa_clang(arguments: Vec<OsString>) -> ExitCode {
    finish("dpa-clang", 1, clang::run(arguments))
}

/// The `main` function of `dpacc`.
pub fn dpacc(arguments: Vec<OsString>) -> ExitCode {
    match options::parse(arguments) {
        Ok(Request::Help) => print(include_str!("help.txt")),
        Ok(Request::Version) => print(concat!(
            "dpacc of dpa-rs ",
            env!("CARGO_PKG_VERSION"),
            ", for the software device\n"
        )),
        Ok(Request::Build(options)) => finish("dpacc", 1, build(&options)),
        Err(error) => finish("dpacc", 2, Err(error)),
    }
}

/// The `main` function of `dpa-app-attributes2blob`.
pub fn attributes2blob(arguments: Vec<OsString>) -> ExitCode {
    const NAME: &str = "dpa-app-attributes2blob";
    let usage = format!("usage: {NAME} ATTRIBUTES.yaml OUTPUT.blob");
    let convert = |input: &Path, output: &Path| {
        let (blob, unknown) =
            attributes::blob(&read_text(input)?).map_err(|error| in_file(input, &error))?;
        for name in unknown {
            eprintln!("{NAME}: warning: the software device does not know the attribute {name}");
        }
        write(output, blob)
    };
    match &arguments[..] {
        [help] if help == "--help" || help == "-h" => print(&(usage + "\n")),
        [input, output] => finish(NAME, 1, convert(input.as_ref(), output.as_ref())),
        _ => finish(NAME, 2, invalid(usage)),
    }
}

fn in_file(file: &Path, error: &Error) -> Error {
    Error::Invalid(format!("{}: {error}", file.display()))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

struct Driver<'a> {
    options: &'a Options,
    work: &'a Path,
    clang: Clang,
}

fn build(options: &Options) -> Result<()> {
    let temporary = with_path(&std::env::temp_dir(), tempfile::tempdir())?;
    let work = options.keep.as_deref().unwrap_or(temporary.path());
    make_folder(work)?;
    let flags = [options.target_macros(), options.device_flags.clone()].concat();
    let clang = Clang::new(temporary.path(), flags)?;
    let driver = Driver { options, work, clang };
    let objects = driver.compile()?;
    match options.mode {
        Mode::Objects => Ok(()),
        Mode::Libraries => driver.libraries(objects),
        Mode::Archive | Mode::Shared => driver.program(objects),
    }
}

impl Driver<'_> {
    /// Prints `tool` for `-v` and `-dryrun`, and returns whether it is to be run.
    fn announce(&self, tool: &Tool) -> bool {
        if self.options.dry_run || self.options.verbose {
            print(&format!("{tool}\n"));
        }
        !self.options.dry_run
    }

    fn run(&self, tool: Tool) -> Result<()> {
        if self.announce(&tool) {
            eprint!("{}", String::from_utf8_lossy(&tool.run()?.stderr));
        }
        Ok(())
    }

    fn output(&self) -> PathBuf {
        let default = if self.options.mode == Mode::Libraries { "a" } else { "a.out" };
        self.options.output.clone().unwrap_or(default.into())
    }

    fn compile(&self) -> Result<Vec<PathBuf>> {
        let compile_one = |(index, input): (usize, &PathBuf)| {
            with_path(input, input.metadata())?;
            if input.extension() != Some("c".as_ref()) {
                return Ok(input.clone());
            }
            let name = PathBuf::from(input.file_name().unwrap_or_default());
            let object = match self.options.mode {
                Mode::Objects => {
                    self.options.output.clone().unwrap_or(name.with_extension("dpa.o"))
                }
                _ => self.work.join(name.with_extension(format!("{index}.dpa.o"))),
            };
            if self.announce(&self.clang.command(input, &object)) {
                eprint!("{}", self.clang.compile(input, &object)?);
            }
            Ok(object)
        };
        self.options.inputs.iter().enumerate().map(compile_one).collect()
    }

    fn archive(&self, output: &Path, member: PathBuf) -> Result<()> {
        if output.is_file() && !self.options.dry_run {
            with_path(output, std::fs::remove_file(output))?;
        }
        self.run(dpa_linker::archive(output, &[member]))
    }

    /// Compiles `text` with the host's compiler.
    fn compile_for_host(&self, text: &str, mode_flag: &str, output: &Path) -> Result<()> {
        let source = self.work.join("hostStubs.c");
        write(&source, text)?;
        let tool = Tool::new(&self.options.host_compiler).args(&self.options.host_flags);
        self.run(tool.args(["-fPIC", stubs::NO_LTO, mode_flag]).arg(source).arg("-o").arg(output))
    }

    fn host_archive(&self, text: &str, output: &Path) -> Result<()> {
        let object = self.work.join("hostStubs.o");
        self.compile_for_host(text, "-c", &object)?;
        self.archive(output, object)
    }

    /// Makes the two archives of `--gen-libs`. The host's is empty, since a library's entries get
    /// their stubs with the final image.
    fn libraries(&self, objects: Vec<PathBuf>) -> Result<()> {
        let output = self.output();
        let name = Path::new(output.file_name().unwrap_or_default());
        let joined = self.work.join(with_suffix(name, ".lib.device.o"));
        self.run(crate::tools::lld()?.join(&objects, &joined))?;
        self.archive(&with_suffix(&output, "_device.a"), joined)?;
        self.host_archive("typedef int dpa_nothing;\n", &with_suffix(&output, "_host.a"))
    }

    fn find_library(&self, name: &str) -> Result<PathBuf> {
        let file = name.strip_prefix(':').map_or(format!("lib{name}.a"), str::to_owned);
        let found = self
            .options
            .library_folders
            .iter()
            .map(|folder| folder.join(&file))
            .find(|path| path.exists());
        found.ok_or(Error::Invalid(format!("no -L folder of --device-libs has {file}")))
    }

    fn program(&self, objects: Vec<PathBuf>) -> Result<()> {
        let options = self.options;
        let named =
            options.libraries.iter().filter(|name| !DEVICE_LIBRARIES.contains(&name.as_str()));
        let mut archives = named.map(|name| self.find_library(name)).collect::<Result<Vec<_>>>()?;
        archives.extend(options.library_files.iter().cloned());
        let notifies = match &options.attributes {
            Some(blob) => {
                attributes::notifies(&read(blob)?).map_err(|error| in_file(blob, &error))?
            }
            None => true,
        };
        let mut meta = Meta::default();
        if !options.dry_run {
            objects.iter().chain(&archives).try_for_each(|file| meta.read(file))?;
        }
        // Whole archives, as NVIDIA's dpacc links them.
        let inputs = objects
            .into_iter()
            .map(Input::File)
            .chain(archives.into_iter().map(Input::WholeArchive));
        let inputs: Vec<_> =
            inputs.chain([self.clang.libc()?, builtins()?].map(Input::File)).collect();

        let manifest = Manifest { app: options.app.clone(), notifies, entries: meta.c_entries };
        let (link, elf) = open::link_command(&manifest, &inputs, self.work)?;
        self.run(link.args(&options.link_flags))?;
        let text = match options.dry_run {
            true => String::new(),
            false => {
                let image = dpa_linker::Image::new(manifest, read(&elf)?)?;
                if options.cpus.as_deref().is_none_or(zba::applies_to) {
                    for line in zba::in_linked(&image, &inputs, &options.inputs)?.lines() {
                        eprintln!("dpacc: warning: {line}");
                    }
                }
                stubs::generate(&image, self.work)?
            }
        };
        match options.mode {
            Mode::Shared => self.compile_for_host(&text, "-shared", &self.output()),
            _ => self.host_archive(&text, &self.output()),
        }
    }
}

/// The folder above that of this program.
fn sdk_root() -> Option<PathBuf> {
    std::env::current_exe().ok()?.ancestors().nth(2).map(Into::into)
}

/// The compiler's support library: the SDK's copy, so that C programs need no Rust, or else Rust's
/// own.
fn builtins() -> Result<PathBuf> {
    let installed = sdk_root().map(|root| root.join(BUILTINS)).filter(|path| path.exists());
    installed.map_or_else(|| Rustc::find()?.builtins(), Ok)
}
