//! What known test runners say about a run as a whole: that no test ran, that the code does not
//! build or load, or that a result came from a cache.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::cases::{INSIDE, failed_cases, is_inside};
use super::signature::without_data;
use crate::engine::search::{FailedCase, Reach};
use crate::sys::secrets::mask;
use crate::text::without_colours_in;

/// A runner's summary is among this many last lines. More output is from another command.
const SUMMARY_LINES: usize = 7;

/// Failed cases are stored with each run, so a run in which everything fails keeps only this many.
const MOST_CASES: usize = 200;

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
        self.has_cue(text) && self.pattern.is_match(text.as_bytes())
    }

    /// Where its last match starts.
    fn last_in(&self, text: &str) -> Option<usize> {
        if !self.has_cue(text) {
            return None;
        }
        let last = self.pattern.find_iter(text.as_bytes()).last();
        last.map(|found| found.start())
    }

    fn has_cue(&self, text: &str) -> bool {
        self.cues.iter().any(|cue| text.contains(cue))
    }
}

/// Whatever the exit status.
static FOUND_NONE: Phrase = phrase!(
    ["o test", "deselected", "NO TESTS", "matching tests"],
    r"^[= ]*(no tests ran|(\d+ skipped, )?\d+ deselected)(, \d+ warnings?)? in [\d.]+s",
    r"^(Error: )?No tests? (files |were )?found",
    r"^NO TESTS RAN|^No tests (ran|executed!)$|Couldn.{1,3}t find any matching tests$",
    r"^error: no tests to run|^No specs found",
    r"^\[ERROR\] .*: No tests (matching .* )?were executed",
);

/// unittest counts a name that it cannot find as a test with an error.
static UNKNOWN_NAME: Phrase = phrase!(
    ["_FailedTest"],
    r"_FailedTest.*\n-+\n(AttributeError: .*|ImportError: .*\n(.*\n)*?ModuleNotFoundError: No module named '([\w.]*\.)?test_?\w+')\n+-+\nRan 1 test ",
);

/// go still says `ok` if the test that was asked for has no such subtest, and Gradle goes on to
/// give advice.
static FILTER_LEAVES_NONE: Phrase = phrase!(
    ["no tests to run", "No tests found for"],
    r"\Atesting: warning: no tests to run\nPASS\nok\s.*\n*\z",
    r"^> No tests found for given includes",
);

/// Only with status 0: a failure after such a line is that of another command.
static RAN_NONE: Phrase = phrase!(
    ["o test", "skipped", " 0 ", "pass 0", "0 specs"],
    r"^(ok|\?)\s.*\[no test(s to run| files)\]$",
    r"^test result: ok\. 0 passed",
    r"^[= ]*\d+ skipped[a-z\d, ]* in [\d.]+s",
    r"^ *Tests:? +\d+ skipped",
    r"^ *0 passing",
    r"^\S+ pass 0$",
    r"^Ran 0 tests|^0 specs, ",
    r"^\[  PASSED  \] 0 tests|^0 runs, 0 assertions|^0 examples, 0 failures$",
    r"^No test matches the given testcase filter|^\[doctest\] test cases: +0 ",
);

static SOME_PASSED: Phrase = phrase!(
    [""],
    r"\b[1-9]\d* (x?passed|xfailed|passing|measured)\b",
    r"^ok\s+[^\d\s].*[^\]\r\n]$",
    r"^\S+ pass [1-9]",
    r"^Ran [1-9]",
    r"% tests passed|Tests run: [1-9]|Passed: +[1-9]",
    r"^\[  PASSED  \] [1-9]|^[1-9]\d* (runs|tests|examples?), ",
    r"^All tests passed \(|^OK \([1-9]",
);

static SOME_FAILED: Phrase = phrase!(
    ["FAIL", "fail"],
    r"^test result: FAILED|^FAILED \(failures",
    r"^[= ]*[1-9]\d* failed\b|^ *Tests:? +[1-9]\d* failed|^ *[1-9]\d* failing",
    r"Tests run: \d+, Failures: [1-9]",
);

