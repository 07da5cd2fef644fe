//! What known test runners say about a run as a whole: that no test ran, that the code does not
//! build or load, or that a result came from a cache.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::text::without_colours_in;

/// A runner's summary is among this many last lines. More output is from another command.
const SUMMARY_LINES: usize = 6;

/// The forms of a line, and words of which such a line has one.
struct Phrase {
    /// The pattern is compiled only for output that holds one of these.
    cues: &'static [&'static str],
    pattern: LazyLock<Regex>,
}

macro_rules! phrase {
    ($cues:expr, $($form:literal),+ $(,)?) => {
        Phrase {
            cues: &$cues,
            pattern: LazyLock::new(|| {
                let mut builder = RegexBuilder::new(&[$($form),+].join("|"));
                let built = builder.unicode(false).multi_line(true).crlf(true).build();
                built.expect("a valid pattern")
            }),
        }
    };
}

impl Phrase {
    fn is_in(&self, text: &str) -> bool {
        self.cues.iter().any(|cue| text.contains(cue)) && self.pattern.is_match(text.as_bytes())
    }
}

/// Whatever the exit status.
static FOUND_NONE: Phrase = phrase!(
    ["o test", "deselected", "NO TESTS"],
    r"^[= ]*(no tests ran|(\d+ skipped, )?\d+ deselected)(, \d+ warnings?)? in [\d.]+s",
    r"^(Error: )?No tests? (files |were )?found",
    r"^NO TESTS RAN",
    r"^error: no tests to run",
);

/// Only with status 0: a failure after such a line is that of another command.
static RAN_NONE: Phrase = phrase!(
    ["o test", "skipped", " 0 ", "pass 0"],
    r"^(ok|\?)\s.*\[no test(s to run| files)\]$",
    r"^test result: ok\. 0 passed",
    r"^[= ]*\d+ skipped[a-z\d, ]* in [\d.]+s",
    r"^ *Tests:? +\d+ skipped",
    r"^ *0 passing",
    r"^\S+ pass 0$",
    r"^Ran 0 tests",
    r"^No test matches the given testcase filter",
);

static SOME_PASSED: Phrase = phrase!(
    [""],
    r"\b[1-9]\d* (x?passed|xfailed|passing|measured)\b",
    r"^ok\s.*[^\]\r\n]$",
    r"^\S+ pass [1-9]",
    r"^Ran [1-9]",
    r"% tests passed|Tests run: [1-9]|Passed: +[1-9]",
);

static SOME_FAILED: Phrase = phrase!(
    ["FAIL", "fail"],
    r"^ *--- FAIL: |^test result: FAILED|^FAILED \(failures|^\S+ fail [1-9]",
    r"^[= ]*[1-9]\d* failed\b|^ *Tests:? +[1-9]\d* failed|^ *[1-9]\d* failing",
    r"[1-9]\d* tests failed out of|Tests run: \d+, Failures: [1-9]",
);

static NOT_BUILT: Phrase = phrase!(
    ["rror", "failed", "ERROR"],
    r"^\S+\.(c|cc|cpp|cxx|h|hh|hpp|m|mm|java|swift|zig):\d+(:\d+)?: (fatal )?error: ",
    r"ld returned \d+ exit status|linker command failed",
    r"^error(: could not compile|\[E\d+\]: )",
    r"^FAIL\s.*\[(build|setup) failed\]",
    r"\berror (TS|CS|FS)\d+:",
    r"COMPILATION ERROR|Compilation failed|^CMake Error",
);

static NOT_LOADED: Phrase = phrase!(
    ["rror", "failed", "Failed"],
    r"errors? during collection|ImportError while (loading conftest|importing test module)",
    r"^_+ ERROR collecting |^ImportError: Failed to import test module",
    r"^(ModuleNotFoundError|ImportError|IndentationError): |^ +\^+\nSyntaxError: ",
    r"Test suite failed to run|Failed Suites \d|MODULE_NOT_FOUND",
    r"at (wrapSafe|internalCompileFunction|compileSourceTextModule) ",
);

