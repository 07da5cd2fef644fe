//! Running a reduction with a probe: the stored runs first, then new ones.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::breakdowns::Breakdowns;
use super::output::Content;
use super::reducible::{Origin, Reducible};
use crate::config::{Budget, Settings};
use crate::engine::reduce::{Activity, Algorithm, Candidate, Method, Minimizer, Proof};
use crate::engine::search::{Observation, Outcome};
use crate::journal::{Run, SearchDir};
use crate::output::Context;
use crate::output::ui::Ui;
use crate::probe::{Job, same_signature};
use crate::repo::Repo;
use crate::text::count;
use crate::workers::driver::Ending;
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::session::{Identity, Inquiry, LockedFolder, StoredSearch, Totals};

/// After so many passes of the input, the user may wonder why nothing happens.
const PUZZLING_PASSES: u64 = 5;

/// Decides a run's outcomes in place of the probe.
pub struct OutcomeRule<'a> {
    /// Part of the fingerprint, since stored outcomes hold only under their own rule.
    pub name: String,
    /// Is also given the folder of the run's log.
    pub apply: &'a dyn Fn(&mut Observation, &Path),
}

#[derive(Clone, Copy)]
pub enum ReducedFor<'a> {
    /// The user's own `reduce`, which keeps the best result so far in `out`.
    Command { out: &'a Path },
    /// A step of the search in `dir`. The runs of both are numbered and logged together.
    Step {
        dir: &'a SearchDir,
        budget: Budget,
        /// Gives a job what that search gives its own.
        as_searched: &'a dyn Fn(Job) -> Job,
    },
}

pub struct Reducer<'a> {
    pub purpose: ReducedFor<'a>,
    pub method: Method,
    pub settings: &'a Settings,
    pub repo: Option<&'a Repo>,
    pub setup: ProbeSetup,
    pub rule: Option<OutcomeRule<'a>>,
    pub breakdowns: Breakdowns,
}

/// A reduction that has ended, for now or for good.
pub struct Reduced<U> {
    pub minimizer: Minimizer<U>,
    pub ending: Ending,
    /// Of this command and the earlier ones.
    pub totals: Totals,
    /// `None` if the candidates were judged in this process.
    pub probe: Option<ProbeRuns>,
}

pub struct ProbeRuns {
    pub command: String,
    pub logs: PathBuf,
    /// The runs of the whole input.
    pub of_input: Vec<Observation>,
    pub warnings: Vec<String>,
    /// Of this command alone.
    pub spent: Totals,
    folder: LockedFolder,
}

impl<U> Reduced<U> {
    /// To be called last, once the result is written.
    pub fn leave(&self) -> Result<()> {
        self.probe
            .iter()
            .try_for_each(|probe| probe.folder.leave(&self.ending))
    }
}

impl Reducer<'_> {
    pub fn run<U: Reducible>(
        &self,
        context: &mut Context,
        units: U,
        origin: &Origin,
    ) -> Result<Reduced<U>> {
        let is_ddmin = self.method.algorithm == Algorithm::Ddmin;
        let identity = Identity {
            repo: self.repo,
            kind: "reductions",
            fingerprint: origin
                .fingerprint
                .clone()
                .with(self.setup.fingerprint())
                .with(self.rule.as_ref().map_or("", |rule| &rule.name))
                .with([is_ddmin.into(), self.method.same_failure.into()]),
            tests_own_tree: false,
        };
        let mut stored = StoredSearch::open(context, self.settings, identity, |_| {
            Minimizer::new(units, self.method.clone())
        })?;
        if let ReducedFor::Step { dir, budget, .. } = self.purpose {
            stored.session.dir = dir.clone();
            stored.session.allow(budget);
        }
        let (whole, logs) = (stored.search.whole(), stored.session.dir.logs());
        let mut inquiry = ReductionInquiry {
            reducer: self,
            origin,
            logs: &logs,
            breakdowns: self.breakdowns,
            written: None,
        };
        for run in stored.runs.iter().filter(|run| run.subject == whole) {
            inquiry.breakdowns.learn(&run.observation);
        }
        let repo = origin.commits.as_ref().and(self.repo);
        let workers = self.setup.start(self.settings, repo, &logs)?;
        let ending = stored.drive(context, workers, &mut inquiry)?;
        let of_input = stored.runs.into_iter().filter(|run| run.subject == whole);
        Ok(Reduced {
            minimizer: stored.search,
            ending,
            totals: stored.session.totals,
            probe: Some(ProbeRuns {
                command: self.setup.command_line(),
                logs,
                of_input: of_input.map(|run| run.observation).collect(),
                warnings: [self.setup.warnings(), stored.session.warnings].concat(),
                spent: stored.session.spent,
                folder: stored.folder,
            }),
        })
    }
}

