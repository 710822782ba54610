//! Reads `dpacc`'s command line.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::error::{Error, Result, invalid, read_text};

const CPUS: [&str; 4] = ["nv-dpa-bf3", "nv-dpa-cx7", "nv-dpa-cx8", "nv-dpa-cx9"];
/// More files of options than this must be naming each other.
const MOST_OPTION_FILES: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Archive,
    Shared,
    Objects,
    Libraries,
}

#[derive(Debug, Default)]
pub struct Options {
    pub mode: Mode,
    pub inputs: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    pub app: String,
    /// The value of `-mcpu`.
    pub cpus: Option<String>,
    pub attributes: Option<PathBuf>,
    pub host_compiler: String,
    pub host_flags: Vec<String>,
    pub device_flags: Vec<OsString>,
    pub link_flags: Vec<String>,
    pub library_folders: Vec<PathBuf>,
    pub libraries: Vec<String>,
    pub library_files: Vec<PathBuf>,
    pub keep: Option<PathBuf>,
    pub dry_run: bool,
    pub verbose: bool,
}

pub enum Request {
    Help,
    Version,
    Build(Box<Options>),
}

fn split(list: &str) -> impl Iterator<Item = String> {
    list.split([',', ' ', '\t', '\n']).filter(|word| !word.is_empty()).map(str::to_owned)
}

pub fn parse(arguments: Vec<OsString>) -> Result<Request> {
    let text = |word: OsString| {
        word.into_string().or_else(|word| invalid(format!("{} is not UTF-8", word.display())))
    };
    let mut words = arguments.into_iter().map(text).collect::<Result<Vec<_>>>()?.into_iter();
    let mut options =
        Options { host_compiler: "cc".into(), app: "__dpa_a_out".into(), ..Options::default() };
    let mut files_read = 0;

    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            options.inputs.push(word.into());
            continue;
        };
        let (name, attached) = match option.split_at_checked(1) {
            Some((letter @ ("I" | "D" | "U" | "O"), rest)) => {
                (letter, Some(rest).filter(|rest| !rest.is_empty()))
            }
            _ => option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))),
        };
        let mut value = || {
            let value = attached.map(str::to_owned).or_else(|| words.next());
            value.ok_or_else(|| Error::Invalid(format!("{word} needs a value")))
        };
        match name {
            "help" | "h" => return Ok(Request::Help),
            "version" | "V" => return Ok(Request::Version),
            "c" | "compile" => options.set_mode(Mode::Objects)?,
            "gen-libs" => options.set_mode(Mode::Libraries)?,
            "shared" => options.set_mode(Mode::Shared)?,
            "o" | "output-file" => options.output = Some(value()?.into()),
            "app-name" => options.app = value()?,
            "dpa-proc-attr" => options.attributes = Some(value()?.into()),
            "hostcc" => options.host_compiler = value()?,
            "hostcc-options" => options.host_flags.extend(split(&value()?)),
            "devicecc-options" => {
                // Objects must be machine code, for the records in them to be read.
                options.device_flags.extend(
                    split(&value()?)
                        .filter(|flag| !super::clang::is_left_out(flag))
                        .map(Into::into),
                );
            }
            "devicelink-options" => {
                options.link_flags.extend(split(&value()?).filter(|flag| flag != "-Wl"))
            }
            "device-libs" => options.add_libraries(&value()?)?,
            "I" | "D" | "U" | "O" => {
                options.device_flags.push(format!("-{name}{}", value()?).into())
            }
            "common-include-path" => options
                .device_flags
                .extend(split(&value()?).map(|folder| format!("-I{folder}").into())),
            "optf" | "options-file" => {
                let mut inserted = Vec::new();
                for file in value()?.split(',') {
                    files_read += 1;
                    if files_read > MOST_OPTION_FILES {
                        return invalid(format!("{file}: the files of options include each other"));
                    }
                    let found = shlex::split(
                        read_text(file.as_ref())?
                            .trim_start_matches('\u{feff}')
                            .replace('\r', "")
                            .as_str(),
                    );
                    inserted.extend(
                        found.ok_or_else(|| {
                            Error::Invalid(format!("{file}: a quote is not closed"))
                        })?,
                    );
                }
                inserted.extend(words);
                words = inserted.into_iter();
            }
            // Where NVIDIA's dpacc keeps the sources that it generates.
            "src-dir" => drop(value()?),
            "g" => options.device_flags.push("-g".into()),
            "mcpu" => {
                let cpus = value()?.to_lowercase();
                if let Some(cpu) = split(&cpus).find(|cpu| !CPUS.contains(&cpu.as_str())) {
                    return invalid(format!("-mcpu={cpu}: the known CPUs are {}", CPUS.join(", ")));
                }
                options.cpus = Some(cpus);
            }
            "keep" => options.keep = options.keep.or(Some(".".into())),
            "keep-dir" => options.keep = Some(value()?.into()),
            "dryrun" => options.dry_run = true,
            "v" | "verbose" => options.verbose = true,
            "flto" | "ldpa" | "disable-asm-checks" => {}
            _ => return invalid(format!("unknown option {word}; --help lists the options")),
        }
    }
    options.check()?;
    Ok(Request::Build(Box::new(options)))
}

impl Options {
    /// The macros by which a source tells the cards apart. The first of `-mcpu` is the target.
    pub fn target_macros(&self) -> Vec<OsString> {
        let name = |cpu: &str| format!("__{}", cpu.replace('-', "_").to_uppercase());
        let target =
            self.cpus.as_deref().and_then(|cpus| split(cpus).next()).unwrap_or(CPUS[0].into());
        let known = CPUS.iter().zip(1..).map(|(cpu, number)| format!("-D{}={number}", name(cpu)));
        known.chain([format!("-D__NV_DPA={}", name(&target))]).map(Into::into).collect()
    }

    fn set_mode(&mut self, mode: Mode) -> Result<()> {
        if ![Mode::Archive, mode].contains(&self.mode) {
            return invalid("give only one of -c, --gen-libs and -shared");
        }
        self.mode = mode;
        Ok(())
    }

    fn add_libraries(&mut self, list: &str) -> Result<()> {
        let mut words = split(list);
        while let Some(word) = words.next() {
            let mut value = |rest: &str| {
                if rest.is_empty() { words.next().unwrap_or_default() } else { rest.into() }
            };
            match word.split_at_checked(2) {
                Some(("-L", rest)) => self.library_folders.push(value(rest).into()),
                Some(("-l", rest)) => self.libraries.push(value(rest)),
                _ if word.starts_with('-') => {
                    return invalid(format!("--device-libs cannot hold {word}"));
                }
                _ => self.library_files.push(word.into()),
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let is_other_language = |input: &&PathBuf| {
            input.extension().is_some_and(|ending| {
                ["cc", "cpp", "cxx", "h", "rs"].iter().any(|it| ending == *it)
            })
        };
        if let Some(input) = self.inputs.iter().find(is_other_language) {
            return invalid(format!("{} is neither a C file nor an object", input.display()));
        }
        if self.output.as_ref().is_some_and(|output| self.inputs.contains(output)) {
            return invalid("the output would overwrite an input");
        }
        match self.mode {
            _ if self.inputs.is_empty() => invalid("no input files; --help lists the options"),
            Mode::Objects if self.output.is_some() && self.inputs.len() > 1 => {
                invalid("-c with -o takes one file")
            }
            Mode::Archive | Mode::Shared if self.app.is_empty() => {
                invalid("--app-name cannot be empty")
            }
            _ => Ok(()),
        }
    }
}
