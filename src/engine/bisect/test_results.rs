//! The results of one run for each test of a suite, small enough to keep for every run.

use std::collections::HashMap;

use crate::engine::search::{Outcome, TestResult};
use crate::engine::stats::Tally;

/// A test's place in [`TestNames`].
pub type Test = u32;

/// Tests, numbered in the order in which they were first seen.
#[derive(Clone, Default)]
pub struct TestNames {
    names: Vec<String>,
    numbers: HashMap<String, Test>,
}

impl TestNames {
    pub fn number(&mut self, name: &str) -> Test {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let number = self.names.len() as Test;
            self.names.push(name.to_owned());
            self.numbers.insert(name.to_owned(), number);
            number
        })
    }

    pub fn find(&self, name: &str) -> Option<Test> {
        self.numbers.get(name).copied()
    }

    pub fn name(&self, test: Test) -> &str {
        &self.names[test as usize]
    }

    pub fn all(&self) -> &[String] {
        &self.names
    }

    pub fn results(&mut self, tests: &[TestResult]) -> TestResults {
        let (mut passed, mut failed) = (Vec::new(), Vec::new());
        for test in tests {
            let number = self.number(&test.name);
            for did_fail in test.outcomes.iter().filter_map(Outcome::failed) {
                if did_fail { &mut failed } else { &mut passed }.push(number);
            }
        }
        passed.sort_unstable();
        passed.dedup();
        failed.sort_unstable();
        let stretches = passed.chunk_by(|a, b| a + 1 == *b);
        TestResults {
            passed: stretches.map(|all| (all[0], all[all.len() - 1])).collect(),
            failed,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestResults {
    /// The first and the last of each stretch of tests that passed, in order.
    pub passed: Vec<(Test, Test)>,
    /// In order. A test is listed once for each time that it failed.
    pub failed: Vec<Test>,
}

impl TestResults {
    /// Empty if the test did not run.
    pub fn of(&self, test: Test) -> Tally {
        let stretch = self
            .passed
            .get(self.passed.partition_point(|&(_, last)| last < test));
        let from_here = &self.failed[self.failed.partition_point(|&other| other < test)..];
        Tally {
            passes: stretch.is_some_and(|&(first, _)| first <= test).into(),
            failures: from_here.iter().take_while(|&&other| other == test).count() as u64,
        }
    }

    /// How many tests ran.
    pub fn count(&self) -> usize {
        let passed = self
            .passed
            .iter()
            .map(|&(first, last)| (last - first + 1) as usize);
        passed.sum::<usize>() + self.failed.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn every_result_can_be_read_back(runs in prop::collection::vec((0..3u64, any::<bool>()), 0..40)) {
            let result = |(name, &(failures, passed)): (usize, &(u64, bool))| TestResult {
                name: name.to_string(),
                outcomes: (0..failures).map(|_| true).chain(passed.then_some(false)).map(Outcome::from_failed).collect(),
            };
            let results = TestNames::default().results(&Vec::from_iter(runs.iter().enumerate().map(result)));
            for (test, &(failures, passed)) in (0..).zip(&runs) {
                prop_assert_eq!(results.of(test), Tally { passes: passed.into(), failures });
            }
        }
    }
}
