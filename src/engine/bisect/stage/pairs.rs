//! The commits that a coin compares, to show that the change lies among some suspects.

use super::standing::Stage;
use crate::engine::bisect::model::{Forecast, Node};
use crate::engine::bisect::trial::Pair;
use crate::engine::confirm::Guess;

impl Stage {
    /// The first commit that contains `suspect`, with each of its nearest ancestors, among those
    /// that can stand in for untestable ones. Empty if there are none, or if the suspect is from
    /// before the range.
    pub(super) fn pairs_around(&self, suspect: Node) -> Vec<Pair> {
        let (evidence, graph) = (&self.evidence, &self.evidence.graph);
        if !graph.kind(suspect).is_in_range() {
            return Vec::new();
        }
        // Around several candidates only commits that have run will do, since a toss is no way to
        // find out which others can. A single culprit must beat the nearest, whatever that costs.
        let alike = evidence.lookalikes(evidence.class_of(suspect));
        let takes_untried = evidence.size_of(&alike) == 1 || !evidence.is_exhausted(&alike);
        let can_stand_in = |node| {
            let is_edge = node == graph.tip() || !graph.kind(node).is_in_range();
            let has_run = evidence.tally(node).runs() > 0;
            (takes_untried || is_edge || has_run) && !evidence.is_untestable(node)
        };
        let subject = if can_stand_in(suspect) {
            Some(suspect)
        } else {
            let contains = graph.descendants(&[suspect]);
            graph
                .nodes()
                .find(|&node| contains[node] != 0 && can_stand_in(node))
        };
        let Some(subject) = subject else {
            return Vec::new();
        };
        let (mut parents, others): (Vec<_>, _) =
            graph.parents(subject).partition(|&it| can_stand_in(it));
        parents.extend(self.newest_among(&others, &parents, can_stand_in));
        let pairs = parents.into_iter().map(|parent| Pair {
            commit: graph.commit(subject),
            parent: graph.commit(parent),
        });
        pairs.collect()
    }

    pub fn pairs_around_leader(&mut self) -> Vec<Pair> {
        let (_, evidence, posterior) = self.view();
        let leader = evidence.classes[posterior.leader].likeliest;
        self.pairs_around(leader)
    }

    /// The newest ancestors of `heads` that will do, less those that `known` contain.
    fn newest_among(
        &self,
        heads: &[Node],
        known: &[Node],
        will_do: impl Fn(Node) -> bool,
    ) -> Vec<Node> {
        let mut found = Vec::new();
        if heads.is_empty() {
            return found;
        }
        let graph = &self.evidence.graph;
        let [mut is_wanted, mut is_covered] = [heads, known]
            .map(|nodes| Vec::from_iter(graph.nodes().map(|node| nodes.contains(&node))));
        for node in graph.nodes().rev() {
            if is_wanted[node] && !is_covered[node] && will_do(node) {
                found.push(node);
                is_covered[node] = true;
            }
            for parent in graph.parents(node) {
                is_wanted[parent] |= is_wanted[node];
                is_covered[parent] |= is_covered[node];
            }
        }
        found
    }

    /// What a worker's next block of passes and failures should show, if the leader is the culprit.
    pub fn forecast(&mut self, worker: usize) -> Forecast {
        let (model, evidence, posterior) = self.view();
        Forecast::new(model, evidence, posterior.leader, worker)
    }

    /// What a machine should measure on the two sides of a pair, if the leader is the culprit.
    pub fn guess_of_values(&mut self, pair: Pair, machine: usize) -> Option<Guess> {
        let (_, evidence, posterior) = self.view();
        let (leader, values) = (&evidence.classes[posterior.leader], &posterior.values);
        values
            .as_ref()?
            .guess(leader, evidence.graph.node(pair.commit)?, machine)
    }
}
