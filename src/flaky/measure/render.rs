//! The result of `flaky`, for people.

use super::result::{FailingTest, Flakiness, Rate, UnderCondition, Verdict};
use crate::output::junit::{Case, Status, Suite};
use crate::output::numbers::{duration, exact_percent, percent, quantity};
use crate::output::{Block, Cell, Document, Format, Render, json};
use crate::text::{count, short_id};

impl Flakiness {
    fn headline(&self) -> String {
        let Rate { failures, runs, .. } = self.rate;
        let runs = count(runs, "run");
        let tests = self
            .tests
            .iter()
            .filter(|test| test.verdict == self.verdict)
            .count();
        match self.verdict {
            Verdict::Flaky if !self.tests.is_empty() => {
                format!("Found {}", count(tests, "flaky test"))
            }
            Verdict::Flaky if failures == 0 => {
                format!("Flaky under a condition: without one, none of {runs} failed")
            }
            Verdict::Flaky => format!("Flaky: {failures} of {runs} failed"),
            Verdict::Fails if !self.tests.is_empty() => {
                format!("Not flaky: {} failed every time", count(tests, "test"))
            }
            Verdict::Fails => format!("Not flaky: it failed in all {runs}"),
            Verdict::Passes => format!("It passes: none of {} failed", count(self.runs, "run")),
            Verdict::Inconclusive => format!("Inconclusive: {failures} of {runs} failed"),
            Verdict::Aborted => format!("Aborted after {}", count(self.runs, "run")),
        }
    }

    fn facts(&self) -> Vec<(&'static str, Cell)> {
        let mut facts = vec![("Probe", Cell::code(&self.command))];
        if let Some(id) = &self.commit {
            facts.push(("Commit", Cell::code(short_id(id))));
        }
        // Tests that always fail are left out of a suite's rate.
        if self.rate.runs > 0 && (self.tests.is_empty() || self.verdict == Verdict::Flaky) {
            let (share, confidence) = (percent(self.rate.share()), exact_percent(self.confidence));
            let (low, high) = (percent(self.rate.low), percent(self.rate.high));
            let rate = format!("{share} (from {low} to {high}, at {confidence} confidence)");
            facts.push(("Failure rate", rate.into()));
        }
        let spent = format!("{}, {}", count(self.runs, "run"), duration(self.seconds));
        facts.push(("Spent", spent.into()));
        facts
    }

    fn add_next(&self, document: &mut Document) {
        let Some((next, cost)) = self.next.as_ref().zip(self.next_cost.as_ref()) else {
            return;
        };
        document.heading("To find the commit");
        document.add(Block::Code(next.line(), "sh"));
        document.paragraphs([format!(
            "For {}, expect about {} and {}, plus builds.",
            count(cost.commits, "commit"),
            count(cost.runs, "run"),
            duration(cost.seconds)
        )]);
    }
}

fn rate_cells(rate: Rate) -> [Cell; 3] {
    let interval = format!("{}–{}", percent(rate.low), percent(rate.high));
    [rate.runs.to_string(), rate.failures.to_string(), interval].map(Cell::from)
}

fn condition_row(under: &UnderCondition) -> Vec<Cell> {
    let mut effect = String::from(match (under.raises, under.open) {
        (true, _) => "raises the rate",
        (_, true) => "not settled",
        _ => "no rise shown",
    });
    if under.other_failures > 0 {
        effect += &format!(
            "; {} of another kind",
            count(under.other_failures, "failure")
        );
    }
    let mut row = vec![under.name.into()];
    row.extend(rate_cells(under.rate));
    row.extend([quantity(under.seconds_per_run, "s").into(), effect.into()]);
    row
}

fn test_row(test: &FailingTest) -> Vec<Cell> {
    let remark = match test.verdict {
        Verdict::Fails => "always fails",
        _ if test.rate.failures == 0 => "flaky under a condition",
        _ => "flaky",
    };
    let name = Cell {
        below: test.log.iter().cloned().collect(),
        ..Cell::code(&test.name)
    };
    let mut row = Vec::from(rate_cells(test.rate));
    row.extend([remark.into(), name]);
    row
}

impl Render for Flakiness {
    fn json(&self) -> String {
        json::render(self)
    }

    fn document(&self, format: Format) -> Document {
        let limit = if format == Format::Text { 20 } else { 1000 };
        let mut document = Document::new(self.headline());
        document.paragraphs(&self.stopped_early);
        document.facts(self.facts());
        let columns = ["Runs", "Failed", "Rate", "Verdict", "Test, and a log"];
        document.table(&columns, self.tests.iter().map(test_row), limit);
        let columns = ["Condition", "Runs", "Failed", "Rate", "Each run", "Effect"];
        document.table(&columns, self.conditions.iter().map(condition_row), limit);
        document.paragraphs(self.seed.iter().map(|seed| {
            format!(
                "`{}={}` made it fail in every run, so debug with that. Another commit with the bug \
                 may pass with this value, so the search below varies it.",
                seed.variable, seed.value
            )
        }));
        let kinds = self.signatures.iter().map(|kind| {
            let failure = Cell {
                below: kind.log.iter().cloned().collect(),
                ..Cell::code(&kind.signature)
            };
            [
                kind.count.to_string().into(),
                kind.conditions.join(", ").into(),
                failure,
            ]
        });
        document.table(&["Count", "Conditions", "Failure, and a log"], kinds, limit);
        document.warnings(&self.warnings);
        document.paragraphs(&self.notes);
        self.add_next(&mut document);
        document
    }

    fn junit(&self) -> Vec<Suite> {
        let verdict = Case {
            name: "verdict".into(),
            status: match self.verdict {
                Verdict::Flaky | Verdict::Fails => Status::Failed,
                Verdict::Passes => Status::Passed,
                Verdict::Inconclusive => Status::Skipped,
                Verdict::Aborted => Status::Error,
            },
            message: self.headline(),
            details: self.render(Format::Text),
        };
        let tests = self.tests.iter().map(|test| Case {
            name: test.name.clone(),
            status: Status::Failed,
            message: format!("Failed {}", count(test.all_failures, "time")),
            details: test.log.clone().unwrap_or_default(),
        });
        vec![Suite {
            name: "git-culprit.flaky".into(),
            seconds: self.seconds,
            properties: vec![("runs", self.runs.to_string())],
            cases: [verdict].into_iter().chain(tests).collect(),
        }]
    }
}
