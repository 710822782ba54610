//! `cargo dpa inspect`: what is in an image, and whether its entries suit a card's stack and instruction set.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::process::ExitCode;

use dpa_linker::layout::{STACK_SIZE, TEXT};
use dpa_linker::{EntryKind, ExtensionUse, Image, extension_uses};
use dpa_rv64::{Certainty, Code, Reach};
use serde::Serialize;

use crate::program::{self, Format};

/// Above this, an entry leaves little room for DOCA's own frames, which cost no stack on the software device.
const STACK_WARNING: u64 = 6 * 1024;

/// A function with instructions that a BlueField-3 is reported to lack.
#[derive(Serialize)]
struct Unsupported {
    extension: String,
    function: String,
    /// The entry reaches the function only if a call through a pointer leads there.
    through_pointer: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    kind: &'static str,
    argument_bytes: usize,
    code_bytes: u64,
    stack_bytes: u64,
    /// Why `stack_bytes` may not be an upper bound.
    stack_caveat: Option<String>,
    deepest_calls: Vec<String>,
    /// Whether `stack_bytes` is above `stack_warning_limit`.
    stack_warning: bool,
    unsupported_instructions: Vec<Unsupported>,
}

#[derive(Serialize)]
struct Summary {
    app: String,
    code_bytes: usize,
    constant_bytes: u64,
    static_bytes: u64,
    has_lines: bool,
    stack_limit: u64,
    stack_warning_limit: u64,
    entries: Vec<Entry>,
    /// What may fail on a card though it runs here. None of it changes the exit code.
    warnings: Vec<String>,
}

fn summarise(image: &Image) -> Summary {
    let executable = image.executable();
    let manifest = image.manifest();
    let code = executable.code();
    let functions: Vec<_> = executable.functions().collect();
    let name = |address| executable.function_at(address).map_or("?".into(), |(name, _)| name);
    let data = [&executable.text.bytes[code.len() / 8 * 8..], &executable.data.bytes];
    let words =
        data.iter().flat_map(|bytes| bytes.as_chunks().0).map(|&word| u64::from_le_bytes(word));
    let addresses: Vec<_> = manifest
        .entries
        .iter()
        .map(|entry| executable.address_of(&entry.name).unwrap_or(0))
        .collect();
    let decoded = Code::new(TEXT.start, code);
    let stacks = decoded.stack_use(&functions, words.clone(), &addresses);
    let reached = decoded.reachable(&functions, words, &addresses);
    let uses = extension_uses(image.elf());
    let reach = |found: &ExtensionUse, reached: &BTreeMap<u64, Reach>| {
        let function = functions.iter().find(|range| range.contains(&found.address))?;
        reached.get(&function.start).copied()
    };
    let unsupported = |reached| {
        let each = |found: &ExtensionUse| {
            Some(Unsupported {
                through_pointer: reach(found, reached)? == Reach::ThroughPointer,
                extension: found.extension.to_string(),
                function: found.function.clone(),
            })
        };
        uses.iter().filter_map(each).collect()
    };

    let entries = manifest.entries.iter().zip(addresses).zip(stacks).zip(&reached);
    let entries = entries.map(|(((entry, address), stack), reached)| Entry {
        name: entry.name.clone(),
        kind: if entry.kind == EntryKind::Rpc { "rpc" } else { "global" },
        argument_bytes: 8 * entry.packed_words(),
        code_bytes: functions
            .iter()
            .find(|range| range.start == address)
            .map_or(0, |range| range.end - range.start),
        stack_bytes: stack.bytes + entry.arguments_on_stack(),
        stack_caveat: match stack.certainty {
            Certainty::Bound => None,
            Certainty::Indirect(at) => {
                Some(format!("an estimate: {} calls through a pointer", name(at)))
            }
            Certainty::Recursive(at) => Some(format!("no bound: {} is recursive", name(at))),
            Certainty::Dynamic(at) => {
                Some(format!("no bound: {} sizes its frame as it runs", name(at)))
            }
        },
        deepest_calls: stack.chain.into_iter().map(name).collect(),
        stack_warning: stack.bytes + entry.arguments_on_stack() > STACK_WARNING,
        unsupported_instructions: unsupported(reached),
    });
    let entries: Vec<_> = entries.collect();
    let unreached =
        uses.iter().filter(|found| reached.iter().all(|set| reach(found, set).is_none()));
    let mut warnings: Vec<_> = entries.iter().filter_map(stack_warning).collect();
    warnings.extend(instruction_warnings(&entries, &uses, &unreached.collect::<Vec<_>>()));
    Summary {
        app: manifest.app.clone(),
        code_bytes: code.len(),
        constant_bytes: executable.text.len - code.len() as u64,
        static_bytes: executable.data.len,
        has_lines: !image.section(".debug_line").is_empty(),
        stack_limit: STACK_SIZE,
        stack_warning_limit: STACK_WARNING,
        entries,
        warnings,
    }
}

