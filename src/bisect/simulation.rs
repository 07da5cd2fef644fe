//! Whole searches through the real engine and driver, on simulated workers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use anyhow::{Result, anyhow};

use crate::config::Budget;
use crate::engine::bisect::{Bisection, Commits, Conclusion, Index, Lookup, Plan, Scope};
use crate::journal::Run;
use crate::probe::Job;
use crate::workers::Workers;
use crate::workers::driver::{Driver, Host};
use crate::workers::simulated::{FailureRate, Machines, Simulated};

/// The truth of a simulated search, which the engine never sees, and how it is run.
pub struct Simulation {
    pub commits: Arc<Commits>,
    pub plan: Plan,
    pub old_rate: f64,
    pub new_rate: f64,
    pub machines: Machines,
    pub budget: Budget,
}

/// Sums over simulated searches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub trials: u64,
    pub right: u64,
    /// An innocent commit was blamed.
    pub wrong: u64,
    pub runs: u64,
    pub builds: u64,
    pub time: f64,
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            trials: sum.trials + one.trials,
            right: sum.right + one.right,
            wrong: sum.wrong + one.wrong,
            runs: sum.runs + one.runs,
            builds: sum.builds + one.builds,
            time: sum.time + one.time,
        })
    }
}

impl Host<Bisection> for Totals {
    fn job(&mut self, search: &Bisection, &commit: &Index) -> Result<Job> {
        Ok(Job::at_commit(search.commits().id(commit)))
    }

    fn record(&mut self, run: &Run<Index>) -> Result<()> {
        self.runs += u64::from(run.observation.probe_starts);
        self.builds += u64::from(run.observation.checkouts);
        Ok(())
    }
}

impl Simulation {
    /// Runs searches on every core, each with a culprit drawn evenly from the range. The totals
    /// depend on the plan's seed alone. A signal leaves out the searches that are not finished.
    pub fn run(&self, trials: u64, signal: &AtomicUsize) -> Result<Totals> {
        let lookup = Lookup::new(&self.commits);
        let suspects: Vec<Index> = self
            .commits
            .indices()
            .filter(|&commit| self.commits.role(commit).in_range())
            .collect();
        let next = AtomicU64::new(0);
        let work = || -> Result<Totals> {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let wanted = numbers
                .take_while(|&number| number < trials && signal.load(Ordering::Relaxed) == 0);
            let trial = |number: u64| {
                let mut rng = fastrand::Rng::with_seed(
                    fastrand::Rng::with_seed(self.plan.seed).u64(..) ^ number,
                );
                self.trial(
                    suspects[rng.usize(..suspects.len())],
                    &lookup,
                    rng.u64(..),
                    signal,
                )
            };
            wanted.map(trial).sum()
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
            threads
                .into_iter()
                .map(|thread| {
                    thread
                        .join()
                        .map_err(|_| anyhow!("a simulated search crashed"))?
                })
                .sum()
        })
    }

    fn trial(
        &self,
        culprit: Index,
        lookup: &Lookup,
        seed: u64,
        signal: &AtomicUsize,
    ) -> Result<Totals> {
        let changed = self.commits.descendants(culprit);
        let failure_rate = |id: &str, _| {
            let commit = lookup.find(&self.commits, id)?;
            Some(if changed[commit as usize] {
                self.new_rate
            } else {
                self.old_rate
            })
        };
        let (mut search, mut totals) = self.search(&failure_rate, seed, signal)?;
        let blameworthy = match self.plan.scope {
            Scope::Mainline => self.commits.first_on_mainline(culprit),
            _ => culprit,
        };
        let blameworthy = Some(blameworthy).filter(|_| self.old_rate != self.new_rate);
        match search.conclusion() {
            Some(Conclusion::Found(blamed)) if Some(blamed) == blameworthy => totals.right = 1,
            Some(Conclusion::Found(_) | Conclusion::MergeBaseBad(_)) => totals.wrong = 1,
            Some(Conclusion::NoChange) if blameworthy.is_none() => totals.right = 1,
            _ => {}
        }
        Ok(if signal.load(Ordering::Relaxed) == 0 {
            totals
        } else {
            Totals::default()
        })
    }

    /// One search to its end, and what it cost.
    pub fn search(
        &self,
        failure_rate: FailureRate,
        seed: u64,
        signal: &AtomicUsize,
    ) -> Result<(Bisection, Totals)> {
        let mut search = Bisection::new(
            Arc::clone(&self.commits),
            Plan {
                seed: !seed,
                ..self.plan.clone()
            },
        );
        let mut workers = Simulated::new(self.machines, failure_rate, seed);
        let mut totals = Totals {
            trials: 1,
            ..Totals::default()
        };
        Driver {
            budget: self.budget,
            seed,
            first_run: 1,
            signal,
        }
        .drive(&mut search, &mut workers, &mut totals)?;
        totals.time = workers.elapsed();
        Ok((search, totals))
    }
}
