//! Whole reductions against simulated probes.

use fastrand::Rng;
use proptest::prelude::*;

use super::stage::identity_of;
use super::*;
use crate::engine::search::{Observation, Outcome, Request, Search};
use crate::engine::stats::Tally;

/// Units that need the units listed for them, if any are.
struct Plain(usize, Vec<Vec<usize>>);

impl Units for Plain {
    fn count(&self) -> usize {
        self.0
    }

    fn needs(&self, unit: usize) -> &[usize] {
        self.1.get(unit).map_or(&[], Vec::as_slice)
    }

    fn identity(&self, kept: &Selection) -> u64 {
        identity_of(kept)
    }
}

pub struct Simulated<U> {
    pub minimizer: Minimizer<U>,
    pub journal: Vec<(Candidate, Outcome)>,
    /// In units of one passing run.
    pub elapsed: f64,
}

impl<U: Units> Simulated<U> {
    pub fn kept(&self) -> Selection {
        self.minimizer.best().unwrap().kept
    }
}

/// Failures take longer than passes, which is the order that could mislead a parallel search.
pub fn reduce<U: Units>(
    units: U,
    method: &Method,
    jobs: usize,
    mut probe: impl FnMut(&U, &Selection) -> Outcome,
) -> Simulated<U> {
    let mut minimizer = Minimizer::new(units, method.clone());
    let (mut pending, mut results, mut journal) = (Vec::new(), Vec::new(), Vec::new());
    let mut elapsed = 0.0;
    loop {
        while pending.len() < jobs {
            let request = Request {
                worker: 0,
                machine: None,
                current: journal.last().map(|(last, _)| last),
                pending: &pending,
                workers: jobs,
            };
            let Some(candidate) = minimizer.propose(&request) else {
                break;
            };
            let outcome = probe(minimizer.units(&candidate), &candidate.kept);
            let time = if outcome == Outcome::Pass { 1.0 } else { 1.7 };
            results.push((elapsed + time, outcome));
            pending.push(candidate);
        }
        let first =
            (0..results.len()).min_by(|&a, &b| f64::total_cmp(&results[a].0, &results[b].0));
        let Some(first) = first else {
            assert!(minimizer.conclusion().is_some(), "it stalled");
            return Simulated {
                minimizer,
                journal,
                elapsed,
            };
        };
        let (candidate, (time, outcome)) = (pending.remove(first), results.remove(first));
        elapsed = time;
        minimizer.observe(&candidate, &Observation::of(outcome.clone()));
        journal.push((candidate, outcome));
        assert!(journal.len() < 100_000, "it never ends");
    }
}

pub fn trusting() -> Method {
    Method {
        deterministic: true,
        ..Method::default()
    }
}

fn plain(count: usize) -> Plain {
    Plain(count, Vec::new())
}

fn scattered(rng: &mut Rng, count: usize, needed: usize) -> Selection {
    rng.choose_multiple(0..count, needed).into_iter().collect()
}

/// Fails at `rates[1]` with all of `needed`, and at `rates[0]` without.
fn needing(
    needed: &Selection,
    rates: [f64; 2],
    seed: u64,
) -> impl FnMut(&Plain, &Selection) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    move |_, kept| Outcome::from_failed(rng.f64() < rates[usize::from(needed.is_within(kept))])
}

fn invalid() -> Outcome {
    Outcome::Untestable {
        reason: String::new(),
    }
}

#[test]
fn steady_probes_cost_few_runs() {
    type Needed = fn(&mut Rng) -> Selection;
    let clusters = |rng: &mut Rng| {
        let starts = (0..5).map(|fifth| fifth * 400 + rng.usize(..380));
        starts.map(|start| start..start + 20).collect()
    };
    let rows: [(usize, Needed, usize, f64); 6] = [
        (5000, |_| [0, 1207, 4388].into_iter().collect(), 1, 48.0),
        (20, |rng| scattered(rng, 20, 3), 100, 20.0),
        (40, |rng| scattered(rng, 40, 1), 100, 10.0),
        (500, |rng| scattered(rng, 500, 3), 30, 45.0),
        (10_000, |rng| scattered(rng, 10_000, 10), 10, 165.0),
        (2000, clusters, 3, 300.0),
    ];
    for (count, needed, trials, limit) in rows {
        let [trusted, checked] = [trusting(), Method::default()].map(|method| {
            let runs = (0..trials as u64).map(|seed| {
                let needed = needed(&mut Rng::with_seed(seed));
                let reduced = reduce(plain(count), &method, 1, needing(&needed, [0.0, 1.0], 0));
                assert_eq!(reduced.kept(), needed);
                reduced.journal.len()
            });
            runs.sum::<usize>() as f64 / trials as f64
        });
        assert!(trusted <= limit, "{count} units: {trusted}");
        assert!(checked <= 1.5 * trusted + 10.0, "{count} units: {checked}");
    }
}

