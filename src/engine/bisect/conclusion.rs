//! What one bisection comes to: its stage's finding, or a sign that the question has no answer.

use std::collections::BTreeSet;

use super::bisection::{Bisection, Conclusion};
use super::commits::{Index, Role};
use super::model::{Kind, Node, RUNS_AT_A_FAILING_END, Side};
use super::plan::{Confirm, Scope};
use super::stage::Finding;
use super::trial::Pair;
use crate::engine::search::Outcome;
use crate::engine::stats::{Tally, ln_evidence_of_difference};

/// With no number from so many commits, all for one reason, the probe is taken to be at fault.
const UNMEASURED_COMMITS: usize = 4;

/// The same for a pass or a failure. That takes more, since stretches that do not build are common.
const UNTESTABLE_COMMITS: usize = 8;

/// At this chance of no change, a shallow clone is taken to end after the culprit. That blames
/// nobody, so it takes less proof than `no-change`.
const OLDER_HISTORY_IS_NEEDED: f64 = 0.8;

impl Bisection {
    /// `None` while the bisection is open.
    pub fn conclusion(&mut self) -> Option<Conclusion> {
        if self.plan.scope == (Scope::StepBack { shallow: true }) && self.needs_older_history() {
            return Some(Conclusion::CutShort(0));
        }
        if self.plan.stops_early
            && let Some(conclusion) = self.early_conclusion()
        {
            return Some(conclusion);
        }
        if !self.earlier_change_is_gone()? {
            return Some(Conclusion::NoChange);
        }
        let conclusion = self.conclusion_of_stage()?;
        let named = match &conclusion {
            Conclusion::Found(commit) => std::slice::from_ref(commit),
            Conclusion::Ambiguous(commits) => commits,
            _ => &[],
        };
        if let Conclusion::Found(commit) = conclusion
            && let Some(&parent) = self.commits.parents(commit).first()
            && self.failure_is_as_old_as_test(&[Pair { commit, parent }])
        {
            return Some(Conclusion::NeverPassed(commit));
        }
        if !named.is_empty() && self.earlier_change.is_some() {
            let pairs = self.stage().pairs_around_leader();
            if self.failure_is_as_old_as_test(&pairs) {
                return Some(Conclusion::NeverPassed(pairs[0].commit));
            }
        }
        if let Conclusion::Hidden(commits) = &conclusion
            && let Some(&first_tested) = commits.last()
            && self.brings_a_failing_test(first_tested)
        {
            return Some(Conclusion::NeverPassed(first_tested));
        }
        let cut = named
            .iter()
            .find(|&&commit| self.commits.role(commit) == Role::Shallow);
        Some(
            cut.map(|&it| Conclusion::CutShort(it))
                .unwrap_or(conclusion),
        )
    }

    fn conclusion_of_stage(&mut self) -> Option<Conclusion> {
        let finding = self.stage().finding()?;
        let graph = &self.stages[self.active].evidence().graph;
        Some(match finding {
            Finding::Culprit(node) if graph.kind(node) == Kind::MergeBase => {
                Conclusion::MergeBaseBad(graph.commit(node))
            }
            Finding::Culprit(node) => Conclusion::Found(graph.commit(node)),
            Finding::Among(nodes) => Conclusion::Ambiguous(self.in_range(nodes)),
            // The merge has been blamed, so the change is somewhere inside it.
            _ if self.active > 0 => Conclusion::Ambiguous(self.in_range(graph.nodes().collect())),
            Finding::Hidden(_) if self.failing_end_is_cleared() => Conclusion::NoChange,
            Finding::Hidden(nodes) => Conclusion::Hidden(self.in_range(nodes)),
            Finding::NoChange => Conclusion::NoChange,
            Finding::Untestable => Conclusion::Untestable,
        })
    }

    /// Whether the end that should fail has passed too often to have the failure of the other commits.
    /// Then it does not matter which untestable commit brought that.
    fn failing_end_is_cleared(&self) -> bool {
        let (question, (failing, _)) = (
            &self.plan.question,
            self.stages[0].failing_and_passing_sides(),
        );
        let ends = self.ends(failing).into_iter();
        let runs: Tally = ends.map(|end| self.history.tally(end)).sum();
        let all: Tally = self.history.commits.values().map(|it| it.tally).sum();
        let ln_risk = (1.0 - question.confidence).ln();
        let is_unlike_others = ln_evidence_of_difference(runs, all - runs) > -ln_risk;
        question.measure.is_none()
            && runs.failures == 0
            && (is_unlike_others || runs.ln_likelihood(question.min_rate) < ln_risk)
    }

    fn in_range(&self, mut nodes: Vec<Node>) -> Vec<Index> {
        let graph = &self.stages[self.active].evidence().graph;
        nodes.retain(|&node| graph.kind(node).is_in_range());
        nodes.into_iter().map(|node| graph.commit(node)).collect()
    }

