//! What an image says of its entries.

use serde::{Deserialize, Serialize};

/// The entries of an image, and the attributes that it was built with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The host variable that points to the image.
    pub app: String,
    /// False if its attributes lack `Generating_Empty_CQE`, without which a notify wakes nothing.
    pub notifies: bool,
    /// What the host may run.
    pub entries: Vec<Entry>,
}

/// A function that the host may run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its symbol in the image.
    pub name: String,
    /// The host function whose address stands for it.
    pub key: String,
    /// How it is marked.
    pub kind: EntryKind,
    /// What it takes.
    pub parameters: Vec<Parameter>,
}

/// How an entry is marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    /// `__dpa_global__`: a thread's entry or a launched kernel.
    Global,
    /// `__dpa_rpc__`
    Rpc,
}

/// One parameter of an entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its size in bytes.
    pub size: u32,
    /// What decides how calling conventions pass it.
    pub class: Class,
}

/// What decides how calling conventions pass a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// A signed integer.
    Signed,
    /// An unsigned integer or a pointer.
    Unsigned,
    /// `float` or `double`
    Float,
    /// A struct or union. Its members are listed only if a host would not pass it as integers.
    Aggregate(Vec<Member>),
}

/// A scalar inside an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Its offset in bytes.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// Whether it is `float` or `double`.
    pub float: bool,
}

impl Parameter {
    /// An aggregate of `words` 64-bit integers.
    pub fn words(words: u32) -> Self {
        Self { size: words * 8, class: Class::Aggregate(Vec::new()) }
    }

    /// The 64-bit words that it fills in a packed argument list.
    pub fn packed_words(&self) -> usize {
        self.size.div_ceil(8) as usize
    }
}

impl Entry {
    /// The bytes of stack that its arguments take: those that go by reference, and those past eight registers.
    pub fn arguments_on_stack(&self) -> u64 {
        let words = || self.parameters.iter().map(|parameter| parameter.packed_words() as u64);
        let slots: u64 = words().map(|words| if words > 2 { 1 } else { words }).sum();
        let parts = words().filter(|&words| words > 2).chain([slots.saturating_sub(8)]);
        parts.map(|words| (8 * words).next_multiple_of(16)).sum()
    }

    /// The 64-bit words of its packed argument list.
    pub fn packed_words(&self) -> usize {
        self.parameters.iter().map(Parameter::packed_words).sum()
    }
}
