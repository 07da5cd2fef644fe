//! Finding the source of the tests that a command or a failure names.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use regex::regex;

use super::files::{Files, Kind};

/// A name that fits more files or more tests than this picks none of them out.
const MOST_NAMESAKES: usize = 5;

/// Where the end of a test cannot be seen, this many lines are taken.
const LONGEST_TEST: usize = 200;

/// Each name that is looked for costs a search of the whole tree.
const MOST_SEARCHES: usize = 2;

/// The path and the source of each test that `words` name, by file, by name or by both.
pub fn named_by(words: &[String], files: &Files) -> Vec<(String, String)> {
    let (mut paths, mut names) = (BTreeSet::new(), BTreeSet::new());
    let mut sources = Vec::new();
    for word in words {
        for piece in regex!(r"[\w./\\@+-]+").find_iter(word) {
            let piece = piece.as_str();
            if let Some(script) = files.script_outside(piece) {
                sources.push((String::new(), script));
            } else if let Some(path) = files.resolve_typed(piece) {
                paths.insert(path.to_owned());
            } else if !piece.contains('/') || piece.starts_with("Test") {
                // Go writes a subtest after a slash. Any other slash is that of a folder.
                names.extend(piece.split(['.', '/']).filter(|name| is_specific(name)));
            }
        }
        // Some runners know a test by a sentence.
        if regex!(r"^\w[\w ,-]+ \w+$").is_match(word) {
            names.insert(word);
        }
    }
    if !paths.iter().any(|path| Kind::of(path) == Kind::Test) {
        paths.extend(files_of_names(&names, files));
    }
    let mut whole_files = Vec::new();
    for path in paths {
        let Some(text) = files.text(&path) else {
            continue;
        };
        match tests_called(&names, &text).or_else(|| uncommitted_lines(&path, files)) {
            Some(test) => sources.push((path, test)),
            None => whole_files.push((path, text)),
        }
    }
    // A whole file is often the runner, whose many words would drown those of the test.
    if sources.is_empty() && uncommitted(files).is_empty() {
        return whole_files;
    }
    sources
}

/// The path and the new lines of each test that the user is writing.
pub fn uncommitted(files: &Files) -> Vec<(String, String)> {
    let tests = files.uncommitted.iter();
    let tests = tests.filter(|path| Kind::of(path) == Kind::Test);
    tests
        .take(MOST_NAMESAKES)
        .filter_map(|path| Some((path.clone(), uncommitted_lines(path, files)?)))
        .collect()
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

/// Whether a word is in many test commands, and so says nothing of one.
pub fn is_common(word: &str) -> bool {
    let common = regex!(
        r"(?x)^(-.* | .{0,2} | tests? | run | check | exec | env | build | bash | c?make | ninja
        | meson | ctest | python[\d.]* | pytest | unittest | tox | cargo | nextest | node | np[mx] | pnpm
        | yarn | jest | vitest | mocha | mvnw? | gradlew? | git)$"
    );
    common.is_match(word)
}

fn is_specific(name: &str) -> bool {
    name.len() > 3 && !is_common(name) && regex!(r"^\w+$").is_match(name)
}

/// The test files that are called by one of `names`, or else those that define one.
fn files_of_names(names: &BTreeSet<&str>, files: &Files) -> Vec<String> {
    // A longer name has fewer namesakes.
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|name| Reverse(name.len()));
    let called = names.iter().map(|name| {
        let namesakes = files.with_stem(name).iter().cloned();
        Vec::from_iter(namesakes.filter(|path| Kind::of(path) == Kind::Test))
    });
    let defining = names.iter().take(MOST_SEARCHES).filter_map(|name| {
        let pattern = format!(r"((def|fn|func|void) +[A-Za-z_]*|(it|test|describe)\(.){name}");
        files.repo.files_matching(&pattern).ok()
    });
    let few = called
        .chain(defining)
        .find(|found| (1..=MOST_NAMESAKES).contains(&found.len()));
    few.unwrap_or_default()
}

/// The definitions that `names` pick out best. Of a class and its method, that is the method.
fn tests_called(names: &BTreeSet<&str>, text: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let mut picks = Vec::new();
    for name in names {
        let openings = (0..lines.len()).filter(|&at| lines[at].contains(name));
        let mut openings = Vec::from_iter(openings.filter(|&at| opens_definition(lines[at])));
        let is_exact = |&at: &usize| regex!(r"\W").split(lines[at]).any(|word| word == *name);
        if openings.iter().any(is_exact) {
            openings.retain(is_exact);
        }
        if (1..=MOST_NAMESAKES).contains(&openings.len()) {
            picks.push(openings);
        }
    }
    let fewest = picks.iter().map(Vec::len).min()?;
    let best = picks.iter().filter(|openings| openings.len() == fewest);
    let tests = Vec::from_iter(best.flatten().map(|&at| extent(&lines, at)));
    let innermost = tests.iter().filter(|outer| {
        !tests
            .iter()
            .any(|inner| inner != *outer && outer.contains(&inner.start))
    });
    Some(Vec::from_iter(innermost.map(|test| lines[test.clone()].join("\n"))).join("\n"))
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
