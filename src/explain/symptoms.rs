//! What the failure prints, so that a part of the culprit is held to the same failure.
//!
//! A signature names the kind of error, and half of a change can fail with that kind too. The
//! search has seen more: the lines that all its failures print, on any commit, and no pass does.

use std::collections::BTreeSet;
use std::path::Path;

use super::logs::{LONGEST_LOG, MOST_RUNS, runs_that};
use crate::bisect::finding::Finding;
use crate::engine::search::{Observation, Outcome};
use crate::journal::Run;
use crate::locate::read_ends;
use crate::probe::{plain_lines, telling_lines};

#[derive(Default)]
pub struct Symptoms {
    lines: BTreeSet<String>,
}

impl Symptoms {
    pub fn of(finding: &Finding, searched: &[&Run<String>]) -> Self {
        let logs = finding.dir.logs();
        let mut failing = runs_that(true, searched);
        failing.sort_by_key(|run| run.subject != finding.culprit.id);
        // One log cannot tell the failure from what differs in every run. And where a test report
        // is judged, the log also holds the failures of other tests.
        let [first, _, ..] = &failing[..] else {
            return Self::default();
        };
        let has_report = finding.setup.probe.junit.is_some();
        if first.subject != finding.culprit.id || has_report {
            return Self::default();
        }
        let output = |run: &&Run<String>| output_of(&run.observation, &logs);
        let passing = runs_that(false, searched);
        let lines = telling_lines(
            failing.iter().take(1 + MOST_RUNS).map(output),
            passing.iter().take(MOST_RUNS).map(output),
        );
        Self { lines }
    }

    /// Makes a failure untestable if it lacks one of the lines.
    pub fn hold(&self, seen: &mut Observation, logs: &Path) {
        let has_failed = matches!(seen.outcomes[..], [Outcome::Fail { .. }]);
        let has_all = || self.lines.is_subset(&plain_lines(&output_of(seen, logs)));
        if has_failed && !self.lines.is_empty() && !has_all() {
            let reason = "it fails in another way than the commits of the search".into();
            seen.outcomes = vec![Outcome::Untestable { reason }];
        }
    }
}

fn output_of(seen: &Observation, logs: &Path) -> String {
    let log = logs.join(seen.log.as_deref().unwrap_or_default());
    read_ends(&log, LONGEST_LOG).unwrap_or_default()
}
