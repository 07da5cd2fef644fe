//! The parts of a ranking that every format shows.

use std::collections::BTreeMap;

use crate::locate::{Formula, Ranking, Suspect, SuspectKind};
use crate::text::count;

pub const TITLES: [&str; 6] = ["rank", "score", "ef", "ep", "nf", "np"];

pub const LEGEND_OF_LOGS: &str =
    "ef, ep: failing and passing runs that it holds for. nf, np: the others.";

pub struct RankingView<'a> {
    pub ranking: &'a Ranking,
    pub sources: &'a BTreeMap<String, String>,
    pub of_logs: bool,
    pub commit: Option<&'a str>,
    pub top: Option<usize>,
}

/// A list of suspects, as far as it is shown.
pub struct RankingSection<'a> {
    pub title: &'static str,
    pub shown: &'a [Suspect],
    /// What was left out, or that there is nothing to show.
    pub remark: Option<String>,
}

impl RankingView<'_> {
    pub fn summary(&self) -> String {
        let (formula, failed) = (self.ranking.formula.name(), self.ranking.failed);
        let noun = if self.of_logs {
            "passing run"
        } else {
            "passing test"
        };
        let passed = count(self.ranking.passed, noun);
        let scope = (self.commit).map_or(String::new(), |it| {
            format!(", for the lines that {it} touched")
        });
        format!("{formula} scores from {failed} failing and {passed}{scope}")
    }

    pub fn legend(&self) -> &'static str {
        if self.of_logs {
            LEGEND_OF_LOGS
        } else {
            "ef, ep: failing and passing tests that ran the line. nf, np: those that did not."
        }
    }

    pub fn sections(&self, usual: usize) -> Vec<RankingSection<'_>> {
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
            RankingSection {
                title,
                shown,
                remark,
            }
        });
        sections.collect()
    }
}

pub fn figures(suspect: &Suspect) -> [String; 6] {
    let counts = suspect.counts;
    let [ef, ep, nf, np] = [counts.ef, counts.ep, counts.nf, counts.np].map(|it| it.to_string());
    [rank(suspect), score(suspect), ef, ep, nf, np]
}

pub fn rank(suspect: &Suspect) -> String {
    match (suspect.rank_best, suspect.rank_worst) {
        (best, worst) if best == worst => best.to_string(),
        (best, worst) => format!("{best}-{worst}"),
    }
}

pub fn score(suspect: &Suspect) -> String {
    match suspect.score {
        Formula::UNBOUNDED => "inf".into(),
        score => format!("{score:.3}"),
    }
}

pub fn place(suspect: &Suspect) -> String {
    format!("{}:{}", suspect.file, suspect.line)
}

pub fn label(suspect: &Suspect) -> String {
    match suspect.kind {
        SuspectKind::Line => String::new(),
        kind => format!("{}: ", kind.name()),
    }
}

pub fn span_details(suspect: &Suspect) -> Vec<String> {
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
