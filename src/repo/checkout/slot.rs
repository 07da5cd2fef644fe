//! The folders that hold a repository's worktrees, and who may use which.
//!
//! `<work dir>/<name>-<hash>/<number>/<name>` is a worktree, and `<number>.lock` says that it is taken.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::repo::git::to_path;
use crate::repo::{Repo, cache_dir, entries};

/// A numbered folder that is ours until this is dropped, or the process dies.
pub struct Slot {
    pub folder: PathBuf,
    /// Has the name of the user's tree, which some builds rely on.
    pub tree: PathBuf,
    lock: File,
}

impl Slot {
    pub fn take(repo: &Repo, work_dir: Option<&Path>) -> Result<Self> {
        let pool = pool(repo, work_dir);
        let take = || -> io::Result<Self> {
            create_private(&pool)?;
            let pool = pool.canonicalize()?;
            let mut number = 0;
            loop {
                let folder = pool.join(number.to_string());
                if let Some(lock) = try_lock(&folder.with_extension("lock"))? {
                    let tree = folder.join(name(repo));
                    return Ok(Self { folder, tree, lock });
                }
                number += 1;
            }
        };
        take().with_context(|| {
            let pool = pool.display();
            format!("cannot make a worktree in {pool}; name another --work-dir")
        })
    }

    /// Takes the lock again if someone has emptied the cache, and the lock's file with it.
    pub fn renew(&mut self) -> Result<()> {
        let path = self.folder.with_extension("lock");
        if !path.exists() {
            create_private(&self.folder)?;
            self.lock = try_lock(&path)?.context("another search has taken this worktree")?;
        }
        Ok(())
    }

    /// Waits until no other worktree of this repository is being added or removed. git fails when
    /// it meets one that is half made.
    pub fn registry_lock(&self) -> Result<File> {
        create_private(&self.folder)?;
        let lock = File::create(self.folder.with_file_name("registry.lock"))?;
        lock.lock()?;
        Ok(lock)
    }
}

impl Repo {
    /// Removes the worktrees that no search is using, and returns how many there were.
    pub fn remove_worktrees(&self, work_dir: Option<&Path>) -> Result<usize> {
        let pool = pool(self, work_dir);
        let pool = pool.canonicalize().unwrap_or(pool);
        let is_slot = |path: &PathBuf| {
            let name = path.file_name().and_then(|name| name.to_str());
            name.is_some_and(|name| name.parse::<usize>().is_ok())
        };
        let mut removed = 0;
        let mut busy = Vec::new();
        let mut locks = Vec::new();
        for folder in entries(&pool).filter(is_slot) {
            match try_lock(&folder.with_extension("lock"))? {
                Some(lock) => locks.push(lock),
                None => {
                    busy.push(folder);
                    continue;
                }
            }
            remove(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
            removed += 1;
        }
        let is_removed = |tree: &Path| {
            tree.starts_with(&pool) && !busy.iter().any(|folder| tree.starts_with(folder))
        };
        unregister_everywhere(&self.common_dir, &is_removed)?;
        if busy.is_empty() {
            remove(&pool)?;
        }
        Ok(removed)
    }
}

fn pool(repo: &Repo, work_dir: Option<&Path>) -> PathBuf {
    let base = match work_dir {
        Some(folder) => repo.user_folder().join(folder),
        None => cache_dir().join("worktrees"),
    };
    let hash = Sha256::digest(repo.common_dir.as_os_str().as_encoded_bytes());
    let mut pool = name(repo);
    pool.push(format!("-{}", hex::encode(&hash[..6])));
    base.join(pool)
}

/// The name of the main tree, which is the same from each of the user's linked worktrees.
fn name(repo: &Repo) -> OsString {
    let common = &repo.common_dir;
    let name = match common.parent() {
        Some(tree) if common.ends_with(".git") => tree.file_name(),
        _ => common.file_stem(),
    };
    name.unwrap_or("tree".as_ref()).to_owned()
}

/// Others on the machine have no business with the user's code, nor with the scripts that run here.
fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    builder.recursive(true).mode(0o700).create(folder)
}

/// Locks a file; `None` if another process or thread holds it.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = File::create(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Makes a repository forget chosen worktrees. `git worktree prune` would also drop those of the
/// user's own that are on a disk which is not mounted.
pub fn unregister(common_dir: &Path, is_chosen: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    let registry = common_dir.join("worktrees");
    for entry in entries(&registry) {
        let link = fs::read(entry.join("gitdir")).unwrap_or_default();
        let link = to_path(link.trim_ascii_end());
        if link.parent().is_some_and(is_chosen) {
            remove(&entry)?;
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

/// Removes whatever is at `path`, if anything is.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    }
}

/// Opens up folders that a build left read-only, as Go and Bazel do.
pub fn make_writable(folder: &Path) {
    if let Ok(found) = folder.symlink_metadata()
        && found.is_dir()
    {
        let mode = found.permissions().mode() | 0o700;
        // Whatever needed this reports the failure.
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(mode));
        entries(folder).for_each(|entry| make_writable(&entry));
    }
}
