//! Chooses the library. An SDK's headers are first held against ours.

use std::path::PathBuf;

use dpa_abi::generate::{self, Declarations};
use dpa_abi::{Backend, Sdk};

/// The names that the safe API, RDMO and the programs use, one on each line. A test keeps it current.
const REQUIRED: &str = include_str!("required.txt");

/// Returns the `use` of what the SDK has and declares as we do, so that a call to anything else does not compile.
fn check(sdk: &Sdk) -> Result<String, String> {
    let ours = Declarations::parse(generate::OURS)?;
    let theirs = Declarations::parse(&generate::bindings(&sdk.include())?)?;
    let incompatible = ours.incompatible(&theirs);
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
    // UROM is a package of its own. Without it programs still link, and learn as they make a service.
    let has_urom = sdk.lib.join("libdoca_urom.so").exists()
        && theirs.functions.contains_key("doca_urom_service_create");
    let lacks = |name: &String| !has_urom && name.starts_with("doca_urom_");
    let stand_ins: String =
        ours.functions.keys().filter(|name| lacks(name)).map(stand_in).collect();
    if has_urom {
        println!("cargo::rustc-link-lib=dylib=doca_urom");
    }
    let functions = ours
        .functions
        .into_keys()
        .filter(|name| theirs.functions.contains_key(name) || lacks(name));
    let offered: Vec<_> =
        functions.chain(ours.others).filter(|name| !incompatible.contains_key(name)).collect();
    Ok(format!("{stand_ins}pub use dpa_abi::bindings::{{{}}};", offered.join(", ")))
}

/// A definition of the function `name` that only fails.
fn stand_in(name: &String) -> String {
    let function = format!("extern \"C\" fn {name}() -> u32 {{ DOCA_ERROR_NOT_SUPPORTED }}");
    format!("const _: () = {{ #[unsafe(no_mangle)] {function} }};\n")
}

fn link() -> Result<(), String> {
    let Backend::Doca(sdk) = Backend::for_build_script()? else { return Ok(()) };
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    std::fs::write(out.join("offered.rs"), check(&sdk)?).map_err(|error| error.to_string())?;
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
