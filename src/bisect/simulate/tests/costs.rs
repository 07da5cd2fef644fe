//! What searches cost.

use super::*;

fn mean(sum: f64, totals: Totals) -> f64 {
    sum / totals.trials as f64
}

#[test]
fn runs_and_time_stay_within_the_published_figures() {
    for (confirm, old, new, runs, time) in [
        (Confirm::Off, 0.0, 1.0, 17.5, 365.0),
        (Confirm::Off, 0.0, 0.5, 76.0, 470.0),
        (Confirm::Runs, 0.0, 1.0, 17.0, 420.0),
        (Confirm::Runs, 0.0, 0.5, 76.0, 530.0),
        (Confirm::Builds, 0.0, 1.0, 17.0, 505.0),
        (Confirm::Builds, 0.05, 0.95, 26.0, 560.0),
    ] {
        let totals = |build_time, trials| {
            let simulation = simulation(Commits::line(1024), old, new).with(|it| {
                (it.plan.question.confirm, it.machines.build_time) = (confirm, build_time)
            });
            simulation.totals(trials)
        };
        let (free, built) = (totals(0.0, 120), totals(30.0, 100));
        assert!(
            mean(free.runs as f64, free) <= runs && mean(built.time, built) <= time,
            "{confirm:?}, {old} to {new}: {free:?} {built:?}"
        );
    }
}

#[test]
fn very_slow_builds_are_hardly_more_than_gits() {
    for (confirm, builds) in [(Confirm::Off, 12.0), (Confirm::Runs, 13.5)] {
        let totals = simulation(Commits::line(1024), 0.0, 0.2)
            .with(|it| (it.plan.question.confirm, it.machines.build_time) = (confirm, 10_000.0))
            .totals(40);
        assert!(mean(totals.builds as f64, totals) <= builds, "{totals:?}");
        assert!(mean(totals.runs as f64, totals) <= 1_500.0, "{totals:?}");
    }
}

#[test]
fn a_deterministic_search_takes_gits_runs_and_the_new_end() {
    let totals = search(Commits::line(1024))
        .with(Simulation::deterministic)
        .totals(200);
    // Where the first five commits all fail, the old end is run too, and may leave a step more.
    assert!(
        totals.right == 200 && totals.runs <= 200 * 11 + 50,
        "{totals:?}"
    );
}

#[test]
fn eight_workers_need_few_rounds() {
    for (new, rounds) in [(1.0, 6.5), (0.2, 30.0)] {
        let totals = simulation(Commits::line(1024), 0.0, new)
            .with(|it| it.machines.count = 8)
            .totals(40);
        assert!(mean(totals.time, totals) <= rounds, "{new}: {totals:?}");
    }
}

#[test]
fn a_test_that_fails_wherever_it_runs_is_not_run_on_one_commit_after_another() {
    let simulation = search(Commits::line(160)).with(|it| {
        it.plan.stops_early = true;
        it.plan.weights.hints = (0..=160).map(|n| if n < 20 { 30.0 } else { 1.0 }).collect();
    });
    let (findings, totals) = simulation.on(1, |commit, _| (commit > 42).then_some(1.0));
    assert_eq!(
        findings.conclusion,
        Some(Conclusion::Hidden((1..=43).collect()))
    );
    assert!(totals.builds <= 30, "{totals:?}");
}

#[test]
fn a_long_untestable_stretch_is_stepped_over() {
    let (skips, mut searches) = (Cell::new(0), 0);
    for culprit in (1..=1024)
        .step_by(13)
        .filter(|culprit| !(400..=600).contains(culprit))
    {
        let conclusion = search(Commits::line(1024)).concludes(|commit| {
            skips.set(skips.get() + u32::from((400..600).contains(&commit)));
            step(culprit, commit).filter(|_| !(400..600).contains(&commit))
        });
        assert_eq!(conclusion, Conclusion::Found(culprit));
        searches += 1;
    }
    assert!(skips.get() <= 4 * searches, "{} in {searches}", skips.get());
}

#[test]
fn a_right_prior_saves_runs_and_a_wrong_one_does_not_change_the_answer() {
    let runs = |favoured: usize| {
        let mut factors = vec![1.0; 513];
        factors[favoured] = 500.0;
        let (search, totals) = search(Commits::line(512))
            .with(|it| it.plan.weights.factors = factors)
            .on(1, |commit, _| step(77, commit));
        assert_eq!(search.conclusion, Some(Conclusion::Found(77)));
        totals.runs
    };
    assert!(runs(77) + 4 < runs(300));
}

#[test]
fn commits_with_the_same_tree_are_told_apart_only_if_the_probe_does() {
    let commits = line_with_trees(512, |commit| (commit / 128).into());
    let run = |pool, culprit| {
        let pooled = |it: &mut Simulation| {
            it.plan.weights.pool_trees = pool;
            it.deterministic();
        };
        let (search, totals) = search(commits.clone())
            .with(pooled)
            .on(1, |commit, _| step(culprit, commit));
        assert_eq!(search.conclusion, Some(Conclusion::Found(culprit)));
        (totals.runs, search.doubts)
    };
    assert!(run(true, 256).0 + 4 < run(false, 256).0);
    assert_eq!(run(true, 300).1, [Warning::SameTreeAsParent(300)]);
}

#[test]
fn a_merge_with_the_tree_of_the_culprit_costs_no_more_runs() {
    // Twenty pull requests of one commit each.
    let mut commits = Commits::default();
    commits.push(&[0; 4], 0, Role::Old, &[]);
    for commit in (1..40_u32).step_by(2) {
        let (tree, merge) = (commit.into(), commit + 1);
        commits.push(&commit.to_be_bytes(), tree, Role::InRange, &[commit - 1]);
        commits.push(
            &merge.to_be_bytes(),
            tree,
            Role::InRange,
            &[commit - 1, commit],
        );
    }
    let simulation = search(commits)
        .with(|it| (it.plan.weights.pool_trees, it.machines.build_time) = (true, 3.0));
    for culprit in (1..40).step_by(2) {
        let (search, totals) = simulation.on(1, |commit, _| step(culprit, commit));
        assert_eq!(search.conclusion, Some(Conclusion::Found(culprit)));
        assert!(totals.runs <= 30, "{culprit}: {totals:?}");
    }
}
