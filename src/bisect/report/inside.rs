//! How a result shows what lies past the commit: a submodule's commit, packages, a line of a list.

use super::model::{Descent, Inside, InsideKind, Package, Report, Searched, Verdict};
use crate::output::numbers::percent;
use crate::output::{Block, Cell, Document};
use crate::text::short_id;

/// As many candidates as a terminal shows for the search itself.
const MOST_CANDIDATES: usize = 10;

impl Searched {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Commits => "commit",
            Self::Lines => "line",
            Self::Releases => "release",
            Self::Changes => "change",
        }
    }

    /// The noun as the title of a column.
    pub fn title(self) -> &'static str {
        match self {
            Self::Commits => "Commit",
            Self::Lines => "Line",
            Self::Releases => "Release",
            Self::Changes => "Change",
        }
    }

    /// What the one before the culprit is called.
    pub fn parent(self) -> &'static str {
        match self {
            Self::Commits => "its parent",
            Self::Lines => "the line before it",
            Self::Releases => "the release before it",
            Self::Changes => "the change before it",
        }
    }
}

impl Descent {
    pub fn add_to(&self, report: &mut Report) {
        report.inside.clone_from(&self.inside);
        report.verdict = self.unfinished.unwrap_or(report.verdict);
        report.runs += self.runs;
        report.further_runs += self.runs;
        report.builds += self.builds;
        report.seconds += self.seconds;
        report.notes.extend(self.notes.iter().cloned());
        report.warnings.extend(self.warnings.iter().cloned());
    }
}

impl Package {
    /// "markupsafe 2.1.0".
    pub fn release(&self) -> String {
        match &self.first_bad {
            Some(version) => format!("{} {version}", self.name),
            None => format!("the removal of {}", self.name),
        }
    }
}

impl Inside {
    /// This, and what was found in it, outermost first.
    pub fn levels(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |level| level.inside.as_deref())
    }

    /// What is blamed at this level, in a few words.
    pub fn finding(&self) -> Option<String> {
        if let Some(culprit) = &self.culprit {
            return Some(format!("{} {}", short_id(&culprit.id), culprit.subject));
        }
        let releases: Vec<String> = self.packages.iter().map(Package::release).collect();
        (!releases.is_empty()).then(|| releases.join(" with "))
    }
}

/// The packages that `deps` blames, or a section for each level that `--descend` went through.
pub fn sections(document: &mut Document, report: &Report) {
    let blamed = report.packages.as_deref().unwrap_or_default();
    packages(document, blamed, report.pin.as_deref());
    for level in report.inside.iter().flat_map(Inside::levels) {
        let mut place = match level.kind {
            InsideKind::Submodule => format!("the submodule {}", level.path),
            InsideKind::Packages => level.path.clone(),
        };
        if let Some(culprit) = report.culprit.as_ref().filter(|_| report.is_triage()) {
            place += &format!(" of {}", short_id(&culprit.id));
        }
        let finding = level.finding().unwrap_or_else(|| match level.verdict {
            Verdict::Ambiguous => "what cannot be tested hides the cause".into(),
            Verdict::Found => "no one release is to blame".into(),
            _ => "nothing is blamed".into(),
        });
        document.heading(format!("Inside {place}: {finding}"));
        document.facts(level.culprit.iter().flat_map(|culprit| culprit.facts()));
        packages(document, &level.packages, level.pin.as_deref());
        let rows = level.candidates.iter().map(|candidate| {
            [
                percent(candidate.probability).into(),
                Cell::code(short_id(&candidate.id)),
                candidate.subject.clone().into(),
            ]
        });
        document.table(&["Chance", "Candidate", ""], rows, MOST_CANDIDATES);
        document.list(level.evidence.clone());
    }
}

fn packages(document: &mut Document, packages: &[Package], pin: Option<&str>) {
    let rows = packages.iter().map(|package| {
        [
            Cell::code(&package.name),
            Cell::code(package.last_good.as_deref().unwrap_or("absent")),
            Cell::code(package.first_bad.as_deref().unwrap_or("absent")),
            package.required_by.join(", ").into(),
        ]
    });
    let columns = ["Package", "Last good", "First bad", "Required by"];
    document.table(&columns, rows, usize::MAX);
    if packages.len() > 1 {
        document.paragraphs(["These are needed together, or can only move together."]);
    }
    if let Some(pin) = pin {
        document.add(Block::Facts(vec![("To pin it".into(), Cell::code(pin))]));
    }
}
