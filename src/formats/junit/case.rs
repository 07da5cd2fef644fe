//! One test of a report, and how each of its attempts ended.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestCase {
    pub suite: String,
    pub classname: String,
    pub name: String,
    pub file: Option<String>,
    /// Every time that it ran, reruns included, in order. Empty if it was skipped.
    pub attempts: Vec<Attempt>,
    /// The times that it ran under a mark that expects failure: pytest's `xfail`, node's `todo`.
    /// Its runner counts those as skipped.
    pub excused: Vec<Attempt>,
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

    /// How the test's own code went, whatever a mark expects of it. Someone who names a test asks
    /// about that.
    pub fn attempts_despite_marks(&self) -> Vec<Attempt> {
        let all = self.attempts.iter().chain(&self.excused);
        let own = all.map(|attempt| match attempt {
            Attempt::Failed(it) if it.message.starts_with("[XPASS(strict)]") => Attempt::Passed,
            other => other.clone(),
        });
        own.collect()
    }

    /// Takes in further runs of this test.
    pub(super) fn add_runs(&mut self, again: Self) {
        self.attempts.extend(again.attempts);
        self.excused.extend(again.excused);
    }

    /// Takes in another test of the same title. Nothing in a report tells such tests apart, and
    /// their order changes, so they count as one that fails if any of them does.
    pub(super) fn add_namesake(&mut self, namesake: Self) {
        self.add_runs(namesake);
        for attempts in [&mut self.attempts, &mut self.excused] {
            attempts.sort_by_key(|attempt| *attempt == Attempt::Passed);
            attempts.truncate(1);
        }
    }

    /// Whether this is a test of JavaScript, whose name is free text that others may have too. jest
    /// repeats the name as the class, and vitest and Playwright put the file there.
    pub(super) fn has_title(&self) -> bool {
        self.classname == self.name || regex::regex!(r"\.[cm]?[jt]sx?$").is_match(&self.classname)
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
