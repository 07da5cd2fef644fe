//! The result of a search: made from the engine's findings, and stored once it is final.

use std::collections::BTreeSet;

use anyhow::Result;

use super::culprits::{blame, candidates, rates, test_verdicts};
use super::hangs::seeks_hang;
use super::judgement::{fails_as, signature};
use super::live_search::LiveSearch;
use super::metric::metric;
use super::report::{Mark, Range, Report, Step, TestedCommit, Verdict};
use super::samples::add_samples;
use super::stored::{Entry, Stop, Stored};
use super::{describe, migration, notes, warnings};
use crate::engine::bisect::{Conclusion, Findings, Index, Side, Steps, Warning};
use crate::output::SCHEMA;
use crate::repo::Repo;
use crate::repo::bisect_log::Terms;
use crate::workers::probe_setup::ProbeSetup;

/// A chart of how the search closed in gains nothing from more points.
const MOST_STEPS: usize = 400;

/// Stores how this command leaves the search. A final verdict is stored with its whole result, so
/// that it never again depends on the engine.
pub fn conclude(
    repo: &Repo,
    stored: &mut Stored,
    live: &mut LiveSearch,
    mut stop: Stop,
) -> Result<Report> {
    let findings = live.search.findings();
    let report = from_findings(repo, stored, live, &findings, &stop);
    if stop.is_final() {
        stop.result = report.as_ref().ok().cloned().map(Box::new);
    }
    // The verdict is kept even if git could not describe its commits just now.
    stored.append(Entry::Stop(stop))?;
    Ok(completed(report?, repo, stored))
}

/// The result of a stored search, as it stands.
pub fn last_report(repo: &Repo, stored: &Stored) -> Result<Report> {
    match final_stop(repo, stored)?.and_then(|stop| stop.result) {
        Some(result) => Ok(completed(*result, repo, stored)),
        None => so_far(repo, stored, &mut LiveSearch::replay(repo, stored)?),
    }
}

/// The verdict that stands, if one does, with its result.
pub fn final_stop(repo: &Repo, stored: &Stored) -> Result<Option<Stop>> {
    let Some(mut stop) = stored.final_stop().cloned() else {
        return Ok(None);
    };
    if stop.result.is_none() {
        let (live, findings) = migration::findings(repo, stored, stop.verdict)?;
        stop.result = Some(from_findings(repo, stored, &live, &findings, &stop)?.into());
    }
    Ok(Some(stop))
}

/// The result of a search that has no final verdict.
pub fn so_far(repo: &Repo, stored: &Stored, live: &mut LiveSearch) -> Result<Report> {
    let (findings, stop) = (live.search.findings(), stored.stop().cloned());
    let report = from_findings(repo, stored, live, &findings, &stop.unwrap_or_default())?;
    Ok(completed(report, repo, stored))
}

/// A search that was cut off has no verdict, even if the runs that finished would give one: those
/// that were dropped may have been the slow kind.
fn from_findings(
    repo: &Repo,
    stored: &Stored,
    live: &LiveSearch,
    findings: &Findings,
    stop: &Stop,
) -> Result<Report> {
    let conclusion = findings.conclusion.as_ref();
    let conclusion = conclusion.filter(|it| live.verdict_of(it) == stop.verdict);
    let confidence = stored.settings.certainty.confidence;
    let mut report = Report {
        schema: SCHEMA,
        verdict: stop.verdict,
        confidence,
        deterministic: stored.settings.certainty.deterministic,
        rates: rates(findings.tallies, confidence),
        commits: tested_commits(repo, live, findings)?,
        runs: live.log.runs,
        builds: live.log.builds,
        seconds: stored.seconds(),
        warnings: all_warnings(stored, live, findings, stop),
        adapted: adapted(stored),
        range: range(stored, findings.suspects),
        profile: findings.profile.clone(),
        steps: thinned(&live.log.steps),
        stopped_early: stop.stopped_early.clone(),
        is_over: conclusion.is_some(),
        ..Report::default()
    };
    if !live.is_stepping_back() && report.stopped_early.is_none() {
        report.candidates = candidates(repo, live, &findings.chances, conclusion)?;
    }
    for &merge in &findings.merges {
        let merge = describe::merge(repo, &live.id(merge))?;
        report.merges.push(merge);
    }
    add_culprits(&mut report, repo, stored, live, findings)?;
    let fails_from = match conclusion.filter(|_| findings.tests.is_none()) {
        Some(&Conclusion::NeverPassed(commit)) => Some(commit),
        Some(Conclusion::Hidden(_)) if report.verdict == Verdict::Ambiguous => {
            oldest_like_new_end(stored, live, findings)
        }
        _ => None,
    };
    report.fails_from = fails_from.map(|commit| live.id(commit));
    if let Some(conclusion) = conclusion {
        report.notes = notes::about(conclusion, repo, stored, live, findings, &report);
    } else if stop.verdict == Verdict::Inconclusive {
        report.notes.extend(notes::about_skips(stored, findings));
    }
    report.notes.extend(stop.notes.iter().cloned());
    report.notes.retain(|note| !note.is_empty());
    Ok(report)
}

