//! How likely each commit is to be the culprit before anything has been run.

use super::graph::{Graph, Kind, Node};
use crate::engine::bisect::commits::Commits;
use crate::engine::bisect::plan::Weights;

/// The weight of a commit that cannot be the culprit unless the probe looks at more than the tree.
/// It is not zero, so such a probe costs runs and not the answer.
const SAME_TREE: f64 = 1e-3;

/// The weight of all commits off the paths together, as a share of the suspects'. It is enough to make the
/// stopping rule clear the ones just before the culprit.
const OFF_PATHS: f64 = 0.25;

/// Each 32 pairs of distant commits with the same tree cost a pass over the graph.
const MOST_DISTANT_TWINS: usize = 256;

impl Weights {
    pub(super) fn over(&self, graph: &Graph, commits: &Commits) -> Vec<f64> {
        let factor = |node| {
            let commit = graph.commit(node) as usize;
            self.factors.get(commit).copied().unwrap_or(1.0)
        };
        let mut priors: Vec<f64> = graph.nodes().map(factor).collect();
        if self.pool_trees {
            let cleared = between_twins(graph, commits);
            graph
                .nodes()
                .filter(|&node| cleared[node])
                .for_each(|node| priors[node] *= SAME_TREE);
        }
        let total = |kind| graph.of_kind(kind).map(|node| priors[node]).sum::<f64>();
        let (suspects, off_paths) = (total(Kind::Suspect), total(Kind::OffPaths));
        let (off_paths_scale, typical) = match graph.of_kind(Kind::Suspect).count() {
            0 => (
                1.0,
                off_paths / graph.of_kind(Kind::OffPaths).count() as f64,
            ),
            count => (
                (OFF_PATHS * suspects / off_paths).min(OFF_PATHS),
                suspects / count as f64,
            ),
        };
        for (node, prior) in priors.iter_mut().enumerate() {
            match graph.kind(node) {
                Kind::Old => *prior = 0.0,
                Kind::Boundary | Kind::MergeBase => *prior = typical,
                Kind::OffPaths => *prior *= off_paths_scale,
                Kind::Suspect => {}
            }
        }
        priors
    }
}

/// Commits with the same tree are on the same side of the change, which clears every commit that
/// only one of them contains. A run on either then says as much about the other.
fn between_twins(graph: &Graph, commits: &Commits) -> Vec<bool> {
    let tree = |node| commits.tree(graph.commit(node));
    let mut cleared: Vec<bool> = graph
        .nodes()
        .map(|node| graph.parents(node).any(|parent| tree(parent) == tree(node)))
        .collect();
    let mut by_tree: Vec<Node> = graph.nodes().filter(|&node| !cleared[node]).collect();
    by_tree.sort_unstable_by_key(|&node| (tree(node), node));
    let pairs = by_tree
        .windows(2)
        .filter(|pair| tree(pair[0]) == tree(pair[1]));
    let twins: Vec<Node> = pairs.take(MOST_DISTANT_TWINS).flatten().copied().collect();
    for batch in twins.chunks(64) {
        const FIRST_OF_PAIR: u64 = 0x5555_5555_5555_5555;
        for (cleared, mask) in cleared.iter_mut().zip(graph.ancestors(batch)) {
            *cleared |= (mask ^ (mask >> 1)) & FIRST_OF_PAIR != 0;
        }
    }
    cleared
}
