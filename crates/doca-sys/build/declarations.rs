//! Reads a folder of DOCA's headers with libclang, and compares two such folders.

use std::collections::BTreeMap;
use std::path::Path;

use clang::diagnostic::Severity;
use clang::{Entity, EntityKind, EvaluationResult, Index, Linkage, Type, TypeKind, Unsaved};

/// Each constant is read from a variable that has this before its name.
const PROBE: &str = "dpa_rs_value_of_";

/// The declarations of some headers, normalised so that only differences in the ABI remain.
#[derive(Default)]
pub struct Declarations {
    /// The signature of each function.
    pub functions: BTreeMap<String, String>,
    /// The value of each constant, the type behind each alias, and the members of each struct that has any.
    definitions: BTreeMap<String, String>,
}

/// The options that libclang needs to find the system's headers.
fn system_options() -> Vec<String> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let target = variable("TARGET");
    // Cross-compilation tools give their sysroot in one of bindgen's variables.
    let names = [format!("_{target}"), format!("_{}", target.replace('-', "_")), String::new()]
        .map(|suffix| format!("BINDGEN_EXTRA_CLANG_ARGS{suffix}"));
    names.iter().for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
    let extra = names.iter().find_map(|name| std::env::var(name).ok()).unwrap_or_default();
    let mut options = shlex::split(&extra).unwrap_or(vec![extra]);
    if target != variable("HOST") {
        options.insert(0, format!("--target={target}"));
    }
    let folders =
        clang_sys::support::Clang::find(None, &options).and_then(|clang| clang.c_search_paths);
    options.extend(
        folders.into_iter().flatten().map(|folder| format!("-isystem{}", folder.display())),
    );
    options
}

/// A type as text, with aliases resolved and without qualifiers.
fn normalise(of: Type<'_>) -> String {
    let of = of.get_canonical_type();
    let bits = || 8 * of.get_sizeof().unwrap_or(0);
    let inner = |inner: Option<Type<'_>>| inner.map(normalise).unwrap_or_default();
    match of.get_kind() {
        TypeKind::Void => "()".into(),
        TypeKind::Bool => "bool".into(),
        // Whether it is signed depends on the processor.
        TypeKind::CharS | TypeKind::CharU => "c_char".into(),
        _ if of.is_integer() => {
            format!("{}{}", if of.is_signed_integer() { "i" } else { "u" }, bits())
        }
        TypeKind::Enum => inner(of.get_declaration().and_then(|it| it.get_enum_underlying_type())),
        TypeKind::Pointer => format!("*{}", inner(of.get_pointee_type())),
        TypeKind::ConstantArray | TypeKind::IncompleteArray => {
            format!("[{}; {}]", inner(of.get_element_type()), of.get_size().unwrap_or(0))
        }
        TypeKind::FunctionPrototype | TypeKind::FunctionNoPrototype => {
            let is_variadic = of.is_variadic() && of.get_kind() == TypeKind::FunctionPrototype;
            let inputs = of.get_argument_types().into_iter().flatten().map(normalise);
            let inputs = Vec::from_iter(inputs.chain(is_variadic.then(|| "...".into())));
            format!("fn({}) -> {}", inputs.join(", "), inner(of.get_result_type()))
        }
        TypeKind::Record => tag(of).unwrap_or_else(|| format!("{{{}}}", members(of))),
        _ => of.get_display_name(),
    }
}

/// The name of a struct or a union, unless it has none.
fn tag(record: Type<'_>) -> Option<String> {
    record.get_declaration().filter(|it| !it.is_anonymous())?.get_name()
}

fn members(record: Type<'_>) -> String {
    let member = |field: Entity<'_>| {
        let width = field.get_bit_field_width().map(|bits| format!(": {bits}"));
        Some(normalise(field.get_type()?) + &width.unwrap_or_default())
    };
    Vec::from_iter(record.get_fields().into_iter().flatten().filter_map(member)).join("; ")
}

/// The size, the offsets in bits and the types of a struct or a union, unless it is opaque.
fn layout(record: Type<'_>) -> Option<String> {
    let fields = record.get_fields().filter(|fields| !fields.is_empty())?;
    let offsets = Vec::from_iter(fields.iter().flat_map(Entity::get_offset_of_field));
    Some(format!(
        "{} bytes, at the bits {offsets:?}: {}",
        record.get_sizeof().ok()?,
        members(record)
    ))
}

