//! Checks a linked executable against what the DPA can run.

use std::ops::Range;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind, elf};

use crate::ImageError::{self, Unfit};
use crate::layout::{DATA, TEXT};

type File<'a> = ElfFile64<'a, LittleEndian>;

/// The initial contents of a loadable segment.
#[derive(Clone, Debug, Default)]
pub struct Segment {
    /// The initialised bytes. The rest, up to `len`, are zero.
    pub bytes: Vec<u8>,
    /// The size in memory (`p_memsz`).
    pub len: u64,
}

#[derive(Clone, Debug)]
struct Function {
    range: Range<u64>,
    symbol: String,
}

/// A checked executable.
#[derive(Clone, Debug)]
pub struct Executable {
    /// Code and then constants, at the start of [`TEXT`].
    pub text: Segment,
    /// Statics, at the start of [`DATA`].
    pub data: Segment,
    code_len: usize,
    /// Sorted by address.
    functions: Vec<Function>,
    /// Where each section lies in the file.
    pub(crate) sections: Vec<(String, Range<usize>)>,
}

fn cannot_run<T>(why: impl Into<String>) -> Result<T, ImageError> {
    Err(Unfit(why.into()))
}

impl Executable {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, ImageError> {
        let file = File::parse(bytes).or_else(|error| {
            cannot_run(format!("it is no 64-bit little-endian ELF file ({error})"))
        })?;
        check_header(&file)?;
        check_symbols(&file)?;
        let (text, data) = segments(&file, bytes)?;

        let code = file.section_by_name(".text").map(|code| (code.address(), code.size()));
        let code_len = match code {
            None => 0,
            Some((address, len)) if address == TEXT.start && len <= text.bytes.len() as u64 => len,
            Some(_) => return cannot_run(format!("its code does not begin at {:#x}", TEXT.start)),
        };
        let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
        let mut functions: Vec<_> = functions
            .map(|symbol| Function {
                range: symbol.address()..symbol.address().saturating_add(symbol.size()),
                symbol: symbol.name().unwrap_or("?").to_owned(),
            })
            .collect();
        functions.sort_by_key(|function| (function.range.start, function.range.end));
        let sections = file.sections().filter_map(|section| {
            let (start, len) = section.file_range()?;
            Some((section.name().ok()?.into(), start as usize..start.checked_add(len)? as usize))
        });
        Ok(Self {
            text,
            data,
            code_len: code_len as usize,
            functions,
            sections: sections.collect(),
        })
    }

    /// The instructions, which lie at the start of [`TEXT`].
    pub fn code(&self) -> &[u8] {
        &self.text.bytes[..self.code_len]
    }

    /// The address of the function with this symbol.
    pub fn address_of(&self, symbol: &str) -> Option<u64> {
        let code = TEXT.start..TEXT.start + self.code_len as u64;
        let found = self.functions.iter().find(|function| function.symbol == symbol);
        found.map(|function| function.range.start).filter(|address| code.contains(address))
    }

    /// The address range of each function.
    pub fn functions(&self) -> impl Iterator<Item = Range<u64>> {
        self.functions
            .iter()
            .map(|function| function.range.clone())
            .filter(|range| !range.is_empty())
    }

    /// The demangled name of the function that holds `address`, and the offset in it.
    pub fn function_at(&self, address: u64) -> Option<(String, u64)> {
        let after = self.functions.partition_point(|function| function.range.start <= address);
        let function =
            self.functions[..after].last().filter(|function| function.range.contains(&address))?;
        let name = format!("{:#}", rustc_demangle::demangle(&function.symbol));
        Some((name, address - function.range.start))
    }
}

fn check_header(file: &File<'_>) -> Result<(), ImageError> {
    let header = file.elf_header();
    let machine = header.e_machine(LittleEndian);
    if machine != elf::EM_RISCV {
        return cannot_run(format!("it is for ELF machine {machine}, not RISC-V"));
    }
    if header.e_type(LittleEndian) != elf::ET_EXEC {
        return cannot_run("it is not a static executable");
    }
    if header.e_flags(LittleEndian) & (elf::EF_RISCV_FLOAT_ABI | elf::EF_RISCV_RVE) != 0 {
        return cannot_run("its ABI is not lp64: the DPA has no floating-point registers");
    }
    Ok(())
}

fn check_symbols(file: &File<'_>) -> Result<(), ImageError> {
    let undefined = file.symbols().filter(|symbol| symbol.is_undefined() && !symbol.is_weak());
    let names: Vec<_> =
        undefined.filter_map(|symbol| symbol.name().ok()).filter(|name| !name.is_empty()).collect();
    if !names.is_empty() {
        return cannot_run(format!("nothing defines {}", names.join(", ")));
    }
    for section in file.sections() {
        let name = section.name().unwrap_or_default();
        if [".init_array", ".ctors"].iter().any(|prefix| name.starts_with(prefix)) {
            return cannot_run("it has constructors, which the DPA never runs");
        }
    }
    Ok(())
}

fn segments(file: &File<'_>, bytes: &[u8]) -> Result<(Segment, Segment), ImageError> {
    let (mut text, mut data) = (Segment::default(), Segment::default());
    for header in file.elf_program_headers() {
        let address = header.p_vaddr(LittleEndian);
        let len = header.p_memsz(LittleEndian);
        match header.p_type(LittleEndian) {
            elf::PT_LOAD if len > 0 => {}
            elf::PT_TLS => {
                return cannot_run(
                    "it has `_Thread_local` variables, which the DPA lacks: use the thread's local storage (doca_dpa_dev_thread_get_local_storage)",
                );
            }
            _ => continue,
        }
        let (segment, region, what) = match header.p_flags(LittleEndian) & elf::PF_W {
            0 => (&mut text, TEXT, "code and constants"),
            _ => (&mut data, DATA, "statics"),
        };
        if !region.contains(&address) || len > region.end - address {
            let room = format!("the 128 MiB at {:#x}", region.start);
            return cannot_run(format!(
                "{len} bytes of {what} at {address:#x} do not fit in {room}"
            ));
        }
        let offset = address - region.start;
        let content =
            header.data(LittleEndian, bytes).ok().filter(|content| content.len() as u64 <= len);
        let Some(content) = content.filter(|_| offset >= segment.len) else {
            return cannot_run(format!("its segment at {address:#x} is malformed"));
        };
        if !content.is_empty() {
            segment.bytes.resize(offset as usize, 0);
            segment.bytes.extend(content);
        }
        segment.len = offset + len;
    }
    Ok((text, data))
}
