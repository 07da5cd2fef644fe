//! Putting the leading commit to the coin: when to toss, and what to bet.

use super::bisection::Bisection;
use super::model::{Cause, Forecast};
use super::plan::Confirm;
use super::trial::{Bet, Pair, Tossed, Trial};
use crate::engine::confirm::{Guess, Reading, Toss, tally};
use crate::engine::search::{Observation, Request};
use crate::engine::stats::Tally;

// These four were set with the simulator. They change what a search costs, not how often it errs.
/// The probability at which a commit is put to the coin, if builds are free and if they are dear.
const LEAD_IF_FREE: f64 = 0.55;
const LEAD_IF_DEAR: f64 = 0.9;
/// The cost of a build, in runs, that is halfway between free and dear.
const HALF_DEAR: f64 = 10.0;
/// The largest share that one experiment may take, so that a second can still be afforded.
const LARGEST_SHARE: f64 = 0.8;

/// A hint leaves few runs to learn the rates from, so a bet by those would be timid. With this guess
/// and this share at least, five tosses prove a plain break at 95%, as they do after a blind search.
const PLAIN_SLIP: f64 = 0.02;
const PLAIN_SHARE: f64 = 0.72;

/// Under `--confirm runs`, a toss still gets a build if that costs no more than so many runs.
const CHEAP_BUILD: f64 = 2.0;

/// After this many experiments in one command that were not won, the search stops.
const MOST_UNWON: u32 = 25;

/// A bet on sides that were expected to differ by this much is as good as sure.
const PLAIN_DIFFERENCE: f64 = 0.7;

/// The experiments that a commit has won.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Confirmation {
    pub own_builds: bool,
    pub tosses: u64,
    pub commit: Tally,
    pub parents: Tally,
}

/// What a new experiment may draw on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    /// As a share of the allowed error.
    pub left: f64,
    /// How many experiments the whole search has begun and not won.
    pub unwon: u32,
}

impl Bisection {
    /// The pair that the leading commit has yet to win, if it is time to toss for it.
    pub(super) fn pair_to_confirm(&mut self) -> Option<Pair> {
        let lead = self.stage().lead()?;
        let cost = self.costs.switch_cost();
        let needed = LEAD_IF_FREE + (LEAD_IF_DEAR - LEAD_IF_FREE) * cost / (cost + HALF_DEAR);
        let has_begun = lead
            .pairs
            .iter()
            .any(|pair| self.stakes.running.contains_key(pair));
        if !has_begun && lead.probability < needed || self.has_nothing_to_win(&lead.pairs) {
            return None;
        }
        lead.pairs.into_iter().find(|&it| !self.stakes.is_won(it))
    }

    /// Whether it may lead by a hint or a prior alone, which would keep it there for dozens of
    /// tosses: the side that should fail has only passed, and no commit has been flaky.
    pub(super) fn leads_by_prior_alone(&self, pair: Pair) -> bool {
        let question = &self.plan.question;
        let is_steered = self.stages[self.active].evidence().graph.has_hints()
            || !self.plan.weights.factors.is_empty();
        let failing = if question.fix {
            pair.parent
        } else {
            pair.commit
        };
        let runs = self.history.tally(failing);
        is_steered && question.measure.is_none() && runs.passes > 0 && !self.history.is_flaky()
    }

    /// The next run of a block that has begun. `any` takes one over from another worker.
    pub(super) fn continue_block(&self, request: &Request<'_, Trial>, any: bool) -> Option<Trial> {
        let mut blocks = self.stakes.unfinished();
        let block = blocks.find(|block| {
            let is_own = request.current.is_some_and(|it| it.is_of(block.toss));
            (any || is_own) && !request.pending.iter().any(|it| it.is_of(block.toss))
        });
        block.map(Trial::of_toss)
    }

