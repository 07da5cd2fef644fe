//! The result of a search for a commit. Its serialized form is the JSON contract.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Found,
    Ambiguous,
    MergeBaseBad,
    Untestable,
    NoChange,
    #[default]
    Inconclusive,
    Aborted,
}

impl Verdict {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Found => 0,
            Self::Ambiguous => 2,
            Self::MergeBaseBad => 3,
            Self::Untestable => 4,
            Self::NoChange => 5,
            Self::Inconclusive => 6,
            Self::Aborted => 7,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub verdict: Verdict,
    /// The confidence that was asked for.
    pub confidence: f64,
    /// Whether single runs were trusted, so that the confidence does not apply.
    pub deterministic: bool,
    pub culprit: Option<Culprit>,
    /// The merges that `--descend` went through, outermost first.
    pub merges: Vec<Merge>,
    /// Likeliest first. For `ambiguous`, every candidate and no other.
    pub candidates: Vec<Candidate>,
    pub rates: Rates,
    /// Every tested or marked commit, oldest first.
    pub commits: Vec<TestedCommit>,
    pub runs: u64,
    pub builds: u64,
    pub seconds: f64,
    pub warnings: Vec<String>,
    /// Sentences that explain the verdict and say what to do next.
    pub notes: Vec<String>,
    pub range: Range,
    /// The probe, quoted for a shell; `None` in a search by hand.
    pub command: Option<String>,
    /// A shell command that shows the failure again.
    pub reproduce: Option<String>,
    /// The probability in equal slices of the range, oldest first.
    pub profile: Vec<f64>,
    /// How the search closed in: at most a few hundred of its runs, in order.
    pub steps: Vec<Step>,
    pub failing_log: Option<LogSample>,
    pub passing_log: Option<LogSample>,
    /// The commit to test next, in a search by hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<CommitSummary>,
    /// What was tried after the verdict to explain it.
    pub explanation: Vec<Experiment>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub old: Vec<String>,
    pub new: String,
    /// Whether the search is for a fix, not a regression.
    pub fix: bool,
    pub suspects: usize,
    /// What `git bisect` calls the new side in the session that was adopted.
    pub term: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitSummary {
    pub id: String,
    pub subject: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    pub id: String,
    pub subject: String,
    /// `Name <address>`.
    pub author: String,
    /// RFC 3339, in the author's time zone.
    pub date: String,
    pub pull_request: Option<u64>,
    pub pull_request_url: Option<String>,
    pub url: Option<String>,
    pub body: String,
    pub parents: Vec<String>,
    /// Against the first parent, as `git show --stat` prints it.
    pub diffstat: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub id: String,
    pub subject: String,
    pub pull_request: Option<u64>,
    pub pull_request_url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub id: String,
    pub subject: String,
    pub probability: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub old: Rate,
    pub new: Rate,
}

/// The runs on one side of the change, and an interval for its failure rate at the confidence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub runs: u64,
    pub failures: u64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Good,
    Bad,
    Skip,
    #[default]
    Undecided,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestedCommit {
    pub id: String,
    /// Runs that passed or failed, and runs that were untestable.
    pub runs: u64,
    pub failures: u64,
    pub skips: u64,
    pub mark: Mark,
    pub subject: String,
    /// Where it lies along the range, from 0 (the old end) to 1 (the new end).
    pub position: f64,
    pub skip_reason: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// How many runs had finished.
    pub runs: u64,
    /// Where the tested commit lies along the range, from 0 to 1.
    pub position: f64,
    /// `None` if it was untestable.
    pub failed: Option<bool>,
    pub suspects_left: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogSample {
    pub commit: String,
    pub run: u64,
    /// The head and tail of the output.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    /// `revert`, `reduce`, `locate` or `logs`.
    pub step: String,
    pub hypothesis: String,
    pub experiment: String,
    pub result: String,
    /// False if the step could not run; `result` then says why.
    pub ran: bool,
    /// Preformatted evidence: a patch, or ranked lines.
    pub detail: Option<String>,
}
