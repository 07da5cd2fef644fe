//! The parts of a result, and their order in a terminal, in Markdown and on a page.

use super::measurements::{self, Scale};
use super::model::{LogSample, Merge, Report, Searched, TestedCommit};
use super::{charts, inside, triage};
use crate::engine::stats::median;
use crate::output::escape::xml;
use crate::output::numbers::{duration, percent, quantity};
use crate::output::{Block, Cell, Document, Format};
use crate::text::{count, short_id};

/// The most rows of a table: what fits a terminal, a comment, and a page that still opens quickly.
const TERMINAL_ROWS: usize = 10;
const COMMENT_ROWS: usize = 60;
const PAGE_ROWS: usize = 1000;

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
            let evidence = evidence.concat();
            self.document.heading(if evidence.is_empty() {
                "Spent"
            } else {
                "Evidence"
            });
            self.document.list(evidence);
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
            count(report.commits.len(), &format!("tested {}", report.noun()))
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
        self.change();
        self.explanation();
        let over_time = charts::over_time(report).unwrap_or_default();
        self.document.add(Block::Columns(over_time));
        if let tested @ [_, ..] = &self.tested_commits()[..] {
            self.document
                .heading(format!("Tested {}s, oldest first", report.noun()));
            self.document.blocks.extend_from_slice(tested);
        }
        let logs = logs(report)
            .into_iter()
            .flat_map(|(title, content)| [Block::Heading(title), content]);
        self.document.add(Block::Columns(logs.collect()));
        self.adapted();
        if let Some(command) = &report.command {
            self.document.heading("The probe");
            self.document.add(Block::Code(command.clone(), "sh"));
        }
        self.reproduce();
    }

    fn culprit(&mut self) {
        if let Some(culprit) = self.report.only_culprit()
            && self.report.searched == Searched::Commits
        {
            self.document.subtitle = Some(culprit.subject.clone().into());
            self.document.facts(culprit.facts());
        }
    }

    fn diffstat(&mut self) {
        if let Some(culprit) = self.report.only_culprit() {
            let diffstat = culprit.diffstat.clone();
            self.document.add(Block::Code(diffstat, "text"));
        }
    }

    /// The culprit's message and its patch.
    fn change(&mut self) {
        let Some(culprit) = self.report.only_culprit() else {
            return;
        };
        if self.report.searched != Searched::Commits {
            return;
        }
        self.document.heading("The change");
        let message = format!("{}\n\n{}", culprit.subject, culprit.body);
        self.document.add(Block::Code(message.trim().into(), "sh"));
        self.diffstat();
        if let Some(diff) = &self.report.diff {
            self.document.add(Block::Code(diff.text.clone(), "diff"));
            self.document
                .blocks
                .extend(diff.cut.clone().map(Block::Caption));
        }
    }

    /// The list of culprits, the merges around the change, the candidates, and what is inside.
    fn findings(&mut self) {
        let (report, document) = (self.report, &mut self.document);
        if report.is_triage() {
            triage::list(document, report, self.format);
        }
        if !report.merges.is_empty() {
            document.heading("The change came in through");
            document.facts(report.merges.iter().flat_map(merge_facts));
        }
        if let Some((title, candidates)) = report.named_candidates() {
            let rows = candidates.into_iter().map(|candidate| {
                let chance = vec![percent(candidate.probability).into()];
                [
                    chance,
                    report.naming_cells(&candidate.id, &candidate.subject),
                ]
                .concat()
            });
            let limit = if self.format == Format::Text {
                TERMINAL_ROWS
            } else {
                COMMENT_ROWS
            };
            document.heading(title);
            document.table(
                &[vec!["Chance"], report.naming_columns()].concat(),
                rows,
                limit,
            );
        }
        inside::sections(document, report);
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
            self.document.list(if step.ran {
                vec![
                    format!("Experiment: {}", step.experiment),
                    format!("Result: {}", step.result),
                ]
            } else {
                vec![format!("Not tested: {}", step.result)]
            });
            let language = if step.step == "reduce" {
                "diff"
            } else {
                "text"
            };
            // The result may be the first of the details.
            let detail = step.detail.as_deref().unwrap_or_default();
            let rest = detail.strip_prefix(&format!("{}\n", step.result));
            self.document
                .add(Block::Code(rest.unwrap_or(detail).into(), language));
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
        let rows = report.commits.iter().map(|commit| {
            let mut row = report.naming_cells(&commit.id, &commit.subject);
            row.extend([runs(report, commit), mark(report, commit)]);
            if is_page {
                let chart = charts::of_commit(commit, scale.as_ref(), most_runs);
                row.push(Cell::default().with_markup(chart));
            }
            row
        });
        let mut columns = [report.naming_columns(), vec!["Runs", "Mark"]].concat();
        columns.extend(is_page.then_some(""));
        let mut part = Document::default();
        part.table(
            &columns,
            rows,
            if is_page { PAGE_ROWS } else { COMMENT_ROWS },
        );
        if !report.is_triage() {
            part.add(Block::Caption(format!(
                "A {0} is marked once its side of the change is known, from its own runs and \
                 those of the {0}s around it.",
                report.noun()
            )));
        }
        part.blocks
    }
}

