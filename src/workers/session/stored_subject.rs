//! A run's subject and its results by test, as they are stored. A released format.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::engine::search::{Outcome, TestResult};
use crate::journal::Run;

/// A suite has thousands of tests that pass in every run, so only what differs is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredSubject<Subject> {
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

pub fn store<S: Clone>(run: &Run<S>, before: Option<&Run<S>>) -> Run<StoredSubject<S>> {
    let has_other_names = names_in(Some(run)).ne(names_in(before));
    let tests = run.observation.tests.iter();
    let not_passed = tests.filter(|test| test.outcomes != [Outcome::Pass]);
    let subject = StoredSubject {
        subject: run.subject.clone(),
        names: has_other_names.then(|| names_in(Some(run)).cloned().collect()),
        not_passed: not_passed.cloned().collect(),
    };
    Run {
        run: run.run,
        subject,
        observation: run.observation.clone(),
    }
}

pub fn restore<S>(run: Run<StoredSubject<S>>, before: Option<&Run<S>>) -> Run<S> {
    let (stored, mut observation) = (run.subject, run.observation);
    let not_passed = stored.not_passed.into_iter();
    let mut not_passed: HashMap<_, _> = not_passed.map(|it| (it.name, it.outcomes)).collect();
    for name in stored
        .names
        .unwrap_or_else(|| names_in(before).cloned().collect())
    {
        let outcomes = not_passed.remove(&name).unwrap_or(vec![Outcome::Pass]);
        observation.tests.push(TestResult { name, outcomes });
    }
    Run {
        run: run.run,
        subject: stored.subject,
        observation,
    }
}
