//! The result of `flaky`. Its JSON is a released format.

use serde::Serialize;

use crate::engine::flaky::rate::interval;
use crate::engine::stats::Tally;
use crate::flaky::next_command::NextCommand;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Flaky,
    Fails,
    Passes,
    Inconclusive,
    Aborted,
}

impl Verdict {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Flaky | Self::Fails => 0,
            Self::Passes => 5,
            Self::Inconclusive => 6,
            Self::Aborted => 7,
        }
    }
}

#[derive(Serialize)]
pub struct Flakiness {
    pub schema: u32,
    pub verdict: Verdict,
    pub confidence: f64,
    /// `None` for the user's tree.
    pub commit: Option<String>,
    pub command: String,
    /// Under no condition.
    pub rate: Rate,
    pub conditions: Vec<UnderCondition>,
    pub seed: Option<Seed>,
    /// The commonest first.
    pub signatures: Vec<FailureKind>,
    /// Where a suite is judged, its tests that have failed: the flakiest first.
    pub tests: Vec<FailingTest>,
    pub next: Option<NextCommand>,
    pub next_cost: Option<SearchCost>,
    pub runs: usize,
    pub seconds: f64,
    pub stopped_early: Option<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Rate {
    pub runs: u64,
    pub failures: u64,
    pub low: f64,
    pub high: f64,
}

impl Rate {
    pub fn of(tally: Tally, confidence: f64) -> Self {
        let (low, high) = interval(tally, confidence);
        Self {
            runs: tally.runs(),
            failures: tally.failures,
            low,
            high,
        }
    }

    pub fn share(self) -> f64 {
        self.failures as f64 / self.runs.max(1) as f64
    }
}

#[derive(Serialize)]
pub struct UnderCondition {
    pub name: &'static str,
    #[serde(flatten)]
    pub rate: Rate,
    pub raises: bool,
    /// Whether the runs ended before this was settled.
    pub open: bool,
    /// Of another kind than those under no condition. They count as passes in `rate`.
    pub other_failures: u64,
    pub seconds_per_run: f64,
}

#[derive(Serialize)]
pub struct Seed {
    pub variable: String,
    pub value: String,
}

#[derive(Serialize)]
pub struct FailureKind {
    pub signature: String,
    pub count: u64,
    /// The conditions under which it was seen.
    pub conditions: Vec<&'static str>,
    /// Of its first run.
    pub log: Option<String>,
}

#[derive(Serialize)]
pub struct FailingTest {
    pub name: String,
    /// `flaky`, or `fails` if it has never passed.
    pub verdict: Verdict,
    /// Under no condition.
    #[serde(flatten)]
    pub rate: Rate,
    /// Under all conditions together.
    pub all_failures: u64,
    pub log: Option<String>,
}

#[derive(Serialize)]
pub struct SearchCost {
    /// Those after `--good`, or else a typical number.
    pub commits: u64,
    pub runs: u64,
    /// Without builds.
    pub seconds: f64,
}
