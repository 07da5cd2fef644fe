//! Looking for signs that the ends, the probe or the machine are not what they are taken for.

use std::collections::{BTreeMap, BTreeSet};

use super::bisection::{Bisection, Conclusion};
use super::commits::Index;
use super::commits::Role;
use super::evidence::Side;
use super::failure_kinds::RUNS_AT_A_FAILING_END;
use super::graph::Kind;
use super::plan::Scope;
use super::stage::DOUBTFUL_END_RUNS;
use super::warning::{Burst, Warning};
use super::worker_comparison::Crowding;
use crate::engine::search::Outcome;
use crate::engine::stats::{Tally, ln_evidence_of_difference};

/// The odds against chance at which results are said to fit no single change.
const MISFIT_ODDS: f64 = 200.0;

/// With no number from so many commits, all for one reason, the probe is taken to be at fault.
const UNMEASURED_COMMITS: usize = 4;

/// An end whose results so far are the opposite of what its label promises.
pub struct DoubtfulEnd {
    pub commit: Index,
    pub side: Side,
    pub tally: Tally,
}

impl Bisection {
    pub fn doubtful_ends(&self) -> Vec<DoubtfulEnd> {
        let stage = &self.stages[0];
        if stage.model.measure.is_some() {
            return Vec::new();
        }
        let enough = if stage.model.steady {
            1
        } else {
            DOUBTFUL_END_RUNS
        };
        let (failing, _) = stage.failing_and_passing_sides();
        let sides = [Side::New, Side::Old]
            .into_iter()
            .filter(|&side| side == Side::New || !stage.open_ended);
        let ends = sides.flat_map(|side| stage.ends(side).iter().map(move |&end| (side, end)));
        let doubt = |(side, end)| {
            let tally = stage.evidence().tally(end);
            let as_promised = if side == failing {
                tally.failures
            } else {
                tally.passes
            };
            let commit = stage.evidence().graph.commit(end);
            (as_promised == 0 && tally.runs() >= enough).then_some(DoubtfulEnd {
                commit,
                side,
                tally,
            })
        };
        ends.filter_map(doubt).collect()
    }

    /// Whether no run has ever passed, and both ends fail in one and the same way.
    pub(super) fn ends_fail_alike(&self) -> bool {
        let stage = &self.stages[0];
        let enough = if stage.model.steady {
            1
        } else {
            RUNS_AT_A_FAILING_END
        };
        let runs = |side| {
            let runs = self.history.at(*self.ends(side).first()?)?;
            (runs.tally.failures >= enough).then_some(&runs.signatures)
        };
        let ends = runs(Side::Old).zip(runs(Side::New));
        let is_alike = match self.plan.scope {
            // Far back, a probe often fails in another way. The change may lie just short of that.
            Scope::StepBack { shallow } => {
                !shallow
                    && self.history.at(self.commits.tip()).is_some()
                    && self.strides.foreign.is_empty()
                    && runs(Side::Old).is_some()
                    && stage.evidence().total.runs() >= 3 * enough
            }
            _ => ends.is_some_and(|(old, new)| !old.is_disjoint(new)),
        };
        stage.evidence().total.passes == 0 && is_alike
    }

    /// Why no test ran at the new end, if none ran at the old end or anywhere else.
    pub(super) fn ends_lack_test(&self) -> Option<String> {
        if self.plan.question.measure.is_some() {
            return self.why_never_measured();
        }
        let reason = |side| {
            self.history
                .at(*self.ends(side).first()?)?
                .signatures
                .first()
        };
        let has_run = || {
            let mut commits = self.history.commits.values();
            commits.any(|runs| runs.tally.runs() > 0)
        };
        reason(Side::New)
            .filter(|_| (self.stages[0].open_ended || reason(Side::Old).is_some()) && !has_run())
            .cloned()
    }

    /// The one reason that every run has had for giving no number. The ends are run first.
    fn why_never_measured(&self) -> Option<String> {
        let entries = self.history.entries();
        let first = &entries.first()?.outcome;
        let Outcome::Untestable { reason } = first else {
            return None;
        };
        let is_rule = entries.iter().all(|entry| entry.outcome == *first)
            && BTreeSet::from_iter(entries.iter().map(|entry| entry.commit)).len()
                >= UNMEASURED_COMMITS;
        is_rule.then(|| reason.clone())
    }

