//! What known test runners print, as `known.toml` lists it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Captures;
use serde::Deserialize;

use crate::probe::pattern::Pattern;

static RUNNERS: LazyLock<BTreeMap<String, Runner>> =
    LazyLock::new(|| toml::from_str(include_str!("known.toml")).expect("a valid list of runners"));

#[derive(Deserialize)]
pub struct Runner {
    /// Opens the account of a failed case. The groups are the parts of the case's name. If a runner
    /// names a case twice, the line with the details must come first.
    #[serde(default)]
    pub failed_case: Vec<Heading>,
    /// Names a case that ran, in the same way. It is needed with [`Sign::MayLeaveCases`].
    #[serde(default)]
    pub case_that_ran: Vec<Heading>,
    /// Names the one file, package or fixture whose cases are lost. Some runners use the same words
    /// for a file whose cases did run, so their error is a second group.
    #[serde(default)]
    pub broken_part: Vec<Heading>,
    #[serde(flatten)]
    signs: BTreeMap<Sign, Vec<Pattern>>,
}

/// A line that names something.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Heading {
    /// What follows it is its account, unless it has a group called `account`. A group called `file`
    /// is no part of the name either.
    pub line: Pattern,
    /// The nearest such line before it names its file, in the first group that matches.
    pub file_above: Option<Pattern>,
    /// The nearest such line after it does.
    pub file_below: Option<Pattern>,
    /// The parts of the output in which such a line counts, if not all of it.
    within: Option<Pattern>,
    /// Whether its account is what a program printed, up to [`Sign::EndsProgram`].
    #[serde(default)]
    pub is_a_program: bool,
    /// Whether it has `::` in a name where the runner's other lines have a dot.
    #[serde(default)]
    pub dotted: bool,
}

/// What a line of output may say.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// The last word on a run that failed, whether in a case or before.
    EndsFailed,
    /// The last word on a run in which every case passed.
    EndsPassed,
    /// A last word that is alike however the run went.
    EndsEitherWay,
    SomeFailed,
    SomePassed,
    NonePassed,
    /// No test ran, whatever the exit status.
    FoundNone,
    /// The same, but only with status 0: a failure after such a line is that of another command.
    RanNone,
    /// The case that was asked for is absent, though the summary does not say so. The first group
    /// is the line that does.
    LacksTheCase,
    /// Some cases did not run, or their results are not in the output.
    StopsShort,
    /// Only the last case failed, and the runner would not say if it had stopped there.
    FailsLast,
    /// Only the cases that the runner names are known to have run.
    MayLeaveCases,
    NotBuilt,
    NotLoaded,
    /// The commit is from before the manifest, the script or the target that is asked for.
    LacksItsEntry,
    /// What follows is no longer about the failed case before it.
    EndsAccount,
    /// What follows is no longer from the program that failed.
    EndsProgram,
    /// A name that is reported as that of a case, though it is a file that did not run or a log.
    NoCase,
    /// The last words of a program that then exits with a status above 192.
    Dies,
}

/// The headings of one kind, of every runner.
pub fn headings(kind: fn(&Runner) -> &Vec<Heading>) -> impl Iterator<Item = &'static Heading> {
    RUNNERS.values().flat_map(kind)
}

impl Heading {
    /// The parts of `output` in which this heading counts.
    pub fn parts(&self, output: &str) -> Vec<Range<usize>> {
        match &self.within {
            _ if !self.line.may_be_in(output) => Vec::new(),
            Some(within) => within.matches(output).map(|it| it.range()).collect(),
            None => Vec::from_iter(Some(0..output.len())),
        }
    }

    pub fn lines<'a>(&self, output: &'a str) -> impl Iterator<Item = Captures<'a>> {
        let parts = self.parts(output).into_iter();
        parts.flat_map(|part| self.line.captures(&output[part]))
    }
}

impl Sign {
    pub fn is_in(self, text: &str) -> bool {
        self.patterns().any(|pattern| pattern.is_in(text))
    }

    /// Where each such line starts, in order.
    pub fn starts_in(self, text: &str) -> BTreeSet<usize> {
        let all = self.patterns().flat_map(|pattern| pattern.matches(text));
        all.map(|line| line.start()).collect()
    }

    pub fn patterns(self) -> impl Iterator<Item = &'static Pattern> {
        let of_each = RUNNERS.values().filter_map(move |it| it.signs.get(&self));
        of_each.flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_is_valid_and_asks_for_some_words() {
        for (name, runner) in RUNNERS.iter() {
            let headings = [
                &runner.failed_case,
                &runner.case_that_ran,
                &runner.broken_part,
            ];
            let headings = headings.into_iter().flatten();
            let of_headings = headings.flat_map(|it| {
                [&it.within, &it.file_above, &it.file_below]
                    .into_iter()
                    .flatten()
                    .chain([&it.line])
            });
            for pattern in of_headings.chain(runner.signs.values().flatten()) {
                assert!(!pattern.may_be_in("\n"), "{name}: {}", pattern.regex());
            }
        }
    }
}
