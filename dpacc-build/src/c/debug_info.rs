//! Reads types from the debug metadata of textual LLVM IR.

use std::collections::HashMap;

use dpa_linker::Member;

/// Arrays longer than this are only found in aggregates whose members do not matter.
const MOST_ELEMENTS: u32 = 32;

/// What calling conventions care about in a type.
#[derive(Debug, Default)]
pub(super) struct Shape {
    pub size: u32,
    pub alignment: u32,
    pub aggregate: bool,
    pub signed: bool,
    /// The scalars in it, or itself if it is one.
    pub members: Vec<Member>,
}

/// The text of each `!N = ...` line, by `!N`.
pub(super) struct DebugInfo<'a>(HashMap<&'a str, &'a str>);

fn attribute<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    node.split(['(', ',', ')']).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix(": "))
}

/// An attribute that is given in bits.
fn bytes(node: &str, name: &str) -> u32 {
    attribute(node, name)
        .and_then(|bits| bits.parse::<u64>().ok())
        .map_or(0, |bits| (bits / 8) as u32)
}

impl Shape {
    fn scalar(size: u32, signed: bool, float: bool) -> Self {
        let members = vec![Member { offset: 0, size, float }];
        Self { size, alignment: size, aggregate: false, signed, members }
    }

    fn include(&mut self, part: &Self, offset: u32) {
        self.alignment = self.alignment.max(part.alignment);
        self.members
            .extend(part.members.iter().map(|m| Member { offset: m.offset + offset, ..*m }));
    }
}

impl<'a> DebugInfo<'a> {
    pub fn parse(ir: &'a str) -> Self {
        Self(
            ir.lines()
                .filter(|line| line.starts_with('!'))
                .filter_map(|l| l.split_once(" = "))
                .collect(),
        )
    }

    fn follow(&self, node: &str, name: &str) -> Option<&'a str> {
        self.0.get(attribute(node, name)?).copied()
    }

    /// The nodes of a `!{...}` list, with `None` for `null`.
    fn list(&self, node: &str) -> Vec<Option<&'a str>> {
        let items = node.trim_start_matches("!{").trim_end_matches('}').split_terminator(", ");
        items.map(|item| self.0.get(item).copied()).collect()
    }

    /// The result and parameters of the function on a `define` line, unless it is variadic.
    pub fn signature(&self, definition: &str) -> Option<(Option<Shape>, Vec<Shape>)> {
        let subprogram = self.0.get(definition.split("!dbg ").nth(1)?.split(' ').next()?)?;
        let types = self.list(self.follow(self.follow(subprogram, "type")?, "types")?);
        let (result, parameters) = types.split_first()?;
        let parameters = parameters.iter().map(|&node| self.shape(node?)).collect::<Option<_>>()?;
        Some((result.and_then(|node| self.shape(node)), parameters))
    }

    fn shape(&self, node: &str) -> Option<Shape> {
        let size = bytes(node, "size");
        let base = || self.shape(self.follow(node, "baseType")?);
        let mut shape = Shape { size, alignment: 1, aggregate: true, ..Shape::default() };
        match (attribute(node, "encoding"), attribute(node, "tag")) {
            (Some(encoding), _) => {
                shape =
                    Shape::scalar(size, encoding.contains("_signed"), encoding.contains("float"));
            }
            (_, Some("DW_TAG_pointer_type")) => shape = Shape::scalar(8, false, false),
            (_, Some("DW_TAG_array_type")) => {
                let element = base()?;
                for index in 0..size.checked_div(element.size).unwrap_or(0).min(MOST_ELEMENTS) {
                    shape.include(&element, index * element.size);
                }
            }
            (_, Some("DW_TAG_structure_type" | "DW_TAG_union_type")) => {
                for member in self.list(self.follow(node, "elements")?).into_iter().flatten() {
                    let is_bit_field = member.contains("DIFlagBitField");
                    let part = if is_bit_field {
                        Shape::scalar(1, false, false)
                    } else {
                        self.shape(member)?
                    };
                    shape.include(&part, bytes(member, "offset"));
                }
                // Bit fields that share a byte count once.
                shape.members.dedup();
            }
            _ => shape = base()?,
        }
        shape.alignment = shape.alignment.max(bytes(node, "align"));
        Some(shape)
    }
}
