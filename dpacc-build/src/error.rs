//! Why a build failed, and file operations whose errors name the file.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// The result of a build step.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a build failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tool is not installed.
    #[error("{what} is missing. To get it: {fix}")]
    Missing {
        /// The tool.
        what: String,
        /// The command that installs it.
        fix: String,
    },
    /// A tool failed.
    #[error(transparent)]
    Tool(#[from] dpa_linker::ToolError),
    /// A kernel does not compile. This is what the compiler wrote.
    #[error("the kernels do not compile for the DPA:\n\n{0}")]
    Compile(String),
    /// The DPA cannot run the linked image.
    #[error(transparent)]
    Image(#[from] dpa_linker::ImageError),
    /// A file could not be read or written.
    #[error("{}: {error}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        error: io::Error,
    },
    /// The sources or the settings are invalid. The text says why.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Reduces a compiler's failure to its diagnostics, without the command line. Other errors
    /// stay.
    pub(crate) fn into_diagnostics(self) -> Self {
        let Self::Tool(failure) = &self else { return self };
        // rustc warns that our `relax` target feature is unstable, and the user cannot fix that.
        let is_relax_warning = |paragraph: &&str| paragraph.contains("`-Ctarget-feature`: `relax`");
        let paragraphs: Vec<_> = failure
            .output()
            .split("\n\n")
            .filter(|paragraph| !is_relax_warning(paragraph))
            .collect();
        let text = paragraphs.join("\n\n");
        if text.contains("error") { Self::Compile(text) } else { self }
    }
}

pub(crate) fn invalid<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(why.into()))
}

/// Adds `path` to the error of a file operation.
pub(crate) fn with_path<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| Error::File { path: path.into(), error })
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    with_path(path, fs::read(path))
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    with_path(path, fs::read_to_string(path))
}

pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    with_path(path, fs::write(path, content))
}

pub(crate) fn make_folder(path: &Path) -> Result<()> {
    with_path(path, fs::create_dir_all(path))
}

/// Makes `path` an empty folder, so that nothing from an earlier build is used by mistake.
pub(crate) fn fresh_folder(path: &Path) -> Result<()> {
    if path.exists() {
        with_path(path, fs::remove_dir_all(path))?;
    }
    make_folder(path)
}

/// The paths in `folder`, sorted. A missing folder is an empty one.
pub(crate) fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The prerequisites of the first rule in a `.d` file, as compilers and cargo write them.
pub(crate) fn prerequisites(dep_file: &Path) -> Result<Vec<PathBuf>> {
    let text = read_text(dep_file)?.replace("\\\n", " ").replace("\\ ", "\0");
    let (_target, paths) =
        text.lines().next().and_then(|line| line.split_once(": ")).unwrap_or_default();
    Ok(paths.split_whitespace().map(|path| path.replace('\0', " ").into()).collect())
}
