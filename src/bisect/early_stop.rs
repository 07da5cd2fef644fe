//! Stopping early when the set-up is plainly wrong, and saying what to do about it.

use super::added_test;
use super::judgement::{fails_as, has_failed, signature};
use super::live_search::{LiveSearch, verdict_of};
use super::missing_files::{advice_on_lacked, complaints, names_path, untracked_and_missed};
use super::notes::{OUTSIDE, why_untestable};
use super::report::Verdict;
use super::run_output::{last_output, output};
use super::stored::{Ends, Entry, Stop, Stored, Word};
use crate::engine::bisect::{Conclusion, Index};
use crate::engine::search::{FailedCase, Observation, Outcome};
use crate::journal::Run;
use crate::probe::{plain_lines, test_is_absent};
use crate::repo::{Repo, empty_submodule_in, tree_files};
use crate::text::{count, short_id};
use crate::workers::probe_setup::ProbeSetup;

/// After this many runs with no failure, the user's uncommitted files are tried.
const PASSES_BEFORE_COMPARING: usize = 12;

/// They must fail this often in a row, so that a flaky test is not taken for their doing.
const OWN_FAILURES: usize = 2;

/// A mark is doubted after so many failures and no pass. Good commits may fail now and then.
const FAILURES_AT_A_MARK: usize = 8;

const KEEP_GOING: &str = "`git culprit resume --keep-going` searches all the same.";

/// Runs the probe once on a copy of the user's own files, if that can be done.
pub type RunOnOwnFiles<'a> = &'a mut dyn FnMut() -> Option<Observation>;

/// Whether it is just the time to ask if only the user's uncommitted files show the failure.
pub fn is_time_to_compare(live: &LiveSearch, stored: &Stored, setup: &ProbeSetup) -> bool {
    stored.runs().nth(PASSES_BEFORE_COMPARING).is_none() && only_passes(live, stored, setup)
}

/// Whether enough runs have passed, and none has failed, for those files to be the cause.
pub fn only_passes(live: &LiveSearch, stored: &Stored, setup: &ProbeSetup) -> bool {
    let plan = live.search.plan();
    let mut outcomes = stored.runs().flat_map(|run| &run.observation.outcomes);
    plan.stops_early
        && plan.question.seeks_a_break()
        && stored.runs().count() >= PASSES_BEFORE_COMPARING
        && !setup.uncommitted().is_empty()
        && outcomes.all(|outcome| *outcome == Outcome::Pass)
}

/// The stop for a probe that passes in every checkout, if it fails with the user's own files.
pub fn for_uncommitted(uncommitted: &[String], run: RunOnOwnFiles) -> Option<Stop> {
    (0..OWN_FAILURES).all(|_| run().is_some_and(|seen| has_failed(&seen))).then(|| {
        stop(
            "The probe passed in every checkout, but fails with your own files, which have changes that are not committed.".into(),
            format!("To lay those over every commit, search again with {}", added_test::pins(uncommitted)),
        )
    })
}

/// The stop for a culprit that only began to use a file which git does not track.
pub fn for_lacked_file(
    culprit: Index,
    repo: &Repo,
    live: &LiveSearch,
    stored: &Stored,
    run: RunOnOwnFiles,
) -> Option<Stop> {
    let (plan, ids) = (live.search.plan(), [&live.id(culprit), &live.ends.new]);
    let runs = Vec::from_iter(stored.runs().filter(|run| ids.contains(&&run.subject)));
    if !plan.stops_early || plan.question.fix || !runs.iter().all(|it| has_failed(&it.observation))
    {
        return None;
    }
    let at_end = *runs.iter().find(|run| run.subject == live.ends.new)?;
    let path = untracked_and_missed(repo, &output(stored, at_end)?)?;
    let (own, theirs) = (run()?, signature(&at_end.observation)?);
    if own.probe_starts == 0 || fails_as(&own, theirs) {
        return None;
    }
    let notes = vec![
        format!(
            "The probe fails in checkouts from {} on, but not in that way with your own files. So that commit is not blamed.{}",
            live.short_id(culprit),
            last_output(stored, Some(at_end))
        ),
        advice_on_lacked(Some(path)),
    ];
    Some(Stop {
        notes,
        ..Stop::default()
    })
}

