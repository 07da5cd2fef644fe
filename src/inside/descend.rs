//! `--descend` past a culprit: finding which of its submodules or lock files is the cause, and
//! going on in that one.

use anyhow::Result;

use super::opening::Opening;
use super::packages;
use super::submodule::Level;
use crate::bisect::finding::Finding;
use crate::bisect::parts::{AnswerFor, Parts, Step};
use crate::bisect::project::Tested;
use crate::bisect::report::{
    Blame, Descent, Inside, InsideKind, Report, Searched, Verdict, listed,
};
use crate::config::{Budget, Options};
use crate::output::Context;
use crate::probe::{kind_of_error, same_signature};
use crate::text::short_id;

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
    if finding.settings.checkouts.no_checkout {
        return (Descent::default(), budget);
    }
    let level = Level::top(finding.repo, &finding.culprit.id, parent);
    // A partial clone that is offline may lack the commit's trees.
    let openings = Opening::all_of(&level).unwrap_or_default();
    if openings.is_empty() {
        let notes = about_other_culprits(finding);
        return (
            Descent {
                notes,
                ..Descent::default()
            },
            budget,
        );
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
        found: finding.report,
    };
    inside.descent.notes.extend(about_other_culprits(finding));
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

/// Of several culprits, only the first is gone into.
fn about_other_culprits(finding: &Finding) -> Vec<String> {
    let others = finding
        .report
        .culprits
        .iter()
        .filter(|it| it.commit.id != finding.culprit.id);
    let about = |blame: &Blame| {
        let level = Level::top(
            finding.repo,
            &blame.commit.id,
            blame.commit.parents.first()?,
        );
        let name = Opening::all_of(&level).ok()?.first()?.name(&level);
        let way = if blame.tests.is_empty() {
            "a range that holds no other step"
        } else {
            "--test for one of its tests"
        };
        Some(format!(
            "{} changes {name}. To go on inside, search with --descend and {way}.",
            short_id(&level.culprit)
        ))
    };
    others.filter_map(about).collect()
}

struct Descending<'a, 'c> {
    parts: Parts<'a, 'c>,
    descent: Descent,
    /// The result that has named the culprit.
    found: &'a Report,
}

/// Where a line through the parts of a commit shows the change.
enum Guess {
    /// With every opening put back, the commit does just as it did.
    OwnCode,
    Opening(usize),
    None,
}

/// The kind of error in the failing run that a result quotes. Empty if it does not tell.
fn error_in(report: &Report) -> String {
    let log = report.failing_log.as_ref();
    log.map(|log| kind_of_error(log.text.as_bytes(), &[]))
        .unwrap_or_default()
}

/// What the search of one opening has come to.
struct Attempt {
    report: Report,
    /// The level of the commit that it blames.
    inner: Option<Level>,
}

impl Descending<'_, '_> {
    /// `None` if the culprit's own code is the cause.
    fn go_into(&mut self, level: &Level) -> Option<Inside> {
        let openings = Opening::all_of(level).unwrap_or_default();
        let first = openings.first()?;
        let outcome = self.search_each(level, &openings);
        outcome.unwrap_or_else(|error| Some(self.give_up(level, first, &error)))
    }

    /// The commit's code may need one opening, and so look guilty or hide another. So where the first
    /// guess comes to nothing, each of the others is searched.
    fn search_each(&mut self, level: &Level, openings: &[Opening]) -> Result<Option<Inside>> {
        let guess = match openings {
            [_] => Guess::None,
            several => self.choose(level, several)?,
        };
        if self.descent.unfinished.is_some() {
            return Ok(None);
        }
        let guess = match guess {
            Guess::OwnCode => return Ok(self.clear(level, openings)),
            Guess::Opening(place) => Some(place),
            Guess::None => None,
        };
        let mut places = Vec::from_iter(0..openings.len());
        places.sort_by_key(|&place| Some(place) != guess);
        let mut unclear = None;
        for opening in places.into_iter().map(|place| &openings[place]) {
            let attempt = match self.search(level, level, opening) {
                Ok(attempt) => attempt,
                Err(error) => return Ok(Some(self.give_up(level, opening, &error))),
            };
            match attempt.report.verdict {
                Verdict::NoChange => {}
                Verdict::Ambiguous | Verdict::Untestable => {
                    unclear = unclear.or(Some((opening, attempt)))
                }
                _ => return Ok(self.accept(level, opening, attempt)),
            }
        }
        // If each of two is enough to break the test, one shows only while the other is put back.
        if let Some(place) = guess.filter(|place| place + 1 < openings.len()) {
            let later = openings[place + 1..].iter().flat_map(Opening::before);
            let mut without = level.clone();
            without.culprit = level
                .repo
                .commit_with(&level.culprit, &Vec::from_iter(later.cloned()))?;
            if let Some(opening) = Opening::all_of(&without)?.last() {
                let attempt = self.search(level, &without, opening)?;
                if attempt.report.verdict != Verdict::NoChange {
                    return Ok(self.accept(&without, opening, attempt));
                }
            }
        }
        if let Some((opening, attempt)) = unclear {
            return Ok(self.accept(level, opening, attempt));
        }
        Ok(self.clear(level, openings))
    }

