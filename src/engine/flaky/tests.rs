//! Seeded simulations of both searches.

use fastrand::Rng;

use super::conditions::{Circumstances, Condition, ConditionSearch, Kinds, Question};
use super::polluter::{PolluterSearch, Stop, Suite};
use super::rate::{interval, search_runs};
use crate::engine::search::{Observation, Outcome, Request, Search};
use crate::engine::stats::Tally;

/// Runs a search to its end, and returns its runs. Results come in the order of their starts.
fn finish<S: Search>(
    search: &mut S,
    workers: usize,
    mut run: impl FnMut(&S::Subject) -> Observation,
) -> Vec<(S::Subject, Observation)> {
    let (mut pending, mut runs) = (Vec::new(), Vec::new());
    loop {
        while pending.len() < workers {
            let request = Request {
                worker: 0,
                machine: None,
                current: None,
                pending: &pending,
                workers,
            };
            let Some(subject) = search.propose(&request) else {
                break;
            };
            pending.push(subject);
        }
        if pending.is_empty() {
            return runs;
        }
        let subject = pending.remove(0);
        let seen = run(&subject);
        search.observe(&subject, &seen);
        runs.push((subject, seen));
        assert!(runs.len() < 10_000, "the search does not end");
    }
}

fn failing(failed: bool) -> Observation {
    Observation {
        probe_seconds: 1.0,
        ..Observation::of(Outcome::from_failed(failed))
    }
}

#[test]
fn the_interval_holds_at_every_moment() {
    for rate in [0.02, 0.5] {
        let misses = |&seed: &u64| {
            let (mut rng, mut tally) = (Rng::with_seed(seed), Tally::default());
            (0..60).any(|_| {
                tally += Tally::of(rng.f64() < rate);
                let (low, high) = interval(tally, 0.9);
                !(low..=high).contains(&rate)
            })
        };
        // The bound is nearly tight, so this allows for chance in the count.
        assert!((0..400).filter(misses).count() <= 50);
    }
    assert_eq!(interval(Tally::default(), 0.95), (0.0, 1.0));
}

#[test]
fn the_cost_of_a_search_is_near_the_published_one() {
    for (rate, runs) in [(1.0, 17.0), (0.5, 72.0), (0.2, 180.0)] {
        assert!((search_runs(rate, 1024) / runs - 1.0).abs() < 0.15);
    }
}

fn question(seed: u64) -> Question {
    Question {
        conditions: vec![Condition::Load, Condition::OneCore, Condition::Seeds],
        seed_variables: ["A", "B", "C"].map(String::from).into(),
        kinds: Kinds::BySignature,
        confidence: 0.95,
        min_rate: 0.05,
        measures_rate: true,
        seed,
    }
}

/// 100 searches of a probe that is told the number of its run, and their mean runs.
fn measure(
    workers: usize,
    probe: impl Fn(&Circumstances, u64, &mut Rng) -> Observation,
) -> (Vec<ConditionSearch>, usize) {
    let mut runs = 0;
    let searches = Vec::from_iter((0..100).map(|seed| {
        let (mut search, mut rng) = (ConditionSearch::new(question(seed)), Rng::with_seed(seed));
        let mut time = 0;
        let timed = |under: &Circumstances| {
            time += 1;
            probe(under, time, &mut rng)
        };
        runs += finish(&mut search, workers, timed).len();
        search
    }));
    println!("mean runs {}", runs / 100);
    (searches, runs / 100)
}

fn how_many<T>(all: &[T], holds: impl Fn(&T) -> bool) -> usize {
    let count = all.iter().filter(|one| holds(one)).count();
    println!("  {count} of {}", all.len());
    count
}

fn claims_a_condition(search: &ConditionSearch) -> bool {
    let mut conditions = search.question().conditions.iter();
    conditions.any(|condition| search.results(condition).raises)
        || search.repeating_seed().is_some()
}

#[test]
fn conditions_that_do_nothing_are_seldom_claimed_even_in_bursts() {
    for (rates, workers) in [
        ([0.1, 0.1], 1),
        ([0.6, 0.6], 1),
        ([0.02, 0.9], 1),
        ([0.02, 0.9], 4),
    ] {
        let (searches, _) = measure(workers, |_, time, rng| {
            failing(rng.f64() < rates[(time / 17 % 2) as usize])
        });
        assert!(how_many(&searches, claims_a_condition) <= 5);
    }
}

