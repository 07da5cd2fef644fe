//! Running a minimizer: the stored runs first, then new ones.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;

use super::Kind;
use super::output::Output;
use super::rejudged::{Rejudged, Rule};
use super::run_totals::Ledger;
use super::stored::{Fingerprint, Stored};
use crate::config::{Budget, Settings};
use crate::engine::reduce::{Algorithm, Candidate, Method, Minimizer, Proof, Selection, Units};
use crate::engine::search::{Observation, Outcome, Request, Search};
use crate::journal::{Run, SearchDir};
use crate::output::Context;
use crate::output::ui::Ui;
use crate::probe::Job;
use crate::repo::Repo;
use crate::text::count;
use crate::workers::driver::{Driver, Ending, Host};
use crate::workers::probe_setup::ProbeSetup;

/// A reduction that runs a probe.
pub struct Session<'a, K: Kind> {
    pub kind: &'a K,
    pub units: K::Units,
    pub method: Method,
    pub settings: &'a Settings,
    pub repo: Option<&'a Repo>,
    pub setup: ProbeSetup,
    pub rule: Option<Rule>,
    /// Of the input and the way that it is cut.
    pub fingerprint: Fingerprint,
    pub budget: Budget,
    /// Where the best result so far is kept.
    pub out: Option<&'a Path>,
    /// The search that this is a step of. Its runs and ours are numbered and logged together.
    pub within: Option<&'a SearchDir>,
}

/// A reduction that has ended, for now or for good.
pub struct Ran<U> {
    pub minimizer: Minimizer<U>,
    pub ending: Ending,
    pub ledger: Ledger,
    pub command: Option<String>,
    pub stored: Option<Stored>,
    pub logs: Option<PathBuf>,
}

impl<U: Units> Ran<U> {
    pub fn mark_if_finished(&self) -> Result<()> {
        match &self.stored {
            Some(stored) if self.minimizer.conclusion().is_some() => stored.mark_finished(),
            _ => Ok(()),
        }
    }

    /// A reduction that runs nothing: `fails` judges each candidate in this process.
    pub fn in_process(
        context: &Context,
        units: U,
        method: Method,
        budget: Budget,
        fails: impl Fn(&U, &Selection) -> bool,
    ) -> Self {
        let (mut minimizer, mut ledger) = (Minimizer::new(units, method), Ledger::default());
        let request = Request {
            worker: 0,
            machine: None,
            current: None,
            pending: &[],
            workers: 1,
        };
        let start = Instant::now();
        let ending = loop {
            let Some(candidate) = minimizer.propose(&request) else {
                break Ending::Finished;
            };
            if let signal @ 1.. = context.signal.load(Ordering::Relaxed) {
                break Ending::Interrupted {
                    signal: signal as i32,
                };
            } else if budget.runs.is_some_and(|limit| ledger.runs >= limit) {
                break Ending::OutOfRuns;
            } else if budget.time.is_some_and(|limit| start.elapsed() >= limit) {
                break Ending::OutOfTime;
            }
            let seen = Observation::of(Outcome::from_failed(fails(
                minimizer.units(&candidate),
                &candidate.kept,
            )));
            minimizer.observe(&candidate, &seen);
            ledger.add(&minimizer, &candidate, &seen);
        };
        ledger.seconds = start.elapsed().as_secs_f64();
        Self {
            minimizer,
            ending,
            ledger,
            command: None,
            stored: None,
            logs: None,
        }
    }
}

impl<K: Kind> Session<'_, K> {
    pub fn run(self, context: &mut Context) -> Result<Ran<K::Units>> {
        let Self {
            kind,
            settings,
            setup,
            method,
            ..
        } = self;
        let rule = match &self.rule {
            None => String::new(),
            Some(Rule::Passes) => "passes".into(),
            Some(Rule::Prints(text)) => format!("prints {text}"),
        };
        let ddmin = method.algorithm == Algorithm::Ddmin;
        let fingerprint = self
            .fingerprint
            .with(setup.fingerprint())
            .with(rule)
            .with([ddmin.into(), method.same_failure.into()]);
        let (stored, runs) = Stored::open(settings, self.repo, fingerprint)?;
        let dir = self.within.unwrap_or(&stored.dir);
        let (logs, seed) = (dir.logs(), stored.seed);
        let first_run = dir.next_run(runs.iter().map(|run| run.run));

        let mut minimizer = Minimizer::new(self.units, method);
        let mut host = Watcher {
            kind,
            ui: context.ui,
            stored,
            out: self.out,
            ledger: Ledger::default(),
            written: None,
            told: Vec::new(),
        };
        setup
            .warnings()
            .iter()
            .for_each(|warning| host.ledger.warn(warning));
        for run in &runs {
            minimizer.observe(&run.subject, &run.observation);
            host.ledger.add(&minimizer, &run.subject, &run.observation);
        }
        host.ledger.resumed_after = (host.ledger.runs, host.ledger.builds);
        if !runs.is_empty() {
            host.ui.note(&format!(
                "Going on after {}; --fresh starts again.",
                count(host.ledger.runs, "run")
            ));
        }

        let mut workers = setup.start(settings, self.repo.filter(|_| K::CHECKS_OUT), &logs)?;
        if let Some(rule) = self.rule {
            workers = Box::new(Rejudged {
                workers,
                rule,
                logs: logs.clone(),
            });
        }
        let driver = Driver {
            budget: self.budget,
            seed,
            first_run,
            signal: context.signal,
        };
        let ending = driver.drive(&mut minimizer, &mut *workers, &mut host)?;
        Ok(Ran {
            minimizer,
            ending,
            ledger: host.ledger,
            command: Some(setup.command_line()),
            stored: Some(host.stored),
            logs: Some(logs),
        })
    }
}

