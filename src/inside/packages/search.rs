//! The lines of mixes that are searched: first for a package, then for its first bad release.
//!
//! The first line takes in one package after another, and only yields a guess. The second has that
//! package's releases alone, and then all other changes as one last step. If that step is to
//! blame, the package needs another or the guess was wrong, and the search goes on among the rest.

use std::rc::Rc;

use anyhow::{Result, anyhow};

use super::lock::Change;
use super::locked::{Format, Locked};
use super::mixes::{Mixes, Resolution};
use super::tools::Tools;
use crate::bisect::parts::{AnswerFor, Parts, Step};
use crate::bisect::project::Tested;
use crate::bisect::report::{Package, Report, Searched, Verdict};
use crate::repo::Repo;
use crate::text::count;

pub const NO_RELEASE: &str = "The cause is in the lock file, but is no pinned release from a registry: look at its \
    git and path dependencies, and its ranges.";

/// One of the things on a line.
#[derive(Clone)]
enum Point {
    /// The old packages with these changes. It is named for the last.
    Mix(Vec<Change>),
    New,
}

impl Point {
    fn resolve(&self, mixes: &Mixes) -> Result<Resolution> {
        match self {
            Self::Mix(wanted) => mixes.with(wanted),
            Self::New => Ok(Ok(mixes.newest())),
        }
    }

    fn step(&self, mixes: &Mixes) -> Result<Step> {
        let (name, wanted) = match self {
            Self::New => ("the new packages".into(), None),
            Self::Mix(wanted) => {
                let last = wanted.last().map(|change| package(change).release());
                (last.unwrap_or("the old packages".into()), Some(wanted))
            }
        };
        let meaning = serde_json::to_string(&(&mixes.locked, wanted))?;
        Ok(Step::new(name, &meaning))
    }
}

fn package(change: &Change) -> Package {
    Package {
        name: change.name.clone(),
        last_good: change.from.clone(),
        first_bad: change.to.clone(),
        required_by: Vec::new(),
    }
}

/// The result of the line that decided, with the packages to blame.
pub fn search(parts: &mut Parts, repo: &Repo, locked: &Locked) -> Result<Report> {
    let own_folder = repo
        .top()
        .unwrap_or(repo.common_dir())
        .join(locked.folder());
    let tools = Tools::new(&parts.setup.probe.env, &own_folder);
    let mixes = Mixes::new(repo, locked, tools, parts.dir().path().join("mixes"))?;
    parts.variables = Vec::from_iter(mixes.tools.variables.clone());
    // Elsewhere a package comes and goes only with whatever asks for it.
    let is_list = locked.format == Format::Requirements;
    let mut movable = mixes.changes.clone();
    movable.retain(|change| is_list || change.is_of_versions());
    // Additions come last, as most are brought in by an upgrade before their turn.
    movable.sort_by_key(|change| !change.is_of_versions());

    let mut hunt = Hunt {
        parts,
        mixes: Rc::new(mixes),
        blamed: Vec::new(),
    };
    let mut report = hunt.among(&[], movable.clone())?;
    let (added, others): (Vec<_>, Vec<_>) = movable.into_iter().partition(|it| it.from.is_none());
    if is_old_end_unfit(&report) && hunt.is_needed_by_project(&added) && !others.is_empty() {
        let note = "Trying again with the added packages, which the project may need.";
        hunt.parts.context.ui.note(note);
        report = hunt.among(&added, others)?;
    }
    if report.verdict != Verdict::Found {
        hunt.blamed.clear();
    } else if hunt.blamed.is_empty() {
        report.notes.push(NO_RELEASE.into());
    }
    if !report.is_fix() {
        report.pin = hunt
            .blamed
            .iter()
            .find_map(|(change, _)| locked.format.pin(change));
    }
    let packages = hunt
        .blamed
        .into_iter()
        .map(|(change, required_by)| Package {
            required_by,
            ..package(&change)
        });
    report.packages = Some(packages.collect());
    Ok(report)
}

