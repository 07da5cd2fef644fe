//! The run with the most information about the culprit per second.
//!
//! The model says what each hypothesis expects on the worker's build and on a new one. So the same
//! sum that repeats a flaky commit also waits for a burst to pass, and rebuilds after a build that
//! may have been unlucky.

use std::sync::Arc;

use super::standing::{Proof, Stage};
use super::stay::Stay;
use crate::engine::bisect::commits::{Commits, Index};
use crate::engine::bisect::cost::{FAR, Growth};
use crate::engine::bisect::model::{Chance, Horizon, Node, Posterior, Prospect};
use crate::engine::stats::Tally;

/// A run that tells less than this, in nats, tells nothing but rounding error.
const NO_INFORMATION: f64 = 1e-11;

/// How many ways the pending trials might end are imagined.
const FUTURES: usize = 12;

/// The lengths of stay that are weighed. What a stay gives for its time changes slowly between them.
const STAYS: [u32; 6] = [1, 3, 9, 27, 81, 243];

// These three were set with the simulator. They change what a search costs, not how often it errs.
/// Early repeats also teach the rates, which the information about the culprit leaves out. This is
/// the worth of a unit of their variance, and the number of runs after which it has halved.
const WORTH_OF_RATES: f64 = 3.5;
const RATES_ARE_KNOWN: f64 = 30.0;
/// The runs that a choice looks ahead, as a share of those that a build costs.
const LOOK_AHEAD: f64 = 0.2;

/// Among equals, a commit that is known to build is the better choice, and one that is built the best.
const APPEAL_OF_UNKNOWN: f64 = 0.99;

/// The stopping rule allows for a rare failure on the other side, and so wants a few at the culprit.
const FAILURES_TO_NAME: u64 = 3;

/// So many failures show a build's rate about as closely as a disturbed machine is followed.
const FAILURES_TO_KNOW_A_BUILD: f64 = 8.0;

/// What the failures so far say of themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failures {
    /// There are none, or they have no signatures.
    Unnamed,
    Named,
    /// Some run failed before it reached any test.
    BeforeTests,
}

/// The commit that a worker has built, from which a near commit is built sooner than a far one.
pub struct Origin {
    pub commits: Arc<Commits>,
    pub commit: Index,
    pub growth: Growth,
}

/// Where a worker stands when it asks for a trial.
pub struct Position {
    pub worker: usize,
    pub machine: usize,
    pub current: Option<Node>,
    /// How often the worker's build has failed, or would have at the least rate worth finding.
    pub failures_of_build: f64,
    /// Sites that other workers are running, once for each.
    pub pending: Vec<Node>,
    /// What a change of checkout costs, in runs.
    pub switch_cost: f64,
    /// `None` where every change is taken to cost the same.
    pub origin: Option<Origin>,
    /// Whether a change of checkout is quick enough to make for a check alone.
    pub affords_a_check: bool,
    pub failures: Failures,
}

impl Position {
    /// What it costs to build this commit, in runs.
    fn cost_of(&self, commit: Index) -> f64 {
        let Some(origin) = &self.origin else {
            return self.switch_cost;
        };
        let distance = origin.commits.distance(origin.commit, commit, FAR);
        self.switch_cost * origin.growth.factor(distance)
    }

    /// The runs that would follow on this build, and on a new one. There are at least two, since a
    /// cold start may leave the first with nothing to tell.
    pub(super) fn horizons(&self) -> [Horizon; 2] {
        let runs = (1.0 + LOOK_AHEAD * self.switch_cost).clamp(2.0, 100.0) as u32;
        [false, true].map(|is_new_build| Horizon {
            worker: self.worker,
            is_new_build,
            runs,
        })
    }

