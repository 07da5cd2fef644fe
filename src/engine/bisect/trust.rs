//! Trusting runs less once they have been seen not to be independent.
//!
//! This only steers the search. Whom it may name is for the coin to say.

use std::collections::BTreeMap;

use super::build_comparison::BuildComparison;
use super::plan::{Confirm, Plan};
use super::run_history::{Entry, RunHistory};
use crate::engine::stats::{Tally, ln_evidence_of_difference};

// These were set with the simulator.
const LEAST_POWER: f64 = 0.25;
const POWER_STEP: f64 = 0.7;
/// This share of the runs, the oldest, is left out, so that an outage that is over stops counting.
const FORGOTTEN: f64 = 0.15;
/// The odds against chance at which failures are taken to come in bursts.
const BURST_ODDS: f64 = 100.0;
/// An outage is over once the search has gone on so many times as long, and for so many runs.
const QUIET_TIMES: usize = 3;
const LEAST_QUIET_RUNS: usize = 80;
/// In a burst, one of so many failures in a row still counts.
const STREAK_STRIDE: u32 = 4;
/// With `--confirm builds`, until the runs show how builds differ.
const RUNS_PER_DOUBTED_BUILD: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trust {
    /// The power to which likelihoods are raised.
    pub power: f64,
    /// Earlier entries of the history are left out.
    first_entry: usize,
    /// Whether a run that follows a failure is left out.
    pub has_bursts: bool,
    /// Later runs of a build tell nothing new.
    pub runs_per_build: Option<u32>,
    /// What that is while the runs say nothing of it.
    most_per_build: Option<u32>,
}

impl Default for Trust {
    fn default() -> Self {
        Self {
            power: 1.0,
            first_entry: 0,
            has_bursts: false,
            runs_per_build: None,
            most_per_build: None,
        }
    }
}

impl Trust {
    pub fn at_first(plan: &Plan) -> Self {
        let most_per_build =
            (plan.question.confirm == Confirm::Builds).then_some(RUNS_PER_DOUBTED_BUILD);
        Self {
            runs_per_build: most_per_build,
            most_per_build,
            ..Self::default()
        }
    }

    pub fn counts(&self, index: usize, entry: &Entry) -> bool {
        let is_doubted = index < self.first_entry
            || self.has_bursts && !entry.failures_before.is_multiple_of(STREAK_STRIDE)
            || self
                .runs_per_build
                .is_some_and(|most| entry.runs_of_build > most);
        !is_doubted || entry.worker.is_none() || entry.outcome.failed().is_none()
    }

    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    /// `was_refuted` says that the leading commit has just lost to its parent.
    pub fn revised(
        mut self,
        was_refuted: bool,
        history: &RunHistory,
        builds: &BuildComparison,
    ) -> Self {
        self.has_bursts |= burst_evidence(history) > BURST_ODDS.ln();
        self.runs_per_build = builds
            .runs_to_fail()
            .filter(|_| !self.has_bursts)
            .or(self.most_per_build);
        if was_refuted {
            self.power = (self.power * POWER_STEP).max(LEAST_POWER);
        }
        if self.power < 1.0 || self.has_bursts || builds.disagreement().is_some() {
            let oldest = (history.entries().len() as f64 * FORGOTTEN) as usize;
            self.first_entry = self.first_entry.max(oldest);
        }
        self.first_entry = self.first_entry.max(end_of_outage(history).unwrap_or(0));
        self
    }
}

/// The entry after the last failure, if that is long ago and the commits that failed have stopped.
/// The search would otherwise look for ever for a failure that only seems to grow rarer.
fn end_of_outage(history: &RunHistory) -> Option<usize> {
    let entries = history.entries();
    let end = 1 + entries.iter().rposition(|it| it.tally().failures > 0)?;
    if entries.len() < (QUIET_TIMES * end).max(LEAST_QUIET_RUNS) {
        return None;
    }
    let mut commits: BTreeMap<_, [Tally; 2]> = BTreeMap::new();
    for (index, entry) in entries.iter().enumerate() {
        commits.entry(entry.commit).or_default()[usize::from(index >= end)] += entry.tally();
    }
    let failing = commits.into_values().filter(|[then, _]| then.failures > 0);
    let evidence = failing.map(|[then, since]| ln_evidence_of_difference(then, since));
    (evidence.sum::<f64>() > BURST_ODDS.ln()).then_some(end)
}

/// The log odds that a build fails more just after a failure than just after a pass.
fn burst_evidence(history: &RunHistory) -> f64 {
    let mut builds: BTreeMap<_, [Tally; 2]> = BTreeMap::new();
    for entry in history
        .counted()
        .filter(|entry| entry.worker.is_some() && entry.runs_of_build > 1)
    {
        builds.entry(entry.build).or_default()[usize::from(entry.failures_before > 0)] +=
            entry.tally();
    }
    // Each build is compared with itself: the excess of failures after a failure, and its variance.
    let (mut excess, mut variance) = (0.0, 0.0);
    for [after_pass, after_failure] in builds.into_values() {
        let all = after_pass + after_failure;
        let (runs, rate) = (all.runs() as f64, all.rate());
        if runs >= 2.0 {
            excess += after_failure.failures as f64 - after_failure.runs() as f64 * rate;
            variance += (after_pass.runs() * after_failure.runs()) as f64 * rate * (1.0 - rate)
                / (runs - 1.0);
        }
    }
    excess.max(0.0).powi(2) / (2.0 * (variance + 1.0))
}
