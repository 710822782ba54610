//! Chooses the library. An SDK's headers are first held against ours.

mod declarations;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dpa_abi::{Backend, Sdk};

use crate::declarations::Declarations;

/// The names that the safe API, RDMO and the programs use, one on each line. A test keeps it current.
const REQUIRED: &str = include_str!("../required.txt");

/// These are packages of their own. If one is missing or too old, programs still link, and each of its
/// functions fails.
const OPTIONAL_LIBRARIES: [&str; 3] = ["doca_urom", "doca_comch", "doca_dma"];

fn is_part_of(name: &str, library: &str) -> bool {
    name.strip_prefix(library).is_some_and(|rest| rest.starts_with('_'))
}

/// The names of the items in our bindings that begin with one of these keywords.
fn items(keywords: &[&str]) -> Vec<&'static str> {
    let name = |line: &'static str| {
        let mut words =
            line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let keyword = words.next().filter(|&word| word == "pub").and(words.next())?;
        // `pub use self::doca_error as doca_error_t;`
        let name = if keyword == "use" { words.next_back() } else { words.next() };
        name.filter(|&name| keywords.contains(&keyword) && name != "fn")
    };
    // The methods of bindgen's helper for flexible arrays are no items.
    let declared = |line: &&str| !line.starts_with(' ') || !line.contains("self");
    dpa_abi::BINDINGS.lines().filter(declared).filter_map(name).collect()
}

/// The SDK's declarations, and each name of our bindings that cannot be used with those, with the reason.
fn compare(sdk: &Sdk, out: &Path) -> Result<(Declarations, BTreeMap<String, String>), String> {
    let clang = clang::Clang::new().map_err(|_| {
        "libclang, which reads DOCA's headers, is missing. To get it: sudo apt-get install libclang-dev"
    })?;
    let (index, include) = (clang::Index::new(&clang, false, false), out.join("include"));
    dpa_abi::write_headers(&include).map_err(|error| error.to_string())?;
    let mut constants = items(&["const"]);
    constants.retain(|name| !name.starts_with("DOCA_VERSION"));
    let theirs = Declarations::read(&index, &sdk.include(), &constants)?;
    let mut incompatible = Declarations::read(&index, &include, &constants)?.incompatible(&theirs);
    let ours = items(&["fn", "const", "struct", "union", "type", "use"]);
    incompatible.retain(|name, _| ours.contains(&name.as_str()));
    Ok((theirs, incompatible))
}

/// Returns the `use` of what the SDK has and declares as we do, so that a call to anything else does not compile.
fn check(sdk: &Sdk, out: &Path) -> Result<String, String> {
    let (theirs, mut incompatible) = compare(sdk, out)?;
    let functions = items(&["fn"]);
    let is_usable = |library: &&str| {
        let mut needed = REQUIRED.lines().filter(|name| is_part_of(name, library));
        sdk.lib.join(format!("lib{library}.so")).exists()
            && needed.all(|name| {
                !incompatible.contains_key(name)
                    && (theirs.functions.contains_key(name) || !functions.contains(&name))
            })
    };
    let (present, absent): (Vec<_>, Vec<_>) = OPTIONAL_LIBRARIES.into_iter().partition(is_usable);
    let lacks = |name: &&str| absent.iter().any(|library| is_part_of(name, library));
    for (name, why) in incompatible.extract_if(.., |name, _| lacks(&name.as_str())) {
        if REQUIRED.lines().any(|required| required == name) {
            println!("cargo::warning=every call of a library will fail, because of {name}: {why}");
        }
    }
    let (version, root) = (sdk.version, sdk.root.display());
    let fatal: Vec<_> = REQUIRED
        .lines()
        .filter_map(|name| Some(format!("{name}: {}", incompatible.get(name)?)))
        .collect();
    if !fatal.is_empty() {
        return Err(format!(
            "dpa-rs cannot use DOCA {version} at {root}, whose headers differ:\n  {}",
            fatal.join("\n  ")
        ));
    }
    for (name, why) in &incompatible {
        println!(
            "cargo::warning=doca-sys leaves out {name}, which differs in DOCA {version}: {why}"
        );
    }
    let stand_ins: String = functions.iter().copied().filter(lacks).map(stand_in).collect();
    for library in present {
        println!("cargo::rustc-link-lib=dylib={library}");
    }
    let mut offered = functions;
    offered.retain(|name| theirs.functions.contains_key(*name) || lacks(name));
    offered.extend(items(&["const", "struct", "union", "type", "use"]));
    offered.retain(|name| !incompatible.contains_key(*name));
    Ok(format!("{stand_ins}pub use dpa_abi::bindings::{{{}}};", offered.join(", ")))
}

/// A definition of the function `name` that only fails.
fn stand_in(name: &str) -> String {
    let function = format!("extern \"C\" fn {name}() -> u32 {{ DOCA_ERROR_NOT_SUPPORTED }}");
    format!("const _: () = {{ #[unsafe(no_mangle)] {function} }};\n")
}

fn link() -> Result<(), String> {
    let Backend::Doca(sdk) = Backend::for_build_script()? else { return Ok(()) };
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    std::fs::write(out.join("offered.rs"), check(&sdk, &out)?)
        .map_err(|error| error.to_string())?;
    println!("cargo::rustc-cfg=doca_sdk");
    println!("cargo::rustc-env=DOCA_SDK_VERSION={}", sdk.version);
    println!("cargo::rustc-link-search=native={}", sdk.lib.display());
    for library in ["doca_dpa", "doca_rdma", "doca_common"] {
        println!("cargo::rustc-link-lib=dylib={library}");
    }
    Ok(())
}

fn main() {
    if let Err(message) = link() {
        eprintln!("error: {message}");
        std::process::exit(1);
    }
}
