//! Going on after a step is found: behind a revert, before the step, or for all steps.

use anyhow::Result;

use super::session::Session;
use super::stored::{Entry, Stored};
use super::stored_trial::StoredFollowUp;
use crate::engine::bisect::{FollowUp, Index, Lookup, Reason};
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
