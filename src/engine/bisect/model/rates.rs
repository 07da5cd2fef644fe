//! The prior on the two failure rates, and their likelihood on a calm machine.
//!
//! The prior is a mixture of point masses and beta distributions, so the likelihood has a closed
//! form. It decides how soon a search ends, never whether the guarantee holds.

use std::sync::Arc;

use crate::engine::stats::{Estimate, Law, Tally};

/// The chance of a wrong result from a probe that the user calls deterministic. It is not zero,
/// so that results which contradict each other can still be weighed.
const STEADY_SLIP: f64 = 1e-40;

/// The odds in favour of rates which the user says they know.
const ODDS_OF_KNOWN_RATES: f64 = 19.0;

/// The rates that a disturbed machine is followed at. The nearest of them fits any other rate
/// well enough to steer by.
const LEVELS: [f64; 10] = [0.0, 0.015, 0.05, 0.13, 0.26, 0.42, 0.6, 0.78, 0.93, 1.0];

/// The runs on each side of a supposed change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sides {
    /// On the side that should fail less: before a regression, after a fix.
    pub low: Tally,
    pub high: Tally,
}

impl Sides {
    /// The log likelihood at the two rates that fit best.
    pub fn ln_best_likelihood(self) -> f64 {
        self.low.ln_best_likelihood() + self.high.ln_best_likelihood()
    }
}

/// A failure rate for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub low: f64,
    pub high: f64,
}

impl Rates {
    pub fn on_side(self, is_high: bool) -> f64 {
        if is_high { self.high } else { self.low }
    }
}

/// A failure rate that is in doubt.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Chance {
    pub mean: f64,
    /// The mean of its square.
    pub square: f64,
}

impl Chance {
    pub const fn exactly(rate: f64) -> Self {
        Self {
            mean: rate,
            square: rate * rate,
        }
    }

    fn of(estimate: Estimate) -> Self {
        Self {
            mean: estimate.mean,
            square: estimate.mean.powi(2) + estimate.variance,
        }
    }

    /// The mixture of the two, with `share` of the weight on `other`.
    pub fn towards(self, other: Self, share: f64) -> Self {
        Self {
            mean: self.mean + share * (other.mean - self.mean),
            square: self.square + share * (other.square - self.square),
        }
    }

    /// The shapes of a beta law with this mean and variance. They are kept where floats can follow.
    pub fn shapes(self) -> (f64, f64) {
        let variance = (self.square - self.mean.powi(2)).max(f64::MIN_POSITIVE);
        let sum = (self.mean * (1.0 - self.mean) / variance - 1.0).clamp(1e-4, 1e3);
        (sum * self.mean, (sum * (1.0 - self.mean)).max(1e-6))
    }
}

/// One for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Chances {
    pub low: Chance,
    pub high: Chance,
}

impl Chances {
    pub const fn exactly(low: f64, high: f64) -> Self {
        Self {
            low: Chance::exactly(low),
            high: Chance::exactly(high),
        }
    }

    pub fn on_side(self, is_high: bool) -> Chance {
        if is_high { self.high } else { self.low }
    }

    pub fn towards(self, other: Self, share: f64) -> Self {
        Self {
            low: self.low.towards(other.low, share),
            high: self.high.towards(other.high, share),
        }
    }
}

impl From<Rates> for Chances {
    fn from(rates: Rates) -> Self {
        Self::exactly(rates.low, rates.high)
    }
}

/// What the runs say about one hypothesis.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    /// The log of the likelihood averaged over the prior on rates, times the hypothesis' weight.
    pub ln_weight: f64,
    /// The part of that weight in which the rates differ the wrong way round.
    pub reversed: f64,
    pub rates: Chances,
}

impl Fit {
    /// That of a hypothesis which cannot explain the runs.
    pub const NONE: Self = Self::at(f64::NEG_INFINITY, Chances::exactly(0.0, 0.0));

    pub const fn at(ln_weight: f64, rates: Chances) -> Self {
        Self {
            ln_weight,
            reversed: 0.0,
            rates,
        }
    }

    pub fn times(mut self, ln_factor: f64) -> Self {
        self.ln_weight += ln_factor;
        self
    }

    /// Makes this the fit of either hypothesis.
    fn join(&mut self, other: Self) {
        let ln_odds = other.ln_weight - self.ln_weight;
        let smaller = (-ln_odds.abs()).exp();
        let share = if ln_odds > 0.0 { 1.0 } else { smaller } / (1.0 + smaller);
        self.ln_weight = self.ln_weight.max(other.ln_weight) + smaller.ln_1p();
        self.reversed += share * (other.reversed - self.reversed);
        self.rates = self.rates.towards(other.rates, share);
    }
}

#[derive(Clone)]
pub struct RatePrior {
    /// The log weight, and the laws of the low and the high rate, given a change.
    changed: Arc<[(f64, Law, Law)]>,
    /// The log weight, and the law of the one rate, given no change.
    unchanged: Arc<[(f64, Law)]>,
}

impl RatePrior {
    pub fn steady() -> Self {
        let (never, always) = (Law::Exactly(STEADY_SLIP), Law::AllBut(STEADY_SLIP));
        Self::of(&[(0.9, never, always)], &[(0.05, never), (0.05, always)])
    }

