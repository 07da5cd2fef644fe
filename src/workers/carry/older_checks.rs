//! Keeping a case's older assertions from hiding the ones that the user has added to it.
//!
//! Those that a commit lacks were written for later code, and may well fail there. They still run,
//! since one may do something that the next relies on, but their failures are caught.

use std::collections::HashSet;
use std::path::Path;

use regex::regex;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::blocks::{Block, Kind, Line, parse};
use crate::engine::search::FailedCase;

/// What goes before and after a statement to catch its failure. It adds no line, so that the numbers
/// in a traceback stay those of the user's file.
type Guard = (&'static str, &'static str);

fn guard_for(path: &Path) -> Option<Guard> {
    Some(match path.extension()?.to_str()? {
        "py" => (
            r#"with __import__("contextlib").suppress(BaseException): "#,
            "",
        ),
        "js" | "jsx" | "cjs" | "mjs" | "ts" | "tsx" | "cts" | "mts" => {
            ("try { ", " } catch (_) {}")
        }
        "java" => ("try { ", " } catch (Throwable olderFailure) {}"),
        "rb" => ("begin; ", "; rescue Exception; end"),
        "rs" => (
            "let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| { ",
            " }));",
        ),
        _ => return None,
    })
}

/// The cases to which the user has added assertions, each as it is today and as a commit is to get it.
#[derive(Default)]
pub struct ExtendedCases(Vec<(String, String)>);

impl ExtendedCases {
    /// `base` is today's file without the user's change, and `own` is the commit's.
    pub fn of(path: &Path, [base, today, own]: [&str; 3], sought: &[FailedCase]) -> Self {
        let Some(guard) = guard_for(path).filter(|_| base != today && base != own) else {
            return Self::default();
        };
        let [base, today, own] = [base, today, own].map(|text| innermost_cases(parse(text)));
        let [before, now] =
            [&base, &today].map(|it| HashSet::<_>::from_iter(it.iter().map(Block::content)));
        let changed = Vec::from_iter(base.iter().filter(|it| !now.contains(&it.content())));
        let mut cases = Vec::new();
        for case in today.iter().filter(|it| !before.contains(&it.content())) {
            let key = case.key();
            let Some(earlier) = changed.iter().find(|it| it.key() == key) else {
                continue;
            };
            let steps = steps_of(case);
            let mut older = older_checks(&steps_of(earlier), &steps, sought);
            for own_step in own.iter().filter(|it| it.key() == key).flat_map(steps_of) {
                older.retain(|&place| steps[place] != own_step);
            }
            let mut guarded = case.clone();
            let mut places = 0..;
            visit_steps(&mut guarded, &mut |step| {
                if places.next().is_some_and(|place| older.contains(&place)) {
                    catch_failure(step, guard);
                }
            });
            cases.push((case.text(), guarded.text()));
        }
        Self(cases)
    }

    /// `text`, with the older assertions caught wherever it has today's whole case.
    pub fn in_text(&self, text: &str) -> String {
        let cases = self.0.iter();
        cases.fold(text.into(), |text, (today, guarded)| {
            text.replace(today.trim(), guarded.trim())
        })
    }
}

/// A statement, without those inside it unless it is an assertion.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Step {
    is_check: bool,
    code: String,
}

/// The places in `today` of the assertions that the user has neither written nor changed the meaning of.
fn older_checks(base: &[Step], today: &[Step], sought: &[FailedCase]) -> Vec<usize> {
    let (mut older, mut written) = (Vec::new(), Vec::new());
    // After other changes than to assertions, any older one may be what shows the bug.
    let mut is_unaffected = true;
    for change in capture_diff_slices(Algorithm::Patience, base, today) {
        if let DiffOp::Equal { .. } = change {
            older.extend(
                change
                    .new_range()
                    .filter(|&at| is_unaffected && today[at].is_check),
            );
            continue;
        }
        let (removed, added) = (&base[change.old_range()], &today[change.new_range()]);
        is_unaffected &= removed.iter().chain(added.last()).all(|it| it.is_check);
        written.extend(added.iter().filter(|it| it.is_check));
    }
    let is_quoted = |step: &Step| {
        let line = step.code.lines().next().unwrap_or_default();
        sought.iter().any(|case| case.error.contains(line))
    };
    let older_one_fails =
        older.iter().any(|&at| is_quoted(&today[at])) && !written.iter().copied().any(is_quoted);
    if written.is_empty() || older_one_fails {
        older.clear();
    }
    older
}

