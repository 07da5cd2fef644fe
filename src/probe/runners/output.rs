//! What a runner says about a run as a whole: that no test ran, that the code does not build or load,
//! or that it failed.

use super::caches::{Cache, cache_in};
use super::cases::failed_cases;
use super::known::Sign::*;
use crate::text::without_colours_in;

/// A runner's summary is among this many last lines, not counting indented details. More output is
/// from another command.
const SUMMARY_LINES: usize = 7;

/// A run's output, without colours.
pub struct RunnerOutput(pub(super) String);

impl RunnerOutput {
    pub fn new(output: &[u8]) -> Self {
        let text = String::from_utf8_lossy(&without_colours_in(output)).replace("\r\n", "\n");
        // A bar of progress ends with a carriage return.
        Self(text.replace('\r', "\n"))
    }

    /// The line in which the runner says that no test ran.
    pub fn no_test_ran(&self, status: i32) -> Option<&str> {
        if let Some(sign) = LacksTheCase
            .patterns()
            .find_map(|it| it.captures(&self.0).next())
        {
            return sign.get(1).map(|line| line.as_str());
        }
        let mut counted = 0;
        let mut summary = self.0.lines().rev().take_while(|line| {
            counted += usize::from(line.starts_with(|it: char| !it.is_whitespace()));
            counted <= SUMMARY_LINES
        });
        let says_so = |line: &&str| FoundNone.is_in(line) || status == 0 && RanNone.is_in(line);
        let line = summary.find(says_so)?;
        let others = [SomePassed, SomeFailed, EndsFailed, NotBuilt, NotLoaded];
        (!others.iter().any(|other| other.is_in(&self.0))).then(|| line.trim_matches([' ', '=']))
    }

    /// Why a failed run did not get to its tests, if that is what happened.
    pub fn obstacle(&self) -> Option<&'static str> {
        let [not_built, not_loaded] = OBSTACLES;
        let obstacles = [
            (NotBuilt, not_built),
            (NotLoaded, not_loaded),
            (LacksItsEntry, not_loaded),
        ];
        let (_, obstacle) = obstacles.into_iter().find(|it| it.0.is_in(&self.0))?;
        // A test of a compiler or a loader prints such lines too.
        (!SomeFailed.is_in(&self.0) && failed_cases(&self.0).is_empty()).then_some(obstacle)
    }

    /// The summary with which the runner ends, if it tells of a failure.
    pub fn failing_summary(&self) -> Option<&str> {
        let start = EndsFailed.starts_in(&self.0).pop_last()?;
        // A later summary is that of a second try, or of the runner whose test printed this one.
        if EndsPassed.starts_in(&self.0).pop_last() > Some(start) {
            return None;
        }
        let line = self.0[start..].lines().next()?;
        Some(line.trim_matches([' ', '=']))
    }

    /// Whether the runner or the interpreter says that the code has failed.
    pub fn tells_of_failure(&self) -> bool {
        self.failing_summary().is_some() || Dies.is_in(&self.0) || LacksItsEntry.is_in(&self.0)
    }

    pub fn replayed_from(&self) -> Option<&'static Cache> {
        cache_in(&self.0)
    }
}

pub const OBSTACLES: [&str; 2] = ["does not build", "does not load"];

#[cfg(test)]
mod tests {
    use super::*;

    fn of(output: &str) -> RunnerOutput {
        RunnerOutput::new(output.as_bytes())
    }

    #[test]
    fn a_run_without_tests_is_noticed() {
        let cargo = "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 3 filtered out\n";
        let go = "ok  \ta/b\t0.002s [no tests to run]\n";
        for (status, output, none_ran) in [
            (
                4,
                "=== no tests ran in 0.01s ===\nERROR: not found: t.py::a\n",
                true,
            ),
            (5, "\x1b[33m3 deselected in 0.01s\x1b[0m\n", true),
            (0, "==== 2 skipped, 1 warning in 0.01s ====\n", true),
            (0, "==== 1 passed, 2 skipped in 0.01s ====\n", false),
            (0, cargo, true),
            (1, cargo, false),
            (
                0,
                &format!("test result: ok. 2 passed; 0 failed\n{cargo}"),
                false,
            ),
            (0, &format!("{cargo}{}", "checked\n".repeat(9)), false),
            (0, go, true),
            (0, &format!("ok  \ta\t0.1s\n{go}"), false),
            (1, "No tests found, exiting with code 1\n", true),
            (0, "Tests:       2 skipped, 2 total\n", true),
            (0, "Tests:       2 skipped, 1 passed, 3 total\n", false),
            (0, "ℹ pass 0\nℹ fail 0\n", true),
            (0, "", false),
        ] {
            assert_eq!(
                of(output).no_test_ran(status).is_some(),
                none_ran,
                "{output}"
            );
        }
    }

    #[test]
    fn a_runner_that_refuses_to_start_has_met_an_obstacle() {
        let refusals = include_str!("../../../tests/fixtures/runners/refusals.txt");
        let each = Vec::from_iter(refusals.split("\n=== "));
        assert!(each.len() > 20);
        for refusal in each {
            let (command, output) = refusal.split_once('\n').unwrap();
            assert!(of(output).obstacle().is_some(), "{command}");
        }
    }

    #[test]
    fn code_that_does_not_build_or_load_is_told_from_a_failed_test() {
        let [not_built, not_loaded] = OBSTACLES.map(Some);
        for (output, obstacle) in [
            (
                "a.c:3:5: error: expected ';'\nmake: *** Error 1\n",
                not_built,
            ),
            ("error: could not compile `a` (lib test)\n", not_built),
            ("npm error Missing script: \"test\"\n", not_loaded),
            (
                "make: *** No rule to make target 'check'.  Stop.\n",
                not_loaded,
            ),
            ("make: *** [Makefile:2: check] Error 1\n", None),
            (
                "./a.go:2:1: syntax error\nFAIL\ta [build failed]\n",
                not_built,
            ),
            (
                "!!! Interrupted: 1 error during collection !!!\n",
                not_loaded,
            ),
            (
                "  File \"a.py\", line 1\nModuleNotFoundError: No module\n",
                not_loaded,
            ),
            (
                "Test suite failed to run\nTest Suites: 1 failed\nTests: 0 total\n",
                not_loaded,
            ),
            (
                "a.c:3:5: error: expected ';'\n=== 1 failed in 0.1s ===\n",
                None,
            ),
            ("a.c:3:5: runtime error: signed integer overflow\n", None),
            ("error: test failed, to rerun pass `--lib`\n", None),
        ] {
            assert_eq!(of(output).obstacle(), obstacle, "{output}");
        }
    }
}
