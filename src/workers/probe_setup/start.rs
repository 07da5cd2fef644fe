//! Starting the workers that run a probe.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::named_files::with_real_folder;
use super::stored::{ProbeSetup, check_combinations, result_files};
use crate::config::Settings;
use crate::engine::search::FailedCase;
use crate::probe::{CarriedFile, CarriedFor};
use crate::repo::{Checkout, Repo};
use crate::sys::files::FileCopy;
use crate::sys::paths::has_root;
use crate::workers::carry::{added_text, holds_failure, is_sample, text_in, ways_to_carry};
use crate::workers::launched::Launched;
use crate::workers::local::Local;
use crate::workers::pins::Pins;
use crate::workers::plan::{FileLocation, SETUP_CACHE, WorkerPlan};
use crate::workers::pool::Workers;

impl ProbeSetup {
    /// Gives a checkout that no worker has the tests that are carried, in the way that has this number.
    pub fn carry_into(&self, root: &Path, sought: &[FailedCase], way: usize) -> Result<()> {
        let mut pins = Pins::new(self.overlay().into(), self.probe.carried.clone(), false);
        pins.way = way;
        pins.lay_out(root, sought)
    }

    /// What `file` held when `commit` was tested, with its pins and the tests that were carried to it.
    pub fn file_as_tested(
        &self,
        repo: &Repo,
        commit: &str,
        file: &Path,
        sought: &[FailedCase],
        way: usize,
    ) -> Option<Vec<u8>> {
        if let Some(pin) = self.pins.iter().find(|pin| pin.path == file) {
            return Some(pin.bytes.clone());
        }
        let own = |path: &Path| repo.file_at(commit, path).ok().flatten();
        let mut carried = self.probe.carried.files.iter();
        if !carried.any(|it| it.today.path == file || it.former_path.as_deref() == Some(file)) {
            return own(file);
        }
        let ways = ways_to_carry(&self.probe.carried, sought, own);
        match ways.get(way).and_then(|way| way.get(file)) {
            Some(given) => given.as_ref().map(|it| it.bytes.clone()),
            None => own(file),
        }
    }

    /// The files that bring checkouts the failing test: those that hold a `sought` case, or else the
    /// data that the user has changed. If no case is known, any changed file may be one.
    pub fn given_test_files(&self, sought: &[FailedCase]) -> Vec<FileCopy> {
        let given = self
            .probe
            .carried
            .files
            .iter()
            .map(|it| &it.today)
            .chain(&self.pins);
        let mut files =
            Vec::from_iter(given.filter(|it| holds_failure(&it.path, &text_in(it), sought)));
        if files.is_empty() {
            let changed = self.changed_test_files();
            files.extend(
                changed.filter(|it| sought.is_empty() || is_sample(&it.path, &text_in(it))),
            );
        }
        files.into_iter().cloned().collect()
    }

    /// A helper of the tests, as `commit` had it when they were carried in this `way`.
    pub fn helper(&self, repo: &Repo, commit: &str, file: &Path, way: usize) -> Option<FileCopy> {
        let bytes = self.file_as_tested(repo, commit, file, &[], way)?;
        Some(FileCopy {
            path: file.into(),
            executable: bytes.starts_with(b"#!"),
            bytes,
        })
    }

    /// Gives every commit these helpers, in place of its own.
    pub fn carry_helpers(&mut self, helpers: Vec<FileCopy>) {
        let files = &mut self.probe.carried.files;
        files.retain(|it| helpers.iter().all(|helper| helper.path != it.today.path));
        files.extend(helpers.into_iter().map(|today| CarriedFile {
            today,
            purpose: CarriedFor::Failure,
            base: None,
            former_path: None,
        }));
    }

    /// The lines that the user has added to a carried file.
    pub fn added_to(&self, file: &Path) -> String {
        let carried = self
            .probe
            .carried
            .files
            .iter()
            .find(|it| it.today.path == file);
        let texts = carried.and_then(|it| Some((it.base.as_deref()?, text_in(&it.today))));
        texts
            .map(|(base, today)| added_text(base, &today))
            .unwrap_or_default()
    }

