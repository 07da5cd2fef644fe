//! Which cases failed, and how, as test runners print it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::signature::error_of_case;
use crate::engine::search::FailedCase;
use crate::sys::secrets::mask;

/// Stands between a case and the suite or the case that holds it.
pub const INSIDE: &str = " > ";

/// Names are stored with each run, and one may quote a whole input.
const LONGEST_NAME: usize = 200;

/// The line with which a runner opens its account of a failed case.
struct Heading {
    /// The patterns are compiled only for output that holds this.
    cue: &'static str,
    /// The parts of the output in which such a line means a failure.
    within: LazyLock<Regex>,
    /// Its groups are the parts of the case's name.
    line: LazyLock<Regex>,
}

macro_rules! heading {
    ($cue:literal, $line:literal) => {
        heading!($cue, $line, within r"(?s).+")
    };
    ($cue:literal, $line:literal, within $within:literal) => {
        Heading {
            cue: $cue,
            within: LazyLock::new(|| pattern($within)),
            line: LazyLock::new(|| pattern($line)),
        }
    };
}

/// Where a runner names a case twice, the heading with the details comes first.
static HEADINGS: [Heading; 26] = [
    // pytest
    heading!(
        "_ ",
        r"^_+ (?:ERROR at [a-z]+ of |\[doctest\] )?([^\s\[]{2,}(?:\[.*\])?)(?: ([(\[].*))? _+$",
        within r"^=+ (?:FAILURES|ERRORS) =+$(?s:.*?)(?:^=+ (?:[a-z]|PASSES|X).* =+$|\z)"
    ),
    heading!(
        ".py::",
        r"^(?:FAILED|ERROR) \S+?\.py::([^\s\[]+(?:\[.*?\])?)(?: - |$)"
    ),
    // unittest
    heading!("=====\n", r"^=+\n(?:FAIL|ERROR): (\S+ \(\S+\))(?: (.+))?$"),
    // jest, vitest, mocha, jasmine, uvu, ava and node's own runner
    heading!("  ● ", r"^  ● (.+)$"),
    heading!(" FAIL  ", r"^ FAIL  .*?\S > (.+)$"),
    heading!(
        " failing",
        r"^  [0-9]+\) ((?:.+\n)*?.+):$",
        within r"^ +[0-9]+ failing$(?s:.*)"
    ),
    heading!("  Message:", r"^[0-9]+\) (.+)\n  Message:$"),
    heading!("   FAIL  ", r#"^   FAIL  (?:(.+?) +)?"(.+)"$"#),
    heading!(
        "  ─\n",
        r"(?:^  ─\n|\n\n\n)\n  (\S.*)$",
        within r"^  ─$(?s:.*)^  ─$"
    ),
    heading!(
        "✖ failing tests:",
        r"^✖ (?:(.+) \([0-9.]+ms\)|.* # .*)$",
        within r"^✖ failing tests:$(?s:.*)"
    ),
    // go test, gotestsum and go test -json
    heading!("FAIL: ", r"^(?: *--- FAIL:|=== FAIL: \S+) (\S+) \("),
    heading!(
        r#""Action":"fail""#,
        r#""Action":"fail","Package":"[^"]*","Test":"([^"]+)".*"#
    ),
    // cargo and nextest
    heading!(
        " stdout ----",
        r"^---- (.+?)(?: \(line [0-9]+\))? stdout ----$",
        within r"^failures:$(?s:.*?)^test result: "
    ),
    heading!(
        " FAILED",
        r"^(?:test (\S+)(?: - should panic)? \.\.\.|(\S+) ---) FAILED$"
    ),
    heading!(
        "s] ",
        r"^ +(?:FAIL|SIG[A-Z]+|ABORT|TIMEOUT) \[ *[0-9.]+s\] .* (\S+)$"
    ),
    // ctest
    heading!(
        "***",
        r"Test +#[0-9]+: (.+?) \.*(?:[A-Z][a-z]+ aborted)?\*\*\*(?:Failed|Exception|Timeout).*"
    ),
    // GoogleTest, whose account comes before this line
    heading!(
        "[  FAILED  ]",
        r"^\[  FAILED  \] ([^\s,]+).*",
        within r"^\[  FAILED  \] .* \([0-9]+ ms\)$"
    ),
    // A case of GoogleTest that began and never ended has crashed.
    heading!(
        "[ RUN      ]",
        r"^\[ RUN      \] (\S+)$",
        within r"^\[ RUN      \] \S+\n(?:(?:[^\[\n].*)?\n)*?(?:(?:[^\[\n].*)?\z| +Start +[0-9]+: | *[0-9]+/[0-9]+ Test |[0-9]+% tests passed)"
    ),
    // Catch2 and doctest, which may tell of a case before it fails, and of one that does not
    heading!(
        ": FAILED:",
        r"^-{60,}\n((?:[^-\n].*\n)+)-{60,}\n(?:(?:[^-=\n].*)?\n)*?.*: FAILED:$"
    ),
    heading!(
        "TEST CASE:  ",
        r"^TEST CASE:  ((?:.+\n)+)(?:(?:[^=\n].*)?\n)*?.*: (?:FATAL )?ERROR: "
    ),
    // PHPUnit
    heading!(
        ", Assertions: ",
        r"^[0-9]+\) (\S+::\S+(?: with data set (?:#[0-9]+|\x22.*?\x22))?).*$",
        within r"^There (?:was|were) [0-9]+ (?:error|failure)s?:$(?s:.*?)^(?:--|FAILURES!|ERRORS!)$"
    ),
    // Gradle and Maven
    heading!(" completed, ", r"^(\S.* > .+) FAILED$"),
    heading!(
        " <<< ",
        r"^\[ERROR\] (.+?)(?: -- |  )Time elapsed: .*<<< (?:FAILURE|ERROR)!$"
    ),
    // minitest, which numbers the cases of a spec by their places, test-unit and RSpec
    heading!(
        " assertions, ",
        r"^ *(?:[0-9]+\) )?(?:Failure|Error):\n(.+?)#(?:test_[0-9]{4}_)?(.+?)(?: \[.*\])?:$"
    ),
    heading!(
        " omissions, ",
        r"^=+\n(?:Failure|Error): (.+?\([A-Z][^\s()]*\))(?::|$)"
    ),
    heading!(
        "Failed examples:",
        r"^  [0-9]+\) (.+)$",
        within r"^Failures:$(?s:.*?)^Finished in "
    ),
];

/// What follows one of these lines is no longer about the case.
static END_OF_ACCOUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:=== RUN|=+ .* =+$|-+ Captured |Ran [0-9]+ test|failures:$|Test Suites:|FAIL\s| +Start +[0-9]+: |[0-9]+% tests passed|\[INFO\] )",
    )
});

