//! A few dozen commits that cut the posterior at every level, found in linear time on any graph.
//!
//! Exact ancestor sums for every commit would be quadratic. So 64 suspects are drawn from the
//! posterior and pushed through the graph as bit masks; one commit is kept for each count of
//! them that it contains; and a second pass weighs the ancestors of just those, exactly.

use crate::engine::bisect::model::{Evidence, Kind, Node};

const DRAWS: usize = 64;

/// How far the posterior may move before the list is drawn again.
const DRIFT: f64 = 0.15;

/// With `--path`, a commit on the paths is tested unless another tells several times as much.
const OFF_PATHS_APPEAL: f64 = 0.2;

#[derive(Clone)]
pub struct Candidate {
    pub node: Node,
    /// The factor on its information: mostly the chance that it can be tested.
    pub appeal: f64,
    /// For each class, the share of its prior that this commit contains.
    pub shares: Vec<f64>,
}

impl Candidate {
    /// Whether it contains some suspects of the chosen classes, but not all.
    pub fn splits(&self, chosen: &[bool]) -> bool {
        let shares = self.shares.iter().zip(chosen).filter(|it| *it.1);
        shares.clone().any(|(&share, _)| share > 0.0)
            && shares.clone().any(|(&share, _)| share < 1.0 - 1e-9)
    }
}

#[derive(Clone, Default)]
pub struct Shortlist {
    /// Commits that are not sites yet.
    pub candidates: Vec<Candidate>,
    revision: u64,
    drawn_from: Vec<f64>,
}

impl Shortlist {
    /// `weights` has one for each class. `ends` are listed along with the likeliest commit of the
    /// leading class, and its parents.
    pub fn refresh(&mut self, evidence: &Evidence, weights: &[f64], leader: usize, ends: &[Node]) {
        let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let shares = Vec::from_iter(weights.iter().map(|weight| weight / total));
        let drift: f64 = shares
            .iter()
            .zip(&self.drawn_from)
            .map(|(a, b)| (a - b).abs())
            .sum();
        if self.revision == evidence.revision && drift < DRIFT {
            return;
        }
        let graph = &evidence.graph;
        let mut appeals = appeals(evidence);
        evidence
            .sites
            .iter()
            .for_each(|site| appeals[site.node] = 0.0);
        let mut by_count: [Option<Node>; DRAWS + 1] = [None; DRAWS + 1];
        let drawn = draw(evidence, &shares);
        for (node, mask) in graph.descendants(&drawn).into_iter().enumerate() {
            let best = &mut by_count[mask.count_ones() as usize];
            if best.is_none_or(|best| appeals[node] > appeals[best]) {
                *best = Some(node);
            }
        }
        let likeliest = evidence.classes[leader].likeliest;
        let mut nodes: Vec<Node> = by_count[1..].iter().flatten().copied().collect();
        nodes.extend(graph.parents(likeliest).chain([likeliest]));
        // To tell a likely commit from those before it takes a run of its parent and no other.
        for same in drawn.chunk_by(|a, b| a == b).filter(|it| it.len() > 1) {
            nodes.extend(graph.parents(same[0]));
        }
        let alike = evidence
            .classes
            .iter()
            .zip(evidence.lookalikes(leader))
            .filter(|(_, alike)| *alike);
        nodes.extend(alike.filter_map(|(class, _)| class.untried).take(4));
        nodes.extend(ends);
        nodes.sort_unstable();
        nodes.dedup();
        nodes.retain(|&node| appeals[node] > 0.0);
        self.candidates.clear();
        for batch in nodes.chunks(64) {
            let weighed = batch.iter().zip(weigh_ancestors(evidence, batch));
            let candidate = |(&node, shares)| Candidate {
                node,
                appeal: appeals[node],
                shares,
            };
            self.candidates.extend(weighed.map(candidate));
        }
        (self.revision, self.drawn_from) = (evidence.revision, shares);
    }
}

/// Suspects at even steps of the posterior, which on a line are its exact quantiles.
fn draw(evidence: &Evidence, shares: &[f64]) -> Vec<Node> {
    let densities = shares.iter().zip(&evidence.classes);
    let densities: Vec<f64> = densities
        .map(|(share, class)| share / class.mass.max(f64::MIN_POSITIVE))
        .collect();
    let mut drawn = Vec::with_capacity(DRAWS);
    let mut reached = 1e-7;
    for node in evidence.graph.nodes() {
        reached += DRAWS as f64 * densities[evidence.class_of(node)] * evidence.graph.prior(node);
        drawn.resize((reached as usize).min(DRAWS), node);
    }
    drawn
}

/// For each of at most 64 heads, the share of each class that it contains.
pub fn weigh_ancestors(evidence: &Evidence, heads: &[Node]) -> Vec<Vec<f64>> {
    let mut shares = vec![vec![0.0; evidence.classes.len()]; heads.len()];
    let masks = evidence.graph.ancestors(heads);
    let mut stretch = 0.0;
    for (node, &mask) in masks.iter().enumerate() {
        stretch += evidence.graph.prior(node);
        let class = evidence.class_of(node);
        // Neighbours mostly share their mask and class, so they are added as one.
        if stretch == 0.0
            || masks.get(node + 1) == Some(&mask) && evidence.class_of(node + 1) == class
        {
            continue;
        }
        let share = std::mem::take(&mut stretch) / evidence.classes[class].mass;
        let mut heads_left = mask;
        while heads_left != 0 {
            shares[heads_left.trailing_zeros() as usize][class] += share;
            heads_left &= heads_left - 1;
        }
    }
    shares
}

/// Untestable commits come in stretches, so the chance of one fades with the distance from a
/// known stretch, the more slowly the longer that stretch is.
fn appeals(evidence: &Evidence) -> Vec<f64> {
    let graph = &evidence.graph;
    let by_kind = |node| {
        if graph.kind(node) == Kind::OffPaths {
            OFF_PATHS_APPEAL
        } else {
            1.0
        }
    };
    let mut appeals: Vec<f64> = graph.nodes().map(by_kind).collect();
    let known = evidence.known_testability();
    let groups: Vec<_> = known.chunk_by(|a, b| a.1 == b.1).collect();
    for (place, stretch) in groups.iter().enumerate().filter(|(_, group)| !group[0].1) {
        let (first, last) = (stretch[0].0, stretch[stretch.len() - 1].0);
        let reach = (last - first) as f64 + 4.0;
        let testable = |distance: usize, room: usize| {
            1.0 - reach / (reach + distance as f64) * (1.0 - distance as f64 / room as f64)
        };
        let before = place.checked_sub(1).map_or(0, |earlier| {
            groups[earlier][groups[earlier].len() - 1].0 + 1
        });
        let after = groups
            .get(place + 1)
            .map_or(graph.len(), |later| later[0].0);
        (before..first)
            .for_each(|node| appeals[node] *= testable(first - node, first - before + 1));
        (last + 1..after).for_each(|node| appeals[node] *= testable(node - last, after - last));
        for pair in stretch.windows(2) {
            let (left, right) = (pair[0].0, pair[1].0);
            for (node, appeal) in appeals.iter_mut().enumerate().take(right).skip(left + 1) {
                *appeal *= 0.2 * (node - left).min(right - node) as f64 / reach;
            }
        }
        stretch.iter().for_each(|&(node, _)| appeals[node] = 0.0);
    }
    appeals
}
