//! Chooses the library. An SDK's headers are first held against ours.

use std::path::PathBuf;

use dpa_abi::generate::{self, Declarations};
use dpa_abi::{Backend, Sdk};

/// Returns the `use` of what the SDK has, so that a call to anything else does not compile.
fn check(sdk: &Sdk) -> Result<String, String> {
    let ours = Declarations::parse(generate::OURS)?;
    let theirs = Declarations::parse(&generate::bindings(&sdk.include())?)?;
    let differences = ours.differences(&theirs);
    if !differences.is_empty() {
        let (version, root) = (sdk.version, sdk.root.display());
        return Err(format!(
            "dpa-rs cannot use DOCA {version} at {root}, whose headers differ:\n  {}",
            differences.join("\n  ")
        ));
    }
    // UROM is a package of its own. Without it programs still link, and learn as they make a service.
    let has_urom = sdk.lib.join("libdoca_urom.so").exists()
        && theirs.functions.contains_key("doca_urom_service_create");
    let lacks = |name: &String| !has_urom && name.starts_with("doca_urom_");
    let stand_ins: String = ours.functions.keys().filter(|name| lacks(name)).map(|name| {
    format!("const _: () = {{ #[unsafe(no_mangle)] extern \"C\" fn {name}() -> u32 {{ DOCA_ERROR_NOT_SUPPORTED }} }};\n")
}).collect();
    if has_urom {
        println!("cargo::rustc-link-lib=dylib=doca_urom");
    }
    let functions = ours
        .functions
        .into_keys()
        .filter(|name| theirs.functions.contains_key(name) || lacks(name));
    Ok(format!(
        "{stand_ins}pub use dpa_abi::bindings::{{{}}};",
        functions.chain(ours.others).collect::<Vec<_>>().join(", ")
    ))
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
