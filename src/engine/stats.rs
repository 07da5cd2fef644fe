//! Distributions and tests: the only user of statrs.

use statrs::distribution::{Beta, ContinuousCDF, Normal, StudentsT};
use statrs::function::beta::{beta_reg, ln_beta};

/// Above this shape statrs' beta distribution is inexact, and the normal one is close enough.
const LARGEST_SHAPE: f64 = 50_000.0;

/// How often the probe passed and failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub passes: u64,
    pub failures: u64,
}

impl Tally {
    pub fn of(failed: bool) -> Self {
        Self {
            passes: u64::from(!failed),
            failures: u64::from(failed),
        }
    }

    pub fn runs(self) -> u64 {
        self.passes + self.failures
    }

    /// The share of runs that failed; 0 if there were none.
    pub fn rate(self) -> f64 {
        self.failures as f64 / self.runs().max(1) as f64
    }

    /// The log likelihood of these results, in their order, at a failure rate.
    pub fn ln_likelihood(self, rate: f64) -> f64 {
        let term = |count: u64, chance: f64| {
            if count == 0 {
                0.0
            } else {
                count as f64 * chance.ln()
            }
        };
        term(self.failures, rate) + term(self.passes, 1.0 - rate)
    }

    /// The log likelihood at the rate that fits best.
    pub fn ln_best_likelihood(self) -> f64 {
        self.ln_likelihood(self.rate())
    }

    /// The log likelihood averaged over all rates, under Jeffreys' prior.
    pub fn ln_mean_likelihood(self) -> f64 {
        ln_beta(self.failures as f64 + 0.5, self.passes as f64 + 0.5) - ln_beta(0.5, 0.5)
    }

    /// The Jeffreys interval for the failure rate.
    pub fn interval(self, confidence: f64) -> (f64, f64) {
        let tail = (1.0 - confidence) / 2.0;
        let quantile = |p| beta_quantile(self.failures as f64 + 0.5, self.passes as f64 + 0.5, p);
        let low = if self.failures == 0 {
            0.0
        } else {
            quantile(tail)
        };
        let high = if self.passes == 0 {
            1.0
        } else {
            quantile(1.0 - tail)
        };
        (low, high)
    }
}

impl std::ops::Add for Tally {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            passes: self.passes + other.passes,
            failures: self.failures + other.failures,
        }
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::ops::Sub for Tally {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self {
            passes: self.passes - other.passes,
            failures: self.failures - other.failures,
        }
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| sum + tally)
    }
}

/// Evidence that two sets of runs have different failure rates, as a log ratio. If they have the
/// same, it ever exceeds `ln(1 / a)` with a chance of at most `a`, however often it is looked at.
pub fn ln_evidence_of_difference(a: Tally, b: Tally) -> f64 {
    a.ln_mean_likelihood() + b.ln_mean_likelihood() - (a + b).ln_best_likelihood()
}

/// `None` of no values.
pub fn median(values: &[f64]) -> Option<f64> {
    let mut values = values.to_vec();
    let (length, middle) = (values.len(), values.len().checked_sub(1)? / 2);
    let (_, &mut low, above) = values.select_nth_unstable_by(middle, f64::total_cmp);
    let high = above
        .iter()
        .copied()
        .reduce(f64::min)
        .filter(|_| length % 2 == 0);
    Some(f64::midpoint(low, high.unwrap_or(low)))
}

/// The standard deviation as the median distance from the median gives it, so that outliers do
/// not count.
pub fn spread(values: &[f64]) -> f64 {
    let centre = median(values).unwrap_or(0.0);
    let distances: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
    1.4826 * median(&distances).unwrap_or(0.0)
}

/// The chance that a standard normal variable lies below `z`.
pub fn normal_below(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

/// An interval for the median of `after` over that of `before`. `None` unless all values are above
/// zero, and there are enough to tell the noise.
pub fn ratio_interval(before: &[f64], after: &[f64], confidence: f64) -> Option<(f64, f64)> {
    let [before, after] =
        [before, after].map(|side| Vec::from_iter(side.iter().map(|value| value.ln())));
    let (low, high) = (median(&before)?, median(&after)?);
    let errors = before
        .iter()
        .map(|y| y - low)
        .chain(after.iter().map(|y| y - high));
    let errors: Vec<f64> = errors.collect();
    let freedom = errors.len() as f64 - 2.0;
    // An outlier counts as four deviations. With few values the median distance can be zero, so
    // their mean distance bounds it.
    let typical = spread(&errors)
        .max(errors.iter().map(|error| error.abs()).sum::<f64>() / errors.len() as f64 / 2.0);
    let squares: f64 = errors
        .iter()
        .map(|error| error.abs().min(4.0 * typical).powi(2))
        .sum();
    // A median is less exact than a mean by this factor.
    let error =
        1.25 * (squares / freedom * (1.0 / before.len() as f64 + 1.0 / after.len() as f64)).sqrt();
    let reach = student_reach(confidence, freedom) * error;
    let interval = ((high - low - reach).exp(), (high - low + reach).exp());
    (freedom >= 1.0 && errors.iter().chain([&interval.1]).all(|it| it.is_finite()))
        .then_some(interval)
}

/// How many standard errors an interval at this confidence reaches to each side.
fn student_reach(confidence: f64, freedom: f64) -> f64 {
    let law = StudentsT::new(0.0, 1.0, freedom.clamp(1.0, 1000.0));
    law.map_or(f64::INFINITY, |law| {
        law.inverse_cdf(f64::midpoint(1.0, confidence.min(0.99999)))
    })
}

/// The log of a sum, from the logs of its terms.
pub fn ln_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = terms.clone().fold(f64::MIN, f64::max);
    top + terms.map(|term| (term - top).exp()).sum::<f64>().ln()
}