/// How many of `trials` reductions were not exact, and the median of their runs.
fn flaky_trials(
    count: usize,
    needed: Option<&Selection>,
    method: &Method,
    rates: [f64; 2],
    jobs: usize,
    trials: u64,
) -> (usize, usize) {
    let (mut wrong, mut runs) = (0, Vec::new());
    for seed in 0..trials {
        let random = scattered(&mut Rng::with_seed(!seed), count, 1 + seed as usize % 4);
        let needed = needed.unwrap_or(&random);
        let reduced = reduce(plain(count), method, jobs, needing(needed, rates, seed));
        wrong += usize::from(
            reduced
                .minimizer
                .best()
                .is_none_or(|best| best.kept != *needed),
        );
        runs.push(reduced.journal.len());
    }
    runs.sort_unstable();
    (wrong, runs[runs.len() / 2])
}

#[test]
fn a_bug_that_shows_in_three_runs_of_ten_is_found_cheaply() {
    let needed = [0, 1207, 4388].into_iter().collect();
    let (wrong, median) = flaky_trials(5000, Some(&needed), &Method::default(), [0.0, 0.3], 1, 40);
    assert!(
        wrong <= 2 && median <= 450,
        "{wrong} wrong, median {median}"
    );
}

#[test]
fn flaky_reductions_are_exact_at_the_confidence() {
    for rate in [0.15, 0.3, 0.6, 0.9] {
        for (jobs, confidence) in [(1, 0.95), (4, 0.95), (8, 0.8)] {
            let method = Method {
                confidence,
                ..Method::default()
            };
            let trials = if rate < 0.5 { 20 } else { 60 };
            let (wrong, _) = flaky_trials(24, None, &method, [0.0, rate], jobs, trials);
            let allowed = ((1.0 - confidence) * trials as f64).round() as usize;
            assert!(
                wrong <= allowed,
                "{wrong} wrong at rate {rate} with {jobs} jobs"
            );
        }
    }
}

#[test]
#[ignore = "slow; prints the calibration table of docs/reduce.md"]
fn calibration() {
    let needed = [0, 1207, 4388].into_iter().collect();
    let rows = [
        [0.0, 0.1],
        [0.0, 0.3],
        [0.0, 0.6],
        [0.0, 0.9],
        [0.05, 1.0],
        [0.05, 0.5],
    ];
    for rates @ [without, with] in rows {
        let [(wrong, runs), (wrong_of_8, runs_of_8)] = [1, 8]
            .map(|jobs| flaky_trials(5000, Some(&needed), &Method::default(), rates, jobs, 100));
        println!("| {without} | {with} | {wrong} | {runs} | {wrong_of_8} | {runs_of_8} |");
        assert!(wrong.max(wrong_of_8) <= 5);
    }
}

#[test]
fn a_probe_that_also_fails_without_the_bug_is_noticed_and_outvoted() {
    for (rates, jobs) in [([0.05, 1.0], 1), ([0.2, 0.9], 4), ([0.05, 0.5], 1)] {
        let (wrong, _) = flaky_trials(30, None, &Method::default(), rates, jobs, 20);
        assert!(wrong <= 1, "{wrong} wrong at {rates:?}");
    }
}

#[test]
fn one_failure_by_fluke_is_found_out() {
    let needed: Selection = [5, 300, 700].into_iter().collect();
    for rate in [1.0, 0.4] {
        let (mut probe, mut fooled) = (needing(&needed, [0.0, rate], 1), false);
        let reduced = reduce(plain(1000), &Method::default(), 1, |units, kept| {
            let fluke = !fooled && !kept.is_empty() && !needed.is_within(kept);
            fooled |= fluke;
            if fluke {
                Outcome::from_failed(true)
            } else {
                probe(units, kept)
            }
        });
        assert_eq!(reduced.kept(), needed);
        assert!(reduced.journal.len() < 2000, "{}", reduced.journal.len());
    }
}

#[test]
fn a_failure_that_stops_showing_ends_the_search() {
    let mut runs = 0;
    let reduced = reduce(plain(1000), &Method::default(), 1, |_, kept| {
        runs += 1;
        Outcome::from_failed(runs < 9 && kept.contains(300))
    });
    assert_eq!(reduced.minimizer.conclusion(), Some(Conclusion::Vanished));
    assert!(reduced.journal.len() < 3000, "{}", reduced.journal.len());
}

