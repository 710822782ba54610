//! `DPA_EMU_PROFILE`: keeps the profile's file up to date.
//!
//! Nothing here takes the device's lock, since a kernel that holds its counters may be waiting for that.

mod counts;
mod file;
mod lines;

use std::time::Duration;

use dpa_profile::Profile;
use parking_lot::Mutex;

use self::file::ProfileFile;
use crate::base::Side;
use crate::base::prelude::*;
use crate::dpa::profiling::PROFILES;

/// The pauses between saves double from the first to the longest, so a program that is killed loses
/// at most half of its run, or a second. The first save also reads the image's lines while the kernels run.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Only a kernel that is blocked in its output keeps its counters for longer.
const LONGEST_TURN: Duration = Duration::from_secs(2);

struct Output {
    file: ProfileFile,
    /// The instructions that the file has.
    saved: Option<u64>,
}

/// Set from the start of the first DPA context, so that a helper process does not replace the file.
static OUTPUT: Mutex<Option<Output>> = Mutex::new(None);

/// `%p` in `name` stands for the process's number.
fn open(name: &str) -> std::io::Result<ProfileFile> {
    let id = std::process::id().to_string();
    let mut path = name.replace("%p", &id);
    loop {
        match ProfileFile::claim(path.as_ref())? {
            Some(mut file) if file.is_regular() => {
                return file.replace(&empty_profile(true).to_string()).map(|()| file);
            }
            Some(file) => return Ok(file),
            None => warn!("another process is profiling to {path}, so this one uses {path}.{id}"),
        }
        path = format!("{path}.{id}");
    }
}

/// Makes the file, if one is asked for.
pub(super) fn start() -> Result<()> {
    static HAS_STARTED: Mutex<bool> = Mutex::new(false);
    let mut has_started = HAS_STARTED.lock();
    let Some(name) = settings()?.profile.as_ref().filter(|_| !*has_started) else { return Ok(()) };
    let refuse = |error| error!(BadConfig, "DPA_EMU_PROFILE: cannot write {name}: {error}");
    let file = open(name).map_err(refuse)?;
    if file.is_regular() {
        os::spawn("dpa-emu-profile".into(), || {
            for pause in
                std::iter::successors(Some(FIRST_PAUSE), |&last| Some(LONGEST_PAUSE.min(2 * last)))
            {
                std::thread::sleep(pause);
                if let Some(output) = &mut *OUTPUT.lock() {
                    output.save(true);
                }
            }
        })?;
    }
    (*has_started, *OUTPUT.lock()) = (true, Some(Output { file, saved: None }));
    Ok(())
}

/// Saves the profile for the last time.
pub fn finish() {
    if !os::is_forked_child()
        && let Some(mut output) = OUTPUT.lock().take()
    {
        output.save(false);
    }
}

fn empty_profile(is_partial: bool) -> Profile {
    let settings = settings().expect("a device has been opened");
    let (is_on_dpu, timings) = (settings.side == Side::Dpu, settings.timings.clone());
    Profile { is_on_dpu, is_partial, timings, ..Profile::default() }
}

impl Output {
    fn save(&mut self, is_partial: bool) {
        let (profiles, path) = (PROFILES.lock().clone(), self.file.path.display().to_string());
        let contexts = profiles.iter().map(|profile| profile.counts.contexts(LONGEST_TURN));
        let Some(contexts) = contexts.collect::<Option<Vec<_>>>() else {
            return warn!("the profile in {path} is out of date, since a kernel is blocked");
        };
        let instructions = contexts.iter().flatten().flat_map(|context| &context.instructions);
        let total = instructions.map(|instruction| instruction.executed).sum();
        if self.saved == Some(total) && is_partial {
            return;
        }
        let mut all = empty_profile(is_partial);
        for (profile, contexts) in profiles.iter().zip(&contexts) {
            all.merge(lines::by_source_line(profile, contexts, empty_profile(is_partial)));
        }
        match self.file.replace(&all.to_string()) {
            Ok(()) => self.saved = Some(total),
            Err(error) => warn!("cannot write the profile to {path}: {error}"),
        }
    }
}
