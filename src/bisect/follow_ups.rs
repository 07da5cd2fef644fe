//! Going on after a step is found: past a bug that came and went, before the step, or for all steps.

use std::path::Path;

use anyhow::Result;

use super::live_search::LiveSearch;
use super::stored::{Entry, Stored, Symptoms};
use super::stored_trial::StoredFollowUp;
use crate::engine::bisect::{Commits, Conclusion, Findings, FollowUp, Index, Reason, Steps};
use crate::repo::Repo;
use crate::suspects::Kind;

/// Each place where a part of the culprit's change is gone costs a build to try.
const MOST_PLACES: usize = 2;

/// Each failure that is set apart by its lines costs a bisection.
const MOST_SYMPTOMS: usize = 4;

/// Stores and starts the further searches that the conclusions call for. Returns what to tell the
/// user of them; nothing if there are none.
pub fn start(repo: &Repo, stored: &mut Stored, live: &mut LiveSearch) -> Result<Vec<String>> {
    let commits = live.search.commits().clone();
    let wanted = live
        .search
        .wanted_follow_ups(|culprit| undoing(repo, &commits, culprit));
    let mut told = Vec::new();
    for (follow_up, tests) in wanted {
        let names = tests.iter().map(|&it| live.search.names.name(it).into());
        let entry = Entry::FollowUp(StoredFollowUp::new(follow_up, names.collect(), &commits));
        live.take(&entry)?;
        stored.append(entry)?;
        told.push(announcement(follow_up, live));
    }
    told.dedup();
    Ok(told)
}

/// Stores what sets the first failure of the range apart from the new end's, if their signature
/// does not. Returns whether there is such a thing, and so the conclusion may have changed.
pub fn tell_failures_apart(stored: &mut Stored, live: &mut LiveSearch) -> Result<bool> {
    let plan = live.search.plan();
    let is_one_failure = plan.is_before_tests.is_some() && plan.steps == Steps::One;
    if !is_one_failure || live.search.watches_tests() || live.is_stepping_back() {
        return Ok(false);
    }
    let first = match live.search.latest_conclusion() {
        Some(Conclusion::Found(commit) | Conclusion::NeverPassed(commit)) => commit,
        Some(Conclusion::AlwaysFails) => live.passing_end(),
        _ => return Ok(false),
    };
    let (id, parents) = (live.id(first), live.search.commits().parents(first));
    let parents = Vec::from_iter(parents.iter().map(|&parent| live.id(parent)));
    let known = Vec::from_iter(stored.symptoms().map(|it| &it.commit));
    // Lines that change again at the very next commit are data, such as its subject.
    if known.len() >= MOST_SYMPTOMS || known.iter().any(|&it| *it == id || parents.contains(it)) {
        return Ok(false);
    }
    let Some(symptoms) = Symptoms::unlike_new_end(stored, &id, &parents) else {
        return Ok(false);
    };
    stored.append(Entry::Symptoms(symptoms))?;
    live.catch_up(stored)?;
    Ok(true)
}

/// The commits by which the culprit's change is gone.
fn undoing(repo: &Repo, commits: &Commits, culprit: Index) -> Vec<Index> {
    let mut line = commits.line_from(culprit);
    let ids = Vec::from_iter(line.iter().map(|&commit| commits.id(commit)));
    // The verdict stands without this, so a history that cannot be read must not lose it.
    let undoing = repo
        .at_top()
        .undoing(&ids, is_product)
        .unwrap_or_else(|error| {
            tracing::debug!(%error, "later changes not read");
            Vec::new()
        });
    // No search can begin at the new end.
    line.pop();
    let places = undoing
        .iter()
        .filter_map(|id| ids.iter().position(|it| it == id));
    let commits = places.filter_map(|place| line.get(place).copied());
    commits.take(MOST_PLACES).collect()
}

/// Changelogs and tests are often rewritten, and that mends nothing.
fn is_product(file: &Path) -> bool {
    matches!(Kind::of(&file.to_string_lossy()), Kind::Source | Kind::Data)
}

