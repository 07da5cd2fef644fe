//! Running the probe of a finished search a few more times, within what is left of its budgets.

use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use crate::bisect::finding::{Finding, Spent};
use crate::config::Budget;
use crate::engine::search::{Observation, Outcome, Request, Search};
use crate::engine::stats::Tally;
use crate::journal::Run;
use crate::output::Context;
use crate::probe::Job;
use crate::text::count;
use crate::workers::driver::{Driver, Ending, Host};

/// A job that is untestable this often, and never anything else, is given up.
const MOST_SKIPS: u64 = 2;

/// A step may take as many runs as the search did, or this many if that is more.
const LEAST_ALLOWANCE: u64 = 40;

pub struct ExtraRuns<'a, 'b> {
    pub context: &'a mut Context<'b>,
    pub finding: &'a Finding<'a>,
    pub is_cut_short: bool,
    budget: Budget,
    start: Instant,
    runs: u64,
    builds: u64,
}

/// What the runs of one job showed.
#[derive(Clone, Default)]
pub struct JobRuns {
    pub tally: Tally,
    /// The number of each run that passed or failed, and whether it failed.
    pub runs: Vec<(u64, bool)>,
    skips: u64,
    skip_reason: String,
}

impl JobRuns {
    /// Why no run could be judged, if so.
    pub fn untestable(&self) -> Option<&str> {
        (self.runs.is_empty() && self.skips > 0).then_some(&self.skip_reason)
    }
}

impl<'a, 'b> ExtraRuns<'a, 'b> {
    pub fn new(context: &'a mut Context<'b>, finding: &'a Finding<'a>, budget: Budget) -> Self {
        Self {
            context,
            finding,
            is_cut_short: false,
            budget,
            start: Instant::now(),
            runs: 0,
            builds: 0,
        }
    }

    pub fn spent(&self) -> Spent {
        Spent {
            runs: self.runs,
            builds: self.builds,
            seconds: self.start.elapsed().as_secs_f64(),
        }
    }

    pub fn spend(&mut self, runs: u64, builds: u64) {
        self.runs += runs;
        self.builds += builds;
    }

    /// What is left for the next runs, or why there can be none.
    pub fn budget(&mut self) -> Result<Budget> {
        ensure!(
            !self.finding.settings.checkouts.no_checkout,
            "it needs the files, and --no-checkout lays out none."
        );
        let left = self
            .budget
            .less(self.runs, self.start.elapsed().as_secs_f64());
        let reason = if self.context.signal.load(Ordering::Relaxed) != 0 {
            "it was interrupted"
        } else if left.runs == Some(0) {
            "--max-runs is used up"
        } else if left.time.is_some_and(|time| time.is_zero()) {
            "--max-time is used up"
        } else {
            return Ok(left);
        };
        self.is_cut_short = true;
        bail!("{reason}. `git culprit resume --explain` tries again.")
    }

    /// Runs the job that `choose` picks from the results so far, until it picks none.
    pub fn trials(
        &mut self,
        doing: &str,
        jobs: &[Job],
        choose: impl Fn(&[JobRuns]) -> Option<usize>,
    ) -> Result<Vec<JobRuns>> {
        let finding = self.finding;
        let driver = Driver {
            budget: self.budget()?,
            seed: finding.settings.state.seed.unwrap_or(0),
            first_run: finding.dir.next_run(std::iter::empty()),
            signal: self.context.signal,
        };
        let mut trials = Trials {
            seen: vec![JobRuns::default(); jobs.len()],
            choose: &choose,
            allowance: finding.report.runs.max(LEAST_ALLOWANCE),
        };
        let mut workers =
            finding
                .setup
                .start(finding.settings, Some(finding.repo), &finding.dir.logs())?;
        self.context.ui.note(&format!("{doing}."));
        let mut host = TrialHost {
            extra: self,
            jobs,
            doing,
        };
        match driver.drive(&mut trials, workers.as_mut(), &mut host)? {
            Ending::Aborted { reason } => bail!("the probe aborted: {reason}"),
            Ending::Finished => {}
            _ => {
                self.is_cut_short = true;
                if trials
                    .seen
                    .iter()
                    .all(|runs_of_job| runs_of_job.runs.is_empty())
                {
                    self.budget()?;
                }
            }
        }
        Ok(trials.seen)
    }
}

struct Trials<'a> {
    seen: Vec<JobRuns>,
    choose: &'a dyn Fn(&[JobRuns]) -> Option<usize>,
    allowance: u64,
}

impl Search for Trials<'_> {
    type Subject = usize;

    fn propose(&mut self, request: &Request<'_, usize>) -> Option<usize> {
        let is_hopeless =
            |runs_of_job: &JobRuns| runs_of_job.runs.is_empty() && runs_of_job.skips >= MOST_SKIPS;
        // Most steps end within a few runs, so workers join in only as one proves long.
        let finished: usize = self
            .seen
            .iter()
            .map(|runs_of_job| runs_of_job.runs.len())
            .sum();
        if self.allowance == 0
            || self.seen.iter().any(is_hopeless)
            || request.pending.len() > finished / 2
        {
            return None;
        }
        let job = (self.choose)(&self.seen)?;
        self.allowance -= 1;
        Some(job)
    }

    fn observe(&mut self, _: &usize, _: &Observation) {}
}

struct TrialHost<'a, 'b, 'c> {
    extra: &'a mut ExtraRuns<'b, 'c>,
    jobs: &'a [Job],
    doing: &'a str,
}

impl Host<Trials<'_>> for TrialHost<'_, '_, '_> {
    fn job(&mut self, _: &Trials, job: &usize) -> Result<Job> {
        Ok(self.jobs[*job].clone())
    }

    fn record(&mut self, run: &Run<usize>) -> Result<()> {
        let observation = &run.observation;
        self.extra.spend(
            observation.probe_starts.into(),
            observation.checkouts.into(),
        );
        Ok(())
    }

    fn observed(&mut self, trials: &mut Trials, run: &Run<usize>) -> Result<()> {
        let runs_of_job = &mut trials.seen[run.subject];
        let outcomes = &run.observation.outcomes;
        let tally: Tally = outcomes
            .iter()
            .filter_map(Outcome::failed)
            .map(Tally::of)
            .sum();
        if tally.runs() > 0 {
            runs_of_job.tally += tally;
            runs_of_job.runs.push((run.run, tally.failures > 0));
        } else if let Some(Outcome::Untestable { reason }) = outcomes.first() {
            runs_of_job.skips += 1;
            runs_of_job.skip_reason.clone_from(reason);
        }
        let finished: usize = trials
            .seen
            .iter()
            .map(|runs_of_job| runs_of_job.runs.len())
            .sum();
        let state = format!("{}: {}", self.doing, count(finished, "run"));
        self.extra.context.ui.activity(&state);
        Ok(())
    }

    fn warn(&mut self, message: &str) {
        self.extra.context.ui.warn(message);
    }
}

/// "3 of 12 runs failed".
pub fn failures(tally: Tally) -> String {
    format!(
        "{} of {} failed",
        tally.failures,
        count(tally.runs(), "run")
    )
}
