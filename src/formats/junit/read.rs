//! Reading the JUnit XML of pytest, cargo-nextest, Surefire, Gradle, jest and their like.

use std::collections::HashMap;
use std::hash::BuildHasher;

use anyhow::{Context as _, Result, bail};

use super::case::{Attempt, Failure, TestCase};
use super::dialect::{Dialect, restore_pytest};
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
    /// The attributes `tests` and `skipped`.
    declared: usize,
    skips: usize,
    entries: Vec<TestCase>,
}

/// What a `<skipped>` element says of its test.
#[derive(Default)]
enum Skip {
    #[default]
    No,
    NotRun,
    /// It ran and failed, as pytest's `xfail` expects.
    ExpectedFailure(Failure),
    /// It ran as node's `todo`, and has a `<failure>` if it failed.
    Todo,
}

impl Skip {
    fn of(kind: String, message: String) -> Self {
        match kind.as_str() {
            "pytest.xfail" if !message.starts_with("[NOTRUN]") => Self::ExpectedFailure(Failure {
                kind,
                message,
                ..Failure::default()
            }),
            "todo" => Self::Todo,
            _ => Self::NotRun,
        }
    }
}

/// One `<testcase>`.
#[derive(Default)]
struct CaseElement {
    case: TestCase,
    skip: Skip,
    /// Attempts that failed before one passed.
    flaky: Vec<Failure>,
    /// Several are subtests or assertions of a single attempt.
    failures: Vec<Failure>,
    /// Attempts that failed after the first one had.
    reruns: Vec<Failure>,
    output: String,
}

impl CaseElement {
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
        let failure = own.map(|failure| {
            let output = self.output.trim().to_owned();
            Attempt::Failed(Failure { output, ..failure })
        });
        let (own, excused) = match (failure, self.skip) {
            (failure, Skip::Todo) => (None, Some(failure.unwrap_or(Attempt::Passed))),
            (Some(failure), _) => (Some(failure), None),
            (None, Skip::No) => (Some(Attempt::Passed), None),
            (None, Skip::NotRun) => (None, None),
            (None, Skip::ExpectedFailure(failure)) => (None, Some(Attempt::Failed(failure))),
        };
        let failed = |failures: Vec<Failure>| failures.into_iter().map(Attempt::Failed);
        let attempts = failed(self.flaky).chain(own).chain(failed(self.reruns));
        TestCase {
            attempts: attempts.collect(),
            excused: excused.into_iter().collect(),
            ..self.case
        }
    }
}

#[derive(Default)]
struct Reader {
    has_root: bool,
    dialect: Dialect,
    suites: Vec<Suite>,
    entry: Option<CaseElement>,
    failure: Option<Failure>,
    is_in_output: bool,
    cases: Vec<TestCase>,
    /// The place of each test, by a hash of its names: copying them would double the cost of reading.
    indexes: HashMap<u64, usize>,
}

impl Reader {
    fn open(&mut self, element: &Element<'_>) -> Result<()> {
        match element.name() {
            "testsuites" | "testsuite" => {
                self.has_root = true;
                let name = element.value("name");
                self.dialect = Dialect::of_suite(&name).unwrap_or(self.dialect);
                self.suites.push(Suite {
                    name,
                    file: element.attribute("file"),
                    declared: element.value("tests").parse().unwrap_or(0),
                    skips: element.value("skipped").parse().unwrap_or(usize::MAX),
                    entries: Vec::new(),
                });
            }
            "property" if element.value("name") == "go.version" => self.dialect = Dialect::Go,
            "testcase" => self.entry = Some(self.open_case(element)?),
            name => {
                let Some(entry) = &mut self.entry else {
                    return Ok(());
                };
                self.is_in_output = name == "system-out" || name == "system-err";
                let (kind, message) = (element.value("type"), element.value("message"));
                if name == "skipped" {
                    entry.skip = Skip::of(kind, message);
                } else if entry.list_for(name).is_some() {
                    self.failure = Some(Failure {
                        kind,
                        message,
                        ..Failure::default()
                    });
                }
            }
        }
        Ok(())
    }

    fn open_case(&mut self, element: &Element<'_>) -> Result<CaseElement> {
        let Some(suite) = self.suites.last() else {
            bail!("a <testcase> stands outside any <testsuite>");
        };
        let mut case = TestCase {
            suite: suite.name.clone(),
            classname: element.value("classname"),
            name: element.value("name"),
            file: element.attribute("file").or_else(|| suite.file.clone()),
            ..TestCase::default()
        };
        // node gives every test this class, and each `describe` block a suite.
        if case.classname == "test" && matches!(self.dialect, Dialect::Other | Dialect::JavaScript)
        {
            self.dialect = Dialect::JavaScript;
            let names = self.suites.iter().map(|suite| suite.name.as_str());
            let blocks: Vec<&str> = names.filter(|name| !name.is_empty()).collect();
            case.classname = blocks.join(" > ");
        }
        self.dialect.rename(&mut case);
        let skip = match element.value("status").as_str() {
            "notrun" | "disabled" | "skipped" => Skip::NotRun,
            _ => Skip::No,
        };
        Ok(CaseElement {
            case,
            skip,
            ..CaseElement::default()
        })
    }

    fn text(&mut self, text: &str) {
        if let Some(failure) = &mut self.failure {
            failure.details.push_str(text);
        } else if self.is_in_output
            && let Some(entry) = &mut self.entry
        {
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

    fn merge(&mut self, mut suite: Suite) {
        if self.dialect == Dialect::Pytest {
            restore_pytest(&mut suite.entries, suite.declared, suite.skips);
        }
        for case in suite.entries {
            let names = (&case.suite, &case.classname, &case.name, &case.file);
            let key = self.indexes.hasher().hash_one(names);
            let index = *self.indexes.entry(key).or_insert(self.cases.len());
            match self.cases.get_mut(index) {
                Some(known) => self.dialect.join(known, case),
                None => self.cases.push(case),
            }
        }
    }
}
