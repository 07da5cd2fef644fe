//! A search in memory, made by replaying its journal into the engine.
//!
//! The driver asks it for trials, and it asks the engine. A run reaches the
//! engine only through the journal, whether it has just finished or is read back.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::plan::{self, Loaded};
use super::report::{Step, TossedSide, Verdict};
use super::stored::{Ends, Entry, Said, Stored, Symptoms, Word};
use super::stored_trial::purpose_of;
use crate::config::Judging;
use crate::engine::bisect::{
    CommitSearch, Commits, Conclusion, Event, Index, Lookup, Plan, Purpose, Side, Steps, Test,
    TestResults, Trial, Watched,
};
use crate::engine::search::{Measurement, Observation, Outcome, Request, Search};
use crate::engine::stats::Tally;
use crate::repo::Repo;
use crate::text::{count, short_id};

/// What a change of checkout costs a person, in runs, unless they say.
const SWITCH_COST_BY_HAND: f64 = 3.0;

/// The engine, and what a result needs beside it.
pub struct LiveSearch {
    pub search: CommitSearch,
    pub ends: Ends,
    pub log: RunLog,
    /// While set, no run is asked for, so that the caller can act on something that it has seen.
    pub is_paused: bool,
    /// While set, the search pauses before it leaves the failing end. A pause ends the workers, so
    /// this lets them first make the repeats that their build is good for.
    pub pauses_on_leaving: bool,
    /// How many more clean runs may start beside those that are running.
    clean_runs_due: usize,
    /// A run that goes before the engine's own choice.
    pub errand: Option<Errand>,
    /// The old end that was once guessed. What was tossed for after it must stay in the range, or
    /// the error that it has used up would be forgotten.
    first_pass: Option<Index>,
    lookup: Lookup,
    /// As the settings give it, before anything that the journal adds.
    plan: Plan,
    plan_warnings: Vec<String>,
    /// How many entries of the journal have been taken in, and at which of its revisions.
    taken: (usize, u64),
    /// Those of the invocation that the replay has reached.
    judging: Option<Judging>,
    /// Whether a clean run only checks the others. Its failed install then says nothing of them.
    clean_runs_are_checks: bool,
    /// Tests whose names were on a damaged line of the journal.
    lost_tests: BTreeSet<Test>,
    /// What sets other failures apart, and the folder of the logs in which to look for it.
    symptoms: Vec<Symptoms>,
    logs: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Errand {
    Run(Index),
    /// The other workers wait for it.
    RunAlone(Index),
    /// Of the failing cases alone if other runs are whole, and else of the whole command.
    Comparison(Index),
    /// In checkouts that hold nothing of an earlier commit.
    CleanRuns {
        commit: Index,
        at_once: usize,
    },
}

/// What has happened so far, beyond the evidence.
#[derive(Default)]
pub struct RunLog {
    pub runs: u64,
    pub builds: u64,
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    /// Each run in the range, with what the probe as a whole and each test did in it.
    results: Vec<(Trial, Tally, TestResults)>,
    first_start: Option<f64>,
}

impl RunLog {
    fn count(&mut self, observation: &Observation) {
        self.runs += u64::from(observation.probe_starts);
        self.builds += u64::from(observation.checkouts);
        for warning in &observation.warnings {
            self.warn(warning);
        }
    }

    pub fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|known| known == warning) {
            self.warnings.push(warning.to_owned());
        }
    }

    /// The time from the start of the first run. A person's runs carry no time.
    fn seconds_until(&mut self, observation: &Observation) -> f64 {
        if observation.started <= 0.0 {
            return 0.0;
        }
        (observation.started - *self.first_start.get_or_insert(observation.started)).max(0.0)
    }
}

pub fn verdict_of(conclusion: &Conclusion) -> Verdict {
    match conclusion {
        Conclusion::NoChange | Conclusion::AlwaysFails | Conclusion::NeverPassed(_) => {
            Verdict::NoChange
        }
        // Stopping early must not change the status that the whole search would end with.
        Conclusion::NoTestRan(reason) if crate::probe::was_told_by_output(reason) => {
            Verdict::NoChange
        }
        Conclusion::NoTestRan(_) | Conclusion::Untestable => Verdict::Untestable,
        Conclusion::Found(_) => Verdict::Found,
        Conclusion::Ambiguous(_) | Conclusion::Hidden(_) => Verdict::Ambiguous,
        Conclusion::MergeBaseBad(_) => Verdict::MergeBaseBad,
        Conclusion::CutShort(_) => Verdict::Inconclusive,
    }
}

