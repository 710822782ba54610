//! Records that a kernel crate leaves in its object for `dpacc-build`. Not a stable API.
//!
//! They are rendered at compile time, so sizes and offsets are the compiler's own. A record is one
//! line of fields, each ended by a tab.

use crate::CType;

#[derive(Clone, Copy)]
pub enum Field {
    Text(&'static str),
    Number(i128),
    /// Two fields: the name, and the number of elements or nothing.
    Type(CType),
}

/// A rendered record. `len` counts every byte, and `bytes` keeps the first `N`, so `Record<0>`
/// measures a record.
pub struct Record<const N: usize> {
    pub bytes: [u8; N],
    pub len: usize,
}

impl<const N: usize> Record<N> {
    pub const fn of(mut fields: &[Field]) -> Self {
        let mut record = Self { bytes: [0; N], len: 0 };
        while let [field, rest @ ..] = fields {
            match *field {
                Field::Text(text) => record.text(text),
                Field::Number(number) => record.number(number),
                Field::Type(CType { name, count }) => {
                    record.text(name);
                    record.push(b'\t');
                    if let Some(count) = count {
                        record.number(count as i128);
                    }
                }
            }
            record.push(b'\t');
            fields = rest;
        }
        record.push(b'\n');
        record
    }

    const fn push(&mut self, byte: u8) {
        if self.len < N {
            self.bytes[self.len] = byte;
        }
        self.len += 1;
    }

    const fn text(&mut self, text: &str) {
        let mut bytes = text.as_bytes();
        while let [byte, rest @ ..] = bytes {
            self.push(*byte);
            bytes = rest;
        }
    }

    const fn number(&mut self, number: i128) {
        if number < 0 {
            self.push(b'-');
        }
        if number.abs() >= 10 {
            self.number(number.abs() / 10);
        }
        self.push(b'0' + (number.abs() % 10) as u8);
    }
}

/// A field of a struct, for [`check_no_padding`].
pub struct FieldLayout {
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
}

/// Panics, and names the field, if the struct `name` of `size` bytes has padding after one of `fields`.
#[track_caller]
pub const fn check_no_padding(name: &str, size: usize, mut fields: &[FieldLayout]) {
    while let [field, rest @ ..] = fields {
        let next = if let [next, ..] = rest { next.offset } else { size };
        let gap = next - (field.offset + field.size);
        if gap > 0 {
            let mut message = Record::<1024> { bytes: [0; _], len: 0 };
            message.text("`");
            message.text(name);
            message.text("` has padding after the field `");
            message.text(field.name);
            if let [next, ..] = rest {
                message.text("`, before `");
                message.text(next.name);
                message.text("`: reorder its fields, or ");
            } else {
                message.text("`: ");
            }
            message.text("fill the gap with a field of type `[u8; ");
            message.number(gap as i128);
            message.text("]`");
            match core::str::from_utf8(message.bytes.split_at(message.len).0) {
                Ok(message) => panic!("{}", message),
                Err(_) => unreachable!(),
            }
        }
        fields = rest;
    }
}
