//! The commits that a coin compares, to show that the change lies among some suspects.

use std::collections::BTreeSet;

use super::standing::Stage;
use crate::engine::bisect::graph::{Kind, Node};
use crate::engine::bisect::trial::Pair;
use crate::engine::confirm::Guess;

impl Stage {
    /// The first testable commit that contains `suspect`, with each of its nearest testable
    /// ancestors. Empty if there are none, or if the suspect is from before the range.
    pub(super) fn pairs_around(&self, suspect: Node) -> Vec<Pair> {
        let (evidence, graph) = (self.evidence(), &self.evidence().graph);
        if !matches!(graph.kind(suspect), Kind::Suspect | Kind::OffPaths) {
            return Vec::new();
        }
        let mut subject = Some(suspect);
        if evidence.is_untestable(suspect) {
            let contains = graph.descendants(&[suspect]);
            subject = graph
                .nodes()
                .find(|&node| contains[node] != 0 && !evidence.is_untestable(node));
        }
        let (mut waiting, mut seen) = (Vec::from_iter(subject), BTreeSet::new());
        let mut pairs = Vec::new();
        while let Some((node, subject)) = waiting.pop().zip(subject) {
            for parent in graph.parents(node).filter(|&parent| seen.insert(parent)) {
                match evidence.is_untestable(parent) {
                    true => waiting.push(parent),
                    false => pairs.push(Pair {
                        commit: graph.commit(subject),
                        parent: graph.commit(parent),
                    }),
                }
            }
        }
        pairs
    }

    /// What the two sides should show if the change lies between them.
    pub fn guess(&mut self, pair: Pair, machine: usize) -> Option<Guess> {
        let (model, evidence, posterior) = self.view();
        let (commit, parent) = (
            evidence.graph.node(pair.commit)?,
            evidence.graph.node(pair.parent)?,
        );
        let contains = |node, class: usize| {
            evidence
                .site_index(node)
                .map(|site| evidence.classes[class].is_within(site))
        };
        let leads = contains(commit, posterior.leader) != Some(false)
            && contains(parent, posterior.leader) != Some(true);
        let class = if leads {
            posterior.leader
        } else {
            evidence.class_of(commit)
        };
        match &posterior.values {
            Some(values) => values.guess(&evidence.classes[class], commit, machine),
            None => {
                let (control, subject) = model.in_time_order(posterior.classes[class].rates);
                // A failure must never count against the side that should fail more.
                ((subject > control) != model.fix).then_some(Guess::Rates { control, subject })
            }
        }
    }
}
