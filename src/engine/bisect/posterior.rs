//! What the evidence says: the probability of each class, and whether the stopping rule is met.

use std::sync::Arc;

use super::evidence::{Class, Evidence};
use super::gaps::Gap;
use super::graph::Node;
use super::plan::{Confirm, Measure, Question};
use super::rates::{Fit, RatePrior, Rates, Sides};
use super::values::{Values, as_rates};
use super::worst_case::{self, Rival, angle};
use crate::engine::stats::{Tally, ln_sum};

/// Deterministic results are settled when no other explanation has as few contradictions.
const STEADY_RISK: f64 = 1e-25;

/// A class this many nats below the best, at its own best rates, is not worth averaging over rates.
const NEGLIGIBLE: f64 = 40.0;

#[derive(Clone)]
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
    pub measure: Option<Measure>,
    /// The power to which likelihoods are raised: below 1 once they have been seen to mislead.
    pub trust: f64,
    /// Otherwise a change below the smallest of interest is still followed, once it seems likely.
    pub ignores_small_changes: bool,
}

impl Model {
    pub fn new(question: &Question, risk: f64) -> Self {
        let (old, new) = (question.old_rate, question.new_rate);
        let (low, high) = if question.fix { (new, old) } else { (old, new) };
        let told_gap = high
            .map(|high| angle(high) - angle(low.unwrap_or(0.0)))
            .filter(|&gap| gap > 0.0);
        let steady = question.deterministic && question.measure.is_none();
        Self {
            fix: question.fix,
            steady,
            measure: question.measure,
            trust: 1.0,
            ignores_small_changes: false,
            rates_told: old.and(new).is_some(),
            risk: if steady { STEADY_RISK } else { risk },
            gap: angle(question.min_rate).min(told_gap.unwrap_or(f64::INFINITY)),
            prior: if steady {
                RatePrior::steady()
            } else {
                RatePrior::flaky(low, high, question.confirm != Confirm::Off)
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

#[derive(Clone)]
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
    /// Set where a number is searched.
    pub values: Option<Arc<Values>>,
}

/// For each class its log share of the prior and its best log likelihood; each class's fit; and
/// that of no change.
type Fits = (Vec<(f64, f64)>, Vec<Option<Fit>>, Fit);

fn fit_rates(model: &Model, evidence: &Evidence, shares: impl Iterator<Item = f64>) -> Fits {
    let sides = |class| model.sides(class, evidence.total);
    let best_fit = |class| {
        let Sides { low, high } = sides(class);
        low.ln_best_likelihood() + high.ln_best_likelihood()
    };
    let bounds: Vec<(f64, f64)> = shares.zip(evidence.classes.iter().map(best_fit)).collect();
    let weigh = |&(share, fit): &(f64, f64)| share + model.trust * fit;
    let floor = match model.steady {
        true => f64::MIN,
        false => bounds.iter().map(weigh).fold(f64::MIN, f64::max) - NEGLIGIBLE,
    };
    // Leaving a class out makes the average smaller, and so the stopping rule stricter.
    let fit = |(class, bound)| (weigh(bound) > floor).then(|| model.prior.fit_change(sides(class)));
    let fits = evidence.classes.iter().zip(&bounds).map(fit).collect();
    (bounds, fits, model.prior.fit_no_change(evidence.total))
}

fn fit_values(values: &Values, evidence: &Evidence, shares: impl Iterator<Item = f64>) -> Fits {
    let fit =
        |(class, share): (&Class, f64)| match class.is_possible().then(|| values.fit_change(class))
        {
            Some(fitted) => ((share, fitted.ln_marked), Some(fitted.fit)),
            None => ((share, 0.0), None),
        };
    let (bounds, fits) = evidence.classes.iter().zip(shares).map(fit).unzip();
    (bounds, fits, values.fit_no_change())
}

/// All that is not "no change" goes to the suspects in the widest gap.
fn fit_gap(
    gap: Option<&Gap>,
    model: &Model,
    evidence: &Evidence,
    shares: impl Iterator<Item = f64>,
) -> Fits {
    let fit = |ln_weight: f64, distance| Fit {
        // This is no likelihood, so the power that those are raised to is taken back.
        ln_weight: ln_weight / model.trust,
        reversed: 0.0,
        rates: as_rates(distance),
    };
    let mut bounds = Vec::from_iter(shares.map(|share| (share, f64::NEG_INFINITY)));
    let mut fits = vec![None; evidence.classes.len()];
    if let Some(gap) = gap {
        let odds = if gap.is_evident {
            10.0 / model.risk
        } else {
            0.25
        };
        let share = ln_sum(gap.classes.iter().map(|&class| bounds[class].0));
        for &class in &gap.classes {
            let own = fit(odds.ln() - share, 6.0);
            (bounds[class].1, fits[class]) = (-share / model.trust + odds.max(1.0).ln(), Some(own));
        }
    }
    (bounds, fits, fit(0.0, 0.0))
}

impl Posterior {
    pub fn new(model: &Model, evidence: &Evidence) -> Self {
        let mass = |class: &Class| if class.is_possible() { class.mass } else { 0.0 };
        let total_mass: f64 = evidence.classes.iter().map(mass).sum();
        let shares = evidence
            .classes
            .iter()
            .map(|class| (mass(class) / total_mass).ln());
        let values = model
            .measure
            .map(|measure| Values::new(measure, model.fix, evidence));
        let (ln_bounds, mut fits, mut same) = match &values {
            Some(Values {
                gaps: Some(gaps), ..
            }) => fit_gap(gaps.widest.as_ref(), model, evidence, shares),
            Some(values) => fit_values(values, evidence, shares),
            None => fit_rates(model, evidence, shares),
        };
        same.ln_weight *= model.trust;
        for (fit, (share, _)) in fits.iter_mut().zip(&ln_bounds) {
            fit.iter_mut()
                .for_each(|fit| fit.ln_weight = model.trust * fit.ln_weight + share);
        }
        let ln_evidence = ln_sum(
            fits.iter()
                .flatten()
                .chain([&same])
                .map(|fit| fit.ln_weight),
        );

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
            values: values.map(Arc::new),
        }
    }

    /// A measured number on the scale of the guesses.
    pub fn on_scale(&self, value: f64) -> Option<f64> {
        self.values.as_ref()?.on_scale(value)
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
        if self.values.is_some() {
            return self.of(chosen) >= 1.0 - model.risk / 5.0;
        }
        self.of(chosen) > 0.5
            && self.same_rate_ratio(model, evidence) <= model.risk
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
        (model.ignores_small_changes || self.outside(chosen) < 0.5)
            && worst_case::stay_within(
                &self.rivals(chosen, true, model, evidence),
                model.gap,
                model.risk,
            )
    }

    /// The stopping rule's ratio where both sides have the same rate, and every blame is wrong.
    pub fn same_rate_ratio(&self, model: &Model, evidence: &Evidence) -> f64 {
        if self.values.is_some() {
            return self.no_change.probability;
        }
        (model.trust * evidence.total.ln_best_likelihood() - self.ln_evidence).exp()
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
        let floor = (model.risk * 1e-6 / chosen.len() as f64).ln();
        let rival = |(index, &(share, bound)): (usize, &(f64, f64))| {
            let (sides, belief) = (
                model.sides(&evidence.classes[index], evidence.total),
                self.classes[index],
            );
            let ln_ratio = share + model.trust * bound - self.ln_evidence;
            (!chosen[index] && ln_ratio > floor).then(|| match self.values {
                Some(_) if marked_change => {
                    Rival::fixed(index, ln_ratio.min(50.0).exp(), belief.rates)
                }
                Some(_) => Rival::fixed(index, belief.probability, belief.rates),
                None => Rival::new(index, share - self.ln_evidence, sides, gap, model.trust),
            })
        };
        self.ln_bounds
            .iter()
            .enumerate()
            .filter_map(rival)
            .collect()
    }
}
