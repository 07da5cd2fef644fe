//! The parts of a result, and their order in a terminal, in Markdown and on a page.

use super::measurements::{self, Scale};
use super::model::{LogSample, Merge, Report, TestedCommit};
use super::{charts, triage};
use crate::engine::stats::median;
use crate::output::escape::xml;
use crate::output::numbers::{duration, percent, quantity};
use crate::output::{Block, Cell, Document, Format};
use crate::text::{count, short_id};

/// As text, the document follows the opening of `text.rs`, which shows the culprit.
pub fn document(report: &Report, format: Format) -> Document {
    let mut layout = Layout {
        document: Document::new(report.headline()),
        report,
        format,
    };
    layout.document.paragraphs(&report.stopped_early);
    match format {
        Format::Html => layout.page(),
        _ => layout.message(),
    }
    layout.document
}

struct Layout<'a> {
    document: Document,
    report: &'a Report,
    format: Format,
}

impl Layout<'_> {
    /// For a terminal or a comment.
    fn message(&mut self) {
        let report = self.report;
        if self.format == Format::Markdown {
            self.culprit();
            self.diffstat();
        }
        self.findings();
        if report.runs > 0 {
            let evidence = [
                report.proof(),
                report.side_lines(),
                Vec::from_iter(report.assurance()),
            ];
            self.document
                .heading(match evidence.iter().all(Vec::is_empty) {
                    true => "Spent",
                    false => "Evidence",
                });
            self.document.list(evidence.concat());
            let effort = [report.effort()].into_iter().chain(report.run_totals());
            self.document.blocks.extend(effort.map(Block::Caption));
        }
        if let Some((metric, plot)) = report.metric.as_ref().zip(measurements::plot(report)) {
            let title = format!(
                "Measurements of {}, oldest first (● median)",
                metric.subject()
            );
            self.document.heading(title);
            self.document.add(Block::Code(plot, "text"));
        }
        self.document.paragraphs(&report.notes);
        self.document.warnings(&report.warnings);
        self.adapted();
        self.explanation();
        self.reproduce();
        let title = format!(
            "{}, oldest first",
            count(report.commits.len(), "tested commit")
        );
        self.document
            .add(Block::Folded(title, self.tested_commits()));
        for (title, content) in logs(report) {
            self.document.add(Block::Folded(title, vec![content]));
        }
    }

    fn page(&mut self) {
        let report = self.report;
        self.document.badge = Some(report.verdict.name().into());
        self.document.add(Block::Figures(figures(report)));
        self.document.warnings(&report.warnings);
        self.culprit();
        self.document.paragraphs([report.proof().join(" ")]);
        self.document.paragraphs(report.assurance());
        self.document.paragraphs(&report.notes);
        self.document
            .blocks
            .extend(report.run_totals().map(Block::Caption));
        self.findings();
        triage::grid(&mut self.document, report);
        let evidence = [charts::rates(report), charts::along_the_range(report)];
        self.document.add(Block::Columns(evidence.concat()));
        let confirming = charts::confirming_runs(report).unwrap_or_default();
        self.document.blocks.extend(confirming);
        if let Some(culprit) = report.culprit.as_ref().filter(|_| !report.is_triage()) {
            self.document.heading("The change");
            let message = format!("{}\n\n{}", culprit.subject, culprit.body);
            self.document.add(Block::Code(message.trim().into(), "sh"));
            self.diffstat();
        }
        self.explanation();
        let over_time = charts::over_time(report).unwrap_or_default();
        self.document.add(Block::Columns(over_time));
        if let tested @ [_, ..] = &self.tested_commits()[..] {
            self.document.heading("Tested commits, oldest first");
            self.document.blocks.extend_from_slice(tested);
        }
        let logs = logs(report).flat_map(|(title, content)| [Block::Heading(title), content]);
        self.document.add(Block::Columns(logs.collect()));
        self.adapted();
        if let Some(command) = &report.command {
            self.document.heading("The probe");
            self.document.add(Block::Code(command.clone(), "sh"));
        }
        self.reproduce();
    }

    fn culprit(&mut self) {
        if let Some(culprit) = self
            .report
            .culprit
            .as_ref()
            .filter(|_| !self.report.is_triage())
        {
            self.document.subtitle = Some(culprit.subject.clone().into());
            self.document.facts(culprit.facts());
        }
    }

    fn diffstat(&mut self) {
        if let Some(culprit) = self
            .report
            .culprit
            .as_ref()
            .filter(|_| !self.report.is_triage())
        {
            self.document
                .add(Block::Code(culprit.diffstat.clone(), "text"));
        }
    }

    /// The list of culprits, the merges around the change, and the candidates.
    fn findings(&mut self) {
        let (report, document) = (self.report, &mut self.document);
        if report.is_triage() {
            triage::list(document, report, self.format);
        }
        if !report.merges.is_empty() {
            document.heading("The change came in through");
            let facts = |merge: &Merge| {
                let pull_request = merge.pull_request.map(|number| {
                    let text = Cell::from(format!("Pull request #{number}"));
                    (
                        String::new(),
                        text.linked(merge.pull_request_url.as_deref()),
                    )
                });
                let subject = (short_id(&merge.id).to_owned(), merge.subject.clone().into());
                [subject].into_iter().chain(pull_request)
            };
            document.facts(report.merges.iter().flat_map(facts));
        }
        if let Some((title, candidates)) = report.named_candidates() {
            let rows = candidates.into_iter().map(|candidate| {
                let (id, chance) = (short_id(&candidate.id), percent(candidate.probability));
                [
                    chance.into(),
                    Cell::code(id),
                    candidate.subject.clone().into(),
                ]
            });
            let limit = if self.format == Format::Text { 10 } else { 60 };
            document.heading(title);
            document.table(&["Chance", "Commit", "Subject"], rows, limit);
        }
    }

    fn adapted(&mut self) {
        if !self.report.adapted.is_empty() {
            self.document.heading("Adapted to this project");
            self.document.list(self.report.adapted.clone());
        }
    }

    fn explanation(&mut self) {
        for step in &self.report.explanation {
            self.document
                .heading(format!("Hypothesis: {}", step.hypothesis));
            self.document.list(match step.ran {
                true => vec![
                    format!("Experiment: {}", step.experiment),
                    format!("Result: {}", step.result),
                ],
                false => vec![format!("Not tested: {}", step.result)],
            });
            let language = if step.step == "reduce" {
                "diff"
            } else {
                "text"
            };
            let detail = step.detail.clone().unwrap_or_default();
            self.document.add(Block::Code(detail, language));
        }
    }

    fn reproduce(&mut self) {
        if let Some(command) = &self.report.reproduce {
            self.document.heading(match self.report.metric {
                Some(_) => "To run it again",
                None => "To see the failure",
            });
            self.document.add(Block::Code(command.clone(), "sh"));
        }
    }

    /// A table and its legend. Several tests have their grid instead.
    fn tested_commits(&self) -> Vec<Block> {
        let (report, is_page) = (self.report, self.format == Format::Html);
        if report.tests.is_some() || report.commits.is_empty() {
            return Vec::new();
        }
        let scale = Scale::of(&report.commits);
        let most_runs = report.commits.iter().map(|it| it.runs).fold(1, u64::max);
        let row = |commit: &TestedCommit| {
            let mut runs = Cell::from(commit.tally());
            if let Some((metric, median)) = report.metric.as_ref().zip(median(&commit.values)) {
                runs.text += &format!(", median {}", quantity(median, &metric.unit));
            }
            if commit.skips > 0 && commit.judged() > 0 {
                let reason = commit.skip_reason.iter().map(|it| format!(": {it}"));
                let reason: String = reason.collect();
                runs.below = vec![format!("{} untestable{reason}", commit.skips)];
            }
            let id = Cell::code(short_id(&commit.id));
            let mut row = vec![
                id,
                commit.subject.clone().into(),
                runs,
                mark(report, commit),
            ];
            let chart = || charts::of_commit(commit, scale.as_ref(), most_runs);
            row.extend(is_page.then(|| Cell::default().with_markup(chart())));
            row
        };
        let columns = ["Commit", "Subject", "Runs", "Mark", ""];
        let (columns, limit) = match is_page {
            true => (&columns[..], 1000),
            false => (&columns[..4], 60),
        };
        let mut part = Document::default();
        part.table(columns, report.commits.iter().map(row), limit);
        let legend = "A commit is marked once its side of the change is known, from its own runs \
                      and those of the commits around it.";
        if !report.is_triage() {
            part.add(Block::Caption(legend.into()));
        }
        part.blocks
    }
}

