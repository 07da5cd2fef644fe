//! What a stored run counts as, given all that the search has learned since.
//!
//! The journal holds each run as its worker judged it. Only the ends tell which failure the user
//! has, and a run may turn out to have been spoiled. So runs are read again, and not made again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::engine::search::{FailedCase, Observation, Outcome};
use crate::journal::Run;
use crate::probe::{Followed, LeftOut, is_written, same_signature};
use crate::workers::session::{count_hang, hang_seconds};

/// Selected runs pay for the two whole ones that check them, if they take at most this share of one.
const MOST_SELECTED_SHARE: f64 = 0.7;

/// Why some runs say nothing of their commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Spoiled {
    /// What earlier commits left in the checkout decided them. Only clean runs count.
    Leftovers,
    /// They failed because they ran beside each other. Only later runs count.
    Crowding,
    /// They ran the failing cases alone, and the whole command does not bear them out.
    Selection,
    /// They lacked a build. Only later runs count, and this command is their build.
    Unbuilt(String),
    /// They had each commit's own helpers. Only later runs count.
    Helpers(Helpers),
}

/// The helpers with which a commit's parent fails too. The search ends at that commit from then on, and
/// gives its copies to all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Helpers {
    pub commit: String,
    /// The way in which the tests were carried to it.
    pub way: usize,
    pub files: Vec<PathBuf>,
}

/// What is known of runs that select the failing cases.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Selected {
    /// In none has a case failed as it did in the whole command, so they do not count.
    #[default]
    Unproved,
    /// They count from this place on. That run took `seconds`, against the `whole` command's.
    Quicker {
        from: usize,
        seconds: f64,
        whole: f64,
    },
    /// They count from this place on, since the whole command is blocked at some commits.
    Needed {
        from: usize,
    },
    /// The run at this place kept the failure, but saved too little.
    Slow {
        at: usize,
    },
    Dropped,
}

impl Selected {
    /// The runs before the place `first` do not count.
    fn of(runs: &[Run<String>], first: usize) -> Option<Self> {
        let later = &runs[first..];
        let commit = &later.iter().find(|run| run.observation.selected)?.subject;
        let suite = first_failure(later, commit)?;
        let place = first
            + later.iter().position(|Run { observation, .. }| {
                let mut alone = observation.failed_cases.iter();
                let in_suite = &suite.observation.failed_cases;
                observation.selected && alone.any(|it| it.is_among(in_suite))
            })?;
        let [seconds, whole] = [&runs[place], suite].map(|run| run.observation.probe_seconds);
        Some(if seconds <= MOST_SELECTED_SHARE * whole {
            Self::Quicker {
                from: place,
                seconds,
                whole,
            }
        } else {
            Self::Slow { at: place }
        })
    }

    /// Whether most runs are selected, so that a verdict has to be checked.
    pub fn is_usual(self) -> bool {
        matches!(self, Self::Quicker { .. } | Self::Needed { .. })
    }

    fn counts(self, place: usize) -> bool {
        match self {
            Self::Quicker { from, .. } | Self::Needed { from } | Self::Slow { at: from } => {
                place >= from
            }
            Self::Unproved | Self::Dropped => false,
        }
    }
}

/// What the journal says about the runs, beside the runs themselves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub needs_clean_builds: bool,
    pub needs_whole_runs: bool,
    /// The runs before this place do not count.
    pub first_unspoiled: usize,
    /// The place of the first run that was made under today's `--timeout`. `None` if the user has
    /// said what a timeout counts as.
    pub first_hang: Option<usize>,
    pub has_timeout: bool,
    pub written_cases: Vec<String>,
    pub added_cases: BTreeSet<String>,
    pub former_names: BTreeMap<String, String>,
}

/// The default takes every run as it was judged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgement {
    rules: Rules,
    followed: Followed,
    /// Whether the failure that is sought is a run that times out.
    pub seeks_hang: bool,
    pub selected: Selected,
    /// The place of a first run at the failing end that was ended too early to be called a hang.
    cut_short: Option<usize>,
}

