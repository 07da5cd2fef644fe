//! Temporary folders that do not outlive a kill for long.
//!
//! Each holds a lock while it is in use. The system releases the locks of a killed process, so the
//! next process can tell which folders were abandoned, and removes them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::files::remove_all;
use super::permissions;

const PREFIX: &str = "git-culprit-scratch-";
const LOCK: &str = "lock";

/// An empty folder that only its owner can reach. It is removed when dropped.
pub struct Scratch {
    path: PathBuf,
    _lock: File,
    _outer: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(remove_abandoned);
        Self::create_in(&std::env::temp_dir())
            .context("cannot make a temporary folder. Set TMPDIR to a folder that has room")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn create_in(parent: &Path) -> std::io::Result<Self> {
        let outer = permissions::temporary(0o700)
            .prefix(PREFIX)
            .tempdir_in(parent)?;
        // The lock gets its name once it is held, so that no sweep finds it free.
        let lock = tempfile::NamedTempFile::new_in(outer.path())?;
        lock.as_file().lock()?;
        let lock = lock.persist(outer.path().join(LOCK))?;
        let path = outer.path().join("files");
        permissions::create_private_folder(&path)?;
        Ok(Self {
            path,
            _lock: lock,
            _outer: outer,
        })
    }
}

/// Removes the temporary folders of processes that were killed.
pub fn remove_abandoned() {
    remove_abandoned_in(&std::env::temp_dir());
}

fn remove_abandoned_in(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let lock = entry.path().join(LOCK);
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && lock.is_file()
            && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            tracing::debug!(folder = ?entry.path(), "removing an abandoned temporary folder");
            // Another user's folder stays, and is theirs to remove.
            let _ = remove_all(&entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let used = Scratch::create_in(parent.path()).unwrap();
        let [abandoned, foreign] = [&format!("{PREFIX}killed"), "foreign"].map(|name| {
            let folder = parent.path().join(name);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join(LOCK), "").unwrap();
            folder
        });
        remove_abandoned_in(parent.path());
        assert!(used.path().exists() && foreign.exists() && !abandoned.exists());
    }
}
