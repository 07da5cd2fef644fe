//! Every result of a search in the order it came, with where and when it was run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::commits::Index;
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;

/// A worker during one command. After a resume, the same number may be another machine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WorkerId {
    pub invocation: u32,
    pub worker: usize,
    pub machine: Option<String>,
}

#[derive(Clone)]
pub struct Entry {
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
    /// How many runs in a row had failed just before it, at any commit.
    pub failures_before: u32,
    pub build: u64,
    /// How many runs its build has had, this one included.
    pub runs_of_build: u32,
    pub started: f64,
    pub ended: f64,
}

impl Entry {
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
    entries: Vec<Entry>,
    pub workers: Vec<WorkerId>,
    pub invocation: u32,
    /// Passes and failures from before the search.
    pub past: BTreeMap<Index, Tally>,
    pub commits: BTreeMap<Index, CommitRuns>,
    /// Every kind of failure so far. Empty if failures do not say what kind they are.
    pub signatures: BTreeSet<String>,
    numbers: HashMap<WorkerId, usize>,
    machines: Vec<Option<String>>,
    runs_of_builds: HashMap<u64, u32>,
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

    /// A number for the machine; `None` is this one.
    pub fn machine(&mut self, name: Option<&str>) -> usize {
        let known = self
            .machines
            .iter()
            .position(|known| known.as_deref() == name);
        known.unwrap_or_else(|| {
            self.machines.push(name.map(str::to_owned));
            self.machines.len() - 1
        })
    }

    /// Adds an entry for each outcome. `counts` is told whether the run was beside another.
    pub fn add(
        &mut self,
        commit: Index,
        observation: &Observation,
        worker: Option<usize>,
        counts: impl Fn(bool) -> bool,
    ) {
        let mut crowded = false;
        let latest = self.entries.iter_mut().rev();
        let overlapping =
            latest.take_while(|entry| worker.is_some() && entry.ended > observation.started);
        for entry in overlapping.filter(|entry| entry.worker != worker) {
            (entry.crowded, crowded) = (true, true);
        }
        let machine = self.machine(observation.machine.as_deref());
        let runs_of_build = self.runs_of_builds.entry(observation.build).or_default();
        *runs_of_build += 1;
        let runs_of_build = *runs_of_build;
        for outcome in &observation.outcomes {
            let last_failure = self.entries.last().filter(|last| last.tally().failures > 0);
            let failures_before = last_failure.map_or(0, |last| last.failures_before + 1);
            self.entries.push(Entry {
                commit,
                outcome: outcome.clone(),
                value: observation
                    .measurement
                    .as_ref()
                    .map(|measured| measured.value),
                worker,
                machine,
                crowded,
                counts: counts(crowded),
                failures_before,
                runs_of_build,
                build: observation.build,
                started: observation.started,
                ended: observation.started + observation.seconds(),
            });
            self.sum_up(self.entries.len() - 1);
        }
    }

    fn sum_up(&mut self, index: usize) {
        let entry = &self.entries[index];
        if !entry.counts {
            return;
        }
        let runs = self.commits.entry(entry.commit).or_default();
        runs.tally += entry.tally();
        let signature = match &entry.outcome {
            Outcome::Fail { signature } => signature,
            Outcome::Untestable { reason }
                if self.lacks_test.is_some_and(|lacks| lacks(reason)) =>
            {
                reason
            }
            _ => return,
        };
        if !signature.is_empty() && runs.signatures.insert(signature.clone()) {
            self.signatures.insert(signature.clone());
        }
    }

    /// These entries no longer count.
    pub fn leave_out(&mut self, is_left_out: impl Fn(&Entry) -> bool) {
        self.entries
            .iter_mut()
            .for_each(|entry| entry.counts &= !is_left_out(entry));
        self.commits.clear();
        (0..self.entries.len()).for_each(|index| self.sum_up(index));
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn counted(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.counts)
    }

    pub fn at(&self, commit: Index) -> Option<&CommitRuns> {
        self.commits.get(&commit)
    }

    pub fn tally(&self, commit: Index) -> Tally {
        self.at(commit).map(|runs| runs.tally).unwrap_or_default()
    }

    /// The commits that have shown a failure of a known kind, oldest first.
    pub fn failing(&self) -> impl DoubleEndedIterator<Item = (Index, &CommitRuns)> {
        let all = self.commits.iter().map(|(&commit, runs)| (commit, runs));
        all.filter(|(_, runs)| runs.tally.failures > 0 && !runs.signatures.is_empty())
    }
}