impl Declarations {
    /// Reads the host's headers in `include`, and the values of `constants`. The error is a message for the user.
    pub fn read(index: &Index<'_>, include: &Path, constants: &[&str]) -> Result<Self, String> {
        // NVIDIA's UROM headers need UCX's, which a user of the DPA alone may lack.
        let parse = |with_urom| Self::parse(index, include, constants, with_urom);
        let read = parse(true).or_else(|error| parse(false).map_err(|_| error));
        read.map_err(|error| format!("cannot read the headers in {}: {error}", include.display()))
    }

    fn parse(
        index: &Index<'_>,
        include: &Path,
        constants: &[&str],
        with_urom: bool,
    ) -> Result<Self, String> {
        let present = dpa_abi::host_headers()
            .filter(|name| include.join(name).exists() && (with_urom || !name.contains("urom")));
        let includes = present.map(|name| format!("#include <{name}>\n"));
        let probes = constants
            .iter()
            .map(|name| format!("static const __typeof__({name}) {PROBE}{name} = {name};\n"));
        let mut options = vec![format!("-I{}", include.display())];
        let macros =
            ["DOCA_ALLOW_EXPERIMENTAL_API", "DPA_EMU_WITHOUT_UCX", "DPA_EMU_WITHOUT_RDMA_CORE"];
        options.extend(macros.map(|name| format!("-D{name}")));
        options.extend(["-w".into(), "-ferror-limit=0".into()].into_iter().chain(system_options()));
        let source = Unsaved::new("all.c", includes.chain(probes).collect::<String>());
        let unit = index.parser("all.c").arguments(&options).unsaved(&[source]).parse()?;
        // The probe of a constant that these headers lack is an error too, and is ignored.
        let mut errors =
            unit.get_diagnostics().into_iter().filter(|it| it.get_severity() >= Severity::Error);
        if let Some(error) = errors.find(|it| !it.get_location().is_in_main_file()) {
            return Err(error.to_string());
        }
        let mut all = Self::default();
        for entity in unit.get_entity().get_children() {
            all.add(entity);
        }
        Ok(all)
    }

    fn add(&mut self, entity: Entity<'_>) -> Option<()> {
        let (name, of) = (entity.get_name()?, entity.get_type()?);
        let (name, definition) = match entity.get_kind() {
            // An inline function of a header is not in the library.
            EntityKind::FunctionDecl if entity.get_linkage() == Some(Linkage::External) => {
                return self.functions.insert(name, normalise(of)).map(drop);
            }
            EntityKind::StructDecl | EntityKind::UnionDecl => (tag(of)?, layout(of)?),
            EntityKind::TypedefDecl | EntityKind::EnumDecl => (name, normalise(of)),
            EntityKind::VarDecl => match (name.strip_prefix(PROBE)?.into(), entity.evaluate()?) {
                (name, EvaluationResult::SignedInteger(value)) => (name, value.to_string()),
                (name, EvaluationResult::UnsignedInteger(value)) => (name, value.to_string()),
                _ => return None,
            },
            _ => return None,
        };
        // An alias may have the name of its struct.
        (!definition.is_empty() && definition != name)
            .then(|| drop(self.definitions.insert(name, definition)))
    }

    /// Each of our names that cannot be used with `sdk`, and why.
    ///
    /// Those are the names that differ, and all that refer to a differing struct or union: by value,
    /// by pointer, in a callback, or through other structs.
    pub fn incompatible(&self, sdk: &Self) -> BTreeMap<String, String> {
        let mut found = BTreeMap::new();
        for (ours, theirs) in
            [(&self.functions, &sdk.functions), (&self.definitions, &sdk.definitions)]
        {
            for (name, ours) in ours {
                if let Some(theirs) = theirs.get(name).filter(|theirs| *theirs != ours) {
                    found.insert(
                        name.clone(),
                        format!("the SDK has `{theirs}`, and dpa-rs expects `{ours}`"),
                    );
                }
            }
        }
        let mut pending: Vec<_> = found.keys().cloned().collect();
        while let Some(cause) = pending.pop() {
            for (name, text) in self.functions.iter().chain(&self.definitions) {
                let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
                if !found.contains_key(name) && words.any(|word| word == cause) {
                    found.insert(name.clone(), format!("it uses {cause}: {}", found[&cause]));
                    pending.push(name.clone());
                }
            }
        }
        found
    }
}
