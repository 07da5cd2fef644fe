//! What a search is asked, and how it is to go about it.

use std::collections::BTreeMap;

use super::commits::Index;
use crate::engine::search::Outcome;

/// Which commits are suspects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Whole,
    Mainline,
    /// The mainline, then the inside of each merge that is blamed.
    Descend,
    /// No old end is known, so the search steps back from the new end in ever longer strides.
    StepBack {
        /// Whether the oldest commit is where a shallow clone ends.
        shallow: bool,
    },
}

/// What a commit must win before it is named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Confirm {
    /// It beats its parent in runs whose order a coin decides, with a build for each toss.
    #[default]
    Builds,
    /// The same, but a build is kept while the coin stays on its side.
    Runs,
    Off,
}

/// The smallest step in a number that is worth finding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MinChange {
    Share(f64),
    Amount(f64),
}

/// A search for a change in a number, and not in a failure rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measure {
    pub higher_is_better: bool,
    pub min_change: MinChange,
}

/// What the user asked for, and what they know.
#[derive(Clone, Debug)]
pub struct Question {
    /// Whether the change is one for the better.
    pub fix: bool,
    pub confidence: f64,
    pub confirm: Confirm,
    pub min_rate: f64,
    pub deterministic: bool,
    pub old_rate: Option<f64>,
    pub new_rate: Option<f64>,
    pub measure: Option<Measure>,
}

impl Question {
    /// Whether it asks what made a test fail, and not for a fix or about a number.
    pub fn seeks_a_break(&self) -> bool {
        !self.fix && self.measure.is_none()
    }
}

impl Default for Question {
    fn default() -> Self {
        Self {
            fix: false,
            confidence: 0.95,
            confirm: Confirm::Builds,
            min_rate: 0.05,
            deterministic: false,
            old_rate: None,
            new_rate: None,
            measure: None,
        }
    }
}

/// What the user said about which commits are likelier.
#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// A factor for each commit; empty if all are 1.
    pub factors: Vec<f64>,
    /// A second factor for each commit, guessed from the failure; empty if there is none. It
    /// steers the search, and is never evidence.
    pub hints: Vec<f64>,
    /// The same for single tests, by name, in place of `hints`.
    pub hints_by_test: BTreeMap<String, Vec<f64>>,
    /// Whether each commit is on the paths that the user named; empty if none were named.
    pub on_paths: Vec<bool>,
    /// Whether commits with the same tree behave alike.
    pub pool_trees: bool,
}

impl Weights {
    pub(super) fn is_off_paths(&self, commit: Index) -> bool {
        self.on_paths.get(commit as usize) == Some(&false)
    }
}

/// A part of the range: the ancestors of `new` that are not those of `old`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// `None` keeps the old ends of the whole range.
    pub old: Option<Index>,
    pub new: Index,
}

/// Which tests get a verdict.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Watched {
    /// The probe as a whole.
    #[default]
    Probe,
    Named(Vec<String>),
    /// Each test that fails at the new end, or at the old one in a search for a fix.
    Failing,
}

/// Which steps are looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Steps {
    /// The one that matters at the new end.
    #[default]
    One,
    /// Those not much smaller than the first that is found.
    AllLarge,
    /// Those down to the lowest rate of the question.
    All,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub question: Question,
    pub weights: Weights,
    pub scope: Scope,
    /// `None` for the whole range.
    pub stretch: Option<Stretch>,
    pub watched: Watched,
    pub seed: u64,
    /// What a change of checkout costs, in runs, if it is not to be measured.
    pub switch_cost: Option<f64>,
    /// Set if failures are to be told apart by their signatures. It says whether a signature is
    /// that of a build or an import that failed before any test ran.
    pub is_before_tests: Option<fn(&str) -> bool>,
    /// Whether a run was untestable because the commit does not have the test.
    pub lacks_test: Option<fn(&str) -> bool>,
    /// Whether a run was untestable for a reason that lies in the commit's code.
    pub is_lasting: Option<fn(&str) -> bool>,
    /// The commits from which this bisection and those before it went on after an older bug.
    pub older_bugs: Vec<Index>,
    /// Whether every failure that the new end does not show is put down to an older bug.
    pub seeks_own_failure: bool,
    /// Whether to stop once both ends have failed in the same way every time, or run no test.
    pub stops_early: bool,
    /// Whether the first run is at the end that should fail, where a test's name is looked up.
    pub starts_at_failing_end: bool,
    pub steps: Steps,
}

impl Plan {
    /// Whether a second try of this untestable run would end in the same way.
    pub(super) fn is_lasting_skip(&self, outcome: &Outcome) -> bool {
        matches!(outcome, Outcome::Untestable { reason } if self.is_lasting.is_some_and(|it| it(reason)))
    }

    /// Whether this kind of failure came before the test could run.
    pub(super) fn precedes_test(&self, signature: &str) -> bool {
        let mut rules = self.is_before_tests.iter().chain(&self.lacks_test);
        rules.any(|rule| rule(signature))
    }
}
