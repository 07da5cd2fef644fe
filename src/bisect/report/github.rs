//! The result as GitHub Actions takes it: step outputs and an annotation.

use super::{Report, Verdict};
use crate::output::escape;

/// Lines for the file `GITHUB_OUTPUT`. A value is one line, so it cannot set another output.
pub fn outputs(report: &Report) -> String {
    let culprit = report.culprit.as_ref();
    let pull_request = report.pull_request();
    let pull_request = pull_request.as_ref();
    let candidates: Vec<&str> = report.candidates.iter().map(|commit| &*commit.id).collect();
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
    ];
    let line = |(name, value): (&str, Option<String>)| {
        format!("{name}={}\n", escape::one_line(&value.unwrap_or_default()))
    };
    outputs.map(line).concat()
}

/// The workflow command that shows the verdict on the run's page.
pub fn annotation(report: &Report) -> String {
    let level = match report.verdict {
        Verdict::Found if !report.range.fix => "error",
        Verdict::Found | Verdict::NoChange => "notice",
        _ => "warning",
    };
    let mut message = report.summary();
    if let Some(culprit) = &report.culprit {
        message = message.replacen(crate::text::short_id(&culprit.id), &culprit.id, 1);
    }
    let message = escape::terminal(&escape::one_line(&message)).replace('%', "%25");
    format!("::{level} title=git-culprit::{message}\n")
}
