//! How far a run came. A case that is not named as failed has passed only if the runner got to it.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;

use regex::regex;

use super::cases::{
    INSIDE, Program, cases_that_ran, failed_cases, failed_programs, innermost, is_inside,
};
use super::known::Sign::*;
use super::known::headings;
use super::output::RunnerOutput;
use super::selection::function_name;
use crate::engine::search::{FailedCase, Reach};
use crate::probe::signature::without_data;
use crate::sys::paths::bare_name;
use crate::sys::secrets::mask;

/// Failed cases are stored with each run, so a run in which everything fails keeps only this many.
const MOST_CASES: usize = 200;

impl RunnerOutput {
    /// [`Self::cases`] of a run in the checkout's `folder`. Where a sought case's file is not, that case
    /// may be in any other, so no file is given.
    pub fn cases_at(&self, folder: &Path, sought: &[FailedCase]) -> (Vec<FailedCase>, Reach) {
        let is_there = |file: &str| self.0.contains(file) || folder.join(file).exists();
        let has_files = sought.iter().all(|it| is_there(&it.file));
        let mut sought = sought.to_vec();
        if !has_files {
            sought.iter_mut().for_each(|it| it.file.clear());
        }
        let (mut cases, reach) = self.cases(&sought);
        for FailedCase { file, .. } in &mut cases {
            let path = Path::new(file);
            let inside = path.strip_prefix(folder).unwrap_or(path);
            // Such a path differs from worker to worker. Go begins an absolute one with `_`.
            let is_outside =
                inside.has_root() || inside.starts_with("..") || inside.starts_with("_");
            *file = if has_files && !is_outside {
                inside.to_string_lossy().into()
            } else {
                String::new()
            };
        }
        (cases, reach)
    }

    /// The cases that failed, and whether all others that may be `sought` have passed.
    ///
    /// A runner such as ctest starts programs that are runners themselves. What each of those printed
    /// is read by itself, so that a failure of one case is not taken for that of its neighbour.
    pub fn cases(&self, sought: &[FailedCase]) -> (Vec<FailedCase>, Reach) {
        let (outer, programs) = failed_programs(&self.0);
        let (mut cases, mut reach) = Self(outer).own_cases(sought);
        let of_programs = BTreeSet::from_iter(programs.iter().map(|it| it.case.name.clone()));
        cases.retain(|it| !of_programs.contains(&it.name));
        for Program { case, printed } in programs {
            let prefix = format!("{}{INSIDE}", case.name);
            let inside = Vec::from_iter(sought.iter().filter_map(|it| {
                let name = it.name.strip_prefix(&prefix)?.into();
                Some(FailedCase { name, ..it.clone() })
            }));
            if inside.is_empty() && cases.len() > MOST_CASES {
                cases.push(case);
                continue;
            }
            let (mut inner, inner_reach) = Self(printed.into()).own_cases(&inside);
            if !inside.is_empty() || sought.is_empty() && !inner.is_empty() {
                reach = reach.min(inner_reach);
            }
            // A program that runs one case usually has its name.
            for FailedCase { name, .. } in &mut inner {
                if *name != case.name && !is_inside(name, &case.name) {
                    name.insert_str(0, &prefix);
                }
            }
            cases.extend(inner.is_empty().then_some(case));
            cases.extend(inner);
        }
        cases.sort();
        if !keep_few(&mut cases, sought) {
            reach = Reach::Unknown;
        }
        (cases, reach)
    }

    fn own_cases(&self, sought: &[FailedCase]) -> (Vec<FailedCase>, Reach) {
        let (cases, broken) = (failed_cases(&self.0), self.broken_parts());
        let has_ended = if cases.is_empty() && broken.is_empty() {
            (EndsPassed.is_in(&self.0) || EndsEitherWay.is_in(&self.0))
                && !EndsFailed.is_in(&self.0)
                && !self.0.contains("not ok")
                && self.obstacle().is_none()
        } else {
            EndsFailed.is_in(&self.0) || EndsEitherWay.is_in(&self.0)
        };
        let holds = |outer: &FailedCase, case: &FailedCase| {
            outer.is_same_case(case)
                || outer.may_be_in(&case.file) && is_inside(&case.name, &outer.name)
        };
        let listed = LazyCell::new(|| cases_that_ran(&self.0));
        let is_listed = |case: &FailedCase| {
            let is_own_name =
                |it: &FailedCase| it.name == innermost(&case.name) && it.may_be_in(&case.file);
            listed.iter().any(|it| holds(it, case) || is_own_name(it))
        };
        let mut others = sought
            .iter()
            .filter(|case| !cases.iter().any(|it| holds(it, case)));
        let leaves_sought =
            MayLeaveCases.is_in(&self.0) && (sought.is_empty() || !others.clone().all(is_listed));
        let reach = if !has_ended
            || leaves_sought
            || others.any(|case| self.lacks(&case.name))
            || stops_short(&self.0, &cases, &broken)
        {
            Reach::Unknown
        } else if FailsLast.is_in(&self.0) {
            Reach::FirstFailure
        } else {
            Reach::AllCases
        };
        (cases, reach)
    }

