//! Reading and quoting what a stored run printed.

use std::path::Path;

use regex::regex;

use super::stored::Stored;
use crate::engine::search::{Observation, Outcome};
use crate::journal::Run;
use crate::probe::has_known_form;
use crate::sys::secrets;
use crate::text::without_colours_in;

/// A quoted log is cut to so many lines, each of so many characters.
const LAST_LINES: usize = 8;
const LONGEST_LINE: usize = 200;

/// A run's output, without colours and secrets.
pub fn output(stored: &Stored, run: &Run<String>) -> Option<String> {
    output_in(&stored.dir.logs(), &run.observation)
}

pub fn output_in(logs: &Path, seen: &Observation) -> Option<String> {
    let name = Path::new(seen.log.as_ref()?).file_name()?;
    let bytes = std::fs::read(logs.join(name)).ok()?;
    Some(String::from_utf8_lossy(&secrets::mask_bytes(&without_colours_in(&bytes))).into_owned())
}

/// A sentence that quotes the end of the output, to follow another. Empty if there is no log.
pub fn last_output(stored: &Stored, run: Option<&Run<String>>) -> String {
    let Some(output) = run.and_then(|run| output(stored, run)) else {
        return String::new();
    };
    if output.trim().is_empty() {
        return " It printed nothing.".into();
    }
    // Rules, and the frames of a stack that follow the error, would crowd it out.
    let says_little = regex!(r"^[\s=|-]*$|^\s+(at|from) .*:\d|^#\d+ ");
    // A line of progress is written over and over, and only its last state is left to see.
    let lines = output
        .lines()
        .filter_map(|line| line.rsplit('\r').find(|it| !it.is_empty()));
    let lines = Vec::from_iter(lines.filter(|line| !says_little.is_match(line)));
    if lines.is_empty() {
        return String::new();
    }
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LAST_LINES));
    // A runner ends with its counts, which say nothing of the cause. Nor does ninja's `FAILED: TARGET`.
    let is_error = |line: &&str| {
        has_known_form(line)
            || regex!(r"\bFAIL\b|\bFAILED($|[^:])|.FAILED:|^not ok ").is_match(line)
    };
    let has_passed = run.is_some_and(|run| run.observation.outcomes == [Outcome::Pass]);
    let error = earlier
        .iter()
        .copied()
        .find(is_error)
        .filter(|_| !has_passed);
    let shown = (error.into_iter().flat_map(|line| [line, "…"])).chain(last.iter().copied());
    let quoted: String = shown
        .map(|line| {
            format!(
                "\n  | {}",
                line.chars().take(LONGEST_LINE).collect::<String>()
            )
        })
        .collect();
    format!(" Its last output:{quoted}")
}