#[test]
fn rates_that_are_known_are_used_from_the_start() {
    let seen = Tally {
        passes: 60,
        failures: 40,
    };
    let without = Tally {
        passes: 95,
        failures: 5,
    };
    let method = Method {
        seen,
        proof: Proof::between(without, seen, 0.95),
        ..Method::default()
    };
    assert!(flaky_trials(20, None, &method, [0.05, 0.4], 1, 20).0 <= 1);
}

#[test]
fn a_result_that_fails_less_often_than_the_input_is_called_so() {
    let mut rng = Rng::with_seed(1);
    let reduced = reduce(plain(20), &Method::default(), 1, |_, kept| {
        let rate = if kept.contains(3) { 1.0 } else { 0.25 };
        Outcome::from_failed(kept.contains(9) && rng.f64() < rate)
    });
    assert_eq!(reduced.kept(), Selection::one(9));
    assert_eq!(reduced.minimizer.conclusion(), Some(Conclusion::Rarer));
}

#[test]
fn an_input_that_never_fails_and_one_that_always_does_are_named() {
    let cases = [
        (Outcome::Pass, Conclusion::NotReproduced, [1, 59]),
        (invalid(), Conclusion::NotReproduced, [1, 5]),
        (Outcome::from_failed(true), Conclusion::EmptyFails, [2, 10]),
    ];
    for (outcome, conclusion, runs) in cases {
        for (method, runs) in [trusting(), Method::default()].iter().zip(runs) {
            let reduced = reduce(plain(100), method, 1, |_, _| outcome.clone());
            assert_eq!(reduced.minimizer.conclusion(), Some(conclusion));
            assert_eq!(reduced.journal.len(), runs);
        }
    }
}

/// Moves both indices on even after they have crossed.
fn faulty_quicksort(
    numbers: &mut [i32],
    low: isize,
    high: isize,
    pivot_at: fn(isize, isize) -> isize,
) {
    let (mut i, mut j) = (low, high);
    let pivot = numbers[pivot_at(low, high) as usize];
    while i <= j {
        while i < high && numbers[i as usize] < pivot {
            i += 1;
        }
        while j > low && numbers[j as usize] > pivot {
            j -= 1;
        }
        if i <= j {
            numbers.swap(i as usize, j as usize);
        }
        (i, j) = (i + 1, j - 1);
    }
    if low < j {
        faulty_quicksort(numbers, low, j, pivot_at);
    }
    if i < high {
        faulty_quicksort(numbers, i, high, pivot_at);
    }
}

#[test]
fn the_faulty_quicksort_comes_down_to_its_true_minimum() {
    let numbers = [4, 12, 9, 14, 3, 10, 17, 11, 8, 7, 4, 1, 6, 19, 5, 21, 2, 3];
    let pivots: [fn(isize, isize) -> isize; 2] = [|a, b| (a + b) / 2, |a, b| (a + b + 1) / 2];
    let ddmin = Method {
        algorithm: Algorithm::Ddmin,
        ..trusting()
    };
    for pivot_at in pivots {
        let probe = |_: &Plain, kept: &Selection| {
            let mut numbers = kept.gather(&numbers);
            if let Some(high) = numbers.len().checked_sub(1) {
                faulty_quicksort(&mut numbers, 0, high as isize, pivot_at);
            }
            Outcome::from_failed(!numbers.is_sorted())
        };
        for method in [&trusting(), &Method::default(), &ddmin] {
            for jobs in [1, 2, 4, 8] {
                assert_eq!(reduce(plain(18), method, jobs, probe).kept().len(), 4);
            }
        }
    }
}

#[test]
fn candidates_that_are_invalid_without_the_needed_units_cost_little() {
    let needed = scattered(&mut Rng::with_seed(1), 2000, 3);
    let reduced = reduce(plain(2000), &trusting(), 1, |_, kept| {
        if needed.is_within(kept) {
            Outcome::from_failed(true)
        } else {
            invalid()
        }
    });
    assert_eq!(reduced.kept(), needed);
    assert!(reduced.journal.len() <= 70, "{}", reduced.journal.len());
}

#[test]
fn blocks_that_are_only_valid_whole_are_removed_whole() {
    for width in [2, 3, 5] {
        let reduced = reduce(plain(100 * width), &trusting(), 1, |_, kept| {
            let whole = |range: &std::ops::Range<usize>| {
                range.start.is_multiple_of(width) && range.end.is_multiple_of(width)
            };
            if !kept.ranges().iter().all(whole) {
                return invalid();
            }
            Outcome::from_failed(kept.contains(17 * width) && kept.contains(71 * width))
        });
        assert_eq!(reduced.kept().len(), 2 * width);
    }
}

