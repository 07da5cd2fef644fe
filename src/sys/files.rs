//! Reading, copying and replacing files.

use std::fs::{self, File};
use std::io::ErrorKind::{DirectoryNotEmpty, NotFound, ResourceBusy};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::paths::Canonical;
use super::permissions;

/// Refuses a file of more than `limit` bytes, without reading the rest of it.
pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{} is over the limit of {} MiB",
        path.display(),
        limit >> 20
    );
    Ok(bytes)
}

/// Replaces `path` so that a reader, or a kill, sees the old bytes or the new and nothing between.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let (target, mode) = match fs::metadata(path) {
            // Renaming over a device or a pipe, such as /dev/stdout, would replace it.
            Ok(existing) if !existing.is_file() => return fs::write(path, bytes),
            Ok(existing) => (path.canonical()?, permissions::mode(&existing)),
            Err(error) if error.kind() == NotFound => (std::path::absolute(path)?, 0o666),
            Err(error) => return Err(error),
        };
        let folder = target.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        let mut file = permissions::temporary(mode).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.persist(&target)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Removes whatever is at `path`, if anything is. Links are not followed.
pub fn remove_all(path: &Path) -> std::io::Result<()> {
    let remove = || match path.symlink_metadata() {
        Err(error) if error.kind() == NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        // Windows takes a link to a folder for a folder.
        Ok(found) if cfg!(windows) && found.is_symlink() => {
            fs::remove_file(path).or_else(|_| fs::remove_dir(path))
        }
        _ => fs::remove_file(path),
    };
    remove().or_else(|_| {
        permissions::make_writable(path);
        remove()
    })
}

/// Removes a folder that holds the files of these `locks`. Windows and NFS keep a removed file in
/// its folder while it is open, so they are closed before the folder itself goes.
pub fn remove_locked(folder: &Path, locks: impl IntoIterator<Item = File>) -> std::io::Result<()> {
    let mut entries = match folder.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?,
        Err(error) if error.kind() != NotFound => return Err(error),
        // It is gone, or it is a link, which is not followed.
        _ => return Ok(()),
    };
    // The locks guard the subfolders, which therefore go first.
    entries.sort_by_key(|entry| entry.path().is_file());
    for entry in entries {
        remove_all(&entry.path())?;
    }
    drop(locks);
    match fs::remove_dir(folder) {
        // Another process has begun to use it, or has removed it. A mount point stays, empty.
        Err(error) if matches!(error.kind(), DirectoryNotEmpty | NotFound | ResourceBusy) => Ok(()),
        result => result,
    }
}

/// A file's bytes, and the relative path at which to write them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileCopy {
    pub path: PathBuf,
    #[serde(with = "crate::sys::base64")]
    pub bytes: Vec<u8>,
    pub executable: bool,
}

impl FileCopy {
    pub fn is_compiled(&self) -> bool {
        self.executable && self.bytes.contains(&0)
    }

    /// Reads the file at `source`, to be written at `path`.
    pub fn read(source: &Path, path: PathBuf) -> Result<Self> {
        let context = || format!("cannot read {}", source.display());
        Ok(Self {
            path,
            bytes: fs::read(source).with_context(context)?,
            executable: permissions::is_executable(&source.metadata().with_context(context)?),
        })
    }

    /// Writes the file under `folder`, and returns where.
    pub fn write_in(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join(&self.path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, &self.bytes))
            .and_then(|()| permissions::set_executable(&path, self.executable))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}
