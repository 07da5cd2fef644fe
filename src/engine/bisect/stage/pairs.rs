//! The commits that a coin compares, to show that the change lies among some suspects.

use super::standing::Stage;
use crate::engine::bisect::model::{Forecast, Node};
use crate::engine::bisect::trial::Pair;
use crate::engine::confirm::Guess;

impl Stage {
    /// The suspect with each of its parents. For an untestable commit, the nearest that have run
    /// stand in: a toss is no way to find out which others can. Empty if there are none, or if the
    /// suspect is from before the range.
    pub(super) fn pairs_around(&self, suspect: Node) -> Vec<Pair> {
        let (evidence, graph) = (&self.evidence, &self.evidence.graph);
        if !graph.kind(suspect).is_in_range() {
            return Vec::new();
        }
        let Some(subject) = self.first_testable_from(suspect) else {
            return Vec::new();
        };
        let is_testable = |&node: &Node| subject == suspect && !evidence.is_untestable(node);
        let (mut parents, others): (Vec<_>, _) = graph.parents(subject).partition(is_testable);
        parents.extend(self.last_run_before(&others, &parents));
        let pairs = parents.into_iter().map(|parent| Pair {
            commit: graph.commit(subject),
            parent: graph.commit(parent),
        });
        pairs.collect()
    }

    fn first_testable_from(&self, suspect: Node) -> Option<Node> {
        if !self.evidence.is_untestable(suspect) {
            return Some(suspect);
        }
        let graph = &self.evidence.graph;
        let contains = graph.descendants(&[suspect]);
        (graph.nodes()).find(|&node| contains[node] != 0 && self.can_stand_in(node))
    }

    /// The newest commits in `heads` that can stand in for them, less what `known` contain.
    fn last_run_before(&self, heads: &[Node], known: &[Node]) -> Vec<Node> {
        let mut found = Vec::new();
        if heads.is_empty() {
            return found;
        }
        let graph = &self.evidence.graph;
        let [mut is_wanted, mut is_covered] = [heads, known]
            .map(|nodes| Vec::from_iter(graph.nodes().map(|node| nodes.contains(&node))));
        for node in graph.nodes().rev() {
            if is_wanted[node] && !is_covered[node] && self.can_stand_in(node) {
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

    /// Whether it has run, or lies at the edge of the range and may.
    fn can_stand_in(&self, node: Node) -> bool {
        let (evidence, graph) = (&self.evidence, &self.evidence.graph);
        let is_edge = node == graph.tip() || !graph.kind(node).is_in_range();
        (is_edge || evidence.tally(node).runs() > 0) && !evidence.is_untestable(node)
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
        (values.as_ref()?).guess(leader, evidence.graph.node(pair.commit)?, machine)
    }
}
