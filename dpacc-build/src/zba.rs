//! Warns of Zba instructions, which the software device runs and a BlueField-3 is reported to lack.
//!
//! Each function returns the lines of a warning, or an empty string.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use dpa_linker::{Extension, ExtensionUse, Image, Input, extension_uses};

use crate::error::{Result, read};

/// The value of `-mcpu` for a BlueField-3.
pub(crate) const BLUEFIELD_3: &str = "nv-dpa-bf3";

/// Whether a BlueField-3 is among `cpus`, a value of `-mcpu`.
pub(crate) fn applies_to(cpus: &str) -> bool {
    cpus.split([',', ' ']).any(|cpu| cpu == BLUEFIELD_3)
}

fn zba_uses(bytes: &[u8]) -> Vec<ExtensionUse> {
    extension_uses(bytes).into_iter().filter(|found| found.extension == Extension::Zba).collect()
}

/// One line for each object in `file`, which lists its functions.
fn describe(file: &Path, uses: impl IntoIterator<Item = ExtensionUse>) -> String {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for found in uses {
        members.entry(found.member).or_default().push(found.function);
    }
    let line = |(member, functions): (Option<String>, Vec<String>)| {
        let member = member.map(|name| format!("({name})")).unwrap_or_default();
        let file = file.display();
        let functions = functions.join(", ");
        format!("{file}{member} has Zba instructions in {functions}. {}\n", Extension::Zba.advice())
    };
    members.into_iter().map(line).collect()
}

/// The warning for an object or an archive that is linked whole.
pub(crate) fn in_file(file: &Path) -> Result<String> {
    Ok(describe(file, zba_uses(&read(file)?)))
}

/// The warning for an image whose objects are gone, stored at `path`.
pub(crate) fn in_stored(image: &Image, path: &Path) -> String {
    describe(path, zba_uses(image.elf()))
}

/// The warning for the functions of `inputs` that the linker has kept in `image`.
///
/// `sources` are the files that the first inputs were compiled from, and are named in their place.
pub(crate) fn in_linked(
    image: &Image,
    inputs: &[Input],
    sources: &[impl AsRef<Path>],
) -> Result<String> {
    let kept: Vec<_> = zba_uses(image.elf()).into_iter().map(|found| found.function).collect();
    let mut text = String::new();
    if kept.is_empty() {
        return Ok(text);
    }
    for (index, Input::File(file) | Input::WholeArchive(file)) in inputs.iter().enumerate() {
        let found =
            zba_uses(&read(file)?).into_iter().filter(|found| kept.contains(&found.function));
        text += &describe(sources.get(index).map_or(file, AsRef::as_ref), found);
    }
    Ok(text)
}

/// The warning for C files that NVIDIA's `dpacc` compiles. Its objects cannot be read, so the
/// options are checked.
pub(crate) fn in_options(flags: &[OsString], files: &[impl AsRef<Path>]) -> String {
    let flags = flags.iter().map(|flag| flag.to_string_lossy());
    // The last `-march` wins. The B extension includes Zba.
    let march = flags.filter_map(|flag| Some(flag.strip_prefix("-march=")?.to_owned())).next_back();
    let Some(march) = march.filter(|march| {
        let letters = march.split(['z', 'x', 's']).next().unwrap_or_default();
        march.contains("zba") || letters.contains('b')
    }) else {
        return String::new();
    };
    let line = |file: &Path| {
        let file = file.display();
        let advice = Extension::Zba.advice();
        format!("{file} is compiled with -march={march}, which allows Zba. {advice}\n")
    };
    files.iter().map(AsRef::as_ref).map(line).collect()
}
