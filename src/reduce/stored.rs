//! Keeping a command's runs under a fingerprint, so that the same command goes on with them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::Settings;
use crate::engine::reduce::Candidate;
use crate::journal::{Event, Journal, Run, SearchDir, Store};
use crate::repo::Repo;
use crate::sys::files::{FileCopy, remove_locked, write_atomically};
use crate::sys::machine::cache_dir;

/// How many finished reductions keep their logs.
const FINISHED_KEPT: usize = 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[serde(bound(serialize = "Subject: Clone + Serialize"))]
enum RunEntry<Subject> {
    Start { seed: u64 },
    Run(Run<Subject>),
}

impl<Subject: Clone + Serialize + DeserializeOwned> Event for RunEntry<Subject> {}

/// A released format.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredCandidate {
    stage: u32,
    /// The start and the end of each range of units.
    kept: Vec<[usize; 2]>,
}

impl From<&Candidate> for StoredCandidate {
    fn from(candidate: &Candidate) -> Self {
        let ranges = candidate.kept.ranges().iter();
        Self {
            stage: candidate.stage,
            kept: ranges.map(|range| [range.start, range.end]).collect(),
        }
    }
}

impl From<&StoredCandidate> for Candidate {
    fn from(stored: &StoredCandidate) -> Self {
        Self {
            stage: stored.stage,
            kept: stored.kept.iter().map(|&[start, end]| start..end).collect(),
        }
    }
}

/// All that gives a run its meaning. Stored reductions depend on its exact value.
#[derive(Clone, Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update((part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    pub fn with_file(self, file: &FileCopy) -> Self {
        let name = file.path.as_os_str().as_encoded_bytes();
        self.with(name).with(&file.bytes)
    }
}

pub struct StoredRuns<Subject> {
    pub dir: SearchDir,
    pub seed: u64,
    journal: Journal<RunEntry<Subject>>,
    _lock: File,
}

impl<Subject: Clone + Serialize + DeserializeOwned> StoredRuns<Subject> {
    /// The unfinished runs with this fingerprint in the state folder's `folder`, or else none yet.
    pub fn open(
        settings: &Settings,
        repo: Option<&Repo>,
        folder: &str,
        fingerprint: Fingerprint,
    ) -> Result<(Self, Vec<Run<Subject>>)> {
        let in_repo = repo.map(|repo| repo.common_dir().join("culprit"));
        let state = settings
            .state
            .state_dir
            .clone()
            .or(in_repo)
            .unwrap_or_else(cache_dir);
        let all = std::path::absolute(state)?.join(folder);
        // A store for each, so that different reductions can run at once.
        let root = all.join(hex::encode(&fingerprint.0.finalize()[..8]));
        let store = Store::new(root);
        let lock = store.lock()?;
        let unfinished = store.current().filter(|dir| !finished(dir).exists());
        let dir = match unfinished.filter(|_| !settings.state.fresh) {
            Some(dir) => dir,
            None => {
                store
                    .searches()
                    .iter()
                    .try_for_each(|old| store.remove(old))?;
                forget_old(&all);
                store.create()?
            }
        };
        let (mut journal, contents) = Journal::open(&dir.journal())?;
        store.set_current(&dir)?;
        let (mut seed, mut runs) = (None, Vec::new());
        for entry in contents.entries {
            match entry {
                RunEntry::Start { seed: first } => seed = Some(first),
                RunEntry::Run(run) => runs.push(run),
            }
        }
        let chosen = settings
            .state
            .seed
            .or(seed)
            .unwrap_or_else(|| fastrand::u32(..).into());
        if seed.is_none() {
            journal.append(&RunEntry::Start { seed: chosen })?;
        }
        Ok((
            Self {
                dir,
                seed: chosen,
                journal,
                _lock: lock,
            },
            runs,
        ))
    }

    pub fn record(&mut self, run: &Run<Subject>) -> Result<()> {
        self.journal.append(&RunEntry::Run(run.clone()))
    }

    /// From now on the same command starts again.
    pub fn mark_finished(&self) -> Result<()> {
        write_atomically(&finished(&self.dir), b"").context("cannot mark the runs as finished")
    }
}

fn finished(dir: &SearchDir) -> PathBuf {
    dir.path().join("finished")
}

/// Removes the oldest finished stores. Errors are ignored, since they lose nothing.
fn forget_old(all: &Path) {
    let finished_at = |root: &Path| {
        let dir = Store::new(root.into()).current()?;
        fs::metadata(finished(&dir)).ok()?.modified().ok()
    };
    let roots = fs::read_dir(all).into_iter().flatten().flatten();
    let mut old: Vec<_> = roots
        .filter_map(|root| Some((finished_at(&root.path())?, root.path())))
        .collect();
    old.sort();
    for (_, root) in old.iter().rev().skip(FINISHED_KEPT) {
        if let Ok(lock) = Store::new(root.clone()).lock()
            && finished_at(root).is_some()
        {
            let _ = remove_locked(root, [lock]);
        }
    }
}
