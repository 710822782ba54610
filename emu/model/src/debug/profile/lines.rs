//! Sums the counts of an image's instructions by stack and source line.

use std::collections::{BTreeMap, BTreeSet};

use dpa_profile::{Call, Line, Profile};
use dpa_rv64::CallingContext;
use rustc_hash::FxHashMap;

use super::counts::counts_of;
use crate::dpa::profiling::ImageProfile;
use crate::dpa::{Frame, Source};

/// Where an instruction is in the source.
struct Place {
    /// Its function, and then each that is inlined in the one before. The first has no site yet.
    calls: Vec<Call>,
    line: Option<Line>,
}

fn line_of(frame: &Frame) -> Option<Line> {
    Some(Line {
        file: frame.file.as_ref()?.replace('\n', " ").into(),
        line: frame.line.unwrap_or(0),
    })
}

impl Place {
    fn of(source: &Source<'_>, address: u64) -> Self {
        let mut place = Self { calls: Vec::new(), line: None };
        for (depth, frame) in source.frames(address).iter().rev().enumerate() {
            // Iterators and arithmetic would bury the program's own frames.
            if depth == 0 || !frame.is_in_standard_library() {
                place.calls.push(Call {
                    site: std::mem::replace(&mut place.line, line_of(frame)).unwrap_or_default(),
                    function: frame.function.as_str().into(),
                    is_inlined: depth > 0,
                    is_library: frame.is_library(),
                });
            }
        }
        place
    }

    /// The stack and the line of the instruction, in a function that was called from `caller`.
    fn under(&self, (callers, site): &(Vec<Call>, Line)) -> (Vec<Call>, Line) {
        let mut stack = [&callers[..], &self.calls[..]].concat();
        stack[callers.len()].site = site.clone();
        // A device call has no source, so it counts for the line that makes it.
        (stack, self.line.clone().unwrap_or_else(|| site.clone()))
    }

    /// The lines of the program's own that the instruction is a part of.
    fn own_lines(&self) -> impl Iterator<Item = &Line> {
        let lines = self.calls[1..].iter().map(|callee| &callee.site).chain(&self.line);
        // The entries that `app!` adds have their lines in `dpa_device`.
        let is_own = |call: &Call| !call.is_library && !call.function.contains("dpa_rs_");
        let own = self.calls.iter().zip(lines).filter(move |(call, _)| is_own(call));
        own.map(|(_, line)| line).filter(|line| line.line > 0)
    }
}

/// Fills `profile`, which is empty.
pub fn by_source_line(
    image: &ImageProfile,
    contexts: &[CallingContext],
    mut profile: Profile,
) -> Profile {
    let source = Source::of(&image.image);
    let mut places = FxHashMap::default();
    let mut executed = FxHashMap::<u64, u64>::default();
    // For each context so far, the stack and the line of its call.
    let mut callers = Vec::<(Vec<Call>, Line)>::new();
    for context in contexts {
        let site = context.caller.map(|(_, site)| site);
        for address in site.into_iter().chain(context.instructions.iter().map(|it| it.address)) {
            places.entry(address).or_insert_with(|| Place::of(&source, address));
        }
        let caller = context.caller.map(|(parent, site)| places[&site].under(&callers[parent]));
        callers.push(caller.unwrap_or_default());
        if context.calls == 0 && context.instructions.is_empty() {
            continue;
        }
        let (label, caller) = (context.label as usize, &callers[callers.len() - 1]);
        let entry =
            profile.entries.entry(image.image.manifest().entries[label].name.clone()).or_default();
        if context.caller.is_none() {
            entry.calls += context.calls;
            entry.threads = image.threads[label].lock().count();
        }
        let mut entered = BTreeSet::new();
        for instruction in &context.instructions {
            *executed.entry(instruction.address).or_default() += instruction.executed;
            let place = &places[&instruction.address];
            let (stack, line) = place.under(caller);
            *entry.context(&stack).lines.entry(line).or_default() += &counts_of(instruction);
            for depth in (1..=place.calls.len())
                .filter(|&depth| entered.insert(place.calls[..depth].to_vec()))
            {
                let calls = if depth == 1 { context.calls } else { instruction.executed };
                entry.context(&stack[..caller.0.len() + depth]).calls += calls;
            }
        }
    }
    // A job that has moved between workers may be seen by its later turn alone.
    profile.entries.retain(|_, entry| entry.calls > 0);
    profile.coverage = coverage(image, &source, &places, &executed);
    profile
}

fn coverage(
    image: &ImageProfile,
    source: &Source<'_>,
    places: &FxHashMap<u64, Place>,
    executed: &FxHashMap<u64, u64>,
) -> BTreeMap<Line, u64> {
    let lines = image.lines.get_or_init(|| {
        let (code, mut lines) = (BTreeSet::from_iter(image.counts.addresses()), BTreeSet::new());
        for address in source.row_addresses().filter(|address| code.contains(address)) {
            lines.extend(Place::of(source, address).own_lines().cloned());
        }
        lines
    });
    let mut hits = BTreeMap::from_iter(lines.iter().map(|line| (line.clone(), 0)));
    for (address, &count) in executed {
        for line in places[address].own_lines() {
            let most = hits.entry(line.clone()).or_default();
            *most = count.max(*most);
        }
    }
    hits
}
