//! The result of `polluter`, for people.

use super::result::{Pollution, Verdict, VictimRuns};
use crate::output::junit::{Case, Status, Suite};
use crate::output::numbers::duration;
use crate::output::{Block, Cell, Document, Format, Render, json};
use crate::text::count;

impl Pollution {
    fn sets(&self) -> &[Vec<String>] {
        if self.setters.is_empty() {
            &self.polluters
        } else {
            &self.setters
        }
    }

    fn headline(&self) -> String {
        let cause = match self.sets() {
            [set] if *set == self.imports => format!("the import of {}", count(set.len(), "file")),
            [set] if set.len() == 1 => "one test".into(),
            [set] => format!("{} together", count(set.len(), "test")),
            sets if sets.iter().all(|set| set.len() == 1) => format!("any of {} tests", sets.len()),
            sets => format!("any of {} sets of tests", sets.len()),
        };
        match self.verdict {
            Verdict::Polluted if self.hangs => format!("Polluted: the victim hangs after {cause}"),
            Verdict::Polluted => format!("Polluted: the victim fails after {cause}"),
            Verdict::Brittle => {
                format!("Brittle: the victim fails alone, and passes after {cause}")
            }
            Verdict::NotOrderDependent => "No order was found to matter".into(),
            Verdict::Inconclusive => format!("Inconclusive after {}", count(self.runs, "run")),
            Verdict::Aborted => format!("Aborted after {}", count(self.runs, "run")),
        }
    }

    /// A line for each test, with the runs of its set before the first. A table would shorten the
    /// names, which are there to be copied.
    fn listing(&self) -> String {
        let labels = Vec::from_iter(self.after.iter().map(|runs| failed(*runs) + " after"));
        let width = labels.iter().map(String::len).max().unwrap_or(0);
        let mut lines = String::new();
        for (set, label) in self.sets().iter().zip(&labels) {
            for (place, test) in set.iter().enumerate() {
                let label = if place == 0 { label } else { "and then" };
                lines += &format!("{label:>width$}  {test}\n");
            }
        }
        lines
    }
}

fn failed(runs: VictimRuns) -> String {
    format!("{} of {} failed", runs.failures, runs.runs)
}

impl Render for Pollution {
    fn json(&self) -> String {
        json::render(self)
    }

    fn document(&self, format: Format) -> Document {
        let limit = if format == Format::Text { 50 } else { 1000 };
        let mut document = Document::new(self.headline());
        document.paragraphs(&self.stopped_early);
        document.code(&self.listing(), "text", limit);
        let (runs, tests) = (count(self.runs, "run"), count(self.tests, "test"));
        let mut facts = vec![
            ("Victim", Cell::code(&self.victim)),
            ("Alone", failed(self.alone).into()),
            (
                "Spent",
                format!("{runs} among {tests}, {}", duration(self.seconds)).into(),
            ),
        ];
        facts.extend(self.log.iter().map(|log| ("Log", Cell::code(log))));
        document.facts(facts);
        if !self.suspects.is_empty() {
            document.heading("The suspects so far");
            document.code(&self.suspects.join("\n"), "text", limit.min(20));
        }
        document.warnings(&self.warnings);
        document.paragraphs(&self.notes);
        if let Some((reproduce, next)) = self.reproduce.as_ref().zip(self.next.as_ref()) {
            document.heading("To see the failure");
            document.add(Block::Code(reproduce.clone(), "sh"));
            document.heading("To find the commit");
            document.add(Block::Code(next.line(), "sh"));
        }
        document
    }

    fn junit(&self) -> Vec<Suite> {
        let verdict = Case {
            name: self.victim.clone(),
            status: match self.verdict {
                Verdict::Polluted | Verdict::Brittle => Status::Failed,
                Verdict::NotOrderDependent => Status::Passed,
                Verdict::Inconclusive => Status::Skipped,
                Verdict::Aborted => Status::Error,
            },
            message: self.headline(),
            details: self.render(Format::Text),
        };
        vec![Suite {
            name: "git-culprit.polluter".into(),
            seconds: self.seconds,
            properties: vec![("runs", self.runs.to_string())],
            cases: vec![verdict],
        }]
    }
}
