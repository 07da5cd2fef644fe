//! The result as one self-contained page. `html.jinja` lays out what is worked out here.

use serde_json::{Value, json};

use super::{Report, Verdict, charts};
use crate::output::numbers::{duration, exact_percent, percent};
use crate::output::page;

const MOST_CANDIDATES: usize = 200;

pub fn render(report: &Report) -> String {
    let pull_request = report.pull_request();
    let steps = report.explanation.iter();
    let values = json!({
        "report": report,
        "headline": report.headline(),
        "tone": match report.verdict {
            Verdict::Found => "accent",
            Verdict::NoChange => "pass",
            Verdict::Aborted | Verdict::Untestable => "fail",
            _ => "warn",
        },
        "pull_request": pull_request.map(|pull| json!({ "number": pull.number, "url": pull.url })),
        "confidence": exact_percent(report.confidence),
        "contrast": report.contrast(),
        "assurance": report.assurance(),
        "duration": duration(report.seconds),
        "sides": sides(report),
        "candidates_title": report.candidates_title(),
        "candidates": candidates(report),
        "commits": commits(report),
        "range": charts::range(report),
        "closing": charts::closing(report),
        "details": steps.map(|step| page::patch_lines(step.detail.as_deref())).collect::<Vec<_>>(),
    });
    page::wrap(
        &report.summary(),
        &page::fill(include_str!("html.jinja"), &values),
    )
}

fn sides(report: &Report) -> Vec<Value> {
    let sides = report.sides().into_iter().map(|(name, rate)| {
        let seen = rate.failures as f64 / rate.runs as f64;
        json!({
            "name": name,
            "tally": rate.tally(),
            "interval": rate.interval(),
            "failures": rate.failures,
            "low": charts::along(rate.low),
            "width": charts::along(rate.high - rate.low),
            "seen": charts::along(seen),
        })
    });
    sides.collect()
}

fn candidates(report: &Report) -> Vec<Value> {
    let candidates = report
        .candidates
        .iter()
        .take(MOST_CANDIDATES)
        .map(|candidate| {
            let probability = percent(candidate.probability);
            json!({ "id": candidate.id, "subject": candidate.subject, "probability": probability })
        });
    candidates.collect()
}

fn commits(report: &Report) -> Vec<Value> {
    let most_runs = report
        .commits
        .iter()
        .map(|commit| commit.runs)
        .fold(1, u64::max);
    let width = |runs: u64| charts::along(runs as f64 / most_runs as f64);
    let culprit = report.culprit.as_ref();
    let commits = report.commits.iter().map(|commit| {
        json!({
            "commit": commit,
            "mark": report.mark_name(commit.mark),
            "tone": charts::outcome_class(report.has_bug(commit.mark)),
            "passes": commit.passes(),
            "bars": { "fail": width(commit.failures), "pass": width(commit.passes()), "muted": width(commit.skips) },
            "is_culprit": culprit.is_some_and(|culprit| culprit.id == commit.id),
            "is_parent": culprit.is_some_and(|culprit| culprit.parents.contains(&commit.id)),
        })
    });
    commits.collect()
}
