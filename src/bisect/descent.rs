//! Going on inside the culprit once a search has one, and storing what comes of it.

use anyhow::Result;

use super::finding::Finding;
use super::project::Project;
use super::report::{Descent, Report, Verdict};
use super::result::last_report;
use super::stored::{Entry, Stop, Stored};
use crate::config::Budget;
use crate::output::Context;
use crate::workers::probe_setup::ProbeSetup;

/// Returns the result with what lies inside its culprit, and what is left of the budget.
pub fn go_on(
    context: &mut Context,
    project: &Project,
    stored: &mut Stored,
    setup: &ProbeSetup,
    report: Report,
    budget: Budget,
) -> Result<(Report, Budget)> {
    let (Some(descend), Some(culprit), Some(stop)) = (
        project.descend,
        &report.culprit,
        stored.final_stop().cloned(),
    ) else {
        return Ok((report, budget));
    };
    let with = |descent: Descent| {
        Entry::Stop(Stop {
            aborted_runs: 0,
            explaining: None,
            descent: Some(descent.into()),
            ..stop.clone()
        })
    };
    // Should this process be killed, the search must not pass for finished.
    let may_descend = stored.settings.range.descend;
    if may_descend {
        stored.append(with(Descent {
            unfinished: Some(Verdict::Inconclusive),
            notes: vec!["The search inside the culprit has not ended. If it is not running, `git culprit resume` goes on with it.".into()],
            ..*stop.descent.clone().unwrap_or_default()
        }))?;
    }
    let finding = Finding::new(&project.repo, stored, setup, &report, culprit);
    let (descent, left) = descend(context, &finding, &stored.begin.options, budget);
    if may_descend || descent != *stop.descent.clone().unwrap_or_default() {
        stored.append(with(descent))?;
    }
    Ok((last_report(&project.repo, stored)?, left))
}

/// Whether the search has its culprit, but was stopped inside it.
pub fn is_open(stored: &Stored) -> bool {
    let descent = stored.final_stop().and_then(|stop| stop.descent.as_ref());
    descent.is_some_and(|descent| descent.unfinished.is_some())
}
