//! `git culprit flaky`.

use anyhow::Result;

use super::inquiry::ConditionInquiry;
use super::next_search::NextSearch;
use super::summary::summarize;
use crate::config::Options;
use crate::flaky::next_command::has_edits;
use crate::output::{Context, targets};
use crate::probe::Conditions;
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::session::resolve_options;

pub fn flaky(context: &mut Context, flags: &Options, revision: Option<&str>) -> Result<u8> {
    let repo = match Repo::discover() {
        Err(error) if revision.is_some() || flags.has("good") => return Err(error),
        repo => repo.ok(),
    };
    let repo = repo.as_ref();
    let (options, mut settings) = resolve_options(context, flags, repo, &["stress", "bad"])?;
    targets::check_targets(&settings)?;
    let commit = repo
        .zip(revision)
        .map(|(repo, revision)| repo.resolve(revision));
    let commit = commit.transpose()?;
    let next = NextSearch::new(flags, &settings, repo, commit.as_deref())?;
    let mut inquiry = ConditionInquiry::of_all(&settings, commit);
    inquiry.counts_hangs = !options.has("on-timeout") && !options.has("match");
    settings.probe.each_test = settings.probe.junit.is_some() && settings.probe.test.is_empty();
    let checked_out = inquiry.commit.as_ref().and(repo);
    let mut setup = ProbeSetup::new(&settings, checked_out, None)?;
    // Each run gets its own conditions, and the rate is measured under none.
    setup.probe.conditions = Conditions::default();

    let mut stored = inquiry.open(context, &settings, repo, &setup)?;
    let workers = setup.start(&settings, checked_out, &stored.session.dir.logs())?;
    let ending = stored.drive(context, workers, &mut inquiry)?;
    stored.search.finish();

    let mut result = summarize(&stored, &ending, &setup, &inquiry);
    next.add_to(&mut result, &stored, &settings);
    if checked_out.is_none() && result.next.is_some() {
        if repo.is_some_and(has_edits) {
            let note = "These runs had your uncommitted edits, which a search of commits has not.";
            result.notes.push(note.into());
        }
        if settings.running.jobs() > 1 {
            let note = "Parallel runs shared your tree, and may have made each other fail. With \
                        `--commit HEAD` each worker has a checkout of its own.";
            result.notes.push(note.into());
        }
    }
    context.publish(&result, &settings.output.report);
    stored.folder.leave(&ending)?;
    Ok(ending.exit_status(result.verdict.exit_status()))
}
