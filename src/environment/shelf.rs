//! Keeping a worktree's dependencies beside it while its commit changes.
//!
//! git would remove them under `--clean`, and at any commit that does not ignore them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::repo::Overlay;
use crate::sys::files::{remove_all, write_atomically};
use crate::sys::paths::{Canonical, to_bytes};

/// Lists what is in the worktree, so that a later search does not take it for part of a build.
const LIST: &str = "placed.json";

pub struct Shelf {
    root: PathBuf,
    folder: PathBuf,
    placed: BTreeSet<PathBuf>,
}

impl Shelf {
    pub fn beside(root: &Path) -> Self {
        let folder = root.with_file_name(".dependencies");
        let list = fs::read(folder.join(LIST)).unwrap_or_default();
        Self {
            root: root.into(),
            placed: serde_json::from_slice(&list).unwrap_or_default(),
            folder,
        }
    }

    pub fn placed(&self) -> impl Iterator<Item = &PathBuf> {
        self.placed.iter()
    }

    /// Whether `path` was placed in the worktree, and is still there.
    pub fn is_placed(&self, path: &Path) -> bool {
        self.placed.contains(path) && self.is_in_worktree(path)
    }

    /// Takes all that was placed out of the worktree.
    pub fn take_back(&mut self) -> Result<()> {
        if self.placed.is_empty() {
            return Ok(());
        }
        for path in self.placed.iter().filter(|path| self.is_in_worktree(path)) {
            replace(&self.root.join(path), &self.place_of(path))?;
        }
        self.placed.clear();
        self.save()
    }

    /// Gives `path` of the worktree what was last there. Returns whether that was still kept.
    pub fn place(&mut self, path: &Path) -> Result<bool> {
        self.adopt(path)?;
        let (kept, target) = (self.place_of(path), Overlay::make_way(&self.root, path)?);
        let is_kept = kept.symlink_metadata().is_ok();
        if is_kept {
            replace(&kept, &target)?;
        }
        Ok(is_kept)
    }

    /// Counts what is at `path` in the worktree as placed.
    pub fn adopt(&mut self, path: &Path) -> Result<()> {
        self.placed.insert(path.into());
        self.save()
    }

    /// A probe may have put a link in place of a folder on the way.
    fn is_in_worktree(&self, path: &Path) -> bool {
        let path = self.root.join(path);
        let is_real = |folder: &Path| folder.canonical().is_ok_and(|real| real == folder);
        path.symlink_metadata().is_ok() && path.parent().is_some_and(is_real)
    }

    fn place_of(&self, path: &Path) -> PathBuf {
        self.folder
            .join(hex::encode(&Sha256::digest(to_bytes(path))[..8]))
    }

    fn save(&self) -> Result<()> {
        let list = serde_json::to_vec(&self.placed).context("a path is not UTF-8")?;
        write_atomically(&self.folder.join(LIST), &list)
    }
}

fn replace(from: &Path, to: &Path) -> Result<()> {
    let moved = (to.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| remove_all(to))
        .and_then(|()| fs::rename(from, to));
    moved.with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}
