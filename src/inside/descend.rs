//! `--descend` past a culprit: finding which of its submodules or lock files is the cause, and
//! going on in that one.

use anyhow::Result;

use super::packages::{self, Locked};
use super::submodule::Level;
use crate::bisect::finding::Finding;
use crate::bisect::parts::{AnswerFor, Parts, Step};
use crate::bisect::project::Tested;
use crate::bisect::report::{Descent, Inside, InsideKind, Report, Searched, Verdict, listed};
use crate::config::{Budget, Options};
use crate::output::Context;
use crate::repo::TreeEntry;
use crate::text::short_id;

/// A part of a commit that has steps of its own.
enum Opening {
    Submodule([TreeEntry; 2]),
    /// With the parent's entries for the lock file and its manifests.
    Packages(Locked, Vec<TreeEntry>),
}

impl Opening {
    fn all_of(level: &Level) -> Result<Vec<Self>> {
        let modified = level.repo.modified_entries(&level.parent, &level.culprit)?;
        let moved = modified
            .iter()
            .filter(|pair| pair.iter().all(TreeEntry::is_submodule));
        let mut openings = Vec::from_iter(moved.cloned().map(Self::Submodule));
        // What a project installs is decided by its own lock files, and not by its submodules'.
        if level.is_top() {
            let paths = Vec::from_iter(modified.iter().map(|[_, new]| &*new.path));
            for locked in Locked::among(&paths, &level.parent, &level.culprit) {
                let before = modified.iter().map(|[old, _]| old.clone());
                let before = before.filter(|old| locked.depends_on(&old.path)).collect();
                openings.push(Self::Packages(locked, before));
            }
        }
        Ok(openings)
    }

    /// What undoes it.
    fn before(&self) -> &[TreeEntry] {
        match self {
            Self::Submodule(pair) => &pair[..1],
            Self::Packages(_, before) => before,
        }
    }

    /// A result that names it, and has found nothing yet.
    fn inside(&self, level: &Level) -> Inside {
        let (kind, path) = match self {
            Self::Submodule([_, new]) => (InsideKind::Submodule, &new.path),
            Self::Packages(locked, _) => (InsideKind::Packages, &locked.paths[0]),
        };
        Inside {
            kind,
            path: level.path_from_top(path),
            ..Inside::default()
        }
    }

    fn name(&self, level: &Level) -> String {
        let path = self.inside(level).path;
        match self {
            Self::Submodule(_) => format!("the submodule {path}"),
            Self::Packages(..) => path,
        }
    }
}

/// Goes on inside the culprit if `--descend` asks for it, and otherwise says that it could.
/// Returns what is left of the budget too.
pub fn descend(
    context: &mut Context,
    finding: &Finding,
    options: &Options,
    budget: Budget,
) -> (Descent, Budget) {
    let Ok(parent) = finding.parent() else {
        return (Descent::default(), budget);
    };
    let level = Level::top(finding.repo, &finding.culprit.id, parent);
    let checkouts = &finding.settings.checkouts;
    // A partial clone that is offline may lack the commit's trees.
    let openings = Opening::all_of(&level).unwrap_or_default();
    if openings.is_empty() || checkouts.no_checkout {
        return (Descent::default(), budget);
    }
    if !finding.settings.range.descend {
        let names = Vec::from_iter(openings.iter().map(|opening| opening.name(&level)));
        let descent = Descent {
            notes: vec![format!(
                "This commit changes {}. To go on inside: `git culprit resume --descend`",
                listed(&names)
            )],
            ..Descent::default()
        };
        return (descent, budget);
    }

    let (setup, repo) = (finding.setup.clone(), Some(finding.repo.clone()));
    let options = options.clone().without(&["all-steps"]);
    let mut inside = Descending {
        parts: Parts::new(context, finding.dir, &options, setup, repo, budget),
        descent: Descent::default(),
    };
    inside.parts.builds_clean = finding.builds_clean();
    inside.parts.seems_steady = finding.report.is_steady();
    let found = inside.go_into(&level);
    let (cost, left) = (inside.parts.cost(), inside.parts.budget_left());
    let descent = Descent {
        inside: found,
        runs: cost.runs,
        builds: cost.builds,
        seconds: cost.seconds,
        ..inside.descent
    };
    (descent, left)
}

struct Descending<'a, 'c> {
    parts: Parts<'a, 'c>,
    descent: Descent,
}

impl Descending<'_, '_> {
    /// `None` if the culprit's own code is the cause.
    fn go_into(&mut self, level: &Level) -> Option<Inside> {
        let openings = Opening::all_of(level).unwrap_or_default();
        let opening = match &openings[..] {
            [] => return None,
            [only] => only,
            several => match self.choose(level, several) {
                Ok(chosen) => chosen?,
                Err(error) => return Some(self.give_up(level, &several[0], &error)),
            },
        };
        let outcome = self.search(level, opening);
        outcome.unwrap_or_else(|error| Some(self.give_up(level, opening, &error)))
    }