    /// The first run of a new block, unless the blocks in progress may be all that is needed.
    pub(super) fn toss(
        &mut self,
        pair: Pair,
        number: u64,
        request: &Request<'_, Trial>,
    ) -> Option<Trial> {
        if self.stakes.is_won_so_far(pair) {
            return None;
        }
        let own_build = self.wants_own_builds();
        let (guess, forecast) = self.guess_before_toss(pair, request);
        let (seed, cost) = (self.plan.seed, self.costs.toss_cost());
        let toss = if own_build {
            let length = forecast.map_or(guess.block_length(cost), |it| it.block_length(cost));
            Toss::new(seed, number, length, false)
        } else {
            // Only a block that changes the checkout starts cold, so its first run must not count.
            let warm_up = self.costs.run_seconds().is_some();
            let overhead = f64::from(warm_up);
            let (away, length) = guess.coin_and_length(cost, overhead);
            match request.current.map(|trial| trial.commit) {
                Some(built) if built == pair.commit => {
                    Toss::weighted(seed, number, 4 - away, length, warm_up)
                }
                Some(built) if built == pair.parent => {
                    Toss::weighted(seed, number, away, length, warm_up)
                }
                _ => {
                    let length = guess.block_length(cost / 2.0 + overhead);
                    Toss::new(seed, number, length, warm_up)
                }
            }
        };
        let tossed = Tossed {
            pair,
            toss,
            own_build,
            bets: Vec::new(),
        };
        Some(Trial {
            fresh: own_build,
            ..Trial::of_toss(tossed)
        })
    }

    pub(super) fn wants_own_builds(&mut self) -> bool {
        self.plan.question.confirm == Confirm::Builds
            || self.costs.run_seconds().is_some() && self.costs.toss_cost() <= CHEAP_BUILD
            || self.is_disturbed_by(Cause::Build)
    }

    /// The guess for a block's first run. For passes and failures, a forecast makes the later ones.
    fn guess_before_toss(
        &mut self,
        pair: Pair,
        request: &Request<'_, Trial>,
    ) -> (Guess, Option<Forecast>) {
        if self.plan.question.measure.is_some() {
            let machine = self.history.machine(request.machine);
            let guess = self.stage().guess_of_values(pair, machine);
            return (guess.unwrap_or(Guess::NO_BET), None);
        }
        let forecast = self.stage().forecast(request.worker);
        (forecast.guess(), Some(forecast))
    }

    /// Whether the leading commit has yet to win this pair.
    pub(super) fn leads_with(&mut self, pair: Pair) -> bool {
        let lead = self.stage().lead();
        lead.is_some_and(|lead| lead.pairs.contains(&pair)) && !self.stakes.is_won(pair)
    }

    /// The bet on the first run of a toss, which may begin an experiment.
    pub(super) fn bet_on_toss(
        &mut self,
        tossed: &Tossed,
        request: &Request<'_, Trial>,
        allowance: Allowance,
    ) -> Option<Bet> {
        let (pair, number) = (tossed.pair, tossed.toss.number);
        let is_plain = self.stage().is_hinted_plain_break();
        if !self.stakes.running.contains_key(&pair) {
            let least = if is_plain { PLAIN_SHARE } else { 0.0 };
            // Later shares shrink, so that the stakes of a long search fall slowly.
            let most = LARGEST_SHARE.min(2.0 / f64::from(allowance.unwon + 1));
            let share = self.stage().lead()?.probability.max(least).min(most);
            self.stakes.open(pair, number, share * allowance.left);
        }
        // Where builds are dear, a longer block makes the bet sure for less than a lost toss costs.
        if is_plain && tossed.toss.length == 1 {
            let (mut control, mut subject) = (PLAIN_SLIP, 1.0 - PLAIN_SLIP);
            if self.plan.question.fix {
                std::mem::swap(&mut control, &mut subject);
            }
            return self.bet(pair, Guess::Rates { control, subject });
        }
        let (guess, forecast) = self.guess_before_toss(pair, request);
        self.forecasts.extend(forecast.map(|it| (number, it)));
        self.bet(pair, guess)
    }

    /// The bet on a later run of a toss; `None` if this bisection's block is over. After a resume
    /// the forecast is gone, and the block keeps its last guess.
    pub(super) fn bet_on_block(&self, tossed: &Tossed) -> Option<Bet> {
        let number = tossed.toss.number;
        let staked = self.stakes.running.get(&tossed.pair)?;
        let last = staked.experiment.guess_of(number)?;
        let guess = self.forecasts.get(&number).map_or(last, Forecast::guess);
        self.bet(tossed.pair, guess)
    }

