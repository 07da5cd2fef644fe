//! Going on after a step is found: behind a revert, before the step, or for all steps.

use anyhow::Result;

use super::session::Session;
use super::stored::{Entry, Stored};
use super::stored_trial::StoredFollowUp;
use crate::engine::bisect::{Conclusion, Findings, FollowUp, Index, Lookup, Reason, Steps};
use crate::repo::Repo;

/// Stores and starts the further searches that the conclusions call for. Returns what to tell the
/// user of them; nothing if there are none.
pub fn start(repo: &Repo, stored: &mut Stored, session: &mut Session) -> Result<Vec<String>> {
    let commits = session.search.commits().clone();
    let reverts_of = |culprit: Index| {
        let reverts = repo.reverts_of(&commits.id(culprit), &session.ends.new);
        // The verdict stands without this, so a history that cannot be read must not lose it.
        let reverts = reverts
            .inspect_err(|error| tracing::debug!(%error, "reverts not read"))
            .unwrap_or_default();
        reverts
            .iter()
            .filter_map(|id| Lookup::new(&commits).find(&commits, id))
            .collect()
    };
    let mut told = Vec::new();
    for (follow_up, tests) in session.search.wanted_follow_ups(reverts_of) {
        let names = tests
            .iter()
            .map(|&test| session.search.names.name(test).to_owned());
        let entry = Entry::FollowUp(StoredFollowUp::new(follow_up, names.collect(), &commits));
        session.take(&entry)?;
        stored.append(entry)?;
        told.push(announcement(follow_up, session));
    }
    told.dedup();
    Ok(told)
}

fn announcement(follow_up: FollowUp, session: &Session) -> String {
    match (follow_up.reason, follow_up.stretch.old) {
        (Reason::Revert, Some(revert)) => format!(
            "The commit that was found is reverted by {}, so the search goes on after that.",
            session.short_id(revert)
        ),
        (Reason::EarlierStep, _) => "One step is found, but its parent fails more than the old end. Searching for an earlier step.".into(),
        _ => "Looking for further steps.".into(),
    }
}

/// What the result says of the further searches.
pub fn notes(session: &Session, findings: &Findings) -> Vec<String> {
    let mut notes = Vec::new();
    if session.search.plan().steps != Steps::One {
        for (_, conclusion) in &findings.follow_ups {
            if let Some(Conclusion::Ambiguous(among)) = conclusion
                && let [first, .., last] = among[..]
            {
                let (first, last) = (session.short_id(first), session.short_id(last));
                notes.push(format!(
                    "There is another step among the untestable commits from {first} to {last}."
                ));
            }
        }
        let shortest = findings.shortest_stretch;
        notes.extend((shortest > 1).then(|| {
            format!("A change that was undone within {shortest} commits could be missed.")
        }));
        return notes;
    }
    for (place, (follow_up, conclusion)) in findings.follow_ups.iter().enumerate() {
        let revert = follow_up.stretch.old;
        notes.push(match (follow_up.reason, conclusion, revert.map(|it| session.short_id(it))) {
            (Reason::Revert, None | Some(Conclusion::Found(_) | Conclusion::Ambiguous(_)), Some(revert)) => match findings.first_conclusion {
                Some(Conclusion::Found(first)) if place == 0 && findings.tests.is_none() => format!(
                    "{} made the same change earlier, but {revert} reverted it.",
                    session.short_id(first)
                ),
                _ => format!("An earlier commit made the same change, but {revert} reverted it."),
            },
            (Reason::Revert, _, Some(revert)) => {
                format!("{revert} reverts the blamed commit, but the runs show no change from there to the new end.")
            }
            (Reason::EarlierStep, Some(Conclusion::Found(_)), _) => "The failure rate moves in more than one step.".into(),
            (Reason::EarlierStep, ..) => format!(
                "The parent {} seems to fail more than the old end, so there may be an earlier step, which was not found.",
                session.short_id(follow_up.stretch.new)
            ),
            _ => continue,
        });
    }
    notes.dedup();
    notes
}
