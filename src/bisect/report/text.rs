//! The result as text. Where `git bisect` has words for a verdict, they are used unchanged.

use super::{Culprit, Report, Verdict};
use crate::output::escape;
use crate::output::numbers::percent;
use crate::output::ui::{Line, Tone};
use crate::text::short_id;

const MOST_CANDIDATES: usize = 10;

pub fn render(report: &Report) -> String {
    Line::plain(&lines(report))
}

/// The text, with a tone for each line.
pub fn lines(report: &Report) -> Vec<Line> {
    let mut text = Text {
        report,
        lines: Vec::new(),
    };
    text.verdict();
    if let Some(culprit) = &report.culprit {
        text.commit(culprit);
    }
    text.merges();
    text.candidates();
    text.evidence();
    text.remarks();
    text.explanation();
    if let Some(command) = &report.reproduce {
        text.heading("To see the failure");
        text.add(Tone::Plain, "  ", command);
    }
    text.lines
}

struct Text<'a> {
    report: &'a Report,
    lines: Vec<Line>,
}

impl Text<'_> {
    fn add(&mut self, tone: Tone, indent: &str, text: &str) {
        for line in escape::printable(text).lines() {
            let text = escape::terminal(format!("{indent}{line}").trim_end());
            self.lines.push(Line { tone, text });
        }
    }

    fn gap(&mut self) {
        self.add(Tone::Plain, "", "\n");
    }

    fn heading(&mut self, title: &str) {
        self.gap();
        self.add(Tone::Strong, "", title);
    }

    fn verdict(&mut self) {
        let report = self.report;
        let term = report.term();
        match (report.verdict, &report.culprit, report.candidates.first()) {
            (Verdict::Found, Some(Culprit { id, .. }), _) => {
                self.add(
                    Tone::Strong,
                    "",
                    &format!("{id} is the first {term} commit"),
                );
            }
            (Verdict::Ambiguous, ..) => {
                self.add(
                    Tone::Plain,
                    "",
                    "There are only 'skip'ped commits left to test.",
                );
                self.add(
                    Tone::Strong,
                    "",
                    &format!("The first {term} commit could be any of:"),
                );
                for candidate in &report.candidates {
                    self.add(Tone::Commit, "", &candidate.id);
                }
                self.add(Tone::Plain, "", "We cannot bisect more!");
            }
            (Verdict::MergeBaseBad, _, Some(base)) => {
                self.add(
                    Tone::Strong,
                    "",
                    &format!("The merge base {} is {term}.", base.id),
                );
                if term == "bad" {
                    let (base, good) = (&base.id, report.range.old.join(" "));
                    let line =
                        format!("This means the bug has been fixed between {base} and [{good}].");
                    self.add(Tone::Plain, "", &line);
                }
            }
            _ => self.add(Tone::Strong, "", &format!("{}.", report.headline())),
        }
    }

    fn commit(&mut self, culprit: &Culprit) {
        self.add(Tone::Commit, "commit ", &culprit.id);
        if culprit.parents.len() > 1 {
            let parents: Vec<&str> = culprit.parents.iter().map(|id| short_id(id)).collect();
            self.add(Tone::Plain, "Merge:  ", &parents.join(" "));
        }
        self.add(Tone::Plain, "Author: ", &escape::one_line(&culprit.author));
        self.add(Tone::Plain, "Date:   ", &culprit.date);
        self.add(
            Tone::Plain,
            "Link:   ",
            culprit.url.as_deref().unwrap_or(""),
        );
        for paragraph in [&culprit.subject, &culprit.body] {
            if !paragraph.trim().is_empty() {
                self.gap();
                self.add(Tone::Plain, "    ", paragraph.trim_end());
            }
        }
        if !culprit.diffstat.is_empty() {
            self.gap();
            self.add(Tone::Diffstat, "", &culprit.diffstat);
        }
        if let Some(number) = culprit.pull_request {
            self.gap();
            self.pull_request("", number, culprit.pull_request_url.as_deref());
        }
    }

    fn pull_request(&mut self, indent: &str, number: u64, url: Option<&str>) {
        let line = format!("Pull request #{number}  {}", url.unwrap_or(""));
        self.add(Tone::Strong, indent, &line);
    }

    fn merges(&mut self) {
        if !self.report.merges.is_empty() {
            self.heading("The change came in through");
        }
        for merge in &self.report.merges {
            let line = format!(
                "{} {}",
                short_id(&merge.id),
                escape::one_line(&merge.subject)
            );
            self.add(Tone::Plain, "  ", &line);
            if let Some(number) = merge.pull_request {
                self.pull_request("    ", number, merge.pull_request_url.as_deref());
            }
        }
    }

    fn candidates(&mut self) {
        let Some(title) = self.report.candidates_title() else {
            return;
        };
        self.heading(title);
        let candidates = &self.report.candidates;
        for candidate in candidates.iter().take(MOST_CANDIDATES) {
            let line = format!(
                "{:>6}  {} {}",
                percent(candidate.probability),
                short_id(&candidate.id),
                escape::one_line(&candidate.subject)
            );
            self.add(Tone::Plain, "", &line);
        }
        if let more @ 1.. = candidates.len().saturating_sub(MOST_CANDIDATES) {
            self.add(
                Tone::Faint,
                "  ",
                &format!("and {more} more, which --json lists"),
            );
        }
    }

    fn evidence(&mut self) {
        if self.report.runs == 0 {
            return;
        }
        self.heading("Evidence");
        for (name, rate) in self.report.sides() {
            let mut line = format!("{:<20} {}", format!("{name}:"), rate.tally());
            if !self.report.deterministic {
                line += &format!(" (failure rate {})", rate.interval());
            }
            self.add(Tone::Plain, "  ", &line);
        }
        for sentence in [self.report.contrast(), self.report.assurance()]
            .iter()
            .flatten()
        {
            self.add(Tone::Plain, "  ", sentence);
        }
        self.add(Tone::Faint, "  ", &format!("{}.", self.report.effort()));
    }

    fn remarks(&mut self) {
        for note in &self.report.notes {
            self.gap();
            self.add(Tone::Prose, "", note);
        }
        for warning in &self.report.warnings {
            self.gap();
            self.add(Tone::Warning, "", &format!("Warning: {warning}"));
        }
    }

    fn explanation(&mut self) {
        for step in &self.report.explanation {
            self.heading(&format!("Hypothesis: {}", step.hypothesis));
            if step.ran {
                self.add(
                    Tone::Plain,
                    "  ",
                    &format!("Experiment: {}", step.experiment),
                );
                self.add(Tone::Plain, "  ", &format!("Result: {}", step.result));
            } else {
                self.add(Tone::Faint, "  ", &format!("Not tested: {}", step.result));
            }
            let detail = step.detail.as_deref().unwrap_or("");
            for line in detail.split_inclusive('\n') {
                self.add(Tone::of_patch_line(line), "    ", line);
            }
        }
    }
}
