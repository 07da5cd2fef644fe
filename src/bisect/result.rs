//! Putting the result of a search together.

use anyhow::Result;

use super::notes;
use super::report::{
    Candidate, Culprit, LogSample, Mark, Merge, Range, Rate, Rates, Report, Step, TestedCommit,
    Verdict,
};
use super::session::Session;
use super::stored::{Entry, Stop, Stored};
use crate::config::Find;
use crate::engine::bisect::{Conclusion, Index, Side};
use crate::engine::search::Outcome;
use crate::engine::stats::Tally;
use crate::journal::Run;
use crate::output::SCHEMA;
use crate::repo::Repo;
use crate::repo::bisect_log::Terms;
use crate::repo::forge::{Forge, pull_request};
use crate::workers::driver::seed_of;
use crate::workers::probe_setup::Rig;

const MOST_CANDIDATES: usize = 10;
const MOST_STEPS: usize = 400;
const PROFILE_SLICES: usize = 200;

/// How much of each end of a run's output a report holds, in bytes.
const LOG_END: usize = 4096;

/// A search that was cut off has no verdict, even if the runs that finished would give one: those
/// that were dropped may have been the slow kind.
pub fn assemble(repo: &Repo, stored: &Stored, session: &mut Session) -> Result<Report> {
    let stop = stored.stop().cloned().unwrap_or_default();
    let conclusion = session.search.conclusion();
    let is_open = matches!(stop.verdict, Verdict::Inconclusive | Verdict::Aborted);
    let conclusion =
        conclusion.filter(|found| !is_open || verdict_of(found, session) == stop.verdict);
    let confidence = stored.options().confidence()?;
    let (old, new) = session.search.tallies();
    let forge = repo.remote_url().and_then(|url| Forge::from_remote(&url));
    let mut report = Report {
        schema: SCHEMA,
        verdict: match &conclusion {
            Some(conclusion) => verdict_of(conclusion, session),
            None if is_open => stop.verdict,
            None => Verdict::Inconclusive,
        },
        confidence,
        deterministic: stored.options().deterministic == Some(true),
        candidates: candidates(repo, session, conclusion.as_ref())?,
        rates: Rates {
            old: rate(old, confidence),
            new: rate(new, confidence),
        },
        commits: tested_commits(repo, session)?,
        runs: session.tale.runs,
        builds: session.tale.builds,
        seconds: stored.seconds(),
        warnings: warnings(stored, session, &stop),
        range: range(stored, session),
        profile: session.search.profile(PROFILE_SLICES),
        steps: thinned(&session.tale.steps),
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
        let Culprit {
            id,
            subject,
            pull_request,
            pull_request_url,
            ..
        } = describe(repo, &session.id(merge), forge.as_ref())?;
        report.merges.push(Merge {
            id,
            subject,
            pull_request,
            pull_request_url,
        });
    }
    if let (Some(Conclusion::Found(culprit)), Verdict::Found) = (&conclusion, report.verdict) {
        report.culprit = Some(describe(repo, &session.id(*culprit), forge.as_ref())?);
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
        fix: stored.options().find == Some(Find::Fix),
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

fn describe(repo: &Repo, id: &str, forge: Option<&Forge>) -> Result<Culprit> {
    let details = repo.details(id)?;
    let number = pull_request(&details.subject, &details.body);
    Ok(Culprit {
        pull_request: number,
        pull_request_url: forge
            .zip(number)
            .map(|(forge, number)| forge.pull_request_url(number)),
        url: forge.map(|forge| forge.commit_url(id)),
        id: details.id,
        subject: details.subject,
        author: details.author,
        date: details.date,
        body: details.body,
        parents: details.parents,
        diffstat: details.diffstat,
    })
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
    });
    Ok(tested.collect())
}

fn warnings(stored: &Stored, session: &mut Session, stop: &Stop) -> Vec<String> {
    let mut all = [
        stop.warnings.clone(),
        session.tale.warnings.clone(),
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

/// A failing run and a passing one, as close to the change as there are, and how to repeat the first.
fn add_samples(report: &mut Report, repo: &Repo, stored: &Stored) {
    let (own, parents) = report
        .culprit
        .as_ref()
        .map_or((&[][..], &[][..]), |commit| {
            (std::slice::from_ref(&commit.id), &commit.parents[..])
        });
    let (failing_side, passing_side) = if report.range.fix {
        (parents, own)
    } else {
        (own, parents)
    };
    let nearest = |failed: bool, side: &[String]| {
        let alike = || {
            stored.runs().filter(move |run| {
                run.observation
                    .outcomes
                    .iter()
                    .any(|outcome| Outcome::failed(outcome) == Some(failed))
            })
        };
        alike()
            .rfind(|run| side.contains(&run.subject))
            .or_else(|| alike().next_back())
    };
    let (failing, passing) = (nearest(true, failing_side), nearest(false, passing_side));
    let sample = |run: &Run<String>| {
        Some(LogSample {
            commit: run.subject.clone(),
            run: run.run,
            text: head_and_tail(notes::output(stored, run)?),
        })
    };
    (report.failing_log, report.passing_log) = (failing.and_then(sample), passing.and_then(sample));
    if let Ok(rig) = Rig::load(&stored.dir) {
        let seed = stored.options().seed.unwrap_or(0);
        report.command = Some(rig.command_line());
        let failing =
            failing.filter(|_| matches!(report.verdict, Verdict::Found | Verdict::Ambiguous));
        report.reproduce =
            failing.map(|run| rig.reproduce(repo, &run.subject, seed_of(seed, run.run)));
    }
}

fn head_and_tail(text: String) -> String {
    if text.len() <= 2 * LOG_END {
        return text;
    }
    let boundary = |from: usize| {
        (from..)
            .find(|&place| text.is_char_boundary(place))
            .unwrap_or(from)
    };
    let (head, tail) = (boundary(LOG_END), boundary(text.len() - LOG_END));
    format!(
        "{}\n[{} bytes left out]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}
