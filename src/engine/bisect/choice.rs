//! The next run: the one with the most information about the culprit per second.

use super::evidence::Evidence;
use super::graph::Node;
use super::levels::Levels;
use super::posterior::{Belief, Model, Posterior};
use super::rates::Rates;
use super::shortlist::Shortlist;
use crate::engine::stats::{Tally, entropy};

/// A run that tells less than this, in nats, tells nothing but rounding error.
const NO_INFORMATION: f64 = 1e-11;

/// How many ways the pending trials might end are imagined.
const FUTURES: usize = 12;

// These five were set with the simulator. They change what a search costs, not how often it errs.
/// The weight of all rivals together, against 1 for the posterior.
const RIVALS_WEIGHT: f64 = 0.45;
/// No change has to be ruled out or proved in every search, so it counts for more than its chance.
const NO_CHANGE_WEIGHT: f64 = 2.2;
const RELUCTANCE: f64 = 1.3;
const WORTH_OF_RATES: f64 = 0.25;
/// Many runs tell something even of rates at one level.
const BEYOND_LEVELS: f64 = 1.5;

/// The stopping rule allows for a rare failure on the other side, and so wants a few at the culprit.
const FAILURES_TO_NAME: u64 = 3;

/// Past this cost of a build, in runs, no more repeats are spent on learning the rates.
const DEAR_BUILD: f64 = 300.0;

/// Where a worker stands when it asks for a trial.
pub struct Position<'a> {
    pub current: Option<Node>,
    /// Sites that other workers are running, once for each.
    pub pending: &'a [Node],
    /// What a change of checkout costs, in runs.
    pub switch_cost: f64,
    /// Whether a change of checkout is quick enough to make for a check alone.
    pub affords_a_check: bool,
    /// Whether failures can be compared.
    pub has_signatures: bool,
    /// Whether some run failed before it reached any test.
    pub has_early_failure: bool,
    pub machine: usize,
}

/// The hypotheses that the next run should tell apart: the live classes, then no change.
struct Hypotheses {
    classes: Vec<usize>,
    weights: Vec<f64>,
    /// The failure rate on a commit without the culprit, and with it.
    rates: Vec<[f64; 2]>,
    entropies: Vec<[f64; 2]>,
    /// `None` where changing commit is free, and so only the next run counts.
    levels: Option<Levels>,
}

/// A commit that could be run next.
struct Move {
    node: Node,
    appeal: f64,
    /// For each hypothesis, the chance that the commit contains the culprit.
    contains: Vec<f64>,
}

/// What one run of a commit would tell, and what any number of them could, in nats.
#[derive(Clone, Copy, Default)]
struct Yield {
    once: f64,
    at_most: f64,
}

pub struct Chooser<'a> {
    pub model: &'a Model,
    pub evidence: &'a Evidence,
    pub posterior: &'a Posterior,
    pub shortlist: &'a Shortlist,
    /// The classes that the likeliest conclusion would name, and whether that is "no change".
    pub expected: (&'a [bool], bool),
    /// Whether the commits that have been run have told all that is needed of them.
    pub only_untried: bool,
    /// Whether a culprit will be put to the coin, so that it need not meet the stopping rule.
    pub confirms: bool,
}

