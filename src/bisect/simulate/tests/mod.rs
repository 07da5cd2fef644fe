//! Whole searches on the simulator: the guarantee, the costs, and each awkward history.

mod assumptions;
mod costs;
mod ending;
mod guarantee;
mod hints;
mod histories;
mod numbers;
mod other_failures;
mod several;
mod transcripts;
mod untestable;
mod worlds;

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

use super::searches::{Simulation, Totals};
use super::world::{Change, World};
use crate::config::Budget;
use crate::engine::bisect::{
    CommitSearch, Commits, Conclusion, Confirm, Findings, Index, Plan, Purpose, Role, Scope, Side,
    Trial, Warning, Weights,
};
use crate::engine::search::{Observation, Outcome, Search};
use crate::workers::simulated::{Machines, Turn};

fn simulation(commits: Commits, old_rate: f64, new_rate: f64) -> Simulation {
    let mut plan = Plan {
        seed: 1,
        ..Plan::default()
    };
    plan.question.fix = new_rate < old_rate;
    let machines = Machines {
        count: 1,
        build_time: 0.0,
        failure_time: 1.0,
        launched: false,
    };
    let budget = Budget {
        runs: Some(50_000),
        time: None,
    };
    Simulation {
        commits: commits.into(),
        plan,
        change: Change::Rate {
            old: old_rate,
            new: new_rate,
        },
        world: World::Independent,
        machines,
        budget,
    }
}

/// A search of `commits` whose failure rates are given to [`Simulation::on`].
fn search(commits: Commits) -> Simulation {
    simulation(commits, 0.0, 1.0)
}

impl Simulation {
    fn totals(&self, trials: u64) -> Totals {
        self.run(trials, &AtomicUsize::new(0)).unwrap()
    }

    fn deterministic(&mut self) {
        (self.plan.question.deterministic, self.plan.question.confirm) = (true, Confirm::Off);
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// One search, with the failure rate of each commit on each worker.
    fn on(&self, seed: u64, rate: impl Fn(Index, usize) -> Option<f64>) -> (Findings, Totals) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut search, totals) = self.seeing(seed, |commit, turn| {
            let outcome =
                rate(commit, turn.worker).map(|rate| Outcome::from_failed(rng.f64() < rate));
            Observation::of(outcome.unwrap_or(Outcome::Untestable {
                reason: String::new(),
            }))
        });
        (search.findings(), totals)
    }

    /// One search, with all that each run shows.
    fn seeing(
        &self,
        seed: u64,
        mut run: impl FnMut(Index, &Turn) -> Observation,
    ) -> (CommitSearch, Totals) {
        let mut by_id = |turn: Turn| {
            run(
                Index::from_str_radix(turn.job.commit.as_ref().unwrap(), 16).unwrap(),
                &turn,
            )
        };
        self.search(&mut by_id, None, seed, &AtomicUsize::new(0))
            .unwrap()
    }

    fn concludes(&self, rate: impl Fn(Index) -> Option<f64>) -> Conclusion {
        let (search, totals) = self.on(1, |commit, _| rate(commit));
        search
            .conclusion
            .unwrap_or_else(|| panic!("stalled after {totals:?} with {:?}", search.records))
    }

    /// This search as it is, and with `--deterministic`.
    fn concludes_either_way(self, rate: impl Fn(Index) -> Option<f64>) -> Conclusion {
        let flaky = self.concludes(&rate);
        assert_eq!(flaky, self.with(Self::deterministic).concludes(&rate));
        flaky
    }
}

fn step(culprit: Index, commit: Index) -> Option<f64> {
    Some(f64::from(commit >= culprit))
}

fn graph(nodes: &[(Role, &[Index])]) -> Commits {
    let mut commits = Commits::default();
    for (&(role, parents), number) in nodes.iter().zip(0u32..) {
        commits.push(&number.to_be_bytes(), number.into(), role, parents);
    }
    commits
}

fn line_with_trees(suspects: Index, tree: impl Fn(Index) -> u64) -> Commits {
    let mut commits = Commits::default();
    commits.push(&[0; 4], tree(0), Role::Old, &[]);
    for commit in 1..=suspects {
        commits.push(
            &commit.to_be_bytes(),
            tree(commit),
            Role::InRange,
            &[commit - 1],
        );
    }
    commits
}

/// Branches that fork from anywhere behind and merge back, into each other too.
fn merge_heavy(size: Index, seed: u64) -> Commits {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut parents: Vec<Vec<Index>> = vec![Vec::new()];
    let mut heads = vec![0];
    while (parents.len() as Index) < size || heads.len() > 1 {
        let next = parents.len() as Index;
        let full = next >= size;
        if heads.len() > 1 && (full || rng.f64() < 0.3) {
            let side = heads.swap_remove(rng.usize(1..heads.len()));
            let into = rng.usize(..heads.len());
            parents.push(vec![std::mem::replace(&mut heads[into], next), side]);
        } else if rng.f64() < 0.4 && heads.len() < 6 {
            parents.push(vec![rng.u32(next.saturating_sub(12)..next)]);
            heads.push(next);
        } else {
            let head = rng.usize(..heads.len());
            parents.push(vec![std::mem::replace(&mut heads[head], next)]);
        }
    }
    let role = |parents: &[Index]| {
        if parents.is_empty() {
            Role::Old
        } else {
            Role::InRange
        }
    };
    graph(
        &parents
            .iter()
            .map(|parents| (role(parents), &parents[..]))
            .collect::<Vec<_>>(),
    )
}

#[track_caller]
fn assert_calibrated(totals: Totals, confidence: f64, what: &str) {
    assert!(
        totals.wrong as f64 <= (1.0 - confidence) * totals.trials as f64 + 1e-9,
        "{what}: {totals:?}"
    );
    assert!(
        totals.right as f64 >= (2.0 * confidence - 1.0) * totals.trials as f64,
        "{what}: {totals:?}"
    );
}
