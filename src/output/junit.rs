//! Writing JUnit XML.

use super::escape::{one_line, xml};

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