impl Chooser<'_> {
    /// `None` if no run would tell anything.
    pub fn choose(&self, position: &Position, rng: &mut fastrand::Rng) -> Option<Node> {
        if position
            .current
            .is_some_and(|node| self.may_be_needed_again(node, position))
        {
            return position.current;
        }
        let hypotheses = self.hypotheses(position);
        let moves = self.moves(&hypotheses);
        let mut yields = vec![Yield::default(); moves.len()];
        let futures = futures(&hypotheses, &moves, position, rng);
        for weights in &futures {
            for (sum, next) in yields.iter_mut().zip(&moves) {
                let one = hypotheses.yield_of(weights, next);
                sum.once += one.once / futures.len() as f64;
                sum.at_most += one.at_most / futures.len() as f64;
            }
        }
        let score = |(next, gain): (&Move, &Yield)| {
            let per_run = match position.current == Some(next.node) {
                true => self.worth_of_staying(gain.once, position.switch_cost),
                false => gain.best_stay(position.switch_cost).1,
            };
            (next.node, per_run * next.appeal)
        };
        let wanted = |(next, gain): &(&Move, &Yield)| {
            let is_repeat = self.evidence.tally(next.node).runs() > 0;
            gain.once > NO_INFORMATION
                && !(self.only_untried && is_repeat)
                && !(self.model.steady && position.pending.contains(&next.node))
        };
        let scores = moves.iter().zip(&yields).filter(wanted).map(score);
        scores
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(node, _)| node)
    }

    /// What one run of each commit would tell, given the share of each class that it contains.
    pub fn information(&self, position: &Position, shares: &[Vec<f64>]) -> Vec<f64> {
        let hypotheses = self.hypotheses(position);
        let of = |shares: &Vec<f64>| {
            let contains = hypotheses
                .classes
                .iter()
                .map(|&class| shares[class])
                .chain([0.0]);
            let next = Move {
                node: 0,
                appeal: 1.0,
                contains: contains.collect(),
            };
            hypotheses.yield_of(&hypotheses.weights, &next).once
        };
        shares.iter().map(of).collect()
    }

    /// Whether to get another failure now costs less than the chance of building this commit again.
    fn may_be_needed_again(&self, node: Node, position: &Position) -> bool {
        let evidence = self.evidence;
        let belief = self.posterior.classes[evidence.class_of(node)];
        let chance = self.posterior.of_node(node, evidence);
        (1..FAILURES_TO_NAME).contains(&evidence.tally(node).failures)
            && chance * position.switch_cost * belief.rates.high > 1.0
            && !(self.model.steady
                || self.only_untried
                || self.confirms
                || evidence.is_untestable(node))
    }

    /// Leaving a commit too soon costs a build to come back. Early on, repeats also teach the
    /// rates, which one run's information about the culprit does not count.
    fn worth_of_staying(&self, information: f64, switch_cost: f64) -> f64 {
        if switch_cost <= 1.0 || self.model.steady || self.model.rates_told {
            return information;
        }
        let worth_of_rates = WORTH_OF_RATES * (DEAR_BUILD / switch_cost).min(1.0);
        RELUCTANCE * (information + worth_of_rates / (self.evidence.total.runs() + 2) as f64)
    }

    /// Once a conclusion is in sight, gives extra weight to what still fails the stopping rule:
    /// each rival, at the rates that suit it best.
    fn add_rivals(&self, beliefs: &mut [Belief]) {
        let Self {
            model,
            evidence,
            posterior,
            ..
        } = *self;
        let (chosen, no_change) = self.expected;
        let lead = posterior.of(chosen)
            + if no_change {
                posterior.no_change.probability
            } else {
                0.0
            };
        let needs_rule = no_change || !self.confirms && evidence.is_exhausted(chosen);
        if model.steady || lead <= 0.5 || !needs_rule {
            return;
        }
        let rivals = posterior.rivals(chosen, no_change, model, evidence);
        let mut doubts: Vec<_> = rivals
            .iter()
            .map(|rival| (rival.class, rival.ratio, rival.rates))
            .collect();
        if !no_change {
            // Runs against the other rivals wear this one down too, so it counts for half.
            let rate = model.measure.map_or(evidence.total.rate(), |_| 0.5);
            let same = Rates {
                low: rate,
                high: rate,
            };
            doubts.push((
                beliefs.len() - 1,
                posterior.same_rate_ratio(model, evidence) / 2.0,
                same,
            ));
        }
        let total: f64 = doubts.iter().map(|doubt| doubt.1).sum();
        let scale = RIVALS_WEIGHT / total.max(4.0 * model.risk);
        for (index, ratio, rates) in doubts.into_iter().filter(|doubt| doubt.1 * scale > 0.0) {
            beliefs[index] = blend(
                beliefs[index],
                Belief {
                    probability: ratio * scale,
                    rates,
                },
            );
        }
    }

    fn hypotheses(&self, position: &Position) -> Hypotheses {
        let Self {
            model, posterior, ..
        } = *self;
        let mut beliefs = posterior.classes.clone();
        beliefs.push(Belief {
            probability: posterior.no_change.probability * NO_CHANGE_WEIGHT,
            ..posterior.no_change
        });
        if self.evidence.total.runs() == 0 {
            // Nothing is known of the rates, and a person may answer with certainty: halve, as git does.
            beliefs.iter_mut().for_each(|belief| {
                belief.rates = Rates {
                    low: 0.0,
                    high: 1.0,
                }
            });
            beliefs[posterior.classes.len()].probability = 0.0;
        } else {
            self.add_rivals(&mut beliefs);
        }
        // No single number shows that nothing changed. The ends are compared for that.
        if model.measure.is_some()
            && posterior
                .classes
                .iter()
                .any(|class| class.probability > 0.0)
        {
            beliefs[posterior.classes.len()].probability = 0.0;
        }
        let total: f64 = beliefs.iter().map(|belief| belief.probability).sum();
        let floor = total * (model.risk * 1e-5).min(1e-6);
        let last = beliefs.len() - 1;
        let classes: Vec<usize> = (0..last)
            .filter(|&class| beliefs[class].probability > floor)
            .collect();
        let live = || classes.iter().chain([&last]).map(|&index| beliefs[index]);
        let rates: Vec<[f64; 2]> = live()
            .map(|belief| model.in_time_order(belief.rates).into())
            .collect();
        let weights: Vec<f64> = live().map(|belief| belief.probability / total).collect();
        Hypotheses {
            levels: (position.switch_cost > 0.0).then(|| Levels::of(&rates, &weights)),
            weights,
            entropies: rates.iter().map(|pair| pair.map(entropy)).collect(),
            rates,
            classes,
        }
    }

    fn moves(&self, hypotheses: &Hypotheses) -> Vec<Move> {
        let evidence = self.evidence;
        let row = |share: &dyn Fn(usize) -> f64| {
            hypotheses
                .classes
                .iter()
                .map(|&class| share(class))
                .chain([0.0])
                .collect()
        };
        let sites = evidence
            .sites
            .iter()
            .enumerate()
            .filter(|(_, site)| !evidence.is_untestable(site.node));
        let tried = sites.map(|(index, site)| Move {
            node: site.node,
            appeal: (site.tally.runs() + 1) as f64 / (site.attempts() + 1) as f64,
            contains: row(&|class| f64::from(evidence.classes[class].is_within(index))),
        });
        let untried = self.shortlist.candidates.iter().map(|candidate| Move {
            node: candidate.node,
            // Among equals, a commit that is known to build is the better choice.
            appeal: candidate.appeal * 0.99,
            contains: row(&|class| candidate.shares[class]),
        });
        tried.chain(untried).collect()
    }
}

