//! What the journal holds of a run beside its result. Every field here is a released format.

use serde::{Deserialize, Serialize};

use crate::engine::bisect::{
    Bet, Commits, FollowUp, Index, Pair, Purpose, Reason, Stretch, TestResults, Tossed, Trial,
};
use crate::engine::confirm::{Guess, Toss};
use crate::journal::Run;

/// Finds a commit of the range by its id.
pub type Find<'a> = &'a dyn Fn(&str) -> Option<Index>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredTrial {
    #[serde(flatten)]
    pub run: Run<String>,
    #[serde(default)]
    purpose: StoredPurpose,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toss: Option<StoredToss>,
    /// Whether the probe was asked only for the open tests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    narrowed: bool,
    /// Tests by their place in the `tests` events: stretches that passed, and each failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    passed: Vec<(u32, u32)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    failed: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredPurpose {
    #[default]
    Explore,
    Check,
    Confirm,
}

impl StoredTrial {
    pub fn new(run: Run<String>, trial: Trial, tests: TestResults, commits: &Commits) -> Self {
        Self {
            run,
            purpose: match &trial.purpose {
                Purpose::Explore => StoredPurpose::Explore,
                Purpose::Check => StoredPurpose::Check,
                Purpose::Confirm(_) => StoredPurpose::Confirm,
            },
            toss: trial
                .tossed()
                .map(|tossed| StoredToss::new(tossed, commits)),
            narrowed: trial.narrowed,
            passed: tests.passed,
            failed: tests.failed,
        }
    }

    /// `None` if its commit is not in the range.
    pub fn trial(&self, find: Find) -> Option<Trial> {
        let purpose = match self.purpose {
            StoredPurpose::Check => Purpose::Check,
            _ => purpose_of(self.toss.as_ref(), find),
        };
        Some(Trial {
            narrowed: self.narrowed,
            ..Trial::new(find(&self.run.subject)?, purpose)
        })
    }

    pub fn tests(&self) -> TestResults {
        TestResults {
            passed: self.passed.clone(),
            failed: self.failed.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredToss {
    pub commit: String,
    parent: String,
    number: u64,
    on_commit: bool,
    /// The chance that the coin gave the commit, in quarters.
    quarters: u8,
    length: u32,
    warm_up: bool,
    own_build: bool,
    /// Journal 2 has none, so its tosses count as evidence only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bets: Vec<StoredBet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct StoredBet {
    /// One of the tests that it is for, and how many there are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tests: Option<(String, usize)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    fix: bool,
    experiment: u64,
    /// As a share of the allowed error.
    stake: f64,
    /// The chance of a failure that was expected on each side, or with `spread`, the number. A
    /// number is on the scale of the search: its logarithm, with the change that is sought a rise.
    parent: f64,
    commit: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spread: Option<f64>,
}

impl From<&Bet> for StoredBet {
    fn from(bet: &Bet) -> Self {
        let (parent, commit, spread) = match bet.guess {
            Guess::Rates { control, subject } => (control, subject, None),
            Guess::Values {
                control,
                subject,
                spread,
            } => (control, subject, Some(spread)),
        };
        Self {
            tests: bet.tests.clone(),
            fix: bet.fix,
            experiment: bet.experiment,
            stake: bet.stake,
            parent,
            commit,
            spread,
        }
    }
}

impl From<&StoredBet> for Bet {
    fn from(stored: &StoredBet) -> Self {
        let (control, subject) = (stored.parent, stored.commit);
        Self {
            tests: stored.tests.clone(),
            fix: stored.fix,
            experiment: stored.experiment,
            stake: stored.stake.clamp(0.0, 1.0),
            guess: match stored.spread {
                None => Guess::Rates { control, subject },
                Some(spread) => Guess::Values {
                    control,
                    subject,
                    spread,
                },
            },
        }
    }
}

impl StoredToss {
    pub fn new(tossed: &Tossed, commits: &Commits) -> Self {
        let (pair, toss) = (tossed.pair, tossed.toss);
        Self {
            commit: commits.id(pair.commit),
            parent: commits.id(pair.parent),
            number: toss.number,
            on_commit: toss.on_subject,
            quarters: toss.quarters,
            length: toss.length,
            warm_up: toss.warm_up,
            own_build: tossed.own_build,
            bets: tossed.bets.iter().map(StoredBet::from).collect(),
        }
    }
}

pub fn purpose_of(toss: Option<&StoredToss>, find: Find) -> Purpose {
    let tossed = toss.and_then(|it| {
        Some(Tossed {
            pair: Pair {
                commit: find(&it.commit)?,
                parent: find(&it.parent)?,
            },
            toss: Toss {
                number: it.number,
                on_subject: it.on_commit,
                quarters: it.quarters,
                length: it.length,
                warm_up: it.warm_up,
            },
            own_build: it.own_build,
            bets: it.bets.iter().map(Bet::from).collect(),
        })
    });
    tossed.map_or(Purpose::Explore, Purpose::Confirm)
}

/// A further search of a part of the range.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredFollowUp {
    reason: StoredReason,
    old: Option<String>,
    new: String,
    fix: bool,
    min_rate: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredReason {
    Revert,
    OtherFailure,
    OwnFailure,
    EarlierStep,
    AllSteps,
}

impl StoredFollowUp {
    pub fn new(follow_up: FollowUp, tests: Vec<String>, commits: &Commits) -> Self {
        Self {
            reason: match follow_up.reason {
                Reason::Undone => StoredReason::Revert,
                Reason::OtherFailure => StoredReason::OtherFailure,
                Reason::OwnFailure => StoredReason::OwnFailure,
                Reason::EarlierStep => StoredReason::EarlierStep,
                Reason::AllSteps => StoredReason::AllSteps,
            },
            old: follow_up.stretch.old.map(|old| commits.id(old)),
            new: commits.id(follow_up.stretch.new),
            fix: follow_up.fix,
            min_rate: follow_up.min_rate,
            tests,
        }
    }

    pub fn follow_up(&self, find: Find) -> Option<FollowUp> {
        let old = match &self.old {
            Some(old) => Some(find(old)?),
            None => None,
        };
        Some(FollowUp {
            reason: match self.reason {
                StoredReason::Revert => Reason::Undone,
                StoredReason::OtherFailure => Reason::OtherFailure,
                StoredReason::OwnFailure => Reason::OwnFailure,
                StoredReason::EarlierStep => Reason::EarlierStep,
                StoredReason::AllSteps => Reason::AllSteps,
            },
            stretch: Stretch {
                old,
                new: find(&self.new)?,
            },
            fix: self.fix,
            min_rate: self.min_rate,
        })
    }
}
