//! The commits to try when no old end is known: ever longer strides down the first parents.

use super::commits::{Commits, Index, Role};
use super::prior::Weights;
use super::search::{Bisection, Scope};

const STRIDE_GROWTH: Index = 4;

/// Each stride is this much less likely to hold the change than the one before, so the search
/// steps back only as far as the runs send it. Far back, a probe often fails for other reasons.
const FADE: f64 = 0.5;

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

/// The ends, and the commits at which strides end. Each stands for all down to the next.
pub(super) fn first_rungs(commits: &Commits) -> Vec<Index> {
    let strides = std::iter::successors(Some(1), |far: &Index| far.checked_mul(STRIDE_GROWTH));
    let rungs = strides.map_while(|distance| commits.tip().checked_sub(distance));
    rungs.chain([0, commits.tip()]).collect()
}

impl Bisection {
    /// A rung to add. Where a stride ends among commits that are too old to be tested, the change
    /// may lie just short of them, so the stride is halved until their edge is found.
    pub(super) fn missing_rung(&self) -> Option<Index> {
        let Scope::Ladder { .. } = self.plan.scope else {
            return None;
        };
        let above = self.oldest_tested()?;
        let below = self.rung_below(above)?;
        let evidence = self.stages[0].evidence();
        let is_blocked = evidence.is_untestable(evidence.graph.node(below)?);
        (is_blocked && above - below > 1).then(|| above.midpoint(below))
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
