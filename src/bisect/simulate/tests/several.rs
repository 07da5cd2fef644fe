//! Searches that watch several tests.

use super::*;
use crate::engine::bisect::Watched;
use crate::engine::search::TestResult;

/// `rate` gives each test's failure rate at a commit, or `None` where it does not exist. It is also
/// told whether the whole suite runs.
fn suite(
    suspects: Index,
    tests: usize,
    seed: u64,
    rate: impl Fn(usize, Index, bool) -> Option<f64>,
) -> (CommitSearch, Totals) {
    suite_in(search(Commits::line(suspects)), tests, seed, rate)
}

fn suite_in(
    simulation: Simulation,
    tests: usize,
    seed: u64,
    rate: impl Fn(usize, Index, bool) -> Option<f64>,
) -> (CommitSearch, Totals) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let simulation = simulation.with(|it| {
        (
            it.plan.watched,
            it.plan.question.min_rate,
            it.plan.stops_early,
        ) = (Watched::Failing, 0.2, true);
    });
    simulation.seeing(seed, |commit, turn| {
        let asked = turn.job.tests.as_ref();
        let result = |test: usize| {
            let name = Some(test.to_string())
                .filter(|name| asked.is_none_or(|asked| asked.contains(name)))?;
            let failed = rng.f64() < rate(test, commit, asked.is_none())?;
            Some(TestResult {
                name,
                outcomes: vec![Outcome::from_failed(failed)],
            })
        };
        let mut tests: Vec<_> = (0..tests).filter_map(result).collect();
        tests.push(TestResult {
            name: "sound".into(),
            outcomes: vec![Outcome::Pass],
        });
        let failed = tests.iter().any(|test| test.outcomes != [Outcome::Pass]);
        Observation {
            tests,
            ..Observation::of(Outcome::from_failed(failed))
        }
    })
}

fn verdict(search: &mut CommitSearch, test: usize) -> Option<Conclusion> {
    let test = search.names.number(&test.to_string());
    let (part, _) = search
        .deciding_parts()
        .into_iter()
        .find(|(_, tests)| tests.contains(&test))?;
    search.parts[part].bisection.conclusion()
}

#[test]
fn eight_tests_take_at_most_six_tenths_of_the_runs_of_eight_searches() {
    let (mut together, mut apart) = (Vec::new(), Vec::new());
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let five: Vec<Index> = (0..5).map(|_| rng.u32(1..=300)).collect();
        let culprit = |test: usize| five[test % 5];
        let (mut found, totals) =
            suite(300, 8, seed, |test, commit, _| step(culprit(test), commit));
        together.push(totals);
        for test in 0..8 {
            assert_eq!(
                verdict(&mut found, test),
                Some(Conclusion::Found(culprit(test)))
            );
            apart.push(
                search(Commits::line(300))
                    .on(seed, |commit, _| step(culprit(test), commit))
                    .1,
            );
        }
    }
    let [together, apart] = [together, apart].map(|all| all.into_iter().sum::<Totals>());
    assert!(
        together.runs * 10 <= apart.runs * 6 && together.builds * 10 <= apart.builds * 6,
        "{together:?} {apart:?}"
    );
}

#[test]
fn many_tests_that_were_flaky_all_along_share_one_allowed_error() {
    // At a low confidence, few searches show how near the bound comes.
    let blames_another = |&seed: &u64| {
        let simulation = search(Commits::line(12)).with(|it| it.plan.question.confidence = 0.7);
        let (mut search, _) = suite_in(simulation, 12, seed, |test, commit, _| {
            if test == 0 {
                step(11, commit)
            } else {
                Some(0.3)
            }
        });
        assert_eq!(verdict(&mut search, 0), Some(Conclusion::Found(11)));
        search.blamed().len() > 1
    };
    let wrong = (0..60).filter(blames_another).count();
    assert!(wrong <= 18, "{wrong} of 60");
}

#[test]
fn each_kind_of_test_gets_its_own_verdict() {
    let (mut search, _) = suite(60, 7, 1, |test, commit, is_whole| match test {
        0 => step(20, commit),
        1 => step(45, commit).map(|bad| bad * 0.7),
        2 => Some(0.6),
        3 => Some(1.0),
        4 => Some(1.0).filter(|_| commit >= 33),
        5 => step(50, commit).filter(|_| commit >= 10),
        // It fails only beside another test.
        _ => step(28, commit).map(|bad| bad * f64::from(is_whole)),
    });
    use Conclusion::{AlwaysFails, Found, NeverPassed, NoChange};
    let expected = [
        Found(20),
        Found(45),
        NoChange,
        AlwaysFails,
        NeverPassed(33),
        Found(50),
        Found(28),
    ];
    assert_eq!(
        [0, 1, 2, 3, 4, 5, 6].map(|test| verdict(&mut search, test)),
        expected.map(Some)
    );
}
