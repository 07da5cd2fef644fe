//! Putting the result of a search together.

use anyhow::Result;

use super::report::{Candidate, Mark, Range, Rate, Rates, Report, Step, TestedCommit, Verdict};
use super::samples::add_samples;
use super::session::Session;
use super::stored::{Entry, Stop, Stored};
use super::{describe, notes};
use crate::engine::bisect::{Conclusion, Index, Side};
use crate::engine::stats::Tally;
use crate::output::SCHEMA;
use crate::repo::Repo;
use crate::repo::bisect_log::Terms;

const MOST_CANDIDATES: usize = 10;
const MOST_STEPS: usize = 400;
const PROFILE_SLICES: usize = 200;

/// A search that was cut off has no verdict, even if the runs that finished would give one: those
/// that were dropped may have been the slow kind.
pub fn assemble(repo: &Repo, stored: &Stored, session: &mut Session) -> Result<Report> {
    let stop = stored.stop().cloned().unwrap_or_default();
    let conclusion = session.search.conclusion();
    let is_open = matches!(stop.verdict, Verdict::Inconclusive | Verdict::Aborted);
    let conclusion =
        conclusion.filter(|found| !is_open || verdict_of(found, session) == stop.verdict);
    let confidence = stored.settings.certainty.confidence;
    let (old, new) = session.search.tallies();
    let mut report = Report {
        schema: SCHEMA,
        verdict: match &conclusion {
            Some(conclusion) => verdict_of(conclusion, session),
            None if is_open => stop.verdict,
            None => Verdict::Inconclusive,
        },
        confidence,
        deterministic: stored.settings.certainty.deterministic,
        candidates: candidates(repo, session, conclusion.as_ref())?,
        rates: Rates {
            old: rate(old, confidence),
            new: rate(new, confidence),
        },
        commits: tested_commits(repo, session)?,
        runs: session.log.runs,
        builds: session.log.builds,
        seconds: stored.seconds(),
        warnings: warnings(stored, session, &stop),
        range: range(stored, session),
        profile: session.search.profile(PROFILE_SLICES),
        steps: thinned(&session.log.steps),
        explanation: stop.explanation,
        ..Report::default()
    };
    for entry in &stored.entries {
        let Entry::Stop(stop) = entry else { continue };
        report.runs += stop.aborted_runs;
        if let Some(spent) = &stop.explaining {
            report.runs += spent.runs;
            report.builds += spent.builds;
            report.seconds += spent.seconds;
        }
    }
    for merge in session.search.merges() {
        report
            .merges
            .push(describe::merge(repo, &session.id(merge))?);
    }
    if let (Some(Conclusion::Found(culprit)), Verdict::Found) = (&conclusion, report.verdict) {
        let mainline = session.search.commits().first_on_mainline(*culprit);
        report.culprit = Some(describe::commit(
            repo,
            &session.id(*culprit),
            &session.id(mainline),
        )?);
    }
    add_samples(&mut report, repo, stored);
    if let Some(conclusion) = &conclusion {
        report.notes = notes::about(conclusion, repo, stored, session, &report);
    }
    report.notes.extend(stop.notes);
    report.notes.retain(|note| !note.is_empty());
    Ok(report)
}

pub fn verdict_of(conclusion: &Conclusion, session: &Session) -> Verdict {
    match conclusion {
        Conclusion::NoChange => Verdict::NoChange,
        Conclusion::Untestable => Verdict::Untestable,
        // A rung of the ladder stands for many commits.
        _ if session.is_looking_back() => Verdict::Inconclusive,
        Conclusion::Found(_) => Verdict::Found,
        Conclusion::Ambiguous(_) | Conclusion::Hidden(_) => Verdict::Ambiguous,
        Conclusion::MergeBaseBad(_) => Verdict::MergeBaseBad,
        Conclusion::CutShort(_) => Verdict::Inconclusive,
    }
}

pub fn range(stored: &Stored, session: &Session) -> Range {
    Range {
        old: session.ends.old.clone(),
        new: session.ends.new.clone(),
        fix: stored.settings.range.seeks_fix(),
        suspects: session.search.suspects(),
        term: stored
            .begin
            .terms
            .clone()
            .filter(|terms| *terms != Terms::default())
            .map(|terms| terms.new),
    }
}

fn rate(tally: Tally, confidence: f64) -> Rate {
    let (low, high) = tally.interval(confidence);
    Rate {
        runs: tally.runs(),
        failures: tally.failures,
        low,
        high,
    }
}

fn candidates(
    repo: &Repo,
    session: &mut Session,
    conclusion: Option<&Conclusion>,
) -> Result<Vec<Candidate>> {
    if session.is_looking_back() {
        return Ok(Vec::new());
    }
    let mut ranked: Vec<(Index, f64)> = session.search.probabilities().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    match conclusion {
        Some(Conclusion::NoChange | Conclusion::Untestable) => ranked.clear(),
        Some(Conclusion::MergeBaseBad(base)) => ranked.retain(|(commit, _)| commit == base),
        Some(Conclusion::Ambiguous(named) | Conclusion::Hidden(named)) => {
            ranked.retain(|(commit, _)| named.binary_search(commit).is_ok());
        }
        _ => {
            let floor = ranked.first().map_or(0.0, |best| best.1 / 1000.0);
            ranked.truncate(MOST_CANDIDATES);
            ranked.retain(|&(_, probability)| probability > floor);
        }
    }
    let ids: Vec<String> = ranked
        .iter()
        .map(|&(commit, _)| session.id(commit))
        .collect();
    let described = repo.subjects(&ids)?.into_iter().zip(ids).zip(ranked);
    Ok(described
        .map(|((subject, id), (_, probability))| Candidate {
            id,
            subject,
            probability,
        })
        .collect())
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
        position: session.search.position(commit),
        skip_reason: record.skip_reason,
        values: Vec::new(),
    });
    Ok(tested.collect())
}

fn warnings(stored: &Stored, session: &mut Session, stop: &Stop) -> Vec<String> {
    let mut all = [
        stop.warnings.clone(),
        session.log.warnings.clone(),
        session.search.notices(),
        session.search.doubts(),
    ]
    .concat();
    // Once a change is found, an end that has shown nothing yet was merely unlucky.
    if !matches!(
        session.search.conclusion(),
        Some(Conclusion::Found(_) | Conclusion::Ambiguous(_))
    ) {
        let ends = session.search.doubtful_ends();
        all.extend(
            ends.iter()
                .map(|end| notes::doubtful_end(&session.search, stored, end)),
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
