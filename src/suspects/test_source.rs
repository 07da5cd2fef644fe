//! Finding the source of the tests that a command or a failure names.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::Path;

use regex::regex;

use super::files::{Files, Kind};

/// A name that fits more files or more tests than this picks none of them out.
const MOST_NAMESAKES: usize = 5;

/// Where the end of a test cannot be seen, this many lines are taken.
const LONGEST_TEST: usize = 200;

/// The paths and the source of the tests that `words` name, by file, by name or by both.
pub fn named_by(words: &[String], files: &Files) -> String {
    let (mut paths, mut names) = (BTreeSet::new(), BTreeSet::new());
    for word in words {
        for piece in regex!(r"[\w./\\@+-]+").find_iter(word) {
            let piece = piece.as_str();
            let found = files_named(piece, files);
            if found.is_empty() || !piece.contains('/') {
                names.extend(piece.split(['.', '/']).filter(|name| is_specific(name)));
            }
            paths.extend(found);
        }
        // Some runners know a test by a sentence.
        if regex!(r"^\w[\w ,-]+ \w+$").is_match(word) {
            names.insert(word);
        }
    }
    if !names.is_empty() && !paths.iter().any(|path| Kind::of(path) == Kind::Test) {
        paths.extend(files_defining(&names, files));
    }
    let sources = paths.iter().filter_map(|path| {
        let text = files.text(path)?;
        let named = Some(tests_called(&names, &text)).filter(|tests| !tests.is_empty());
        let source = named.or_else(|| uncommitted_lines(path, files));
        Some(format!("{path}\n{}\n", source.unwrap_or(text)))
    });
    sources.collect()
}

/// The tests that the user is writing, with their paths.
pub fn uncommitted(files: &Files) -> String {
    let tests = files.uncommitted.iter();
    let tests = tests.filter(|path| Kind::of(path) == Kind::Test);
    let sources = tests
        .take(MOST_NAMESAKES)
        .filter_map(|path| Some(format!("{path}\n{}\n", uncommitted_lines(path, files)?)));
    sources.collect()
}

/// The test that has this line, which counts from 1.
pub fn around(path: &str, line: usize, files: &Files) -> Option<String> {
    let text = files.text(path)?;
    let lines: Vec<&str> = text.lines().collect();
    let openings = (0..line.min(lines.len())).rev();
    let mut definitions = openings.filter(|&at| opens_definition(lines[at]));
    let test = definitions
        .find_map(|at| Some(extent(&lines, at)).filter(|extent| extent.contains(&(line - 1))))?;
    let test = lines[test].join("\n");
    // Rust keeps tests among the source.
    (Kind::of(path) == Kind::Test || test.contains("test]")).then_some(test)
}

/// A piece of a command may be a path, a dotted name, or a test file's name without its ending.
fn files_named(piece: &str, files: &Files) -> Vec<String> {
    let typed = files.repo.path_from_top(Path::new(piece));
    let typed = typed.and_then(|path| files.resolve(&path.to_string_lossy()));
    if let Some(path) = typed.or_else(|| files.resolve(piece)) {
        return vec![path.to_owned()];
    }
    let stems = piece.rsplit('.').filter(|&stem| !is_common(stem));
    let mut tests = stems.map(|stem| {
        let namesakes = files.with_stem(stem).iter().cloned();
        Vec::from_iter(namesakes.filter(|path| Kind::of(path) == Kind::Test))
    });
    let few = tests.find(|tests| (1..=MOST_NAMESAKES).contains(&tests.len()));
    few.unwrap_or_default()
}

/// Whether a word is in many test commands, and so says nothing of one.
pub fn is_common(word: &str) -> bool {
    let common = regex!(
        r"(?x)^(-.* | .{0,2} | tests? | run | check | exec | env | build | bash | [cn]?make | ninja
        | meson | ctest | python[\d.]* | pytest | unittest | tox | cargo | nextest | node | np[mx] | pnpm
        | yarn | jest | vitest | mocha | mvnw? | gradlew? | git)$"
    );
    common.is_match(word)
}

fn is_specific(name: &str) -> bool {
    name.len() > 3 && !is_common(name) && regex!(r"^\w+$").is_match(name)
}

fn files_defining(names: &BTreeSet<&str>, files: &Files) -> Vec<String> {
    let names = Vec::from_iter(names.iter().copied()).join("|");
    let function = "(def|fn|func|void) +[A-Za-z_]*";
    let titled = "(it|test|describe)\\(.";
    let pattern = format!("({function}|{titled})({names})");
    let found = files.repo.files_matching(&pattern).ok();
    found
        .filter(|found| found.len() <= MOST_NAMESAKES)
        .unwrap_or_default()
}

/// The definitions whose first line has one of `names`. Of a class and its method, the method.
fn tests_called(names: &BTreeSet<&str>, text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let mut tests: Vec<Range<usize>> = Vec::new();
    for name in names {
        let openings = (0..lines.len()).filter(|&at| lines[at].contains(name));
        let mut openings = Vec::from_iter(openings.filter(|&at| opens_definition(lines[at])));
        let is_exact = |&at: &usize| regex!(r"\W").split(lines[at]).any(|word| word == *name);
        if openings.iter().any(is_exact) {
            openings.retain(is_exact);
        }
        if openings.len() <= MOST_NAMESAKES {
            tests.extend(openings.iter().map(|&at| extent(&lines, at)));
        }
    }
    let innermost = tests.iter().filter(|outer| {
        !(tests.iter()).any(|inner| inner != *outer && outer.contains(&inner.start))
    });
    Vec::from_iter(innermost.map(|test| lines[test.clone()].join("\n"))).join("\n")
}

fn opens_definition(line: &str) -> bool {
    let opening = regex!(
        r"(?x)^\s* ( ((pub\S* | async | private | static | export) \s+)* (def | fn | func | function | void | class) \s
        | (it | test | describe | (START_)?TEST\w*) (\.\w+)? \( | (it | test_expect_\w+ | @test) \s+ ['\x22] )"
    );
    opening.is_match(line)
}

/// The lines of a definition, with the decorators above it. It ends with the last blank line before
/// the next one that is not nested in it.
fn extent(lines: &[&str], opening: usize) -> Range<usize> {
    let depth = |at: usize| lines[at].len() - lines[at].trim_start().len();
    let is_blank = |&at: &usize| lines[at].trim().is_empty();
    let above = (0..opening)
        .rev()
        .find(|at| is_blank(at) || opens_definition(lines[*at]));
    let start = above.filter(is_blank).map_or(opening, |blank| blank + 1);
    let limit = lines.len().min(opening + LONGEST_TEST);
    let next =
        (opening + 1..limit).find(|&at| opens_definition(lines[at]) && depth(at) <= depth(opening));
    start..next.map_or(limit, |next| {
        (opening..next).rev().find(is_blank).unwrap_or(next)
    })
}

/// The lines of an uncommitted file that its last commit lacks.
fn uncommitted_lines(path: &str, files: &Files) -> Option<String> {
    files.uncommitted.get(path)?;
    let committed = files.repo.text_at("HEAD", path).unwrap_or_default();
    let committed: HashSet<&str> = committed.lines().collect();
    let text = files.text(path)?;
    let added = Vec::from_iter(text.lines().filter(|line| !committed.contains(line)));
    (!added.is_empty()).then(|| added.join("\n"))
}