/// An engine for the plan, with what the journal adds to that.
fn engine(commits: &Arc<Commits>, plan: &Plan, stored: &Stored) -> CommitSearch {
    let (mut plan, options) = (plan.clone(), &stored.begin.options);
    if stored.judgement.seeks_hang {
        plan.question.measure = None;
    } else if stored.unit().is_some() {
        let mut measure = plan::measure(&stored.settings);
        measure.higher_is_better |= stored.counts_a_rate();
        plan.question.measure = Some(measure);
    }
    if plan.steps == Steps::AllLarge && options.has("min-rate") {
        plan.steps = Steps::All;
    }
    if let Some(prior) = stored.prior()
        && !stored.settings.knowledge.no_hints
        && !stored.ends().old.is_empty()
    {
        prior.apply(commits, &mut plan);
    }
    let mut search = CommitSearch::new(Arc::clone(commits), plan);
    search.names = stored.tests.clone();
    search
}

impl LiveSearch {
    pub fn replay(repo: &Repo, stored: &Stored) -> Result<Self> {
        Self::replay_on(plan::load(repo, &stored.settings, &stored.ends())?, stored)
    }

    /// The next commit is chosen for someone who tests by hand.
    pub fn replay_for_a_person(repo: &Repo, stored: &Stored) -> Result<Self> {
        let mut loaded = plan::load(repo, &stored.settings, &stored.ends())?;
        loaded.plan.switch_cost.get_or_insert(SWITCH_COST_BY_HAND);
        loaded.plan.starts_at_failing_end = false;
        Self::replay_on(loaded, stored)
    }

    /// `loaded` must be for the stored search's ends.
    pub fn replay_on(loaded: Loaded, stored: &Stored) -> Result<Self> {
        let commits = Arc::new(loaded.commits);
        let mut live = Self {
            lookup: Lookup::new(&commits),
            search: engine(&commits, &loaded.plan, stored),
            log: RunLog::default(),
            ends: stored.ends(),
            is_paused: false,
            pauses_on_leaving: false,
            clean_runs_due: 0,
            errand: None,
            first_pass: None,
            plan: loaded.plan,
            plan_warnings: loaded.warnings,
            taken: (0, stored.revision),
            judging: None,
            clean_runs_are_checks: true,
            lost_tests: stored.lost_tests.clone(),
            symptoms: Vec::new(),
            logs: stored.dir.logs(),
        };
        live.catch_up(stored)?;
        Ok(live)
    }

    /// Takes in the entries that are new. If earlier ones now mean something else, a new engine is
    /// told them all.
    pub fn catch_up(&mut self, stored: &Stored) -> Result<()> {
        if self.taken.1 != stored.revision {
            self.search = engine(self.search.commits(), &self.plan, stored);
            self.log = RunLog::default();
            (self.taken, self.judging) = ((0, stored.revision), None);
        }
        if self.taken.0 == 0 {
            self.log.warnings.clone_from(&self.plan_warnings);
            self.symptoms = stored.symptoms().cloned().collect();
        }
        self.clean_runs_are_checks = !stored.needs_clean_builds();
        for entry in &stored.entries[self.taken.0..] {
            self.take(entry)?;
        }
        Ok(())
    }

    pub fn find(&self, id: &str) -> Option<Index> {
        self.lookup.find(self.search.commits(), id)
    }

    pub fn id(&self, commit: Index) -> String {
        self.search.commits().id(commit)
    }

    pub fn short_id(&self, commit: Index) -> String {
        short_id(&self.id(commit)).to_owned()
    }

    pub fn test_name(&self, test: Test) -> String {
        self.search.names.name(test).to_owned()
    }

    /// Where a commit lies along the range, from 0 (the old end) to 1 (the new end).
    pub fn position(&self, commit: Index) -> f64 {
        f64::from(commit) / f64::from(self.search.commits().tip().max(1))
    }

    /// The end at which the probe should fail.
    pub fn failing_end(&self) -> Index {
        if self.search.plan().question.fix {
            self.old_end()
        } else {
            self.search.commits().tip()
        }
    }

    pub fn passing_end(&self) -> Index {
        if self.search.plan().question.fix {
            self.search.commits().tip()
        } else {
            self.old_end()
        }
    }

