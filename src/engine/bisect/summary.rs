//! The state of a search in plain numbers, for progress and reports.

use std::collections::{BTreeMap, BTreeSet};

use super::bisection::{Bisection, Conclusion};
use super::commits::Index;
use super::model::{Kind, Side};
use super::plan::Scope;
use crate::engine::search::Outcome;
use crate::engine::stats::{Tally, entropy, median};

/// Each candidate costs a walk over the range, so a longer list leaves the marks to the model.
const MOST_WALKS: usize = 64;

/// What is known of one tested, marked or skipped commit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub tally: Tally,
    pub skips: u64,
    pub skip_reason: Option<String>,
    /// Set only once it is known at the confidence.
    pub side: Option<Side>,
    pub untestable: bool,
    pub values: Vec<f64>,
}

impl Bisection {
    /// How many commits could be blamed at the start.
    pub fn suspects(&self) -> usize {
        if let Scope::StepBack { .. } = self.plan.scope {
            return (self.commits.len() - 1).max(1);
        }
        self.stages[0]
            .evidence()
            .graph
            .of_kind(Kind::Suspect)
            .count()
    }

    /// The fewest commits that hold the confidence, or 95% if that is less, if anything changed.
    pub fn suspects_left(&mut self) -> usize {
        let confidence = self.plan.question.confidence.min(0.95);
        let (_, evidence, posterior) = self.stages[self.active].view();
        let classes = posterior
            .classes
            .iter()
            .zip(&evidence.classes)
            .filter(|(belief, _)| belief.probability > 0.0);
        let mut each: Vec<(f64, f64)> = classes
            .map(|(belief, class)| (belief.probability / class.size as f64, class.size as f64))
            .collect();
        each.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut wanted = confidence * each.iter().map(|(chance, size)| chance * size).sum::<f64>();
        let mut left = 0.0;
        for (chance, size) in each {
            left += (wanted / chance).ceil().clamp(0.0, size);
            wanted -= chance * size;
        }
        // Commits from before the range are weighed too, and are not counted as suspects.
        (left as usize).min(self.suspects_here())
    }

    fn suspects_here(&self) -> usize {
        let graph = &self.stages[self.active].evidence().graph;
        graph.of_kind(Kind::Suspect).count().max(1)
    }

    /// Every commit that may be the culprit, oldest first, with its probability.
    pub fn probabilities(&mut self) -> impl Iterator<Item = (Index, f64)> {
        let (_, evidence, posterior) = self.stages[self.active].view();
        let graph = &evidence.graph;
        let suspects = graph
            .nodes()
            .filter(|&node| graph.prior(node) > 0.0 && graph.kind(node) != Kind::Boundary);
        suspects.map(|node| {
            let chance = posterior.of_node(node, evidence);
            (graph.commit(node), chance.min(1.0))
        })
    }

    /// The likeliest commit and its probability.
    pub fn leader(&mut self) -> (Index, f64) {
        let (_, evidence, posterior) = self.stages[self.active].view();
        let node = evidence.classes[posterior.leader].likeliest;
        (
            evidence.graph.commit(node),
            posterior.of_node(node, evidence),
        )
    }

    /// The probability in at most `slices` equal slices of the range, oldest first.
    pub fn profile(&mut self, slices: usize) -> Vec<f64> {
        let length = self.commits.len();
        // Slices of unequal numbers of commits would make an even spread look ragged.
        let width = length.div_ceil(slices);
        let mut profile = vec![0.0; length.div_ceil(width)];
        self.probabilities()
            .for_each(|(commit, chance)| profile[commit as usize / width] += chance);
        profile
    }

    pub fn change_is_unlikely(&mut self) -> bool {
        self.stages[self.active].view().2.no_change.probability > 0.5
    }

    /// Whether the runs are slow to tell anything, as those of a test that was flaky all along.
    pub(super) fn is_unclear(&mut self) -> bool {
        let (old, new) = self.estimated_rates();
        self.change_is_unlikely() || (new - old).abs() < 0.5
    }