impl Judgement {
    /// `failing` and `passing` are the ends. Without a passing end, any other commit stands for it.
    pub fn new(runs: &[Run<String>], rules: Rules, failing: &[String], passing: &[String]) -> Self {
        let mut judgement = Self {
            cut_short: cut_short(runs, failing, passing).filter(|_| !rules.has_timeout),
            selected: if rules.needs_whole_runs {
                Selected::Dropped
            } else {
                Selected::of(runs, rules.first_unspoiled).unwrap_or_default()
            },
            rules,
            ..Self::default()
        };
        let (mut at_failing_end, mut at_passing_end) = (Vec::new(), Vec::new());
        let (mut hangs_there, mut ends_elsewhere) = (false, false);
        for (place, run) in runs.iter().enumerate() {
            let seen = &run.observation;
            if judgement.is_spoiled(place, seen) {
                continue;
            }
            if failing.contains(&run.subject) {
                at_failing_end.push(seen);
                hangs_there |= judgement.is_hang(place, seen);
            } else if passing.contains(&run.subject) {
                at_passing_end.push(seen);
            } else if passing.is_empty() {
                ends_elsewhere |= seen.status.is_some();
            }
        }
        ends_elsewhere |= at_passing_end.iter().any(|seen| seen.status.is_some())
            && !at_passing_end.iter().any(|seen| seen.timed_out());
        let shows_more = |seen: &&Observation| has_failed(seen) || seen.measurement.is_some();
        judgement.seeks_hang =
            hangs_there && ends_elsewhere && !at_failing_end.iter().any(shows_more);
        if fails_in_the_same_case(&at_failing_end) {
            let former_names = judgement.rules.former_names.clone();
            judgement.followed = Followed::new(&at_failing_end, &at_passing_end, former_names);
            let added = &judgement.rules.added_cases;
            judgement
                .followed
                .leave_out(LeftOut::NeverPassed, |case| added.contains(&case.name));
            judgement.followed.prefer(&judgement.rules.written_cases);
        }
        let mut recent = runs[judgement.rules.first_unspoiled..].iter();
        if let Selected::Slow { at: from } | Selected::Quicker { from, .. } = judgement.selected
            && recent.any(|run| judgement.is_blocked(&run.observation))
        {
            judgement.selected = Selected::Needed { from };
        }
        judgement
    }

    /// The outcomes of the run at this place in the journal. There are none if it is spoiled.
    pub fn outcomes(&self, place: usize, seen: &Observation) -> Vec<Outcome> {
        // The commit of a blocked run is to be tried again, with the cases alone.
        if self.is_spoiled(place, seen) || self.selected.is_usual() && self.is_blocked(seen) {
            return Vec::new();
        }
        if !self.seeks_hang {
            return self.followed.outcomes(seen);
        }
        let mut seen = seen.clone();
        if self.is_hang(place, &seen) {
            count_hang(&mut seen);
        } else if has_failed(&seen) {
            let reason = "it failed before it could hang".into();
            seen.outcomes = vec![Outcome::Untestable { reason }];
        }
        seen.outcomes
    }

    /// Whether this is a run of the whole command that may have stopped before the followed cases.
    pub fn is_blocked(&self, seen: &Observation) -> bool {
        !seen.selected && self.followed.may_have_stopped_short(seen)
    }

    /// The names of the cases by which runs are judged.
    pub fn cases(&self) -> Vec<&str> {
        self.followed.cases().collect()
    }

    /// The names that failing cases had at older commits, each with today's name.
    pub fn former_names(&self) -> &BTreeMap<String, String> {
        &self.rules.former_names
    }

    /// Whether the user has just written or changed those cases.
    pub fn follows_written_cases(&self) -> bool {
        let mut cases = self.followed.cases();
        cases.any(|case| is_written(case, &self.rules.written_cases))
    }

    /// The names of the cases that fail at the failing end, and for this reason do not count.
    pub fn left_out(&self, why: LeftOut) -> Vec<String> {
        self.followed.left_out(why)
    }

    /// Whether a commit could pass by some of the failing cases, and not by all.
    pub fn has_several_cases(&self) -> bool {
        self.cases().len() + self.left_out(LeftOut::PassedOver).len() > 1
    }

    /// The failure that is sought, if it comes before any test runs.
    pub fn obstacle(&self) -> Option<&str> {
        self.followed.obstacle()
    }