/// A runner's last word on a run that failed, whether in a case or before.
static ENDS_FAILED: Phrase = phrase!(
    ["FAIL", "fail", "rror"],
    r"^[= ]*(\d+ [a-z]+, )*[1-9]\d* (failed|errors?)\b.* in [\d.]+ ?s|^FAILED \((failures|errors)=",
    r"^ *Test (Suites:|Files) +[1-9]\d* failed|^ *[1-9]\d* failing$|^\d+ specs?, [1-9]\d* failure",
    r"^\S+ fail +[1-9]\d*$|^# failed \d+ (of \d+ )?test",
    r"^FAIL(\t.*)?$|^DONE \d+ tests?,.* (failure|error)",
    r"^test result: FAILED|^error: (test run failed|\d+ targets? failed|could not compile)",
    r"[1-9]\d* tests failed out of|^ ?\d+ FAILED TESTS?$",
    r"^\[ERROR\] Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(, Flakes: \d+)?$",
    r"^\d+ ((runs|tests), \d+ assertions|examples?), (.*, )?[1-9]\d* (failure|error)",
    r"^  [1-9]\d* tests? failed$|^\d+ tests? completed, [1-9]\d* failed",
    r"^(\[doctest\] )?test cases: .*\| +[1-9]\d* failed( \||$)|^Tests: \d+, Assertions: .*(Errors|Failures): ",
);

/// A runner's last word on a run in which every case passed.
static ENDS_PASSED: Phrase = phrase!(
    [""],
    r"^[= ]*\d+ passed(, \d+ (skipped|deselected|x[a-z]+|warnings?|rerun|subtests passed))* in [\d.]+ ?s",
    r"^Ran [1-9].*\n\nOK",
    r"^ *Test (Suites:|Files) +(\d+ skipped, )?\d+ passed|^ *[1-9]\d* passing|^[1-9]\d* specs?, 0 failures",
    r"^\S+ fail +0$|^# ok$",
    r"^ok +\t|^DONE \d+ tests?(, \d+ skipped)? in",
    r"^test result: ok|^ +Summary .* \d+ passed(, \d+ skipped)?$|^100% tests passed",
    r"^\[  PASSED  \] [1-9]|^\[(INFO|WARNING)\] Tests run: [1-9]\d*, Failures: 0, Errors: 0, [^-]*$",
    r"^[1-9]\d* ((runs|tests), \d+ assertions, 0 failures, 0 errors|examples?, 0 failures(, \d+ pending)?$)",
    r"^  [1-9]\d* tests? passed$|^All tests passed \(|^\[doctest\] Status: SUCCESS|^OK \([1-9]",
);

/// The plan of the Test Anything Protocol and uvu's counts, which are alike however a run went.
static ENDS_EITHER_WAY: Phrase = phrase!(
    ["1..", "Total: "],
    r"^1\.\.[1-9]|^  Total: +[1-9]\d*\n  Passed: "
);

/// Signs that some cases did not run, or that their results are not in the output.
static STOPS_SHORT: Phrase = phrase!(
    [""],
    r"^!+ (stopping after|Interrupted|xdist)|^_+ ERROR collecting|_FailedTest|^ERROR: setUp",
    r"Test suite failed to run|Failed Suites \d|^Test Suites:.* \d+ of \d+ total|^Ran \d+ of \d+ specs",
    r#""before (all|each)" hook|^ *Bail out!|^not ok \d+ - \S+\.[cm]?[jt]s$|test count !== plan|test unfinished"#,
    r"^panic: |^fatal error: |\[(build|setup) failed\]",
    r"tests? w(as|ere) not run|process didn't exit successfully|\*\*\*Not Run",
    r"^\[INFO\] .* SKIPPED$|^Interrupted\. Exiting|occurred outside of examples|\(RequireFailedErrors\)",
    r"`--fail-fast` is on|^  \d+ (uncaught exception|hook)|tests? remained pending",
    r"^due to a fatal error condition|^Aborting - too many|: test case CRASHED|failed for task ':.+:",
    r"^\[git-culprit left out",
    r"Failed to load the test file|Uncaught error outside test suite|^Suite error: ",
    r"initializationError|> (classMethod|executionError) FAILED|^\[ERROR\] (\S+\.)?[A-Z]\w*( -- |  )Time elapsed",
);

