//! What a running search does beside the engine's own choice of runs: it looks at the failure
//! first, takes hints from it, and tries a clean build where the runs are in doubt.

use std::cell::OnceCell;
use std::collections::HashSet;

use anyhow::Result;

use super::hangs::{MAY_HANG, may_hang, seeks_hang};
use super::hints::{Failure, Hints, Prior};
use super::judgement::{Spoiled, has_failed};
use super::leftovers::{self, Check};
use super::live_search::{Errand, LiveSearch};
use super::run_output::output;
use super::selection::{self, Due, Selection};
use super::stored::{Entry, Stored};
use super::without_a_pass::{TRYING_RELEASES, commit_to_run};
use crate::engine::search::{Observation, Outcome};
use crate::journal::Run;
use crate::output::ui::Ui;
use crate::probe::failed_before_tests;
use crate::repo::Repo;
use crate::text::short_id;
use crate::workers::carry::needs_failure;
use crate::workers::probe_setup::ProbeSetup;

pub struct Steering {
    hints: Hints,
    weighed: Weighed,
    /// The messages of the tests that failed in the last failing run. The journal lacks them.
    failed_tests: Vec<(String, String)>,
    /// The notes that have been given, each once.
    told: HashSet<String>,
    /// Whether the carried files wait for a failure. Finding that out parses them all.
    needs_failure: OnceCell<bool>,
    pub selection: Selection,
    /// Set if the culprit cannot be told from today's packages. It says why.
    pub cannot_tell: Option<String>,
}

/// How far the hints have been turned into a prior.
#[derive(Clone, Copy, PartialEq)]
enum Weighed {
    NotYet,
    /// No run has failed yet, so the output of a failure is still to come.
    WithoutOutput,
    Done,
}

impl Steering {
    pub fn new(hints: Hints, stored: &Stored) -> Self {
        let has_prior = stored.prior().is_some() && hints.is_empty();
        Self {
            weighed: if has_prior || stored.settings.knowledge.no_hints {
                Weighed::Done
            } else {
                Weighed::NotYet
            },
            hints,
            failed_tests: Vec::new(),
            told: HashSet::new(),
            needs_failure: OnceCell::new(),
            selection: Selection::default(),
            cannot_tell: None,
        }
    }

    /// What the dropped runs have shown of the failure no longer holds.
    pub fn start_over(&mut self, stored: &Stored) {
        self.selection = Selection::default();
        self.note_new_range(stored);
    }

    /// The prior of the last range says nothing of the commits that a new one adds.
    pub fn note_new_range(&mut self, stored: &Stored) {
        if !stored.settings.knowledge.no_hints {
            self.weighed = Weighed::NotYet;
        }
    }

    pub fn note_failed_tests(&mut self, seen: &Observation) {
        let failed = seen
            .tests
            .iter()
            .filter_map(|test| match test.outcomes.first()? {
                Outcome::Fail { signature } => Some((test.name.clone(), signature.clone())),
                _ => None,
            });
        self.failed_tests = failed.collect();
    }

    /// Brings the search up to date with the journal, and gives it the run that must come next.
    pub fn steer(
        &mut self,
        ui: &mut dyn Ui,
        repo: &Repo,
        setup: &ProbeSetup,
        stored: &mut Stored,
        live: &mut LiveSearch,
    ) -> Result<()> {
        live.catch_up(stored)?;
        if stored.judgement.seeks_hang {
            self.tell(ui, seeks_hang(stored));
        }
        if let Some(note) = selection::note(stored) {
            self.tell(ui, &note);
        }
        let errand = self.end_to_run(setup, stored, live);
        let is_new = std::mem::replace(&mut live.errand, errand) != errand;
        if is_new && errand == Some(Errand::Run(live.passing_end())) && !stored.has_timeout() {
            ui.note(MAY_HANG);
        }
        // The user's own hints are weighed at once, or a stop in the first build would lose them.
        if live.errand.is_none() || !self.hints.is_empty() {
            self.weigh_hints(ui, repo, stored, live)?;
        }
        if live.errand.is_some() {
            return Ok(());
        }
        self.cannot_tell = None;
        let check = leftovers::check(repo, setup, stored, live);
        // Tags are tested with today's packages, so any doubt about those is settled first.
        let tags_wait = match check {
            Check::NeedsRun(commit) => setup.has_own_packages(repo, &live.id(commit)),
            _ => matches!(check, Check::Differs(_)),
        };
        if !tags_wait && let Some(release) = commit_to_run(repo, stored, live) {
            if release != live.failing_end() {
                self.tell(ui, TRYING_RELEASES);
            }
            live.errand = Some(Errand::Run(release));
            return Ok(());
        }
        match check {
            Check::Passed => {}
            Check::NeedsRun(commit) => {
                let id = live.id(commit);
                let has_run = stored
                    .runs()
                    .any(|run| run.observation.clean && run.subject == id);
                // Most doubts end with the first run. Later ones are as crowded as the runs that they
                // are compared with, so that a difference is the checkout's.
                let jobs = stored.settings.running.jobs();
                let at_once = if has_run { jobs } else { 1 };
                live.errand = Some(Errand::CleanRuns { commit, at_once });
                if !has_run && setup.has_own_packages(repo, &id) {
                    let id = short_id(&id);
                    self.tell(
                        ui,
                        &format!(
                            "Installing the packages that {id} asks for, to test it with those."
                        ),
                    );
                }
            }
            Check::CannotTell(reason) => self.cannot_tell = Some(reason),
            Check::Differs(how) => {
                let note = format!(
                    "{how}. So the runs in used checkouts are dropped, and each commit is built from nothing."
                );
                drop_runs(Spoiled::Leftovers, note, ui, stored, live)?;
            }
        }
        if live.errand.is_some() || self.cannot_tell.is_some() {
            return Ok(());
        }
        match self.selection.due(stored, live) {
            Due::Nothing => {}
            Due::Errand(errand) => {
                if !live.search.is_open() {
                    self.tell(ui, "Checking the verdict with the whole command.");
                }
                live.errand = Some(errand);
            }
            Due::Dropping(reason) => {
                let note = format!("{reason}. So the runs of those cases alone are dropped.");
                drop_runs(Spoiled::Selection, note, ui, stored, live)?;
            }
        }
        Ok(())
    }

