//! Hints save runs when they are right, and are never evidence.

use super::*;

const COMMITS: Index = 200;

/// A search in which four fifths of the prior are on one commit.
fn pointing_at(suspect: Index, confirm: Confirm) -> Simulation {
    let mut hints = vec![0.2; COMMITS as usize + 1];
    hints[suspect as usize] += 0.8 * f64::from(COMMITS);
    search(Commits::line(COMMITS)).with(|it| {
        (it.plan.weights.hints, it.plan.question.confirm) = (hints, confirm);
        it.plan.starts_at_failing_end = true;
    })
}

#[test]
fn a_right_hint_leaves_only_the_new_end_the_culprit_and_its_parent_to_run() {
    let hinted = pointing_at(77, Confirm::Builds);
    let (found, totals) = hinted.on(1, |commit, _| step(77, commit));
    assert_eq!(found.conclusion, Some(Conclusion::Found(77)));
    assert!(found.records.len() == 3 && totals.runs <= 10, "{totals:?}");
    let hinted = hinted.with(Simulation::deterministic);
    let (found, _) = hinted.on(1, |commit, _| step(77, commit));
    assert_eq!(Vec::from_iter(found.records.into_keys()), [76, 77, COMMITS]);
}

#[test]
fn five_tosses_prove_a_plain_break_or_fix_that_a_hint_points_at() {
    for fix in [false, true] {
        let hinted = pointing_at(77, Confirm::Builds).with(|it| it.plan.question.fix = fix);
        let takes_five = |&seed: &u64| {
            let (mut search, _) = hinted.seeing(seed, |commit, _| {
                Observation::of(Outcome::from_failed((commit >= 77) != fix))
            });
            assert_eq!(search.conclusion(), Some(Conclusion::Found(77)));
            search.runs().filter(|it| it.0.tossed().is_some()).count() == 5
        };
        // One coin in 16 falls the same way five times, and both sides must be read.
        let quick = (0..40).filter(takes_five).count();
        assert!(quick >= 34, "{fix}: {quick}");
    }
}

#[test]
fn a_hint_at_the_parent_the_child_or_a_far_commit_gets_none_of_them_blamed() {
    for suspect in [76, 78, 170] {
        let steady = pointing_at(suspect, Confirm::Off).with(Simulation::deterministic);
        assert_eq!(
            steady.concludes(|commit| step(77, commit)),
            Conclusion::Found(77)
        );
        for confirm in [Confirm::Builds, Confirm::Off] {
            let simulation = pointing_at(suspect, confirm);
            let is_right = |&seed: &u64| {
                let rate = |commit, _| step(77, commit).map(|bad| 0.05 + bad * 0.5);
                simulation.on(seed, rate).0.conclusion == Some(Conclusion::Found(77))
            };
            // The coin spends most of the allowed error on a leader that is always innocent.
            let right = (0..60).filter(is_right).count();
            assert!(right >= 55, "{suspect}, {confirm:?}: {right}");
        }
    }
}

#[test]
fn a_suspect_whose_ancestors_do_not_build_is_not_tossed_against_each_of_them() {
    for seed in 0..10 {
        let simulation = pointing_at(150, Confirm::Builds).with(|it| {
            (it.plan.stops_early, it.machines.build_time) = (true, 300.0);
        });
        let tries = Cell::new(0);
        let (found, _) = simulation.on(seed, |commit, _| {
            tries.set(tries.get() + u32::from(commit < 150));
            (commit >= 150).then_some(1.0)
        });
        let hidden = Conclusion::Hidden((1..=150).collect());
        assert_eq!(found.conclusion, Some(hidden));
        assert!(tries.get() <= 16, "{seed}: {}", tries.get());
    }
}

#[test]
fn a_test_that_fails_wherever_it_runs_is_given_up_soon_whatever_the_hint() {
    let simulation = pointing_at(150, Confirm::Builds).with(|it| it.plan.stops_early = true);
    let (found, totals) = simulation.on(1, |commit, _| (commit > 9).then_some(1.0));
    assert_eq!(
        found.conclusion,
        Some(Conclusion::Hidden((1..=10).collect()))
    );
    // The stopping rule would take about 150.
    assert!(totals.runs <= 60, "{totals:?}");
}

/// The mean time of searches of 500 commits, with hints that put a few far ahead. A far move takes
/// 50 runs, and each commit that a move passes has this share of the project built again.
fn time_with_builds_of(share: f64, stated_cost: Option<f64>) -> f64 {
    const SEARCHES: u64 = 150;
    let time = |seed: u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let favourites = Vec::from_iter((0..30).map(|_| rng.usize(1..=500)));
        let mut hints = vec![1.0; 501];
        for (rank, &commit) in (1..).zip(&favourites) {
            hints[commit] += 900.0 / f64::from(rank).powf(1.4);
        }
        let mut left = rng.f64() * hints[1..].iter().sum::<f64>();
        let culprit = (1..=500).find(|&commit| {
            left -= hints[commit as usize];
            left < 0.0
        });
        let simulation = search(Commits::line(500)).with(|it| {
            (it.plan.weights.hints, it.plan.switch_cost) = (hints, stated_cost);
            it.plan.starts_at_failing_end = true;
        });
        let mut built = 1000;
        let (mut search, totals) = simulation.seeing(seed, |commit, _| {
            let distance = std::mem::replace(&mut built, commit).abs_diff(commit);
            Observation {
                build_seconds: 50.0 * (1.0 - (1.0 - share).powi(distance.max(1) as i32)),
                ..Observation::of(Outcome::from_failed(Some(commit) >= culprit))
            }
        });
        assert_eq!(search.conclusion(), culprit.map(Conclusion::Found));
        totals.time
    };
    (0..SEARCHES).map(time).sum::<f64>() / SEARCHES as f64
}

#[test]
fn near_commits_are_tried_first_where_their_builds_are_quicker() {
    // A stated cost is the same for every move. Where that is true, learning it costs little.
    for (share, most) in [(0.03, 0.93), (1.0, 1.03)] {
        let [learned, flat] = [None, Some(50.0)].map(|it| time_with_builds_of(share, it));
        assert!(learned <= most * flat, "{share}: {learned} against {flat}");
    }
}

#[test]
fn a_suspect_that_passes_is_left_though_few_commits_come_after_it() {
    let simulation = pointing_at(195, Confirm::Builds);
    let runs = |seed| {
        let (found, totals) = simulation.on(seed, |commit, _| step(198, commit));
        assert_eq!(found.conclusion, Some(Conclusion::Found(198)));
        totals.runs
    };
    let runs: u64 = (0..40).map(runs).sum();
    // To toss for it until it loses the lead would take about 55.
    assert!(runs <= 40 * 22, "{runs}");
}
