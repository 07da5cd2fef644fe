//! Wrong blame stays within the confidence.

use super::*;

const RATES: [(f64, f64); 10] = [
    (0.0, 1.0),
    (0.0, 0.45),
    (0.03, 0.93),
    (0.17, 0.71),
    (0.4, 1.0),
    (0.6, 0.0),
    (0.0, 0.0),
    (0.33, 0.33),
    (0.9, 0.9),
    (1.0, 1.0),
];

/// Ruling out a change as small as the default would take most of the tests' time.
fn coarse(simulation: Simulation) -> Simulation {
    simulation.with(|it| it.plan.question.min_rate = 0.2)
}

#[test]
fn wrong_blame_is_within_the_confidence_on_lines_and_merges_short_and_long() {
    let shapes = [
        Commits::line(2),
        Commits::line(9),
        Commits::line(600),
        merge_heavy(14, 1),
        merge_heavy(300, 2),
    ];
    for (shape, commits) in shapes.iter().enumerate() {
        for (old, new) in RATES {
            let totals = coarse(simulation(commits.clone(), old, new)).totals(if old == new {
                20
            } else {
                60
            });
            assert_calibrated(totals, 0.95, &format!("shape {shape}, {old} to {new}"));
        }
    }
}

#[test]
fn it_holds_at_other_confidences() {
    for (confidence, trials) in [(0.9, 80), (0.99, 200)] {
        for (old, new) in [(0.0, 0.5), (0.1, 0.8), (0.5, 0.5)] {
            let at = |it: &mut Simulation| it.plan.question.confidence = confidence;
            let totals = coarse(simulation(Commits::line(24), old, new))
                .with(at)
                .totals(trials);
            assert_calibrated(totals, confidence, &format!("{confidence}, {old} to {new}"));
        }
    }
}

#[test]
fn it_holds_when_parallel_failures_finish_much_faster_or_slower_than_passes() {
    for failure_time in [0.02, 20.0] {
        for (old, new) in [(0.0, 0.4), (0.2, 0.7), (0.3, 0.3)] {
            let racing = |it: &mut Simulation| {
                it.machines = Machines {
                    count: 8,
                    failure_time,
                    ..it.machines
                }
            };
            let totals = coarse(simulation(Commits::line(40), old, new))
                .with(racing)
                .totals(60);
            assert_calibrated(totals, 0.95, &format!("{failure_time}, {old} to {new}"));
        }
    }
}

#[test]
fn it_holds_for_the_mainline_and_inside_nested_merges() {
    for scope in [Scope::Mainline, Scope::Descend] {
        for (old, new) in [(0.0, 1.0), (0.0, 0.4), (0.1, 0.8)] {
            let totals = simulation(merge_heavy(120, 3), old, new)
                .with(|it| it.plan.scope = scope)
                .totals(100);
            assert_calibrated(totals, 0.95, &format!("{scope:?}, {old} to {new}"));
            assert!(
                totals.runs <= 150 * totals.trials,
                "{scope:?}, {old} to {new}: {totals:?}"
            );
        }
    }
}

#[test]
fn a_culprit_that_the_prior_all_but_rules_out_does_not_get_its_neighbour_blamed() {
    // 20 lands a change, 21 reverts it and 22 lands it again; 30 is empty.
    let tree = |commit| match commit {
        21 => 19,
        22 => 20,
        30 => 29,
        _ => u64::from(commit),
    };
    let mut factors = vec![1.0; 41];
    (factors[9], factors[11]) = (1000.0, 1000.0);
    let weights = Weights {
        factors,
        pool_trees: true,
        ..Weights::default()
    };
    let simulation = search(line_with_trees(40, tree)).with(|it| it.plan.weights = weights);
    for culprit in [10, 22, 30] {
        let is_right = |&seed: &u64| {
            let rate = |commit, _| step(culprit, commit).map(|bad| bad * 0.4);
            simulation.on(seed, rate).0.conclusion == Some(Conclusion::Found(culprit))
        };
        let right = (0..60).filter(is_right).count();
        assert!(right >= 57, "{culprit}: {right}");
    }
}

#[test]
fn rates_that_the_user_knows_save_runs_and_wrong_ones_cost_only_runs() {
    let told = |new_rate| {
        let tell = |it: &mut Simulation| {
            (it.plan.question.old_rate, it.plan.question.new_rate) = (Some(0.0), Some(new_rate))
        };
        simulation(Commits::line(100), 0.0, 0.4)
            .with(tell)
            .totals(100)
    };
    assert!(told(0.4).runs < simulation(Commits::line(100), 0.0, 0.4).totals(100).runs);
    assert_calibrated(told(1.0), 0.95, "told 100% for 40%");
}
