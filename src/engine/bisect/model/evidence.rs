//! The results so far, and the classes of suspects that every tested commit treats alike.
//!
//! A class has one likelihood, so the work per run follows the number of tested commits and not
//! the size of the range.

use std::collections::BTreeMap;

use super::graph::{Graph, Kind, Node};
use super::hypotheses::Model;
use super::machine::{Filter, MachineRun};
use crate::engine::stats::Tally;

/// After this many untestable runs in a row, a commit that could be tested before is given up.
const LONGEST_STREAK: u32 = 40;

/// Which side of the change a commit is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

/// Where a run was made.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    At(Node),
    /// On a commit that is outside the graph, on a known side of all its suspects.
    Outside(Side),
}

/// A commit that has been run, is being run, or was marked. Its place in the list is its site.
#[derive(Clone, Debug, Default)]
pub struct Tested {
    pub node: Node,
    pub tally: Tally,
    pub skips: u32,
    /// Untestable runs since the last usable one.
    streak: u32,
    /// Whether the last of those had a reason that lies in the code, such as an error in compiling.
    pub is_lasting_skip: bool,
    pub mark: Option<Side>,
}

impl Tested {
    pub fn attempts(&self) -> u64 {
        self.tally.runs() + u64::from(self.skips)
    }
}

/// Suspects that every result so far treats alike.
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
    /// The results among them that are from before the search.
    pub(super) past_after: Tally,
    /// Ruled out by a certain mark.
    pub excluded: bool,
    /// A bit for each site: whether it contains the members.
    within: Vec<u64>,
    /// Differs between classes that results from before the search tell apart.
    past: u64,
    /// Its place in [`Evidence::filters`]. Classes that only past results tell apart share one.
    filter: usize,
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
    /// The part of `total` that is from before the search.
    pub(super) past: Tally,
    /// The runs of the search in order, and how disturbed machines explain them: for the classes,
    /// if nothing changed, and with no run yet.
    runs: Vec<(Place, MachineRun)>,
    filters: Vec<Filter>,
    pub(super) unchanged: Filter,
    unused: [Filter; 2],
    /// Whether commits fail less after the change.
    fix: bool,
    samples: Vec<Sample>,
    site_of: BTreeMap<Node, usize>,
    class_of: Vec<u32>,
    /// Nodes that must not be run, whatever their results were.
    barred: Vec<bool>,
}

