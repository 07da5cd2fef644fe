//! The source files of an HTML report, shaded by suspicion.

use std::collections::{BTreeSet, HashMap};

use super::view::{RankingView, rank, score};
use crate::locate::{Formula, Suspect, source_text};
use crate::output::document::shorten;
use crate::output::escape::xml;
use crate::output::{Block, Document};

/// A longer file is shown only around the lines that failing tests ran.
const LONGEST_WHOLE: usize = 120;
const CONTEXT: u32 = 3;

/// How many of the best suspects are shown in that way, if the table has fewer.
const MOST_SHADED: usize = 2000;

const KEY: &str = r#"<p><span class="key shaded" style="--heat: 100">most suspect</span>
<span class="key shaded" style="--heat: 20">less suspect</span>
<span class="key cleared">run by passing tests alone</span></p>"#;

const GAP: &str = "<tr><td class=\"number muted\">⋮</td><td></td><td></td></tr>\n";

pub struct ShadedSource<'a> {
    view: &'a RankingView<'a>,
    /// Those of the listed suspects that could be read.
    files: Vec<&'a str>,
    most: usize,
}

impl<'a> ShadedSource<'a> {
    pub fn new(view: &'a RankingView<'a>, listed: &'a [Suspect]) -> Self {
        let mut seen = BTreeSet::new();
        let files = listed.iter().map(|suspect| suspect.file.as_str());
        let files = files.filter(|&file| view.sources.contains_key(file) && seen.insert(file));
        Self {
            view,
            files: files.collect(),
            most: listed.len().max(MOST_SHADED),
        }
    }

    /// The address of the suspect's line within the page.
    pub fn link(&self, suspect: &Suspect) -> Option<String> {
        let file = self.files.iter().position(|file| *file == suspect.file)?;
        Some(format!("#f{file}-{}", suspect.line))
    }

    pub fn add_to(&self, document: &mut Document) {
        for (index, file) in self.files.iter().enumerate() {
            document.heading(*file);
            if index == 0 {
                let style = include_str!("shaded_source.css");
                document.add(Block::Html(format!("<style>\n{style}</style>{KEY}")));
            }
            document.add(Block::Html(self.listing(index, file)));
        }
    }

    fn listing(&self, index: usize, file: &str) -> String {
        let suspects = &self.view.ranking.suspects;
        let best = best_score(suspects);
        let own = suspects.iter().filter(|it| it.file == file);
        let by_line: HashMap<u32, &Suspect> = own.map(|it| (it.line, it)).collect();
        let near: BTreeSet<u32> = suspects
            .iter()
            .take(self.most)
            .filter(|it| it.file == file && it.score > 0.0)
            .flat_map(|it| it.line.saturating_sub(CONTEXT)..=it.line.saturating_add(CONTEXT))
            .collect();
        let texts: Vec<&str> = source_text::lines(&self.view.sources[file]).collect();
        let is_short = texts.len() <= LONGEST_WHOLE;
        let mut rows = String::new();
        for (number, text) in (1..).zip(texts) {
            if is_short || near.contains(&number) {
                let shaded = by_line.get(&number).map(|it| (shade(it, best), score(it)));
                let (shade, score) = shaded.unwrap_or_default();
                rows += &format!(
                    "<tr id=\"f{index}-{number}\"{shade}><td class=\"number muted\">{number}</td>\
                     <td class=\"number\">{score}</td><td>{}</td></tr>\n",
                    xml(&shorten(text, source_text::LONGEST_LINE))
                );
            } else if !rows.ends_with(GAP) {
                rows += GAP;
            }
        }
        format!("<div class=\"scroll\"><table class=\"source mono\">\n{rows}</table></div>")
    }
}

/// The score that gets the full colour.
fn best_score(suspects: &[Suspect]) -> f64 {
    let unbounded = suspects.partition_point(|it| it.score == Formula::UNBOUNDED);
    let best = suspects.get(unbounded).map_or(1.0, |it| it.score);
    let room = if unbounded > 0 { 1.5 } else { 1.0 };
    (best * room).max(f64::MIN_POSITIVE)
}

/// The attributes of a suspect's row. Close scores would look alike, so the rank counts too.
fn shade(suspect: &Suspect, best: f64) -> String {
    let share = (suspect.score / best).min(1.0);
    let heat = (share * share * (30.0 + 70.0 / (suspect.rank_best as f64).sqrt())).ceil() as u32;
    let class = if heat > 0 { "shaded" } else { "cleared" };
    format!(
        r#" class="{class}" style="--heat: {heat}" title="rank {}; run by {} failing and {} passing""#,
        rank(suspect),
        suspect.counts.ef,
        suspect.counts.ep
    )
}
