//! Moving a submodule of the user's out of their tree while a commit has ordinary files in its
//! place. It is moved whole, so that its untracked files and its repository come back with it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::edits::remove_files;
use super::head::StartingPoint;
use super::rescue::rescue;
use super::untestable::Untestable;
use crate::repo::repository::Repo;
use crate::sys::permissions::create_private_folder;

pub struct MovedSubmodules<'a> {
    pub repo: &'a Repo,
    pub start: &'a StartingPoint,
}

impl MovedSubmodules<'_> {
    pub fn folder(&self) -> PathBuf {
        self.repo.rescue_folder().join("submodules")
    }

    /// The submodules that are out of the tree.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let is_moved = |path: &&Path| self.folder().join(path).join(".git").exists();
        self.start.submodule_paths().filter(is_moved)
    }

    /// Moves aside the submodules that stand where `files` are to be written.
    pub fn move_aside_for(&self, files: &[PathBuf]) -> Result<()> {
        for path in self.start.submodule_paths() {
            let (from, to) = (self.repo.git.root().join(path), self.folder().join(path));
            let collides = |file: &PathBuf| file.starts_with(path) || path.starts_with(file);
            if from.join(".git").exists() && files.iter().any(collides) {
                create_private_folder(&self.repo.rescue_folder())
                    .and_then(|()| move_folder(&from, &to))
                    .map_err(|error| {
                        let path = path.display();
                        Untestable(format!("your submodule {path} is in its way, and cannot be moved aside ({error})"))
                    })?;
            }
        }
        Ok(())
    }

    /// Sets aside what runs have left where `tree` has a submodule that was moved aside.
    pub fn make_room(&self, tree: &str) -> Result<()> {
        let git = &self.repo.git;
        for path in self.paths() {
            if self.is_submodule_in(tree, path)? {
                let left = git.run(["ls-files", "-z", "-o", "--"]).literal();
                let left = left.arg(path).paths()?;
                rescue(self.repo, &left)?;
                remove_files(git, &left)?;
            }
        }
        Ok(())
    }

    /// Brings back the submodules that `tree`, which is checked out, has.
    pub fn bring_back(&self, tree: &str) -> Result<()> {
        for path in self.paths() {
            if self.is_submodule_in(tree, path)? {
                let (from, to) = (self.folder().join(path), self.repo.git.root().join(path));
                move_folder(&from, &to).with_context(|| {
                    let (path, from) = (path.display(), from.display());
                    format!("cannot bring back the submodule {path} from {from}")
                })?;
            }
        }
        Ok(())
    }

    fn is_submodule_in(&self, tree: &str, path: &Path) -> Result<bool> {
        let entry = self.repo.git.run(["ls-tree", tree, "--"]).literal();
        Ok(entry.arg(path).bytes()?.starts_with(b"160000"))
    }
}

/// Fails if `to` holds anything.
fn move_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    fs::remove_dir(to)?;
    fs::rename(from, to)
}