    /// Whether a clean job gives `commit` packages of its own, in place of the user's.
    pub fn has_own_packages(&self, repo: &Repo, commit: &str) -> bool {
        self.environment.has_own_packages(repo, commit)
    }

    /// Whether some of those are other versions of packages that the user has.
    pub fn needs_other_versions(&self, repo: &Repo, commit: &str) -> bool {
        self.environment.needs_other_versions(repo, commit)
    }

    pub fn start(
        &self,
        settings: &Settings,
        repo: Option<&Repo>,
        logs: &Path,
    ) -> Result<Box<dyn Workers>> {
        check_combinations(settings, repo)?;
        let plan = self.plan(settings, repo, logs)?;
        let jobs = settings.running.jobs();
        for report in result_files(&self.probe) {
            let is_shared = has_root(report) || !plan.checks_out;
            ensure!(
                jobs == 1 || !is_shared || report.contains("CULPRIT_"),
                "workers would overwrite each other's report {report}. Put $CULPRIT_WORKER in its \
                 name, in the option and in the probe, or use --jobs 1"
            );
        }
        if !settings.running.launcher.is_empty() {
            let spec = self.launch_spec(settings, repo, plan, logs)?;
            return Ok(Box::new(Launched::start(spec, jobs)?));
        }
        let checkout = |repo| match (plan.checks_out, settings.checkouts.in_place) {
            (false, _) => Ok(Checkout::none(repo)),
            (true, true) => Checkout::in_place(repo, self.overlay()),
            (true, _) => {
                Checkout::worktree(repo, settings.state.work_dir.as_deref(), self.overlay())
            }
        };
        let checkouts = (0..jobs).map(|_| repo.map(checkout).transpose());
        Ok(Box::new(Local::start(
            &plan,
            self.overlay(),
            checkouts.collect::<Result<_>>()?,
            logs,
        )?))
    }

    pub(super) fn plan(
        &self,
        settings: &Settings,
        repo: Option<&Repo>,
        logs: &Path,
    ) -> Result<WorkerPlan> {
        let (user_top, prefix) = match repo {
            Some(repo) => (
                repo.top().unwrap_or(repo.common_dir()).into(),
                self.folder.clone(),
            ),
            None => (
                std::path::absolute(Path::new(".").join(&self.folder))?,
                PathBuf::new(),
            ),
        };
        let checks_out = repo.is_some() && !settings.checkouts.no_checkout;
        let in_worktrees = checks_out && !settings.checkouts.in_place;
        let mut locations = self.files.redirected.clone();
        for (word, file) in &self.files.outside {
            // The search may have moved to another clone, or to another machine.
            let from_here = user_top.join(&prefix).join(word);
            if in_worktrees && !has_root(word) && self.environment.copies(&user_top, &from_here) {
                continue;
            }
            let path = match &file.script {
                _ if from_here.exists() => from_here.clone(),
                _ if file.path.exists() => file.path.clone(),
                Some(script) => {
                    script.write_in(&std::path::absolute(logs)?.with_file_name("scripts"))?
                }
                None => from_here.clone(),
            };
            if path != from_here || checks_out && !has_root(word) {
                locations.insert(word.clone(), FileLocation::At(with_real_folder(path)));
            }
        }
        let worktrees = repo.map(|it| it.worktrees_folder(settings.state.work_dir.as_deref()));
        Ok(WorkerPlan {
            environment: if in_worktrees {
                self.environment.clone()
            } else {
                Default::default()
            },
            setup_cache: worktrees.unwrap_or_default().join(SETUP_CACHE),
            runs_alone: self.probe.is_timed() && settings.running.jobs() > 1,
            probe: settings.judging.applied_to(self.probe.clone()),
            user_top,
            prefix,
            locations,
            in_place: checks_out && settings.checkouts.in_place,
            checks_out,
            passing: self.passing.clone(),
            trace_id: self.trace_id.clone(),
        })
    }
}
