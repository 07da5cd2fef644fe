//! The kind of a failure: alike for runs that fail for one reason, whatever their data.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashSet;

use regex::regex;

use super::rules::recognise;
use super::words::{bare_words, without_data};
use crate::engine::search::FailedCase;
use crate::probe::runners::{OBSTACLES, RunnerOutput};
use crate::sys::files::FileCopy;
use crate::sys::secrets::mask;
use crate::sys::signals::is_signal;
use crate::text::without_colours_in;

/// Only this much of each end of the output is read, which bounds the cost of a repeat.
const READ: usize = 64 << 10;

/// What a failure with this status (128 + N for signal N) and this output is recognised by.
/// `input` is the candidate that the probe was given, if any: what comes from there is data.
pub fn signature(status: i32, output: &[u8], input: &[FileCopy]) -> String {
    let printed = RunnerOutput::new(output);
    // A candidate may be a file of tests, whose names and lines are then data.
    if input.is_empty()
        && !is_signal(status)
        && let Some(case) = printed.cases(&[]).0.first()
    {
        return signature_of_case(case);
    }
    let signature = match kind_of_error(&without_echo(output, input), input) {
        kind if kind.is_empty() => format!("status {status}"),
        kind => format!("status {status}: {kind}"),
    };
    // An error in compiling a candidate is its result, and no obstacle.
    match printed.obstacle() {
        Some(obstacle) if input.is_empty() => format!("{signature} ({obstacle})"),
        _ => signature,
    }
}

/// It has no status, since some runners exit with the number of cases that failed.
pub fn signature_of_case(case: &FailedCase) -> String {
    if case.error.is_empty() {
        return format!("{} failed", case.name);
    }
    format!("{}: {}", case.name, case.error)
}

/// Whether this is the signature of an error in compiling, linking, importing or collecting.
pub fn failed_before_tests(signature: &str) -> bool {
    without_obstacle(signature) != signature
}

/// Whether two signatures have the same words. Stored ones may lack the marks around them.
pub fn same_signature(a: &str, b: &str) -> bool {
    bare_words(without_obstacle(a)).eq(bare_words(without_obstacle(b)))
}

fn without_obstacle(signature: &str) -> &str {
    let without = |obstacle: &&str| signature.strip_suffix(&format!(" ({obstacle})"));
    OBSTACLES.iter().find_map(without).unwrap_or(signature)
}

/// Empty if the output does not tell.
pub fn kind_of_error(output: &[u8], input: &[FileCopy]) -> String {
    let ends = match output.len().checked_sub(2 * READ) {
        Some(middle) => [&output[..READ], b"\n", &output[READ + middle..]].concat(),
        None => output.to_vec(),
    };
    let text = String::from_utf8_lossy(&without_colours_in(&ends)).replace("\r\n", "\n");
    // Half of a secret would no longer be recognised.
    let text = mask(&text);
    recognise(&text, input.is_empty()).unwrap_or_else(|| telling_line(&text, input))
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
    // A test that passes may well have "error" in its name.
    let passes = regex!(r"^\W*(?:ok|OK|PASS|PASSED)\b|^ *[✓✔]|[.:] *(?:ok|OK|PASS|PASSED|Passed)$");
    // A traced shell echoes its commands, data and all.
    let lines = output
        .lines()
        .rev()
        .filter(|line| !line.starts_with('+') && !passes.is_match(line))
        .take(50);
    let data = LazyCell::new(|| -> Vec<_> {
        input
            .iter()
            .map(|file| String::from_utf8_lossy(&file.bytes))
            .collect()
    });
    // A program's ordinary output is mostly its input, rearranged.
    let is_data =
        |kind: &String| bare_words(kind).all(|word| data.iter().any(|text| text.contains(word)));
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
