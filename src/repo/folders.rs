//! Numbered folders that one process at a time may use: `<pool>/<number>`, and `<number>.lock`.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::sys::files::{remove_all, remove_locked};
use crate::sys::paths::Canonical;
use crate::sys::permissions::create_private_folder;

/// The paths in a folder; none if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// Locks a file; `None` if another process or thread holds it.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = File::options()
        .create(true)
        .write(true)
        .truncate(false)
        .open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// The first folder of `pool` that is not in use, and its lock. The folder may not exist yet.
pub fn take_free(pool: &Path) -> io::Result<(PathBuf, File)> {
    create_private_folder(pool)?;
    let pool = pool.canonical()?;
    let mut number = 0;
    loop {
        let folder = pool.join(number.to_string());
        if let Some(lock) = try_lock(&folder.with_extension("lock"))? {
            return Ok((folder, lock));
        }
        number += 1;
    }
}

/// Removes the folders of `pool` that are not in use, and the pool itself if none is. Their locks
/// are held while `forget` is told which are still in use. Returns how many were removed.
pub fn remove_free(pool: &Path, forget: impl FnOnce(&[PathBuf]) -> Result<()>) -> Result<usize> {
    let is_numbered = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| name.parse::<usize>().is_ok())
    };
    let failure = |path: &Path| format!("cannot remove {}", path.display());
    let (mut locks, mut in_use) = (Vec::new(), Vec::new());
    for folder in entries(pool).filter(is_numbered) {
        match try_lock(&folder.with_extension("lock"))? {
            Some(lock) => {
                remove_all(&folder).with_context(|| failure(&folder))?;
                locks.push(lock);
            }
            None => in_use.push(folder),
        }
    }
    forget(&in_use)?;
    let removed = locks.len();
    if in_use.is_empty() {
        remove_locked(pool, locks).with_context(|| failure(pool))?;
    }
    Ok(removed)
}
