//! One worker's way to run the build and the probe.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::{Context, Result};
use regex::regex;

use super::command::CommandLine;
use super::disk::check_disk;
use super::input::{self, Staged};
use super::judge::Judge;
use super::log::Log;
use super::process::{Environment, Launch};
use super::ran::{End, Ran};
use super::reading::RunReader;
use super::reasons::test_is_absent;
use super::runners::{Cache, GO_WITHOUT_CACHE, RunnerOutput};
use super::signature::{kind_of_error, lacks_a_name};
use super::spec::{Job, ProbeSpec, Trial};
use super::stall::Patience;
use crate::engine::search::{FailedCase, Observation, Outcome, Reach};
use crate::sys::descendants::Descendants;
use crate::sys::paths::bare_name;
use crate::sys::scratch::Scratch;

const TEST_LIST: &str = "tests.txt";

/// Where and how one command of a trial runs.
pub struct Setting<'a> {
    pub command: CommandLine,
    pub dir: &'a Path,
    pub env: Environment,
    pub trial: &'a Trial,
    pub log: &'a Path,
}

const STUCK: &str = "A run was ended as a hang, since it printed nothing for far longer \
                     than any other run took. --timeout DUR sets a limit of your own instead.";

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

/// How near a run came to trying what its test is there to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    NotStarted,
    /// The test started, and asked for something that the code does not have.
    LacksAName,
    /// The test failed, and not as it does at the failing end.
    FailsOtherwise,
    Ran,
}

impl Probed {
    /// Whether cases of those that are `sought` failed, and none with its own error.
    pub fn fails_otherwise(&self, sought: &[FailedCase]) -> bool {
        let failed = &self.seen.failed_cases;
        sought.iter().any(|case| self.seen.fails_in(case))
            && !sought.iter().any(|case| case.is_among(failed))
    }

    /// Whether the run failed with no word of any case, as when the runner dies while it starts.
    pub fn fails_without_cases(&self) -> bool {
        matches!(self.outcomes.as_deref(), Ok([Outcome::Fail { .. }]))
            && self.seen.reach == Reach::Unknown
            && self.seen.failed_cases.is_empty()
    }

    /// Whether all cases ran and passed, but for some of these parts of the suite.
    pub fn fails_only_in(&self, parts: &[String]) -> bool {
        let Observation {
            broken_parts,
            failed_cases,
            reach,
            ..
        } = &self.seen;
        *reach > Reach::Unknown
            && failed_cases.is_empty()
            && broken_parts.iter().all(|it| parts.contains(it))
    }

    pub fn progress(&self) -> Progress {
        // A crash may be that of another case in today's file, which old commits do not survive.
        if self.outcomes.is_err() {
            return Progress::NotStarted;
        }
        let Some(status) = self.ran.end.status().filter(|_| !self.ran.matched) else {
            return Progress::Ran;
        };
        let output = RunnerOutput::new(&self.ran.output);
        let is_absent = matches!(self.outcomes.as_deref(), Ok([Outcome::Untestable { reason }]) if test_is_absent(reason));
        if is_absent || self.missing.is_some() {
            return Progress::NotStarted;
        }
        if status == 0 && output.failing_summary().is_none() {
            return Progress::Ran;
        }
        let (cases, _) = output.cases(&[]);
        let lacks_names = if cases.is_empty() {
            lacks_a_name(&kind_of_error(&self.ran.output, &[]))
        } else {
            cases.iter().all(|case| lacks_a_name(&case.error))
        };
        if output.obstacle().is_some() {
            Progress::NotStarted
        } else if lacks_names {
            Progress::LacksAName
        } else {
            Progress::Ran
        }
    }
}

