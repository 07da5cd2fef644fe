//! What real runners printed, and what such runs count as.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::LeftOut;
use super::cases_followed::Followed;
use super::reasons::test_cannot_run;
use super::runners::RunnerOutput;
use super::signature::{failed_before_tests, lacks_a_name, signature};
use crate::engine::search::{FailedCase, Observation, Outcome, Reach};

fn printed_by(runner: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/runners");
    std::fs::read_to_string(format!("{folder}/{runner}.txt")).unwrap()
}

fn sought(name: &str) -> [FailedCase; 1] {
    [FailedCase {
        name: name.into(),
        ..FailedCase::default()
    }]
}

const RUNS_WITH_CASES: [&str; 55] = [
    "pytest",
    "pytest-x",
    "unittest",
    "jest",
    "vitest",
    "mocha",
    "mocha-bail",
    "jasmine",
    "node-tap",
    "node-spec",
    "tap",
    "tape",
    "go",
    "go-v",
    "go-json",
    "cargo",
    "cargo-q",
    "nextest",
    "ctest",
    "gtest",
    "gtest-fast",
    "maven",
    "minitest",
    "rspec",
    "rspec-fast",
    "uvu",
    "ava",
    "ava-fast",
    "catch2",
    "catch2-fast",
    "doctest",
    "doctest-fast",
    "gradle",
    "phpunit",
    "phpunit-fast",
    "test-unit",
    "test-unit-fast",
    "automake",
    "boost",
    "bun",
    "bun-both",
    "bun-fast",
    "cmocka",
    "deno",
    "deno-both",
    "deno-fast",
    "dotnet",
    "dotnet-crash",
    "lit",
    "lit-fast",
    "meson",
    "meson-new",
    "playwright",
    "playwright-fast",
    "prove",
];

#[test]
fn each_runner_names_its_failed_cases() {
    let mut read = String::new();
    for runner in RUNS_WITH_CASES {
        let printed = printed_by(runner);
        let (cases, reach) = RunnerOutput::new(printed.as_bytes()).cases(&[]);
        read += &format!("{runner}: {reach:?}\n");
        for case in &cases {
            let FailedCase { name, error, file } = case;
            let file = format!("[{file}] ").replace("[] ", "");
            read += format!("  {file}{name} | {error}").trim_end();
            read += "\n";
        }
        let on_windows = RunnerOutput::new(printed.replace('\n', "\r\n").as_bytes());
        assert_eq!(on_windows.cases(&[]), (cases, reach), "{runner}");
    }
    assert!(read == printed_by("cases"), "{read}");
}

#[test]
fn a_run_that_did_not_start_has_no_cases() {
    for runner in [
        "pytest",
        "unittest",
        "jest",
        "vitest",
        "mocha",
        "node",
        "ruby",
        "rspec",
        "ava",
        "test-unit",
        "php",
        "perl",
        "prove",
        "bun",
        "deno",
        "playwright",
    ] {
        let printed = printed_by(&format!("{runner}-import"));
        let output = RunnerOutput::new(printed.as_bytes());
        assert_eq!(output.cases(&[]), (Vec::new(), Reach::Unknown), "{runner}");
        assert_eq!(output.no_test_ran(1), None, "{runner}");
        let signature = signature(1, printed.as_bytes(), &[]);
        assert!(failed_before_tests(&signature), "{runner}: {signature}");
    }
    let not_run = signature(8, printed_by("ctest-notrun").as_bytes(), &[]);
    assert!(failed_before_tests(&not_run), "{not_run}");
    for (run, status) in [
        ("pytest-unknown", 4),
        ("unittest-unknown", 1),
        ("unittest-k", 0),
        ("go-sub", 0),
        ("jasmine-none", 0),
        ("jest-none", 1),
        ("node-none", 0),
        ("gtest-none", 0),
        ("maven-none", 1),
        ("minitest-none", 0),
        ("rspec-none", 0),
        ("ava-none", 1),
        ("catch2-none", 0),
        ("doctest-none", 0),
        ("gradle-none", 1),
        ("phpunit-none", 0),
        ("boost-none", 200),
        ("bun-none", 1),
        ("deno-none", 0),
        ("dotnet-none", 0),
        ("lit-none", 2),
        ("meson-none", 0),
        ("playwright-none", 1),
    ] {
        let output = RunnerOutput::new(printed_by(run).as_bytes());
        assert!(output.no_test_ran(status).is_some(), "{run}");
    }
}

