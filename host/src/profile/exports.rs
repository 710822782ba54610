//! A profile for other tools: as a flame graph, and as line coverage.

use std::collections::BTreeMap;

use dpa_profile::{Event, Profile};
use inferno::flamegraph;

pub fn flame_graph(profile: &Profile) -> Result<Vec<u8>, String> {
    let mut stacks = BTreeMap::<String, u64>::new();
    for (name, entry) in &profile.entries {
        for (stack, _, counts) in entry.lines() {
            let functions = stack.iter().map(|call| &*call.function);
            let frames =
                [&**name].into_iter().chain(functions.skip_while(|function| function == name));
            // A semicolon separates frames, and Rust's array types have one.
            let frames = Vec::from_iter(frames.map(|frame| frame.replace(';', ",")));
            let sum = stacks.entry(frames.join(";")).or_default();
            *sum = sum.saturating_add(counts[Event::Instructions]);
        }
    }
    if stacks.is_empty() {
        return Err("no kernel has run, so there is nothing to draw".into());
    }
    let mut options = flamegraph::Options::default();
    options.title = "Instructions of DPA kernels".into();
    (options.count_name, options.deterministic) = ("instructions".into(), true);
    let lines = Vec::from_iter(stacks.iter().map(|(stack, count)| format!("{stack} {count}")));
    let mut svg = Vec::new();
    let drawn = flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg);
    drawn.map(|()| svg).map_err(|error| format!("cannot draw the flame graph: {error}"))
}

pub fn lcov(profile: &Profile) -> String {
    let mut text = String::new();
    for lines in Vec::from_iter(&profile.coverage).chunk_by(|a, b| a.0.file == b.0.file) {
        text += &format!("SF:{}\n", lines[0].0.file);
        text.extend(lines.iter().map(|(line, hits)| format!("DA:{},{hits}\n", line.line)));
        let hit = lines.iter().filter(|(_, hits)| **hits > 0).count();
        text += &format!("LF:{}\nLH:{hit}\nend_of_record\n", lines.len());
    }
    text
}
