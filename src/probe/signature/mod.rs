//! The kind of a failure: alike for runs that fail for one reason, whatever their data.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::log::without_colours;
use crate::sys::files::FileCopy;

/// Only this much of each end of the output is read, which bounds the cost of a repeat.
const READ: usize = 64 << 10;

/// Messages tend to name the problem first and quote the data last.
const MOST_WORDS: usize = 6;

/// A way to tell the error from a tool's output. Its groups are `kind`, which is kept as it is,
/// `text`, whose data is left out, and `place`, which stands in if nothing is left of `text`.
struct Rule {
    /// The pattern is compiled only for output that holds one of these.
    cues: &'static [&'static str],
    /// Whether the last match names the error, as in a chain of Python exceptions, or the first.
    last: bool,
    pattern: LazyLock<Regex>,
}

macro_rules! rule {
    ($cues:expr, $which:ident, $pattern:expr) => {
        Rule {
            cues: &$cues,
            last: matches!(stringify!($which).as_bytes(), b"last"),
            pattern: LazyLock::new(|| {
                Regex::new(concat!("(?m)", $pattern)).expect("a valid pattern")
            }),
        }
    };
}

/// The most telling first.
static RULES: [Rule; 14] = [
    // Sanitizers
    rule!(
        ["SUMMARY: "],
        first,
        r"^SUMMARY: (?<kind>[A-Za-z]+Sanitizer: [A-Za-z][A-Za-z -]*[A-Za-z])(?: [^\n]*? in (?<text>[A-Za-z_][A-Za-z0-9_:]*))?"
    ),
    rule!(
        ["Sanitizer: "],
        first,
        r"(?:ERROR|WARNING): (?<kind>[A-Za-z]+Sanitizer: [A-Za-z-]+)"
    ),
    // Compilers that crash, and assert() in C
    rule!(
        ["internal compiler error"],
        first,
        r"(?<kind>internal compiler error):?(?<text>.*)"
    ),
    rule!(["Assertion "], first, r"(?<kind>Assertion [`'].*' failed)"),
    // Rust
    rule!(
        ["panicked at"],
        first,
        r"(?<kind>panicked) at (?:[^\n]*?(?<place>[^/\n]+\.rs):[0-9]+:[0-9]+:\n|')(?<text>.*)"
    ),
    // Go
    rule!(
        ["panic: ", "fatal error: "],
        first,
        r"^(?<kind>panic|fatal error): (?:runtime error: )?(?<text>.*)"
    ),
    // pytest, then Python itself
    rule!(
        ["\nE  "],
        first,
        r"^E +(?<kind>assert|Failed|(?:[a-z_0-9]+\.)*[A-Z][A-Za-z0-9_.]*(?:Error|Exception|Exit))(?:: (?<text>.*)| .*)?$"
    ),
    rule!(
        ["  File \""],
        last,
        r#"^  File "[^\n]*", line [0-9]+(?:, in (?<place>.*))?\n(?:  .*\n)*(?<kind>[A-Za-z_][A-Za-z0-9_.<>]*)(?:: (?<text>.*))?$"#
    ),
    // C++
    rule!(
        ["terminate called"],
        first,
        r"terminate called after throwing an instance of '(?<kind>[^'\n]+)'(?:\n +what\(\): +(?<text>.*))?"
    ),
    // Ruby
    rule!(
        [":in "],
        first,
        r":in [`'][^\n]*?': (?<text>.*) \((?<kind>[A-Z][A-Za-z0-9_:]*)\)$"
    ),
    // The root cause in Java, then exceptions in Java, node, .NET and their like
    rule!(
        ["Caused by: "],
        last,
        r"^Caused by: (?<kind>[A-Za-z0-9_.$]+(?:Error|Exception))(?:: (?<text>.*))?$"
    ),
    rule!(
        ["Error", "Exception"],
        first,
        r#"^(?:Exception in thread "[^"\n]*" |Uncaught |Unhandled exception\. | *)(?<kind>[A-Za-z0-9_.$]*(?:Error|Exception)(?: \[[A-Z_]+\])?)(?:: (?<text>.*))?$"#
    ),
    // Compilers and linkers
    rule!(
        ["error"],
        first,
        r"(?:^|: |- )(?:fatal |runtime )?(?<kind>error(?:\[[A-Z]+[0-9]+\]| [A-Z]+[0-9]+)?): (?<text>.*)"
    ),
    // Go's tests
    rule!(["--- FAIL: "], first, r"^--- (?<kind>FAIL: [A-Za-z0-9_]+)"),
];

/// What a failure with this status (128 + N for signal N) and this output is recognised by.
/// `input` is the candidate that the probe was given, if any: what comes from there is data.
pub fn signature(status: i32, output: &[u8], input: &[FileCopy]) -> String {
    match kind_of_error(&without_echo(output, input), input) {
        kind if kind.is_empty() => format!("status {status}"),
        kind => format!("status {status}: {kind}"),
    }
}

/// Empty if the output does not tell.
pub fn kind_of_error(output: &[u8], input: &[FileCopy]) -> String {
    let ends = match output.len().checked_sub(2 * READ) {
        Some(middle) => [&output[..READ], b"\n", &output[READ + middle..]].concat(),
        None => output.to_vec(),
    };
    let text = String::from_utf8_lossy(&without_colours(&ends)).replace("\r\n", "\n");
    let recognised = RULES.iter().find_map(|rule| rule.apply(&text));
    recognised.unwrap_or_else(|| telling_line(&text, input))
}

