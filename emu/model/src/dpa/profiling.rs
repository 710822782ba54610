//! What contexts and jobs count while `DPA_EMU_PROFILE` is set. `debug` writes the file.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use dpa_linker::Image;
use dpa_linker::layout::DATA;
use dpa_profile::Line;
use dpa_rv64::{Code, Profile, RecordedAccess};
use parking_lot::Mutex;

use super::caches::{L1, LINE, Level, SharedCaches};
use super::{HEAP, Job, JobKind, STACKS, window};

/// The meaning of each of an instruction's [`EnvCounters`](dpa_rv64::EnvCounters). The heap has none: the
/// engine filters its accesses, so they are those that no other kind of memory has.
#[derive(Clone, Copy)]
pub enum Counter {
    Stack,
    Static,
    Constant,
    Window,
    L2,
    L3,
    Ddr,
    FirstUse,
    WindowSwitches,
    // The last three are the window's events.
    WindowFetches,
    WindowRefetches,
    WindowWriteBacks,
}

/// Who has run an entry.
#[derive(Default)]
pub struct Threads {
    largest_launch: u32,
    /// The numbers of DPA threads in their table, which are reused.
    dpa_threads: BTreeSet<usize>,
}

impl Threads {
    pub fn count(&self) -> u32 {
        self.largest_launch.max(self.dpa_threads.len() as u32).max(1)
    }
}

/// The counts of all the contexts that have loaded one image.
pub struct ImageProfile {
    pub image: Arc<Image>,
    pub counts: Arc<Profile>,
    /// For each entry.
    pub threads: Vec<Mutex<Threads>>,
    /// The program's own lines that have code, once `debug` has looked them up.
    pub lines: OnceLock<BTreeSet<Line>>,
}

/// These outlive their contexts, and are read without the device's lock.
pub static PROFILES: Mutex<Vec<Arc<ImageProfile>>> = Mutex::new(Vec::new());

/// A context's part.
pub struct Profiling {
    pub profile: Arc<ImageProfile>,
    caches: SharedCaches,
}

impl Profiling {
    pub fn new(image: &Arc<Image>, code: &Code) -> Self {
        let mut profiles = PROFILES.lock();
        let is_same =
            |other: &Image| other.elf() == image.elf() && other.manifest() == image.manifest();
        let known = profiles.iter().find(|profile| is_same(&profile.image)).cloned();
        let profile = known.unwrap_or_else(|| {
            let boundaries = image.executable().functions().flat_map(|it| [it.start, it.end]);
            profiles.push(Arc::new(ImageProfile {
                image: image.clone(),
                lines: OnceLock::new(),
                counts: Arc::new(Profile::new(
                    code,
                    boundaries,
                    HEAP.start as u32..HEAP.end as u32,
                )),
                threads: image.manifest().entries.iter().map(|_| Mutex::default()).collect(),
            }));
            profiles[profiles.len() - 1].clone()
        });
        Self { profile, caches: SharedCaches::default() }
    }

    /// Counts each access by its kind of memory, and by the cache that would serve it.
    pub fn count_accesses(
        &self,
        job: &mut JobProfile,
        accesses: &[RecordedAccess],
        counters: &mut [u64],
    ) {
        for accesses in accesses.chunks(u64::BITS as usize) {
            let mut misses = job.count_kinds(accesses, counters);
            while misses != 0 {
                let access = &accesses[accesses.len() - 1 - misses.ilog2() as usize];
                misses ^= 1 << misses.ilog2();
                let counter = match self.caches.access((access.address / LINE) as u32) {
                    Level::L2 => Counter::L2,
                    Level::L3 => Counter::L3,
                    Level::Ddr => Counter::Ddr,
                    Level::FirstUse => Counter::FirstUse,
                };
                counters[access.counter(counter as usize)] += 1;
            }
        }
    }
}

/// A job's part.
#[derive(Default)]
pub struct JobProfile {
    l1: L1,
    /// The mmap of its last access through a window.
    mmap: Option<u32>,
}

impl JobProfile {
    /// Counts up to 64 accesses by their kind of memory. Returns a bit for each that misses L1, the last lowest.
    #[inline(never)]
    fn count_kinds(&mut self, accesses: &[RecordedAccess], counters: &mut [u64]) -> u64 {
        let mut misses = 0u64;
        for access in accesses {
            misses <<= 1;
            if !HEAP.contains(&access.address) {
                if window::contains(access.address) {
                    count_in_window(&mut self.mmap, access, counters);
                    continue;
                }
                let kind = match access.address {
                    address if address >= STACKS.start => Counter::Stack,
                    address if address >= DATA.start => Counter::Static,
                    _ => Counter::Constant,
                };
                counters[access.counter(kind as usize)] += 1;
            }
            misses |= u64::from(!self.l1.access((access.address / LINE) as u32));
        }
        misses
    }
}

#[inline(never)]
fn count_in_window(last_mmap: &mut Option<u32>, access: &RecordedAccess, counters: &mut [u64]) {
    let mmap = window::handle_of(access.address);
    counters[access.counter(Counter::Window as usize)] += 1;
    if last_mmap.replace(mmap).is_some_and(|last| last != mmap) {
        counters[access.counter(Counter::WindowSwitches as usize)] += 1;
    }
}

impl Job {
    /// Counts a new run of the job's entry. It may be on another execution unit, so its L1 is empty.
    #[cold]
    pub(super) fn start_profile(&mut self) {
        let (Some(profiling), start) = (&self.program.profiling, self.context.start) else {
            return;
        };
        let mut threads = profiling.profile.threads[start.entry].lock();
        match start.kind {
            JobKind::Thread(id) => _ = threads.dpa_threads.insert(id.index()),
            _ => threads.largest_launch = threads.largest_launch.max(start.rank.count),
        }
        self.hart.start_profile(start.entry as u32);
        self.context.window.start_counting();
        let own = self.context.profile.get_or_insert_default();
        own.l1.clear();
        own.mmap = None;
    }
}