    /// While the search steps back, the oldest commit stands for it.
    fn old_end(&self) -> Index {
        let named = self.ends.old.first().and_then(|id| self.find(id));
        named.unwrap_or(0)
    }

    /// Each run, with what this test did in it, or else the probe as a whole.
    pub fn tallies_by_run(&self, test: Option<Test>) -> impl Iterator<Item = (&Trial, Tally)> {
        let results = self.log.results.iter();
        results.map(move |(trial, whole, tests)| (trial, test.map_or(*whole, |it| tests.of(it))))
    }

    /// The tests that a report has shown to fail at this commit.
    pub fn failed_tests(&self, commit: Index) -> BTreeSet<String> {
        let there = self.log.results.iter().filter(|it| it.0.commit == commit);
        let failed = there.flat_map(|(_, _, tests)| &tests.failed);
        failed.map(|&test| self.test_name(test)).collect()
    }

    pub fn is_stepping_back(&self) -> bool {
        self.ends.old.is_empty()
    }

    pub fn verdict_of(&self, conclusion: &Conclusion) -> Verdict {
        match verdict_of(conclusion) {
            // The end of a stride stands for many commits.
            Verdict::Found | Verdict::Ambiguous if self.is_stepping_back() => Verdict::Inconclusive,
            verdict => verdict,
        }
    }

    /// The range to search, once stepping back has found a commit from before every change.
    pub fn found_ends(&mut self) -> Option<Ends> {
        if !self.is_stepping_back() || self.search.is_open() {
            return None;
        }
        let old = self.search.commit_before_changes()?;
        Some(self.ends_past_guess(old))
    }

    /// The range from `old`, or from an older commit that was once guessed, to the new end.
    pub fn ends_past_guess(&self, old: Index) -> Ends {
        self.ends_from(self.first_pass.map_or(old, |it| it.min(old)))
    }

    pub fn ends_from(&self, old: Index) -> Ends {
        Ends {
            old: vec![self.id(old)],
            new: self.ends.new.clone(),
        }
    }

    pub fn take(&mut self, entry: &Entry) -> Result<()> {
        self.taken.0 += 1;
        match entry {
            Entry::Begin(begin) => self.take_begin(begin.options.settings()?.judging),
            Entry::History { results, values } => {
                let (results, values) = (self.placed(results), self.placed(values));
                self.search.take(Event::Past(results));
                self.search.take(Event::PastValues(values));
            }
            Entry::Tests { names, .. } => {
                for name in names {
                    self.search.names.number(name);
                }
            }
            Entry::Run(stored) => {
                let (seen, tests) = (&stored.run.observation, stored.tests());
                let is_whole = !tests.failed.iter().any(|it| self.lost_tests.contains(it));
                let is_failed_check =
                    self.clean_runs_are_checks && seen.clean && seen.probe_starts == 0;
                match stored.trial(&|id| self.find(id)) {
                    Some(trial) if is_whole && !is_failed_check && !seen.outcomes.is_empty() => {
                        let mut seen = Cow::Borrowed(seen);
                        for symptoms in &self.symptoms {
                            symptoms.set_apart(&mut seen, &self.logs);
                        }
                        self.take_run(trial, &seen, tests, true);
                    }
                    _ => self.log.count(seen),
                }
            }
            Entry::FollowUp(stored) => {
                // One that was made for the whole probe means nothing once each test is judged.
                let fits =
                    stored.tests.is_empty() == (self.search.plan().watched == Watched::Probe);
                if fits && let Some(follow_up) = stored.follow_up(&|id| self.find(id)) {
                    let names = stored.tests.iter();
                    let tests = names.map(|name| self.search.names.number(name)).collect();
                    self.search.follow_up(follow_up, tests);
                }
            }
            Entry::Said(said) => self.take_said(said)?,
            Entry::Spoiled { lost, .. } => self.search.forfeit = lost.clamp(0.0, 1.0),
            Entry::Ends {
                ends,
                is_guess: true,
            } => self.first_pass = ends.old.first().and_then(|id| self.find(id)),
            Entry::Hints(_)
            | Entry::Symptoms(_)
            | Entry::Ends { .. }
            | Entry::Undo
            | Entry::Stop(_) => {}
        }
        Ok(())
    }

