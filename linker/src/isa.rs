//! Finds instructions that the software device runs, but that a BlueField-3 is reported to lack.

use std::fmt;

use object::read::archive::ArchiveFile;
use object::{File, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

/// A group of RISC-V instructions that a BlueField-3 is reported to lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Extension {
    /// Load-reserved and store-conditional, the half of the A extension that is not AMOs.
    LrSc,
    /// Address generation: `add.uw`, `slli.uw` and the `shNadd` family.
    Zba,
}

impl Extension {
    /// The group that a 32-bit instruction belongs to, if any.
    fn of(word: u32) -> Option<Self> {
        let (opcode, funct3, funct7) = (word & 0x7f, word >> 12 & 7, word >> 25);
        match (opcode, funct3, funct7) {
            // `lr` and `sc`, of either width. The low two bits of funct7 are `aq` and `rl`.
            (0x2f, 2 | 3, 0x08..=0x0f) => Some(Self::LrSc),
            // `shNadd` and `shNadd.uw`, then `add.uw`, then `slli.uw`.
            (0x33 | 0x3b, 2 | 4 | 6, 0x10) | (0x3b, 0, 0x04) | (0x1b, 1, 0x04 | 0x05) => {
                Some(Self::Zba)
            }
            _ => None,
        }
    }

    /// Why using the extension matters, and what to do about it.
    pub fn advice(self) -> &'static str {
        match self {
            Self::LrSc => {
                "One card owner reports that a BlueField-3 has AMOs but no LR/SC, so this may fault on a card. \
                 Compare-and-swap, fetch-nand and some 8-bit and 16-bit atomics compile to LR/SC: \
                 use swap, add, and, or, xor, min or max on 32 or 64 bits"
            }
            Self::Zba => {
                "One card owner reports that NVIDIA's compiler enables Zba for a ConnectX-8 but not for a \
                 BlueField-3, so expect an illegal instruction on that card. \
                 Remove Zba from -march or from the target features"
            }
        }
    }
}

impl fmt::Display for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LrSc => "LR/SC",
            Self::Zba => "Zba",
        })
    }
}

/// A function that holds instructions of an [`Extension`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExtensionUse {
    /// The group of instructions.
    pub extension: Extension,
    /// The function's demangled name, or the section's name if no symbol precedes the instruction.
    pub function: String,
    /// The address of the first such instruction. In an object it is an offset in its section.
    pub address: u64,
    /// The member that holds the function, if an archive was searched.
    pub member: Option<String>,
}

/// Searches an ELF executable, object or archive. Anything but RISC-V code gives an empty list.
///
/// The instructions are read, since `.riscv.attributes` names only what the compiler was allowed to use.
pub fn extension_uses(bytes: &[u8]) -> Vec<ExtensionUse> {
    let Ok(archive) = ArchiveFile::parse(bytes) else { return uses_in_elf(bytes) };
    let mut uses = Vec::new();
    for member in archive.members().map_while(Result::ok) {
        let name = String::from_utf8_lossy(member.name());
        let found = uses_in_elf(member.data(bytes).unwrap_or_default());
        uses.extend(
            found.into_iter().map(|found| ExtensionUse { member: Some(name.to_string()), ..found }),
        );
    }
    uses
}

fn uses_in_elf(bytes: &[u8]) -> Vec<ExtensionUse> {
    let mut uses: Vec<ExtensionUse> = Vec::new();
    let Ok(file) = File::parse(bytes) else { return uses };
    if file.architecture() != object::Architecture::Riscv64 {
        return uses;
    }
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        // Hand-written assembly may have plain global labels, with no type.
        let symbols = file.symbols().filter(|symbol| {
            symbol.section_index() == Some(section.index())
                && (symbol.kind() == SymbolKind::Text || symbol.is_global())
        });
        let mut symbols: Vec<_> =
            symbols.map(|symbol| (symbol.address(), symbol.name().unwrap_or("?"))).collect();
        symbols.sort_unstable();
        let mut seen = Vec::new();
        for (offset, extension) in scan(section.data().unwrap_or_default()) {
            let address = section.address().wrapping_add(offset as u64);
            let preceding = symbols.partition_point(|&(start, _)| start <= address);
            if seen.contains(&(preceding, extension)) {
                continue;
            }
            seen.push((preceding, extension));
            let name = symbols[..preceding].last().map(|&(_, name)| name);
            let name = name.or(section.name().ok()).unwrap_or("?");
            let function = format!("{:#}", rustc_demangle::demangle(name));
            uses.push(ExtensionUse { extension, function, address, member: None });
        }
    }
    uses
}

/// The offset and the group of each instruction in `code` that belongs to an [`Extension`].
fn scan(code: &[u8]) -> Vec<(usize, Extension)> {
    let mut found = Vec::new();
    let mut offset = 0;
    while let Some(&bytes) = code[offset..].first_chunk() {
        let word = u32::from_le_bytes(bytes);
        found.extend(Extension::of(word).map(|extension| (offset, extension)));
        let is_compressed = word & 3 != 3;
        offset += if is_compressed { 2 } else { 4 };
    }
    found
}
