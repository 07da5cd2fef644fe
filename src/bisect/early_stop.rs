//! Stopping early when the set-up is plainly wrong, and saying what to do about it.

use super::notes::{last_output, why_untestable};
use super::report::Verdict;
use super::session::{Session, verdict_of};
use super::stored::{Stop, Stored};
use crate::engine::bisect::Conclusion;
use crate::engine::search::{Observation, Outcome};
use crate::probe::same_signature;
use crate::text::count;

/// After this many runs with no failure, the user's uncommitted files are tried.
const PASSES_BEFORE_COMPARING: usize = 12;

/// They must fail this often in a row, so that a flaky test is not taken for their doing.
const OWN_FAILURES: usize = 2;

const KEEP_GOING: &str = "`git culprit resume --keep-going` searches all the same.";

/// Runs the probe once on a copy of the user's own files, if that can be done.
pub type RunOnOwnFiles<'a> = &'a mut dyn FnMut() -> Option<Observation>;

/// Whether it is just the time to ask if only the user's uncommitted files show the failure.
pub fn only_passes(session: &Session, stored: &Stored) -> bool {
    let plan = session.search.plan();
    let has_passed = |outcome: &Outcome| *outcome == Outcome::Pass;
    plan.stops_early
        && !plan.question.fix
        && plan.question.measure.is_none()
        && stored.runs().take(PASSES_BEFORE_COMPARING + 1).count() == PASSES_BEFORE_COMPARING
        && stored
            .runs()
            .flat_map(|run| &run.observation.outcomes)
            .all(has_passed)
}

/// The stop for a probe that passes in every checkout, if it fails with the user's own files.
pub fn for_uncommitted(uncommitted: &[String], run: RunOnOwnFiles) -> Option<Stop> {
    let fails = |seen: Observation| {
        seen.outcomes
            .iter()
            .any(|outcome| outcome.failed() == Some(true))
    };
    (0..OWN_FAILURES).all(|_| run().is_some_and(fails)).then(|| {
        stop(
            "The probe passed in every checkout, but fails with your own files, which have changes that are not committed.".into(),
            format!("To lay those over every commit, search again with {}", pins(uncommitted)),
        )
    })
}

/// The stop for a probe that always fails beside another run, and not on its own.
pub fn for_crowding() -> Stop {
    stop(
        "The probe failed at both ends whenever it ran beside another run.".into(),
        "Search again with --jobs 1, or keep the runs' ports and files apart by $CULPRIT_WORKER."
            .into(),
    )
}

/// The stop for a conclusion that is reached early; `None` for the others.
pub fn for_conclusion(
    conclusion: &Conclusion,
    stored: &Stored,
    uncommitted: &[String],
    run: RunOnOwnFiles,
) -> Option<Stop> {
    let lacking = match uncommitted {
        [] => "give it ignored files with --link PATH, or use --in-place".to_owned(),
        _ => format!(
            "lay your uncommitted files over it with {}, give it ignored ones with --link PATH, or use --in-place",
            pins(uncommitted)
        ),
    };
    match conclusion {
        Conclusion::NoTestRan(_) => {
            let (lack, mistake) = match stored.settings.probe.measuring.metric() {
                Some(_) => (
                    "No run gave a number",
                    "the command and the --metric options",
                ),
                None => ("No test ran, at either end", "the test's name and path"),
            };
            let mut stop = stop(
                format!("{lack}. {}", why_untestable(stored)),
                format!("Check {mistake}. If a checkout lacks something, {lacking}."),
            );
            stop.verdict = verdict_of(conclusion);
            if stop.verdict == Verdict::Untestable {
                stop.notes.splice(..0, stop.stopped_early.take());
            }
            Some(stop)
        }
        Conclusion::AlwaysFails => {
            let last = stored.runs().rfind(|run| {
                run.observation
                    .outcomes
                    .iter()
                    .any(|it| it.failed() == Some(true))
            });
            let reason = format!(
                "The probe failed in all {}, {}.{}",
                count(stored.runs().count(), "run"),
                if stored.ends().old.is_empty() {
                    "as far back as the root commit"
                } else {
                    "and in the same way at both ends"
                },
                last_output(stored, last)
            );
            let older = match stored.settings.range.seeks_fix() {
                true => "the failure is not fixed at the new end",
                false if stored.ends().old.is_empty() => "the test has never passed",
                false => {
                    "the failure is older than the range: name an older --good, or use --find fix if it was fixed since"
                }
            };
            let signature = |seen: &Observation| match seen.outcomes.last() {
                Some(Outcome::Fail { signature }) => Some(signature.clone()),
                _ => None,
            };
            let wanted = last
                .and_then(|last| signature(&last.observation))
                .unwrap_or_default();
            let is_alike =
                run().map(|own| signature(&own).is_some_and(|own| same_signature(&own, &wanted)));
            let advice = match is_alike {
                Some(true) => format!(
                    "It fails in that way with your own files too. So either the command is at fault, or {older}."
                ),
                Some(false) => format!(
                    "It does not fail in that way with your own files, so a checkout lacks something: {lacking}."
                ),
                None => format!(
                    "If it does not fail so in your own tree, a checkout lacks something: {lacking}. Else either the command is at fault, or {older}."
                ),
            };
            Some(stop(reason, advice))
        }
        _ => None,
    }
}

fn pins(uncommitted: &[String]) -> String {
    let flags = uncommitted.iter().take(3).flat_map(|path| ["--pin", path]);
    shell_words::join(flags)
}

fn stop(reason: String, advice: String) -> Stop {
    Stop {
        verdict: Verdict::NoChange,
        stopped_early: Some(reason),
        notes: vec![advice, KEEP_GOING.into()],
        ..Stop::default()
    }
}
