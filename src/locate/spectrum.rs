//! Which tests ran which lines, and the ranking that follows from it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Result, bail, ensure};

use super::outcomes::{ReportedTest, TestIndex};
use super::ranking::in_order;
use super::{Counts, Formula, Ranking, Suspect, TestOutcomes, source_text};
use crate::text::{count, listed};

/// The tests that ran each line of one file.
pub type CoveredLines = BTreeMap<u32, Vec<TestIndex>>;

#[derive(Debug, Default)]
pub struct Spectrum {
    pub outcomes: TestOutcomes,
    pub files: BTreeMap<String, CoveredLines>,
    /// Folders that the coverage says its paths start from.
    pub roots: BTreeSet<String>,
    /// The tests whose coverage is known, even if they ran nothing that was measured.
    pub measured: HashSet<TestIndex>,
    /// Labels in the coverage that are the name of no test, or of several.
    pub unmatched: BTreeSet<String>,
}

impl Spectrum {
    pub fn new(outcomes: TestOutcomes) -> Self {
        Self {
            outcomes,
            ..Self::default()
        }
    }

    pub fn cover(&mut self, test: TestIndex, file: &str, lines: impl IntoIterator<Item = u32>) {
        self.measured.insert(test);
        let known = self.files.entry(file.to_owned()).or_default();
        for line in lines {
            known.entry(line).or_default().push(test);
        }
    }

    pub fn merge_file(&mut self, file: String, lines: CoveredLines) {
        let known = self.files.entry(file).or_default();
        for (line, tests) in lines {
            known.entry(line).or_default().extend(tests);
        }
    }

    /// Gives files other names, and merges those that get the same.
    pub fn rename_files(&mut self, mut rename: impl FnMut(&str) -> String) {
        for (file, lines) in std::mem::take(&mut self.files) {
            self.merge_file(rename(&file), lines);
        }
    }

