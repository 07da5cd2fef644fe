//! Judging a run by the failure that the user has, and not by any failure.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;

use super::reasons;
use super::runners::{end_of_name_in, is_inside};
use super::signature::{failed_before_tests, lacks_a_name, signature_of_case};
use crate::engine::search::{FailedCase, Observation, Outcome, Reach};

/// Why a case that fails at the failing end is not followed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LeftOut {
    FailsAtBothEnds,
    /// It failed as soon as it was added.
    NeverPassed,
    /// The user has just written another case that fails.
    PassedOver,
}

/// The failure that a search follows. The default leaves every run as it was judged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Followed {
    /// Whether the failing end has been run.
    is_known: bool,
    /// Whether the probe's status tells of a failure, so that status 0 is a pass.
    status_tells: bool,
    /// Whether the runner has been seen to go on after a failure.
    goes_on: bool,
    /// The signatures of the runs at the failing end.
    signatures: BTreeSet<String>,
    /// The cases that are followed, each with its errors at the failing end.
    cases: BTreeMap<String, BTreeSet<String>>,
    left_out: BTreeMap<String, LeftOut>,
    /// Every way in which a case has failed there, followed or not.
    at_failing_end: BTreeSet<FailedCase>,
    /// The same, by what renaming leaves of each.
    by_lasting_name: BTreeMap<FailedCase, Vec<FailedCase>>,
    /// Names that a commit is known to have changed, each with today's name.
    former_names: BTreeMap<String, String>,
    /// The parts of the suite that do not run there. The followed cases are not among theirs.
    pub broken_parts: BTreeSet<String>,
    /// The other ways in which the followed cases fail at the passing end.
    other_failures: BTreeSet<FailedCase>,
}

impl Followed {
    /// Takes the runs so far, as they were stored, at the end that should fail and at the one that
    /// should pass.
    pub fn new(
        at_failing_end: &[&Observation],
        at_passing_end: &[&Observation],
        former_names: BTreeMap<String, String>,
    ) -> Self {
        let mut followed = Self {
            former_names,
            ..Self::default()
        };
        for seen in at_failing_end {
            followed.is_known |= seen.reach != Reach::Unread;
            if let [Outcome::Fail { signature }] = &seen.outcomes[..] {
                let failures = seen.failed_cases.len() + seen.broken_parts.len();
                followed.goes_on |= seen.reach == Reach::AllCases || failures > 1;
                followed
                    .broken_parts
                    .extend(seen.broken_parts.iter().cloned());
                followed.status_tells |= seen.status != Some(0);
                followed.signatures.insert(signature.clone());
                for case in &seen.failed_cases {
                    let errors = followed.cases.entry(case.name.clone()).or_default();
                    errors.insert(case.error.clone());
                    followed.at_failing_end.insert(case.clone());
                }
            }
        }
        for case in &followed.at_failing_end {
            let same = followed.by_lasting_name.entry(lasting(case)).or_default();
            same.push(case.clone());
        }
        let at_passing_end = &Vec::from_iter(at_passing_end.iter().map(|it| followed.renamed(it)));
        // A case that fails alike at both ends is broken for another reason, and one that fails
        // otherwise at the passing end is of something newer. Either counts only if all are so.
        followed.leave_out(LeftOut::FailsAtBothEnds, |name, errors| {
            always_has(at_passing_end, |it| {
                it.name == name && errors.contains(&it.error)
            })
        });
        followed.leave_out(LeftOut::FailsAtBothEnds, |name, _| {
            always_has(at_passing_end, |it| it.name == name)
        });
        for case in at_passing_end.iter().flatten() {
            let errors = followed.cases.get(&case.name);
            if errors.is_some_and(|errors| !errors.contains(&case.error)) {
                followed.other_failures.insert(case.clone());
            }
        }
        followed
    }

    /// Whoever has just written a case that fails wants to know what broke that one. Others may
    /// have broken at another commit, or fail only on this machine.
    pub fn prefer(&mut self, written: &[String]) {
        self.leave_out(LeftOut::PassedOver, |case, _| !is_written(case, written));
    }

    /// Stops following the cases with these names and errors, unless that would leave none.
    pub fn leave_out(&mut self, why: LeftOut, is_it: impl Fn(&str, &BTreeSet<String>) -> bool) {
        let (out, kept): (BTreeMap<_, _>, BTreeMap<_, _>) =
            (self.cases.clone().into_iter()).partition(|(name, errors)| is_it(name, errors));
        if !kept.is_empty() {
            self.cases = kept;
            self.left_out.extend(out.into_keys().map(|it| (it, why)));
        }
    }

    /// The names of the cases that are followed. There are none if the runner names none.
    pub fn cases(&self) -> impl Iterator<Item = &str> {
        self.cases.keys().map(String::as_str)
    }

    /// The names of the cases that were left out for this reason.
    pub fn left_out(&self, why: LeftOut) -> Vec<&str> {
        let cases = self.left_out.iter().filter(|it| *it.1 == why);
        cases.map(|(name, _)| name.as_str()).collect()
    }

    /// The failure, if the failing end has only ever failed in building or loading.
    pub fn obstacle(&self) -> Option<&str> {
        let is_all = self.signatures.iter().all(|it| failed_before_tests(it));
        self.signatures
            .first()
            .filter(|_| is_all)
            .map(String::as_str)
    }

    /// Each way in which those cases have failed at the failing end.
    pub fn failures(&self) -> Vec<FailedCase> {
        let mut failures = Vec::new();
        for (name, errors) in &self.cases {
            failures.extend(errors.iter().map(|error| FailedCase {
                name: name.clone(),
                error: error.clone(),
            }));
        }
        failures
    }