    /// The runs before and after the likeliest change; those on the ends if there seems to be none.
    pub fn tallies(&mut self) -> (Tally, Tally) {
        if self.change_is_unlikely() {
            let stage = &self.stages[self.active];
            let at = |side| {
                stage
                    .ends(side)
                    .iter()
                    .map(|&end| stage.evidence().tally(end))
                    .sum()
            };
            return (at(Side::Old), at(Side::New));
        }
        let (_, evidence, posterior) = self.stages[self.active].view();
        let after = evidence.classes[posterior.leader].after;
        (evidence.total - after, after)
    }

    /// The same, as they are shown. A run that failed by another bug counts as a pass, but must
    /// not be called one.
    pub(super) fn shown_tallies(&mut self) -> (Tally, Tally) {
        let (mut old, mut new) = self.tallies();
        if self.kinds.of_other_bugs.is_empty() {
            return (old, new);
        }
        for (side, tally) in [(Side::Old, &mut old), (Side::New, &mut new)] {
            let mut commits = self.ends(side);
            if !self.change_is_unlikely() {
                commits = self.tested_on(side).iter().map(|it| it.0).collect();
            }
            let others = self.history.counted().filter(|result| {
                let is_excused = self.kinds.failed(&result.outcome) == Some(false);
                is_excused && result.tally().failures > 0 && commits.contains(&result.commit)
            });
            tally.passes = tally.passes.saturating_sub(others.count() as u64);
        }
        (old, new)
    }

    /// The numbers before and after the likeliest change.
    pub fn values(&mut self) -> [Vec<f64>; 2] {
        let (_, evidence, posterior) = self.stages[self.active].view();
        let leader = &evidence.classes[posterior.leader];
        let side = |is_after| {
            evidence
                .samples()
                .filter(move |sample| sample.is_after(leader) == is_after)
        };
        [false, true].map(|is_after| side(is_after).map(|sample| sample.value).collect())
    }

    /// How far the rate or the number moves at the likeliest change.
    pub(super) fn step_size(&mut self) -> f64 {
        let (old, new) = self.tallies();
        let [before, after] = self.values().map(|side| median(&side));
        (after.unwrap_or(new.rate()) - before.unwrap_or(old.rate())).abs()
    }

    /// Whether the number seems to move a little at many commits.
    pub fn creeps(&mut self) -> bool {
        let values = &self.stages[0].view().2.values;
        values.as_ref().is_some_and(|values| values.creeps())
    }

    /// The expected failure rates before and after the change.
    pub fn estimated_rates(&mut self) -> (f64, f64) {
        let (model, _, posterior) = self.stages[self.active].view();
        let beliefs = posterior.classes.iter().chain([&posterior.no_change]);
        beliefs.fold((0.0, 0.0), |sum, belief| {
            let [old, new] = model.in_time_order(belief.rates).map(|it| it.mean);
            (
                sum.0 + belief.probability * old,
                sum.1 + belief.probability * new,
            )
        })
    }

    /// A rough estimate, from how much a run tells at the estimated rates.
    pub fn seconds_left(&mut self, workers: usize) -> Option<f64> {
        // Runs spent for each run that the channel's capacity calls for, as the simulator shows.
        const OVERHEAD: f64 = 1.5;
        let run_seconds = self
            .costs
            .run_seconds()
            .filter(|_| !self.change_is_unlikely())?;
        // Until a commit gives both results, the failure is most likely a steady one.
        let (old, new) = if self.history.is_flaky() || self.plan.question.measure.is_some() {
            self.estimated_rates()
        } else {
            (0.0, 1.0)
        };
        let per_run = entropy(f64::midpoint(old, new)) - f64::midpoint(entropy(old), entropy(new));
        let to_find = (self.suspects_left().max(1) as f64).ln();
        let tossed = self.tosses_so_far().unwrap_or(0) as f64;
        let toss_cost = if self.wants_own_builds() {
            self.costs.toss_cost()
        } else {
            0.0
        };
        let (model, evidence, posterior) = self.stages[self.active].view();
        // A toss at most doubles the stake.
        let tosses = (-model.risk.log2() - tossed).ceil().max(1.0) / workers as f64;
        // Showing that the rate changed at all takes as much as finding where, and then some.
        let to_confirm = if model.steady {
            0.0
        } else {
            (posterior.same_rate_ratio(evidence) / model.risk).ln()
        };
        let to_learn = to_confirm.max(to_find + 1.0);
        let runs = (OVERHEAD * to_learn / per_run.max(1e-6) / workers as f64).max(1.0);
        let builds = to_find / (workers as f64).ln_1p();
        Some(run_seconds * (runs + builds * self.costs.switch_cost() + tosses * toss_cost))
    }

