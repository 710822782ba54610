//! Describes the entries of a C file for the manifest, and refuses those that the host could not
//! call.

use std::path::Path;

use dpa_linker::{Class, Entry, EntryKind, Member, Parameter};

use super::Clang;
use super::dwarf::{self, Layout, Signature};
use super::markers::{self, MarkedFunction};
use crate::error::{Error, Result, invalid, read};

/// Above this size, x86-64 and aarch64 pass every aggregate alike, whatever it holds.
const MAX_SIZE_IN_REGISTERS: u32 = 32;

/// Clang describes no parameters of a `naked` function. So a macro turns that word into this one,
/// which is no attribute, in the object that is compiled for its DWARF.
const NAKED_RENAMED: &str = "__dpa_naked";

/// The entries that `source` defines.
pub(super) fn entries(clang: &Clang, source: &Path) -> Result<Vec<Entry>> {
    let command = || clang.tool().args(&clang.flags).args(["-MD", "-MF", "/dev/null"]).arg(source);
    let ir = command().args(["-S", "-emit-llvm", "-g0", "-O0", "-w", "-o", "-"]).read()?;
    let marked = markers::find(&ir);
    if marked.is_empty() {
        return Ok(Vec::new());
    }

    // The user's `-O` stays, since inline assembly may compile only with it.
    let object = clang.work.join("types.o");
    let not_naked = ["naked", "__naked__"].map(|word| format!("-D{word}={NAKED_RENAMED}"));
    command().args(dwarf::FLAGS).args(not_naked).arg("-c").arg("-o").arg(&object).run()?;
    let symbols: Vec<_> = marked
        .iter()
        .map(|function| if function.symbol == "naked" { NAKED_RENAMED } else { function.symbol })
        .collect();
    let mut signatures = dwarf::signatures(&read(&object)?, &symbols).map_err(|error| {
        Error::Invalid(format!("cannot read the DWARF of {}: {error}", source.display()))
    })?;
    let described = marked.iter().zip(symbols);
    described.map(|(function, symbol)| entry(function, signatures.remove(symbol))).collect()
}

fn entry(function: &MarkedFunction<'_>, signature: Option<Signature>) -> Result<Entry> {
    let &MarkedFunction { symbol: name, kind, is_static } = function;
    let refuse = |why: &str| invalid(format!("the entry `{name}` {why}"));
    if is_static {
        return refuse("is static, so the host cannot name it");
    }
    let Some(Signature { result, parameters, is_variadic }) = signature else {
        return refuse("has no debug information, from which its parameters are read");
    };
    if is_variadic {
        return refuse("must have a fixed list of parameters");
    }
    match (kind, result) {
        (EntryKind::Global, None)
        | (EntryKind::Rpc, Some(Layout { size: 8, is_aggregate: false, .. })) => {}
        (EntryKind::Global, _) => return refuse("is __dpa_global__, so it must return void"),
        (EntryKind::Rpc, _) => return refuse("is __dpa_rpc__, so it must return uint64_t"),
    }
    let parameters =
        parameters.into_iter().map(|layout| parameter(name, layout)).collect::<Result<_>>()?;
    Ok(Entry { name: name.into(), key: name.into(), kind, parameters })
}

