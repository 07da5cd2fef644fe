//! A search in memory, made by replaying its journal into the engine.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::plan::{self, Loaded};
use super::report::{Step, TossedSide, Verdict};
use super::stored::{Ends, Entry, Said, Stored, Word};
use super::stored_trial::purpose_of;
use crate::config::Judging;
use crate::engine::bisect::{
    CommitSearch, Conclusion, Event, Index, Lookup, Side, Steps, TestResults, Trial, Watched,
};
use crate::engine::search::{Measurement, Observation, Outcome};
use crate::repo::Repo;
use crate::text::{count, short_id};

/// What a change of checkout costs a person, in runs, unless they say.
const SWITCH_COST_BY_HAND: f64 = 3.0;

/// The engine, and what a result needs beside it.
pub struct Session {
    pub search: CommitSearch,
    pub ends: Ends,
    pub log: RunLog,
    lookup: Lookup,
    /// Those of the invocation that the replay has reached.
    judging: Option<Judging>,
}

/// What has happened so far, beyond the evidence.
#[derive(Default)]
pub struct RunLog {
    pub runs: u64,
    pub builds: u64,
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    first_start: Option<f64>,
}

impl RunLog {
    /// Notes a run that `search` has just taken in.
    pub fn add(
        &mut self,
        search: &mut CommitSearch,
        trial: Option<Trial>,
        observation: &Observation,
    ) {
        self.runs += u64::from(observation.probe_starts);
        self.builds += u64::from(observation.checkouts);
        observation
            .warnings
            .iter()
            .for_each(|warning| self.warn(warning));
        let Some(trial) = trial else { return };
        let side = |on_commit| {
            if on_commit {
                TossedSide::Commit
            } else {
                TossedSide::Parent
            }
        };
        // A person's runs carry no time.
        let started = Some(observation.started).filter(|&time| time > 0.0);
        self.steps.push(Step {
            runs: self.runs,
            position: search.main().position(trial.commit),
            failed: observation.outcomes.last().and_then(Outcome::failed),
            suspects_left: search.suspects_left(),
            seconds: started.map_or(0.0, |time| {
                (time - *self.first_start.get_or_insert(time)).max(0.0)
            }),
            value: observation
                .measurement
                .as_ref()
                .map(|measured| measured.value),
            toss: trial.tossed().map(|tossed| side(tossed.toss.on_subject)),
        });
    }

    pub fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|known| known == warning) {
            self.warnings.push(warning.to_owned());
        }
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

impl Session {
    /// With `for_a_person`, the next commit is chosen for someone who tests by hand.
    pub fn replay(repo: &Repo, stored: &Stored, for_a_person: bool) -> Result<Self> {
        let mut loaded = plan::load(repo, &stored.settings, &stored.ends())?;
        if for_a_person {
            loaded.plan.switch_cost.get_or_insert(SWITCH_COST_BY_HAND);
            loaded.plan.starts_at_failing_end = false;
        }
        Self::replay_on(loaded, stored)
    }

    /// `loaded` must be for the stored search's ends.
    pub fn replay_on(loaded: Loaded, stored: &Stored) -> Result<Self> {
        let Loaded {
            commits,
            mut plan,
            warnings,
        } = loaded;
        if stored.unit().is_some() {
            plan.question.measure = Some(plan::measure(&stored.settings));
        }
        if plan.steps == Steps::AllLarge && stored.begin.options.has("min-rate") {
            plan.steps = Steps::All;
        }
        let mut session = Self {
            lookup: Lookup::new(&commits),
            search: CommitSearch::new(Arc::new(commits), plan),
            log: RunLog {
                warnings,
                ..RunLog::default()
            },
            ends: stored.ends(),
            judging: None,
        };
        session.search.names = stored.tests.clone();
        stored
            .entries
            .iter()
            .try_for_each(|entry| session.take(entry))?;
        Ok(session)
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
        let before_change = self.search.parts.iter_mut().filter_map(|part| {
            let oldest_suspect = match part.bisection.conclusion()? {
                Conclusion::Found(stop) => stop,
                Conclusion::Ambiguous(stops) => *stops.first()?,
                _ => return None,
            };
            part.bisection.stop_below(oldest_suspect)
        });
        let old = before_change.min()?;
        Some(Ends {
            old: vec![self.id(old)],
            new: self.ends.new.clone(),
        })
    }

    pub fn take(&mut self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Begin(begin) => self.take_begin(begin.options.settings()?.judging),
            Entry::History { results, values } => {
                let (results, values) = (self.placed(results), self.placed(values));
                self.search.take(Event::Past(results));
                self.search.take(Event::PastValues(values));
            }
            Entry::Run(stored) => {
                let (trial, observation) =
                    (stored.trial(&|id| self.find(id)), &stored.run.observation);
                if let Some(trial) = trial {
                    self.search
                        .take(Event::run(trial, observation, stored.tests(), true));
                }
                self.log.add(&mut self.search, trial, observation);
            }
            Entry::FollowUp(stored) => {
                // One that was made for the whole probe means nothing once each test is judged.
                let fits =
                    stored.tests.is_empty() == (self.search.plan().watched == Watched::Probe);
                if let Some(follow_up) = stored.follow_up(&|id| self.find(id)).filter(|_| fits) {
                    let tests = stored
                        .tests
                        .iter()
                        .map(|name| self.search.names.number(name))
                        .collect();
                    self.search.follow_up(follow_up, tests);
                }
            }
            Entry::Said(said) => self.take_said(said)?,
            Entry::Tests { .. } | Entry::Ends(_) | Entry::Undo | Entry::Stop(_) => {}
        }
        Ok(())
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
                let observation = Observation {
                    measurement: said
                        .value
                        .clone()
                        .map(|(value, unit)| Measurement { value, unit }),
                    ..Observation::of(Outcome::from_failed(said.word == Word::Fail))
                };
                for commit in commits {
                    let trial =
                        Trial::new(commit, purpose_of(said.toss.as_ref(), &|id| self.find(id)));
                    self.search.take(Event::run(
                        trial,
                        &observation,
                        TestResults::default(),
                        false,
                    ));
                    self.log.add(&mut self.search, Some(trial), &observation);
                }
                return Ok(());
            }
        };
        if let Some(commit) = commits
            .into_iter()
            .find(|&commit| !self.search.take(Event::Mark(commit, side)))
        {
            bail!(
                "{} cannot be {}: with the ends and the earlier marks, that leaves no suspect. \
                 `git culprit undo` takes a mark back",
                self.short_id(commit),
                said.name()
            );
        }
        Ok(())
    }
}
