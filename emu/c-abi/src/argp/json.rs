//! Reads flags from the file that `--json` names.

use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::Result;
use serde_json::Value as Json;

use super::flags::{Param, Value};

const SECTIONS: [&str; 2] = ["doca_general_flags", "doca_program_flags"];

/// Blanks the comments and trailing commas that DOCA's files have, and keeps the lines where they are.
fn to_plain_json(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(first) = text.chars().next() {
        let end_of =
            |end: &str, from| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
        let len = match first {
            '/' if text.starts_with("//") => end_of("\n", 2),
            '/' if text.starts_with("/*") => end_of("*/", 2),
            '"' => {
                let mut escaped = true;
                let closes = |c| {
                    let closes = c == '"' && !escaped;
                    escaped = c == '\\' && !escaped;
                    closes
                };
                text.find(closes).map_or(text.len(), |at| at + 1)
            }
            _ => first.len_utf8(),
        };
        let (token, rest) = text.split_at(len);
        if matches!(first, '}' | ']') && plain.trim_end().ends_with(',') {
            plain.remove(plain.trim_end().len() - 1);
        }
        if first == '/' && len > 1 {
            plain.extend(token.matches('\n'))
        } else {
            plain += token
        }
        text = rest;
    }
    plain
}

pub fn read<'a>(params: &[&'a Param], path: &str) -> Result<Vec<(&'a Param, Value)>> {
    let refuse = |why: &dyn std::fmt::Display| InvalidValue.because(format!("{path}: {why}"));
    let text = std::fs::read_to_string(path).map_err(|error| refuse(&error))?;
    let plain = to_plain_json(text.trim_start_matches('\u{feff}'));
    let file: serde_json::Map<_, _> =
        serde_json::from_str(&plain).map_err(|error| refuse(&error))?;
    let mut found = Vec::new();
    for (section, flags) in &file {
        let flags = flags.as_object().filter(|_| SECTIONS.contains(&section.as_str()));
        let flags = flags.ok_or_else(|| {
            refuse(&format!("`{section}` is not an object called {}", SECTIONS.join(" or ")))
        })?;
        for (name, values) in flags {
            let param = params
                .iter()
                .copied()
                .rfind(|param| param.long == *name && !param.command_line_only);
            let param = param
                .ok_or_else(|| refuse(&format!("`{name}` is not a flag that a file can give")))?;
            let values = values
                .as_array()
                .filter(|_| param.repeats)
                .map_or(std::slice::from_ref(values), Vec::as_slice);
            for value in values {
                let text = match value {
                    Json::String(text) => text.clone(),
                    Json::Number(_) | Json::Bool(_) => value.to_string(),
                    _ => return Err(refuse(&format!("`{name}` cannot be {value}"))),
                };
                found.push((param, param.value(&text).map_err(|error| refuse(&error))?));
            }
        }
    }
    Ok(found)
}