/// The oldest commit that has failed as the new end does, if none has passed.
fn oldest_like_new_end(stored: &Stored, live: &LiveSearch, findings: &Findings) -> Option<Index> {
    let has_passed = findings.records.values().any(|it| it.tally.passes > 0);
    if has_passed || stored.settings.range.seeks_fix() {
        return None;
    }
    let at_end = stored.runs().filter(|run| run.subject == live.ends.new);
    let wanted = Vec::from_iter(at_end.filter_map(|run| signature(&run.observation)));
    let alike = stored
        .runs()
        .filter(|run| wanted.iter().any(|it| fails_as(&run.observation, it)));
    alike.filter_map(|run| live.find(&run.subject)).min()
}

/// Adds what is not stored with a result: what came after the verdict, the output of runs, and the
/// commands, whose paths depend on where the user stands.
fn completed(mut report: Report, repo: &Repo, stored: &Stored) -> Report {
    for entry in &stored.entries {
        let Entry::Stop(stop) = entry else { continue };
        report.runs += stop.aborted_runs;
        if let Some(spent) = &stop.explaining {
            report.runs += spent.runs;
            report.explaining_runs += spent.runs;
            report.builds += spent.builds;
            report.seconds += spent.seconds;
        }
    }
    if let Some(stop) = stored.final_stop().or(stored.stop()) {
        report.explanation.clone_from(&stop.explanation);
        if let Some(descent) = &stop.descent {
            descent.add_to(&mut report);
        }
    }
    if let Some(damage) = &stored.warning
        && !report.warnings.contains(damage)
    {
        report.warnings.push(damage.clone());
    }
    let subjects = stored.runs_as_made.iter().map(|run| &run.subject);
    report.commits_run = BTreeSet::from_iter(subjects).len();
    add_samples(&mut report, repo, stored);
    report.diff = report
        .culprit
        .as_ref()
        .and_then(|it| describe::diff(repo, it));
    report
}

/// Where several culprits are sought, those that are found stand while others are open.
fn add_culprits(
    report: &mut Report,
    repo: &Repo,
    stored: &Stored,
    live: &LiveSearch,
    findings: &Findings,
) -> Result<()> {
    let seeks_several = findings.tests.is_some() || live.search.plan().steps != Steps::One;
    if report.verdict == Verdict::Found || seeks_several && !live.is_stepping_back() {
        for named in &findings.culprits {
            let mut blame = blame(repo, live, named, report.confidence)?;
            blame.metric = metric(stored, live, findings, Some(named.commit));
            if findings.foremost == Some(named.commit) {
                report.culprit = Some(blame.commit.clone());
                report.confirmation.clone_from(&blame.confirmation);
                report.metric.clone_from(&blame.metric);
            }
            report.culprits.push(blame);
        }
    }
    if report.culprit.is_none() {
        report.metric = metric(stored, live, findings, None);
    }
    if let Some(tests) = &findings.tests {
        report.tests = Some(test_verdicts(repo, live, tests, &report.commits)?);
    }
    Ok(())
}