/// The warning for an entry that nearly fills the stack. One that overflows it is an error instead.
fn stack_warning(entry @ Entry { name, stack_bytes, .. }: &Entry) -> Option<String> {
    (entry.stack_warning && *stack_bytes <= STACK_SIZE).then(|| {
        format!(
            "`{name}` can need {stack_bytes} bytes of stack, in {}. Keep it within {STACK_WARNING}: \
             on a card, DOCA's own frames share the {STACK_SIZE} bytes",
            entry.deepest_calls.join(" > ")
        )
    })
}

/// One warning for each extension in `uses`, which says where it is used and why that matters.
fn instruction_warnings(
    entries: &[Entry],
    uses: &[ExtensionUse],
    unreached: &[&ExtensionUse],
) -> Vec<String> {
    let warning = |extension: dpa_linker::Extension| {
        let label = extension.to_string();
        let mut places = Vec::new();
        for Entry { name, unsupported_instructions: found, .. } in entries {
            for found in found.iter().filter(|found| found.extension == label) {
                let how = if found.through_pointer { ", perhaps, through a pointer" } else { "" };
                places.push(format!("by `{name}` in {}{how}", found.function));
            }
        }
        for found in unreached.iter().filter(|found| found.extension == extension) {
            places.push(format!("in {}, which no entry is known to reach", found.function));
        }
        format!("{label} is used {}. {}", places.join("; "), extension.advice())
    };
    let extensions: BTreeSet<_> = uses.iter().map(|found| found.extension).collect();
    extensions.into_iter().map(warning).collect()
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { app, code_bytes, constant_bytes, static_bytes, entries, .. } = self;
        let lines = if self.has_lines { "with" } else { "without" };
        writeln!(
            f,
            "{app}: {code_bytes} bytes of code, {constant_bytes} of constants, {static_bytes} of statics, {lines} line numbers"
        )?;
        let width = entries.iter().map(|entry| entry.name.len()).fold(5, usize::max);
        write!(f, "{:width$}  kind    arguments   code  stack (of {STACK_SIZE})", "entry")?;
        for entry @ Entry { name, kind, argument_bytes, code_bytes, stack_bytes, .. } in entries {
            write!(
                f,
                "\n{name:width$}  {kind:6}  {argument_bytes:9}  {code_bytes:5}  {stack_bytes:5}"
            )?;
            if *stack_bytes > STACK_SIZE {
                write!(f, "  TOO MUCH: {}", entry.deepest_calls.join(" > "))?;
            }
            if let Some(caveat) = &entry.stack_caveat {
                write!(f, "  {caveat}")?;
            }
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}

fn read(file: &Path) -> Result<Vec<Image>, String> {
    let bytes = std::fs::read(file).map_err(|error| error.to_string())?;
    match (Image::parse(&bytes), Image::find_all(&bytes)) {
        (Ok(image), _) => Ok(vec![image]),
        (Err(dpa_linker::ImageError::Foreign), found) if found.is_empty() => Err(
            "it is no dpa-rs image, and has none in it. What NVIDIA's dpacc makes cannot be read"
                .into(),
        ),
        (Err(error), found) if found.is_empty() => Err(error.to_string()),
        (_, found) => Ok(found),
    }
}

/// Prints each image in `file`. Fails if an entry can need more stack than there is.
pub fn main(file: &Path, format: Format) -> ExitCode {
    let images: Vec<_> = match read(file) {
        Ok(images) => images.iter().map(summarise).collect(),
        Err(why) => return program::finish(None, Some(&format!("{}: {why}", file.display()))),
    };
    let text = match format {
        Format::Text => images.iter().map(Summary::to_string).collect::<Vec<_>>().join("\n\n"),
        Format::Json => serde_json::json!({"images": images}).to_string(),
    };
    let too_deep =
        images.iter().flat_map(|image| &image.entries).find(|entry| entry.stack_bytes > STACK_SIZE);
    let error = too_deep.map(|entry| {
        format!("`{}` can need more than the {STACK_SIZE} bytes of a stack", entry.name)
    });
    program::finish(Some(text), error.as_deref())
}
