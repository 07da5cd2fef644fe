//! The commits that a coin compares, to show that the change lies among some suspects.

use std::collections::BTreeSet;

use super::standing::Stage;
use crate::engine::bisect::model::{Forecast, Node};
use crate::engine::bisect::trial::Pair;
use crate::engine::confirm::Guess;

impl Stage {
    /// The first testable commit that contains `suspect`, with each of its nearest testable
    /// ancestors. Empty if there are none, or if the suspect is from before the range.
    pub(super) fn pairs_around(&self, suspect: Node) -> Vec<Pair> {
        let (evidence, graph) = (&self.evidence, &self.evidence.graph);
        if !graph.kind(suspect).is_in_range() {
            return Vec::new();
        }
        let Some(subject) = self.first_testable_from(suspect) else {
            return Vec::new();
        };
        let (mut waiting, mut seen, mut pairs) = (vec![subject], BTreeSet::new(), Vec::new());
        while let Some(node) = waiting.pop() {
            for parent in graph.parents(node).filter(|&parent| seen.insert(parent)) {
                if evidence.is_untestable(parent) {
                    waiting.push(parent);
                } else {
                    pairs.push(Pair {
                        commit: graph.commit(subject),
                        parent: graph.commit(parent),
                    });
                }
            }
        }
        pairs
    }

    fn first_testable_from(&self, suspect: Node) -> Option<Node> {
        let evidence = &self.evidence;
        if !evidence.is_untestable(suspect) {
            return Some(suspect);
        }
        let contains = evidence.graph.descendants(&[suspect]);
        let mut nodes = evidence.graph.nodes();
        nodes.find(|&node| contains[node] != 0 && !evidence.is_untestable(node))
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
