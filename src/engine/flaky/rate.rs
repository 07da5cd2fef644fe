//! What a count of failures says about the rate, and what a search at that rate costs.

use crate::engine::search::Outcome;
use crate::engine::stats::Tally;

/// A runner that tries a test again has still seen it fail. `None` if no try could be judged.
pub fn any_failed(tries: &[Outcome]) -> Option<bool> {
    tries.iter().filter_map(Outcome::failed).max()
}

/// Bounds that hold the true rate at every moment, with a chance of `confidence`. So they hold
/// wherever the runs stop, also if that depends on the results.
///
/// The likelihood averaged over a prior, divided by that of the true rate, is a martingale. The
/// bounds hold every rate for which it is below `1 / (1 - confidence)`. Half of the prior lies on
/// the rates 0 and 1, so that a steady probe is recognised sooner.
pub fn interval(tally: Tally, confidence: f64) -> (f64, f64) {
    let steady = u8::from(tally.failures == 0) + u8::from(tally.passes == 0);
    let ln_mean = match steady {
        0 => 0.5f64.ln() + tally.ln_mean_likelihood(),
        _ => (0.25 * f64::from(steady) + 0.5 * tally.ln_mean_likelihood().exp()).ln(),
    };
    let fits = |rate| ln_mean - tally.ln_likelihood(rate) < -(1.0 - confidence).ln();
    let bound = |mut outside: f64| {
        let mut inside = tally.rate();
        for _ in 0..50 {
            let middle = f64::midpoint(inside, outside);
            if fits(middle) {
                inside = middle;
            } else {
                outside = middle;
            }
        }
        outside
    };
    (bound(0.0), bound(1.0))
}

/// After so many passes, a failure at `rate` has been missed with a chance of `1 - confidence`.
pub fn runs_to_see(rate: f64, confidence: f64) -> u64 {
    ((1.0 - confidence).ln() / (1.0 - rate).ln())
        .ceil()
        .max(1.0) as u64
}

/// About how many runs find the commit that raised the failure rate from 0 to `rate`.
pub fn search_runs(rate: f64, commits: u64) -> f64 {
    // The capacity of a channel in which only failures are certain, in bits a run.
    let capacity = (1.0 + rate * (1.0 - rate).powf((1.0 - rate) / rate)).log2();
    // Checking the ends and confirming the culprit, fitted to `simulate`.
    let further_bits = if rate < 1.0 { 11.0 } else { 7.0 };
    ((commits as f64).log2() + further_bits) / capacity
}
