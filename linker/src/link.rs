//! The link steps, as commands for the caller to run or show.

use std::io;
use std::path::{Path, PathBuf};

use crate::{DeviceCall, Tool};

/// The linker script of every image.
pub const SCRIPT: &str = include_str!("dpa.ld");

/// A file to link.
#[derive(Clone, Debug)]
pub enum Input {
    /// An object, or an archive whose members are taken as they are needed.
    File(PathBuf),
    /// An archive of which every member is taken.
    WholeArchive(PathBuf),
}

/// The path of an lld, such as `ld.lld` or `rust-lld`.
#[derive(Clone, Debug)]
pub struct Linker(pub PathBuf);

impl Linker {
    fn tool(&self) -> Tool {
        Tool::new(&self.0).args(["-flavor", "gnu", "-m", "elf64lriscv"])
    }

    /// Links `inputs` into the executable `output`, keeping what `entries` need.
    ///
    /// The script and the stubs of the device's functions are written beside `output`.
    pub fn executable(
        &self,
        inputs: &[Input],
        entries: &[&str],
        output: &Path,
    ) -> io::Result<Tool> {
        let script = output.with_extension("ld");
        let stubs = output.with_extension("calls.o");
        std::fs::write(&script, SCRIPT)?;
        std::fs::write(&stubs, DeviceCall::stubs())?;
        let mut tool =
            self.tool().args(["-static", "--no-rosegment", "--gc-sections", "--entry=0"]);
        tool = tool.args(gc_roots(entries)).arg("-T").arg(script).arg(stubs);
        for input in inputs {
            tool = match input {
                Input::File(path) => tool.arg(path),
                Input::WholeArchive(path) => {
                    tool.arg("--whole-archive").arg(path).arg("--no-whole-archive")
                }
            };
        }
        Ok(tool.arg("-o").arg(output))
    }

    /// Links `objects` partially (`ld -r`) into the one object `output`.
    pub fn join(&self, objects: &[PathBuf], output: &Path) -> Tool {
        self.tool().arg("-r").args(objects).arg("-o").arg(output)
    }

    /// Turns a Rust static library into one object whose only global symbols are `entries`.
    ///
    /// NVIDIA's linker takes whole archives, and a raw Rust library has members that it cannot
    /// place or that clash with its own. `objcopy` is LLVM's.
    pub fn localise(
        &self,
        objcopy: Tool,
        library: &Path,
        entries: &[&str],
        output: &Path,
    ) -> [Tool; 2] {
        let partial = self.tool().args(["-r", "--gc-sections"]).args(gc_roots(entries));
        let dropped = [".llvmbc", ".llvmcmd", ".riscv.attributes", ".dpa.meta", ".eh_frame"];
        let objcopy = objcopy
            .arg("--strip-debug")
            .args(entries.iter().map(|entry| format!("--keep-global-symbol={entry}")))
            .args(dropped.map(|section| format!("--remove-section={section}")));
        [partial.arg(library).arg("-o").arg(output), objcopy.arg(output)]
    }
}

/// The options that keep `entries` through `--gc-sections`.
fn gc_roots(entries: &[&str]) -> impl Iterator<Item = String> {
    entries.iter().map(|entry| format!("--undefined={entry}"))
}

/// Makes the archive `output` of `members`. An old `output` must be removed first.
///
/// GNU `ar` indexes an ELF object of any machine, and it comes with the host's C compiler.
pub fn archive(output: &Path, members: &[PathBuf]) -> Tool {
    Tool::new(std::env::var_os("AR").unwrap_or("ar".into())).arg("crsD").arg(output).args(members)
}
