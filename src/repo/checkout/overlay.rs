//! What is laid over every commit: hot fixes and pinned files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sys::files::FileCopy;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overlay {
    /// Their paths are relative to the top.
    pub pins: Vec<FileCopy>,
    pub patches: Vec<Vec<u8>>,
    pub cherry_picks: Vec<String>,
    /// Whether ignored files are removed at each change of commit.
    pub clean: bool,
}

/// Writes a pinned file below `root`, unless it is there already.
pub fn write_pin(root: &Path, pin: &FileCopy) -> Result<()> {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    ensure!(
        pin.path.components().all(is_plain),
        "cannot pin {}: it is outside the repository",
        pin.path.display()
    );
    let path = root.join(&pin.path);
    let write = || -> std::io::Result<()> {
        // A commit may have a link or a file where the pin needs a folder. Writing through a link
        // could reach outside the worktree.
        let folders: Vec<&Path> = pin.path.ancestors().skip(1).collect();
        for folder in folders.iter().rev().skip(1).map(|folder| root.join(folder)) {
            if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(folder)?;
            }
        }
        if is_in_place(&path, pin) {
            return Ok(());
        }
        super::slot::remove(&path)?;
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(&path, &pin.bytes)?;
        let mode = if pin.executable { 0o755 } else { 0o644 };
        fs::set_permissions(&path, fs::Permissions::from_mode(mode))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Whether the file at `path` is just as it was pinned.
pub fn is_in_place(path: &Path, pin: &FileCopy) -> bool {
    path.symlink_metadata().is_ok_and(|found| {
        found.is_file() && (found.permissions().mode() & 0o100 != 0) == pin.executable
    }) && fs::read(path).is_ok_and(|bytes| bytes == pin.bytes)
}
