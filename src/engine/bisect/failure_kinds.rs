//! Failures that are not the one that the new end shows.

use std::collections::BTreeSet;

use super::commits::{Commits, Index};
use super::model::RUNS_AT_A_FAILING_END;
use super::plan::{Plan, Steps};
use super::run_history::RunHistory;
use crate::engine::search::Outcome;
use crate::engine::stats::{Tally, ln_evidence_of_difference};

/// The odds at which a commit is taken to be rid of a failure that its ancestors always have.
const GONE_ODDS: f64 = 20.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FailureKinds {
    /// How the test fails by another bug, such as one that the old end has. A commit that fails so
    /// does not have the new end's failure, and counts as a pass.
    pub of_other_bugs: BTreeSet<String>,
    /// Failures to build or import that are not the one sought. They count as untestable.
    before_tests: BTreeSet<String>,
}

impl FailureKinds {
    pub fn of(
        history: &RunHistory,
        commits: &Commits,
        plan: &Plan,
        old_ends: &[Index],
        new_end: Index,
    ) -> Self {
        let mut kinds = Self::default();
        let wanted = match history.at(new_end) {
            Some(runs) if !runs.signatures.is_empty() => &runs.signatures,
            _ => return kinds,
        };
        for commit in old_ends.iter().chain(&plan.older_bugs) {
            let runs = history.at(*commit);
            let Some(runs) = runs.filter(|it| it.signatures.is_disjoint(wanted)) else {
                continue;
            };
            let has_enough =
                plan.question.deterministic || runs.tally.failures >= RUNS_AT_A_FAILING_END;
            let is_rule = has_enough && runs.tally.passes == 0;
            for signature in runs.signatures.iter().cloned() {
                if plan.precedes_test(&signature) {
                    kinds.before_tests.insert(signature);
                } else if is_rule || plan.older_bugs.contains(commit) {
                    kinds.of_other_bugs.insert(signature);
                }
            }
        }
        let younger = plan
            .seeks_own_failure
            .then(|| after_a_pass(history, commits, old_ends));
        // A search for all steps wants to hear of a bug that came and went.
        let has_gone = |other| plan.steps == Steps::One && came_and_went(other, history, commits);
        let reaches_test = !wanted.iter().all(|it| plan.precedes_test(it));
        for other in history.signatures.difference(wanted) {
            if plan.precedes_test(other) {
                kinds
                    .before_tests
                    .extend(reaches_test.then(|| other.clone()));
            } else if younger.as_ref().is_some_and(|it| !it.contains(other)) || has_gone(other) {
                kinds.of_other_bugs.insert(other.clone());
            }
        }
        kinds
    }

    /// Whether the run counts as a failure; `None` if it counts as untestable.
    pub fn failed(&self, outcome: &Outcome) -> Option<bool> {
        match outcome {
            Outcome::Fail { signature } if self.of_other_bugs.contains(signature) => Some(false),
            Outcome::Fail { signature } if self.before_tests.contains(signature) => None,
            _ => outcome.failed(),
        }
    }
}

/// The signatures of the commits that follow one which has only passed, after the old ends. Such a
/// failure may be the new end's bug in other words.
fn after_a_pass<'a>(
    history: &'a RunHistory,
    commits: &Commits,
    old_ends: &[Index],
) -> BTreeSet<&'a String> {
    let start = old_ends.iter().max().map_or(0, |end| end + 1);
    let later = history.commits.range(start..);
    let passing = later.filter(|(_, runs)| runs.tally.passes > 0 && runs.tally.failures == 0);
    let follows = commits.descendants_of_any(&Vec::from_iter(passing.map(|(&commit, _)| commit)));
    let failing = history.failing().filter(|it| follows[it.0 as usize]);
    failing.flat_map(|(_, runs)| &runs.signatures).collect()
}

/// Whether the commits with this signature have never passed, unlike some that follow them.
fn came_and_went(signature: &str, history: &RunHistory, commits: &Commits) -> bool {
    let failing = history.failing();
    let showing = failing.filter(|(_, runs)| runs.signatures.contains(signature));
    let showing = Vec::from_iter(showing.map(|(commit, _)| commit));
    let own: Tally = showing.iter().map(|&commit| history.tally(commit)).sum();
    if own.passes > 0 || own.failures < RUNS_AT_A_FAILING_END {
        return false;
    }
    let follows = commits.descendants_of_any(&showing);
    let later = history.commits.iter().filter(|it| follows[*it.0 as usize]);
    let passing = later.map(|it| it.1.tally).filter(|runs| runs.passes > 0);
    ln_evidence_of_difference(own, passing.sum()) > GONE_ODDS.ln()
}
