//! Keeping a case's older assertions from hiding the ones that the user has added to it.
//!
//! They are about other bugs, which an older commit may well have. They still run, since one may do
//! something that the next relies on, but their failures are caught. That holds at every commit, or the
//! one that added such an assertion could look guilty. They are left out only where nothing else runs.

use std::collections::HashSet;
use std::path::Path;

use regex::regex;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::blocks::{Block, Kind, Line, parse, text_of};
use crate::engine::search::FailedCase;
use crate::language::Language;

/// What goes before and after a statement to catch its failure. It adds no line, so that the numbers
/// in a traceback stay those of the user's file.
type Guard = (&'static str, &'static str);

const PYTHON: Guard = (
    r#"with __import__("contextlib").suppress(BaseException): "#,
    "",
);

fn guard_for(path: &Path) -> Option<Guard> {
    use Language::*;
    Some(match Language::of(path)? {
        Python => PYTHON,
        JavaScript | TypeScript => ("try { ", " } catch (_) {}"),
        Java => ("try { ", " } catch (Throwable olderFailure) {}"),
        Ruby => ("begin; ", "; rescue Exception; end"),
        Rust => (
            "let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| { ",
            " }));",
        ),
        _ => return None,
    })
}

/// The cases of one file to which the user has added assertions.
#[derive(Default)]
pub struct ExtendedCases {
    guard: Option<Guard>,
    cases: Vec<ExtendedCase>,
}

struct ExtendedCase {
    key: String,
    steps: Vec<Step>,
    /// The places of the older assertions among the steps.
    older: Vec<usize>,
}

impl ExtendedCases {
    /// `base` is today's file without the user's change. Until the failures that are `sought` are known,
    /// the file runs as the user has it.
    pub fn of(path: &Path, base: &str, today: &str, sought: &[FailedCase]) -> Self {
        if base == today || sought.is_empty() {
            return Self::default();
        }
        let [mut base, mut today] = [base, today].map(|text| {
            let mut cases = Vec::new();
            visit_cases(&mut parse(text), &mut |case| {
                cases.push((case.key(), steps_of(case)))
            });
            cases
        });
        let [before, now] = [&base, &today].map(|it| HashSet::<_>::from_iter(it.clone()));
        base.retain(|case| !now.contains(case));
        today.retain(|case| !before.contains(case));
        let mut cases = Vec::new();
        for (key, steps) in today {
            if let Some((_, earlier)) = base.iter().find(|it| it.0 == key) {
                let older = older_checks(earlier, &steps, sought);
                cases.extend((!older.is_empty()).then_some(ExtendedCase { key, steps, older }));
            }
        }
        let guard = guard_for(path);
        Self { guard, cases }
    }

    /// A version of the file, with the failures of those cases' older assertions caught.
    pub fn guarded(&self, text: &str) -> String {
        match self.guard {
            Some(guard) => self.change_older(text, |check| catch_failure(check, guard)),
            None => text.into(),
        }
    }

    /// The same without those assertions, for a commit at which one does not compile or does not end.
    pub fn bare(&self, text: &str) -> String {
        let nothing = if self.guard == Some(PYTHON) {
            "pass"
        } else {
            ""
        };
        self.change_older(text, |check| {
            check.lines.retain(|line| !line.code.is_empty());
            check.lines.truncate(1);
            for line in &mut check.lines {
                line.inner.clear();
                line.set_code(nothing.into());
            }
        })
    }

    fn change_older(&self, text: &str, change: impl Fn(&mut Block)) -> String {
        if self.cases.is_empty() {
            return text.into();
        }
        let mut blocks = parse(text);
        visit_cases(&mut blocks, &mut |case| {
            let key = case.key();
            let mut namesakes = self.cases.iter().filter(|it| it.key == key);
            let Some(older) = namesakes.find_map(|it| it.older_in(&steps_of(case))) else {
                return;
            };
            let mut places = 0..;
            visit_steps(case, &mut |step| {
                if places.next().is_some_and(|place| older.contains(&place)) {
                    change(step);
                }
            });
        });
        text_of(&blocks)
    }
}

impl ExtendedCase {
    /// The places of the older assertions in a commit's version. `None` if it lacks one of the others.
    fn older_in(&self, steps: &[Step]) -> Option<Vec<usize>> {
        if steps == self.steps {
            return Some(self.older.clone());
        }
        let places = checks_in(&self.steps).filter(|at| !self.older.contains(at));
        let others = Vec::from_iter(places.map(|at| &self.steps[at]));
        let older = checks_in(steps).filter(|&at| !others.contains(&&steps[at]));
        others
            .iter()
            .all(|it| steps.contains(it))
            .then(|| older.collect())
    }
}

fn checks_in(steps: &[Step]) -> impl Iterator<Item = usize> {
    (0..steps.len()).filter(|&at| steps[at].is_check)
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

/// A suite has no assertions of its own.
fn visit_cases(blocks: &mut [Block], visit: &mut impl FnMut(&mut Block)) {
    for block in blocks {
        if block.is_case() && (!block.inner().any(Block::is_case) || block.inner().any(is_check)) {
            visit(block);
        } else {
            for line in &mut block.lines {
                visit_cases(&mut line.inner, visit);
            }
        }
    }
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

    /// The lines of `own`, or else of today's file, whose failures are caught. The user has added the
    /// `lines` with `+`, and removed those with `-`.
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
        let cases = ExtendedCases::of(Path::new("a.py"), &base, &today, &sought);
        let text = cases.guarded(if own.is_empty() { &today } else { own });
        let rests = text
            .lines()
            .filter_map(|it| it.split_once("(BaseException)"));
        rests.map(|(_, rest)| rest[2..].into()).collect()
    }

    #[test]
    fn the_older_assertions_of_each_version_are_caught() {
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
        let own = "def test_a():\n    assert c\n    assert a\ndef test_b():\n    assert b\n";
        assert_eq!(caught(&lines, own, ""), ["assert c"]);
        assert!(caught(&lines, "def test_a():\n    assert b\n", "").is_empty());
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