    /// The parts of the suite that do not run at the failing end.
    pub fn broken_parts(&self) -> Vec<String> {
        self.followed.broken_parts.iter().cloned().collect()
    }

    /// How those cases fail at the failing end.
    pub fn failures(&self) -> Vec<FailedCase> {
        self.followed.failures()
    }

    fn is_spoiled(&self, place: usize, seen: &Observation) -> bool {
        place < self.rules.first_unspoiled
            || self.cut_short == Some(place)
            || self.rules.needs_clean_builds && !seen.clean
            || seen.selected && !self.selected.counts(place)
    }

    fn is_hang(&self, place: usize, seen: &Observation) -> bool {
        self.rules.first_hang.is_some_and(|first| place >= first) && seen.timed_out()
    }
}

fn cut_short(runs: &[Run<String>], failing: &[String], passing: &[String]) -> Option<usize> {
    let place = runs.iter().position(|run| failing.contains(&run.subject))?;
    let first = &runs[place].observation;
    if !first.timed_out() || first.silence == 0 {
        return None;
    }
    let usual = runs.iter().find(|run| passing.contains(&run.subject));
    let is_hang = usual.is_some_and(|Run { observation, .. }| {
        observation.outcomes == [Outcome::Pass]
            && first.silence as f64 >= hang_seconds(observation.silence as f64)
    });
    (!is_hang).then_some(place)
}

/// At the new end, this is the run of the whole suite by which cases are selected.
pub fn first_failure<'a>(runs: &'a [Run<String>], commit: &str) -> Option<&'a Run<String>> {
    runs.iter()
        .find(|run| run.subject == commit && has_failed(&run.observation))
}

pub fn has_failed(seen: &Observation) -> bool {
    seen.outcomes.iter().any(|it| it.failed() == Some(true))
}

pub fn has_passed(seen: &Observation) -> bool {
    seen.outcomes.contains(&Outcome::Pass)
}

pub fn fails_as(seen: &Observation, wanted: &str) -> bool {
    signature(seen).is_some_and(|own| same_signature(own, wanted))
}

pub fn signature(seen: &Observation) -> Option<&str> {
    match seen.outcomes.last()? {
        Outcome::Fail { signature } => Some(signature),
        _ => None,
    }
}

/// A race may strike another case each time. To follow the cases that it has struck at one end
/// would hide it at every other commit, and make that end look guilty.
fn fails_in_the_same_case(runs: &[&Observation]) -> bool {
    let mut common: Option<BTreeSet<&str>> = None;
    for seen in runs.iter().filter(|seen| !seen.failed_cases.is_empty()) {
        let names = BTreeSet::from_iter(seen.failed_cases.iter().map(|case| &*case.name));
        common = Some(common.map_or(names.clone(), |common| &common & &names));
    }
    common.is_none_or(|common| !common.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a hang is sought, and whether the first run counts, if it was ended after a minute.
    fn after_a_silent_minute(old_end: Outcome, silence: u64) -> (bool, bool) {
        let run = |subject: &str, outcome, status, silence| Run {
            run: 0,
            subject: subject.to_owned(),
            observation: Observation {
                log: Some(String::new()),
                status,
                silence,
                ..Observation::of(outcome)
            },
        };
        let reason = String::new();
        let runs = [
            run("new", Outcome::Untestable { reason }, None, 60),
            run("old", old_end, Some(0), silence),
        ];
        let rules = Rules {
            first_hang: Some(0),
            ..Rules::default()
        };
        let judgement = Judgement::new(&runs, rules, &["new".into()], &["old".into()]);
        let outcomes = judgement.outcomes(0, &runs[0].observation);
        (judgement.seeks_hang, !outcomes.is_empty())
    }

    #[test]
    fn a_silent_first_run_is_a_hang_only_beside_a_far_quicker_pass() {
        assert_eq!(after_a_silent_minute(Outcome::Pass, 2), (true, true));
        assert_eq!(after_a_silent_minute(Outcome::Pass, 50), (false, false));
        let failure = Outcome::from_failed(true);
        assert_eq!(after_a_silent_minute(failure, 0), (false, false));
    }
}
