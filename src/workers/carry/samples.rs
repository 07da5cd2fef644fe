//! Carrying a change to a file whose lines are data, such as examples with their expected output.
//!
//! In a program, an import or a definition is needed once, wherever it stands. In a sample, each line
//! counts at its place, however much it looks like code.

use std::collections::HashMap;
use std::path::Path;

use regex::regex;

use super::graft::{graft, graft_blocks};
use super::lines::merge_lines;
use super::other_cases::DATA_WORDS;
use super::plans::without_plan;
use super::selection::case_names;
use crate::language::Language;
use crate::repo::tree_files::has_word;

/// Whether a test file is no program with cases of its own.
pub fn is_sample(path: &Path, text: &str) -> bool {
    !has_blocks(path) || has_word(path, &DATA_WORDS) || case_names(text).is_empty()
}

/// Whether the file is in a language whose indents tell what belongs together.
fn has_blocks(path: &Path) -> bool {
    Language::of(path).is_some()
        || regex!(r"\.(?:json5?|ya?ml|toml)$").is_match(&path.to_string_lossy())
}

/// As [`graft`], for a file that may be a sample.
pub fn graft_file(path: &Path, base: &str, today: &str, own: Option<&str>) -> Option<String> {
    if let Some(own) = own.filter(|_| path.extension().is_some_and(|ending| ending == "t")) {
        let [base, today, own] = [base, today, own].map(without_plan);
        return merge_lines(&base, &today, &own)
            .or_else(|| graft_blocks(&base, &today, Some(&own)));
    }
    if !is_sample(path, today) {
        return graft(base, today, own);
    }
    let by_lines = || merge_lines(base, today, own?);
    let by_blocks = || {
        let has_all = |it: &String| has_added_lines(it, base, today, own.unwrap_or_default());
        graft_blocks(base, today, own).filter(has_all)
    };
    if has_blocks(path) {
        by_blocks().or_else(by_lines)
    } else {
        by_lines().or_else(by_blocks)
    }
}

/// Whether `grafted` has gained over `own` each line that `today` has gained over `base`.
fn has_added_lines(grafted: &str, base: &str, today: &str, own: &str) -> bool {
    let gained = gains(own, grafted);
    let mut wanted = gains(base, today).into_iter().filter(|it| it.1 > 0);
    wanted.all(|(line, count)| gained.get(line).is_some_and(|&it| it >= count))
}

/// How many more of each line `after` has. A row's comma depends on its place.
fn gains<'a>(before: &'a str, after: &'a str) -> HashMap<&'a str, i64> {
    let mut gains = HashMap::new();
    for (text, change) in [(before, -1), (after, 1)] {
        let lines = text.lines().map(|it| it.trim().trim_end_matches(','));
        for line in lines.filter(|it| !it.is_empty()) {
            *gains.entry(line).or_default() += change;
        }
    }
    gains
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_in_perl_gets_the_new_checks_and_loses_its_plan() {
        let file = |checks: &[&str]| {
            format!(
                "use Test::More tests => {};\n{}",
                checks.len(),
                checks.concat()
            )
        };
        let [old, newer, yours] = ["ok(a());\n", "ok(b());\n", "ok(c());\n"];
        let (base, today) = (file(&[old, newer]), file(&[old, newer, yours]));
        let grafted = graft_file(Path::new("t/a.t"), &base, &today, Some(&file(&[old])));
        assert_eq!(
            grafted.unwrap(),
            format!("use Test::More 'no_plan';\n{old}{yours}")
        );
    }

    #[test]
    fn a_sample_gets_lines_that_it_has_elsewhere_or_does_not_use() {
        let first = "[case testA]\nimport taxi\nfare = 1\ndef test(): pass\n";
        for (path, last, added) in [
            (
                "check.test",
                "[end]\n",
                "[case testB]\nimport taxi\ntaxi.ride()\n",
            ),
            (
                "tests/data/a.py",
                "stop()\n",
                "import maps  # [unused-import]\n",
            ),
        ] {
            let [base, today] = ["", added].map(|it| format!("new()\n{first}{it}{last}"));
            let own = format!("old()\n{first}{last}");
            let grafted = graft_file(Path::new(path), &base, &today, Some(&own));
            assert_eq!(grafted.unwrap(), today.replace("new()", "old()"), "{path}");
        }
    }
}
