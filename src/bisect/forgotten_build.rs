//! A new end that misses a file which the user's own tree has from an earlier build.
//!
//! The user sees a test fail, and a checkout does not get that far. To search for that error would
//! waste every run. So the project's own build is tried, and else the search stops with advice.

use super::early_stop::inconclusive;
use super::judgement::{fails_as, has_failed, has_passed, signature};
use super::live_search::LiveSearch;
use super::missing_files::{advice_on_lacked, complaints, untracked_and_missed};
use super::run_output::{last_output, output};
use super::stored::{Stop, Stored};
use crate::engine::search::Observation;
use crate::environment::GuessedBuild;
use crate::journal::Run;
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;

/// The run at the new end that did not build or load because a file is missing.
pub fn run_that_misses_a_file<'a>(
    stored: &'a Stored,
    live: &LiveSearch,
) -> Option<&'a Run<String>> {
    let plan = live.search.plan();
    if !plan.stops_early || plan.question.fix || stored.judgement.obstacle().is_none() {
        return None;
    }
    let run = stored.runs().find(|run| run.subject == live.ends.new)?;
    complaints(&output(stored, run)?).next().map(|_| run)
}

/// The first of the project's own builds after which that `run` gets further, unless its error is
/// what the user's `own` files show too. `run_with` makes one more run at the new end, with a build.
pub fn build_that_helps(
    run: &Run<String>,
    own: Option<&Observation>,
    repo: &Repo,
    setup: &ProbeSetup,
    stored: &Stored,
    mut run_with: impl FnMut(&str) -> Option<Observation>,
) -> Option<GuessedBuild> {
    let unbuilt = signature(&run.observation)?;
    if setup.probe.build.is_some()
        || stored.settings.checkouts.no_detect
        || own.is_some_and(|own| fails_as(own, unbuilt))
    {
        return None;
    }
    // Where the user's files cannot be run, a pass may mean that the build hides their failure.
    let helps = |seen: Observation| {
        has_failed(&seen) && !fails_as(&seen, unbuilt) || own.is_some() && has_passed(&seen)
    };
    let builds = setup
        .environment
        .guessed_builds(repo, &run.subject, setup.folder());
    builds
        .into_iter()
        .find(|build| run_with(&build.command).is_some_and(helps))
}

/// The stop for that `run`, if the user's `own` files show that their failure is in a test.
pub fn stop(run: &Run<String>, own: &Observation, repo: &Repo, stored: &Stored) -> Option<Stop> {
    let case = own.failed_cases.first()?;
    let reason = format!(
        "With your own files the case `{}` fails, but a checkout does not get that far.{}",
        case.name,
        last_output(stored, Some(run))
    );
    let advice = advice_on_lacked(untracked_and_missed(repo, &output(stored, run)?));
    Some(inconclusive(reason, advice))
}
