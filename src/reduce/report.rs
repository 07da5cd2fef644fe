//! The result of a reduction. Its serialized form is the JSON contract.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::engine::reduce::Selection;
use crate::engine::stats::Tally;

/// A report shows so many rows or lines of what is left. An unfinished reduction can have millions.
pub const MOST_ROWS: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReductionVerdict {
    Minimal,
    NotReproduced,
    #[default]
    Inconclusive,
    Aborted,
}

impl ReductionVerdict {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Minimal => 0,
            Self::NotReproduced => 5,
            Self::Inconclusive => 6,
            Self::Aborted => 7,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Reduction {
    pub schema: u32,
    pub verdict: ReductionVerdict,
    /// What `original` and `minimal` count.
    pub unit: &'static str,
    pub original: usize,
    pub minimal: usize,
    /// The share of the units that is gone.
    pub reduction: f64,
    /// Line numbers, paths, hunks, keys or event ids.
    pub kept: Kept,
    pub runs: u64,
    pub builds: u64,
    pub cache_hits: u64,
    /// Over the runs of the input and of the result.
    pub failure_rate: f64,
    pub input_runs: FailureCount,
    pub result_runs: FailureCount,
    /// `None` if single runs were trusted.
    pub confidence: Option<f64>,
    /// The failure that was held on to.
    pub signature: Option<String>,
    /// The commonest failures that were not taken for the bug.
    pub other_failures: Vec<OtherFailure>,
    pub input: String,
    /// Where the result was written, if it was.
    pub out: Option<String>,
    pub command: Option<String>,
    pub seconds: f64,
    pub warnings: Vec<String>,
    /// Sentences that explain the verdict and say what to do next.
    pub notes: Vec<String>,
    /// The fields of one kind of reduction.
    #[serde(flatten)]
    pub details: Map<String, Value>,
    #[serde(skip)]
    pub listing: Listing,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct FailureCount {
    pub runs: u64,
    pub failures: u64,
}

impl FailureCount {
    pub fn of(seen: Tally) -> Self {
        Self {
            runs: seen.runs(),
            failures: seen.failures,
        }
    }

    pub fn rate(self) -> f64 {
        self.failures as f64 / self.runs.max(1) as f64
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct OtherFailure {
    pub signature: String,
    pub runs: u64,
}

#[derive(Clone, Debug, Default)]
pub enum Kept {
    #[default]
    Nothing,
    /// As ranges, because an unfinished reduction can have millions.
    Lines(Selection),
    Items(Vec<Value>),
}

impl Serialize for Kept {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nothing => serializer.collect_seq([(); 0]),
            Self::Lines(lines) => serializer.collect_seq(lines.iter()),
            Self::Items(items) => serializer.collect_seq(items),
        }
    }
}

/// What is left, for people.
#[derive(Clone, Debug, Default)]
pub enum Listing {
    #[default]
    Nothing,
    Table {
        columns: Vec<&'static str>,
        /// The first of `length` rows.
        rows: Vec<Vec<String>>,
        length: usize,
    },
    Patch(String),
}

impl Listing {
    pub fn table(
        columns: &[&'static str],
        rows: impl ExactSizeIterator<Item = Vec<String>>,
    ) -> Self {
        Self::Table {
            columns: columns.into(),
            length: rows.len(),
            rows: rows.take(MOST_ROWS).collect(),
        }
    }
}
