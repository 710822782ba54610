//! `DPA_EMU_TRACE`: a timeline in the Trace Event format, which Perfetto opens.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::sync::Arc;
use std::time::Instant;

use dpa_linker::Image;
use serde_json::json;

use crate::base::observe::{Event, Post};
use crate::base::prelude::*;
use crate::dpa::{Job, Source};

/// Only the latest slices are kept, since a hang is at the end.
const MOST_SLICES: usize = 100_000;
/// The nanoseconds that a post or a receive is drawn as. An arrow needs a slice at each end.
const MARK: u64 = 100;

/// A row of the timeline: a context's number, or 0, and a thread's.
type Track = (u64, u64);
/// The number of the arrow that a slice has, if any, and whether the arrow starts there.
type Arrow = Option<(u32, bool)>;

const HOST: Track = (0, 1);
const PEERS: Track = (0, 2);

struct Slice {
    track: Track,
    name: &'static str,
    start: u64,
    end: u64,
    bytes: Option<u64>,
    site: u32,
    arrow: Arrow,
}

pub(super) struct Trace {
    path: String,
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
}

impl Trace {
    /// `%p` in `path` stands for the process's number.
    pub fn open(path: &str) -> Result<Self> {
        let path = path.replace("%p", &std::process::id().to_string());
        let refuse = |error| error!(BadConfig, "DPA_EMU_TRACE: cannot write {path}: {error}");
        Ok(Self {
            file: File::create(&path).map_err(refuse)?,
            path,
            began: clock::now(),
            latest: 0,
            slices: VecDeque::new(),
            count: 0,
            saved: usize::MAX,
            names: [(HOST, "host tasks".into()), (PEERS, "other processes".into())].into(),
            images: HashMap::new(),
            running: None,
            polls: HashMap::new(),
        })
    }

    /// The nanoseconds since the trace began. No two calls return the same, so that slices nest.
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

    pub fn begin_turn(&mut self, job: &Job) {
        let track = (job.context.base.index() as u64 + 1, job.context.number);
        if self.names.len() > 2 * MOST_SLICES {
            self.forget_dropped();
        }
        self.names.entry(track).or_insert_with(|| job.name());
        self.images.entry(track.0).or_insert_with(|| job.program.image.clone());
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

    /// Notes something that happens at one moment.
    fn mark(&mut self, track: Track, name: &'static str, bytes: u64, site: u32, arrow: Arrow) {
        let start = self.now();
        self.push(Slice { track, name, start, end: start + MARK, bytes: Some(bytes), site, arrow });
    }

    pub fn on_event(&mut self, event: &Event) {
        // What has a call site is done by the running kernel, and the rest by the host.
        let kernel = self.running.map_or(HOST, |(track, _)| track);
        let track_of = |site| if site == 0 { HOST } else { kernel };
        match *event {
            Event::Posted(Post { name, len, site, flow, .. }) => {
                self.mark(track_of(site), name, len, site, flow.map(|flow| (flow, true)))
            }
            Event::Received { len, flow, is_from_other_process, is_for_host } => {
                if is_from_other_process {
                    self.mark(PEERS, "arrival", len, 0, Some((flow, true)));
                }
                if is_for_host {
                    self.mark(HOST, "receive", len, 0, Some((flow, false)));
                }
            }
            Event::HostReceived { name, len } => self.mark(HOST, name, len, 0, None),
            Event::CompletionTaken { name, len, site, flow, .. } => {
                self.mark(track_of(site), name, len, site, (flow != 0).then_some((flow, false)))
            }
            Event::Faulted => self.save(),
            _ => {}
        }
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
            let context = track.0.checked_sub(1);
            let group = context.map_or("host".into(), |index| format!("DPA context {index}"));
            event(track, json!({"ph": "M", "name": "process_name", "args": {"name": group}}))?;
            event(track, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}))?;
        }
        let sources: HashMap<_, _> =
            self.images.iter().map(|(&id, image)| (id, Source::of(image))).collect();
        let mut lines = HashMap::new();
        for &Slice { track, name, start, end, bytes, site, arrow } in &self.slices {
            let (ts, dur) = (start as f64 / 1e3, (end - start) as f64 / 1e3);
            let mut args = bytes.map_or(json!({}), |bytes| json!({"bytes": bytes}));
            if let Some(source) = sources.get(&track.0).filter(|_| site != 0) {
                let place = || source.place(site.into());
                args["line"] = json!(lines.entry((track.0, site)).or_insert_with(place));
            }
            event(track, json!({"ph": "X", "name": name, "ts": ts, "dur": dur, "args": args}))?;
            if let Some((id, starts)) = arrow {
                let ph = if starts { "s" } else { "f" };
                let flow = json!({"ph": ph, "bp": "e", "cat": "rdma", "name": "message", "id": id, "ts": ts});
                event(track, flow)?;
            }
        }
        out.write_all(b"\n]}\n")?;
        out.flush()
    }

    /// Brings the file up to date.
    pub fn save(&mut self) {
        if std::mem::replace(&mut self.saved, self.count) != self.count {
            self.forget_dropped();
            if let Err(error) = self.write() {
                warn!("cannot write the trace to {}: {error}", self.path);
            }
        }
    }
}