    /// What the run counts as.
    pub fn outcomes(&self, seen: &Observation) -> Vec<Outcome> {
        match &seen.outcomes[..] {
            [Outcome::Fail { signature }] if self.is_known && seen.reach != Reach::Unread => {
                vec![self.outcome_of_failure(seen, signature)]
            }
            outcomes => outcomes.to_vec(),
        }
    }

    fn outcome_of_failure(&self, seen: &Observation, signature: &str) -> Outcome {
        if self.status_tells && seen.status == Some(0) {
            return Outcome::Pass;
        }
        let own = self.renamed(seen);
        let (ours, otherwise): (Vec<_>, Vec<_>) = (own.iter())
            .filter(|case| self.follows(&case.name))
            .partition(|case| self.is_our_failure(case));
        if let Some(case) = ours.first() {
            let signature = signature_of_case(case);
            return Outcome::Fail { signature };
        }
        if let Some(case) = otherwise.first() {
            let signature = signature_of_case(case);
            if lacks_a_name(&case.error) {
                return cannot_run(&signature);
            }
            let reason = reasons::fails_otherwise(&signature);
            return Outcome::Untestable { reason };
        }
        // A shell gives these two for a command that is missing or not executable.
        let is_obstacle = matches!(seen.status, Some(126 | 127))
            || failed_before_tests(signature)
            || lacks_a_name(signature);
        let is_known = self.signatures.contains(signature) && seen.failed_cases.is_empty();
        // A commit whose cases run does not have the user's error in building or loading.
        let got_further = self.obstacle().is_some() && !seen.failed_cases.is_empty();
        if is_known || self.cases.is_empty() && !is_obstacle && !got_further {
            let signature = signature.into();
            return Outcome::Fail { signature };
        }
        // Where the broken parts are the failure, cases that fail beside them do not hide it.
        let is_broken = |part| seen.broken_parts.contains(part);
        if got_further
            && !self.broken_parts.is_empty()
            && self.broken_parts.iter().all(is_broken)
            && let Some(signature) = self.obstacle().map(String::from)
        {
            return Outcome::Fail { signature };
        }
        let is_harmless = |part| !self.cases.is_empty() && self.broken_parts.contains(part);
        let holds_ours = |outer: &FailedCase| self.cases().any(|it| is_inside(it, &outer.name));
        let all_ran =
            seen.reach == Reach::AllCases || seen.reach == Reach::FirstFailure && self.goes_on;
        let ours_ran = all_ran
            && seen.broken_parts.iter().all(is_harmless)
            && !seen.failed_cases.iter().any(holds_ours);
        if ours_ran && (got_further || !self.cases.is_empty()) {
            return Outcome::Pass;
        }
        cannot_run(signature)
    }

    /// The cases that failed, under the names that they have at the failing end. Otherwise a commit
    /// that only renames a suite, or moves a row, would seem to break them. A case that could be one
    /// of several stands for them all.
    fn renamed(&self, seen: &Observation) -> BTreeSet<FailedCase> {
        let mut renamed = BTreeSet::new();
        for case in &seen.failed_cases {
            let name = self.former_names.get(&case.name).unwrap_or(&case.name);
            let (name, error) = (name.clone(), case.error.clone());
            let case = &FailedCase { name, error };
            let is_known = self.at_failing_end.iter().any(|it| it.name == case.name);
            if !is_known && let Some(same) = self.by_lasting_name.get(&lasting(case)) {
                renamed.extend(same.iter().cloned());
            } else {
                renamed.insert(case.clone());
            }
        }
        renamed
    }

    fn follows(&self, name: &str) -> bool {
        self.cases().any(|it| it == name || is_inside(name, it))
    }

    /// A bug may show in more than one way. But an error about a missing name, or one that the
    /// passing end has, says that the test does not fit the commit.
    fn is_our_failure(&self, case: &FailedCase) -> bool {
        let errors = self.cases.get(&case.name);
        errors.is_some_and(|errors| errors.contains(&case.error))
            || !lacks_a_name(&case.error) && !self.other_failures.contains(case)
    }
}

/// Whether one of the `written` names stands for this case.
pub fn is_written(case: &str, written: &[String]) -> bool {
    written.iter().any(|it| end_of_name_in(case, it).is_some())
}

/// The case without the suites, classes and modules around it, and without its place. Go numbers
/// subtests of one name as `#01`, and pytest an argument that it cannot print as `rows3`. Examples in
/// documents go by their lines.
fn lasting(case: &FailedCase) -> FailedCase {
    let placed = regex!(r"#\d+\b|(/)\d+$|([\[-][a-zA-Z_]+)\d+\b|(\.\w+:|\bline[ :])\d+(?:-\d+)?");
    let name = placed.replace_all(&case.name, "$1$2$3");
    let suites = regex!(r"^(?:.* [>›] |(?:[\w$]+(?:\.|::|#))+)");
    FailedCase {
        name: suites.replace(&name, "").into_owned(),
        error: case.error.clone(),
    }
}

fn always_has(runs: &[BTreeSet<FailedCase>], is_it: impl Fn(&FailedCase) -> bool) -> bool {
    !runs.is_empty() && runs.iter().all(|cases| cases.iter().any(&is_it))
}

fn cannot_run(signature: &str) -> Outcome {
    let reason = reasons::cannot_run(signature);
    Outcome::Untestable { reason }
}
