//! Writes a profile in Callgrind's format.
//!
//! Each entry is an object (`ob=`), and each context a block of its function. What the format has no
//! place for is in comments, which other tools skip.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::{Call, Counts, Entry, Event, Line, Profile, Timings};

pub(crate) const FIRST_LINE: &str = "# callgrind format";
/// Each record is a comment that begins with this, and goes on as JSON.
pub(crate) const RECORD: &str = "# dpa-rs ";
pub(crate) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Version(u32),
    /// Of all that comes before it.
    Checksum(u32),
    Run {
        is_on_dpu: bool,
        is_partial: bool,
        timings: Option<Timings>,
    },
    /// The pairs are a line and its hits.
    Coverage {
        file: std::sync::Arc<str>,
        lines: Vec<(u32, u64)>,
    },
    Entry {
        name: String,
        calls: u64,
        threads: u32,
    },
    /// Its callers are the last contexts of each lower depth.
    Context {
        depth: usize,
        calls: u64,
        call: Call,
    },
}

impl Display for Record {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{RECORD}{}", serde_json::to_string(self).or(Err(fmt::Error))?)
    }
}

/// The file of each function, which tools take for a part of its name.
fn files_of_functions(profile: &Profile) -> HashMap<&str, &str> {
    let mut files = HashMap::new();
    for (stack, context) in profile.entries.values().flat_map(|entry| &entry.contexts) {
        let (call, callers) = stack.split_last().expect("a stack has a frame");
        if let Some(line) = context.lines.keys().next() {
            files.entry(&*call.function).or_insert(&*line.file);
        }
        if let Some(caller) = callers.last() {
            files.entry(&*caller.function).or_insert(&*call.site.file);
        }
    }
    files
}

fn write_entry(f: &mut Formatter<'_>, entry: &Entry, files: &HashMap<&str, &str>) -> fmt::Result {
    let file_of = |call: &Call| files.get(&*call.function).copied().unwrap_or(Line::UNKNOWN_FILE);
    let mut inclusive = HashMap::<&[Call], Counts>::new();
    for (stack, context) in &entry.contexts {
        let own = context.lines.values().sum();
        (1..=stack.len()).for_each(|depth| *inclusive.entry(&stack[..depth]).or_default() += &own);
    }
    for (stack, context) in &entry.contexts {
        let (call, callers) = stack.split_last().expect("a stack has a frame");
        let record =
            Record::Context { depth: callers.len(), calls: context.calls, call: call.clone() };
        write!(f, "\n{record}")?;
        if let Some(caller) = callers.last() {
            writeln!(f, "fl={}\nfn={}", file_of(caller), caller.function)?;
            if *call.site.file != *file_of(caller) {
                writeln!(f, "fi={}", call.site.file)?;
            }
            let first_line = context.lines.keys().next().map_or(0, |line| line.line);
            writeln!(f, "cfl={}\ncfn={}", file_of(call), call.function)?;
            // After `calls=0`, tools would take the callee's counts for the caller's own.
            writeln!(f, "calls={} {first_line}", context.calls.max(1))?;
            writeln!(f, "{} {}", call.site.line, inclusive[&stack[..]])?;
        }
        let mut file = file_of(call);
        writeln!(f, "fl={file}\nfn={}", call.function)?;
        for (line, counts) in &context.lines {
            if *std::mem::replace(&mut file, &line.file) != *line.file {
                writeln!(f, "fi={file}")?;
            }
            writeln!(f, "{} {counts}", line.line)?;
        }
    }
    Ok(())
}

/// The CRC-32 of a text's lines, whatever their endings are.
pub(crate) fn checksum<'a>(lines: impl Iterator<Item = &'a str>) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    lines.for_each(|line| crc.update(line.trim().as_bytes()));
    crc.finalize()
}

/// The text of the profile's file.
impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let body = fmt::from_fn(|f| self.write_body(f)).to_string();
        writeln!(f, "{body}{}\ntotals: {}", Record::Checksum(checksum(body.lines())), self.total())
    }
}

impl Profile {
    fn write_body(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{FIRST_LINE}\n{}", Record::Version(VERSION))?;
        writeln!(f, "version: 1\ncreator: dpa-rs {}", env!("CARGO_PKG_VERSION"))?;
        writeln!(f, "cmd: DPA kernels on the software device\npositions: line")?;
        for event in Event::ALL {
            writeln!(f, "event: {} : {}", event.name(), event.meaning())?;
        }
        let names = Vec::from_iter(Event::ALL.iter().map(|event| event.name()));
        writeln!(f, "events: {}\nsummary: {}\n", names.join(" "), self.total())?;
        write!(
            f,
            "{}",
            Record::Run {
                is_on_dpu: self.is_on_dpu,
                is_partial: self.is_partial,
                timings: self.timings.clone()
            }
        )?;
        for of_file in Vec::from_iter(&self.coverage).chunk_by(|a, b| a.0.file == b.0.file) {
            let lines = of_file.iter().map(|&(line, &hits)| (line.line, hits)).collect();
            write!(f, "{}", Record::Coverage { file: of_file[0].0.file.clone(), lines })?;
        }
        let files = files_of_functions(self);
        for (name, entry @ &Entry { calls, threads, .. }) in &self.entries {
            writeln!(f, "\n{}ob={name}", Record::Entry { name: name.clone(), calls, threads })?;
            write_entry(f, entry, &files)?;
        }
        Ok(())
    }
}
