//! One worker's way to run the build and the probe.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;

use super::command::CommandLine;
use super::disk::check_disk;
use super::input::{self, Staged};
use super::judge::Judge;
use super::log::Log;
use super::process::{Environment, Launch};
use super::ran::{End, Ran};
use super::spec::{Input, ProbeSpec, Trial};
use super::test_report::ReportWatch;
use crate::engine::search::{Observation, Outcome};
use crate::sys::descendants::Descendants;

/// Where and how one command of a trial runs.
pub struct Setting<'a> {
    pub command: CommandLine,
    pub dir: &'a Path,
    pub env: Environment,
    pub trial: &'a Trial,
    pub log: &'a Path,
}

/// A run of the probe.
pub struct Probed {
    pub ran: Ran,
    /// An error if the search must stop.
    pub outcomes: Result<Vec<Outcome>>,
    /// The program or script that the command starts with, if it could not be found.
    pub missing: Option<String>,
    /// The rest of what it showed: its starts and their time, its number, its results by test, its
    /// conditions, and warnings.
    pub seen: Observation,
}

pub struct Runner {
    judge: Judge,
    descendants: Descendants,
    stop: Arc<AtomicUsize>,
    /// The reports that the last run wrote.
    reports: Vec<PathBuf>,
}

impl Runner {
    /// A command ends as `End::Stopped` once `stop` is not 0.
    pub fn new(spec: ProbeSpec, stop: Arc<AtomicUsize>) -> Result<Self> {
        Ok(Self {
            judge: Judge::new(spec)?,
            descendants: Descendants::new()?,
            stop,
            reports: Vec::new(),
        })
    }

    /// Whether the build reads the candidate, and so must run for each.
    pub fn builds_input(&self) -> bool {
        let build = self.judge.spec.build.as_deref().unwrap_or_default();
        build.contains("{}") || build.contains(input::VARIABLE)
    }

    /// Ends what earlier commands left running for the checkout at `root`.
    pub fn leave(&mut self, root: &Path) {
        self.descendants.end_all_in(root);
        self.remove_reports();
    }

    /// What the build leaves running, such as a server to test, stays until `leave`.
    pub fn build(&mut self, mut setting: Setting) -> Result<Ran> {
        let staged = stage(&mut setting)?;
        if let Some(staged) = &staged {
            setting.command = setting
                .command
                .with_input(&staged.path.to_string_lossy(), input::VARIABLE);
        }
        let launch = Launch {
            words: setting.command.words(),
            dir: setting.dir,
            env: &setting.env,
            timeout: None,
            stop: &self.stop,
            keep_children: true,
        };
        let ran = launch.run(&mut self.descendants, Log::create(setting.log, None)?)?;
        check_disk(&ran, setting.dir)?;
        Ok(ran)
    }

    pub fn probe(&mut self, mut setting: Setting) -> Result<Probed> {
        self.remove_reports();
        let spec = &self.judge.spec;
        let staged = stage(&mut setting)?;
        let (command, dir) = match &staged {
            Some(staged) => staged.adapt_command(&setting.command, setting.dir, spec.invert)?,
            None => (setting.command, setting.dir.into()),
        };
        let location = spec.junit.as_ref().map(|junit| expand(junit, &setting.env));
        let watch = location.map(|location| ReportWatch::before_run(&dir, location));
        let Trial { job, seed, .. } = setting.trial;
        let imposed = spec
            .conditions
            .impose(&job.conditions, *seed, &mut setting.env)?;
        let launch = Launch {
            words: command.words(),
            dir: &dir,
            env: &setting.env,
            timeout: spec.timeout,
            stop: &self.stop,
            keep_children: false,
        };
        let log = Log::create(setting.log, self.judge.pattern.as_ref())?;
        let ran = launch.run(&mut self.descendants, log)?;
        let seen = Observation {
            probe_starts: 1,
            probe_seconds: ran.seconds,
            conditions: imposed.names.clone(),
            ..Observation::default()
        };
        drop(imposed);
        check_disk(&ran, &dir)?;
        Ok(Probed {
            seen,
            outcomes: self.outcomes(&ran, watch, setting.trial.job.input.as_ref()),
            missing: missing_entry(&command, &dir, &ran),
            ran,
        })
    }

    fn outcomes(
        &mut self,
        ran: &Ran,
        watch: Option<ReportWatch>,
        input: Option<&Input>,
    ) -> Result<Vec<Outcome>> {
        if let Some(outcome) = self.judge.by_end(ran, input)? {
            return Ok(vec![outcome]);
        }
        let (Some(watch), Some(test)) = (watch, &self.judge.spec.test) else {
            return Ok(vec![self.judge.by_status(ran, input)]);
        };
        let reading = watch.read(test)?;
        self.reports = reading.files;
        Ok(match reading.attempts {
            Ok(attempts) => attempts
                .iter()
                .map(|one| self.judge.by_attempt(one, ran))
                .collect(),
            Err(reason) => vec![Outcome::Untestable { reason }],
        })
    }

    /// A runner such as Gradle skips a test whose report is there, and a report that is rewritten
    /// within one tick of the file system's clock would pass for stale.
    fn remove_reports(&mut self) {
        for report in self.reports.drain(..) {
            let _ = std::fs::remove_file(report);
        }
    }
}

fn stage(setting: &mut Setting) -> Result<Option<Staged>> {
    let staged = setting
        .trial
        .job
        .input
        .as_ref()
        .map(Staged::new)
        .transpose()?;
    if let Some(staged) = &staged {
        setting
            .env
            .push((input::VARIABLE.into(), Some(staged.path.clone().into())));
    }
    Ok(staged)
}

/// Fills in `$CULPRIT_WORKER` and its like, with which workers keep their reports apart.
fn expand(location: &str, env: &Environment) -> String {
    let ours = env.iter().filter(|(name, _)| name.starts_with("CULPRIT_"));
    ours.fold(location.into(), |location, (name, value)| {
        let value = value
            .as_ref()
            .map(|value: &OsString| value.to_string_lossy())
            .unwrap_or_default();
        location
            .replace(&format!("${{{name}}}"), &value)
            .replace(&format!("${name}"), &value)
    })
}

/// An interpreter that cannot find its script fails like any test, mostly with status 1 or 2.
fn missing_entry(command: &CommandLine, dir: &Path, ran: &Ran) -> Option<String> {
    let status = ran.end.status().filter(|&status| status != 0)?;
    if let End::NotStarted { status: 127, .. } = ran.end {
        return command.words().first().cloned();
    }
    command.entry_points().into_iter().find_map(|entry| {
        let name = entry.path.rsplit('/').next()?;
        let is_missing = if entry.names_file() {
            !dir.join(&entry.path).exists() && ran.printed(name)
        } else {
            // What shells say, and what wrappers such as `timeout` do.
            let complaints = [
                ": {}: not found",
                ": {}: command not found",
                "'{}': No such",
                "‘{}’: No such",
            ];
            status == 127
                && complaints
                    .iter()
                    .any(|form| ran.printed(&form.replace("{}", name)))
        };
        is_missing.then_some(entry.path)
    })
}
