//! The commits to try when no old end is known: ever longer strides down the first parents.

use std::collections::BTreeSet;

use super::commits::{Commits, Index, Role};
use super::prior::Weights;
use super::search::{Bisection, Scope};

const STRIDE_GROWTH: Index = 4;

/// Each stride is this much less likely to hold the change than the one before, so the search
/// steps back only as far as the runs send it. Far back, a probe often fails for other reasons.
const FADE: f64 = 0.5;

/// Finding where a failure changes its form costs builds. Past this many, all failures are alike.
const MOST_FORMS: usize = 2;

/// The chance of a change among the testable commits below which the search goes on beyond them.
const UNLIKELY: f64 = 0.05;

/// The commits of `chain`, which has raw ids, newest first. The oldest is the old end.
pub fn ladder(chain: &[Vec<u8>]) -> (Commits, Weights) {
    let (mut commits, mut weights) = (Commits::default(), Weights::default());
    for (distance, id) in chain.iter().enumerate().rev() {
        match commits.len() {
            0 if distance == 0 => commits.push(id, 0, Role::Shallow, &[]),
            0 => commits.push(id, 0, Role::Old, &[]),
            _ => commits.push(id, 0, Role::InRange, &[commits.tip()]),
        };
        let stride = (distance as Index).max(STRIDE_GROWTH).ilog(STRIDE_GROWTH);
        weights.factors.push(FADE.powi(stride as i32));
    }
    (commits, weights)
}

/// What stepping back has made of the runs so far.
pub(super) struct Ladder {
    /// Each stands for all commits down to the next.
    pub rungs: Vec<Index>,
    /// Rungs that only fail in another way than newer ones, as where the test does not exist yet.
    /// They count as untestable.
    pub foreign: BTreeSet<Index>,
    /// Commits whose failure is taken for an older form of the same one.
    forms: Vec<Index>,
}

impl Ladder {
    pub fn new(commits: &Commits) -> Self {
        let strides = std::iter::successors(Some(1), |far: &Index| far.checked_mul(STRIDE_GROWTH));
        let rungs = strides.map_while(|distance| commits.tip().checked_sub(distance));
        Self {
            rungs: rungs.chain([0, commits.tip()]).collect(),
            foreign: BTreeSet::new(),
            forms: Vec::new(),
        }
    }
}

impl Bisection {
    /// Returns whether the ladder has changed.
    pub(super) fn mend_ladder(&mut self) -> bool {
        let Scope::Ladder { same_failure, .. } = self.plan.scope else {
            return false;
        };
        let foreign = match same_failure && self.ladder.forms.len() <= MOST_FORMS {
            true => self.foreign_rungs(),
            false => BTreeSet::new(),
        };
        if foreign != self.ladder.foreign {
            self.ladder.foreign = foreign;
            return true;
        }
        let Some((below, above)) = self.blocked_stride() else {
            return false;
        };
        // The change may lie just short of the commits that are too old to be tested.
        if above - below > 1 {
            self.ladder.rungs.push(above.midpoint(below));
            return true;
        }
        if !foreign.contains(&below) {
            return false;
        }
        // If it does not, the other failure may be the same bug in older words.
        let newer = self.probabilities().filter(|&(rung, _)| rung > above);
        let is_flat = newer.map(|(_, chance)| chance).sum::<f64>() < UNLIKELY;
        self.ladder.forms.extend(is_flat.then_some(below));
        is_flat
    }

    /// The oldest rung that could be tested, after the untestable one below it.
    fn blocked_stride(&self) -> Option<(Index, Index)> {
        let above = self.oldest_tested()?;
        let below = self.rung_below(above)?;
        let evidence = self.stages[0].evidence();
        let is_blocked = evidence.is_untestable(evidence.graph.node(below)?);
        is_blocked.then_some((below, above))
    }

    fn foreign_rungs(&self) -> BTreeSet<Index> {
        let passes = self
            .ledger
            .counted()
            .filter(|entry| entry.tally().passes > 0);
        let mut trusted: BTreeSet<Index> = passes.map(|entry| entry.commit).collect();
        trusted.extend(&self.ladder.forms);
        let (mut known, mut foreign) = (BTreeSet::new(), BTreeSet::new());
        for (rung, signatures) in self.ledger.signatures().into_iter().rev() {
            if known.is_empty() || trusted.contains(&rung) || !known.is_disjoint(&signatures) {
                known.extend(signatures);
            } else {
                foreign.insert(rung);
            }
        }
        foreign
    }

    pub fn rung_below(&self, rung: Index) -> Option<Index> {
        let graph = &self.stages[0].evidence().graph;
        Some(graph.commit(graph.parents(graph.node(rung)?).next()?))
    }

    /// The oldest commit that has passed or failed.
    pub fn oldest_tested(&self) -> Option<Index> {
        let evidence = self.stages[0].evidence();
        let sites = evidence.sites.iter();
        let tested = sites.filter(|site| site.tally.runs() > 0 || site.mark.is_some());
        tested.map(|site| evidence.graph.commit(site.node)).min()
    }
}
