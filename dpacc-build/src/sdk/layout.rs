//! The files of the C SDK, where DOCA has them.

use std::fs;
use std::path::{Path, PathBuf};

use dpa_abi::bindings::DOCA_VERSION_STRING;
use dpa_abi::{DPU_MARK, SOFTWARE_MARK};

use crate::driver::{BUILTINS, DEVICE_LIBRARIES};
use crate::error::{Result, invalid, list, with_path};
use crate::tools;

/// The one real library. The other names are links, since each copy would have its own device state.
pub const LIBRARY: &str = "libdoca_emu.so";
/// The shell script that makes builds and programs find the SDK.
pub const SET_UP: &str = "env.sh";
/// DOCA's libraries whose functions [`LIBRARY`] has.
const MODELLED: [&str; 7] = ["common", "dpa", "rdma", "argp", "urom", "comch", "dma"];
/// Those that it lacks. Builds often ask for one that they never call, so these configure and link too.
const ABSENT: [&str; 20] = [
    "aes-gcm",
    "apsh",
    "comm-channel",
    "compress",
    "devemu",
    "dpdk-bridge",
    "erasure-coding",
    "eth",
    "flow",
    "flow-tune-server",
    "gpunetio",
    "mgmt",
    "pcc",
    "rmax",
    "sha",
    "sta",
    "telemetry",
    "telemetry-exporter",
    "verbs",
    "rdma-verbs",
];
/// The other names of `lib`, with the way from each to it.
const LIB_ALIASES: [(&str, &str); 3] =
    [("lib64", "lib"), ("lib/x86_64-linux-gnu", "."), ("lib/aarch64-linux-gnu", ".")];

/// Where the build has left the parts.
pub struct Built {
    pub libraries: PathBuf,
    pub tools: PathBuf,
    pub builtins: PathBuf,
}

/// Refuses a folder with anything of DOCA in it that [`write`] did not put there.
pub fn refuse_foreign_install(prefix: &Path) -> Result<()> {
    let mark = fs::read_to_string(prefix.join("lib/pkgconfig/doca-common.pc"));
    let is_ours = mark.is_ok_and(|text| text.lines().any(|line| line == SOFTWARE_MARK));
    let shared = ["include", "tools", "lib", "lib/pkgconfig"].into_iter().filter(|_| !is_ours);
    // NVIDIA's packages may have been installed over ours. They use these folders, where we have links.
    let aliases = LIB_ALIASES
        .into_iter()
        .map(|(alias, _)| alias)
        .filter(|alias| !prefix.join(alias).is_symlink());
    let is_of_doca = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        ["doca", "dpacc", "dpa-", "flexio"].iter().any(|word| name.contains(word))
    };
    match shared.chain(aliases).flat_map(|folder| list(&prefix.join(folder))).find(is_of_doca) {
        Some(path) => invalid(format!(
            "{} is part of a DOCA install, which this never overwrites: choose another prefix",
            path.display()
        )),
        None => Ok(()),
    }
}

/// Replaces `to` by a rename, so that a program that is using the old one is not disturbed.
fn replace_file(to: &Path, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let staged = to.with_extension("new");
    let replace = || {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        fs::remove_file(&staged).ok();
        make(&staged)?;
        fs::rename(&staged, to)
    };
    with_path(to, replace())
}

/// A path as one word of the shell.
pub fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).unwrap_or_default().into()
}

fn package_file(prefix: &Path, package: &str, library: &str) -> String {
    let prefix = prefix.display().to_string().replace(' ', "\\ ");
    let version = DOCA_VERSION_STRING.to_string_lossy();
    format!(
        "prefix={prefix}\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n{SOFTWARE_MARK}\n\n\
         Name: {package}\nDescription: {package} on the dpa-rs software device\nVersion: {version}\n\
         Cflags: -I${{includedir}}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} -l{library}\n"
    )
}

fn set_up_script(prefix: &Path) -> String {
    let paths = [
        ("PATH", "tools"),
        ("PKG_CONFIG_PATH", "lib/pkgconfig"),
        ("LIBRARY_PATH", "lib"),
        ("LD_LIBRARY_PATH", "lib"),
    ];
    let export = |(name, folder)| {
        format!("export {name}={}\"${{{name}:+:${name}}}\"\n", quoted(&prefix.join(folder)))
    };
    paths.map(export).concat()
}

pub fn write(prefix: &Path, built: &Built, is_dpu: bool) -> Result<()> {
    let text =
        |to: &str, text: &str| replace_file(&prefix.join(to), |staged| fs::write(staged, text));
    let copy = |to: &str, from: &Path| {
        replace_file(&prefix.join(to), |staged| fs::copy(from, staged).map(drop))
    };
    let link = |to: &str, target: &Path| {
        replace_file(&prefix.join(to), |staged| std::os::unix::fs::symlink(target, staged))
    };

    // The `.pc` files hold `SOFTWARE_MARK`. They come first, so that an interrupted install can be rerun.
    let of_doca = MODELLED
        .iter()
        .chain(&ABSENT)
        .map(|name| (format!("doca-{name}"), format!("doca_{}", name.replace('-', "_"))));
    let others = [("libflexio", "flexio"), ("doca", "doca_common")]
        .map(|(package, name)| (package.into(), name.into()));
    for (package, name) in of_doca.chain(others) {
        text(&format!("lib/pkgconfig/{package}.pc"), &package_file(prefix, &package, &name))?;
        link(&format!("lib/lib{name}.so"), LIBRARY.as_ref())?;
    }
    // A prefix such as /usr/local may have these as real folders.
    for (alias, target) in LIB_ALIASES.into_iter().filter(|(alias, _)| !prefix.join(alias).exists())
    {
        link(alias, target.as_ref())?;
    }
    copy(&format!("lib/{LIBRARY}"), &built.libraries.join("libdpa_emu_abi.so"))?;
    copy("lib/doca_plugins/worker_rdmo.so", &built.libraries.join("librdmo_worker.so"))?;
    copy(BUILTINS, &built.builtins)?;
    // Build files look for these archives, so empty ones are installed. Our dpacc has their functions.
    for name in DEVICE_LIBRARIES {
        text(&format!("lib/lib{name}.a"), "!<arch>\n")?;
    }

    for tool in ["dpacc", "dpa-app-attributes2blob"] {
        copy(&format!("tools/{tool}"), &built.tools.join(tool))?;
    }
    link("tools/dpa-clang", "dpacc".as_ref())?;
    link("lib/dpa_llvm/bin/dpa-clang", "../../../tools/dpacc".as_ref())?;
    if let Some(archiver) = tools::archiver() {
        link("lib/dpa_llvm/bin/llvm-ar", &archiver)?;
    }
    text("applications/VERSION", &format!("{}\n", DOCA_VERSION_STRING.to_string_lossy()))?;
    text(SET_UP, &set_up_script(prefix))?;

    with_path(prefix, dpa_abi::write_headers(&prefix.join("include")))?;
    let (mark, config) = (format!("lib/{DPU_MARK}"), "include/doca_build_config.h");
    if !is_dpu {
        fs::remove_file(prefix.join(mark)).ok();
        return Ok(());
    }
    let for_any_side = crate::error::read_text(&prefix.join(config))?;
    text(config, &format!("#ifndef DOCA_ARCH_DPU\n#define DOCA_ARCH_DPU\n#endif\n{for_any_side}"))?;
    text(&mark, "")
}
