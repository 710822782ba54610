//! Finds the entries of a C file, and their parameters, in its LLVM IR.

use dpa_linker::{Class, Entry, EntryKind, Member, Parameter};

use super::debug_info::{DebugInfo, Shape};
use crate::error::{Error, Result, invalid};

/// Above this size, x86-64 and aarch64 pass every aggregate alike, whatever it holds.
const LARGEST_IN_REGISTERS: u32 = 32;

/// The names after each `@` in `line`.
fn globals(line: &str) -> impl Iterator<Item = &str> {
    line.split('@').skip(1).filter_map(|rest| rest.split([' ', ',', '(', ')']).next())
}

pub(super) fn entries(ir: &str) -> Result<Vec<Entry>> {
    let line = |start: &str, name: &str| {
        ir.lines().find(|line| line.starts_with(start) && globals(line).next() == Some(name))
    };
    let annotations: Vec<_> =
        line("@", "llvm.global.annotations").into_iter().flat_map(globals).collect();
    let info = DebugInfo::parse(ir);
    let mut entries: Vec<Entry> = Vec::new();

    // Each annotation names its subject and then its text.
    for pair in annotations.windows(2) {
        let (name, text) = (pair[0], line("@", pair[1]).unwrap_or_default());
        let kind = match text {
            _ if text.contains("c\"dpa_global\\00\"") => EntryKind::Global,
            _ if text.contains("c\"dpa_rpc\\00\"") => EntryKind::Rpc,
            _ => continue,
        };
        let Some(definition) = line("define ", name) else { continue };
        if entries.iter().any(|entry| entry.name == name) {
            continue;
        }
        let refuse = |why: &str| Error::Invalid(format!("the entry `{name}` {why}"));
        if definition.starts_with("define internal") {
            return Err(refuse("is static, so the host cannot name it"));
        }
        let (result, parameters) = info
            .signature(definition)
            .ok_or_else(|| refuse("must have a fixed list of parameters"))?;
        match (kind, result) {
            (EntryKind::Global, None)
            | (EntryKind::Rpc, Some(Shape { size: 8, aggregate: false, .. })) => {}
            (EntryKind::Global, _) => {
                return Err(refuse("is __dpa_global__, so it must return void"));
            }
            (EntryKind::Rpc, _) => {
                return Err(refuse("is __dpa_rpc__, so it must return uint64_t"));
            }
        }
        let parameters =
            parameters.into_iter().map(|shape| parameter(name, shape)).collect::<Result<_>>()?;
        entries.push(Entry { name: name.into(), key: name.into(), kind, parameters });
    }
    Ok(entries)
}

fn parameter(entry: &str, shape: Shape) -> Result<Parameter> {
    let Shape { size, alignment, aggregate, signed, mut members } = shape;
    if alignment > 8 {
        return invalid(format!(
            "the entry `{entry}` takes a value aligned to {alignment} bytes, and the most is 8: pass its address"
        ));
    }
    members.sort_by_key(|member| member.offset);
    let overlap = members.windows(2).any(|pair| pair[0].offset + pair[0].size > pair[1].offset);
    let unusual = |member: &Member| member.float || !member.offset.is_multiple_of(member.size);
    let class = match aggregate {
        true if size <= LARGEST_IN_REGISTERS && members.iter().any(unusual) => {
            if overlap {
                return invalid(format!(
                    "the entry `{entry}` takes a small union with a float or a packed member, \
                     which hosts pass in different ways: pass its address"
                ));
            }
            Class::Aggregate(members)
        }
        true => Class::Aggregate(Vec::new()),
        false if members.iter().any(|member| member.float) => Class::Float,
        false if signed => Class::Signed,
        false => Class::Unsigned,
    };
    Ok(Parameter { size, class })
}
