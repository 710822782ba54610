//! Finds the functions marked `__dpa_global__` or `__dpa_rpc__` in a C file's textual LLVM IR.
//!
//! The markers expand to `annotate` attributes, which clang leaves out of object files. The
//! attributes that do reach an object, `btf_decl_tag` and `section`, are errors on an enum, which
//! may be marked too.

use dpa_linker::EntryKind;

/// A function that a C file defines with a marker.
pub(super) struct MarkedFunction<'ir> {
    pub symbol: &'ir str,
    pub kind: EntryKind,
    pub is_static: bool,
}

/// The name after each `@` in `line`.
fn global_names(line: &str) -> impl Iterator<Item = &str> {
    line.split('@').skip(1).filter_map(|rest| rest.split([' ', ',', '(', ')']).next())
}

/// The marked functions that `ir` defines, each once.
pub(super) fn find(ir: &str) -> Vec<MarkedFunction<'_>> {
    let definition = |prefix: &str, name: &str| {
        ir.lines().find(|line| line.starts_with(prefix) && global_names(line).next() == Some(name))
    };
    let annotations = definition("@", "llvm.global.annotations").unwrap_or_default();
    let names: Vec<_> = global_names(annotations).collect();
    let mut marked: Vec<MarkedFunction<'_>> = Vec::new();

    // An annotation names the annotated symbol, and then the constant that holds the annotation's
    // text.
    for &[symbol, constant] in names.array_windows() {
        let kind = match definition("@", constant) {
            Some(text) if text.contains(r#"c"dpa_global\00""#) => EntryKind::Global,
            Some(text) if text.contains(r#"c"dpa_rpc\00""#) => EntryKind::Rpc,
            _ => continue,
        };
        if let Some(function) = definition("define ", symbol)
            && marked.iter().all(|earlier| earlier.symbol != symbol)
        {
            let is_static = function.starts_with("define internal");
            marked.push(MarkedFunction { symbol, kind, is_static });
        }
    }
    marked
}
