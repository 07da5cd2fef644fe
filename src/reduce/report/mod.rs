//! The result of a reduction. Its serialized form is the JSON contract.

mod render;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::engine::reduce::Selection;
use crate::output::numbers::{duration, exact_percent, percent};
use crate::text::count;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Minimal,
    NotReproduced,
    #[default]
    Inconclusive,
    Aborted,
}

impl Verdict {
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
    pub verdict: Verdict,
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
    pub input_runs: Runs,
    pub result_runs: Runs,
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
pub struct Runs {
    pub runs: u64,
    pub failures: u64,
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
            rows: rows.take(render::SHOWN_IN_REPORTS).collect(),
        }
    }
}

impl Reduction {
    fn headline(&self) -> String {
        let (input, original) = (&self.input, count(self.original, self.unit));
        match self.verdict {
            Verdict::Minimal if self.minimal == self.original => {
                format!("Reduced {input}: {} of {original} needed", self.minimal)
            }
            Verdict::Minimal => format!("Reduced {input} from {original} to {}", self.minimal),
            Verdict::NotReproduced => format!("The failure was not reproduced with {input}"),
            Verdict::Inconclusive => format!(
                "Not finished: {} of {original} left in {input}",
                self.minimal
            ),
            Verdict::Aborted => format!("Aborted: {} of {original} left in {input}", self.minimal),
        }
    }

    /// What was seen, as labels and their values.
    fn facts(&self) -> Vec<(&'static str, String)> {
        let tally = |seen: Runs| format!("{} of {} failed", seen.failures, count(seen.runs, "run"));
        let mut facts = Vec::new();
        facts.extend(
            self.signature
                .clone()
                .map(|signature| ("Failure", signature)),
        );
        for other in &self.other_failures {
            facts.push((
                "Turned down",
                format!("{} ({})", other.signature, count(other.runs, "run")),
            ));
        }
        for (label, seen) in [("Input", self.input_runs), ("Result", self.result_runs)] {
            facts.extend((seen.runs > 0).then(|| (label, tally(seen))));
        }
        if self.verdict == Verdict::Minimal && self.minimal > 0 {
            let assurance = match self.confidence {
                Some(confidence) => format!("at {} confidence", exact_percent(confidence)),
                None => "if the probe is steady".into(),
            };
            facts.push(("Minimal", format!("nothing more can go alone, {assurance}")));
        }
        let (runs, hits) = (count(self.runs, "run"), count(self.cache_hits, "cache hit"));
        facts.push((
            "Cost",
            format!("{runs} and {hits} in {}", duration(self.seconds)),
        ));
        facts.extend(self.out.clone().map(|out| ("Written to", out)));
        facts
    }

    fn figures(&self) -> Vec<(String, String)> {
        let runs = if self.unit == "event" {
            "replays"
        } else {
            "runs"
        };
        vec![
            (
                format!("{} → {}", self.original, self.minimal),
                format!("{}s", self.unit),
            ),
            (percent(self.reduction), "reduction".into()),
            (self.runs.to_string(), runs.into()),
            (self.cache_hits.to_string(), "cache hits".into()),
            (percent(self.failure_rate), "failure rate".into()),
        ]
    }
}