/// Those signs that name the one file, package or fixture whose cases are lost, in their first group.
/// vitest lists them under a heading.
///
/// Some runners use the same words for a file whose cases did run, so their error is a second group.
static BREAKS_A_PART: Phrase = phrase!(
    ["ERROR", " failed", "Failed Suites", " hook", "not ok"],
    r"^_+ ERROR collecting (\S+) _+$(?:(?:\n(?:[^_=!\n].*)?)*?\nE +(.*))?",
    r"^ERROR: (\S+) \(unittest\.loader\._FailedTest.*|^ERROR: setUp[A-Za-z]+ \((\S+)\)$",
    r"^ ?FAIL +(?:\S+ +)??(\S+)(?: \(.*\))?\n +● Test suite failed to run\s*(.*)|Failed Suites \d+",
    r#"("before (?:all|each)" hook.* (?:for|in) ".*")|^not ok \d+ - (?:\S*/)?(\S+\.[cm]?[jt]s)$"#,
    r"^FAIL\t(\S+) \[(?:build|setup) failed\]$",
);

/// Summaries by which no case has passed.
static NONE_PASSED: Phrase = phrase!(
    [""],
    r"^(#|ℹ) pass +0$|^ +0 passing|^Tests: +\d+ failed, (\d+ skipped, )?\d+ total",
    r"^ +Tests +\d+ failed (\| \d+ skipped )?\(|^\[  PASSED  \] 0 tests|^Ran 1 test .*\n\nFAILED",
    r"^(=+ )?\d+ (failed|errors?)(, \d+ (deselected|skipped|warnings?|errors?))* in \d",
);

/// Some runners do not say that they stop at the first failure, but it is then the last case, or the
/// only one.
static FAILS_LAST: Phrase = phrase!(
    [""],
    r"^\.*[FE]\n={70}\n|\.\.\. (FAIL|ERROR)\n\n=+\n|^ +1\) .*\n+ +\d+ passing",
    r"^([.*]*F|.*\(FAILED - 1\))\n\n(Pending|Failures):",
    r"^assertions: .*\| +1 failed$|completed, 1 failed|^[.A-Z]*[FE]\n\nTime: ",
    r"^=+\n\nFinished in ",
);

/// Without --no-fail-fast, cargo leaves out the test programs after one that fails. So does a script
/// that runs several of GoogleTest, and one of those that crashes in ctest leaves out its later cases.
static LEAVES_PROGRAMS: Phrase = phrase!(
    ["to rerun", " FAILED TEST", "[ RUN "],
    r"^error: test failed, to rerun.*\n*\z|^ ?\d+ FAILED TESTS?$",
    r"\*\*\*(Exception|Timeout)(?s:.*?)^\[ RUN ",
);

static NOT_BUILT: Phrase = phrase!(
    ["rror", "failed", "ERROR", "Not Run"],
    r"^\S+\.(c|cc|cpp|cxx|h|hh|hpp|m|mm|java|swift|zig):\d+(:\d+)?: (fatal )?error: ",
    r"ld returned \d+ exit status|linker command failed",
    r"^error(: could not compile|\[E\d+\]: )",
    r"^FAIL\s.*\[(build|setup) failed\]",
    r"\berror (TS|CS|FS)\d+:",
    r"COMPILATION ERROR|Compilation failed|: compile error: |^CMake Error|\*\*\*Not Run +\d",
);

