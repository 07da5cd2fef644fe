//! A search whose runs are stored under a fingerprint, so that the same command goes on with them.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::running::{Inquiry, Session};
use super::stored_subject::{self, StoredSubject};
use crate::config::Settings;
use crate::engine::search::{Outcome, Search};
use crate::journal::{Event, Journal, Run, SearchDir, Store};
use crate::output::Context;
use crate::repo::{Repo, tree_files};
use crate::sys::files::{FileCopy, remove_locked, write_atomically};
use crate::sys::machine::cache_dir;
use crate::text::count;
use crate::workers::driver::Ending;
use crate::workers::pool::Workers;

/// So many finished searches of each kind keep their logs, which results refer to.
const FINISHED_KEPT: usize = 10;

/// This file is written when a command leaves its runs. Later changes to the tree are the user's.
const LEFT_MARK: &str = "left";

/// A line of the journal. A released format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[serde(bound(serialize = "Subject: Clone + Serialize"))]
enum JournalLine<Subject> {
    Start { seed: u64 },
    Run(Box<Run<StoredSubject<Subject>>>),
}

impl<Subject: Clone + Serialize + DeserializeOwned> Event for JournalLine<Subject> {}

/// A hash of all that gives a run its meaning. Stored runs are found by its exact value.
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

/// Says which stored runs are those of a search.
pub struct Identity<'a> {
    /// Its git folder holds the state folder, unless the settings name another.
    pub repo: Option<&'a Repo>,
    /// The folder for searches of this kind, in the state folder.
    pub kind: &'a str,
    pub fingerprint: Fingerprint,
    /// Whether the runs test the user's files as they are, so that an edit makes them worthless.
    pub tests_own_tree: bool,
}

pub struct StoredSearch<S: Search> {
    pub session: Session,
    pub search: S,
    /// Those of earlier commands too.
    pub runs: Vec<Run<S::Subject>>,
    pub folder: LockedFolder,
    journal: Journal<JournalLine<S::Subject>>,
}

/// The folder that holds a search's journal, while one command has it to itself.
pub struct LockedFolder {
    dir: SearchDir,
    _lock: File,
}

impl<S: Search<Subject: Serialize + DeserializeOwned>> StoredSearch<S> {
    /// The search that `new_search` makes from a seed, with the runs that an unfinished command
    /// has left.
    pub fn open(
        context: &mut Context,
        settings: &Settings,
        identity: Identity,
        new_search: impl FnOnce(u64) -> S,
    ) -> Result<Self> {
        let (dir, _lock) = find_or_create(context, settings, identity)?;
        let (mut journal, contents) = Journal::open(&dir.journal())?;
        let (mut stored_seed, mut runs) = (None, Vec::new());
        for line in contents.entries {
            match line {
                JournalLine::Start { seed } => stored_seed = Some(seed),
                JournalLine::Run(run) => runs.push(stored_subject::restore(*run, runs.last())),
            }
        }
        let seed = settings.state.seed.or(stored_seed);
        let seed = seed.unwrap_or_else(|| fastrand::u32(..).into());
        if stored_seed.is_none() {
            journal.append(&JournalLine::Start { seed })?;
        }
        let mut session = Session::new(dir.clone(), seed, settings);
        session.warnings.extend(contents.warning);
        let mut search = new_search(seed);
        for run in &runs {
            search.observe(&run.subject, &run.observation);
            session.recall(run);
        }
        Ok(Self {
            session,
            search,
            runs,
            folder: LockedFolder { dir, _lock },
            journal,
        })
    }

    /// Makes and stores runs until the search is over or must stop.
    pub fn drive(
        &mut self,
        context: &mut Context,
        workers: Box<dyn Workers>,
        inquiry: &mut dyn Inquiry<S>,
    ) -> Result<Ending> {
        if !self.runs.is_empty() {
            let runs = count(self.session.totals.runs, "run");
            context
                .ui
                .note(&format!("Going on after {runs}; --fresh starts again."));
        }
        self.session
            .drive_recording(context, workers, &mut self.search, inquiry, &mut |run| {
                let stored = stored_subject::store(run, self.runs.last());
                self.journal.append(&JournalLine::Run(stored.into()))?;
                self.runs.push(run.clone());
                Ok(())
            })
    }

