//! What the journal holds of a run beside its result. Every field here is a released format.

use serde::{Deserialize, Serialize};

use crate::engine::bisect::{
    Commits, FollowUp, Index, Pair, Purpose, Reason, Stretch, TestResults, Tossed, Trial,
};
use crate::engine::confirm::Toss;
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
            purpose: match trial.purpose {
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
}

impl StoredToss {
    pub fn new(
        Tossed {
            pair,
            toss,
            own_build,
        }: Tossed,
        commits: &Commits,
    ) -> Self {
        Self {
            commit: commits.id(pair.commit),
            parent: commits.id(pair.parent),
            number: toss.number,
            on_commit: toss.on_subject,
            quarters: toss.quarters,
            length: toss.length,
            warm_up: toss.warm_up,
            own_build,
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
    EarlierStep,
    AllSteps,
}

impl StoredFollowUp {
    pub fn new(follow_up: FollowUp, tests: Vec<String>, commits: &Commits) -> Self {
        Self {
            reason: match follow_up.reason {
                Reason::Revert => StoredReason::Revert,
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
                StoredReason::Revert => Reason::Revert,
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
