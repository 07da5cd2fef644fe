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

/// So many files that have a failed case of one name are told apart.
const MOST_NAMESAKES: usize = 20;

/// The cases that `output` reports as failed, sorted by name. A case that only holds a failed one
/// is left out.
pub fn failed_cases(output: &str) -> Vec<FailedCase> {
    let kinds = headings(|runner| &runner.failed_case).map(|it| accounts_under(it, output));
    let of_tap = output.contains("not ok").then(|| tap_accounts(output));
    let mut by_name: BTreeMap<String, Vec<FailedCase>> = BTreeMap::new();
    for accounts in kinds.chain(of_tap) {
        for (name, accounts) in by_stored_name(accounts) {
            add_accounts(by_name.entry(name.clone()).or_default(), &name, &accounts);
        }
    }
    let mut cases = Vec::new();
    for case in by_name.values().flatten() {
        let later = by_name
            .range(case.name.clone()..)
            .flat_map(|(_, others)| others);
        let mut alike = later.take_while(|other| other.name.starts_with(&case.name));
        if !alike.any(|other| is_inside(&other.name, &case.name) && other.may_be_in(&case.file)) {
            cases.push(case.clone());
        }
    }
    cases.dedup_by(|later, first| later.is_same_case(first));
    cases
}

/// What one heading says of one case.
struct Account<'a> {
    name: String,
    file: &'a str,
    text: &'a str,
}

fn by_stored_name(accounts: Vec<Account>) -> BTreeMap<String, Vec<Account>> {
    let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for account in accounts.into_iter().filter(|it| is_a_case(&it.name)) {
        let same = by_name.entry(stored_name(&account.name)).or_default();
        let is_repeat = |it: &Account| it.file == account.file && !it.file.is_empty();
        if same.len() < MOST_NAMESAKES && !same.iter().any(is_repeat) {
            same.push(account);
        }
    }
    by_name
}

/// A runner may tell twice of the cases of one name, in the same order: pytest gives their errors first,
/// and then their files.
fn add_accounts(cases: &mut Vec<FailedCase>, name: &str, accounts: &[Account]) {
    if cases.iter().any(|it| !it.file.is_empty()) {
        return;
    }
    for (place, account) in accounts.iter().enumerate() {
        let file = stored_name(account.file.trim_start_matches("./"));
        match cases.get_mut(place) {
            Some(case) => case.file = file,
            None => cases.push(FailedCase {
                name: name.into(),
                error: error_of_case(account.text),
                file,
            }),
        }
    }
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
                case: FailedCase {
                    name,
                    error,
                    file: String::new(),
                },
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

/// The cases that `output` lists as having run.
pub fn cases_that_ran(output: &str) -> Vec<FailedCase> {
    let all = headings(|runner| &runner.case_that_ran).flat_map(|it| accounts_under(it, output));
    let case = |it: Account| FailedCase {
        name: stored_name(&it.name),
        error: String::new(),
        file: stored_name(it.file),
    };
    all.map(case).collect()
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

fn accounts_under<'a>(heading: &Heading, output: &'a str) -> Vec<Account<'a>> {
    let mut accounts = Vec::new();
    let ends = LazyCell::new(|| Sign::EndsAccount.starts_in(output));
    let above = LazyCell::new(|| files_named(heading.file_above.as_ref(), output));
    let below = LazyCell::new(|| files_named(heading.file_below.as_ref(), output));
    for part in heading.parts(output) {
        let mut lines = heading.line.captures(&output[part.clone()]).peekable();
        while let Some(line) = lines.next() {
            let next = lines
                .peek()
                .map_or(part.end, |it| part.start + it.get_match().start());
            let start = part.start + line.get_match().end();
            let end = ends.range(start..next).next().copied().unwrap_or(next);
            let nearest = above
                .range(..start)
                .next_back()
                .or(below.range(start..).next());
            let group = |name| line.name(name).map(|it| it.as_str());
            accounts.push(Account {
                name: name_in(&line, heading),
                file: group("file")
                    .or(nearest.map(|it| *it.1))
                    .unwrap_or_default(),
                text: group("account").unwrap_or(&output[start..end]),
            });
        }
    }
    accounts
}

/// Where each line that names a file starts, and that file.
fn files_named<'a>(line: Option<&Pattern>, output: &'a str) -> BTreeMap<usize, &'a str> {
    let named = |line: Captures<'a>| {
        let file = line.iter().skip(1).flatten().next();
        (line.get_match().start(), file.map_or("", |it| it.as_str()))
    };
    line.into_iter()
        .flat_map(|it| it.captures(output))
        .map(named)
        .collect()
}

fn name_in(line: &Captures, heading: &Heading) -> String {
    let groups = line.iter().skip(1).flatten();
    let groups =
        groups.filter(|group| ![line.name("account"), line.name("file")].contains(&Some(*group)));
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
fn tap_accounts(output: &str) -> Vec<Account<'_>> {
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
                let place = regex!(r"\n +location: '(.+):\d+:\d+'\n").captures(whole);
                accounts.push(Account {
                    name: parts.join(INSIDE),
                    file: place.map_or("", |it| it.extract::<1>().1[0]),
                    text: if is_thrown { whole } else { group("details") },
                });
            }
        }
    }
    accounts
}