/// What runners report in the form of a case, though it is a file that did not run or a log.
static NO_CASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:Test suite failed to run|Console|)$|unittest\.loader\._FailedTest|\(RequireFailedErrors\)$|^\S+\.(?:[cm]?[jt]sx?|t)$",
    )
});

/// In it, `^` and `$` match at each line.
pub fn pattern(text: &str) -> Regex {
    let built = RegexBuilder::new(text).multi_line(true).build();
    built.expect("a valid pattern")
}

/// The cases that `output` reports as failed, sorted by name. A case that only holds a failed one
/// is left out.
pub fn failed_cases(output: &str) -> Vec<FailedCase> {
    let mut accounts = Vec::new();
    for heading in &HEADINGS {
        if output.contains(heading.cue) {
            for part in heading.within.find_iter(output) {
                accounts.extend(heading.accounts(part.as_str()));
            }
        }
    }
    if output.contains("not ok") {
        accounts.extend(tap_accounts(output));
    }
    let mut errors = BTreeMap::new();
    for (name, account) in accounts {
        if !NO_CASE.is_match(&name) {
            let name = String::from_iter(mask(&name).chars().take(LONGEST_NAME));
            errors.entry(name).or_insert_with(|| error_of_case(account));
        }
    }
    let mut cases = Vec::new();
    for (name, error) in &errors {
        let later = errors.range(name.clone()..).map(|(other, _)| other);
        let mut alike = later.take_while(|other| other.starts_with(name));
        if !alike.any(|other| is_inside(other, name)) {
            let (name, error) = (name.clone(), error.clone());
            cases.push(FailedCase { name, error });
        }
    }
    cases
}

