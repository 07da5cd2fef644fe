//! Searching for a hang when no `--timeout` says how long a run may take.
//!
//! The first run has nothing to be compared with. If it stays silent, it is ended, and the passing
//! end shows how long a silence is usual. Only a far longer one is a hang.

use std::time::Duration;

use super::live_search::LiveSearch;
use super::stored::Stored;
use crate::engine::bisect::Index;
use crate::engine::search::Outcome;
use crate::workers::session::{LEAST_PATIENCE, hang_seconds};

/// A test that fails at the passing end may have stopped long before it would have passed.
const SILENCE_WITHOUT_A_PASS: Duration = Duration::from_secs(600);

pub const MAY_HANG: &str =
    "That run may hang, so it was ended. The other end is run, to see how long one should take.";

/// What the user is told of a search for a hang.
pub fn seeks_hang(stored: &Stored) -> &'static str {
    if stored.has_timeout() {
        "The probe times out at one end and not at the other, so a timeout counts as the failure."
    } else {
        "The probe hangs at one end and not at the other, so a run fails if it is silent for far \
         longer than those that end. --timeout DUR sets a limit of your own."
    }
}

/// Whether the first run at the failing end timed out, so that both ends must be run.
pub fn may_hang(stored: &Stored, live: &LiveSearch) -> bool {
    let failing = live.id(live.failing_end());
    let mut runs = stored.runs_as_made.iter();
    let first = runs.find(|run| run.subject == failing);
    first.is_some_and(|run| run.observation.timed_out()) && !live.is_stepping_back()
}

/// For how long a run of this commit may print nothing, however much it computes.
pub fn longest_silence(stored: &Stored, live: &LiveSearch, commit: Index) -> Option<Duration> {
    if live.is_stepping_back() || !stored.may_seek_hang() {
        return None;
    }
    let is_failing_end = commit == live.failing_end();
    if stored.runs_as_made.is_empty() {
        return is_failing_end.then_some(LEAST_PATIENCE);
    }
    if !(stored.judgement.seeks_hang || is_failing_end && is_in_doubt(stored, live)) {
        return None;
    }
    let mut seen = stored.runs_as_made.iter().map(|run| &run.observation);
    if !stored.judgement.seeks_hang && seen.all(|seen| seen.outcomes != [Outcome::Pass]) {
        return Some(SILENCE_WITHOUT_A_PASS);
    }
    silence_of_hang(stored)
}

/// `None` if a run that is ended may count as a failure, or the user has set the limit.
pub fn silence_in_other_ways(stored: &Stored) -> Option<Duration> {
    let is_ours = !stored.has_timeout() && !stored.judgement.seeks_hang && stored.unit().is_none();
    silence_of_hang(stored).filter(|_| is_ours)
}

/// A silence far longer than that of any run that ended; `None` if none has.
pub fn silence_of_hang(stored: &Stored) -> Option<Duration> {
    let seen = stored.runs_as_made.iter().map(|run| &run.observation);
    let ended = seen.filter(|seen| seen.status.is_some());
    let usual = ended.map(|seen| seen.silence).max()?;
    Some(Duration::from_secs_f64(hang_seconds(usual as f64)))
}

/// Whether the failing end has only had a run that was cut short.
fn is_in_doubt(stored: &Stored, live: &LiveSearch) -> bool {
    may_hang(stored, live) && !stored.has_run(&live.id(live.failing_end()))
}
