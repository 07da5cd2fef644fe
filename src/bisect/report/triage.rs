//! A result with several tests or several steps, as a list to work through.

use std::cmp::Reverse;

use super::model::{Blame, Report, Runs, TestVerdict};
use super::wording::tally;
use crate::output::document::shorten;
use crate::output::escape::{one_line, xml};
use crate::output::{Block, Cell, Document, Format};
use crate::text::{count, short_id};

/// A page with a larger grid is slow to open.
const GRID_ROWS: usize = 200;
/// The culprits and their parents come on top of these. More would push them out of sight.
const GRID_COLUMNS: usize = 12;
/// Two lines of a narrow page.
const LONGEST_HEADING: usize = 120;

/// With more culprits than this, a table of them comes first.
const FEW_CULPRITS: usize = 3;

/// The commit with the most tests first; else oldest first.
pub fn ranked(report: &Report) -> Vec<&Blame> {
    let mut culprits: Vec<&Blame> = report.culprits.iter().collect();
    culprits.sort_by_key(|blame| Reverse(blame.tests.len()));
    culprits
}

/// A section for each culprit, then the tests that have none.
pub fn list(document: &mut Document, report: &Report, format: Format) {
    let culprits = ranked(report);
    let most_tests = match format {
        Format::Html => 100,
        _ => 10,
    };
    if let Some(first) = &report.culprit
        && report.tests.is_none()
        && culprits.len() > 1
    {
        let why = match report.taken_back_by() {
            Some(later) => format!(
                ". Some or all of its step is taken back by {}",
                short_id(&later.id)
            ),
            None => ": its step is the largest that is still in force at the new end".into(),
        };
        document.paragraphs([format!("Look at {} first{why}.", short_id(&first.id))]);
    }
    if culprits.len() > FEW_CULPRITS && format != Format::Text {
        let rows = culprits.iter().map(|blame| {
            let mut row = report.naming_cells(&blame.commit.id, &blame.commit.subject);
            row[0].url.clone_from(&blame.commit.url);
            row.push(blame.effect().into());
            row
        });
        let columns = [report.naming_columns(), vec!["Effect"]].concat();
        document.table(&columns, rows, usize::MAX);
    }
    for blame in culprits {
        document.heading(shorten(&one_line(&blame.headline()), LONGEST_HEADING));
        let mut facts = blame.commit.facts();
        if format == Format::Text && blame.commit.pull_request_url.is_some() {
            // A terminal spells links out, and one is enough.
            facts[0].1.url = None;
        }
        let evidence = blame.evidence(report.searched).into_iter().map(Cell::from);
        facts.extend(
            evidence
                .zip(["Evidence", "", ""])
                .map(|(it, label)| (label, it)),
        );
        let tests = blame.tests.iter().take(most_tests).map(Cell::code);
        let more = blame.tests.len().checked_sub(most_tests + 1);
        let more = more.map(|more| Cell::from(format!("… and {} more", more + 1)));
        let labels = ["Tests"].into_iter().chain(std::iter::repeat(""));
        facts.extend(labels.zip(tests.chain(more)));
        document.facts(facts);
    }
    let tests = report.tests.iter().flatten();
    let open: Vec<&TestVerdict> = tests.filter(|test| test.culprit.is_none()).collect();
    if !open.is_empty() {
        document.heading(format!("{} with no culprit", count(open.len(), "test")));
        let rows = open.into_iter().map(|test| {
            [
                Cell::code(&test.name),
                test.verdict.name().into(),
                test.standing().into(),
            ]
        });
        document.table(&["Test", "Verdict", "What is known"], rows, 2 * most_tests);
    }
}

/// Each test's runs at each tested commit, in the order of the list.
pub fn grid(document: &mut Document, report: &Report) {
    let mut tests: Vec<&TestVerdict> = report.tests.iter().flatten().collect();
    let columns = report.drawn_commits(GRID_COLUMNS);
    if tests.is_empty() || columns.is_empty() {
        return;
    }
    let culprits = ranked(report);
    tests.sort_by_cached_key(|test| {
        let mut ids = culprits.iter().map(|blame| Some(&blame.commit.id));
        ids.position(|id| id == test.culprit.as_ref())
            .unwrap_or(usize::MAX)
    });
    let mut grid = String::from(r#"<div class="scroll"><table class="grid"><thead><tr><th></th>"#);
    for commit in columns.iter().map(|&at| &report.commits[at]) {
        let class = if report.is_blamed(&commit.id) {
            "accent"
        } else {
            ""
        };
        let (subject, id) = (xml(&commit.subject), xml(short_id(&commit.id)));
        grid += &format!(r#"<th class="{class}" title="{subject}"><code>{id}</code></th>"#);
    }
    grid += "</tr></thead><tbody>\n";
    for test in tests.iter().take(GRID_ROWS) {
        grid += &format!(
            r#"<tr><th title="{0}"><code>{0}</code></th>"#,
            xml(&test.name)
        );
        for &at in &columns {
            let is_culprit = test.culprit.as_ref() == Some(&report.commits[at].id);
            grid += &grid_cell(
                test.commits.get(at).copied().unwrap_or_default(),
                is_culprit,
            );
        }
        grid += "</tr>\n";
    }
    document.heading(format!("Tests against {}s", report.noun()));
    let mut legend = "Oldest first. ✓ passed every run, ✕ failed every run, ~ did both; a \
                      frame marks the test's culprit."
        .to_owned();
    let tested = report.commits.iter().filter(|it| it.runs > 0).count();
    for (shown, all, what) in [
        (GRID_ROWS, tests.len(), "tests"),
        (
            columns.len(),
            tested,
            &*format!("tested {}s", report.noun()),
        ),
    ] {
        if shown < all {
            legend += &format!(" {shown} of the {all} {what} are shown.");
        }
    }
    document.add(Block::Caption(legend));
    document.add(Block::Html(grid + "</tbody></table></div>"));
}

fn grid_cell(Runs { runs, failures }: Runs, is_culprit: bool) -> String {
    let (class, sign) = match failures {
        _ if runs == 0 => return "<td></td>".into(),
        0 => ("pass", '✓'),
        _ if failures == runs => ("fail", '✕'),
        _ => ("warn", '~'),
    };
    let frame = if is_culprit { " data-culprit" } else { "" };
    let title = tally(failures, runs);
    format!(r#"<td class="{class}" title="{title}"{frame}>{sign}</td>"#)
}