#[test]
fn a_case_that_misses_a_name_is_known_for_that() {
    for runner in ["node", "tap", "uvu"] {
        let printed = printed_by(&format!("{runner}-lacking"));
        let (cases, _) = RunnerOutput::new(printed.as_bytes()).cases(&[]);
        let read = Vec::from_iter(cases.iter().map(|it| (&*it.name, lacks_a_name(&it.error))));
        assert_eq!(read, [("a", true), ("b", true)], "{runner}");
    }
}

#[test]
fn the_last_summary_tells_of_a_failure() {
    for runner in RUNS_WITH_CASES
        .into_iter()
        .filter(|it| !["go-json", "uvu"].contains(it))
    {
        let printed = printed_by(runner);
        let output = RunnerOutput::new(printed.as_bytes());
        assert!(output.failing_summary().is_some(), "{runner}");
        let retried = RunnerOutput::new((printed + "== 1 passed in 0.1s ==\n").as_bytes());
        assert_eq!(retried.failing_summary(), None, "{runner}");
    }
    let todo = RunnerOutput::new(b"not ok 1 - planned # TODO\n1..1\n# pass 1\n# fail 0\n");
    assert_eq!(
        (todo.failing_summary(), todo.cases(&[]).0),
        (None, Vec::new())
    );
}

#[test]
fn a_line_of_tap_may_lack_its_number_or_its_name() {
    let printed =
        "1..5\nnot ok - a\nnot ok b # why\nnot ok 3\nnot ok 4 # TODO\nnot ok 5 - 2nd #7\n";
    let (cases, _) = RunnerOutput::new(printed.as_bytes()).cases(&[]);
    let names = Vec::from_iter(cases.iter().map(|it| &*it.name));
    assert_eq!(names, ["2nd #7", "3", "a", "b"]);
}

#[test]
fn among_hundreds_of_failures_the_one_that_is_sought_is_kept() {
    let (name, error) = ("ours".into(), "TypeError: wrong".into());
    let sought = [FailedCase {
        name,
        error,
        file: String::new(),
    }];
    let others = String::from_iter((0..300).map(|n| format!("not ok - case {n}\n")));
    for ours in ["ok", "not ok"] {
        let printed = format!("{others}{ours} - ours\n1..301\n");
        let output = RunnerOutput::new(printed.as_bytes());
        let (cases, reach) = output.cases(&sought);
        assert_eq!((cases.len(), reach), (200, Reach::AllCases));
        assert_eq!(cases[0].name == "ours", ours == "not ok");
        assert_eq!(output.cases(&[]).1, Reach::Unknown);
    }
}

#[test]
fn a_runner_that_may_leave_cases_has_passed_only_those_that_it_names() {
    for (run, name, reach) in [
        ("gtest", "Cart.IsEmpty", Reach::AllCases),
        ("gtest", "Other.Program", Reach::Unknown),
        ("gtest-fast", "Cart.HasTax", Reach::Unknown),
        ("deno-fast", "cart > fine", Reach::AllCases),
        ("deno-fast", "has tax", Reach::Unknown),
        ("cmocka", "is_last", Reach::AllCases),
        ("cmocka", "elsewhere", Reach::Unknown),
        ("automake", "last.sh", Reach::AllCases),
        ("automake", "elsewhere.sh", Reach::Unknown),
        ("meson", "cart / is last", Reach::AllCases),
        ("meson-new", "cart:is last", Reach::AllCases),
        ("meson-new", "cart:elsewhere", Reach::Unknown),
    ] {
        let output = RunnerOutput::new(printed_by(run).as_bytes());
        assert_eq!(output.cases(&sought(name)).1, reach, "{run}");
    }
}