fn merge_facts(merge: &Merge) -> Vec<(String, Cell)> {
    let mut facts = vec![(short_id(&merge.id).to_owned(), merge.subject.clone().into())];
    if let Some(number) = merge.pull_request {
        let text = Cell::from(format!("Pull request #{number}"));
        facts.push((
            String::new(),
            text.linked(merge.pull_request_url.as_deref()),
        ));
    }
    facts
}

fn runs(report: &Report, commit: &TestedCommit) -> Cell {
    let mut runs = Cell::from(commit.tally());
    if let Some((metric, median)) = report.metric.as_ref().zip(median(&commit.values)) {
        runs.text += &format!(", median {}", quantity(median, &metric.unit));
    }
    if commit.skips > 0 && commit.judged() > 0 {
        let reason = String::from_iter(commit.skip_reason.iter().map(|it| format!(": {it}")));
        runs.below = vec![format!("{} untestable{reason}", commit.skips)];
    }
    runs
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
        (_, true) => &format!(
            r#" <span class="muted">({})</span>"#,
            report.searched.parent()
        ),
        _ => "",
    };
    let markup = format!(r#"<span class="nowrap {class}">{}{role}</span>"#, xml(name));
    Cell::from(name).with_markup(markup)
}

fn figures(report: &Report) -> Vec<(String, String)> {
    let mut figures = Vec::new();
    if let Some((_, metric)) = report.only_culprit().zip(report.metric.as_ref()) {
        figures.extend(metric.factor());
    }
    figures.extend(
        report
            .stated_confidence()
            .map(|it| (it, "confidence".into())),
    );
    let (suspects, noun) = counted(report.range.suspects as u64, report.noun());
    figures.push((suspects, noun + " in the range"));
    figures.push(counted(report.runs, "run"));
    if report.searched != Searched::Lines {
        figures.push(counted(report.builds, "checkout"));
    }
    if report.seconds > 0.0 {
        figures.push((duration(report.seconds), "spent".into()));
    }
    figures
}

/// "2" and "runs".
fn counted(number: u64, noun: &str) -> (String, String) {
    let text = count(number, noun);
    let (number, noun) = text.split_once(' ').unwrap_or_default();
    (number.to_owned(), noun.to_owned())
}

/// The title and the output of a failing run, and of a passing one, unless both were silent.
fn logs(report: &Report) -> Vec<(String, Block)> {
    let samples = [
        ("failing", &report.failing_log),
        ("passing", &report.passing_log),
    ];
    let (mut logs, mut has_output) = (Vec::new(), false);
    for (kind, sample) in samples {
        let Some(LogSample { commit, text, .. }) = sample else {
            continue;
        };
        has_output |= !text.trim().is_empty();
        let content = match text.trim() {
            "" => Block::Paragraph("It printed nothing.".into()),
            _ => Block::Code(text.trim_end().into(), "text"),
        };
        logs.push((format!("A {kind} run, at {}", short_id(commit)), content));
    }
    if has_output { logs } else { Vec::new() }
}
