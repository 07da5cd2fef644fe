//! The parts of a ranking that every format shows.

use std::collections::BTreeMap;

use crate::locate::{Counts, Formula, Ranking, Suspect, SuspectKind};
use crate::text::count;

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
    /// Whether these are what failing runs lack.
    pub is_missing: bool,
    /// What was left out, or that there is nothing to show.
    pub remark: Option<String>,
}

impl RankingView<'_> {
    pub fn summary(&self) -> String {
        let noun = if self.of_logs { "run" } else { "test" };
        let failing = count(self.ranking.failed, &format!("failing {noun}"));
        let passing = count(self.ranking.passed, &format!("passing {noun}"));
        let scope = self.commit.map_or(String::new(), |it| {
            format!(", on the lines that {it} touched")
        });
        format!("Compared {failing} with {passing}{scope}")
    }

    pub fn legend(&self) -> &'static str {
        if self.of_logs {
            "The counts are of the runs whose logs have it."
        } else {
            "The counts are of the tests that ran the line. A higher score is more suspect."
        }
    }

    /// Each has at most `usual` suspects, unless `--top` says otherwise.
    pub fn sections(&self, usual: usize) -> Vec<RankingSection<'_>> {
        let title = if self.of_logs {
            "Seen in failing runs"
        } else {
            "Suspect lines"
        };
        let mut sections = vec![self.section(title, &self.ranking.suspects, usual)];
        if !self.ranking.missing.is_empty() {
            sections.push(RankingSection {
                is_missing: true,
                ..self.section("Missing from failing runs", &self.ranking.missing, usual)
            });
        }
        sections
    }

    fn section<'s>(
        &self,
        title: &'static str,
        all: &'s [Suspect],
        usual: usize,
    ) -> RankingSection<'s> {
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
            is_missing: false,
            remark,
        }
    }
}

/// How many of the failing runs, and of the passing ones, have the suspect.
pub fn shares(suspect: &Suspect, is_missing: bool) -> [String; 2] {
    let Counts { ef, ep, nf, np } = if is_missing {
        suspect.counts.inverse()
    } else {
        suspect.counts
    };
    [
        format!("{ef} of {}", ef + nf),
        format!("{ep} of {}", ep + np),
    ]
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
