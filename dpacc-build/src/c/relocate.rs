//! Applies the relocations of a RISC-V object's debug sections.
//!
//! Until they are applied, every offset into another section, such as that of a name, reads as 0.
//! `object::read::RelocationMap` does not help: it refuses RISC-V's pairs of `ADD` and `SUB`.

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf};

/// The relocated contents of the section `name`. A section that the object lacks is empty.
pub(super) fn section(file: &object::File<'_>, name: &str) -> object::Result<Vec<u8>> {
    let Some(section) = file.section_by_name(name) else { return Ok(Vec::new()) };
    let mut bytes = section.data()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
        let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
        let value = file.symbol_by_index(symbol)?.address();
        let value = value.wrapping_add_signed(relocation.addend()) as u32;
        let field = bytes.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut);
        let Some(field) = field else { continue };
        let old = u32::from_le_bytes(*field);
        let new = match r_type {
            elf::R_RISCV_32 => value,
            elf::R_RISCV_ADD32 => old.wrapping_add(value),
            elf::R_RISCV_SUB32 => old.wrapping_sub(value),
            // In 32-bit DWARF the other types give only addresses and lengths of code, which are
            // not read.
            _ => continue,
        };
        *field = new.to_le_bytes();
    }
    Ok(bytes)
}
