//! What the runs of one toss should show on each side of the coin.
//!
//! A forecast takes the leading commit for the culprit, and follows the block twice: as if the coin
//! had chosen the commit, and as if it had chosen the parent. It sees the results and never the
//! coin, so any bet that is made from it is fair.

use super::evidence::Evidence;
use super::hypotheses::Model;
use super::machine::{Filter, Horizon, MachineRun};
use super::rates::{RatePrior, Sides};
use crate::engine::confirm::{Guess, best_length};
use crate::engine::stats::Tally;

/// The block as it would have been on one side.
#[derive(Clone)]
struct Branch {
    /// Whether this is the side that fails more.
    is_high: bool,
    sides: Sides,
    filter: Filter,
}

#[derive(Clone)]
pub struct Forecast {
    rates: RatePrior,
    /// The log of the calm machine's weight over that of the filter, apart from their fits.
    ln_calm: f64,
    parent: Branch,
    commit: Branch,
    worker: usize,
    is_new_build: bool,
}

impl Forecast {
    /// For a block on a new build of `worker`, if the culprit is in `class`.
    pub fn new(model: &Model, evidence: &Evidence, class: usize, worker: usize) -> Self {
        let class = &evidence.classes[class];
        let [parent, commit] = [model.fix, !model.fix].map(|is_high| Branch {
            is_high,
            sides: model.sides(class.after, evidence.total),
            filter: evidence.filter(class).clone(),
        });
        Self {
            rates: model.rates.clone(),
            ln_calm: model.ln_calm - evidence.ln_past(model, Some(class)),
            parent,
            commit,
            worker,
            is_new_build: true,
        }
    }

    /// What the block's next run should show.
    pub fn guess(&self) -> Guess {
        Guess::Rates {
            control: self.failure_chance(&self.parent),
            subject: self.failure_chance(&self.commit),
        }
    }

    fn failure_chance(&self, branch: &Branch) -> f64 {
        let next = Horizon {
            worker: self.worker,
            is_new_build: self.is_new_build,
            runs: 1,
        };
        let calm = self.rates.fit_change(branch.sides);
        let ln_calm = self.ln_calm + calm.ln_weight + (-calm.reversed).ln_1p();
        // The lower bound serves where neither machine can explain the runs.
        let odds = (branch.filter.fit().ln_weight - ln_calm.max(f64::MIN)).exp();
        let disturbed = branch.filter.expected(next, None);
        let rates = disturbed.towards(calm.rates, 1.0 / (1.0 + odds));
        rates.on_side(branch.is_high).mean
    }

    /// Takes in a run of the block.
    pub fn add(&mut self, failed: bool) {
        let run = MachineRun {
            worker: self.worker,
            is_new_build: std::mem::take(&mut self.is_new_build),
            failed,
        };
        for branch in [&mut self.parent, &mut self.commit] {
            branch.filter.add(run, branch.is_high);
            if branch.is_high {
                branch.sides.high += Tally::of(failed);
            } else {
                branch.sides.low += Tally::of(failed);
            }
        }
    }

    /// The most runs that a block should have, if starting one costs `overhead` runs. A block ends
    /// early once its side is plain, so this follows the results that keep it most in doubt.
    pub fn block_length(&self, overhead: f64) -> u32 {
        let (mut forecast, mut ln_odds) = (self.clone(), 0.0);
        let guesses = std::iter::repeat_with(|| {
            let guess = forecast.guess();
            let [if_passed, if_failed] = [false, true].map(|it| ln_odds + guess.ln_odds_of(it));
            let failed = if_failed.abs() < if_passed.abs();
            ln_odds = if failed { if_failed } else { if_passed };
            forecast.add(failed);
            guess
        });
        best_length(guesses, overhead)
    }
}
