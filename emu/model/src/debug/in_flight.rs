//! Strict mode's checks of the buffers that posted work still needs.

use std::collections::HashMap;
use std::fmt::Arguments;

use crate::base::observe::{Event, Extent, Post};
use crate::base::prelude::*;
use crate::device::{Core, Libraries};
use crate::host::Task;
use crate::memory::Segment;

/// A kernel's post, whose buffer a card may not have read yet.
struct KernelPost {
    queue: u64,
    sequence: u32,
    source: Extent,
    site: u32,
}

#[derive(Default)]
pub(super) struct InFlight {
    posts: Vec<KernelPost>,
    /// The source of each task of the host's, and its checksum when the task was submitted.
    tasks: HashMap<u64, (Vec<Segment>, u32)>,
}

/// The buffers that a post sends.
fn sources(post: &Post) -> impl Iterator<Item = Segment> {
    post.sources.iter().map(|(mmap, range)| Segment {
        mmap: Id::from_raw(*mmap),
        address: range.start,
        len: range.end - range.start,
    })
}

pub(super) fn source_extents(core: &Core, post: &Post) -> impl Iterator<Item = Extent> {
    sources(post).filter_map(|source| core.mmaps.extent(source))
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
    /// Where the post was made that has yet to send any of these bytes.
    pub fn sender_of(&self, extent: &Extent) -> Option<u32> {
        self.posts.iter().find(|post| post.source.overlaps(extent)).map(|post| post.site)
    }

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
                let segments = Vec::from_iter(sources(post));
                self.tasks.extend(checksum(core, &segments).map(|sum| (task, (segments, sum))));
            }
            Event::Posted(ref post @ Post { queue, sequence, site, .. }) => {
                for source in source_extents(core, post) {
                    self.posts.push(KernelPost { queue, sequence, source, site });
                }
            }
            Event::SourcesRead { queue, sequence } => {
                let is_unread =
                    |post: &KernelPost| post.sequence.wrapping_sub(sequence) as i32 >= 0;
                self.posts.retain(|post| post.queue != queue || is_unread(post));
            }
            // A source that the device fills has not been changed by the host.
            Event::Written(ref extent) => self.tasks.retain(|_, (segments, _)| {
                !segments.iter().any(|&source| overlaps(core, source, extent))
            }),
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
            Event::HostWrote(ref extent) => {
                let Some(site) = self.sender_of(extent) else { return };
                let at = core.dpa.at_line(Id::from_raw(extent.heap), site);
                let address = extent.range.start;
                finding!(
                    "the host writes to the buffer at {address:#x} while the post{at} is in flight"
                );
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
