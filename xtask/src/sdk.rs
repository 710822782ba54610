//! `cargo xtask sdk`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use dpa_abi::SOFTWARE_MARK;
use dpacc_build::driver::{BUILTINS, DEVICE_LIBRARIES};
use dpacc_build::tools::Rustc;

use crate::{cargo, target};

/// The one real library. The other names are links, since each copy would have its own device
/// state.
const LIBRARY: &str = "libdoca_emu.so";
/// Each package of pkg-config, and the name that it links.
const PACKAGES: [(&str, &str); 6] = [
    ("doca-common", "doca_common"),
    ("doca-dpa", "doca_dpa"),
    ("doca-rdma", "doca_rdma"),
    ("doca-argp", "doca_argp"),
    ("doca-urom", "doca_urom"),
    ("libflexio", "flexio"),
];
const TOOLS: [&str; 2] = ["dpacc", "dpa-app-attributes2blob"];

#[derive(clap::Args)]
pub struct Options {
    /// Where to put include/, lib/ and tools/
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Take the library from a debug build, which is slower but quicker to make
    #[arg(long)]
    debug: bool,
}

/// Refuses a folder with anything of DOCA in it that this task did not put there.
fn refuse_foreign_install(prefix: &Path) -> Result<()> {
    let mark = fs::read_to_string(prefix.join("lib/pkgconfig/doca-common.pc"));
    let ours = mark.is_ok_and(|text| text.lines().any(|line| line == SOFTWARE_MARK));
    let folders = [
        "include",
        "tools",
        "lib",
        "lib/pkgconfig",
        "lib64",
        "lib/x86_64-linux-gnu",
        "lib/aarch64-linux-gnu",
    ];
    // NVIDIA's packages may have been installed over ours, and they use the last three folders.
    for folder in &folders[if ours { 4 } else { 0 }..] {
        for entry in fs::read_dir(prefix.join(folder)).into_iter().flatten().flatten() {
            if ["doca", "dpacc", "dpa-", "flexio"]
                .iter()
                .any(|word| entry.file_name().to_string_lossy().contains(word))
            {
                bail!(
                    "{} is part of a DOCA install, which this never overwrites: choose another prefix",
                    entry.path().display()
                );
            }
        }
    }
    Ok(())
}

/// Replaces `to` by a rename, so that a program that is using the old one is not disturbed.
fn replace_file(to: &Path, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let staged = to.with_extension("new");
    fs::create_dir_all(to.parent().unwrap_or(to))
        .and_then(|()| {
            fs::remove_file(&staged).ok();
            make(&staged)?;
            fs::rename(&staged, to)
        })
        .with_context(|| format!("cannot write {}", to.display()))
}

fn package_file(prefix: &Path, package: &str, library: &str) -> String {
    let prefix = prefix.display().to_string().replace(' ', "\\ ");
    let version = dpa_abi::bindings::DOCA_VERSION_STRING.to_string_lossy();
    format!(
        "prefix={prefix}\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n{SOFTWARE_MARK}\n\n\
         Name: {package}\nDescription: {package} on the dpa-rs software device\nVersion: {version}\n\
         Cflags: -I${{includedir}}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} -l{library}\n"
    )
}

pub fn run(options: &Options) -> Result<()> {
    let prefix = std::path::absolute(&options.prefix)?;
    refuse_foreign_install(&prefix)?;
    let builtins = Rustc::find()?.builtins()?;
    let (profile, built) = if options.debug {
        ("dev", target().join("debug"))
    } else {
        ("release", target().join("release"))
    };
    let library = cargo().args([
        "rustc",
        "--profile",
        profile,
        "--package",
        "dpa-emu-abi",
        "--crate-type",
        "cdylib",
        "--",
    ]);
    crate::run(library.arg(format!("-Clink-arg=-Wl,-soname,{LIBRARY}")))?;
    crate::run(cargo().args([
        "rustc",
        "--profile",
        profile,
        "--package",
        "rdmo-worker",
        "--crate-type",
        "cdylib",
    ]))?;
    // The tools spend their time in clang, so a debug build is fast enough.
    crate::run(cargo().args(["build", "--package", "dpacc-build", "--bins"]))?;

    let copy =
        |from: PathBuf, to: PathBuf| replace_file(&to, |staged| fs::copy(from, staged).map(drop));
    // The `.pc` files hold `SOFTWARE_MARK`. They come first, so that an interrupted install can be
    // rerun.
    for (package, name) in PACKAGES {
        replace_file(&prefix.join(format!("lib/pkgconfig/{package}.pc")), |to| {
            fs::write(to, package_file(&prefix, package, name))
        })?;
        replace_file(&prefix.join(format!("lib/lib{name}.so")), |to| {
            std::os::unix::fs::symlink(LIBRARY, to)
        })?;
    }
    copy(built.join("libdpa_emu_abi.so"), prefix.join("lib").join(LIBRARY))?;
    copy(built.join("librdmo_worker.so"), prefix.join("lib/doca_plugins/worker_rdmo.so"))?;
    copy(builtins, prefix.join(BUILTINS))?;
    // Build files look for these archives, so empty ones are installed. Their functions are built
    // into our dpacc.
    for name in DEVICE_LIBRARIES {
        replace_file(&prefix.join(format!("lib/lib{name}.a")), |to| fs::write(to, "!<arch>\n"))?;
    }
    for tool in TOOLS {
        copy(target().join("debug").join(tool), prefix.join("tools").join(tool))?;
    }
    dpa_abi::write_headers(&prefix.join("include"))?;

    let prefix = prefix.display();
    println!("The software device's C SDK is in {prefix}. To use it:");
    println!("  export PKG_CONFIG_PATH='{prefix}/lib/pkgconfig' PATH='{prefix}/tools':$PATH");
    Ok(())
}