#[test]
fn a_case_of_googletest_that_crashes_is_named_also_inside_ctest() {
    let names = |printed: &str| {
        let (cases, _) = RunnerOutput::new(printed.as_bytes()).cases(&[]);
        Vec::from_iter(cases.into_iter().map(|case| case.name))
    };
    let passed = "[ RUN      ] Fares.Free\nfree[       OK ] Fares.Free (0 ms)\n";
    let crashed = format!("{passed}[ RUN      ] Fares.Short\na.cc:1: Assertion 'km' failed.\n");
    assert_eq!(names(&crashed), ["Fares.Short"]);
    assert!(names(&format!("{passed}[  PASSED  ] 1 test.\n")).is_empty());
    let inside = format!(
        "1/1 Test #1: all ....Subprocess aborted***Exception:   0.33 sec\n{crashed}\n\
         0% tests passed, 1 tests failed out of 1\n"
    );
    assert_eq!(names(&inside), ["all > Fares.Short"]);
    let output = RunnerOutput::new(inside.as_bytes());
    assert_eq!(output.cases(&sought("all > Fares.Tip")).1, Reach::Unknown);
}

#[test]
fn a_case_has_not_passed_where_only_its_file_or_its_fixture_is_reported() {
    let reach = |printed: &str, name: &str| {
        let (cases, reach) = RunnerOutput::new(printed.as_bytes()).cases(&sought(name));
        assert_eq!(cases.len(), 1, "{printed}");
        reach
    };
    let tap = "ok 1 Tips > round\nnot ok 2 fares.js > could not start\n1..2\n# pass 1\n# fail 1\n";
    assert_eq!(reach(tap, "Tips > round"), Reach::AllCases);
    for printed in [
        tap,
        "FAILED test_a.py::test_other - KeyError\n===== 1 failed, 3 deselected in 0.1s =====\n",
        "  0 passing (2ms)\n  1 failing\n\n  1) Fares\n       other:\n     Error: no\n",
        "FareTest > initializationError FAILED\n\n4 tests completed, 1 failed\n",
        "[ERROR] taxi.FareTest -- Time elapsed: 0.1 s <<< ERROR!\n\
         [ERROR] Tests run: 4, Failures: 0, Errors: 1, Skipped: 0\n",
    ] {
        assert_eq!(reach(printed, "Fares > short"), Reach::Unknown, "{printed}");
    }
}

#[test]
fn ctest_reaches_every_program_whatever_one_of_them_prints() {
    for inner in ["gtest", "gtest-fast", "catch2-fast"] {
        let printed = format!(
            "1/2 Test #1: other ....***Failed 0.01 sec\n{}\n2/2 Test #2: ours ....   Passed 0.01 sec\n\n\
             50% tests passed, 1 tests failed out of 2\n",
            printed_by(inner)
        );
        let output = RunnerOutput::new(printed.as_bytes());
        for (name, is_reached) in [
            ("ours", true),
            ("ours > Cart.AddsUp", true),
            ("other > Ours.AddsUp", false),
        ] {
            let (_, reach) = output.cases(&sought(name));
            assert_eq!(reach == Reach::AllCases, is_reached, "{inner}");
        }
    }
}

#[test]
fn a_case_is_told_from_its_neighbour_in_the_same_program() {
    for (heading, summary) in [
        (
            "1/1 Test #1: unit ...***Failed 0.01 sec",
            "0% tests passed, 1 tests failed out of 1",
        ),
        (
            "1/1 unit FAIL 0.01s",
            "Summary of Failures:\n1/1 unit FAIL 0.01s\nOk: 0\nFail: 1",
        ),
        (
            "FAIL: shop :: unit (1 of 1)",
            "********************\n  Failed: 1 (100.00%)",
        ),
    ] {
        let printed = |inner: &str| format!("{heading}\n{inner}\n{summary}\n");
        let ours = "not ok - fare\nok - tip\n1..2";
        let followed = following(&[&failing(&printed(ours))], &[]);
        assert_eq!(Vec::from_iter(followed.cases()), ["unit > fare"]);
        let results = [ours, "ok - fare\nnot ok - tip\n1..2", "cannot start"].map(|inner| {
            let mut seen = failing(&printed(inner));
            seen.reach = RunnerOutput::new(printed(inner).as_bytes())
                .cases(&followed.failures())
                .1;
            counts_as(&followed, &seen)
        });
        assert_eq!(results, [Some(true), Some(false), None], "{heading}");
    }
}

fn failing(output: &str) -> Observation {
    let signature = signature(1, output.as_bytes(), &[]);
    let (failed_cases, reach) = RunnerOutput::new(output.as_bytes()).cases(&[]);
    Observation {
        failed_cases,
        broken_parts: RunnerOutput::new(output.as_bytes()).broken_parts(),
        reach,
        status: Some(1),
        ..Observation::of(Outcome::Fail { signature })
    }
}