    /// The parts of the suite that could not run, each with its error if it has one. They are sorted.
    pub fn broken_parts(&self) -> Vec<String> {
        let mut parts = BTreeSet::new();
        for line in headings(|runner| &runner.broken_part).flat_map(|it| it.lines(&self.0)) {
            let group = |number| line.get(number).map_or("", |it| it.as_str());
            let part = format!("{} {}", group(1), without_data(group(2)));
            parts.insert(mask(part.trim_end()).to_string());
        }
        parts.into_iter().take(MOST_CASES).collect()
    }

    /// [`Self::broken_parts`] of a run in the checkout's `folder`, without the files that cannot hold a
    /// sought case, because each of those is written in another.
    pub fn broken_parts_at(&self, folder: &Path, sought: &[FailedCase]) -> Vec<String> {
        let is_in_its_file = |case: &FailedCase| {
            let text = std::fs::read(folder.join(&case.file)).unwrap_or_default();
            String::from_utf8_lossy(&text).contains(&written_name(case))
        };
        let is_a_file = |part: &String| part.split(' ').any(|it| folder.join(it).is_file());
        let mut parts = self.broken_parts();
        if !parts.is_empty() && !sought.is_empty() && sought.iter().all(is_in_its_file) {
            parts.retain(|part| !is_a_file(part) || sought.iter().any(|it| may_hold(part, it)));
        }
        parts
    }

    /// Whether a case that has not failed cannot have passed either. Some runners report a file
    /// that does not load, or a broken fixture, as one more case.
    fn lacks(&self, case: &str) -> bool {
        let mut parts = Vec::from_iter(case.split(INSIDE));
        // tape names each assertion, and in other words if it fails.
        if self.0.contains("\n    operator: ") {
            parts.pop();
        }
        // The Test Anything Protocol lists the cases that pass too.
        let lists_all = regex!(r"(?m)^1\.\.\d+$").is_match(&self.0);
        NonePassed.is_in(&self.0) || lists_all && !parts.iter().all(|it| self.0.contains(it))
    }
}

/// Whether a broken part may be the file of this case.
pub fn may_hold(part: &str, case: &FailedCase) -> bool {
    part.contains(bare_name(&case.file))
}

/// The words by which a test file names the case.
fn written_name(case: &FailedCase) -> String {
    if case.file.ends_with(".py") {
        return format!("def {}(", function_name(&case.name));
    }
    innermost(&case.name).into()
}

/// Whether any cases are lost beside those of the `broken` parts.
fn stops_short(output: &str, failed: &[FailedCase], broken: &[String]) -> bool {
    if broken.is_empty() {
        return StopsShort.is_in(output);
    }
    let mut rest = output.to_owned();
    for heading in headings(|runner| &runner.broken_part).filter(|it| it.line.may_be_in(output)) {
        rest = heading.line.regex().replace_all(&rest, "").into_owned();
    }
    let has_passes = SomePassed.is_in(output) && !NonePassed.is_in(output);
    failed.is_empty() && !has_passes || broken.len() == MOST_CASES || StopsShort.is_in(&rest)
}

/// Drops the cases past [`MOST_CASES`]. Returns whether all that may be `sought` are kept, also under
/// another name.
fn keep_few(cases: &mut Vec<FailedCase>, sought: &[FailedCase]) -> bool {
    if cases.len() <= MOST_CASES {
        return true;
    }
    let is_other = |FailedCase { name, error, .. }: &FailedCase| {
        let is_unlike =
            |it: &FailedCase| *name != it.name && *error != it.error && !is_inside(name, &it.name);
        !sought.is_empty() && sought.iter().all(is_unlike)
    };
    cases.sort_by_cached_key(is_other);
    cases.drain(MOST_CASES..).all(|it| is_other(&it))
}
