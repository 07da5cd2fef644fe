//! Reading the JUnit XML of pytest, cargo-nextest, Surefire, Gradle, jest and their like.

use std::collections::HashMap;
use std::hash::BuildHasher;

use anyhow::{Context as _, Result, bail};

use super::case::{Attempt, Failure, TestCase};
use crate::formats::xml::{self, Element, Node};
use crate::text;

/// The tests of a report, in order. The entries of a test that is listed several times are merged.
pub fn parse(bytes: &[u8]) -> Result<Vec<TestCase>> {
    let mut reader = Reader::default();
    xml::walk(&text::decode(bytes), |node| {
        match node {
            Node::Open(element) => reader.open(&element)?,
            Node::Text(text) => reader.text(text),
            Node::Close(name) => reader.close(name),
        }
        Ok(())
    })
    .context("not a JUnit XML report")?;
    if !reader.has_root {
        bail!("not a JUnit XML report: it has no <testsuite>");
    }
    Ok(reader.cases)
}

struct Suite {
    name: String,
    file: Option<String>,
    /// The `tests` attribute.
    declared: Option<usize>,
    entries: Vec<TestCase>,
}

/// One `<testcase>`.
#[derive(Default)]
struct Entry {
    case: TestCase,
    skipped: bool,
    /// Attempts that failed before one passed.
    flaky: Vec<Failure>,
    /// Several are subtests or assertions of a single attempt.
    failures: Vec<Failure>,
    /// Attempts that failed after the first one had.
    reruns: Vec<Failure>,
    output: String,
}

impl Entry {
    fn list_for(&mut self, element: &str) -> Option<&mut Vec<Failure>> {
        match element {
            "failure" | "error" => Some(&mut self.failures),
            "flakyFailure" | "flakyError" => Some(&mut self.flaky),
            "rerunFailure" | "rerunError" => Some(&mut self.reruns),
            _ => None,
        }
    }

    fn into_case(self) -> TestCase {
        let own = self.failures.into_iter().reduce(|mut first, next| {
            first.details = [first.details, next.message, next.details].join("\n");
            first
        });
        let own = match own {
            Some(failure) => Some(Attempt::Failed(Failure {
                output: self.output.trim().to_owned(),
                ..failure
            })),
            None => (!self.skipped).then_some(Attempt::Passed),
        };
        let failed = |failures: Vec<Failure>| failures.into_iter().map(Attempt::Failed);
        let attempts = failed(self.flaky).chain(own).chain(failed(self.reruns));
        TestCase {
            attempts: attempts.collect(),
            ..self.case
        }
    }
}

#[derive(Default)]
struct Reader {
    has_root: bool,
    from_pytest: bool,
    suites: Vec<Suite>,
    entry: Option<Entry>,
    failure: Option<Failure>,
    is_in_output: bool,
    cases: Vec<TestCase>,
    /// The place of each test, by a hash of its names: copying them would double the cost of reading.
    indexes: HashMap<u64, usize>,
}

impl Reader {
    fn open(&mut self, element: &Element<'_>) -> Result<()> {
        let value = |name| {
            let value = element.attribute(name).unwrap_or_default();
            value.trim().to_owned()
        };
        match element.name() {
            "testsuites" | "testsuite" => {
                self.has_root = true;
                let name = value("name");
                self.from_pytest |= name == "pytest" || name == "pytest tests";
                self.suites.push(Suite {
                    name,
                    file: element.attribute("file"),
                    declared: value("tests").parse().ok(),
                    entries: Vec::new(),
                });
            }
            "testcase" => {
                let Some(suite) = self.suites.last() else {
                    bail!("a <testcase> stands outside any <testsuite>");
                };
                let [classname, name, file, status] =
                    element.attributes(["classname", "name", "file", "status"]);
                let mut classname = classname.unwrap_or_default().trim().to_owned();
                // node gives every test this class, and each `describe` block a suite.
                if classname == "test" && !self.from_pytest {
                    let names = self.suites.iter().map(|suite| suite.name.as_str());
                    let blocks: Vec<&str> = names.filter(|name| !name.is_empty()).collect();
                    classname = blocks.join(" > ");
                }
                self.entry = Some(Entry {
                    case: TestCase {
                        suite: suite.name.clone(),
                        classname,
                        name: name.unwrap_or_default().trim().to_owned(),
                        file: file.map(String::from).or_else(|| suite.file.clone()),
                        attempts: Vec::new(),
                    },
                    skipped: matches!(status.as_deref(), Some("notrun" | "disabled" | "skipped")),
                    ..Entry::default()
                });
            }
            name => {
                let Some(entry) = &mut self.entry else {
                    return Ok(());
                };
                self.is_in_output = name == "system-out" || name == "system-err";
                entry.skipped |= name == "skipped";
                if entry.list_for(name).is_some() {
                    self.failure = Some(Failure {
                        kind: value("type"),
                        message: value("message"),
                        ..Failure::default()
                    });
                }
            }
        }
        Ok(())
    }

    fn text(&mut self, text: &str) {
        if let Some(failure) = &mut self.failure {
            failure.details.push_str(text);
        } else if let Some(entry) = self.entry.as_mut().filter(|_| self.is_in_output) {
            entry.output.push_str(text);
        }
    }

    fn close(&mut self, name: &str) {
        if self.is_in_output || self.failure.is_some() {
            self.text("\n");
        }
        self.is_in_output = false;
        match name {
            "testsuites" | "testsuite" => {
                if let Some(suite) = self.suites.pop() {
                    self.merge(suite);
                }
            }
            "testcase" => {
                if let (Some(entry), Some(suite)) = (self.entry.take(), self.suites.last_mut()) {
                    suite.entries.push(entry.into_case());
                }
            }
            _ => {
                if let Some(list) = self.entry.as_mut().and_then(|entry| entry.list_for(name))
                    && let Some(mut failure) = self.failure.take()
                {
                    failure.details = failure.details.trim().to_owned();
                    list.push(failure);
                }
            }
        }
    }

    fn merge(&mut self, suite: Suite) {
        // pytest-rerunfailures writes a failed attempt as an empty <testcase>, just like a pass,
        // and leaves it out of the suite's count. Tests that were simply repeated are counted.
        let hides_reruns = self.from_pytest && suite.declared != Some(suite.entries.len());
        let first_of_suite = self.cases.len();
        self.cases.reserve(suite.entries.len());
        self.indexes.reserve(suite.entries.len());
        for case in suite.entries {
            let names = (&case.suite, &case.classname, &case.name, &case.file);
            let key = self.indexes.hasher().hash_one(names);
            let index = *self.indexes.entry(key).or_insert(self.cases.len());
            let Some(known) = self.cases.get_mut(index) else {
                self.cases.push(case);
                continue;
            };
            match (known.attempts.last_mut(), case.attempts.as_slice()) {
                // pytest lists a test twice when both it and its teardown fail.
                (Some(Attempt::Failed(_)), [Attempt::Failed(next)])
                    if next.message.starts_with("failed on teardown") =>
                {
                    continue;
                }
                (Some(last @ Attempt::Passed), _) if hides_reruns && index >= first_of_suite => {
                    *last = Attempt::Failed(Failure::default());
                }
                _ => {}
            }
            known.attempts.extend(case.attempts);
        }
    }
}
