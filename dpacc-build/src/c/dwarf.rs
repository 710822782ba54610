//! Reads the signatures of C functions from the DWARF of an object file.

use std::collections::HashMap;

use dpa_linker::Member;
use gimli::{AttributeValue, DwAt, EndianSlice, LittleEndian, constants as dw};

use super::relocate;

/// The options that make clang write the DWARF that this module reads. They follow the user's own.
pub(super) const FLAGS: [&str; 10] = [
    "-g",
    // Earlier versions leave out the alignment of a typedef.
    "-gdwarf-5",
    "-gdwarf32",
    // When it tunes for GDB, clang 14 describes bit fields as DWARF 2 did.
    "-glldb",
    "-gno-split-dwarf",
    "-gz=none",
    "-fno-debug-types-section",
    "-fno-lto",
    // A function that compiles to no instruction is described without its parameters. This adds a
    // call.
    "-finstrument-functions-after-inlining",
    "-w",
];

/// Only so many elements of an array are listed. A longer array makes its aggregate too large for
/// registers, and the members of such an aggregate do not matter.
const MAX_LISTED_ELEMENTS: u32 = 32;

/// Why the DWARF could not be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Object(#[from] object::Error),
    #[error(transparent)]
    Dwarf(#[from] gimli::Error),
    #[error("a {0} has no usable {1}")]
    Attribute(gimli::DwTag, DwAt),
}

type Result<T> = std::result::Result<T, Error>;
type Reader<'a> = EndianSlice<'a, LittleEndian>;
/// A debugging information entry.
type Die<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// The properties of a C type that calling conventions depend on.
#[derive(Debug)]
pub(super) struct Layout {
    pub size: u32,
    pub alignment: u32,
    pub is_aggregate: bool,
    pub is_signed: bool,
    /// The scalars in an aggregate. A scalar type has one member: itself.
    pub members: Vec<Member>,
}

impl Layout {
    fn scalar(size: u32, encoding: gimli::DwAte) -> Self {
        let float = matches!(encoding, dw::DW_ATE_float | dw::DW_ATE_complex_float);
        Self {
            size,
            alignment: size,
            is_aggregate: false,
            is_signed: matches!(encoding, dw::DW_ATE_signed | dw::DW_ATE_signed_char),
            members: vec![Member { offset: 0, size, float }],
        }
    }

    fn aggregate(size: u32) -> Self {
        Self { size, alignment: 1, is_aggregate: true, is_signed: false, members: Vec::new() }
    }

    fn add_field(&mut self, field: &Self, offset: u32) {
        self.alignment = self.alignment.max(field.alignment);
        for &member in &field.members {
            self.members.push(Member { offset: member.offset + offset, ..member });
        }
    }
}

/// The types that a function takes and returns.
pub(super) struct Signature {
    /// `None` for `void`.
    pub result: Option<Layout>,
    pub parameters: Vec<Layout>,
    pub is_variadic: bool,
}

/// The signature of each of `symbols` that the DWARF of `object` has a definition for.
pub(super) fn signatures(object: &[u8], symbols: &[&str]) -> Result<HashMap<String, Signature>> {
    let file = object::File::parse(object)?;
    let sections = gimli::DwarfSections::load(|id| relocate::section(&file, id.name()))?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let mut signatures = HashMap::new();
    for header in dwarf.units() {
        let unit = dwarf.unit(header?)?;
        let root = unit.entry(unit.header.root_offset())?;
        let unit = Unit(unit.unit_ref(&dwarf));
        for function in unit.children(&root, dw::DW_TAG_subprogram)? {
            if let Some(symbol) = unit.defined_symbol(&function)?
                && symbols.contains(&symbol.as_str())
            {
                signatures.insert(symbol, unit.signature(&function)?);
            }
        }
    }
    Ok(signatures)
}

fn number(die: &Die<'_>, attribute: DwAt) -> Option<u32> {
    die.attr(attribute)?.udata_value()?.try_into().ok()
}

fn required_number(die: &Die<'_>, attribute: DwAt) -> Result<u32> {
    number(die, attribute).ok_or(Error::Attribute(die.tag(), attribute))
}

/// A compilation unit.
struct Unit<'a>(gimli::UnitRef<'a, Reader<'a>>);

