//! Which cases failed, and how, as test runners print it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use regex::{Captures, regex};

use super::known::{Heading, Sign, headings};
use crate::engine::search::FailedCase;
use crate::probe::pattern::Pattern;
use crate::probe::signature::error_of_case;
use crate::sys::secrets::mask;

/// Stands between a case and the suite or the case that holds it.
pub const INSIDE: &str = " > ";

/// Names are stored with each run, and one may quote a whole input.
const LONGEST_NAME: usize = 200;

/// The cases that `output` reports as failed, sorted by name. A case that only holds a failed one
/// is left out.
pub fn failed_cases(output: &str) -> Vec<FailedCase> {
    let mut accounts = Vec::new();
    for heading in headings(|runner| &runner.failed_case) {
        for part in heading.parts(output) {
            accounts.extend(accounts_under(heading, part));
        }
    }
    if output.contains("not ok") {
        accounts.extend(tap_accounts(output));
    }
    let mut errors = BTreeMap::new();
    for (name, account) in accounts {
        if is_a_case(&name) {
            let error = || error_of_case(account);
            errors.entry(stored_name(&name)).or_insert_with(error);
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

/// A case that is a program, and what that printed.
pub struct Program<'a> {
    pub case: FailedCase,
    pub printed: &'a str,
}

/// The programs that `output` reports as failed, and the output without what they printed.
pub fn failed_programs(output: &str) -> (String, Vec<Program<'_>>) {
    let (mut outer, mut programs) = (String::new(), Vec::new());
    let mut kinds = headings(|runner| &runner.failed_case).filter(|it| it.is_a_program);
    let mut read = 0;
    if let Some(heading) = kinds.find(|it| it.line.is_in(output)) {
        let ends = Sign::EndsProgram.starts_in(output);
        while let Some(line) = heading.line.regex().captures_at(output, read) {
            let start = line.get_match().end();
            let end = ends.range(start..).next().copied().unwrap_or(output.len());
            let printed = &output[start..end];
            let (name, error) = (
                stored_name(&name_in(&line, heading)),
                error_of_case(printed),
            );
            programs.push(Program {
                case: FailedCase { name, error },
                printed,
            });
            outer += &output[read..start];
            read = end;
        }
    }
    // meson's summary names them again.
    let mut names = BTreeSet::new();
    programs.retain(|it| names.insert(it.case.name.clone()));
    (outer + &output[read..], programs)
}

/// The names of the cases that `output` lists as having run.
pub fn cases_that_ran(output: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for heading in headings(|runner| &runner.case_that_ran) {
        let lines = heading.lines(output);
        names.extend(lines.map(|line| stored_name(&name_in(&line, heading))));
    }
    names
}

/// Whether `case` is a part of `outer`, as a subtest is.
pub fn is_inside(case: &str, outer: &str) -> bool {
    let rest = case.strip_prefix(outer);
    rest.is_some_and(|rest| rest.starts_with('/') || rest.starts_with(INSIDE))
}

/// A case's own name, without those of the suites around it.
pub fn innermost(case: &str) -> &str {
    regex!(" [>›] ").split(case).last().unwrap_or(case)
}

/// Where a runner's name for a case last holds `name`, which is one from a test file, as whole words.
pub fn end_of_name_in(case: &str, name: &str) -> Option<usize> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let start = case.rfind(name)?;
    let end = start + name.len();
    (!case[..start].ends_with(is_word) && !case[end..].starts_with(is_word)).then_some(end)
}

fn is_a_case(name: &str) -> bool {
    !name.is_empty() && !Sign::NoCase.is_in(name)
}

fn stored_name(name: &str) -> String {
    mask(name).chars().take(LONGEST_NAME).collect()
}

/// The name of each case, and what is said about it.
fn accounts_under<'a>(heading: &Heading, output: &'a str) -> Vec<(String, &'a str)> {
    let mut accounts = Vec::new();
    let ends = LazyCell::new(|| Sign::EndsAccount.starts_in(output));
    let mut lines = heading.line.captures(output).peekable();
    while let Some(line) = lines.next() {
        let next = lines.peek().map(|next| next.get_match().start());
        let start = line.get_match().end();
        let end = ends
            .range(start..)
            .next()
            .copied()
            .into_iter()
            .chain(next)
            .min();
        let after = &output[start..end.unwrap_or(output.len())];
        let account = line.name("account").map_or(after, |it| it.as_str());
        accounts.push((name_in(&line, heading), account));
    }
    accounts
}

fn name_in(line: &Captures, heading: &Heading) -> String {
    let groups = line.iter().skip(1).flatten();
    let groups = groups.filter(|group| Some(*group) != line.name("account"));
    let parts = groups.flat_map(|group| group.as_str().lines().map(str::trim));
    let name = Vec::from_iter(parts).join(INSIDE);
    if !heading.dotted {
        return name;
    }
    let (path, parameters) = name.split_at(name.find('[').unwrap_or(name.len()));
    path.replace("::", ".") + parameters
}

static TAP_LINE: Pattern = Pattern::new(
    r"^(?<indent> *)(?:# (?:Subtest: )?(?<title>.+)|(?<not>not )?ok\b(?: +(?<number>[0-9]+))?(?: -)?(?<name>.*?)(?: # (?<directive>.*))?$(?<details>\n +---\n(?s:.*?)^ +\.\.\.$)?)",
);

/// In the Test Anything Protocol, a case is named by its own line and by the titles above it. Its
/// number serves only if it has no name, since cases that are added before it change that.
fn tap_accounts(output: &str) -> Vec<(String, &str)> {
    let mut accounts = Vec::new();
    // The titles that are open, each with its indent.
    let mut titles: Vec<(usize, &str)> = Vec::new();
    let mut is_after_failure = false;
    for line in TAP_LINE.captures(output) {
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
            // node-tap reports what a test throws as one more assertion, named by the message.
            let is_thrown = group("details").contains(" tapCaught: ") && !titles.is_empty();
            let own = (!is_thrown).then_some(name);
            let parts = titles.iter().map(|(_, title)| *title).chain(own);
            let parts = Vec::from_iter(parts.filter(|part| is_a_case(part)));
            if !parts.is_empty() {
                let whole = line.get_match().as_str();
                let account = if is_thrown { whole } else { group("details") };
                accounts.push((parts.join(INSIDE), account));
            }
        }
    }
    accounts
}
