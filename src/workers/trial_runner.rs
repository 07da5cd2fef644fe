//! One worker's trials, from checkout through build to the probe, on whichever machine it is.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::edits::Edits;
use super::environment::{Dependencies, PythonImports};
use super::pins::Pins;
use super::plan::WorkerPlan;
use super::turns::Turns;
use crate::engine::search::{Observation, Outcome};
use crate::probe::{CommandLine, End, Environment, Job, Probed, Runner, Setting, Trial};
use crate::repo::{Checkout, Overlay, Switched, tree_files};
use crate::sys::files::remove_all;
use crate::text::short_id;

/// Makes sure that a commit is on this machine.
pub type Obtain = Box<dyn FnMut(&str) -> Result<()> + Send>;

/// Why a trial has no result.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrialError {
    /// The probe aborted or cannot run, as it would on any other worker.
    Probe(String),
    /// A full disk, a failed checkout or the like.
    Machine(String),
}

impl std::fmt::Display for TrialError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Probe(reason) | Self::Machine(reason)) = self;
        formatter.write_str(reason)
    }
}

pub struct TrialRunner {
    plan: WorkerPlan,
    worker: usize,
    logs: PathBuf,
    /// Where the user will find the logs.
    pub shown_logs: PathBuf,
    stop: Arc<AtomicUsize>,
    /// Dropped before the checkout, so that no process outlives the lock on its worktree.
    runner: Runner,
    checkout: Option<Checkout>,
    pub obtain: Obtain,
    /// The commit and patch that are checked out and built.
    prepared: Option<(Option<String>, Option<Vec<u8>>)>,
    edits: Edits,
    pins: Pins,
    /// `None` unless the checkout is a worktree.
    dependencies: Option<Dependencies>,
    python: Option<PythonImports>,
    turns: Option<Turns>,
    warmups_due: u32,
    /// Whether the probe is known to be able to run.
    known_to_run: bool,
    warned: HashSet<String>,
}

/// A run of the probe, or the reason why it did not come to one.
type Attempt = Result<Probed, String>;

