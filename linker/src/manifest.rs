//! The manifest: an image's description of its entry points.

use serde::{Deserialize, Serialize};

/// The entries of an image, and the attributes that it was built with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The host variable that points to the image.
    pub app: String,
    /// Whether the attribute `Generating_Empty_CQE` is set. Without it a notification wakes no
    /// thread.
    pub notifies: bool,
    /// The functions that the host may run.
    pub entries: Vec<Entry>,
}

/// A function that the host may run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The function's symbol in the image.
    pub name: String,
    /// The host function whose address names the entry in DOCA calls.
    pub key: String,
    /// The marker on the function.
    pub kind: EntryKind,
    /// The function's parameters, in order.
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
    /// The size in bytes.
    pub size: u32,
    /// The parameter's class in calling conventions.
    pub class: Class,
}

/// The class of a value, which decides how calling conventions pass it.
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
    /// The offset in the aggregate, in bytes.
    pub offset: u32,
    /// The size in bytes.
    pub size: u32,
    /// Whether the scalar is `float` or `double`.
    pub float: bool,
}

impl Parameter {
    /// An aggregate of `words` 64-bit integers.
    pub fn words(words: u32) -> Self {
        Self { size: words * 8, class: Class::Aggregate(Vec::new()) }
    }

    /// The 64-bit words that the parameter fills in a packed argument list.
    pub fn packed_words(&self) -> usize {
        self.size.div_ceil(8) as usize
    }
}

impl Entry {
    /// The bytes of stack that the entry's arguments take: those that go by reference, and those
    /// past eight registers.
    pub fn arguments_on_stack(&self) -> u64 {
        let words = || self.parameters.iter().map(|parameter| parameter.packed_words() as u64);
        let slots: u64 = words().map(|words| if words > 2 { 1 } else { words }).sum();
        let parts = words().filter(|&words| words > 2).chain([slots.saturating_sub(8)]);
        parts.map(|words| (8 * words).next_multiple_of(16)).sum()
    }

    /// The 64-bit words of the entry's packed argument list.
    pub fn packed_words(&self) -> usize {
        self.parameters.iter().map(Parameter::packed_words).sum()
    }
}
