//! The profile's file, which one process owns and replaces whole.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub struct ProfileFile {
    pub path: PathBuf,
    /// The file that has the name now, which is locked against other processes. A pipe or a device has none.
    locked: Option<File>,
}

impl ProfileFile {
    /// Returns `None` if another process is writing its profile there.
    pub fn claim(path: &Path) -> io::Result<Option<Self>> {
        if fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir()) {
            return Ok(Some(Self { path: std::path::absolute(path)?, locked: None }));
        }
        let file = File::options().append(true).create(true).open(path)?;
        // A file system without locks leaves the choice of names to the user.
        let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        // Its owner may have replaced it since it was opened.
        let is_free = !is_taken && file.metadata()?.ino() == fs::metadata(path)?.ino();
        let path = fs::canonicalize(path)?;
        Ok(is_free.then_some(Self { path, locked: Some(file) }))
    }

    /// Whether it can be written more than once.
    pub fn is_regular(&self) -> bool {
        self.locked.is_some()
    }

    /// A reader, or a kill, finds either the old text or the new.
    pub fn replace(&mut self, text: &str) -> io::Result<()> {
        let Some(locked) = &mut self.locked else { return fs::write(&self.path, text) };
        let temporary = self.path.with_file_name(format!(".dpa-profile-{}", std::process::id()));
        let replace = |mut file: File| {
            file.try_lock().ok();
            file.write_all(text.as_bytes())?;
            fs::rename(&temporary, &self.path).map(|()| file)
        };
        let replaced = File::create(&temporary).and_then(replace);
        *locked = replaced.inspect_err(|_| _ = fs::remove_file(&temporary))?;
        Ok(())
    }
}
