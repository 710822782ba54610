//! `cargo dpa inspect`: what is in an image, and whether its entries fit the stack.

use std::fmt;
use std::path::Path;
use std::process::ExitCode;

use dpa_linker::layout::{STACK_SIZE, TEXT};
use dpa_linker::{EntryKind, Image};
use dpa_rv64::{Certainty, Code};
use serde::Serialize;

use crate::program::{self, Format};

#[derive(Serialize)]
struct Entry {
    name: String,
    kind: &'static str,
    argument_bytes: usize,
    code_bytes: u64,
    stack_bytes: u64,
    /// Why `stack_bytes` may not be the most.
    stack_caveat: Option<String>,
    deepest_calls: Vec<String>,
}

#[derive(Serialize)]
struct Summary {
    app: String,
    code_bytes: usize,
    constant_bytes: u64,
    static_bytes: u64,
    has_lines: bool,
    stack_limit: u64,
    entries: Vec<Entry>,
}

fn summarise(image: &Image) -> Summary {
    let (executable, manifest) = (image.executable(), image.manifest());
    let (code, functions) = (executable.code(), executable.functions().collect::<Vec<_>>());
    let name = |address| executable.function_at(address).map_or("?".into(), |(name, _)| name);
    let data = [&executable.text.bytes[code.len() / 8 * 8..], &executable.data.bytes];
    let words =
        data.iter().flat_map(|bytes| bytes.as_chunks().0).map(|&word| u64::from_le_bytes(word));
    let addresses: Vec<_> = manifest
        .entries
        .iter()
        .map(|entry| executable.address_of(&entry.name).unwrap_or(0))
        .collect();
    let stacks = Code::new(TEXT.start, code).stack_use(&functions, words, &addresses);

    let entries =
        manifest.entries.iter().zip(addresses).zip(stacks).map(|((entry, address), stack)| Entry {
            name: entry.name.clone(),
            kind: if entry.kind == EntryKind::Rpc { "rpc" } else { "global" },
            argument_bytes: 8 * entry.packed_words(),
            code_bytes: functions
                .iter()
                .find(|it| it.start == address)
                .map_or(0, |it| it.end - it.start),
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
        });
    Summary {
        app: manifest.app.clone(),
        code_bytes: code.len(),
        constant_bytes: executable.text.len - code.len() as u64,
        static_bytes: executable.data.len,
        has_lines: !image.section(".debug_line").is_empty(),
        stack_limit: STACK_SIZE,
        entries: entries.collect(),
    }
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
            entry.stack_caveat.iter().try_for_each(|caveat| write!(f, "  {caveat}"))?;
        }
        Ok(())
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

/// Prints each image in `file`. It fails if an entry can need more stack than there is.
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