    /// Lets `keep` drop lines from each file. Returns whether any line is left.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut CoveredLines)) -> bool {
        self.files.retain(|file, lines| {
            keep(file, lines);
            !lines.is_empty()
        });
        !self.files.is_empty()
    }

    /// Refuses a spectrum from which nothing can be learned, and says how to mend it.
    pub fn check(&self) -> Result<()> {
        let tests = &self.outcomes.tests;
        let ran_anything: HashSet<&TestIndex> = self
            .files
            .values()
            .flat_map(CoveredLines::values)
            .flatten()
            .collect();
        if ran_anything.is_empty()
            && let (Some(label), Some(test)) = (self.unmatched.first(), tests.first())
        {
            bail!(
                "the names in the coverage do not match the tests in the JUnit report: the coverage \
                 has {label:?}, the report has {:?}. Take both from the same run. LCOV, \
                 Cobertura and Go profiles hold no per-test data, so run one test at a time and \
                 name each file after its test",
                test.id
            );
        }
        let failing = || {
            (0..)
                .zip(tests)
                .filter(|(_, test)| test.failed == Some(true))
        };
        ensure!(
            failing().any(|(index, _)| ran_anything.contains(&index)),
            "no failing test ({}) has any coverage. Measure the code under test, not an installed \
             copy, and see that the test gets to write its coverage: a crash or a panic can \
             prevent that",
            listed(failing().map(|(_, test)| test.id.as_str()))
        );
        Ok(())
    }

    /// Ranks every line that a test ran. Lines of one score are ordered by how many failures have
    /// them in a stack trace, then with scaffolding last, then by their number of tokens.
    pub fn rank(mut self, formula: Formula, sources: &BTreeMap<String, String>) -> Ranking {
        let failed: Vec<Option<bool>> = (0..)
            .zip(&self.outcomes.tests)
            .map(|(index, test)| self.measured.get(&index).and(test.failed))
            .collect();
        let total = |outcome| failed.iter().filter(|&&it| it == Some(outcome)).count() as u64;
        let (all_failed, all_passed) = (total(true), total(false));
        let frames = Frames::new(&self.outcomes.tests);
        let mut suspects = Vec::new();
        for (file, lines) in std::mem::take(&mut self.files) {
            let source = sources.get(&file).map_or("", String::as_str);
            let texts: Vec<&str> = source_text::lines(source).collect();
            for (line, mut tests) in lines {
                tests.sort_unstable();
                tests.dedup();
                let with = |outcome| {
                    let has_outcome = |test: &&TestIndex| failed[**test as usize] == Some(outcome);
                    tests.iter().filter(has_outcome).count() as u64
                };
                let (ef, ep) = (with(true), with(false));
                if ef + ep == 0 {
                    continue;
                }
                let (nf, np) = (all_failed - ef, all_passed - ep);
                let counts = Counts { ef, ep, nf, np };
                let text = (line as usize).checked_sub(1).and_then(|at| texts.get(at));
                let text = source_text::excerpt(text.unwrap_or(&""));
                let tie_rule = (
                    Reverse(frames.naming(&file, line)),
                    source_text::is_scaffolding(&text),
                    Reverse(source_text::tokens(&file, &text)),
                );
                let suspect = Suspect {
                    file: file.clone(),
                    line,
                    score: formula.score(counts),
                    counts,
                    text,
                    ..Suspect::default()
                };
                suspects.push((suspect, tie_rule));
            }
        }
        Ranking {
            formula,
            passed: all_passed,
            failed: all_failed,
            suspects: in_order(suspects),
            missing: Vec::new(),
            warnings: self.warnings(all_passed),
        }
    }

    /// Go reports `TestA/case` beside `TestA`, whose profile covers both.
    fn is_part_of_measured(&self, id: &str) -> bool {
        let mut wholes = id
            .match_indices('/')
            .filter_map(|(at, _)| self.outcomes.of_id(&id[..at]));
        wholes.any(|test| self.measured.contains(&test))
    }

    fn warnings(&self, passed: u64) -> Vec<String> {
        let mut warnings = Vec::new();
        for (outcome, noun) in [(true, "failing test"), (false, "passing test")] {
            let unmeasured: Vec<&str> = (0..)
                .zip(&self.outcomes.tests)
                .filter(|(index, test)| {
                    test.failed == Some(outcome) && !self.measured.contains(index)
                })
                .map(|(_, test)| test.id.as_str())
                .filter(|id| !self.is_part_of_measured(id))
                .collect();
            if !unmeasured.is_empty() {
                let number = count(unmeasured.len(), noun);
                let names = listed(unmeasured);
                warnings.push(format!("left out {number} with no coverage: {names}"));
            }
        }
        if !self.unmatched.is_empty() {
            warnings.push(format!(
                "left out the coverage under {} that no single test in the JUnit report has: {}",
                count(self.unmatched.len(), "name"),
                listed(self.unmatched.iter().map(String::as_str))
            ));
        }
        if passed == 0 {
            warnings.push("no test passed, so the scores say little; run more tests".into());
        }
        warnings
    }
}

/// The paths in stack traces, by line.
struct Frames<'a>(HashMap<u32, Vec<&'a str>>);

impl<'a> Frames<'a> {
    fn new(tests: &'a [ReportedTest]) -> Self {
        let mut by_line: HashMap<u32, Vec<&str>> = HashMap::new();
        for (path, line) in tests.iter().flat_map(|test| &test.frames) {
            by_line.entry(*line).or_default().push(path);
        }
        Self(by_line)
    }

    /// A trace may have more of the path than the coverage, or as in Java less.
    fn naming(&self, file: &str, line: u32) -> usize {
        let ends_with = |long: &str, short: &str| {
            let rest = long.strip_suffix(short.trim_start_matches("./"));
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        let paths = self.0.get(&line).into_iter().flatten();
        paths
            .filter(|path| ends_with(path, file) || ends_with(file, path))
            .count()
    }
}
