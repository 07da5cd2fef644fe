//! What `--setup` has installed, kept for each content of its key files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::copying::{Copier, Rewritten};
use super::lock_files::{is_usual_key, required_by};
use super::plan::Setup;
use super::relocation::Moves;
use crate::sys::files::{remove_all, write_atomically};
use crate::sys::locks::{lock_file, wait_for};
use crate::sys::paths::to_bytes;
use crate::sys::permissions::create_private_folder;

/// More than one search of a thousand commits can need.
const MOST_ENTRIES: usize = 16;

/// Written last, so an entry that lacks it was cut short.
const CONTENTS: &str = "contents.json";

impl Setup {
    /// Names what the command would install in the checkout at `root`, which has these `files`.
    pub fn key<'a>(&self, root: &Path, files: impl Iterator<Item = &'a PathBuf>) -> String {
        let patterns = Vec::from_iter(self.keys.iter().flat_map(|key| glob::Pattern::new(key)));
        let is_key = |file: &&PathBuf| {
            let is_named = |path| patterns.iter().any(|pattern| pattern.matches_path(path));
            self.has_usual_keys && is_usual_key(file) || file.ancestors().any(is_named)
        };
        let mut digest = Sha256::new();
        let machine = [std::env::consts::OS, std::env::consts::ARCH];
        for part in [&self.command, &self.context, &machine.concat()] {
            digest.update(Sha256::digest(part));
        }
        for file in files.filter(is_key) {
            let bytes = fs::read(root.join(file)).unwrap_or_default();
            digest.update(Sha256::digest(to_bytes(file)));
            digest.update(Sha256::digest(required_by(file, &bytes)));
        }
        hex::encode(&digest.finalize()[..12])
    }
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    /// The checkout in which the command ran.
    root: PathBuf,
    pub paths: Vec<PathBuf>,
}

/// One key's place in the cache. Nobody else can use it until this is dropped.
pub struct CachedSetup {
    folder: PathBuf,
    _lock: File,
}

impl CachedSetup {
    /// Waits while another worker installs the same.
    pub fn take(cache: &Path, key: &str, stop: &AtomicUsize) -> Result<Self> {
        create_private_folder(cache).with_context(|| format!("cannot make {}", cache.display()))?;
        let folder = cache.join(key);
        let lock = lock_file(&folder.with_extension("lock"))?;
        wait_for(stop, || lock.try_lock())?;
        // The time of the lock tells when the entry was last used.
        lock.set_modified(SystemTime::now())?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    pub fn contents(&self) -> Option<Contents> {
        serde_json::from_slice(&fs::read(self.folder.join(CONTENTS)).ok()?).ok()
    }

    pub fn store(&self, root: &Path, paths: &[PathBuf], stop: &AtomicUsize) -> Result<()> {
        remove_all(&self.folder)?;
        let copier = Copier {
            moves: Moves(vec![(root.into(), self.files())]),
            rewritten: Rewritten::None,
            stop,
        };
        for path in paths {
            let copy = self.files().join(path);
            copy.parent().map(fs::create_dir_all).transpose()?;
            copier.copy(&root.join(path), &copy)?;
        }
        let contents = Contents {
            root: root.into(),
            paths: paths.into(),
        };
        write_atomically(&self.folder.join(CONTENTS), &serde_json::to_vec(&contents)?)?;
        self.remove_least_used();
        Ok(())
    }

    /// Copies one of the `contents` into the checkout at `root`.
    pub fn restore(
        &self,
        contents: &Contents,
        path: &Path,
        root: &Path,
        stop: &AtomicUsize,
    ) -> Result<()> {
        let copier = Copier {
            moves: Moves(Vec::from(
                [self.files(), contents.root.clone()].map(|from| (from, root.into())),
            )),
            rewritten: if contents.root == root {
                Rewritten::None
            } else {
                Rewritten::All
            },
            stop,
        };
        // Two versions of a file can have one size and one time, so nothing that is there is kept.
        remove_all(&root.join(path))?;
        copier.copy(&self.files().join(path), &root.join(path))?;
        Ok(())
    }

    fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// What cannot be removed only takes up room.
    fn remove_least_used(&self) {
        let entries = self.folder.parent().into_iter().flat_map(fs::read_dir);
        let folders = entries.flatten().flatten().map(|entry| entry.path());
        let mut folders = Vec::from_iter(folders.filter(|path| path.is_dir()));
        let lock_of = |folder: &Path| folder.with_extension("lock");
        folders.sort_by_cached_key(|folder| lock_of(folder).metadata().ok()?.modified().ok());
        for folder in folders.iter().rev().skip(MOST_ENTRIES) {
            if let Ok(lock) = lock_file(&lock_of(folder))
                && lock.try_lock().is_ok()
            {
                let _ = remove_all(&folder.join(CONTENTS)).and_then(|()| remove_all(folder));
            }
        }
    }
}