/// The stop for a culprit that only added the test which reads data that the user has changed.
/// Its parent never met that change, and the commit may well pass as it was made.
pub fn for_unread_change(
    culprit: Index,
    repo: &Repo,
    live: &LiveSearch,
    stored: &Stored,
    setup: &ProbeSetup,
) -> Option<Stop> {
    let plan = live.search.plan();
    // A case that the user has written runs at every commit.
    if !plan.stops_early || plan.question.fix || !stored.begin.written_cases.is_empty() {
        return None;
    }
    let changed = &setup.changed_test_files().next()?.path;
    let parent = *live.search.commits().parents(culprit).first()?;
    let file = added_test::file(repo, stored, &live.id(culprit), &live.id(parent))?;
    let reason = format!(
        "{} added the test in {}, which may fail only with your {}. Older commits pass without that test.",
        live.short_id(culprit),
        file.display(),
        changed.display()
    );
    let advice = if tree_files::is_test(&file) {
        let pin = added_test::pins(&[&file]);
        format!("To give them the test, search again with {pin}")
    } else {
        "To give them the test, select its case in the command.".into()
    };
    Some(inconclusive(reason, advice))
}

/// The stop for what the runs so far show by themselves, whatever the search would conclude.
pub fn at_once(live: &LiveSearch, stored: &Stored) -> Option<Stop> {
    for_empty_submodule(live, stored).or_else(|| for_contradicted_mark(live, stored))
}

/// The stop for a commit that a person has marked as passing, and at which the probe always fails. Marks
/// are certain, so the search would blame the next commit, or toss for it without end.
fn for_contradicted_mark(live: &LiveSearch, stored: &Stored) -> Option<Stop> {
    let plan = live.search.plan();
    let passing = if plan.question.fix {
        Word::Bad
    } else {
        Word::Good
    };
    let enough = if plan.question.deterministic {
        1
    } else {
        FAILURES_AT_A_MARK
    };
    let mut marked = stored.entries.iter().flat_map(|entry| match entry {
        Entry::Said(said) if said.word == passing && plan.stops_early => &said.commits[..],
        _ => &[],
    });
    let id = marked.find(|&id| {
        let runs = Vec::from_iter(stored.runs().filter(|run| run.subject == *id));
        runs.len() >= enough && runs.iter().all(|run| has_failed(&run.observation))
    })?;
    let reason = format!(
        "{} was marked by hand as free of the failure, but the probe always fails there.",
        short_id(id)
    );
    let advice = "`git culprit undo` takes the last mark back, and `git culprit run --fresh` searches without any.";
    Some(inconclusive(reason, advice.into()))
}

