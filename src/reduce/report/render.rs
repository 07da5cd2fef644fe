//! A reduction in each format.

use serde_json::{Value, json};

use super::{Listing, Reduction, Verdict};
use crate::output::junit::{Case, Status, Suite};
use crate::output::ui::{Line, Tone};
use crate::output::{Format, escape, junit, page};

/// How many rows or lines of what is left are shown, in a terminal and in a report.
const SHOWN_AS_TEXT: usize = 40;
pub const SHOWN_IN_REPORTS: usize = 1000;

const WIDEST_CELL: usize = 100;

impl Listing {
    /// The first `limit` rows or lines, and a sentence on the rest.
    fn cut(&self, limit: usize) -> (Self, Option<String>) {
        let (cut, length) = match self {
            Self::Nothing => (Self::Nothing, 0),
            Self::Table {
                columns,
                rows,
                length,
            } => {
                let row = |row: &Vec<String>| row.iter().map(|cell| shortened(cell)).collect();
                let shown = rows.iter().take(limit).map(row).collect();
                (
                    Self::Table {
                        columns: columns.clone(),
                        rows: shown,
                        length: *length,
                    },
                    *length,
                )
            }
            Self::Patch(patch) => {
                let shown = patch.split_inclusive('\n').take(limit).collect();
                (Self::Patch(shown), patch.lines().count())
            }
        };
        (
            cut,
            (length > limit).then(|| format!("… and {} more", length - limit)),
        )
    }
}

fn shortened(cell: &str) -> String {
    let cell = escape::one_line(cell);
    match cell.char_indices().nth(WIDEST_CELL) {
        Some((end, _)) => format!("{}…", &cell[..end]),
        None => cell,
    }
}

impl Reduction {
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => Line::plain(&self.lines()),
            Format::Json => crate::output::json::render(self),
            Format::Markdown => self.markdown(),
            Format::Html => self.html(),
            Format::Junit => self.junit(),
        }
    }

    pub fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        let mut add = |tone: Tone, text: &str| {
            let text = escape::terminal(text);
            lines.extend(text.split('\n').map(|text| Line {
                tone,
                text: text.into(),
            }));
        };
        add(Tone::Strong, &self.headline());
        let (listing, more) = self.listing.cut(SHOWN_AS_TEXT);
        match listing {
            Listing::Table { columns, rows, .. } if !rows.is_empty() => {
                let header: Vec<String> = columns.iter().map(|&column| column.into()).collect();
                let width = |at: usize| {
                    rows.iter()
                        .chain([&header])
                        .map(|row| row[at].chars().count())
                        .max()
                };
                let widths: Vec<usize> = (0..header.len()).filter_map(width).collect();
                let aligned = |row: &[String]| {
                    let cells = row
                        .iter()
                        .zip(&widths)
                        .map(|(cell, width)| format!("  {cell:width$}"));
                    cells.collect::<String>().trim_end().to_owned()
                };
                add(Tone::Faint, &format!("\n{}", aligned(&header)));
                rows.iter().for_each(|row| add(Tone::Plain, &aligned(row)));
            }
            Listing::Patch(patch) if !patch.is_empty() => {
                add(Tone::Plain, "");
                for line in patch.trim_end().lines() {
                    add(Tone::of_patch_line(line), line);
                }
            }
            _ => {}
        }
        more.iter()
            .for_each(|more| add(Tone::Faint, &format!("  {more}")));
        add(Tone::Plain, "");
        for (label, value) in self.facts() {
            add(
                Tone::Plain,
                &format!("{label:12} {}", escape::one_line(&value)),
            );
        }
        for warning in &self.warnings {
            add(Tone::Warning, &format!("\nwarning: {warning}"));
        }
        for note in &self.notes {
            add(Tone::Prose, &format!("\n{note}"));
        }
        lines
    }

    fn markdown(&self) -> String {
        let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let mut blocks = vec![format!("## {}\n", escape::markdown(&self.headline()))];
        let (listing, more) = self.listing.cut(SHOWN_IN_REPORTS);
        match listing {
            Listing::Table { columns, rows, .. } if !rows.is_empty() => {
                let mut table = row(columns.iter().map(|&column| column.into()).collect());
                table += &row(vec!["---".into(); columns.len()]);
                table.extend(
                    rows.iter().map(|cells| {
                        row(cells.iter().map(|cell| escape::markdown(cell)).collect())
                    }),
                );
                blocks.push(table);
            }
            Listing::Patch(patch) if !patch.is_empty() => {
                blocks.push(escape::markdown_block(&patch, "diff"))
            }
            _ => {}
        }
        blocks.extend(more.map(|more| more + "\n"));
        let fact = |(label, value): (&str, String)| {
            format!("- **{label}:** {}\n", escape::markdown(&value))
        };
        blocks.push(self.facts().into_iter().map(fact).collect());
        blocks.extend(
            self.warnings
                .iter()
                .map(|text| format!("> **Warning:** {}\n", escape::markdown(text))),
        );
        blocks.extend(self.notes.iter().map(|note| escape::markdown(note) + "\n"));
        blocks.join("\n")
    }

    fn html(&self) -> String {
        let (listing, more) = self.listing.cut(SHOWN_IN_REPORTS);
        let (table, patch) = match listing {
            Listing::Table { columns, rows, .. } if !rows.is_empty() => {
                (json!({ "columns": columns, "rows": rows }), Vec::new())
            }
            Listing::Patch(patch) => (Value::Null, page::patch_lines(Some(&patch))),
            _ => (Value::Null, Vec::new()),
        };
        let values = json!({
            "verdict": self.verdict,
            "headline": self.headline(),
            "title": if self.unit == "event" { "Critical events" } else { "What is left" },
            "figures": self.figures(),
            "facts": self.facts(),
            "table": table,
            "patch": patch,
            "more": more,
            "command": self.command,
            "warnings": self.warnings,
            "notes": self.notes,
        });
        page::wrap(
            &self.headline(),
            &page::fill(include_str!("html.jinja"), &values),
        )
    }

    fn junit(&self) -> String {
        let verdict = Case {
            name: "verdict".into(),
            status: match self.verdict {
                Verdict::Minimal => Status::Failed,
                Verdict::NotReproduced => Status::Passed,
                Verdict::Inconclusive => Status::Skipped,
                Verdict::Aborted => Status::Error,
            },
            message: self.headline(),
            details: self.render(Format::Text),
        };
        junit::write(&[Suite {
            name: "git-culprit.reduce".into(),
            seconds: self.seconds,
            properties: vec![
                ("original", self.original.to_string()),
                ("minimal", self.minimal.to_string()),
                ("runs", self.runs.to_string()),
            ],
            cases: vec![verdict],
        }])
    }
}