    /// Searches a line from the parent to the culprit, on which the rest of the commit comes first
    /// and then one opening after another.
    fn choose<'o>(
        &mut self,
        level: &Level,
        openings: &'o [Opening],
    ) -> Result<Option<&'o Opening>> {
        let mut parent = level.clone();
        parent.culprit.clone_from(&level.parent);
        let mut ids = vec![parent.with_entries(&[])?];
        for done in 0..=openings.len() {
            let undone = openings[done..].iter().flat_map(Opening::before);
            ids.push(level.with_entries(&Vec::from_iter(undone.cloned()))?);
        }
        let own = [
            short_id(&level.parent).into(),
            "the commit's own code".into(),
        ];
        let names = own
            .into_iter()
            .chain(openings.iter().map(|it| it.name(level)));
        let steps = names.zip(ids.clone());
        let steps = Vec::from_iter(steps.map(|(name, id)| Step::new(name, &id)));
        self.parts.context.ui.note(&format!(
            "{} is the culprit. Finding which part of it matters.",
            short_id(&level.culprit)
        ));
        let tested = move |place: usize| Ok(Tested::Id(ids[place].clone()));
        let (report, place) =
            self.parts
                .search_line(Searched::Changes, &steps, AnswerFor::Verdict, tested)?;
        // A project that cannot be built without one of them hides the steps before that one.
        let is_candidate = |step: &Step| report.candidates.iter().any(|it| it.id == step.name);
        let place = match report.verdict {
            Verdict::Ambiguous => steps.iter().rposition(is_candidate),
            _ => place,
        };
        if self.was_stopped(&report) {
            return Ok(None);
        }
        let chosen = place.and_then(|place| openings.get(place.checked_sub(2)?));
        if chosen.is_none() {
            let note = "Its submodules and lock files are not the cause.";
            self.descent.notes.push(note.into());
        }
        Ok(chosen)
    }

    fn search(&mut self, level: &Level, opening: &Opening) -> Result<Option<Inside>> {
        let (culprit, name) = (short_id(&level.culprit), opening.name(level));
        let note = format!("{culprit} is the culprit. Going on inside {name}.");
        self.parts.context.ui.note(&note);
        let (report, inner) = match opening {
            Opening::Submodule(pair) => level.search_submodule(&mut self.parts, pair)?,
            Opening::Packages(locked, _) => (
                packages::search(&mut self.parts, &level.repo, locked)?,
                None,
            ),
        };
        if report.verdict == Verdict::NoChange {
            self.descent.notes.push(format!(
                "With {name} put back as it was, {culprit} does no differently, so that is not the cause."
            ));
            return Ok(None);
        }
        if !self.was_stopped(&report) {
            self.descent.notes.extend(report.notes.iter().cloned());
        }
        self.descent
            .warnings
            .extend(report.warnings.iter().cloned());
        let mut inside = Inside {
            verdict: report.verdict,
            evidence: report.proof(),
            packages: report.packages.unwrap_or_default(),
            pin: report.pin,
            confirmation: report.confirmation,
            metric: report.metric,
            inside: inner.and_then(|inner| self.go_into(&inner)).map(Box::new),
            ..opening.inside(level)
        };
        if report.verdict != Verdict::Found {
            inside.candidates = report.candidates;
        } else if inside.kind == InsideKind::Submodule {
            inside.culprit = report.culprit;
        }
        Ok(Some(inside))
    }

    /// Whether a budget, a signal or the probe has stopped a part. That leaves the whole unfinished.
    fn was_stopped(&mut self, report: &Report) -> bool {
        let was_stopped = matches!(report.verdict, Verdict::Inconclusive | Verdict::Aborted);
        if was_stopped {
            self.descent.unfinished = Some(report.verdict);
            self.descent.notes.extend(report.notes.iter().cloned());
        }
        was_stopped
    }

    /// The culprit stands, whatever keeps the search from going inside it.
    fn give_up(&mut self, level: &Level, opening: &Opening, error: &anyhow::Error) -> Inside {
        // Ctrl-C reaches git and the resolvers too, whose death then comes back as an error.
        if self.parts.context.interrupted().is_some() {
            self.descent.unfinished = Some(Verdict::Inconclusive);
        }
        let warning = format!(
            "cannot go on inside {}: {error:#}. `git culprit resume` tries again.",
            opening.name(level)
        );
        self.parts.context.ui.warn(&warning);
        self.descent.warnings.push(warning);
        Inside {
            verdict: Verdict::Aborted,
            ..opening.inside(level)
        }
    }
}
