//! Reads the records that compiled kernels carry in their `.dpa.meta` sections.

use std::path::Path;

use dpa_linker::{Entry, EntryKind, Parameter};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use crate::error::{Error, Result, invalid, read};

/// The RPC that `dpa_device::app!` adds, through which the host wakes threads.
pub(crate) const WAKE_ENTRY: &str = "dpa_rs_wake";
pub(crate) const SECTION: &str = ".dpa.meta";

/// A C type, perhaps an array.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Type {
    pub name: String,
    pub count: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    pub name: String,
    pub c_type: Type,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Struct {
    /// The C name, with the word `struct` in front.
    pub name: String,
    pub size: u64,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Thread,
    Rpc,
    Kernel,
}

impl Kind {
    pub fn marker(self) -> EntryKind {
        if self == Self::Rpc { EntryKind::Rpc } else { EntryKind::Global }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RustEntry {
    pub kind: Kind,
    pub name: String,
    pub key: String,
    /// The size of the arguments, in 64-bit words.
    pub words: u32,
}

impl RustEntry {
    pub fn to_entry(&self) -> Entry {
        let words = if self.kind == Kind::Thread { 1 } else { self.words };
        Entry {
            name: self.name.clone(),
            key: self.key.clone(),
            kind: self.kind.marker(),
            parameters: vec![Parameter::words(words)],
        }
    }
}

/// An entry that Rust declares and C must define.
#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub kind: Kind,
    pub name: String,
    pub parameters: Vec<Type>,
}

#[derive(Debug, Default)]
pub(crate) struct Meta {
    pub structs: Vec<Struct>,
    /// The name and the alignment of each struct that is packed or aligned.
    pub alignments: Vec<(String, u64)>,
    pub constants: Vec<(String, i128)>,
    pub rust: Vec<RustEntry>,
    pub declared: Vec<Declared>,
    /// The entries that C sources define.
    pub c_entries: Vec<Entry>,
}

fn c_type(name: &str, count: &str) -> Type {
    Type { name: name.into(), count: count.parse().ok() }
}

/// The record of a C entry.
pub(crate) fn scanned_record(entry: &Entry) -> String {
    format!("scanned\t{}\t\n", serde_json::to_string(entry).expect("an entry is plain data"))
}

impl Meta {
    /// The alignment of the struct `name`, if it is packed or aligned.
    pub fn alignment_of(&self, name: &str) -> Option<u64> {
        self.alignments.iter().find(|(other, _)| other == name).map(|&(_, bytes)| bytes)
    }

    /// Whether the type `name` is, or holds, a struct that is packed or aligned.
    pub fn has_special_layout(&self, name: &str) -> bool {
        let mut fields =
            self.structs.iter().filter(|item| item.name == name).flat_map(|item| &item.fields);
        self.alignment_of(name).is_some()
            || fields.any(|field| self.has_special_layout(&field.c_type.name))
    }

    /// Adds the records of an object, or of every object in an archive.
    pub fn read(&mut self, path: &Path) -> Result<()> {
        let bytes = read(path)?;
        let damaged = |error: object::Error| Error::Invalid(format!("{}: {error}", path.display()));
        let objects = match ArchiveFile::parse(&*bytes) {
            Ok(archive) => {
                let members = archive.members().map(|member| member?.data(&*bytes));
                let members: Vec<_> = members.collect::<object::Result<_>>().map_err(damaged)?;
                members.into_iter().filter_map(|data| object::File::parse(data).ok()).collect()
            }
            Err(_) => vec![object::File::parse(&*bytes).map_err(damaged)?],
        };
        for section in objects
            .iter()
            .flat_map(|object| object.sections())
            .filter(|section| section.name() == Ok(SECTION))
        {
            let text = String::from_utf8_lossy(section.data().map_err(damaged)?).replace('\0', "");
            for line in text.lines() {
                if self.add(&line.split_terminator('\t').collect::<Vec<_>>()).is_none() {
                    let why = "it was built by another release of dpa-rs";
                    return invalid(format!("{}: unknown record `{line}`: {why}", path.display()));
                }
            }
        }
        // The compiler emits the records in no fixed order.
        self.structs.sort_by(|a, b| a.name.cmp(&b.name));
        self.constants.sort();
        self.rust.sort_by(|a, b| a.name.cmp(&b.name));
        self.declared.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(())
    }

    fn add(&mut self, record: &[&str]) -> Option<()> {
        let kind = |word: &str| match word {
            "thread" => Some(Kind::Thread),
            "rpc" => Some(Kind::Rpc),
            "kernel" => Some(Kind::Kernel),
            _ => None,
        };
        match *record {
            ["const", name, value] => self.constants.push((name.into(), value.parse().ok()?)),
            ["alignment", name, bytes] => self.alignments.push((name.into(), bytes.parse().ok()?)),
            ["struct", name, size, ref fields @ ..] => {
                let fields = fields.as_chunks().0.iter().map(|&[name, base, count, offset]| {
                    Some(Field {
                        name: name.into(),
                        c_type: c_type(base, count),
                        offset: offset.parse().ok()?,
                    })
                });
                let fields = fields.collect::<Option<_>>()?;
                self.structs.push(Struct { name: name.into(), size: size.parse().ok()?, fields });
            }
            ["rust", word, name, key, words] => self.rust.push(RustEntry {
                kind: kind(word)?,
                name: name.into(),
                key: key.into(),
                words: words.parse().ok()?,
            }),
            ["c", word, name, ref types @ ..] => self.declared.push(Declared {
                kind: kind(word)?,
                name: name.into(),
                parameters: types
                    .as_chunks()
                    .0
                    .iter()
                    .map(|[base, count]| c_type(base, count))
                    .collect(),
            }),
            ["scanned", json] => self.c_entries.push(serde_json::from_str(json).ok()?),
            _ => return None,
        }
        Some(())
    }

    /// The Rust and C entries. Fails if no C file defines, with the right marker, an entry that
    /// Rust declares.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        for Declared { kind, name, .. } in &self.declared {
            if !self
                .c_entries
                .iter()
                .any(|entry| entry.name == *name && entry.kind == kind.marker())
            {
                let marker = if *kind == Kind::Rpc { "__dpa_rpc__" } else { "__dpa_global__" };
                return invalid(format!(
                    "`c_entries!` declares `{name}`, but no C file defines it with {marker}"
                ));
            }
        }
        let rust = self.rust.iter().map(RustEntry::to_entry);
        let mut entries: Vec<_> = rust.chain(self.c_entries.iter().cloned()).collect();
        // The program's own entries come first.
        entries.sort_by_key(|entry| entry.name == WAKE_ENTRY);
        Ok(entries)
    }
}
