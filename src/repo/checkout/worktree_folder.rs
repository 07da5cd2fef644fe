//! The folders that hold a repository's worktrees, and who may use which.
//!
//! `<work dir>/<name>-<hash>/<number>/<name>` is a worktree, and `<number>.lock` says that it is taken.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::repo::folders::{entries, remove_free, take_free, try_lock};
use crate::repo::repository::Repo;
use crate::sys::files::remove_all;
use crate::sys::machine::cache_dir;
use crate::sys::paths::{self, Canonical};
use crate::sys::permissions::create_private_folder;

/// A numbered folder that is ours until this is dropped, or the process dies.
pub struct WorktreeFolder {
    pub path: PathBuf,
    /// Has the name of the user's tree, which some builds rely on.
    pub tree: PathBuf,
    lock: File,
}

impl WorktreeFolder {
    pub fn take(repo: &Repo, work_dir: Option<&Path>) -> Result<Self> {
        let pool = repo.worktrees_folder(work_dir);
        let (path, lock) = take_free(&pool).with_context(|| {
            let pool = pool.display();
            format!("cannot make a worktree in {pool}; name another --work-dir")
        })?;
        let tree = path.join(name(&repo.common_dir));
        Ok(Self { path, tree, lock })
    }

    /// Takes the lock again if someone has emptied the cache, and the lock's file with it.
    pub fn renew(&mut self) -> Result<()> {
        let path = self.path.with_extension("lock");
        if !path.exists() {
            create_private_folder(&self.path)?;
            self.lock = try_lock(&path)?.context("another search has taken this worktree")?;
        }
        Ok(())
    }

    /// Waits until no other worktree of this repository is being added or removed. git fails when
    /// it meets one that is half made.
    pub fn registry_lock(&self) -> Result<File> {
        create_private_folder(&self.path)?;
        let lock = File::create(self.path.with_file_name("registry.lock"))?;
        lock.lock()?;
        Ok(lock)
    }
}

impl Repo {
    /// Removes the worktrees that no search is using, and returns how many there were.
    pub fn remove_worktrees(&self, work_dir: Option<&Path>) -> Result<usize> {
        self.remove_pool(self.worktrees_folder(work_dir))
    }

    /// The same for those that were made in the cache before the repository was moved from `former`.
    pub fn remove_former_worktrees(&self, former: &Path) -> Result<usize> {
        self.remove_pool(cache_dir().join("worktrees").join(pool_name(former)))
    }

    fn remove_pool(&self, pool: PathBuf) -> Result<usize> {
        let pool = pool.canonical().unwrap_or(pool);
        remove_free(&pool, |in_use| {
            let is_removed = |tree: &Path| {
                tree.starts_with(&pool) && !in_use.iter().any(|folder| tree.starts_with(folder))
            };
            Ok(unregister_everywhere(&self.common_dir, &is_removed)?)
        })
    }

    /// Holds this repository's worktrees. All that is in it goes with the last of them.
    pub fn worktrees_folder(&self, work_dir: Option<&Path>) -> PathBuf {
        let base = match work_dir {
            Some(folder) => self.user_folder().join(folder),
            None => cache_dir().join("worktrees"),
        };
        base.join(pool_name(&self.common_dir))
    }
}

fn pool_name(common: &Path) -> OsString {
    let hash = Sha256::digest(common.as_os_str().as_encoded_bytes());
    let mut pool = name(common);
    pool.push(format!("-{}", hex::encode(&hash[..6])));
    pool
}

/// The name of the main tree, which is the same from each of the user's linked worktrees.
fn name(common: &Path) -> OsString {
    let name = match common.parent() {
        Some(tree) if common.ends_with(".git") => tree.file_name(),
        _ => common.file_stem(),
    };
    name.unwrap_or("tree".as_ref()).to_owned()
}

/// Makes a repository forget chosen worktrees. `git worktree prune` would also drop those of the
/// user's own that are on a disk which is not mounted.
pub fn unregister(common_dir: &Path, is_chosen: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    let registry = common_dir.join("worktrees");
    for entry in entries(&registry) {
        let link = fs::read(entry.join("gitdir")).unwrap_or_default();
        let link = paths::from_bytes(link.trim_ascii_end());
        if link.parent().is_some_and(is_chosen) {
            remove_all(&entry)?;
        }
    }
    // This only succeeds once it is empty.
    let _ = fs::remove_dir(registry);
    Ok(())
}

/// The same for the repository and for all its submodules.
fn unregister_everywhere(folder: &Path, is_chosen: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    let below: Vec<PathBuf> = if folder.join("HEAD").is_file() {
        unregister(folder, is_chosen)?;
        let linked = entries(&folder.join("worktrees"));
        linked.chain([folder.join("modules")]).collect()
    } else {
        // The name of a submodule may have slashes in it.
        entries(folder).collect()
    };
    let mut below = below.iter();
    below.try_for_each(|folder| unregister_everywhere(folder, is_chosen))
}