    fn bet(&self, pair: Pair, guess: Guess) -> Option<Bet> {
        let staked = self.stakes.running.get(&pair)?;
        Some(Bet {
            tests: None,
            fix: self.plan.question.fix,
            experiment: staked.number,
            stake: staked.stake,
            guess: guess.or_no_bet(),
        })
    }

    /// Takes in a run that this bisection has bet on.
    pub(super) fn settle_bet(&mut self, tossed: &Tossed, bet: &Bet, observation: &Observation) {
        let (reading, number) = (self.reading(observation), tossed.toss.number);
        let experiments = self.stakes.running.get(&tossed.pair);
        let is_first = experiments.is_none_or(|it| it.experiment.guess_of(number).is_none());
        self.stakes.settle(tossed, bet, reading);
        let Some(staked) = self.stakes.running.get(&tossed.pair) else {
            return;
        };
        if staked.experiment.guess_of(number).is_none() {
            self.forecasts.remove(&number);
        } else if let Some(forecast) = self.forecasts.get_mut(&number)
            && let Some(Reading::Failed(failed)) = reading
            && !(is_first && tossed.toss.warm_up)
        {
            forecast.add(failed);
        }
        if let Guess::Rates { control, subject } = bet.guess
            && let Some(Reading::Failed(failed)) = reading
        {
            let is_lost = (bet.guess.ln_odds_of(failed) > 0.0) != tossed.toss.on_subject;
            let before = self.history.tally(tossed.side());
            let contradicts = if failed {
                before.passes
            } else {
                before.failures
            } > 0;
            if is_lost && contradicts && (subject - control).abs() >= PLAIN_DIFFERENCE {
                self.upset.get_or_insert(tossed.side());
            }
        }
    }

    /// A runner's own reruns depend on its first result, so that one alone is read.
    fn reading(&mut self, observation: &Observation) -> Option<Reading> {
        if let Some(measured) = &observation.measurement {
            let (_, _, posterior) = self.stages[0].view();
            return posterior.on_scale(measured.value).map(Reading::Value);
        }
        let failed = self.kinds.failed(observation.outcomes.first()?);
        failed.map(Reading::Failed)
    }

    /// Gives up the experiments of commits that no longer lead, and with `all` those of the leader
    /// too. One that is won, or has a block in progress, is kept.
    pub(super) fn give_up_idle_experiments(&mut self, pending: &[Trial], all: bool) {
        for pair in Vec::from_iter(self.stakes.running.keys().copied()) {
            let mut blocks = pending.iter().filter_map(Trial::tossed);
            let is_busy = blocks.any(|block| block.pair == pair)
                || self.stakes.unfinished().any(|block| block.pair == pair);
            if !is_busy && !self.stakes.is_won(pair) && (all || !self.leads_with(pair)) {
                tracing::debug!(?pair, "experiment given up");
                self.stakes.give_up(pair);
            }
        }
    }

    /// Whether so many commits have lost to their parents that more runs are unlikely to help.
    pub fn has_given_up(&self) -> bool {
        self.stakes.unwon > self.unwon_before + MOST_UNWON
    }

    /// What the named commit, or the stretch of candidates, has won.
    pub fn confirmation(&mut self) -> Option<Confirmation> {
        let pairs = self.stage().confirmed_pairs();
        let won = Vec::from_iter(pairs.iter().filter_map(|it| self.stakes.running.get(it)));
        (!pairs.is_empty()).then(|| Confirmation {
            own_builds: won.iter().all(|staked| staked.own_builds),
            tosses: won.iter().map(|staked| staked.experiment.tosses).sum(),
            commit: won.iter().map(|it| runs_of(&it.experiment.subject)).sum(),
            parents: won.iter().map(|it| runs_of(&it.experiment.control)).sum(),
        })
    }

    /// How many tosses the leading commit has had, if it is being put to the coin.
    pub fn tosses_so_far(&mut self) -> Option<u64> {
        let pair = self.pair_to_confirm()?;
        if self.leads_by_prior_alone(pair) {
            return None;
        }
        let staked = self.stakes.running.get(&pair);
        Some(staked.map_or(0, |staked| staked.experiment.tosses))
    }
}

/// Every run that gave a number counts as a pass.
fn runs_of(side: &[Reading]) -> Tally {
    let failures = tally(side).failures;
    Tally {
        passes: side.len() as u64 - failures,
        failures,
    }
}
