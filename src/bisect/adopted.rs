//! Taking over a `git bisect` in progress, and doubting its marks.

use anyhow::{Result, ensure};

use super::stored::{Ends, Stored};
use crate::config::{Options, Settings};
use crate::repo::{BisectSession, Repo};
use crate::text::short_id;

/// A good mark is doubted once its commit has failed so often. To doubt it only adds suspects.
const CONTRADICTING_RUNS: usize = 2;

/// Works in the user's tree, as `git bisect run` would, unless there are several workers.
pub fn options(options: Options, settings: &Settings, session: &BisectSession) -> Result<Options> {
    ensure!(
        options.has("bad") || session.bad.is_some() || session.good.is_empty(),
        "the git bisect in progress has no {0} commit. Name one with `git bisect {0} REV` or --bad",
        session.terms.new
    );
    let has_one_tree = settings.running.jobs() == 1 && settings.running.launcher.is_empty();
    let checks_out = !settings.checkouts.no_checkout && !session.no_checkout;
    let of_session = Options::default()
        .with("bad", &session.bad)
        .with("first-parent", [session.first_parent])
        .with("no-checkout", [session.no_checkout])
        .with("in-place", [checks_out && has_one_tree]);
    let paths = settings.range.path.iter().chain(&session.pathspecs);
    Ok(options
        .with("good", &session.good)
        .with("path", paths)
        .or(of_session))
}

/// Whether the `git bisect` in progress is the one that this search took over.
pub fn is_in_progress(repo: &Repo, stored: &Stored) -> Result<bool> {
    if !stored.begin.adopted {
        return Ok(false);
    }
    let session = repo.bisect_session()?;
    Ok(session.is_some_and(|session| session.started == stored.begin.adopted_start))
}

/// The ends without a good mark that the runs contradict, and a warning about it. `None` if there
/// is no such mark, or no other to fall back on.
pub fn wider_ends(stored: &Stored) -> Option<(Ends, String)> {
    let mut ends = stored
        .begin
        .adopted
        .then(|| stored.ends())
        .filter(|ends| ends.old.len() > 1)?;
    let should_fail = stored.settings.range.seeks_fix();
    // One pass does not contradict the mark of a flaky failure.
    let is_contradicted = |id: &String| {
        let outcomes = stored
            .runs()
            .filter(|run| run.subject == *id)
            .flat_map(|run| &run.observation.outcomes);
        let failures = outcomes
            .filter(|outcome| outcome.failed() == Some(true))
            .count();
        !should_fail && failures >= CONTRADICTING_RUNS
    };
    let doubted = ends.old.remove(ends.old.iter().position(is_contradicted)?);
    let warning = format!(
        "{} is marked good in the git bisect, but the probe fails there. The search goes on without that mark",
        short_id(&doubted)
    );
    Some((ends, warning))
}