    /// The tested commits on one side of the likeliest change, oldest first, with their runs.
    pub(super) fn tested_on(&mut self, side: Side) -> Vec<(Index, Tally)> {
        let (_, evidence, posterior) = self.stages[self.active].view();
        let leader = &evidence.classes[posterior.leader];
        let sites = evidence.sites.iter().enumerate();
        let on_side = sites.filter(|(index, site)| {
            site.tally.runs() > 0 && leader.is_within(*index) == (side == Side::New)
        });
        let mut tested: Vec<_> = on_side
            .map(|(_, site)| (evidence.graph.commit(site.node), site.tally))
            .collect();
        tested.sort_unstable_by_key(|&(commit, _)| commit);
        tested
    }

    /// The tested commits on the side that fails less; all of them if nothing changed.
    pub(super) fn passing_commits(&mut self) -> BTreeSet<Index> {
        let (failing, passing) = self.stages[self.active].failing_and_passing_sides();
        let mut passing = self.tested_on(passing);
        if self.conclusion() == Some(Conclusion::NoChange) {
            passing.extend(self.tested_on(failing));
        }
        passing.into_iter().map(|(commit, _)| commit).collect()
    }

    pub fn records(&mut self) -> BTreeMap<Index, Record> {
        let mut records: BTreeMap<Index, Record> = BTreeMap::new();
        for (&commit, &tally) in &self.history.past {
            records.entry(commit).or_default().tally = tally;
        }
        for entry in self.history.counted() {
            let record = records.entry(entry.commit).or_default();
            record.values.extend(entry.value);
            match (self.kinds.failed(&entry.outcome), &entry.outcome) {
                (_, Outcome::Untestable { reason })
                | (None, Outcome::Fail { signature: reason }) => {
                    record.skips += 1;
                    record.skip_reason = Some(reason.clone()).filter(|reason| !reason.is_empty());
                }
                _ => record.tally += entry.tally(),
            }
        }
        for &commit in &self.skipped {
            records.entry(commit).or_default().untestable = true;
        }
        for &(commit, side) in &self.marks {
            records.entry(commit).or_default().side = Some(side);
        }
        // The named commits settle the side of every commit that has all of them, or none.
        let named = match self.conclusion() {
            Some(Conclusion::Found(commit)) => vec![commit],
            Some(Conclusion::Ambiguous(commits)) if commits.len() <= MOST_WALKS => commits,
            _ => Vec::new(),
        };
        let after = Vec::from_iter(named.iter().map(|&it| self.commits.descendants(it)));
        for (&commit, record) in &mut records {
            record.untestable |= record.tally.runs() == 0 && record.skips > 0;
            if record.side.is_none() && !record.untestable {
                let held = after.iter().filter(|it| it[commit as usize]).count();
                record.side = match held {
                    _ if named.is_empty() || !self.is_in_use(commit) => self.proven_side(commit),
                    0 => Some(Side::Old),
                    _ => (held == named.len()).then_some(Side::New),
                };
            }
        }
        records
    }

    fn is_in_use(&self, commit: Index) -> bool {
        let mut stages = self.stages[..=self.active]
            .iter()
            .map(|stage| stage.evidence())
            .rev();
        stages.find_map(|evidence| Some(!evidence.is_barred(evidence.graph.node(commit)?)))
            == Some(true)
    }

    fn proven_side(&mut self, commit: Index) -> Option<Side> {
        let stage = self.stages[..=self.active]
            .iter_mut()
            .rfind(|stage| stage.evidence().graph.node(commit).is_some())?;
        let (model, evidence, posterior) = stage.view();
        let node = evidence
            .graph
            .node(commit)
            .filter(|&node| !evidence.is_barred(node))?;
        let site = evidence.site_index(node)?;
        let contains = evidence.classes[posterior.leader].is_within(site);
        let agreeing: Vec<bool> = evidence
            .classes
            .iter()
            .map(|class| class.is_within(site) == contains)
            .collect();
        let proven = posterior.proves_culprit_among(&agreeing, model, evidence);
        proven.then_some(if contains { Side::New } else { Side::Old })
    }
}
