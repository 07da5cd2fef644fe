//! The guarantee: fresh runs that show, at the confidence, that no single unit can go.
//!
//! Suppose that the result less one unit has the bug, and so fails at the result's rate `q`. The
//! likelihood of the runs if it never failed, averaged over `q`, divided by their likelihood at the
//! true `q`, is then a martingale of mean 1. It ever reaches `1 / risk` with a chance of at most
//! `risk`, however the runs are chosen. Dividing by the best `q` only makes it smaller. To end
//! wrongly, every unit that could go must reach it, so the risk does not grow with their number.

use super::Selection;
use super::evidence::{Evidence, Reading, Readings};
use crate::engine::stats::Tally;

pub struct Verify {
    best: Selection,
    /// Runs from before this began are left out: `best` was chosen because of them.
    own: Readings,
    /// Each unit that could go alone, and the readings without it.
    units: Vec<(usize, Readings)>,
    terms: Terms,
}

#[derive(Clone, Copy)]
pub struct Terms {
    pub risk: f64,
    pub min_rate: f64,
    /// The rate expected beforehand. A poor guess costs runs, not the guarantee.
    pub expected_rate: f64,
}

impl Verify {
    /// Starts with the units from `first` on, since those before it were tried a moment ago.
    pub fn new(best: &Selection, leaves: &Selection, first: usize, terms: Terms) -> Self {
        let mut units: Vec<_> = leaves.iter().map(|u| (u, Readings::default())).collect();
        let earlier = units.partition_point(|&(unit, _)| unit < first);
        units.rotate_left(earlier);
        Self {
            best: best.clone(),
            own: Readings::default(),
            units,
            terms,
        }
    }

    pub fn observe(&mut self, kept: &Selection, reading: Reading) {
        if *kept == self.best {
            self.own.add(reading);
        } else if let Some(place) = self.place_of(kept) {
            self.units[place].1.add(reading);
        }
    }

    fn place_of(&self, kept: &Selection) -> Option<usize> {
        let missing = self.best.without(kept);
        if missing.len() != 1 || !kept.is_within(&self.best) {
            return None;
        }
        (self.units.iter()).position(|&(unit, _)| unit + 1 == missing.end())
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
            *(if clears(middle) { &mut high } else { &mut low }) = middle;
        }
        high
    }

    /// The misses still owed by each unit, if the result fails at `rate` in `more` further runs.
    fn owed(&self, more: u64, rate: f64) -> impl Iterator<Item = u64> {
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
        self.units.iter().map(move |(_, readings)| {
            let needed = if readings.only_invalid() {
                invalid.min(passing)
            } else {
                passing
            };
            needed.saturating_sub(readings.misses())
        })
    }

    pub fn is_done(&self) -> bool {
        self.owed(0, 0.0).all(|owed| owed == 0)
    }

    /// Runs of the result sharpen its rate and so spare runs of every unit: this finds the
    /// cheapest mix. The units go first, because a failure among them makes the rest moot.
    /// They take turns, unless the worker has `built` one at a cost.
    pub fn propose(
        &self,
        evidence: &Evidence,
        pending: &[&Selection],
        built: Option<&Selection>,
    ) -> Option<Selection> {
        let rate =
            (self.own.failures as f64 + 8.0 * evidence.rate()) / (self.own.total() + 8) as f64;
        let sizes = [0, 1, 2, 3, 5, 8, 12, 20, 32, 50, 80, 130, 200, 400];
        let cost = |&more: &u64| more + self.owed(more, rate).sum::<u64>();
        let more = sizes.into_iter().min_by_key(cost)?;

        let mut running = vec![0; self.units.len()];
        for place in pending.iter().filter_map(|kept| self.place_of(kept)) {
            running[place] += 1;
        }
        let owing = self.owed(more, rate).enumerate();
        let owing = owing.filter(|&(place, owed)| owed > running[place]);
        let built = built.and_then(|kept| self.place_of(kept));
        let least = owing.min_by_key(|&(place, _)| {
            (
                Some(place) != built,
                self.units[place].1.misses() + running[place],
            )
        });
        if let Some((place, _)) = least {
            return Some(self.best.without(&Selection::one(self.units[place].0)));
        }
        let running = pending.iter().filter(|kept| ***kept == self.best).count();
        (more > running as u64).then(|| self.best.clone())
    }
}