    /// Decisions that the search has taken on its own, which the user should hear of at once.
    pub fn notices(&self) -> Vec<Warning> {
        let workers = self.dismissed.iter().map(|odd| {
            let id = &self.history.workers[odd.worker];
            Warning::OddWorker {
                worker: id.worker,
                machine: id.machine.clone(),
                own: odd.own,
                others: odd.others,
            }
        });
        let strays = self
            .strays
            .iter()
            .map(|&commit| match self.commits.parents(commit) {
                [] if self.commits.role(commit) == Role::InRange => {
                    Warning::ImportedHistory(commit)
                }
                _ => Warning::OlderBranch(commit),
            });
        let evidence = self.stages[0].evidence();
        let skipped_bases = evidence.sites.iter().filter(|site| {
            evidence.graph.kind(site.node) == Kind::MergeBase && evidence.is_untestable(site.node)
        });
        let bases = skipped_bases
            .map(|site| Warning::UntestableMergeBase(evidence.graph.commit(site.node)));
        let builds = self.disagreeing_builds().map(Warning::BuildsDisagree);
        workers
            .chain(strays)
            .chain(bases)
            .chain(self.refuted.clone())
            .chain(builds)
            .collect()
    }

    /// Reasons to doubt the result as it stands.
    pub fn doubts(&mut self) -> Vec<Warning> {
        let mut doubts = Vec::new();
        let conclusion = self.conclusion();
        if let Some(Conclusion::Found(culprit)) = conclusion {
            doubts.extend(self.doubts_about(culprit));
        }
        if matches!(conclusion, Some(Conclusion::NeverPassed(_))) {
            return doubts;
        }
        if conclusion.is_some() || !self.trust.is_whole() {
            let sides = self.passing_and_failing();
            doubts.extend(sides.iter().find_map(|side| self.crowding(&ids(side))));
            // Runs stay on a commit, so commits that differ would together look like bursts.
            let halves = sides
                .iter()
                .map(|side| side.split_at(step_in(side).unwrap_or(0)));
            let mut alike = halves.flat_map(<[_; 2]>::from);
            doubts.extend(alike.find_map(|part| self.bursts(&ids(part))));
        }
        if matches!(
            conclusion,
            Some(Conclusion::Found(_) | Conclusion::Ambiguous(_))
        ) {
            doubts.extend(
                [Side::Old, Side::New]
                    .into_iter()
                    .filter_map(|side| self.second_step(side)),
            );
        }
        doubts.extend(self.other_failure());
        doubts
    }

    /// The tested commits on the side that fails less, and the others.
    fn passing_and_failing(&mut self) -> [Vec<(Index, Tally)>; 2] {
        let passing = self.passing_commits();
        let tallies = self
            .history
            .commits
            .iter()
            .map(|(&commit, runs)| (commit, runs.tally));
        let is_passing = |(commit, _): &(Index, Tally)| passing.contains(commit);
        tallies.partition(is_passing).into()
    }

