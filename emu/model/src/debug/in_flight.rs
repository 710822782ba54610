//! Strict mode's checks of the host's own work, and of memory that goes away while work needs it.

use std::collections::HashMap;
use std::fmt::Arguments;

use crate::base::observe::{Buffer, Event, Extent, List, Post};
use crate::base::prelude::*;
use crate::device::{Core, Libraries};
use crate::host::Task;
use crate::memory::Segment;

#[derive(Default)]
pub(super) struct InFlight {
    /// The source of each task of the host's, and its checksum when the task was submitted.
    tasks: HashMap<u64, (Vec<Segment>, u32)>,
    /// Why the host's last task was not taken, unless one has been since.
    pub refusal: Option<String>,
}

fn segments(buffers: &[Buffer]) -> impl Iterator<Item = Segment> {
    buffers.iter().map(|(mmap, range)| Segment {
        mmap: Id::from_raw(*mmap),
        address: range.start,
        len: range.end - range.start,
    })
}

pub(super) fn extents(core: &Core, buffers: &[Buffer]) -> List<Extent> {
    let segments = segments(buffers).filter(|segment| segment.len > 0);
    segments.filter_map(|segment| core.mmaps.extent(segment)).collect()
}

fn checksum(core: &Core, segments: &[Segment]) -> Option<u32> {
    let mut hasher = crc32fast::Hasher::new();
    for &segment in segments {
        hasher.update(&core.mmaps.peek(segment)?.bytes().to_vec());
    }
    Some(hasher.finalize())
}

fn overlaps(core: &Core, segment: Segment, extent: &Extent) -> bool {
    core.mmaps.extent(segment).is_some_and(|own| own.overlaps(extent))
}

impl InFlight {
    pub fn on_event(&mut self, core: &Core, libraries: &Libraries, event: &Event) {
        // Reports any work that is posted on memory that is going away.
        let check_unused = |what: Arguments<'_>, is_going: &dyn Fn(Segment) -> bool| {
            let user = libraries.iter().find_map(|library| library.find_work(core, is_going));
            if let Some(user) = user.or_else(|| core.dpa.find_copy(is_going)) {
                finding!("{what} while {user} still needs it");
            }
        };
        match *event {
            Event::Posted(ref post @ Post { task: Some(task), .. }) => {
                let segments = Vec::from_iter(segments(&post.sources));
                self.refusal = None;
                self.tasks.extend(checksum(core, &segments).map(|sum| (task, (segments, sum))));
            }
            Event::SubmitRefused(ref why) => self.refusal = Some(why.clone()),
            // A source that the device fills has not been changed by the host.
            Event::Written(ref extent) if !self.tasks.is_empty() => {
                self.tasks.retain(|_, (segments, _)| {
                    !segments.iter().any(|&source| overlaps(core, source, extent))
                })
            }
            Event::TaskReported(task) => {
                let Some((segments, before)) = self.tasks.remove(&task) else { return };
                if checksum(core, &segments).is_some_and(|now| now != before) {
                    let len: u64 = segments.iter().map(|source| source.len).sum();
                    let task = Id::<Task>::from_raw(task);
                    finding!(
                        "the {len} bytes that the host's {task} sends were changed while it was in flight"
                    );
                }
            }
            Event::Freed(ref extent) => {
                let (address, len) = (extent.range.start, extent.range.end - extent.range.start);
                let what = format_args!("the {len}-byte allocation at {address:#x} is freed");
                check_unused(what, &|segment| overlaps(core, segment, extent));
            }
            Event::MmapStopped(mmap) => {
                let id = Id::from_raw(mmap);
                check_unused(format_args!("{id} is stopped"), &|segment| segment.mmap == id);
            }
            _ => {}
        }
    }
}