#[test]
fn a_condition_that_raises_the_rate_is_found() {
    for (plain, loaded, workers) in [
        (0.0, 0.15, 1),
        (0.02, 0.2, 1),
        (0.2, 0.75, 1),
        (0.02, 0.3, 4),
    ] {
        let (searches, _) = measure(workers, |under, _, rng| {
            let is_loaded = under.condition == Condition::Load;
            failing(rng.f64() < if is_loaded { loaded } else { plain })
        });
        assert!(how_many(&searches, |it| *it.fastest() == Condition::Load) >= 90);
    }
}

#[test]
fn a_condition_that_slows_more_than_it_raises_is_not_the_fastest() {
    let (searches, _) = measure(1, |under, _, rng| match under.condition {
        Condition::Load => Observation {
            probe_seconds: 20.0,
            ..failing(rng.f64() < 0.9)
        },
        _ => failing(rng.f64() < 0.2),
    });
    assert!(how_many(&searches, |it| it.results(&Condition::Load).raises) >= 95);
    assert!(how_many(&searches, |it| *it.fastest() == Condition::None) >= 95);
}

#[test]
fn another_failure_under_load_is_not_the_bug() {
    let (searches, _) = measure(1, |under, _, rng| match under.condition {
        Condition::Load if rng.bool() => Observation::of(Outcome::Fail {
            signature: "too slow".into(),
        }),
        _ => failing(rng.f64() < 0.06),
    });
    assert!(how_many(&searches, claims_a_condition) <= 5);
}

#[test]
fn the_variable_and_the_seed_that_repeat_a_failure_are_found() {
    for every in [2, 10] {
        let (searches, _) = measure(1, |under, _, rng| {
            let seed = match &under.condition {
                Condition::Seeds => under.seed,
                Condition::FixedSeed { variable, value }
                    if variable.as_ref().is_none_or(|it| it == "B") =>
                {
                    *value
                }
                _ => rng.u32(..),
            };
            failing(seed % every == 0)
        });
        let is_right = |search: &ConditionSearch| {
            matches!(search.repeating_seed(), Some(Condition::FixedSeed { variable: Some(name), value })
                if name == "B" && value % every == 0)
        };
        assert!(how_many(&searches, is_right) >= 95);
    }
}

#[test]
fn a_steady_probe_is_recognised() {
    let (searches, runs) = measure(1, |_, _, _| failing(true));
    assert!(searches.iter().all(ConditionSearch::always_fails) && runs < 45);
    let (searches, runs) = measure(1, |_, _, _| failing(false));
    assert!(searches.iter().all(ConditionSearch::is_below_min_rate) && runs < 280);
}

fn suite(count: usize, seed: u64) -> Suite {
    Suite {
        count,
        before: count,
        order_is_given: true,
        passes_alone: false,
        all: false,
        confidence: 0.95,
        min_rate: 0.05,
        deterministic: false,
        seed,
    }
}

/// The sets that were found, each sorted, and the runs that it took.
fn pollute(
    search: &mut PolluterSearch,
    workers: usize,
    mut fails: impl FnMut(&[usize]) -> bool,
) -> (Vec<Vec<usize>>, usize) {
    let count = search.suite().count;
    let runs = finish(search, workers, |it| failing(fails(&it.order.tests(count))));
    let mut replayed = PolluterSearch::new(search.suite().clone());
    runs.iter()
        .for_each(|(subject, seen)| replayed.observe(subject, seen));
    assert!(search.stop().is_some() && replayed.stop() == search.stop());
    let mut sets = Vec::from_iter(search.found().iter().map(|set| set.tests(count)));
    sets.iter_mut().for_each(|set| set.sort_unstable());
    sets.sort();
    (sets, runs.len())
}

