//! One test of a report, and how each of its attempts ended.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestCase {
    pub suite: String,
    pub classname: String,
    pub name: String,
    pub file: Option<String>,
    /// Every time that it ran, reruns included, in order. Empty if it was skipped.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attempt {
    Passed,
    Failed(Failure),
}

/// Any of these may be empty: pytest says nothing about an attempt that it reran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Failure {
    /// The `type` attribute: mostly the class of the exception.
    pub kind: String,
    pub message: String,
    /// The stack trace, and any output that the report keeps with this attempt.
    pub details: String,
    /// What the test printed, if the report keeps that with the test.
    pub output: String,
}

impl TestCase {
    pub fn skipped(&self) -> bool {
        self.attempts.is_empty()
    }

    /// A name that `--test` takes for this test.
    pub fn id(&self) -> String {
        if self.classname.is_empty() || self.classname == self.name {
            self.name.clone()
        } else {
            [&self.classname, "::", &self.name].concat()
        }
    }

    /// Tells apart tests of one name in different files or suites.
    pub(super) fn qualified_id(&self) -> String {
        let place = self.file.as_ref().unwrap_or(&self.suite);
        format!("{place}::{}", self.id())
    }
}
