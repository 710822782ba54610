//! The image that is checked in beside a crate, so that building the host needs no RISC-V tools.
//!
//! `image/sources.sha256` lists what the image was built from, as `sha256sum` would print it.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use dpa_linker::{DeviceCall, Image};
use sha2::{Digest, Sha256};

use crate::error::{Error, Result, make_folder, read, read_text, with_path, write};
use crate::open::Built;
use crate::{Build, c, header, meta};

/// The name in that list for the digest of this crate's own inputs, such as the linker script.
const TOOLKIT: &str = "(dpacc-build)";

/// The stored image of a [`Build`].
pub(crate) struct Stored<'a>(pub &'a Build);

fn hash(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// `path` as seen from `base`. Both are canonical.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

impl Stored<'_> {
    pub fn folder(&self) -> PathBuf {
        self.0.folder.join("image")
    }

    pub fn path(&self) -> PathBuf {
        self.folder().join("kernels.dpa")
    }

    fn digest_file(&self) -> PathBuf {
        self.folder().join("sources.sha256")
    }

    pub fn load(&self) -> Result<Image> {
        Image::parse(&read(&self.path())?).map_err(|error| {
            Error::Invalid(format!(
                "{}: {error}. To rebuild it: {}",
                self.path().display(),
                self.0.refresh_command
            ))
        })
    }

    /// The digest of the settings, the set of C files and all that the kernels are built against.
    fn toolkit_digest(&self) -> Result<String> {
        let for_device = |name: &str| {
            name.contains("dev") && name != "doca_dev.h"
                || name.contains("libc")
                || name == "dpaintrin.h"
        };
        let headers = dpa_abi::HEADERS.iter().filter(|(name, _)| for_device(name));
        let calls: Vec<_> = DeviceCall::ALL.iter().map(|call| call.symbol()).collect();
        let c_files: Vec<_> =
            self.0.c_files().iter().map(|file| relative(file, &self.0.folder)).collect();
        let prelude = header::generate(&meta::Meta::default())?;
        let fixed = (dpa_linker::SCRIPT, c::LIBC, c::FLAGS, crate::rust::PROFILE, calls, prelude);
        let settings = format!("{:?}", (&self.0.c_flags, &self.0.cmake_projects));
        // The digest must not change when the crate's folder is moved.
        let settings = settings.replace(&*self.0.folder.to_string_lossy(), ".");
        Ok(hash(format!("{:?}", (fixed, headers.collect::<Vec<_>>(), c_files, settings))))
    }

    pub fn save(&self, Built { image, sources }: &Built) -> Result<()> {
        let base = with_path(&self.0.folder, self.0.folder.canonicalize())?;
        let sources = sources
            .iter()
            .map(|source| Ok(relative(&with_path(source, source.canonicalize())?, &base)));
        let mut list = format!("{}  {TOOLKIT}\n", self.toolkit_digest()?);
        for source in sources.collect::<Result<BTreeSet<_>>>()? {
            list += &format!("{}  {}\n", hash(read(&base.join(&source))?), source.display());
        }
        make_folder(&self.folder())?;
        write(&self.path(), image.to_bytes())?;
        write(&self.digest_file(), list)
    }

    /// The hash and the name of each listed source.
    fn listed(&self) -> Result<Vec<(String, String)>> {
        let text = read_text(&self.digest_file())?;
        Ok(text
            .lines()
            .filter_map(|line| line.split_once("  "))
            .map(|(sum, name)| (sum.into(), name.into()))
            .collect())
    }

    pub fn sources(&self) -> Result<Vec<PathBuf>> {
        let files = self.listed()?.into_iter().filter(|(_, name)| name != TOOLKIT);
        Ok(files.map(|(_, name)| self.0.folder.join(name)).collect())
    }

    /// Names something that has changed since the image was built.
    pub fn changed(&self) -> Result<Option<String>> {
        let listed = self.listed()?;
        if listed.first() != Some(&(self.toolkit_digest()?, TOOLKIT.into())) {
            return Ok(Some("the set of C files or the build settings".into()));
        }
        let differs = |(sum, name): &(String, String)| {
            read(&self.0.folder.join(name)).map(hash).ok().as_ref() != Some(sum)
        };
        Ok(listed.into_iter().skip(1).find(differs).map(|(_, name)| name))
    }
}