fn announcement(follow_up: FollowUp, live: &LiveSearch) -> String {
    let start = follow_up.stretch.old.map(|it| live.short_id(it));
    let start = start.unwrap_or_default();
    match follow_up.reason {
        Reason::Undone => format!(
            "Lines of the commit that was found are gone by {start}. Testing whether its effect is gone too."
        ),
        Reason::OtherFailure | Reason::OwnFailure => format!(
            "{start} fails in another way than the new end. Searching after it for the failure that the new end has."
        ),
        Reason::EarlierStep => "One step is found, but its parent fails more than the old end. Searching for an earlier step.".into(),
        Reason::AllSteps => "Looking for further steps.".into(),
    }
}

/// What the result says of the further searches.
pub fn notes(live: &LiveSearch, findings: &Findings) -> Vec<String> {
    let follow_ups = findings.follow_ups.iter();
    let each = follow_ups.filter_map(|(it, end)| note(it, end.as_ref(), live, findings));
    let mut notes = Vec::from_iter(each);
    notes.dedup();
    let shortest = findings.shortest_stretch;
    if live.search.plan().steps != Steps::One && shortest > 1 {
        notes.push(format!(
            "A change that was undone within {shortest} commits could be missed."
        ));
    }
    notes
}

fn names_commits(conclusion: Option<&Conclusion>) -> bool {
    matches!(
        conclusion,
        Some(Conclusion::Found(_) | Conclusion::Ambiguous(_))
    )
}

/// `None` for a search that has changed nothing.
fn note(
    follow_up: &FollowUp,
    conclusion: Option<&Conclusion>,
    live: &LiveSearch,
    findings: &Findings,
) -> Option<String> {
    let start = follow_up.stretch.old.map(|it| live.short_id(it));
    let start = start.unwrap_or_default();
    let earlier = match findings.first_conclusion {
        Some(Conclusion::Found(first))
            if findings.follow_ups.len() == 1 && findings.tests.is_none() =>
        {
            live.short_id(first)
        }
        _ => "An older commit".into(),
    };
    let is_news = names_commits(conclusion);
    // What is said of the first culprit must not be read as said of a later one.
    let mut others = findings
        .follow_ups
        .iter()
        .filter(|(it, _)| it.reason.replaces_culprit());
    let stands = !others.any(|(it, end)| {
        let goes_further =
            it.reason == Reason::OwnFailure && it.stretch.old > follow_up.stretch.old;
        goes_further || names_commits(end.as_ref())
    });
    Some(match (follow_up.reason, conclusion) {
        (Reason::Undone, _) if is_news => {
            format!("{earlier} had the same effect earlier, but that was gone by {start}.")
        }
        (Reason::OtherFailure, _) if is_news => {
            format!("{start} broke the test earlier, in another way than the new end shows.")
        }
        (Reason::OwnFailure, _) if is_news => {
            format!("The test fails at {start} too, in another way than the new end shows.")
        }
        (Reason::OwnFailure, None) => {
            format!("{start} fails in another way than the new end. The search goes on after it.")
        }
        (Reason::Undone | Reason::OtherFailure, None) => format!(
            "{earlier} makes the change, but may not explain the new end. The search goes on after {start}."
        ),
        (reason, Some(Conclusion::NeverPassed(commit))) if reason.replaces_culprit() && stands => {
            format!(
                "The failure has the form that the new end shows only from {} on. Its parent fails too.",
                live.short_id(*commit)
            )
        }
        (Reason::EarlierStep, Some(Conclusion::Found(_))) => {
            "The failure rate moves in more than one step.".into()
        }
        (Reason::EarlierStep, _) => format!(
            "The parent {} seems to fail more than the old end, so there may be an earlier step, which was not found.",
            live.short_id(follow_up.stretch.new)
        ),
        (Reason::AllSteps, Some(Conclusion::Ambiguous(among))) => format!(
            "There is another step among the untestable commits from {} to {}.",
            live.short_id(*among.first()?),
            live.short_id(*among.last()?)
        ),
        _ => return None,
    })
}
