//! The checks of what the guarantee assumes.

use super::*;

fn with_workers(count: usize, launched: bool) -> Simulation {
    let machines = Machines {
        count,
        launched,
        build_time: 10.0,
        failure_time: 1.0,
    };
    search(Commits::line(64)).with(|it| it.machines = machines)
}

#[test]
fn a_worker_unlike_the_others_causes_no_false_blame() {
    for (count, odd_rate, new_rate) in [(2, 1.0, 1.0), (4, 1.0, 0.4), (4, 0.0, 0.8), (3, 0.6, 0.5)]
    {
        let (mut right, mut named) = (0, 0);
        for seed in 0..40 {
            let culprit = fastrand::Rng::with_seed(seed).u32(1..=64);
            let rate = |commit, worker| {
                if worker == 1 {
                    Some(odd_rate)
                } else {
                    step(culprit, commit).map(|bad| bad * new_rate)
                }
            };
            let (search, _) = with_workers(count, true).on(seed, rate);
            right += u32::from(search.conclusion == Some(Conclusion::Found(culprit)));
            named += u32::from(matches!(
                search.notices[..],
                [Warning::OddWorker { worker: 1, .. }, ..]
            ));
        }
        assert!(
            right >= 38 && named >= 10,
            "{count} workers, {odd_rate}: {right} right, {named} named"
        );
    }
}

#[test]
fn sound_searches_draw_hardly_any_warning() {
    let warned = |seed: &u64| {
        let (search, _) = with_workers(4, seed.is_multiple_of(2)).on(seed / 2, |commit, _| {
            step(20, commit).map(|bad| 0.3 + bad * 0.5)
        });
        !search.doubts.is_empty() || !search.notices.is_empty()
    };
    assert!((0..50).filter(warned).count() <= 2);
}

/// What a search says of a list of commits and whether each run failed.
fn doubts_after(runs: impl IntoIterator<Item = (Index, bool)>) -> Vec<Warning> {
    let mut search = unconfirmed();
    for (commit, failed) in runs {
        search.observe(
            &Trial::new(commit, Purpose::Explore),
            &Observation::of(Outcome::from_failed(failed)),
        );
    }
    search.findings().doubts
}

fn unconfirmed() -> CommitSearch {
    let mut plan = Plan::default();
    plan.question.confirm = Confirm::Off;
    CommitSearch::new(Commits::line(4).into(), plan)
}

#[test]
fn crowding_is_named_even_where_it_looks_like_a_step() {
    let mut search = unconfirmed();
    // Two runs at a time fail at the old end; then one at a time passes at the new.
    let together = (0..40).map(|run| (0, run % 2, run / 2));
    for (commit, worker, start) in together.chain((20..220).map(|start| (4, 0, start))) {
        let run = Observation {
            worker,
            started: 2.0 * start as f64,
            probe_seconds: 1.0,
            ..Observation::of(Outcome::from_failed(commit == 0))
        };
        search.observe(&Trial::new(commit, Purpose::Explore), &run);
    }
    assert!(matches!(
        search.findings().doubts[..],
        [Warning::Crowding { .. }, ..]
    ));
}

#[test]
fn bursts_and_second_steps_are_named() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut runs = |commit, rate: f64| {
        (0..80)
            .map(|_| (commit, rng.f64() < rate))
            .collect::<Vec<_>>()
    };
    let (good, bad, worse) = (runs(1, 0.0), runs(2, 0.6), runs(4, 1.0));
    assert_eq!(doubts_after([good.clone(), bad.clone()].concat()), []);
    let two_steps = doubts_after((0..80).flat_map(|run| [good[run], bad[run], worse[run]]));
    assert!(matches!(two_steps[..], [Warning::SecondStep { .. }]));
    let wrong_way = [(0, true); 5].into_iter().chain([(4, false); 200]);
    assert_eq!(doubts_after(wrong_way), []);
    let in_turns = (0..80).map(|run| (2, run / 10 % 2 == 0));
    assert!(matches!(
        doubts_after(good.into_iter().chain(in_turns))[..],
        [Warning::Bursts { .. }]
    ));
}

#[test]
fn unlucky_builds_and_cold_starts_are_named() {
    let (mut rng, mut is_unlucky) = (fastrand::Rng::with_seed(1), false);
    let simulation = with_workers(1, false);
    let (mut search, _) = simulation.seeing(1, |_, turn| {
        is_unlucky = if turn.is_new_build {
            rng.f64() < 0.3
        } else {
            is_unlucky
        };
        Observation::of(Outcome::from_failed(is_unlucky))
    });
    assert!(search.contradiction().is_some());
    assert!(matches!(
        search.findings().doubts[..],
        [Warning::FollowsBuilds { .. }]
    ));
    let (mut search, _) = simulation.seeing(1, |commit, turn| {
        Observation::of(Outcome::from_failed(turn.is_new_build || commit >= 20))
    });
    let found = search.findings();
    assert_eq!(found.conclusion, Some(Conclusion::Found(20)));
    assert!(matches!(found.doubts[..], [Warning::ColdStarts { .. }]));
}
