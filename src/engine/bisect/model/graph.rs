//! The commits that one stage of a search chooses among, and who descends from whom.

use crate::engine::bisect::commits::{Commits, Index, Role};
use crate::engine::bisect::plan::{Stretch, Weights};

/// No hint may rule a commit out.
const LEAST_HINT: f64 = 1e-9;

/// A commit's place in a [`Graph`]. Parents come before children.
pub type Node = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An end that is taken to be from before the change.
    Old,
    /// A parent from outside the range. It stands for "the change was there already", so that the
    /// stopping rule has to clear it before it blames its child.
    Boundary,
    MergeBase,
    Suspect,
    /// In the range, but not on the paths that the user named.
    OffPaths,
}

impl Kind {
    pub fn is_in_range(self) -> bool {
        matches!(self, Self::Suspect | Self::OffPaths)
    }
}

#[derive(Clone)]
pub struct Graph {
    /// Sorted, so that a commit's node can be found by halving.
    commits: Vec<Index>,
    kinds: Vec<Kind>,
    priors: Vec<f64>,
    /// The factor that hints have put on each prior; empty if they have put none.
    hints: Vec<f64>,
    /// Whether an old end or a merge base is among the node's ancestors.
    anchored: Vec<bool>,
    parents: Vec<u32>,
    parent_ends: Vec<u32>,
}

impl Graph {
    pub fn whole(commits: &Commits, weights: &Weights) -> Self {
        Self::build(commits, weights, commits.indices().collect(), None, |_| {
            usize::MAX
        })
    }

    /// The first-parent chain of the new end.
    pub fn mainline(commits: &Commits, weights: &Weights) -> Self {
        let mut members: Vec<Index> = commits
            .indices()
            .filter(|&commit| commits.role(commit) == Role::Old)
            .collect();
        members.extend(commits.first_parents(commits.tip()));
        Self::build(commits, weights, members, None, |_| 1)
    }

    /// Some commits of a line, each taken as the child of the one before.
    pub fn strides(commits: &Commits, weights: &Weights, stops: Vec<Index>) -> Self {
        let graph = Self::build(commits, weights, stops, None, |_| 1);
        Self {
            parents: (0..graph.tip() as u32).collect(),
            parent_ends: (0..graph.len() as u32).collect(),
            ..graph
        }
    }

    /// A part of the range, or of its mainline.
    pub fn stretch(commits: &Commits, weights: &Weights, stretch: Stretch, mainline: bool) -> Self {
        let before = stretch
            .old
            .map_or(vec![false; commits.len()], |old| commits.ancestors(old));
        let followed = |commit: Index| match before[commit as usize] {
            true => 0,
            false if mainline => 1,
            false => usize::MAX,
        };
        let mut is_member = vec![false; commits.len()];
        is_member[stretch.new as usize] = true;
        for commit in (0..=stretch.new).rev() {
            for &parent in commits.parents(commit).iter().take(followed(commit)) {
                is_member[parent as usize] |= is_member[commit as usize];
            }
        }
        let members = commits
            .indices()
            .filter(|&commit| is_member[commit as usize]);
        Self::build(
            commits,
            weights,
            members.chain(stretch.old).collect(),
            stretch.old,
            followed,
        )
    }

    /// A merge and the first-parent chains that it brought in. Its first parent is the old end.
    pub fn inside_merge(commits: &Commits, weights: &Weights, merge: Index) -> Self {
        let parents = commits.parents(merge);
        let before = commits.ancestors(parents[0]);
        let mut members = vec![merge, parents[0]];
        for &side in &parents[1..] {
            for commit in commits.first_parents(side) {
                members.push(commit);
                if before[commit as usize] {
                    break;
                }
            }
        }
        let followed = |commit| match commit {
            _ if commit == merge => usize::MAX,
            _ => usize::from(!before[commit as usize]),
        };
        Self::build(commits, weights, members, Some(parents[0]), followed)
    }

    /// `followed` says how many of a commit's parents are edges; 0 puts it outside the range.
    fn build(
        commits: &Commits,
        weights: &Weights,
        mut members: Vec<Index>,
        inner_old: Option<Index>,
        followed: impl Fn(Index) -> usize,
    ) -> Self {
        members.sort_unstable();
        members.dedup();
        let kind = |commit: Index| match commits.role(commit) {
            _ if Some(commit) == inner_old => Kind::Old,
            Role::Old => Kind::Old,
            Role::MergeBase if inner_old.is_none() => Kind::MergeBase,
            role if !role.in_range() || followed(commit) == 0 => Kind::Boundary,
            _ if weights.is_off_paths(commit) => Kind::OffPaths,
            _ => Kind::Suspect,
        };
        let mut anchored = vec![false; commits.len()];
        for commit in commits.indices() {
            let is_end = matches!(kind(commit), Kind::Old | Kind::MergeBase);
            anchored[commit as usize] = inner_old.map_or(is_end, |old| commit == old)
                || commits
                    .parents(commit)
                    .iter()
                    .any(|&parent| anchored[parent as usize]);
        }
        let mut graph = Self {
            kinds: members.iter().map(|&commit| kind(commit)).collect(),
            anchored: members
                .iter()
                .map(|&commit| anchored[commit as usize])
                .collect(),
            priors: Vec::new(),
            hints: Vec::new(),
            parents: Vec::new(),
            parent_ends: Vec::with_capacity(members.len()),
            commits: members,
        };
        for node in graph.nodes() {
            let commit = graph.commit(node);
            for &parent in commits.parents(commit).iter().take(followed(commit)) {
                graph
                    .parents
                    .extend(graph.node(parent).map(|parent| parent as u32));
            }
            graph.parent_ends.push(graph.parents.len() as u32);
        }
        graph.priors = weights.over(&graph, commits);
        graph
    }

