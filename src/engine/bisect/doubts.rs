//! What the runs say of the ends, the probe and the machine, beside who the culprit is.

use std::collections::{BTreeMap, BTreeSet};

use super::bisection::{Bisection, Conclusion};
use super::commits::{Index, Role};
use super::model::{Cause, Kind, Side};
use super::plan::Scope;
use super::stage::DOUBTFUL_END_RUNS;
use super::warning::{Burst, Warning};
use crate::engine::stats::{Tally, ln_evidence_of_difference};

/// The probability at which the machine is said to be disturbed in some way.
const SURELY_DISTURBED: f64 = 0.95;

/// The odds against chance at which results are said to fit no single change.
const MISFIT_ODDS: f64 = 200.0;

/// An end whose results so far are the opposite of what its label promises.
pub struct DoubtfulEnd {
    pub commit: Index,
    pub side: Side,
    pub tally: Tally,
}

impl Bisection {
    pub fn doubtful_ends(&self) -> Vec<DoubtfulEnd> {
        let stage = &self.stages[0];
        let enough = if stage.model.steady {
            1
        } else {
            DOUBTFUL_END_RUNS
        };
        let (failing, _) = stage.failing_and_passing_sides();
        let mut doubtful = Vec::new();
        for side in [Side::New, Side::Old] {
            for &end in stage.reachable_ends(side) {
                let tally = stage.evidence().tally(end);
                let as_promised = if side == failing {
                    tally.failures
                } else {
                    tally.passes
                };
                if stage.model.measure.is_none() && as_promised == 0 && tally.runs() >= enough {
                    let commit = stage.evidence().graph.commit(end);
                    doubtful.push(DoubtfulEnd {
                        commit,
                        side,
                        tally,
                    });
                }
            }
        }
        doubtful
    }

    /// Decisions that the search has taken on its own, which the user should hear of at once.
    pub fn notices(&self) -> Vec<Warning> {
        let mut notices = Vec::from_iter(self.dismissed.values().cloned());
        for &stray in &self.strays {
            notices.push(match self.commits.role(stray) {
                Role::InRange if self.commits.parents(stray).is_empty() => {
                    Warning::ImportedHistory(stray)
                }
                _ => Warning::OlderBranch(stray),
            });
        }
        let (evidence, graph) = (self.stages[0].evidence(), &self.stages[0].evidence().graph);
        for site in &evidence.sites {
            if graph.kind(site.node) == Kind::MergeBase && evidence.is_untestable(site.node) {
                notices.push(Warning::UntestableMergeBase(graph.commit(site.node)));
            }
        }
        notices
    }

    /// Reasons to doubt the result as it stands.
    pub fn doubts(&mut self) -> Vec<Warning> {
        let mut doubts = Vec::new();
        let conclusion = self.conclusion();
        match conclusion {
            Some(Conclusion::NeverPassed(_)) => return doubts,
            Some(Conclusion::Found(culprit)) => doubts.extend(self.doubts_about(culprit)),
            _ => {}
        }
        let passing = self.passing_commits();
        let mut failing = BTreeSet::from_iter(self.history.commits.keys().copied());
        failing.retain(|commit| !passing.contains(commit));
        doubts.extend(self.crowding(&passing).or_else(|| self.crowding(&failing)));
        let mut steps = Vec::new();
        if matches!(
            conclusion,
            Some(Conclusion::Found(_) | Conclusion::Ambiguous(_))
        ) {
            steps.extend(self.second_step(Side::Old));
            steps.extend(self.second_step(Side::New));
        }
        // The model knows of one step only, and would put a second down to the machine.
        if steps.is_empty() {
            doubts.extend(self.disturbance(&passing));
        }
        doubts.extend(steps);
        doubts.extend(self.other_failure());
        doubts
    }

    fn doubts_about(&mut self, culprit: Index) -> Vec<Warning> {
        let mut doubts = Vec::new();
        let mut parents = self.commits.parents(culprit).to_vec();
        if self.plan.scope == Scope::Mainline {
            parents.truncate(1);
        }
        let tree = self.commits.tree(culprit);
        if parents.iter().any(|&it| self.commits.tree(it) == tree) {
            doubts.push(Warning::SameTreeAsParent(culprit));
        }
        if self.plan.weights.is_off_paths(culprit) {
            doubts.push(Warning::OffPaths(culprit));
        }
        let (old, new) = self.tallies();
        let contradictions = if self.plan.question.fix {
            old.passes + new.failures
        } else {
            old.failures + new.passes
        };
        if self.stages[0].model.steady && contradictions > 0 {
            doubts.push(Warning::Contradicted(contradictions));
        }
        doubts.extend(self.gone_by_new_end());
        doubts
    }

    /// The culprit's change is real, but the new end has never shown it, and should have by now.
    fn gone_by_new_end(&mut self) -> Option<Warning> {
        let mut with_change = self.tested_on(Side::New);
        let (end, at_end) = with_change.pop_if(|last| last.0 == self.commits.tip())?;
        let question = &self.plan.question;
        let shows = |runs: Tally| [runs.failures, runs.passes][usize::from(question.fix)];
        if question.measure.is_some() || shows(at_end) > 0 {
            return None;
        }
        let before: Tally = with_change.iter().map(|&(_, tally)| tally).sum();
        let evidence = ln_evidence_of_difference(at_end, before);
        (evidence > MISFIT_ODDS.ln()).then_some(Warning::GoneByNewEnd {
            end,
            at_end,
            before,
        })
    }

