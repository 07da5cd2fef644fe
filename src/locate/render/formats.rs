//! A ranking as a document, as JSON and as JUnit XML.

use serde::Serialize;

use super::shaded_source::ShadedSource;
use super::view::{RankingSection, RankingView, label, place, rank, score, shares, span_details};
use crate::locate::{Ranking, Suspect, SuspectKind};
use crate::output::junit::{Case, Status, Suite};
use crate::output::{Block, Cell, Document, Format, Render, SCHEMA, json};

/// How many suspects a person is shown without `--top`.
const SHOWN: usize = 10;
const SHOWN_ON_A_PAGE: usize = 25;

impl Render for RankingView<'_> {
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

    fn document(&self, format: Format) -> Document {
        let is_page = format == Format::Html;
        let mut document = Document::new(self.summary());
        let sections = self.sections(if is_page { SHOWN_ON_A_PAGE } else { SHOWN });
        let source = is_page.then(|| ShadedSource::new(self, sections[0].shown));
        for section in &sections {
            document.heading(section.title);
            document.add(rows(section, format, source.as_ref()));
            document
                .blocks
                .extend(section.remark.clone().map(Block::Caption));
        }
        document.paragraphs([self.legend()]);
        // A terminal has had the warnings on standard error.
        if format != Format::Text {
            document.warnings(&self.ranking.warnings);
        }
        if let Some(source) = source {
            source.add_to(&mut document);
        }
        document
    }

    fn junit(&self) -> Vec<Suite> {
        let names = ["git-culprit.locate", "git-culprit.locate.missing"];
        let sections = self.sections(SHOWN).into_iter().zip(names);
        let suites = sections.map(|(section, name)| Suite {
            name: name.into(),
            properties: vec![
                ("formula", self.ranking.formula.name().into()),
                ("passed", self.ranking.passed.to_string()),
                ("failed", self.ranking.failed.to_string()),
            ],
            cases: Vec::from_iter(section.shown.iter().map(|it| case(it, section.is_missing))),
            ..Suite::default()
        });
        suites.collect()
    }
}

fn case(suspect: &Suspect, is_missing: bool) -> Case {
    let [failing, passing] = shares(suspect, is_missing);
    let mut details = vec![format!(
        "In {failing} failing runs and {passing} passing ones"
    )];
    details.extend(span_details(suspect));
    Case {
        name: format!("{} {}{}", place(suspect), label(suspect), suspect.text),
        status: Status::Failed,
        message: format!("rank {}, score {}", rank(suspect), score(suspect)),
        details: details.join("\n"),
    }
}

fn rows(section: &RankingSection, format: Format, source: Option<&ShadedSource>) -> Block {
    let rows = section.shown.iter().map(|suspect| {
        // A terminal has no room for the name of a log.
        let (place, label) = if format == Format::Text && suspect.kind != SuspectKind::Line {
            (suspect.kind.name().into(), String::new())
        } else {
            (place(suspect), label(suspect))
        };
        let what = Cell {
            below: span_details(suspect),
            is_code: source.is_some(),
            ..Cell::from(label + &suspect.text)
        };
        let link = source.and_then(|source| source.link(suspect));
        let place = Cell::from(place).linked(link.as_deref());
        let [failing, passing] = shares(suspect, section.is_missing);
        let figures = [rank(suspect), score(suspect), failing, passing].map(Cell::from);
        figures.into_iter().chain([place, what]).collect()
    });
    let titles = ["rank", "score", "failing", "passing", "where", "what"];
    Block::Table(titles.map(String::from).into(), rows.collect())
}
