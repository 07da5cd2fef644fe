//! The failure rates under which a set of rival hypotheses explains the runs best.
//!
//! Rates are compared as angles, `asin √rate`, on which every run tells the same amount.

use std::f64::consts::FRAC_PI_2;

use super::rates::{Chances, Rates, Sides};
use crate::engine::stats::Tally;

/// The rivals from whose own best rates the joint best is climbed to.
const STARTS: usize = 8;
const MOST_STEPS: usize = 30;

pub fn angle(rate: f64) -> f64 {
    rate.sqrt().asin()
}

/// One hypothesis, at the rates that suit it best.
#[derive(Clone, Copy, Debug)]
pub struct Rival {
    pub class: usize,
    /// The log of its prior over the likelihood averaged over the whole prior.
    ln_scale: f64,
    sides: Sides,
    pub rates: Chances,
    /// Its term of the stopping rule at those rates.
    pub ratio: f64,
}

impl Rival {
    /// The high rate must be at least `gap` above the low one, as angles.
    pub fn new(class: usize, ln_scale: f64, sides: Sides, gap: f64) -> Self {
        let rates = best_rates(sides.low.into(), sides.high.into(), gap);
        let mut rival = Self {
            class,
            ln_scale,
            sides,
            rates: rates.into(),
            ratio: 0.0,
        };
        rival.ratio = rival.ratio_at(rates);
        rival
    }

    /// One whose term does not depend on the rates.
    pub fn fixed(class: usize, ratio: f64, rates: Chances) -> Self {
        Self {
            class,
            ln_scale: ratio.ln(),
            sides: Sides::default(),
            rates,
            ratio,
        }
    }

    fn best_rates(&self) -> Rates {
        Rates {
            low: self.rates.low.mean,
            high: self.rates.high.mean,
        }
    }

    fn ratio_at(&self, rates: Rates) -> f64 {
        let Sides { low, high } = self.sides;
        let ln_likelihood = low.ln_likelihood(rates.low) + high.ln_likelihood(rates.high);
        (self.ln_scale + ln_likelihood).exp()
    }
}

/// Whether the rivals' ratios add up to at most `limit` under every pair of rates.
pub fn stay_within(rivals: &[Rival], gap: f64, limit: f64) -> bool {
    let separately: f64 = rivals.iter().map(|rival| rival.ratio).sum();
    if separately <= limit || rivals.iter().any(|rival| rival.ratio > limit) {
        return separately <= limit;
    }
    let (mut strong, faint): (Vec<Rival>, Vec<Rival>) =
        rivals.iter().partition(|rival| rival.ratio > limit * 1e-4);
    let limit = limit - faint.iter().map(|rival| rival.ratio).sum::<f64>();
    strong.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
    limit > 0.0
        && strong
            .iter()
            .take(STARTS)
            .all(|start| climb(&strong, start.best_rates(), gap) <= limit)
}

/// The peak of the summed ratios above `rates`, by expectation-maximization.
fn climb(rivals: &[Rival], mut rates: Rates, gap: f64) -> f64 {
    let mut peak = 0.0;
    for _ in 0..MOST_STEPS {
        let (mut sum, mut low, mut high) = (0.0, Counts::default(), Counts::default());
        for rival in rivals {
            let ratio = rival.ratio_at(rates);
            sum += ratio;
            low.add(rival.sides.low, ratio);
            high.add(rival.sides.high, ratio);
        }
        if sum <= peak * 1.001 {
            return sum.max(peak);
        }
        peak = sum;
        rates = best_rates(low, high, gap);
    }
    peak
}

/// A tally with fractional runs.
#[derive(Clone, Copy, Default)]
struct Counts {
    passes: f64,
    failures: f64,
}

impl From<Tally> for Counts {
    fn from(tally: Tally) -> Self {
        Self {
            passes: tally.passes as f64,
            failures: tally.failures as f64,
        }
    }
}

impl Counts {
    fn add(&mut self, tally: Tally, weight: f64) {
        self.passes += weight * tally.passes as f64;
        self.failures += weight * tally.failures as f64;
    }

    fn rate_or(self, unseen: f64) -> f64 {
        let runs = self.passes + self.failures;
        if runs > 0.0 {
            self.failures / runs
        } else {
            unseen
        }
    }

    /// Half the slope of the log likelihood at the angle whose tangent is given.
    fn slope(self, tangent: f64) -> f64 {
        self.failures / tangent - self.passes * tangent
    }
}

fn best_rates(low: Counts, high: Counts, gap: f64) -> Rates {
    let free = Rates {
        low: low.rate_or(0.0),
        high: high.rate_or(1.0),
    };
    if gap == 0.0 {
        let pooled = Counts {
            passes: low.passes + high.passes,
            failures: low.failures + high.failures,
        };
        let same = pooled.rate_or(0.0);
        return if free.low <= free.high {
            free
        } else {
            Rates {
                low: same,
                high: same,
            }
        };
    }
    if angle(free.high) - angle(free.low) >= gap {
        return free;
    }
    // The log likelihood is concave in the angles, so its peak is where the gap is just met.
    let (mut below, mut above) = (0.0, FRAC_PI_2 - gap);
    for _ in 0..18 {
        let middle = f64::midpoint(below, above);
        let rising = low.slope(middle.tan()) + high.slope((middle + gap).tan()) > 0.0;
        *(if rising { &mut below } else { &mut above }) = middle;
    }
    let best = f64::midpoint(below, above);
    Rates {
        low: best.sin().powi(2),
        high: (best + gap).sin().powi(2),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sum of the ratios at its highest on a fine grid of rates.
    fn peak_by_brute_force(rivals: &[Rival], gap: f64) -> f64 {
        let angles = || (0..=120).map(|step| FRAC_PI_2 * f64::from(step) / 120.0);
        let pairs = angles().flat_map(|low| angles().map(move |high| (low, high)));
        let allowed = pairs.filter(|(low, high)| high - low >= gap - 1e-9);
        let rates = allowed.map(|(low, high)| Rates {
            low: low.sin().powi(2),
            high: high.sin().powi(2),
        });
        rates
            .map(|rates| rivals.iter().map(|rival| rival.ratio_at(rates)).sum())
            .fold(0.0, f64::max)
    }

    #[test]
    fn the_peak_agrees_with_a_search_of_all_rates() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..60 {
            let gap = [0.0, FRAC_PI_2 / 8.0][round % 2];
            let all = Tally {
                passes: rng.u64(..40),
                failures: rng.u64(..15),
            };
            let rival = |class| {
                let low = Tally {
                    passes: rng.u64(..=all.passes),
                    failures: rng.u64(..=all.failures),
                };
                let sides = Sides {
                    low,
                    high: all - low,
                };
                Rival::new(
                    class,
                    -rng.f64() - Rival::new(class, 0.0, sides, gap).ratio.ln(),
                    sides,
                    gap,
                )
            };
            let rivals: Vec<Rival> = (0..6).map(rival).collect();
            let peak = peak_by_brute_force(&rivals, gap);
            assert!(!stay_within(&rivals, gap, peak * 0.99), "round {round}");
            assert!(stay_within(&rivals, gap, peak * 1.05), "round {round}");
        }
    }
}