fn is_old_end_unfit(report: &Report) -> bool {
    report.stopped_early.is_some() || report.verdict == Verdict::Ambiguous
}

struct Hunt<'h, 'a, 'c> {
    parts: &'h mut Parts<'a, 'c>,
    mixes: Rc<Mixes>,
    /// With the packages that need each.
    blamed: Vec<(Change, Vec<String>)>,
}

impl Hunt<'_, '_, '_> {
    /// Searches the `rest` of the changes, with those of `kept` in every mix.
    fn among(&mut self, kept: &[Change], mut rest: Vec<Change>) -> Result<Report> {
        let mut base = kept.to_vec();
        loop {
            let (mut group, mut earlier) = (rest.clone(), Vec::new());
            if rest.len() > 1 {
                let note = format!("Finding which of {} matters.", count(rest.len(), "package"));
                self.parts.context.ui.note(&note);
                let line = one_after_another(&base, &rest);
                let (report, place) = self.search(&line, AnswerFor::Guess)?;
                let Some(place) = place else {
                    return Ok(report);
                };
                if place > rest.len() {
                    return self.confirm(&line[place - 1..]);
                }
                group = self.group_at(&line, place, &base, &rest)?;
                earlier.extend(
                    rest[..place - 1]
                        .iter()
                        .filter(|it| !group.contains(it))
                        .cloned(),
                );
            }
            let line = self.releases(&base, &group)?;
            rest.retain(|change| !group.contains(change));
            let (report, place) = self.search(&line, AnswerFor::Verdict)?;
            // The project may need one of the packages that the first line had taken in by then.
            if is_old_end_unfit(&report) && !earlier.is_empty() {
                return self.among(&[base, earlier].concat(), group);
            }
            let Some(place) = place else {
                return Ok(report);
            };
            if let Point::Mix(failing) = &line[place] {
                self.blame(&line, place)?;
                return self.with_partners(report, failing, &base[kept.len()..]);
            }
            if rest.is_empty() {
                self.blame(&line, place)?;
                return Ok(report);
            }
            base.extend(group);
        }
    }

    /// The changes of the `rest` that move at the guessed place, and those that they take along
    /// when they are made on `base` alone.
    fn group_at(
        &self,
        line: &[Point],
        place: usize,
        base: &[Change],
        rest: &[Change],
    ) -> Result<Vec<Change>> {
        let mut moved = self.moved_at(line, place)?;
        moved.push(rest[place - 1].clone());
        let alone = [base.to_vec(), [base, &named_in(rest, &moved)].concat()];
        // If they cannot be resolved alone, the next line finds that out.
        moved.extend(self.moved_at(&alone.map(Point::Mix), 1).unwrap_or_default());
        Ok(named_in(rest, &moved))
    }

    /// The line from `base` through each release of the `group`, and then to the new end.
    fn releases(&mut self, base: &[Change], group: &[Change]) -> Result<Vec<Point>> {
        // One that can move alone comes first, so that it is not blamed along with another.
        let mut ordered = Vec::new();
        for change in group {
            let mut company = 0;
            if group.len() > 1 {
                let line = one_after_another(base, std::slice::from_ref(change));
                company = self
                    .moved_at(&line, 1)
                    .map_or(usize::MAX, |moved| moved.len());
            }
            ordered.push((company, change));
        }
        ordered.sort_by_key(|(company, _)| *company);

        let (mut line, mut base) = (vec![Point::Mix(base.to_vec())], base.to_vec());
        for (_, change) in ordered {
            let pair = one_after_another(&base, std::slice::from_ref(change));
            let stays = group.len() > 1 && self.moved_at(&pair, 1).is_ok_and(|it| it.is_empty());
            if !stays {
                let note = format!("Listing the releases of {}.", change.name);
                self.parts.context.ui.note(&note);
                for step in self.mixes.steps_of(change)? {
                    line.push(Point::Mix([&base[..], &[step]].concat()));
                }
            }
            base.push(change.clone());
        }
        line.push(Point::New);
        Ok(line)
    }

    /// Finds which of the `partners` the `failing` mix needs, and from which release on.
    fn with_partners(
        &mut self,
        found: Report,
        failing: &[Change],
        partners: &[Change],
    ) -> Result<Report> {
        for partner in partners {
            let mut others = failing.to_vec();
            others.retain(|change| change != partner);
            let mut line = self.releases(&others, std::slice::from_ref(partner))?;
            line.pop();
            match self.search(&line, AnswerFor::Verdict)? {
                (_, Some(place)) => self.blame(&line, place)?,
                (report, None) if report.verdict == Verdict::NoChange => {}
                (report, None) => return Ok(report),
            }
        }
        Ok(found)
    }

    fn confirm(&mut self, pair: &[Point]) -> Result<Report> {
        let (report, place) = self.search(pair, AnswerFor::Verdict)?;
        place.map(|place| self.blame(pair, place)).transpose()?;
        Ok(report)
    }

    /// Whether some of the `added` packages are there for the project itself.
    fn is_needed_by_project(&self, added: &[Change]) -> bool {
        let lock = self.mixes.newest().lock;
        added
            .iter()
            .any(|change| lock.required_by(&change.name).is_empty())
    }

    fn search(&mut self, line: &[Point], purpose: AnswerFor) -> Result<(Report, Option<usize>)> {
        let steps = line.iter().map(|point| point.step(&self.mixes));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let (line, mixes) = (line.to_vec(), Rc::clone(&self.mixes));
        let tested = move |place: usize| {
            Ok(match line[place].resolve(&mixes)? {
                Ok(mixed) => Tested::Id(mixed.commit),
                Err(reason) => Tested::Untestable(reason),
            })
        };
        self.parts
            .search_line(Searched::Releases, &steps, purpose, tested)
    }

    /// What really differs between a point and the one before it, which the resolver has decided.
    fn moved_at(&self, line: &[Point], place: usize) -> Result<Vec<Change>> {
        let before = line[place - 1]
            .resolve(&self.mixes)?
            .map_err(|reason| anyhow!(reason))?;
        let after = line[place]
            .resolve(&self.mixes)?
            .map_err(|reason| anyhow!(reason))?;
        let mut moved = before.lock.changes_to(&after.lock);
        // What a release brings in or drops is part of that release.
        if moved.iter().any(Change::is_of_versions) {
            moved.retain(Change::is_of_versions);
        }
        Ok(moved)
    }

    fn blame(&mut self, line: &[Point], place: usize) -> Result<()> {
        let lock = line[place]
            .resolve(&self.mixes)?
            .map_err(|reason| anyhow!(reason))?
            .lock;
        let mut moved = self.moved_at(line, place)?;
        if let Point::Mix(wanted) = &line[place] {
            moved.sort_by_key(|change| wanted.last().is_none_or(|own| own.name != change.name));
        }
        for change in moved {
            if self
                .blamed
                .iter()
                .all(|(known, _)| known.name != change.name)
            {
                let required_by = lock.required_by(&change.name);
                self.blamed.push((change, required_by));
            }
        }
        Ok(())
    }
}

/// Those of `changes` whose package is among the `moved`.
fn named_in(changes: &[Change], moved: &[Change]) -> Vec<Change> {
    let mut named = changes.to_vec();
    named.retain(|change| moved.iter().any(|it| it.name == change.name));
    named
}

/// The line from `base` on which each step adds one of the `changes`, and the last is the new end.
fn one_after_another(base: &[Change], changes: &[Change]) -> Vec<Point> {
    let mixes = (0..=changes.len()).map(|taken| Point::Mix([base, &changes[..taken]].concat()));
    mixes.chain([Point::New]).collect()
}
