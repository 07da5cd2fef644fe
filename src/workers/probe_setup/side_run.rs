//! Single runs beside a search, to tell a broken checkout from a broken test.

use std::path::{Path, PathBuf};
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

/// Makes a run that is not stored, so that nothing of it reaches the search. There is none if commits
/// are not tested in local worktrees, or if it is stopped.
pub struct SideRun<'a> {
    pub setup: &'a ProbeSetup,
    pub settings: &'a Settings,
    pub repo: &'a Repo,
    pub logs: PathBuf,
    pub run: u64,
    pub signal: &'a AtomicUsize,
}

impl SideRun<'_> {
    pub fn is_possible(&self) -> bool {
        let (checkouts, running) = (&self.settings.checkouts, &self.settings.running);
        !checkouts.in_place && !checkouts.no_checkout && running.launcher.is_empty()
    }

    /// With the user's edited, untracked and ignored files, unless those are too many. It gets a
    /// copy of them, since a probe may clean or reset its tree.
    pub fn on_own_files(&self) -> Option<Observation> {
        self.in_new_worktree(|work_dir| {
            let setup = self.setup.with_own_files(self.repo)?;
            self.observe(&setup, Job::at_commit(self.repo.resolve("HEAD")?), work_dir)
        })
    }

    pub fn with_build(&self, commit: &str, build: &str) -> Option<Observation> {
        let mut setup = self.setup.clone();
        setup.probe.build = Some(build.into());
        self.in_new_worktree(|work_dir| {
            self.observe(&setup, Job::at_commit(commit.into()), work_dir)
        })
    }

    /// In the search's own worktree, so that the build is incremental. Its next switch undoes the job.
    pub fn in_used_worktree(&self, job: Job) -> Option<Observation> {
        let work_dir = self.settings.state.work_dir.as_deref();
        self.attempt(|| self.observe(self.setup, job, work_dir))
    }

    fn in_new_worktree(
        &self,
        run: impl FnOnce(Option<&Path>) -> Result<Observation>,
    ) -> Option<Observation> {
        let usual = self.settings.state.work_dir.as_deref();
        let work_dir = self.repo.worktrees_folder(usual).join("side-run");
        self.attempt(|| {
            let seen = run(Some(&work_dir));
            // `reset` removes whatever this leaves.
            let _ = self.repo.remove_worktrees(Some(&work_dir));
            seen
        })
    }

    fn attempt(&self, run: impl FnOnce() -> Result<Observation>) -> Option<Observation> {
        if !self.is_possible() {
            return None;
        }
        let seen = run().inspect_err(|error| tracing::debug!(%error, "no side run"));
        seen.ok()
    }

    fn observe(
        &self,
        setup: &ProbeSetup,
        job: Job,
        work_dir: Option<&Path>,
    ) -> Result<Observation> {
        let checkout = Checkout::worktree(self.repo, work_dir, setup.overlay())?;
        let plan = setup.plan(self.settings, Some(self.repo), &self.logs)?;
        let mut workers = Local::start(&plan, setup.overlay(), vec![Some(checkout)], &self.logs)?;
        let run = self.run;
        workers.start(0, Trial { run, seed: 0, job });
        let start = Instant::now();
        let is_late = || {
            self.settings
                .budget
                .time
                .is_some_and(|it| start.elapsed() > it)
        };
        while self.signal.load(Ordering::Relaxed) == 0 && !is_late() {
            match workers.wait(TICK) {
                Some(WorkerEvent::Finished { observation, .. }) => return Ok(observation),
                Some(WorkerEvent::Aborted { error, .. }) => bail!(error),
                _ => {}
            }
        }
        bail!("stopped")
    }
}

impl ProbeSetup {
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