    /// Whether these parents have only ever failed by another bug. Then the test has not
    /// passed in between, and there is nobody to blame.
    fn failure_is_as_old_as_test(&self, pairs: &[Pair]) -> bool {
        let mut pairs = pairs.to_vec();
        if pairs.len() > 1
            && self.earlier_change.is_some()
            && let Some(start) = self.old_end()
        {
            // A parent that never had the earlier bug passes without showing that it was mended.
            let had_bug = self.commits.descendants(start);
            if pairs.iter().any(|pair| had_bug[pair.parent as usize]) {
                pairs.retain(|pair| had_bug[pair.parent as usize]);
            }
        }
        let mut parents = pairs.iter().map(|pair| self.history.at(pair.parent));
        !pairs.is_empty()
            && parents.all(|runs| {
                runs.is_some_and(|runs| {
                    // An earlier bug may be flaky, and is still there if it shows at all.
                    (runs.tally.passes == 0 || self.earlier_change.is_some())
                        && !runs.signatures.is_empty()
                        && runs.signatures.is_subset(&self.kinds.of_other_bugs)
                })
            })
    }

    /// Whether no toss could make the commit a culprit. One unlucky build of a parent does not show that.
    pub(super) fn has_nothing_to_win(&self, pairs: &[Pair]) -> bool {
        let was_built_twice = |pair: &Pair| {
            let results = self.history.counted().filter(|it| it.commit == pair.parent);
            BTreeSet::from_iter(results.map(|it| it.build)).len() > 1
        };
        self.failure_is_as_old_as_test(pairs)
            && (self.plan.question.confirm != Confirm::Builds || pairs.iter().any(was_built_twice))
    }

    /// Whether the commit's parents are known not to have the test, and it has passed nowhere.
    fn brings_a_failing_test(&self, commit: Index) -> bool {
        let (total, parents) = (
            self.stages[0].evidence().total,
            self.commits.parents(commit),
        );
        total.passes == 0
            && self.history.tally(commit).failures > 0
            && !parents.is_empty()
            && parents
                .iter()
                .all(|&parent| self.history.lacks_test(parent))
    }

    /// Whether the oldest commit at hand looks like the newest.
    fn needs_older_history(&mut self) -> bool {
        let stage = &mut self.stages[0];
        let finding = stage.finding();
        let is_flat = matches!(finding, Some(Finding::NoChange | Finding::Hidden(_)));
        let (model, evidence, posterior) = stage.view();
        if evidence.graph.len() == 1 {
            return true;
        }
        if model.measure.is_some() || model.fix {
            return is_flat;
        }
        let fails_there_too = evidence.tally(0).failures > 0
            && posterior.no_change.probability > OLDER_HISTORY_IS_NEEDED;
        fails_there_too || is_flat && evidence.total.failures > 0
    }

    /// What a few runs show of a probe that is plainly set up wrongly.
    fn early_conclusion(&self) -> Option<Conclusion> {
        if self.ends_fail_alike() {
            // Stepping back may have found the commit below which the failure is of another kind.
            let first_with_test = self.strides.forms.first().map(|below| below + 1);
            return Some(first_with_test.map_or(Conclusion::AlwaysFails, Conclusion::NeverPassed));
        }
        let reason = match self.plan.question.measure {
            Some(_) => self.why_always_untestable(UNMEASURED_COMMITS),
            None => self
                .why_no_test_ran()
                .or(self.why_always_untestable(UNTESTABLE_COMMITS)),
        };
        reason.cloned().map(Conclusion::NoTestRan)
    }

    /// Whether no run has ever passed, and both ends fail in one and the same way.
    fn ends_fail_alike(&self) -> bool {
        let stage = &self.stages[0];
        let enough = if stage.model.steady {
            1
        } else {
            RUNS_AT_A_FAILING_END
        };
        let total = stage.evidence().total;
        let [old, new] = [Side::Old, Side::New].map(|side| {
            let runs = self.history.at(*self.ends(side).first()?)?;
            (runs.tally.failures >= enough).then_some(&runs.signatures)
        });
        let is_alike = match self.plan.scope {
            // Far back, a probe often fails in another way. The change may lie just short of that.
            Scope::StepBack { shallow } => {
                !shallow
                    && self.history.at(self.commits.tip()).is_some()
                    && self.strides.foreign.is_empty()
                    && old.is_some()
                    && total.runs() >= 3 * enough
            }
            _ => old.zip(new).is_some_and(|(old, new)| !old.is_disjoint(new)),
        };
        total.passes == 0 && is_alike
    }

    /// Why no test ran at the new end, if none has run elsewhere. The user has seen it fail there,
    /// so the command must ask for something else.
    fn why_no_test_ran(&self) -> Option<&String> {
        if self.history.commits.values().any(|it| it.tally.runs() > 0) {
            return None;
        }
        let runs = self.history.at(*self.ends(Side::New).first()?)?;
        runs.signatures.first()
    }

    /// The one reason that every run has had for giving no result, on so many commits. The ends are
    /// run first.
    fn why_always_untestable(&self, commits: usize) -> Option<&String> {
        let results = self.history.results();
        let first = &results.first()?.outcome;
        let Outcome::Untestable { reason } = first else {
            return None;
        };
        let is_rule = results.iter().all(|result| result.outcome == *first)
            && BTreeSet::from_iter(results.iter().map(|it| it.commit)).len() >= commits;
        is_rule.then_some(reason)
    }
}
