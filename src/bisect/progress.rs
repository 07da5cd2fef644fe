//! Working out the progress that is shown while a search runs.

use super::report::CommitSummary;
use crate::engine::bisect::{Bisection, CommitSearch};
use crate::engine::stats::{Tally, median};
use crate::output::ui::{Measured, Progress};
use crate::repo::Repo;

const PROFILE_SLICES: usize = 60;

/// A commit is shown as the likeliest from this probability on.
const LEAST_LEAD: f64 = 0.1;

/// `unit` is that of the number, if one is searched.
pub fn update(
    progress: &mut Progress,
    search: &mut CommitSearch,
    repo: &Repo,
    unit: Option<&str>,
    workers: usize,
) {
    let is_single = search.parts.len() == 1 && !search.watches_tests();
    progress.tests = search.watches_tests().then(|| {
        let all: usize = search
            .deciding_parts()
            .iter()
            .map(|(_, tests)| tests.len())
            .sum();
        (all.saturating_sub(search.open_tests().len()), all)
    });
    progress.suspects_left = search.suspects_left();
    let busy = search.busy();
    [progress.before, progress.after] = if is_single {
        sides(busy, unit)
    } else {
        [None, None]
    };
    progress.profile = busy.profile(PROFILE_SLICES);
    progress.confirming = busy.tosses_so_far();
    if progress.stepped_back.is_some() {
        let tip = busy.commits().tip();
        progress.stepped_back = Some(tip - busy.oldest_tested().unwrap_or(tip));
        return;
    }
    progress.seconds_left = busy.seconds_left(workers).filter(|_| is_single);
    let (leader, probability) = busy.leader();
    let id = busy.commits().id(leader);
    let known = progress
        .leader
        .take()
        .map(|(commit, _)| commit)
        .filter(|commit| commit.id == id);
    let look_up = || {
        Some(CommitSummary {
            subject: repo.subject(&id).ok()?,
            id: id.clone(),
        })
    };
    let leader = (probability >= LEAST_LEAD)
        .then(|| known.or_else(look_up))
        .flatten();
    progress.leader = leader.map(|commit| (commit, probability));
}

fn sides(search: &mut Bisection, unit: Option<&str>) -> [Option<Measured>; 2] {
    let Some(unit) = unit else {
        let of = |tally: Tally| {
            (tally.runs() > 0).then(|| Measured::Runs {
                failures: tally.failures,
                runs: tally.runs(),
            })
        };
        return <[Tally; 2]>::from(search.tallies()).map(of);
    };
    search.values().map(|side| {
        Some(Measured::Median {
            value: median(&side)?,
            unit: unit.to_owned(),
        })
    })
}
