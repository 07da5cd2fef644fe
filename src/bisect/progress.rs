//! Working out the progress that is shown while a search runs.

use super::live_search::{Errand, LiveSearch};
use super::report::CommitSummary;
use crate::engine::bisect::Outlook;
use crate::engine::stats::{Tally, median};
use crate::output::ui::{Measured, Progress};
use crate::repo::Repo;

/// A commit is shown as the likeliest from this probability on.
const LEAST_LEAD: f64 = 0.1;

/// `unit` is that of the number, if one is searched.
pub fn update(
    progress: &mut Progress,
    live: &mut LiveSearch,
    repo: &Repo,
    unit: Option<&str>,
    workers: usize,
) {
    let outlook = live.search.outlook(workers);
    [progress.before, progress.after] = sides(&outlook, unit);
    progress.tests = outlook.tests;
    progress.suspects_left = outlook.suspects_left;
    progress.profile = outlook.profile;
    progress.confirming = outlook.tosses;
    if live.is_stepping_back() {
        let tip = live.search.commits().tip();
        progress.stepped_back = Some(tip - outlook.oldest_tested.unwrap_or(tip));
        return;
    }
    // No run so far tells how long a clean build or an install takes.
    let builds_anew = matches!(live.errand, Some(Errand::CleanRuns { .. }));
    progress.seconds_left = outlook.seconds_left.filter(|_| !builds_anew);
    let (leader, probability) = outlook.leader;
    let shown = progress.leader.take();
    if probability < LEAST_LEAD {
        return;
    }
    let id = live.id(leader);
    let subject = match shown {
        Some((commit, _)) if commit.id == id => Ok(commit.subject),
        _ => repo.subject(&id),
    };
    if let Ok(subject) = subject {
        progress.leader = Some((CommitSummary { id, subject }, probability));
    }
}

fn sides(outlook: &Outlook, unit: Option<&str>) -> [Option<Measured>; 2] {
    if let Some(unit) = unit {
        return outlook.values.each_ref().map(|side| {
            Some(Measured::Median {
                value: median(side)?,
                unit: unit.to_owned(),
            })
        });
    }
    <[Tally; 2]>::from(outlook.tallies.unwrap_or_default()).map(|tally| {
        (tally.runs() > 0).then(|| Measured::Runs {
            failures: tally.failures,
            runs: tally.runs(),
        })
    })
}