fn innermost_cases(blocks: Vec<Block>) -> Vec<Block> {
    let mut cases = Vec::new();
    for block in blocks {
        let inner = innermost_cases(block.inner().cloned().collect());
        // A case of pytest may define a test function of its own, beside its assertions.
        if block.is_case() && (inner.is_empty() || block.inner().any(is_check)) {
            cases.push(block);
        } else {
            cases.extend(inner);
        }
    }
    cases
}

fn steps_of(case: &Block) -> Vec<Step> {
    let mut steps = Vec::new();
    visit_steps(&mut case.clone(), &mut |block| {
        let is_check = is_check(block);
        let own_lines = block.lines.iter().map(|line| line.code.as_str());
        let code = if is_check {
            block.code()
        } else {
            own_lines.collect()
        };
        steps.push(Step { is_check, code });
    });
    steps
}

fn visit_steps(block: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    for step in block.lines.iter_mut().flat_map(|line| &mut line.inner) {
        let is_whole = is_check(step);
        visit(step);
        if !is_whole {
            visit_steps(step, visit);
        }
    }
}

fn is_check(block: &Block) -> bool {
    let expects_an_error =
        regex!(r"^(?:with )?(?:\w+\.)?(?:assert(?:Raises|Warns)\w*|raises|warns)\(");
    block.kind() == Kind::Check || expects_an_error.is_match(&block.own_code())
}

fn catch_failure(check: &mut Block, (before, after): Guard) {
    // It is part of an expression, would return from the guard, or goes on in a here-document.
    if regex!(r",\n\z|\.await\b|\)\?[^.]|<<[~-]?[A-Z'\x22]").is_match(&check.code())
        && !after.is_empty()
    {
        return;
    }
    let Some(first) = check.lines.iter_mut().find(|line| !line.code.is_empty()) else {
        return;
    };
    // Python takes no `with` after the colon of another.
    let code = match first.code.strip_prefix("with ") {
        Some(rest) => format!("{}, {rest}", before.trim_end_matches([':', ' '])),
        None => format!("{before}{}", first.code),
    };
    first.set_code(code);
    if let Some(last) = last_line(check) {
        last.set_code(format!("{}{after}", last.code));
    }
}

fn last_line(block: &mut Block) -> Option<&mut Line> {
    let line = block.lines.iter_mut().rfind(|it| !it.code.is_empty())?;
    if line.inner.is_empty() {
        return Some(line);
    }
    line.inner.iter_mut().rev().find_map(last_line)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines whose failures are caught. Those with `+` are the user's, and those with `-` were.
    fn caught(lines: &[&str], own: &str, error: &str) -> Vec<String> {
        let without = |mark: char| {
            let kept = lines.iter().filter(|it| !it.starts_with(mark));
            let body = kept.map(|it| format!("    {}\n", it.trim_start_matches(['+', '-'])));
            "def test_a():\n".to_owned() + &String::from_iter(body)
        };
        let (base, today) = (without('+'), without('-'));
        let sought = [FailedCase {
            error: error.into(),
            ..FailedCase::default()
        }];
        let cases = ExtendedCases::of(Path::new("a.py"), [&base, &today, own], &sought);
        let text = cases.in_text(&today);
        let rests = text
            .lines()
            .filter_map(|it| it.split_once("(BaseException)"));
        rests.map(|(_, rest)| rest[2..].into()).collect()
    }

    #[test]
    fn only_older_assertions_that_the_commit_lacks_are_caught() {
        let lines = [
            "expected = 1",
            "assert a",
            "assert b",
            "+x = 2",
            "+assert a",
            "with raises(E):",
            "    f()",
        ];
        assert_eq!(
            caught(&lines, "", ""),
            ["assert a", "assert b", "raises(E):"]
        );
        let own = "def test_a():\n    assert b\ndef test_b():\n    assert a\n";
        assert_eq!(caught(&lines, own, ""), ["assert a", "raises(E):"]);
    }

    #[test]
    fn an_older_assertion_that_may_show_the_bug_is_left_alone() {
        for change in ["+x = 2", "-x = 2"] {
            let lines = ["assert a", change, "assert b", "+assert c"];
            assert_eq!(caught(&lines, "", ""), ["assert a"]);
        }
        assert!(caught(&["assert a", "+print(a)"], "", "").is_empty());
        assert!(caught(&["+assert b", "assert a"], "", "assert a").is_empty());
    }
}
