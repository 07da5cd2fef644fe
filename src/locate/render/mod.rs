//! A ranking as text, JSON, Markdown, HTML and JUnit XML.

mod html;

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Formula, Kind, Ranking, Suspect};
use crate::output::escape::{self, markdown, one_line};
use crate::output::junit::{Case, Status, Suite};
use crate::output::ui::{Line, Tone};
use crate::output::{Format, SCHEMA, json, junit};
use crate::text::count;

/// How many suspects a person is shown without `--top`.
const SHOWN: usize = 10;

const TITLES: [&str; 6] = ["rank", "score", "ef", "ep", "nf", "np"];

pub struct View<'a> {
    pub ranking: &'a Ranking,
    pub sources: &'a BTreeMap<String, String>,
    pub of_logs: bool,
    pub commit: Option<&'a str>,
    pub top: Option<usize>,
}

/// A list of suspects, as far as it is shown.
struct Section<'a> {
    title: &'static str,
    shown: &'a [Suspect],
    /// What was left out, or that there is nothing to show.
    remark: Option<String>,
}

impl View<'_> {
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => Line::plain(&self.lines()),
            Format::Json => self.json(),
            Format::Markdown => self.markdown(),
            Format::Html => html::render(self),
            Format::Junit => self.junit(),
        }
    }

    fn noun(&self) -> &'static str {
        if self.of_logs { "run" } else { "test" }
    }

    fn summary(&self) -> String {
        let Ranking {
            formula,
            passed,
            failed,
            ..
        } = self.ranking;
        let passed = count(*passed, &format!("passing {}", self.noun()));
        let scope = self
            .commit
            .map(|it| format!(", for the lines that {it} touched"));
        let scope = scope.unwrap_or_default();
        format!(
            "{} scores from {failed} failing and {passed}{scope}",
            formula.name()
        )
    }

    fn legend(&self) -> &'static str {
        if self.of_logs {
            "ef, ep: failing and passing runs that it holds for. nf, np: the others."
        } else {
            "ef, ep: failing and passing tests that ran the line. nf, np: those that did not."
        }
    }

    fn sections(&self, usual: usize) -> Vec<Section<'_>> {
        let title = if self.of_logs {
            "Seen in failing runs"
        } else {
            "Suspect lines"
        };
        let missing = Some(&self.ranking.missing).filter(|all| !all.is_empty());
        let missing = missing.map(|all| ("Missing from failing runs", all));
        let lists = [(title, &self.ranking.suspects)].into_iter().chain(missing);
        let sections = lists.map(|(title, all)| {
            let all = &all[..all.partition_point(|suspect| suspect.score > 0.0)];
            let shown = &all[..self.top.unwrap_or(usual).min(all.len())];
            let more = all.len() - shown.len();
            let remark = match shown.last().map(|last| last.rank_worst - shown.len()) {
                None if self.of_logs => Some("Nothing is more common in failing runs.".into()),
                None => Some("No failing test runs any of these lines.".into()),
                Some(_) if more == 0 => None,
                Some(0) => Some(format!("{more} more; --top N shows them.")),
                Some(tied) => Some(format!(
                    "{more} more, {tied} tied with the last; --top N shows them."
                )),
            };
            Section {
                title,
                shown,
                remark,
            }
        });
        sections.collect()
    }

    pub fn lines(&self) -> Vec<Line> {
        let mut lines = vec![(Tone::Plain, self.summary())];
        for section in self.sections(SHOWN) {
            lines.extend([
                (Tone::Plain, String::new()),
                (Tone::Strong, section.title.into()),
            ]);
            for (place, row) in table(section.shown).lines().enumerate() {
                lines.push((
                    if place == 0 { Tone::Faint } else { Tone::Plain },
                    format!("  {row}"),
                ));
            }
            lines.extend(
                section
                    .remark
                    .map(|remark| (Tone::Faint, format!("  {remark}"))),
            );
        }
        lines.extend([
            (Tone::Plain, String::new()),
            (Tone::Faint, self.legend().into()),
        ]);
        let line = |(tone, text): (Tone, String)| Line {
            tone,
            text: escape::terminal(&one_line(&text)),
        };
        lines.into_iter().map(line).collect()
    }

    fn json(&self) -> String {
        #[derive(Serialize)]
        struct Versioned {
            schema: u32,
            #[serde(flatten)]
            ranking: Ranking,
        }
        let mut ranking = self.ranking.clone();
        ranking.suspects.truncate(self.top.unwrap_or(usize::MAX));
        ranking.missing.truncate(self.top.unwrap_or(usize::MAX));
        json::render(&Versioned {
            schema: SCHEMA,
            ranking,
        })
    }

    fn markdown(&self) -> String {
        let mut page = String::new();
        for section in self.sections(SHOWN) {
            page += &format!("## {}\n\n", section.title);
            if !section.shown.is_empty() {
                page += &format!("| {} | where | what |\n", TITLES.join(" | "));
                page += &format!("{}|---|---|\n", "|--:".repeat(TITLES.len()));
            }
            for suspect in section.shown {
                let what = [suspect.text.clone()]
                    .into_iter()
                    .chain(span_details(suspect));
                let what: Vec<String> = what.map(|text| markdown(&text)).collect();
                let (figures, place) = (figures(suspect).join(" | "), markdown(&place(suspect)));
                page += &format!(
                    "| {figures} | {place} | {}{} |\n",
                    label(suspect),
                    what.join("<br>")
                );
            }
            page += &section
                .remark
                .map_or("\n".into(), |remark| format!("\n{remark}\n\n"));
        }
        page += &format!("{}. {}\n", markdown(&self.summary()), self.legend());
        for warning in &self.ranking.warnings {
            page += &format!("\n**Warning:** {}\n", markdown(warning));
        }
        page
    }

    fn junit(&self) -> String {
        let case = |suspect: &Suspect| Case {
            name: format!("{} {}{}", place(suspect), label(suspect), suspect.text),
            status: Status::Failed,
            message: format!("rank {}, score {}", rank(suspect), score(suspect)),
            details: format!(
                "{}\n{}",
                table(std::slice::from_ref(suspect)),
                self.legend()
            ),
        };
        let suite = |(section, name): (Section, &str)| Suite {
            name: name.into(),
            properties: vec![
                ("formula", self.ranking.formula.name().into()),
                ("passed", self.ranking.passed.to_string()),
                ("failed", self.ranking.failed.to_string()),
            ],
            cases: section.shown.iter().map(case).collect(),
            ..Suite::default()
        };
        let names = ["git-culprit.locate", "git-culprit.locate.missing"];
        let suites: Vec<Suite> = self
            .sections(SHOWN)
            .into_iter()
            .zip(names)
            .map(suite)
            .collect();
        junit::write(&suites)
    }
}

