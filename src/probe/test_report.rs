//! The result of each test in the JUnit reports of a run.

use std::path::Path;

use anyhow::Result;

use super::judge::Judge;
use super::ran::Ran;
use super::reasons;
use super::runners::RunnerOutput;
use super::spec::TestIds;
use crate::engine::search::{Outcome, TestResult};
use crate::formats::junit::{self, Attempt, TestCase};

/// The reports of one run.
pub struct TestReport<'a> {
    pub cases: Vec<TestCase>,
    /// Why a test may be missing from `cases` although it ran.
    pub problem: Option<String>,
    pub ran: &'a Ran,
    /// The folder that the probe ran in.
    pub dir: &'a Path,
}

pub struct Results {
    /// What the run as a whole counts as.
    pub outcomes: Vec<Outcome>,
    /// The named tests under their names as typed, then all others that ran, then their modules.
    pub tests: Vec<TestResult>,
    pub ids: TestIds,
}

impl TestReport<'_> {
    /// A name that is in `resolved` means that very test. Fails if another stands for several.
    pub fn results(&self, judge: &Judge, resolved: &TestIds) -> Result<Results> {
        let all_ids = junit::distinct_ids(&self.cases);
        let (mut tests, mut ids) = (Vec::new(), TestIds::new());
        let mut is_named = vec![false; self.cases.len()];
        for name in judge.spec.named_tests() {
            let found = match resolved.get(name) {
                Some(id) => junit::position_of(&self.cases, id),
                None => self.select(name)?,
            };
            let outcomes = match found.map(|place| &self.cases[place]) {
                Some(case) if case.skipped() && case.excused.is_empty() => {
                    untestable(format!("the test {name} was skipped"))
                }
                Some(case) => self.outcomes(judge, &case.attempts_despite_marks()),
                None if resolved.contains_key(name) => untestable(self.why_missing(name, &[])),
                None => untestable(self.why_missing(name, &all_ids)),
            };
            if let Some(place) = found {
                is_named[place] = true;
                ids.insert(name.clone(), all_ids[place].clone());
            }
            let name = name.clone();
            tests.push(TestResult { name, outcomes });
        }
        let named = tests.len();
        for ((case, name), is_named) in self.cases.iter().zip(all_ids).zip(is_named) {
            if !is_named && !case.skipped() {
                let outcomes = self.outcomes(judge, &case.attempts);
                tests.push(TestResult { name, outcomes });
            }
        }
        let outcomes = match &tests[..named] {
            _ if judge.spec.each_test => self.summary(&tests),
            [only] => only.outcomes.clone(),
            several => self.summary(several),
        };
        let pass = |name: &str| TestResult {
            name: name.into(),
            outcomes: vec![Outcome::Pass],
        };
        tests.extend(junit::loaded_modules(&self.cases).into_iter().map(pass));
        if self.cases.is_empty() && self.problem.is_some() {
            tests.clear();
        }
        Ok(Results {
            outcomes,
            tests,
            ids,
        })
    }

    fn outcomes(&self, judge: &Judge, attempts: &[Attempt]) -> Vec<Outcome> {
        let attempts = attempts.iter();
        attempts
            .map(|one| judge.by_attempt(one, self.ran))
            .collect()
    }

    /// pytest reports a file by its path from the root of its configuration, which may be a
    /// subfolder. So leading folders of a file that exists may be dropped, unless that names
    /// another file.
    fn select(&self, name: &str) -> Result<Option<usize>> {
        let mut found = junit::best_match(&self.cases, name)?;
        if let Some(path) = self.file_of(name) {
            for shorter in path.match_indices('/').map(|(at, _)| &name[at + 1..]) {
                if found.is_none() && self.file_of(shorter).is_none() {
                    found = junit::whole_match(&self.cases, shorter);
                }
            }
        }
        Ok(found)
    }

    /// The file that a node id of pytest starts with, if it exists.
    fn file_of<'n>(&self, name: &'n str) -> Option<&'n str> {
        let (path, _) = name.split_once("::")?;
        self.dir.join(path).is_file().then_some(path)
    }

    fn why_missing(&self, name: &str, on_offer: &[String]) -> String {
        self.why_incomplete().unwrap_or_else(|| {
            let nearest = crate::text::nearest(name, on_offer.iter().map(String::as_str));
            let hint = nearest.map_or(String::new(), |name| format!(" (nearest: {name})"));
            reasons::absent(&format!("test {name}{hint}"))
        })
    }

    fn why_incomplete(&self) -> Option<String> {
        let output = RunnerOutput::new(&self.ran.output);
        let status = self.ran.end.status().unwrap_or_default();
        if status != 0
            && let Some(obstacle) = output.obstacle()
        {
            return Some(format!("the test did not run: the code {obstacle}"));
        }
        let problem = self.problem.clone()?;
        Some(
            output
                .no_test_ran(status)
                .map_or(problem, reasons::none_ran),
        )
    }

    /// The first failure, or else a pass, or else why there is neither.
    fn summary(&self, tests: &[TestResult]) -> Vec<Outcome> {
        let outcomes = tests.iter().flat_map(|test| &test.outcomes);
        let rank = |outcome: &&Outcome| std::cmp::Reverse(outcome.failed());
        let none_ran = || reasons::none_ran("the report is empty, or all its tests were skipped");
        match outcomes.min_by_key(rank) {
            Some(outcome) => vec![outcome.clone()],
            None => untestable(self.why_incomplete().unwrap_or_else(none_ran)),
        }
    }
}

fn untestable(reason: String) -> Vec<Outcome> {
    vec![Outcome::Untestable { reason }]
}
