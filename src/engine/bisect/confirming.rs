//! Putting the leading commit to the coin, and searching on when it loses.

use super::bisection::Bisection;
use super::build_comparison::Disagreement;
use super::choice::Position;
use super::plan::Confirm;
use super::stakes::{Allowance, Staked};
use super::trial::{Pair, Tossed, Trial};
use super::warning::Warning;
use crate::engine::confirm::{Experiment, Guess, Reading, Toss, tally};
use crate::engine::search::{Observation, Request};
use crate::engine::stats::Tally;

// These were set with the simulator. They change what a search costs, not how often it errs.
/// The probability at which a commit is put to the coin, if builds are free and if they are dear.
const LEAD_IF_FREE: f64 = 0.55;
const LEAD_IF_DEAR: f64 = 0.9;
/// An experiment that has lost this much shows that the runs before it were trusted too far.
const REFUTED: f64 = 1.0 / 50.0;
/// So does one that has gained nothing in this many times the runs that it should have needed.
const PATIENCE: f64 = 4.0;
const LEAST_PATIENCE: f64 = 15.0;
/// Where runs mislead, more commits will be tried, and each gets only this share of its stake.
const WARY_SHARE: f64 = 0.3;

/// After this many experiments have been given up in one command, the search stops.
const MOST_FAILURES: u32 = 25;

/// The experiments that a commit has won.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Confirmation {
    pub own_builds: bool,
    pub tosses: u64,
    pub commit: Tally,
    pub parents: Tally,
}

impl Bisection {
    /// The pairs that the leading commit has yet to win, if it is time to toss for them.
    pub(super) fn pairs_to_confirm(&mut self) -> Vec<Pair> {
        let cost = self.costs.switch_cost();
        let Some(lead) = self.stages[self.active].lead() else {
            return Vec::new();
        };
        let needed = LEAD_IF_FREE + (LEAD_IF_DEAR - LEAD_IF_FREE) * cost / (cost + 10.0);
        let has_begun = lead
            .pairs
            .iter()
            .any(|pair| self.stakes.running.contains_key(pair));
        let is_time = (has_begun || lead.probability >= needed)
            && !self.failure_is_as_old_as_test(&lead.pairs);
        let pairs = lead.pairs.into_iter();
        pairs
            .filter(|&pair| is_time && !self.stakes.is_won(pair))
            .collect()
    }

    /// The next run of a block that has begun. `any` takes one over from another worker.
    pub(super) fn continue_block(&self, request: &Request<'_, Trial>, any: bool) -> Option<Trial> {
        let is_running = |tossed| {
            request
                .pending
                .iter()
                .any(|trial| trial.tossed() == Some(tossed))
        };
        let is_own = |tossed| request.current.and_then(Trial::tossed) == Some(tossed);
        let mut waiting = self
            .stakes
            .unfinished()
            .filter(|&tossed| !is_running(tossed));
        waiting
            .find(|&tossed| any || is_own(tossed))
            .map(Trial::of_toss)
    }

    /// The first run of a new block, unless the blocks in progress may be all that is needed.
    pub(super) fn toss(&mut self, pair: Pair, number: u64, position: &Position) -> Option<Trial> {
        let staked = self.stakes.running.get(&pair);
        if staked.is_some_and(Staked::is_won_so_far) {
            return None;
        }
        let own_build = staked.map_or_else(|| self.wants_own_builds(), |staked| staked.own_builds);
        // Without a build of its own, only a block that changes the checkout would start cold.
        let warm_up = !own_build && self.costs.run_seconds().is_some();
        let (guess, cost) = (self.guess(pair, position.machine), self.costs.switch_cost());
        let graph = &self.stages[self.active].evidence().graph;
        let current = position.current.map(|node| graph.commit(node));
        let (seed, overhead) = (self.plan.seed, f64::from(warm_up));
        let toss = if own_build {
            Toss::new(seed, number, guess.block_length(cost), warm_up)
        } else if current == Some(pair.commit) || current == Some(pair.parent) {
            let (away, length) = guess.coin_and_length(cost, overhead);
            let quarters = if current == Some(pair.commit) {
                4 - away
            } else {
                away
            };
            Toss::weighted(seed, number, quarters, length, warm_up)
        } else {
            Toss::new(
                seed,
                number,
                guess.block_length(cost / 2.0 + overhead),
                warm_up,
            )
        };
        let trial = Trial::of_toss(Tossed {
            pair,
            toss,
            own_build,
        });
        Some(Trial {
            fresh: own_build,
            ..trial
        })
    }

    fn wants_own_builds(&self) -> bool {
        self.plan.question.confirm == Confirm::Builds
            || self.disagreeing_builds().is_some()
            || self.costs.builds_are_cheap()
    }

    fn guess(&mut self, pair: Pair, machine: usize) -> Guess {
        let holds_pair =
            |stage: &&mut super::stage::Stage| stage.evidence().graph.node(pair.commit).is_some();
        let stage = self.stages[..=self.active].iter_mut().rfind(holds_pair);
        stage
            .and_then(|stage| stage.guess(pair, machine))
            .unwrap_or(Guess::NO_BET)
    }