    pub(super) fn is_disturbed_by(&mut self, cause: Cause) -> bool {
        let (_, evidence, posterior) = self.stage().view();
        posterior.of_cause(cause, None, evidence) > SURELY_DISTURBED
    }

    /// What the model takes the machine to be doing, with runs that show it.
    fn disturbance(&mut self, passing: &BTreeSet<Index>) -> Option<Warning> {
        if self.is_disturbed_by(Cause::Time) {
            return Some(Warning::Bursts(self.worst_burst(passing)));
        }
        if self.is_disturbed_by(Cause::ColdStart) {
            let mut runs = [Tally::default(); 2];
            for (place, result) in self.history.results().iter().enumerate() {
                runs[usize::from(place > result.build)] += result.tally();
            }
            let [first, later] = runs;
            return Some(Warning::ColdStarts { first, later });
        }
        self.builds_that_disagree()
    }

    /// If results follow the build, the commit that shows it best.
    pub(super) fn builds_that_disagree(&mut self) -> Option<Warning> {
        if !self.is_disturbed_by(Cause::Build) {
            return None;
        }
        let mut builds: BTreeMap<(Index, usize), Tally> = BTreeMap::new();
        for result in self.history.counted() {
            *builds.entry((result.commit, result.build)).or_default() += result.tally();
        }
        let mut commits: BTreeMap<Index, [Tally; 2]> = BTreeMap::new();
        for ((commit, _), tally) in builds {
            commits.entry(commit).or_default()[usize::from(tally.failures > 0)] += tally;
        }
        let commits = commits.into_iter();
        let (commit, [passing, failing]) =
            commits.max_by_key(|(_, [a, b])| a.passes * b.failures)?;
        (passing.passes > 0 && failing.failures > 0).then_some(Warning::FollowsBuilds {
            commit,
            failing,
            passing,
        })
    }

    /// The stretch of runs with the most failures beyond the usual rate of their side.
    fn worst_burst(&self, passing: &BTreeSet<Index>) -> Burst {
        let results = Vec::from_iter(self.history.counted().filter(|it| it.tally().runs() > 0));
        let mut sides = [Tally::default(); 2];
        for result in &results {
            sides[usize::from(passing.contains(&result.commit))] += result.tally();
        }
        let (mut excess, mut start, mut best) = (0.0, 0, (0.0, 0..0));
        for (index, result) in results.iter().enumerate() {
            if excess <= 0.0 {
                (excess, start) = (0.0, index);
            }
            let usual = sides[usize::from(passing.contains(&result.commit))].rate();
            excess += result.tally().rate() - f64::midpoint(usual, 1.0);
            if excess > best.0 {
                best = (excess, start..index + 1);
            }
        }
        let burst = &results[best.1];
        let failing = burst.iter().filter(|result| result.tally().failures > 0);
        Burst {
            from: burst.first().map_or(0.0, |result| result.started),
            to: burst.last().map_or(0.0, |result| result.ended),
            tally: burst.iter().map(|result| result.tally()).sum(),
            commits: BTreeSet::from_iter(failing.map(|result| result.commit)).len(),
        }
    }

    /// The best place to cut one side of the change in two, if the halves differ by more than chance.
    pub(super) fn second_step(&mut self, side: Side) -> Option<Warning> {
        let tested = self.tested_on(side);
        let all: Tally = tested.iter().map(|&(_, tally)| tally).sum();
        let mut before = Tally::default();
        let mut best = ((MISFIT_ODDS * tested.len() as f64).ln(), None);
        for pair in tested.windows(2) {
            before += pair[0].1;
            let evidence = ln_evidence_of_difference(before, all - before);
            if evidence > best.0 {
                let (before, after) = ((pair[0].0, before), (pair[1].0, all - before));
                best = (evidence, Some(Warning::SecondStep { before, after }));
            }
        }
        best.1
    }

    /// A commit on the failing side that shares no kind of failure with the failing end.
    fn other_failure(&mut self) -> Option<Warning> {
        let (failing, _) = self.stage().failing_and_passing_sides();
        let on_side = BTreeMap::from_iter(self.tested_on(failing));
        let has_no_sides = matches!(
            self.conclusion(),
            Some(Conclusion::NoChange | Conclusion::AlwaysFails | Conclusion::Hidden(_))
        );
        let mut failed = Vec::from_iter(self.history.failing());
        failed.retain(|(commit, _)| has_no_sides || on_side.contains_key(commit));
        if failing == Side::Old {
            failed.reverse();
        }
        let (end, wanted) = failed.pop()?;
        let mut others = failed.into_iter();
        let (other, found) =
            others.find(|(_, it)| it.signatures.is_disjoint(&wanted.signatures))?;
        Some(Warning::OtherFailure {
            end: (end, wanted.signatures.first()?.clone()),
            other: (other, found.signatures.first()?.clone()),
        })
    }
}