/// Whether `case` is a part of `outer`, as a subtest is.
pub fn is_inside(case: &str, outer: &str) -> bool {
    let rest = case.strip_prefix(outer);
    rest.is_some_and(|rest| rest.starts_with('/') || rest.starts_with(INSIDE))
}

/// Where a runner's name for a case last holds `name`, which is one from a test file, as whole words.
pub fn end_of_name_in(case: &str, name: &str) -> Option<usize> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let start = case.rfind(name)?;
    let end = start + name.len();
    (!case[..start].ends_with(is_word) && !case[end..].starts_with(is_word)).then_some(end)
}

impl Heading {
    /// The name of each case, and what is said about it.
    fn accounts<'a>(&self, output: &'a str) -> Vec<(String, &'a str)> {
        let mut accounts = Vec::new();
        let mut headings = self.line.captures_iter(output).peekable();
        while let Some(heading) = headings.next() {
            let next = headings.peek().map(|next| next.get_match().start());
            let account = &output[heading.get_match().end()..next.unwrap_or(output.len())];
            let end = END_OF_ACCOUNT.find(account).map(|end| end.start());
            let groups = heading.iter().skip(1).flatten();
            let parts = groups.flat_map(|group| group.as_str().lines().map(str::trim));
            let mut name = Vec::from_iter(parts).join(INSIDE);
            // pytest writes `Class.test` in a heading, and `Class::test` in its summary.
            if self.cue == ".py::" {
                let (path, parameters) = name.split_at(name.find('[').unwrap_or(name.len()));
                name = path.replace("::", ".") + parameters;
            }
            accounts.push((name, &account[..end.unwrap_or(account.len())]));
        }
        accounts
    }
}

static TAP_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?<indent> *)(?:# (?:Subtest: )?(?<title>.+)|(?<not>not )?ok\b(?: +(?<number>[0-9]+))?(?: -)?(?<name>.*?)(?: # (?<directive>.*))?$(?<details>\n +---\n(?s:.*?)^ +\.\.\.$)?)",
    )
});

/// In the Test Anything Protocol, a case is named by its own line and by the titles above it. Its
/// number serves only if it has no name, since cases that are added before it change that.
fn tap_accounts(output: &str) -> Vec<(String, &str)> {
    let mut accounts = Vec::new();
    // The titles that are open, each with its indent.
    let mut titles: Vec<(usize, &str)> = Vec::new();
    let mut is_after_failure = false;
    for line in TAP_LINE.captures_iter(output) {
        let group = |name| line.name(name).map_or("", |group| group.as_str());
        let indent = group("indent").len();
        if let Some(title) = line.name("title") {
            // tape opens a test with a plain comment. Other runners explain a failure in one.
            let is_tape = !is_after_failure && output.contains("\n    operator: ");
            if is_tape || line[0].contains("# Subtest: ") {
                titles.retain(|(depth, _)| *depth < indent);
                titles.push((indent, title.as_str()));
            }
            continue;
        }
        let name = Some(group("name").trim_start()).filter(|name| !name.is_empty());
        let name = name.unwrap_or(group("number"));
        titles.retain(|&(depth, title)| depth < indent || depth == indent && title != name);
        let directive = group("directive").to_lowercase();
        let is_excused = directive.starts_with("todo") || directive.starts_with("skip");
        let has_failed = line.name("not").is_some() && !is_excused;
        is_after_failure = has_failed && group("details").is_empty();
        if has_failed {
            let parts = titles.iter().map(|(_, title)| *title).chain([name]);
            let parts = Vec::from_iter(parts.filter(|part| !NO_CASE.is_match(part)));
            if !parts.is_empty() {
                accounts.push((parts.join(INSIDE), group("details")));
            }
        }
    }
    accounts
}
