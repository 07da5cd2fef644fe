//! `git culprit flaky`.

use anyhow::Result;

use super::inquiry::ConditionInquiry;
use super::next_search::NextSearch;
use super::summary::summarize;
use crate::config::Options;
use crate::flaky::session::{self, Session};
use crate::flaky::user_tree::has_edits;
use crate::output::{Context, targets};
use crate::probe::Conditions;
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;

pub fn flaky(context: &mut Context, flags: &Options, revision: Option<&str>) -> Result<u8> {
    let repo = match revision.is_some() || flags.has("good") {
        true => Some(Repo::discover()?),
        false => Repo::discover().ok(),
    };
    let repo = repo.as_ref();
    let mut settings = session::settings(context, flags, repo, &["stress", "bad", "find"])?;
    targets::check_targets(&settings)?;
    let commit = repo
        .zip(revision)
        .map(|(repo, revision)| repo.resolve(revision));
    let commit = commit.transpose()?;
    let next = NextSearch::new(flags, &settings, repo, commit.as_deref())?;
    let inquiry = ConditionInquiry::of_all(&settings, commit);
    settings.probe.each_test = settings.probe.junit.is_some() && settings.probe.test.is_empty();
    let checks_out = inquiry.commit.is_some();
    let mut setup = ProbeSetup::new(&settings, repo.filter(|_| checks_out), None)?;
    // Each run gets its own conditions, and the rate is measured under none.
    setup.probe.conditions = Conditions::default();

    let session = Session {
        settings: &settings,
        repo,
        setup: &setup,
        checks_out,
        fingerprint: inquiry.fingerprint(),
    };
    let mut stored = session.open(context, &inquiry)?;
    let ending = session.run(context, &inquiry, &mut stored)?;
    stored.search.finish();

    let mut result = summarize(&stored, &ending, &setup, inquiry.commit);
    next.add_to(&mut result, &stored, &settings);
    if !checks_out && result.next.is_some() {
        let top = repo.and_then(Repo::top);
        if top.is_some_and(|top| has_edits(top).unwrap_or(false)) {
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
    stored.leave(&ending, result.verdict.exit_status())
}