/// Writes a candidate as a result.
pub fn save<U: Reducible>(
    minimizer: &Minimizer<U>,
    origin: &Origin,
    candidate: &Candidate,
    path: &Path,
) -> Result<()> {
    let result = minimizer.units(candidate).content(&candidate.kept);
    // The user may have put something into the folder since it was last written.
    if matches!(result, Content::Folder(_)) {
        let whole = minimizer.whole();
        minimizer.units(&whole).content(&whole.kept).check(path)?;
    }
    result.write(path, origin.mode)
}

struct ReductionInquiry<'a> {
    reducer: &'a Reducer<'a>,
    origin: &'a Origin,
    logs: &'a Path,
    breakdowns: Breakdowns,
    /// The candidate that `--out` holds.
    written: Option<Candidate>,
}

impl<U: Reducible> Inquiry<Minimizer<U>> for ReductionInquiry<'_> {
    fn job(&mut self, minimizer: &Minimizer<U>, candidate: &Candidate) -> Result<Job> {
        let job = self.origin.job(minimizer.units(candidate), &candidate.kept);
        let job = self.breakdowns.for_workers(job);
        Ok(match self.reducer.purpose {
            ReducedFor::Step { as_searched, .. } => as_searched(job),
            ReducedFor::Command { .. } => job,
        })
    }

    fn judge(
        &mut self,
        minimizer: &Minimizer<U>,
        candidate: &Candidate,
        seen: &mut Observation,
    ) -> Result<()> {
        self.breakdowns.judge(seen, *candidate == minimizer.whole());
        if let Some(rule) = &self.reducer.rule {
            (rule.apply)(seen, self.logs);
        }
        // The failure that is held on to may be from a stored run, and be worded otherwise.
        for outcome in &mut seen.outcomes {
            if let (Outcome::Fail { signature }, Some(held)) = (outcome, minimizer.signature())
                && same_signature(signature, held)
            {
                held.clone_into(signature);
            }
        }
        Ok(())
    }

    fn observed(
        &mut self,
        _: &mut dyn Ui,
        minimizer: &mut Minimizer<U>,
        _: &Run<Candidate>,
    ) -> Result<()> {
        // Whether nothing at all is a result is known only at the end.
        let best = minimizer.best().filter(|best| !best.kept.is_empty());
        if let (Some(best), ReducedFor::Command { out }) = (best, self.reducer.purpose)
            && self.written.as_ref() != Some(&best)
            && (self.written.is_some() || minimizer.has_begun())
        {
            // A device or a pipe takes the last result only.
            if !out.exists() || out.is_file() || out.is_dir() {
                save(minimizer, self.origin, &best, out)?;
            }
            self.written = Some(best);
        }
        Ok(())
    }

    fn news(&self, minimizer: &Minimizer<U>) -> Vec<String> {
        // A step of a search may be after a fix or a number, which these sentences do not fit.
        if let ReducedFor::Step { .. } = self.reducer.purpose {
            return Vec::new();
        }
        let mut news = Vec::from_iter(self.breakdowns.sentence());
        let whole = minimizer.whole();
        if let Some(signature) = minimizer.signature() {
            let signature = minimizer.units(&whole).redact(signature);
            news.push(format!("Holding on to this failure: {signature}"));
        }
        if minimizer.activity() == Activity::CheckingInput {
            let seen = minimizer.runs_of(&whole);
            if seen.failures == 0 && seen.passes >= PUZZLING_PASSES {
                news.push("The input has not failed yet. Trying on, in case that is rare.".into());
            }
        }
        if let Proof::Rates { .. } = minimizer.proof() {
            news.push(
                "The probe also fails without the bug, so steps take several failures.".into(),
            );
        } else if minimizer.is_flaky() {
            news.push("The failure is flaky, so passing candidates are run again.".into());
        }
        news
    }

    fn show(
        &mut self,
        ui: &mut dyn Ui,
        minimizer: &mut Minimizer<U>,
        _: &[Candidate],
        all: Totals,
    ) {
        let best = minimizer.best().unwrap_or_else(|| minimizer.whole());
        let (units, left) = (minimizer.units(&best), best.kept.len());
        let (runs, units) = (count(all.runs, "run"), count(units.count(), units.noun()));
        let doing = match minimizer.activity() {
            Activity::CheckingInput => "checking that the input fails",
            Activity::CheckingEmpty => "checking that the empty input does not fail",
            Activity::Searching => "searching",
            Activity::Removing => "trying removals",
            Activity::Confirming => "confirming that no more can go",
            Activity::ComparingRates => "comparing failure rates",
        };
        ui.activity(&format!("{runs}: {left} of {units} left, {doing}"));
    }
}
