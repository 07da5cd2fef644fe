//! Acting on what `crew` finds: dismissing a worker, and runs that check a conclusion.

use super::commits::Index;
use super::evidence::Side;
use super::graph::Node;
use super::search::{Bisection, Conclusion};
use super::worker_comparison::{self, Crowding};
use crate::engine::search::Request;

impl Bisection {
    pub(super) fn is_dismissed(&self, runner: usize) -> bool {
        self.dismissed.iter().any(|oddity| oddity.runner == runner)
    }

    pub(super) fn compare_workers(&mut self) {
        let entries = self.ledger.entries.len();
        if self.ledger.runners.len() < 2 || entries < self.next_comparison {
            return;
        }
        // A comparison reads the whole ledger, so they grow rarer as it grows.
        self.next_comparison = entries + entries / 32;
        if let Some(oddity) = worker_comparison::odd_worker(&self.ledger) {
            let own = self
                .ledger
                .entries
                .iter_mut()
                .filter(|entry| entry.runner == Some(oddity.runner));
            own.for_each(|entry| entry.counts = false);
            self.dismissed.push(oddity);

            self.rebuild();
        }
    }

    /// The commits that the conclusion rests on, where that is on one other worker's word.
    fn wanting_a_witness(&mut self, runner: usize) -> Vec<Index> {
        let (conclusion, (old, new)) = (self.conclusion(), self.estimated_rates());
        let (stage, ledger) = (&self.stages[self.active], &self.ledger);
        let graph = &stage.evidence().graph;
        let mut wanted: Vec<Node> = Vec::new();
        if let Some(Conclusion::Found(culprit)) = conclusion
            && let Some(culprit) = graph.node(culprit)
        {
            let sides = graph
                .parents(culprit)
                .map(|parent| (parent, (old, new)))
                .chain([(culprit, (new, old))]);
            let doubted = sides.filter(|&(node, rates)| {
                worker_comparison::needs_witness(ledger, graph.commit(node), rates, runner)
            });
            wanted.extend(doubted.map(|(node, _)| node));
        } else if conclusion == Some(Conclusion::NoChange) {
            let ends = stage
                .ends(Side::Old)
                .iter()
                .take(1)
                .chain(stage.ends(Side::New));
            wanted.extend(ends.filter(|&&end| {
                worker_comparison::needs_second_opinion(ledger, graph.commit(end), runner)
            }));
        }
        wanted.retain(|&node| !stage.evidence().is_untestable(node));
        wanted.into_iter().map(|node| graph.commit(node)).collect()
    }

    /// Once the search is concluded: the tested commits that should not fail at all, if they fail
    /// so often in parallel that it is worth seeing whether they do on their own.
    pub(super) fn wanting_a_run_alone(&mut self) -> Vec<Index> {
        if self.conclusion().is_none() || !self.ledger.entries.iter().any(|entry| entry.crowded) {
            return Vec::new();
        }
        let calm = self.calm_commits();
        let on_calm = || {
            self.ledger
                .entries
                .iter()
                .filter(|entry| calm.contains(&entry.commit))
        };
        let failed_check = on_calm().any(|entry| !entry.counts && entry.tally().runs() == 0);
        if failed_check || !Crowding::of(on_calm()).is_worth_a_run_alone() {
            return Vec::new();
        }
        calm.into_iter().collect()
    }

    /// Runs that come after the conclusion, to check the workers that it rests on.
    pub(super) fn propose_check(
        &mut self,
        request: &Request<'_, Index>,
        runner: usize,
    ) -> Option<Index> {
        let wanted = match request.machine {
            Some(_) if request.workers > 1 => self.wanting_a_witness(runner),
            None if request.pending.is_empty() => self.wanting_a_run_alone(),
            _ => Vec::new(),
        };
        let current = request.current.filter(|current| wanted.contains(current));
        current
            .or(wanted.get(runner % wanted.len().max(1)))
            .copied()
    }
}
