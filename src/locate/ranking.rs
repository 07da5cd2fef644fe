//! The result of `locate`. Its serialized form is the JSON contract.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Counts, Formula};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Ranking {
    pub formula: Formula,
    pub passed: u64,
    pub failed: u64,
    /// Best first.
    pub suspects: Vec<Suspect>,
    /// Log events that failing runs lack. Their counts are of the runs that lack them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Suspect>,
    pub warnings: Vec<String>,
}

/// A line of source, or something in the logs with the first place where it stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Suspect {
    pub file: String,
    pub line: u32,
    pub score: f64,
    /// The first and last place that suspects of this score take up, from 1.
    pub rank_best: usize,
    pub rank_worst: usize,
    #[serde(flatten)]
    pub counts: Counts,
    /// Empty if the source was not found.
    pub text: String,
    pub kind: SuspectKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<FailedSpan>,
}

/// Log evidence of one score is listed in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SuspectKind {
    #[default]
    Line,
    FailedSpan,
    Event,
    Span,
    Field,
}

impl SuspectKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Line => "line",
            Self::FailedSpan => "failed span",
            Self::Event => "event",
            Self::Span => "span",
            Self::Field => "field",
        }
    }
}

/// One occurrence of a span with an error status.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FailedSpan {
    /// Outermost first.
    pub parents: Vec<String>,
    pub attributes: BTreeMap<String, String>,
    pub message: String,
}

/// Sorts by score, then by the key beside each suspect. Suspects that tie share their ranks.
pub fn in_order<Key: Ord>(mut suspects: Vec<(Suspect, Key)>) -> Vec<Suspect> {
    suspects.sort_by(|(a, a_key), (b, b_key)| {
        let by_score = b.score.total_cmp(&a.score);
        by_score.then_with(|| a_key.cmp(b_key))
    });
    let mut suspects: Vec<Suspect> = suspects.into_iter().map(|(suspect, _)| suspect).collect();
    let mut before = 0;
    for tie in suspects.chunk_by_mut(|a, b| a.score == b.score) {
        let ranks = (before + 1, before + tie.len());
        for suspect in tie {
            (suspect.rank_best, suspect.rank_worst) = ranks;
        }
        before = ranks.1;
    }
    suspects
}