/// A run of pytest in which each of `cases` fails with its error.
fn pytest(cases: &[(&str, &str)]) -> Observation {
    let mut output = String::from("=== FAILURES ===\n");
    for (name, error) in cases {
        output += &format!("___ {name} ___\nE   {error}\n");
    }
    failing(&(output + "=== 1 failed, 2 passed in 0.1s ===\n"))
}

fn following(at_failing_end: &[&Observation], at_passing_end: &[&Observation]) -> Followed {
    Followed::new(at_failing_end, at_passing_end, Default::default())
}

fn counts_as(followed: &Followed, seen: &Observation) -> Option<bool> {
    let outcomes = followed.outcomes(seen);
    if let Outcome::Untestable { reason } = &outcomes[0] {
        assert!(test_cannot_run(reason));
    }
    outcomes[0].failed()
}

const OURS: (&str, &str) = ("test_fare", "assert 7 == 6");
const OTHER: (&str, &str) = ("test_tip", "assert 0 == 5");

#[test]
fn only_the_cases_of_the_failing_end_count() {
    let followed = following(&[&pytest(&[OURS])], &[]);
    let lacking = "AttributeError: module 'taxi' has no attribute 'fare'";
    let below_coverage = "FAIL Required test coverage not reached\n== 3 passed in 0.1s ==\n";
    for (seen, expected) in [
        (pytest(&[OTHER, OURS]), Some(true)),
        (pytest(&[("test_fare", "KeyError: 1")]), Some(true)),
        (pytest(&[OTHER]), Some(false)),
        (failing(below_coverage), Some(false)),
        (pytest(&[("test_fare", lacking)]), None),
        (failing(&printed_by("pytest-x")), None),
        (failing(&printed_by("pytest-import")), None),
        (failing("lint: 3 problems\n"), None),
    ] {
        assert_eq!(counts_as(&followed, &seen), expected, "{seen:?}");
    }
}

#[test]
fn a_last_case_that_fails_hides_ours_only_if_the_runner_may_stop_at_a_failure() {
    let mocha = |lines: &str, name: &str| {
        failing(&format!(
            "{lines}\n\n  1 passing\n  1 failing\n\n  1) {name}:\n     Error: no\n"
        ))
    };
    let other = mocha("  ✓ ours\n  1) other", "other");
    for (lines, expected) in [("  1) ours\n  ✓ other", Some(false)), ("  1) ours", None)] {
        let followed = following(&[&mocha(lines, "ours")], &[]);
        assert_eq!(counts_as(&followed, &other), expected, "{lines}");
    }
}

#[test]
fn cargo_has_reached_our_case_if_it_lists_it() {
    let printed = "running 2 tests\ntest ours ... ok\ntest other ... FAILED\n\n\
        test result: FAILED. 1 passed; 1 failed\n\nerror: test failed, to rerun pass `--lib`\n";
    for (name, reach) in [("ours", Reach::AllCases), ("elsewhere", Reach::Unknown)] {
        let output = RunnerOutput::new(printed.as_bytes());
        assert_eq!(output.cases(&sought(name)).1, reach);
    }
}

#[test]
fn what_fails_at_the_passing_end_is_another_failure() {
    let (both, other) = (pytest(&[OURS, OTHER]), pytest(&[OTHER]));
    let followed = following(&[&both], &[&other]);
    assert_eq!(Vec::from_iter(followed.cases()), ["test_fare"]);
    assert_eq!(counts_as(&followed, &other), Some(false));
    assert_eq!(
        counts_as(&following(&[&other], &[&other]), &other),
        Some(true)
    );
    let (ours, otherwise) = (pytest(&[OURS]), pytest(&[("test_fare", "KeyError: 1")]));
    assert_eq!(
        counts_as(&following(&[&ours], &[&otherwise]), &otherwise),
        None
    );
    let followed = following(&[&both], &[&otherwise]);
    assert_eq!(Vec::from_iter(followed.cases()), ["test_tip"]);
    assert_eq!(counts_as(&followed, &otherwise), Some(false));
}

