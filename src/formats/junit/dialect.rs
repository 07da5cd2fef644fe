//! What the entries of a report mean, which differs from one runner to the next.

use std::collections::HashMap;

use regex::regex;

use super::case::{Attempt, Failure, TestCase};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    Pytest,
    /// jest, vitest, mocha and node. They list no reruns, so a name that comes twice is two tests.
    JavaScript,
    Go,
    #[default]
    Other,
}

impl Dialect {
    /// The runner that gives its report, or each suite, this name.
    pub fn of_suite(name: &str) -> Option<Self> {
        match name {
            "pytest" | "pytest tests" => Some(Self::Pytest),
            "jest tests" | "vitest tests" | "Mocha Tests" => Some(Self::JavaScript),
            _ => None,
        }
    }

    /// Leaves out of a test's names what differs between its runs or between commits.
    pub fn rename(self, case: &mut TestCase) {
        // nextest has a suite for each round of `--stress-count`.
        if let Some(round) = case.suite.rfind("@stress-") {
            case.suite.truncate(round);
        }
        match self {
            Self::Pytest => case.name.truncate(without_xdist_group(&case.name).len()),
            // This stands for a package that failed outside its tests. See `loaded_modules`.
            Self::Go if case.name == "TestMain" => {
                (case.classname, case.name) = (String::new(), case.suite.clone());
            }
            _ => {}
        }
    }

    /// Takes in a later entry of the same names.
    pub fn join(self, known: &mut TestCase, entry: TestCase) {
        let is_teardown = matches!(
            (known.attempts.last(), &entry.attempts[..]),
            (Some(Attempt::Failed(first)), [Attempt::Failed(next)])
                if *first != Failure::default() && next.message.starts_with("failed on teardown")
        );
        // pytest lists a test twice when both it and its teardown fail.
        if is_teardown {
            return;
        }
        if self == Self::JavaScript || entry.has_title() {
            known.add_namesake(entry);
        } else {
            known.add_runs(entry);
        }
    }
}

/// Under `--dist loadgroup`, pytest-xdist adds `@GROUP` to a test's name.
pub fn without_xdist_group(name: &str) -> &str {
    let found = regex!(r"^([^\s\[]+?(?:\[.*\])?)@[^\]/]+$").captures(name);
    found.map_or(name, |found| &name[..found[1].len()])
}

/// Recovers what one suite of pytest leaves unsaid. `declared` is its count of tests, which takes
/// in subtests though they have no entries, and leaves out reruns though they have.
pub fn restore_pytest(entries: &mut [TestCase], declared: usize, skips: usize) {
    // A skipped subtest marks its whole test as skipped. Of a lone test, the count shows that more
    // ran than was skipped.
    if let [only] = entries
        && only.skipped()
        && only.excused.is_empty()
        && declared > skips
    {
        only.attempts.push(Attempt::Passed);
    }
    let mut places: HashMap<(&str, &str), Vec<usize>> = HashMap::new();
    for (place, entry) in entries.iter().enumerate() {
        let names = (&*entry.classname, &*entry.name);
        places.entry(names).or_default().push(place);
    }
    let places: Vec<Vec<usize>> = places.into_values().collect();
    // `--dist each` and `--keep-duplicates` repeat every test alike, and count each entry.
    if declared == entries.len() && places.iter().all(|own| own.len() == places[0].len()) {
        return;
    }
    // pytest-rerunfailures writes a failed attempt as an empty entry, just like a pass.
    for &place in places.iter().flat_map(|own| &own[..own.len() - 1]) {
        if let [attempt @ Attempt::Passed] = &mut entries[place].attempts[..] {
            *attempt = Attempt::Failed(Failure::default());
        }
    }
}