/// A sentence for each thing that the search did without being asked.
fn adapted(stored: &Stored) -> Vec<String> {
    let setup = ProbeSetup::load(&stored.dir);
    let mut adapted = setup.map(|setup| setup.adapted()).unwrap_or_default();
    if stored.judgement.seeks_hang {
        adapted.push(seeks_hang(stored).into());
    }
    if stored.counts_a_rate() {
        let unit = stored.unit().unwrap_or_default();
        adapted.push(format!(
            "The number is in {unit}, so more counts as better."
        ));
    }
    adapted.extend(notes::about_obstacle(stored));
    adapted.extend(notes::about_followed_cases(stored));
    adapted.extend(notes::about_renamed_cases(stored));
    adapted.extend(super::selection::note(stored));
    for entry in &stored.entries {
        if let Entry::Spoiled { note, .. } = entry {
            adapted.push(note.clone());
        }
    }
    adapted
}

pub fn range(stored: &Stored, suspects: usize) -> Range {
    let ends = stored.ends();
    let terms = stored.begin.terms.clone();
    let unusual_terms = terms.filter(|terms| *terms != Terms::default());
    Range {
        old: ends.old,
        new: ends.new,
        fix: stored.settings.range.seeks_fix(),
        suspects,
        term: unusual_terms.map(|terms| terms.new),
    }
}

fn tested_commits(
    repo: &Repo,
    live: &LiveSearch,
    findings: &Findings,
) -> Result<Vec<TestedCommit>> {
    let records = &findings.records;
    let ids: Vec<String> = records.keys().map(|&commit| live.id(commit)).collect();
    let described = repo.subjects(&ids)?.into_iter().zip(ids).zip(records);
    let tested = described.map(|((subject, id), (&commit, record))| TestedCommit {
        id,
        subject,
        runs: record.tally.runs() + record.skips,
        failures: record.tally.failures,
        skips: record.skips,
        mark: match record.side {
            Some(Side::Old) => Mark::Good,
            Some(Side::New) => Mark::Bad,
            None if record.untestable => Mark::Skip,
            None => Mark::Undecided,
        },
        position: live.position(commit),
        skip_reason: record.skip_reason.clone(),
        values: record.values.clone(),
    });
    Ok(tested.collect())
}

/// After an early stop, the runs are too few for doubts about them to mean anything.
fn all_warnings(
    stored: &Stored,
    live: &LiveSearch,
    findings: &Findings,
    stop: &Stop,
) -> Vec<String> {
    let commits = live.search.commits();
    let has_run_its_course = stop.stopped_early.is_none();
    let doubts = findings.doubts.iter();
    let doubts = doubts.filter(|it| has_run_its_course || matches!(it, Warning::Crowding { .. }));
    let mut all = [stop.warnings.clone(), live.log.warnings.clone()].concat();
    // A culprit's parent behaves like the old end, so the change is not older than a merge base.
    let is_found = matches!(findings.conclusion, Some(Conclusion::Found(_)));
    let is_settled = |it: &&Warning| is_found && matches!(it, Warning::UntestableMergeBase(_));
    let notices = findings.notices.iter().filter(|it| !is_settled(it));
    for warning in notices.chain(doubts) {
        all.push(warnings::sentence(warning, commits));
    }
    if has_run_its_course {
        let ends = findings.doubtful_ends.iter();
        all.extend(ends.map(|end| warnings::doubtful_end(commits, stored, end)));
    }
    let mut seen = BTreeSet::new();
    all.retain(|warning| seen.insert(warning.clone()));
    all
}

/// Keeps the last step, and evenly spaced ones before it.
fn thinned(steps: &[Step]) -> Vec<Step> {
    let stride = steps.len().div_ceil(MOST_STEPS).max(1);
    let mut kept: Vec<Step> = steps.iter().rev().step_by(stride).cloned().collect();
    kept.reverse();
    kept
}
