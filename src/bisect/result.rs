//! Putting the result of a search together.

use anyhow::Result;

use super::culprits::{blame, candidates, rates, test_verdicts};
use super::metric::metric;
use super::report::{Mark, Range, Report, Step, TestedCommit, Verdict};
use super::samples::add_samples;
use super::session::Session;
use super::stored::{Entry, Stop, Stored};
use super::{describe, notes, warnings};
use crate::engine::bisect::{Conclusion, Side, Steps, Warning};
use crate::output::SCHEMA;
use crate::repo::Repo;
use crate::repo::bisect_log::Terms;
use crate::workers::probe_setup::ProbeSetup;

const MOST_STEPS: usize = 400;
const PROFILE_SLICES: usize = 200;

/// A search that was cut off has no verdict, even if the runs that finished would give one: those
/// that were dropped may have been the slow kind.
pub fn assemble(repo: &Repo, stored: &Stored, session: &mut Session) -> Result<Report> {
    let stop = stored.stop().cloned().unwrap_or_default();
    let conclusion = session.search.conclusion();
    let is_open = matches!(stop.verdict, Verdict::Inconclusive | Verdict::Aborted);
    let conclusion =
        conclusion.filter(|found| !is_open || session.verdict_of(found) == stop.verdict);
    let confidence = stored.settings.certainty.confidence;
    let mut report = Report {
        schema: SCHEMA,
        verdict: match &conclusion {
            Some(conclusion) => session.verdict_of(conclusion),
            None if is_open || stop.stopped_early.is_some() => stop.verdict,
            None => Verdict::Inconclusive,
        },
        confidence,
        deterministic: stored.settings.certainty.deterministic,
        rates: rates(session.search.foremost(), confidence),
        commits: tested_commits(repo, session)?,
        runs: session.log.runs,
        builds: session.log.builds,
        seconds: stored.seconds(),
        warnings: all_warnings(stored, session, &stop),
        adapted: ProbeSetup::load(&stored.dir)
            .map(|setup| setup.adapted())
            .unwrap_or_default(),
        range: range(stored, session),
        profile: session.search.foremost().profile(PROFILE_SLICES),
        steps: thinned(&session.log.steps),
        explanation: stop.explanation,
        stopped_early: stop.stopped_early,
        ..Report::default()
    };
    if !session.is_stepping_back() && report.stopped_early.is_none() {
        report.candidates = candidates(repo, session.search.foremost(), conclusion.as_ref())?;
    }
    add_other_runs(&mut report, stored);
    for merge in session.search.foremost().merges() {
        report
            .merges
            .push(describe::merge(repo, &session.id(merge))?);
    }
    add_culprits(&mut report, repo, stored, session)?;
    add_samples(&mut report, repo, stored);
    if let Some(conclusion) = &conclusion {
        report.notes = notes::about(conclusion, repo, stored, session, &report);
    }
    report.notes.extend(stop.notes);
    report.notes.retain(|note| !note.is_empty());
    Ok(report)
}

/// The runs that the journal counts, but does not hold.
fn add_other_runs(report: &mut Report, stored: &Stored) {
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
}

/// Where several culprits are sought, those that are found stand while others are open.
fn add_culprits(
    report: &mut Report,
    repo: &Repo,
    stored: &Stored,
    session: &mut Session,
) -> Result<()> {
    let seeks_several = session.search.watches_tests() || session.search.plan().steps != Steps::One;
    if report.verdict == Verdict::Found || seeks_several && !session.is_stepping_back() {
        let first = session.search.first_to_look_at();
        for blamed in session.search.blamed() {
            let blame = blame(repo, stored, session, &blamed)?;
            if Some(blamed) == first {
                report.culprit = Some(blame.commit.clone());
                report.confirmation.clone_from(&blame.confirmation);
                report.metric.clone_from(&blame.metric);
            }
            report.culprits.push(blame);
        }
    }
    if report.culprit.is_none() {
        report.metric = metric(stored, session, None);
    }
    if session.search.watches_tests() {
        report.tests = Some(test_verdicts(repo, session, &report.commits)?);
    }
    Ok(())
}

pub fn range(stored: &Stored, session: &mut Session) -> Range {
    Range {
        old: session.ends.old.clone(),
        new: session.ends.new.clone(),
        fix: stored.settings.range.seeks_fix(),
        suspects: session.search.main().suspects(),
        term: stored
            .begin
            .terms
            .clone()
            .filter(|terms| *terms != Terms::default())
            .map(|terms| terms.new),
    }
}

fn tested_commits(repo: &Repo, session: &mut Session) -> Result<Vec<TestedCommit>> {
    let records = session.search.records();
    let ids: Vec<String> = records.keys().map(|&commit| session.id(commit)).collect();
    let described = repo.subjects(&ids)?.into_iter().zip(ids).zip(records);
    let tested = described.map(|((subject, id), (commit, record))| TestedCommit {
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
        position: session.search.main().position(commit),
        skip_reason: record.skip_reason,
        values: record.values,
    });
    Ok(tested.collect())
}

fn all_warnings(stored: &Stored, session: &mut Session, stop: &Stop) -> Vec<String> {
    let commits = session.search.commits().clone();
    let mut typed = session.search.notices();
    if !session.search.watches_tests() {
        let has_looked_further =
            session.search.blamed().len() > 1 || session.search.plan().steps != Steps::One;
        let doubts = session.search.foremost().doubts().into_iter();
        typed.extend(doubts.filter(|doubt| match doubt {
            Warning::Crowding { .. } => true,
            Warning::SecondStep { .. } if has_looked_further => false,
            _ => stop.stopped_early.is_none(),
        }));
    }
    let mut all = [stop.warnings.clone(), session.log.warnings.clone()].concat();
    all.extend(
        typed
            .iter()
            .map(|warning| warnings::sentence(warning, &commits)),
    );
    // Once a change is found, an end that has shown nothing yet was merely unlucky.
    let is_explained = matches!(
        session.search.main().conclusion(),
        Some(Conclusion::Found(_) | Conclusion::Ambiguous(_) | Conclusion::NeverPassed(_))
    );
    if !is_explained
        && stop.stopped_early.is_none()
        && !session.search.watches_tests()
        && session.search.parts.len() == 1
    {
        let ends = session.search.main().doubtful_ends();
        all.extend(
            ends.iter()
                .map(|end| warnings::doubtful_end(&commits, stored, end)),
        );
    }
    let mut seen = std::collections::HashSet::new();
    all.retain(|warning| seen.insert(warning.clone()));
    all
}

fn thinned(steps: &[Step]) -> Vec<Step> {
    let mut kept: Vec<Step> = steps
        .iter()
        .rev()
        .step_by(steps.len().div_ceil(MOST_STEPS).max(1))
        .cloned()
        .collect();
    kept.reverse();
    kept
}
