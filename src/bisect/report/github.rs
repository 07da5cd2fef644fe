//! The result as GitHub Actions takes it: step outputs and annotations.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::model::{Blame, Direction, Metric, Report, Verdict};
use super::triage;
use crate::output::{escape, json};
use crate::text::short_id;

const MOST_TESTS_NAMED: usize = 5;

/// Lines for the file `GITHUB_OUTPUT`. A value is one line, so it cannot set another output.
pub fn outputs(report: &Report) -> String {
    let culprit = report.culprit.as_ref();
    let pull_request = report.pull_request();
    let pull_request = pull_request.as_ref();
    let candidates: Vec<&str> = report.candidates.iter().map(|commit| &*commit.id).collect();
    let culprits: Vec<&str> = report.culprits.iter().map(|it| &*it.commit.id).collect();
    let described: Vec<Value> = report.culprits.iter().map(described).collect();
    let numbers = report
        .culprits
        .iter()
        .filter_map(|it| it.commit.pull_request);
    let numbers = BTreeSet::from_iter(numbers.chain(pull_request.map(|pull| pull.number)));
    let numbers: Vec<String> = numbers.iter().map(u64::to_string).collect();
    let metric = report.metric.as_ref();
    let number = |of: fn(&Metric) -> Option<f64>| Some(of(metric?)?.to_string());
    let outputs = [
        ("verdict", Some(report.verdict.name().into())),
        ("culprit", culprit.map(|culprit| culprit.id.clone())),
        ("subject", culprit.map(|culprit| culprit.subject.clone())),
        (
            "pull-request",
            pull_request.map(|pull| pull.number.to_string()),
        ),
        (
            "pull-request-url",
            pull_request.and_then(|pull| pull.url.map(String::from)),
        ),
        ("candidates", Some(candidates.join(" "))),
        ("runs", Some(report.runs.to_string())),
        ("culprits", Some(culprits.join(" "))),
        (
            "culprits-json",
            Some(json::line(&described).trim_end().into()),
        ),
        ("summary", Some(report.summary())),
        ("pull-requests", Some(numbers.join(" "))),
        ("metric-ratio", number(|metric| metric.ratio)),
        ("metric-before", number(|metric| metric.parent.median)),
        ("metric-after", number(|metric| metric.culprit.median)),
        ("metric-unit", metric.map(|metric| metric.unit.clone())),
    ];
    let line = |(name, value): (&str, Option<String>)| {
        format!("{name}={}\n", escape::one_line(&value.unwrap_or_default()))
    };
    outputs.map(line).concat()
}

fn described(blame: &Blame) -> Value {
    json!({
        "id": blame.commit.id,
        "subject": blame.commit.subject,
        "author": blame.commit.author,
        "pull_request": blame.commit.pull_request,
        "direction": blame.direction,
        "tests": blame.tests,
    })
}

/// The workflow commands that show the verdict, and each of several culprits, on the run's page.
pub fn annotations(report: &Report) -> String {
    let level = match report.verdict {
        _ if report.stopped_early.is_some() => "warning",
        Verdict::Found if !report.is_fix() && !report.is_triage() => "error",
        Verdict::Found | Verdict::NoChange => "notice",
        _ => "warning",
    };
    let culprit = report.culprit.as_ref().map(|culprit| &*culprit.id);
    let mut commands = annotation(level, &report.summary(), culprit);
    if report.is_triage() {
        commands.extend(triage::ranked(report).into_iter().map(blame_annotation));
    }
    commands
}

fn blame_annotation(blame: &Blame) -> String {
    let mut message = blame.headline();
    if let Some(number) = blame.commit.pull_request {
        message += &format!(" (pull request #{number})");
    }
    if let Some(change) = blame.metric.as_ref().and_then(|metric| metric.change()) {
        message += &format!(". {change}");
    }
    let (named, others) = blame
        .tests
        .split_at(blame.tests.len().min(MOST_TESTS_NAMED));
    if !named.is_empty() {
        let more = if others.is_empty() { "" } else { ", …" };
        message += &format!(". Tests: {}{more}", named.join(", "));
    }
    let level = match blame.direction {
        Direction::Regression => "error",
        Direction::Fix => "notice",
    };
    annotation(level, &message, Some(&blame.commit.id))
}

/// The culprit's id is spelled out, for whoever copies it.
fn annotation(level: &str, message: &str, culprit: Option<&str>) -> String {
    let id = culprit.unwrap_or_default();
    let message = escape::one_line(&message.replacen(short_id(id), id, 1));
    let message = escape::terminal(&message).replace('%', "%25");
    format!("::{level} title=git-culprit::{message}\n")
}