pub struct Runner {
    judge: Judge,
    descendants: Descendants,
    stop: Arc<AtomicUsize>,
    /// The reports that the last run wrote.
    reports: Vec<PathBuf>,
    /// The variable that turns a runner's cache off, once it has replayed a result.
    against_cache: Option<(&'static str, String)>,
}

impl Runner {
    /// A command ends as `End::Stopped` once `stop` is not 0.
    pub fn new(spec: ProbeSpec, stop: Arc<AtomicUsize>) -> Result<Self> {
        Ok(Self {
            judge: Judge::new(spec)?,
            descendants: Descendants::new()?,
            stop,
            reports: Vec::new(),
            against_cache: None,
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
            patience: Patience::default(),
            stop: &self.stop,
            keep_children: true,
        };
        let ran = launch.run(&mut self.descendants, Log::create(setting.log, None)?)?;
        check_disk(&ran, setting.dir)?;
        Ok(ran)
    }

    pub fn probe(&mut self, mut setting: Setting) -> Result<Probed> {
        let staged = stage(&mut setting)?;
        let (command, dir) = match &staged {
            Some(staged) => {
                staged.adapt_command(&setting.command, setting.dir, self.judge.spec.invert)?
            }
            None => (setting.command, setting.dir.into()),
        };
        let list = self.list_tests(&setting.trial.job)?;
        let path = list.as_ref().map(|list| list.path().join(TEST_LIST).into());
        setting.env.push(("CULPRIT_TESTS".into(), path));
        let setting = Setting {
            command: command.with_words(&setting.trial.job.selecting),
            dir: &dir,
            ..setting
        };
        // Nearly every search with go would meet its cache, and pay a run for that.
        let last = setting.command.last_command().unwrap_or_default();
        if regex!(r"^(?:\w+=\S* )*(?:go test|gotestsum)\b").is_match(&last) {
            self.avoid_cache(GO_WITHOUT_CACHE, &setting)?;
        }
        let mut probed = self.run(&setting)?;
        let Some(cache) = RunnerOutput::new(&probed.ran.output).replayed_from() else {
            return Ok(probed);
        };
        let Cache { runner, remedy, .. } = cache;
        if let Some((name, value)) = cache.variable
            && self.avoid_cache((name, value), &setting)?
        {
            probed = self.run(&setting)?;
            probed.seen.warnings.push(format!(
                "{runner} replayed a cached result, so the probe now gets {value} in {name}."
            ));
        } else {
            probed.seen.warnings.push(format!(
                "{runner} replayed a cached result instead of running the test, which hides a \
                 flaky failure. Add {remedy}, and start again."
            ));
        }
        Ok(probed)
    }

    /// Gives this variable to all later runs. Returns whether that changes anything.
    fn avoid_cache(&mut self, variable: (&'static str, &str), setting: &Setting) -> Result<bool> {
        if self.against_cache.is_some() || self.judge.spec.trusts_status {
            return Ok(false);
        }
        let own = match variable {
            GO_WITHOUT_CACHE => self.own_go_flags(setting)?,
            _ => String::new(),
        };
        let (name, value) = variable;
        self.against_cache = Some((name, format!("{own} {value}").trim().into()));
        Ok(true)
    }

    fn run(&mut self, setting: &Setting) -> Result<Probed> {
        self.remove_reports();
        let spec = &self.judge.spec;
        let Trial { job, seed, .. } = setting.trial;
        let mut env = setting.env.clone();
        if let Some((name, value)) = &self.against_cache {
            env.push((name.to_string(), Some(value.into())));
        }
        let mut reading = RunReader::before_run(&self.judge, job, setting.dir, &setting.env);
        let imposed = spec.conditions.impose(&job.conditions, *seed, &mut env)?;
        let launch = Launch {
            words: setting.command.words(),
            dir: setting.dir,
            env: &env,
            timeout: spec.timeout,
            patience: job.patience,
            stop: &self.stop,
            keep_children: false,
        };
        let log = Log::create(setting.log, self.judge.pattern.as_ref())?;
        let ran = launch.run(&mut self.descendants, log)?;
        let mut seen = Observation {
            probe_starts: 1,
            probe_seconds: ran.seconds,
            silence: ran.longest_silence.as_secs(),
            conditions: imposed.names.clone(),
            ..Observation::default()
        };
        drop(imposed);
        if ran.end == End::TimedOut && job.patience.idle.is_some() && job.patience.busy.is_none() {
            seen.warnings.push(STUCK.into());
        }
        check_disk(&ran, setting.dir)?;
        let outcomes = reading.outcomes(&ran, &mut seen);
        self.reports = reading.files;
        Ok(Probed {
            seen,
            outcomes,
            missing: missing_entry(&setting.command, setting.dir, &ran),
            ran,
        })
    }

    /// A folder with the file for `CULPRIT_TESTS`, which has ids as the report does. There is none
    /// while a name is not resolved, since the probe could not tell which test it means.
    fn list_tests(&self, job: &Job) -> Result<Option<Scratch>> {
        let named: HashSet<&String> = self.judge.spec.named_tests().collect();
        let line = |name: &String| match job.test_ids.get(name) {
            Some(id) => Some(format!("{id}\n")),
            None => (!named.contains(name)).then(|| format!("{name}\n")),
        };
        let lines: Option<String> = job.tests.iter().flatten().map(line).collect();
        let Some(lines) = lines.filter(|lines| !lines.is_empty()) else {
            return Ok(None);
        };
        let folder = Scratch::new()?;
        let written = std::fs::write(folder.path().join(TEST_LIST), lines);
        written.context("cannot write a temporary file; set TMPDIR")?;
        Ok(Some(folder))
    }

    /// The variable would hide the flags that the user has set with `go env -w`.
    fn own_go_flags(&mut self, setting: &Setting) -> Result<String> {
        let launch = Launch {
            words: &["go", "env", "GOFLAGS"].map(String::from),
            dir: setting.dir,
            env: &setting.env,
            timeout: self.judge.spec.timeout,
            patience: Patience::default(),
            stop: &self.stop,
            keep_children: false,
        };
        let ran = launch.run(&mut self.descendants, Log::create(setting.log, None)?)?;
        let printed = String::from_utf8_lossy(&ran.output);
        let flags = printed.lines().find(|line| line.starts_with('-'));
        Ok(flags.unwrap_or_default().into())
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

/// An interpreter that cannot find its script fails like any test, mostly with status 1 or 2.
fn missing_entry(command: &CommandLine, dir: &Path, ran: &Ran) -> Option<String> {
    let status = ran.end.status().filter(|&status| status != 0)?;
    if let End::NotStarted { status: 127, .. } = ran.end {
        return command.words().first().cloned();
    }
    command.entry_points().into_iter().find_map(|entry| {
        let name = bare_name(&entry.path);
        let is_missing = if entry.names_file() {
            let file = dir.join(&entry.path);
            // On Windows a program is named without its ending.
            !file.exists() && which::which(file).is_err() && ran.printed(name)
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
