//! The result as Markdown, for a pull-request comment or a CI step summary.

use super::{Culprit, LogSample, Report};
use crate::output::escape::{self, markdown, markdown_block};
use crate::output::numbers::percent;
use crate::text::{count, short_id};

// GitHub refuses a comment of more than 65,536 characters.
const MOST_ROWS: usize = 60;
const LONGEST_CELL: usize = 120;
const LONGEST_BLOCK: usize = 3000;

pub fn render(report: &Report) -> String {
    let mut blocks = vec![format!("## {}", markdown(&report.headline()))];
    blocks.extend(report.culprit.as_ref().map(commit));
    blocks.extend(merges(report));
    blocks.extend(candidates(report));
    blocks.extend(rates(report));
    blocks.extend(report.contrast().as_deref().map(markdown));
    let assurance = report.assurance().unwrap_or_default();
    blocks.push(markdown(&format!("{assurance} {}.", report.effort())));
    blocks.extend(report.notes.iter().map(|note| remark("", note)));
    blocks.extend(
        report
            .warnings
            .iter()
            .map(|warning| remark("**Warning:** ", warning)),
    );
    if let Some(command) = &report.reproduce {
        blocks.push(format!(
            "To see the failure:\n\n{}",
            markdown_block(command, "sh")
        ));
    }
    blocks.extend(explanation(report));
    blocks.extend(tested(report));
    blocks.extend(
        report
            .failing_log
            .iter()
            .map(|sample| log("failing", sample)),
    );
    blocks.extend(
        report
            .passing_log
            .iter()
            .map(|sample| log("passing", sample)),
    );
    let blocks: Vec<&str> = blocks.iter().map(|block| block.trim_end()).collect();
    blocks.join("\n\n") + "\n"
}

fn commit(culprit: &Culprit) -> String {
    let mut lines = vec![
        format!("**{}**\n", cell(&culprit.subject)),
        format!(
            "- Commit: {}",
            link(&format!("`{}`", culprit.id), &culprit.url)
        ),
        format!(
            "- Author: {}, {}",
            cell(&culprit.author),
            cell(&culprit.date)
        ),
    ];
    if let Some(number) = culprit.pull_request {
        let link = link(&format!("#{number}"), &culprit.pull_request_url);
        lines.push(format!("- Pull request: {link}"));
    }
    if !culprit.diffstat.is_empty() {
        lines.push(format!("\n{}", block(&culprit.diffstat, "text")));
    }
    lines.join("\n")
}

fn merges(report: &Report) -> Option<String> {
    let lines = report.merges.iter().map(|merge| {
        let pull_request = merge.pull_request.map(|number| {
            let label = format!("Pull request #{number}");
            format!("**{}**: ", link(&label, &merge.pull_request_url))
        });
        let pull_request = pull_request.unwrap_or_default();
        format!(
            "- {pull_request}`{}` {}\n",
            short_id(&merge.id),
            cell(&merge.subject)
        )
    });
    let lines: String = lines.collect();
    (!lines.is_empty()).then(|| format!("The change came in through:\n\n{lines}"))
}

fn candidates(report: &Report) -> Option<String> {
    let title = report.candidates_title()?;
    let rows = report.candidates.iter().map(|candidate| {
        let probability = markdown(&percent(candidate.probability));
        [
            format!("`{}`", short_id(&candidate.id)),
            cell(&candidate.subject),
            probability,
        ]
    });
    let table = table(["Commit", "Subject", "Probability"], rows)?;
    Some(format!("### {title}\n\n{table}"))
}

fn rates(report: &Report) -> Option<String> {
    let rows = report.sides().into_iter();
    let rows = rows.map(|(name, rate)| [name.into(), rate.tally(), markdown(&rate.interval())]);
    let table = table(["Commits", "Runs", "Failure rate"], rows)?;
    Some(format!("### Evidence\n\n{table}"))
}

