//! The results so far, and the classes of suspects that every tested commit treats alike.
//!
//! A class has one likelihood, so the work per run follows the number of tested commits and not
//! the size of the range.

use std::collections::BTreeMap;

use super::graph::{Graph, Kind, Node};
use crate::engine::stats::Tally;

/// After this many untestable runs in a row, a commit that could be tested before is given up.
const LONGEST_STREAK: u32 = 40;

/// Which side of the change a commit is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

/// A commit that has been run, is being run, or was marked. Its place in the list is its site.
#[derive(Clone, Debug, Default)]
pub struct Tested {
    pub node: Node,
    pub tally: Tally,
    pub skips: u32,
    /// Untestable runs since the last usable one.
    streak: u32,
    pub mark: Option<Side>,
}

impl Tested {
    pub fn attempts(&self) -> u64 {
        self.tally.runs() + u64::from(self.skips)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Class {
    /// The sum of its members' priors.
    pub mass: f64,
    pub size: usize,
    /// The member with the highest prior.
    pub likeliest: Node,
    /// A member that has not been tried and may be testable.
    pub untried: Option<Node>,
    /// The runs on commits that contain the members.
    pub after: Tally,
    /// Ruled out by a certain mark.
    pub excluded: bool,
    /// A bit for each site: whether it contains the members.
    within: Vec<u64>,
    /// Differs between classes that results from before the search tell apart.
    past: u64,
}

impl Class {
    pub fn is_within(&self, site: usize) -> bool {
        self.within[site / 64] >> (site % 64) & 1 == 1
    }

    pub fn is_possible(&self) -> bool {
        self.size > 0 && !self.excluded
    }
}

/// One measured number.
#[derive(Clone, Copy)]
pub struct Sample {
    pub value: f64,
    pub machine: usize,
    pub node: Node,
    site: usize,
}

impl Sample {
    /// Whether its commit contains the members of the class.
    pub fn is_after(&self, class: &Class) -> bool {
        class.is_within(self.site)
    }
}

#[derive(Clone)]
pub struct Evidence {
    pub graph: Graph,
    pub sites: Vec<Tested>,
    pub classes: Vec<Class>,
    pub total: Tally,
    /// Changes whenever the classes do, or what can be tested.
    pub revision: u64,
    samples: Vec<Sample>,
    site_of: BTreeMap<Node, usize>,
    class_of: Vec<u32>,
    /// Nodes that must not be run, whatever their results were.
    barred: Vec<bool>,
}

impl Evidence {
    pub fn new(graph: Graph) -> Self {
        let mut evidence = Self {
            sites: Vec::new(),
            classes: vec![Class::default()],
            total: Tally::default(),
            revision: 0,
            samples: Vec::new(),
            site_of: BTreeMap::new(),
            class_of: vec![0; graph.len()],
            barred: vec![false; graph.len()],
            graph,
        };
        evidence.recount();
        evidence
    }

    pub fn class_of(&self, node: Node) -> usize {
        self.class_of[node] as usize
    }

    pub fn site_index(&self, node: Node) -> Option<usize> {
        self.site_of.get(&node).copied()
    }

    pub fn site(&self, node: Node) -> Option<&Tested> {
        self.site_index(node).map(|index| &self.sites[index])
    }

    pub fn tally(&self, node: Node) -> Tally {
        self.site(node).map(|site| site.tally).unwrap_or_default()
    }

    pub fn is_barred(&self, node: Node) -> bool {
        self.barred[node]
    }

    pub fn is_untestable(&self, node: Node) -> bool {
        self.barred[node]
            || self.site(node).is_some_and(|site| {
                site.streak
                    >= if site.tally.runs() == 0 {
                        1
                    } else {
                        LONGEST_STREAK
                    }
            })
    }

    /// Whether it is known if the node can be tested, and if so, whether it can.
    pub fn known_testability(&self) -> Vec<(Node, bool)> {
        let tried = self
            .sites
            .iter()
            .filter(|site| site.attempts() > 0 || site.mark.is_some())
            .map(|site| site.node);
        let barred = self.graph.nodes().filter(|&node| self.barred[node]);
        let mut known: Vec<_> = tried
            .chain(barred)
            .map(|node| (node, !self.is_untestable(node)))
            .collect();
        known.sort_unstable();
        known.dedup();
        known
    }

    /// Makes the node a site, splitting each class by whether the node contains its members.
    pub fn open_site(&mut self, node: Node) -> usize {
        if let Some(index) = self.site_index(node) {
            return index;
        }
        let index = self.sites.len();
        self.sites.push(Tested {
            node,
            ..Tested::default()
        });
        self.site_of.insert(node, index);
        let mut halves = vec![[u32::MAX; 2]; self.classes.len()];
        let mut classes = Vec::with_capacity(self.classes.len() + 1);
        for (class, contained) in self.class_of.iter_mut().zip(self.graph.ancestors(&[node])) {
            let half = &mut halves[*class as usize][contained as usize];
            if *half == u32::MAX {
                *half = classes.len() as u32;
                let mut part = self.classes[*class as usize].clone();
                part.within.resize(index / 64 + 1, 0);
                part.within[index / 64] |= contained << (index % 64);
                classes.push(part);
            }
            *class = *half;
        }
        self.classes = classes;
        self.recount();
        index
    }

    pub fn add_runs(&mut self, node: Node, tally: Tally) {
        if self.barred[node] {
            return;
        }
        let was_untestable = self.is_untestable(node);
        let index = self.open_site(node);
        self.sites[index].tally += tally;
        self.sites[index].streak = 0;
        self.total += tally;
        let containing = self
            .classes
            .iter_mut()
            .filter(|class| class.is_within(index));
        containing.for_each(|class| class.after += tally);
        self.revision += u64::from(was_untestable);
    }

    /// Adds runs of a commit that is outside this graph, on a known side of all its suspects.
    pub fn add_outside_runs(&mut self, side: Side, tally: Tally) {
        self.total += tally;
        if side == Side::New {
            self.classes
                .iter_mut()
                .for_each(|class| class.after += tally);
        }
    }

    pub fn add_value(&mut self, node: Node, value: f64, machine: usize) {
        let site = self.open_site(node);
        self.samples.push(Sample {
            value,
            machine,
            node,
            site,
        });
    }

    /// In the order in which they were measured.
    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        let samples = self.samples.iter().copied();
        samples.filter(|sample| !self.barred[sample.node])
    }

    /// Adds results from before the search. There may be one for every commit, so their commits do
    /// not become sites: the classes are split once, by the results that contain their members.
    pub fn add_past(&mut self, results: &[(Node, Tally)]) {
        let mut after = vec![(Tally::default(), 0u64); self.graph.len()];
        for batch in results.chunks(64) {
            let heads: Vec<Node> = batch.iter().map(|&(node, _)| node).collect();
            let (mut last, mut sum) = (0, (Tally::default(), 0u64));
            for (after, mask) in after.iter_mut().zip(self.graph.ancestors(&heads)) {
                if mask != last {
                    let containing = batch
                        .iter()
                        .enumerate()
                        .filter(|(bit, _)| mask >> bit & 1 == 1);
                    let label = fastrand::Rng::with_seed(mask ^ heads[0] as u64).u64(..);
                    (last, sum) = (
                        mask,
                        (
                            containing.map(|(_, result)| result.1).sum(),
                            label * u64::from(mask != 0),
                        ),
                    );
                }
                *after = (after.0 + sum.0, after.1.wrapping_add(sum.1));
            }
        }
        self.total += results.iter().map(|result| result.1).sum();
        let (mut parts, mut classes) = (BTreeMap::new(), Vec::new());
        for (class, (tally, past)) in self.class_of.iter_mut().zip(after) {
            *class = *parts.entry((*class, past)).or_insert_with(|| {
                let whole = &self.classes[*class as usize];
                classes.push(Class {
                    after: whole.after + tally,
                    past,
                    ..whole.clone()
                });
                classes.len() as u32 - 1
            });
        }
        self.classes = classes;
        self.recount();
    }

    pub fn add_skip(&mut self, node: Node) {
        let index = self.open_site(node);
        self.sites[index].skips += 1;
        self.sites[index].streak += 1;
        self.revision += 1;
    }

    /// Takes the nodes out of testing, and their results out of the evidence.
    pub fn bar(&mut self, nodes: &[Node]) {
        for &node in nodes {
            self.barred[node] = true;
            let Some(index) = self.site_index(node) else {
                continue;
            };
            let tally = std::mem::take(&mut self.sites[index].tally);
            self.total = self.total - tally;
            let containing = self
                .classes
                .iter_mut()
                .filter(|class| class.is_within(index));
            containing.for_each(|class| class.after = class.after - tally);
        }
        self.recount();
    }

    pub fn rule_out(&mut self, node: Node) {
        self.reweigh(&[node], 0.0);
    }

    pub fn reweigh(&mut self, nodes: &[Node], prior: f64) {
        nodes
            .iter()
            .for_each(|&node| self.graph.set_prior(node, prior));
        self.recount();
    }

    /// Records a certain mark. Returns false, and records nothing, if it would leave no suspect.
    pub fn mark(&mut self, node: Node, side: Side) -> bool {
        let index = self.open_site(node);
        let fits = |class: &Class| class.is_within(index) == (side == Side::New);
        if !self
            .classes
            .iter()
            .any(|class| class.is_possible() && fits(class))
        {
            return false;
        }
        self.sites[index].mark = Some(side);
        self.classes
            .iter_mut()
            .for_each(|class| class.excluded |= !fits(class));
        if self.graph.kind(node) == Kind::Old {
            // To call an end good for certain is to vouch for its ancestors, as in git.
            let boundaries: Vec<Node> = self.graph.of_kind(Kind::Boundary).collect();
            boundaries
                .into_iter()
                .for_each(|boundary| self.graph.set_prior(boundary, 0.0));
        }
        self.recount();
        true
    }

    /// For each class, whether only untestable commits could tell it from `class`.
    pub fn lookalikes(&self, class: usize) -> Vec<bool> {
        let mut telling = vec![0u64; self.sites.len().div_ceil(64)];
        for (index, site) in self.sites.iter().enumerate() {
            let tells = site.mark.is_some() || !self.is_untestable(site.node);
            telling[index / 64] |= u64::from(tells) << (index % 64);
        }
        let Class {
            within: own, past, ..
        } = &self.classes[class];
        let alike = |other: &Class| {
            let words = other.within.iter().zip(own).zip(&telling);
            other.is_possible()
                && other.past == *past
                && words
                    .into_iter()
                    .all(|((a, b), tells)| (a ^ b) & tells == 0)
        };
        self.classes.iter().map(alike).collect()
    }

    /// Whether the chosen classes hold one suspect, or only suspects that have all been tried.
    pub fn is_exhausted(&self, chosen: &[bool]) -> bool {
        let classes = || {
            self.classes
                .iter()
                .zip(chosen)
                .filter(|(_, chosen)| **chosen)
                .map(|(class, _)| class)
        };
        classes().map(|class| class.size).sum::<usize>() == 1
            || classes().all(|class| class.untried.is_none())
    }

    /// The suspects in the chosen classes, oldest first.
    pub fn members(&self, chosen: &[bool]) -> Vec<Node> {
        let is_member = |&node: &Node| chosen[self.class_of(node)] && self.graph.prior(node) > 0.0;
        self.graph.nodes().filter(is_member).collect()
    }

    fn recount(&mut self) {
        for class in &mut self.classes {
            (class.mass, class.size, class.untried) = (0.0, 0, None);
        }
        let mut sites = self.site_of.keys().copied().peekable();
        for node in self.graph.nodes() {
            let is_site = sites.next_if_eq(&node).is_some();
            let prior = self.graph.prior(node);
            if prior == 0.0 {
                continue;
            }
            let class = &mut self.classes[self.class_of[node] as usize];
            if class.size == 0 || prior > self.graph.prior(class.likeliest) {
                class.likeliest = node;
            }
            if !is_site && !self.barred[node] && class.untried.is_none() {
                class.untried = Some(node);
            }
            class.mass += prior;
            class.size += 1;
        }
        self.revision += 1;
    }
}
