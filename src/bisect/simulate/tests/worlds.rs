//! Wrong blame stays within the confidence where runs are not independent.

use super::*;
use crate::engine::bisect::{Lookup, Steps};

const STORMS: World = World::Storms {
    rate: 0.7,
    starts: 0.03,
    ends: 0.1,
};

/// Most wrong blame comes early, so a short budget finds it.
pub fn in_world(world: World, old: f64, new: f64) -> Simulation {
    simulation(Commits::line(24), old, new).with(|it| {
        (it.world, it.machines.build_time, it.plan.question.min_rate) = (world, 10.0, 0.2);
        it.budget.runs = Some(400);
    })
}

pub fn worlds() -> [(World, f64); 9] {
    [
        (STORMS, 0.0),
        (STORMS, 0.6),
        (
            World::OutageEnds {
                rate: 0.9,
                after: 6..=25,
            },
            0.0,
        ),
        (
            World::OutageStarts {
                rate: 0.7,
                after: 5..=30,
            },
            0.0,
        ),
        (
            World::UnluckyBuilds {
                rate: 0.9,
                share: 0.3,
            },
            0.0,
        ),
        (World::LuckyBuilds { share: 0.5 }, 0.9),
        (World::ColdStart { rate: 0.6 }, 0.5),
        (World::TwoSteps { share: 0.3 }, 0.9),
        (World::Relanded, 0.6),
    ]
}

#[test]
fn wrong_blame_is_within_the_confidence_in_every_world() {
    for (world, new) in worlds() {
        // Lucky builds come nearest to the bound, so it takes more searches to see that it holds.
        let is_close = matches!(world, World::LuckyBuilds { .. });
        let trials = if is_close { 500 } else { 100 };
        let simulation = in_world(world.clone(), 0.0, new).with(|it| it.budget.runs = Some(600));
        let totals = simulation.totals(trials);
        assert!(
            totals.wrong <= trials / 20 && totals.right >= trials * 4 / 5,
            "{world:?}: {totals:?}"
        );
    }
}

#[test]
fn it_holds_at_the_first_and_the_last_position() {
    let lookup = Lookup::new(&Commits::line(24));
    for (world, new) in worlds().into_iter().filter(|(_, new)| *new > 0.0) {
        let simulation = in_world(world.clone(), 0.0, new).with(|it| it.budget.runs = Some(1000));
        for culprit in [1, 24] {
            let trial = |seed| {
                simulation
                    .trial(culprit, &lookup, seed, &AtomicUsize::new(0))
                    .unwrap()
            };
            let totals: Totals = (0..40).map(trial).sum();
            assert!(
                totals.wrong <= 3 && totals.right >= 32,
                "{world:?}, {culprit}: {totals:?}"
            );
        }
    }
}

#[test]
fn without_the_coin_unlucky_builds_get_innocent_commits_blamed() {
    let unlucky = World::UnluckyBuilds {
        rate: 0.9,
        share: 0.3,
    };
    let totals = in_world(unlucky, 0.0, 0.0)
        .with(|it| it.plan.question.confirm = Confirm::Off)
        .totals(100);
    assert!(totals.wrong > 10, "{totals:?}");
}

#[test]
fn storms_are_named_and_do_not_keep_the_culprit_from_being_found() {
    let stormy = in_world(STORMS, 0.02, 0.4)
        .with(|it| (it.machines.build_time, it.budget.runs) = (0.0, Some(3000)))
        .with(|it| it.plan.question.min_rate = 0.05);
    let totals = stormy.totals(40);
    assert!(totals.right >= 36 && totals.runs <= 40 * 250, "{totals:?}");

    let mut runs = 0;
    let (mut search, _) = stormy.seeing(1, |_, _| {
        runs += 1;
        Observation::of(Outcome::from_failed(runs / 15 % 4 == 1))
    });
    let is_burst =
        |doubt: &Warning| matches!(doubt, Warning::Bursts(worst) if worst.tally.failures >= 15);
    assert!(search.findings().doubts.iter().any(is_burst));
}

/// The commits that are named, each with whether it is a fix.
fn steps_found(steps: Steps, rate: impl Fn(Index) -> f64) -> (Vec<(Index, bool)>, Index) {
    let mut rng = fastrand::Rng::with_seed(1);
    let simulation = search(Commits::line(120)).with(|it| it.plan.steps = steps);
    let (mut search, _) = simulation.seeing(1, |commit, _| {
        Observation::of(Outcome::from_failed(rng.f64() < rate(commit)))
    });
    let blamed = search.blamed().into_iter().map(|it| (it.commit, it.fix));
    (blamed.collect(), search.first_to_look_at().unwrap().commit)
}

#[test]
fn a_parent_that_fails_more_than_the_old_end_leads_to_the_earlier_step() {
    let rate = |commit| [0.0, 0.35, 1.0][usize::from(commit >= 20) + usize::from(commit >= 50)];
    assert_eq!(
        steps_found(Steps::One, rate),
        (vec![(20, false), (50, false)], 50)
    );
}

#[test]
fn all_steps_finds_a_break_a_fix_and_another_break() {
    let rate = |commit| {
        if (17..48).contains(&commit) {
            1.0
        } else {
            0.8 * f64::from(commit >= 91)
        }
    };
    assert_eq!(
        steps_found(Steps::AllLarge, rate),
        (vec![(17, false), (48, true), (91, false)], 91)
    );
}

#[test]
fn an_imported_root_is_not_blamed_for_lacking_the_thing_under_test() {
    // 3 to 8 are a history of their own, which 9 merges in; 11 is the culprit.
    let parents: [&[Index]; 12] = [
        &[0],
        &[1],
        &[],
        &[3],
        &[4],
        &[5],
        &[6],
        &[7],
        &[2, 8],
        &[9],
        &[10],
        &[11],
    ];
    let nodes = [(Role::Old, &[][..])]
        .into_iter()
        .chain(parents.map(|parents| (Role::InRange, parents)));
    let rate = |commit| Some(f64::from((3..=8).contains(&commit) || commit >= 11));
    assert_eq!(
        search(graph(&Vec::from_iter(nodes))).concludes_either_way(rate),
        Conclusion::Found(11)
    );
}
