//! Getting a checkout ready for a run: the commit, its dependencies and its build.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use regex::bytes::regex;

use super::error::TrialError;
use super::probe_builds::DEAR_BUILD_SECONDS;
use super::runner::TrialRunner;
use crate::engine::search::Observation;
use crate::environment::Dependencies;
use crate::probe::{CommandLine, End, Job, Setting, Trial, lacks_source};
use crate::repo::{Checkout, Overlay, Switched};
use crate::sys::files::remove_all;

impl TrialRunner {
    /// Checks out, sets up and builds, as far as that is not done. Returns why it failed, if it did.
    pub(super) fn prepare(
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
            && self
                .dependencies
                .as_ref()
                .is_none_or(|it| it.is_clean || !job.clean)
            && !(has_files && (self.was_removed() || !self.undo_edits(seen)));
        if !is_repeat {
            self.prepared = None;
            self.probe_builds.note_checkout();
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
        if has_files && let Some(file) = self.pins.lacked_source(&self.root(job), &job.sought) {
            return Ok(Some(lacks_source(&file)));
        }
        let mut failure = None;
        if !is_repeat {
            failure = self.set_up(trial, label, seen)?;
        }
        if failure.is_none() && (!is_repeat || self.runner.builds_input()) {
            failure = self.build(trial, label, seen)?;
            // A substitute may be meant to fail the build, and a second try would lose its products.
            if failure.is_some()
                && job.substitutes.is_none()
                && self.clears_way_for_build(job, seen)
            {
                self.prepared = None;
                return self.prepare(trial, label, seen);
            }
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

    /// Has the next switch remove what earlier builds left, if that may have failed this one.
    /// Returns whether it does.
    fn clears_way_for_build(&mut self, job: &Job, seen: &Observation) -> bool {
        // A build such as `mkdir out && …` cannot bear its own products.
        if self.checkout.as_mut().is_some_and(Checkout::drop_products) {
            return true;
        }
        // What has built before can only have been broken by what other commits left.
        let has_built = job.patch.is_none() && self.built.contains(&self.sources(job));
        if (has_built || self.has_stale_rules(seen))
            && !self.plan.in_place
            && let Some(checkout) = &mut self.checkout
            && self.emptied_for.insert(job.commit.clone())
        {
            checkout.empty();
            return true;
        }
        false
    }

    /// The commit, and the way in which the tests are carried to it.
    fn sources(&self, job: &Job) -> (Option<String>, usize) {
        (job.commit.clone(), self.pins.way)
    }

    /// Whether make or ninja asks for a header that an earlier commit's build has noted, and that
    /// this commit lacks.
    fn has_stale_rules(&self, seen: &Observation) -> bool {
        let complaint =
            regex!(r"No rule to make target .*, needed by|needed by .*, missing and no known rule");
        complaint.is_match(&self.last_log(seen))
    }

    /// Calls `probe`, and stops the search if that proves to read today's code.
    pub(super) fn watching<T>(
        &mut self,
        job: &Job,
        probe: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let watch = match &mut self.dependencies {
            Some(dependencies) if job.commit.is_some() => dependencies.todays_code.take(),
            _ => None,
        };
        let Some(mut watch) = watch else {
            return probe(self);
        };
        let (probed, complaint) = watch.during(|| probe(self));
        if let Some(dependencies) = &mut self.dependencies {
            dependencies.todays_code = Some(watch);
        }
        match complaint {
            Some(reason) => bail!(TrialError::Probe(reason)),
            None => probed,
        }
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
        // Without a repository, the "commit" is a line of a list, and only the build runs again.
        let Some(checkout) = self.checkout.as_mut() else {
            seen.checkouts += 1;
            return Ok(None);
        };
        self.runner.leave(checkout.root());
        (self.obtain)(commit)?;
        let overlay = &self.pins.overlay;
        if let Some(dependencies) = &mut self.dependencies {
            dependencies.take_out(overlay.clean || job.clean)?;
            dependencies.is_clean = job.clean;
        }
        if job.clean {
            checkout.empty();
        }
        let switched = checkout.switch(commit, job.patch.as_deref())?;
        if switched == Switched::Ready && self.plan.checks_out {
            if let Some(rival) = &job.rival {
                (self.obtain)(rival)?;
            }
            if job.fresh {
                checkout.touch_differences(job.rival.as_deref())?;
            }
            if let Some(dependencies) = &mut self.dependencies {
                dependencies.put_in(checkout, overlay)?;
            }
            self.pins.lay_out(checkout.root(), &job.sought)?;
            if let Some(substitutes) = &job.substitutes {
                let root = checkout.root();
                substitutes
                    .files
                    .iter()
                    .try_for_each(|file| Overlay::write_file(root, file))?;
                substitutes
                    .removed
                    .iter()
                    .try_for_each(|path| remove_all(&root.join(path)))?;
            }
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
        let failure = dependencies.complete(run);
        if dependencies.has_setup() {
            seen.build_seconds = before + start.elapsed().as_secs_f64();
        }
        seen.warnings.extend(dependencies.take_warnings());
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
        let Some(line) = self.plan.probe.build.clone() else {
            return Ok(None);
        };
        let before = seen.build_seconds;
        let failure = self.run_step("build", &line, trial, label, seen)?;
        if failure.is_none() && trial.job.patch.is_none() {
            self.built.insert(self.sources(&trial.job));
            self.emptied_for.remove(&trial.job.commit);
        }
        if let (None, Some(checkout)) = (&failure, &mut self.checkout)
            && seen.build_seconds - before >= DEAR_BUILD_SECONDS
        {
            checkout.keep_products()?;
        }
        Ok(failure)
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
            command: self.command(&CommandLine::shell(line), &trial.job),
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
        Ok(Some(match ran.first_error(&root).as_str() {
            "" => format!("the {step} failed with status {status}"),
            line => format!("the {step} failed with status {status}: {line}"),
        }))
    }
}