/// The stop for a new end whose failure names a submodule that could not be had. The commit that
/// began to use the submodule would be blamed for that.
fn for_empty_submodule(live: &LiveSearch, stored: &Stored) -> Option<Stop> {
    let first = stored
        .runs()
        .next()
        .filter(|run| run.subject == live.ends.new)?;
    if !live.search.plan().stops_early || !has_failed(&first.observation) {
        return None;
    }
    let mut empty = first
        .observation
        .warnings
        .iter()
        .filter_map(|it| empty_submodule_in(it));
    // A case that fails for another reason can still be searched for.
    let misses_a_file = |case: &FailedCase| complaints(&case.error).next().is_some();
    let path = empty.find(|path| {
        stored.judgement.failures().iter().all(misses_a_file)
            && names_path(&output(stored, first).unwrap_or_default(), path)
    })?;
    let reason = format!(
        "The probe fails at the new end, and its output names the submodule {path}, which is empty.{}",
        last_output(stored, Some(first))
    );
    let advice = "Run `git submodule update --init --recursive`, and start again with --fresh.";
    Some(inconclusive(reason, advice.into()))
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
            added_test::pins(uncommitted)
        ),
    };
    match conclusion {
        Conclusion::NoTestRan(reason) => {
            let (lack, mistake) = match stored.settings.probe.measuring.metric() {
                Some(_) => (
                    "No run gave a number",
                    "the command and the --metric options",
                ),
                None if test_is_absent(reason) => {
                    ("No test ran at the new end", "the test's name and path")
                }
                None => (
                    "Every commit that was tried is untestable for one reason, the new end too",
                    "the command",
                ),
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
        Conclusion::AlwaysFails => Some(for_constant_failure(stored, &lacking, run)),
        _ => None,
    }
}

/// `lacking` says how to give a checkout what it lacks.
fn for_constant_failure(stored: &Stored, lacking: &str, run: RunOnOwnFiles) -> Stop {
    let Ends { old, new } = stored.ends();
    let last = stored.runs().rfind(|run| has_failed(&run.observation));
    let at_end = |end: Option<&String>| {
        let mut runs = stored.runs();
        runs.rfind(|run| Some(&run.subject) == end && has_failed(&run.observation))
    };
    let (at_old, at_new) = (at_end(old.first()), at_end(Some(&new)));
    let is_one_failure = at_old
        .zip(at_new)
        .is_some_and(|(old, new)| fail_alike(old, new, stored));
    let extent = if old.is_empty() {
        "as far back as the root commit"
    } else if is_one_failure {
        "and in the same way at both ends"
    } else {
        "at both ends too"
    };
    let failures = stored
        .runs()
        .filter(|run| has_failed(&run.observation))
        .count();
    let which = if failures < stored.runs().count() {
        " that gave a result"
    } else {
        ""
    };
    let reason = format!(
        "The probe failed in all {}{which}, {extent}.{}",
        count(failures, "run"),
        last_output(stored, at_new.or(last))
    );
    let older = if stored.settings.range.seeks_fix() {
        "the failure is not fixed at the new end"
    } else if old.is_empty() {
        "the test has never passed"
    } else if is_one_failure {
        "the failure is older than the range: name an older --good"
    } else {
        "the test asks for what the old end does not have yet, or the failure is older than the range: name an older --good"
    };
    let at_new = at_new.and_then(|run| signature(&run.observation));
    let is_alike = run().map(|own| at_new.is_some_and(|wanted| fails_as(&own, wanted)));
    let advice = match is_alike {
        Some(true) => format!(
            "It fails with your own files too. So either the command is at fault, or {older}. {OUTSIDE}"
        ),
        Some(false) => format!(
            "It does not fail in that way with your own files, so a checkout lacks something: {lacking}."
        ),
        None => format!(
            "If it does not fail so in your own tree, a checkout lacks something: {lacking}. Else either the command is at fault, or {older}. {OUTSIDE}"
        ),
    };
    stop(reason, advice)
}

/// Without a case and its error, a signature may be no more than "… tests failed". Then only the
/// whole output shows that two failures are the same.
fn fail_alike(old: &Run<String>, new: &Run<String>, stored: &Stored) -> bool {
    if !signature(&new.observation).is_some_and(|wanted| fails_as(&old.observation, wanted)) {
        return false;
    }
    let first_case = new.observation.failed_cases.first();
    if first_case.is_some_and(|case| !case.error.is_empty()) {
        return true;
    }
    let [old, new] = [old, new].map(|run| plain_lines(&output(stored, run).unwrap_or_default()));
    !new.is_empty() && old == new
}

/// For a checkout that lacks something, so that its runs say nothing of any commit.
pub fn inconclusive(reason: String, advice: String) -> Stop {
    Stop {
        verdict: Verdict::Inconclusive,
        ..stop(reason, advice)
    }
}

fn stop(reason: String, advice: String) -> Stop {
    Stop {
        verdict: Verdict::NoChange,
        stopped_early: Some(reason),
        notes: vec![advice, KEEP_GOING.into()],
        ..Stop::default()
    }
}