impl TrialRunner {
    pub fn new(
        plan: WorkerPlan,
        overlay: Arc<Overlay>,
        worker: usize,
        checkout: Option<Checkout>,
        logs: &Path,
        stop: Arc<AtomicUsize>,
    ) -> Result<Self> {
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
            pins: Pins::new(overlay, plan.in_place),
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
            known_to_run: false,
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

    /// Whether the checkout that was prepared has since been deleted.
    fn was_removed(&self) -> bool {
        let in_worktree =
            |checkout: &&Checkout| self.plan.checks_out && checkout.root() != self.plan.user_top;
        let worktree = self.checkout.as_ref().filter(in_worktree);
        self.prepared.is_some() && worktree.is_some_and(|tree| !tree.root().join(".git").exists())
    }

    fn root(&self, job: &Job) -> PathBuf {
        match (&self.checkout, &job.commit) {
            (Some(checkout), Some(_)) => checkout.root().into(),
            _ => self.plan.user_top.clone(),
        }
    }

    /// Where the build and the probe run.
    fn folder(&self, job: &Job) -> PathBuf {
        let folder = self.root(job).join(&self.plan.prefix);
        folder.components().collect()
    }

    /// `label` sets this attempt's logs apart from others of the same trial.
    fn attempt(&mut self, trial: &Trial, label: &str, seen: &mut Observation) -> Result<Attempt> {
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
        self.probe(trial, label, seen).map(Ok)
    }

    /// Checks out, sets up and builds, as far as that is not done. Returns why it failed, if it did.
    fn prepare(
        &mut self,
        trial: &Trial,
        label: &str,
        seen: &mut Observation,
    ) -> Result<Option<String>> {
        let job = &trial.job;
        let wanted = Some((job.commit.clone(), job.patch.clone()));
        let has_files = job.commit.is_some() && self.plan.checks_out;
        let is_repeat = self.prepared == wanted
            && !job.fresh
            && !(has_files && (self.was_removed() || !self.undo_edits(seen)));
        if !is_repeat {
            self.prepared = None;
            if let Some(reason) = self.switch(job, seen)? {
                return Ok(Some(reason));
            }
        }
        if is_repeat && has_files {
            self.pins.restore(&self.root(job))?;
        }
        let dir = self.folder(job);
        // In place, git empties the folder that the user stands in rather than remove it.
        let is_empty = || dir.read_dir().is_ok_and(|mut files| files.next().is_none());
        if !dir.is_dir() || (has_files && is_empty()) {
            let prefix = self.plan.prefix.display();
            return Ok(Some(format!(
                "the folder {prefix}, where the probe runs, is not in this commit"
            )));
        }
        let mut failure = None;
        if !is_repeat {
            failure = self.set_up(trial, label, seen)?;
        }
        if failure.is_none() && (!is_repeat || self.runner.builds_input()) {
            failure = self.build(trial, label, seen)?;
        }
        if failure.is_none()
            && self
                .dependencies
                .as_ref()
                .is_some_and(Dependencies::are_missing)
        {
            failure = self.set_up(trial, label, seen)?;
        }
        self.prepared = wanted.filter(|_| failure.is_none());
        Ok(failure)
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

    fn variables(&self, trial: &Trial) -> Environment {
        let root = self.root(&trial.job);
        let mut variables = self.plan.variables(trial, self.worker, &root);
        if let Some(python) = self.python.as_ref().filter(|_| trial.job.commit.is_some()) {
            python.watch(&mut variables);
        }
        variables
    }

    fn probe(&mut self, trial: &Trial, label: &str, seen: &mut Observation) -> Result<Probed> {
        let (root, dir) = (self.root(&trial.job), self.folder(&trial.job));
        let name = format!("{}{label}.log", trial.run);
        let probed = self.runner.probe(Setting {
            command: self
                .plan
                .locate(&CommandLine::new(&self.plan.probe.command), &root),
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
        self.edits.count_run(probed.ran.seconds);
        seen.probe_starts += probed.seen.probe_starts;
        seen.probe_seconds += probed.seen.probe_seconds;
        seen.build_seconds += probed.seen.build_seconds;
        seen.status = probed.ran.end.status();
        seen.log = Some(name);
        Ok(probed)
    }

    fn undo_edits(&mut self, seen: &mut Observation) -> bool {
        let checkout = self.checkout.as_mut();
        let undone = checkout.is_none_or(|checkout| self.edits.undo(checkout));
        if let Some(file) = self.edits.example.as_ref().filter(|_| !undone) {
            seen.warnings.push(format!(
                "The probe changes tracked files such as {}, so repeats need a new checkout and build.",
                file.display()
            ));
        }
        undone
    }

    /// Returns why the commit is untestable, if it is.
    fn switch(&mut self, job: &Job, seen: &mut Observation) -> Result<Option<String>> {
        let Some(commit) = &job.commit else {
            return Ok(None);
        };
        let start = Instant::now();
        let checkout = self
            .checkout
            .as_mut()
            .context("there is no repository to check out")?;
        self.runner.leave(checkout.root());
        (self.obtain)(commit)?;
        let overlay = &self.pins.overlay;
        if let Some(dependencies) = &mut self.dependencies {
            dependencies.take_out(overlay.clean)?;
            // A probe that builds by itself would have to compile everything in each fresh run.
            let root = checkout.root();
            if job.fresh && self.plan.probe.build.is_some() && root.join(".git").exists() {
                for path in tree_files::untracked(root).unwrap_or_default() {
                    remove_all(&root.join(path))?;
                }
            }
        }
        let switched = checkout.switch(commit, job.patch.as_deref())?;
        if switched == Switched::Ready && self.plan.checks_out {
            if let Some(dependencies) = &mut self.dependencies {
                dependencies.put_in(checkout, overlay)?;
            }
            self.pins.lay_out(checkout.root())?;
            self.edits
                .watch(checkout, &self.pins.overlay, self.plan.in_place)?;
        }
        seen.checkouts += 1;
        seen.checkout_seconds += start.elapsed().as_secs_f64();
        Ok(match switched {
            Switched::Ready => None,
            Switched::Untestable(reason) => Some(reason),
        })
    }

    /// Puts in the dependencies that the checkout lacks. Returns why `--setup` failed, if it did.
    fn set_up(
        &mut self,
        trial: &Trial,
        label: &str,
        seen: &mut Observation,
    ) -> Result<Option<String>> {
        let Some(mut dependencies) = self.dependencies.take() else {
            return Ok(None);
        };
        let (start, before) = (Instant::now(), seen.build_seconds);
        let run = |line: &str| self.run_step("setup", line, trial, label, seen);
        let failure = (dependencies.place_links()).and_then(|()| dependencies.set_up(run));
        if self.plan.environment.setup.is_some() {
            seen.build_seconds = before + start.elapsed().as_secs_f64();
        }
        seen.warnings.append(&mut dependencies.warnings);
        self.dependencies = Some(dependencies);
        failure
    }

    /// Returns why the build failed, if it did.
    fn build(
        &mut self,
        trial: &Trial,
        label: &str,
        seen: &mut Observation,
    ) -> Result<Option<String>> {
        self.warmups_due = self.plan.probe.warmup;
        if let Some(python) = &self.python {
            python.note_checkout()?;
        }
        match self.plan.probe.build.clone() {
            Some(line) => self.run_step("build", &line, trial, label, seen),
            None => Ok(None),
        }
    }

    /// Runs the build or the setup. Returns why it failed, if it did.
    fn run_step(
        &mut self,
        step: &str,
        line: &str,
        trial: &Trial,
        label: &str,
        seen: &mut Observation,
    ) -> Result<Option<String>> {
        let root = self.root(&trial.job);
        let name = format!("{}{label}-{step}.log", trial.run);
        let ran = self.runner.build(Setting {
            command: self.plan.locate(&CommandLine::shell(line), &root),
            dir: &self.folder(&trial.job),
            env: self.variables(trial),
            trial,
            log: &self.logs.join(&name),
        })?;
        seen.build_seconds += ran.seconds;
        if ran.end == End::Exited(0) {
            self.pins.accept_build(&root)?;
            self.edits.accept_build();
            return Ok(None);
        }
        seen.log = Some(name);
        let status = ran.end.status();
        let status = status.with_context(|| format!("the {step} was stopped"))?;
        Ok(Some(match ran.last_line().as_str() {
            "" => format!("the {step} failed with status {status}"),
            line => format!("the {step} failed with status {status}: {line}"),
        }))
    }

    /// The run's outcomes, once it is clear that they come from the probe and not from its absence.
    fn conclude(
        &mut self,
        trial: &Trial,
        probed: Probed,
        seen: &mut Observation,
    ) -> Result<Vec<Outcome>> {
        let at = trial
            .job
            .commit
            .as_ref()
            .map_or(String::new(), |id| format!("at {}, ", short_id(id)));
        let log = self
            .shown_logs
            .join(seen.log.as_deref().unwrap_or_default());
        if could_not_run(&probed) && !self.known_to_run {
            self.check(trial, &probed, seen)?;
        }
        if let Some(missing) = &probed.missing {
            seen.warnings.push(format!(
                "Commits that lack {missing} count as untestable. --pin {missing} would lay \
                 today's copy over every commit."
            ));
            let reason = format!("{missing} was not found");
            return Ok(vec![Outcome::Untestable { reason }]);
        }
        let is_doubtful = could_not_run(&probed) && trial.job.commit.is_some();
        seen.measurement = probed.seen.measurement;
        seen.tests = probed.seen.tests;
        seen.test_ids = probed.seen.test_ids;
        seen.conditions = probed.seen.conditions;
        seen.warnings.extend(probed.seen.warnings);
        let outcomes = match probed.outcomes {
            Ok(outcomes) => outcomes,
            Err(error) => bail!(TrialError::Probe(format!(
                "{at}{error:#}. Its output is in {}",
                log.display()
            ))),
        };
        if is_doubtful && matches!(outcomes[..], [Outcome::Fail { .. }]) {
            seen.warnings.push(
                "Status 126 or 127 counts as a failure here, though it often means that a command \
                 is missing. If a file is absent from some commits, --pin it, or exit 125 there."
                    .into(),
            );
        }
        Ok(outcomes)
    }

    /// As git does, takes a first 126 or 127 for a result only if the passing end gives another.
    fn check(&mut self, trial: &Trial, probed: &Probed, seen: &mut Observation) -> Result<()> {
        let passing = self
            .plan
            .passing
            .clone()
            .filter(|_| trial.job.commit.is_some());
        let Some(passing) = passing else {
            // A patch under test may be what removes the script.
            let is_ours =
                probed.missing.is_some() || matches!(probed.ran.end, End::NotStarted { .. });
            let is_own_tree = trial.job.commit.is_none() && self.checkout.is_some();
            if is_ours && trial.job.patch.is_none() && !is_own_tree {
                bail!(cannot_run(probed, trial.job.commit.as_deref(), ""));
            }
            return Ok(());
        };
        let there = Job::at_commit(passing.clone());
        let refusal = |probed| cannot_run(probed, Some(&passing), ", where it should pass");
        if (&trial.job.commit, &trial.job.patch) == (&there.commit, &None) {
            bail!(refusal(probed));
        }
        let (status, log) = (seen.status, seen.log.clone());
        let trial = Trial {
            job: there,
            ..*trial
        };
        let second = self.attempt(&trial, "-check", seen)?;
        (seen.status, seen.log) = (status, log);
        if let Ok(second) = &second
            && (second.missing.is_some() || second.ran.end.status() == status)
        {
            bail!(refusal(second));
        }
        self.known_to_run = true;
        Ok(())
    }
}

fn could_not_run(probed: &Probed) -> bool {
    probed.missing.is_some() || matches!(probed.ran.end.status(), Some(126 | 127))
}

fn cannot_run(probed: &Probed, commit: Option<&str>, remark: &str) -> TrialError {
    let status = probed.ran.end.status().unwrap_or_default();
    let said = match probed.ran.last_line() {
        line if line.is_empty() => line,
        line => format!(": {line}"),
    };
    TrialError::Probe(match commit {
        Some(commit) => format!(
            "the probe cannot run at {}{remark} (status {status}{said}). Check the command; if \
             its script is not in every commit, name it with --pin",
            short_id(commit)
        ),
        None => format!("the probe cannot run (status {status}{said}). Check the command"),
    })
}
