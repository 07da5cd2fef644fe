//! A search ends by itself, in any world, on any graph and with any settings.

use fastrand::Rng;

use super::super::world::Planted;
use super::worlds::{in_world, worlds};
use super::*;
use crate::engine::bisect::{Measure, MinChange, Steps};

/// Several times what the dearest of these searches take.
const MOST_RUNS: u64 = 4000;

fn any_of<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).unwrap()
}

fn any_simulation(rng: &mut Rng) -> Simulation {
    let world = any_of(rng, worlds()).0;
    let world = any_of(rng, [world, World::Independent]);
    let rates = [(0.0, 0.0), (0.0, 1.0), (0.0, 0.6), (0.15, 0.9), (0.9, 0.1)];
    let (old, new) = any_of(rng, rates);
    let mut it = in_world(world, old, new);
    if rng.bool() {
        it.commits = merge_heavy(rng.u32(5..40), rng.u64(..)).into();
    }
    it.plan.scope = any_of(rng, [Scope::Whole, Scope::Mainline, Scope::Descend]);
    it.plan.stops_early = rng.bool();
    it.machines.count = any_of(rng, [1, 1, 3]);
    it.machines.launched = rng.f64() < 0.3;
    it.machines.build_time = any_of(rng, [0.0, 5.0]);
    it.budget.runs = Some(MOST_RUNS);
    if rng.f64() < 0.25 && matches!(it.world, World::Independent) {
        it.plan.steps = Steps::AllLarge;
    }
    // For a number, a cold start is a matter for --warmup.
    if rng.f64() < 0.25 && !matches!(it.world, World::ColdStart { .. }) {
        it.plan.question.fix = false;
        it.plan.question.measure = Some(Measure {
            higher_is_better: rng.f64() < 0.2,
            min_change: MinChange::Amount(2.0),
        });
        it.change = Change::Number {
            step: 4.0 * new,
            noise: any_of(rng, [0.0, 0.1, 1.0]),
            drift: any_of(rng, [0.0, 0.0, 0.5]),
            outliers: any_of(rng, [0.0, 0.05]),
        };
    }
    it
}

fn is_endless(seed: u64) -> bool {
    let mut rng = Rng::with_seed(seed);
    let it = any_simulation(&mut rng);
    let culprit = rng.u32(1..=it.commits.tip());
    let untestable = any_of(&mut rng, [0.0, 0.0, 0.25]);
    let skipped = Vec::from_iter(it.commits.indices().map(|_| rng.f64() < untestable));
    let mut planted = Planted::new(&it.world, it.change, &it.commits, culprit, rng);
    let (_, totals) = it.seeing(seed, |commit, turn| {
        if skipped[commit as usize] {
            let reason = String::new();
            return Observation::of(Outcome::Untestable { reason });
        }
        planted.run(commit, turn)
    });
    if totals.runs >= MOST_RUNS {
        eprintln!(
            "{seed}: {:?} {:?} {:?} {:?}",
            it.world, it.change, it.machines, it.plan
        );
    }
    totals.runs >= MOST_RUNS
}

#[test]
fn every_search_ends() {
    let endless = Vec::from_iter((0..400).filter(|&seed| is_endless(seed)));
    assert!(endless.is_empty(), "{endless:?}");
}

#[test]
fn the_stopping_rule_is_met_at_any_confidence() {
    for confidence in [0.9999, 0.999_999] {
        for (scope, new_rate) in [
            (Scope::Whole, 0.5),
            (Scope::Whole, 0.0),
            (Scope::StepBack { shallow: false }, 0.5),
        ] {
            let mut it = simulation(Commits::line(16), 0.0, new_rate);
            (it.plan.question.confidence, it.plan.question.confirm) = (confidence, Confirm::Off);
            (it.plan.scope, it.machines.build_time) = (scope, 3.0);
            for seed in 0..10 {
                let (found, totals) = it.on(seed, |commit, _| Some(step(9, commit)? * new_rate));
                assert!(found.conclusion.is_some(), "{:?}: {totals:?}", it.plan);
            }
        }
    }
}

#[test]
fn a_high_rate_on_several_workers_is_not_put_down_to_all_of_them_being_bad() {
    assert_eq!([515, 846, 966, 1899, 2571].map(is_endless), [false; 5]);
}

#[test]
fn a_commit_whose_first_run_is_cold_is_still_worth_a_visit() {
    assert_eq!([2596, 2899].map(is_endless), [false; 2]);
}

#[test]
fn a_likely_fix_that_failed_once_is_not_run_until_it_fails_again() {
    let mut it = simulation(Commits::line(4), 1.0, 0.0);
    (it.plan.question.confirm, it.machines.build_time) = (Confirm::Off, 50.0);
    let is_first = Cell::new(true);
    let (found, totals) = it.on(1, |commit, _| {
        Some(f64::from(is_first.replace(false) || commit < 2))
    });
    assert_eq!(found.conclusion, Some(Conclusion::Found(2)));
    assert!(totals.runs < 500, "{totals:?}");
}

#[test]
fn a_change_the_other_way_ends_the_search_also_behind_an_untestable_end() {
    for seed in 0..150 {
        let mut it = search(merge_heavy(8, seed));
        (it.plan.question.fix, it.plan.stops_early) = (true, true);
        (it.machines.build_time, it.budget.runs) = (50.0, Some(MOST_RUNS));
        let culprit = Rng::with_seed(seed).u32(1..=it.commits.tip());
        let is_bad = it.commits.descendants(culprit);
        let (found, totals) = it.on(seed, |commit, _| {
            (commit > 0).then(|| is_bad[commit as usize].into())
        });
        assert!(found.conclusion.is_some(), "{seed}: {totals:?}");
    }
}