static NOT_LOADED: Phrase = phrase!(
    ["rror", "failed", "Failed"],
    r"errors? during collection|ImportError while (loading conftest|importing test module)",
    r"^_+ ERROR collecting |^ImportError: Failed to import test module",
    r"^(ModuleNotFoundError|ImportError|IndentationError): |^ +\^+\nSyntaxError: ",
    r"Test suite failed to run|Failed Suites \d|MODULE_NOT_FOUND|^  Error: Cannot find module ",
    r"cannot load such file -- .* \(LoadError\)$|^An error occurred while loading ",
    r"\(RequireFailedErrors\)|Bundler::GemNotFound|^BEGIN failed--compilation aborted",
    r"^(PHP )?Parse error: |Failed opening required ",
    r"Exception during run: |does not provide an export named",
    r"at (wrapSafe|internalCompileFunction|compileSourceTextModule) ",
);

/// A commit from before the project had the manifest, the script or the target that is asked for.
static LACKS_ITS_ENTRY: Phrase = phrase!(
    ["npm ", "error ", "PNPM", "make: ", "POM", "Rakefile"],
    r"^npm (error|ERR!) (enoent .*package\.json|[Mm]issing script)|ERR_PNPM_NO_(SCRIPT|IMPORTER)",
    r#"^error (Couldn't find a package\.json|Command ".*" not found)"#,
    r"^g?make: \*\*\* No (targets specified and no makefile|rule to make target '[^']*'\.  Stop)",
    r"there is no POM in this directory|^No Rakefile found",
);

/// The last words of PHP and Perl, which then exit with 255.
static DIES: Phrase = phrase!(
    [" line "],
    r"^(PHP )?(Fatal|Parse) error: ",
    r"^\S.* at \S+ line \d+(, <\S*> (line|chunk) \d+)?\.$",
);

/// A runner that can report an earlier result without running the test.
pub struct Cache {
    pub runner: &'static str,
    /// How to make it run the test.
    pub remedy: &'static str,
    /// A variable that does the same, and its value.
    pub variable: Option<(&'static str, &'static str)>,
    sign: Phrase,
}

pub const GO_WITHOUT_CACHE: (&str, &str) = ("GOFLAGS", "-count=1");

