//! Every result of a search in the order it came, with where and when it was run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::commits::Index;
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;

/// A worker during one invocation. After a resume, the same number may be another machine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Runner {
    pub invocation: u32,
    pub worker: usize,
    pub machine: Option<String>,
}

pub struct Entry {
    pub commit: Index,
    pub outcome: Outcome,
    /// Its place in [`Ledger::runners`]; `None` for a result from a person or a file.
    pub runner: Option<usize>,
    /// Whether another probe ran at the same time.
    pub crowded: bool,
    /// False for a check that is no evidence about commits, and for a dismissed worker's runs.
    pub counts: bool,
    ended: f64,
}

impl Entry {
    /// Empty if it was untestable.
    pub fn tally(&self) -> Tally {
        self.outcome.failed().map(Tally::of).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Ledger {
    pub entries: Vec<Entry>,
    pub runners: Vec<Runner>,
    pub invocation: u32,
    /// Whether failures say what kind they are, so that they can be compared.
    pub has_signatures: bool,
    places: HashMap<Runner, usize>,
}

impl Ledger {
    /// The runner's place in `runners`.
    pub fn enrol(&mut self, worker: usize, machine: Option<&str>) -> usize {
        let runner = Runner {
            invocation: self.invocation,
            worker,
            machine: machine.map(str::to_owned),
        };
        *self.places.entry(runner).or_insert_with_key(|runner| {
            self.runners.push(runner.clone());
            self.runners.len() - 1
        })
    }

    pub fn add_told(&mut self, commit: Index, outcome: Outcome) {
        self.entries.push(Entry {
            commit,
            outcome,
            runner: None,
            crowded: false,
            counts: true,
            ended: 0.0,
        });
    }

    /// Returns the new entries.
    pub fn add_run(&mut self, commit: Index, observation: &Observation) -> &mut [Entry] {
        let runner = Some(self.enrol(observation.worker, observation.machine.as_deref()));
        let signed = |outcome: &Outcome| matches!(outcome, Outcome::Fail { signature } if !signature.is_empty());
        self.has_signatures |= observation.outcomes.iter().any(signed);
        let mut crowded = false;
        let overlapping = self
            .entries
            .iter_mut()
            .rev()
            .take_while(|entry| entry.ended > observation.started);
        for entry in overlapping.filter(|entry| entry.runner != runner) {
            (entry.crowded, crowded) = (true, true);
        }
        let (first, ended) = (
            self.entries.len(),
            observation.started + observation.seconds(),
        );
        let entry = |outcome: &Outcome| Entry {
            commit,
            outcome: outcome.clone(),
            runner,
            crowded,
            counts: true,
            ended,
        };
        self.entries.extend(observation.outcomes.iter().map(entry));
        &mut self.entries[first..]
    }

    /// The kinds of failure that each commit has shown.
    pub fn signatures(&self) -> BTreeMap<Index, BTreeSet<&str>> {
        let mut kinds: BTreeMap<Index, BTreeSet<&str>> = BTreeMap::new();
        for entry in self.counted() {
            if let Outcome::Fail { signature } = &entry.outcome
                && !signature.is_empty()
            {
                kinds.entry(entry.commit).or_default().insert(signature);
            }
        }
        kinds
    }

    pub fn counted(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.counts)
    }
}
