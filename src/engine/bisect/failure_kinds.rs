//! Failures that are not the one that the new end shows.

use std::collections::BTreeSet;

use super::commits::Index;
use super::plan::Plan;
use super::run_history::RunHistory;
use crate::engine::search::Outcome;

/// An end must fail this often, and never pass, before its way of failing is taken for a rule.
pub const RUNS_AT_A_FAILING_END: u64 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FailureKinds {
    /// How the test fails at the old end, which has another bug. A commit that fails so does not
    /// have the new end's failure, and counts as a pass.
    pub of_old_end: BTreeSet<String>,
    /// Failures to build or import that are not the one sought. They count as untestable.
    before_tests: BTreeSet<String>,
}

impl FailureKinds {
    pub fn of(
        history: &RunHistory,
        plan: &Plan,
        old_ends: &[Index],
        new_end: Index,
        old_end_has_a_bug: bool,
    ) -> Self {
        let mut kinds = Self::default();
        let wanted = match history.at(new_end) {
            Some(runs) if !runs.signatures.is_empty() => &runs.signatures,
            _ => return kinds,
        };
        for runs in old_ends.iter().filter_map(|&end| history.at(end)) {
            if !runs.signatures.is_disjoint(wanted) {
                continue;
            }
            let is_rule = runs.tally.failures >= RUNS_AT_A_FAILING_END && runs.tally.passes == 0;
            for signature in runs.signatures.iter().cloned() {
                if plan.precedes_test(&signature) {
                    kinds.before_tests.insert(signature);
                } else if is_rule || old_end_has_a_bug {
                    kinds.of_old_end.insert(signature);
                }
            }
        }
        if plan.seeks_own_failure {
            let older = older_failures(history, old_ends).filter(|it| !wanted.contains(*it));
            let of_tests = older.filter(|it| !plan.precedes_test(it));
            kinds.of_old_end.extend(of_tests.cloned());
        }
        if !wanted.iter().all(|it| plan.precedes_test(it)) {
            let others = history.signatures.difference(wanted);
            let early = others.filter(|other| plan.precedes_test(other));
            kinds.before_tests.extend(early.cloned());
        }
        kinds
    }

    /// Whether the run counts as a failure; `None` if it counts as untestable.
    pub fn failed(&self, outcome: &Outcome) -> Option<bool> {
        match outcome {
            Outcome::Fail { signature } if self.of_old_end.contains(signature) => Some(false),
            Outcome::Fail { signature } if self.before_tests.contains(signature) => None,
            _ => outcome.failed(),
        }
    }
}

/// The signatures up to the last commit after the old ends that has passed, or else all. What fails
/// after a pass may be the new end's bug in other words.
fn older_failures<'a>(
    history: &'a RunHistory,
    old_ends: &[Index],
) -> impl Iterator<Item = &'a String> {
    let start = old_ends.iter().max().map_or(0, |end| end + 1);
    let mut later = history.commits.range(start..);
    let last_pass = later.rfind(|(_, runs)| runs.tally.passes > 0);
    let older = (history.commits).range(..=last_pass.map_or(Index::MAX, |(&commit, _)| commit));
    older.flat_map(|(_, runs)| &runs.signatures)
}
