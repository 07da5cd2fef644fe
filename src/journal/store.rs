//! The state folder: numbered searches, which of them is the current one, and the lock.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::sys::files::write_atomically;
use anyhow::{Context, Result, bail};

/// A folder of searches of one kind.
pub struct Store {
    root: PathBuf,
}

/// The folder of one search.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchDir {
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
        fs::create_dir_all(&self.root).with_context(hint)?;
        let file = File::create(self.root.join("lock")).with_context(hint)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => bail!(
                "another search is running in {}. Wait for it, or give this one its own --state-dir",
                self.root.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).with_context(hint),
        }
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
        let number = fs::read_to_string(self.root.join("current"))
            .ok()?
            .trim()
            .parse()
            .ok()?;
        Some(self.search(number)).filter(|search| search.journal().is_file())
    }

    pub fn set_current(&self, search: &SearchDir) -> Result<()> {
        let name = search.path.file_name().unwrap_or_default();
        write_atomically(&self.root.join("current"), name.as_encoded_bytes())
    }

    /// Makes the folder of a new search.
    pub fn create(&self) -> Result<SearchDir> {
        let search = self.search(self.numbers().last().map_or(1, |last| last + 1));
        fs::create_dir_all(search.logs())
            .with_context(|| format!("cannot create {}", search.path.display()))?;
        Ok(search)
    }

    pub fn remove(&self, search: &SearchDir) -> Result<()> {
        if self.current().as_ref() == Some(search) {
            fs::remove_file(self.root.join("current"))?;
        }
        fs::remove_dir_all(&search.path)
            .with_context(|| format!("cannot remove {}", search.path.display()))
    }

    fn search(&self, number: u64) -> SearchDir {
        SearchDir {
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
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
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
