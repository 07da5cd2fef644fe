//! The runs of one command: their numbers, their budget, and what the user is told meanwhile.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use super::hangs::{HangWatch, patience};
use super::totals::Totals;
use crate::config::{Budget, Settings};
use crate::engine::search::{Observation, Search};
use crate::journal::{Run, SearchDir};
use crate::output::Context;
use crate::output::ui::Ui;
use crate::probe::{Job, Patience};
use crate::workers::driver::{Driver, Ending, Host};
use crate::workers::pool::Workers;

/// What a command adds to its search.
pub trait Inquiry<S: Search> {
    fn job(&mut self, search: &S, subject: &S::Subject) -> Result<Job>;

    /// May decide a run's outcomes again, before it is stored or observed. An error aborts the
    /// search, and says why.
    fn judge(&mut self, _search: &S, _subject: &S::Subject, _seen: &mut Observation) -> Result<()> {
        Ok(())
    }

    /// Stores a finished run, for a command that keeps a journal of its own.
    fn record(&mut self, _run: &Run<S::Subject>) -> Result<()> {
        Ok(())
    }

    /// Called once the search has taken `run` in.
    fn observed(
        &mut self,
        _ui: &mut dyn Ui,
        _search: &mut S,
        _run: &Run<S::Subject>,
    ) -> Result<()> {
        Ok(())
    }

    /// What the user should know by now. Each sentence is shown once.
    fn news(&self, _search: &S) -> Vec<String> {
        Vec::new()
    }

    /// Shows how the search is getting on. Called about ten times a second.
    fn show(&mut self, ui: &mut dyn Ui, search: &mut S, pending: &[S::Subject], totals: Totals);

    /// Tells of a worker that is lost, or of a run that seems to hang.
    fn warn(&mut self, ui: &mut dyn Ui, message: &str) {
        ui.warn(message);
    }
}

/// Stores a run in the journal of a [`super::StoredSearch`].
pub(super) type Recorder<'a, Subject> = &'a mut dyn FnMut(&Run<Subject>) -> Result<()>;

pub struct Session {
    /// Holds the logs.
    pub dir: SearchDir,
    pub seed: u64,
    /// Of this command and the earlier ones.
    pub totals: Totals,
    /// Of this command alone.
    pub spent: Totals,
    /// The starts of the probe in this command that had no outcome. The totals include them.
    pub aborted_runs: u64,
    /// What the runs have warned of, each once.
    pub warnings: Vec<String>,
    /// Whether a run that seems to hang is still to be reported.
    pub watches_for_hangs: bool,
    /// Whether a run that is stuck is ended. A number may well be the time of a long wait.
    ends_stalls: bool,
    /// What may be spent, counted from the start of the session.
    budget: Budget,
    started: Instant,
    last_run: u64,
    longest_seconds: Option<f64>,
    told: HashSet<String>,
}

impl Session {
    pub fn new(dir: SearchDir, seed: u64, settings: &Settings) -> Self {
        Self {
            dir,
            seed,
            budget: settings.budget,
            totals: Totals::default(),
            spent: Totals::default(),
            aborted_runs: 0,
            warnings: Vec::new(),
            started: Instant::now(),
            last_run: 0,
            longest_seconds: None,
            watches_for_hangs: settings.judging.timeout.is_none(),
            ends_stalls: settings.judging.timeout.is_none()
                && settings.probe.measuring.metric().is_none(),
            told: HashSet::new(),
        }
    }