    fn tell(&mut self, ui: &mut dyn Ui, note: &str) {
        if self.told.insert(note.into()) {
            ui.note(note);
        }
    }

    /// The failing end goes first, for the hints in its output. The culprit's failure is compared
    /// with it anyway, and later that would cost a far build each way. With `--no-hints` it waits
    /// until some run cannot be judged without it, unless only its failure tells which cases to carry.
    fn end_to_run(
        &self,
        setup: &ProbeSetup,
        stored: &Stored,
        live: &mut LiveSearch,
    ) -> Option<Errand> {
        if live.is_stepping_back() && stored.settings.range.seeks_fix() {
            return None;
        }
        let failing = live.failing_end();
        let id = live.id(failing);
        if may_hang(stored, live) {
            let mut ends = [live.passing_end(), failing].into_iter();
            let due = ends.find(|&end| !stored.has_run(&live.id(end)));
            return due.map(Errand::Run);
        }
        if stored.has_run(&id) {
            return None;
        }
        // A git bisect has a commit checked out already, and any failure gives hints.
        let wants_output = self.weighed != Weighed::Done && !stored.begin.adopted;
        let is_due = wants_output || stored.runs().any(|run| needs_comparing(&run.observation));
        let can_run = live.search.is_open() && !stored.is_skipped(&id);
        let carried = &setup.probe.carried;
        if can_run && *self.needs_failure.get_or_init(|| needs_failure(carried)) {
            return Some(Errand::RunAlone(failing));
        }
        (is_due && can_run).then_some(Errand::Run(failing))
    }

    fn weigh_hints(
        &mut self,
        ui: &mut dyn Ui,
        repo: &Repo,
        stored: &mut Stored,
        live: &mut LiveSearch,
    ) -> Result<()> {
        if self.weighed == Weighed::Done || live.is_stepping_back() || !live.search.is_open() {
            return Ok(());
        }
        let failed = stored.runs().find(|run| has_failed(&run.observation));
        if failed.is_none() && self.weighed == Weighed::WithoutOutput {
            return Ok(());
        }
        let failure = failed
            .or(stored.runs().next())
            .map(|run| self.failure(stored, run));
        let is_news = self.weighed == Weighed::NotYet
            || failure
                .as_ref()
                .is_some_and(|it| !it.output.trim().is_empty());
        self.weighed = if failed.is_none() {
            Weighed::WithoutOutput
        } else {
            Weighed::Done
        };
        if !is_news {
            return Ok(());
        }
        let has_choice = live.search.suspects() > 1;
        let commits = live.search.commits();
        let prior = self
            .hints
            .weigh(repo, &stored.settings, commits, failure.as_ref());
        if stored.prior() != Some(&prior) {
            let has_told = stored.prior().and_then(Prior::note).is_some();
            if let Some(note) = prior.note().filter(|_| !has_told && has_choice) {
                ui.note(&note);
            }
            stored.append(Entry::Hints(prior))?;
            live.catch_up(stored)?;
        }
        Ok(())
    }

    fn failure(&self, stored: &Stored, run: &Run<String>) -> Failure {
        let mut failure = Failure {
            seconds: run.observation.seconds(),
            ..Failure::default()
        };
        if has_failed(&run.observation) {
            failure.output = output(stored, run).unwrap_or_default();
            failure.tests.clone_from(&self.failed_tests);
        }
        failure
    }
}

/// Stores that some runs no longer count, and tells the user why.
pub fn drop_runs(
    cause: Spoiled,
    note: String,
    ui: &mut dyn Ui,
    stored: &mut Stored,
    live: &mut LiveSearch,
) -> Result<()> {
    ui.note(&note);
    let lost = live.search.lost_share();
    stored.append(Entry::Spoiled { cause, note, lost })?;
    live.catch_up(stored)
}

/// Whether this run may or may not show the user's failure, by what the failing end does.
fn needs_comparing(seen: &Observation) -> bool {
    let stopped_early = |outcome: &Outcome| matches!(outcome, Outcome::Fail { signature } if failed_before_tests(signature));
    seen.timed_out() || !seen.failed_cases.is_empty() || seen.outcomes.iter().any(stopped_early)
}