#[test]
fn a_part_of_the_suite_that_is_broken_at_the_failing_end_too_hides_nothing() {
    for (broken, ours, summary) in [
        (
            "FAIL\tPART [build failed]\n",
            "--- FAIL: TestFare (0.00s)\n",
            "ok  \ttaxi\t0.1s\nFAIL\n",
        ),
        (
            "=====\nERROR: PART (unittest.loader._FailedTest.PART)\nImportError: no\n",
            "=====\nFAIL: test_fare (a.A)\nAssertionError\n",
            "Ran 9 tests in 0.1s\n\nFAILED (errors=1)\n",
        ),
        (
            "=====\nERROR: setUpClass (PART)\nOSError: no\n",
            "=====\nFAIL: test_fare (a.A)\nAssertionError\n",
            "Ran 9 tests in 0.1s\n\nFAILED (errors=1)\n",
        ),
        (
            "____ ERROR collecting PART.py ____\nTraceback:\nE   ImportError: no\n",
            "FAILED a.py::test_fare - assert 7 == 6\n",
            "== 8 passed, 1 error in 0.1s ==\n",
        ),
        (
            "FAIL src/PART.test.js\n  ● Test suite failed to run\n\n    Cannot find module\n",
            "FAIL src/a.test.js\n  ● fare\n",
            "Test Suites: 1 failed, 1 passed, 2 total\nTests: 8 passed, 8 total\n",
        ),
        (
            "⎯⎯ Failed Suites 2 ⎯⎯\n FAIL  b.test.js [ b.test.js ]\n FAIL  c.test.js > PART\nError: no\n",
            "⎯⎯ Failed Tests 1 ⎯⎯\n FAIL  a.test.js > fare\n",
            " Test Files  1 failed | 1 passed (2)\n      Tests  8 passed (8)\n",
        ),
    ] {
        let run = |part, ours| failing(&(broken.replace("PART", part) + ours + summary));
        let (new, old) = (run("maps", ours), run("maps", ""));
        let followed = following(&[&new], &[&old]);
        let results = [&new, &old, &run("fares", "")].map(|it| counts_as(&followed, it));
        assert_eq!(results, [Some(true), Some(false), None], "{broken}");
        // Where the part is all that fails, a case that fails beside it changes nothing.
        assert_eq!(
            counts_as(&following(&[&old], &[]), &new),
            Some(true),
            "{broken}"
        );
    }
}

#[test]
fn a_file_that_fails_after_its_cases_is_not_like_one_that_fails_before_them() {
    let jest = |error: &str, ours: &str| {
        failing(&format!(
            "FAIL a.test.js\n  ● Test suite failed to run\n\n    {error}\n{ours}\
             Test Suites: 1 failed, 1 passed, 2 total\nTests: 8 passed, 8 total\n"
        ))
    };
    let followed = following(&[&jest("Teardown failed", "  ● fare\n")], &[]);
    let results =
        ["Teardown failed", "Cannot find module"].map(|it| counts_as(&followed, &jest(it, "")));
    assert_eq!(results, [Some(false), None]);
}

#[test]
fn an_import_error_may_be_the_failure_itself() {
    let printed = printed_by("pytest-import");
    let followed = following(&[&failing(&printed)], &[]);
    let elsewhere = failing(&printed.replace("/usr/", "/opt/"));
    assert_eq!(counts_as(&followed, &elsewhere), Some(true));
    let other_name = failing(&printed.replace("tip", "fare"));
    assert_eq!(counts_as(&followed, &other_name), None);
    assert_eq!(counts_as(&followed, &pytest(&[OTHER])), Some(false));
    assert_eq!(
        counts_as(&followed, &failing(&printed_by("pytest-x"))),
        None
    );
}

#[test]
fn a_failure_around_a_subtest_says_nothing_of_it() {
    let go = |lines: &str| failing(&format!("--- FAIL: TestFare (0.00s)\n{lines}FAIL\n"));
    let followed = following(&[&go("    --- FAIL: TestFare/short (0.00s)\n")], &[]);
    assert_eq!(counts_as(&followed, &go("")), None);
    let long = go("    --- FAIL: TestFare/long (0.00s)\n");
    assert_eq!(counts_as(&followed, &long), Some(false));
}

