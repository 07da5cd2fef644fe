//! Running one trial, and what a worker keeps between trials.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail};

use super::error::TrialError;
use super::misfit::Misfit;
use super::probe_builds::ProbeBuilds;
use crate::engine::search::{Observation, Outcome};
use crate::environment::{Dependencies, PythonImports};
use crate::probe::{CommandLine, Environment, Job, Probed, Runner, Setting, Trial};
use crate::repo::{Checkout, Overlay};
use crate::workers::edits::Edits;
use crate::workers::pins::Pins;
use crate::workers::plan::WorkerPlan;
use crate::workers::turns::Turns;

/// Makes sure that a commit is on this machine.
pub type Obtain = Box<dyn FnMut(&str) -> Result<()> + Send>;

pub struct TrialRunner {
    pub(super) plan: WorkerPlan,
    worker: usize,
    pub(super) logs: PathBuf,
    /// Where the user will find the logs.
    pub shown_logs: PathBuf,
    stop: Arc<AtomicUsize>,
    /// Dropped before the checkout, so that no process outlives the lock on its worktree.
    pub(super) runner: Runner,
    pub(super) checkout: Option<Checkout>,
    pub obtain: Obtain,
    /// The commit and patch that are checked out and built.
    pub(super) prepared: Option<(Option<String>, Option<Vec<u8>>)>,
    pub(super) edits: Edits,
    pub(super) probe_builds: ProbeBuilds,
    pub(super) pins: Pins,
    /// `None` unless the checkout is a worktree.
    pub(super) dependencies: Option<Dependencies>,
    pub(super) python: Option<PythonImports>,
    turns: Option<Turns>,
    pub(super) warmups_due: u32,
    /// Whether the probe is known to be able to run.
    pub(super) known_to_run: bool,
    /// For each commit, the way of carrying the tests that served best.
    pub(super) best_ways: HashMap<String, usize>,
    /// What no way of carrying the tests has mended. No other way is tried where it comes up again.
    pub(super) lasting_misfits: Vec<Misfit>,
    /// The commits that have been built, each with the way in which its tests were carried.
    pub(super) built: HashSet<(Option<String>, usize)>,
    /// The commits whose builds have been tried again in an empty checkout, and failed even so.
    pub(super) emptied_for: HashSet<Option<String>>,
    warned: HashSet<String>,
}

/// A run of the probe, or the reason why it did not come to one.
pub(super) type Attempt = Result<Probed, String>;

impl TrialRunner {
    pub fn new(
        plan: WorkerPlan,
        overlay: Arc<Overlay>,
        worker: usize,
        mut checkout: Option<Checkout>,
        logs: &Path,
        stop: Arc<AtomicUsize>,
    ) -> Result<Self> {
        let has_build = plan.probe.build.is_some();
        if let Some(checkout) = &mut checkout {
            let commands = (&plan.prefix, &plan.probe.build, &plan.probe.command);
            checkout.recall_products(&format!("{commands:?}"), has_build)?;
        }
        let worktree = checkout
            .as_ref()
            .filter(|_| plan.checks_out && !plan.in_place);
        let dependencies = worktree.map(|worktree| {
            let (environment, cache) = (plan.environment.clone(), plan.setup_cache.clone());
            Dependencies::new(
                environment,
                &plan.user_top,
                worktree.root(),
                cache,
                has_build,
                Arc::clone(&stop),
            )
        });
        let packages = plan.environment.python.as_deref();
        let turns = || Turns::new(&plan.user_top, Arc::clone(&stop));
        Ok(Self {
            dependencies,
            python: packages.map(PythonImports::new).transpose()?,
            turns: plan.runs_alone.then(turns).transpose()?,
            runner: Runner::new(plan.probe.clone(), Arc::clone(&stop))?,
            pins: Pins::new(overlay, plan.probe.carried.clone(), plan.in_place),
            plan,
            worker,
            logs: logs.into(),
            shown_logs: logs.into(),
            stop,
            checkout,
            obtain: Box::new(|_| Ok(())),
            prepared: None,
            warmups_due: 0,
            edits: Edits::default(),
            probe_builds: ProbeBuilds::default(),
            known_to_run: false,
            best_ways: HashMap::new(),
            lasting_misfits: Vec::new(),
            built: HashSet::new(),
            emptied_for: HashSet::new(),
            warned: HashSet::new(),
        })
    }

    /// `None` if the trial was cut short by the stop signal.
    pub fn run(&mut self, trial: &Trial) -> Option<Result<Observation, TrialError>> {
        let as_fault = |error: anyhow::Error| {
            error
                .downcast()
                .unwrap_or_else(|error| TrialError::Machine(format!("{error:#}")))
        };
        let result = self.observe(trial).map_err(as_fault);
        // Whatever a probe did once the signal had come may have been the signal's doing.
        (self.stop.load(Ordering::Relaxed) == 0).then_some(result)
    }

    fn observe(&mut self, trial: &Trial) -> Result<Observation> {
        let mut seen = Observation {
            worker: self.worker,
            selected: !trial.job.selecting.is_empty(),
            started: crate::sys::clock::now(),
            ..Observation::default()
        };
        // An empty log keeps a resumed search from using this run's number again.
        let log = self.logs.join(format!("{}.log", trial.run));
        std::fs::create_dir_all(&self.logs)
            .and_then(|()| std::fs::write(&log, ""))
            .with_context(|| format!("cannot write the log {}", log.display()))?;

        let mut attempt = self.attempt(trial, "", &mut seen);
        if trial.job.commit.is_some() && self.was_removed() {
            attempt = self.attempt(trial, "", &mut seen);
            anyhow::ensure!(
                !self.was_removed(),
                "the checkout was removed while the probe ran, twice"
            );
        }
        seen.outcomes = match attempt? {
            Ok(probed) => self.conclude(trial, probed, &mut seen)?,
            Err(reason) => vec![Outcome::Untestable { reason }],
        };
        seen.warnings
            .extend(self.checkout.iter_mut().flat_map(Checkout::take_warnings));
        seen.warnings
            .retain(|warning| self.warned.insert(warning.clone()));
        Ok(seen)
    }

