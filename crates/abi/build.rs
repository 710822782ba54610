//! Lists the headers, so that the library can carry them.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn collect(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => collect(&path, found)?,
            path => found.push(path),
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=include");
    let include = env::current_dir()?.join("include");
    let mut headers = Vec::new();
    collect(&include, &mut headers)?;
    headers.sort();
    let row = |path: &PathBuf| {
        format!("({:?}, include_str!({path:?})),", path.strip_prefix(&include).unwrap_or(path))
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("headers.rs"), format!("&[{}]", headers.iter().map(row).collect::<String>()))
}
