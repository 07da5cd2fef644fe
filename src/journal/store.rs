//! The state folder: numbered searches, which of them is the current one, and the lock.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use crate::sys::files::{remove_all, remove_locked, write_atomically};
use crate::sys::permissions::create_private_folder;

/// A folder of searches of one kind.
pub struct Store {
    root: PathBuf,
}

/// The folder of one search.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchDir {
    number: u64,
    path: PathBuf,
}

impl Store {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Keeps other processes from writing until the file is dropped. The system releases the lock
    /// of a killed process, so it cannot go stale.
    pub fn lock(&self) -> Result<File> {
        let hint = || {
            format!(
                "cannot write to {}; name another --state-dir",
                self.root.display()
            )
        };
        self.refuse_foreign_files()?;
        // The folder may be one of the user's, whose permissions are theirs to choose. All that is
        // stored lies below `searches`.
        fs::create_dir_all(&self.root).with_context(hint)?;
        let mut options = File::options();
        let file = options
            .create(true)
            .append(true)
            .open(self.root.join("lock"));
        let file = file.with_context(hint)?;
        create_private_folder(&self.root.join("searches")).with_context(hint)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => bail!(
                "another search is running in {}. Wait for it, or give this one its own --state-dir",
                self.root.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).with_context(hint),
        }
    }

    /// Refuses a folder in which our names stand for something else.
    fn refuse_foreign_files(&self) -> Result<()> {
        let lock = self.root.join("lock").metadata().ok();
        let is_ours = |name: &str| match name {
            "lock" => lock
                .as_ref()
                .is_some_and(|lock| lock.is_file() && lock.len() == 0),
            "current" => self.current_number().is_some() && self.root.join("searches").is_dir(),
            _ => lock.is_some() || !self.searches().is_empty(),
        };
        for name in ["lock", "current", "searches"] {
            let path = self.root.join(name);
            ensure!(
                path.symlink_metadata().is_err() || is_ours(name),
                "{} was not written by git-culprit, which needs that name. Move it away, or name \
                 another --state-dir",
                path.display()
            );
        }
        Ok(())
    }

    /// The stores of reductions and of other commands that keep one for each of their inputs, as
    /// `<kind>/<fingerprint>` below this one.
    pub fn nested(&self) -> Vec<Self> {
        let folders = WalkDir::new(&self.root).min_depth(2).max_depth(2);
        let is_fingerprint = |name: &str| name.len() == 16 && hex::decode(name).is_ok();
        let folders = folders.into_iter().flatten().filter(|entry| {
            entry.file_type().is_dir()
                && entry.file_name().to_str().is_some_and(is_fingerprint)
                && entry.path().join("lock").is_file()
                && entry.path().join("searches").is_dir()
        });
        folders.map(|entry| Self::new(entry.into_path())).collect()
    }

    /// Removes one of [`Self::nested`] whole. False if it is in use.
    pub fn remove_whole(&self) -> Result<bool> {
        let Ok(lock) = self.lock() else {
            return Ok(false);
        };
        remove_locked(&self.root, [lock])
            .with_context(|| format!("cannot remove {}", self.root.display()))?;
        Ok(true)
    }

    /// Every stored search, the newest first.
    pub fn searches(&self) -> Vec<SearchDir> {
        let numbered = self
            .numbers()
            .into_iter()
            .rev()
            .map(|number| self.search(number));
        numbered
            .filter(|search| search.journal().is_file())
            .collect()
    }

    /// The search that was worked on last.
    pub fn current(&self) -> Option<SearchDir> {
        Some(self.search(self.current_number()?)).filter(|search| search.journal().is_file())
    }

    fn current_number(&self) -> Option<u64> {
        let text = fs::read_to_string(self.root.join("current")).ok()?;
        // A power cut can leave the file empty.
        text.trim().parse().ok().or(text.is_empty().then_some(0))
    }

    pub fn set_current(&self, search: &SearchDir) -> Result<()> {
        let number = search.number().to_string();
        write_atomically(&self.root.join("current"), number.as_bytes())
    }

    /// Makes the folder of a new search.
    pub fn create(&self) -> Result<SearchDir> {
        let search = self.search(self.numbers().last().map_or(1, |last| last + 1));
        create_private_folder(&search.logs())
            .with_context(|| format!("cannot create {}", search.path.display()))?;
        Ok(search)
    }

    pub fn remove(&self, search: &SearchDir) -> Result<()> {
        if self.current().as_ref() == Some(search) {
            fs::remove_file(self.root.join("current"))?;
        }
        remove_all(&search.path).with_context(|| format!("cannot remove {}", search.path.display()))
    }

    fn search(&self, number: u64) -> SearchDir {
        SearchDir {
            number,
            path: self.root.join("searches").join(number.to_string()),
        }
    }

    fn numbers(&self) -> Vec<u64> {
        let entries = fs::read_dir(self.root.join("searches"))
            .into_iter()
            .flatten()
            .flatten();
        let mut numbers: Vec<u64> = entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect();
        numbers.sort_unstable();
        numbers
    }
}

impl SearchDir {
    /// What `list` shows and `--search` takes.
    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    /// Exists once a reduction or the like has its result, so that the same command starts again.
    pub fn finished_mark(&self) -> PathBuf {
        self.path.join("finished")
    }

    /// Holds a file for each run, whose name starts with the run's number.
    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    /// A number above that of every run in `journaled`, and of every run that left only a log.
    pub fn next_run(&self, journaled: impl Iterator<Item = u64>) -> u64 {
        let logs = fs::read_dir(self.logs()).into_iter().flatten().flatten();
        let logged = logs.filter_map(|entry| {
            entry
                .file_name()
                .to_str()?
                .split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        });
        journaled.chain(logged).max().map_or(1, |last| last + 1)
    }
}
