//! JUnit XML: a writer for any result, and the report of a search.

use super::escape::{one_line, xml};
use super::{Report, TestedCommit, Verdict, text};
use crate::text::short_id;

#[derive(Clone, Debug, Default)]
pub struct Suite {
    /// Also the class name of its cases.
    pub name: String,
    pub seconds: f64,
    pub properties: Vec<(&'static str, String)>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    pub status: Status,
    /// One line on why it did not pass.
    pub message: String,
    /// The body of a failure or an error; else the case's output.
    pub details: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Passed,
    Failed,
    Error,
    Skipped,
}

/// A whole XML document.
pub fn write(suites: &[Suite]) -> String {
    let mut document = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    document += &format!("<testsuites name=\"git-culprit\" {}>\n", totals(suites));
    for suite in suites {
        let name = attribute(&suite.name);
        let totals = totals(std::slice::from_ref(suite));
        document += &format!("  <testsuite name=\"{name}\" {totals}>\n");
        if !suite.properties.is_empty() {
            document += "    <properties>\n";
            for (name, value) in &suite.properties {
                let value = attribute(value);
                document += &format!("      <property name=\"{name}\" value=\"{value}\"/>\n");
            }
            document += "    </properties>\n";
        }
        document.extend(suite.cases.iter().map(|case| write_case(&name, case)));
        document += "  </testsuite>\n";
    }
    document + "</testsuites>\n"
}

fn totals(suites: &[Suite]) -> String {
    let cases = || suites.iter().flat_map(|suite| &suite.cases);
    let with = |status| cases().filter(|case| case.status == status).count();
    format!(
        r#"tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
        cases().count(),
        with(Status::Failed),
        with(Status::Error),
        with(Status::Skipped),
        suites.iter().fold(0.0, |sum, suite| sum + suite.seconds)
    )
}

fn write_case(class: &str, case: &Case) -> String {
    let (message, details) = (attribute(&case.message), xml(&case.details));
    let output = format!("<system-out>{details}</system-out>");
    let content = match case.status {
        Status::Passed => output,
        Status::Skipped => format!("<skipped message=\"{message}\"/>{output}"),
        Status::Failed => format!("<failure message=\"{message}\">{details}</failure>"),
        Status::Error => format!("<error message=\"{message}\">{details}</error>"),
    };
    let name = attribute(&case.name);
    format!("    <testcase classname=\"{class}\" name=\"{name}\">{content}</testcase>\n")
}

fn attribute(text: &str) -> String {
    xml(&one_line(text))
}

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
