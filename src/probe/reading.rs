//! All that one run showed: its outcomes, its results by test and its number.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::judge::Judge;
use super::measure::{self, Measured};
use super::process::Environment;
use super::ran::Ran;
use super::reasons::no_test_ran;
use super::runners::RunnerOutput;
use super::spec::{Job, Metric};
use super::test_report::TestReport;
use super::written::{Location, Watch};
use crate::engine::search::{Measurement, Observation, Outcome, Reach};
use crate::formats::benchmarks::{self, Benchmark};
use crate::formats::junit;
use crate::text::{decode, without_colours};

pub struct RunReader<'a> {
    judge: &'a Judge,
    job: &'a Job,
    dir: &'a Path,
    env: &'a Environment,
    /// The JUnit reports, or the result files of a benchmark tool.
    watch: Option<Watch>,
    /// Those of them that the run wrote.
    pub files: Vec<PathBuf>,
}

impl<'a> RunReader<'a> {
    pub fn before_run(judge: &'a Judge, job: &'a Job, dir: &'a Path, env: &'a Environment) -> Self {
        let reports = judge.spec.junit.as_deref().zip(Some("**/*.xml"));
        let results = judge.spec.metric.as_ref().and_then(Metric::result_file);
        let watched = reports.or(results.zip(Some("**/*.json")));
        let location = watched.map(|(name, in_folder)| Location::new(dir, name, env, in_folder));
        Self {
            judge,
            job,
            dir,
            env,
            watch: location.map(Watch::before_run),
            files: Vec::new(),
        }
    }

    /// Puts the rest of what the run showed into `seen`. Fails if the search must stop.
    pub fn outcomes(&mut self, ran: &Ran, seen: &mut Observation) -> Result<Vec<Outcome>> {
        let (judge, input) = (self.judge, self.job.input.as_ref());
        let by_end = judge.by_end(ran, self.job)?;
        if let Some(metric) = &judge.spec.metric {
            let measured = match by_end.unwrap_or_else(|| judge.by_status(ran, input)) {
                // A benchmark may well run under a filter that leaves no test.
                _ if ran.end.status() == Some(0) && metric.unit().is_none() => {
                    self.measure(metric, ran, seen)?
                }
                Outcome::Pass => self.measure(metric, ran, seen)?,
                Outcome::Fail { signature } => Err(format!(
                    "the probe failed, so it gave no number ({signature})"
                )),
                Outcome::Untestable { reason } => Err(reason),
            };
            seen.measurement = measured.clone().ok();
            let untestable = |reason| Outcome::Untestable { reason };
            return Ok(vec![measured.map_or_else(untestable, |_| Outcome::Pass)]);
        }
        let (None, Some(watch)) = (&by_end, &self.watch) else {
            return Ok(vec![by_end.unwrap_or_else(|| self.by_output(ran, seen))]);
        };
        let written = watch.read(junit::parse);
        let reports: Vec<_>;
        (self.files, reports) = written.read.into_iter().unzip();
        let missing = || format!("the probe wrote no report to {}", watch.location.name);
        let report = TestReport {
            problem: written.problem.or(reports.is_empty().then(missing)),
            cases: junit::merge(reports),
            ran,
            dir: self.dir,
        };
        let results = report.results(judge, &self.job.test_ids)?;
        (seen.tests, seen.test_ids) = (results.tests, results.ids);
        Ok(results.outcomes)
    }

    /// Judges a run by its status and its output, and notes which cases failed.
    fn by_output(&self, ran: &Ran, seen: &mut Observation) -> Outcome {
        let (spec, input) = (&self.judge.spec, self.job.input.as_ref());
        let outcome = self.judge.by_status(ran, input);
        seen.reach = Reach::Unknown;
        // The whole command would not fail in cases that the commit lacks.
        if !self.job.selecting.is_empty()
            && matches!(&outcome, Outcome::Untestable { reason } if no_test_ran(reason))
        {
            return Outcome::Pass;
        }
        if outcome.failed() == Some(true) {
            let printed = RunnerOutput::new(&ran.output);
            (seen.failed_cases, seen.reach) = printed.cases_at(self.dir, &self.job.sought);
            // Where the runner did not go on, any part may be what stopped it.
            seen.broken_parts = match seen.reach {
                Reach::Unknown => printed.broken_parts(),
                _ => printed.broken_parts_at(self.dir, &self.job.sought),
            };
            if self.judge.hidden_failure(ran, input).is_some() {
                seen.warnings.push(
                    "The probe exits with status 0 though its runner reports a failure, as happens \
                     behind a pipe, so the runner's summary is read. --no-detect goes by the status."
                        .into(),
                );
            }
        }
        // With these, the user has said what a failure is.
        if spec.trusts_status || spec.invert || spec.pattern.is_some() {
            seen.reach = Reach::Unread;
        }
        outcome
    }

    fn measure(&mut self, metric: &Metric, ran: &Ran, seen: &mut Observation) -> Result<Measured> {
        let output = || without_colours(&String::from_utf8_lossy(&ran.output)).into_owned();
        let (value, unit) = match metric {
            Metric::Time => (ran.seconds, "s".into()),
            Metric::Cpu => (ran.usage.cpu_seconds, "s".into()),
            Metric::Memory => (ran.usage.peak_bytes as f64, "B".into()),
            Metric::Size(path) => {
                return Ok(measure::size(&Location::new(
                    self.dir, path, self.env, "**/*",
                )));
            }
            Metric::Pattern(pattern) => {
                return measure::matched(&measure::number_pattern(pattern)?, &output());
            }
            Metric::Benchmark { name, .. } => {
                let all = match self.benchmarks(output) {
                    Ok(all) => all,
                    Err(reason) => return Ok(Err(reason)),
                };
                let id = name.as_ref().and_then(|name| self.job.test_ids.get(name));
                let one = match measure::choose(&all, name.as_deref(), id.map(String::as_str))? {
                    Ok(one) => one,
                    Err(reason) => return Ok(Err(reason)),
                };
                seen.test_ids
                    .extend(name.clone().zip(Some(one.name.clone())));
                (one.value, one.unit.clone())
            }
        };
        Ok(Ok(Measurement { value, unit }))
    }

    fn benchmarks(&mut self, output: impl Fn() -> String) -> Result<Vec<Benchmark>, String> {
        let Some(watch) = &self.watch else {
            let read = benchmarks::read(&output());
            return read.map_err(|error| format!("cannot read the probe's output: {error:#}"));
        };
        let written = watch.read(|bytes| benchmarks::read(&decode(bytes)));
        let mut all = Vec::new();
        for (path, mut read) in written.read {
            // criterion names a benchmark by its folder, and keeps earlier runs beside the new one.
            if path.ends_with("new/estimates.json") {
                let name = watch.shown(path.ancestors().nth(2).unwrap_or(&path));
                read.iter_mut().for_each(|one| one.name.clone_from(&name));
            } else if path.ends_with("estimates.json") && path.with_file_name("../new").is_dir() {
                continue;
            }
            all.extend(read);
            self.files.push(path);
        }
        let missing = || format!("the probe wrote no result to {}", watch.location.name);
        if all.is_empty() {
            Err(written.problem.unwrap_or_else(missing))
        } else {
            Ok(all)
        }
    }
}
