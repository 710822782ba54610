//! Names the function, file and line of an address in an image, and makes backtraces of jobs.

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use dpa_linker::Image;
use dpa_linker::layout::TEXT;

use super::*;

const FRAMES_SHOWN: usize = 24;

/// One call in progress. Several share an address where functions were inlined.
pub struct Frame {
    address: u64,
    pub function: String,
    /// Unless the image was built without lines.
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Frame {
    /// Whether the frame is in a library, which only passes on what its caller did.
    pub fn is_library(&self) -> bool {
        const CRATES: [&str; 5] =
            ["core::", "alloc::", "compiler_builtins::", "dpa_device::", "dpa_types::"];
        const C_PREFIXES: [&str; 3] = ["doca_dpa_dev_", "flexio_dev_", "__"];
        let name = self.function.trim_start_matches(['<', '&']);
        CRATES.iter().chain(&C_PREFIXES).any(|prefix| name.starts_with(prefix))
            || ["memcpy", "memmove", "memset", "memcmp", "bcmp", "strlen", "printf"].contains(&name)
            || self.is_in_standard_library()
    }

    pub fn is_in_standard_library(&self) -> bool {
        let folders = ["library/core/", "library/alloc/", "library/compiler-builtins/"];
        self.file.as_ref().is_some_and(|file| folders.iter().any(|folder| file.contains(folder)))
    }

    /// `file:line`, as far as those are known.
    fn location(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or(file.into(), |line| format!("{file}:{line}")))
    }

    /// The innermost of `frames` that is the program's own.
    pub fn innermost_own(frames: &[Self]) -> &Self {
        frames.iter().find(|frame| !frame.is_library()).unwrap_or(&frames[0])
    }

    /// The frame's line, or else its address.
    pub fn place(&self) -> String {
        self.location().unwrap_or_else(|| format!("{:#x}", self.address))
    }
}

/// An image's debug information. It is read only as far as it is asked about.
pub struct Source<'a> {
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
        let symbol = || self.image.executable().function_at(address).map_or("?".into(), |it| it.0);
        let mut frames = Vec::new();
        let lookup = self.lines.as_ref().map(|lines| lines.find_frames(address));
        let mut found = lookup.and_then(|lookup| lookup.skip_all_loads().ok());
        while let Some(frame) = found.as_mut().and_then(|found| found.next().ok()?) {
            let name = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
            let (file, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
            // Line 0 is what the compiler leaves where it has merged two lines' code.
            let line = line.filter(|&line| line > 0).or_else(|| self.line_before(address, file?));
            let file = file.map(|file| file.trim_start_matches("./").into());
            frames.push(Frame { address, function: name.unwrap_or_else(symbol), file, line });
        }
        if frames.is_empty() {
            frames.push(Frame { address, function: symbol(), file: None, line: None });
        }
        frames
    }

    /// The line of the nearest earlier instruction of the same function and file that has one.
    fn line_before(&self, address: u64, file: &str) -> Option<u32> {
        let (_, offset) = self.image.executable().function_at(address)?;
        let places = self.lines.as_ref()?.find_location_range(address - offset, address).ok()?;
        places
            .filter(|(.., at)| at.file == Some(file))
            .filter_map(|(.., at)| at.line.filter(|&line| line > 0))
            .last()
    }

    /// The address at which each row of the line table begins, unless the row has no line.
    pub fn row_addresses(&self) -> impl Iterator<Item = u64> {
        let rows =
            self.lines.iter().flat_map(|lines| lines.find_location_range(TEXT.start, TEXT.end));
        rows.flatten().filter(|(.., at)| at.line > Some(0)).map(|(address, ..)| address)
    }

    /// Whether the instruction at `address` is one of Rust's atomic operations.
    pub fn is_atomic(&self, address: u64) -> bool {
        let is_atomic = |file: &String| file.contains("library/core/src/sync/atomic.rs");
        self.frames(address).iter().any(|frame| frame.file.as_ref().is_some_and(is_atomic))
    }

    /// As [`place`](Self::place), for an instruction that may be in a library function that `caller` has called.
    pub fn place_under(&self, address: u64, caller: u64) -> String {
        let frames = Vec::from_iter([address, caller].into_iter().flat_map(|at| self.frames(at)));
        let own = frames.iter().find(|frame| !frame.is_library() && frame.address != 0);
        own.unwrap_or(&frames[0]).place()
    }

    /// The line of the program's own that `address` belongs to.
    pub fn place(&self, address: u64) -> String {
        Frame::innermost_own(&self.frames(address)).place()
    }
}

impl Job {
    /// Such as "the RPC `add`".
    pub fn name(&self) -> String {
        let Start { kind, entry, rank: Rank { index, count }, .. } = self.context.start;
        let entry = &self.program.image.manifest().entries[entry].name;
        match kind {
            JobKind::Thread(id) => format!("{id} (`{entry}`)"),
            JobKind::Launch(_) => format!("rank {index} of {count} of the kernel `{entry}`"),
            JobKind::Rpc(_) => format!("the RPC `{entry}`"),
        }
    }

    /// Each call in progress, innermost first.
    fn frames(&self) -> Vec<Frame> {
        let (code, source) = (&self.program.code, Source::of(&self.program.image));
        let addresses = [self.hart.pc(code)].into_iter().chain(self.hart.callers(code));
        addresses.flat_map(|address| source.frames(address)).collect()
    }

    /// The line of the program's own that the job has reached.
    pub fn place(&self) -> String {
        Frame::innermost_own(&self.frames()).place()
    }

    /// "WHO VERB in FUNCTION at LINE: WHY", and a backtrace.
    pub fn report(&self, verb: &str, why: &str) -> String {
        let frames = self.frames();
        let own = Frame::innermost_own(&frames);
        let (name, place) = (self.name(), own.place());
        let mut text = format!("{name}{verb} in {} at {place}: {why}", own.function);
        for frame @ Frame { address, function, .. } in frames.iter().take(FRAMES_SHOWN) {
            let line = frame.location().map(|line| format!(" at {line}")).unwrap_or_default();
            text += &format!("\n    {address:#x} {function}{line}");
        }
        if frames.len() > FRAMES_SHOWN {
            text += &format!("\n    and {} more calls", frames.len() - FRAMES_SHOWN);
        }
        text
    }
}

impl Accelerator {
    /// " at FILE:LINE" for an instruction of a context's image. The host's calls have no `site`.
    #[cold]
    pub fn at_line(&self, dpa: Id<Dpa>, site: u32) -> String {
        let Some(program) = self.program(dpa).ok().filter(|_| site != 0) else {
            return String::new();
        };
        format!(" at {}", Source::of(&program.image).place(site.into()))
    }
}
