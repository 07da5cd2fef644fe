//! Searches for a step in a number.

use super::*;
use crate::engine::bisect::{Measure, MinChange};
use crate::engine::search::Measurement;

fn measuring(suspects: Index, step: f64, noise: f64, drift: f64, outliers: f64) -> Simulation {
    search(Commits::line(suspects)).with(|it| {
        it.change = Change::Number {
            step,
            noise,
            drift,
            outliers,
        };
        it.budget.runs = Some(600);
        it.plan.question.measure = Some(Measure {
            higher_is_better: false,
            min_change: MinChange::Share(0.05),
        });
    })
}

fn reading(value: f64) -> Observation {
    Observation {
        measurement: Some(Measurement {
            value,
            unit: String::new(),
        }),
        ..Observation::of(Outcome::Pass)
    }
}

#[test]
fn steps_are_found_within_the_published_runs_also_under_drift() {
    for (step, noise, drift, runs) in [
        (5.0, 1.0, 0.0, 25),
        (2.0, 1.0, 0.0, 75),
        (2.0, 1.0, 1.0, 300),
        (2.0, 0.0, 0.0, 20),
    ] {
        let totals = measuring(1024, step, noise, drift, 0.0).totals(40);
        assert_calibrated(totals, 0.95, &format!("{step}, {noise}, {drift}"));
        assert!(
            totals.runs <= runs * totals.trials,
            "{step}, {noise}, {drift}: {totals:?}"
        );
    }
}

#[test]
fn outliers_do_not_mislead() {
    assert_calibrated(
        measuring(100, 3.0, 1.0, 0.0, 0.05).totals(60),
        0.95,
        "outliers",
    );
}

#[test]
fn drift_alone_gets_nobody_blamed() {
    let floor = Some(Measure {
        higher_is_better: false,
        min_change: MinChange::Amount(2.0),
    });
    let totals = measuring(100, 0.0, 1.0, 1.0, 0.05)
        .with(|it| it.plan.question.measure = floor)
        .totals(80);
    assert_calibrated(totals, 0.95, "drift");
}

#[test]
fn a_slow_creep_is_no_step() {
    for noise in [0.0, 1.0] {
        let mut rng = fastrand::Rng::with_seed(1);
        let creep =
            |commit: Index, _: &Turn| reading(100.0 + f64::from(commit) / 5.0 + noise * rng.f64());
        let (mut search, _) = measuring(200, 0.0, 0.0, 0.0, 0.0).seeing(1, creep);
        assert_eq!(search.conclusion(), Some(Conclusion::NoChange), "{noise}");
        assert!(search.main().creeps());
    }
}

#[test]
fn a_step_is_told_from_the_small_changes_of_every_commit() {
    let size = |commit: Index, _: &Turn| {
        reading(f64::from(
            50_000 + commit * 7 + commit * commit % 40 + 9_000 * u32::from(commit >= 133),
        ))
    };
    let (mut search, totals) = measuring(200, 0.0, 0.0, 0.0, 0.0).seeing(1, size);
    assert_eq!(search.conclusion(), Some(Conclusion::Found(133)));
    assert!(totals.runs <= 25, "{totals:?}");
}

#[test]
fn machines_of_different_speeds_are_not_compared_with_each_other() {
    let machines = Machines {
        count: 3,
        launched: true,
        build_time: 5.0,
        failure_time: 1.0,
    };
    let simulation = measuring(60, 0.0, 0.0, 0.0, 0.0).with(|it| it.machines = machines);
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let time = |commit, turn: &Turn| {
            reading((1 + turn.worker) as f64 * (10.0 + 2.0 * f64::from(commit >= 41) + rng.f64()))
        };
        assert_eq!(
            simulation.seeing(seed, time).0.conclusion(),
            Some(Conclusion::Found(41)),
            "{seed}"
        );
    }
}

/// The conclusion where the number moves by these percentages at these commits, and its runs.
fn with_moves(moves: &[(Index, f64)], noise: f64) -> (Option<Conclusion>, u64) {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut search, totals) = measuring(300, 0.0, 0.0, 0.0, 0.0).seeing(1, |commit, _| {
        let made = moves.iter().filter(|(at, _)| *at <= commit);
        reading(100.0 + made.map(|(_, size)| size).sum::<f64>() + noise * rng.f64())
    });
    (search.conclusion(), totals.runs)
}

#[test]
fn among_several_moves_a_large_rise_is_named() {
    for noise in [0.0, 0.5, 3.0] {
        let equal = with_moves(&[(40, 20.0), (150, 20.0), (260, 20.0)], noise);
        assert!(
            matches!(equal, (Some(Conclusion::Found(40 | 150 | 260)), ..100)),
            "{noise}: {equal:?}"
        );
        let mixed = with_moves(&[(40, -20.0), (90, 2.0), (200, 45.0), (260, -10.0)], noise);
        assert!(
            matches!(mixed, (Some(Conclusion::Found(200)), ..100)),
            "{noise}: {mixed:?}"
        );
    }
}

