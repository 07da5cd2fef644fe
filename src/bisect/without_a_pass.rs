//! Looking once more for an old end, where a search has ended without a single pass.
//!
//! A feature that broke soon after it was added passes only in a short stretch, which the strides
//! can miss. Whoever saw it work has probably used a release, so tagged commits are tried.
//!
//! And one case that has always failed makes every run a failure, which hides what broke the
//! others. A commit where only some cases fail is then the old end for the rest. For cases that the
//! user has just written, the search does not wait for its end to go on from there.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::judgement::{has_failed, has_passed};
use super::live_search::LiveSearch;
use super::stored::{Ends, Entry, Stored};
use crate::engine::bisect::{Index, stride_of};
use crate::journal::Run;
use crate::repo::Repo;
use crate::text::short_id;

pub const TRYING_RELEASES: &str =
    "No commit has passed. A short stretch that does may have been missed, so tags are tried.";

/// A flaky case must not pass for one that broke. So it needs this many failures in a row at the
/// newest commits, and then as many passes.
const RUNS_ON_EACH_SIDE: usize = 2;

/// The release to run next, until one is seen to do better than the new end. Then that end.
pub fn commit_to_run(repo: &Repo, stored: &Stored, live: &mut LiveSearch) -> Option<Index> {
    let releases = releases_if_due(repo, stored, live)?;
    let results_of = |commit| {
        let results = results_from(stored, live, commit).into_iter();
        Vec::from_iter(results.filter(|it| it.0 == commit).map(|it| it.1))
    };
    let is_promising = |&it: &Index| results_of(it).iter().all(|it| *it == Some(false));
    let new = live.failing_end();
    let release = releases.into_iter().find(is_promising);
    // If the new end is the culprit, only its own runs can show that a case fails steadily.
    let may_go_on = release.is_some() || stored.judgement.has_several_cases();
    let mut due = release.into_iter().chain(may_go_on.then_some(new));
    due.find(|&commit| results_of(commit).len() < enough(stored))
}

/// The ends of the latest break of some or all of the cases, or those that step back again.
pub fn ends(repo: &Repo, stored: &Stored, live: &mut LiveSearch) -> Option<Ends> {
    if let Some(ends) = ends_for_written_cases(stored, live) {
        return Some(ends);
    }
    releases_if_due(repo, stored, live)?;
    if rests_on_dropped_runs(stored) {
        return Some(stored.widest_ends());
    }
    latest_break(stored, live)
}

/// The ends of the latest break of some of the written cases, while the search steps back. The
/// tests of a fix often add, to the case that broke, others that have never worked.
pub fn ends_for_written_cases(stored: &Stored, live: &LiveSearch) -> Option<Ends> {
    let followed = stored.judgement.cases();
    if !live.is_stepping_back()
        || stored.settings.range.seeks_fix()
        || followed.len() < 2
        || !stored.judgement.follows_written_cases()
        || stored.runs().any(|run| has_passed(&run.observation))
    {
        return None;
    }
    latest_break(stored, live).filter(|ends| {
        let broken = stored.judgement_between(ends);
        broken.cases().iter().all(|case| followed.contains(case))
    })
}

fn latest_break(stored: &Stored, live: &LiveSearch) -> Option<Ends> {
    let has_several_cases = stored.judgement.has_several_cases();
    let runs = stored
        .runs()
        .filter(|run| has_several_cases || has_passed(&run.observation));
    let candidates = BTreeSet::from_iter(runs.filter_map(|run| live.find(&run.subject)));
    let old = candidates.range(..live.failing_end()).rfind(|&&old| {
        let results = results_from(stored, live, old);
        let failed = Vec::from_iter(results.iter().filter_map(|it| it.1));
        let rows = Vec::from_iter(failed.chunk_by(|a, b| a == b));
        results.contains(&(old, Some(false))) && matches!(rows[..], [newer, older, ..] if newer[0] && newer.len().min(older.len()) >= enough(stored))
    })?;
    Some(live.ends_from(*old))
}

/// What the user is told of such ends.
pub fn note(stored: &Stored, ends: &Ends) -> String {
    let Some(old) = ends.old.first().map(|id| short_id(id)) else {
        return "The old end was found by runs that no longer count, so the search looks for another.".into();
    };
    if stored
        .runs()
        .any(|run| run.subject == ends.old[0] && has_passed(&run.observation))
    {
        format!("{old} passes, so the search goes on from there.")
    } else {
        format!(
            "No commit has passed as a whole. So the search goes on with the cases that do not fail at {old}."
        )
    }
}

/// The newest tagged commit of each stride, if the search has ended and nothing else has passed.
fn releases_if_due(repo: &Repo, stored: &Stored, live: &mut LiveSearch) -> Option<Vec<Index>> {
    let fails_now =
        |run: &Run<String>| run.subject == live.ends.new && has_failed(&run.observation);
    if !stored.runs().any(fails_now)
        || live.search.is_open()
        || live.search.watches_tests()
        || stored.settings.range.seeks_fix()
        || live.found_ends().is_some()
    {
        return None;
    }
    let (new, mut releases) = (live.failing_end(), Vec::new());
    if live.is_stepping_back() {
        // The verdict stands without this, so tags that cannot be read must not lose it.
        let tagged = repo.tagged().unwrap_or_default();
        releases.extend(tagged.iter().filter_map(|id| live.find(id)));
        releases.retain(|&it| 0 < it && it < new && !stored.is_skipped(&live.id(it)));
        releases.sort_by_key(|&it| Reverse(it));
        releases.dedup_by_key(|&mut it| stride_of(new - it));
    }
    let mut passes = stored.runs().filter(|run| has_passed(&run.observation));
    let is_due = passes.all(|run| {
        live.find(&run.subject)
            .is_some_and(|it| releases.contains(&it))
    });
    is_due.then_some(releases)
}

/// Whether stepping back chose the old end, and its runs have been dropped since.
fn rests_on_dropped_runs(stored: &Stored) -> bool {
    let mut latest = stored.entries.iter().enumerate().rev();
    let is_step =
        |it: &Entry| matches!(it, Entry::Ends { .. } | Entry::Said(_) | Entry::FollowUp(_));
    let Some((place, Entry::Ends { ends, .. })) = latest.find(|it| is_step(it.1)) else {
        return false;
    };
    let counts_there = |entry: &Entry| matches!(entry, Entry::Run(it) if ends.old.contains(&it.run.subject) && !it.run.observation.outcomes.is_empty());
    let (before, since) = stored.entries.split_at(place);
    stored.widest_ends().old.is_empty()
        && !ends.old.is_empty()
        && since.iter().any(|it| matches!(it, Entry::Spoiled { .. }))
        && !before.iter().any(counts_there)
}

/// Each run's commit, newest first, and whether the run would have failed with this old end.
fn results_from(stored: &Stored, live: &LiveSearch, old: Index) -> Vec<(Index, Option<bool>)> {
    let judgement = stored.judgement_between(&live.ends_from(old));
    let mut results = Vec::new();
    for (place, run) in stored.runs_as_made.iter().enumerate() {
        let outcomes = judgement.outcomes(place, &run.observation);
        let commit = live.find(&run.subject);
        results.extend(
            outcomes
                .iter()
                .filter_map(|it| Some((commit?, it.failed()))),
        );
    }
    results.sort_by_key(|it| Reverse(it.0));
    results
}

fn enough(stored: &Stored) -> usize {
    let is_trusted = stored.settings.certainty.deterministic;
    if is_trusted { 1 } else { RUNS_ON_EACH_SIDE }
}
