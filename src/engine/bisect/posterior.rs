//! What the evidence says: the probability of each class, and whether the stopping rule is met.

use super::evidence::{Class, Evidence};
use super::graph::Node;
use super::rates::{RatePrior, Rates, Sides};
use super::worst_case::{self, Rival, angle};
use crate::engine::stats::Tally;

/// Deterministic results are settled when no other explanation has as few contradictions.
const STEADY_RISK: f64 = 1e-25;

/// A class this many nats below the best, at its own best rates, is not worth averaging over rates.
const NEGLIGIBLE: f64 = 40.0;

/// What the user asked for, and what they know.
#[derive(Clone, Debug)]
pub struct Question {
    /// Whether the failure rate falls from old to new.
    pub fix: bool,
    pub confidence: f64,
    pub min_rate: f64,
    pub deterministic: bool,
    pub old_rate: Option<f64>,
    pub new_rate: Option<f64>,
}

impl Default for Question {
    fn default() -> Self {
        Self {
            fix: false,
            confidence: 0.95,
            min_rate: 0.05,
            deterministic: false,
            old_rate: None,
            new_rate: None,
        }
    }
}

pub struct Model {
    pub fix: bool,
    pub steady: bool,
    /// Whether the user gave both rates.
    pub rates_told: bool,
    /// The chance of a wrong conclusion that is allowed.
    pub risk: f64,
    /// The smallest change that `no-change` rules out, as an angle.
    gap: f64,
    prior: RatePrior,
}

impl Model {
    pub fn new(question: &Question, risk: f64) -> Self {
        let (old, new) = (question.old_rate, question.new_rate);
        let (low, high) = if question.fix { (new, old) } else { (old, new) };
        let told_gap = high
            .map(|high| angle(high) - angle(low.unwrap_or(0.0)))
            .filter(|&gap| gap > 0.0);
        let steady = question.deterministic;
        Self {
            fix: question.fix,
            steady,
            rates_told: old.and(new).is_some(),
            risk: if steady { STEADY_RISK } else { risk },
            gap: angle(question.min_rate).min(told_gap.unwrap_or(f64::INFINITY)),
            prior: if steady {
                RatePrior::steady()
            } else {
                RatePrior::flaky(low, high)
            },
        }
    }

    fn sides(&self, class: &Class, total: Tally) -> Sides {
        let (before, after) = (total - class.after, class.after);
        if self.fix {
            Sides {
                low: after,
                high: before,
            }
        } else {
            Sides {
                low: before,
                high: after,
            }
        }
    }

    /// The failure rates before and after the change.
    pub fn in_time_order(&self, rates: Rates) -> (f64, f64) {
        if self.fix {
            (rates.high, rates.low)
        } else {
            (rates.low, rates.high)
        }
    }
}

/// A hypothesis: how probable it is, and the failure rates to expect if it is true.
#[derive(Clone, Copy, Debug, Default)]
pub struct Belief {
    pub probability: f64,
    pub rates: Rates,
}

pub struct Posterior {
    /// For each class, that the culprit is in it.
    pub classes: Vec<Belief>,
    /// That nothing changed, or only the other way round.
    pub no_change: Belief,
    /// The class of the likeliest commit.
    pub leader: usize,
    /// The log likelihood averaged over the whole prior.
    ln_evidence: f64,
    /// For each class, the log of its share of the prior, and its best log likelihood.
    ln_bounds: Vec<(f64, f64)>,
}