    /// The first of these that no other worker is running.
    pub(super) fn first_free(&self, nodes: impl IntoIterator<Item = Node>) -> Option<Node> {
        nodes.into_iter().find(|node| !self.pending.contains(node))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    pub node: Node,
    /// Whether the worker's own commit is to be built again.
    pub rebuilds: bool,
}

impl Choice {
    pub fn of(node: Node) -> Self {
        Self {
            node,
            rebuilds: false,
        }
    }
}

/// A commit that could be run next.
#[derive(Clone)]
struct Move {
    choice: Choice,
    /// Whether it is on the build that the worker has.
    is_repeat: bool,
    /// The factor on its information: mostly the chance that it can be tested.
    appeal: f64,
    /// For each hypothesis, the chance that the commit contains the culprit.
    contains: Vec<f64>,
}

impl Move {
    /// What a stay on it would tell, in the mean over the ways that the pending trials may end.
    fn told(&self, stay: &Stay, futures: &[Vec<f64>]) -> f64 {
        let each = futures
            .iter()
            .map(|it| stay.information(it, &self.contains));
        let mean = each.sum::<f64>() / futures.len() as f64;
        if mean > NO_INFORMATION { mean } else { 0.0 }
    }
}

pub struct Chooser<'a> {
    stage: &'a Stage,
    posterior: &'a Posterior,
    position: &'a Position,
    /// The hypotheses are these classes, and then no change.
    classes: Vec<usize>,
    weights: Vec<f64>,
    /// For each, the failure rates before and after the change: on this build, and on a new one.
    on_repeat: Vec<[Chance; 2]>,
    on_new_build: Vec<[Chance; 2]>,
    /// Whether the commits that have been run have told all that is needed of them.
    only_untried: bool,
}

impl<'a> Chooser<'a> {
    /// `prospects` has one for each class, and then one for no change.
    pub fn new(
        stage: &'a Stage,
        posterior: &'a Posterior,
        position: &'a Position,
        prospects: &[Prospect],
        only_untried: bool,
    ) -> Self {
        let total: f64 = prospects.iter().map(|prospect| prospect.weight).sum();
        // Hypotheses far below the allowed error cannot decide anything.
        let floor = total * (stage.model.risk * 1e-5).min(1e-6);
        let no_change = prospects.len() - 1;
        let classes = Vec::from_iter((0..no_change).filter(|&it| prospects[it].weight > floor));
        let live = Vec::from_iter(classes.iter().chain([&no_change]).map(|&it| prospects[it]));
        let [on_repeat, on_new_build] = [0, 1].map(|build| {
            Vec::from_iter(
                live.iter()
                    .map(|it| stage.model.in_time_order(it.rates[build])),
            )
        });
        let weights = Vec::from_iter(live.iter().map(|prospect| prospect.weight / total));
        Self {
            stage,
            posterior,
            position,
            classes,
            weights,
            on_repeat,
            on_new_build,
            only_untried,
        }
    }

    /// `None` if no run would tell anything.
    pub fn choose(&self, rng: &mut fastrand::Rng) -> Option<Choice> {
        let position = self.position;
        if let Some(current) = position.current
            && self.may_be_needed_again(current)
        {
            return Some(Choice::of(current));
        }
        let moves = self.moves();
        let stay = self.best_stay(&moves);
        let futures = self.futures(&moves, stay.runs, rng);
        let mut best = (0.0, None);
        for next in moves
            .iter()
            .filter(|next| self.is_allowed(next.choice.node))
        {
            let worth = if next.is_repeat {
                self.worth_of_repeating(next, stay.runs, &futures)
            } else {
                let cost = position.cost_of(self.stage.evidence.graph.commit(next.choice.node));
                next.told(&stay, &futures) / (cost + f64::from(stay.runs))
            };
            if worth > 0.0 && worth * next.appeal >= best.0 {
                best = (worth * next.appeal, Some(next.choice));
            }
        }
        best.1
    }

    /// What one run of each commit would tell, given the share of each class that it contains.
    pub fn information(&self, shares: &[Vec<f64>]) -> Vec<f64> {
        let run = Stay::new(1, &self.on_new_build);
        let moves = shares
            .iter()
            .map(|it| self.move_to(0, 1.0, |class| it[class]));
        moves
            .map(|it| run.information(&self.weights, &it.contains))
            .collect()
    }