#[test]
fn a_row_that_has_another_number_at_an_older_commit_is_still_ours() {
    let go = |row: &str| {
        failing(&format!(
            "--- FAIL: TestFare (0.00s)\n    --- FAIL: TestFare/{row} (0.00s)\nFAIL\n"
        ))
    };
    let followed = following(&[&go("ride#37")], &[]);
    assert_eq!(counts_as(&followed, &go("ride#36")), Some(true));
    assert_eq!(counts_as(&followed, &go("tip#36")), Some(false));
    // A row that has always failed is told from ours by failing beside it.
    let both = go("ride#36 (0.00s)\n    --- FAIL: TestFare/ride#37");
    let followed = following(&[&both], &[&go("ride#36")]);
    assert_eq!(counts_as(&followed, &go("ride#36")), Some(false));
    // Otherwise it has only moved, and the commit that moved it must not be blamed.
    let followed = following(&[&go("ride#37")], &[&go("ride#36")]);
    assert_eq!(counts_as(&followed, &go("ride#36")), Some(true));

    let row = |id: &str| pytest(&[(&format!("test_fare[{id}]"), OURS.1)]);
    let followed = following(&[&row("ride7-6")], &[]);
    assert_eq!(counts_as(&followed, &row("ride5-6")), Some(true));
    assert_eq!(counts_as(&followed, &row("ride5-9")), Some(false));
}

#[test]
fn a_case_whose_class_had_another_name_is_the_same_case() {
    let (old, new) = (("Fares.test_tip", OURS.1), ("Prices.test_tip", OURS.1));
    let followed = following(&[&pytest(&[new])], &[]);
    assert_eq!(counts_as(&followed, &pytest(&[old])), Some(true));
    for other in [("Fares.test_toll", OURS.1), (old.0, "KeyError: 'tip'")] {
        assert_eq!(counts_as(&followed, &pytest(&[other])), Some(false));
    }

    let jest = |suite| {
        failing(&format!(
            "  ● {suite} › tips\nTest Suites: 1 failed, 1 total\n"
        ))
    };
    let followed = following(&[&jest("prices")], &[]);
    assert_eq!(counts_as(&followed, &jest("fares")), Some(true));

    // It has always failed, so only the other case is followed.
    let followed = following(&[&pytest(&[new, OURS])], &[&pytest(&[old])]);
    assert_eq!(counts_as(&followed, &pytest(&[new])), Some(false));

    // Two classes share the case, and only one has begun to fail.
    let followed = following(&[&pytest(&[old, new, OURS])], &[&pytest(&[old])]);
    assert_eq!(counts_as(&followed, &pytest(&[old])), Some(false));
    assert_eq!(counts_as(&followed, &pytest(&[old, new])), Some(true));
}

#[test]
fn examples_that_have_always_failed_are_left_out_wherever_their_lines_move() {
    for form in ["test_docs[a.md:N-N9]", "line:N,column:1"] {
        let failing_at = |lines: [&str; 2], more: &[(&str, &str)]| {
            let names = lines.map(|line| form.replace('N', line));
            pytest(&[&[(&*names[0], OTHER.1), (&names[1], OTHER.1)], more].concat())
        };
        let (new, old) = (
            failing_at(["11", "40"], &[OURS]),
            failing_at(["12", "20"], &[]),
        );
        let followed = following(&[&new], &[&old]);
        assert_eq!(Vec::from_iter(followed.cases()), [OURS.0]);
        assert_eq!(followed.left_out(LeftOut::FailsAtBothEnds).len(), 2);
        assert_eq!(
            counts_as(&followed, &failing_at(["11", "30"], &[])),
            Some(false)
        );
    }
}

#[test]
fn status_0_is_a_pass_if_the_failing_end_has_another() {
    let (plain, mut piped) = (pytest(&[OURS]), pytest(&[OURS]));
    piped.status = Some(0);
    assert_eq!(counts_as(&following(&[&piped], &[]), &piped), Some(true));
    assert_eq!(counts_as(&following(&[&plain], &[]), &piped), Some(false));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn a_run_at_the_failing_end_stays_a_failure(runner in 0..RUNS_WITH_CASES.len(), kept in 0..3000usize) {
        let printed = printed_by(RUNS_WITH_CASES[runner]);
        let seen = failing(&String::from_iter(printed.chars().take(kept)));
        prop_assert_eq!(counts_as(&following(&[&seen], &[&seen]), &seen), Some(true));
    }
}
