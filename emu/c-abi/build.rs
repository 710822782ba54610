//! Compiles the variadic functions, which stable Rust cannot define.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=src/variadic.c");
    let include = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    dpa_abi::write_headers(&include)?;
    cc::Build::new().file("src/variadic.c").include(include).compile("dpa_emu_variadic");
    Ok(())
}