    /// What the last build or probe of a trial printed.
    pub(super) fn last_log(&self, seen: &Observation) -> Vec<u8> {
        let log = self.logs.join(seen.log.as_deref().unwrap_or_default());
        std::fs::read(log).unwrap_or_default()
    }

    /// Whether the checkout that was prepared has since been deleted.
    pub(super) fn was_removed(&self) -> bool {
        let in_worktree =
            |checkout: &&Checkout| self.plan.checks_out && checkout.root() != self.plan.user_top;
        let worktree = self.checkout.as_ref().filter(in_worktree);
        self.prepared.is_some() && worktree.is_some_and(|tree| !tree.root().join(".git").exists())
    }

    pub(super) fn root(&self, job: &Job) -> PathBuf {
        match (&self.checkout, &job.commit) {
            (Some(checkout), Some(_)) => checkout.root().into(),
            _ => self.plan.user_top.clone(),
        }
    }

    /// Where the build and the probe run.
    pub(super) fn folder(&self, job: &Job) -> PathBuf {
        let folder = self.root(job).join(&self.plan.prefix);
        folder.components().collect()
    }

    /// `command` as it is run for this job.
    pub(super) fn command(&self, command: &CommandLine, job: &Job) -> CommandLine {
        let command = self.plan.locate(command, &self.root(job));
        match self.item(job) {
            Some(item) => command.with_input(item, "CULPRIT_ITEM"),
            None => command,
        }
    }

    /// Where there is no repository, a job names a line of `--over` in place of a commit.
    fn item<'a>(&self, job: &'a Job) -> Option<&'a str> {
        if self.checkout.is_some() {
            return None;
        }
        job.commit.as_deref()
    }

    /// One attempt, with the tests carried in the way that `pins` is set to.
    pub(super) fn attempt_one_way(
        &mut self,
        trial: &Trial,
        label: &str,
        seen: &mut Observation,
    ) -> Result<Attempt> {
        if let Some(reason) = &trial.job.untestable {
            return Ok(Err(reason.clone()));
        }
        // The user's own tree is tested as it is, and this worker's checkout stays built.
        if trial.job.commit.is_some() || self.checkout.is_none() {
            let _turn = self.turns.as_ref().map(Turns::shared).transpose()?;
            if let Some(reason) = self.prepare(trial, label, seen)? {
                return Ok(Err(reason));
            }
        }
        let _turn = self.turns.as_ref().map(Turns::alone).transpose()?;
        if trial.job.commit.is_some() || self.checkout.is_none() {
            self.warm_up(trial, label, seen)?;
        }
        self.watching(&trial.job, |this| this.probe(trial, label, seen))
            .map(Ok)
    }

    /// The first runs of a build fill caches, so they do not count, and their time is the build's.
    fn warm_up(&mut self, trial: &Trial, label: &str, seen: &mut Observation) -> Result<()> {
        for _ in 0..std::mem::take(&mut self.warmups_due) {
            let label = format!("{label}-warmup");
            let ran = self.probe(trial, &label, &mut Observation::default())?.ran;
            seen.build_seconds += ran.seconds;
            if ran.end.status().is_none() {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn variables(&self, trial: &Trial) -> Environment {
        let root = self.root(&trial.job);
        let mut variables = self.plan.variables(trial, self.worker, &root);
        if let Some(python) = self.python.as_ref().filter(|_| trial.job.commit.is_some()) {
            python.watch(&mut variables);
        }
        if let Some(item) = self.item(&trial.job) {
            variables.push(("CULPRIT_ITEM".into(), Some(item.into())));
        }
        variables
    }

    pub(super) fn probe(
        &mut self,
        trial: &Trial,
        label: &str,
        seen: &mut Observation,
    ) -> Result<Probed> {
        let dir = self.folder(&trial.job);
        let name = format!("{}{label}.log", trial.run);
        let probed = self.runner.probe(Setting {
            command: self.command(&CommandLine::new(&self.plan.probe.command), &trial.job),
            dir: &dir,
            env: self.variables(trial),
            trial,
            log: &self.logs.join(&name),
        })?;
        if let Some(python) = &self.python
            && let Some(file) = python.stray_import(&self.plan.user_top)?
        {
            bail!(TrialError::Probe(format!(
                "Python imported {} from your own tree, and not from the commit under test. Have \
                 the probe use relative paths or $CULPRIT_WORKTREE, or search --in-place. If that \
                 file is part of the probe, add --no-detect",
                file.display()
            )));
        }
        if trial.job.commit.is_some()
            && self.probe_builds.has_new_products(&probed)
            && !self.was_removed()
            && let Some(checkout) = &mut self.checkout
        {
            checkout.keep_compiled_products()?;
        }
        self.edits.count_run(probed.ran.seconds);
        seen.probe_starts += probed.seen.probe_starts;
        seen.probe_seconds += probed.seen.probe_seconds;
        seen.build_seconds += probed.seen.build_seconds;
        seen.silence = probed.seen.silence;
        seen.status = probed.ran.end.status();
        seen.log = Some(name);
        Ok(probed)
    }
}