pub fn save<K: Kind>(
    kind: &K,
    minimizer: &Minimizer<K::Units>,
    candidate: &Candidate,
    path: &Path,
) -> Result<()> {
    let output = |candidate: &Candidate| kind.output(minimizer.units(candidate), &candidate.kept);
    let result = output(candidate);
    // The user may have put something into the folder since it was last written.
    if matches!(result, Output::Folder(..)) {
        output(&minimizer.whole()).check(path)?;
    }
    result.write(path)
}

struct Watcher<'a, K> {
    kind: &'a K,
    ui: &'a mut dyn Ui,
    stored: Stored,
    out: Option<&'a Path>,
    ledger: Ledger,
    written: Option<Candidate>,
    told: Vec<String>,
}

impl<K: Kind> Watcher<'_, K> {
    fn tell_once(&mut self, news: String) {
        if !self.told.contains(&news) {
            self.ui.note(&news);
            self.told.push(news);
        }
    }

    fn tell_news(&mut self, minimizer: &Minimizer<K::Units>) {
        if let Some(signature) = minimizer.signature() {
            let signature = self.kind.redact(signature);
            self.tell_once(format!("Holding on to this failure: {signature}"));
        }
        let whole = minimizer.runs_of(&minimizer.whole());
        if whole.failures == 0 && whole.passes >= 5 && minimizer.conclusion().is_none() {
            self.tell_once(
                "The input has not failed yet. Trying on, in case the failure is rare.".into(),
            );
        }
        if let Proof::Rates { .. } = minimizer.proof() {
            self.tell_once(
                "The probe also fails without the bug, so each step now takes several failures."
                    .into(),
            );
        } else if minimizer.is_flaky() {
            self.tell_once("The failure is flaky, so passing candidates are run again.".into());
        }
    }
}

impl<K: Kind> Host<Minimizer<K::Units>> for Watcher<'_, K> {
    fn job(&mut self, minimizer: &Minimizer<K::Units>, candidate: &Candidate) -> Result<Job> {
        Ok(self.kind.job(minimizer.units(candidate), &candidate.kept))
    }

    fn record(&mut self, run: &Run<Candidate>) -> Result<()> {
        self.stored.record(run)
    }

    fn observed(
        &mut self,
        minimizer: &mut Minimizer<K::Units>,
        run: &Run<Candidate>,
    ) -> Result<()> {
        self.ledger.add(minimizer, &run.subject, &run.observation);
        self.tell_news(minimizer);
        // Whether nothing at all is a result is known only at the end.
        let best = minimizer.best().filter(|best| !best.kept.is_empty());
        if let Some((best, out)) = best.zip(self.out)
            && self.written.as_ref() != Some(&best)
            && (self.written.is_some() || minimizer.has_begun())
        {
            // A device or a pipe takes the last result only.
            if !out.exists() || out.is_file() || out.is_dir() {
                save(self.kind, minimizer, &best, out)?;
            }
            self.written = Some(best);
        }
        Ok(())
    }

    fn waiting(&mut self, minimizer: &mut Minimizer<K::Units>, _: &[Candidate]) {
        let best = minimizer.best().unwrap_or_else(|| minimizer.whole());
        let units = minimizer.units(&best);
        let (runs, all) = (
            count(self.ledger.runs, "run"),
            count(units.count(), units.noun()),
        );
        self.ui.activity(&format!(
            "{runs}: {} of {all} left, {}",
            best.kept.len(),
            minimizer.doing()
        ));
    }

    fn probe_aborted(&mut self) {
        self.ledger.runs += 1;
    }

    fn warn(&mut self, message: &str) {
        self.ui.warn(message);
    }
}
