//! What is laid over every commit: hot fixes and pinned files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sys::files::{FileCopy, remove_all};
use crate::sys::paths::symlink;
use crate::sys::permissions::{is_executable, make_private, set_executable};

/// The start of 1990. Some tools take an earlier time for a missing file.
const LONG_AGO: Duration = Duration::from_secs(631_152_000);

/// All paths are relative to the top.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overlay {
    pub pins: Vec<FileCopy>,
    /// The pinned files that only their owner may read.
    pub private: BTreeSet<PathBuf>,
    /// Pinned symbolic links, and their targets.
    pub symlinks: BTreeMap<PathBuf, PathBuf>,
    /// Pinned folders with nothing in them. A nested repository needs some.
    pub empty_folders: BTreeSet<PathBuf>,
    pub patches: Vec<Vec<u8>>,
    pub cherry_picks: Vec<String>,
    /// Whether ignored files are removed at each change of commit.
    pub clean: bool,
}

impl Overlay {
    pub fn pinned_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let files = self.pins.iter().map(|pin| &pin.path);
        files.chain(self.symlinks.keys()).chain(&self.empty_folders)
    }

    /// Writes the chosen pins below `root`.
    pub fn write_pins(&self, root: &Path, is_chosen: impl Fn(&Path) -> bool) -> Result<()> {
        for pin in self.pins.iter().filter(|pin| is_chosen(&pin.path)) {
            write_pin(root, pin)?;
            if self.private.contains(&pin.path) {
                make_private(&root.join(&pin.path))?;
            }
        }
        for (path, target) in self.symlinks.iter().filter(|(path, _)| is_chosen(path)) {
            let link = Self::make_way(root, path)?;
            if link.read_link().ok().as_ref() != Some(target) {
                let written = remove_all(&link).and_then(|()| symlink(target, &link));
                written.with_context(|| format!("cannot write {}", link.display()))?;
            }
        }
        for path in self.empty_folders.iter().filter(|path| is_chosen(path)) {
            Self::make_way(root, &path.join("any"))?;
        }
        Ok(())
    }

    /// Writes a file below `root`, never through a link, unless it is there already.
    pub fn write_file(root: &Path, file: &FileCopy) -> Result<()> {
        write_pin(root, file)
    }

    /// Creates the folders that lead from `root` to `path`, and returns the whole path.
    ///
    /// A commit may have a link or a file where a folder is needed. It is removed, since writing
    /// through a link could reach outside the worktree.
    pub fn make_way(root: &Path, path: &Path) -> Result<PathBuf> {
        let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        ensure!(
            path.components().all(is_plain),
            "cannot write {}: it is outside the repository",
            path.display()
        );
        let mut folder = root.to_owned();
        for part in path.parent().into_iter().flatten() {
            folder.push(part);
            if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let made = remove_all(&folder).and_then(|()| fs::create_dir_all(&folder));
                made.with_context(|| format!("cannot make {}", folder.display()))?;
            }
        }
        Ok(root.join(path))
    }
}

/// Writes a pinned file below `root`, unless it is there already.
pub fn write_pin(root: &Path, pin: &FileCopy) -> Result<()> {
    let path = Overlay::make_way(root, &pin.path)?;
    if is_in_place(&path, pin) {
        return Ok(());
    }
    let write = || {
        let mut file = fs::File::create(&path)?;
        file.write_all(&pin.bytes)?;
        // A build would take a newly written program for up to date, and not make the commit's own.
        if pin.is_compiled() {
            file.set_modified(UNIX_EPOCH + LONG_AGO)?;
        }
        Ok(())
    };
    remove_all(&path)
        .and_then(|()| write())
        .and_then(|()| set_executable(&path, pin.executable))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Whether the file at `path` is just as it was pinned.
pub fn is_in_place(path: &Path, pin: &FileCopy) -> bool {
    let found = path.symlink_metadata();
    found.is_ok_and(|found| found.is_file() && is_executable(&found) == pin.executable)
        && fs::read(path).is_ok_and(|bytes| bytes == pin.bytes)
}
