//! The guarantee: fresh runs that show, at the confidence, that no single unit can go.
//!
//! Suppose that the result less one unit has the bug, and so fails at the result's rate `q`. The
//! likelihood of the runs if it never failed, averaged over `q`, divided by their likelihood at the
//! true `q`, is then a martingale of mean 1. It ever reaches `1 / risk` with a chance of at most
//! `risk`, however the runs are chosen. Dividing by the best `q` only makes it smaller. To end
//! wrongly, every unit that could go must reach it, so the risk does not grow with their number.

use super::evidence::{Answer, Answers, RunEvidence};
use super::selection::Selection;
use crate::engine::stats::Tally;

pub struct Verify {
    best: Selection,
    /// Runs from before this began are left out: `best` was chosen because of them.
    own: Answers,
    /// Each unit that could go alone, and the answers without it.
    units: Vec<(usize, Answers)>,
    terms: VerifyTerms,
}

#[derive(Clone, Copy)]
pub struct VerifyTerms {
    pub risk: f64,
    pub min_rate: f64,
    /// The rate expected beforehand. A poor guess costs runs, not the guarantee.
    pub expected_rate: f64,
}

impl Verify {
    /// Starts with the units from `first` on, since those before it were tried a moment ago.
    pub fn new(best: &Selection, leaves: &Selection, first: usize, terms: VerifyTerms) -> Self {
        let mut units: Vec<_> = leaves.iter().map(|u| (u, Answers::default())).collect();
        let earlier = units.partition_point(|&(unit, _)| unit < first);
        units.rotate_left(earlier);
        Self {
            best: best.clone(),
            own: Answers::default(),
            units,
            terms,
        }
    }

    pub fn observe(&mut self, kept: &Selection, answer: Answer) {
        if *kept == self.best {
            self.own.add(answer);
        } else if let Some(index) = self.index_of(kept) {
            self.units[index].1.add(answer);
        }
    }

    fn index_of(&self, kept: &Selection) -> Option<usize> {
        let missing = self.best.without(kept);
        if missing.len() != 1 || !kept.is_within(&self.best) {
            return None;
        }
        self.units
            .iter()
            .position(|&(unit, _)| unit + 1 == missing.end())
    }

    /// How many misses clear a unit, if the result itself has done `own`.
    fn misses_needed(&self, own: Tally, expected_rate: f64) -> u64 {
        let any_rate = own.ln_mean_likelihood();
        let ln_mean =
            any_rate + (0.2 + 0.8 * (own.ln_likelihood(expected_rate) - any_rate).exp()).ln();
        let clears = |misses: u64| {
            let pooled = Tally {
                passes: own.passes + misses,
                ..own
            };
            let ln_best = pooled.ln_likelihood(pooled.rate().max(self.terms.min_rate));
            ln_mean - ln_best >= -self.terms.risk.ln()
        };
        let mut high = 1;
        while !clears(high) {
            high *= 2;
        }
        let mut low = high / 2;
        while high - low > 1 {
            let middle = u64::midpoint(low, high);
            if clears(middle) {
                high = middle;
            } else {
                low = middle;
            }
        }
        high
    }

    /// How many more misses each unit needs, if the result fails at `rate` in `more` further runs.
    fn missing_runs(&self, more: u64, rate: f64) -> impl Iterator<Item = u64> {
        let failures = (more as f64 * rate).round() as u64;
        let passing = self.misses_needed(
            Tally {
                failures: self.own.failures + failures,
                passes: self.own.misses() + more - failures,
            },
            self.terms.expected_rate,
        );
        // The same test on being testable at all, which tells an invalid candidate much sooner.
        let invalid = self.misses_needed(
            Tally {
                failures: self.own.failures + self.own.passes + more,
                passes: self.own.invalid,
            },
            1.0,
        );
        self.units.iter().map(move |(_, answers)| {
            let needed = if answers.only_invalid() {
                invalid.min(passing)
            } else {
                passing
            };
            needed.saturating_sub(answers.misses())
        })
    }

    pub fn is_done(&self) -> bool {
        self.missing_runs(0, 0.0)
            .all(|missing_runs| missing_runs == 0)
    }

    /// Runs of the result pin down its rate, which spares runs of every unit, so this finds the
    /// cheapest mix. The units go first, because a failure among them ends the check.
    /// They take turns, unless the worker has `built` one at a cost.
    pub fn propose(
        &self,
        evidence: &RunEvidence,
        pending: &[&Selection],
        built: Option<&Selection>,
    ) -> Option<Selection> {
        let rate =
            (self.own.failures as f64 + 8.0 * evidence.rate()) / (self.own.total() + 8) as f64;
        let sizes = [0, 1, 2, 3, 5, 8, 12, 20, 32, 50, 80, 130, 200, 400];
        let cost = |&more: &u64| more + self.missing_runs(more, rate).sum::<u64>();
        let more = sizes.into_iter().min_by_key(cost)?;

        let mut running = vec![0; self.units.len()];
        for index in pending.iter().filter_map(|kept| self.index_of(kept)) {
            running[index] += 1;
        }
        let open = self.missing_runs(more, rate).enumerate();
        let open = open.filter(|&(index, missing_runs)| missing_runs > running[index]);
        let built = built.and_then(|kept| self.index_of(kept));
        let least = open.min_by_key(|&(index, _)| {
            (
                Some(index) != built,
                self.units[index].1.misses() + running[index],
            )
        });
        if let Some((index, _)) = least {
            return Some(self.best.without(&Selection::one(self.units[index].0)));
        }
        let running = pending.iter().filter(|kept| ***kept == self.best).count();
        (more > running as u64).then(|| self.best.clone())
    }
}
