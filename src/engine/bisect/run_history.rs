//! Every result of a search in the order it came, with where and when it was run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::commits::Index;
use super::trial::Trial;
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;

/// A worker during one command. After a resume, the same number may be another machine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WorkerId {
    pub invocation: u32,
    pub worker: usize,
    pub machine: Option<String>,
}

/// One outcome of one run.
#[derive(Clone)]
pub struct RunResult {
    pub commit: Index,
    pub outcome: Outcome,
    pub value: Option<f64>,
    /// Its place in [`RunHistory::workers`]; `None` for a result from a person or a file.
    pub worker: Option<usize>,
    /// Values are compared only within a machine.
    pub machine: usize,
    /// Whether another probe ran at the same time.
    pub crowded: bool,
    /// False for a check that is no evidence about commits, and for a dismissed worker's runs.
    pub counts: bool,
    /// The place in the history of its build's first result.
    pub build: usize,
    pub started: f64,
    pub ended: f64,
}

impl RunResult {
    /// Empty if it was untestable.
    pub fn tally(&self) -> Tally {
        self.outcome.failed().map(Tally::of).unwrap_or_default()
    }
}

/// The runs of one commit that count.
#[derive(Clone, Default)]
pub struct CommitRuns {
    pub tally: Tally,
    /// The kinds of failure that it has shown. To lack the test is one.
    pub signatures: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct RunHistory {
    results: Vec<RunResult>,
    pub workers: Vec<WorkerId>,
    pub invocation: u32,
    /// Passes and failures from before the search.
    pub past: BTreeMap<Index, Tally>,
    pub commits: BTreeMap<Index, CommitRuns>,
    /// Every kind of failure so far. Empty if failures do not say what kind they are.
    pub signatures: BTreeSet<String>,
    numbers: HashMap<WorkerId, usize>,
    machines: Vec<Option<String>>,
    /// The build that each worker has, or a person.
    builds: HashMap<Option<usize>, usize>,
    lacks_test: Option<fn(&str) -> bool>,
}

impl RunHistory {
    pub fn new(lacks_test: Option<fn(&str) -> bool>) -> Self {
        Self {
            lacks_test,
            ..Self::default()
        }
    }

    /// The worker's place in `workers`.
    pub fn enrol(&mut self, worker: usize, machine: Option<&str>) -> usize {
        let id = WorkerId {
            invocation: self.invocation,
            worker,
            machine: machine.map(str::to_owned),
        };
        *self.numbers.entry(id).or_insert_with_key(|id| {
            self.workers.push(id.clone());
            self.workers.len() - 1
        })
    }

    pub fn has_several_workers(&self) -> bool {
        self.workers.iter().any(|id| id.worker > 0)
    }

    /// A number for the machine; `None` is this one.
    pub fn machine(&mut self, name: Option<&str>) -> usize {
        let known = self.machines.iter().position(|it| it.as_deref() == name);
        known.unwrap_or_else(|| {
            self.machines.push(name.map(str::to_owned));
            self.machines.len() - 1
        })
    }

    /// Adds a result for each outcome. `counts` is told whether the run was beside another.
    pub fn add(
        &mut self,
        trial: &Trial,
        observation: &Observation,
        worker: Option<usize>,
        counts: impl Fn(bool) -> bool,
    ) {
        let crowded = worker.is_some() && self.mark_overlapping(observation.started, worker);
        let machine = self.machine(observation.machine.as_deref());
        let build = match self.builds.get(&worker) {
            Some(&build)
                if observation.checkouts == 0
                    && self.results.get(build).map(|it| it.commit) == Some(trial.commit) =>
            {
                build
            }
            _ => self.results.len(),
        };
        self.builds.insert(worker, build);
        for outcome in &observation.outcomes {
            self.results.push(RunResult {
                commit: trial.commit,
                outcome: outcome.clone(),
                value: observation.measurement.as_ref().map(|it| it.value),
                worker,
                machine,
                crowded,
                counts: counts(crowded),
                build,
                started: observation.started,
                ended: observation.started + observation.seconds(),
            });
            self.sum_up(self.results.len() - 1);
        }
    }

    /// Marks the other workers' runs that had not ended at this time. Returns whether there are any.
    fn mark_overlapping(&mut self, started: f64, worker: Option<usize>) -> bool {
        let mut found = false;
        let latest = self.results.iter_mut().rev();
        for result in latest.take_while(|result| result.ended > started) {
            if result.worker != worker {
                (result.crowded, found) = (true, true);
            }
        }
        found
    }

    fn sum_up(&mut self, index: usize) {
        let result = &self.results[index];
        if !result.counts {
            return;
        }
        let runs = self.commits.entry(result.commit).or_default();
        runs.tally += result.tally();
        let signature = match &result.outcome {
            Outcome::Fail { signature } => signature,
            Outcome::Untestable { reason } if self.lacks_test.is_some_and(|it| it(reason)) => {
                reason
            }
            _ => return,
        };
        if !signature.is_empty() && runs.signatures.insert(signature.clone()) {
            self.signatures.insert(signature.clone());
        }
    }

    /// These results no longer count.
    pub fn leave_out(&mut self, is_left_out: impl Fn(&RunResult) -> bool) {
        self.commits.clear();
        for index in 0..self.results.len() {
            self.results[index].counts &= !is_left_out(&self.results[index]);
            self.sum_up(index);
        }
    }

    pub fn results(&self) -> &[RunResult] {
        &self.results
    }

    pub fn counted(&self) -> impl DoubleEndedIterator<Item = &RunResult> {
        self.results.iter().filter(|result| result.counts)
    }

    pub fn at(&self, commit: Index) -> Option<&CommitRuns> {
        self.commits.get(&commit)
    }

    pub fn tally(&self, commit: Index) -> Tally {
        self.at(commit).map(|runs| runs.tally).unwrap_or_default()
    }

    /// Whether some commit has both passed and failed.
    pub fn is_flaky(&self) -> bool {
        let mut tallies = self.commits.values().map(|runs| runs.tally);
        tallies.any(|tally| tally.passes > 0 && tally.failures > 0)
    }

    /// The commit that a worker ran last.
    pub fn built_by(&self, worker: usize) -> Option<Index> {
        let first = *self.builds.get(&Some(worker))?;
        self.results.get(first).map(|result| result.commit)
    }

    /// The runs of the build that a worker has.
    pub fn of_build(&self, worker: usize) -> Tally {
        let first = self.builds.get(&Some(worker)).copied();
        let since = &self.results[first.unwrap_or(self.results.len())..];
        let own = since.iter().filter(|it| it.worker == Some(worker));
        own.map(RunResult::tally).sum()
    }

    /// Whether the commit has been tried, and does not have the test.
    pub fn lacks_test(&self, commit: Index) -> bool {
        let runs = self.at(commit);
        runs.is_some_and(|runs| runs.tally.runs() == 0 && !runs.signatures.is_empty())
    }

    /// The commits that have shown a failure of a known kind, oldest first.
    pub fn failing(&self) -> impl DoubleEndedIterator<Item = (Index, &CommitRuns)> {
        let all = self.commits.iter().map(|(&commit, runs)| (commit, runs));
        all.filter(|(_, runs)| runs.tally.failures > 0 && !runs.signatures.is_empty())
    }
}
