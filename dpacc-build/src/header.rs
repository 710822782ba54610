//! Writes `dpa_shared.h`: the Rust crate's types, constants and C entries, in C.

use crate::error::{Result, invalid};
use crate::meta::{Declared, Kind, Meta, Struct, Type};

pub(crate) const NAME: &str = "dpa_shared.h";
const PRELUDE: &str = include_str!("c/prelude.h");

/// Types that cannot pass through a variadic call, because C promotes them or they have no value.
const PROMOTED: [&str; 6] = ["uint8_t", "int8_t", "uint16_t", "int16_t", "float", "void"];

pub(crate) fn generate(meta: &Meta) -> Result<String> {
    let mut text = format!("/* Generated from the crate's Rust. */\n#pragma once\n\n{PRELUDE}\n");
    for (name, value) in &meta.constants {
        text += &match *value {
            // Written so that the most negative value is no overflow.
            ..0 => format!("#define {name} ({}LL - 1)\n", value + 1),
            _ => format!("#define {name} {value}ULL\n"),
        };
    }
    if let Some(pair) =
        meta.structs.windows(2).find(|pair| pair[0].name == pair[1].name && pair[0] != pair[1])
    {
        return invalid(format!("two `DeviceCopy` types are `{}` in C: rename one", pair[0].name));
    }
    let mut defined = Vec::new();
    for found in &meta.structs {
        define(found, meta, &mut defined, &mut text);
    }
    text.push('\n');
    for entry in &meta.declared {
        text += &prototype(entry, meta)?;
    }
    Ok(text)
}

/// Defines `item`, after the structs that it holds.
fn define<'a>(item: &'a Struct, meta: &'a Meta, defined: &mut Vec<&'a str>, text: &mut String) {
    let Struct { name, size, fields } = item;
    if defined.contains(&name.as_str()) {
        return;
    }
    defined.push(name);
    for inner in meta
        .structs
        .iter()
        .filter(|inner| fields.iter().any(|field| field.c_type.name == inner.name))
    {
        define(inner, meta, defined, text);
    }
    let fields = fields.iter().filter(|field| field.c_type.name != "void");
    *text += &format!("\n{name} {{\n");
    for field in fields.clone() {
        let count = field.c_type.count.map(|count| format!("[{count}]")).unwrap_or_default();
        *text += &format!("\t{} {}{count};\n", field.c_type.name, field.name);
    }
    // No struct has padding, so `packed` moves no field.
    let layout =
        meta.alignment_of(name).map(|bytes| format!("__attribute__((packed, aligned({bytes}))) "));
    let layout = layout.unwrap_or_default();
    *text += &format!("}} {layout}__dpa_global__;\nDPA_AS_IN_RUST(sizeof({name}) == {size});\n");
    for field in fields {
        *text +=
            &format!("DPA_AS_IN_RUST(offsetof({name}, {}) == {});\n", field.name, field.offset);
    }
}

fn prototype(Declared { kind, name, parameters }: &Declared, meta: &Meta) -> Result<String> {
    if *kind == Kind::Thread {
        return Ok(format!("void {name}(uint64_t);\n"));
    }
    let is_unsupported = |parameter: &&Type| {
        parameter.count.is_some() || PROMOTED.contains(&parameter.name.as_str())
    };
    if let Some(Type { name: c_type, .. }) = parameters.iter().find(is_unsupported) {
        return invalid(format!(
            "the C entry `{name}` takes a {c_type} or an array of them. Such an entry takes only \
             32-bit and 64-bit integers, f64, handles and structs"
        ));
    }
    if let Some(parameter) =
        parameters.iter().find(|parameter| meta.has_special_layout(&parameter.name))
    {
        return invalid(format!(
            "the C entry `{name}` takes a {}, which is or holds a packed or aligned struct: pass a `DevPtr` to it",
            parameter.name
        ));
    }
    let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let list = if names.is_empty() { "void".into() } else { names.join(", ") };
    Ok(format!("{} {name}({list});\n", if *kind == Kind::Rpc { "uint64_t" } else { "void" }))
}
