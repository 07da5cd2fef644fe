//! A stored search brought back to life by replaying its journal into the engine.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::plan::{self, Loaded};
use super::report::Step;
use super::stored::{Ends, Entry, PastResult, Said, Stored, Word};
use crate::config::Judging;
use crate::engine::bisect::{Bisection, Conclusion, Index, Lookup, Side};
use crate::engine::search::{Observation, Outcome, Search};
use crate::repo::Repo;
use crate::text::{count, short_id};

/// What a change of checkout costs a person, in runs, unless they say.
const SWITCH_COST_BY_HAND: f64 = 3.0;

/// The engine, and what is needed beside it to tell its story.
pub struct Session {
    pub search: Bisection,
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
}

impl RunLog {
    /// Notes a run that `search` has just taken in.
    pub fn add(
        &mut self,
        search: &mut Bisection,
        commit: Option<Index>,
        observation: &Observation,
    ) {
        self.runs += u64::from(observation.probe_starts);
        self.builds += u64::from(observation.checkouts);
        observation
            .warnings
            .iter()
            .for_each(|warning| self.warn(warning));
        if let Some(commit) = commit {
            let failed = observation.outcomes.last().and_then(Outcome::failed);
            let (position, suspects_left) = (search.position(commit), search.suspects_left());
            self.steps.push(Step {
                runs: self.runs,
                position,
                failed,
                suspects_left,
                ..Step::default()
            });
        }
    }

    pub fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|known| known == warning) {
            self.warnings.push(warning.to_owned());
        }
    }
}

impl Session {
    /// With `for_a_person`, the next commit is chosen for someone who tests by hand.
    pub fn replay(repo: &Repo, stored: &Stored, for_a_person: bool) -> Result<Self> {
        let mut loaded = plan::load(repo, &stored.settings, &stored.ends())?;
        if for_a_person {
            loaded.plan.switch_cost.get_or_insert(SWITCH_COST_BY_HAND);
        }
        Self::replay_on(loaded, stored)
    }

    /// `loaded` must be for the stored search's ends.
    pub fn replay_on(loaded: Loaded, stored: &Stored) -> Result<Self> {
        let Loaded {
            commits,
            plan,
            warnings,
        } = loaded;
        let mut session = Self {
            lookup: Lookup::new(&commits),
            search: Bisection::new(Arc::new(commits), plan),
            log: RunLog {
                warnings,
                ..RunLog::default()
            },
            ends: stored.ends(),
            judging: None,
        };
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

    pub fn is_looking_back(&self) -> bool {
        self.ends.old.is_empty()
    }

    /// The range to search, once looking back has found a commit from before the change.
    pub fn found_ends(&mut self) -> Option<Ends> {
        let oldest_suspect = match self
            .search
            .conclusion()
            .filter(|_| self.is_looking_back())?
        {
            Conclusion::Found(rung) => rung,
            Conclusion::Ambiguous(rungs) => *rungs.first()?,
            _ => return None,
        };
        let old = self.search.rung_below(oldest_suspect)?;
        Some(Ends {
            old: vec![self.id(old)],
            new: self.ends.new.clone(),
        })
    }

    pub fn take(&mut self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Begin(begin) => self.take_begin(begin.options.settings()?.judging),
            Entry::History { results } => self.take_history(results),
            Entry::Run(run) => {
                let commit = self.find(&run.subject);
                if let Some(commit) = commit {
                    self.search.observe(&commit, &run.observation);
                }
                self.log.add(&mut self.search, commit, &run.observation);
            }
            Entry::Said(said) => self.take_said(said)?,
            Entry::Ends(_) | Entry::Undo | Entry::Stop(_) => {}
        }
        Ok(())
    }

    /// What was skipped under one set of rules may pass or fail under another.
    fn take_begin(&mut self, judging: Judging) {
        self.search.begin_invocation();
        let previous = self.judging.replace(judging);
        if previous.is_some() && previous != self.judging {
            self.search.forget_skips();
        }
    }

    fn take_history(&mut self, results: &[PastResult]) {
        let placed = results
            .iter()
            .filter_map(|(id, failed)| Some((self.find(id)?, Outcome::from_failed(*failed))));
        let placed: Vec<_> = placed.collect();
        if placed.len() < results.len() && !self.is_looking_back() {
            let unused = count(results.len() - placed.len(), "result");
            self.log.warn(&format!(
                "--history: left out {unused} for commits outside the range"
            ));
        }
        self.search.take_told(placed);
    }

    fn take_said(&mut self, said: &Said) -> Result<()> {
        let commits: Vec<Index> = said.commits.iter().filter_map(|id| self.find(id)).collect();
        match said.word {
            Word::Skip => self.search.skip(&commits),
            Word::Pass | Word::Fail => {
                let outcome = Outcome::from_failed(said.word == Word::Fail);
                for commit in commits {
                    self.search.take_told([(commit, outcome.clone())]);
                    self.log.add(
                        &mut self.search,
                        Some(commit),
                        &Observation::of(outcome.clone()),
                    );
                }
            }
            Word::Good | Word::Bad => {
                let side = if said.word == Word::Good {
                    Side::Old
                } else {
                    Side::New
                };
                if let Some(&commit) = commits
                    .iter()
                    .find(|&&commit| !self.search.mark(commit, side))
                {
                    bail!(
                        "{} cannot be {}: with the ends and the earlier marks, that leaves no suspect. \
                         `git culprit undo` takes a mark back",
                        short_id(&self.id(commit)),
                        said.word.name()
                    );
                }
            }
        }
        Ok(())
    }
}
