//! Comparing the workers: one that is unlike the others, or all of them getting
//! in each other's way.

use std::collections::BTreeMap;

use super::commits::Index;
use super::run_history::{Entry, RunHistory};
use crate::engine::stats::{Tally, ln_evidence_of_difference};

/// The chance of dismissing any sound worker, at one look.
const FALSE_DISMISSAL: f64 = 1e-3;

/// A log likelihood ratio that settles which of two workers is at fault.
const CLEAR: f64 = 4.0;

const MOST_SUSPECTED: usize = 8;

/// The odds that a second worker's runs must give to one side of the change.
const SECOND_WORKER_ODDS: f64 = 200.0;

/// The runs that a second worker must add to an end before the ends are called alike.
const SECOND_OPINION_RUNS: u64 = 12;

/// The odds against chance at which parallel runs are said to fail more.
const CROWDING_ODDS: f64 = 50.0;

/// Checking a rarer failure by runs on their own would take away what parallel runs gain.
const CROWDING_RATE: f64 = 0.25;

/// A worker whose failure rate departs from the others' on the same commits.
#[derive(Clone)]
pub struct OddWorker {
    pub worker: usize,
    pub own: Tally,
    pub others: Tally,
}

/// The runs of this invocation, by commit and then by worker.
struct Table(BTreeMap<Index, BTreeMap<usize, Tally>>);

/// The worker that is unlike the others, once chance cannot explain a difference between workers
/// and it is clear whose fault that is.
pub fn odd_worker(history: &RunHistory) -> Option<OddWorker> {
    let table = Table::of(history);
    let mut departures = table.departures();
    departures.sort_by(|a, b| b.0.total_cmp(&a.0));
    let strength = departures.first()?.0 / (departures.len() as f64 / FALSE_DISMISSAL).ln();
    if strength <= 1.0 {
        return None;
    }
    // A sound worker departs too, from the odd one. But only without the odd one do the rest agree.
    let suspects = departures
        .into_iter()
        .take(MOST_SUSPECTED)
        .map(|(_, odd)| odd);
    let mut suspects: Vec<_> = suspects
        .map(|odd| (table.discord_without(odd.worker), odd))
        .collect();
    suspects.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut suspects = suspects.into_iter();
    let ((discord, first), (next_discord, second)) = (suspects.next()?, suspects.next()?);
    if next_discord - discord > CLEAR {
        return Some(first);
    }
    // It is one's word against the other's. A sound worker tells commits apart.
    match [&first, &second].map(|odd| table.contrast(odd.worker) > CLEAR) {
        [false, true] => Some(first),
        [true, false] => Some(second),
        _ if strength < 4.0 => None,
        _ if first.own.rate() > second.own.rate() => Some(first),
        _ => Some(second),
    }
}

impl Table {
    fn of(history: &RunHistory) -> Self {
        let mut table = Self(BTreeMap::new());
        for entry in history.counted().filter(|entry| entry.tally().runs() > 0) {
            let current =
                |&worker: &usize| history.workers[worker].invocation == history.invocation;
            if let Some(worker) = entry.worker.filter(current) {
                *table
                    .0
                    .entry(entry.commit)
                    .or_default()
                    .entry(worker)
                    .or_default() += entry.tally();
            }
        }
        table
    }

    /// For each worker, on the commits that it shares, the log of how unlikely its failure count
    /// is by chance, by Chernoff's bound.
    fn departures(&self) -> Vec<(f64, OddWorker)> {
        let mut shared: BTreeMap<usize, (Tally, Tally, f64)> = BTreeMap::new();
        for workers in self.0.values().filter(|workers| workers.len() > 1) {
            let all: Tally = workers.values().copied().sum();
            for (&worker, &tally) in workers {
                let (own, others, expected) = shared.entry(worker).or_default();
                *own += tally;
                *others += all - tally;
                *expected += tally.runs() as f64 * all.rate();
            }
        }
        let departure = |(worker, (own, others, expected)): (usize, (Tally, Tally, f64))| {
            let surprise =
                own.ln_best_likelihood() - own.ln_likelihood(expected / own.runs() as f64);
            (
                surprise,
                OddWorker {
                    worker,
                    own,
                    others,
                },
            )
        };
        shared.into_iter().map(departure).collect()
    }

    /// How much the other workers disagree with each other.
    fn discord_without(&self, worker: usize) -> f64 {
        let others = |workers: &BTreeMap<usize, Tally>| {
            spread(
                workers
                    .iter()
                    .filter(|(other, _)| **other != worker)
                    .map(|(_, &tally)| tally),
            )
        };
        self.0.values().map(others).sum()
    }

    /// How much a worker's results differ from commit to commit.
    fn contrast(&self, worker: usize) -> f64 {
        spread(
            self.0
                .values()
                .filter_map(|workers| workers.get(&worker).copied()),
        )
    }
}

/// The log likelihood that separate rates gain over a common one, beyond what they gain by chance.
fn spread(tallies: impl Iterator<Item = Tally> + Clone) -> f64 {
    let separate: f64 = tallies.clone().map(Tally::ln_best_likelihood).sum();
    let by_chance = tallies.clone().count().saturating_sub(1) as f64 / 2.0;
    (separate - tallies.sum::<Tally>().ln_best_likelihood() - by_chance).max(0.0)
}

/// Whether `worker` should run `commit`, because its side of the change rests on one other
/// worker's word. `rates` are the failure rate of that side, and of the other.
pub fn needs_second_worker(
    history: &RunHistory,
    commit: Index,
    rates: (f64, f64),
    worker: usize,
) -> bool {
    let clamped = |rate: f64| rate.clamp(1e-4, 1.0 - 1e-4);
    let support = |tally: Tally| {
        tally.ln_likelihood(clamped(rates.0)) - tally.ln_likelihood(clamped(rates.1))
    };
    let patience = 10.0 + 20.0 / (rates.0 - rates.1).abs().max(1e-3);
    without_busiest(history, commit, worker, support).is_some_and(|others| {
        support(others) < SECOND_WORKER_ODDS.ln() && (others.runs() as f64) < patience
    })
}

/// Whether `worker` should run an end, because its failure rate rests on one other worker's word.
pub fn needs_second_opinion(history: &RunHistory, end: Index, worker: usize) -> bool {
    let others = without_busiest(history, end, worker, |tally| tally.runs() as f64);
    others.is_some_and(|others| others.runs() < SECOND_OPINION_RUNS)
}

/// The commit's runs, less those of the worker whose runs weigh the most. `None` if that is
/// `worker`, or if `worker` cannot test the commit.
fn without_busiest(
    history: &RunHistory,
    commit: Index,
    worker: usize,
    weight: impl Fn(Tally) -> f64,
) -> Option<Tally> {
    let mut by_runner: BTreeMap<Option<usize>, Tally> = BTreeMap::new();
    for entry in history.counted().filter(|entry| entry.commit == commit) {
        if entry.worker == Some(worker) && entry.tally().runs() == 0 {
            return None;
        }
        *by_runner.entry(entry.worker).or_default() += entry.tally();
    }
    let all: Tally = by_runner.values().copied().sum();
    match by_runner
        .into_iter()
        .max_by(|a, b| weight(a.1).total_cmp(&weight(b.1)))
    {
        Some((busiest, own)) => (busiest != Some(worker)).then(|| all - own),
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
        for entry in entries.filter(|entry| entry.worker.is_some()) {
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
