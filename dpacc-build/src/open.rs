//! The open toolchain: rustc, clang and lld make an image for the software device.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dpa_linker::{DeviceCall, Image, Input, Manifest, Tool};

use crate::c::{Clang, cmake};
use crate::error::{Error, Result, fresh_folder, invalid, prerequisites, read, with_path, write};
use crate::meta::Meta;
use crate::{Build, Toolchain, header, tools, zba};

/// An image, and the files that went into it.
pub(crate) struct Built {
    pub image: Image,
    pub sources: Vec<PathBuf>,
}

pub(crate) fn build(build: &Build, work: &Path) -> Result<Built> {
    let krate = build.krate()?;
    let objects = work.join("open");
    fresh_folder(&objects)?;
    let c_files = build.c_files();
    // Look for every tool first, so that a missing one is reported before anything is compiled.
    tools::lld()?;
    let clang = (!c_files.is_empty() || !build.cmake_projects.is_empty())
        .then(|| Clang::new(&objects, c_flags(build, &krate.workspace()?, &objects)?))
        .transpose()?;

    let (cargo, library) = krate.compile(Toolchain::Open, work)?;
    build.compile(cargo)?;
    let mut sources = prerequisites(&library.with_extension("d"))?;
    let mut meta = Meta::default();
    meta.read(&library)?;

    let mut inputs = Vec::new();
    if let Some(clang) = clang {
        write(&objects.join(header::NAME), header::generate(&meta)?)?;
        for (index, source) in c_files.iter().enumerate() {
            let object = objects.join(format!("{index}.o"));
            build.print_command(&clang.command(source, &object));
            build.warn(&clang.compile(source, &object).map_err(Error::into_diagnostics)?);
            sources.extend(prerequisites(&clang.dep_file())?);
            meta.read(&object)?;
            inputs.push(Input::File(object));
        }
        let libraries = cmake::build(build, &clang, work)?;
        sources.extend(libraries.sources);
        inputs.extend(libraries.archives.into_iter().map(Input::File));
        inputs.push(Input::File(clang.libc()?));
    }
    inputs.push(Input::File(library));
    sources.retain(|source| !source.starts_with(work));

    let manifest = Manifest { app: krate.app(), notifies: true, entries: meta.entries()? };
    let (link, elf) = link_command(&manifest, &inputs, &objects)?;
    build.run(link)?;
    let image = Image::new(manifest, read(&elf)?)?;
    build.warn_of_zba(&zba::in_linked(&image, &inputs, &c_files)?);
    Ok(Built { image, sources })
}

fn c_flags(build: &Build, workspace: &Path, objects: &Path) -> Result<Vec<OsString>> {
    let headers = Tool::new(tools::clang()?).arg("-print-resource-dir").read()?;
    let own = ["-O2", "-g", "-Wall", "-Wextra", "-fdebug-compilation-dir=.", "-include"]
        .map(OsString::from);
    let own = own.into_iter().chain([
        objects.join(header::NAME).into(),
        "-I".into(),
        objects.into(),
        prefix_map(workspace, ""),
        prefix_map(Path::new(headers.trim_end()), "clang/"),
        prefix_map(objects, "dpa/"),
    ]);
    Ok(own.chain(build.c_flags.iter().cloned()).collect())
}

/// The option that makes clang write `name` for `folder`, so that the image holds no local path.
fn prefix_map(folder: &Path, name: &str) -> OsString {
    let parts = ["-ffile-prefix-map=".into(), folder.join("").into(), format!("={name}").into()];
    parts.into_iter().collect::<Vec<OsString>>().join("".as_ref())
}

/// The command that links `inputs` in `work`, and where the executable will be.
pub(crate) fn link_command(
    manifest: &Manifest,
    inputs: &[Input],
    work: &Path,
) -> Result<(Tool, PathBuf)> {
    let names: Vec<_> = manifest.entries.iter().map(|entry| entry.name.as_str()).collect();
    let is_reserved = |name: &&&str| {
        ["memcpy", "memmove", "memset", "memcmp", "bcmp", "strlen"].contains(name)
            || DeviceCall::ALL.iter().any(|call| call.symbol() == **name)
    };
    if let Some(name) = names.iter().find(is_reserved) {
        return invalid(format!(
            "an entry cannot be called `{name}`: the device's library has that function"
        ));
    }
    let elf = work.join("image.elf");
    Ok((with_path(work, tools::lld()?.executable(inputs, &names, &elf))?, elf))
}
