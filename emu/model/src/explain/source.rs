//! From an address in an image to a function, a file and a line.

use std::fmt;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use dpa_linker::{DeviceCall, Image};

use crate::{Dpa, Id, State};

/// One call in progress. Several share an address where functions were inlined.
#[derive(Clone)]
pub(crate) struct Frame {
    pub address: u64,
    pub function: String,
    /// `file:line`, unless the image was built without lines.
    pub line: Option<String>,
}

impl Frame {
    /// Whether it is in a library, which only passes on what its caller did.
    fn is_messenger(&self) -> bool {
        const LIBRARIES: [&str; 7] = [
            "core::",
            "compiler_builtins::",
            "dpa_device::",
            "dpa_types::",
            "doca_dpa_dev_",
            "flexio_dev_",
            "__",
        ];
        let name = self.function.trim_start_matches(['<', '&']);
        LIBRARIES.iter().any(|prefix| name.starts_with(prefix))
            || ["memcpy", "memmove", "memset", "memcmp", "bcmp", "strlen"].contains(&name)
            || self.line.as_ref().is_some_and(|line| line.contains("library/core/"))
            || DeviceCall::ALL.iter().any(|call| call.symbol() == name)
    }

    /// The innermost of `frames` that is the program's own.
    pub fn culprit(frames: &[Self]) -> &Self {
        frames.iter().find(|frame| !frame.is_messenger()).unwrap_or(&frames[0])
    }

    /// Its line, or else its address.
    pub fn place(&self) -> String {
        self.line.clone().unwrap_or_else(|| format!("{:#x}", self.address))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.function, self.place())
    }
}

/// An image's debug information. It is read only as far as it is asked about.
pub(crate) struct Source<'a> {
    image: &'a Image,
    lines: Option<addr2line::Context<EndianSlice<'a, LittleEndian>>>,
}

impl<'a> Source<'a> {
    pub fn of(image: &'a Image) -> Self {
        let dwarf = Dwarf::load(|id| Ok(EndianSlice::new(image.section(id.name()), LittleEndian)));
        Self { image, lines: dwarf.and_then(addr2line::Context::from_dwarf).ok() }
    }

    /// The frames at `address`, innermost first. There is at least one.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let symbol =
            self.image.executable().function_at(address).map_or("?".into(), |(name, _)| name);
        let mut frames = Vec::new();
        let mut found =
            self.lines.as_ref().and_then(|it| it.find_frames(address).skip_all_loads().ok());
        while let Some(frame) = found.as_mut().and_then(|found| found.next().ok()?) {
            let name = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
            let line = frame.location.and_then(|at| {
                let file = at.file?.trim_start_matches("./");
                // Line 0 is what the compiler leaves where it has merged two lines' code.
                Some(
                    at.line
                        .filter(|&line| line > 0)
                        .map_or(file.into(), |line| format!("{file}:{line}")),
                )
            });
            frames.push(Frame { address, function: name.unwrap_or_else(|| symbol.clone()), line });
        }
        if frames.is_empty() {
            frames.push(Frame { address, function: symbol, line: None });
        }
        frames
    }

    /// The line of the program's own that `address` belongs to.
    pub fn place(&self, address: u64) -> String {
        Frame::culprit(&self.frames(address)).place()
    }
}

impl State {
    /// " at FILE:LINE" for an instruction of a context's image. The host's calls have no `site`.
    #[cold]
    pub(crate) fn at(&self, dpa: Option<Id<Dpa>>, site: u32) -> String {
        let process = dpa.filter(|_| site != 0).and_then(|dpa| self.process(dpa).ok());
        process.map_or_else(String::new, |it| {
            format!(" at {}", Source::of(&it.program.image).place(site.into()))
        })
    }
}
