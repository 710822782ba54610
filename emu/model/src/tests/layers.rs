//! Keeps the layers that `docs/architecture.md` shows.

use std::fs;
use std::path::{Path, PathBuf};

/// From the lowest up. Any other folder is a library, and stands at `LIBRARY`.
const LAYERS: [&str; 10] =
    ["base", "memory", "fabric", "host", "dpa", "device", LIBRARY, "exec", "debug", "api"];
const LIBRARY: &str = "a library";

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file below `folder` that is in a module, with its path from `src` and its code without comments.
fn files(folder: &Path) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| {
        let relative = path.strip_prefix(sources()).unwrap().to_owned();
        if relative == Path::new("lib.rs") || relative == Path::new("tests") {
            return Vec::new();
        } else if path.is_dir() {
            return files(&path);
        }
        let text = fs::read_to_string(&path).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        vec![(relative, code.collect::<Vec<_>>().join("\n"))]
    };
    folder.read_dir().unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

fn height(module: &str) -> usize {
    let place = |name| LAYERS.iter().position(|&layer| layer == name);
    place(module).or(place(LIBRARY)).unwrap()
}

/// The paths in a file that lead neither to its own module nor to a lower layer.
fn forbidden_paths(file: &Path, code: &str) -> Vec<String> {
    let own = file.iter().next().unwrap().to_str().unwrap();
    let is_allowed = |module: &str| {
        let is_module = !module.is_empty() && sources().join(module).is_dir();
        module == own || is_module && height(module) < height(own)
    };
    // So many `super`s lead to the crate's root.
    let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
    let code =
        code.split("#[cfg(test)]\nmod tests {").next().unwrap().replace("$crate::Result", "");
    let code = code.replace("pub(crate)", "").replace(&"super::".repeat(depth), "crate::");
    let modules = code.split("crate::").skip(1).map(|rest| {
        rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
    });
    modules.filter(|module| !is_allowed(module)).map(|module| format!("crate::{module}")).collect()
}

#[test]
fn a_module_uses_only_lower_layers() {
    let files = files(&sources());
    assert!(files.len() > 50);
    for (file, code) in files {
        assert_eq!(forbidden_paths(&file, &code), [""; 0], "in {}", file.display());
    }
}

#[test]
fn the_check_sees_each_way_upward() {
    let count = |file: &str, code| forbidden_paths(Path::new(file), code).len();
    assert_eq!(count("rdma/post.rs", "use crate::device::Core; use super::Rdma;"), 0);
    assert_eq!(count("memory/buf.rs", "use crate::host::Task;"), 1);
    assert_eq!(count("rdma/post.rs", "use crate::urom::UromWorker;"), 1);
    assert_eq!(count("host/task.rs", "use crate::State; use crate::{Rdma, with};"), 2);
    assert_eq!(count("host/task.rs", "use super::super::rdma::Rdma;"), 1);
    assert_eq!(count("host/mod.rs", "use super::rdma::Rdma;"), 1);
}

#[test]
fn state_is_only_a_facade() {
    let files = files(&sources()).into_iter().filter(|(_, code)| code.contains("impl State"));
    let files = Vec::from_iter(files.map(|(file, _)| file));
    let is_in_place = |file: &PathBuf| file.starts_with("api") || file.starts_with("device");
    assert!((1..=15).contains(&files.len()) && files.iter().all(is_in_place), "{files:?}");
}
