//! `git culprit flaky`.

use anyhow::Result;

use super::inquiry::ConditionInquiry;
use super::next_search::NextSearch;
use super::summary::summarize;
use crate::config::Options;
use crate::flaky::next_command::edited_files;
use crate::output::{Context, targets};
use crate::probe::Conditions;
use crate::repo::Repo;
use crate::repo::tree_files::is_test;
use crate::text::listed;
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
        // A search carries the edits to tests.
        let mut edited = edited_files(repo);
        edited.retain(|file| !is_test(file));
        if !edited.is_empty() {
            result.notes.push(format!(
                "These runs had your uncommitted edits to {}, which a search of commits leaves out.",
                listed(edited.iter().map(|file| file.display()))
            ));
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
