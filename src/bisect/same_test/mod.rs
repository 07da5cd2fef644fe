//! Checking that a culprit and its parent were given the same test, and that both ran it.
//!
//! The tosses prove that the two checkouts behave differently. Where a test is carried, the difference
//! may lie in how it was carried, and then the commit is innocent.

mod counts;
mod other_copy;
mod pair;
mod unrun;

use self::pair::{Pair, RunAside};
use super::live_search::LiveSearch;
use super::stored::{Stop, Stored};
use crate::engine::bisect::Index;
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;

/// The stop for a culprit that differs from its parent only in the test.
pub fn stop(
    culprit: Index,
    repo: &Repo,
    live: &LiveSearch,
    stored: &Stored,
    setup: &ProbeSetup,
    run: RunAside,
) -> Option<Stop> {
    let plan = live.search.plan();
    if !plan.stops_early || !plan.question.seeks_a_break() || setup.probe.judges_several() {
        return None;
    }
    let parent = *live.search.commits().parents(culprit).first()?;
    let pair = Pair::of(repo, stored, setup, &live.id(culprit), &live.id(parent))?;
    let of_parent = pair.files_of(pair.pass)?;
    other_copy::stop(&pair, &of_parent, run).or_else(|| unrun::stop(&pair, &of_parent, run))
}
