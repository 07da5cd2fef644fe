//! `run --over`: searching the lines of a file.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};

use crate::bisect::parts::{AnswerFor, Parts, Step};
use crate::bisect::project::{Place, Tested};
use crate::bisect::report::{Report, Searched};
use crate::config::Options;
use crate::output::targets;
use crate::sys::files::read_at_most;
use crate::text::{decode, nearest};
use crate::workers::probe_setup::ProbeSetup;

/// Each line is stored as a commit, and this many take a few seconds.
const MOST_LINES: usize = 100_000;
const MOST_BYTES: u64 = 16 << 20;

/// The options that need a repository.
const ONLY_FOR_COMMITS: &[&str] = &[
    "path",
    "first-parent",
    "descend",
    "deepen",
    "prior",
    "history",
    "hint",
    "hint-file",
    "Checkouts",
    "explain",
    "otlp-file",
    "-no-detect",
];

/// What a search over a list is started with: its lines from end to end, its options and its probe.
pub fn read(place: &Place, flags: &Options) -> Result<(Vec<String>, Options, ProbeSetup)> {
    if let Some(flag) = flags.only(ONLY_FOR_COMMITS).flags()?.first() {
        let flag = flag.split('=').next().unwrap_or_default();
        bail!("{flag} is for a search of commits, and --over searches lines. Leave it out");
    }
    let path = place.settings.range.over.as_deref();
    let path = path.context("--over needs a file")?;
    targets::check_targets_with(&place.settings, &[], &[path])?;
    let lines = lines_of(path)?;
    // Ends in bisect.toml are commits, unless the list is named there too.
    let ends = if flags.has("over") {
        flags
    } else {
        &place.options
    };
    let lines = between_ends(&lines, ends)?.to_vec();

    let options = place.options.clone().without(ONLY_FOR_COMMITS);
    let options = options.without(&["over"]).with("good", lines.first());
    let options = options.with("bad", lines.last());
    let setup = ProbeSetup::new(&options.settings()?, None, None)?;
    Ok((lines, options, setup))
}

fn lines_of(path: &Path) -> Result<Vec<String>> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        let input = std::io::stdin()
            .take(MOST_BYTES + 1)
            .read_to_end(&mut bytes);
        let length = input.context("cannot read the list from standard input")?;
        ensure!(length as u64 <= MOST_BYTES, "a list is limited to 16 MiB");
    } else {
        bytes = read_at_most(path, MOST_BYTES)?;
    }
    parse(&decode(&bytes)).with_context(|| format!("--over {}", path.display()))
}

fn parse(text: &str) -> Result<Vec<String>> {
    let text = text.replace("\r\n", "\n");
    let mut numbers = HashMap::new();
    let mut lines = Vec::new();
    for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..) {
        if line.is_empty() {
            continue;
        }
        ensure!(!line.contains('\0'), "line {number} is not text");
        if let Some(first) = numbers.insert(line, number) {
            bail!("`{line}` is on lines {first} and {number}. Leave one of them out");
        }
        lines.push(line.to_owned());
        ensure!(
            lines.len() <= MOST_LINES,
            "a list is limited to {MOST_LINES} lines. Search every hundredth line first"
        );
    }
    ensure!(
        lines.len() >= 2,
        "a list needs two lines or more: the old end first, and the new end last"
    );
    Ok(lines)
}

fn between_ends<'a>(lines: &'a [String], options: &Options) -> Result<&'a [String]> {
    let range = options.only(&["good", "bad"]).settings()?.range;
    // Of several good lines, the newest says the most.
    let mut old = 0;
    for good in &range.good {
        old = old.max(place_of(lines, good, "--good")?);
    }
    let mut new = lines.len() - 1;
    if options.has("bad") {
        new = place_of(lines, &range.bad, "--bad")?;
    }
    ensure!(
        old < new,
        "the old end `{}` must come before the new end `{}`. The list is read oldest first",
        lines[old],
        lines[new]
    );
    Ok(&lines[old..=new])
}

fn place_of(lines: &[String], wanted: &str, flag: &str) -> Result<usize> {
    let place = lines.iter().position(|line| line == wanted.trim());
    place.with_context(|| {
        let nearest = nearest(wanted, lines.iter().map(String::as_str)).unwrap_or_default();
        format!("{flag} `{wanted}` is no line of the list. Did you mean `{nearest}`?")
    })
}

pub fn search(parts: &mut Parts, lines: Vec<String>) -> Result<Report> {
    let steps = Vec::from_iter(lines.iter().map(|line| Step::new(line.clone(), "")));
    let tested = move |place: usize| Ok(Tested::Id(lines[place].clone()));
    let (mut report, _) = parts.search_line(Searched::Lines, &steps, AnswerFor::Verdict, tested)?;
    report.warnings.extend(parts.setup.warnings());
    if report.stopped_early.is_some() {
        let advice = "Check that the command uses `{}` or $CULPRIT_ITEM, and that the first line is from before the change.";
        report.notes.insert(0, advice.into());
    }
    Ok(report)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn line_ends_and_blank_lines_change_nothing(
            lines in prop::collection::btree_set("[!-~é]([ -~]{0,8}[!-~])?", 2..20),
            gap in "[ \t]?(\n|\r\n|\r){1,3}",
        ) {
            let lines = Vec::from_iter(lines);
            prop_assert_eq!(parse(&(lines.join(&gap) + &gap)).unwrap(), lines);
        }
    }
}
