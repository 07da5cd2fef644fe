//! Where a reduction's runs are kept, so that the same command goes on with them.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::Settings;
use crate::engine::reduce::Candidate;
use crate::journal::{Event, Journal, Run, SearchDir, Store};
use crate::repo::{Repo, cache_dir};
use crate::sys::files::write_atomically;

/// How many finished reductions keep their logs.
const FINISHED_KEPT: usize = 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Entry {
    Start { seed: u64 },
    Run(Run<Candidate>),
}

impl Event for Entry {}

/// All that gives a run its meaning. Stored reductions depend on its exact value.
#[derive(Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update((part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }
}

pub struct Stored {
    pub dir: SearchDir,
    pub seed: u64,
    journal: Journal<Entry>,
    _lock: File,
}

impl Stored {
    /// The unfinished reduction with this fingerprint and its runs, or else a new one.
    pub fn open(
        settings: &Settings,
        repo: Option<&Repo>,
        fingerprint: Fingerprint,
    ) -> Result<(Self, Vec<Run<Candidate>>)> {
        let in_repo = repo.map(|repo| repo.common_dir().join("culprit"));
        let state = settings
            .state
            .state_dir
            .clone()
            .or(in_repo)
            .unwrap_or_else(cache_dir);
        let all = std::path::absolute(state)?.join("reductions");
        // A store for each, so that different reductions can run at once.
        let root = all.join(hex::encode(&fingerprint.0.finalize()[..8]));
        let store = Store::new(root.clone());
        // Logs may hold secrets. If this fails, so does the lock, with a better message.
        let _ = fs::create_dir_all(&all).and_then(|()| DirBuilder::new().mode(0o700).create(&root));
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
                Entry::Start { seed: first } => seed = Some(first),
                Entry::Run(run) => runs.push(run),
            }
        }
        let chosen = settings
            .state
            .seed
            .or(seed)
            .unwrap_or_else(|| fastrand::u32(..).into());
        if seed.is_none() {
            journal.append(&Entry::Start { seed: chosen })?;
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

    pub fn record(&mut self, run: &Run<Candidate>) -> Result<()> {
        self.journal.append(&Entry::Run(run.clone()))
    }

    /// From now on the same command starts again.
    pub fn mark_finished(&self) -> Result<()> {
        write_atomically(&finished(&self.dir), b"").context("cannot mark the reduction as finished")
    }
}

fn finished(dir: &SearchDir) -> PathBuf {
    dir.path().join("finished")
}

/// Nothing is lost if this fails, so it says nothing.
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
        if let Ok(_lock) = Store::new(root.clone()).lock()
            && finished_at(root).is_some()
        {
            let _ = fs::remove_dir_all(root);
        }
    }
}
