//! Passes descriptors between the two sides out of band: through files, or in memory within one
//! process.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::program::Failure;

/// How the software device's descriptors begin. No other file is ever replaced.
const DESCRIPTOR_MAGIC: &[u8] = b"DPARSDSC";
const MAX_DESCRIPTOR_SIZE: u64 = 1 << 16;

/// Where descriptors are published, by path.
pub enum DescriptorStore {
    Files,
    /// For two sides in one process.
    Memory(Mutex<HashMap<PathBuf, Vec<u8>>>),
}

/// A file that this process made, and removes on drop. Its lock tells other processes that it is in
/// use.
pub struct DescriptorFile {
    path: PathBuf,
    file: File,
}

impl Drop for DescriptorFile {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path)
            && let Err(error) = fs::remove_file(&self.path)
        {
            log::warn!("cannot remove {}: {error}", self.path.display());
        }
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: io::Result<fs::Metadata>| {
        metadata.ok().map(|metadata| (metadata.dev(), metadata.ino()))
    };
    identity(file.metadata()).is_some_and(|ours| identity(fs::symlink_metadata(path)) == Some(ours))
}

/// Opens and reads a plain file. A pipe in its place must not block.
fn read(path: &Path, flags: i32) -> io::Result<(File, Vec<u8>)> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | flags).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    (&file).take(MAX_DESCRIPTOR_SIZE).read_to_end(&mut bytes)?;
    Ok((file, bytes))
}

/// Locks what a dead process left at `path`, so that it can be replaced.
fn claim_stale(path: &Path) -> io::Result<File> {
    if path.is_symlink() {
        return Err(io::Error::other("it is a symbolic link"));
    }
    let (file, bytes) = read(path, libc::O_NOFOLLOW)?;
    let why = match file.try_lock() {
        Err(TryLockError::WouldBlock) => "another dpa-rdma is using it. Is its --role the same?",
        _ if bytes.is_empty() || bytes.starts_with(DESCRIPTOR_MAGIC) => return Ok(file),
        _ => "it holds something else. Remove it, or choose another path",
    };
    Err(io::Error::other(why))
}

fn write(path: &Path, descriptor: &[u8]) -> io::Result<DescriptorFile> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    // A temporary file is readable by its owner only.
    let mut new = tempfile::Builder::new().prefix(".dpa-rdma-").tempfile_in(folder)?;
    new.write_all(descriptor)?;
    // A file system without locks loses only the warning about a second writer.
    new.as_file().try_lock().ok();
    let file = match new.persist_noclobber(path) {
        Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => {
            let _stale = claim_stale(path)?;
            taken.file.persist(path)?
        }
        placed => placed?,
    };
    Ok(DescriptorFile { path: path.into(), file })
}

impl DescriptorStore {
    /// Publishes a descriptor. If that makes a file, the file lasts as long as the returned value.
    pub fn publish(
        &self,
        path: &Path,
        descriptor: &[u8],
    ) -> Result<Option<DescriptorFile>, Failure> {
        if let Self::Memory(map) = self {
            map.lock().expect("no holder panics").insert(path.into(), descriptor.into());
            return Ok(None);
        }
        let failure = |error| Failure::Run(format!("cannot write {}: {error}", path.display()));
        write(path, descriptor).map(Some).map_err(failure)
    }

    /// The descriptor at `path`, if one has been published.
    pub fn lookup(&self, path: &Path) -> Result<Option<Vec<u8>>, Failure> {
        if let Self::Memory(map) = self {
            return Ok(map.lock().expect("no holder panics").get(path).cloned());
        }
        match read(path, 0) {
            Ok((_, bytes)) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Failure::Run(format!("cannot read {}: {error}", path.display()))),
        }
    }
}