/// Suspects in aligned columns under a row of titles; empty if there are none.
pub fn table(suspects: &[Suspect]) -> String {
    let mut rows = vec![(TITLES.map(String::from), String::new(), None)];
    rows.extend(suspects.iter().map(|suspect| {
        let place = match suspect.kind {
            Kind::Line => one_line(&place(suspect)),
            kind => kind.name().into(),
        };
        (figures(suspect), place, Some(suspect))
    }));
    let width = |text: &String| text.chars().count();
    let widths: [usize; 6] =
        std::array::from_fn(|at| rows.iter().map(|row| width(&row.0[at])).max().unwrap_or(0));
    let place_width = rows.iter().map(|row| width(&row.1)).max().unwrap_or(0);
    let mut text = String::new();
    for (figures, place, suspect) in rows.iter().filter(|_| !suspects.is_empty()) {
        let figures = figures
            .iter()
            .zip(widths)
            .map(|(figure, width)| format!("{figure:>width$}  "));
        let start = format!("{}{place:<place_width$}  ", figures.collect::<String>());
        let what = suspect.map(|it| one_line(&it.text)).unwrap_or_default();
        text += &format!("{}\n", format!("{start}{what}").trim_end());
        for detail in suspect.iter().flat_map(|it| span_details(it)) {
            text += &format!("{:1$}  {2}\n", "", width(&start), one_line(&detail));
        }
    }
    text
}

fn figures(suspect: &Suspect) -> [String; 6] {
    let counts = suspect.counts;
    let [ef, ep, nf, np] = [counts.ef, counts.ep, counts.nf, counts.np].map(|it| it.to_string());
    [rank(suspect), score(suspect), ef, ep, nf, np]
}

fn rank(suspect: &Suspect) -> String {
    match (suspect.rank_best, suspect.rank_worst) {
        (best, worst) if best == worst => best.to_string(),
        (best, worst) => format!("{best}-{worst}"),
    }
}

fn score(suspect: &Suspect) -> String {
    match suspect.score {
        Formula::UNBOUNDED => "inf".into(),
        score => format!("{score:.3}"),
    }
}

fn place(suspect: &Suspect) -> String {
    format!("{}:{}", suspect.file, suspect.line)
}

fn label(suspect: &Suspect) -> String {
    match suspect.kind {
        Kind::Line => String::new(),
        kind => format!("{}: ", kind.name()),
    }
}

fn span_details(suspect: &Suspect) -> Vec<String> {
    let Some(span) = &suspect.span else {
        return Vec::new();
    };
    let attributes = span
        .attributes
        .iter()
        .map(|(key, value)| format!("{key}={value}"));
    let details = [
        ("error", span.message.clone()),
        ("inside", span.parents.join(" > ")),
        ("with", attributes.collect::<Vec<_>>().join(", ")),
    ];
    let given = details.into_iter().filter(|(_, value)| !value.is_empty());
    given
        .map(|(name, value)| format!("{name}: {value}"))
        .collect()
}