fn blend(a: Belief, b: Belief) -> Belief {
    let probability = a.probability + b.probability;
    let mean = |x: f64, y: f64| (a.probability * x + b.probability * y) / probability;
    Belief {
        probability,
        rates: Rates {
            low: mean(a.rates.low, b.rates.low),
            high: mean(a.rates.high, b.rates.high),
        },
    }
}

impl Hypotheses {
    fn yield_of(&self, weights: &[f64], next: &Move) -> Yield {
        let (mut fails, mut noise, mut contained) = (0.0, 0.0, 0.0);
        let terms = weights
            .iter()
            .zip(&next.contains)
            .zip(self.rates.iter().zip(&self.entropies));
        for ((weight, share), (rates, entropies)) in terms {
            let with = weight * share;
            fails += (weight - with) * rates[0] + with * rates[1];
            noise += (weight - with) * entropies[0] + with * entropies[1];
            contained += with;
        }
        let unchanged = weights[weights.len() - 1];
        let changed = (1.0 - unchanged).max(f64::MIN_POSITIVE);
        let mut at_most = entropy(unchanged) + changed * entropy(contained / changed);
        if let Some(levels) = &self.levels {
            at_most = at_most.min(BEYOND_LEVELS * levels.information(weights, &next.contains));
        }
        Yield {
            once: (entropy(fails) - noise).max(0.0),
            at_most,
        }
    }
}

