//! The tests of one run, from all its reports.

use std::collections::HashMap;

use super::case::{Attempt, TestCase};

/// A test that several reports hold becomes one. If they agree on how it went, one is a copy of the
/// other, as in a merged report. Otherwise it ran again.
pub fn merge(reports: impl IntoIterator<Item = Vec<TestCase>>) -> Vec<TestCase> {
    let mut reports = reports.into_iter();
    let mut all = reports.next().unwrap_or_default();
    let mut places: HashMap<String, Vec<usize>> = HashMap::new();
    let mut indexed = 0;
    for report in reports {
        for (place, case) in all.iter().enumerate().skip(indexed) {
            places.entry(case.id()).or_default().push(place);
        }
        indexed = all.len();
        for case in report {
            let namesakes = places.get(&case.id()).into_iter().flatten().copied();
            let same = namesakes.filter(|&place| is_same(&all[place], &case));
            match same.min_by_key(|&place| all[place].suite != case.suite) {
                Some(place) if passes(&all[place]).eq(passes(&case)) => {}
                Some(place) if case.has_title() => all[place].add_namesake(case),
                Some(place) => all[place].add_runs(case),
                None => all.push(case),
            }
        }
    }
    all
}

/// For two tests of one id. A merged report may rename the suites and leave out the files.
fn is_same(a: &TestCase, b: &TestCase) -> bool {
    let has_class = a.id() != a.name;
    let files = a.file.as_ref().zip(b.file.as_ref());
    (has_class || a.suite == b.suite) && files.is_none_or(|(a, b)| a == b)
}

fn passes(case: &TestCase) -> impl Iterator<Item = bool> {
    let attempts = case.attempts.iter().chain(&case.excused);
    attempts.map(|one| *one == Attempt::Passed)
}
