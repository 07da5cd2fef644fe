//! What follows the verdict: the steps of `--explain`, or the telling logs of a flaky search.

use super::finding::{Explainer, Finding};
use super::project::Project;
use super::report::Report;
use super::stored::{Entry, Stop, Stored};
use crate::config::Budget;
use crate::output::Context;
use crate::workers::probe_setup::ProbeSetup;

/// The last stop with its explanation, if there is one to give.
pub fn explained(
    context: &mut Context,
    project: &Project,
    explainer: Explainer,
    stored: &Stored,
    setup: &ProbeSetup,
    report: &Report,
    budget: Budget,
) -> Option<Stop> {
    let (mut stop, settings) = (stored.stop()?.clone(), &stored.settings);
    let runs: Vec<_> = stored.runs().collect();
    let culprit = report.culprit.as_ref();
    if let Some(earlier) = culprit.and_then(|_| still_valid(stored)) {
        stop.explanation.clone_from(&earlier.explanation);
    } else if let Some(culprit) = culprit.filter(|_| settings.output.explain) {
        let finding = Finding::new(&project.repo, stored, setup, report, culprit);
        let explanation = (explainer.steps)(context, &finding, &runs, budget);
        stop.explanation = explanation.steps;
        stop.explaining = Some(explanation.spent);
        stop.explained = !explanation.is_cut_short;
    } else {
        stop.explanation = vec![(explainer.logs)(&stored.dir, report, &runs)?];
    }
    Some(stop)
}

/// A stop with a whole explanation, after which the search has learned nothing new.
fn still_valid(stored: &Stored) -> Option<&Stop> {
    let latest = stored.entries.iter().rev();
    let mut unchanged =
        latest.take_while(|entry| matches!(entry, Entry::Begin(_) | Entry::Stop(_)));
    unchanged.find_map(|entry| match entry {
        Entry::Stop(stop) if stop.explained => Some(stop),
        _ => None,
    })
}