    /// Takes in a run that an earlier command has made.
    pub fn recall<Subject>(&mut self, run: &Run<Subject>) {
        let seen = &run.observation;
        self.totals.add(seen);
        self.last_run = self.last_run.max(run.run);
        // Only a probe that has ended by itself tells how long one takes.
        if seen.probe_starts > 0 && !seen.timed_out() {
            self.longest_seconds = Some(seen.seconds().max(self.longest_seconds.unwrap_or(0.0)));
        }
        for warning in &seen.warnings {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
    }

    /// Since the session began.
    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// Allows this much from now on, in place of what is left.
    pub fn allow(&mut self, more: Budget) {
        self.budget = Budget {
            runs: more.runs.map(|runs| self.spent.runs + runs),
            time: more.time.map(|time| self.started.elapsed() + time),
        };
    }

    pub fn budget_left(&self) -> Budget {
        self.budget.less(self.spent.runs, self.seconds())
    }

    /// A number above that of every run that was ever started.
    pub fn next_run(&self) -> u64 {
        self.dir.next_run([self.last_run].into_iter())
    }

    /// The path of a run's log, from the current folder if it lies below that.
    pub fn log_of(&self, seen: &Observation) -> Option<PathBuf> {
        let log = self.dir.logs().join(seen.log.as_ref()?);
        let here = std::env::current_dir().unwrap_or_default();
        Some(log.strip_prefix(here).unwrap_or(&log).to_owned())
    }

    /// Makes runs until the search is over, the budget is used up, or a signal comes. It can be
    /// called again, for the same search or another.
    pub fn drive<S: Search>(
        &mut self,
        context: &mut Context,
        workers: Box<dyn Workers>,
        search: &mut S,
        inquiry: &mut dyn Inquiry<S>,
    ) -> Result<Ending> {
        self.drive_recording(context, workers, search, inquiry, &mut |_| Ok(()))
    }

    pub(super) fn drive_recording<S: Search>(
        &mut self,
        context: &mut Context,
        mut workers: Box<dyn Workers>,
        search: &mut S,
        inquiry: &mut dyn Inquiry<S>,
        recorder: Recorder<S::Subject>,
    ) -> Result<Ending> {
        let driver = Driver {
            budget: self.budget_left(),
            seed: self.seed,
            first_run: self.next_run(),
            signal: context.signal,
        };
        let mut host = SessionHost {
            hangs: HangWatch::new(self.dir.logs()),
            session: self,
            ui: context.ui,
            inquiry,
            recorder,
        };
        driver.drive(search, &mut *workers, &mut host)
    }
}

struct SessionHost<'a, S: Search> {
    session: &'a mut Session,
    ui: &'a mut dyn Ui,
    inquiry: &'a mut dyn Inquiry<S>,
    recorder: Recorder<'a, S::Subject>,
    hangs: HangWatch,
}

impl<S: Search> Host<S> for SessionHost<'_, S> {
    fn job(&mut self, search: &S, subject: &S::Subject) -> Result<Job> {
        let longest = self.session.longest_seconds;
        let mut job = self.inquiry.job(search, subject)?;
        if self.session.ends_stalls {
            job.patience.idle = longest.map(patience);
        } else {
            job.patience = Patience::default();
        }
        self.hangs.is_limited = job.patience.busy.is_some();
        Ok(job)
    }

    fn judge(&mut self, search: &S, subject: &S::Subject, seen: &mut Observation) -> Result<()> {
        self.inquiry.judge(search, subject, seen)
    }

    fn record(&mut self, run: &Run<S::Subject>) -> Result<()> {
        (self.recorder)(run)?;
        self.inquiry.record(run)?;
        self.session.recall(run);
        self.session.spent.add(&run.observation);
        self.hangs.restart();
        Ok(())
    }

    fn observed(&mut self, search: &mut S, run: &Run<S::Subject>) -> Result<()> {
        for sentence in self.inquiry.news(search) {
            if self.session.told.insert(sentence.clone()) {
                self.ui.note(&sentence);
            }
        }
        self.inquiry.observed(self.ui, search, run)
    }

    fn waiting(&mut self, search: &mut S, pending: &[S::Subject]) {
        self.inquiry
            .show(self.ui, search, pending, self.session.totals);
        if pending.is_empty() {
            // Launched workers can wait long in a queue.
            self.hangs.restart();
        } else if self.session.watches_for_hangs
            && let Some(warning) = self.hangs.warning(self.session.longest_seconds)
        {
            self.session.watches_for_hangs = false;
            // The advice is for this moment, so it stays out of the result.
            self.ui.warn(&warning);
        }
    }

    fn probe_aborted(&mut self) {
        self.session.aborted_runs += 1;
        self.session.totals.runs += 1;
        self.session.spent.runs += 1;
    }

    fn warn(&mut self, message: &str) {
        self.inquiry.warn(self.ui, message);
    }
}