/// What an outcome with this chance adds to an entropy, in nats.
pub fn entropy_term(chance: f64) -> f64 {
    if chance > 0.0 {
        -chance * chance.ln()
    } else {
        0.0
    }
}

/// The entropy of a yes-or-no outcome, in nats.
pub fn entropy(chance: f64) -> f64 {
    if chance <= 0.0 || chance >= 1.0 {
        return 0.0;
    }
    -chance * chance.ln() - (1.0 - chance) * (-chance).ln_1p()
}

/// A prior on a failure rate.
#[derive(Clone, Copy, Debug)]
pub enum Law {
    Exactly(f64),
    /// A rate too close to 1 for a float: 1 less this.
    AllBut(f64),
    Beta {
        a: f64,
        b: f64,
        ln_norm: f64,
    },
}

/// What is known of a failure rate after some runs.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The log likelihood of the runs, averaged over the prior.
    pub ln_likelihood: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Law {
    pub fn beta(a: f64, b: f64) -> Self {
        Self::Beta {
            a,
            b,
            ln_norm: ln_beta(a, b),
        }
    }

    /// The share of the law that lies nearest to each of some rising levels, from 0 to 1. Only a
    /// point mass counts as 0 or 1.
    pub fn shares_of(self, levels: &[f64]) -> Vec<f64> {
        let last = levels.len() - 1;
        let mut below = 0.0;
        let mut shares = Vec::new();
        for level in 0..=last {
            let edge = f64::midpoint(levels[level], levels[last.min(level + 1)]);
            let up_to_edge = match self {
                _ if level == last => 1.0,
                Self::Exactly(rate) => f64::from(rate <= edge),
                Self::AllBut(_) => 0.0,
                Self::Beta { .. } if level == 0 => 0.0,
                Self::Beta { .. } if level + 1 == last => 1.0,
                Self::Beta { a, b, .. } => beta_reg(a, b, edge),
            };
            shares.push(up_to_edge - std::mem::replace(&mut below, up_to_edge));
        }
        shares
    }

    /// `None` if the runs are impossible under this law.
    pub fn after(self, tally: Tally) -> Option<Estimate> {
        let fixed = |ln_likelihood, mean| Estimate {
            ln_likelihood,
            mean,
            variance: 0.0,
        };
        let estimate = match self {
            Self::Exactly(rate) => fixed(tally.ln_likelihood(rate), rate),
            Self::AllBut(rest) => fixed(tally.passes as f64 * rest.ln(), 1.0),
            Self::Beta { a, b, ln_norm } => {
                let (a, b) = (a + tally.failures as f64, b + tally.passes as f64);
                let mean = a / (a + b);
                let variance = mean * (1.0 - mean) / (a + b + 1.0);
                Estimate {
                    ln_likelihood: ln_beta(a, b) - ln_norm,
                    mean,
                    variance,
                }
            }
        };
        estimate.ln_likelihood.is_finite().then_some(estimate)
    }
}

impl Estimate {
    /// Roughly the chance that this rate is above the other.
    pub fn chance_above(&self, other: &Self) -> f64 {
        if self.mean <= 0.0 || other.mean >= 1.0 {
            return 0.0;
        }
        let spread = (self.variance + other.variance)
            .sqrt()
            .max(f64::MIN_POSITIVE);
        Normal::standard().cdf((self.mean - other.mean) / spread)
    }
}

/// Found by halving, because statrs' own inverse hangs or panics in far tails.
fn beta_quantile(a: f64, b: f64, p: f64) -> f64 {
    let mean = a / (a + b);
    if a.max(b) > LARGEST_SHAPE {
        let spread = (mean * (1.0 - mean) / (a + b + 1.0)).sqrt();
        return (mean + spread * Normal::standard().inverse_cdf(p)).clamp(0.0, 1.0);
    }
    let Ok(beta) = Beta::new(a, b) else {
        return mean;
    };
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        *(if beta.cdf(middle) < p {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    f64::midpoint(low, high)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn intervals_match_the_reference_values() {
        let (low, high) = Tally {
            passes: 69,
            failures: 19,
        }
        .interval(0.95);
        assert!(
            (low - 0.140).abs() < 0.002 && (high - 0.310).abs() < 0.002,
            "{low} {high}"
        );
        let (low, high) = Tally {
            passes: 61,
            failures: 0,
        }
        .interval(0.95);
        assert!(low == 0.0 && (high - 0.040).abs() < 0.001, "{low} {high}");
    }

    #[test]
    fn only_different_rates_give_evidence_of_a_difference() {
        let tenth = Tally {
            passes: 90,
            failures: 10,
        };
        assert!(ln_evidence_of_difference(tenth, tenth) < 0.0);
        assert!(
            ln_evidence_of_difference(
                tenth,
                Tally {
                    passes: 40,
                    failures: 60
                }
            ) > 10.0
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn an_interval_holds_the_observed_rate(
            passes in 0..400_000u64, failures in 0..300u64, confidence in 0.8..0.999_999f64,
        ) {
            let tally = Tally { passes, failures };
            let (low, high) = tally.interval(confidence);
            prop_assert!(0.0 <= low && low <= tally.rate() && tally.rate() <= high && high <= 1.0);
        }
    }
}