#[test]
fn polluters_among_a_thousand_tests_take_few_runs() {
    let cases = [
        (1, 1.0, false, 20.0),
        (1, 1.0, true, 14.0),
        (2, 1.0, false, 34.0),
        (2, 1.0, true, 24.0),
        (1, 0.5, false, 110.0),
    ];
    let mut missed = false;
    for (needed, rate, deterministic, most_runs) in cases {
        let results = Vec::from_iter((0..100).map(|seed| {
            let mut rng = Rng::with_seed(seed);
            let mut set = rng.choose_multiple(0..999, needed);
            set.sort_unstable();
            let mut search = PolluterSearch::new(Suite {
                deterministic,
                ..suite(999, seed)
            });
            let (found, runs) = pollute(&mut search, 1, |tests| {
                set.iter().all(|test| tests.contains(test)) && rng.f64() < rate
            });
            (found == [set], runs)
        }));
        let mean = results.iter().map(|(_, runs)| runs).sum::<usize>() as f64 / 100.0;
        println!("{needed} needed at {rate}, deterministic {deterministic}: {mean} runs");
        let least_right = if rate < 1.0 { 95 } else { 100 };
        missed |= how_many(&results, |(right, _)| *right) < least_right || mean > most_runs;
    }
    assert!(!missed);
}

#[test]
fn every_set_is_found_also_behind_tests_that_clean_up() {
    for (seed, workers) in [(1, 1), (2, 1), (3, 4)] {
        let mut search = PolluterSearch::new(Suite {
            all: true,
            order_is_given: false,
            ..suite(60, seed)
        });
        let (found, _) = pollute(&mut search, workers, |tests| {
            let has = |test| tests.contains(&test);
            tests.last() == Some(&3) || has(7) || has(20) && (has(30) || has(40))
        });
        assert_eq!(found, [vec![3], vec![7], vec![20, 30], vec![20, 40]]);
    }
}

#[test]
fn three_tests_that_are_needed_together_are_found() {
    for deterministic in [false, true] {
        let mut search = PolluterSearch::new(Suite {
            deterministic,
            ..suite(200, 1)
        });
        let (found, _) = pollute(&mut search, 2, |tests| {
            [0, 70, 199].iter().all(|test| tests.contains(test))
        });
        assert_eq!(found, [[0, 70, 199]]);
    }
}

#[test]
fn a_slow_suite_is_searched_in_the_time_of_a_few_runs() {
    for needed in [vec![900], vec![100, 900]] {
        let mut search = PolluterSearch::new(suite(999, 1));
        let runs = finish(&mut search, 1, |it| {
            let tests = it.order.tests(999);
            Observation {
                probe_seconds: 1.0 + tests.len() as f64,
                ..failing(needed.iter().all(|test| tests.contains(test)))
            }
        });
        let seconds: f64 = runs.iter().map(|(_, seen)| seen.seconds()).sum();
        assert_eq!(search.found()[0].tests(999), needed);
        assert!(needed.len() == 2 || seconds < 3000.0);
    }
}

#[test]
fn a_brittle_test_gets_its_setter() {
    let mut search = PolluterSearch::new(Suite {
        before: 10,
        ..suite(200, 1)
    });
    let (found, _) = pollute(&mut search, 1, |tests| !tests.contains(&150));
    assert!(found == [[150]] && search.is_brittle());
}

#[test]
fn a_victim_that_fails_by_chance_seldom_gets_a_polluter() {
    for rate in [0.1, 0.5] {
        let searches = Vec::from_iter((0..100).map(|seed| {
            let (mut search, mut rng) =
                (PolluterSearch::new(suite(100, seed)), Rng::with_seed(seed));
            pollute(&mut search, 1, |_| rng.f64() < rate);
            search
        }));
        assert!(how_many(&searches, |search| !search.found().is_empty()) <= 5);
    }
}

#[test]
fn a_polluter_is_found_although_the_victim_also_fails_by_chance() {
    let results = Vec::from_iter((0..100).map(|seed| {
        let (mut search, mut rng) = (PolluterSearch::new(suite(100, seed)), Rng::with_seed(seed));
        pollute(&mut search, 1, |tests| {
            tests.contains(&40) || rng.f64() < 0.1
        })
        .0
    }));
    assert!(how_many(&results, |found| *found == [[40]]) >= 90);
}

#[test]
fn pollution_that_outlasts_a_run_blames_nobody() {
    let trusting = Suite {
        deterministic: true,
        ..suite(100, 1)
    };
    let (mut search, mut is_polluted) = (PolluterSearch::new(trusting), false);
    let (found, _) = pollute(&mut search, 1, |tests| {
        is_polluted |= tests.contains(&40);
        is_polluted
    });
    assert!(found.is_empty() && search.stop() == Some(Stop::BrokenForGood));
}