    fn clear(&mut self, level: &Level, openings: &[Opening]) -> Option<Inside> {
        self.descent.notes.push(match openings {
            [only] => format!(
                "With {} put back as it was, {} does no differently, so that is not the cause.",
                only.name(level),
                short_id(&level.culprit)
            ),
            _ => "Its submodules and lock files are not the cause.".into(),
        });
        None
    }

    /// Searches a line from the parent to the culprit, on which the rest of the commit comes first
    /// and then one opening after another.
    fn choose(&mut self, level: &Level, openings: &[Opening]) -> Result<Guess> {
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
                .search_line(Searched::Changes, &steps, AnswerFor::Guess, tested)?;
        // A project that cannot be built without one of them hides the steps before that one.
        let is_candidate = |step: &Step| report.candidates.iter().any(|it| it.id == step.name);
        let place = match report.verdict {
            Verdict::Ambiguous => steps.iter().rposition(is_candidate),
            _ => place,
        };
        self.was_stopped(&report);
        let [here, at_culprit] = [&report, self.found].map(error_in);
        Ok(match place {
            Some(1) if report.verdict == Verdict::Found && same_signature(&here, &at_culprit) => {
                Guess::OwnCode
            }
            Some(place @ 2..) => Guess::Opening(place - 2),
            _ => Guess::None,
        })
    }

    /// `within` is the culprit's `level`, or the same with some openings put back.
    fn search(&mut self, level: &Level, within: &Level, opening: &Opening) -> Result<Attempt> {
        let (culprit, name) = (short_id(&level.culprit), opening.name(level));
        let note = format!("{culprit} is the culprit. Going on inside {name}.");
        self.parts.context.ui.note(&note);
        let (report, inner) = match opening {
            Opening::Submodule(pair) => within.search_submodule(&mut self.parts, pair)?,
            Opening::Packages(locked, _) => {
                let report = packages::search(&mut self.parts, &within.repo, locked)?;
                match report.verdict {
                    Verdict::NoChange => {
                        (self.compare_whole(within, opening)?.unwrap_or(report), None)
                    }
                    _ => (report, None),
                }
            }
        };
        Ok(Attempt { report, inner })
    }

    /// Even the oldest mix has the new end's git and path dependencies, and its ranges. So the lock file
    /// is put back whole. Returns the result unless that makes no difference either.
    fn compare_whole(&mut self, level: &Level, opening: &Opening) -> Result<Option<Report>> {
        let ids = [
            level.with_entries(opening.before())?,
            level.with_entries(&[])?,
        ];
        let names = ["old", "new"].map(|age| format!("the {age} {}", opening.name(level)));
        let steps = Vec::from_iter(
            names
                .into_iter()
                .zip(&ids)
                .map(|(name, id)| Step::new(name, id)),
        );
        let tested = move |place: usize| Ok(Tested::Id(ids[place].clone()));
        let (mut report, place) =
            self.parts
                .search_line(Searched::Changes, &steps, AnswerFor::Verdict, tested)?;
        report
            .notes
            .extend(place.map(|_| packages::NO_RELEASE.to_owned()));
        Ok(matches!(
            report.verdict,
            Verdict::Found | Verdict::Inconclusive | Verdict::Aborted
        )
        .then_some(report))
    }

    /// Whether the failure that a fix inside has ended is another than the one that the culprit ended.
    /// The culprit's code may simply not work with what it has replaced.
    fn has_fixed_another_failure(&self, inside: &Report) -> bool {
        let [outer, inner] = [self.found, inside].map(error_in);
        let statuses = [self.found, inside].map(|it| it.failing_log.as_ref()?.status);
        let differ_in_silence =
            outer.is_empty() && matches!(statuses, [Some(a), Some(b)] if a != b);
        inside.range.fix && (differ_in_silence || !same_signature(&outer, &inner))
    }

    /// Makes the result of an attempt, and goes on inside the commit that it blames.
    fn accept(&mut self, level: &Level, opening: &Opening, attempt: Attempt) -> Option<Inside> {
        let (Attempt { report, inner }, name) = (attempt, opening.name(level));
        if report.verdict == Verdict::Found && self.has_fixed_another_failure(&report) {
            self.descent.notes.push(format!(
                "With {name} put back as it was, the commit fails in another way than its parent. So the runs \
                 cannot tell whether the fix lies there."
            ));
            return None;
        }
        for blame in report.culprits.iter().filter(|it| !it.tests.is_empty()) {
            let note = format!(
                "Inside {name}, {} ({}).",
                blame.headline(),
                listed(&blame.tests[..blame.tests.len().min(3)])
            );
            self.descent.notes.push(note);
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
        Some(inside)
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
