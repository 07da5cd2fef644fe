//! The prior on the two failure rates. It decides how soon a search ends, never whether the
//! guarantee holds.

use crate::engine::stats::{Law, Tally};

/// The chance of a wrong result from a probe that the user calls deterministic. It is not zero,
/// so that results which contradict each other can still be weighed.
const STEADY_SLIP: f64 = 1e-40;

/// The share of the prior that goes to rates which the user says they know.
const TRUST_IN_KNOWN_RATES: f64 = 0.95;

/// The runs on each side of a supposed change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sides {
    /// On the side that should fail less: before a regression, after a fix.
    pub low: Tally,
    pub high: Tally,
}

/// A failure rate for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub low: f64,
    pub high: f64,
}

/// What the runs say about one hypothesis.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    /// The log of the likelihood averaged over the prior on rates, times the hypothesis' weight.
    pub ln_weight: f64,
    /// The part of that weight in which the rates differ the wrong way round.
    pub reversed: f64,
    pub rates: Rates,
}

#[derive(Clone)]
pub struct RatePrior {
    /// The log weight, and the laws of the low and the high rate, given a change.
    changed: Vec<(f64, Law, Law)>,
    /// The log weight, and the law of the one rate, given no change.
    unchanged: Vec<(f64, Law)>,
}

impl RatePrior {
    pub fn steady() -> Self {
        let (never, always) = (Law::Exactly(STEADY_SLIP), Law::AllBut(STEADY_SLIP));
        Self::of(
            vec![(0.9, never, always)],
            vec![(0.05, never), (0.05, always)],
        )
    }

    /// Most changes make a passing test fail always or sometimes; some tests were flaky before.
    /// Without the coin the weights are also part of the stopping rule, on which stored verdicts rest.
    pub fn flaky(known_low: Option<f64>, known_high: Option<f64>, confirms: bool) -> Self {
        let [plain, race, was_flaky, noisy, worse] = match confirms {
            true => [0.24, 0.24, 0.19, 0.2, 0.2],
            false => [0.285, 0.26, 0.09, 0.16, 0.09],
        };
        let (never, always) = (Law::Exactly(0.0), Law::Exactly(1.0));
        let anything = Law::beta(0.5, 0.5);
        let mut changed = vec![
            // A plain break.
            (plain, never, always),
            // A new race, usually lost less often than won; at times very rarely.
            (race, never, Law::beta(1.6, 4.0)),
            (0.04, never, Law::beta(0.4, 0.9)),
            // A plain break of a test that was flaky already, or in a noisy place.
            (was_flaky, Law::beta(1.2, 3.5), always),
            (noisy, Law::beta(1.4, 22.0), Law::beta(22.0, 1.4)),
            // A flaky test that got worse.
            (worse, Law::beta(1.3, 12.0), Law::beta(2.5, 3.5)),
            (0.01, anything, anything),
        ];
        let mut unchanged = vec![
            (0.015, never),
            (0.005, always),
            (0.04, Law::beta(1.0, 5.0)),
            (0.005, anything),
        ];
        if known_low.is_some() || known_high.is_some() {
            let odds = TRUST_IN_KNOWN_RATES / (1.0 - TRUST_IN_KNOWN_RATES);
            let known = |rate: Option<f64>, otherwise| rate.map_or(otherwise, Law::Exactly);
            let told = changed.iter().map(|&(weight, low, high)| {
                (
                    weight * odds,
                    known(known_low, low),
                    known(known_high, high),
                )
            });
            changed.extend(told.collect::<Vec<_>>());
            let same = [known_low, known_high].into_iter().flatten();
            unchanged.extend(same.map(|rate| (0.01 * odds, Law::Exactly(rate))));
        }
        Self::of(changed, unchanged)
    }

    fn of(changed: Vec<(f64, Law, Law)>, unchanged: Vec<(f64, Law)>) -> Self {
        let weights = changed
            .iter()
            .map(|part| part.0)
            .chain(unchanged.iter().map(|part| part.0));
        let total: f64 = weights.sum();
        let ln_share = |weight: f64| (weight / total).ln();
        Self {
            changed: changed
                .into_iter()
                .map(|(w, low, high)| (ln_share(w), low, high))
                .collect(),
            unchanged: unchanged
                .into_iter()
                .map(|(w, law)| (ln_share(w), law))
                .collect(),
        }
    }

    pub fn fit_change(&self, sides: Sides) -> Fit {
        let mut mixture = Mixture::default();
        for &(ln_weight, low, high) in &self.changed {
            let (Some(low), Some(high)) = (low.after(sides.low), high.after(sides.high)) else {
                continue;
            };
            let ln_weight = ln_weight + low.ln_likelihood + high.ln_likelihood;
            let rates = Rates {
                low: low.mean,
                high: high.mean,
            };
            mixture.add(ln_weight, low.chance_above(&high), rates);
        }
        mixture.fit()
    }

    pub fn fit_no_change(&self, all: Tally) -> Fit {
        let mut mixture = Mixture::default();
        for (ln_weight, law) in &self.unchanged {
            if let Some(rate) = law.after(all) {
                let rates = Rates {
                    low: rate.mean,
                    high: rate.mean,
                };
                mixture.add(ln_weight + rate.ln_likelihood, 0.0, rates);
            }
        }
        mixture.fit()
    }
}

/// A running weighted mean of fits, scaled by the heaviest so far so that nothing underflows.
struct Mixture {
    ln_scale: f64,
    /// The weight, then the weighted reversed share, low rate and high rate.
    sums: [f64; 4],
}

impl Default for Mixture {
    fn default() -> Self {
        Self {
            ln_scale: f64::NEG_INFINITY,
            sums: [0.0; 4],
        }
    }
}

impl Mixture {
    fn add(&mut self, ln_weight: f64, reversed: f64, rates: Rates) {
        if ln_weight > self.ln_scale {
            let shrink = (self.ln_scale - ln_weight).exp();
            self.sums = self.sums.map(|sum| sum * shrink);
            self.ln_scale = ln_weight;
        }
        let weight = (ln_weight - self.ln_scale).exp();
        for (sum, value) in self
            .sums
            .iter_mut()
            .zip([1.0, reversed, rates.low, rates.high])
        {
            *sum += weight * value;
        }
    }

    fn fit(self) -> Fit {
        let [weight, reversed, low, high] = self.sums;
        Fit {
            ln_weight: self.ln_scale + weight.ln(),
            reversed: reversed / weight,
            rates: Rates {
                low: low / weight,
                high: high / weight,
            },
        }
    }
}
