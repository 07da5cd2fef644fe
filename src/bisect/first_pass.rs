//! Ending the steps back at the first pass, for as long as the failure looks steady.
//!
//! To prove that a commit is from before the change takes about five more runs. Most failures are
//! steady, and the culprit is put to the coin whatever the old end is. So the first pass is taken
//! for the old end, and the proof is made only once the failure turns out to be flaky.

use std::collections::{HashMap, HashSet};

use super::judgement::{has_failed, has_passed};
use super::live_search::LiveSearch;
use super::stored::{Ends, Entry, Stored};
use crate::engine::search::Outcome;

pub const GIVEN_UP: &str = "The results vary, so one pass is too little to go by.";

/// The ends to go on with, if the newest commits have all failed alike and an older one has passed.
pub fn ends(stored: &Stored, live: &LiveSearch) -> Option<Ends> {
    let question = &live.search.plan().question;
    let is_plain = question.seeks_a_break() && !live.search.watches_tests();
    if !live.is_stepping_back() || !is_plain || last_move(stored).is_some() {
        return None;
    }
    let passes = stored.runs().filter(|run| has_passed(&run.observation));
    let old = passes.filter_map(|run| live.find(&run.subject)).max()?;
    let mut signatures = HashSet::new();
    for run in stored.runs() {
        for outcome in &run.observation.outcomes {
            if let Outcome::Fail { signature } = outcome {
                live.find(&run.subject).filter(|&commit| commit > old)?;
                signatures.insert(signature);
            }
        }
    }
    (signatures.len() == 1 && stored.has_run(&live.ends.new)).then(|| live.ends_past_guess(old))
}

/// Whether the old end rests on its first pass, and some commit has both passed and failed.
pub fn is_in_doubt(stored: &Stored) -> bool {
    let mut results = HashMap::new();
    matches!(last_move(stored), Some(Entry::Ends { is_guess: true, .. }))
        && stored.runs().any(|run| {
            let (passed, failed) = results.entry(&run.subject).or_insert((false, false));
            *passed |= has_passed(&run.observation);
            *failed |= has_failed(&run.observation);
            *passed && *failed
        })
}

fn last_move(stored: &Stored) -> Option<&Entry> {
    stored.entries.iter().rfind(|it| it.ends().is_some())
}
