//! Dismissing a worker that is unlike the others, and runs that check a conclusion.

use super::bisection::{Bisection, Conclusion};
use super::commits::Index;
use super::evidence::Side;
use super::graph::Node;
use super::trial::Trial;
use super::worker_comparison::{self, Crowding};
use crate::engine::search::Request;

impl Bisection {
    pub(super) fn is_dismissed(&self, worker: usize) -> bool {
        self.dismissed.iter().any(|odd| odd.worker == worker)
    }

    pub(super) fn compare_workers(&mut self) {
        let entries = self.history.entries().len();
        if self.history.workers.len() < 2 || entries < self.next_comparison {
            return;
        }
        // A comparison reads the whole history, so they grow rarer as it grows.
        self.next_comparison = entries + entries / 32;
        if let Some(odd) = worker_comparison::odd_worker(&self.history) {
            self.history
                .leave_out(|entry| entry.worker == Some(odd.worker));
            self.dismissed.push(odd);
            // Its runs were in the experiments too.
            self.stakes = std::mem::take(&mut self.stakes).all_lost();
            self.rebuild();
        }
    }

    /// The commits that the conclusion rests on, where that is on one other worker's word. A coin
    /// deals the workers to both sides, so a confirmed commit needs none.
    fn wanting_a_second_worker(&mut self, worker: usize) -> Vec<Index> {
        let (conclusion, (old, new)) = (self.conclusion(), self.estimated_rates());
        if self.confirmation().is_some() || self.plan.question.measure.is_some() {
            return Vec::new();
        }
        let (stage, history) = (&self.stages[self.active], &self.history);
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
                worker_comparison::needs_second_worker(history, graph.commit(node), rates, worker)
            });
            wanted.extend(doubted.map(|(node, _)| node));
        } else if conclusion == Some(Conclusion::NoChange) {
            let ends = stage
                .ends(Side::Old)
                .iter()
                .take(1)
                .chain(stage.ends(Side::New));
            wanted.extend(ends.filter(|&&end| {
                worker_comparison::needs_second_opinion(history, graph.commit(end), worker)
            }));
        }
        wanted.retain(|&node| !stage.evidence().is_untestable(node));
        wanted.into_iter().map(|node| graph.commit(node)).collect()
    }

    /// Once the search is concluded: the tested commits that should not fail at all, if they fail
    /// so often in parallel that it is worth seeing whether they do on their own.
    pub(super) fn wanting_a_run_alone(&mut self) -> Vec<Index> {
        if self.history.workers.len() < 2 || self.conclusion().is_none() {
            return Vec::new();
        }
        let passing = self.passing_commits();
        let on_passing = || {
            self.history
                .entries()
                .iter()
                .filter(|entry| passing.contains(&entry.commit))
        };
        let failed_check = on_passing().any(|entry| !entry.counts && entry.tally().runs() == 0);
        if failed_check || !Crowding::of(on_passing()).is_worth_a_run_alone() {
            return Vec::new();
        }
        passing.into_iter().collect()
    }

    /// Runs that come after the conclusion, to check the workers that it rests on.
    pub(super) fn propose_check(
        &mut self,
        request: &Request<'_, Trial>,
        worker: usize,
    ) -> Option<Index> {
        let wanted = match request.machine {
            Some(_) if request.workers > 1 => self.wanting_a_second_worker(worker),
            None if request.pending.is_empty() => self.wanting_a_run_alone(),
            _ => Vec::new(),
        };
        let current = request
            .current
            .map(|trial| &trial.commit)
            .filter(|current| wanted.contains(current));
        current
            .or(wanted.get(worker % wanted.len().max(1)))
            .copied()
    }
}