    /// What the runs have warned of, and why the last untestable one was so.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.session.warnings.clone();
        let mut untestable = Vec::new();
        for run in &self.runs {
            if let [Outcome::Untestable { reason }] = &run.observation.outcomes[..] {
                untestable.push((reason.trim_end_matches('.'), &run.observation));
            }
        }
        if let Some((reason, seen)) = untestable.last() {
            let (some, all) = (untestable.len(), count(self.runs.len(), "run"));
            let mut warning =
                format!("{some} of {all} could not be judged. In the last, {reason}.");
            if let Some(log) = self.session.log_of(seen) {
                warning += &format!(" Its output is in {}", log.display());
            }
            warnings.push(warning);
        }
        warnings
    }
}

impl LockedFolder {
    /// To be called last, once the result is written. After a search that is finished, the same
    /// command starts again.
    pub fn leave(&self, ending: &Ending) -> Result<()> {
        let mark = match ending {
            Ending::Finished => self.dir.finished_mark(),
            _ => self.dir.path().join(LEFT_MARK),
        };
        write_atomically(&mark, b"\n").context("cannot mark the end of the runs")
    }
}

/// The locked folder of the unfinished runs with this identity, or else a new one.
fn find_or_create(
    context: &mut Context,
    settings: &Settings,
    identity: Identity,
) -> Result<(SearchDir, File)> {
    let in_repo = identity.repo.map(|repo| repo.common_dir().join("culprit"));
    let state = settings.state.state_dir.clone().or(in_repo);
    let all = std::path::absolute(state.unwrap_or_else(cache_dir))?.join(identity.kind);
    // Each search has a store of its own, so that different ones can run at once.
    let store = Store::new(all.join(hex::encode(&identity.fingerprint.0.finalize()[..8])));
    let lock = store.lock()?;
    if let Some(dir) = store.current()
        && !dir.finished_mark().exists()
        && !settings.state.fresh
    {
        match identity.repo.and_then(Repo::top) {
            Some(top) if identity.tests_own_tree && has_changed_since(top, &dir)? => context
                .ui
                .note("Files have changed since the unfinished runs, so this starts again."),
            _ => return Ok((dir, lock)),
        }
    }
    for old in store.searches() {
        store.remove(&old)?;
    }
    forget_old(&all);
    let dir = store.create()?;
    store.set_current(&dir)?;
    Ok((dir, lock))
}

/// Whether a file that git does not ignore was written or removed after the runs in `dir`.
fn has_changed_since(top: &Path, dir: &SearchDir) -> Result<bool> {
    // A killed command leaves no mark, but each run's start has changed the folder of logs.
    let traces = [dir.path().join(LEFT_MARK), dir.logs()];
    let left = (traces.iter().flat_map(|path| path.metadata()?.modified())).max();
    let paths = [tree_files::tracked(top)?, tree_files::uncommitted(top)?];
    Ok(paths.iter().flatten().any(|path| {
        // The folder of a removed file has the time of the removal.
        let found = top
            .join(path)
            .ancestors()
            .find_map(|it| it.symlink_metadata().ok());
        // An empty file may be the one that the shell has opened for this command's output.
        found.is_some_and(|file| file.len() > 0 && file.modified().ok() > left)
    }))
}

/// Removes the oldest finished stores. Errors are ignored, since they lose nothing.
fn forget_old(all: &Path) {
    let roots = fs::read_dir(all).into_iter().flatten().flatten();
    let mut finished: Vec<_> = roots
        .filter_map(|root| Some((finished_at(&root.path())?, root.path())))
        .collect();
    finished.sort();
    for (_, root) in finished.iter().rev().skip(FINISHED_KEPT) {
        if let Ok(lock) = Store::new(root.clone()).lock()
            && finished_at(root).is_some()
        {
            let _ = remove_locked(root, [lock]);
        }
    }
}

fn finished_at(root: &Path) -> Option<std::time::SystemTime> {
    let dir = Store::new(root.into()).current()?;
    dir.finished_mark().metadata().ok()?.modified().ok()
}
