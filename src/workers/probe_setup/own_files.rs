//! One run on a copy of the user's tree as it is, to tell a broken checkout from a broken test.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::stored::ProbeSetup;
use crate::config::Settings;
use crate::engine::search::Observation;
use crate::environment::{Link, LinkKind};
use crate::probe::{Job, Trial};
use crate::repo::{Checkout, Repo, tree_files};
use crate::sys::files::FileCopy;
use crate::workers::local::Local;
use crate::workers::pool::{WorkerEvent, Workers};

/// A tree with more that is untracked is not worth the wait.
const MOST_FILES: usize = 60_000;
const MOST_BYTES: u64 = 1 << 30;

const TICK: Duration = Duration::from_millis(100);

impl ProbeSetup {
    /// Builds and runs the probe once with the user's edited, untracked and ignored files. It gets a
    /// copy of them, since a probe may clean or reset its tree. `None` if there is no such run: the
    /// tree is too large, commits are not tested in local worktrees, or the run was stopped.
    pub fn run_on_own_files(
        &self,
        settings: &Settings,
        repo: &Repo,
        logs: &Path,
        run: u64,
        signal: &AtomicUsize,
    ) -> Option<Observation> {
        let checkouts = &settings.checkouts;
        if checkouts.in_place || checkouts.no_checkout || !settings.running.launcher.is_empty() {
            return None;
        }
        let work_dir = repo.worktrees_folder(settings.state.work_dir.as_deref());
        let work_dir = work_dir.join("own-files");
        let attempt = || {
            let setup = self.with_own_files(repo)?;
            let checkout = Checkout::worktree(repo, Some(&work_dir), setup.overlay())?;
            let plan = setup.plan(settings, Some(repo), logs)?;
            let mut workers = Local::start(&plan, setup.overlay(), vec![Some(checkout)], logs)?;
            let job = Job::at_commit(repo.resolve("HEAD")?);
            workers.start(0, Trial { run, seed: 0, job });
            let start = Instant::now();
            let is_late = || settings.budget.time.is_some_and(|it| start.elapsed() > it);
            while signal.load(Ordering::Relaxed) == 0 && !is_late() {
                match workers.wait(TICK) {
                    Some(WorkerEvent::Finished { observation, .. }) => return Ok(observation),
                    Some(WorkerEvent::Aborted { error, .. }) => bail!(error),
                    _ => {}
                }
            }
            bail!("stopped")
        };
        let result = attempt();
        // `reset` removes whatever this leaves.
        let _ = repo.remove_worktrees(Some(&work_dir));
        let note = |error: &anyhow::Error| tracing::debug!(%error, "no run on the user's files");
        result.inspect_err(note).ok()
    }

    fn with_own_files(&self, repo: &Repo) -> Result<Self> {
        let top = repo.top().context("the repository has no tree")?;
        let mut setup = self.clone();
        (setup.passing, setup.environment.setup) = (None, None);
        (setup.patches, setup.cherry_picks) = Default::default();

        let untracked = tree_files::untracked(top)?;
        let files = untracked.iter().flat_map(|it| WalkDir::new(top.join(it)));
        let sizes = files.flatten().flat_map(|file| file.metadata());
        let sizes = Vec::from_iter(sizes.map(|file| file.len()).take(MOST_FILES + 1));
        ensure!(
            sizes.len() <= MOST_FILES && sizes.iter().sum::<u64>() <= MOST_BYTES,
            "too much is untracked"
        );
        let is_untracked = |path: &Path| untracked.iter().any(|outer| path.starts_with(outer));
        setup.pins.clear();
        setup.probe.carried = Default::default();
        for path in tree_files::uncommitted(top)? {
            if !is_untracked(&path) && !top.join(&path).is_symlink() {
                setup.pins.push(FileCopy::read(&top.join(&path), path)?);
            }
        }
        setup.pin_details = Default::default();
        let links = &mut setup.environment.links;
        links.retain(|link| link.outside.is_some() || untracked.contains(&link.path));
        for path in untracked {
            if links.iter().all(|link| link.path != path) {
                links.push(Link {
                    path,
                    outside: None,
                    kind: LinkKind::Leftover,
                });
            }
        }
        Ok(setup)
    }
}
