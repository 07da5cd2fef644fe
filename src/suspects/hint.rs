//! What a text says about a failure: its words, and the files and lines that it names.

use std::collections::BTreeSet;

use regex::{Captures, regex};

use super::files::{Files, Kind};
use super::test_source;
use super::words::{ByWord, each_word};
use crate::sys::secrets::mask;
use crate::text::without_colours;

/// Past this much, a text is a log, and only what stands near its failures is read.
const MOST_BYTES: usize = 64 << 10;

/// How many lines on each side of a failure are near it.
const NEAR: usize = 20;

/// A longer traceback is a recursion, or many failures at once.
const MOST_FRAMES: usize = 40;

/// Each costs a read of its file, and the first few failures are as telling as all.
const MOST_TESTS: usize = 3;

/// A line of the project that a traceback or an assertion names.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub path: String,
    pub line: usize,
}

#[derive(Clone, Default)]
pub struct Hint {
    /// How often each word occurs.
    pub(super) words: ByWord<u32>,
    pub(super) files: BTreeSet<String>,
    /// Those outside the tests.
    pub(super) frames: Vec<Frame>,
    /// The files from which a test has been taken.
    test_files: BTreeSet<String>,
}

impl Hint {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Takes in the words of a command, which may be one line for the shell.
    pub fn add_command(&mut self, words: &[String], files: &Files) {
        // Once a secret is cut into words, the diagnostic log would not know them for one.
        let words = Vec::from_iter(words.iter().map(|word| mask(word).into_owned()));
        match &words[..] {
            [line] => self.add_names(&shell_words::split(line).unwrap_or_default(), files),
            _ => self.add_names(&words, files),
        }
    }

    /// Takes in words, and the tests that they name.
    pub fn add_names(&mut self, words: &[String], files: &Files) {
        let pieces = words.iter().flat_map(|word| word.split_whitespace());
        // The folders above a program say nothing of a commit.
        let pieces = pieces.map(|piece| match piece.rsplit_once('/') {
            Some((_, name)) if piece.starts_with('/') => name,
            _ => piece,
        });
        let pieces = Vec::from_iter(pieces.filter(|piece| !test_source::is_common(piece)));
        self.add_source(&pieces.join("\n"), files);
        for (path, test) in test_source::named_by(words, files) {
            self.add_test(path, &test, files);
        }
    }

    /// Takes in any text, and the tests in which its frames lie.
    pub fn add_text(&mut self, text: &str, files: &Files) {
        let text = failures_of(&without_colours(text));
        let mut tests = Vec::new();
        for frame in frames(&text, files) {
            if tests.len() < MOST_TESTS
                && let Some(test) = test_source::around(&frame.path, frame.line, files)
            {
                tests.push(test);
                self.test_files.insert(frame.path);
            } else if Kind::of(&frame.path) != Kind::Test && !self.frames.contains(&frame) {
                self.frames.push(frame);
            }
        }
        tests.dedup();
        self.add_source(&tests.join("\n"), files);
        self.add_source(&text, files);
    }

    /// What the user has just written is most likely the test that fails, or its data.
    pub fn add_uncommitted_tests(&mut self, files: &Files) {
        for (path, test) in test_source::uncommitted(files) {
            if !self.test_files.contains(&path) {
                self.add_test(path, &test, files);
            }
        }
    }

    fn add_test(&mut self, path: String, source: &str, files: &Files) {
        self.add_source(&format!("{path}\n{source}"), files);
        self.test_files.insert(path);
    }

    fn add_source(&mut self, text: &str, files: &Files) {
        // The folders of a machine, and of its libraries, would match commits by chance.
        let path = regex!(r"[\w./\\@+-]*\w\.[a-zA-Z]\w{0,5}(?-u:\b)");
        let text = path.replace_all(text, |found: &Captures| match files.resolve(&found[0]) {
            Some(path) => {
                self.files.insert(path.to_owned());
                path.to_owned()
            }
            None => found[0]
                .rsplit(['/', '\\'])
                .next()
                .unwrap_or_default()
                .to_owned(),
        });
        // A log names the commit that it ran on, which says nothing of the commits that quote it.
        let text = regex!(r"(?-u:\b)[0-9a-f]{7,64}(?-u:\b)").replace_all(&text, "");
        each_word(&text, |word, _| *self.words.entry(word).or_default() += 1);
    }
}

/// Leaves out the lines about what went well, and cuts a long log down to its failures.
fn failures_of(text: &str) -> String {
    let success = regex!(
        r"(?x-u) \.\.\.\ (ok|ignored|skipped) | \ (PASSED|SKIPPED|Passed)\b
        | ^\s* (ok\s | PASS\b | ---\ (PASS|SKIP) | ===\ (RUN|PAUSE|CONT) | (?u:[✓✔]) | \[\ *(OK|RUN|\d+%|\d+/\d+)\ *\]
            | (Compiling|Downloading|Downloaded|Collecting)\  | (plugins|platform|rootdir|cachedir):?\  )"
    );
    let lines = Vec::from_iter(text.lines().filter(|line| !success.is_match(line)));
    let mut is_kept = vec![true; lines.len()];
    if lines.iter().map(|line| line.len()).sum::<usize>() > MOST_BYTES {
        let failure = regex!(r"(?i-u)error|fail|panic|assert|exception|traceback|fatal|not ok");
        let failures = (0..lines.len()).filter(|&at| failure.is_match(lines[at]));
        for (number, at) in failures.enumerate() {
            if number == 0 {
                is_kept.fill(false);
            }
            is_kept[at.saturating_sub(NEAR)..lines.len().min(at + NEAR + 1)].fill(true);
        }
    }
    // Runners sum their failures up at the end.
    let mut room = MOST_BYTES;
    let mut kept = Vec::new();
    for at in (0..lines.len()).rev().filter(|&at| is_kept[at]) {
        if let Some(left) = room.checked_sub(lines[at].len() + 1) {
            kept.push(lines[at]);
            room = left;
        }
    }
    kept.reverse();
    kept.join("\n")
}

/// The frames that lie in the project. Python writes `"PATH", line N`, Java has the folder in a
/// package's name, and the others write `PATH:N`.
fn frames(text: &str, files: &Files) -> Vec<Frame> {
    let frame = regex!(
        r#"(?x) (?: (?<package> (?:[a-z_]\w*\.)+ ) [A-Z][\w$]* \. [\w$<>]+ \( )?
        (?<path> [\w./\\@+-]*\w \.[a-zA-Z]\w{0,5} ) (?: : | ",\ line\  | \( ) (?<line> [1-9]\d{0,6} )"#
    );
    let mut frames = Vec::new();
    for found in frame.captures_iter(text) {
        let package = found.name("package").map_or("", |package| package.as_str());
        let mention = package.replace('.', "/") + &found["path"];
        if let (Some(path), Ok(line)) = (files.resolve(&mention), found["line"].parse()) {
            let path = path.to_owned();
            let frame = Frame { path, line };
            if frames.len() < MOST_FRAMES && !frames.contains(&frame) {
                frames.push(frame);
            }
        }
    }
    frames
}
