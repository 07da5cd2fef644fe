//! Running a minimizer: the stored runs first, then new ones.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::Content;
use super::reducible::{Origin, Reducible};
use super::run_totals::RunTotals;
use super::stored::{StoredCandidate, StoredRuns};
use crate::config::{Budget, Settings};
use crate::engine::reduce::{Activity, Algorithm, Candidate, Method, Minimizer, Proof};
use crate::engine::search::{Observation, Outcome, Search};
use crate::journal::{Run, SearchDir};
use crate::output::Context;
use crate::output::ui::Ui;
use crate::probe::{Job, same_signature};
use crate::repo::Repo;
use crate::text::count;
use crate::workers::driver::{Driver, Ending, Host};
use crate::workers::probe_setup::ProbeSetup;

/// Decides a run's outcomes in place of the probe.
pub struct OutcomeRule<'a> {
    /// Part of the fingerprint, since stored outcomes hold only under their own rule.
    pub name: String,
    /// Is also given the folder of the run's log.
    pub apply: &'a dyn Fn(&mut Observation, &Path),
}

/// A reduction that runs a probe.
pub struct ReductionSession<'a> {
    pub method: Method,
    pub settings: &'a Settings,
    pub repo: Option<&'a Repo>,
    pub setup: ProbeSetup,
    pub rule: Option<OutcomeRule<'a>>,
    pub budget: Budget,
    /// Where the best result so far is kept.
    pub out: Option<&'a Path>,
    /// The search that this is a step of. The runs of both are numbered and logged together.
    pub within: Option<&'a SearchDir>,
}

/// A reduction that has ended, for now or for good.
pub struct Reduced<U> {
    pub minimizer: Minimizer<U>,
    pub ending: Ending,
    pub totals: RunTotals,
    /// `None` if the candidates were judged in this process.
    pub probe: Option<ProbeRuns>,
}

pub struct ProbeRuns {
    pub command: String,
    pub logs: PathBuf,
    stored: StoredRuns<StoredCandidate>,
}

impl<U: Reducible> Reduced<U> {
    pub fn mark_if_finished(&self) -> Result<()> {
        match &self.probe {
            Some(probe) if self.minimizer.conclusion().is_some() => probe.stored.mark_finished(),
            _ => Ok(()),
        }
    }
}

impl ReductionSession<'_> {
    pub fn run<U: Reducible>(
        &self,
        context: &mut Context,
        units: U,
        origin: &Origin,
    ) -> Result<Reduced<U>> {
        let is_ddmin = self.method.algorithm == Algorithm::Ddmin;
        let fingerprint = (origin.fingerprint.clone())
            .with(self.setup.fingerprint())
            .with(self.rule.as_ref().map_or("", |rule| &rule.name))
            .with([is_ddmin.into(), self.method.same_failure.into()]);
        let (stored, runs) = StoredRuns::<StoredCandidate>::open(
            self.settings,
            self.repo,
            "reductions",
            fingerprint,
        )?;
        let dir = self.within.unwrap_or(&stored.dir);
        let driver = Driver {
            budget: self.budget,
            seed: stored.seed,
            first_run: dir.next_run(runs.iter().map(|run| run.run)),
            signal: context.signal,
        };
        let mut minimizer = Minimizer::new(units, self.method.clone());
        let mut totals = RunTotals::default();
        totals.warn(&self.setup.warnings());
        for run in &runs {
            let candidate = Candidate::from(&run.subject);
            minimizer.observe(&candidate, &run.observation);
            totals.add(&minimizer, &candidate, &run.observation);
        }
        totals.resumed_after = (totals.runs, totals.builds);
        if !runs.is_empty() {
            let runs = count(totals.runs, "run");
            (context.ui).note(&format!("Going on after {runs}; --fresh starts again."));
        }

        let repo = self.repo.filter(|_| origin.commits.is_some());
        let mut workers = self.setup.start(self.settings, repo, &dir.logs())?;
        let mut host = ReductionHost {
            session: self,
            origin,
            ui: context.ui,
            probe: ProbeRuns {
                command: self.setup.command_line(),
                logs: dir.logs(),
                stored,
            },
            totals,
            stored_signature: minimizer.signature().map(Into::into),
            written: None,
            told: Vec::new(),
        };
        Ok(Reduced {
            ending: driver.drive(&mut minimizer, &mut *workers, &mut host)?,
            minimizer,
            totals: host.totals,
            probe: Some(host.probe),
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
    let content = |candidate: &Candidate| minimizer.units(candidate).content(&candidate.kept);
    let result = content(candidate);
    // The user may have put something into the folder since it was last written.
    if matches!(result, Content::Folder(_)) {
        content(&minimizer.whole()).check(path)?;
    }
    result.write(path, origin.mode)
}

struct ReductionHost<'a> {
    session: &'a ReductionSession<'a>,
    origin: &'a Origin,
    ui: &'a mut dyn Ui,
    probe: ProbeRuns,
    totals: RunTotals,
    /// The failure that stored runs hold on to. An earlier release may have worded it otherwise.
    stored_signature: Option<String>,
    written: Option<Candidate>,
    told: Vec<String>,
}

impl ReductionHost<'_> {
    fn tell_once(&mut self, news: &str) {
        if !self.told.iter().any(|told| told == news) {
            self.ui.note(news);
            self.told.push(news.into());
        }
    }

    fn tell_news<U: Reducible>(&mut self, minimizer: &Minimizer<U>) {
        let whole = minimizer.whole();
        if let Some(signature) = minimizer.signature() {
            let signature = minimizer.units(&whole).redact(signature);
            self.tell_once(&format!("Holding on to this failure: {signature}"));
        }
        let seen = minimizer.runs_of(&whole);
        if seen.failures == 0 && seen.passes >= 5 && minimizer.conclusion().is_none() {
            self.tell_once("The input has not failed yet. Trying on, in case the failure is rare.");
        }
        if let Proof::Rates { .. } = minimizer.proof() {
            self.tell_once(
                "The probe also fails without the bug, so each step now takes several failures.",
            );
        } else if minimizer.is_flaky() {
            self.tell_once("The failure is flaky, so passing candidates are run again.");
        }
    }
}

