//! The result as JUnit XML.

use super::{Report, TestedCommit, Verdict, text};
use crate::output::junit::{Case, Status, Suite, write};
use crate::text::short_id;

/// A suite with the verdict, and one with a case for each tested commit.
pub fn render(report: &Report) -> String {
    let mut properties = vec![
        ("verdict", report.verdict.name().into()),
        ("confidence", report.confidence.to_string()),
        ("runs", report.runs.to_string()),
    ];
    properties.extend(
        report
            .culprit
            .iter()
            .map(|culprit| ("culprit", culprit.id.clone())),
    );
    properties.extend(
        report
            .pull_request()
            .map(|pull| ("pull_request", pull.number.to_string())),
    );
    let verdict = Case {
        name: "verdict".into(),
        status: match report.verdict {
            Verdict::NoChange => Status::Passed,
            Verdict::Found if report.range.fix => Status::Passed,
            Verdict::Found | Verdict::Ambiguous | Verdict::MergeBaseBad => Status::Failed,
            Verdict::Inconclusive => Status::Skipped,
            Verdict::Untestable | Verdict::Aborted => Status::Error,
        },
        message: report.summary(),
        details: text::render(report),
    };
    write(&[
        Suite {
            name: "git-culprit".into(),
            seconds: report.seconds,
            properties,
            cases: vec![verdict],
        },
        Suite {
            name: "git-culprit.commits".into(),
            cases: report
                .commits
                .iter()
                .map(|commit| commit_case(report, commit))
                .collect(),
            ..Suite::default()
        },
    ])
}

fn commit_case(report: &Report, commit: &TestedCommit) -> Case {
    let message = format!("{}: {}", report.mark_name(commit.mark), commit.tally());
    Case {
        name: format!("{} {}", short_id(&commit.id), commit.subject),
        status: match report.has_bug(commit.mark) {
            Some(false) => Status::Passed,
            Some(true) => Status::Failed,
            None => Status::Skipped,
        },
        details: format!("{} is {message}", commit.id),
        message,
    }
}
