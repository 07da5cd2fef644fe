//! Checking that a culprit and its parent were given the same test, and that both ran it.
//!
//! The tosses prove that the two checkouts behave differently. Where a test is carried, the difference
//! may lie in how it was carried, and then the commit is innocent.

mod counts;
mod helpers;
mod hidden;
mod other_copy;
mod pair;
mod unrun;

use std::collections::HashSet;

pub use self::pair::Doubt;
use self::pair::{Pair, RunAside};
use super::live_search::LiveSearch;
use super::stored::{Entry, Stored};
use crate::engine::bisect::Index;
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;

/// The commits that have had each check.
#[derive(Default)]
pub struct SameTest {
    compared: HashSet<String>,
    tried_as_made: HashSet<String>,
}

impl SameTest {
    /// The doubt about a culprit that may differ from its parent only in the test.
    pub fn doubt(
        &mut self,
        culprit: Index,
        repo: &Repo,
        live: &LiveSearch,
        stored: &Stored,
        setup: &ProbeSetup,
        run: RunAside,
    ) -> Option<Doubt> {
        let plan = live.search.plan();
        if !plan.stops_early || !plan.question.seeks_a_break() || setup.probe.judges_several() {
            return None;
        }
        let (id, parent) = (
            live.id(culprit),
            *live.search.commits().parents(culprit).first()?,
        );
        let pair = Pair::of(repo, stored, setup, &id, &live.id(parent))?;
        let mut stop = None;
        if self.compared.insert(id.clone()) {
            let of_parent = pair.files_of(pair.pass)?;
            if let Some(doubt) = other_copy::doubt(&pair, &of_parent, run) {
                return Some(doubt);
            }
            stop = unrun::stop(&pair, &of_parent, run);
        }
        // Few commits fail their own tests, so that is asked only where the search has seen a sign of it.
        let has_gone_on = stored
            .entries
            .iter()
            .any(|it| matches!(it, Entry::FollowUp(_)));
        if stop.is_none() && has_gone_on && self.tried_as_made.insert(id) {
            stop = hidden::stop(&pair, run);
        }
        stop.map(|stop| Doubt::Stop(Box::new(stop)))
    }
}
