//! Reads a profile that the software device has written.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use crate::write::{FIRST_LINE, RECORD, Record, VERSION, checksum};
use crate::{Call, Context, Counts, Entry, Error, Event, Line, Profile};

/// Far more than a stack of 8 KiB holds, with inlined frames.
const DEEPEST_STACK: usize = 4096;
/// The keys whose values only other tools need.
const SKIPPED: [&str; 10] = [
    "version:",
    "creator:",
    "cmd:",
    "positions:",
    "event:",
    "summary:",
    "ob=",
    "fn=",
    "cfl=",
    "cfn=",
];

#[derive(Default)]
struct Reader {
    profile: Profile,
    /// `None` for an event that only a later release knows.
    columns: Vec<Option<Event>>,
    entry: String,
    stack: Vec<Call>,
    file: Arc<str>,
    /// The next line of counts is a callee's, and repeats those of its context.
    is_in_call: bool,
    totals: Option<Counts>,
    checksum: Option<u32>,
}

impl Reader {
    fn counts<'a>(&self, numbers: impl Iterator<Item = &'a str>) -> Result<Counts, String> {
        let (mut counts, mut columns) = (Counts::default(), self.columns.iter());
        for number in numbers {
            let count = number.parse().or(Err("a count is not a number"))?;
            if let Some(event) =
                *columns.next().ok_or("it has more counts than there are events")?
            {
                counts[event] = count;
            }
        }
        Ok(counts)
    }

    fn context(&mut self) -> Result<&mut Context, String> {
        let entry = self.profile.entries.get_mut(&self.entry).filter(|_| !self.stack.is_empty());
        Ok(entry.ok_or("it belongs to no entry or function")?.context(&self.stack))
    }

    fn record(&mut self, json: &str) -> Result<(), String> {
        match serde_json::from_str(json).map_err(|error| error.to_string())? {
            Record::Version(_) => return Err("a second profile begins there".into()),
            Record::Checksum(checksum) => self.checksum = Some(checksum),
            Record::Run { is_on_dpu, is_partial, timings } => {
                self.profile.is_partial = is_partial;
                timings.iter().try_for_each(|timings| timings.check())?;
                (self.profile.is_on_dpu, self.profile.timings) = (is_on_dpu, timings);
            }
            Record::Coverage { file, lines } => self.profile.coverage.extend(
                lines.into_iter().map(|(line, hits)| (Line { file: file.clone(), line }, hits)),
            ),
            Record::Entry { calls: 0, .. } => return Err("the entry has no calls".into()),
            Record::Entry { name, calls, threads } => {
                self.profile
                    .entries
                    .insert(name.clone(), Entry { calls, threads, ..Entry::default() });
                (self.entry, self.stack) = (name, Vec::new());
            }
            Record::Context { depth, .. } if depth > self.stack.len().min(DEEPEST_STACK) => {
                return Err("the function's caller is missing".into());
            }
            Record::Context { depth, calls, call } => {
                self.stack.truncate(depth);
                self.stack.push(call);
                self.context()?.calls = calls;
            }
        }
        Ok(())
    }

    fn line(&mut self, text: &str) -> Result<(), String> {
        let mut words = text.split_whitespace();
        let Some(first) = words.next() else { return Ok(()) };
        if let Some(json) = text.strip_prefix(RECORD) {
            self.record(json)?;
        } else if let Some(file) = text.strip_prefix("fl=").or(text.strip_prefix("fi=")) {
            self.file = file.into();
        } else if first == "events:" {
            let known = |name| Event::ALL.iter().copied().find(|event| event.name() == name);
            self.columns = words.map(known).collect();
        } else if first == "totals:" {
            self.totals = Some(self.counts(words)?);
        } else if first.starts_with("calls=") {
            self.is_in_call = true;
        } else if let Ok(line) = first.parse() {
            let (line, counts) = (Line { file: self.file.clone(), line }, self.counts(words)?);
            if !std::mem::take(&mut self.is_in_call) {
                *self.context()?.lines.entry(line).or_default() += &counts;
            }
        } else if !first.starts_with('#') && !SKIPPED.iter().any(|key| first.starts_with(key)) {
            return Err("it is not in Callgrind's format".into());
        }
        Ok(())
    }
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        let mut lines = (1..).zip(text.lines().map(str::trim));
        let mut filled = lines.by_ref().map(|(_, line)| line).filter(|line| !line.is_empty());
        let is_callgrind = filled.next() == Some(FIRST_LINE);
        let first_record = filled.next().and_then(|line| line.strip_prefix(RECORD));
        let refuse = |why: &str| Err(Error(why.into()));
        match first_record.and_then(|json| serde_json::from_str(json).ok()) {
            _ if text.trim().is_empty() => return refuse("it is empty"),
            _ if !is_callgrind => {
                return refuse("it is not a profile: DPA_EMU_PROFILE=FILE writes one");
            }
            Some(Record::Version(VERSION)) => {}
            Some(Record::Version(other)) => {
                return refuse(&format!(
                    "it has format version {other}, and this release reads only {VERSION}: update dpa-rs"
                ));
            }
            _ => {
                return refuse("it is a Callgrind profile, but not one of DPA kernels from dpa-rs");
            }
        }
        let mut reader = Reader::default();
        for (number, line) in lines {
            reader
                .line(line)
                .map_err(|why| Error(format!("it is damaged in line {number}: {why}")))?;
        }
        let is_checked = |line: &&str| {
            !line.strip_prefix(RECORD).is_some_and(|json| json.starts_with("{\"checksum"))
        };
        match reader.totals {
            None => refuse("it is damaged: it is cut short"),
            Some(totals) if totals != reader.profile.total() => {
                refuse("it is damaged: its counts do not add up to its totals")
            }
            Some(_) if reader.checksum != Some(checksum(text.lines().take_while(is_checked))) => {
                refuse("it is damaged: its checksum does not match")
            }
            Some(_) => Ok(reader.profile),
        }
    }
}

impl Profile {
    /// Reads a profile's file. The error names the file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = std::fs::read_to_string(path).map_err(|error| Error(error.to_string()));
        let named = |why| Error(format!("cannot use {} as a profile: {why}", path.display()));
        text.and_then(|text| text.parse()).map_err(named)
    }
}
