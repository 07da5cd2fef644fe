//! Failures that are not the one that the new end shows.

use std::collections::BTreeSet;

use super::commits::Index;
use super::run_history::RunHistory;
use crate::engine::search::Outcome;

/// An end must fail this often, and never pass, before its way of failing is taken for a rule.
pub const RUNS_AT_A_FAILING_END: u64 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FailureKinds {
    /// How the old end always fails, as where the test does not exist yet. A commit that fails so
    /// does not have the new end's failure, and counts as a pass.
    pub of_old_end: BTreeSet<String>,
    /// Failures to build or import, where the new end has another. They count as untestable.
    before_tests: BTreeSet<String>,
}

impl FailureKinds {
    pub fn of(
        history: &RunHistory,
        old: &[Index],
        new: Index,
        is_before_tests: impl Fn(&str) -> bool,
    ) -> Self {
        let Some(wanted) = history
            .at(new)
            .map(|runs| &runs.signatures)
            .filter(|all| !all.is_empty())
        else {
            return Self::default();
        };
        let always_failing = old
            .iter()
            .filter_map(|&end| history.at(end))
            .filter(|runs| {
                runs.tally.passes == 0
                    && runs.signatures.is_disjoint(wanted)
                    && (runs.tally.failures >= RUNS_AT_A_FAILING_END
                        || runs
                            .signatures
                            .iter()
                            .all(|signature| is_before_tests(signature)))
            });
        let others = history.signatures.difference(wanted);
        let reaches_tests = !wanted.iter().all(|signature| is_before_tests(signature));
        Self {
            of_old_end: always_failing
                .flat_map(|runs| runs.signatures.clone())
                .collect(),
            before_tests: others
                .filter(|other| reaches_tests && is_before_tests(other))
                .cloned()
                .collect(),
        }
    }

    /// Whether the run counts as a failure; `None` if it counts as untestable.
    pub fn failed(&self, outcome: &Outcome) -> Option<bool> {
        match outcome {
            Outcome::Fail { signature: kind } | Outcome::Untestable { reason: kind }
                if self.of_old_end.contains(kind) =>
            {
                Some(false)
            }
            Outcome::Fail { signature } if self.before_tests.contains(signature) => None,
            _ => outcome.failed(),
        }
    }
}
