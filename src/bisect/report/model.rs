//! The result of a search for a commit. Its serialized form is the JSON contract.

use serde::{Deserialize, Serialize};

pub use crate::output::ui::CommitSummary;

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

/// A finished search is stored in this form too, so a new field here or below needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub schema: u32,
    pub verdict: Verdict,
    /// The confidence that was asked for.
    pub confidence: f64,
    /// Whether single runs were trusted, so that the confidence does not apply.
    pub deterministic: bool,
    pub culprit: Option<Culprit>,
    /// The experiment that the culprit won. `None` with `--confirm off`.
    pub confirmation: Option<Confirmation>,
    /// Every blamed commit, oldest first.
    pub culprits: Vec<Blame>,
    /// A verdict for each test, where several are judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Vec<TestVerdict>>,
    /// Set where a number is searched.
    pub metric: Option<Metric>,
    /// Why the search stopped before the runs gave its confidence.
    pub stopped_early: Option<String>,
    /// The oldest commit that is known to fail like the new end, where the test did not pass before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fails_from: Option<String>,
    /// A sentence for each thing that was adapted to the project without being asked.
    pub adapted: Vec<String>,
    /// The merges that `--descend` went through, outermost first.
    pub merges: Vec<Merge>,
    /// Likeliest first. For `ambiguous`, every candidate and no other.
    pub candidates: Vec<Candidate>,
    pub rates: Rates,
    /// Every tested or marked commit, oldest first.
    pub commits: Vec<TestedCommit>,
    pub runs: u64,
    /// How many of `runs` were made by `--explain`.
    pub explaining_runs: u64,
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
    pub searched: Searched,
    /// What `--descend` found in the culprit. `None` if its own code is the cause.
    pub inside: Option<Inside>,
    /// What `deps` blames, and the line that keeps the first of them at a good release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packages: Option<Vec<Package>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
    /// How many of `runs` were made in other searches than the one that the rest describes: inside
    /// the culprit, or on the way to a package.
    pub further_runs: u64,
    /// Whether the engine asks for no more runs. Only a result without a verdict needs it, and
    /// those are not stored.
    #[serde(skip)]
    pub is_over: bool,
    /// How many commits have had a run, those too that were tried on the way to the range.
    #[serde(skip)]
    pub commits_run: usize,
    /// The culprit's patch, for a page. It is read from the repository each time.
    #[serde(skip)]
    pub diff: Option<Diff>,
}

impl Report {
    /// Whether the runs on one side of the change all failed, and those on the other all passed.
    pub fn is_steady(&self) -> bool {
        let (mut passing, mut failing) = (&self.rates.old, &self.rates.new);
        if self.range.fix {
            std::mem::swap(&mut passing, &mut failing);
        }
        self.metric.is_none() && passing.failures == 0 && failing.failures == failing.runs
    }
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
pub struct Culprit {
    pub id: String,
    pub subject: String,
    /// `Name <address>`.
    pub author: String,
    /// RFC 3339, in the author's time zone.
    pub date: String,
    /// Its own, or that of the merge which brought it in. `None` for a batch.
    pub pull_request: Option<u64>,
    pub pull_request_url: Option<String>,
    /// That one, or all those of a batch.
    pub pull_requests: Vec<u64>,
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
    /// Its measurements, where a number is searched.
    pub values: Vec<f64>,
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
    /// When it began, from the start of the first run.
    pub seconds: f64,
    pub value: Option<f64>,
    /// For a confirming run, the side that the coin gave it.
    pub toss: Option<TossedSide>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogSample {
    pub commit: String,
    pub run: u64,
    #[serde(skip)]
    pub status: Option<i32>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TossedSide {
    Commit,
    Parent,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    pub kind: ConfirmationKind,
    pub tosses: u64,
    pub culprit: Runs,
    /// The parents of a merge count together.
    pub parent: Runs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConfirmationKind {
    /// Holds against outages, bursts, drift and a bad worker.
    #[default]
    Runs,
    /// Holds against those, and against builds that differ by luck.
    Builds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runs {
    pub runs: u64,
    pub failures: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    #[default]
    Regression,
    Fix,
}

/// One of the blamed commits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    #[serde(flatten)]
    pub commit: Culprit,
    pub direction: Direction,
    pub confidence: f64,
    /// The tests that change here. Empty unless several are judged.
    pub tests: Vec<String>,
    pub confirmation: Option<Confirmation>,
    /// The runs just before and after this step; of its first test, if it has several.
    pub rates: Rates,
    pub metric: Option<Metric>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestVerdict {
    pub name: String,
    pub verdict: Verdict,
    /// A full id.
    pub culprit: Option<String>,
    pub candidates: Vec<Candidate>,
    /// What else there is to say, such as that the test is new or was flaky all along.
    pub note: Option<String>,
    /// Its runs at each entry of `commits`, in their order.
    pub commits: Vec<Runs>,
}

/// A number on both sides of a step; at the two ends, if no commit is blamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// `s`, `B`, the probe's own word, or nothing.
    pub unit: String,
    pub higher_is_better: bool,
    pub parent: Level,
    pub culprit: Level,
    /// The culprit's median over the parent's, and an interval for it at the confidence. `None`
    /// unless both are above zero.
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The share of the difference between the oldest and the newest measured commit that this
    /// step makes.
    pub share: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub runs: u64,
    pub median: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diff {
    pub text: String,
    /// Says where it was cut, if it was.
    pub cut: Option<String>,
}

/// What the ids of a result name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Searched {
    #[default]
    Commits,
    /// The lines of `--over`.
    Lines,
    /// Releases of packages, as `markupsafe 2.1.0`.
    Releases,
    /// The parts of one commit, while `--descend` chooses among them.
    Changes,
}

/// What `--descend` found in a culprit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inside {
    pub kind: InsideKind,
    /// Of the submodule or the lock file, from the top.
    pub path: String,
    pub verdict: Verdict,
    /// The submodule's commit.
    pub culprit: Option<Culprit>,
    pub packages: Vec<Package>,
    /// The line that keeps the first of the packages at a good release.
    pub pin: Option<String>,
    /// Set where the verdict names no culprit.
    pub candidates: Vec<Candidate>,
    pub confirmation: Option<Confirmation>,
    pub metric: Option<Metric>,
    /// What speaks for it, in sentences.
    pub evidence: Vec<String>,
    /// What was found in the submodule's commit in turn.
    pub inside: Option<Box<Inside>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InsideKind {
    #[default]
    Submodule,
    Packages,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    /// `None` if the package is new.
    pub last_good: Option<String>,
    /// `None` if the package is gone.
    pub first_bad: Option<String>,
    /// The packages that need it, directly or through others.
    pub required_by: Vec<String>,
}

/// What going inside the culprit adds to a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Descent {
    pub inside: Option<Inside>,
    /// The verdict of the whole, if a budget, a signal or the probe stopped the search inside.
    pub unfinished: Option<Verdict>,
    pub runs: u64,
    pub builds: u64,
    pub seconds: f64,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}