impl Yield {
    /// The number of runs after a change of checkout that gives the most per unit of time, and
    /// what it gives. Each run is taken to settle the same share of what is still open.
    fn best_stay(self, switch_cost: f64) -> (f64, f64) {
        if self.once <= 0.0 {
            return (1.0, 0.0);
        }
        let at_most = self.at_most.max(self.once / 0.999);
        let decay = -(-self.once / at_most).ln_1p();
        let scaled_cost = decay * switch_cost;
        let runs = ((scaled_cost + (2.0 * scaled_cost).sqrt()).ln_1p() / decay).max(1.0);
        (
            runs,
            -at_most * (-decay * runs).exp_m1() / (switch_cost + runs),
        )
    }
}

/// The weights of the hypotheses after the pending trials, for several ways that those may end.
/// Another worker is expected to stay on its commit for as long as this one would.
fn futures(
    hypotheses: &Hypotheses,
    moves: &[Move],
    position: &Position,
    rng: &mut fastrand::Rng,
) -> Vec<Vec<f64>> {
    let mut coming: Vec<(&Move, u64)> = Vec::new();
    for next in moves {
        let workers = position
            .pending
            .iter()
            .filter(|&&node| node == next.node)
            .count();
        if workers > 0 {
            let stay = hypotheses
                .yield_of(&hypotheses.weights, next)
                .best_stay(position.switch_cost)
                .0;
            let stay = if position.current == Some(next.node) {
                1.0
            } else {
                stay.min(200.0)
            };
            coming.push((next, (workers as f64 * stay).round() as u64));
        }
    }
    if coming.is_empty() {
        return vec![hypotheses.weights.clone()];
    }
    let ln_rates: Vec<_> = hypotheses
        .rates
        .iter()
        .map(|pair| {
            pair.map(|rate| {
                let rate = rate.clamp(1e-12, 1.0 - 1e-12);
                (rate.ln(), (1.0 - rate).ln())
            })
        })
        .collect();
    let offset = rng.f64();
    let future = |step: usize| {
        let mut left = (step as f64 + offset) / FUTURES as f64;
        let truth = hypotheses.weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        });
        let truth = truth.unwrap_or(0);
        let mut ln_fits = vec![0.0; ln_rates.len()];
        for &(next, runs) in &coming {
            let rate = hypotheses.rates[truth][next.contains[truth] as usize];
            let Tally { passes, failures } = (0..runs).map(|_| Tally::of(rng.f64() < rate)).sum();
            for ((ln_fit, pair), &contains) in ln_fits.iter_mut().zip(&ln_rates).zip(&next.contains)
            {
                let (ln_fail, ln_pass) = pair[contains as usize];
                *ln_fit += failures as f64 * ln_fail + passes as f64 * ln_pass;
            }
        }
        let weigh =
            |(weight, ln_fit): (&f64, &f64)| weight * (ln_fit - ln_fits[truth]).min(300.0).exp();
        let weights: Vec<f64> = hypotheses.weights.iter().zip(&ln_fits).map(weigh).collect();
        let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        weights.into_iter().map(|weight| weight / total).collect()
    };
    (0..FUTURES).map(future).collect()
}
