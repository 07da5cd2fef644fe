//! Whole searches on the simulator: the guarantee, the costs, and each awkward history.

mod assumptions;
mod costs;
mod guarantee;
mod histories;

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

use super::simulation::{Simulation, Totals};
use crate::config::Budget;
use crate::engine::bisect::{
    Bisection, Commits, Conclusion, Index, Plan, Role, Scope, Side, Weights,
};
use crate::engine::search::{Observation, Outcome, Search};
use crate::workers::simulated::Machines;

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
        old_rate,
        new_rate,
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

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// One search, with the failure rate of each commit on each worker.
    fn on(&self, seed: u64, rate: impl Fn(Index, usize) -> Option<f64>) -> (Bisection, Totals) {
        let by_id = |id: &str, worker| rate(Index::from_str_radix(id, 16).unwrap(), worker);
        self.search(&by_id, seed, &AtomicUsize::new(0)).unwrap()
    }

    fn concludes(&self, rate: impl Fn(Index) -> Option<f64>) -> Conclusion {
        let (mut search, totals) = self.on(1, |commit, _| rate(commit));
        search
            .conclusion()
            .unwrap_or_else(|| panic!("stalled after {totals:?} with {:?}", search.records()))
    }

    /// This search as it is, and with `--deterministic`.
    fn concludes_either_way(self, rate: impl Fn(Index) -> Option<f64>) -> Conclusion {
        let flaky = self.concludes(&rate);
        assert_eq!(
            flaky,
            self.with(|it| it.plan.question.deterministic = true)
                .concludes(&rate)
        );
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