    /// Takes in a confirming run. It must come before the posterior sees that run, so that the bet
    /// does not know the coin. `allowance` is given with the first run of a block.
    pub(super) fn bet_on(
        &mut self,
        tossed: Tossed,
        observation: &Observation,
        allowance: Option<Allowance>,
    ) {
        let Tossed { pair, toss, .. } = tossed;
        let machine = self.history.machine(observation.machine.as_deref());
        if let Some(allowance) = allowance
            && !self.stakes.running.contains_key(&pair)
            && let Some(lead) = self.stages[self.active].lead()
            && lead.pairs.contains(&pair)
        {
            let (share, experiment) = match self.trust.is_whole() {
                true => (lead.probability, Experiment::default()),
                false => (lead.probability * WARY_SHARE, Experiment::wary()),
            };
            let patience = LEAST_PATIENCE + PATIENCE * self.guess(pair, machine).runs_to_prove();
            self.stakes
                .open(tossed, share, allowance, experiment, patience as usize);
        }
        let is_due = allowance.is_some() || self.stakes.unfinished().any(|it| it.toss == toss);
        if !is_due || !self.stakes.running.contains_key(&pair) {
            return;
        }
        let (guess, reading) = (self.guess(pair, machine), self.reading(observation));
        if let Some(staked) = self.stakes.running.get_mut(&pair) {
            staked.own_builds &= tossed.own_build;
            staked.experiment.observe(toss, reading, || guess);
        }
        self.stakes.note_wins();
    }

    /// A runner's own reruns depend on its first result, so that one alone is read.
    fn reading(&mut self, observation: &Observation) -> Option<Reading> {
        match &observation.measurement {
            Some(measured) => self.stages[0]
                .view()
                .2
                .on_scale(measured.value)
                .map(Reading::Value),
            None => self
                .kinds
                .failed(observation.outcomes.first()?)
                .map(Reading::Failed),
        }
    }

    /// Gives up the experiments that have no future. Returns whether the runs now count differently.
    pub(super) fn review_experiments(&mut self) -> bool {
        let leading = self.stages[self.active]
            .lead()
            .map(|lead| lead.pairs)
            .unwrap_or_default();
        let needs_builds =
            self.disagreeing_builds().is_some() && self.costs.run_seconds().is_some();
        let (mut ended, mut refuted) = (Vec::new(), None);
        for (&pair, staked) in &self.stakes.running {
            let gain = staked.experiment.gain();
            if staked.is_won() || staked.experiment.unfinished().next().is_some() {
                continue;
            }
            let leads = leading.contains(&pair);
            // Each doubling earns more time, but not for ever: early luck may be all that it has.
            let earned = 1.0 + gain.max(1.0).log2();
            let is_fruitless = staked.runs() as f64 > staked.patience as f64 * earned;
            let is_refuted = is_fruitless || leads && gain < REFUTED;
            if is_refuted {
                refuted = Some(pair.commit);
            }
            if is_refuted || !leads && gain < 1.0 || needs_builds && !staked.own_builds {
                ended.push(pair);
            }
        }
        let has_lost = !ended.is_empty();
        for pair in ended {
            tracing::debug!(?pair, ?refuted, "experiment given up");
            self.stakes.give_up(pair);
        }
        // Once can be bad luck, and is not worth a warning.
        if let Some(commit) = refuted.filter(|_| self.trust.power < 1.0) {
            self.refuted.get_or_insert(Warning::NotConfirmed(commit));
        }
        // This reads the whole history, so it grows rarer as that grows.
        let entries = self.history.entries().len();
        let is_due = has_lost || entries.is_multiple_of((entries.next_power_of_two() / 16).max(8));
        if !is_due || !self.is_open || self.stages[0].model.steady {
            return false;
        }
        let trust = self
            .trust
            .revised(refuted.is_some(), &self.history, &self.builds);
        tracing::trace!(?trust, "trust revised");
        std::mem::replace(&mut self.trust, trust) != trust
    }

    /// Two builds of one commit that disagree, unless bursts explain that.
    pub(super) fn disagreeing_builds(&self) -> Option<Disagreement> {
        self.builds
            .disagreement()
            .filter(|_| !self.trust.has_bursts)
    }

    /// Whether so many commits have lost to their parents that more runs are unlikely to help.
    pub fn has_given_up(&self) -> bool {
        self.stakes.failures >= self.failures_before + MOST_FAILURES
    }

    /// What the named commit, or the stretch of candidates, has won.
    pub fn confirmation(&mut self) -> Option<Confirmation> {
        let pairs = self.stages[self.active].confirmed_pairs();
        let won = || {
            pairs
                .iter()
                .filter_map(|pair| self.stakes.running.get(pair))
        };
        // Of a number, every run counts as a pass.
        let count = |side: &[Reading]| {
            let failures = tally(side).failures;
            Tally {
                passes: side.len() as u64 - failures,
                failures,
            }
        };
        (!pairs.is_empty()).then(|| Confirmation {
            own_builds: won().all(|staked| staked.own_builds),
            tosses: won().map(|staked| staked.experiment.tosses).sum(),
            commit: won().map(|staked| count(&staked.experiment.subject)).sum(),
            parents: won().map(|staked| count(&staked.experiment.control)).sum(),
        })
    }

    /// How many tosses the leading commit has had, if it is being put to the coin.
    pub fn tosses_so_far(&mut self) -> Option<u64> {
        let pair = *self.pairs_to_confirm().first()?;
        Some(
            self.stakes
                .running
                .get(&pair)
                .map_or(0, |staked| staked.experiment.tosses),
        )
    }

    /// Whether a commit is being put to the coin.
    pub(super) fn is_confirming(&mut self) -> bool {
        !self.pairs_to_confirm().is_empty()
    }
}
