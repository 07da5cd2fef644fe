//! Workers: dismissing one that the model finds bad, and the runs that check a conclusion which
//! one worker, or running in parallel, could have caused.

use std::collections::{BTreeMap, BTreeSet};

use super::bisection::{Bisection, Conclusion};
use super::commit_search::CommitSearch;
use super::commits::Index;
use super::model::{Cause, Side};
use super::run_history::RunResult;
use super::trial::Trial;
use super::warning::Warning;
use crate::engine::search::Request;
use crate::engine::stats::{Tally, ln_evidence_of_difference};

/// A worker is dismissed at this probability of being bad. Until then the model discounts its runs,
/// so waiting costs little.
const SURELY_BAD: f64 = 0.995;

/// The odds that a second worker's runs must give to one side of the change.
const SECOND_WORKER_ODDS: f64 = 200.0;

/// The runs that a second worker must add to an end before the ends are called alike.
const SECOND_OPINION_RUNS: u64 = 12;

/// The odds against chance at which parallel runs are said to fail more.
const CROWDING_ODDS: f64 = 50.0;

/// Checking a rarer failure by runs on their own would take away what parallel runs gain.
const CROWDING_RATE: f64 = 0.25;
const CROWDING_FAILURES: u64 = 3;

/// A search in which so many runs have failed at this rate has hardly a commit that passes.
const STUCK_RUNS: u64 = 40;
const STUCK_RATE: f64 = 0.9;

impl Bisection {
    pub(super) fn is_dismissed(&self, worker: usize) -> bool {
        self.dismissed.contains_key(&worker)
    }

    /// Dismisses the worker if it is surely bad, and returns whether it did.
    pub(super) fn dismiss_if_bad(&mut self, worker: usize) -> bool {
        if !self.history.has_several_workers() || self.is_dismissed(worker) {
            return false;
        }
        let id = self.history.workers[worker].clone();
        let (_, evidence, posterior) = self.stage().view();
        if posterior.of_cause(Cause::Worker, Some(id.worker), evidence) < SURELY_BAD {
            return false;
        }
        let mut by_commit: BTreeMap<Index, [Tally; 2]> = BTreeMap::new();
        for result in self.history.counted() {
            let is_own = result.worker == Some(worker);
            by_commit.entry(result.commit).or_default()[usize::from(is_own)] += result.tally();
        }
        by_commit.retain(|_, [others, own]| own.runs() > 0 && others.runs() > 0);
        let [others, own] =
            [0, 1].map(|whose| by_commit.values().map(|it| it[whose]).sum::<Tally>());
        // The user is owed a difference that they can see.
        if own.rate() == others.rate() {
            return false;
        }
        let notice = Warning::OddWorker {
            worker: id.worker,
            machine: id.machine,
            own,
            others,
        };
        self.dismissed.insert(worker, notice);
        self.history.leave_out(|it| it.worker == Some(worker));
        true
    }

    /// A run that comes after the conclusion, to check the workers that it rests on.
    pub(super) fn worker_check(
        &mut self,
        request: &Request<'_, Trial>,
        worker: usize,
    ) -> Option<Index> {
        let wanted = match request.machine {
            Some(_) if request.workers > 1 => self.wanting_a_second_worker(worker),
            None if request.pending.is_empty() => self.wanting_a_run_alone(),
            _ => Vec::new(),
        };
        match request.current {
            Some(built) if wanted.contains(&built.commit) => Some(built.commit),
            _ => wanted.get(worker % wanted.len().max(1)).copied(),
        }
    }

    /// The commits that the conclusion rests on, where that is on one other worker's word. A coin
    /// deals the workers to both sides, so a confirmed commit needs none.
    fn wanting_a_second_worker(&mut self, worker: usize) -> Vec<Index> {
        if self.confirmation().is_some() || self.plan.question.measure.is_some() {
            return Vec::new();
        }
        let mut wanted = Vec::new();
        match self.conclusion() {
            Some(Conclusion::Found(culprit)) => {
                let (old, new) = self.estimated_rates();
                wanted.extend(self.parents_in_stage(culprit));
                wanted.retain(|&parent| self.side_is_in_doubt(parent, (old, new), worker));
                if self.side_is_in_doubt(culprit, (new, old), worker) {
                    wanted.push(culprit);
                }
            }
            Some(Conclusion::NoChange) => {
                wanted.extend(self.ends(Side::Old).first());
                wanted.extend(self.ends(Side::New));
                wanted.retain(|&end| {
                    let others = self.without_busiest(end, worker, |tally| tally.runs() as f64);
                    others.is_some_and(|others| others.runs() < SECOND_OPINION_RUNS)
                });
            }
            _ => {}
        }
        wanted.retain(|&commit| self.is_testable(commit));
        wanted
    }

    /// `rates` are the failure rate on the commit's side of the change, and on the other.
    fn side_is_in_doubt(&self, commit: Index, rates: (f64, f64), worker: usize) -> bool {
        // Far more runs than two rates that differ so much should take to tell apart.
        let patience = 10.0 + 20.0 / (rates.0 - rates.1).abs().max(1e-3);
        let others = self.without_busiest(commit, worker, |tally| ln_odds(tally, rates));
        others.is_some_and(|others| {
            ln_odds(others, rates) < SECOND_WORKER_ODDS.ln() && (others.runs() as f64) < patience
        })
    }

