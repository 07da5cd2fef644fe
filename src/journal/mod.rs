//! Stored searches: a locked, versioned, append-only file of events.

mod run;
mod store;

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sys::files::write_atomically;

pub use run::Run;
pub use store::{SearchDir, Store};

/// The format that this release writes. `tests/fixtures` has a journal of each version.
const VERSION: u32 = 3;

/// A write survives SIGKILL at once. Surviving a power cut takes a sync, which would dominate
/// the cost of a fast probe if every run had one.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

/// What one kind of journal holds.
pub trait Event: Serialize + DeserializeOwned {
    /// Rewrites the events of a journal of version 1 as version 2 has them.
    fn from_version_1(_events: &mut [Value]) {}
}

/// The events of a journal.
pub struct Contents<Entry> {
    pub entries: Vec<Entry>,
    /// Says which lines could not be read. They stay in the file.
    pub warning: Option<String>,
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

impl<Entry: Event> Journal<Entry> {
    /// Opens or creates the journal, and brings it to this release's version. A torn last line is
    /// dropped.
    pub fn open(path: &Path) -> Result<(Self, Contents<Entry>)> {
        let (bytes, is_as_stored) = if path.exists() {
            up_to_date::<Entry>(path)?
        } else {
            (header(), false)
        };
        if !is_as_stored {
            write_atomically(path, &bytes)?;
        }
        let file = OpenOptions::new().append(true).open(path);
        let journal = Self {
            file: file.with_context(|| format!("cannot open the journal {}", path.display()))?,
            path: path.into(),
            length: bytes.len() as u64,
            synced: Instant::now(),
            entries: PhantomData,
        };
        Ok((journal, parse(&bytes, path)))
    }

    /// Reads the entries without a lock, so it works while a search runs. It changes nothing.
    pub fn read(path: &Path) -> Result<Contents<Entry>> {
        Ok(parse(&up_to_date::<Entry>(path)?.0, path))
    }

    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        let mut line = serde_json::to_vec(entry)?;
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

fn header() -> Vec<u8> {
    format!("{{\"journal\":{VERSION}}}\n").into_bytes()
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// The journal's whole lines in this release's version, and whether the file holds just those.
fn up_to_date<Entry: Event>(path: &Path) -> Result<(Vec<u8>, bool)> {
    let shown = path.display();
    let mut bytes =
        std::fs::read(path).with_context(|| format!("cannot read the journal {shown}"))?;
    let stored = bytes.len();
    let last_break = bytes.iter().rposition(|&byte| byte == b'\n');
    bytes.truncate(last_break.map_or(0, |last| last + 1));
    let Some(first) = lines(&bytes).next() else {
        return Ok((header(), false));
    };
    let first: Header = serde_json::from_slice(first)
        .with_context(|| format!("{shown} is not a journal. Start again with --fresh"))?;
    match first.journal {
        1 => Ok((migrated(&bytes, Entry::from_version_1), false)),
        // Version 3 only adds to what version 2 could hold.
        2 => Ok((migrated(&bytes, |_| {}), false)),
        VERSION => {
            let is_whole = bytes.len() == stored;
            Ok((bytes, is_whole))
        }
        version => bail!(
            "{shown} has journal version {version}, and this release reads up to {VERSION}. \
             Upgrade git-culprit, or start again with --fresh"
        ),
    }
}

/// A line that is not JSON is carried over as it is.
fn migrated(bytes: &[u8], migrate: fn(&mut [Value])) -> Vec<u8> {
    let read = |line| serde_json::from_slice(line).unwrap_or(Value::Null);
    let mut events: Vec<Value> = lines(bytes).skip(1).map(read).collect();
    migrate(&mut events);
    let mut migrated = header();
    for (event, line) in events.iter().zip(lines(bytes).skip(1)) {
        match event {
            Value::Null => migrated.extend(line),
            _ => migrated.extend(format!("{event}\n").bytes()),
        }
    }
    migrated
}

fn parse<Entry: Event>(bytes: &[u8], path: &Path) -> Contents<Entry> {
    let (mut entries, mut damaged) = (Vec::new(), Vec::new());
    for (line, number) in lines(bytes).zip(1..).skip(1) {
        match serde_json::from_slice(line) {
            Ok(entry) => entries.push(entry),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) => damaged.push(number),
        }
    }
    let warning = damaged.first().map(|first: &usize| {
        format!(
            "left out {} of the journal {} that cannot be read, from line {first} on",
            crate::text::count(damaged.len(), "line"),
            path.display()
        )
    });
    Contents { entries, warning }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Event for u32 {
        fn from_version_1(events: &mut [Value]) {
            events[0] = 11.into();
        }
    }

    fn open(text: &str) -> (Result<Contents<u32>>, String) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        std::fs::write(&path, text).unwrap();
        let contents = Journal::open(&path).map(|(_, contents)| contents);
        (contents, std::fs::read_to_string(&path).unwrap())
    }

    #[test]
    fn a_journal_cut_at_any_byte_keeps_its_whole_lines_and_takes_more() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        let whole = "{\"journal\":3}\n10\n20\n";
        for cut in 0..=whole.len() {
            std::fs::write(&path, &whole[..cut]).unwrap();
            let (mut journal, Contents { mut entries, .. }) = Journal::<u32>::open(&path).unwrap();
            assert_eq!(
                entries.len(),
                whole[..cut].matches('\n').count().saturating_sub(1)
            );
            journal.append(&30).unwrap();
            entries.push(30);
            assert_eq!(Journal::<u32>::read(&path).unwrap().entries, entries);
        }
    }

    #[test]
    fn an_older_journal_is_migrated_and_a_damaged_line_costs_only_itself() {
        let (contents, text) = open("{\"journal\":1}\n1\nx\n2\n");
        let contents = contents.unwrap();
        assert_eq!(contents.entries, [11, 2]);
        assert!(contents.warning.unwrap().contains("line 3"));
        assert_eq!(text, "{\"journal\":3}\n11\nx\n2\n");
    }

    #[test]
    fn a_newer_journal_is_refused_and_left_alone() {
        let newer = "{\"journal\":99}\n1\n";
        let (contents, text) = open(newer);
        assert!(contents.err().unwrap().to_string().contains("version 99"));
        assert_eq!(text, newer);
    }
}
