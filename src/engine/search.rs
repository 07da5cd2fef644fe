//! What every search has in common: it proposes trials and observes outcomes, and runs nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What one run showed. "Good" and "bad" are conclusions, never outcomes. Journals store this form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    Pass,
    Fail {
        /// The kind of failure, with numbers, paths and data left out. Empty if unknown.
        #[serde(default)]
        signature: String,
    },
    Untestable {
        #[serde(default)]
        reason: String,
    },
}

impl Outcome {
    /// `None` if the run was untestable.
    pub fn failed(&self) -> Option<bool> {
        match self {
            Self::Pass => Some(false),
            Self::Fail { .. } => Some(true),
            Self::Untestable { .. } => None,
        }
    }

    /// A pass, or a failure of which nothing more is known.
    pub fn from_failed(failed: bool) -> Self {
        if failed {
            Self::Fail {
                signature: String::new(),
            }
        } else {
            Self::Pass
        }
    }
}

/// The number that one run gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// Finite. Times are in seconds and sizes in bytes, whatever the probe wrote.
    pub value: f64,
    /// `s`, `B`, the probe's own word, or nothing.
    pub unit: String,
}

/// What one run showed of one test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub name: String,
    /// One entry, unless the runner ran the test again.
    pub outcomes: Vec<Outcome>,
}

/// A case that the runner's own output says has failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FailedCase {
    /// Without times, numbering and the file's path, so that it is the same at each commit.
    pub name: String,
    /// The kind of error, and the line of the test that met it. Empty if the output does not tell.
    pub error: String,
    /// The file or the package that holds it, since another may have a case of the same name. Empty
    /// if that is not known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub file: String,
}

impl FailedCase {
    pub fn may_be_in(&self, file: &str) -> bool {
        self.file == file || self.file.is_empty() || file.is_empty()
    }

    pub fn is_same_case(&self, other: &Self) -> bool {
        self.name == other.name && self.may_be_in(&other.file)
    }

    /// Whether one of `others` is this case, with this error.
    pub fn is_among<'a>(&self, others: impl IntoIterator<Item = &'a Self>) -> bool {
        others
            .into_iter()
            .any(|it| self.is_same_case(it) && self.error == it.error)
    }
}

/// How far a run came, as its output tells. Each tells more than the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    /// The run was judged by something else, such as `--match`, a report or a timeout.
    #[default]
    Unread,
    /// A case that is not named as failed may not have run.
    Unknown,
    /// Only the last case failed, so the runner may have stopped there.
    FirstFailure,
    /// The runner came to its end, and named every case that failed.
    AllCases,
}

/// One finished trial: its outcomes, what it cost, and where its output is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observation {
    /// One entry, unless a test report holds reruns.
    pub outcomes: Vec<Outcome>,
    /// Set where a number is searched and the outcome is a pass.
    pub measurement: Option<Measurement>,
    /// Where several tests are judged, those that the report holds.
    pub tests: Vec<TestResult>,
    /// Sorted by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_cases: Vec<FailedCase>,
    /// The files, packages and fixtures whose cases could not run. `reach` is about all the others.
    pub broken_parts: Vec<String>,
    pub reach: Reach,
    /// For each test that the user named, the one in the report that it was taken for.
    pub test_ids: BTreeMap<String, String>,
    /// The names of the conditions that it ran under, such as `load`.
    pub conditions: Vec<String>,
    /// The number of the run that checked out and built what this one tested.
    pub build: u64,
    /// Whether it was made in a folder that held nothing of an earlier commit.
    pub clean: bool,
    /// Whether the runner was asked for the failing cases alone.
    pub selected: bool,
    /// In which of the checkout's ways the tests were carried to it.
    pub way: usize,
    pub worker: usize,
    /// The host that a launched worker runs on.
    pub machine: Option<String>,
    /// Starts of the probe: 0 when the build failed, 2 when a status had to be checked.
    pub probe_starts: u32,
    /// Changes of checkout: 0 for a repeat.
    pub checkouts: u32,
    /// Seconds since the Unix epoch.
    pub started: f64,
    pub checkout_seconds: f64,
    pub build_seconds: f64,
    pub probe_seconds: f64,
    /// The most whole seconds on end in which the probe printed nothing.
    pub silence: u64,
    /// The probe's exit status; 128 + N for signal N.
    pub status: Option<i32>,
    /// The name of the output file in the search's log folder.
    pub log: Option<String>,
    /// Things that the user should be told, once each.
    pub warnings: Vec<String>,
}

impl Observation {
    /// One start of the probe, with no cost recorded.
    pub fn of(outcome: Outcome) -> Self {
        Self {
            outcomes: vec![outcome],
            probe_starts: 1,
            ..Self::default()
        }
    }

    /// Whether the probe was ended at its time limit, whatever that counts as.
    pub fn timed_out(&self) -> bool {
        self.probe_starts > 0 && self.log.is_some() && self.status.is_none()
    }

    /// Whether this case failed, with whatever error.
    pub fn fails_in(&self, case: &FailedCase) -> bool {
        self.failed_cases.iter().any(|it| it.is_same_case(case))
    }

    /// Whether the status is one that a shell gives for a command that is missing or not executable.
    pub fn lacks_its_command(&self) -> bool {
        matches!(self.status, Some(126 | 127))
    }

    pub fn seconds(&self) -> f64 {
        self.checkout_seconds + self.build_seconds + self.probe_seconds
    }
}

/// A free worker's request for its next trial.
pub struct Request<'a, Subject> {
    pub worker: usize,
    pub machine: Option<&'a str>,
    /// The subject that this worker ran last, and so has checked out and built.
    pub current: Option<&'a Subject>,
    /// Trials that other workers are running.
    pub pending: &'a [Subject],
    /// How many workers there are, this one included.
    pub workers: usize,
}

pub trait Search {
    /// What a trial tests: a commit, or a selection of units.
    type Subject: Clone;

    /// The next trial for a free worker, or `None` to leave it idle until the next observation.
    /// The search is over when every worker is idle.
    fn propose(&mut self, request: &Request<'_, Self::Subject>) -> Option<Self::Subject>;

    /// Takes in a result. Results come in any order, and on a resumed search without having been
    /// proposed.
    fn observe(&mut self, subject: &Self::Subject, observation: &Observation);
}
