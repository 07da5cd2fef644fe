//! The result as JUnit XML.

use super::model::{Blame, Direction, Report, TestVerdict, TestedCommit, Verdict};
use crate::output::junit::{Case, Status, Suite};
use crate::text::short_id;

/// A suite with the verdict, and one with a case for each test, each step or each tested commit.
pub fn suites(report: &Report, text: String) -> Vec<Suite> {
    let ratio = report.metric.as_ref().and_then(|metric| metric.ratio);
    let properties = [
        ("verdict", Some(report.verdict.name().into())),
        ("confidence", Some(report.confidence.to_string())),
        ("runs", Some(report.runs.to_string())),
        ("culprit", report.culprit.as_ref().map(|it| it.id.clone())),
        (
            "pull_request",
            report.pull_request().map(|it| it.number.to_string()),
        ),
        ("ratio", ratio.map(|ratio| ratio.to_string())),
    ];
    let properties = properties
        .into_iter()
        .filter_map(|(name, it)| Some((name, it?)));
    let verdict = Case {
        name: "verdict".into(),
        status: match report.stopped_early {
            Some(_) => Status::Error,
            None => status(report.verdict, report.is_fix()),
        },
        message: report.summary(),
        details: text,
    };
    let (name, cases) = match &report.tests {
        Some(tests) => (
            "tests",
            tests.iter().map(|it| test_case(report, it)).collect(),
        ),
        None if report.is_triage() => (
            "steps",
            report
                .culprits
                .iter()
                .map(|it| step_case(report, it))
                .collect(),
        ),
        None => (
            "commits",
            report
                .commits
                .iter()
                .map(|it| commit_case(report, it))
                .collect(),
        ),
    };
    vec![
        Suite {
            name: "git-culprit".into(),
            seconds: report.seconds,
            properties: properties.collect(),
            cases: vec![verdict],
        },
        Suite {
            name: format!("git-culprit.{name}"),
            cases,
            ..Suite::default()
        },
    ]
}

fn case_name(id: &str, subject: &str) -> String {
    format!("{} {subject}", short_id(id)).trim_end().into()
}

fn status(verdict: Verdict, is_fix: bool) -> Status {
    match verdict {
        Verdict::NoChange => Status::Passed,
        Verdict::Found if is_fix => Status::Passed,
        Verdict::Found | Verdict::Ambiguous | Verdict::MergeBaseBad => Status::Failed,
        Verdict::Inconclusive => Status::Skipped,
        Verdict::Untestable | Verdict::Aborted => Status::Error,
    }
}

fn step_case(report: &Report, blame: &Blame) -> Case {
    let facts = blame.commit.facts().into_iter();
    let facts = facts.map(|(label, value)| format!("{label}: {}", value.text));
    Case {
        name: case_name(&blame.commit.id, &blame.commit.subject),
        status: status(Verdict::Found, blame.direction == Direction::Fix),
        message: blame.headline(),
        details: facts
            .chain(blame.evidence(report.searched))
            .collect::<Vec<_>>()
            .join("\n"),
    }
}

fn test_case(report: &Report, test: &TestVerdict) -> Case {
    let name = test.name.clone();
    let mut culprits = report.culprits.iter();
    if let Some(blame) = culprits.find(|blame| test.culprit.as_ref() == Some(&blame.commit.id)) {
        let mut case = step_case(report, blame);
        case.details
            .extend(test.note.iter().map(|note| format!("\nThis test: {note}")));
        return Case { name, ..case };
    }
    let message = format!("{}: {}", test.verdict.name(), test.standing());
    Case {
        name,
        status: status(test.verdict, report.range.fix),
        details: message.clone(),
        message,
    }
}

fn commit_case(report: &Report, commit: &TestedCommit) -> Case {
    let message = format!("{}: {}", report.mark_name(commit.mark), commit.tally());
    Case {
        name: case_name(&commit.id, &commit.subject),
        status: match report.has_bug(commit.mark) {
            Some(false) => Status::Passed,
            Some(true) => Status::Failed,
            None => Status::Skipped,
        },
        details: format!("{} is {message}", commit.id),
        message,
    }
}
