//! What the logs of a search say about its failures, at no extra run.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use regex::regex;

use super::step_result::{StepResult, step};
use crate::bisect::report::{Experiment, Mark, Report, Verdict};
use crate::engine::stats::{Tally, ln_evidence_of_difference};
use crate::journal::{Run, SearchDir};
use crate::locate::{Counts, Formula, Logs, Suspect, read_ends};
use crate::text::count;

pub const HYPOTHESIS: &str = "Failing runs log something that passing runs do not.";

/// So that a report never waits long: the runs of each outcome, and the bytes of each log.
pub const MOST_RUNS: usize = 50;
pub const LONGEST_LOG: u64 = 64 << 10;

/// Few enough to read at a glance.
const SHOWN: usize = 5;
const SHOWN_MISSING: usize = 3;

/// A difference is reported if chance would give it less than once in this many searches.
const ODDS: f64 = 20.0;

/// With this many passes on the failing side, finding nothing there is an answer.
const ENOUGH_PASSES: usize = 8;

/// With fewer, not even a difference that is found there is.
const LEAST_PASSES: usize = 3;

/// The step for the report of a flaky search, if it found something.
pub fn telling_logs(dir: &SearchDir, report: &Report, runs: &[&Run<String>]) -> Option<Experiment> {
    let sides = [&report.rates.old, &report.rates.new];
    let is_flaky = sides
        .iter()
        .any(|side| (1..side.runs).contains(&side.failures));
    if !is_flaky || report.verdict == Verdict::Aborted {
        return None;
    }
    let found = compare(dir, report, runs)
        .ok()
        .filter(|it| it.detail.is_some())?;
    Some(step("logs", HYPOTHESIS, Ok(found)))
}

/// The runs with this outcome alone, the latest first. One with reruns has the output of both.
pub fn runs_that<'a>(failed: bool, runs: &[&'a Run<String>]) -> Vec<&'a Run<String>> {
    let alike = runs.iter().rev().copied().filter(|run| {
        let outcomes = &run.observation.outcomes;
        !outcomes.is_empty() && outcomes.iter().all(|it| it.failed() == Some(failed))
    });
    alike.collect()
}

pub(super) fn compare(
    dir: &SearchDir,
    report: &Report,
    runs: &[&Run<String>],
) -> Result<StepResult> {
    let (failing, passing) = (runs_that(true, runs), runs_that(false, runs));
    // Other code logs other things, whether or not they matter. So like is compared with like.
    let side = if report.range.fix {
        Mark::Good
    } else {
        Mark::Bad
    };
    let commits = report.commits.iter().filter(|commit| commit.mark == side);
    let on_side: HashSet<&String> = commits.map(|commit| &commit.id).collect();
    let [failing_there, passing_there]: [Vec<_>; 2] = [&failing, &passing].map(|runs| {
        runs.iter()
            .copied()
            .filter(|run| on_side.contains(&run.subject))
            .collect()
    });
    let alike = rank(
        dir,
        &failing_there,
        &passing_there,
        "on the same side of the change",
    );
    match alike {
        Ok(found) if passing_there.len() >= ENOUGH_PASSES => Ok(found),
        Ok(found) if found.detail.is_some() && passing_there.len() >= LEAST_PASSES => Ok(found),
        _ => rank(dir, &failing, &passing, "of the search"),
    }
}

fn rank(
    dir: &SearchDir,
    failing: &[&Run<String>],
    passing: &[&Run<String>],
    scope: &str,
) -> Result<StepResult> {
    let mut logs = Logs::default();
    for (failed, runs) in [(true, failing), (false, passing)] {
        for name in runs
            .iter()
            .filter_map(|run| run.observation.log.as_ref())
            .take(MOST_RUNS)
        {
            if let Ok(text) = read_ends(&dir.logs().join(name), LONGEST_LOG) {
                logs.add_run(failed, &[(name.clone(), text)]);
            }
        }
    }
    let ranking = logs.rank(Formula::Ochiai);
    ensure!(
        ranking.failed > 0 && ranking.passed > 0,
        "the search lacks the log of a failing or of a passing run."
    );
    let (ef, np) = (ranking.failed, ranking.passed);
    let is_too_few = !is_beyond_chance(Counts {
        ef,
        ep: 0,
        nf: 0,
        np,
    });
    let present = telling(ranking.suspects, SHOWN, is_too_few);
    let missing = telling(ranking.missing, SHOWN_MISSING, is_too_few);
    let present = present.iter().map(|it| describe(it, "is in"));
    let found =
        Vec::from_iter(present.chain(missing.iter().map(|it| describe(it, "is missing from"))));
    let mut result = match found.first() {
        Some(best) => best.clone(),
        None => "Nothing in the logs sets the failing runs apart.".into(),
    };
    if is_too_few {
        result += " These runs are too few to rule out chance.";
    }
    Ok(StepResult {
        experiment: format!(
            "Compared the logs of {} failing and {} {scope}.",
            ranking.failed,
            count(ranking.passed, "passing run"),
        ),
        result,
        detail: (!found.is_empty()).then(|| found.join("\n") + "\n"),
    })
}

/// The best suspects. Where the runs are too few to rule out chance, those that never miss.
fn telling(mut suspects: Vec<Suspect>, most: usize, is_too_few: bool) -> Vec<Suspect> {
    suspects.retain(|it| is_beyond_chance(it.counts) || is_too_few && it.score == 1.0);
    suspects.retain(|it| !is_runners_frame(&it.text));
    // A test runner frames an error in more lines than can be shown, and they all tie with it.
    suspects.sort_by_key(|it| {
        (
            it.rank_best,
            (it.rank_worst > most).then(|| remoteness(&it.text)),
        )
    });
    suspects.truncate(most);
    suspects
}

/// A heading, a row of progress marks or a count of results says only that the run failed.
fn is_runners_frame(event: &str) -> bool {
    regex!(r"^(?:={3,}|_{3,}) .* (?:={3,}|_{3,})$|\[ *<n>%\]$|<n> (?:passed|failed)\b.* in ")
        .is_match(event)
}

/// Errors come first, then the statement that pytest marks as failing, then the rest.
fn remoteness(event: &str) -> (bool, bool) {
    let error = regex!(
        r"(?:Error|Exception): |^E assert |(?i:\b(?:error|fatal|warn|warning|panicked|assertion)\b)"
    );
    (!error.is_match(event), !event.starts_with("> "))
}

fn is_beyond_chance(Counts { ef, ep, nf, np }: Counts) -> bool {
    let [with, without] = [(ef, ep), (nf, np)].map(|(failures, passes)| Tally { passes, failures });
    ln_evidence_of_difference(with, without) > ODDS.ln()
}

fn describe(suspect: &Suspect, verb: &str) -> String {
    let Counts { ef, ep, nf, np } = suspect.counts;
    format!(
        "The {} \"{}\" {verb} {ef} of {} failing and {ep} of {} passing runs.",
        suspect.kind.name(),
        suspect.text,
        ef + nf,
        ep + np
    )
}
