//! Changing the strides when the oldest commits cannot be tested, or fail in another way.

use std::collections::BTreeSet;

use super::bisection::Bisection;
use super::commits::Index;
use super::plan::Scope;

/// Finding where a failure changes its form costs builds. Past this many, all failures are alike.
const MOST_FORMS: usize = 2;

/// The chance of a change among the testable commits below which the search goes on beyond them.
const UNLIKELY: f64 = 0.05;

impl Bisection {
    /// Returns whether the strides have changed.
    pub(super) fn revise_strides(&mut self) -> bool {
        if !matches!(self.plan.scope, Scope::StepBack { .. }) {
            return false;
        }
        let same_failure = self.plan.is_before_tests.is_some();
        let foreign = if same_failure && self.strides.forms.len() <= MOST_FORMS {
            self.foreign_stops()
        } else {
            BTreeSet::new()
        };
        if foreign != self.strides.foreign {
            self.strides.foreign = foreign;
            return true;
        }
        let Some((below, above)) = self.blocked_stride() else {
            return false;
        };
        // The change may lie just short of the commits that are too old to be tested.
        if above - below > 1 {
            self.strides.stops.push(above.midpoint(below));
            return true;
        }
        if !foreign.contains(&below) {
            return false;
        }
        // If it does not, the other failure may be the same bug in older words.
        let newer = self.probabilities().filter(|&(stop, _)| stop > above);
        let is_flat = newer.map(|(_, chance)| chance).sum::<f64>() < UNLIKELY;
        self.strides.forms.extend(is_flat.then_some(below));
        is_flat
    }

    /// The oldest stop that could be tested, after the untestable one below it.
    fn blocked_stride(&self) -> Option<(Index, Index)> {
        let above = self.oldest_tested()?;
        let below = self.stop_below(above)?;
        let evidence = self.stages[0].evidence();
        let is_blocked = evidence.is_untestable(evidence.graph.node(below)?);
        is_blocked.then_some((below, above))
    }

    fn foreign_stops(&self) -> BTreeSet<Index> {
        let (mut known, mut foreign) = (BTreeSet::new(), BTreeSet::new());
        for (stop, runs) in self.history.failing().rev() {
            let is_trusted = runs.tally.passes > 0 || self.strides.forms.contains(&stop);
            if known.is_empty()
                || is_trusted
                || runs.signatures.iter().any(|kind| known.contains(kind))
            {
                known.extend(&runs.signatures);
            } else {
                foreign.insert(stop);
            }
        }
        foreign
    }

    pub fn stop_below(&self, stop: Index) -> Option<Index> {
        let graph = &self.stages[0].evidence().graph;
        Some(graph.commit(graph.parents(graph.node(stop)?).next()?))
    }

    /// The oldest commit that has passed or failed.
    pub fn oldest_tested(&self) -> Option<Index> {
        let evidence = self.stages[0].evidence();
        let sites = evidence.sites.iter();
        let tested = sites.filter(|site| site.tally.runs() > 0 || site.mark.is_some());
        tested.map(|site| evidence.graph.commit(site.node)).min()
    }
}