#[test]
fn several_falls_are_no_change() {
    for noise in [0.0, 0.5, 3.0] {
        let falls = with_moves(
            &[(40, -20.0), (150, -20.0), (151, 1.0), (260, -20.0)],
            noise,
        );
        assert!(
            matches!(falls, (Some(Conclusion::NoChange), ..200)),
            "{noise}: {falls:?}"
        );
    }
}

#[test]
fn untestable_ends_cost_few_runs() {
    let (mut search, totals) =
        measuring(300, 0.0, 0.0, 0.0, 0.0).seeing(1, |commit, _| match commit {
            0 | 300 => Observation::of(Outcome::Untestable {
                reason: String::new(),
            }),
            _ => reading(if commit >= 170 { 130.0 } else { 100.0 }),
        });
    assert_eq!(search.conclusion(), Some(Conclusion::Found(170)));
    assert!(totals.runs <= 25, "{totals:?}");
}

/// A search with a little noise, in which the commits from `culprit` on are slower.
fn measuring_from(
    first_testable: Index,
    culprit: Index,
    simulation: Simulation,
) -> (Option<Conclusion>, Totals) {
    let mut rng = fastrand::Rng::with_seed(1);
    let simulation = simulation.with(|it| it.budget.runs = Some(500));
    let (mut search, totals) = simulation.seeing(1, |commit, _| {
        if commit < first_testable {
            let reason = commit.to_string();
            return Observation::of(Outcome::Untestable { reason });
        }
        reading(rng.f64() + if commit >= culprit { 130.0 } else { 100.0 })
    });
    (search.conclusion(), totals)
}

#[test]
fn old_commits_that_lack_the_benchmark_are_not_built_one_by_one() {
    let range = || measuring(300, 0.0, 0.0, 0.0, 0.0);
    let (conclusion, totals) = measuring_from(200, 250, range());
    assert_eq!(conclusion, Some(Conclusion::Found(250)));
    assert!(totals.builds <= 35, "{totals:?}");
    let (conclusion, totals) = measuring_from(200, 100, range());
    assert_eq!(conclusion, Some(Conclusion::Hidden((1..=200).collect())));
    assert!(totals.builds <= 45, "{totals:?}");
}

#[test]
fn a_step_between_the_only_two_testable_commits_takes_few_builds() {
    let simulation = measuring(3, 0.0, 0.0, 0.0, 0.0).with(|it| it.machines.build_time = 50.0);
    let (conclusion, totals) = measuring_from(2, 3, simulation);
    assert_eq!(conclusion, Some(Conclusion::Found(3)));
    assert!(totals.builds <= 15, "{totals:?}");
}

#[test]
fn the_stopping_rule_alone_names_a_step_among_few_commits() {
    for commits in 1..5 {
        let simulation = measuring(commits, 0.0, 0.0, 0.0, 0.0)
            .with(|it| it.plan.question.confirm = Confirm::Off);
        let (conclusion, totals) = measuring_from(0, commits, simulation);
        assert_eq!(conclusion, Some(Conclusion::Found(commits)), "{totals:?}");
    }
}

/// A search for a number with no old end, below which lie 250 commits.
fn stepping_back() -> Simulation {
    let chain = Vec::from_iter((0..=250_u32).rev().map(|it| it.to_be_bytes().to_vec()));
    let (commits, weights) = crate::engine::bisect::first_parent_line(&chain);
    measuring(250, 0.0, 0.0, 0.0, 0.0).with(|it| {
        (it.commits, it.plan.weights) = (commits.into(), weights);
        it.plan.scope = Scope::StepBack { shallow: false };
    })
}

#[test]
fn stepping_back_goes_past_strides_that_measure_alike() {
    for (first_testable, conclusion) in [
        (0, Conclusion::Found(186)),
        (200, Conclusion::Hidden(vec![186, 198, 199, 200])),
    ] {
        let (found, totals) = measuring_from(first_testable, 100, stepping_back());
        assert_eq!(found, Some(conclusion));
        assert!(totals.runs <= 60, "{totals:?}");
    }
}

#[test]
fn stepping_back_from_an_untestable_commit_finds_the_stride_with_the_step() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut search, totals) = stepping_back().seeing(1, |commit, _| match commit {
        245.. => Observation::of(Outcome::Untestable {
            reason: commit.to_string(),
        }),
        200.. => reading(rng.f64() + 130.0),
        _ => reading(rng.f64() + 100.0),
    });
    assert_eq!(search.conclusion(), Some(Conclusion::Found(234)));
    assert!(totals.runs <= 30, "{totals:?}");
}
