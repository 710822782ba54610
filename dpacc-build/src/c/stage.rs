//! Copies C kernels into the work folder of NVIDIA's `dpacc`, each behind an include of `dpa_shared.h`.
//!
//! `-include` cannot do that job: `dpacc` also applies the device's options to a stub that it generates,
//! which must define the entries' structs itself.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Result, invalid, read, write};
use crate::header;

/// Writes the copy of `source` into `folder`, and returns its name there.
///
/// `dpacc` names intermediate files and C arrays after its inputs, so the name is an identifier that
/// `index` makes unique.
pub(crate) fn copy(source: &Path, index: usize, folder: &Path) -> Result<PathBuf> {
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let name = format!("c{index}_{}.c", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let path = source.as_os_str().as_bytes();
    if path.iter().any(|byte| b"\"\\\n".contains(byte)) {
        return invalid(format!(
            "{} cannot be named in an #include: its path has a quote, a backslash or a line break",
            source.display()
        ));
    }
    // A copy keeps the entries in the main file, which may be the only place where `dpacc` looks for them.
    let body = match with_absolute_includes(&read(source)?, source.parent().unwrap_or(source)) {
        Some(text) => [b"#line 1 \"", path, b"\"\n", &text].concat(),
        None => [b"#include \"", path, b"\"\n"].concat(),
    };
    let include = format!("#include \"{}\"\n", header::NAME);
    write(&folder.join(&name), [include.as_bytes(), &body].concat())?;
    Ok(name.into())
}

/// `text` with the full path in each `#include "NAME"` that finds its file in `folder`.
///
/// Returns `None` if only the preprocessor can tell which files are included, as with `#include
/// MACRO`.
fn with_absolute_includes(text: &[u8], folder: &Path) -> Option<Vec<u8>> {
    const PROBE: &[u8] = b"__has_include";
    if text.windows(PROBE.len()).any(|window| window == PROBE) {
        return None;
    }
    // A byte order mark is allowed only at the very start of a file.
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut copy = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let directive = line.splitn(2, |&byte| byte == b'#').nth(1).unwrap_or_default();
        match directive.trim_ascii_start().strip_prefix(b"include").map(<[u8]>::trim_ascii_start) {
            None | Some([b'<', ..]) => copy.extend(line),
            Some([b'"', rest @ ..]) => {
                let name = rest.split(|&byte| byte == b'"').next().unwrap_or_default();
                let sibling = folder.join(std::ffi::OsStr::from_bytes(name));
                copy.extend(&line[..line.len() - rest.len()]);
                copy.extend(if sibling.is_file() { sibling.as_os_str().as_bytes() } else { name });
                copy.extend(&rest[name.len()..]);
            }
            Some(_) => return None,
        }
    }
    Some(copy)
}