    /// The commit's runs, less those of the worker whose runs weigh the most. `None` if that is
    /// `worker`, or if `worker` cannot test the commit.
    fn without_busiest(
        &self,
        commit: Index,
        worker: usize,
        weight: impl Fn(Tally) -> f64,
    ) -> Option<Tally> {
        let mut by_worker: BTreeMap<Option<usize>, Tally> = BTreeMap::new();
        for result in self.history.counted().filter(|it| it.commit == commit) {
            if result.worker == Some(worker) && result.tally().runs() == 0 {
                return None;
            }
            *by_worker.entry(result.worker).or_default() += result.tally();
        }
        let all: Tally = by_worker.values().copied().sum();
        let busiest = by_worker
            .into_iter()
            .max_by(|a, b| weight(a.1).total_cmp(&weight(b.1)));
        match busiest {
            Some((busiest, own)) => (busiest != Some(worker)).then(|| all - own),
            None => Some(all),
        }
    }

    /// The commits that should not fail at all, if they fail so often in parallel that it is worth
    /// seeing whether they do on their own.
    pub(super) fn wanting_a_run_alone(&mut self) -> Vec<Index> {
        let passing = self.commits_to_try_alone();
        if passing.is_empty() {
            return Vec::new();
        }
        let results = self.history.results().iter();
        let mut checks = results.filter(|it| !it.counts && passing.contains(&it.commit));
        let check_was_untestable = checks.any(|result| result.tally().runs() == 0);
        let crowding = Crowding::of(self.history.results(), &passing);
        if check_was_untestable || !crowding.is_worth_a_run_alone() {
            return Vec::new();
        }
        passing.into_iter().collect()
    }

    /// The workers wait for such a run, so an open search makes one only if it is getting nowhere.
    fn commits_to_try_alone(&mut self) -> BTreeSet<Index> {
        if !self.history.has_several_workers() || self.plan.question.measure.is_some() {
            return BTreeSet::new();
        }
        let (_, passing) = self.stages[0].failing_and_passing_sides();
        let total = self.stages[0].evidence().total;
        match self.conclusion() {
            Some(Conclusion::Found(_) | Conclusion::Ambiguous(_)) => self.passing_commits(),
            Some(_) => self.ends(passing).into_iter().collect(),
            None if total.runs() < STUCK_RUNS || total.rate() < STUCK_RATE => BTreeSet::new(),
            None => {
                let mut commits = self.passing_commits();
                commits.extend(self.ends(passing));
                commits.retain(|&commit| self.history.tally(commit).failures > 0);
                commits
            }
        }
    }

    /// A warning if these commits, which have one failure rate, fail more beside another run.
    pub(super) fn crowding(&self, commits: &BTreeSet<Index>) -> Option<Warning> {
        let crowding = Crowding::of(self.history.results(), commits);
        let Crowding { together, alone } = crowding;
        crowding
            .changes_the_rate()
            .then_some(Warning::Crowding { together, alone })
    }
}

/// Whether failures that blame no commit come from running in parallel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crowded {
    No,
    /// Runs on their own are still to show it.
    Perhaps,
    Yes,
}

impl CommitSearch {
    pub fn crowded(&mut self) -> Crowded {
        let bisection = self.main();
        if let Some(Conclusion::Found(_) | Conclusion::Ambiguous(_)) = bisection.conclusion() {
            return Crowded::No;
        }
        let tried = bisection.commits_to_try_alone();
        if tried.is_empty() {
            return Crowded::No;
        }
        if !bisection.wanting_a_run_alone().is_empty() {
            return Crowded::Perhaps;
        }
        match bisection.crowding(&tried) {
            Some(Warning::Crowding { alone, .. }) if alone.failures == 0 => Crowded::Yes,
            _ => Crowded::No,
        }
    }
}

/// The log odds that the runs have the first rate and not the second. No one run is proof.
fn ln_odds(tally: Tally, rates: (f64, f64)) -> f64 {
    let [own, other] = [rates.0, rates.1].map(|it| tally.ln_likelihood(it.clamp(1e-4, 1.0 - 1e-4)));
    own - other
}

/// Runs by whether another probe ran at the same time.
#[derive(Clone, Copy, Default)]
struct Crowding {
    together: Tally,
    alone: Tally,
}

impl Crowding {
    fn of(results: &[RunResult], commits: &BTreeSet<Index>) -> Self {
        let mut crowding = Self::default();
        for result in results {
            if result.worker.is_none() || !commits.contains(&result.commit) {
                continue;
            }
            if result.crowded {
                crowding.together += result.tally();
            } else {
                crowding.alone += result.tally();
            }
        }
        crowding
    }

    fn is_worth_a_run_alone(self) -> bool {
        self.together.failures >= CROWDING_FAILURES
            && self.together.rate() >= CROWDING_RATE
            && self.alone.failures == 0
            && !self.changes_the_rate()
    }

    fn changes_the_rate(self) -> bool {
        let Self { together, alone } = self;
        let cautious_rate = together.failures as f64 / (together.runs() + 1) as f64;
        let only_together =
            alone.failures == 0 && -alone.ln_likelihood(cautious_rate) > CROWDING_ODDS.ln();
        only_together || ln_evidence_of_difference(together, alone) > CROWDING_ODDS.ln()
    }
}
