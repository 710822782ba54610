//! Compiles C kernels with clang.

pub(crate) mod cmake;
mod dwarf;
mod markers;
mod relocate;
mod scan;
pub(crate) mod stage;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dpa_linker::Tool;

use crate::error::{Result, make_folder, with_path, write};
use crate::{meta, tools};

pub(crate) const LIBC: &str = include_str!("libc.c");

pub(crate) const FLAGS: [&str; 11] = [
    "--target=riscv64-unknown-elf",
    "-march=rv64imac_zbb_zbs",
    "-mabi=lp64",
    "-mcmodel=medany",
    "-ffreestanding",
    "-nostdlibinc",
    "-ffunction-sections",
    "-fdata-sections",
    "-D__DPA__",
    // `annotate` is allowed wherever a marker may stand: on functions, structs, enums and typedefs.
    "-D__dpa_global__=__attribute__((annotate(\"dpa_global\")))",
    "-D__dpa_rpc__=__attribute__((annotate(\"dpa_rpc\")))",
];

/// Clang, set up for the DPA.
pub(crate) struct Clang {
    program: PathBuf,
    work: PathBuf,
    /// The user's own flags.
    flags: Vec<OsString>,
}

impl Clang {
    /// Puts the device's headers in `work`, where the intermediate files will go too.
    pub fn new(work: &Path, flags: Vec<OsString>) -> Result<Self> {
        let program = tools::clang()?;
        make_folder(work)?;
        with_path(work, dpa_abi::write_headers(&work.join("include")))?;
        Ok(Self { program, work: work.into(), flags })
    }

    fn tool(&self) -> Tool {
        let include = self.work.join("include");
        let tool = Tool::new(&self.program)
            .args(FLAGS)
            .arg("-isystem")
            .arg(include.join(dpa_abi::DEVICE_LIBC));
        tool.arg("-isystem").arg(include)
    }

    /// The command that compiles `source`. Its prerequisites go to a `.d` file in the work folder.
    pub fn command(&self, source: &Path, object: &Path) -> Tool {
        // Fault reports need line numbers. A `-g` or `-g0` of the user's comes later, and wins.
        let tool = self
            .tool()
            .args(["-gline-tables-only", "-MMD", "-MF"])
            .arg(self.dep_file())
            .args(&self.flags);
        tool.arg("-include")
            .arg(self.work.join("entries.h"))
            .arg("-c")
            .arg(source)
            .arg("-o")
            .arg(object)
    }

    /// The `.d` file of the last source that was compiled.
    pub fn dep_file(&self) -> PathBuf {
        self.work.join("last.d")
    }

    /// Compiles `source` into an object that carries a record of each entry. Returns the warnings.
    pub fn compile(&self, source: &Path, object: &Path) -> Result<String> {
        let records: String =
            scan::entries(self, source)?.iter().map(meta::scanned_record).collect();
        let text = format!(
            "#pragma clang system_header\n\
             static const char __dpa_meta[] __attribute__((used, section(\"{}\"))) = {records:?};\n",
            meta::SECTION
        );
        write(&self.work.join("entries.h"), text)?;
        Ok(String::from_utf8_lossy(&self.command(source, object).run()?.stderr).into_owned())
    }

    /// Compiles the C library, and returns its object.
    pub fn libc(&self) -> Result<PathBuf> {
        let (source, object) = (self.work.join("libc.c"), self.work.join("libc.o"));
        write(&source, LIBC)?;
        self.tool().args(["-O2", "-c"]).arg(&source).arg("-o").arg(&object).run()?;
        Ok(object)
    }
}