impl Evidence {
    pub fn new(graph: Graph, model: &Model) -> Self {
        let unused = [&model.changed, &model.unchanged].map(|grid| Filter::new(grid.clone()));
        let mut evidence = Self {
            past: Tally::default(),
            runs: Vec::new(),
            filters: vec![unused[0].clone()],
            unchanged: unused[1].clone(),
            unused,
            fix: model.fix,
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

    pub(super) fn filter(&self, class: &Class) -> &Filter {
        &self.filters[class.filter]
    }

    /// For each class, the log of its share of the prior.
    pub(super) fn ln_shares(&self) -> Vec<f64> {
        let masses = self.classes.iter();
        let masses = masses.map(|class| if class.is_possible() { class.mass } else { 0.0 });
        let total: f64 = masses.clone().sum();
        masses.map(|mass| (mass / total).ln()).collect()
    }

    /// The log likelihood of the results from before the search, if the culprit is in `class` or
    /// if nothing changed. Their order is unknown, so no filter can follow them.
    pub(super) fn ln_past(&self, model: &Model, class: Option<&Class>) -> f64 {
        if self.past.runs() == 0 {
            return 0.0;
        }
        let Some(class) = class else {
            // The filter has the prior of no change already.
            let prior = model.rates.fit_no_change(Tally::default());
            return model.rates.fit_no_change(self.past).ln_weight - prior.ln_weight;
        };
        let sides = model.sides(class.past_after, self.past);
        let fit = model.rates.fit_change(sides);
        fit.ln_weight + (-fit.reversed).ln_1p().max(f64::MIN_EXP.into())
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
        self.split_filters(index);
        self.recount();
        index
    }

    /// Copies each filter whose classes the new site tells apart.
    fn split_filters(&mut self, site: usize) {
        let mut halves = vec![[None; 2]; self.filters.len()];
        for class in &mut self.classes {
            let (own, side) = (
                &mut halves[class.filter],
                usize::from(class.is_within(site)),
            );
            if *own == [None; 2] {
                own[side] = Some(class.filter);
            }
            class.filter = *own[side].get_or_insert_with(|| {
                self.filters.push(self.filters[class.filter].clone());
                self.filters.len() - 1
            });
        }
    }

    pub fn add_run(&mut self, place: Place, run: MachineRun) {
        if let Place::At(node) = place {
            if self.barred[node] {
                return;
            }
            self.revision += u64::from(self.is_untestable(node));
            let index = self.open_site(node);
            self.sites[index].tally += Tally::of(run.failed);
            self.sites[index].streak = 0;
        }
        self.count(place, run);
    }

    /// Gives a run to every class, and to every filter.
    fn count(&mut self, place: Place, run: MachineRun) {
        let site = match place {
            Place::At(node) => self.site_index(node),
            Place::Outside(_) => None,
        };
        let mut is_done = vec![false; self.filters.len()];
        for class in &mut self.classes {
            let is_after = match site {
                Some(site) => class.is_within(site),
                None => matches!(place, Place::Outside(Side::New)),
            };
            if is_after {
                class.after += Tally::of(run.failed);
            }
            if !std::mem::replace(&mut is_done[class.filter], true) {
                self.filters[class.filter].add(run, is_after != self.fix);
            }
        }
        self.unchanged.add(run, false);
        self.total += Tally::of(run.failed);
        self.runs.push((place, run));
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
        let sum = results.iter().map(|result| result.1).sum();
        (self.total, self.past) = (self.total + sum, self.past + sum);
        let (mut parts, mut classes) = (BTreeMap::new(), Vec::new());
        for (class, (tally, past)) in self.class_of.iter_mut().zip(after) {
            *class = *parts.entry((*class, past)).or_insert_with(|| {
                let whole = &self.classes[*class as usize];
                classes.push(Class {
                    after: whole.after + tally,
                    past_after: whole.past_after + tally,
                    past,
                    ..whole.clone()
                });
                classes.len() as u32 - 1
            });
        }
        self.classes = classes;
        self.recount();
    }

    pub fn add_skip(&mut self, node: Node, is_lasting: bool) {
        let index = self.open_site(node);
        self.sites[index].is_lasting_skip = is_lasting;
        self.sites[index].skips += 1;
        self.sites[index].streak += 1;
        self.revision += 1;
    }

    /// Takes the nodes out of testing, and their results out of the evidence.
    pub fn bar(&mut self, nodes: &[Node]) {
        for &node in nodes {
            self.barred[node] = true;
            if let Some(index) = self.site_index(node) {
                self.sites[index].tally = Tally::default();
            }
        }
        // A filter cannot take a run back, so the others are counted again from the start.
        self.total = self.past;
        for class in &mut self.classes {
            class.after = class.past_after;
        }
        self.filters.fill(self.unused[0].clone());
        self.unchanged = self.unused[1].clone();
        for (place, run) in std::mem::take(&mut self.runs) {
            if !matches!(place, Place::At(node) if self.barred[node]) {
                self.count(place, run);
            }
        }
        self.recount();
    }

    /// Leaves the hints out of the prior.
    pub fn drop_hints(&mut self) {
        self.graph.drop_hints();
        self.recount();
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

    /// Each class's prior if it is chosen, and else zero.
    pub fn masses_among(&self, chosen: &[bool]) -> Vec<f64> {
        let classes = self.classes.iter().zip(chosen);
        Vec::from_iter(classes.map(|(class, &is_chosen)| class.mass * f64::from(is_chosen)))
    }

    /// How many suspects the chosen classes hold.
    pub fn size_of(&self, chosen: &[bool]) -> usize {
        self.among(chosen).map(|class| class.size).sum()
    }

    /// Whether the chosen classes hold one suspect, or only suspects that have all been tried.
    pub fn is_exhausted(&self, chosen: &[bool]) -> bool {
        self.size_of(chosen) == 1 || self.among(chosen).all(|class| class.untried.is_none())
    }

    fn among(&self, chosen: &[bool]) -> impl Iterator<Item = &Class> {
        let classes = self.classes.iter().zip(chosen);
        classes.filter_map(|(class, is_chosen)| is_chosen.then_some(class))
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
