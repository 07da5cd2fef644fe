//! Asking a test runner for some of its cases alone.
//!
//! These options are guesses. A search uses them only after it has seen that they keep the failure.

use std::collections::BTreeSet;

use regex::{escape, regex};

use super::cases::{INSIDE, innermost};
use crate::engine::search::FailedCase;
use crate::probe::command::CommandLine;
use crate::probe::pattern::Pattern;

/// A quicker suite has too little to save.
const SLOW_SUITE_SECONDS: f64 = 5.0;

/// Windows refuses a command line of about four times this length.
const LONGEST_OPTIONS: usize = 8000;

/// pytest loads every file whatever is selected, and would stop at one that an old commit cannot load.
const PYTEST_GOES_ON: &str = "--continue-on-collection-errors";

struct TestRunner {
    /// Matches a command that hands further words on to it.
    command: Pattern,
    /// Its account of the time in tests, without that of a build. The first group is the number,
    /// and a second says that it counts minutes.
    time: Pattern,
    /// The options that select these cases. The second argument is its output.
    options: fn(&[&str], &str) -> Vec<String>,
}

static RUNNERS: [TestRunner; 17] = [
    TestRunner {
        command: Pattern::new(r"\bpy\.?test\b"),
        time: Pattern::new(r"^[= ]*(?:\d+ [a-z]+, .*|\d\d+ passed) in ([\d.]+) ?s"),
        options: |cases, _| vec!["-k".into(), join(cases, function_name, " or ")],
    },
    TestRunner {
        command: Pattern::new(r"-m unittest\b|\b(manage|runtests)\.py\b"),
        time: Pattern::new(r"^Ran \d\d+ tests in ([\d.]+)s"),
        options: |cases, _| Vec::from_iter(each(cases, |it| format!("-k{}", function_name(it)))),
    },
    TestRunner {
        command: Pattern::new(r"\bgo test\b"),
        time: Pattern::new(r"^(?:ok|FAIL) *\t\S+\t([\d.]+)s"),
        options: |cases, _| vec![format!("-test.run=^({})$", join(cases, go_function, "|"))],
    },
    TestRunner {
        command: Pattern::new(r"\bcargo (\+\S+ )?(test|nextest run)\b"),
        time: Pattern::new(r"(?:^test result: .* finished in |^ +Summary \[ *)([\d.]+)s"),
        options: |cases, _| Vec::from_iter(each(cases, str::to_owned)),
    },
    TestRunner {
        command: Pattern::new(r"\bjest\b|\b(p?npm|yarn) (run )?test"),
        time: Pattern::new(r"^Time: +([\d.]+) ?s"),
        options: titles_and_files,
    },
    TestRunner {
        command: Pattern::new(r"\bvitest\b|\b(p?npm|yarn) (run )?test"),
        time: Pattern::new(r"^ +Duration +(?:([\d.]+)|\d+m)s"),
        options: titles_and_files,
    },
    TestRunner {
        command: Pattern::new(r"\bmocha\b|\b(p?npm|yarn) (run )?test"),
        time: Pattern::new(r"^ +\d+ passing \((?:(\d+)(?:s|(m))|\d+ms)\)"),
        options: |cases, _| vec![format!("--grep=({})", join(cases, title, "|"))],
    },
    TestRunner {
        command: Pattern::new(r"\bplaywright test\b|\b(p?npm|yarn) (run )?test"),
        time: Pattern::new(r"^  \d\d+ passed \(([\d.]+)(?:s|(m))\)"),
        options: |cases, _| vec![format!("--grep=({})", join(cases, title, "|"))],
    },
    TestRunner {
        command: Pattern::new(r"\bbun (run )?test\b"),
        time: Pattern::new(r"^Ran \d\d+ tests across .*\[([\d.]+)s\]"),
        options: |cases, _| vec![format!("--test-name-pattern=({})", join(cases, title, "|"))],
    },
    TestRunner {
        command: Pattern::new(r"\bdeno (task )?test\b"),
        time: Pattern::new(r"^(?:ok|FAILED) \| .* \((\d+)(?:s|(m)\d+s)\)$"),
        options: |cases, _| vec![format!("--filter=/^({})$/", join(cases, outermost, "|"))],
    },
    TestRunner {
        command: Pattern::new(r"\bmeson test\b"),
        time: Pattern::new(r"^ *\d+/\d+ .* OK +([\d.]+)s"),
        options: |cases, _| Vec::from_iter(each(cases, meson_test)),
    },
    TestRunner {
        command: Pattern::new(r"\blit\b"),
        time: Pattern::new(r"^Testing Time: ([\d.]+)s"),
        options: |cases, _| vec![format!("--filter=({})$", join(cases, outermost, "|"))],
    },
    TestRunner {
        command: Pattern::new(r"\bdotnet test\b"),
        time: Pattern::new(r"^\w+! .*, Duration: (\d+) (?:s|(m)) "),
        options: |cases, _| vec!["--filter".into(), join(cases, function_name, "|")],
    },
    TestRunner {
        command: Pattern::new(r"\bctest\b"),
        time: Pattern::new(r"^Total Test time \(real\) = +([\d.]+) sec"),
        options: |cases, _| vec!["-R".into(), format!("^({})$", join(cases, outermost, "|"))],
    },
    TestRunner {
        command: Pattern::new(r"\brspec\b"),
        time: Pattern::new(r"^Finished in ([\d.]+) (?:second|(minute))"),
        options: |cases, _| Vec::from_iter(each(cases, |it| format!("--example={it}"))),
    },
    TestRunner {
        command: Pattern::new(r"\bphpunit\b"),
        time: Pattern::new(r"^Time: (?:00:)?([\d.]+)(?:,|(:))"),
        options: |cases, _| {
            vec![format!(
                r"--filter=/::({})\b/",
                join(cases, function_name, "|")
            )]
        },
    },
    TestRunner {
        command: Pattern::new(r"\bmvnw? .*\b(test|package|verify)\b"),
        time: Pattern::new(r"Time elapsed: ([\d.]+) s.* --? in "),
        options: |_, output| java_classes(output),
    },
];

