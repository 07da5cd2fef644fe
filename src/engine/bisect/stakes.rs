//! Sharing the allowed error among the commits that are put to the coin.
//!
//! Each experiment starts with a share of what is left of it. A stake comes back when its
//! experiment is won, and what is left of it when one is given up. So the chance that any innocent
//! commit is ever named stays within the allowed error, however many are tried.

use std::collections::BTreeMap;

use super::trial::{Pair, Tossed};
use crate::engine::confirm::Experiment;

/// The largest share that one experiment may take, so that a second can still be afforded.
const LARGEST_SHARE: f64 = 0.9;

/// An experiment on one pair, and what is staked on it.
#[derive(Clone)]
pub struct Staked {
    pub experiment: Experiment,
    pub own_builds: bool,
    /// After so many runs, an experiment that has gained nothing is given up.
    pub patience: usize,
    stake: f64,
    /// Whether it has been won, if only until the blocks that were still running came in.
    was_won: bool,
}

impl Staked {
    pub fn is_won(&self) -> bool {
        self.experiment.proves(self.stake)
    }

    pub fn runs(&self) -> usize {
        self.experiment.subject.len() + self.experiment.control.len()
    }

    pub fn is_won_so_far(&self) -> bool {
        self.experiment.has_won_so_far(self.stake)
    }
}

/// What the next experiment may draw on.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub error: f64,
    /// How many experiments have been given up in the whole search.
    pub failures: u32,
}

#[derive(Clone, Default)]
pub struct Stakes {
    pub running: BTreeMap<Pair, Staked>,
    pub failures: u32,
    lost: f64,
    /// What experiments that were given up had left of their patience. A pair that is tried again
    /// gets no more, or a lead that ever shrinks would never be refuted.
    patience_left: BTreeMap<Pair, usize>,
}

impl Stakes {
    /// The part of the allowed error that is lost or at stake.
    pub fn spent(&self) -> f64 {
        let at_stake = self.running.values().filter(|staked| !staked.was_won);
        self.lost + at_stake.map(|staked| staked.stake).sum::<f64>()
    }

    /// `probability` is the commit's, by the posterior. Later shares shrink, so that the stakes of
    /// a long search fall slowly and not geometrically.
    pub fn open(
        &mut self,
        tossed: Tossed,
        probability: f64,
        allowance: Allowance,
        experiment: Experiment,
        patience: usize,
    ) {
        let share = probability
            .min(LARGEST_SHARE)
            .min(2.0 / f64::from(allowance.failures + 1));
        let staked = Staked {
            experiment,
            own_builds: tossed.own_build,
            stake: share * allowance.error,
            was_won: false,
            patience: patience.min(self.patience_left.remove(&tossed.pair).unwrap_or(patience)),
        };
        self.running.insert(tossed.pair, staked);
    }

    pub fn note_wins(&mut self) {
        for staked in self.running.values_mut() {
            staked.was_won |= staked.is_won();
        }
    }

    pub fn is_won(&self, pair: Pair) -> bool {
        self.running.get(&pair).is_some_and(Staked::is_won)
    }

    /// Ends an experiment. Any of its blocks that are unfinished count as they stand.
    pub fn give_up(&mut self, pair: Pair) {
        let Some(mut staked) = self.running.remove(&pair) else {
            return;
        };
        for toss in Vec::from_iter(staked.experiment.unfinished()) {
            staked.experiment.close(toss.number);
        }
        self.lost += staked.stake * (1.0 - staked.experiment.gain()).max(0.0);
        self.failures += 1;
        let left = staked.patience.checked_sub(staked.runs());
        self.patience_left.extend(left.map(|left| (pair, left)));
    }

    /// With every experiment given up.
    pub fn all_lost(mut self) -> Self {
        Vec::from_iter(self.running.keys().copied())
            .into_iter()
            .for_each(|pair| self.give_up(pair));
        self
    }

    /// The blocks that have begun, and need more runs.
    pub fn unfinished(&self) -> impl Iterator<Item = Tossed> {
        self.running.iter().flat_map(|(&pair, staked)| {
            let own_build = staked.own_builds;
            let tosses = staked.experiment.unfinished();
            tosses.map(move |toss| Tossed {
                pair,
                toss,
                own_build,
            })
        })
    }

    /// Keeps this share of all that is staked and lost, for a copy that follows some of the tests.
    pub fn keep_share(&mut self, share: f64) {
        self.lost *= share;
        let unsettled = self.running.values_mut().filter(|staked| !staked.was_won);
        unsettled.for_each(|staked| staked.stake *= share);
    }
}
