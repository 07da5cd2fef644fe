//! The HTML report: the ranking, then the source shaded by suspicion.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::view::{RankingView, TITLES, figures, label, place, rank, score, span_details};
use crate::locate::{Formula, Suspect, source_text};
use crate::output::page;

/// How many suspects the table has without `--top`.
const SHOWN: usize = 25;

/// A longer file is shown only around the lines that failing tests ran.
const LONGEST_WHOLE: usize = 120;
const CONTEXT: u32 = 3;

/// The lines of source that are shaded, besides those in the table.
const MOST_SHADED: usize = 2000;

const LONGEST_LINE: usize = 400;

pub fn render(view: &RankingView) -> String {
    let sections = view.sections(SHOWN);
    let shading = Shading::new(&view.ranking.suspects);
    let listed = sections[0].shown;
    let mut files: Vec<&String> = Vec::new();
    for suspect in listed
        .iter()
        .filter(|it| view.sources.contains_key(&it.file))
    {
        if !files.contains(&&suspect.file) {
            files.push(&suspect.file);
        }
    }
    let row = |suspect: &Suspect| {
        let file = files.iter().position(|file| **file == suspect.file);
        json!({
            "figures": figures(suspect),
            "place": place(suspect),
            "anchor": file.map(|file| format!("f{file}-{}", suspect.line)),
            "label": label(suspect),
            "text": suspect.text,
            "details": span_details(suspect),
            "heat": shading.heat(suspect),
        })
    };
    let title = sections[0].title;
    let values = json!({
        "summary": view.summary(),
        "legend": view.legend(),
        "warnings": view.ranking.warnings,
        "titles": TITLES,
        "sections": sections.iter().map(|section| json!({
            "title": section.title,
            "rows": section.shown.iter().map(row).collect::<Vec<_>>(),
            "remark": section.remark,
        })).collect::<Vec<_>>(),
        "files": files.iter().map(|file| json!({
            "name": file,
            "lines": listing(view, file, listed.len().max(MOST_SHADED), &shading),
        })).collect::<Vec<_>>(),
        "title": if view.of_logs { "What sets failing runs apart" } else { "Where the fault may lie" },
    });
    page::wrap(title, &page::fill(include_str!("page.html"), &values))
}

/// Scores as a share of the best one.
struct Shading {
    best: f64,
}

impl Shading {
    fn new(suspects: &[Suspect]) -> Self {
        let mut scores = suspects.iter().map(|suspect| suspect.score);
        let has_unbounded = scores.clone().any(|score| score == Formula::UNBOUNDED);
        let best = scores
            .find(|&score| score != Formula::UNBOUNDED)
            .unwrap_or(1.0);
        let room = if has_unbounded { 1.5 } else { 1.0 };
        Self {
            best: (best * room).max(f64::MIN_POSITIVE),
        }
    }

    /// From 0 to 100. Close scores would look alike, so the rank counts too.
    fn heat(&self, suspect: &Suspect) -> u32 {
        let share = (suspect.score / self.best).min(1.0);
        (share * share * (30.0 + 70.0 / (suspect.rank_best as f64).sqrt())).ceil() as u32
    }
}

/// The lines of one file; `null` stands for lines that are left out.
fn listing(view: &RankingView, file: &str, most: usize, shading: &Shading) -> Vec<Value> {
    let suspects = &view.ranking.suspects;
    let own = suspects.iter().filter(|it| it.file == file);
    let by_line: HashMap<u32, &Suspect> = own.map(|it| (it.line, it)).collect();
    let leading = suspects
        .iter()
        .take(most)
        .filter(|it| it.file == file && it.score > 0.0);
    let near: BTreeSet<u32> = leading
        .flat_map(|it| it.line.saturating_sub(CONTEXT)..=it.line.saturating_add(CONTEXT))
        .collect();
    let texts: Vec<&str> = source_text::lines(&view.sources[file]).collect();
    let is_short = texts.len() <= LONGEST_WHOLE;
    let mut lines: Vec<Value> = Vec::new();
    for (number, text) in (1..).zip(texts) {
        if is_short || near.contains(&number) {
            let suspect = by_line.get(&number);
            lines.push(json!({
                "number": number,
                "text": text.chars().take(LONGEST_LINE).collect::<String>(),
                "score": suspect.map(|it| score(it)),
                "heat": suspect.map(|it| shading.heat(it)),
                "hint": suspect.map(|it| format!(
                    "rank {}; run by {} failing and {} passing", rank(it), it.counts.ef, it.counts.ep
                )),
            }));
        } else if !lines.last().is_some_and(Value::is_null) {
            lines.push(Value::Null);
        }
    }
    lines
}
