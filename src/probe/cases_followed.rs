//! Judging a run by the failure that the user has, and not by any failure.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;

use super::reasons;
use super::runners::{INSIDE, end_of_name_in, is_inside, may_hold};
use super::signature::{failed_before_tests, lacks_a_name, signature_of_case};
use crate::engine::search::{FailedCase, Observation, Outcome, Reach};
use crate::sys::signals::is_fault;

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
    /// Each way in which the cases that are followed fail at the failing end.
    cases: BTreeSet<FailedCase>,
    left_out: BTreeMap<FailedCase, LeftOut>,
    /// Every way in which a case has failed there, followed or not.
    at_failing_end: BTreeSet<FailedCase>,
    /// The same, by what renaming leaves of each.
    by_lasting_name: BTreeMap<FailedCase, Vec<FailedCase>>,
    /// The names of cases that a commit is known to have renamed or moved, each with today's name.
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
                followed.cases.extend(seen.failed_cases.iter().cloned());
            }
        }
        followed.at_failing_end.clone_from(&followed.cases);
        for case in &followed.at_failing_end {
            let same = followed.by_lasting_name.entry(lasting(case)).or_default();
            same.push(case.clone());
        }
        let at_passing_end = &Vec::from_iter(at_passing_end.iter().map(|it| followed.renamed(it)));
        // A case that fails alike at both ends is broken for another reason, and one that fails
        // otherwise at the passing end is of something newer. Either counts only if all are so.
        let failures = followed.cases.clone();
        followed.leave_out(LeftOut::FailsAtBothEnds, |case| {
            always_has(at_passing_end, |it| {
                it.is_same_case(case) && it.is_among(&failures)
            })
        });
        followed.leave_out(LeftOut::FailsAtBothEnds, |case| {
            always_has(at_passing_end, |it| it.is_same_case(case))
        });
        for case in at_passing_end.iter().flatten() {
            let is_followed = followed.cases.iter().any(|it| it.is_same_case(case));
            if is_followed && !case.is_among(&followed.cases) {
                followed.other_failures.insert(case.clone());
            }
        }
        followed
    }

    /// Whoever has just written a case that fails wants to know what broke that one. Others may
    /// have broken at another commit, or fail only on this machine.
    pub fn prefer(&mut self, written: &[String]) {
        self.leave_out(LeftOut::PassedOver, |case| !is_written(&case.name, written));
    }

    /// Stops following some cases, unless that would leave none.
    pub fn leave_out(&mut self, why: LeftOut, is_it: impl Fn(&FailedCase) -> bool) {
        let (out, kept): (BTreeSet<_>, BTreeSet<_>) = self.cases.iter().cloned().partition(is_it);
        if !kept.is_empty() {
            self.cases = kept;
            self.left_out.extend(out.into_iter().map(|it| (it, why)));
        }
    }

    /// The names of the cases that are followed. There are none if the runner names none.
    pub fn cases(&self) -> impl Iterator<Item = &str> {
        BTreeSet::from_iter(self.cases.iter().map(|it| &*it.name)).into_iter()
    }

    /// The names of the cases that were left out for this reason, with the file if a followed case has
    /// the same name.
    pub fn left_out(&self, why: LeftOut) -> Vec<String> {
        let name = |FailedCase { name, file, .. }: &FailedCase| {
            if self.cases.iter().any(|it| it.name == *name) {
                return format!("{file}{INSIDE}{name}");
            }
            name.clone()
        };
        let cases = self.left_out.iter().filter(|it| *it.1 == why);
        Vec::from_iter(BTreeSet::from_iter(cases.map(|(case, _)| name(case))))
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
        self.cases.iter().cloned().collect()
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

    /// Whether a crash, a hang, or the failure of another case or file may have kept the runner from the
    /// followed cases.
    pub fn may_have_stopped_short(&self, seen: &Observation) -> bool {
        let [Outcome::Untestable { reason }] = &self.outcomes(seen)[..] else {
            return false;
        };
        let has_ended_badly = seen.timed_out() || seen.status.is_some_and(is_fault);
        let has_run_ours = self.renamed(seen).iter().any(|case| self.follows(case));
        let is_elsewhere = |part: &String| !self.cases.iter().any(|case| may_hold(part, case));
        let has_loaded = match &seen.broken_parts[..] {
            [] => !seen.failed_cases.is_empty() || !reasons::test_does_not_fit(reason),
            parts => seen.reach == Reach::Unknown && parts.iter().all(is_elsewhere),
        };
        let has_failed = reasons::test_cannot_run(reason) && has_loaded && !has_run_ours;
        !self.cases.is_empty() && (has_ended_badly || has_failed && !seen.lacks_its_command())
    }

    fn outcome_of_failure(&self, seen: &Observation, signature: &str) -> Outcome {
        if self.status_tells && seen.status == Some(0) {
            return Outcome::Pass;
        }
        let own = self.renamed(seen);
        let (ours, otherwise): (Vec<_>, Vec<_>) = own
            .iter()
            .filter(|case| self.follows(case))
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
        let is_obstacle =
            seen.lacks_its_command() || failed_before_tests(signature) || lacks_a_name(signature);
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
        let holds_ours = |outer: &FailedCase| {
            self.cases
                .iter()
                .any(|it| it.may_be_in(&outer.file) && is_inside(&it.name, &outer.name))
        };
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
        for mut case in seen.failed_cases.iter().cloned() {
            if let Some(name) = self.former_names.get(&case.name) {
                (case.name, case.file) = (name.clone(), String::new());
            }
            let is_known = self.at_failing_end.iter().any(|it| it.is_same_case(&case));
            let alike = self
                .by_lasting_name
                .get(&lasting(&case))
                .into_iter()
                .flatten();
            let same = Vec::from_iter(alike.filter(|it| it.may_be_in(&case.file)).cloned());
            if is_known || same.is_empty() {
                renamed.insert(case);
            } else {
                renamed.extend(same);
            }
        }
        renamed
    }

    fn follows(&self, case: &FailedCase) -> bool {
        let mut beside = self.cases.iter().filter(|it| it.may_be_in(&case.file));
        beside.any(|it| it.name == case.name || is_inside(&case.name, &it.name))
    }

    /// A bug may show in more than one way. But an error about a missing name, or one that the
    /// passing end has, says that the test does not fit the commit.
    fn is_our_failure(&self, case: &FailedCase) -> bool {
        case.is_among(&self.cases)
            || !lacks_a_name(&case.error) && !case.is_among(&self.other_failures)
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
        file: String::new(),
    }
}

fn always_has(runs: &[BTreeSet<FailedCase>], is_it: impl Fn(&FailedCase) -> bool) -> bool {
    !runs.is_empty() && runs.iter().all(|cases| cases.iter().any(&is_it))
}

fn cannot_run(signature: &str) -> Outcome {
    let reason = reasons::cannot_run(signature);
    Outcome::Untestable { reason }
}
