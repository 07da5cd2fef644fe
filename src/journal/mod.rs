//! Stored searches: a locked, versioned, append-only file of events. State is their replay.

mod store;

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::search::Observation;

pub use store::{SearchDir, Store};

/// The format that this release writes. `tests/fixtures` has a journal of each version.
const VERSION: u32 = 1;

/// A write survives SIGKILL at once. Surviving a power cut takes a sync, which would dominate
/// the cost of a fast probe if every run had one.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

/// A finished trial, as stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run<Subject> {
    pub run: u64,
    pub subject: Subject,
    #[serde(flatten)]
    pub observation: Observation,
}

#[derive(Serialize, Deserialize)]
struct Header {
    journal: u32,
}

/// A journal open for appending. Hold the [`Store`]'s lock while it lives.
pub struct Journal<Entry> {
    file: File,
    path: PathBuf,
    length: u64,
    synced: Instant,
    entries: PhantomData<Entry>,
}

impl<Entry: Serialize + DeserializeOwned> Journal<Entry> {
    /// Opens or creates the journal and returns its entries. A torn last line is dropped.
    pub fn open(path: &Path) -> Result<(Self, Vec<Entry>)> {
        let file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .with_context(|| format!("cannot open the journal {}", path.display()))?;
        let (entries, length) = parse(path)?;
        file.set_len(length)
            .with_context(|| format!("cannot repair {}", path.display()))?;
        let mut journal = Self {
            file,
            path: path.into(),
            length,
            synced: Instant::now(),
            entries: PhantomData,
        };
        if length == 0 {
            journal.write_line(&Header { journal: VERSION })?;
        }
        Ok((journal, entries))
    }

    /// Reads the entries without a lock, so it works while a search runs.
    pub fn read(path: &Path) -> Result<Vec<Entry>> {
        Ok(parse(path)?.0)
    }

    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        self.write_line(entry)
    }

    fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        if let Err(error) = self.file.write_all(&line) {
            // Half a line must not run into the next one. If this fails too, `open` repairs it.
            let _ = self.file.set_len(self.length);
            bail!(
                "cannot write to {}: {error}. Earlier runs are saved: make room, then run the \
                 same command again",
                self.path.display()
            );
        }
        self.length += line.len() as u64;
        if self.synced.elapsed() >= SYNC_INTERVAL {
            self.file
                .sync_data()
                .with_context(|| format!("cannot sync {}", self.path.display()))?;
            self.synced = Instant::now();
        }
        Ok(())
    }
}

impl<Entry> Drop for Journal<Entry> {
    fn drop(&mut self) {
        let _ = self.file.sync_data();
    }
}

/// The entries, and the length in bytes of the whole lines that hold them.
fn parse<Entry: DeserializeOwned>(path: &Path) -> Result<(Vec<Entry>, u64)> {
    let bytes = std::fs::read(path)
        .with_context(|| format!("cannot read the journal {}", path.display()))?;
    let length = bytes
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(0, |last| last + 1);
    let damaged = |number: usize| {
        format!(
            "line {number} of the journal {} is damaged. Delete that line to keep the other runs, \
             or start again with --fresh",
            path.display()
        )
    };
    let mut entries = Vec::new();
    for (line, number) in bytes[..length].split(|&byte| byte == b'\n').zip(1..) {
        if line.trim_ascii().is_empty() {
            continue;
        }
        if number > 1 {
            entries.push(serde_json::from_slice(line).with_context(|| damaged(number))?);
            continue;
        }
        let header: Header = serde_json::from_slice(line).with_context(|| damaged(number))?;
        if header.journal > VERSION {
            bail!(
                "{} has journal version {}, and this release reads up to {VERSION}. Upgrade \
                 git-culprit, or start again with --fresh",
                path.display(),
                header.journal
            );
        }
    }
    Ok((entries, length as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_cut_at_any_byte_keeps_its_whole_lines_and_takes_more() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        let whole = "{\"journal\":1}\n10\n20\n";
        for cut in 0..=whole.len() {
            std::fs::write(&path, &whole[..cut]).unwrap();
            let (mut journal, mut entries) = Journal::<u32>::open(&path).unwrap();
            assert_eq!(
                entries.len(),
                whole[..cut].matches('\n').count().saturating_sub(1)
            );
            journal.append(&30).unwrap();
            entries.push(30);
            assert_eq!(Journal::<u32>::read(&path).unwrap(), entries);
        }
    }

    #[test]
    fn damage_and_newer_versions_are_named_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        for (text, expected) in [
            ("{\"journal\":1}\n1\nx\n2\n", "line 3"),
            ("{\"journal\":99}\n1\n", "version 99"),
        ] {
            std::fs::write(&path, text).unwrap();
            let error = Journal::<u32>::open(&path).err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
            assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
        }
    }
}
