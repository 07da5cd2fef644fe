//! Going on with some of the failing cases, where others have failed at every commit.
//!
//! The old end tells which cases are broken for another reason. If none was named, or it cannot be
//! tested, one such case makes every run a failure, and so hides what broke the others.

use std::cmp::Reverse;

use super::live_search::LiveSearch;
use super::stored::{Ends, Stored};
use crate::engine::search::Outcome;

/// A flaky case must not pass for one that broke. So it needs this many failures in a row at the
/// newest commits, and then as many passes.
const RUNS_ON_EACH_SIDE: usize = 2;

/// Ends between which some of the cases broke, if the search has ended without a single pass.
pub fn ends(stored: &Stored, live: &mut LiveSearch) -> Option<Ends> {
    let mut outcomes = stored.runs().flat_map(|run| &run.observation.outcomes);
    if live.search.is_open()
        || live.search.watches_tests()
        || stored.settings.range.seeks_fix()
        || stored.judgement.cases().len() < 2
        || outcomes.any(|it| *it == Outcome::Pass)
    {
        return None;
    }
    let mut runs = Vec::from_iter(stored.runs_as_made.iter().enumerate());
    runs.sort_by_key(|(_, run)| Reverse(live.find(&run.subject)));
    let mut candidates = Vec::from_iter(runs.iter().map(|(_, run)| run));
    candidates.retain(|run| run.subject != live.ends.new && live.find(&run.subject).is_some());
    candidates.sort_by_key(|run| run.observation.failed_cases.len());
    let mut each = candidates.into_iter().map(|run| Ends {
        old: vec![run.subject.clone()],
        new: live.ends.new.clone(),
    });
    let is_trusted = stored.settings.certainty.deterministic;
    let enough = if is_trusted { 1 } else { RUNS_ON_EACH_SIDE };
    each.find(|ends| {
        let judgement = stored.judgement_between(ends);
        let outcomes = (runs.iter()).flat_map(|(at, it)| judgement.outcomes(*at, &it.observation));
        let failed = Vec::from_iter(outcomes.filter_map(|it| it.failed()));
        let rows = Vec::from_iter(failed.chunk_by(|a, b| a == b));
        matches!(rows[..], [newer, older, ..] if newer[0] && newer.len().min(older.len()) >= enough)
    })
}