/// Among several steps a commit is on no one side, so only the steps are marked.
fn mark(report: &Report, commit: &TestedCommit) -> Cell {
    if report.is_triage() {
        let step = report.culprits.iter().find(|it| it.commit.id == commit.id);
        let Some(effect) = step.map(|step| step.effect()) else {
            return Cell::default();
        };
        let markup = format!(r#"<span class="badge">{}</span>"#, xml(&effect));
        return Cell::from(effect).with_markup(markup);
    }
    let name = report.mark_name(commit.mark);
    let class = charts::outcome_class(report.has_bug(commit.mark));
    let role = match (report.is_blamed(&commit.id), report.is_parent(&commit.id)) {
        (true, _) => r#" <span class="badge">culprit</span>"#,
        (_, true) => r#" <span class="muted">(its parent)</span>"#,
        _ => "",
    };
    let markup = format!(r#"<span class="nowrap {class}">{}{role}</span>"#, xml(name));
    Cell::from(name).with_markup(markup)
}

fn figures(report: &Report) -> Vec<(String, String)> {
    let counted = |number: u64, noun: &str| {
        let text = count(number, noun);
        let (number, noun) = text.split_once(' ').unwrap_or_default();
        Some((number.to_owned(), noun.to_owned()))
    };
    let searched = counted(report.range.suspects as u64, "commit");
    let is_one_step = report.culprit.is_some() && !report.is_triage();
    let metric = report.metric.as_ref().filter(|_| is_one_step);
    let figures = [
        metric.and_then(|metric| metric.factor()),
        report
            .stated_confidence()
            .map(|it| (it, "confidence".into())),
        searched.map(|(number, noun)| (number, noun + " in the range")),
        counted(report.runs, "run"),
        counted(report.builds, "checkout"),
        (report.seconds > 0.0).then(|| (duration(report.seconds), "spent".into())),
    ];
    figures.into_iter().flatten().collect()
}

/// The title and the output of a failing run, and of a passing one, unless both were silent.
fn logs(report: &Report) -> impl Iterator<Item = (String, Block)> {
    let log = |(kind, sample): (&str, &Option<LogSample>)| {
        let LogSample { commit, text, .. } = sample.as_ref()?;
        let content = match text.trim() {
            "" => Block::Paragraph("It printed nothing.".into()),
            _ => Block::Code(text.trim_end().into(), "text"),
        };
        Some((format!("A {kind} run, at {}", short_id(commit)), content))
    };
    let samples = [
        ("failing", &report.failing_log),
        ("passing", &report.passing_log),
    ];
    let mut kept = samples.iter().flat_map(|(_, sample)| *sample);
    let has_output = kept.any(|sample| !sample.text.trim().is_empty());
    samples
        .into_iter()
        .filter(move |_| has_output)
        .filter_map(log)
}