fn parameter(entry: &str, layout: Layout) -> Result<Parameter> {
    let Layout { size, alignment, is_aggregate, is_signed, mut members } = layout;
    if alignment > 8 {
        return invalid(format!(
            "the entry `{entry}` takes a value aligned to {alignment} bytes, and the most is 8: pass its address"
        ));
    }
    members.sort_by_key(|member| member.offset);
    let overlap = members.windows(2).any(|pair| pair[0].offset + pair[0].size > pair[1].offset);
    let is_float_or_unaligned =
        |member: &Member| member.float || !member.offset.is_multiple_of(member.size);
    let class = match is_aggregate {
        true if size <= MAX_SIZE_IN_REGISTERS && members.iter().any(is_float_or_unaligned) => {
            if overlap {
                return invalid(format!(
                    "the entry `{entry}` takes a small union with a float or a packed member, \
                     which hosts pass in different ways: pass its address"
                ));
            }
            Class::Aggregate(members)
        }
        true => Class::Aggregate(Vec::new()),
        false if members.iter().any(|member| member.float) => Class::Float,
        false if is_signed => Class::Signed,
        false => Class::Unsigned,
    };
    Ok(Parameter { size, class })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(text: &str, flags: &str) -> Result<Vec<Entry>> {
        let work = tempfile::tempdir().unwrap();
        let source = work.path().join("kernel.c");
        std::fs::write(&source, text).unwrap();
        let flags = flags.split_whitespace().map(Into::into).collect();
        entries(&Clang::new(work.path(), flags)?, &source)
    }

    #[test]
    #[ignore = "needs clang"]
    fn parameters_do_not_depend_on_the_users_options() {
        let text = "
            enum sign { MINUS = -1 } __dpa_global__;
            typedef struct { unsigned a : 3, b : 7, c : 2; float grid[1][2]; char rest[]; } bits;
            __dpa_rpc__ long inlined(const bits a, enum sign b, char c[3], double d) { return b; }
            long caller(bits a) { return inlined(a, MINUS, 0, 0); }";
        let byte = |offset| Member { offset, size: 1, float: false };
        let float = |offset| Member { offset, size: 4, float: true };
        let expected = [
            Parameter {
                size: 12,
                class: Class::Aggregate(vec![byte(0), byte(1), float(4), float(8)]),
            },
            Parameter { size: 4, class: Class::Signed },
            Parameter { size: 8, class: Class::Unsigned },
            Parameter { size: 8, class: Class::Float },
        ];
        for flags in ["", "-O2", "-Os -g0 -flto", "-gdwarf-2 -ggdb -gsplit-dwarf -mno-relax"] {
            let entries = scan(text, flags).unwrap();
            assert_eq!(entries.len(), 1, "{flags}");
            assert_eq!(entries[0].parameters, expected, "{flags}");
        }
    }

    #[test]
    #[ignore = "needs clang"]
    fn entries_with_assembly_or_no_code_keep_their_parameters() {
        let text = r#"
            static inline void constant(int n) { __asm__ volatile("li a0, %0" : : "i"(n) : "a0"); }
            __dpa_global__ void in_c(int a) __asm__("label");
            void in_c(int a) { constant(1); }
            __dpa_global__ void no_code(int a) { __builtin_unreachable(); }
            __attribute__((naked)) __dpa_rpc__ long naked(int a) { __asm__("ret"); }"#;
        let entries = scan(text, "-O2").unwrap();
        assert_eq!(entries.len(), 3);
        for name in ["label", "no_code", "naked"] {
            let entry = entries.iter().find(|entry| entry.name == name).expect(name);
            assert_eq!(entry.parameters, [Parameter { size: 4, class: Class::Signed }], "{name}");
        }
    }

    #[test]
    #[ignore = "needs clang"]
    fn an_entry_that_the_host_cannot_call_is_refused() {
        for (text, why) in [
            ("static __dpa_global__ void f(void) {} void g(void) { f(); }", "is static"),
            ("__dpa_global__ void f(int a, ...) {}", "fixed list"),
            ("__dpa_global__ __attribute__((nodebug)) void f(int a) {}", "no debug information"),
            ("__dpa_global__ int f(void) { return 0; }", "must return void"),
            ("__dpa_rpc__ int f(void) { return 0; }", "must return uint64_t"),
            ("struct s { _Alignas(16) char c; }; __dpa_global__ void f(struct s a) {}", "to 16"),
            ("union u { float f; int i; }; __dpa_global__ void f(union u a) {}", "small union"),
        ] {
            let error = scan(text, "-O2").unwrap_err().to_string();
            assert!(error.contains("the entry `f`") && error.contains(why), "{text}: {error}");
        }
    }
}