    /// The stay that tells the most for its time, on the commit where one run tells the most.
    fn best_stay(&self, moves: &[Move]) -> Stay {
        let mut best = (0.0, Stay::new(1, &self.on_new_build));
        if self.position.switch_cost == 0.0 {
            return best.1;
        }
        let told = moves
            .iter()
            .map(|it| (best.1.information(&self.weights, &it.contains), it));
        let Some((once, next)) = told.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return best.1;
        };
        best.0 = once / (self.position.switch_cost + 1.0);
        for &runs in &STAYS[1..] {
            let stay = Stay::new(runs, &self.on_new_build);
            let time = self.position.switch_cost + f64::from(runs);
            let worth = stay.information(&self.weights, &next.contains) / time;
            if worth <= best.0 {
                break;
            }
            best = (worth, stay);
        }
        best.1
    }

    /// What repeats tell for each run. The next one may tell little, and a few of them much.
    fn worth_of_repeating(&self, next: &Move, longest: u32, futures: &[Vec<f64>]) -> f64 {
        let mut best = 0.0_f64;
        for runs in STAYS.into_iter().take_while(|&runs| runs <= longest) {
            best =
                best.max(next.told(&Stay::new(runs, &self.on_repeat), futures) / f64::from(runs));
        }
        // Disturbed machines are followed at a few rates only. So once a build is known well,
        // what more of its runs seem to tell is mostly the error of rounding to those.
        let excess = self.position.failures_of_build / FAILURES_TO_KNOW_A_BUILD;
        best /= 1.0 + self.posterior.of_disturbance() * excess.powi(2);
        let model = &self.stage.model;
        if longest == 1 || best == 0.0 || model.rates_told {
            return best;
        }
        let runs = self.stage.evidence.total.runs() as f64;
        let fading = 1.0 + (runs / RATES_ARE_KNOWN).powi(2);
        best + WORTH_OF_RATES * self.doubt_about_rate(next) / fading
    }

    /// The variance of the commit's failure rate on a calm machine, times the chance of one.
    fn doubt_about_rate(&self, next: &Move) -> f64 {
        let (mut mean, mut square, mut total) = (0.0, 0.0, f64::MIN_POSITIVE);
        for (&class, &share) in self.classes.iter().zip(&next.contains) {
            let belief = self.posterior.classes[class];
            let [without, with] = self.stage.model.in_time_order(belief.calm_rates);
            let (chance, calm) = (
                without.towards(with, share),
                belief.probability - belief.disturbed,
            );
            mean += calm * chance.mean;
            square += calm * chance.square;
            total += calm;
        }
        (square - mean * mean / total).max(0.0)
    }

    fn is_allowed(&self, node: Node) -> bool {
        let is_needless = self.only_untried && self.stage.evidence.tally(node).runs() > 0;
        let is_taken = self.stage.model.steady && self.position.pending.contains(&node);
        !is_needless && !is_taken
    }

    /// Whether to get another failure now costs less than the chance of building this commit again
    /// for the stopping rule. A commit that mends a test is not meant to fail.
    fn may_be_needed_again(&self, node: Node) -> bool {
        let (stage, evidence, posterior) = (self.stage, &self.stage.evidence, self.posterior);
        let rate = posterior.classes[evidence.class_of(node)].rates.high.mean;
        stage.proof == Proof::Rule
            && !stage.model.fix
            && !(stage.model.steady || self.only_untried || evidence.is_untestable(node))
            && (1..FAILURES_TO_NAME).contains(&evidence.tally(node).failures)
            && posterior.of_node(node, evidence) * self.position.switch_cost * rate > 1.0
    }

    /// Every tested commit, the worker's own in a new build too, and the shortlist.
    fn moves(&self) -> Vec<Move> {
        let evidence = &self.stage.evidence;
        let mut moves = Vec::new();
        for (index, site) in evidence.sites.iter().enumerate() {
            if evidence.is_untestable(site.node) {
                continue;
            }
            let appeal = (site.tally.runs() + 1) as f64 / (site.attempts() + 1) as f64;
            let mut next = self.move_to(site.node, appeal, |class| {
                evidence.classes[class].is_within(index).into()
            });
            if self.position.current == Some(site.node) {
                let mut rebuilt = next.clone();
                rebuilt.choice.rebuilds = true;
                rebuilt.appeal *= APPEAL_OF_UNKNOWN;
                moves.push(rebuilt);
                next.is_repeat = true;
            }
            moves.push(next);
        }
        for candidate in &self.stage.shortlist.candidates {
            let appeal = candidate.appeal * APPEAL_OF_UNKNOWN;
            moves.push(self.move_to(candidate.node, appeal, |class| candidate.shares[class]));
        }
        moves
    }

    /// `share` says how much of each class the commit contains.
    fn move_to(&self, node: Node, appeal: f64, share: impl Fn(usize) -> f64) -> Move {
        let contains = self.classes.iter().map(|&class| share(class));
        Move {
            choice: Choice::of(node),
            is_repeat: false,
            appeal,
            contains: contains.chain([share(self.posterior.reversed)]).collect(),
        }
    }

    /// The pending commits, each with the runs that it is expected to get. Another worker is taken
    /// to stay on its commit for as long as this one would.
    fn coming<'m>(&self, moves: &'m [Move], stay: u32) -> Vec<(&'m Move, u32)> {
        let mut coming = Vec::new();
        for next in moves.iter().filter(|next| !next.choice.rebuilds) {
            let pending = self.position.pending.iter();
            let workers = pending.filter(|&&node| node == next.choice.node).count() as u32;
            if workers > 0 {
                coming.push((next, workers * if next.is_repeat { 1 } else { stay }));
            }
        }
        coming
    }

    /// The weights of the hypotheses after the pending trials, for several ways that those may end.
    fn futures(&self, moves: &[Move], stay: u32, rng: &mut fastrand::Rng) -> Vec<Vec<f64>> {
        let coming = self.coming(moves, stay);
        if coming.is_empty() {
            return vec![self.weights.clone()];
        }
        let rates = Vec::from_iter(self.on_new_build.iter().map(|it| it.map(|side| side.mean)));
        let ln_chances = Vec::from_iter(rates.iter().map(|pair| pair.map(ln_chances)));
        let offset = rng.f64();
        let mut futures = Vec::new();
        for step in 0..FUTURES {
            let truth = hypothesis_at(&self.weights, (step as f64 + offset) / FUTURES as f64);
            let mut ln_fits = vec![0.0; rates.len()];
            for &(next, runs) in &coming {
                let rate = rates[truth][next.contains[truth] as usize];
                let tally: Tally = (0..runs).map(|_| Tally::of(rng.f64() < rate)).sum();
                for (index, ln_fit) in ln_fits.iter_mut().enumerate() {
                    let (ln_fail, ln_pass) = ln_chances[index][next.contains[index] as usize];
                    *ln_fit += tally.failures as f64 * ln_fail + tally.passes as f64 * ln_pass;
                }
            }
            futures.push(reweighed(&self.weights, &ln_fits));
        }
        futures
    }
}

/// The log chances of a failure and of a pass. Neither is ever ruled out.
fn ln_chances(rate: f64) -> (f64, f64) {
    let rate = rate.clamp(1e-12, 1.0 - 1e-12);
    (rate.ln(), (1.0 - rate).ln())
}

/// The hypothesis at which the weights have added up to `quantile`.
fn hypothesis_at(weights: &[f64], mut quantile: f64) -> usize {
    let place = weights.iter().position(|weight| {
        quantile -= weight;
        quantile < 0.0
    });
    place.unwrap_or(0)
}

fn reweighed(weights: &[f64], ln_fits: &[f64]) -> Vec<f64> {
    let best = ln_fits.iter().copied().fold(f64::MIN, f64::max);
    let fits = weights.iter().zip(ln_fits);
    let weights = Vec::from_iter(fits.map(|(weight, ln_fit)| weight * (ln_fit - best).exp()));
    let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    weights.into_iter().map(|weight| weight / total).collect()
}
