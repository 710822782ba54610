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

/// What pkg-config gives for all the SDK's libraries.
pub fn flags() -> String {
    let packages = "--cflags --libs doca-common doca-dpa doca-rdma doca-argp doca-urom libflexio";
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