/// A runner that can report an earlier result without running the test.
pub struct Cache {
    pub runner: &'static str,
    /// How to make it run the test.
    pub remedy: &'static str,
    sign: Phrase,
}

pub const GO_TEST: &str = "go test";

static CACHES: [Cache; 5] = [
    Cache {
        runner: GO_TEST,
        remedy: "-count=1",
        sign: phrase!(
            ["(cached)"],
            r"^ok\s+\S+\s+\(cached\)",
            r#""ok +\\t\S+\\t\(cached\)"#
        ),
    },
    Cache {
        runner: "bazel",
        remedy: "--nocache_test_results",
        sign: phrase!(["cached)"], r"cached\) PASSED"),
    },
    Cache {
        runner: "Gradle",
        remedy: "--rerun after the test task",
        sign: phrase!(
            ["UP-TO-DATE", "FROM-CACHE"],
            r"^(> Task )?\S*:(test|test\w+Test|(integration|functional|jvm)Test) (UP-TO-DATE|FROM-CACHE)"
        ),
    },
    Cache {
        runner: "turbo",
        remedy: "--force",
        sign: phrase!(["cache hit"], r":test\S*: cache hit"),
    },
    Cache {
        runner: "nx",
        remedy: "--skip-nx-cache",
        sign: phrase!(
            ["nx run"],
            r"nx run \S+:test\S* +\[((local|remote) cache|existing outputs)"
        ),
    },
];

/// A run's output, without colours.
pub struct RunnerOutput(String);

impl RunnerOutput {
    pub fn new(output: &[u8]) -> Self {
        Self(String::from_utf8_lossy(&without_colours_in(output)).into_owned())
    }

    /// The line in which the runner says that no test ran.
    pub fn no_test_ran(&self, status: i32) -> Option<&str> {
        let lines = self.0.lines().rev().filter(|line| !line.trim().is_empty());
        let says_so = |line: &&str| FOUND_NONE.is_in(line) || status == 0 && RAN_NONE.is_in(line);
        let line = lines.take(SUMMARY_LINES).find(says_so)?;
        let others = [&SOME_PASSED, &SOME_FAILED, &NOT_BUILT, &NOT_LOADED];
        (!others.iter().any(|other| other.is_in(&self.0))).then(|| line.trim_matches([' ', '=']))
    }

    /// Why a failed run did not get to its tests, if that is what happened.
    pub fn obstacle(&self) -> Option<&'static str> {
        let [not_built, not_loaded] = OBSTACLES;
        let obstacles = [(&NOT_BUILT, not_built), (&NOT_LOADED, not_loaded)];
        let (_, obstacle) = obstacles.into_iter().find(|it| it.0.is_in(&self.0))?;
        // A test of a compiler or a loader prints such lines too.
        (!SOME_FAILED.is_in(&self.0)).then_some(obstacle)
    }

    pub fn replayed_from(&self) -> Option<&'static Cache> {
        CACHES.iter().find(|cache| cache.sign.is_in(&self.0))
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
    fn code_that_does_not_build_or_load_is_told_from_a_failed_test() {
        let [not_built, not_loaded] = OBSTACLES.map(Some);
        for (output, obstacle) in [
            (
                "a.c:3:5: error: expected ';'\nmake: *** Error 1\n",
                not_built,
            ),
            ("error: could not compile `a` (lib test)\n", not_built),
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

    #[test]
    fn a_replayed_result_names_its_runner() {
        for (output, runner) in [
            ("ok  \texample.com/a\t(cached)\n", Some(GO_TEST)),
            ("//a:test    (cached) PASSED in 0.1s\n", Some("bazel")),
            ("> Task :app:test UP-TO-DATE\n", Some("Gradle")),
            (
                "> Task :app:testClasses UP-TO-DATE\n> Task :app:test\n",
                None,
            ),
            ("web:test: cache hit, replaying logs 1a\n", Some("turbo")),
            ("> nx run web:test  [local cache]\n", Some("nx")),
            ("checking for gcc... (cached) gcc\n", None),
        ] {
            let cache = of(output).replayed_from();
            assert_eq!(cache.map(|cache| cache.runner), runner, "{output}");
        }
    }
}
