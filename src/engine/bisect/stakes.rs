//! Sharing the allowed error among the commits that are put to the coin.
//!
//! Each experiment starts with a share of what is left of it. A stake comes back when its
//! experiment is won, and what is left of it when one is given up. So the chance that any innocent
//! commit is ever named stays within the allowed error, however many are tried.
//!
//! All amounts are shares of the allowed error, so that a stored stake is still right when the
//! search is resumed at another confidence. Nothing here asks the model.

use std::collections::BTreeMap;

use super::trial::{Bet, Pair, Tossed};
use crate::engine::confirm::{Experiment, Reading};

/// An experiment on one pair, and what is staked on it.
#[derive(Clone)]
pub struct Staked {
    pub experiment: Experiment,
    pub own_builds: bool,
    /// The number of its first toss.
    pub number: u64,
    pub stake: f64,
    /// Whether it has been won, if only until the blocks that were still running came in.
    was_won: bool,
}

#[derive(Clone)]
pub struct Stakes {
    pub running: BTreeMap<Pair, Staked>,
    /// How many experiments have been begun and not won.
    pub unwon: u32,
    lost: f64,
    allowed_error: f64,
}

impl Stakes {
    pub fn new(allowed_error: f64) -> Self {
        Self {
            running: BTreeMap::new(),
            unwon: 0,
            lost: 0.0,
            allowed_error,
        }
    }

    /// What is lost or at stake.
    pub fn spent(&self) -> f64 {
        let at_stake = self.running.values().filter(|staked| !staked.was_won);
        self.lost + at_stake.map(|staked| staked.stake).sum::<f64>()
    }

    /// Begins an experiment with the toss of this number, in place of any other on the pair.
    pub fn open(&mut self, pair: Pair, number: u64, stake: f64) {
        self.give_up(pair);
        self.unwon += 1;
        let staked = Staked {
            experiment: Experiment::default(),
            own_builds: true,
            number,
            stake,
            was_won: false,
        };
        self.running.insert(pair, staked);
    }

    /// Takes in a run of a toss. A bet names its experiment, which so begins again in a replay.
    pub fn settle(&mut self, tossed: &Tossed, bet: &Bet, reading: Option<Reading>) {
        let running = self.running.get(&tossed.pair);
        if running.is_none_or(|staked| staked.number < bet.experiment) {
            self.open(tossed.pair, bet.experiment, bet.stake);
        }
        let Some(staked) = self.running.get_mut(&tossed.pair) else {
            return;
        };
        staked.own_builds &= tossed.own_build;
        staked.experiment.revise(tossed.toss.number, bet.guess);
        staked
            .experiment
            .observe(tossed.toss, reading, || bet.guess);
        if !staked.was_won && staked.experiment.proves(staked.stake * self.allowed_error) {
            staked.was_won = true;
            self.unwon = self.unwon.saturating_sub(1);
        }
    }

    pub fn is_won(&self, pair: Pair) -> bool {
        let staked = self.running.get(&pair);
        staked.is_some_and(|it| it.experiment.proves(it.stake * self.allowed_error))
    }

    /// Whether the finished blocks are enough, if the unfinished ones take nothing away.
    pub fn is_won_so_far(&self, pair: Pair) -> bool {
        let staked = self.running.get(&pair);
        staked.is_some_and(|it| it.experiment.has_won_so_far(it.stake * self.allowed_error))
    }

    /// Ends an experiment. Any of its blocks that are unfinished count as they stand. Its gains are
    /// not kept, because they may be a guilty commit's.
    pub fn give_up(&mut self, pair: Pair) {
        let Some(mut staked) = self.running.remove(&pair) else {
            return;
        };
        for toss in Vec::from_iter(staked.experiment.unfinished()) {
            staked.experiment.close(toss.number);
        }
        self.lost += staked.stake * (1.0 - staked.experiment.gain()).max(0.0);
    }

    pub fn give_up_all(&mut self) {
        for pair in Vec::from_iter(self.running.keys().copied()) {
            self.give_up(pair);
        }
    }

    /// The tosses whose blocks have begun, and need more runs. They have no bets yet.
    pub fn unfinished(&self) -> impl Iterator<Item = Tossed> {
        self.running.iter().flat_map(|(&pair, staked)| {
            staked.experiment.unfinished().map(move |toss| Tossed {
                pair,
                toss,
                own_build: staked.own_builds,
                bets: Vec::new(),
            })
        })
    }

    /// Keeps this share of all that is staked and lost, for a copy that follows some of the tests.
    pub fn keep_share(&mut self, share: f64) {
        self.lost *= share;
        for staked in self.running.values_mut().filter(|staked| !staked.was_won) {
            staked.stake *= share;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::confirm::{Guess, Toss};

    const PAIR: Pair = Pair {
        commit: 2,
        parent: 1,
    };

    /// After tosses that fall on the commit and the parent in turn, with all bets on a plain break.
    fn after(allowed_error: f64, failures: &[bool]) -> Stakes {
        let mut stakes = Stakes::new(allowed_error);
        for (number, &failed) in (1..).zip(failures) {
            let toss = Toss {
                on_subject: number % 2 == 1,
                ..Toss::new(0, number, 1, false)
            };
            let guess = Guess::Rates {
                control: 0.0,
                subject: 1.0,
            };
            let tossed = Tossed {
                pair: PAIR,
                toss,
                own_build: true,
                bets: Vec::new(),
            };
            let bet = Bet {
                tests: None,
                fix: false,
                experiment: 1,
                stake: 0.9,
                guess,
            };
            stakes.settle(&tossed, &bet, Some(Reading::Failed(failed)));
        }
        stakes
    }

    #[test]
    fn the_same_bets_win_at_one_confidence_and_not_at_a_higher_one() {
        let all_right = [true, false, true, false, true];
        let won = after(0.05, &all_right);
        assert!(won.is_won(PAIR) && won.spent() == 0.0);
        let open = after(0.01, &all_right);
        assert!(!open.is_won(PAIR) && open.spent() == 0.9);
    }

    #[test]
    fn what_is_given_up_returns_no_more_than_its_stake() {
        for (failures, spent) in [([true, false], 0.0..0.01), ([true, true], 0.8..0.9)] {
            let mut stakes = after(0.05, &failures);
            stakes.give_up(PAIR);
            assert!(spent.contains(&stakes.spent()), "{}", stakes.spent());
        }
    }
}