/// The words to add to `command` so that it runs only the cases that failed in this `output`.
/// `None` if the runner is not known, or if the command needs no more.
pub fn selecting(
    command: &CommandLine,
    output: &str,
    failed: &[FailedCase],
) -> Option<Vec<String>> {
    let last = command.last_command()?;
    let runner = runner_of(&last, output)?;
    let is_pytest = runner.command.is_in("pytest");
    let mut options = Vec::from_iter(is_pytest.then(|| PYTEST_GOES_ON.to_owned()));
    if !names_all(&last, failed) {
        let cases = Vec::from_iter(failed.iter().map(|case| &*case.name));
        options.extend((runner.options)(&cases, output));
    }
    if options.is_empty() {
        return None;
    }
    // These two keep for themselves the words that come before `--`.
    if regex!(r"\b(cargo|npm) ").is_match(&last) && !last.split(' ').any(|word| word == "--") {
        options.insert(0, "--".into());
    }
    (options.concat().len() <= LONGEST_OPTIONS).then_some(options)
}

/// Whether it would save time to select the cases that `failed` in this `output`, or any if none did.
pub fn is_slow_suite(command: &CommandLine, output: &str, failed: &[FailedCase]) -> bool {
    let Some(last) = command.last_command() else {
        return false;
    };
    (failed.is_empty() || !names_all(&last, failed))
        && runner_of(&last, output).is_some_and(|it| it.seconds(output) >= SLOW_SUITE_SECONDS)
}

/// Whether the command selects these cases already.
fn names_all(command: &str, cases: &[FailedCase]) -> bool {
    cases.iter().all(|FailedCase { name, .. }| {
        let names = [function_name(name), go_function(name), title(name)];
        let mut words = regex!(r"\w+").find_iter(command);
        words.any(|word| names.iter().any(|name| name == word.as_str()))
    })
}

/// `npm test` may start one of several, and then the output tells which.
fn runner_of(command: &str, output: &str) -> Option<&'static TestRunner> {
    match Vec::from_iter(RUNNERS.iter().filter(|it| it.command.is_in(command)))[..] {
        [only] => Some(only),
        ref several => several.iter().copied().find(|it| it.time.is_in(output)),
    }
}

impl TestRunner {
    fn seconds(&self, output: &str) -> f64 {
        let seconds = |time: regex::Captures| {
            let unit = if time.get(2).is_some() { 60.0 } else { 1.0 };
            Some(time.get(1)?.as_str().parse::<f64>().ok()? * unit)
        };
        self.time.captures(output).filter_map(seconds).sum()
    }
}

fn each(cases: &[&str], selector: fn(&str) -> String) -> BTreeSet<String> {
    cases.iter().map(|case| selector(case)).collect()
}

fn join(cases: &[&str], selector: fn(&str) -> String, between: &str) -> String {
    Vec::from_iter(each(cases, selector)).join(between)
}