    pub fn len(&self) -> usize {
        self.commits.len()
    }

    pub fn nodes(&self) -> std::ops::Range<Node> {
        0..self.len()
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = Node> {
        self.nodes().filter(move |&node| self.kinds[node] == kind)
    }

    /// The new end.
    pub fn tip(&self) -> Node {
        self.len() - 1
    }

    pub fn commit(&self, node: Node) -> Index {
        self.commits[node]
    }

    pub fn node(&self, commit: Index) -> Option<Node> {
        let direct = self
            .commits
            .get(commit as usize)
            .filter(|&&found| found == commit);
        direct
            .map(|_| commit as Node)
            .or_else(|| self.commits.binary_search(&commit).ok())
    }

    pub fn kind(&self, node: Node) -> Kind {
        self.kinds[node]
    }

    /// Proportional to the chance that the node is the culprit, before any run.
    pub fn prior(&self, node: Node) -> f64 {
        self.priors[node]
    }

    /// Multiplies the suspects' priors by a factor for each commit, and keeps their sum. A merge
    /// that is searched inside earned its factor from its branch, so it gets the lowest one.
    pub fn add_hints(&mut self, factors: &[f64], is_inside_merge: bool) {
        if factors.is_empty() {
            return;
        }
        let suspects = Vec::from_iter(self.nodes().filter(|&node| self.kind(node).is_in_range()));
        self.hints = vec![1.0; self.len()];
        for &node in &suspects {
            self.hints[node] = factors[self.commit(node) as usize].max(LEAST_HINT);
        }
        if is_inside_merge {
            let (merge, hints) = (self.tip(), suspects.iter().map(|&node| self.hints[node]));
            self.hints[merge] = hints.fold(f64::MAX, f64::min);
        }
        let (mut plain, mut hinted) = (0.0, 0.0);
        for &node in &suspects {
            plain += self.priors[node];
            hinted += self.priors[node] * self.hints[node];
        }
        for node in suspects {
            self.hints[node] *= plain / hinted;
            self.priors[node] *= self.hints[node];
        }
    }

    pub fn has_hints(&self) -> bool {
        !self.hints.is_empty()
    }

    pub fn drop_hints(&mut self) {
        for (prior, hint) in self.priors.iter_mut().zip(std::mem::take(&mut self.hints)) {
            *prior /= hint;
        }
    }

    pub fn set_prior(&mut self, node: Node, prior: f64) {
        self.priors[node] = prior;
    }

    pub fn parents(&self, node: Node) -> impl Iterator<Item = Node> {
        let start = if node == 0 {
            0
        } else {
            self.parent_ends[node - 1]
        };
        self.parents[start as usize..self.parent_ends[node] as usize]
            .iter()
            .map(|&p| p as Node)
    }

    pub fn children(&self, node: Node) -> impl Iterator<Item = Node> {
        (node + 1..self.len()).filter(move |&it| self.parents(it).any(|parent| parent == node))
    }

    /// For each node, bit `i` says that it is `heads[i]` or an ancestor of it. At most 64 heads.
    pub fn ancestors(&self, heads: &[Node]) -> Vec<u64> {
        let mut masks = self.seeded(heads);
        for node in (0..=heads.iter().copied().max().unwrap_or(0)).rev() {
            let mask = masks[node];
            if mask != 0 {
                self.parents(node).for_each(|parent| masks[parent] |= mask);
            }
        }
        masks
    }

    /// For each node, bit `i` says that it is `roots[i]` or descends from it. At most 64 roots.
    pub fn descendants(&self, roots: &[Node]) -> Vec<u64> {
        let mut masks = self.seeded(roots);
        for node in roots.iter().copied().min().unwrap_or(0)..self.len() {
            masks[node] = self
                .parents(node)
                .fold(masks[node], |mask, parent| mask | masks[parent]);
        }
        masks
    }

    /// Whether the node starts a history of its own, which the range merges into that of its old end.
    pub fn is_imported_root(&self, node: Node) -> bool {
        self.parents(node).next().is_none() && !self.anchored[node] && self.anchored[self.tip()]
    }

    /// The nodes that descend from `boundary` and from no old end: a branch that forked earlier.
    pub fn stray_branch(&self, boundary: Node) -> Vec<Node> {
        let descends = self.descendants(&[boundary]);
        self.nodes()
            .filter(|&node| descends[node] != 0 && !self.anchored[node])
            .collect()
    }

    fn seeded(&self, nodes: &[Node]) -> Vec<u64> {
        let mut masks = vec![0; self.len()];
        nodes
            .iter()
            .enumerate()
            .for_each(|(bit, &node)| masks[node] |= 1 << bit);
        masks
    }
}