impl Posterior {
    pub fn new(model: &Model, evidence: &Evidence) -> Self {
        let mass = |class: &Class| if class.is_possible() { class.mass } else { 0.0 };
        let total_mass: f64 = evidence.classes.iter().map(mass).sum();
        let sides = |class| model.sides(class, evidence.total);
        let bound = |class| {
            let Sides { low, high } = sides(class);
            (
                (mass(class) / total_mass).ln(),
                low.ln_best_likelihood() + high.ln_best_likelihood(),
            )
        };
        let ln_bounds: Vec<(f64, f64)> = evidence.classes.iter().map(bound).collect();
        let best = ln_bounds
            .iter()
            .map(|(share, fit)| share + fit)
            .fold(f64::MIN, f64::max);
        let floor = if model.steady {
            f64::MIN
        } else {
            best - NEGLIGIBLE
        };

        // Leaving a class out makes the average smaller, and so the stopping rule stricter.
        let fit = |(class, &(share, bound))| {
            let mut fit = (share + bound > floor).then(|| model.prior.fit_change(sides(class)))?;
            fit.ln_weight += share;
            Some(fit)
        };
        let fits: Vec<_> = evidence.classes.iter().zip(&ln_bounds).map(fit).collect();
        let same = model.prior.fit_no_change(evidence.total);
        let all = || {
            fits.iter()
                .flatten()
                .chain([&same])
                .map(|fit| fit.ln_weight)
        };
        let top = all().fold(f64::MIN, f64::max);
        let ln_evidence = top + all().map(|weight| (weight - top).exp()).sum::<f64>().ln();

        let mut no_change = Belief {
            probability: (same.ln_weight - ln_evidence).exp(),
            rates: same.rates,
        };
        let mut classes = vec![Belief::default(); fits.len()];
        for (belief, fit) in classes.iter_mut().zip(&fits) {
            let Some(fit) = fit else { continue };
            let probability = (fit.ln_weight - ln_evidence).exp();
            no_change.probability += probability * fit.reversed;
            *belief = Belief {
                probability: probability * (1.0 - fit.reversed),
                rates: fit.rates,
            };
        }
        let peak = |&index: &usize| {
            let class = &evidence.classes[index];
            classes[index].probability * evidence.graph.prior(class.likeliest) / class.mass
        };
        let possible = (0..classes.len()).filter(|&index| evidence.classes[index].is_possible());
        let leader = possible
            .max_by(|a, b| peak(a).total_cmp(&peak(b)))
            .unwrap_or(0);
        Self {
            classes,
            no_change,
            leader,
            ln_evidence,
            ln_bounds,
        }
    }

    /// The probability that the culprit is in one of the chosen classes.
    pub fn of(&self, chosen: &[bool]) -> f64 {
        self.classes
            .iter()
            .zip(chosen)
            .filter(|(_, chosen)| **chosen)
            .map(|(b, _)| b.probability)
            .sum()
    }

    /// The probability that this commit is the culprit.
    pub fn of_node(&self, node: Node, evidence: &Evidence) -> f64 {
        let class = evidence.class_of(node);
        let share = evidence.graph.prior(node) / evidence.classes[class].mass;
        self.classes[class].probability * share
    }

    fn outside(&self, chosen: &[bool]) -> f64 {
        self.classes
            .iter()
            .zip(chosen)
            .filter(|(_, chosen)| !**chosen)
            .map(|(b, _)| b.probability)
            .sum()
    }

    /// The stopping rule: the culprit is in one of the chosen classes, whatever the rates are.
    pub fn proves_culprit_among(
        &self,
        chosen: &[bool],
        model: &Model,
        evidence: &Evidence,
    ) -> bool {
        if model.steady {
            return self.outside(chosen) + self.no_change.probability <= model.risk;
        }
        self.of(chosen) > 0.5
            && self.same_rate_ratio(evidence) <= model.risk
            && worst_case::stay_within(
                &self.rivals(chosen, false, model, evidence),
                0.0,
                model.risk,
            )
    }

    /// The stopping rule: no class but the chosen ones holds a change worth looking for.
    pub fn proves_no_change_outside(
        &self,
        chosen: &[bool],
        model: &Model,
        evidence: &Evidence,
    ) -> bool {
        if model.steady {
            return self.outside(chosen) <= model.risk;
        }
        self.outside(chosen) < 0.5
            && worst_case::stay_within(
                &self.rivals(chosen, true, model, evidence),
                model.gap,
                model.risk,
            )
    }

    /// The stopping rule's ratio where both sides have the same rate, and every blame is wrong.
    pub fn same_rate_ratio(&self, evidence: &Evidence) -> f64 {
        (evidence.total.ln_best_likelihood() - self.ln_evidence).exp()
    }

    /// The classes that were not chosen, each at its best rates; with `marked_change`, at its
    /// best among those that differ enough to matter.
    pub fn rivals(
        &self,
        chosen: &[bool],
        marked_change: bool,
        model: &Model,
        evidence: &Evidence,
    ) -> Vec<Rival> {
        let gap = if marked_change { model.gap } else { 0.0 };
        // Together, the classes below this could move the sum by a millionth of the limit.
        let floor = self.ln_evidence + (model.risk * 1e-6 / chosen.len() as f64).ln();
        let rival = |(index, &(share, bound)): (usize, &(f64, f64))| {
            let sides = model.sides(&evidence.classes[index], evidence.total);
            (!chosen[index] && share + bound > floor)
                .then(|| Rival::new(index, share - self.ln_evidence, sides, gap))
        };
        self.ln_bounds
            .iter()
            .enumerate()
            .filter_map(rival)
            .collect()
    }
}