/// Without its module, its class and its parameters, which other commits may name otherwise. A
/// fixture that fails is reached through its class.
pub(super) fn function_name(case: &str) -> String {
    let case = regex!(r"^setUp\w+ \((\S+)\)$").replace(case, "$1");
    let path = case.split(['[', '(', ' ']).next().unwrap_or(&case);
    // A case that a plugin makes of a file goes by the name of that file.
    if let Some((_, file)) = path.rsplit_once('/') {
        return file.into();
    }
    path.rsplit(['.', ':']).next().unwrap_or(path).into()
}

fn go_function(case: &str) -> String {
    case.split('/').next().unwrap_or(case).into()
}

/// Without its project and its suites.
fn meson_test(case: &str) -> String {
    regex!(r"^(?:.+ / |(?:.+ - )?\S+:)?(.+?)(?: > .*)?$")
        .replace(case, "$1")
        .into()
}

/// A pattern for the program or the test that holds this case.
fn outermost(case: &str) -> String {
    escape(case.split(INSIDE).next().unwrap_or(case))
}

/// A pattern for the case's own title, without its suites. A hook names the case that it is for.
fn title(case: &str) -> String {
    let own = innermost(case);
    let own = regex!(r#"^"\w+ \w+" hook.* (?:for|in) "(.*)"$"#).replace(own, "$1");
    // JavaScript may refuse a backslash before any other character.
    regex!(r"[\\^$.*+?()\[\]{}|]")
        .replace_all(&own, r"\$0")
        .into()
}

/// jest and vitest spend most of their time in loading files, so those are selected too.
fn titles_and_files(cases: &[&str], output: &str) -> Vec<String> {
    let files = regex!(r"(?m)^ ?FAIL +(?:\S+ +)??(?:\S*/)?(\w[\w.-]*\.[cm]?[jt]sx?)\b");
    let files = BTreeSet::from_iter(files.captures_iter(output).map(|it| it[1].to_owned()));
    let titles = format!("--testNamePattern=({})", join(cases, title, "|"));
    [titles].into_iter().chain(files).collect()
}

/// Surefire's names for methods differ by version and by framework, so whole classes are selected.
fn java_classes(output: &str) -> Vec<String> {
    let classes = regex!(r"<<< (?:FAILURE|ERROR)! --? in (?:\w+\.)*(\w+)").captures_iter(output);
    let classes = Vec::from_iter(classes.map(|it| it[1].to_owned()));
    // Other modules lack those classes. The name of this setting differs by version too.
    vec![
        format!("-Dtest={}", classes.join(",")),
        "-DfailIfNoTests=false".into(),
        "-Dsurefire.failIfNoSpecifiedTests=false".into(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(line: &str, output: &str, cases: &[&str]) -> Option<String> {
        let failed = Vec::from_iter(cases.iter().map(|&name| FailedCase {
            name: name.into(),
            ..FailedCase::default()
        }));
        let command = CommandLine::shell(line);
        let options = selecting(&command, output, &failed)?;
        let is_slow = is_slow_suite(&command, output, &failed);
        is_slow.then(|| command.with_words(&options).words().last().cloned())?
    }

    const PYTEST: &str = "=== 2 failed, 90 passed in 61.20s (0:01:01) ===\n";

    #[test]
    fn each_runner_is_asked_in_its_own_words() {
        for (line, output, cases, added) in [
            (
                "cd a && uv run pytest -x",
                PYTEST,
                &["TestA.test_b[x.y]", "test_b[2]", "cases/c.txt"][..],
                "--continue-on-collection-errors -k 'c.txt or test_b'",
            ),
            (
                "python -m unittest",
                "Ran 31 tests in 7.001s\n",
                &["test_a (m.A.test_a) > (row=1)", "setUpClass (m.Db)"],
                "-kDb -ktest_a",
            ),
            (
                "go test ./...",
                "ok  \ta\t3.1s\nFAIL\ta/b\t2.0s\n",
                &["TestA/row", "TestB"],
                "'-test.run=^(TestA|TestB)$'",
            ),
            (
                "cargo test",
                "test result: FAILED. 9 passed; 1 failed; finished in 8.00s\n",
                &["io::flushes"],
                "-- io::flushes",
            ),
            (
                "npm test -- --ci",
                "FAIL src/io.test.ts (6.1 s)\nTime:        9.5 s\n",
                &["io › it's $(1)"],
                r"'--testNamePattern=(it'\''s \$\(1\))' io.test.ts",
            ),
            (
                "pnpm test",
                " FAIL  |unit| src/io.test.ts > io > reads a.js\n   Duration  7.02s (tests 1s)\n",
                &["io > reads a.js"],
                r"'--testNamePattern=(reads a\.js)' io.test.ts",
            ),
            (
                "npm test",
                "  70 passing (2m)\n",
                &["io > file > reads", r#"db > "before all" hook for "saves""#],
                "-- '--grep=(reads|saves)'",
            ),
            (
                "npx playwright test",
                "  1 failed\n  31 passed (1.2m)\n",
                &["cart › adds up"],
                "'--grep=(adds up)'",
            ),
            (
                "bun test",
                "Ran 40 tests across 3 files. [6.20s]\n",
                &["cart > adds up"],
                "'--test-name-pattern=(adds up)'",
            ),
            (
                "deno test -A",
                "FAILED | 20 passed (1 step) | 2 failed (1 step) (1m4s)\n",
                &["cart > adds up", "has tax"],
                "'--filter=/^(cart|has tax)$/'",
            ),
            (
                "meson test -C build",
                "1/3 shop:io OK 3.00s\n2/3 shop:db OK 3.00s\n",
                &["shop:cart / adds up", "cart - shop:adds up > Cart.Total"],
                "'adds up'",
            ),
            (
                "build/bin/llvm-lit test",
                "Testing Time: 61.03s\n",
                &["cart/tax.ll"],
                r"'--filter=(cart/tax\.ll)$'",
            ),
            (
                "dotnet test",
                "Failed!  - Failed: 2, Passed: 20, Total: 22, Duration: 1 m 3 s - Shop.dll\n",
                &["Shop.CartTests.AddsUp", "Shop.CartTests.HasTax(rate: 0.7)"],
                "--filter 'AddsUp|HasTax'",
            ),
            (
                "ctest --test-dir build",
                "Total Test time (real) =  12.00 sec\n",
                &["io.reads > Files.Empty"],
                r"-R '^(io\.reads)$'",
            ),
            (
                "bundle exec rspec",
                "Finished in 1 minute 2.5 seconds (files took 1 second to load)\n",
                &["cart adds up"],
                "'--example=cart adds up'",
            ),
            (
                "vendor/bin/phpunit",
                "Time: 01:00.005, Memory: 4.00 MB\n",
                &["CartTest::testRows with data set #1"],
                r"'--filter=/::(testRows)\b/'",
            ),
            (
                "./mvnw test",
                "[ERROR] Tests run: 3, Time elapsed: 6.1 s <<< FAILURE! -- in shop.CartTest\n",
                &["shop.CartTest.addsUp"],
                "'-Dtest=CartTest' '-DfailIfNoTests=false' '-Dsurefire.failIfNoSpecifiedTests=false'",
            ),
        ] {
            let expected = format!("{line} {added}");
            assert_eq!(selected(line, output, cases), Some(expected));
        }
    }

    #[test]
    fn the_runner_behind_npm_is_known_in_a_quick_suite_too() {
        let failed = [FailedCase {
            name: "adds".into(),
            ..FailedCase::default()
        }];
        for (output, option) in [
            ("  3 passing (45ms)\n", Some("--grep=(adds)")),
            ("   Duration  310ms\n", Some("--testNamePattern=(adds)")),
            ("# fail 1\n", None),
        ] {
            let command = CommandLine::shell("npm test");
            let words = selecting(&command, output, &failed);
            assert_eq!(words.as_ref().map(|it| &*it[1]), option);
            assert!(!is_slow_suite(&command, output, &failed));
        }
    }

    #[test]
    fn a_line_may_end_with_blanks_as_in_a_file_of_settings() {
        let line = selected("pytest -q \n", PYTEST, &["test_a"]);
        assert_eq!(
            line.unwrap(),
            "pytest -q --continue-on-collection-errors -k test_a"
        );
    }

    #[test]
    fn a_command_is_left_alone_if_nothing_can_be_saved_or_the_words_would_go_elsewhere() {
        for (line, output) in [
            ("pytest", "=== 1 failed, 90 passed in 1.20s ===\n"),
            ("pytest", "=== 1 failed in 61.20s ===\n"),
            ("pytest a.py::test_a", PYTEST),
            ("./check.sh", PYTEST),
            ("pytest; rm -r cache", PYTEST),
            ("pytest 2>&1", PYTEST),
            ("pytest # all of them", PYTEST),
            ("pytest <<END\nyes\nEND", PYTEST),
        ] {
            assert_eq!(selected(line, output, &["test_a"]), None, "{line}");
        }
    }
}
