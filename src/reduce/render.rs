//! A reduction as people read it.

use super::report::{Listing, MOST_ROWS, Reduction, ReductionVerdict};
use crate::output::junit::{Case, Status, Suite};
use crate::output::numbers::{duration, exact_percent, percent};
use crate::output::{Block, Document, Format, Render, json};
use crate::text::count;

/// So many rows or lines of what is left fit a terminal.
const SHOWN_AS_TEXT: usize = 40;

impl Render for Reduction {
    fn json(&self) -> String {
        json::render(self)
    }

    fn document(&self, format: Format) -> Document {
        let mut document = Document::new(self.headline());
        let is_page = format == Format::Html;
        document.badge = serde_json::json!(self.verdict).as_str().map(Into::into);
        document.add(Block::Figures(self.figures()));
        if is_page && !matches!(self.listing, Listing::Nothing) {
            let is_trace = self.unit == "event";
            document.heading(if is_trace {
                "Critical events"
            } else {
                "What is left"
            });
        }
        let limit = if format == Format::Text {
            SHOWN_AS_TEXT
        } else {
            MOST_ROWS
        };
        match &self.listing {
            Listing::Nothing => {}
            Listing::Patch(patch) => document.code(patch, "diff", limit),
            Listing::Table {
                columns,
                rows,
                length,
            } => {
                document.table(columns, rows.iter().take(limit).cloned(), limit);
                if *length > limit {
                    document.add(Block::Caption(format!("… and {} more", length - limit)));
                }
            }
        }
        if is_page {
            document.heading("Evidence");
        }
        document.facts(self.facts());
        document.warnings(&self.warnings);
        document.paragraphs(&self.notes);
        if is_page && let Some(command) = self.command.clone() {
            document.heading("Probe");
            document.add(Block::Code(command, "sh"));
        }
        document
    }

    fn junit(&self) -> Vec<Suite> {
        let verdict = Case {
            name: "verdict".into(),
            status: match self.verdict {
                ReductionVerdict::Minimal => Status::Failed,
                ReductionVerdict::NotReproduced => Status::Passed,
                ReductionVerdict::Inconclusive => Status::Skipped,
                ReductionVerdict::Aborted => Status::Error,
            },
            message: self.headline(),
            details: self.render(Format::Text),
        };
        vec![Suite {
            name: "git-culprit.reduce".into(),
            seconds: self.seconds,
            properties: vec![
                ("original", self.original.to_string()),
                ("minimal", self.minimal.to_string()),
                ("runs", self.runs.to_string()),
            ],
            cases: vec![verdict],
        }]
    }
}

impl Reduction {
    fn headline(&self) -> String {
        let (input, original) = (&self.input, count(self.original, self.unit));
        match self.verdict {
            ReductionVerdict::Minimal if self.minimal == self.original => {
                format!("Reduced {input}: {} of {original} needed", self.minimal)
            }
            ReductionVerdict::Minimal => {
                format!("Reduced {input} from {original} to {}", self.minimal)
            }
            ReductionVerdict::NotReproduced => {
                format!("The failure was not reproduced with {input}")
            }
            ReductionVerdict::Inconclusive => format!(
                "Not finished: {} of {original} left in {input}",
                self.minimal
            ),
            ReductionVerdict::Aborted => {
                format!("Aborted: {} of {original} left in {input}", self.minimal)
            }
        }
    }

    /// What was seen, as labels and their values.
    fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::from_iter(self.signature.clone().map(|it| ("Failure", it)));
        for other in &self.other_failures {
            facts.push((
                "Turned down",
                format!("{} ({})", other.signature, count(other.runs, "run")),
            ));
        }
        for (label, seen) in [("Input", self.input_runs), ("Result", self.result_runs)] {
            if seen.runs > 0 {
                let runs = count(seen.runs, "run");
                facts.push((label, format!("{} of {runs} failed", seen.failures)));
            }
        }
        if self.verdict == ReductionVerdict::Minimal && self.minimal > 0 {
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