    /// `has_worker` is false for a run that a person reports.
    fn take_run(
        &mut self,
        trial: Trial,
        observation: &Observation,
        tests: TestResults,
        has_worker: bool,
    ) {
        let failures = observation.outcomes.iter().filter_map(Outcome::failed);
        let tally = failures.map(Tally::of).sum();
        self.log.results.push((trial.clone(), tally, tests.clone()));
        self.search
            .take(Event::run(trial.clone(), observation, tests, has_worker));
        self.log.count(observation);
        let step = Step {
            runs: self.log.runs,
            position: self.position(trial.commit),
            failed: observation.outcomes.last().and_then(Outcome::failed),
            suspects_left: self.search.suspects_left(),
            seconds: self.log.seconds_until(observation),
            value: observation.measurement.as_ref().map(|it| it.value),
            toss: trial.tossed().map(|tossed| {
                if trial.commit == tossed.pair.commit {
                    TossedSide::Commit
                } else {
                    TossedSide::Parent
                }
            }),
        };
        self.log.steps.push(step);
    }

    /// What was skipped under one set of rules may pass or fail under another.
    fn take_begin(&mut self, judging: Judging) {
        self.search.take(Event::Invocation);
        let previous = self.judging.replace(judging);
        if previous.is_some() && previous != self.judging {
            self.search.take(Event::ForgetSkips);
        }
    }

    /// The results of `--history` that are in the range.
    fn placed<T: Copy>(&mut self, results: &[(String, T)]) -> Vec<(Index, T)> {
        let placed: Vec<_> = results
            .iter()
            .filter_map(|(id, result)| Some((self.find(id)?, *result)))
            .collect();
        if placed.len() < results.len() && !self.is_stepping_back() {
            let unused = count(results.len() - placed.len(), "result");
            self.log.warn(&format!(
                "--history: left out {unused} for commits outside the range"
            ));
        }
        placed
    }

    fn take_said(&mut self, said: &Said) -> Result<()> {
        let commits: Vec<Index> = said.commits.iter().filter_map(|id| self.find(id)).collect();
        let side = match said.word {
            Word::Good => Side::Old,
            Word::Bad => Side::New,
            Word::Skip => {
                self.search.take(Event::Skip(commits));
                return Ok(());
            }
            Word::Pass | Word::Fail => {
                let value = said.value.clone();
                let observation = Observation {
                    measurement: value.map(|(value, unit)| Measurement { value, unit }),
                    ..Observation::of(Outcome::from_failed(said.word == Word::Fail))
                };
                for commit in commits {
                    let purpose = purpose_of(said.toss.as_ref(), &|id| self.find(id));
                    let trial = Trial::new(commit, purpose);
                    self.take_run(trial, &observation, TestResults::default(), false);
                }
                return Ok(());
            }
        };
        for commit in commits {
            if !self.search.take(Event::Mark(commit, side)) {
                bail!(
                    "{} cannot be {}: with the ends and the earlier marks, that leaves no suspect. \
                     `git culprit undo` takes a mark back",
                    self.short_id(commit),
                    said.name()
                );
            }
        }
        Ok(())
    }

    fn next_trial(&mut self, request: &Request<'_, Trial>) -> Option<Trial> {
        let commit = match self.errand {
            Some(Errand::CleanRuns { commit, at_once }) => {
                // They start together, or a worker that has the build would run while others build.
                if request.pending.is_empty() {
                    self.clean_runs_due = at_once;
                }
                self.clean_runs_due = self.clean_runs_due.checked_sub(1)?;
                commit
            }
            Some(Errand::RunAlone(commit)) => request.pending.is_empty().then_some(commit)?,
            Some(Errand::Run(commit) | Errand::Comparison(commit))
                if request.pending.iter().all(|it| it.commit != commit) =>
            {
                commit
            }
            _ => return self.search.propose(request),
        };
        Some(Trial::new(commit, Purpose::Check))
    }
}

impl Search for LiveSearch {
    type Subject = Trial;

    fn propose(&mut self, request: &Request<'_, Trial>) -> Option<Trial> {
        if self.is_paused {
            return None;
        }
        let trial = self.next_trial(request)?;
        self.is_paused = self.pauses_on_leaving && trial.commit != self.failing_end();
        (!self.is_paused).then_some(trial)
    }

    /// The run is in the journal by now, and [`LiveSearch::catch_up`] takes it from there.
    fn observe(&mut self, _: &Trial, _: &Observation) {}
}