    /// Most changes make a passing test fail always or sometimes; some tests were flaky before.
    /// The weights were set with the simulator.
    pub fn flaky(known_low: Option<f64>, known_high: Option<f64>) -> Self {
        let (never, always) = (Law::Exactly(0.0), Law::Exactly(1.0));
        let anything = Law::beta(0.5, 0.5);
        let mut changed = vec![
            // A plain break.
            (0.29, never, always),
            // A new race, usually lost less often than won; at times very rarely.
            (0.30, never, Law::beta(1.6, 4.0)),
            (0.04, never, Law::beta(0.4, 0.9)),
            // A plain break of a test that was flaky already, or in a noisy place.
            (0.165, Law::beta(1.2, 3.5), always),
            (0.24, Law::beta(1.4, 22.0), Law::beta(22.0, 1.4)),
            // A flaky test that got worse.
            (0.19, Law::beta(1.3, 12.0), Law::beta(2.5, 3.5)),
            (0.01, anything, anything),
        ];
        let mut unchanged = vec![
            (0.015, never),
            (0.005, always),
            (0.04, Law::beta(1.0, 5.0)),
            (0.005, anything),
        ];
        if known_low.is_some() || known_high.is_some() {
            for (weight, low, high) in changed.clone() {
                let low = known_low.map_or(low, Law::Exactly);
                let high = known_high.map_or(high, Law::Exactly);
                changed.push((weight * ODDS_OF_KNOWN_RATES, low, high));
            }
            for rate in [known_low, known_high].into_iter().flatten() {
                unchanged.push((0.01 * ODDS_OF_KNOWN_RATES, Law::Exactly(rate)));
            }
        }
        Self::of(&changed, &unchanged)
    }

    fn of(changed: &[(f64, Law, Law)], unchanged: &[(f64, Law)]) -> Self {
        let total = changed.iter().map(|part| part.0).sum::<f64>()
            + unchanged.iter().map(|part| part.0).sum::<f64>();
        Self {
            changed: changed
                .iter()
                .map(|&(weight, low, high)| ((weight / total).ln(), low, high))
                .collect(),
            unchanged: unchanged
                .iter()
                .map(|&(weight, law)| ((weight / total).ln(), law))
                .collect(),
        }
    }

    pub fn fit_change(&self, sides: Sides) -> Fit {
        let mut fit = Fit::NONE;
        for &(ln_weight, low, high) in self.changed.iter() {
            if let Some(low) = low.after(sides.low)
                && let Some(high) = high.after(sides.high)
            {
                fit.join(Fit {
                    ln_weight: ln_weight + low.ln_likelihood + high.ln_likelihood,
                    reversed: low.chance_above(&high),
                    rates: Chances {
                        low: Chance::of(low),
                        high: Chance::of(high),
                    },
                });
            }
        }
        fit
    }

    pub fn fit_no_change(&self, all: Tally) -> Fit {
        let mut fit = Fit::NONE;
        for (ln_weight, law) in self.unchanged.iter() {
            if let Some(rate) = law.after(all) {
                let (low, high) = (Chance::of(rate), Chance::of(rate));
                let rates = Chances { low, high };
                fit.join(Fit::at(ln_weight + rate.ln_likelihood, rates));
            }
        }
        fit
    }

    /// The same prior as weights on pairs of levels: those with a change, and those with none.
    /// The levels reach down to `min_rate`.
    pub fn on_grid(&self, min_rate: f64) -> [Vec<(f64, Rates)>; 2] {
        let mut levels = LEVELS.to_vec();
        while levels[1] > min_rate {
            levels.insert(1, levels[1] / 3.0);
        }
        let count = levels.len();
        let mut weights = vec![vec![0.0; count]; count];
        for (ln_weight, low, high) in self.changed.iter() {
            let (low, high) = (low.shares_of(&levels), high.shares_of(&levels));
            for (row, column) in (0..count).flat_map(|it| (it + 1..count).map(move |to| (it, to))) {
                weights[row][column] += ln_weight.exp() * low[row] * high[column];
            }
        }
        for (ln_weight, law) in self.unchanged.iter() {
            for (level, share) in law.shares_of(&levels).into_iter().enumerate() {
                weights[level][level] += ln_weight.exp() * share;
            }
        }
        let [mut changed, mut unchanged] = [Vec::new(), Vec::new()];
        for (&low, row) in levels.iter().zip(weights) {
            for (&high, weight) in levels.iter().zip(row).filter(|it| it.1 > 0.0) {
                let pairs = if low < high {
                    &mut changed
                } else {
                    &mut unchanged
                };
                pairs.push((weight, Rates { low, high }));
            }
        }
        [changed, unchanged]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_keeps_the_prior_and_reaches_the_rarest_rate() {
        let [changed, unchanged] = RatePrior::flaky(None, None).on_grid(0.001);
        let sum: f64 = changed.iter().chain(&unchanged).map(|it| it.0).sum();
        // The rest is where the rates differ the wrong way round.
        assert!((0.97..=1.0).contains(&sum), "{sum}");
        assert!(changed.iter().any(|(_, rates)| rates.high <= 0.001));
    }

    #[test]
    fn rates_that_differ_the_wrong_way_round_are_no_change() {
        let [often, never] = [30, 0].map(|failures| Tally {
            passes: 40 - failures,
            failures,
        });
        let prior = RatePrior::flaky(None, None);
        let reversed = [(never, often), (often, never)]
            .map(|(low, high)| prior.fit_change(Sides { low, high }).reversed);
        assert!(reversed[0] < 0.01 && reversed[1] > 0.99, "{reversed:?}");
    }
}
