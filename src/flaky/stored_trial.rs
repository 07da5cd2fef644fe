//! A run's subject and its results by test, as they are stored. A released format.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::engine::search::{Outcome, TestResult};
use crate::journal::Run;

/// A suite has thousands of tests that pass in every run, so only what differs is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredTrial<Subject> {
    #[serde(flatten)]
    subject: Subject,
    /// All tests of the report, unless they are those of the run before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    names: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    not_passed: Vec<TestResult>,
}

fn names_in<Subject>(run: Option<&Run<Subject>>) -> impl Iterator<Item = &String> {
    let tests = run.into_iter().flat_map(|run| &run.observation.tests);
    tests.map(|test| &test.name)
}

pub fn store<Subject: Clone>(
    run: &Run<Subject>,
    before: Option<&Run<Subject>>,
) -> Run<StoredTrial<Subject>> {
    let has_other_names = names_in(Some(run)).ne(names_in(before));
    let tests = run.observation.tests.iter();
    let subject = StoredTrial {
        subject: run.subject.clone(),
        names: has_other_names.then(|| names_in(Some(run)).cloned().collect()),
        not_passed: Vec::from_iter(
            tests
                .filter(|test| test.outcomes != [Outcome::Pass])
                .cloned(),
        ),
    };
    Run {
        run: run.run,
        subject,
        observation: run.observation.clone(),
    }
}

pub fn restore<Subject>(stored: Vec<Run<StoredTrial<Subject>>>) -> Vec<Run<Subject>> {
    let mut runs = Vec::new();
    for Run {
        run,
        subject: trial,
        mut observation,
    } in stored
    {
        let not_passed = trial.not_passed.into_iter();
        let mut outcomes: HashMap<_, _> = not_passed.map(|it| (it.name, it.outcomes)).collect();
        let result = |name| TestResult {
            outcomes: outcomes.remove(&name).unwrap_or(vec![Outcome::Pass]),
            name,
        };
        let names = trial
            .names
            .unwrap_or_else(|| names_in(runs.last()).cloned().collect());
        observation.tests = names.into_iter().map(result).collect();
        runs.push(Run {
            run,
            subject: trial.subject,
            observation,
        });
    }
    runs
}
