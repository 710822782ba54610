//! `DPA_EMU_TRACE`: a timeline in the Trace Event format, which Perfetto opens.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use dpa_linker::Image;
use serde_json::json;

use crate::ErrorKind::BadConfig;
use crate::error::warn;
use crate::explain::Source;
use crate::{Result, State, clock};

/// Only the latest slices are kept, since a hang is at the end.
const MOST_SLICES: usize = 100_000;
/// The nanoseconds that a post or a receive is drawn as. An arrow needs a slice at each end.
const MARK: u64 = 100;

/// A row of the timeline: a context's number, or 0, and a thread's.
pub(crate) type Track = (u64, u64);

const HOST: Track = (0, 1);
const PEERS: Track = (0, 2);

struct Slice {
    track: Track,
    name: &'static str,
    start: u64,
    end: u64,
    bytes: Option<u64>,
    site: u32,
    /// An arrow's number, and whether it starts here.
    arrow: Option<(u32, bool)>,
}

pub(crate) struct Trace {
    path: PathBuf,
    file: File,
    began: Instant,
    /// The last time that was handed out.
    latest: u64,
    slices: VecDeque<Slice>,
    /// How many have been made, and how many had been when the file was last written.
    count: usize,
    saved: usize,
    names: BTreeMap<Track, String>,
    images: HashMap<u64, Arc<Image>>,
    /// Whose turn it is, and since when.
    running: Option<(Track, u64)>,
    /// The number of the slice of empty polls with which a track ends.
    polls: HashMap<Track, usize>,
    arrivals: u32,
}

impl Trace {
    /// `%p` in `path` stands for the process's number.
    pub fn open(path: &str) -> Result<Self> {
        let path = Path::new(&path.replace("%p", &std::process::id().to_string())).to_owned();
        let file = File::create(&path).map_err(|error| {
            BadConfig.because(format!("DPA_EMU_TRACE: cannot write {}: {error}", path.display()))
        })?;
        let names = [(HOST, "host tasks".into()), (PEERS, "other processes".into())].into();
        let (slices, images, polls) = Default::default();
        let began = clock::now();
        Ok(Self {
            path,
            file,
            began,
            latest: 0,
            slices,
            count: 0,
            saved: usize::MAX,
            names,
            images,
            running: None,
            polls,
            arrivals: 0,
        })
    }

    /// Never the same twice, so that slices nest.
    fn now(&mut self) -> u64 {
        self.latest = ((clock::now() - self.began).as_nanos() as u64).max(self.latest + MARK + 1);
        self.latest
    }

    fn push(&mut self, slice: Slice) {
        if self.slices.len() == MOST_SLICES {
            self.slices.pop_front();
        }
        self.polls.remove(&slice.track);
        self.slices.push_back(slice);
        self.count += 1;
    }

    /// Each RPC has a track of its own, so those that have no slices left must go.
    fn forget_dropped(&mut self) {
        let running = self.running.map(|(track, _)| track);
        let used: HashSet<_> = self.slices.iter().map(|slice| slice.track).chain(running).collect();
        self.names.retain(|track, _| track.0 == 0 || used.contains(track));
        self.polls.retain(|track, _| used.contains(track));
    }

    pub fn begin_turn(&mut self, track: Track, image: &Arc<Image>, name: impl FnOnce() -> String) {
        if self.names.len() > 2 * MOST_SLICES {
            self.forget_dropped();
        }
        self.names.entry(track).or_insert_with(name);
        self.images.entry(track.0).or_insert_with(|| image.clone());
        self.running = Some((track, self.now()));
    }