static CACHES: [Cache; 5] = [
    Cache {
        runner: "go test",
        remedy: "-count=1",
        variable: Some(GO_WITHOUT_CACHE),
        sign: phrase!(
            ["(cached)"],
            r"^(ok|PASS|\xE2\x9C\x93)\s+\S+\s+\(cached\)",
            r#""ok +\\t\S+\\t\(cached\)"#
        ),
    },
    Cache {
        runner: "bazel",
        remedy: "--nocache_test_results",
        variable: None,
        sign: phrase!(["cached)"], r"cached\) PASSED"),
    },
    Cache {
        runner: "Gradle",
        remedy: "--rerun after the test task",
        variable: None,
        sign: phrase!(
            ["UP-TO-DATE", "FROM-CACHE"],
            r"^(> Task )?\S*:(test|test\w+Test|(integration|functional|jvm)Test) (UP-TO-DATE|FROM-CACHE)"
        ),
    },
    Cache {
        runner: "turbo",
        remedy: "--force",
        variable: Some(("TURBO_FORCE", "true")),
        sign: phrase!(["cache hit"], r":test\S*: cache hit"),
    },
    Cache {
        runner: "nx",
        remedy: "--skip-nx-cache",
        variable: Some(("NX_SKIP_NX_CACHE", "true")),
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
        Self(String::from_utf8_lossy(&without_colours_in(output)).replace("\r\n", "\n"))
    }

    /// The line in which the runner says that no test ran.
    pub fn no_test_ran(&self, status: i32) -> Option<&str> {
        if let Some(start) = UNKNOWN_NAME.last_in(&self.0) {
            let mut lines = self.0[start..].lines();
            return lines.rfind(|line| line.contains("Error: "));
        }
        if let Some(start) = FILTER_LEAVES_NONE.last_in(&self.0) {
            return self.0[start..].lines().next();
        }
        let lines = self.0.lines().rev().filter(|line| !line.trim().is_empty());
        let says_so = |line: &&str| FOUND_NONE.is_in(line) || status == 0 && RAN_NONE.is_in(line);
        let line = lines.take(SUMMARY_LINES).find(says_so)?;
        let others = [
            &SOME_PASSED,
            &SOME_FAILED,
            &ENDS_FAILED,
            &NOT_BUILT,
            &NOT_LOADED,
        ];
        (!others.iter().any(|other| other.is_in(&self.0))).then(|| line.trim_matches([' ', '=']))
    }

    /// Why a failed run did not get to its tests, if that is what happened.
    pub fn obstacle(&self) -> Option<&'static str> {
        let [not_built, not_loaded] = OBSTACLES;
        let obstacles = [
            (&NOT_BUILT, not_built),
            (&NOT_LOADED, not_loaded),
            (&LACKS_ITS_ENTRY, not_loaded),
        ];
        let (_, obstacle) = obstacles.into_iter().find(|it| it.0.is_in(&self.0))?;
        // A test of a compiler or a loader prints such lines too.
        (!SOME_FAILED.is_in(&self.0) && failed_cases(&self.0).is_empty()).then_some(obstacle)
    }

    /// The summary with which the runner ends, if it tells of a failure.
    pub fn failing_summary(&self) -> Option<&str> {
        let start = ENDS_FAILED.last_in(&self.0)?;
        // A later summary is that of a second try, or of the runner whose test printed this one.
        if ENDS_PASSED.last_in(&self.0) > Some(start) {
            return None;
        }
        let line = self.0[start..].lines().next()?;
        Some(line.trim_matches([' ', '=']))
    }

    /// Whether the runner or the interpreter says that the code has failed.
    pub fn tells_of_failure(&self) -> bool {
        self.failing_summary().is_some() || DIES.is_in(&self.0) || LACKS_ITS_ENTRY.is_in(&self.0)
    }

    /// The cases that failed, and whether all others that may be `sought` have passed.
    pub fn cases(&self, sought: &[FailedCase]) -> (Vec<FailedCase>, Reach) {
        let mut cases = failed_cases(&self.0);
        let broken = self.broken_parts();
        let has_ended = if cases.is_empty() && broken.is_empty() {
            (ENDS_PASSED.is_in(&self.0) || ENDS_EITHER_WAY.is_in(&self.0))
                && !ENDS_FAILED.is_in(&self.0)
                && !self.0.contains("not ok")
                && self.obstacle().is_none()
        } else {
            ENDS_FAILED.is_in(&self.0) || ENDS_EITHER_WAY.is_in(&self.0)
        };
        let has_run = |FailedCase { name, .. }: &FailedCase| {
            let lines = [format!("\ntest {name} ... "), format!(" OK ] {name} (")];
            lines.iter().any(|line| self.0.contains(line))
                || cases.iter().any(|it| it.name == *name)
        };
        let outer = self.without_inner_runners(sought);
        let leaves_sought =
            LEAVES_PROGRAMS.is_in(&outer) && (sought.is_empty() || !sought.iter().all(has_run));
        let is_failed = |case: &FailedCase| cases.iter().any(|it| it.name == case.name);
        let misses_sought = (sought.iter()).any(|it| !is_failed(it) && self.lacks(it, &outer));
        let stops_short = leaves_sought || misses_sought || stops_short(&outer, &cases, &broken);
        let reach = if !keep_few(&mut cases, sought) || !has_ended || stops_short {
            Reach::Unknown
        } else if FAILS_LAST.is_in(&outer) {
            Reach::FirstFailure
        } else {
            Reach::AllCases
        };
        (cases, reach)
    }

    /// The parts of the suite that could not run, each with its error if it has one. They are sorted.
    pub fn broken_parts(&self) -> Vec<String> {
        if !BREAKS_A_PART.has_cue(&self.0) {
            return Vec::new();
        }
        let mut parts = BTreeSet::new();
        let mut add = |name: &str, error: &str| {
            let part = format!("{name} {}", without_data(error));
            parts.insert(mask(part.trim_end()).to_string());
        };
        for sign in BREAKS_A_PART.pattern.captures_iter(self.0.as_bytes()) {
            let groups = sign.iter().skip(1).flatten();
            let mut groups = groups.map(|it| String::from_utf8_lossy(it.as_bytes()));
            if let Some(name) = groups.next() {
                add(&name, &groups.next().unwrap_or_default());
            }
        }
        if let Some((_, later)) = self.0.rsplit_once(" Failed Suites ") {
            let suites = later.split(" Failed Tests ").next().unwrap_or(later);
            for account in suites.split("\n FAIL  ").skip(1) {
                let mut lines = account.lines();
                add(
                    lines.next().unwrap_or_default(),
                    lines.next().unwrap_or_default(),
                );
            }
        }
        parts.into_iter().take(MOST_CASES).collect()
    }

    /// Whether a case that has not failed cannot have passed either. Some runners report a file
    /// that does not load, or a broken fixture, as one more case.
    fn lacks(&self, case: &FailedCase, outer: &str) -> bool {
        let mut parts = Vec::from_iter(case.name.split(INSIDE));
        // tape names each assertion, and in other words if it fails.
        if outer.contains("\n    operator: ") {
            parts.pop();
        }
        // The Test Anything Protocol lists the cases that pass too.
        let lists_all = regex::regex!(r"(?m)^1\.\.\d+\r?$").is_match(outer);
        NONE_PASSED.is_in(outer) || lists_all && !parts.iter().all(|it| outer.contains(it))
    }

    /// ctest goes on after a program that stops short. So what failed programs print does not
    /// matter, unless only cases inside one are `sought`.
    fn without_inner_runners(&self, sought: &[FailedCase]) -> Cow<'_, str> {
        let is_program = |case: &FailedCase| self.0.contains(&format!(": {} .", case.name));
        if !self.0.contains("% tests passed")
            || !sought.is_empty() && !sought.iter().any(is_program)
        {
            return Cow::Borrowed(&self.0);
        }
        let account = regex::regex!(
            r"(?m)(\*\*\*(?:Failed|Exception|Timeout).*\n)(?s:.*?)^( *\d+/\d+ Test |\d+% tests passed)"
        );
        account.replace_all(&self.0, "$1$2")
    }

    pub fn replayed_from(&self) -> Option<&'static Cache> {
        CACHES.iter().find(|cache| cache.sign.is_in(&self.0))
    }
}