impl Rule {
    fn apply(&self, output: &str) -> Option<String> {
        if !self.cues.iter().any(|cue| output.contains(cue)) {
            return None;
        }
        let mut matches = self.pattern.captures_iter(output);
        let groups = if self.last {
            matches.last()
        } else {
            matches.next()
        }?;
        let group = |name| groups.name(name).map_or("", |group| group.as_str());
        let text = without_data(group("text"));
        let kind = group("kind");
        Some(match (text.as_str(), group("place")) {
            ("", "") => kind.into(),
            ("", place) => format!("{kind} in {place}"),
            _ => format!("{kind}: {text}"),
        })
    }
}

/// For output in no known form: the last line that sounds like trouble, or else the last line.
fn telling_line(output: &str, input: &[FileCopy]) -> String {
    const TROUBLE: [&str; 11] = [
        "error",
        "fail",
        "fatal",
        "abort",
        "crash",
        "fault",
        "bug",
        "invalid",
        "cannot",
        "missing",
        "not found",
    ];
    let is_trouble = |line: &&str| {
        let line = line.to_ascii_lowercase();
        TROUBLE.iter().any(|word| line.contains(word))
    };
    // A traced shell echoes its commands, data and all.
    let lines = output
        .lines()
        .rev()
        .filter(|line| !line.starts_with('+'))
        .take(50);
    let data = LazyCell::new(|| -> Vec<_> {
        input
            .iter()
            .map(|file| String::from_utf8_lossy(&file.bytes))
            .collect()
    });
    // A program's ordinary output is mostly its input, rearranged.
    let is_data = |kind: &String| {
        kind.split(' ')
            .all(|word| data.iter().any(|text| text.contains(word)))
    };
    let troubles = lines.clone().filter(is_trouble).map(without_data);
    let others = lines
        .map(without_data)
        .filter(|kind| !kind.is_empty() && !is_data(kind));
    troubles
        .chain(others)
        .find(|kind| !kind.is_empty())
        .unwrap_or_default()
}

/// Leaves out the lines of the input that the probe has only repeated, as grep and diff do.
fn without_echo<'a>(output: &'a [u8], input: &[FileCopy]) -> Cow<'a, [u8]> {
    if input.is_empty() || output.is_empty() {
        return Cow::Borrowed(output);
    }
    let lines = |bytes: &'a [u8]| bytes.split_inclusive(|&byte| byte == b'\n');
    let given: HashSet<&[u8]> = input
        .iter()
        .flat_map(|file| file.bytes.split(|&byte| byte == b'\n'))
        .map(<[u8]>::trim_ascii)
        .collect();
    let is_echo = |line: &[u8]| {
        let line = line.trim_ascii();
        let after_place = line.splitn(2, |&byte| byte == b':').nth(1);
        let after_mark = line
            .first()
            .filter(|mark| b"<>+-".contains(mark))
            .map(|_| &line[1..]);
        [Some(line), after_place, after_mark]
            .into_iter()
            .flatten()
            .map(<[u8]>::trim_ascii)
            .any(|text| !text.is_empty() && given.contains(text))
    };
    lines(output)
        .filter(|line| !is_echo(line))
        .flatten()
        .copied()
        .collect()
}

/// The first words of a message, but for numbers, paths, ids and whatever is quoted or bracketed.
pub fn without_data(message: &str) -> String {
    let mut kept = Vec::new();
    let plain = without_enclosed(message);
    for word in plain.split_whitespace() {
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric() && c != '/');
        let is_id = bare.len() >= 8 && bare.chars().all(|c| c.is_ascii_hexdigit());
        let is_prose = bare
            .chars()
            .all(|c| c.is_alphabetic() || "_-':".contains(c));
        if is_prose && !is_id && !bare.is_empty() {
            kept.push(bare);
        }
        // What follows "bad row:" is data; what follows "sh:" or "error:" is the message.
        if kept.len() == MOST_WORDS || kept.len() > 1 && is_prose && word.ends_with(':') {
            break;
        }
    }
    kept.join(" ")
}

fn without_enclosed(message: &str) -> String {
    let mut plain = String::new();
    let mut closers = Vec::new();
    let mut characters = message.chars().take(1000);
    while let Some(character) = characters.next() {
        let in_quotes = closers
            .last()
            .is_some_and(|closer| "'\"`’”".contains(*closer));
        match character {
            _ if closers.last() == Some(&character) => drop(closers.pop()),
            // GNU tools open with a backtick and close with an apostrophe.
            '\'' if closers.last() == Some(&'`') => drop(closers.pop()),
            '\\' if in_quotes => drop(characters.next()),
            _ if in_quotes => {}
            '\'' if closers.is_empty() && is_apostrophe(&plain) => plain.push(character),
            '\'' | '"' | '`' | '‘' | '“' | '(' | '[' | '{' => {
                closers.push(match character {
                    '‘' => '’',
                    '“' => '”',
                    '(' => ')',
                    '[' => ']',
                    '{' => '}',
                    quote => quote,
                });
                plain.push(' ');
            }
            _ if closers.is_empty() => plain.push(character),
            _ => {}
        }
    }
    plain
}

/// True after "can", false after a space or the `b` of a Python bytes literal.
fn is_apostrophe(before: &str) -> bool {
    before
        .chars()
        .rev()
        .take_while(|c| c.is_alphabetic())
        .count()
        > 1
}

#[cfg(test)]
mod tests;