impl<'a> Unit<'a> {
    /// The direct children of `parent` that have `tag`.
    fn children(&self, parent: &Die<'a>, tag: gimli::DwTag) -> Result<Vec<Die<'a>>> {
        let mut tree = self.0.entries_tree(Some(parent.offset()))?;
        let mut children = tree.root()?.children();
        let mut found = Vec::new();
        while let Some(child) = children.next()? {
            if child.entry().tag() == tag {
                found.push(child.entry().clone());
            }
        }
        Ok(found)
    }

    /// The symbol of `function`, if that is a definition.
    ///
    /// A function that is also inlined has two DIEs. Only the abstract one has the name and the
    /// types.
    fn defined_symbol(&self, function: &Die<'a>) -> Result<Option<String>> {
        let name = function.attr_value(dw::DW_AT_linkage_name);
        match name.or_else(|| function.attr_value(dw::DW_AT_name)) {
            Some(name) if !function.has_attr(dw::DW_AT_declaration) => {
                Ok(Some(self.0.attr_string(name)?.to_string_lossy().into_owned()))
            }
            _ => Ok(None),
        }
    }

    fn signature(&self, function: &Die<'a>) -> Result<Signature> {
        let parameters = self.children(function, dw::DW_TAG_formal_parameter)?;
        let parameters = parameters.iter().map(|parameter| self.required_type_of(parameter));
        Ok(Signature {
            result: self.type_of(function)?,
            parameters: parameters.collect::<Result<_>>()?,
            is_variadic: !self.children(function, dw::DW_TAG_unspecified_parameters)?.is_empty(),
        })
    }

    /// The layout of the type that `die` refers to, or `None` for `void`.
    fn type_of(&self, die: &Die<'a>) -> Result<Option<Layout>> {
        match die.attr_value(dw::DW_AT_type) {
            None => Ok(None),
            Some(AttributeValue::UnitRef(offset)) => self.layout(&self.0.entry(offset)?),
            Some(_) => Err(Error::Attribute(die.tag(), dw::DW_AT_type)),
        }
    }

    fn required_type_of(&self, die: &Die<'a>) -> Result<Layout> {
        self.type_of(die)?.ok_or(Error::Attribute(die.tag(), dw::DW_AT_type))
    }

    /// The layout of a type or of a struct's member, or `None` for an alias of `void`.
    fn layout(&self, die: &Die<'a>) -> Result<Option<Layout>> {
        let mut layout = match die.tag() {
            dw::DW_TAG_base_type => {
                let encoding = gimli::DwAte(required_number(die, dw::DW_AT_encoding)? as u8);
                Layout::scalar(required_number(die, dw::DW_AT_byte_size)?, encoding)
            }
            dw::DW_TAG_pointer_type => Layout::scalar(8, dw::DW_ATE_address),
            dw::DW_TAG_array_type => self.array(die)?,
            dw::DW_TAG_structure_type | dw::DW_TAG_union_type => self.struct_or_union(die)?,
            // A typedef, a qualifier, an enum or a member has the layout of its underlying type.
            _ => match self.type_of(die)? {
                Some(underlying) => underlying,
                None => return Ok(None),
            },
        };
        layout.alignment = layout.alignment.max(number(die, dw::DW_AT_alignment).unwrap_or(0));
        Ok(Some(layout))
    }

    fn array(&self, array: &Die<'a>) -> Result<Layout> {
        let element = self.required_type_of(array)?;
        // A flexible array member has no count, and takes no room.
        let dimensions = self.children(array, dw::DW_TAG_subrange_type)?;
        let counts = dimensions.iter().map(|range| number(range, dw::DW_AT_count).unwrap_or(0));
        // Only a vector with padding has a size of its own.
        let size = number(array, dw::DW_AT_byte_size)
            .unwrap_or_else(|| counts.fold(element.size, u32::saturating_mul));
        let mut layout = Layout::aggregate(size);
        for index in 0..size.checked_div(element.size).unwrap_or(0).min(MAX_LISTED_ELEMENTS) {
            layout.add_field(&element, index * element.size);
        }
        Ok(layout)
    }

    fn struct_or_union(&self, die: &Die<'a>) -> Result<Layout> {
        let mut layout = Layout::aggregate(required_number(die, dw::DW_AT_byte_size)?);
        for member in self.children(die, dw::DW_TAG_member)? {
            if member.has_attr(dw::DW_AT_bit_size) {
                // A bit field counts as the byte in which it begins.
                let offset = required_number(&member, dw::DW_AT_data_bit_offset)? / 8;
                layout.add_field(&Layout::scalar(1, dw::DW_ATE_unsigned), offset);
            } else if let Some(field) = self.layout(&member)? {
                // The members of a union need no location.
                let offset = number(&member, dw::DW_AT_data_member_location).unwrap_or(0);
                layout.add_field(&field, offset);
            }
        }
        // Bit fields that share a byte count once.
        layout.members.dedup();
        Ok(layout)
    }
}