impl<U: Reducible> Host<Minimizer<U>> for ReductionHost<'_> {
    fn job(&mut self, minimizer: &Minimizer<U>, candidate: &Candidate) -> Result<Job> {
        Ok(self.origin.job(minimizer.units(candidate), &candidate.kept))
    }

    fn judge(&self, observation: &mut Observation) {
        if let Some(rule) = &self.session.rule {
            (rule.apply)(observation, &self.probe.logs);
        }
        for outcome in &mut observation.outcomes {
            if let (Outcome::Fail { signature }, Some(stored)) = (outcome, &self.stored_signature)
                && same_signature(signature, stored)
            {
                signature.clone_from(stored);
            }
        }
    }

    fn record(&mut self, run: &Run<Candidate>) -> Result<()> {
        self.probe.stored.record(&Run {
            run: run.run,
            subject: StoredCandidate::from(&run.subject),
            observation: run.observation.clone(),
        })
    }

    fn observed(&mut self, minimizer: &mut Minimizer<U>, run: &Run<Candidate>) -> Result<()> {
        self.totals.add(minimizer, &run.subject, &run.observation);
        // A step of a search may be after a fix or a number, which these sentences do not fit.
        if self.session.within.is_none() {
            self.tell_news(minimizer);
        }
        // Whether nothing at all is a result is known only at the end.
        let best = minimizer.best().filter(|best| !best.kept.is_empty());
        if let Some((best, out)) = best.zip(self.session.out)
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

    fn waiting(&mut self, minimizer: &mut Minimizer<U>, _: &[Candidate]) {
        let best = minimizer.best().unwrap_or_else(|| minimizer.whole());
        let (units, left) = (minimizer.units(&best), best.kept.len());
        let runs = count(self.totals.runs, "run");
        let all = count(units.count(), units.noun());
        let doing = match minimizer.activity() {
            Activity::CheckingInput => "checking that the input fails",
            Activity::CheckingEmpty => "checking that the empty input does not fail",
            Activity::Searching => "searching",
            Activity::Removing => "trying removals",
            Activity::Confirming => "confirming that no more can go",
            Activity::ComparingRates => "comparing failure rates",
        };
        (self.ui).activity(&format!("{runs}: {left} of {all} left, {doing}"));
    }

    fn probe_aborted(&mut self) {
        self.totals.runs += 1;
    }

    fn warn(&mut self, message: &str) {
        self.ui.warn(message);
    }
}