fn explanation(report: &Report) -> Vec<String> {
    let mut blocks = Vec::new();
    if !report.explanation.is_empty() {
        blocks.push("### Explanation".into());
    }
    for step in &report.explanation {
        blocks.push(remark("**Hypothesis:** ", &step.hypothesis));
        if step.ran {
            blocks.push(remark("- Experiment: ", &step.experiment));
        }
        blocks.push(remark(
            if step.ran {
                "- Result: "
            } else {
                "- Not tested: "
            },
            &step.result,
        ));
        let language = if step.step == "reduce" {
            "diff"
        } else {
            "text"
        };
        blocks.extend(step.detail.iter().map(|detail| block(detail, language)));
    }
    blocks
}

fn tested(report: &Report) -> Option<String> {
    let rows = report.commits.iter().map(|commit| {
        let id = format!("`{}`", short_id(&commit.id));
        [
            id,
            cell(&commit.subject),
            cell(&commit.tally()),
            report.mark_name(commit.mark).into(),
        ]
    });
    let table = table(["Commit", "Subject", "Runs", "Mark"], rows)?;
    let title = format!(
        "{}, oldest first",
        count(report.commits.len(), "tested commit")
    );
    Some(folded(&title, &table))
}

fn log(kind: &str, sample: &LogSample) -> String {
    let title = format!("A {kind} run, at {}", short_id(&sample.commit));
    let silent = sample.text.trim().is_empty();
    folded(
        &title,
        &if silent {
            "It printed nothing.\n".into()
        } else {
            block(&sample.text, "text")
        },
    )
}

/// A sentence, and under it as a block any lines that it quotes.
fn remark(label: &str, text: &str) -> String {
    match text.trim().split_once('\n') {
        Some((first, rest)) => format!("{label}{}\n\n{}", prose(first), block(rest, "text")),
        None => format!("{label}{}", prose(text)),
    }
}

/// Text whose `code spans` stay code, if they hold nothing that could act.
fn prose(text: &str) -> String {
    let line = escape::one_line(&shorten(text, LONGEST_BLOCK));
    let escaped = markdown(&line);
    let parts: Vec<&str> = line.split('`').collect();
    let spans = || parts.iter().skip(1).step_by(2);
    let harmless = |span: &&str| !span.is_empty() && !span.contains(['<', '[', '\\']);
    let adjacent = line.contains("``");
    if parts.len().is_multiple_of(2) || adjacent || !spans().all(harmless) {
        return escaped;
    }
    let between = escaped.split("\\`").step_by(2);
    let mut spans = spans().map(|span| format!("`{span}`"));
    between
        .map(|text| text.to_owned() + &spans.next().unwrap_or_default())
        .collect()
}

fn link(label: &str, url: &Option<String>) -> String {
    url.as_ref()
        .map_or_else(|| label.into(), |url| format!("[{label}]({url})"))
}

fn table<const N: usize>(
    titles: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> Option<String> {
    let total = rows.len();
    let mut table = format!("| {} |\n{}|\n", titles.join(" | "), "|---".repeat(N));
    for row in rows.take(MOST_ROWS) {
        table += &format!("| {} |\n", row.join(" | "));
    }
    if total > MOST_ROWS {
        table += &format!("\nThe JSON report lists {} more.\n", total - MOST_ROWS);
    }
    (total > 0).then_some(table)
}

fn folded(title: &str, content: &str) -> String {
    format!(
        "<details><summary>{}</summary>\n\n{content}\n</details>",
        escape::xml(title)
    )
}

fn cell(text: &str) -> String {
    markdown(&shorten(text, LONGEST_CELL))
}

fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A preformatted block of the head and tail of `text`.
fn block(text: &str, language: &str) -> String {
    let head = text.char_indices().nth(LONGEST_BLOCK / 3);
    let tail = text.char_indices().nth_back(LONGEST_BLOCK * 2 / 3);
    match head.zip(tail) {
        Some(((head, _), (tail, _))) if head < tail => markdown_block(
            &format!("{}\n[…]\n{}", &text[..head], &text[tail..]),
            language,
        ),
        _ => markdown_block(text, language),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_spans_survive_only_when_harmless() {
        assert_eq!(prose("Run `a --b *` or *c*"), r"Run `a --b *` or \*c\*");
        assert_eq!(prose(r"a\`b` c"), r"a\\`b` c");
        assert_eq!(prose("`<b>` and `"), r"\`&lt;b&gt;\` and \`");
    }
}
