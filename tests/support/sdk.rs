//! The C SDK, laid out once, and C programs built against it.
#![allow(dead_code, reason = "each test program uses a part")]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::support::{Run, cargo, kept_folder, program, root};

pub const STRICT: &str = "-Wall -Wextra -Werror";

pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        let prefix = kept_folder("sdk");
        cargo().words("xtask sdk --debug --prefix").arg(&prefix).ok();
        prefix
    });
    &PREFIX
}

/// Whether a file in a target folder comes from a crate of this workspace.
pub fn is_ours(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy();
    ["doca", "dpa", "rdmo"].iter().any(|ours| name.trim_start_matches("lib").starts_with(ours))
}

/// A kept target folder that begins with other people's crates as the tests' own build has them.
pub fn warm_folder(name: &str) -> PathBuf {
    let folder = kept_folder(name);
    for part in ["build", "deps", ".fingerprint"].map(|part| Path::new("debug").join(part)) {
        if !folder.join(&part).exists() {
            // The SDK's build adds to them, and must be over.
            prefix();
            std::fs::create_dir_all(folder.join(&part)).unwrap();
            let built =
                std::fs::read_dir(Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(&part));
            let is_wanted = |it: &std::fs::DirEntry| {
                let is_library = it.path().extension().is_some_and(|end| end != "o");
                !is_ours(&it.file_name()) && (is_library || it.path().is_dir())
            };
            for entry in built.into_iter().flatten().flatten().filter(is_wanted) {
                // What cannot be copied is only built again.
                program("cp").arg("-a").arg(entry.path()).arg(folder.join(&part)).start().end();
            }
        }
    }
    folder
}

/// Cargo's settings for a build in which the software device does little, and need not be optimised.
pub const UNOPTIMISED: &str =
    "[profile.dev.package]\ndpa-emu.opt-level = 0\ndpa-rv64.opt-level = 0\n";

/// What pkg-config gives for all the SDK's libraries.
pub fn flags() -> String {
    let packages = "--cflags --libs doca-common doca-dpa doca-rdma doca-argp doca-urom doca-dma doca-comch libflexio";
    program("pkg-config")
        .env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig"))
        .words(packages)
        .ok()
        .stdout
}

pub fn source(name: &str) -> PathBuf {
    root().join("tests/sdk/c").join(name)
}

/// A folder to build in.
pub struct Project(pub TempDir);

impl Project {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn tool(&self, name: &str) -> Run {
        program(prefix().join("tools").join(name)).in_folder(&self.0)
    }

    pub fn dpacc(&self) -> Run {
        let options = format!("--devicecc-options={STRICT} -O2");
        self.tool("dpacc").words("-mcpu=nv-dpa-bf3 --app-name=test_app").arg(options)
    }

    /// Builds `NAME.c` with these further inputs, with the flags that pkg-config gives.
    pub fn host(&self, name: &str, inputs: &str) -> PathBuf {
        let compiler =
            program("cc").in_folder(&self.0).words(STRICT).arg(source(&format!("{name}.c")));
        compiler.words(inputs).words(&flags()).arg("-o").arg(name).ok();
        self.path(name)
    }
}