    /// Ends the turn. Polls that find nothing, one after another, become one slice.
    pub fn end_turn(&mut self, name: &'static str, site: u32, is_empty_poll: bool) {
        let Some((track, start)) = self.running.take() else { return };
        let (end, dropped) = (self.now(), self.count - self.slices.len());
        let last = self.polls.get(&track).and_then(|number| number.checked_sub(dropped));
        if let Some(last) = last.filter(|_| is_empty_poll) {
            self.slices[last].end = end;
            return;
        }
        self.push(Slice { track, name, start, end, bytes: None, site, arrow: None });
        if is_empty_poll {
            self.polls.insert(track, self.count - 1);
        }
    }

    /// Notes something that the running kernel does at `site`, or else the host.
    pub fn mark(&mut self, name: &'static str, bytes: u64, site: u32, arrow: Option<(u32, bool)>) {
        let track = self.running.filter(|_| site != 0).map_or(HOST, |(track, _)| track);
        self.mark_on(track, name, bytes, site, arrow);
    }

    fn mark_on(
        &mut self,
        track: Track,
        name: &'static str,
        bytes: u64,
        site: u32,
        arrow: Option<(u32, bool)>,
    ) {
        let start = self.now();
        self.push(Slice { track, name, start, end: start + MARK, bytes: Some(bytes), site, arrow });
    }

    /// Notes a message from another process, and returns the number of its arrow.
    pub fn mark_arrival(&mut self, bytes: u64) -> u32 {
        self.arrivals = self.arrivals % 0xf_ffff + 1;
        self.mark_on(PEERS, "arrival", bytes, 0, Some((self.arrivals, true)));
        self.arrivals
    }

    fn write(&self) -> io::Result<()> {
        let mut file = &self.file;
        // A pipe has no start to go back to.
        if file.rewind().is_ok() {
            file.set_len(0).ok();
        }
        let mut out = BufWriter::new(file);
        let about = json!({"format": 1, "slices_dropped": self.count - self.slices.len()});
        write!(out, "{{\"displayTimeUnit\":\"ns\",\"otherData\":{about},\"traceEvents\":[")?;
        let mut separator = "";
        let mut event = |(context, thread): Track, mut event: serde_json::Value| {
            (event["pid"], event["tid"]) = (json!(context + 1), json!(thread));
            write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","))
        };
        for (&track, name) in &self.names {
            let group = track
                .0
                .checked_sub(1)
                .map_or("host".into(), |index| format!("DPA context {index}"));
            event(track, json!({"ph": "M", "name": "process_name", "args": {"name": group}}))?;
            event(track, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}))?;
        }
        let sources: HashMap<_, _> =
            self.images.iter().map(|(&id, image)| (id, Source::of(image))).collect();
        let mut lines = HashMap::new();
        for &Slice { track, name, start, end, bytes, site, arrow } in &self.slices {
            let (ts, mut args) = (start as f64 / 1e3, serde_json::Map::new());
            args.extend(bytes.map(|bytes| ("bytes".into(), json!(bytes))));
            if let Some(source) = sources.get(&track.0).filter(|_| site != 0) {
                let line =
                    lines.entry((track.0, site)).or_insert_with(|| source.place(site.into()));
                args.insert("line".into(), json!(line));
            }
            event(
                track,
                json!({"ph": "X", "name": name, "ts": ts, "dur": (end - start) as f64 / 1e3, "args": args}),
            )?;
            if let Some((id, starts)) = arrow {
                let ph = if starts { "s" } else { "f" };
                event(
                    track,
                    json!({"ph": ph, "bp": "e", "cat": "rdma", "name": "message", "id": id, "ts": ts}),
                )?;
            }
        }
        out.write_all(b"\n]}\n")?;
        out.flush()
    }
}

impl State {
    /// Brings the file up to date, if a trace is kept.
    pub(crate) fn save_trace(&mut self) {
        if let Some(trace) = self.trace.as_mut().filter(|trace| trace.saved != trace.count) {
            trace.saved = trace.count;
            trace.forget_dropped();
            if let Err(error) = trace.write() {
                warn(format_args!("cannot write the trace to {}: {error}", trace.path.display()));
            }
        }
    }
}
