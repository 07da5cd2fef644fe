//! Guards against the workers themselves: one that is unlike the others, or all of them getting
//! in each other's way.

use std::collections::BTreeMap;

use super::commits::Index;
use super::ledger::{Entry, Ledger};
use crate::stats::{Tally, ln_evidence_of_difference};

/// The chance of dismissing any sound worker, at one look.
const FALSE_DISMISSAL: f64 = 1e-3;

/// The odds that a second worker's runs must give to one side of the change.
const WITNESS_ODDS: f64 = 200.0;

/// The runs that a second worker must add to an end before the ends are called alike.
const SECOND_OPINION_RUNS: u64 = 12;

/// The odds against chance at which parallel runs are said to fail more.
const CROWDING_ODDS: f64 = 50.0;

/// Checking a rarer failure by runs on their own would take away what parallel runs gain.
const CROWDING_RATE: f64 = 0.25;

/// A worker whose failure rate departs from the others' on the same commits.
pub struct Oddity {
    pub runner: usize,
    pub own: Tally,
    pub others: Tally,
}

/// The worker that departs the most from the others, if chance cannot explain it.
pub fn odd_worker(ledger: &Ledger) -> Option<Oddity> {
    let mut by_commit: BTreeMap<Index, BTreeMap<usize, Tally>> = BTreeMap::new();
    for entry in ledger.counted() {
        let current = |&runner: &usize| ledger.runners[runner].invocation == ledger.invocation;
        if let Some(runner) = entry.runner.filter(current) {
            *by_commit
                .entry(entry.commit)
                .or_default()
                .entry(runner)
                .or_default() += entry.tally();
        }
    }
    // For each worker, on commits that it shares: its runs, the others', and its expected failures.
    let mut shared: BTreeMap<usize, (Tally, Tally, f64)> = BTreeMap::new();
    for runners in by_commit.values() {
        let all: Tally = runners.values().copied().sum();
        for (&runner, &own) in runners.iter().filter(|(_, own)| own.runs() < all.runs()) {
            let sums = shared.entry(runner).or_default();
            *sums = (
                sums.0 + own,
                sums.1 + (all - own),
                sums.2 + own.runs() as f64 * all.rate(),
            );
        }
    }
    let threshold = (shared.len() as f64 / FALSE_DISMISSAL).ln();
    let departure = |(&runner, &(own, others, expected)): (&usize, &(Tally, Tally, f64))| {
        // Chernoff's bound on the chance of a count this far from what is expected.
        let surprise =
            own.ln_best_likelihood() - own.ln_likelihood(expected / own.runs().max(1) as f64);
        // Two workers cannot outvote each other; the one that tells commits apart less is useless.
        let rank = if shared.len() == 2 {
            (own.rate() - 0.5).abs()
        } else {
            surprise
        };
        (
            surprise,
            rank,
            Oddity {
                runner,
                own,
                others,
            },
        )
    };
    let departures: Vec<_> = shared.iter().map(departure).collect();
    if departures
        .iter()
        .all(|(surprise, ..)| *surprise <= threshold)
    {
        return None;
    }
    departures
        .into_iter()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(.., oddity)| oddity)
}

/// Whether `runner` should run `commit`, because its side of the change rests on one other
/// worker's word. `rates` are the failure rate of that side, and of the other.
pub fn needs_witness(ledger: &Ledger, commit: Index, rates: (f64, f64), runner: usize) -> bool {
    let clamped = |rate: f64| rate.clamp(1e-4, 1.0 - 1e-4);
    let support = |tally: Tally| {
        tally.ln_likelihood(clamped(rates.0)) - tally.ln_likelihood(clamped(rates.1))
    };
    let patience = 10.0 + 20.0 / (rates.0 - rates.1).abs().max(1e-3);
    without_chief(ledger, commit, runner, support).is_some_and(|others| {
        support(others) < WITNESS_ODDS.ln() && (others.runs() as f64) < patience
    })
}

/// Whether `runner` should run an end, because its failure rate rests on one other worker's word.
pub fn needs_second_opinion(ledger: &Ledger, end: Index, runner: usize) -> bool {
    let others = without_chief(ledger, end, runner, |tally| tally.runs() as f64);
    others.is_some_and(|others| others.runs() < SECOND_OPINION_RUNS)
}

/// The commit's runs, less those of the worker whose runs weigh the most. `None` if that is
/// `runner`, or if `runner` cannot test the commit.
fn without_chief(
    ledger: &Ledger,
    commit: Index,
    runner: usize,
    weight: impl Fn(Tally) -> f64,
) -> Option<Tally> {
    let mut by_runner: BTreeMap<Option<usize>, Tally> = BTreeMap::new();
    for entry in ledger.counted().filter(|entry| entry.commit == commit) {
        if entry.runner == Some(runner) && entry.tally().runs() == 0 {
            return None;
        }
        *by_runner.entry(entry.runner).or_default() += entry.tally();
    }
    let all: Tally = by_runner.values().copied().sum();
    match by_runner
        .into_iter()
        .max_by(|a, b| weight(a.1).total_cmp(&weight(b.1)))
    {
        Some((chief, own)) => (chief != Some(runner)).then(|| all - own),
        None => Some(all),
    }
}

/// Runs of commits with one failure rate, by whether another probe ran at the same time.
#[derive(Clone, Copy, Default)]
pub struct Crowding {
    pub together: Tally,
    pub alone: Tally,
}

impl Crowding {
    pub fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut crowding = Self::default();
        for entry in entries.filter(|entry| entry.runner.is_some()) {
            *(if entry.crowded {
                &mut crowding.together
            } else {
                &mut crowding.alone
            }) += entry.tally();
        }
        crowding
    }

    /// Whether a few runs on their own could show that the failures come from running in parallel.
    pub fn is_worth_a_run_alone(self) -> bool {
        self.together.failures >= 3
            && self.together.rate() >= CROWDING_RATE
            && self.alone.failures == 0
            && !self.changes_the_rate()
    }

    pub fn changes_the_rate(self) -> bool {
        let Self { together, alone } = self;
        let cautious_rate = together.failures as f64 / (together.runs() + 1) as f64;
        let only_together =
            alone.failures == 0 && -alone.ln_likelihood(cautious_rate) > CROWDING_ODDS.ln();
        only_together || ln_evidence_of_difference(together, alone) > CROWDING_ODDS.ln()
    }
}
