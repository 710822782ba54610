//! Builds C libraries that are CMake projects, for the DPA.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Clang;
use crate::error::{Error, Result, fresh_folder, invalid, list, read_text, write};
use crate::{Build, tools};

#[derive(Default)]
pub(crate) struct Libraries {
    pub archives: Vec<PathBuf>,
    pub sources: Vec<PathBuf>,
}

/// Every file under `folder`, except what is hidden.
fn files(folder: &Path) -> Vec<PathBuf> {
    let is_visible =
        |path: &PathBuf| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    list(folder)
        .into_iter()
        .filter(is_visible)
        .flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] })
        .collect()
}

/// Quotes `word` as a CMake bracket argument, inside which nothing needs escaping.
fn bracketed(word: impl AsRef<OsStr>) -> String {
    format!("[==[{}]==]", word.as_ref().display())
}

fn toolchain_file(build: &Build, clang: &Clang) -> Result<String> {
    let include = clang.work.join("include");
    let folders = [include.join(dpa_abi::DEVICE_LIBC), include]
        .map(|folder| bracketed(format!("-isystem{}", folder.display())));
    let prefix_maps = clang.flags.iter().filter(|flag| {
        ["-ffile-prefix-map", "-fdebug-comp"]
            .iter()
            .any(|prefix| flag.to_string_lossy().starts_with(prefix))
    });
    let flags = super::FLAGS.iter().filter(|flag| !flag.starts_with("-D__dpa_")).map(bracketed);
    let flags: Vec<_> =
        flags.chain(folders).chain(prefix_maps.chain(&build.c_flags).map(bracketed)).collect();
    let archiver =
        tools::which(std::env::var_os("AR").unwrap_or("ar".into())).unwrap_or("ar".into());
    Ok(format!(
        "set(CMAKE_SYSTEM_NAME Generic)\n\
         set(CMAKE_SYSTEM_PROCESSOR riscv64)\n\
         set(CMAKE_C_COMPILER {})\n\
         set(CMAKE_C_COMPILER_TARGET riscv64-unknown-elf)\n\
         set(CMAKE_AR {} CACHE FILEPATH \"\")\n\
         set(CMAKE_RANLIB \":\" CACHE FILEPATH \"\")\n\
         set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)\n\
         set(BUILD_SHARED_LIBS OFF CACHE BOOL \"\")\n\
         set(BUILD_TESTING OFF CACHE BOOL \"\")\n\
         add_compile_options({})\n",
        bracketed(&clang.program),
        bracketed(archiver),
        flags.join(" ")
    ))
}

pub(crate) fn build(build: &Build, clang: &Clang, work: &Path) -> Result<Libraries> {
    let mut libraries = Libraries::default();
    for (index, project) in build.cmake_projects.iter().enumerate() {
        if !project.join("CMakeLists.txt").exists() {
            return invalid(format!("{} has no CMakeLists.txt", project.display()));
        }
        let program = std::env::var_os("CMAKE").unwrap_or("cmake".into());
        tools::which(program).ok_or(Error::Missing {
            what: "CMake".into(),
            fix: "sudo apt-get install cmake make".into(),
        })?;
        let folder = work.join(format!("cmake-{index}"));
        let text = toolchain_file(build, clang)?;
        let toolchain = folder.join("dpa.cmake");
        // CMake caches the toolchain, so a changed one needs an empty build folder.
        if read_text(&toolchain).ok().as_ref() != Some(&text) {
            fresh_folder(&folder)?;
            write(&toolchain, text)?;
        }
        let host = tools::Rustc::find()?.host;
        let mut config = cmake::Config::new(project);
        config
            .out_dir(&folder)
            .host(&host)
            .target(&host)
            .profile("RelWithDebInfo")
            .build_target("all");
        config
            .define("CMAKE_TOOLCHAIN_FILE", &toolchain)
            .define("CMAKE_C_FLAGS", "")
            .no_default_flags(true);
        // The `cmake` crate asks `cc` for the host's compiler. Outside a build script, `cc` needs
        // these settings.
        let mut compiler = cc::Build::new();
        compiler.opt_level(2).debug(false).cargo_metadata(false);
        config.init_c_cfg(compiler.clone()).init_cxx_cfg(compiler);
        let built = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| config.build()));
        let built = built.or_else(|_| {
            invalid(format!("CMake could not build {} for the DPA", project.display()))
        })?;
        let is_library = |file: &PathBuf| {
            file.extension() == Some("a".as_ref()) && !file.iter().any(|part| part == "CMakeFiles")
        };
        let archives: Vec<_> = files(&built).into_iter().filter(is_library).collect();
        if archives.is_empty() {
            return invalid(format!("{} makes no static library", project.display()));
        }
        libraries.archives.extend(archives);
        libraries.sources.extend(files(project));
    }
    Ok(libraries)
}
