//! Runs bindgen on a folder of headers.

mod declarations;

use std::path::Path;

#[allow(deprecated, reason = "released programs may use it")]
pub use declarations::Declarations;

/// The checked-in bindings of our own headers.
pub const OURS: &str = crate::BINDINGS;

/// Whether bindgen can load libclang.
///
/// Bindgen panics when it cannot. This swaps the panic hook, so it is not for threaded programs.
pub fn has_libclang() -> bool {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let loaded = std::panic::catch_unwind(bindgen::clang_version).is_ok();
    std::panic::set_hook(hook);
    loaded
}

/// Rust for the host headers in `include`. The error is a message for the user.
pub fn bindings(include: &Path) -> Result<String, String> {
    if !has_libclang() {
        return Err("libclang, which reads DOCA's headers, is missing. To get it: sudo apt-get install libclang-dev".into());
    }
    // NVIDIA's UROM headers need UCX's, which a user of the DPA alone may lack.
    run_bindgen(include, true).or_else(|error| run_bindgen(include, false).map_err(|_| error))
}

fn run_bindgen(include: &Path, with_urom: bool) -> Result<String, String> {
    let present = crate::host_headers()
        .filter(|name| include.join(name).exists() && (with_urom || !name.contains("urom")));
    let builder = bindgen::builder()
        .header_contents(
            "all.h",
            &present.map(|name| format!("#include <{name}>\n")).collect::<String>(),
        )
        .clang_args([
            format!("-I{}", include.display()),
            "-DDOCA_ALLOW_EXPERIMENTAL_API".into(),
            "-DDPA_EMU_WITHOUT_UCX".into(),
            "-DDPA_EMU_WITHOUT_RDMA_CORE".into(),
            "-w".into(),
        ])
        .allowlist_item("(doca|DOCA|dpa_emu|DPA_EMU|flexio|FLEXIO|urom)_.*")
        .blocklist_type("FILE|_IO_.*|__off(64)?_t")
        .raw_line("#[repr(C)]\npub struct FILE([u8; 0]);")
        .use_core()
        .wrap_unsafe_ops(true)
        .generate_cstr(true)
        .generate_comments(false)
        .prepend_enum_name(false)
        .layout_tests(false)
        .merge_extern_blocks(true)
        .disable_header_comment()
        .formatter(bindgen::Formatter::Prettyplease);

    let generated = builder
        .generate()
        .map_err(|error| format!("cannot read the headers in {}: {error}", include.display()))?;
    Ok(format!("// Generated from `include/` by `cargo xtask bindgen`.\n\n{generated}"))
}
