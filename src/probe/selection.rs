//! Asking a test runner for some of its cases alone.
//!
//! These options are guesses. A search uses them only after it has seen that they keep the failure.

use std::collections::BTreeSet;

use regex::{escape, regex};

use super::cases::{INSIDE, pattern};
use super::command::CommandLine;
use crate::engine::search::FailedCase;
use crate::text::without_colours;

/// A quicker suite has too little to save.
const SLOW_SUITE_SECONDS: f64 = 5.0;

/// Windows refuses a command line of about four times this length.
const LONGEST_OPTIONS: usize = 8000;

struct TestRunner {
    /// Matches a command that hands further words on to it.
    command: &'static str,
    /// Its account of the time in tests, without that of a build. The first group is the number,
    /// and a second says that it counts minutes.
    time: &'static str,
    /// The options that select these cases. The second argument is its output.
    options: fn(&[&str], &str) -> Vec<String>,
}

static RUNNERS: [TestRunner; 11] = [
    TestRunner {
        command: r"\bpy\.?test\b",
        time: r"^[= ]*(?:\d+ [a-z]+, .*|\d\d+ passed) in ([\d.]+) ?s",
        options: |cases, _| vec!["-k".into(), join(cases, function_name, " or ")],
    },
    TestRunner {
        command: r"-m unittest\b|\b(manage|runtests)\.py\b",
        time: r"^Ran \d\d+ tests in ([\d.]+)s",
        options: |cases, _| Vec::from_iter(each(cases, |it| format!("-k{}", function_name(it)))),
    },
    TestRunner {
        command: r"\bgo test\b",
        time: r"^(?:ok|FAIL) *\t\S+\t([\d.]+)s",
        options: |cases, _| vec![format!("-test.run=^({})$", join(cases, go_function, "|"))],
    },
    TestRunner {
        command: r"\bcargo (\+\S+ )?(test|nextest run)\b",
        time: r"(?:^test result: .* finished in |^ +Summary \[ *)([\d.]+)s",
        options: |cases, _| Vec::from_iter(each(cases, str::to_owned)),
    },
    TestRunner {
        command: r"\bjest\b|\b(p?npm|yarn) (run )?test",
        time: r"^Time: +([\d.]+) ?s",
        options: titles_and_files,
    },
    TestRunner {
        command: r"\bvitest\b|\b(p?npm|yarn) (run )?test",
        time: r"^ +Duration +([\d.]+)s",
        options: titles_and_files,
    },
    TestRunner {
        command: r"\bmocha\b|\b(p?npm|yarn) (run )?test",
        time: r"^ +\d+ passing \((\d+)(?:s|(m))\)",
        options: |cases, _| vec![format!("--grep=({})", join(cases, title, "|"))],
    },
    TestRunner {
        command: r"\bctest\b",
        time: r"^Total Test time \(real\) = +([\d.]+) sec",
        options: |cases, _| vec!["-R".into(), format!("^({})$", join(cases, escape, "|"))],
    },
    TestRunner {
        command: r"\brspec\b",
        time: r"^Finished in ([\d.]+) (?:second|(minute))",
        options: |cases, _| Vec::from_iter(each(cases, |it| format!("--example={it}"))),
    },
    TestRunner {
        command: r"\bphpunit\b",
        time: r"^Time: (?:00:)?([\d.]+)(?:,|(:))",
        options: |cases, _| {
            vec![format!(
                r"--filter=/::({})\b/",
                join(cases, function_name, "|")
            )]
        },
    },
    TestRunner {
        command: r"\bmvnw? .*\b(test|package|verify)\b",
        time: r"Time elapsed: ([\d.]+) s.* --? in ",
        options: |_, output| java_classes(output),
    },
];

/// The words to add to `command` so that it runs only the cases that failed in this `output`.
/// `None` if the runner is not known, if it was quick, or if the command selects them already.
pub fn selecting(
    command: &CommandLine,
    output: &str,
    failed: &[FailedCase],
) -> Option<Vec<String>> {
    let (last, output) = (command.last_command()?, without_colours(output));
    let runner = slow_runner(&last, &output)?;
    let cases = Vec::from_iter(failed.iter().map(|case| &*case.name));
    let is_named = |case: &&str| {
        let names = [function_name(case), go_function(case), title(case)];
        let mut words = regex!(r"\w+").find_iter(&last);
        words.any(|word| names.iter().any(|name| name == word.as_str()))
    };
    if cases.iter().all(is_named) {
        return None;
    }
    let mut options = (runner.options)(&cases, &output);
    // These two keep for themselves the words that come before `--`.
    if regex!(r"\b(cargo|npm) ").is_match(&last) && !last.split(' ').any(|word| word == "--") {
        options.insert(0, "--".into());
    }
    (options.concat().len() <= LONGEST_OPTIONS).then_some(options)
}

/// Whether it would be worth selecting a case, if one had failed in this `output`.
pub fn is_slow_suite(command: &CommandLine, output: &str) -> bool {
    let last = command.last_command();
    last.is_some_and(|last| slow_runner(&last, &without_colours(output)).is_some())
}

fn slow_runner(command: &str, output: &str) -> Option<&'static TestRunner> {
    let mut runners = RUNNERS
        .iter()
        .filter(|it| pattern(it.command).is_match(command));
    runners.find(|it| it.seconds(output) >= SLOW_SUITE_SECONDS)
}

impl TestRunner {
    fn seconds(&self, output: &str) -> f64 {
        let seconds = |time: regex::Captures| {
            let unit = if time.get(2).is_some() { 60.0 } else { 1.0 };
            Some(time[1].parse::<f64>().ok()? * unit)
        };
        let pattern = pattern(self.time);
        pattern.captures_iter(output).filter_map(seconds).sum()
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
fn function_name(case: &str) -> String {
    let case = regex!(r"^setUp\w+ \((\S+)\)$").replace(case, "$1");
    let path = case.split(['[', ' ']).next().unwrap_or(&case);
    // A case that a plugin makes of a file goes by the name of that file.
    if let Some((_, file)) = path.rsplit_once('/') {
        return file.into();
    }
    path.rsplit(['.', ':']).next().unwrap_or(path).into()
}

fn go_function(case: &str) -> String {
    case.split('/').next().unwrap_or(case).into()
}

/// A pattern for the case's own title, without its suites. A hook names the case that it is for.
fn title(case: &str) -> String {
    let case = case.replace(" › ", INSIDE);
    let own = case.rsplit(INSIDE).next().unwrap_or(&case);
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
            error: String::new(),
        }));
        let command = CommandLine::shell(line);
        let options = selecting(&command, output, &failed)?;
        command.with_words(&options).words().last().cloned()
    }

    const PYTEST: &str = "=== 2 failed, 90 passed in 61.20s (0:01:01) ===\n";

    #[test]
    fn each_runner_is_asked_in_its_own_words() {
        for (line, output, cases, added) in [
            (
                "cd a && uv run pytest -x",
                PYTEST,
                &["TestA.test_b[x.y]", "test_b[2]", "cases/c.txt"][..],
                "-k 'c.txt or test_b'",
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
                "ctest --test-dir build",
                "Total Test time (real) =  12.00 sec\n",
                &["io.reads"],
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