pub const OBSTACLES: [&str; 2] = ["does not build", "does not load"];

/// Whether any cases are lost beside those of the `broken` parts.
fn stops_short(output: &str, failed: &[FailedCase], broken: &[String]) -> bool {
    if broken.is_empty() {
        return STOPS_SHORT.is_in(output);
    }
    let rest = BREAKS_A_PART.pattern.replace_all(output.as_bytes(), b"");
    let has_passes = SOME_PASSED.is_in(output) && !NONE_PASSED.is_in(output);
    failed.is_empty() && !has_passes
        || broken.len() == MOST_CASES
        || STOPS_SHORT.is_in(&String::from_utf8_lossy(&rest))
}

/// Drops the cases past [`MOST_CASES`]. Returns whether all that may be `sought` are kept, also under
/// another name.
fn keep_few(cases: &mut Vec<FailedCase>, sought: &[FailedCase]) -> bool {
    if cases.len() <= MOST_CASES {
        return true;
    }
    let is_other = |FailedCase { name, error }: &FailedCase| {
        let is_unlike =
            |it: &FailedCase| *name != it.name && *error != it.error && !is_inside(name, &it.name);
        !sought.is_empty() && sought.iter().all(is_unlike)
    };
    cases.sort_by_cached_key(is_other);
    cases.drain(MOST_CASES..).all(|it| is_other(&it))
}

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

    #[test]
    fn a_replayed_result_names_its_runner() {
        for (output, runner) in [
            ("ok  \texample.com/a\t(cached)\n", Some("go test")),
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
