//! Whole searches through the real engine and driver, on simulated workers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use anyhow::{Result, anyhow};

use super::world::{Change, Planted, World};
use crate::config::Budget;
use crate::engine::bisect::{CommitSearch, Commits, Conclusion, Index, Lookup, Plan, Scope, Trial};
use crate::journal::Run;
use crate::probe::Job;
use crate::workers::Workers;
use crate::workers::driver::{Driver, Ending, Host};
use crate::workers::simulated::{Machines, Simulated, Truth, Turn};

/// The truth of a simulated search, which the engine never sees, and how it is run.
pub struct Simulation {
    pub commits: Arc<Commits>,
    pub plan: Plan,
    pub change: Change,
    pub world: World,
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

impl Host<CommitSearch> for Totals {
    fn job(&mut self, search: &CommitSearch, trial: &Trial) -> Result<Job> {
        Ok(Job {
            fresh: trial.fresh,
            tests: trial.narrowed.then(|| search.open_tests()),
            ..Job::at_commit(search.commits().id(trial.commit))
        })
    }

    fn record(&mut self, run: &Run<Trial>) -> Result<()> {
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

    /// One search for this culprit.
    pub fn trial(
        &self,
        culprit: Index,
        lookup: &Lookup,
        seed: u64,
        signal: &AtomicUsize,
    ) -> Result<Totals> {
        let mut planted = Planted::new(
            &self.world,
            self.change,
            &self.commits,
            culprit,
            fastrand::Rng::with_seed(seed),
        );
        let revert = planted.revert;
        let mut truth = |turn: Turn| {
            let id = turn.job.commit.as_deref().unwrap_or_default();
            planted.run(lookup.find(&self.commits, id).unwrap_or(0), &turn)
        };
        let (mut search, mut totals) = self.search(&mut truth, revert, seed, signal)?;
        let is_guilty = |commit: Index| {
            planted
                .culprits
                .iter()
                .any(|&culprit| match self.plan.scope {
                    Scope::Mainline => self.commits.first_on_mainline(culprit) == commit,
                    _ => culprit == commit,
                })
        };
        match search.conclusion() {
            Some(Conclusion::Found(_))
                if search
                    .blamed()
                    .iter()
                    .all(|blamed| is_guilty(blamed.commit)) =>
            {
                totals.right = 1
            }
            Some(Conclusion::Found(_) | Conclusion::MergeBaseBad(_)) => totals.wrong = 1,
            Some(Conclusion::NoChange) if planted.culprits.is_empty() => totals.right = 1,
            _ => {}
        }
        Ok(if signal.load(Ordering::Relaxed) == 0 {
            totals
        } else {
            Totals::default()
        })
    }

    /// One search to its end, and what it cost. `revert` is a commit and the one that takes it back.
    pub fn search(
        &self,
        truth: Truth,
        revert: Option<(Index, Index)>,
        seed: u64,
        signal: &AtomicUsize,
    ) -> Result<(CommitSearch, Totals)> {
        let mut search = CommitSearch::new(
            Arc::clone(&self.commits),
            Plan {
                seed: !seed,
                ..self.plan.clone()
            },
        );
        let mut totals = Totals {
            trials: 1,
            ..Totals::default()
        };
        loop {
            let mut workers = Simulated::new(self.machines, truth);
            let driver = Driver {
                budget: self.budget.less(totals.runs, 0.0),
                seed,
                first_run: totals.runs + 1,
                signal,
            };
            let ending = driver.drive(&mut search, &mut workers, &mut totals)?;
            totals.time += workers.elapsed();
            let further = search.wanted_follow_ups(|culprit| {
                Vec::from_iter(revert.filter(|it| it.0 == culprit).map(|it| it.1))
            });
            if ending != Ending::Finished || further.is_empty() {
                return Ok((search, totals));
            }
            further
                .into_iter()
                .for_each(|(follow_up, tests)| search.follow_up(follow_up, tests));
        }
    }
}
