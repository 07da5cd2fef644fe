//! Checks of what the guarantee assumes: independent runs, one change, one kind of failure.

use std::collections::{BTreeMap, BTreeSet};

use super::commits::Index;
use super::evidence::Side;
use super::graph::Kind;
use super::search::{Bisection, Conclusion, Scope};
use super::stage::DOUBTFUL_END_RUNS;
use super::worker_comparison::Crowding;
use crate::engine::stats::{Tally, ln_evidence_of_difference};
use crate::text::{count, short_id};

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

    /// Decisions that the search has taken on its own, which the user should hear of at once.
    pub fn notices(&self) -> Vec<String> {
        let workers = self.dismissed.iter().map(|oddity| {
            let runner = &self.ledger.runners[oddity.runner];
            let place = runner.machine.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
            format!(
                "worker {}{place} is unlike the others: on the same commits it failed {} and they failed {}. \
                 Its results are left out, and it gets no more runs",
                runner.worker, share(oddity.own), share(oddity.others)
            )
        });
        let strays = self.strays.iter().map(|&commit| {
            format!(
                "{} is older than the range but already behaves like the new end, so runs on the branch that \
                 forked there are left out",
                self.name(commit)
            )
        });
        let evidence = self.stages[0].evidence();
        let skipped_bases = evidence.sites.iter().filter(|site| {
            evidence.graph.kind(site.node) == Kind::MergeBase && evidence.is_untestable(site.node)
        });
        let bases = skipped_bases.map(|site| {
            let name = self.name(evidence.graph.commit(site.node));
            format!("the merge base {name} cannot be tested, so the change may be older than it")
        });
        workers.chain(strays).chain(bases).collect()
    }

    /// Reasons to doubt the result as it stands.
    pub fn doubts(&mut self) -> Vec<String> {
        let mut doubts = Vec::new();
        let conclusion = self.conclusion();
        if let Some(Conclusion::Found(culprit)) = conclusion {
            doubts.extend(self.doubts_about(culprit));
        }
        if conclusion.is_some() {
            let sides = self.calm_and_rough();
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
    fn calm_and_rough(&mut self) -> [Vec<(Index, Tally)>; 2] {
        let mut tallies: BTreeMap<Index, Tally> = BTreeMap::new();
        for entry in self.ledger.counted() {
            *tallies.entry(entry.commit).or_default() += entry.tally();
        }
        let calm = self.calm_commits();
        let is_calm = |(commit, _): &(Index, Tally)| calm.contains(commit);
        tallies.into_iter().partition(is_calm).into()
    }

    fn doubts_about(&mut self, culprit: Index) -> Vec<String> {
        let mut doubts = Vec::new();
        let name = self.name(culprit);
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
            doubts.push(format!(
                "{name} has the same tree as its parent, so the probe must depend on something else, such as \
                 git history or the time. If it reads history, say so with --reads-history"
            ));
        }
        if self.plan.weights.is_bystander(culprit) {
            doubts.push(format!(
                "the runs cleared every commit that touches --path; {name} does not touch it"
            ));
        }
        let (old, new) = self.tallies();
        let contradictions = if self.plan.question.fix {
            old.passes + new.failures
        } else {
            old.failures + new.passes
        };
        if self.plan.question.deterministic && contradictions > 0 {
            doubts.push(format!(
                "{} contradicted this result, so the probe is not deterministic. Search again without --deterministic",
                count(contradictions, "run")
            ));
        }
        doubts
    }

    fn crowding(&self, commits: &BTreeSet<Index>) -> Option<String> {
        let crowding = Crowding::of(
            self.ledger
                .entries
                .iter()
                .filter(|entry| commits.contains(&entry.commit)),
        );
        crowding.changes_the_rate().then(|| {
            format!(
                "running in parallel changes the failure rate: the probe failed {} beside another run and {} \
                 on its own. It may share a port, a file or the processor; check the result with --jobs 1",
                share(crowding.together), share(crowding.alone)
            )
        })
    }

    /// Independent runs fail as often after a failure as after a pass.
    fn bursts(&self, commits: &BTreeSet<Index>) -> Option<String> {
        let mut after = [Tally::default(); 2];
        let mut last: BTreeMap<usize, Tally> = BTreeMap::new();
        for entry in self
            .ledger
            .counted()
            .filter(|entry| entry.tally().runs() > 0)
        {
            let Some(runner) = entry.runner.filter(|_| commits.contains(&entry.commit)) else {
                continue;
            };
            if let Some(previous) = last.insert(runner, entry.tally()) {
                after[previous.failures as usize] += entry.tally();
            }
        }
        (ln_evidence_of_difference(after[0], after[1]) > MISFIT_ODDS.ln()).then(|| {
            format!(
                "failures come in bursts or patterns: the probe failed {} after a failure and {} after a pass. \
                 The confidence assumes independent runs; look for load, or state that outlives a run",
                share(after[1]), share(after[0])
            )
        })
    }

    fn second_step(&mut self, side: Side) -> Option<String> {
        let tested = self.tested_on(side);
        let (before, after) = tested.split_at(step_in(&tested)?);
        Some(format!(
            "the results fit no single change: there is a second step between {} and {}, from failing {} \
             to failing {}. Search that range too",
            self.name(before.last()?.0),
            self.name(after.first()?.0),
            share(total(before)),
            share(total(after))
        ))
    }

    /// A commit on the failing side that shares no kind of failure with the failing end.
    fn other_failure(&mut self) -> Option<String> {
        let (failing, _) = self.stages[self.active].failing_and_passing_sides();
        let on_side = BTreeMap::from_iter(self.tested_on(failing));
        let has_no_sides = matches!(
            self.conclusion(),
            Some(Conclusion::NoChange | Conclusion::Hidden(_))
        );
        let mut kinds = Vec::from_iter(self.ledger.signatures());
        kinds.retain(|(commit, _)| has_no_sides || on_side.contains_key(commit));
        if failing == Side::Old {
            kinds.reverse();
        }
        let (end, wanted) = kinds.pop()?;
        let (other, found) = kinds.iter().find(|(_, found)| found.is_disjoint(&wanted))?;
        Some(format!(
            "the failure changes along the range: {} fails with `{}` but {} with `{}`. If these are different \
             bugs, pick one with --match",
            self.name(end),
            wanted.first()?,
            self.name(*other),
            found.first()?
        ))
    }

    fn name(&self, commit: Index) -> String {
        short_id(&self.commits.id(commit)).to_owned()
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

fn share(tally: Tally) -> String {
    format!("{} of {}", tally.failures, count(tally.runs(), "run"))
}