#[test]
fn another_failure_is_not_taken_for_the_bug() {
    let probe = |_: &Plain, kept: &Selection| match (kept.contains(0), kept.contains(30)) {
        (false, _) => Outcome::Fail {
            signature: "KeyError".into(),
        },
        (true, true) => Outcome::Fail {
            signature: "ValueError".into(),
        },
        (true, false) => Outcome::Pass,
    };
    let reduced = reduce(plain(50), &trusting(), 1, probe);
    assert_eq!(reduced.kept(), [0, 30].into_iter().collect());
    let any = Method {
        same_failure: false,
        ..trusting()
    };
    assert!(reduce(plain(50), &any, 1, probe).kept().is_empty());
}

#[test]
fn workers_shorten_the_wait() {
    let scattered = scattered(&mut Rng::with_seed(1), 5000, 4);
    for (needed, rate) in [
        (&scattered, 1.0),
        (&scattered, 0.3),
        (&(900..960).into(), 1.0),
    ] {
        let [one, eight] = [1, 8].map(|jobs| {
            reduce(
                plain(5000),
                &Method::default(),
                jobs,
                needing(needed, [0.0, rate], 1),
            )
            .elapsed
        });
        assert!(eight < one / 2.0, "{one} and {eight} at rate {rate}");
    }
}

#[test]
fn a_costly_build_is_used_for_several_runs() {
    let needed = [3, 40, 77].into_iter().collect();
    let [free, costly] = [0.0, 30.0].map(|cost| {
        let method = Method {
            switch_cost: Some(cost),
            ..Method::default()
        };
        let time = |seed| {
            let reduced = reduce(plain(100), &method, 1, needing(&needed, [0.0, 0.3], seed));
            assert_eq!(reduced.kept(), needed);
            reduced.journal.len() + 30 * reduced.journal.chunk_by(|a, b| a.0 == b.0).count()
        };
        (0..8).map(time).sum::<usize>()
    });
    assert!(2 * costly < free, "{costly} and {free}");
}

#[test]
fn replaying_a_journal_gives_the_same_state() {
    let needed = [2, 40, 41].into_iter().collect();
    let reduced = reduce(
        plain(90),
        &Method::default(),
        4,
        needing(&needed, [0.0, 0.4], 1),
    );
    let mut replayed = Minimizer::new(plain(90), Method::default());
    for (candidate, outcome) in &reduced.journal {
        replayed.observe(candidate, &Observation::of(outcome.clone()));
    }
    assert_eq!(replayed.conclusion(), Some(Conclusion::Minimal));
    assert_eq!(replayed.best(), reduced.minimizer.best());
    assert_eq!(replayed.cache_hits(), reduced.minimizer.cache_hits());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn any_steady_probe_ends_one_minimal_with_dependencies_kept(
        count in 0..24usize, seed: u64, jobs in 1..5usize, links in 0..3usize,
        deterministic: bool, ddmin: bool, cache: bool,
    ) {
        let mut rng = Rng::with_seed(seed);
        let needs: Vec<Vec<usize>> = (0..count).map(|unit| rng.choose_multiple(0..unit, links * (unit % 2))).collect();
        let closed = |kept: &Selection| kept.iter().all(|unit| needs[unit].iter().all(|&need| kept.contains(need)));
        let probe = |kept: &Selection| match identity_of(&(seed, kept)) % 4 {
            _ if kept.len() == count => Outcome::from_failed(true),
            _ if kept.is_empty() => Outcome::Pass,
            0 => invalid(),
            chance => Outcome::from_failed(chance == 1),
        };
        let algorithm = if ddmin { Algorithm::Ddmin } else { Algorithm::Adaptive };
        let method = Method { algorithm, deterministic, cache, ..Method::default() };
        let reduced = reduce(Plain(count, needs.clone()), &method, jobs, |_, kept| probe(kept));
        let (kept, failure) = (reduced.kept(), Outcome::from_failed(true));
        prop_assert!(reduced.journal.iter().all(|(candidate, _)| closed(&candidate.kept)));
        prop_assert!(reduced.journal.iter().any(|(candidate, outcome)| candidate.kept == kept && *outcome == failure));
        for unit in kept.iter() {
            let smaller = kept.without(&Selection::one(unit));
            prop_assert!(!closed(&smaller) || probe(&smaller) != failure);
        }
        prop_assert!(cache || reduced.minimizer.cache_hits() == 0);
    }
}