    fn doubts_about(&mut self, culprit: Index) -> Vec<Warning> {
        let mut doubts = Vec::new();
        let parents = self.commits.parents(culprit);
        let compared = if self.plan.scope == Scope::Mainline {
            &parents[..parents.len().min(1)]
        } else {
            parents
        };
        if compared
            .iter()
            .any(|&parent| self.commits.tree(parent) == self.commits.tree(culprit))
        {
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
        doubts
    }

    fn crowding(&self, commits: &BTreeSet<Index>) -> Option<Warning> {
        let crowding = Crowding::of(
            self.history
                .entries()
                .iter()
                .filter(|entry| commits.contains(&entry.commit)),
        );
        let Crowding { together, alone } = crowding;
        crowding
            .changes_the_rate()
            .then_some(Warning::Crowding { together, alone })
    }

    /// Independent runs fail as often after a failure as after a pass.
    fn bursts(&self, commits: &BTreeSet<Index>) -> Option<Warning> {
        let mut after = [Tally::default(); 2];
        let mut last: BTreeMap<usize, Tally> = BTreeMap::new();
        for entry in self
            .history
            .counted()
            .filter(|entry| entry.tally().runs() > 0)
        {
            let Some(worker) = entry.worker.filter(|_| commits.contains(&entry.commit)) else {
                continue;
            };
            if let Some(previous) = last.insert(worker, entry.tally()) {
                after[previous.failures as usize] += entry.tally();
            }
        }
        (ln_evidence_of_difference(after[0], after[1]) > MISFIT_ODDS.ln()).then(|| {
            Warning::Bursts {
                after_failure: after[1],
                after_pass: after[0],
                worst: self.worst_burst(commits),
            }
        })
    }

    /// The run of results on these commits that has the most failures beyond their usual rate.
    fn worst_burst(&self, commits: &BTreeSet<Index>) -> Burst {
        let entries = self
            .history
            .counted()
            .filter(|entry| entry.worker.is_some() && commits.contains(&entry.commit));
        let entries: Vec<_> = entries.filter(|entry| entry.tally().runs() > 0).collect();
        let threshold = f64::midpoint(
            entries
                .iter()
                .map(|entry| entry.tally())
                .sum::<Tally>()
                .rate(),
            1.0,
        ) * 0.9;
        let (mut excess, mut start, mut best) = (0.0, 0, (0.0, 0..0));
        for (index, entry) in entries.iter().enumerate() {
            if excess <= 0.0 {
                (excess, start) = (0.0, index);
            }
            excess += entry.tally().rate() - threshold;
            if excess > best.0 {
                best = (excess, start..index + 1);
            }
        }
        let burst = &entries[best.1];
        let failing = burst.iter().filter(|entry| entry.tally().failures > 0);
        Burst {
            from: burst.first().map_or(0.0, |entry| entry.started),
            to: burst.last().map_or(0.0, |entry| entry.ended),
            tally: burst.iter().map(|entry| entry.tally()).sum(),
            commits: BTreeSet::from_iter(failing.map(|entry| entry.commit)).len(),
        }
    }

    pub(super) fn second_step(&mut self, side: Side) -> Option<Warning> {
        let tested = self.tested_on(side);
        let (before, after) = tested.split_at(step_in(&tested)?);
        Some(Warning::SecondStep {
            before: (before.last()?.0, total(before)),
            after: (after.first()?.0, total(after)),
        })
    }

    /// A commit on the failing side that shares no kind of failure with the failing end.
    fn other_failure(&mut self) -> Option<Warning> {
        let (failing, _) = self.stages[self.active].failing_and_passing_sides();
        let on_side = BTreeMap::from_iter(self.tested_on(failing));
        let has_no_sides = matches!(
            self.conclusion(),
            Some(Conclusion::NoChange | Conclusion::AlwaysFails | Conclusion::Hidden(_))
        );
        let mut kinds = Vec::from_iter(
            self.history
                .failing()
                .map(|(commit, runs)| (commit, &runs.signatures)),
        );
        kinds.retain(|(commit, _)| has_no_sides || on_side.contains_key(commit));
        if failing == Side::Old {
            kinds.reverse();
        }
        let (end, wanted) = kinds.pop()?;
        let (other, found) = kinds.iter().find(|(_, found)| found.is_disjoint(wanted))?;
        Some(Warning::OtherFailure {
            end: (end, wanted.first()?.clone()),
            other: (*other, found.first()?.clone()),
        })
    }
}

/// The best place to cut these commits in two, if the halves differ by more than chance.
fn step_in(tested: &[(Index, Tally)]) -> Option<usize> {
    let all = total(tested);
    let cuts = (1..tested.len()).scan(Tally::default(), |before, place| {
        *before += tested[place - 1].1;
        Some((ln_evidence_of_difference(*before, all - *before), place))
    });
    let (evidence, place) = cuts.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (evidence > (MISFIT_ODDS * tested.len() as f64).ln()).then_some(place)
}

fn ids(tested: &[(Index, Tally)]) -> BTreeSet<Index> {
    tested.iter().map(|&(commit, _)| commit).collect()
}

fn total(tested: &[(Index, Tally)]) -> Tally {
    tested.iter().map(|&(_, tally)| tally).sum()
}
