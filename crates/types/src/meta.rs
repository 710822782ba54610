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
